package ledger

import (
	"github.com/hookporter/hookporter/internal/event"
)

// Money is what has become of one payment.
type Money struct {
	// Name is the payment's own, whichever alias the event has.
	Name string
	Price
	PaidAt int64
	// Kept says that some of the money is still the merchant's, and GoneBack that a refund or dispute has begun.
	Kept, GoneBack bool
	// Refunding says that all of that is refunds under way, which may yet fail.
	Refunding bool
	// NoneLeft says that all of the money has gone back, or that a failure has undone the payment.
	NoneLeft bool
	// Only says that the order has no other successful payment, and is no subscription.
	Only bool
	// ShopHas says that the shop has been told of its success, and Pending that a notice of that is on its way.
	ShopHas, Pending bool
}

// MoneyOf tells about an entered event's payment. It is zero if the event has none.
func (l Ledger) MoneyOf(e *event.Event) Money {
	at := l.entryOf(e)
	if at.subject == nil || at.subject.Payment == nil {
		return Money{}
	}
	p, totals := at.subject.Payment, at.subject.Payment.totals()
	return Money{
		Name: at.subjectName, Price: Price{p.took(), p.Currency}, PaidAt: p.FirstPaidAt,
		Kept: totals.Kept > 0, GoneBack: totals.Returned+p.PendingRefunds+p.Disputes > 0,
		Refunding: p.PendingRefunds > 0 && totals.Returned+p.Disputes == 0,
		NoneLeft:  p.takenBack() || totals.Returned > 0 && totals.Kept == 0,
		Only:      at.Succeeded <= totals.Succeeded && !p.Recurring,
		ShopHas:   at.subject.Shop.of(stageSucceeded) != nil, Pending: at.subject.UnfinishedSuccesses > 0,
	}
}

// OpenDispute reports whether the provider's latest word on an entered event's dispute is that it is open.
func (l Ledger) OpenDispute(e *event.Event) bool {
	return hasItem(e) && isDispute(&e.Notice) && l.item(itemKey(e, e.Notice.Object)).latest().Stage == disputeOpen
}

// NoteTotal keeps the shop's total of an entered event's order, as a check has just read it.
func (l Ledger) NoteTotal(e *event.Event, total Price) {
	if at := l.entryOf(e); at.Order != nil && at.Total != total {
		at.Total = total
		l.save(at)
	}
}

// Net gives what the order's single payments in the currency of its total have left with the
// merchant, less fees passed on to the buyer, and how many of them still have anything left.
func (o *Order) Net() (net, payments int64) {
	for _, sum := range o.Sums {
		if sum.Currency == o.Total.Currency {
			return sum.Net, sum.NetPayments
		}
	}
	return 0, 0
}

// PaidInPart reports whether the order's payments fall short of its total by more than rounding.
func (o *Order) PaidInPart(rounding int64) bool {
	net, _ := o.Net()
	return o.Total.Amount-net > rounding
}

// AllGoneBack reports whether the order was paid, and none of that money is left.
func (o *Order) AllGoneBack() bool {
	var paid bool
	for _, sum := range o.Sums {
		paid = paid || sum.Paid > 0
	}
	return paid && o.Status() == Refunded
}

// addNet adds what a payment that is no renewal counts towards its order's total.
func (p *Payment) addNet(own *Sum) {
	if left := own.Paid - own.Refunded; left > 0 && !p.Recurring {
		own.Net, own.NetPayments = max(left-p.Fee, 0), 1
	}
}

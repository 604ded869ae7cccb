package discrepancy

import (
	"cmp"
	"fmt"
	"time"

	"github.com/hookporter/hookporter/internal/checks"
	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/internal/ledger"
	"github.com/hookporter/hookporter/internal/moneytext"
	"github.com/hookporter/hookporter/verifier"
)

// about begins a finding on an event, whose notice the ledger has described.
func about(e *event.Event, notice *verifier.Event) Finding {
	return Finding{Reference: notice.Reference, Mode: notice.Mode, Event: e.ID, Amount: notice.Amount, Currency: notice.Currency}
}

// money writes the finding's amount, or else the words that stand for an unknown one.
func (f Finding) money(unknown string) string {
	if f.Amount == nil {
		return unknown
	}
	return moneytext.Format(*f.Amount, f.Currency)
}

func (f Finding) order() string { return cmp.Or(f.Reference, "a payment without a reference") }

func shopSays(shop *checks.ShopOrder) string {
	switch {
	case shop == nil:
		return "your shop has no such order"
	case shop.Status == "":
		return "your shop gives that order no status"
	case shop.Awaiting || shop.Paid:
		return "your shop still says " + shop.Status
	default:
		return "your shop says " + shop.Status
	}
}

func unpaid(f Finding, money ledger.Money, shop *checks.ShopOrder) Finding {
	if money.Amount > 0 {
		f.Amount, f.Currency = &money.Amount, money.Currency
	}
	var when string
	if money.PaidAt != 0 {
		when = time.UnixMilli(money.PaidAt).UTC().Format(" at 15:04 UTC on 2 January")
	}
	if f.Reference == "" {
		f.Detail = fmt.Sprintf("%s was paid%s, with no order reference.", f.money("Money"), when)
	} else {
		f.Detail = fmt.Sprintf("%s was paid for %s%s, and %s.", f.money("Money"), f.Reference, when, shopSays(shop))
	}
	return f
}

func refundNotInShop(f Finding, order ledger.Named, shop *checks.ShopOrder) Finding {
	sum, how := order.ByCurrency()[0], "refunded"
	if sum.ChargedBack == sum.Refunded {
		how = "charged back"
	} else if sum.ChargedBack > 0 {
		how = "refunded or charged back"
	}
	f.Amount, f.Currency = &sum.Refunded, sum.Currency
	f.Detail = fmt.Sprintf("All %s of %s was %s, and %s.", f.money(""), f.order(), how, shopSays(shop))
	return f
}

// FindPaidTwice reports whether several payments exceed their order's total. Its amount is the excess.
func FindPaidTwice(e *event.Event, order ledger.Named, rounding int64) (Finding, bool) {
	net, payments := order.Net()
	total := order.Total
	if payments < 2 || net-total.Amount <= rounding {
		return Finding{}, false
	}
	f := Finding{Reference: order.Reference, Mode: e.Notice.Mode, Event: e.ID, Amount: new(net - total.Amount), Currency: total.Currency, Facts: order.Succeeded}
	f.Detail = fmt.Sprintf("%s was paid %d times, %s in all, which is %s more than its total.", f.order(), payments, moneytext.Format(net, total.Currency), f.money(""))
	return f, true
}

// Mismatch is the finding on a payment that was delivered although it is not its order's total.
func Mismatch(e *event.Event, notice *verifier.Event, order ledger.Named) Finding {
	f := about(e, notice)
	f.Facts = order.Succeeded
	total := "another total, or one that cannot be read"
	if order.Total.Currency != "" {
		total = "a total of " + moneytext.Format(order.Total.Amount, order.Total.Currency)
	}
	f.Detail = fmt.Sprintf("%s was paid for %s, which has %s. The payment was sent to your shop.", f.money("Money"), f.order(), total)
	return f
}

// MismatchEnded reports whether an order's money has gone back, or has come to match its total.
func MismatchEnded(order ledger.Named, rounding int64) bool {
	net, payments := order.Net()
	return order.AllGoneBack() || payments > 0 && max(net-order.Total.Amount, order.Total.Amount-net) <= rounding
}

// Dispute is the finding on a dispute that is open.
func Dispute(e *event.Event, notice *verifier.Event) Finding {
	f := about(e, notice)
	f.Detail = fmt.Sprintf("The buyer disputes %s of %s. Answer it at your provider before the deadline.", f.money("the payment"), f.order())
	return f
}

// Missed is the finding on a recovered event that is neither delivered nor ignored.
func Missed(e *event.Event, notice *verifier.Event) Finding {
	f := about(e, notice)
	what := "Your provider has a " + notice.Type + " event"
	if e.Pays() {
		what = f.money("Money") + " was paid"
	}
	if f.Reference != "" {
		what += " for " + f.Reference
	}
	fate := map[event.State]string{
		event.Pending: "It is on its way to your shop.",
		event.Held:    "It is held until you release or discard it.",
		event.Ignored: "It was found under `observe`, so it is sent only if you replay it once that line is gone.",
		event.Dead:    "Your shop has not accepted it, and the retries have run out.",
	}[e.State()]
	f.Detail = what + ", and its webhook never came. " + fate
	return f
}

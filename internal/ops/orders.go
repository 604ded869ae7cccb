package ops

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/internal/ledger"
	"github.com/hookporter/hookporter/internal/store"
	"github.com/hookporter/hookporter/verifier"
)

const orderEvents = 200

// Order is the ledger's view of one of the shop's references. Its own figures are those of the first of Sums.
type Order struct {
	Reference string `json:"reference"`
	Endpoint  string `json:"endpoint"`
	Mode      string `json:"mode"`
	Status    string `json:"status"`
	// Standing is Status, or else the more exact word where that would mislead.
	Standing string `json:"standing"`
	Paid     int64  `json:"paid"`
	Refunded int64  `json:"refunded"`
	Currency string `json:"currency"`
	// ShopStatus, ShopTotal and ShopCurrency are the shop's, read just now, and ShopPaid says that `paid`
	// lists that status. They are empty without `order`, in a search, and where ShopError says why.
	ShopStatus   string `json:"shop_status"`
	ShopPaid     bool   `json:"shop_paid,omitempty"`
	ShopTotal    *int64 `json:"shop_total,omitempty"`
	ShopCurrency string `json:"shop_currency,omitempty"`
	ShopError    string `json:"shop_error,omitempty"`
	// Discrepancies are the order's open ones. A search leaves them out.
	Discrepancies []Discrepancy `json:"discrepancies,omitempty"`
	// Sums has one for each currency, starting with that of the first payment.
	Sums []Sum `json:"sums"`
	// Events are the latest 200, oldest first. A search leaves them out.
	Events []Event `json:"events,omitzero"`
}

// Sum is money in one currency, in minor units.
type Sum struct {
	Currency string `json:"currency"`
	Paid     int64  `json:"paid"`
	Refunded int64  `json:"refunded"`
	// ChargedBack is the part of Refunded that disputes took.
	ChargedBack int64 `json:"charged_back"`
	// Unchecked is money that the provider reported and a check has not passed.
	Unchecked int64 `json:"unchecked"`
	// Observed says that Unchecked may have gone to the shop under observe, and so cannot be called held.
	Observed bool `json:"observed,omitempty"`
}

func sumOf(m store.Money, observed bool) Sum {
	return Sum{m.Currency, m.Paid, m.Refunded, m.ChargedBack, m.Unchecked, observed && m.Unchecked > 0}
}

// The standings that are no status of the ledger's.
const (
	Unchecked         = "unchecked"
	UncheckedObserved = "unchecked_observed"
	ChargedBack       = "charged_back"
	PartChargedBack   = "part_charged_back"
)

func standingOf(status ledger.Status, sums ...Sum) string {
	unchecked := slices.ContainsFunc(sums, func(s Sum) bool { return s.Unchecked > 0 })
	chargedBack := slices.ContainsFunc(sums, func(s Sum) bool { return s.ChargedBack > 0 })
	switch {
	case status == ledger.Refunded && chargedBack:
		return ChargedBack
	case status == ledger.PartRefunded && chargedBack:
		return PartChargedBack
	case status == ledger.AwaitingPayment && slices.ContainsFunc(sums, func(s Sum) bool { return s.Observed }):
		return UncheckedObserved
	case status == ledger.AwaitingPayment && unchecked:
		return Unchecked
	default:
		return string(status)
	}
}

func (o *operator) Orders(ctx context.Context, reference, endpoint string) ([]Order, error) {
	if err := CheckText(reference, endpoint); err != nil {
		return nil, err
	}
	scope, err := o.scopeOf(endpoint)
	if err != nil {
		return nil, err
	}
	var orders []Order
	err = o.read(ctx, func(v *store.View) {
		for _, found := range findOrders(v, reference, scope) {
			events := v.Select(store.Selection{Order: found.ID, Limit: orderEvents})
			slices.Reverse(events)
			order := describeOrder(v, found, reference)
			order.Events, order.Discrepancies = withReceipts(v, events), o.discrepanciesOf(v, events)
			orders = append(orders, order)
		}
	})
	if err == nil && len(orders) == 0 {
		err = fmt.Errorf("order %q: %w", reference, ErrNotFound)
	}
	o.addShopStatus(ctx, orders)
	return orders, err
}

// findOrders gives the orders of a name that have a payment, live first.
func findOrders(v *store.View, name string, scope store.Scope) []store.FoundOrder {
	orders := slices.DeleteFunc(v.FindOrders(name), func(o store.FoundOrder) bool { return o.Payments == 0 || !scope.Has(o.Endpoint) })
	place := map[verifier.Mode]int{verifier.ModeLive: -1, verifier.ModeTest: 1}
	slices.SortStableFunc(orders, func(a, b store.FoundOrder) int { return place[verifier.Mode(a.Mode)] - place[verifier.Mode(b.Mode)] })
	return orders
}

// describeOrder gives an order without its events. One that has no reference goes by the name of its payment.
func describeOrder(v *store.View, found store.FoundOrder, payment string) Order {
	order := Order{Reference: cmp.Or(found.Reference, payment), Endpoint: found.Endpoint, Mode: found.Mode, Status: string(found.Status()), Sums: []Sum{}}
	observed := slices.ContainsFunc(found.Sums, func(s ledger.Sum) bool { return s.Unchecked > 0 }) &&
		slices.ContainsFunc(v.Select(store.Selection{Order: found.ID, Limit: orderEvents}), func(e *event.Event) bool { return e.Observed && e.Pays() })
	for i, sum := range found.ByCurrency() {
		if order.Sums = append(order.Sums, sumOf(store.MoneyOf(sum), observed)); i == 0 {
			order.Paid, order.Refunded, order.Currency = sum.Paid, sum.Refunded, sum.Currency
		}
	}
	order.Standing = standingOf(found.Status(), order.Sums...)
	return order
}

// Receipt says whether the shop has an event.
type Receipt string

// The receipts.
const (
	Received      Receipt = "yes"
	MaybeReceived Receipt = "maybe"
	NotReceived   Receipt = "no"
)

// withReceipts is lines for a few events, as it may read the history of each.
func withReceipts(v *store.View, events []*event.Event) []Event {
	described := lines(v, events)
	for i, e := range events {
		described[i].AtShop = receiptOf(v, e)
	}
	return described
}

// receiptOf goes by the history, since an event that the shop has may since have been replayed or discarded.
func receiptOf(v *store.View, e *event.Event) Receipt {
	if e.State() == event.Delivered {
		return Received
	}
	if e.Attempts == 0 {
		return NotReceived
	}
	doubt := e.Line() == event.LineAtShop || !e.ShopBusyUntil.IsZero()
	for _, step := range v.Steps(e.ID) {
		switch step.Outcome {
		case event.OutcomeDelivered:
			return Received
		case event.OutcomeInDoubt, event.OutcomeRejected:
			doubt = true
		}
	}
	if doubt {
		return MaybeReceived
	}
	return NotReceived
}

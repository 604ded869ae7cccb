package ops

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/internal/store"
)

// PaymentFilter selects payments by the provider's time. Zero fields select all.
type PaymentFilter struct {
	Endpoint string
	// Mode is live or test.
	Mode         string
	Since, Until time.Time
	// Limit is 50 by default and at most MaxLimit.
	Limit       int
	Cursor      string
	OldestFirst bool
}

// Payment is money that a provider took, with what has gone back of it in the same currency.
type Payment struct {
	Reference   string    `json:"reference"`
	Transaction string    `json:"transaction"`
	Time        time.Time `json:"time"`
	Sum
	// Status and Standing are as an Order's.
	Status   string `json:"status"`
	Standing string `json:"standing"`
	Endpoint string `json:"endpoint"`
	Mode     string `json:"mode"`
	// EventID is the first event about the payment, and Cursor leads to the payments after it.
	EventID string `json:"event_id"`
	Cursor  string `json:"-"`
}

// PaymentPage is part of a list of payments.
type PaymentPage struct {
	Payments []Payment `json:"payments"`
	Next     string    `json:"next"`
}

// Total is what the payments of one currency add up to. Those of a provider's sandbox are kept apart.
type Total struct {
	Sum
	Mode     string `json:"mode"`
	Payments int64  `json:"payments"`
}

func (o *operator) Payments(ctx context.Context, filter PaymentFilter) (PaymentPage, error) {
	limit, err := pageSize(filter.Limit)
	if err != nil {
		return PaymentPage{}, err
	}
	after, err := parsePlace(filter.Cursor)
	if err != nil {
		return PaymentPage{}, err
	}
	page := PaymentPage{Payments: []Payment{}}
	err = o.readPayments(ctx, filter, func(v *store.View, selection store.PaymentSelection) {
		payments := v.Payments(selection, after, filter.OldestFirst, limit+1)
		for _, p := range payments {
			if p.Unchecked > 0 {
				v.WantEvents(p.Event)
			}
		}
		v.Fetch()
		for i, p := range payments {
			if i == limit {
				page.Next = page.Payments[i-1].Cursor
				break
			}
			first := v.Event(p.Event)
			sum := sumOf(p.Money, first != nil && first.Observed)
			page.Payments = append(page.Payments, Payment{
				Reference: p.Reference, Transaction: p.Transaction, Time: time.UnixMicro(p.At).UTC(), Sum: sum,
				Status: string(p.Status), Standing: standingOf(p.Status, sum), Endpoint: p.Endpoint, Mode: p.Mode,
				EventID: p.Event.String(), Cursor: fmt.Sprintf("%d.%s", p.At, p.Event),
			})
		}
	})
	return page, err
}

func parsePlace(cursor string) (place store.PaymentPlace, err error) {
	at, id, _ := strings.Cut(cursor, ".")
	micros, err := strconv.ParseUint(at, 10, 62)
	first, ok := event.ParseID(id)
	if cursor != "" && (err != nil || !ok) {
		return place, badCursor(cursor)
	}
	return store.PaymentPlace{At: int64(micros), Event: first}, nil
}

func (o *operator) Totals(ctx context.Context, filter PaymentFilter) ([]Total, error) {
	totals := []Total{}
	err := o.readPayments(ctx, filter, func(v *store.View, selection store.PaymentSelection) {
		var observed bool
		for name, e := range o.engine.Endpoints() {
			observed = observed || selection.Scope.Has(name) && e.Observe
		}
		for _, t := range v.PaymentTotals(selection) {
			totals = append(totals, Total{sumOf(t.Money, observed), t.Mode, t.Payments})
		}
	})
	return totals, err
}

// readPayments first brings the list up to date, unless it is asked for a later page. A list of
// money that is short of some must not look whole, so it fails if it cannot.
func (o *operator) readPayments(ctx context.Context, filter PaymentFilter, work func(*store.View, store.PaymentSelection)) error {
	scope, err := o.scopeOf(filter.Endpoint)
	if err = cmp.Or(err, CheckMode(filter.Mode)); err != nil {
		return err
	}
	if filter.Cursor == "" {
		if err := o.refreshPayments(ctx, scope); err != nil {
			return err
		}
	}
	return o.store.Read(ctx, func(v *store.View) {
		work(v, store.PaymentSelection{Scope: scope, Mode: filter.Mode, Since: filter.Since, Until: filter.Until})
	})
}

func (o *operator) refreshPayments(ctx context.Context, scope store.Scope) error {
	if err := o.mustCatchUp(ctx, scope); err != nil {
		return err
	}
	var endpoints []string
	if err := o.store.Read(ctx, func(v *store.View) { endpoints = v.CheckingPayments() }); err != nil {
		return err
	}
	for _, endpoint := range endpoints {
		if !scope.Has(endpoint) {
			continue
		}
		if err := o.store.RecheckPayments(ctx, endpoint); err != nil {
			return err
		}
	}
	return nil
}

// CheckMode refuses a mode that is neither empty, live nor test.
func CheckMode(mode string) error {
	if mode != "" && mode != "live" && mode != "test" {
		return fmt.Errorf("%w: unknown mode %q: use live or test", ErrInvalid, mode)
	}
	return nil
}

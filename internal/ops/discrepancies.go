package ops

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/hookporter/hookporter/internal/discrepancy"
	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/internal/reconcile"
	"github.com/hookporter/hookporter/internal/store"
)

// shopStatusLimit is how long the page of an order waits for the shop's database or API.
const shopStatusLimit = 3 * time.Second

// Reconciling is the part of an Operator that compares the provider with the shop.
type Reconciling interface {
	// Discrepancies gives the open ones, newest first.
	Discrepancies(ctx context.Context, filter DiscrepancyFilter) (DiscrepancyPage, error)
	// Discrepancy gives one that is open.
	Discrepancy(ctx context.Context, id string) (Discrepancy, error)
	// Resolve closes a discrepancy that an operator has dealt with. It opens again only on a new fact.
	Resolve(ctx context.Context, id, by string) (Discrepancy, error)
	// Reconcile lists an endpoint's records at its provider now, and calls progress as it goes.
	Reconcile(ctx context.Context, endpoint string, options reconcile.Options, progress func(*reconcile.Summary)) (*reconcile.Summary, error)
}

// DiscrepancyFilter selects discrepancies. Zero fields select all.
type DiscrepancyFilter struct {
	Endpoints []string
	Kind      string
	// Limit is as in Filter.
	Limit  int
	Cursor string
}

// DiscrepancyPage is part of a list of discrepancies.
type DiscrepancyPage struct {
	Discrepancies []Discrepancy `json:"discrepancies"`
	Next          string        `json:"next"`
}

// Discrepancy is a disagreement about money. Amount is in minor units, and null when unknown.
type Discrepancy struct {
	ID        string `json:"id"`
	Kind      string `json:"kind"`
	Endpoint  string `json:"endpoint"`
	Mode      string `json:"mode"`
	Reference string `json:"reference"`
	EventID   string `json:"event_id"`
	Amount    *int64 `json:"amount"`
	Currency  string `json:"currency"`
	// Detail is a sentence in a shop owner's words.
	Detail string    `json:"detail"`
	Since  time.Time `json:"since"`
}

// Polling is how an endpoint's reconcile is doing.
type Polling struct {
	// Through is the time up to which the provider's records have been compared.
	Through time.Time `json:"through,omitzero"`
	// Failures counts the polls that have failed in a row, and Error is why the last did.
	Failures int    `json:"failures"`
	Error    string `json:"error,omitempty"`
}

// describeDiscrepancies reads the event of each undelivered payment, so that its detail is that of this moment.
func (o *operator) describeDiscrepancies(v *store.View, open ...*discrepancy.Discrepancy) []Discrepancy {
	var undelivered []event.ID
	for _, d := range open {
		if d.Kind == discrepancy.UndeliveredPayment {
			undelivered = append(undelivered, d.Event)
		}
	}
	v.Events(undelivered...)
	described := make([]Discrepancy, len(open))
	for i, d := range open {
		described[i] = Discrepancy{
			ID: d.ID.String(), Kind: string(d.Kind), Endpoint: d.Endpoint, Mode: string(d.Mode), Reference: d.Reference,
			EventID: d.Event.String(), Amount: d.Amount, Currency: d.Currency, Detail: d.Detail, Since: d.Since.UTC(),
		}
		if e := v.Event(d.Event); e != nil && d.Kind == discrepancy.UndeliveredPayment {
			described[i].Detail += " " + discrepancy.Fate(e, v.Endpoint(d.Endpoint).Paused, o.engine.Endpoints()[d.Endpoint] != nil)
		}
	}
	return described
}

func (o *operator) Discrepancies(ctx context.Context, f DiscrepancyFilter) (DiscrepancyPage, error) {
	before, ok := discrepancy.ParseID(f.Cursor)
	switch {
	case f.Cursor == "":
		before = math.MaxInt64
	case !ok:
		return DiscrepancyPage{}, badCursor(f.Cursor)
	}
	if f.Kind != "" && !slices.Contains(discrepancy.Kinds, discrepancy.Kind(f.Kind)) {
		return DiscrepancyPage{}, fmt.Errorf("%w: the kind %q is none of %v", ErrInvalid, f.Kind, discrepancy.Kinds)
	}
	limit, err := pageSize(f.Limit)
	if err != nil {
		return DiscrepancyPage{}, err
	}
	page := DiscrepancyPage{Discrepancies: []Discrepancy{}}
	err = o.store.Read(ctx, func(v *store.View) {
		open := v.OpenDiscrepancies(func(endpoint string, kind discrepancy.Kind) bool {
			return o.scope.Has(endpoint) && (len(f.Endpoints) == 0 || slices.Contains(f.Endpoints, endpoint)) && (f.Kind == "" || f.Kind == string(kind))
		}, before, limit+1)
		if len(open) > limit {
			open, page.Next = open[:limit], open[limit-1].ID.String()
		}
		page.Discrepancies = o.describeDiscrepancies(v, open...)
	})
	return page, err
}

func (o *operator) openDiscrepancy(ctx context.Context, text string) (d *discrepancy.Discrepancy, described Discrepancy, err error) {
	if id, ok := discrepancy.ParseID(text); ok {
		err = o.store.Read(ctx, func(v *store.View) {
			if d = v.Discrepancy(id); d != nil {
				described = o.describeDiscrepancies(v, d)[0]
			}
		})
	}
	switch {
	case err != nil:
	case d == nil || !o.scope.Has(d.Endpoint):
		err = fmt.Errorf("discrepancy %q: %w; it may have closed by itself", text, ErrNotFound)
	case d.State != discrepancy.Open:
		err = fmt.Errorf("%w: %s has already resolved the discrepancy", ErrRefused, d.ResolvedBy)
	default:
		return d, described, nil
	}
	return nil, Discrepancy{}, err
}

func (o *operator) Discrepancy(ctx context.Context, id string) (Discrepancy, error) {
	_, described, err := o.openDiscrepancy(ctx, id)
	return described, err
}

func (o *operator) Resolve(ctx context.Context, id, by string) (Discrepancy, error) {
	d, described, err := o.openDiscrepancy(ctx, id)
	if err != nil {
		return Discrepancy{}, err
	}
	resolved, err := o.engine.Resolve(ctx, d, by)
	if err == nil && !resolved {
		err = fmt.Errorf("%w: the discrepancy is no longer open", ErrRefused)
	}
	return described, err
}

func (o *operator) Reconcile(ctx context.Context, name string, options reconcile.Options, progress func(*reconcile.Summary)) (*reconcile.Summary, error) {
	switch configured := o.engine.Endpoints()[name]; {
	case configured == nil || !o.scope.Has(name):
		return nil, noEndpoint(name)
	case configured.Reconcile == nil:
		return nil, fmt.Errorf("%w: the endpoint %q has no reconcile block", ErrRefused, name)
	default:
		return reconcile.Reconciler{Store: o.store, Engine: o.engine}.Now(ctx, configured, options, progress)
	}
}

func (o *operator) discrepanciesOf(v *store.View, events []*event.Event) []Discrepancy {
	return o.describeDiscrepancies(v, v.DiscrepanciesAbout(store.IDsOf(events))...)
}

func (s *EndpointStatus) addReconciling(facts endpointFacts) {
	s.Discrepancies = map[string]int64{}
	for _, kind := range discrepancy.Kinds {
		s.Discrepancies[string(kind)] = facts.discrepancies[kind]
	}
	e := facts.configured
	if s.WatchesOrders = e != nil && e.Watch != nil; e != nil && e.Reconcile != nil {
		polling := facts.state.Polling
		s.Reconcile = &Polling{Through: polling.Position.UTC(), Failures: polling.Failures, Error: polling.Error}
	}
}

// addShopStatus asks the shop about each order now, so that what is shown is not an old reading.
func (o *operator) addShopStatus(ctx context.Context, orders []Order) {
	ctx, cancel := context.WithTimeout(ctx, shopStatusLimit)
	defer cancel()
	for i := range orders {
		order := &orders[i]
		if e := o.engine.Endpoints()[order.Endpoint]; e != nil && e.ChecksAmounts {
			if verdict := e.Checker.Status(ctx, order.Reference); verdict.Order != nil {
				order.ShopStatus, order.ShopTotal, order.ShopCurrency = verdict.Order.Status, verdict.Order.Total, verdict.Order.Currency
				order.ShopPaid = verdict.Order.Paid
			} else {
				order.ShopError = verdict.Reason
			}
		}
	}
}

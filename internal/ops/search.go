package ops

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/internal/store"
	"github.com/hookporter/hookporter/verifier"
)

const (
	searchEvents = 50
	// searchCatchUp is how long a search helps the index along, where that is too far behind for it.
	searchCatchUp = 2 * time.Second
	// mostToCatchUp is more events than that time is enough for, so that waiting would be no use.
	mostToCatchUp = 40_000
)

// Results is what a search found, the best matches first.
type Results struct {
	Orders []Order `json:"orders"`
	Events []Event `json:"events"`
	// More says that more events match than are given.
	More bool `json:"more"`
	// Incomplete says that some events could not be searched yet, as after an upgrade or during a flood.
	Incomplete bool `json:"incomplete"`
	// Only is the order, if all that matches best belongs to one.
	Only *Order `json:"-"`
}

func (o *operator) Search(ctx context.Context, text string) (Results, error) {
	if text = strings.TrimSpace(text); text == "" || len(text) > 2*verifier.MaxField {
		return Results{}, fmt.Errorf("%w: give a reference, an id or an e-mail address to search for", ErrInvalid)
	}
	if err := CheckText(text); err != nil {
		return Results{}, err
	}
	results, err := o.search(ctx, text)
	if err != nil || !results.Incomplete {
		return results, err
	}
	var behind int64
	if err := o.store.Read(ctx, func(v *store.View) {
		for _, endpoint := range v.Unindexed() {
			if o.scope.Has(endpoint) {
				events, _ := v.Count(store.Selection{Endpoint: endpoint, After: v.Indexed(endpoint), Limit: mostToCatchUp})
				behind += events
			}
		}
	}); err != nil || behind >= mostToCatchUp {
		return results, err
	}
	catchingUp, cancel := context.WithTimeout(ctx, searchCatchUp)
	defer cancel()
	_ = o.catchUp(catchingUp, o.scope) // the results say if that was not enough
	return o.search(ctx, text)
}

func (o *operator) search(ctx context.Context, text string) (Results, error) {
	results := Results{Orders: []Order{}}
	err := o.read(ctx, func(v *store.View) {
		var listed []event.ID
		add := func(order store.FoundOrder, payment string) {
			if order.Payments > 0 && !slices.Contains(listed, order.ID) {
				listed, results.Orders = append(listed, order.ID), append(results.Orders, describeOrder(v, order, payment))
			}
		}
		for _, order := range findOrders(v, text, o.scope) {
			add(order, text)
		}
		named := len(results.Orders)

		found := v.Search(text, o.scope, searchEvents+1)
		if id, ok := event.ParseID(strings.ToLower(text)); ok && len(o.visible(v.Events(id))) > 0 {
			found = store.Found{Events: []event.ID{id}, Whole: 1}
		}
		events := v.Events(found.Events[:min(len(found.Events), searchEvents)]...)
		results.Events, results.More, results.Incomplete = lines(v, events), len(found.Events) > searchEvents, found.Incomplete
		for _, e := range events {
			add(store.FoundOrder{Named: v.Ledger().OrderOf(e), Endpoint: e.Endpoint, Mode: string(e.Notice.Mode)}, e.Subject())
		}
		best := events
		if found.Whole > 0 || named > 0 {
			best = events[:min(found.Whole, len(events))]
		}
		if len(listed) > 0 && named <= 1 && len(best) < searchEvents && !slices.ContainsFunc(best, func(e *event.Event) bool { return e.Order != listed[0] }) {
			results.Only = &results.Orders[0]
		}
	})
	return results, err
}

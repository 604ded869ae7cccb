package ops

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/internal/store"
)

const (
	defaultLimit = 50
	// MaxLimit is the most events or payments in one page.
	MaxLimit = 1000
	// maxCounted is where a count that has to read its events stops.
	maxCounted = 100_000
)

func pageSize(limit int) (int, error) {
	if limit < 0 {
		return 0, fmt.Errorf("%w: the limit is negative", ErrInvalid)
	}
	return min(cmp.Or(limit, defaultLimit), MaxLimit), nil
}

func badCursor(cursor string) error {
	return fmt.Errorf("%w: the cursor %q is not one that a page gave", ErrInvalid, cursor)
}

// selection is the one place that judges a filter.
func (o *operator) selection(f Filter) (s store.Selection, err error) {
	s = store.Selection{State: event.State(f.State), Type: f.Type, Reference: f.Reference, Since: f.Since, Until: f.Until, OldestFirst: f.OldestFirst}
	var ok bool
	if s.Cursor, ok = event.ParseID(f.Cursor); !ok && f.Cursor != "" {
		return s, badCursor(f.Cursor)
	}
	if s.State != "" && !slices.Contains(event.States, s.State) {
		return s, fmt.Errorf("%w: unknown state %q: use one of %s", ErrInvalid, f.State, event.States)
	}
	if strings.Contains(f.Type, "*") {
		return s, fmt.Errorf("%w: type takes no wildcard: give one type (refund.processed) or kind (refund.succeeded)", ErrInvalid)
	}
	if s.Limit, err = pageSize(f.Limit); err != nil {
		return s, err
	}
	s.Scope, err = o.scopeOf(f.Endpoint)
	return s, cmp.Or(err, CheckText(f.Type, f.Reference))
}

// page gives a page of events, and the cursor of the next if there is one.
func page(v *store.View, s store.Selection) (events []*event.Event, next string) {
	s.Limit++
	if events = v.Select(s); len(events) == s.Limit {
		events = events[:s.Limit-1]
		next = events[len(events)-1].ID.String()
	}
	return events, next
}

func (o *operator) Events(ctx context.Context, filter Filter) (Page, error) {
	selection, err := o.selection(filter)
	if err != nil {
		return Page{}, err
	}
	var p Page
	err = o.read(ctx, func(v *store.View) {
		var events []*event.Event
		events, p.Next = page(v, selection)
		p.Events = lines(v, events)
	})
	return p, err
}

func (o *operator) Count(ctx context.Context, filter Filter) (count int64, exact bool, err error) {
	selection, err := o.selection(filter)
	if err != nil {
		return 0, false, err
	}
	selection.Limit = maxCounted
	err = o.store.Read(ctx, func(v *store.View) { count, exact = v.Count(selection) })
	return count, exact, err
}

func (o *operator) Types(ctx context.Context) (types, kinds []string, err error) {
	err = o.store.Read(ctx, func(v *store.View) { types, kinds = v.TypesAndKinds(o.scope) })
	return types, kinds, err
}

func lines(v *store.View, events []*event.Event) []Event {
	v.FetchRecords(events)
	duplicates := v.Duplicates(store.IDsOf(events)...)
	lines := make([]Event, len(events))
	for i, e := range events {
		notice := v.Ledger().Describe(e)
		lines[i] = Event{
			ID: e.ID.String(), State: string(e.State()), Phase: string(e.Phase), Reason: e.Reason, Endpoint: e.Endpoint, Provider: e.Provider,
			Type: notice.Type, Kind: string(notice.Kind), Reference: notice.Reference, Transaction: notice.Transaction,
			Amount: notice.Amount, Currency: notice.Currency, Mode: string(notice.Mode),
			Attempts: e.Attempts, Duplicates: duplicates[e.ID].Seen, ReceivedAt: e.Received.UTC(),
			Source: cmp.Or(e.Source, "webhook"),
			Lost:   notice.Lost, Paused: e.State() == event.Pending && v.Endpoint(e.Endpoint).Paused,
		}
		lines[i].Would, lines[i].WouldReason = wouldOf(e)
		if e.Phase.WaitsForTime() && !lines[i].Paused {
			lines[i].NextAttemptAt = e.Due.Add(-v.Endpoint(e.Endpoint).ClockOffset).UTC()
		}
	}
	return lines
}

func notFound(id string) error {
	return fmt.Errorf("event %q: %w", id, ErrNotFound)
}

func (o *operator) Event(ctx context.Context, text string) (Detail, error) {
	id, ok := event.ParseID(text)
	if !ok {
		return Detail{}, notFound(text)
	}
	detail := Detail{Headers: http.Header{}, History: []Step{}}
	err := o.read(ctx, func(v *store.View) {
		events := o.visible(v.Events(id))
		if len(events) == 0 {
			return
		}
		detail.Event, detail.Revision = withReceipts(v, events)[0], events[0].OtherSteps
		detail.Discrepancies = o.discrepanciesOf(v, events)
		detail.LastDuplicateAt = v.Duplicates(id)[id].Last.UTC()
		requests := v.WantRequests(id)
		v.Fetch()
		detail.setRequest(requests[id])
		detail.Erased = detail.Expired && events[0].Erased
		for _, s := range v.Steps(id) {
			detail.History = append(detail.History, Step{
				At: time.UnixMicro(s.At).UTC(), What: s.What, Attempt: s.Attempt, Outcome: string(s.Outcome), DurationMS: s.Took.Milliseconds(),
				Observed: s.Observed, Status: s.Status, Location: s.Location, Reply: strings.ToValidUTF8(string(s.Reply), "\uFFFD"), Note: s.Note, By: s.By,
			})
		}
	})
	if err == nil && detail.ID == "" {
		err = notFound(text)
	}
	return detail, err
}

func (d *Detail) setRequest(r *event.Request) {
	if d.Expired = r == nil; d.Expired {
		return
	}
	d.Method, d.URL, d.RemoteAddr, d.Headers = r.Method, r.URL(), r.RemoteAddr, r.Header
	// The shop needs these as they came; whoever reads the trail does not.
	for _, name := range []string{"Authorization", "Proxy-Authorization", "Cookie"} {
		if d.Headers[name] != nil {
			d.Headers.Set(name, "REDACTED")
		}
	}
	d.Body = strings.ToValidUTF8(string(r.Body), "\uFFFD")
	if !utf8.Valid(r.Body) {
		d.BodyBase64 = r.Body
	}
}

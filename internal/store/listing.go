package store

import (
	"math"
	"slices"
	"time"

	"github.com/hookporter/hookporter/internal/event"
)

// Scope names the endpoints that a question is about. Nil is all.
type Scope []string

// Has reports whether an endpoint is in the scope.
func (s Scope) Has(endpoint string) bool { return s == nil || slices.Contains(s, endpoint) }

// Selection chooses events. Zero fields choose all.
type Selection struct {
	Scope    Scope
	State    event.State
	Endpoint string
	// Type is a provider's type or a kind.
	Type string
	// Reference is an order's, or the name of one of its payments.
	Reference string
	// Order is the id of an order, in place of Reference.
	Order        event.ID
	Since, Until time.Time
	// After leaves out that event and all before it.
	After event.ID
	// Cursor is the last event of the page before.
	Cursor      event.ID
	OldestFirst bool
	Limit       int
}

// idRange is a query for ids that one range of an index answers.
type idRange struct {
	query string
	args  []any
}

// Select gives a page of events. Its cost does not grow with the store: each list or order that
// the selection covers is one index range, and the page is the head of their merge.
func (v *View) Select(s Selection) []*event.Event {
	var ids []event.ID
	for _, r := range v.ranges(s) {
		v.queue(r.query, collectIDs(&ids), r.args...)
	}
	v.Fetch()
	slices.Sort(ids)
	if !s.OldestFirst {
		slices.Reverse(ids)
	}
	return v.Events(ids[:min(len(ids), s.Limit)]...)
}

// Count gives the number of a selection's events. Where it must read them, it stops past the limit.
func (v *View) Count(s Selection) (count int64, exact bool) {
	if s.Reference == "" && s.Order == 0 && s.Since.IsZero() && s.Until.IsZero() && s.After == 0 && s.Cursor == 0 {
		for l, n := range v.lists() {
			if s.covers(l) {
				count += n
			}
		}
		return count, true
	}
	limit := int64(s.Limit)
	s.Limit++
	for _, r := range v.ranges(s) {
		if count += v.number(`SELECT COUNT(*) FROM (`+r.query+`) AS selected`, r.args...); count > limit {
			return limit, false
		}
	}
	return count, true
}

// TypesAndKinds gives the provider's types and the kinds that the events of a scope have, each sorted.
func (v *View) TypesAndKinds(scope Scope) (types, kinds []string) {
	for l := range v.lists() {
		if scope.Has(l.endpoint) {
			types, kinds = append(types, l.typ), append(kinds, l.kind)
		}
	}
	slices.Sort(types)
	slices.Sort(kinds)
	return slices.Compact(types), slices.Compact(kinds)
}

func (s Selection) covers(l list) bool {
	return s.Scope.Has(l.endpoint) && either(s.Endpoint, l.endpoint) && either(s.State, l.state) && (either(s.Type, l.typ) || s.Type == l.kind)
}

func (v *View) ranges(s Selection) (ranges []idRange) {
	var lead int64
	if !s.Until.IsZero() {
		for _, endpoint := range v.Endpoints() {
			lead = max(lead, endpoint.IDLead)
		}
	}
	add := func(condition string, args ...any) { ranges = append(ranges, s.within(lead, condition, args)) }
	switch {
	case s.Reference != "" || s.Order != 0:
		orders := []event.ID{s.Order}
		if s.Order == 0 {
			orders = v.orderIDs(s)
		}
		for _, order := range orders {
			for _, inOrder := range [...]string{beganOrder, joinedOrder} {
				add(inOrder+" AND ? IN ('', state) AND ? IN ('', type, kind)", int64(order), string(s.State), s.Type)
			}
		}
	case s.Scope == nil && s.State == "" && s.Endpoint == "" && s.Type == "":
		add("TRUE")
	default:
		for l := range v.lists() {
			if s.covers(l) {
				add("state = ? AND endpoint = ? AND type = ? AND kind = ?", string(l.state), l.endpoint, l.typ, l.kind)
			}
		}
	}
	return ranges
}

func (v *View) orderIDs(s Selection) (ids []event.ID) {
	for _, order := range v.FindOrders(s.Reference) {
		if s.Scope.Has(order.Endpoint) && either(s.Endpoint, order.Endpoint) {
			ids = append(ids, order.ID)
		}
	}
	return ids
}

func either[T comparable](wanted, have T) bool {
	var anything T
	return wanted == anything || wanted == have
}

// within gives the ids that meet a condition and the selection's times, cursor and limit. An
// id is the time of arrival or at most lead later, so ids can bound a range of times.
func (s Selection) within(lead int64, condition string, args []any) idRange {
	var since, until int64 = 0, math.MaxInt64
	var after, before int64 = 0, math.MaxInt64
	if !s.Since.IsZero() {
		since = s.Since.UnixMicro()
		after = since - 1
	}
	if !s.Until.IsZero() {
		until = s.Until.UnixMicro()
		before = until + lead
	}
	direction, after := "DESC", max(after, int64(s.After))
	if s.OldestFirst {
		direction, after = "ASC", max(after, int64(s.Cursor))
	} else if s.Cursor != 0 {
		before = min(before, int64(s.Cursor))
	}
	return idRange{`SELECT id FROM hookporter_events WHERE ` + condition + `
		AND id > ? AND id < ? AND received_at >= ? AND received_at < ? ORDER BY id ` + direction + ` LIMIT ? + 0`,
		append(args, after, before, since, until, int64(s.Limit))}
}

package store

import (
	"cmp"
	"database/sql"
	"slices"
	"time"

	"github.com/hookporter/hookporter/internal/event"
)

const (
	inQueue = `WHERE endpoint = ? AND phase = ? AND priority = ? AND due > 0 `
	// frontEvents is how many of each line a long order shows, and shortOrder the most events of one that is read whole.
	frontEvents = 8
	shortOrder  = 32
	// selectReversals has the number of event.LineReversals written out, as its index does.
	selectReversals = selectEvent + `WHERE line = 5 AND order_id = ? AND subject = ? ORDER BY rank, id LIMIT ? + 0`
)

var (
	selectFirsts = &bulk{selectEvent + `WHERE line > 0 AND order_id + 0 = id AND id IN (`, "?", ")"}
	selectLines  = &bulk{selectEvent + `WHERE line > 0 AND order_id <> id AND order_id IN (`, "?", ")"}
)

// Place is where an event stands in its queue. The store keeps this JSON form.
type Place struct {
	Due int64    `json:"due"`
	ID  event.ID `json:"id"`
}

// PlaceOf gives an event's place.
func PlaceOf(e *event.Event) Place { return Place{micros(e.Due), e.ID} }

// ComparePlaces sorts the events of a queue, first to last.
func ComparePlaces(a, b *event.Event) int {
	return cmp.Or(a.Due.Compare(b.Due), cmp.Compare(a.ID, b.ID))
}

// requeue keeps the sizes of the queues in step with an event.
func (tx *Tx) requeue(e *storedEvent) {
	queues := tx.State.Queues
	if from := e.countedQueue; from != (Queue{}) {
		if size := queues[from]; size.Events > 1 {
			queues[from] = QueueSize{size.Events - 1, size.Due}
		} else {
			delete(queues, from)
		}
	}
	if e.countedQueue = QueueOf(&e.Event); e.countedQueue != (Queue{}) {
		size := queues[e.countedQueue]
		if size.Events++; size.Events == 1 || e.Due.Before(size.Due) {
			size.Due = e.Due
		}
		queues[e.countedQueue] = size
	}
}

func (tx *Tx) queueArgs(q Queue, more ...any) []any {
	return append([]any{tx.name, string(q.Phase), int64(q.Priority)}, more...)
}

// WantFirst asks for the events of a queue that follow a place, and adds them to found.
func (tx *Tx) WantFirst(q Queue, after Place, limit int, found *[]*event.Event) {
	tx.queue(selectEvent+inQueue+`AND (due, id) > (?, ?) ORDER BY due, id LIMIT ? + 0`,
		tx.scanEventsTo(found), tx.queueArgs(q, after.Due, int64(after.ID), int64(limit))...)
}

// WantLast asks for the events at the end of a queue, and adds them to found.
func (tx *Tx) WantLast(q Queue, limit int, found *[]*event.Event) {
	tx.queue(selectEvent+inQueue+`ORDER BY due DESC, id DESC LIMIT ? + 0`, tx.scanEventsTo(found), tx.queueArgs(q, int64(limit))...)
}

// WantDue asks for the events of a queue whose time is up, and adds them to found. It also learns
// when the queue is next due, and so must come before any event is saved.
func (tx *Tx) WantDue(q Queue, limit int, found *[]*event.Event) {
	now, scan, rows := tx.Now.UnixMicro(), tx.scanEventsTo(found), 0
	tx.queue(selectEvent+inQueue+`AND due <= ? ORDER BY due, id LIMIT ? + 0`, func(r row) error {
		rows++
		return scan(r)
	}, tx.queueArgs(q, now, int64(limit))...)
	tx.queue(`SELECT MIN(due) FROM hookporter_events `+inQueue+`AND due > ?`, func(r row) error {
		var next sql.NullInt64
		err := r.Scan(&next)
		if size := tx.State.Queues[q]; rows < limit {
			if size.Due = timeOf(next.Int64); !next.Valid {
				size.Due = tx.Now.Add(time.Hour)
			}
			tx.State.Queues[q], tx.changed = size, true
		}
		return err
	}, tx.queueArgs(q, now)...)
}

// SharedOrder is an order in which one event's step can matter to another.
type SharedOrder struct {
	Unfinished int64
	// Payments has every name of those whose waiting refunds and disputes are wanted.
	Payments []string
}

// Fronts gives, for each order, at least the first events of each of its lines, and the first that
// wait for each of its Payments, in sequence.
func (tx *Tx) Fronts(orders map[event.ID]SharedOrder) map[event.ID][]*event.Event {
	if len(orders) == 0 {
		return nil
	}
	// The rows of events that are loaded may be out of date, so the limit must reach past them all.
	loaded := map[event.ID]int64{}
	for _, e := range tx.events {
		loaded[e.Order]++
	}
	var firsts, short []any
	for order, shared := range orders {
		if tx.events[order] == nil {
			firsts = append(firsts, int64(order))
		}
		if shared.Unfinished <= shortOrder+loaded[order] {
			short = append(short, int64(order))
			continue
		}
		for _, line := range event.Lines {
			tx.queue(selectEvent+`WHERE line > 0 AND `+joinedOrder+` AND line = ? ORDER BY rank, id LIMIT ? + 0`,
				tx.scanEventsTo(nil), int64(order), int64(line), loaded[order]+frontEvents)
		}
		for _, payment := range slices.Compact(slices.Sorted(slices.Values(shared.Payments))) {
			tx.queue(selectReversals, tx.scanEventsTo(nil), int64(order), payment, loaded[order]+frontEvents)
		}
	}
	tx.queueBulk(selectFirsts, firsts, tx.scanEventsTo(nil))
	tx.queueBulk(selectLines, short, tx.scanEventsTo(nil))
	tx.Fetch()

	fronts := make(map[event.ID][]*event.Event, len(orders))
	for _, e := range tx.events {
		if _, wanted := orders[e.Order]; wanted && e.Line() != event.NoLine {
			fronts[e.Order] = append(fronts[e.Order], &e.Event)
		}
	}
	for _, front := range fronts {
		slices.SortFunc(front, event.Compare)
	}
	return fronts
}

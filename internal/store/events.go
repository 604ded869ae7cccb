package store

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hookporter/hookporter/internal/event"
)

const (
	eventColumns = `id, endpoint, received_at, content, order_id, rank, phase, due, pending_since, progress`
	selectEvent  = `SELECT ` + eventColumns + ` FROM hookporter_events `
	// An order's events are the one that began it, which its id finds, and the later ones, which the indexes find.
	beganOrder  = `id = ? AND order_id + 0 = id`
	joinedOrder = `order_id = ? AND order_id <> id`
)

var (
	selectEvents = &bulk{selectEvent + `WHERE id IN (`, "?", ")"}
	insertEvents = &bulk{`INSERT INTO hookporter_events (id, state, phase, priority, due, line, pending_since, progress,
		endpoint, type, kind, received_at, content, subject, order_id, rank) VALUES`, "(?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)", ""}
	updateEvents = &bulk{`UPDATE hookporter_events SET state = column2, phase = column3, priority = column4, due = column5,
		line = column6, pending_since = column7, progress = column8 FROM (VALUES`, "(?,?,?,?,?,?,?,?)", `) AS changed WHERE id = column1`}
	selectStates = &bulk{`SELECT id, endpoint, state FROM hookporter_events WHERE id IN (`, "?", ")"}
)

// storedEvent is an event with what the store's counts last knew of it.
type storedEvent struct {
	event.Event
	countedState   event.State
	countedQueue   Queue
	isNew, unsaved bool
	// used says that the present transaction has read or saved it.
	used       bool
	recordKeys []string
	// progress is the form in which Progress was last read or written.
	progress []byte
}

// WantEvents asks for those of the events that are not loaded yet.
func (v *View) WantEvents(ids ...event.ID) {
	var missing []any
	for _, id := range ids {
		if v.events[id] == nil {
			missing = append(missing, int64(id))
		}
	}
	if len(missing) > 0 {
		v.queueBulk(selectEvents, missing, v.scanEventsTo(nil))
	}
}

// Event gives an event that has been loaded, and the same pointer each time. It is nil for any other.
func (v *View) Event(id event.ID) *event.Event {
	if e := v.events[id]; e != nil {
		return &e.Event
	}
	return nil
}

// Events loads those of ids that exist, and gives them in that order.
func (v *View) Events(ids ...event.ID) []*event.Event {
	v.WantEvents(ids...)
	v.Fetch()
	events := make([]*event.Event, 0, len(ids))
	for _, id := range ids {
		if e := v.Event(id); e != nil {
			events = append(events, e)
		}
	}
	return events
}

// scanEventsTo loads events, and adds them to found unless that is nil.
func (v *View) scanEventsTo(found *[]*event.Event) func(row) error {
	var id, received, order, rank, due, pendingSince int64
	var endpoint, phase string
	var content, progress []byte
	columns := []any{&id, &endpoint, &received, &content, &order, &rank, &phase, &due, &pendingSince, &progress}
	return func(r row) error {
		if err := r.Scan(columns...); err != nil {
			return err
		}
		e := v.events[event.ID(id)]
		if e == nil {
			e = &storedEvent{Event: event.Event{
				ID: event.ID(id), Endpoint: endpoint, Received: time.UnixMicro(received), Order: event.ID(order), Rank: rank,
				Phase: event.Phase(phase), Due: timeOf(due), PendingSince: timeOf(pendingSince),
			}}
			e.progress = progress
			// After a restore, another event may have had this id.
			if earlier := v.earlier.events[e.ID]; earlier != nil && earlier.Received.Equal(e.Received) && bytes.Equal(earlier.progress, progress) {
				e.Content, e.Progress = earlier.Content, earlier.Progress
			} else if err := errors.Join(decode(content, &e.Content), decode(progress, &e.Progress)); err != nil {
				return fmt.Errorf("reading event %s: %w", e.ID, err)
			}
			e.countedState, e.countedQueue = e.State(), QueueOf(&e.Event)
			v.events[e.ID] = e
		}
		if e.used = true; found != nil {
			*found = append(*found, &e.Event)
		}
		return nil
	}
}

// InState gives, by endpoint, those of ids whose events are in one of the states, without reading them whole.
func (v *View) InState(ids []event.ID, states ...event.State) map[string][]event.ID {
	found := map[string][]event.ID{}
	v.queueBulk(selectStates, idArgs(ids), func(r row) error {
		var id int64
		var endpoint, state string
		err := r.Scan(&id, &endpoint, &state)
		if slices.Contains(states, event.State(state)) {
			found[endpoint] = append(found[endpoint], event.ID(id))
		}
		return err
	})
	v.Fetch()
	return found
}

// NewEvent starts an event that has just arrived, for the caller to fill in and Save.
func (tx *Tx) NewEvent(content event.Content) *event.Event {
	tx.hour.Received++
	id := tx.store.ids.next(max(tx.State.LastID+1, event.ID(tx.Clock.UnixMicro())))
	return tx.addEvent(event.Event{ID: id, Received: tx.Clock, Content: content})
}

func (tx *Tx) addEvent(e event.Event) *event.Event {
	e.Endpoint = tx.name
	tx.State.LastID = max(tx.State.LastID, e.ID)
	tx.State.IDLead = max(tx.State.IDLead, int64(e.ID)-e.Received.UnixMicro())
	tx.events[e.ID] = &storedEvent{Event: e, isNew: true}
	return tx.Event(e.ID)
}

// Save keeps the changes made to an event so far.
func (tx *Tx) Save(e *event.Event) {
	stored := tx.events[e.ID]
	if stored.used = true; !stored.unsaved {
		stored.unsaved = true
		tx.unsavedEvents = append(tx.unsavedEvents, stored)
	}
	tx.recount(stored)
	tx.requeue(stored)
}

// moveEvents gives the events about a subject to another order.
func (tx *Tx) moveEvents(subjects []string, from, to event.ID) {
	for _, subject := range subjects {
		for _, inOrder := range [...]string{beganOrder, joinedOrder} {
			tx.change(`UPDATE hookporter_events SET order_id = ? WHERE `+inOrder+` AND subject = ?`, int64(to), int64(from), subject)
		}
	}
	for _, e := range tx.events {
		if e.Order == from && slices.Contains(subjects, e.Subject()) {
			e.Order, e.recordKeys = to, nil
		}
	}
}

func (tx *Tx) flushEvents() {
	const insertWidth, updateWidth = 16, 8
	added := 0
	for _, e := range tx.unsavedEvents {
		if e.isNew {
			added++
		}
	}
	inserts, updates := make([]any, 0, insertWidth*added), make([]any, 0, updateWidth*(len(tx.unsavedEvents)-added))
	for _, e := range tx.unsavedEvents {
		e.progress = tx.encode(&e.Progress)
		changing := [updateWidth]any{
			int64(e.ID), string(e.State()), string(e.Phase), int64(e.countedQueue.Priority), micros(e.Due),
			int64(e.Line()), micros(e.PendingSince), e.progress,
		}
		if e.isNew {
			inserts = append(append(inserts, changing[:]...), e.Endpoint, e.Notice.Type, string(e.Notice.Kind),
				e.Received.UnixMicro(), tx.encode(&e.Content), e.Subject(), int64(e.Order), e.Rank)
		} else {
			updates = append(updates, changing[:]...)
		}
		e.isNew, e.unsaved = false, false
	}
	tx.changeBulk(updateEvents, updates)
	tx.changeBulk(insertEvents, inserts)
}

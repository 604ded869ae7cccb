package store

import (
	"cmp"
	"database/sql"
	_ "embed"
	"maps"
	"slices"

	"github.com/hookporter/hookporter/internal/discrepancy"
	"github.com/hookporter/hookporter/internal/event"
)

//go:embed migrations/2_discrepancies.sql
var discrepanciesSchema string

const selectDiscrepancy = `SELECT name, endpoint, kind, state, id, due, content FROM hookporter_discrepancies `

var (
	selectDiscrepancies = &bulk{selectDiscrepancy + `WHERE name IN (`, "?", ")"}
	selectAboutEvents   = &bulk{selectDiscrepancy + `WHERE state = 'open' AND event_id IN (`, "?", ")"}
	deleteDiscrepancies = &bulk{`DELETE FROM hookporter_discrepancies WHERE name IN (`, "?", ")"}
	saveDiscrepancies   = &bulk{`INSERT INTO hookporter_discrepancies (name, endpoint, kind, state, id, event_id, due, content) VALUES`, "(?,?,?,?,?,?,?,?)",
		`ON CONFLICT (name) DO UPDATE SET kind = excluded.kind, state = excluded.state, id = excluded.id,
		event_id = excluded.event_id, due = excluded.due, content = excluded.content`}
)

// storedDiscrepancy is one that a transaction has asked for.
type storedDiscrepancy struct {
	discrepancy.Discrepancy
	inStore, unsaved bool
}

func scanDiscrepancies(found func(*discrepancy.Discrepancy)) func(row) error {
	return func(r row) error {
		var d discrepancy.Discrepancy
		var name, content []byte
		var due int64
		if err := r.Scan(&name, &d.Endpoint, (*string)(&d.Kind), (*string)(&d.State), (*int64)(&d.ID), &due, &content); err != nil {
			return err
		}
		d.Name, d.Due = string(name), timeOf(due)
		err := decode(content, &d)
		found(&d)
		return err
	}
}

// WantDiscrepancy gives the discrepancy of a name, and the same pointer each time. After the next
// Fetch it is as the store has it, or else closed.
func (tx *Tx) WantDiscrepancy(kind discrepancy.Kind, name string) *discrepancy.Discrepancy {
	if tx.discrepancies[name] == nil {
		tx.keepDiscrepancy(&discrepancy.Discrepancy{Name: name, Endpoint: tx.name, Kind: kind})
		tx.wantedDiscrepancies = append(tx.wantedDiscrepancies, name)
	}
	return &tx.discrepancies[name].Discrepancy
}

func (tx *Tx) keepDiscrepancy(d *discrepancy.Discrepancy) *storedDiscrepancy {
	if tx.discrepancies == nil {
		tx.discrepancies = map[string]*storedDiscrepancy{}
	}
	if tx.discrepancies[d.Name] == nil {
		tx.discrepancies[d.Name] = &storedDiscrepancy{Discrepancy: *d, inStore: d.State != discrepancy.Closed}
	}
	return tx.discrepancies[d.Name]
}

// FetchDiscrepancies loads those that have been wanted.
func (tx *Tx) FetchDiscrepancies() {
	tx.queueBulk(selectDiscrepancies, byteArgs(tx.wantedDiscrepancies), scanDiscrepancies(func(d *discrepancy.Discrepancy) {
		*tx.discrepancies[d.Name] = storedDiscrepancy{Discrepancy: *d, inStore: true}
	}))
	tx.wantedDiscrepancies = nil
	tx.Fetch()
}

// DueWatches gives the discrepancies whose order is to be read now, and learns when the next is.
func (tx *Tx) DueWatches(limit int) (due []*discrepancy.Discrepancy) {
	const ofEndpoint = `WHERE endpoint = ? AND due > 0 AND due `
	var next sql.NullInt64
	rows := 0
	tx.queue(selectDiscrepancy+ofEndpoint+`<= ? ORDER BY due LIMIT ? + 0`, scanDiscrepancies(func(d *discrepancy.Discrepancy) {
		rows++
		if own := tx.keepDiscrepancy(d); !own.Due.IsZero() && !own.Due.After(tx.Now) {
			due = append(due, &own.Discrepancy)
		}
	}), tx.name, tx.Now.UnixMicro(), int64(limit))
	tx.query(`SELECT MIN(due) FROM hookporter_discrepancies `+ofEndpoint+`> ?`, func(r row) error { return r.Scan(&next) }, tx.name, tx.Now.UnixMicro())
	if rows < limit {
		tx.State.WatchDue, tx.changed = timeOf(next.Int64), true
		for _, d := range tx.discrepancies {
			if d.Due.After(tx.Now) {
				tx.expectWatch(&d.Discrepancy)
			}
		}
	}
	return due
}

func (tx *Tx) expectWatch(d *discrepancy.Discrepancy) {
	if state := tx.State; !d.Due.IsZero() && (state.WatchDue.IsZero() || d.Due.Before(state.WatchDue)) {
		state.WatchDue = d.Due
	}
}

// SaveDiscrepancy keeps the changes made to one that was wanted. With opened, it gets a new id.
func (tx *Tx) SaveDiscrepancy(d *discrepancy.Discrepancy, opened bool) {
	if opened {
		d.ID = discrepancy.ID(tx.store.ids.next(event.ID(tx.Clock.UnixMicro())))
	}
	tx.discrepancies[d.Name].unsaved = true
	tx.expectWatch(d)
}

func (tx *Tx) flushDiscrepancies() {
	var saved, deleted []any
	for _, name := range slices.Sorted(maps.Keys(tx.discrepancies)) {
		switch d := tx.discrepancies[name]; {
		case d.unsaved && d.State != discrepancy.Closed:
			saved = append(saved, []byte(name), d.Endpoint, string(d.Kind), string(d.State), int64(d.ID), int64(d.Event),
				micros(d.Due), tx.encode(&d.Discrepancy))
		case d.unsaved && d.inStore:
			deleted = append(deleted, []byte(name))
		}
	}
	tx.changeBulk(saveDiscrepancies, saved)
	tx.changeBulk(deleteDiscrepancies, deleted)
}

// Discrepancy gives the open or resolved one of an id, or nil.
func (v *View) Discrepancy(id discrepancy.ID) (found *discrepancy.Discrepancy) {
	v.query(selectDiscrepancy+`WHERE id > 0 AND id = ?`, scanDiscrepancies(func(d *discrepancy.Discrepancy) { found = d }), int64(id))
	return found
}

// DiscrepancyCounts counts the open discrepancies of each endpoint, by kind.
func (v *View) DiscrepancyCounts() map[string]map[discrepancy.Kind]int64 {
	counts := map[string]map[discrepancy.Kind]int64{}
	v.query(`SELECT endpoint, kind, COUNT(*) FROM hookporter_discrepancies WHERE state = 'open' GROUP BY endpoint, kind`, func(r row) error {
		var endpoint, kind string
		var n int64
		err := r.Scan(&endpoint, &kind, &n)
		if counts[endpoint] == nil {
			counts[endpoint] = map[discrepancy.Kind]int64{}
		}
		counts[endpoint][discrepancy.Kind(kind)] = n
		return err
	})
	return counts
}

// OpenDiscrepancies gives those before an id, newest first, of the endpoints and kinds that wanted accepts.
func (v *View) OpenDiscrepancies(wanted func(endpoint string, kind discrepancy.Kind) bool, before discrepancy.ID, limit int) (found []*discrepancy.Discrepancy) {
	for endpoint, kinds := range v.DiscrepancyCounts() {
		for kind := range kinds {
			if wanted(endpoint, kind) {
				v.queue(selectDiscrepancy+`WHERE state = 'open' AND endpoint = ? AND kind = ? AND id < ? ORDER BY id DESC LIMIT ? + 0`,
					scanDiscrepancies(func(d *discrepancy.Discrepancy) { found = append(found, d) }), endpoint, string(kind), int64(before), int64(limit))
			}
		}
	}
	v.Fetch()
	slices.SortFunc(found, newestFirst)
	return found[:min(len(found), limit)]
}

// DiscrepanciesAbout gives the open ones that name any of the events, newest first.
func (v *View) DiscrepanciesAbout(ids []event.ID) (found []*discrepancy.Discrepancy) {
	v.queueBulk(selectAboutEvents, idArgs(ids), scanDiscrepancies(func(d *discrepancy.Discrepancy) { found = append(found, d) }))
	v.Fetch()
	slices.SortFunc(found, newestFirst)
	return found
}

func newestFirst(a, b *discrepancy.Discrepancy) int { return cmp.Compare(b.ID, a.ID) }

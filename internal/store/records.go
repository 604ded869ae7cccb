package store

import (
	"bytes"
	"errors"
	"maps"
	"slices"

	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/internal/ledger"
)

var (
	selectRecords = &bulk{`SELECT name, record FROM hookporter_ledger WHERE name IN (`, "?", ")"}
	saveRecords   = &bulk{`INSERT INTO hookporter_ledger (name, record) VALUES`, "(?,?)",
		`ON CONFLICT (name) DO UPDATE SET record = excluded.record`}
)

// storedRecord is a record with the form in which it was last read or written.
type storedRecord struct {
	ledger.Record
	encoded []byte
}

// Ledger reads the ledger.
func (v *View) Ledger() ledger.Ledger {
	return ledger.Ledger{Records: v}
}

// Ledger reads and writes the ledger. It calls moved once a subject's events have left one order for another.
func (tx *Tx) Ledger(moved func(from, to event.ID)) ledger.Ledger {
	return ledger.Ledger{Records: tx, Moved: func(subjects []string, from, to event.ID) {
		tx.moveEvents(subjects, from, to)
		moved(from, to)
	}}
}

// wantRecords reports whether any of the records was not loaded yet.
func (v *View) wantRecords(keys []string) bool {
	var missing []any
	for _, key := range keys {
		if v.records[key] == nil {
			v.records[key], missing = &storedRecord{}, append(missing, []byte(key))
		}
	}
	v.queueBulk(selectRecords, missing, func(r row) error {
		var key, encoded []byte
		if err := r.Scan(&key, &encoded); err != nil {
			return err
		}
		record := v.records[string(key)]
		if earlier := v.earlier.records[string(key)]; earlier != nil && bytes.Equal(earlier.encoded, encoded) {
			*record = *earlier
			return nil
		}
		record.encoded = encoded
		return decode(encoded, &record.Record)
	})
	return len(missing) > 0
}

// WantRecords asks for the ledger records that events name.
func (v *View) WantRecords(events []*event.Event) {
	var keys []string
	for _, e := range events {
		keys = ledger.Keys(keys, e)
	}
	v.wantRecords(keys)
}

// FetchRecords loads every record that the ledger will ask for about events.
func (v *View) FetchRecords(events []*event.Event) {
	v.WantRecords(events)
	for more := true; more; {
		v.Fetch()
		var keys []string
		for _, e := range events {
			keys = ledger.LinkedKeys(keys, e, v.loadedRecord)
		}
		more = v.wantRecords(keys)
	}
}

// Record implements ledger.Records. One that was not fetched ahead costs a round trip.
func (v *View) Record(key string) *ledger.Record {
	if v.records[key] == nil {
		v.wantRecords([]string{key})
		v.Fetch()
	}
	return v.loadedRecord(key)
}

// SaveRecord implements ledger.Records, for a ledger that is only read.
func (v *View) SaveRecord(string) {
	v.fail(errors.New("the ledger was written outside a transaction"))
}

// SaveRecord implements ledger.Records.
func (tx *Tx) SaveRecord(key string) {
	tx.unsavedRecords[key] = true
}

func (tx *Tx) flushRecords() {
	args := make([]any, 0, 2*len(tx.unsavedRecords))
	for _, key := range slices.Sorted(maps.Keys(tx.unsavedRecords)) {
		record := tx.records[key]
		record.encoded = tx.encode(&record.Record)
		args = append(args, []byte(key), record.encoded)
	}
	tx.changeBulk(saveRecords, args)
}

// FoundOrder is an order, with where it was found.
type FoundOrder struct {
	ledger.Named
	Endpoint string
	Mode     string
}

// FindOrders gives the orders that go by a reference or a payment's name, at any endpoint.
func (v *View) FindOrders(name string) (found []FoundOrder) {
	from, to := ledger.KeyRange(name)
	var keys []string
	v.query(`SELECT name FROM hookporter_ledger WHERE name >= ? AND name < ? ORDER BY name`, func(r row) error {
		var key []byte
		err := r.Scan(&key)
		keys = append(keys, string(key))
		return err
	}, []byte(from), []byte(to))
	for _, key := range keys {
		endpoint, mode := ledger.Scope(key)
		if order := v.Ledger().Find(endpoint, mode, name); order.ID != 0 {
			found = append(found, FoundOrder{order, endpoint, string(mode)})
		}
	}
	return found
}

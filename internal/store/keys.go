package store

import (
	"database/sql"
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"github.com/hookporter/hookporter/internal/event"
)

var (
	selectKeys  = &bulk{`SELECT name, event_id, expires_at, copies FROM hookporter_keys WHERE name IN (`, "?", ")"}
	insertKeys  = &bulk{`INSERT INTO hookporter_keys (name, event_id, expires_at, copies) VALUES`, "(?,?,?,?)", ""}
	replaceKeys = &bulk{insertKeys.head, insertKeys.row,
		`ON CONFLICT (name) DO UPDATE SET event_id = excluded.event_id, expires_at = excluded.expires_at, copies = excluded.copies`}
)

// Key is a dedupe key's claim on an event.
type Key struct {
	Event event.ID
	// Expires is a time of day. Zero is never.
	Expires time.Time
	// Copies says where the copies so far came from. With none, the key matches any.
	Copies []Copy
}

// Copy is one way in which a notice has come, with the event that it counts as.
type Copy struct {
	Origin
	Event event.ID
}

// Origin has hashes of the host that a request came to, and of the fingerprint of the secret that verified it.
type Origin struct {
	Host, Secret uint32
}

type storedKey struct {
	Key
	inStore, unsaved bool
}

// WantKeys asks for dedupe keys.
func (tx *Tx) WantKeys(names []string) {
	tx.queueBulk(selectKeys, byteArgs(names), func(r row) error {
		var name, copies []byte
		var expires sql.NullInt64
		key := &storedKey{inStore: true}
		if err := r.Scan(&name, (*int64)(&key.Event), &expires, &copies); err != nil {
			return err
		}
		key.Expires, key.Copies = timeOf(expires.Int64), make([]Copy, len(copies)/binary.Size(Copy{}))
		tx.keys[string(name)] = key
		_, err := binary.Decode(copies, binary.BigEndian, key.Copies)
		return err
	})
}

// Key gives a dedupe key that was wanted or saved, unless it is free or has expired.
func (tx *Tx) Key(name string) (Key, bool) {
	key := tx.keys[name]
	if key == nil || !key.Expires.IsZero() && !key.Expires.After(tx.Clock) {
		return Key{}, false
	}
	return key.Key, true
}

// SaveKey takes a dedupe key. The commit fails if the store has it and it was never wanted.
func (tx *Tx) SaveKey(name string, key Key) {
	if tx.keys[name] == nil {
		tx.keys[name] = &storedKey{}
	}
	tx.keys[name].Key, tx.keys[name].unsaved = key, true
}

func (tx *Tx) flushKeys() {
	var inserts, replacements []any
	for _, name := range slices.Sorted(maps.Keys(tx.keys)) {
		key := tx.keys[name]
		if !key.unsaved {
			continue
		}
		expires := sql.NullInt64{Int64: micros(key.Expires), Valid: !key.Expires.IsZero()}
		var copies []byte
		if len(key.Copies) > 0 {
			var err error
			copies, err = binary.Append(nil, binary.BigEndian, key.Copies)
			tx.fail(err)
		}
		if key.inStore {
			replacements = append(replacements, []byte(name), int64(key.Event), expires, copies)
		} else {
			inserts = append(inserts, []byte(name), int64(key.Event), expires, copies)
		}
	}
	tx.changeBulk(insertKeys, inserts)
	tx.changeBulk(replaceKeys, replacements)
}

func byteArgs(names []string) []any {
	args := make([]any, len(names))
	for i, name := range names {
		args[i] = []byte(name)
	}
	return args
}

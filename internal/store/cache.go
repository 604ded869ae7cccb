package store

import (
	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/internal/ledger"
)

// keptReady bounds the events that wait for a slot and stay decoded until the next transaction.
const keptReady = 64

// cache holds rows as decoded.
type cache struct {
	events    map[event.ID]*storedEvent
	records   map[string]*storedRecord
	endpoints map[string]*Endpoint
	// earlier is what the last transaction left, where another node may have written since. Its rows
	// are read again, but one that is still the same is not decoded again.
	earlier struct {
		events  map[event.ID]*storedEvent
		records map[string]*storedRecord
	}
}

func newCache() *cache {
	return &cache{events: map[event.ID]*storedEvent{}, records: map[string]*storedRecord{}, endpoints: map[string]*Endpoint{}}
}

// unsure gives an empty cache that has this one's rows as its earlier ones.
func (c *cache) unsure() *cache {
	next := newCache()
	next.earlier.events, next.earlier.records = c.events, c.records
	return next
}

// trim keeps for the next transaction only what is likely to be wanted again: the events whose
// tasks are running, some that this one left waiting for a slot, and their records.
func (c *cache) trim() {
	kept := make(map[string]*storedRecord, min(len(c.records), 4*keptReady))
	ready := 0
	for id, e := range c.events {
		if ending := e.Phase.Ending(); ending == event.EndsWithSlot && e.used && ready < keptReady {
			ready++
		} else if ending != event.EndsWithResult {
			delete(c.events, id)
			continue
		}
		if e.used = false; e.recordKeys == nil {
			e.recordKeys = ledger.LinkedKeys(ledger.Keys(nil, &e.Event), &e.Event, c.loadedRecord)
		}
		for _, key := range e.recordKeys {
			if record := c.records[key]; record != nil {
				kept[key] = record
			}
		}
	}
	c.records = kept
}

func (c *cache) loadedRecord(key string) *ledger.Record {
	if record := c.records[key]; record != nil {
		return &record.Record
	}
	return nil
}

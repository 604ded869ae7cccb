package engine

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hookporter/hookporter/dedupe"
	"github.com/hookporter/hookporter/internal/delivery"
	"github.com/hookporter/hookporter/internal/endpoint"
	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/internal/store"
)

const (
	// keptOrigins bounds the duplicates' origins that a key remembers, as anyone can vary the host.
	keptOrigins = 8
	// keptAddresses bounds the secrets whose latest address an endpoint remembers.
	keptAddresses = 32
)

// wantArrivals asks for the arrivals' keys, and gives their notices as events for the ledger's sake.
func (c *cycle) wantArrivals() (notices []*event.Event) {
	var keys []string
	for _, a := range c.todo.arrivals {
		for i := range a.Notices {
			keys = c.keysOf(keys, &a.Notices[i])
			notices = append(notices, &event.Event{Endpoint: c.name, Content: a.Notices[i].Content})
		}
		if a.AttemptOf != 0 {
			c.tx.WantEvents(a.AttemptOf)
		}
	}
	c.tx.WantKeys(keys)
	return notices
}

// loadResent loads those of the first copies that a resend might bring back. The rest are not read.
func (c *cycle) loadResent() []*event.Event {
	firstCopies := slices.Collect(maps.Keys(c.todo.duplicates))
	for _, a := range c.todo.arrivals {
		for i := range a.Notices {
			if id, _ := c.firstCopy(&a.Notices[i]); id != 0 {
				firstCopies = append(firstCopies, id)
			} else if key, taken := c.tx.Key(c.pairingKey(&a.Notices[i], unpairedRecords)); taken {
				firstCopies = append(firstCopies, key.Copies[0].Event)
			}
		}
	}
	if len(firstCopies) == 0 {
		return nil
	}
	states := []event.State{event.Dead, event.Ignored, event.Held}
	if c.endpoint != nil && c.endpoint.Reconcile != nil {
		states = append(states, event.Pending)
	}
	ids := c.tx.InState(firstCopies, states...)[c.name]
	c.tx.WantEvents(ids...)
	c.lacksRequest = make(map[event.ID]bool, len(ids))
	for _, id := range ids {
		c.lacksRequest[id] = true
	}
	for _, id := range c.tx.WithRequest(ids) {
		delete(c.lacksRequest, id)
	}
	return c.loaded(ids)
}

// takenKey gives one of a notice's keys, if it is taken.
func (c *cycle) takenKey(n *Notice, name string) (store.Key, bool) {
	key, taken := c.tx.Key(name)
	// A key that was taken for longer must not swallow a notice that can come again as news.
	return key, taken && (!n.Notice.Repeats || c.tx.Clock.Sub(time.UnixMicro(int64(key.Event))) < n.KeyTTL)
}

// firstCopy gives the event that a notice repeats. Failing that, other is the event of the same
// notice at another host and under another secret, if there is one.
func (c *cycle) firstCopy(n *Notice) (first, other event.ID) {
	for _, name := range n.Keys {
		key, taken := c.takenKey(n, name)
		if !taken {
			continue
		}
		if len(key.Copies) == 0 {
			return key.Event, 0
		}
		origin := n.origin()
		for _, same := range [...]func(store.Copy) bool{
			func(earlier store.Copy) bool { return earlier.Origin == origin },
			func(earlier store.Copy) bool { return earlier.Secret == origin.Secret },
			func(earlier store.Copy) bool { return earlier.Host == origin.Host },
		} {
			if i := slices.IndexFunc(key.Copies, same); i >= 0 {
				return key.Copies[i].Event, 0
			}
		}
		other = key.Event
	}
	return 0, other
}

// firstCopyOrPair is firstCopy, and for a notice with no copy it takes the listed record that is its other form.
func (c *cycle) firstCopyOrPair(n *Notice) (first, other event.ID) {
	if first, other = c.firstCopy(n); first == 0 && other == 0 {
		first = c.takePair(n, unpairedRecords)
	}
	return first, other
}

// takeKeys notes that a notice counts as an event.
func (c *cycle) takeKeys(n *Notice, id event.ID, isNew bool) {
	own := store.Copy{Origin: n.origin(), Event: id}
	for _, name := range n.Keys {
		key, taken := c.takenKey(n, name)
		switch {
		case !taken && n.KeyTTL == dedupe.Forever:
			key = store.Key{Event: id}
		case !taken:
			key = store.Key{Event: id, Expires: c.tx.Clock.Add(n.KeyTTL)}
		case !isNew && (len(key.Copies) == 0 || len(key.Copies) >= keptOrigins || slices.Contains(key.Copies, own)):
			continue
		}
		key.Copies = append(key.Copies, own)
		c.tx.SaveKey(name, key)
	}
}

var receiptRank = map[string]int{Duplicate: 1, Filtered: 2, Accepted: 3}

func (c *cycle) admitArrivals() {
	duplicates := map[event.ID]int64{}
	for _, a := range c.todo.arrivals {
		a.receipt, a.cacheFor, a.reply = Receipt{}, notCached, nil
		if own := c.tx.Event(a.AttemptOf); own != nil && own.Endpoint == c.name && own.Line() == event.LineAtShop {
			a.receipt = Receipt{Status: Duplicate, ID: own.ID, Looped: true}
			continue
		}
		for i := range a.Notices {
			receipt := c.admit(a, &a.Notices[i])
			if receipt.Status == Duplicate {
				duplicates[receipt.ID]++
			}
			if receiptRank[receipt.Status] > receiptRank[a.receipt.Status] {
				a.receipt = receipt
			}
		}
		if e := c.tx.Event(a.receipt.ID); a.receipt.Status == Accepted && !e.AwaitedUntil.IsZero() && c.active() {
			a.reply = make(chan *delivery.Result, 1)
		}
		a.cacheFor = dedupe.Forever
		if key, _ := c.tx.Key(a.Notices[0].Keys[0]); !key.Expires.IsZero() {
			a.cacheFor = key.Expires.Sub(c.tx.Clock)
		}
	}
	c.tx.CountDuplicates(duplicates)
}

// admit stores a notice, or finds its first copy.
func (c *cycle) admit(a *waitingArrival, n *Notice) Receipt {
	first, other := c.firstCopyOrPair(n)
	if first != 0 {
		c.takeKeys(n, first, false)
		// Retention may have removed a filtered event's request, and this copy brings it back. Otherwise
		// the stored request stands, as a copy's host and query are unsigned.
		e := c.tx.Event(first)
		unaccepted := e != nil && e.Phase.Unaccepted() && n.Filtered == ""
		if e != nil && n.Filtered == "" && c.apply(e, event.Resend{}, a.Endpoint).Refusal == "" && c.lacksRequest[first] {
			c.tx.AddRequest(first, n.Request)
		}
		if unaccepted { // only a request that the shop accepted makes a duplicate of an observed event
			return Receipt{Status: Accepted, ID: first}
		}
		return Receipt{Status: Duplicate, ID: first}
	}

	e := c.storeNew(n, a.Endpoint)
	arrive := event.Arrive{Filtered: n.Filtered, OtherShop: otherShop(other), Wait: a.Wait, Backlog: c.tx.State.Paused}
	c.apply(e, arrive, a.Endpoint)
	c.noteAddress(n.Request)
	if e.Phase == event.PhaseFiltered {
		return Receipt{Status: Filtered, ID: e.ID}
	}
	return Receipt{Status: Accepted, ID: e.ID}
}

// storeNew makes an event of a provider's notice. It still needs its first input.
func (c *cycle) storeNew(n *Notice, to *endpoint.Endpoint) *event.Event {
	e := c.tx.NewEvent(n.Content)
	c.tx.AddRequest(e.ID, n.Request)
	c.takeKeys(n, e.ID, true)
	c.offerPair(n, unpairedWebhooks, e.ID)
	c.ledger.Enter(e, to.Ordered())
	if to.Reconcile != nil {
		c.noteNames(e)
	}
	return e
}

// otherShop gives the reason for holding a copy of the event other, if there is one.
func otherShop(other event.ID) string {
	if other == 0 {
		return ""
	}
	return fmt.Sprintf("this notice came before as %s, to another host and under another secret, so this copy may be "+
		"another shop's; release it if so, and give each shop its own endpoint with its own name", other)
}

// noteAddress keeps where a new event came to, for older ones whose own address leads nowhere now.
func (c *cycle) noteAddress(r *event.Request) {
	state := c.tx.State
	known := state.Addresses[r.Signer.Key]
	if known.Host == r.Host && known.Path() == r.Path() && known.TLS == r.TLS {
		return
	}
	// Running attempts read the map, so it is replaced and never changed.
	if state.Addresses = maps.Clone(state.Addresses); len(state.Addresses) >= keptAddresses {
		clear(state.Addresses)
	}
	state.Addresses[r.Signer.Key] = r.Address
	c.wakeAll(event.PhaseUnrouted)
}

// countDuplicates records the copies that were answered from memory.
func (c *cycle) countDuplicates() {
	c.tx.CountDuplicates(c.todo.duplicates)
	for id := range c.todo.duplicates {
		if e := c.tx.Event(id); e != nil && e.Phase == event.PhaseDead {
			c.apply(e, event.Resend{}, nil)
		}
	}
}

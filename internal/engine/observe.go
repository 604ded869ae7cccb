package engine

import (
	"slices"
	"time"

	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/internal/store"
)

// observes reports whether the endpoint, as it is configured now, only observes.
func (c *cycle) observes() bool { return c.endpoint != nil && c.endpoint.Observe }

// admitObserved stores requests that have already been to the shop.
func (c *cycle) admitObserved(batch []*Observation) {
	var keys []string
	var asEvents []*event.Event
	for _, seen := range batch {
		for i := range seen.Notices {
			keys = c.keysOf(keys, &seen.Notices[i])
			asEvents = append(asEvents, &event.Event{Endpoint: c.name, Content: seen.Notices[i].Content})
		}
	}
	c.tx.WantKeys(keys)
	c.tx.WantRecords(asEvents)
	c.tx.Fetch()
	var firstCopies []event.ID
	for _, seen := range batch {
		for i := range seen.Notices {
			if id, _ := c.firstCopy(&seen.Notices[i]); id != 0 {
				firstCopies = append(firstCopies, id)
			} else if key, taken := c.tx.Key(c.pairingKey(&seen.Notices[i], unpairedRecords)); taken {
				for _, listed := range key.Copies {
					firstCopies = append(firstCopies, listed.Event)
				}
			}
		}
	}
	c.tx.FetchRecords(append(asEvents, c.tx.Events(firstCopies...)...))

	duplicates := map[event.ID]int64{}
	for _, seen := range batch {
		for i := range seen.Notices {
			if id := c.admitSeen(seen, i); id != 0 {
				duplicates[id]++
			}
		}
	}
	c.tx.CountDuplicates(duplicates)
}

// admitSeen stores one notice of an observation. It gives the event of which that is a duplicate, if it is one.
func (c *cycle) admitSeen(seen *Observation, i int) (duplicateOf event.ID) {
	n, to := &seen.Notices[i], seen.Endpoint
	first, other := c.firstCopyOrPair(n)
	e := c.tx.Event(first)
	switch {
	case first == 0:
		e = c.storeNew(n, to)
		seen.storedAs[i] = e.ID
		c.apply(e, event.ArriveObserved{Refused: seen.Refused, Filtered: n.Filtered, OtherShop: otherShop(other)}, to)
		c.noteAddress(n.Request)
	case first == seen.storedAs[i] || e == nil:
		return 0
	default:
		c.takeKeys(n, first, false)
	}
	if e.State() == event.Delivered {
		duplicateOf = first
	}

	passed := event.PassedThrough{Step: seen.steps[i], Later: c.ledger.MoneyOf(e).ShopHas}
	if to.Ordered() {
		passed.Ruling = c.ledger.Rule(e)
		// An event's id is its time of arrival.
		passed.Reordered = passed.Ruling.Phase == event.PhaseHeldReversed && c.tx.Clock.Sub(time.UnixMicro(int64(passed.Ruling.Proof))) < to.ReorderWindow
	}
	c.apply(e, passed, to)
	return duplicateOf
}

// countWould keeps the endpoint's counts in step with what an event would have come to.
func (c *cycle) countWould(before, after *event.Event) {
	if before.Would == after.Would {
		return
	}
	observed := &c.tx.State.Observed
	for sign, w := range map[int64]*event.Would{-1: before.Would, 1: after.Would} {
		if w == nil {
			continue
		}
		action, _ := w.Known()
		observed.Add(after.Received, string(action), sign)
		observed.Add(c.tx.Clock, string(event.WouldDrop), sign*w.Dropped)
		if w.Underpaid && w.Later {
			observed.Add(after.Received, CountUnderpaidAgain, sign)
		} else if w.Underpaid {
			observed.Add(after.Received, CountUnderpaid, sign)
		}
	}
}

// observedSlots is how many checks of observed events this cycle may start, whichever check each is due for.
func (c *cycle) observedSlots() int {
	return min(c.free(event.TaskConfirm), c.free(event.TaskOrder))
}

// startObservedChecks checks observed events, after the shop has had them.
func (c *cycle) startObservedChecks(due []*event.Event) {
	c.tx.State.Observed.Expire(c.tx.Clock)
	if !c.active() {
		return
	}
	for _, e := range due {
		c.tx.Save(e) // so that its queue stays due, should it find no slot
	}
	for _, events := range [...][]*event.Event{due, c.changed} {
		for _, e := range events {
			if e.Phase.Ending() != event.EndsWithChecks || e.Due.After(c.tx.Now) || c.observedSlots() <= 0 {
				continue
			}
			if kind := c.apply(e, event.StartObservedCheck{}, nil).Run; kind != event.NoTask {
				c.addTask(kind, e)
			}
		}
	}
}

// wantObservedChecks asks for the observed events whose next check is due, if they are in this queue.
func (c *cycle) wantObservedChecks(queue store.Queue, size store.QueueSize, found *[]*event.Event) {
	if queue.Phase.Ending() == event.EndsWithChecks && !size.Due.After(c.tx.Now) && c.observedSlots() > 0 {
		c.tx.WantDue(queue, c.observedSlots(), found)
	}
}

// recordObservedCheck leaves a check that never ran to the end of its claim.
func (c *cycle) recordObservedCheck(e *event.Event, r *report) {
	if r.notStarted || e.Claims != r.event.Claims {
		return
	}
	c.noteOrder(e, r)
	money := c.ledger.MoneyOf(e)
	c.apply(e, event.ObservedCheckEnded{Task: r.kind, Verdict: r.verdict, Took: r.took, OnlyPayment: money.Only, GoneBack: money.GoneBack}, r.endpoint)
}

// storeDownEffect says what a store that is down means for the endpoints in force.
func (e *Engine) storeDownEffect() string {
	var observes []bool
	for _, configured := range e.Endpoints() {
		observes = append(observes, configured.Observe)
	}
	if len(observes) > 0 && !slices.Contains(observes, false) {
		return "observed requests cannot be stored, but still pass to the shop: "
	}
	return "events cannot be stored, so providers are answered 503: "
}

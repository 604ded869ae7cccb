package engine

import (
	"math"
	"slices"

	"github.com/hookporter/hookporter/internal/checks"
	"github.com/hookporter/hookporter/internal/delivery"
	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/internal/store"
)

const (
	// newPerBacklog is how many new events go for each of a backlog's, while there are both.
	newPerBacklog = 3
	// burst is how many new events may wait before they are a backlog themselves. The newest then go first.
	burst = 32
	// skipAhead is how many ready events a cycle looks at after one that met some which could not start.
	skipAhead = 128
	// readAhead is the most slots for which reading the next cycle's events costs less than a round trip.
	readAhead = 16
)

// free is how many more tasks of a kind this cycle may start.
func (c *cycle) free(kind event.Task) int {
	return c.slots.free(kind, c.endpoint) - c.started[kind]
}

// wanted is how many ready events of a kind this cycle looks at.
func (c *cycle) wanted(kind event.Task) int {
	if free := c.free(kind); free == 0 || !c.skipped {
		return free
	}
	return max(c.free(kind), skipAhead)
}

// wantReady asks for the events that may start, from the queues that the last cycle left.
func (c *cycle) wantReady() {
	if !c.mayStart {
		return
	}
	var readsAhead bool
	for queue, size := range c.queues {
		if queue.Phase.Ending() != event.EndsWithSlot {
			continue
		}
		n := c.wanted(queue.Phase.Task())
		if n > 0 && n <= readAhead && c.store.Shared() {
			readsAhead, n = true, 2*n
		}
		switch {
		case n == 0:
		case queue.Priority == event.PriorityNew && size.Events > burst:
			c.tx.WantFirst(queue, store.Place{}, n/(newPerBacklog+1)+1, &c.ready)
			c.tx.WantLast(queue, n, &c.ready)
		default:
			c.tx.WantFirst(queue, store.Place{}, n, &c.ready)
		}
	}
	if readsAhead {
		c.tx.WantRecords(c.upcoming)
	}
}

// choose gives the ready events of a kind in the order in which they are to start: the urgent
// ones, and then new ones with the backlog's in between.
func (c *cycle) choose(kind event.Task) (chosen []*event.Event) {
	ready, n := kind.Phases().Ready, c.wanted(kind)
	var queues [event.PriorityUrgent + 1][]*event.Event
	for _, events := range [...][]*event.Event{c.ready, c.changed} {
		for _, e := range events {
			if e.Phase == ready && n > 0 {
				queues[e.Priority] = append(queues[e.Priority], e)
			}
		}
	}
	for priority, queue := range queues {
		slices.SortFunc(queue, store.ComparePlaces)
		queues[priority] = slices.Compact(queue)
	}
	backlog, recent := queues[event.PriorityBacklog], queues[event.PriorityNew]
	newestFirst := c.queues[store.Queue{Phase: ready, Priority: event.PriorityNew}].Events > burst
	chosen = queues[event.PriorityUrgent]
	for turn := c.turns[kind]; len(chosen) < n && len(backlog)+len(recent) > 0; turn++ {
		backlogsTurn := turn%(newPerBacklog+1) == newPerBacklog || len(recent) == 0
		switch last := len(recent) - 1; {
		case backlogsTurn && len(backlog) > 0:
			chosen, backlog = append(chosen, backlog[0]), backlog[1:]
		case newestFirst && !backlogsTurn:
			chosen, recent = append(chosen, recent[last]), recent[:last]
		default:
			chosen, recent = append(chosen, recent[0]), recent[1:]
		}
	}
	return chosen[:min(len(chosen), n)]
}

// startTasks fills the free slots, and then wakes the events whose turn has come.
func (c *cycle) startTasks() {
	var chosen []*event.Event
	if c.active() {
		for _, kind := range event.Tasks {
			chosen = append(chosen, c.choose(kind)...)
		}
	}
	c.tx.FetchRecords(chosen)
	fronts := c.tx.Fronts(c.sharedOrders(chosen))
	c.skipped = false
	for _, e := range chosen {
		if c.free(e.Phase.Task()) > 0 {
			c.start(e, fronts[e.Order])
		}
	}
	c.passTurns(fronts)
	if len(c.ready) > 0 && c.store.Shared() {
		c.upcoming = slices.DeleteFunc(c.ready, func(e *event.Event) bool { return e.Phase.Ending() != event.EndsWithSlot })
	}

	var stored []event.ID
	for _, t := range c.tasks {
		if t.kind == event.TaskAttempt && t.attempt.Request == nil {
			stored = append(stored, t.event.ID)
		}
		t.awaited = t.awaited || c.hasReady(t.kind)
	}
	c.requests = c.tx.WantRequests(stored...)
}

func (c *cycle) hasReady(kind event.Task) bool {
	return slices.ContainsFunc(event.Priorities, func(priority event.Priority) bool {
		return c.tx.State.Queues[store.Queue{Phase: kind.Phases().Ready, Priority: priority}].Events > 0
	})
}

// sharedOrders gives those in which one event's step can matter to another. Most orders have no
// second event, and need no query.
func (c *cycle) sharedOrders(chosen []*event.Event) map[event.ID]store.SharedOrder {
	orders := map[event.ID]store.SharedOrder{}
	for _, order := range c.reshaped {
		orders[order] = store.SharedOrder{Unfinished: math.MaxInt64}
	}
	anyWaits := c.tx.State.Queues[store.Queue{Phase: event.PhaseWaitingPayment}].Events > 0
	for _, events := range [...][]*event.Event{chosen, c.changed} {
		for _, e := range events {
			if n := c.ledger.OrderOf(e).Unfinished; n > 1 || n == 1 && e.Phase.Finished() {
				payments := orders[e.Order].Payments
				if anyWaits {
					payments = append(payments, c.ledger.PaymentNames(e)...)
				}
				orders[e.Order] = store.SharedOrder{Unfinished: n, Payments: payments}
			}
		}
	}
	return orders
}

func (c *cycle) start(e *event.Event, front []*event.Event) {
	kind := e.Phase.Task()
	start := event.Start{Node: c.node, Outage: c.tx.State.Outages[kind] != nil}
	var reference string
	if kind == event.TaskAttempt && e.Pays() && c.endpoint.Watch != nil {
		reference = c.referenceOf(e)
		start.ReadsStatus = (reference != "" || e.MustReadStatus()) && !c.hasFreshStatus(e)
	}
	if kind == event.TaskAttempt {
		sequence := c.ledger.Sequence(e)
		sequence.Front = front
		if start.Turn = sequence.Turn(e, c.env(e, nil)); c.endpoint.Ordered() {
			start.Ruling = c.ledger.Rule(e)
		}
	}
	if c.apply(e, start, nil).Run == event.NoTask {
		c.skipped = true
		return
	}

	t := c.addTask(kind, e)
	t.inOutage, t.reference, t.readsFirst, t.wasUnpaid = start.Outage, reference, start.ReadsStatus, !e.UnpaidAt.IsZero()
	if kind != event.TaskAttempt {
		return
	}
	notice := c.ledger.Describe(e)
	t.attempt = delivery.Attempt{
		ID: e.ID, Number: e.Attempts, OutageAnswers: e.OutageAnswers, Received: e.Received, Notice: notice, Source: e.Source,
		Request: c.tx.NewRequest(e.ID), Addresses: c.tx.State.Addresses, Relay: !e.AwaitedUntil.IsZero(), NoOrder: e.NoOrder,
	}
	if order := c.ledger.OrderOf(e); order.Payments > 0 {
		t.attempt.OrderStatus = string(order.Status())
	}
	t.awaited = t.attempt.Relay || len(front) > 0 || start.Outage
}

// addTask gives a claimed event the task that is to run once the cycle has committed.
func (c *cycle) addTask(kind event.Task, e *event.Event) *task {
	t := &task{kind: kind, worker: c.worker, config: c.config, endpoint: c.endpoint, event: *e}
	if kind != event.TaskAttempt {
		t.payment = new(c.paymentOf(e))
	}
	c.tasks = append(c.tasks, t)
	c.started[kind]++
	return t
}

// paymentOf gives what a check needs to know of an event.
func (c *cycle) paymentOf(e *event.Event) checks.Payment {
	notice := c.ledger.Describe(e)
	payment := checks.Payment{Event: notice, Reference: notice.Reference, Found: e.Found, Now: c.tx.Clock}
	payment.Event.Reference, payment.Clues, payment.Received = e.Notice.Reference, e.Clues, e.Received
	if e.Failures > 0 && !e.FailingSince.IsZero() {
		payment.Waited = c.tx.Now.Sub(e.FailingSince)
	}
	return payment
}

// passTurns wakes the events that no longer have to wait for others of their order.
func (c *cycle) passTurns(fronts map[event.ID][]*event.Event) {
	if len(fronts) == 0 {
		return
	}
	// A payment may have been delivered, or have joined the order, wherever an event has finished or moved.
	progressed := map[event.ID]bool{}
	for _, order := range c.reshaped {
		progressed[order] = true
	}
	for _, e := range c.changed {
		progressed[e.Order] = progressed[e.Order] || e.Phase.Finished()
	}
	var waiting []*event.Event
	for order, front := range fronts {
		var seen [event.LineReversals + 1]bool
		for _, e := range front {
			// One of each line is enough: if it cannot go, none behind it can, and when it moves the next gets its chance.
			if e.Phase == event.PhaseWaitingTurn && !seen[e.Line()] || e.Phase == event.PhaseWaitingPayment && progressed[order] {
				seen[e.Line()], waiting = true, append(waiting, e)
			}
		}
	}
	c.tx.FetchRecords(waiting)
	for _, e := range waiting {
		sequence := c.ledger.Sequence(e)
		sequence.Front = fronts[e.Order]
		switch turn := sequence.Turn(e, c.env(e, nil)); {
		case turn.Phase != e.Phase:
			c.apply(e, event.Wake{}, nil)
		case !turn.Until.IsZero() && turn.Until.Before(e.Due):
			c.apply(e, event.Wait{Turn: turn}, nil)
		}
	}
}

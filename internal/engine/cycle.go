package engine

import (
	"math/rand/v2"
	"time"

	"github.com/hookporter/hookporter/internal/alert"
	"github.com/hookporter/hookporter/internal/delivery"
	"github.com/hookporter/hookporter/internal/endpoint"
	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/internal/ledger"
	"github.com/hookporter/hookporter/internal/store"
)

// cycle is one transaction, with what is to happen once it has committed.
type cycle struct {
	*worker
	todo   *work
	tx     *store.Tx
	ledger ledger.Ledger
	// config is the one in force, and endpoint is nil if that does not have this one.
	config   *Config
	endpoint *endpoint.Endpoint
	// mayStart says that this node may start the endpoint's tasks, unless it is paused.
	mayStart bool

	// ready has events that were read from the ready queues, and changed those that have had an input.
	ready, changed []*event.Event
	// reshaped has the orders that a payment has left or joined.
	reshaped []event.ID
	// lacksRequest has the first copies whose requests are no longer stored.
	lacksRequest map[event.ID]bool
	// probes has the event that was woken as each task's probe.
	probes [event.TaskAttempt + 1]*event.Event

	reviews  []review
	readings []*reading

	tasks        []*task
	started      [event.TaskAttempt + 1]int
	requests     map[event.ID]*event.Request
	endedWaits   map[event.ID]*delivery.Result
	alerts       []alert.Alert
	rest         time.Duration
	wokeUnrouted bool
}

func newCycle(w *worker, tx *store.Tx, todo *work) *cycle {
	c := &cycle{worker: w, todo: todo, tx: tx, config: w.configs.Top(), endedWaits: map[event.ID]*delivery.Result{}}
	c.ledger = tx.Ledger(func(from, to event.ID) { c.reshaped = append(c.reshaped, from, to) })
	if c.config != nil {
		c.endpoint = c.config.Endpoints[w.name]
	}
	c.mayStart = c.endpoint != nil && !w.stopping(c.config)
	return c
}

// run reads in a few rounds, each for all of its events at once, and writes with the commit.
func (c *cycle) run() {
	// The first round has all that can be asked for without the endpoint's state.
	known := c.wantKnown()
	c.wantReady()
	c.tx.Begin()
	c.advanceServed()
	c.recallAlerts()

	waiting := c.wantWaiting()
	resent := c.loadResent()
	c.tx.Fetch()
	c.tx.FetchRecords(append(append(append(known, resent...), waiting.all()...), c.jobEvents()...))

	c.recordReports()
	c.endWaits(waiting)
	for _, j := range c.todo.jobs {
		j.run(c)
	}
	c.admitArrivals()
	c.countDuplicates()
	c.startTasks()
	c.startObservedChecks(waiting.observed)
	c.planProbes()
	c.runReviews()
	c.claimWatches()
	c.keepLease()
	c.tx.AddAlerts(c.alerts)
	c.planRest()
}

// wantKnown asks for what the work names, and gives the events whose records are needed.
func (c *cycle) wantKnown() []*event.Event {
	known := c.wantArrivals()
	var ids []event.ID
	for _, r := range c.todo.reports {
		ids, known = append(ids, r.event.ID), append(known, &r.event)
	}
	for _, j := range c.todo.jobs {
		ids = append(ids, j.events...)
	}
	c.tx.WantEvents(ids...)
	c.tx.WantRecords(known)
	return known
}

// active reports whether this cycle moves the endpoint's queues on.
func (c *cycle) active() bool { return c.mayStart && !c.tx.State.Paused }

// advanceServed runs the clock by which retries are spent. It stands still while the endpoint is
// paused, observing or out of the config and while Caddy is down, and no clock jump moves it far.
func (c *cycle) advanceServed() {
	state := c.tx.State
	if c.endpoint == nil {
		return
	}
	elapsed := c.tx.Now.Sub(state.ServedAt)
	if state.ServedAt = c.tx.Now; !state.Paused && !c.observes() {
		state.Served += min(elapsed, 2*heartbeat)
	}
	if elapsed >= heartbeat/2 && len(state.Queues) > 0 {
		c.tx.SaveState()
	}
}

// env gives the facts for an input to e. It takes the endpoint as it is configured now, or else
// as the caller knew it, which may be nil.
func (c *cycle) env(e *event.Event, known *endpoint.Endpoint) event.Env {
	env := event.Env{Now: c.tx.Now, Clock: c.tx.Clock, Served: c.tx.State.Served, Jitter: rand.Float64()}
	if c.endpoint != nil {
		known = c.endpoint
	}
	if known == nil {
		env.Policy, env.Unconfigured = &event.Policy{}, true
		return env
	}
	if env.Policy, env.Watches = &known.Policy, known.Watch != nil; known.Checker != nil {
		env.Confirms, env.ChecksOrder = known.Checker.Confirms(&e.Notice), known.Checker.ChecksOrder(&e.Notice)
	}
	return env
}

// apply gives an event an input, and carries out the effects. Nothing else in the engine changes an event.
func (c *cycle) apply(e *event.Event, input event.Input, known *endpoint.Endpoint) event.Effects {
	before := *e
	after, effects := event.Apply(before, input, c.env(e, known))
	if effects.Refusal != "" {
		return effects
	}
	*e = after
	c.tx.Save(e)
	c.changed = append(c.changed, e)
	c.ledger.Track(&before, e)
	if effects.Count {
		c.ledger.Count(e)
	}
	if effects.ShopHas {
		c.ledger.ShopHas(e)
	}
	for i := range effects.Steps {
		c.tx.AddStep(e.ID, &effects.Steps[i])
	}
	c.planReviews(&before, e)
	c.countWould(&before, e)
	if effects.EndWait {
		c.endedWaits[e.ID] = nil
	}
	if effects.Alert {
		c.alertAbout(e)
	}
	return effects
}

func (c *cycle) alertAbout(e *event.Event) {
	kind := alert.KindUnrouted
	if e.State() != event.Pending {
		kind = alert.Kind(e.State())
		c.tx.State.Alerted[string(kind)] = c.tx.Now
	}
	c.alerts = append(c.alerts, alert.Alert{
		Kind: kind, Endpoint: e.Endpoint, EventID: e.ID.String(), Type: e.Notice.Type,
		Reference: c.ledger.Describe(e).Reference, Reason: e.Reason, Count: 1,
	})
}

// recallAlerts takes over the alerts of a cycle that seemed to fail, if the state shows that it committed.
func (c *cycle) recallAlerts() {
	for _, a := range c.unsent {
		if !c.tx.State.Alerted[string(a.Kind)].Before(c.unsentAt) {
			c.alerts = append(c.alerts, a)
		}
	}
}

// keepAlerts keeps the alerts of a cycle that failed, and so may have committed all the same.
func (c *cycle) keepAlerts() {
	if c == nil || c.tx.Clock.IsZero() {
		return // it never saw the store
	}
	if c.unsent = c.alerts; c.unsentAt.IsZero() {
		c.unsentAt = c.tx.Now
	}
}

// planRest works out when the endpoint next has both work and a slot for it.
func (c *cycle) planRest() {
	c.rest = time.Hour
	if len(c.slots.tasks)+len(c.tasks) > 0 {
		c.rest = heartbeat
	}
	if !c.mayStart {
		return
	}
	if next := c.tx.State.Next(c.hasRoom); !next.IsZero() {
		// The store's clock counts whole microseconds, so a shorter rest would end before the work is due.
		c.rest = min(c.rest, (next.Sub(c.tx.Now) + time.Microsecond - 1).Truncate(time.Microsecond))
	}
}

// hasRoom reports whether a task could start now, or with NoTask a batch of watches.
func (c *cycle) hasRoom(kind event.Task) bool {
	if kind == event.NoTask {
		return c.mayWatch()
	}
	return c.free(kind) > 0
}

// committed makes known what is now on disk, and starts the tasks.
func (c *cycle) committed(start time.Time) {
	reporter := c.reporter.Load()
	for _, r := range c.todo.reports {
		if !r.timedOut {
			delete(c.slots.tasks, r.task)
			reporter.taskEnded(r)
		}
	}
	for _, t := range c.tasks {
		if t.attempt.Request == nil {
			t.attempt.Request = c.requests[t.event.ID]
		}
		if c.store.Shared() {
			t.attempt.StartBy = start.Add(leaseTime)
		}
		if t.event.Priority != event.PriorityUrgent {
			c.turns[t.kind]++
		}
		c.slots.take(t)
		c.launch(t)
	}
	c.launchWatches()
	c.answerWaiters()
	for _, seen := range c.todo.duplicates {
		c.uncounted.Add(-seen)
	}
	for _, a := range c.alerts {
		reporter.raise(a)
	}
	c.unsent, c.unsentAt = nil, time.Time{}
	if c.wokeUnrouted {
		c.routed = c.endpoint
	}
}

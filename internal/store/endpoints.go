package store

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/hookporter/hookporter/internal/event"
)

// Endpoint is what all nodes share about one. Its times are queue times. The store keeps this JSON form.
type Endpoint struct {
	Paused bool `json:"paused,omitempty"`
	// QueueTime is the clock plus ClockOffset, which grows whenever the clock is set back.
	QueueTime   time.Time     `json:"queue_time,omitzero"`
	ClockOffset time.Duration `json:"clock_offset,omitempty"`
	// Served is a clock that runs only while some node can deliver the endpoint's events. It was
	// last advanced at ServedAt.
	Served   time.Duration `json:"served,omitempty"`
	ServedAt time.Time     `json:"served_at,omitzero"`
	// LastID is the highest id of the endpoint's events. No id is more than IDLead past its event's arrival.
	LastID event.ID `json:"last_id,omitempty"`
	IDLead int64    `json:"id_lead,omitempty"`

	// Queues has those that are not empty. The store keeps it up to date.
	Queues map[Queue]QueueSize `json:"queues,omitempty"`
	// Leases says until when each node keeps the tasks that it runs.
	Leases map[int64]time.Time `json:"leases,omitempty"`
	// Outages has the tasks whose other side is down.
	Outages map[event.Task]*Outage `json:"outages,omitempty"`
	// Failing has a few of the events that have failed since the last delivery.
	Failing []event.ID `json:"failing,omitempty"`
	// FailedAttempts counts every attempt since the last delivery, for the endpoint's health.
	FailedAttempts Streak `json:"failed_attempts,omitzero"`
	// Waking is how many events of each phase are still to be woken, after a recovery or a reload.
	Waking map[event.Phase]int64 `json:"waking,omitempty"`
	// Addresses has, for each secret's fingerprint, where the latest new event that it verified came to.
	Addresses map[string]event.Address `json:"addresses,omitempty"`
	// Keyring seals the credentials in the requests.
	Keyring Keyring `json:"keyring,omitzero"`

	// WatchDue is when an order's status is next to be read, or earlier. It is zero with no watch.
	WatchDue time.Time `json:"watch_due,omitzero"`
	Run      Run       `json:"run,omitzero"`
	Polling  Polling   `json:"polling,omitzero"`
	Observed Observed  `json:"observed,omitzero"`

	// Alerted is the time of the last alert of each kind whose cause still holds.
	Alerted map[string]time.Time `json:"alerted,omitempty"`
	// Stalled is what the last alert of that kind covered.
	Stalled Stalled `json:"stalled,omitzero"`
}

// Outage is a time in which the shop, or what a check asks, is down.
type Outage struct {
	Since   time.Time `json:"since"`
	ProbeAt time.Time `json:"probe_at"`
	// Answers says that the other side takes requests and refuses them, so that a probe costs it something.
	Answers bool `json:"answers,omitempty"`
	// Probed is the place of the last probe in the queue, after which the next is taken.
	Probed Place `json:"probed,omitzero"`
}

// Stalled is so many events that had been pending since Through, a time of day, or longer.
type Stalled struct {
	Events  int64     `json:"events"`
	Through time.Time `json:"through"`
}

// Queue is an endpoint's unfinished events of one phase and, in a ready phase, of one priority.
type Queue struct {
	Phase    event.Phase
	Priority event.Priority
}

// QueueSize is how many events a queue has. None of them is due before Due.
type QueueSize struct {
	Events int64     `json:"n"`
	Due    time.Time `json:"due"`
}

// QueueOf gives an event's queue. It is zero for a finished event.
func QueueOf(e *event.Event) Queue {
	switch e.Phase.Ending() {
	case event.EndsNever:
		return Queue{}
	case event.EndsWithSlot:
		return Queue{e.Phase, e.Priority}
	default:
		return Queue{Phase: e.Phase}
	}
}

// MarshalText lets a Queue be a key in JSON.
func (q Queue) MarshalText() ([]byte, error) {
	return strconv.AppendInt([]byte(q.Phase+"/"), int64(q.Priority), 10), nil
}

// UnmarshalText reads what MarshalText wrote.
func (q *Queue) UnmarshalText(text []byte) error {
	phase, number, _ := strings.Cut(string(text), "/")
	priority, err := strconv.Atoi(number)
	*q = Queue{event.Phase(phase), event.Priority(priority)}
	return err
}

func newEndpoint() *Endpoint {
	return &Endpoint{
		Queues: map[Queue]QueueSize{}, Leases: map[int64]time.Time{}, Outages: map[event.Task]*Outage{},
		Waking: map[event.Phase]int64{}, Addresses: map[string]event.Address{}, Alerted: map[string]time.Time{},
	}
}

// followClock sets QueueTime, and reports whether the clock has been set back.
func (e *Endpoint) followClock(clock time.Time) (setBack bool) {
	if setBack = clock.Add(e.ClockOffset).Before(e.QueueTime); setBack {
		e.ClockOffset = e.QueueTime.Sub(clock)
	}
	e.QueueTime = clock.Add(e.ClockOffset)
	return setBack
}

// Next is when the endpoint next has work for a node that has free slots for the tasks that hasSlot
// accepts, where NoTask stands for the watches. It is zero if nothing is waiting.
func (e *Endpoint) Next(hasSlot func(event.Task) bool) (next time.Time) {
	expect := func(t time.Time) {
		if next.IsZero() || t.Before(next) {
			next = t
		}
	}
	if e.Paused {
		return next
	}
	if !e.WatchDue.IsZero() && hasSlot(event.NoTask) {
		expect(e.WatchDue)
	}
	for queue, size := range e.Queues {
		task := queue.Phase.Task()
		outage, unreachable := e.Outages[task], queue.Phase == task.Phases().Unreachable
		switch ending := queue.Phase.Ending(); {
		case e.Waking[queue.Phase] > 0, unreachable && outage == nil, ending == event.EndsWithSlot && hasSlot(task):
			expect(e.QueueTime)
		case ending == event.EndsWhenDue, ending == event.EndsWithChecks && hasSlot(event.TaskConfirm) && hasSlot(event.TaskOrder):
			expect(size.Due)
		}
		if unreachable && outage != nil && hasSlot(task) {
			expect(outage.ProbeAt)
		}
	}
	return next
}

// wakeAt is Next for any node, as a time of day. Any unfinished event needs watching, as the node that runs its task may die.
func (e *Endpoint) wakeAt() int64 {
	next := e.Next(func(event.Task) bool { return true })
	switch {
	case len(e.Queues) == 0 && e.WatchDue.IsZero():
		return 0
	case next.IsZero():
		next = e.QueueTime.Add(time.Hour)
	}
	return next.Add(-e.ClockOffset).UnixMicro()
}

func (v *View) scanEndpoint(r row) error {
	var name string
	var state []byte
	if err := r.Scan(&name, &state); err != nil {
		return err
	}
	v.endpoints[name] = newEndpoint()
	return decode(state, v.endpoints[name])
}

// Endpoints gives the state of every endpoint that has one.
func (v *View) Endpoints() map[string]*Endpoint {
	if !v.allEndpoints {
		v.allEndpoints = true
		v.query(`SELECT name, state FROM hookporter_endpoints`, v.scanEndpoint)
	}
	return v.endpoints
}

// Endpoint gives the state of an endpoint, which is empty if it has none.
func (v *View) Endpoint(name string) *Endpoint {
	if v.Endpoints()[name] == nil {
		v.endpoints[name] = newEndpoint()
	}
	return v.endpoints[name]
}

func (tx *Tx) wantEndpointLocked() {
	tx.queue(`INSERT INTO hookporter_endpoints (name, state) VALUES (?, ?) ON CONFLICT DO NOTHING`, nil, tx.name, []byte("{}"))
	tx.queue(`SELECT name, state FROM hookporter_endpoints WHERE name = ? `+tx.dialect.forUpdate, tx.scanEndpoint, tx.name)
}

// SaveState keeps the changes made to State. Any other change keeps them too.
func (tx *Tx) SaveState() { tx.changed = true }

func (tx *Tx) flushEndpoint() {
	tx.change(`UPDATE hookporter_endpoints SET state = ?, wake_at = ? WHERE name = ?`, tx.encode(tx.State), tx.State.wakeAt(), tx.name)
}

// Waiting tells, for each endpoint that has work ahead, whether any of it is due. It does not
// count as a reader, so slow questions cannot make the store seem to be down.
func (s *Store) Waiting(ctx context.Context) (map[string]bool, error) {
	ctx, cancel := context.WithTimeout(ctx, readLimit)
	defer cancel()
	if err := s.Prepare(ctx); err != nil {
		return nil, err
	}
	reader, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer reader.close(false)
	v, due := &View{session: reader}, map[string]bool{}
	v.wantClock(s)
	v.query(`SELECT name, wake_at FROM hookporter_endpoints WHERE wake_at > 0`, func(r row) error {
		var name string
		var at int64
		err := r.Scan(&name, &at)
		due[name] = at <= v.Clock.UnixMicro()
		return err
	})
	return due, v.err
}

package ops

import (
	"time"

	"github.com/hookporter/hookporter/internal/discrepancy"
	"github.com/hookporter/hookporter/internal/endpoint"
	"github.com/hookporter/hookporter/internal/engine"
	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/internal/reconcile"
	"github.com/hookporter/hookporter/internal/store"
)

// Health is an endpoint's most pressing condition, in a word.
type Health string

// The healths.
const (
	HealthOK        Health = "ok"
	HealthWaiting   Health = "waiting"
	HealthRefusing  Health = "refusing"
	HealthFailing   Health = "failing"
	HealthAttention Health = "attention"
	HealthPaused    Health = "paused"
)

// Condition is one thing that keeps an endpoint from being ok.
type Condition struct {
	Health Health `json:"health"`
	// Name is one of those below.
	Name string `json:"name"`
	// Count is of requests, attempts or events.
	Count int64 `json:"count,omitempty"`
	// Detail is the cause of the latest refusal, or the reason of an attempt, a check or an event.
	Detail string `json:"detail,omitempty"`
	// At is when the latest request or attempt failed.
	At time.Time `json:"at,omitzero"`
}

// The names of conditions, from the most pressing.
const (
	WouldBeRefused    = "would_be_refused"
	RequestsRefused   = "requests_refused"
	Paused            = "paused"
	AttemptsFailed    = "attempts_failed"
	CheckDown         = "check_down"
	DiscrepanciesOpen = "discrepancies_open"
	PollsFailed       = "polls_failed"
	Suspended         = "suspended"
	Unconfigured      = "unconfigured"
	Stalled           = "stalled"
	EventsHeld        = "events_held"
	EventsDead        = "events_dead"
	NoRequestYet      = "no_request_yet"
)

// endpointFacts is all that an endpoint's health follows from.
type endpointFacts struct {
	*store.Summary
	state         *store.Endpoint
	refused       store.Streak
	discrepancies map[discrepancy.Kind]int64
	// configured is nil for an endpoint that this node's config does not have.
	configured *endpoint.Endpoint
	clock      time.Time
}

func (f endpointFacts) conditions() []Condition {
	conditions := []Condition{}
	note := func(holds bool, c Condition) {
		if holds {
			conditions = append(conditions, c)
		}
	}
	pending, failed := f.Counts[event.Pending], f.state.FailedAttempts
	served := f.configured != nil
	if f.observes() {
		f.refused = store.Streak{} // that is from before it observed
		mismatches := f.state.Observed.Mismatches
		note(mismatches > 0, Condition{Health: HealthRefusing, Name: WouldBeRefused, Count: mismatches})
	}
	note(served && f.refused.Count > 0, Condition{HealthRefusing, RequestsRefused, f.refused.Count, f.refused.Cause, f.refused.Last.UTC()})
	note(f.state.Paused, Condition{Health: HealthPaused, Name: Paused, Count: pending})
	note(served && failed.Count > 0, Condition{HealthFailing, AttemptsFailed, failed.Count, failed.Cause, failed.Last.UTC()})
	for _, check := range []struct {
		task event.Task
		name string
	}{{event.TaskConfirm, "confirm"}, {event.TaskOrder, "order"}} {
		note(served && pending > 0 && f.state.Outages[check.task] != nil, Condition{Health: HealthFailing, Name: CheckDown, Detail: check.name})
	}
	var open int64
	for _, n := range f.discrepancies {
		open += n
	}
	note(open > 0, Condition{Health: HealthAttention, Name: DiscrepanciesOpen, Count: open})
	polling := f.state.Polling
	note(served && f.configured.Reconcile != nil && polling.Failures >= reconcile.AlertAfter,
		Condition{Health: HealthAttention, Name: PollsFailed, Count: int64(polling.Failures), Detail: polling.Error})
	note(f.observes() && pending > 0, Condition{Health: HealthAttention, Name: Suspended, Count: pending})
	note(!served && pending > 0, Condition{Health: HealthAttention, Name: Unconfigured, Count: pending})
	if served && f.stalled() {
		note(true, Condition{Health: HealthAttention, Name: Stalled, Count: pending, Detail: f.OldestPending.Reason})
	}
	note(f.Counts[event.Held] > 0, Condition{Health: HealthAttention, Name: EventsHeld, Count: f.Counts[event.Held]})
	note(f.Counts[event.Dead] > 0, Condition{Health: HealthAttention, Name: EventsDead, Count: f.Counts[event.Dead]})
	note(!served && pending == 0, Condition{Health: HealthWaiting, Name: Unconfigured})
	note(served && len(f.Counts) == 0 && f.refused.Count == 0 && f.state.Observed.Mismatches == 0, Condition{Health: HealthWaiting, Name: NoRequestYet})
	return conditions
}

// stalled needs the oldest event to have failed itself. One that only waits in a backlog, as after a pause, is on its way.
func (f endpointFacts) stalled() bool {
	oldest := f.OldestPending
	if oldest == nil || f.state.Paused || f.clock.Sub(oldest.PendingSince) < engine.StalledAfter+f.configured.Delay {
		return false
	}
	return !oldest.FailingSince.IsZero() || oldest.Phase == event.PhaseUnrouted
}

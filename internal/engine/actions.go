package engine

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/internal/store"
)

// job is something to do within a cycle for a caller that waits.
type job struct {
	// events are loaded before do is called.
	events []event.ID
	do     func(*cycle)
	done   chan error

	// mu is held while do runs, so that a caller which gives up knows that it has ended.
	mu        sync.Mutex
	abandoned bool
}

func (j *job) run(c *cycle) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.abandoned {
		j.do(c)
	}
}

func (j *job) abandon() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.abandoned = true
}

// inCycle runs do within an endpoint's next cycle, and returns once that has committed. It may run
// do twice, but never after it has returned. After an error the changes may have been made all the same.
func (e *Engine) inCycle(ctx context.Context, endpoint string, events []event.ID, do func(*cycle)) error {
	j := &job{events: events, do: do, done: make(chan error, 1)}
	if !e.worker(endpoint).post(func(todo *work) { todo.jobs = append(todo.jobs, j) }) {
		return store.ErrClosed
	}
	select {
	case err := <-j.done:
		return err
	case <-ctx.Done():
		j.abandon()
		return ctx.Err()
	}
}

func (c *cycle) jobEvents() (events []*event.Event) {
	for _, j := range c.todo.jobs {
		events = append(events, c.loaded(j.events)...)
	}
	return events
}

func (c *cycle) loaded(ids []event.ID) (events []*event.Event) {
	for _, id := range ids {
		if e := c.tx.Event(id); e != nil {
			events = append(events, e)
		}
	}
	return events
}

// The verbs of an Action.
const (
	Replay  = event.StepReplay
	Release = event.StepRelease
	Discard = event.StepDiscard
)

// Action is something that an operator does to events.
type Action struct {
	Verb string
	// Force replays an event even though it moves the shop backwards.
	Force  bool
	DryRun bool
	// By names the operator in the event's history.
	By string
	// From, when set, is the state that an event was chosen for, and must still be in.
	From event.State
	// Revision, when set, is the count of OtherSteps that the event must still have, so that a form acts once.
	Revision *int
}

func (a Action) input() event.Input {
	switch a.Verb {
	case Release:
		return event.Release{By: a.By}
	case Discard:
		return event.Discard{By: a.By}
	default:
		return event.Replay{By: a.By, Force: a.Force}
	}
}

// Acted is an event right after an action, or with the reason why the action does not apply to it.
type Acted struct {
	event.Event
	Refusal    string
	NeedsForce bool
}

// Act applies an action to those of an endpoint's events that allow it.
func (e *Engine) Act(ctx context.Context, endpoint string, ids []event.ID, action Action) ([]Acted, error) {
	var all []Acted
	err := e.inCycle(ctx, endpoint, ids, func(c *cycle) {
		all = nil
		withRequest := c.tx.WithRequest(ids)
		for _, stored := range c.loaded(ids) {
			acted := c.refuse(stored, action, slices.Contains(withRequest, stored.ID))
			if acted.Refusal == "" && !action.DryRun {
				c.apply(stored, action.input(), nil)
			}
			acted.Event = *stored
			all = append(all, acted)
		}
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

func (c *cycle) refuse(e *event.Event, action Action, hasRequest bool) Acted {
	_, effects := event.Apply(*e, action.input(), c.env(e, nil))
	switch {
	case action.Revision != nil && *action.Revision != e.OtherSteps:
		return Acted{Refusal: "the event has changed since it was shown"}
	case action.From != "" && action.From != e.State():
		return Acted{Refusal: fmt.Sprintf("the event has become %s", e.State())}
	case effects.Refusal != "" || action.Verb != Replay:
		return Acted{Refusal: effects.Refusal}
	case !hasRequest:
		return Acted{Refusal: "retention has removed the event's request, or it was erased"}
	case action.Force || c.endpoint != nil && !c.endpoint.Ordered():
		return Acted{}
	}
	ruling := c.ledger.Rule(e)
	return Acted{Refusal: ruling.Reason, NeedsForce: ruling.Phase != ""}
}

// Pause stops or resumes the deliveries of an endpoint, on every node. Intake goes on.
func (e *Engine) Pause(ctx context.Context, endpoint string, paused bool) error {
	return e.inCycle(ctx, endpoint, nil, func(c *cycle) {
		c.tx.State.Paused = paused
		c.tx.SaveState()
	})
}

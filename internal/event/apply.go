package event

import (
	"fmt"
	"sync"
	"time"
)

// recheck is when a phase that waits to be woken looks again by itself.
const recheck = 5 * time.Minute

// Env is all that Apply needs to know besides the event and the input.
type Env struct {
	Policy *Policy
	// Confirms and ChecksOrder say which checks the endpoint has for this event.
	Confirms, ChecksOrder bool
	// Watches says that the endpoint knows which of the shop's statuses mean paid.
	Watches bool
	// Unconfigured says that this node does not have the endpoint, and so cannot tell its checks.
	Unconfigured bool
	// Now is queue time, and Clock the time of day.
	Now, Clock time.Time
	// Served is the endpoint's clock for retry_for, which runs only while delivery is possible.
	Served time.Duration
	// Jitter is a random number from 0 to 1.
	Jitter float64
}

// Effects is what must be done about a change to an event.
type Effects struct {
	// Refusal, when set, is why the input does not apply. Nothing has changed then.
	Refusal string
	// Steps are additions to the history.
	Steps []Step
	// Run is a task to start once the change is on disk.
	Run Task
	// Alert asks for a person, as the event has become held, dead or unrouted.
	Alert bool
	// Count says that no check is left, so that the event's money counts in the ledger.
	Count bool
	// ShopHas says that the shop has the event, or may have.
	ShopHas bool
	// EndWait says that the provider is to wait for the shop's answer no longer.
	EndWait bool
}

// transition is an event while Apply works on it.
type transition struct {
	Event
	env     Env
	effects Effects
}

// transitions are reused, as each is a kilobyte and every event has several.
var transitions = sync.Pool{New: func() any { return new(transition) }}

// Apply gives the event as it is after an input, and what must be done about that. Every change
// to an event's phase goes through it.
func Apply(e Event, input Input, env Env) (Event, Effects) {
	t := transitions.Get().(*transition)
	defer transitions.Put(t)
	t.Event, t.env, t.effects = e, env, Effects{}
	input.apply(t)
	switch {
	case t.effects.Refusal != "":
		return e, Effects{Refusal: t.effects.Refusal}
	case t.State() != Pending:
		t.PendingSince = time.Time{}
	case t.PendingSince.IsZero():
		t.PendingSince = env.Clock
	}
	if t.Phase.Ending() != EndsWithResult {
		t.Node = 0
	}
	return t.Event, t.effects
}

// expect refuses the input unless the phase allows it.
func (t *transition) expect(allowed bool) bool {
	if !allowed {
		t.effects.Refusal = fmt.Sprintf("the event is %s", t.State())
	}
	return allowed
}

func (t *transition) enter(phase Phase, due time.Time) {
	t.Phase, t.Due = phase, due
}

// nextTask is the first check that is not yet cleared, or else the attempt.
func (t *transition) nextTask() Task {
	switch {
	case t.Cleared < TaskConfirm && (t.env.Confirms || t.env.Unconfigured):
		return TaskConfirm
	case t.Cleared < TaskOrder && t.env.ChecksOrder:
		return TaskOrder
	default:
		return TaskAttempt
	}
}

// ready queues the event for its next task. Its place is its time of arrival, so a backlog goes oldest first.
func (t *transition) ready() {
	task := t.nextTask()
	t.effects.Count = task == TaskAttempt
	if t.Phase == PhaseWaitingTurn || t.Phase == PhaseWaitingPayment || t.Phase == PhaseSuspended {
		t.Reason = ""
	}
	switch {
	case task == TaskAttempt && t.ShopBusyUntil.After(t.env.Now):
		t.enter(PhaseInDoubt, t.ShopBusyUntil)
	case t.Received.Before(t.env.Now):
		t.enter(task.Phases().Ready, t.Received)
	default:
		t.enter(task.Phases().Ready, t.env.Now)
	}
}

// finish puts the event in a phase that ends only if someone asks.
func (t *transition) finish(phase Phase, reason string) {
	t.enter(phase, time.Time{})
	t.Reason, t.Forced, t.Backoff = reason, false, Backoff{}
	if t.UnpaidAt = (time.Time{}); phase == PhaseDelivered || phase.State() == Ignored {
		t.Doubted, t.Condition = false, ""
	}
	t.endWait()
}

// giveUp finishes the event undelivered, records why, and calls a person where one is needed.
func (t *transition) giveUp(phase Phase, reason string) {
	t.finish(phase, reason)
	t.record(Step{What: string(t.State()), Note: reason})
	t.effects.Alert = t.State() != Ignored
}

// endWait is called when the event's first chance has passed: it is no longer new, or awaited.
func (t *transition) endWait() {
	t.effects.EndWait = t.effects.EndWait || !t.AwaitedUntil.IsZero()
	t.AwaitedUntil, t.Priority = time.Time{}, PriorityBacklog
}

func (in Arrive) apply(t *transition) {
	if !t.expect(t.Phase == "") {
		return
	}
	t.RetryFrom = t.env.Served
	if !in.Backlog {
		t.Priority = PriorityNew
	}
	if in.Wait > 0 {
		t.Priority, t.AwaitedUntil, t.RealTime = PriorityUrgent, t.env.Now.Add(in.Wait), t.Notice.RealTime
	}
	t.ready()
	switch delay := t.env.Policy.Delay; {
	case in.Filtered != "":
		t.finish(PhaseFiltered, in.Filtered)
	case in.OtherShop != "":
		t.giveUp(PhaseHeldOtherShop, in.OtherShop)
	case t.Source == SourceReconcile:
		t.arriveRecovered(in.Hold)
	case delay > 0 && in.Wait == 0:
		t.RetryFrom += delay
		t.enter(PhaseDelayed, t.env.Now.Add(delay))
	}
}

func (TimeUp) apply(t *transition) {
	switch {
	case !t.expect(t.Phase.Ending() == EndsWhenDue):
	case t.Phase == t.Phase.Task().Phases().Unreachable:
		t.waitForProbe(t.Phase.Task())
	case t.Phase == PhaseInDoubt && t.Failures > 0:
		t.backOff(PhaseBackoff, 0)
	default:
		t.ready()
	}
}

func (in Wake) apply(t *transition) {
	own := t.Phase.Task().Phases()
	switch {
	case !t.expect(t.Phase != ""):
		return
	case t.Phase == own.Unreachable && in.Probe && t.nextTask() == t.Phase.Task():
		t.Priority = PriorityUrgent
	case t.Phase == own.Unreachable:
	case t.Phase == own.Backoff:
		t.BroughtForward = true
	case !t.expect(t.Phase == PhaseWaitingTurn || t.Phase == PhaseWaitingPayment || t.Phase == PhaseUnrouted || t.Phase == PhaseSuspended):
		return
	}
	t.ready()
}

func (in Wait) apply(t *transition) {
	if t.expect(t.Phase == in.Turn.Phase) {
		t.waitFor(in.Turn)
	}
}

func (t *transition) waitFor(turn Turn) {
	due := t.env.Now.Add(recheck)
	if !turn.Until.IsZero() && turn.Until.Before(due) {
		due = turn.Until
	}
	if t.Priority == PriorityUrgent && t.AwaitedUntil.IsZero() {
		t.Priority = PriorityBacklog // another event takes its place as the probe
	}
	t.Reason = turn.Reason
	t.enter(turn.Phase, due)
}

func (in Start) apply(t *transition) {
	task := t.Phase.Task()
	switch {
	case !t.expect(t.Phase.Ending() == EndsWithSlot):
	case t.RealTime && !t.AwaitedUntil.After(t.env.Now):
		t.giveUp(PhaseDead, "a real-time decision that could not be put to the shop in time")
	case task != t.nextTask():
		t.ready() // a reload has added or removed a check
	case task == TaskAttempt && t.env.Policy.Observe:
		t.suspend()
	case task == TaskAttempt && in.Turn.Phase != "":
		t.waitFor(in.Turn)
	case task == TaskAttempt && in.Ruling.Phase != "" && !t.Forced:
		t.giveUp(in.Ruling.Phase, in.Ruling.Reason)
	case t.Condition == ConditionRecovered && !t.env.Watches:
		t.giveUp(PhaseHeldRecovered, neverCame+"`paid` left the config before its order's status was read")
	case in.Outage && t.Priority == PriorityBacklog:
		t.waitForProbe(task)
	default:
		t.Node, t.effects.Run = in.Node, task
		t.Claims++
		if task == TaskAttempt {
			t.Attempts++
		}
		if in.ReadsStatus {
			t.UnpaidAt = time.Time{}
		}
		t.enter(task.Phases().Running, t.env.Now)
	}
}

func (NotStarted) apply(t *transition) {
	if !t.expect(t.Phase.Ending() == EndsWithResult) {
		return
	}
	if t.Phase.Task() == TaskAttempt {
		t.Attempts--
	}
	t.ready()
}

package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/hookporter/hookporter/internal/checks"
	"github.com/hookporter/hookporter/internal/delivery"
	"github.com/hookporter/hookporter/internal/endpoint"
	"github.com/hookporter/hookporter/internal/event"
)

const (
	// goroutineIdle is how long a goroutine waits for another task.
	goroutineIdle = 10 * time.Second
	// successLag lets a delivery that nothing waits on share the commit of the next arrival.
	successLag = 3 * time.Millisecond
)

// task is a check or an attempt that this node has claimed.
type task struct {
	kind     event.Task
	worker   *worker
	config   *Config
	endpoint *endpoint.Endpoint
	// event is as it was when the task was claimed.
	event event.Event
	// inOutage says that the task's other side was known to be down then.
	inOutage bool
	payment  *checks.Payment
	attempt  delivery.Attempt
	// reference is set for an attempt at a payment whose order's status can be read. readsFirst says
	// to read it before sending, and wasUnpaid that its being paid afterwards would settle a doubt.
	reference             string
	readsFirst, wasUnpaid bool
	// awaited says that a provider, another event of the order or a backlog waits for the result.
	awaited bool

	// These belong to the goroutine that runs the cycles.
	isOverdue, hasEnded bool
}

// report is news of a task: that it has timed out and is still running, or how it ended.
type report struct {
	*task
	timedOut   bool
	notStarted bool
	took       time.Duration
	ended      time.Time
	result     delivery.Result
	verdict    checks.Verdict
	// paid is the order, if it was found paid after an attempt of unknown outcome.
	paid *checks.ShopOrder
}

func (e *Engine) launch(t *task) {
	select {
	case e.idle <- t:
	default:
		go e.runTasks(t)
	}
}

func (e *Engine) runTasks(t *task) {
	idle := time.NewTimer(goroutineIdle)
	defer idle.Stop()
	for {
		t.report(t.run())
		idle.Reset(goroutineIdle)
		select {
		case t = <-e.idle:
		case <-idle.C:
			return
		case <-e.open.Done():
			return
		}
	}
}

func (t *task) report(r *report) {
	add := func(w *work) { w.reports = append(w.reports, r) }
	if r.result.Outcome == event.OutcomeDelivered && !t.awaited {
		t.worker.inbox.postSoon(add, successLag)
	} else {
		t.worker.inbox.post(add)
	}
}

func (t *task) run() *report {
	r := &report{task: t}
	start := time.Now()
	switch {
	case t.attempt.TooLate() || t.worker.stopping(t.config):
		r.notStarted = true
	case t.kind != event.TaskAttempt:
		r.verdict = containCheck(t.check)
	case t.attempt.Request == nil:
		r.result = delivery.Result{Outcome: event.OutcomeUnsendable, Reason: "the stored request is missing"}
	case t.readsFirst && !t.readBefore():
		r.notStarted = true
	default:
		start = time.Now()
		r.result, r.notStarted = t.deliverWhole()
	}
	t.attempt.Request = nil
	r.ended = time.Now()
	r.took = r.ended.Sub(start)
	r.paid = t.readAfter(r)
	return r
}

func containCheck(check func() checks.Verdict) (verdict checks.Verdict) {
	defer func() {
		// No net/http frame is above this goroutine, so a panic in a driver would end the web server.
		if p := recover(); p != nil {
			verdict = checks.Verdict{Outcome: checks.Retry, Reason: fmt.Sprint("the check panicked: ", p)}
		}
	}()
	return check()
}

func (t *task) check() checks.Verdict {
	if t.kind == event.TaskConfirm {
		return t.endpoint.Checker.Confirm(t.worker.open, *t.payment)
	}
	return t.endpoint.Checker.Order(t.worker.open, *t.payment)
}

// deliver gives the shop its timeout, and as long again for a late answer.
func (t *task) deliver() delivery.Result {
	timeout := t.endpoint.Timeout
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	overdue := time.AfterFunc(timeout, func() {
		t.report(&report{task: t, timedOut: true})
		select {
		case <-ctx.Done():
		case <-time.After(timeout):
			cancel()
		}
	})
	defer overdue.Stop()
	return t.config.Deliver(ctx, t.endpoint, &t.attempt)
}

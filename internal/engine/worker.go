package engine

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hookporter/hookporter/internal/alert"
	"github.com/hookporter/hookporter/internal/endpoint"
	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/internal/store"
)

const (
	// storeRetry is the gap between cycles while the store fails and nobody waits on one.
	storeRetry = time.Second
	// A commit costs much the same for one event as for ten. So after a cycle with busyCycle things
	// to do, the next waits for more: until three quarters of the tasks are back, or longestGather.
	busyCycle     = 8
	longestGather = 4 * time.Millisecond
	// Where tasks are quicker than cycles, a slot that misses one idles through it. So while events
	// wait for slots, the next cycle waits for all tasks: as long as a cycle takes, or longestRefill.
	longestRefill = 10 * time.Millisecond
)

// worker runs the cycles of one endpoint on this node. All that it remembers can be lost without harm.
type worker struct {
	*Engine
	name  string
	inbox *inbox
	// uncounted is how many duplicates have been answered and not yet committed.
	uncounted atomic.Int64
	observed  observations
	// watching says that a batch of watches is being read.
	watching atomic.Bool

	// The rest belongs to the goroutine that runs the cycles.
	slots   slots
	waiters map[event.ID]*waitingArrival
	// routed is the config's endpoint for which unrouted events were last woken.
	routed *endpoint.Endpoint
	// queues is as the last commit left them. It says which to read before the store has answered.
	queues map[store.Queue]store.QueueSize
	// upcoming has ready events that the last cycle left. Their records are asked for in the first round trip.
	upcoming []*event.Event
	// skipped says that the last cycle met ready events which could not start.
	skipped bool
	// turns counts the tasks of each kind that were started and not urgent. Every few are the backlog's.
	turns [event.TaskAttempt + 1]int
	// taskTime is the longest that a task took, among those that ended last.
	taskTime time.Duration
	// failed says that the last cycle did, and so may have committed all the same.
	failed bool
	// unsent has the alerts of the cycles that have failed since unsentAt.
	unsent   []alert.Alert
	unsentAt time.Time
}

func newWorker(e *Engine, name string) *worker {
	return &worker{
		Engine: e, name: name, inbox: newInbox(), slots: slots{tasks: map[*task]bool{}},
		waiters: map[event.ID]*waitingArrival{}, queues: map[store.Queue]store.QueueSize{},
	}
}

// post is inbox.post for a worker that may be nil, as it is once the engine has closed.
func (w *worker) post(add func(*work)) bool {
	return w != nil && w.inbox.post(add)
}

func (w *worker) run() {
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	var next pace
	for {
		due := false
		select {
		case <-w.inbox.posted:
		case <-timer.C:
			due = true
		case <-w.open.Done():
			w.drain()
			return
		}
		w.inbox.gather(next.reports, next.limit)
		todo := w.inbox.take()
		if todo.due = todo.due || due; todo.none() {
			continue
		}
		start := time.Now()
		timer.Reset(w.cycle(&todo))
		next = w.paceAfter(&todo, time.Since(start))
	}
}

// pace is how many reports and jobs a cycle waits for, and for how long at most.
type pace struct {
	reports int
	limit   time.Duration
}

func (w *worker) paceAfter(done *work, took time.Duration) pace {
	if len(done.reports) > 0 {
		w.taskTime = slices.MaxFunc(done.reports, func(a, b *report) int { return cmp.Compare(a.took, b.took) }).took
	}
	switch refill := min(took, longestRefill); {
	case w.taskTime < refill && w.waitsForSlots():
		return pace{len(w.slots.tasks), refill}
	case len(done.arrivals)+len(done.reports) >= busyCycle:
		return pace{len(w.slots.tasks) * 3 / 4, min(3*took, longestGather)}
	}
	return pace{}
}

func (w *worker) waitsForSlots() bool {
	for queue := range w.queues {
		if queue.Phase.Ending() == event.EndsWithSlot {
			return true
		}
	}
	return false
}

// drain goes on storing events and recording results until no attempt is worth waiting for.
func (w *worker) drain() {
	for w.draining.Err() == nil && w.slots.busy() {
		select {
		case <-w.inbox.posted:
		case <-time.After(storeRetry):
		case <-w.draining.Done():
		}
		w.cycle(new(w.inbox.take()))
	}
	w.inbox.close()
	for leaving := len(w.slots.tasks) > 0; ; leaving = false {
		todo := w.inbox.take()
		if todo.leaving = leaving; todo.none() {
			return
		}
		w.cycle(&todo)
	}
}

// cycle does the work in one transaction, and tells how long it is until there may be more.
func (w *worker) cycle(todo *work) (rest time.Duration) {
	w.slots.release(todo.reports)
	var c *cycle
	start := time.Now()
	err := w.store.Write(w.name, func(tx *store.Tx) {
		c = newCycle(w, tx, todo)
		c.run()
		clear(w.queues)
		maps.Copy(w.queues, tx.State.Queues)
	})
	w.noteStore(w.name, err)
	if w.failed = err != nil; w.failed {
		w.inbox.putBack(todo)
		c.keepAlerts()
		rest = storeRetry
	} else {
		c.committed(start)
		rest = c.rest - time.Since(start)
	}
	for _, a := range todo.arrivals {
		a.done <- err
	}
	for _, j := range todo.jobs {
		j.done <- err
	}
	return rest
}

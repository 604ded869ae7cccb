package engine

import (
	"sync"
	"time"

	"github.com/hookporter/hookporter/internal/event"
)

const (
	// A cycle takes at most so many requests and, beyond the first, so many bytes of body.
	cycleRequests = 256
	cycleBytes    = 8 << 20
)

// work is what one cycle has to do.
type work struct {
	arrivals []*waitingArrival
	reports  []*report
	// duplicates counts the copies that were answered from memory.
	duplicates map[event.ID]int64
	jobs       []*job
	// due says that the store may have work.
	due bool
	// leaving says that this node is about to stop.
	leaving bool
}

func (w *work) none() bool {
	return len(w.arrivals)+len(w.reports)+len(w.duplicates)+len(w.jobs) == 0 && !w.due && !w.leaving
}

// fromTasks counts the reports, and the jobs too, as a task that waits for one cannot report before the next cycle.
func (w *work) fromTasks() int { return len(w.reports) + len(w.jobs) }

func (w *work) addDuplicates(id event.ID, seen int64) {
	if w.duplicates == nil {
		w.duplicates = map[event.ID]int64{}
	}
	w.duplicates[id] += seen
}

// inbox gathers a worker's work between its cycles.
type inbox struct {
	mu     sync.Mutex
	work   work
	closed bool
	// wanted is how many reports and jobs must be in before a post signals.
	wanted int
	// timer signals after lag, which is zero when it is not set.
	timer  *time.Timer
	lag    time.Duration
	posted chan struct{}
}

func newInbox() *inbox {
	in := &inbox{posted: make(chan struct{}, 1)}
	in.timer = time.AfterFunc(time.Hour, func() { signal(in.posted) })
	in.timer.Stop()
	return in
}

// post adds work and asks for a cycle. It reports false if there will be none.
func (in *inbox) post(add func(*work)) bool {
	return in.keep(func(w *work) {
		if add(w); w.fromTasks() >= in.wanted {
			signal(in.posted)
		}
	})
}

// postSoon adds work for the next cycle, and asks for one if none has come within lag.
func (in *inbox) postSoon(add func(*work), lag time.Duration) {
	in.keep(func(w *work) {
		add(w)
		if in.wanted > 0 && w.fromTasks() >= in.wanted {
			signal(in.posted)
		} else if in.lag == 0 || lag < in.lag {
			in.lag = lag
			in.timer.Reset(lag)
		}
	})
}

// gather waits, for limit at most, until so many reports and jobs are in.
func (in *inbox) gather(reports int, limit time.Duration) {
	if limit == 0 {
		return
	}
	in.mu.Lock()
	enough := in.work.fromTasks() >= reports
	if !enough {
		in.wanted = reports
		select {
		case <-in.posted:
		default:
		}
	}
	in.mu.Unlock()
	if !enough {
		select {
		case <-in.posted:
		case <-time.After(limit):
		}
	}
}

// keep adds work for whenever the next cycle runs.
func (in *inbox) keep(add func(*work)) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !in.closed {
		add(&in.work)
	}
	return !in.closed
}

// putBack keeps for the next cycle what a failed one could not record and nobody will send again.
func (in *inbox) putBack(failed *work) {
	in.keep(func(w *work) {
		w.reports = append(failed.reports, w.reports...)
		for id, seen := range failed.duplicates {
			w.addDuplicates(id, seen)
		}
	})
}

// take gives a cycle's worth of what has gathered.
func (in *inbox) take() work {
	in.mu.Lock()
	defer in.mu.Unlock()
	w := in.work
	in.work, in.wanted, in.lag = work{}, 0, 0
	in.timer.Stop()
	bytes := 0
	for i, a := range w.arrivals {
		if bytes += a.bytes(); i == cycleRequests || i > 0 && bytes > cycleBytes {
			w.arrivals, in.work.arrivals = w.arrivals[:i:i], w.arrivals[i:]
			signal(in.posted)
			break
		}
	}
	return w
}

func (in *inbox) close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed = true
}

package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hookporter/hookporter/internal/cause"
	"github.com/hookporter/hookporter/internal/delivery"
	"github.com/hookporter/hookporter/internal/event"
)

const (
	// observationBytes bounds an endpoint's observations that wait for the store. More are only counted.
	observationBytes = 32 << 20
	// noticeBytes is about what a notice takes besides its request.
	noticeBytes = 2 << 10
	// countLag is how long counts gather before they are written, so that a flood costs one write in that time.
	countLag = 2 * time.Second
)

// The names of the counts of observed requests. Those of events are their event.Action.
const (
	// CountGenuine counts the requests that the provider signed.
	CountGenuine = "genuine"
	// CountRefused, followed by a cause, counts those that would have been refused and are not stored.
	CountRefused = "refused/"
	// CountAccepted counts those with a wrong signature that the shop answered with a 2xx.
	CountAccepted = "accepted"
	// CountMissed counts those that there was no memory to look at or to keep.
	CountMissed = "missed"
	// CountUnderpaid counts payments, each of which has at least one event that would have been held.
	CountUnderpaid = "underpaid"
	// CountUnderpaidAgain counts the later events of those payments.
	CountUnderpaidAgain = "underpaid_again"
)

// Observation is a genuine request that has been passed to the shop, and what the shop made of it.
type Observation struct {
	*Arrival
	// Refused, when set, is why it would have been refused although it is genuine.
	Refused string
	// Results has one for each notice.
	Results []delivery.Result
	Took    time.Duration

	steps []event.Step
	// storedAs has the events that an earlier commit made, which may only have seemed to fail.
	storedAs []event.ID
	size     int
}

// observations is what an endpoint has observed and not yet stored. Nobody waits for it.
type observations struct {
	// writing has room for the one goroutine that is storing.
	writing chan struct{}
	news    chan struct{}

	mu      sync.Mutex
	started bool
	queue   []*Observation
	bytes   int
	counts  map[string]int64
	// mismatches is how many wrong signatures have come since the last genuine request, and verified whether one has.
	mismatches int64
	verified   bool
}

// noteObserved changes an endpoint's observations, and sees that they get stored.
func (e *Engine) noteObserved(name string, change func(*observations)) {
	w := e.worker(name)
	if w == nil {
		return
	}
	o := &w.observed
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.started {
		o.started, o.counts, o.writing, o.news = true, map[string]int64{}, make(chan struct{}, 1), make(chan struct{}, 1)
		go w.storeObservations()
	}
	change(o)
}

// Observe stores a genuine request soon. It never waits.
func (e *Engine) Observe(seen *Observation) {
	seen.storedAs = make([]event.ID, len(seen.Notices))
	for i := range seen.Notices {
		step := (&report{task: &task{}, result: seen.Results[i], took: seen.Took}).step()
		step.Reply = slices.Clone(step.Reply)
		seen.steps, seen.size = append(seen.steps, step), seen.size+noticeBytes+requestBytes(seen.Notices[i].Request)
	}
	seen.Results = nil
	e.noteObserved(seen.Endpoint.Name, func(o *observations) {
		o.counts[CountGenuine]++
		o.mismatches, o.verified = 0, true
		if len(o.queue) > 0 && o.bytes+seen.size > observationBytes {
			o.counts[CountMissed]++
			return
		}
		o.queue, o.bytes = append(o.queue, seen), o.bytes+seen.size
		signal(o.news)
	})
}

func requestBytes(r *event.Request) int {
	bytes := cap(r.Body) + len(r.URI)
	for name, values := range r.Header {
		for _, value := range values {
			bytes += len(name) + len(value)
		}
	}
	return bytes
}

// ObserveRefusal counts a request that would have been refused, and whether the shop answered it with a 2xx.
func (e *Engine) ObserveRefusal(endpoint, why string, accepted bool) {
	e.noteObserved(endpoint, func(o *observations) {
		if o.counts[CountRefused+why]++; why == cause.SignatureMismatch {
			if o.mismatches++; accepted {
				o.counts[CountAccepted]++
			}
		}
	})
}

// ObserveMissed counts a request that was passed on unseen.
func (e *Engine) ObserveMissed(endpoint string) {
	e.noteObserved(endpoint, func(o *observations) { o.counts[CountMissed]++ })
}

func (w *worker) storeObservations() {
	tick := time.NewTicker(countLag)
	defer tick.Stop()
	news := w.observed.news
	for {
		select {
		case <-news:
		case <-tick.C:
		case <-w.open.Done():
			return
		}
		// A store that fails is tried at each tick, and not for each request.
		if news = w.observed.news; w.flushObserved(w.open) != nil {
			news = nil
		}
	}
}

// flushObserved stores all that had been observed when it was called.
func (w *worker) flushObserved(ctx context.Context) error {
	o := &w.observed
	o.mu.Lock()
	started, left := o.started, len(o.queue)
	o.mu.Unlock()
	for more := started; more; {
		select {
		case o.writing <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		var stored int
		done := make(chan error, 1)
		// The write goes on if the caller gives up, so that its result is not lost.
		go func() {
			var err error
			stored, err = w.writeObserved()
			<-o.writing
			done <- err
		}()
		select {
		case err := <-done:
			if err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
		left -= stored
		more = left > 0 && stored > 0
	}
	return nil
}

// writeObserved stores the counts and a cycle's worth of the queue, and tells how many of that.
func (w *worker) writeObserved() (int, error) {
	o := &w.observed
	o.mu.Lock()
	var n, bytes int
	for n < min(len(o.queue), cycleRequests) && (n == 0 || bytes+o.queue[n].size <= cycleBytes) {
		n, bytes = n+1, bytes+o.queue[n].size
	}
	batch, counts, mismatches, verified := o.queue[:n:n], o.counts, o.mismatches, o.verified
	o.counts, o.mismatches, o.verified = map[string]int64{}, 0, false
	o.mu.Unlock()
	if n+len(counts) == 0 {
		return 0, nil
	}

	err := w.inCycle(context.Background(), w.name, nil, func(c *cycle) {
		observed := &c.tx.State.Observed
		for name, count := range counts {
			observed.Add(c.tx.Clock, name, count)
		}
		if observed.Mismatches += mismatches; verified {
			observed.Mismatches = mismatches
		}
		c.tx.SaveState()
		c.admitObserved(batch)
	})

	o.mu.Lock()
	defer o.mu.Unlock()
	if err == nil {
		o.queue, o.bytes = slices.Delete(o.queue, 0, n), o.bytes-bytes
		return n, nil
	}
	for name, count := range counts {
		o.counts[name] += count
	}
	if !o.verified {
		o.mismatches, o.verified = o.mismatches+mismatches, verified
	}
	return 0, err
}

// StoreObserved returns once what has been observed so far is stored, or the store has failed.
func (e *Engine) StoreObserved(ctx context.Context) {
	var workers []*worker
	e.mu.RLock()
	for _, w := range e.workers {
		workers = append(workers, w)
	}
	e.mu.RUnlock()
	for _, w := range workers {
		_ = w.flushObserved(ctx) // the cycle has reported any failure
	}
}

package ops

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/internal/store"
)

const (
	refusalsEvery = 500 * time.Millisecond
	indexEvery    = 2 * time.Second
	// floodRate is the arrivals or deliveries a second above which the index waits, and they have the store to themselves.
	floodRate = 300
	// catchUpLimit is how long a question that needs the whole index waits for it.
	catchUpLimit = 30 * time.Second
)

// Requests is what a node has seen of an endpoint's requests since it last saved that.
type Requests struct {
	// Accepted is when one last was, or zero.
	Accepted time.Time
	// Refused is those that were refused after that.
	Refused store.Streak
}

// Monitor is what a node knows of the requests that its endpoints refused.
type Monitor interface {
	// Refusals counts an endpoint's of the last hour, by cause.
	Refusals(endpoint string) map[string]int64
	// UnsavedRequests gives the news of each endpoint that has any, until SavedRequests is told of it.
	UnsavedRequests() map[string]Requests
	SavedRequests(endpoint string, r Requests)
	Logger() *zap.Logger
}

// after gives the streak that follows from the stored one. Another node's refusal may be later than this one's acceptance.
func (r Requests) after(streak store.Streak) store.Streak {
	if r.Accepted.After(streak.Last) {
		streak = store.Streak{}
	}
	// A reader may find in the store the very news that it holds.
	if r.Refused.Count > 0 && !r.Refused.Last.Equal(streak.Last) {
		r.Refused.Count += streak.Count
		return r.Refused
	}
	return streak
}

// saveRequests writes only where a streak begins, grows or ends, so a healthy endpoint costs no write.
func (o *operator) saveRequests(ctx context.Context) {
	unsaved := o.monitor.UnsavedRequests()
	var streaks map[string]store.Streak
	if len(unsaved) == 0 || o.store.Read(ctx, func(v *store.View) { streaks = v.Refusals() }) != nil {
		return
	}
	for endpoint, r := range unsaved {
		if r.after(streaks[endpoint]) == streaks[endpoint] || o.store.Write(endpoint, func(tx *store.Tx) {
			tx.Begin()
			tx.SaveRefusals(r.after(tx.Refusals()[endpoint]))
		}) == nil {
			o.monitor.SavedRequests(endpoint, r)
		}
	}
}

// StartUpkeep keeps a store's index and its streaks of refusals up to date, until stop is called.
func StartUpkeep(s *store.Store, monitor Monitor) (stop func()) {
	o := &operator{store: s, monitor: monitor}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for rest(ctx, refusalsEvery) {
			o.saveRequests(ctx)
		}
		last, cancel := context.WithTimeout(context.Background(), countLimit)
		defer cancel()
		o.saveRequests(last)
	})
	running.Go(func() { o.keepIndex(ctx) })
	return func() {
		cancel()
		// A store that hangs must not keep Caddy from stopping.
		defer time.AfterFunc(2*countLimit, s.Interrupt).Stop()
		running.Wait()
	}
}

func rest(ctx context.Context, d time.Duration) (stillOpen bool) {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// keepIndex rests as long as it has worked, and does nothing during a flood.
func (o *operator) keepIndex(ctx context.Context) {
	counted := time.Now()
	var arrived, delivered int64
	var failing bool
	for gap := indexEvery; rest(ctx, gap); {
		start, arrivedBefore, deliveredBefore := time.Now(), arrived, delivered
		var behind []string
		if gap = indexEvery; o.store.Read(ctx, func(v *store.View) {
			if behind = v.Unindexed(); len(behind) > 0 {
				arrived, _ = v.Count(store.Selection{})
				delivered, _ = v.Count(store.Selection{State: event.Delivered})
			}
		}) != nil {
			continue // the engine reports a store that is down
		}
		flood := float64(max(arrived-arrivedBefore, delivered-deliveredBefore)) > floodRate*max(start.Sub(counted), time.Second/10).Seconds()
		if counted = start; flood {
			continue
		}
		for _, endpoint := range behind {
			more, err := o.store.Index(ctx, endpoint)
			if err != nil && !failing && ctx.Err() == nil {
				o.monitor.Logger().Warn("indexing events for search failed", zap.String("endpoint", endpoint), zap.Error(err))
			}
			if failing = err != nil; more && !failing {
				gap = time.Since(start)
			}
		}
	}
}

// catchUp indexes the events that the endpoints of a scope have now.
func (o *operator) catchUp(ctx context.Context, scope store.Scope) error {
	targets := map[string]event.ID{}
	for {
		var behind []string
		if err := o.store.Read(ctx, func(v *store.View) {
			first := len(targets) == 0
			for _, endpoint := range v.Unindexed() {
				if first && scope.Has(endpoint) {
					targets[endpoint] = v.Endpoint(endpoint).LastID
				}
				if v.Indexed(endpoint) < targets[endpoint] {
					behind = append(behind, endpoint)
				}
			}
		}); err != nil || len(behind) == 0 {
			return err
		}
		for _, endpoint := range behind {
			if _, err := o.store.Index(ctx, endpoint); err != nil {
				return err
			}
		}
	}
}

var errIndexing = errors.New("events are still being indexed, as after an upgrade or a flood; ask again in a few minutes")

func (o *operator) mustCatchUp(ctx context.Context, scope store.Scope) error {
	ctx, cancel := context.WithTimeout(ctx, catchUpLimit)
	defer cancel()
	switch err := o.catchUp(ctx, scope); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return errIndexing
	default:
		return fmt.Errorf("indexing the latest events: %w", err)
	}
}

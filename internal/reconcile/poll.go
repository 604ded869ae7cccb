// Package reconcile lists a provider's own records, and takes in those that no event covers.
package reconcile

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"time"

	"go.uber.org/zap"

	"github.com/hookporter/hookporter/internal/endpoint"
	"github.com/hookporter/hookporter/internal/engine"
	"github.com/hookporter/hookporter/internal/lookup"
	"github.com/hookporter/hookporter/internal/store"
)

const (
	// holdTime is how long a silent poll keeps other nodes from theirs.
	holdTime = 15 * time.Second
	// retryGap is the longest wait after each of the first failures.
	retryGap = time.Minute
	// AlertAfter is how many failures in a row are more than a passing fault of the provider's.
	AlertAfter = 3
	alertGap   = time.Hour
	// A list goes by creation, and a payment can succeed long after that. So each window overlaps
	// the last, every second one by twice as much, every fourth by four times, and so on.
	leastOverlap = time.Hour
	// eventOverlap is enough at Stripe, whose events are dated when they happen.
	eventOverlap = 10 * time.Minute
)

// Reconciler reconciles the endpoints of one store.
type Reconciler struct {
	Store  *store.Store
	Engine *engine.Engine
}

// past is the endpoint's state as a poll found it.
type past struct {
	store.Polling
	engine.Past
}

// Poll reconciles an endpoint at its interval until ctx ends. Of several nodes, whichever finds a poll due makes it.
func (r Reconciler) Poll(ctx context.Context, e *endpoint.Endpoint, logger *zap.Logger) {
	for ctx.Err() == nil {
		wait, err := r.holding(ctx, e, true, func(ctx context.Context, was past) func(engine.Polling) { return r.poll(ctx, e, was, logger) })
		if err != nil {
			wait = min(e.Reconcile.Every, holdTime) // the engine reports a store that is down
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
}

// untilDue is how long it is until the next poll.
func untilDue(p engine.Polling, every time.Duration) time.Duration {
	if p.Failures > 0 && p.Failures < AlertAfter {
		every = min(every, retryGap)
	}
	return max(p.Ended.Add(every).Sub(p.Now), p.NotBefore.Sub(p.Now))
}

// holding runs work as the endpoint's only poll, and then the change that work returns. If another
// poll is under way, or with scheduled none is due, it tells how long to wait instead.
func (r Reconciler) holding(ctx context.Context, e *endpoint.Endpoint, scheduled bool, work func(context.Context, past) func(engine.Polling)) (time.Duration, error) {
	holder := 1 + rand.Int64N(1<<62)
	var was past
	var wait time.Duration
	if err := r.Engine.ChangePolling(ctx, e.Name, func(p engine.Polling) bool {
		if wait = 0; scheduled {
			wait = max(untilDue(p, e.Reconcile.Every), 0)
		}
		if p.HolderAlive {
			wait = max(wait, min(e.Reconcile.Every, time.Second))
		}
		if wait == 0 {
			p.Holder, p.Node, p.HeldUntil = holder, p.ThisNode, p.Now.Add(holdTime)
			was = past{*p.Polling, p.Past}
		}
		return wait == 0
	}); err != nil || wait > 0 {
		return wait, err
	}

	working, stop := context.WithCancel(ctx)
	kept := make(chan struct{})
	go func() {
		defer close(kept)
		defer stop()
		r.keepHolding(working, e.Name, holder)
	}()
	change := work(working, was)
	stop()
	<-kept

	// A reload ends ctx, and the next config's poll should not have to wait for the hold to run out.
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), holdTime)
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, cancel) })()
	return 0, r.Engine.ChangePolling(ending, e.Name, func(p engine.Polling) bool {
		if p.Holder != holder {
			return false
		}
		p.Holder, p.Node, p.HeldUntil = 0, 0, time.Time{}
		if change != nil {
			change(p)
		}
		return true
	})
}

// keepHolding returns when ctx ends, or the hold has passed to another poll.
func (r Reconciler) keepHolding(ctx context.Context, name string, holder int64) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(holdTime / 4):
		}
		var held bool
		if r.Engine.ChangePolling(ctx, name, func(p engine.Polling) bool {
			if held = p.Holder == holder; held {
				p.HeldUntil = p.Now.Add(holdTime)
			}
			return held
		}) == nil && !held {
			return
		}
	}
}

// poll lists the next window, and gives the change that records how it went.
func (r Reconciler) poll(ctx context.Context, e *endpoint.Endpoint, was past, logger *zap.Logger) func(engine.Polling) {
	pass, err := r.newPass(ctx, e, was)
	oldest := pass.from
	if err == nil {
		overlap := leastOverlap << min(bits.TrailingZeros64(uint64(was.Polls+1)), 10)
		if e.Provider.Name == "stripe" {
			overlap = eventOverlap
		}
		// Events of a type that is new to the endpoint may have been missed at any time.
		if from := was.Position.Add(-overlap); from.After(pass.from) && from.Before(pass.to) && len(pass.types) <= was.Types {
			pass.from = from
		}
		err = pass.run(ctx)
	}
	switch {
	case ctx.Err() != nil:
		return nil
	case err != nil:
		logger.Warn("reconcile failed", zap.String("endpoint", e.Name), zap.Error(err))
		return func(p engine.Polling) { noteFailure(p, err) }
	case len(pass.recovered) > 0:
		logger.Warn("reconcile found events whose webhooks never came", zap.String("endpoint", e.Name), zap.Int("events", len(pass.recovered)))
	}
	return func(p engine.Polling) {
		if !was.Position.IsZero() && was.Position.Before(oldest) && oldest.After(was.Run.First) {
			p.Alert(fmt.Sprintf("nothing was reconciled from %s to %s, which is now beyond the lookback; run: caddy hookporter reconcile --since %[1]s",
				was.Position.UTC().Format(time.RFC3339), oldest.UTC().Format(time.RFC3339)), 0)
		}
		p.Position, p.Polls, p.Types = pass.to, was.Polls+1, len(pass.types)
		p.Ended, p.Failures, p.Error = p.Now, 0, ""
	}
}

func noteFailure(p engine.Polling, err error) {
	p.Ended, p.Failures, p.Error = p.Now, p.Failures+1, err.Error()
	if refusal, ok := errors.AsType[*lookup.Error](err); ok {
		p.NotBefore = p.Now.Add(refusal.RetryAfter)
	}
	if reason := fmt.Sprintf("%d polls in a row have failed, so missed webhooks are not being found: %s", p.Failures, err); p.Failures == AlertAfter {
		p.Alert(reason, 0)
	} else if p.Failures > AlertAfter {
		p.Alert(reason, alertGap)
	}
}

// Package engine stores verified events and sees each through to the shop.
//
// Each endpoint has a worker that runs cycles. A cycle is one transaction that records finished
// tasks, takes in new events and starts the next tasks, so all of them share a sync to disk. It
// decides nothing about one event by itself: it gathers the facts, calls event.Apply, and carries
// out the effects. Nothing is answered or sent until the transaction has committed.
package engine

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/hookporter/hookporter/dedupe"
	"github.com/hookporter/hookporter/internal/alert"
	"github.com/hookporter/hookporter/internal/configstack"
	"github.com/hookporter/hookporter/internal/delivery"
	"github.com/hookporter/hookporter/internal/endpoint"
	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/internal/store"
)

const (
	// cachedKeys take 2 MB, and cover the resends that follow a flood.
	cachedKeys = 50_000
	// lastWriteLimit is how long Close waits for the store after the attempts have had their time.
	lastWriteLimit = 2 * time.Second
)

// Config is what one loaded Caddy config asks of the engine.
type Config struct {
	// Endpoints are by name.
	Endpoints map[string]*endpoint.Endpoint
	// Deliver makes an attempt for one of Endpoints. It must not panic.
	Deliver func(context.Context, *endpoint.Endpoint, *delivery.Attempt) delivery.Result
	// Stopping, if set, reports whether the process has been told to stop.
	Stopping func() bool
	// Retention is how long the bodies of delivered and ignored events are kept.
	Retention time.Duration
	Logger    *zap.Logger
	Observer  Observer

	loaded time.Time
}

// Observer hears what the engine does. Its methods must not block.
type Observer interface {
	// Attempted reports a finished attempt: how long it took, and how long ago the event arrived.
	Attempted(endpoint string, outcome event.Outcome, took, age time.Duration)
	// Alert reports something that needs a person. The engine has logged it.
	Alert(alert.Alert)
}

// Engine delivers the events of one store.
type Engine struct {
	store    *store.Store
	node     int64
	keys     *dedupe.Cache
	configs  configstack.Stack[Config]
	reporter atomic.Pointer[reporter]
	health   storeHealth
	// reloaded asks for a poll now.
	reloaded chan struct{}
	// idle hands a task to a goroutine that has finished one, and has its stack grown already.
	idle chan *task

	// open ends when Close is called, and draining when the attempts under way have had their time.
	open, draining           context.Context
	markClosed, stopDraining context.CancelFunc
	running                  sync.WaitGroup

	mu      sync.RWMutex
	workers map[string]*worker
}

// New starts an engine. It delivers nothing until it is configured.
func New(s *store.Store) *Engine {
	e := &Engine{
		store: s, node: 1 + rand.Int64N(1<<62), keys: dedupe.NewCache(cachedKeys),
		reloaded: make(chan struct{}, 1), idle: make(chan *task), workers: map[string]*worker{},
	}
	e.open, e.markClosed = context.WithCancel(context.Background())
	e.draining, e.stopDraining = context.WithCancel(context.Background())
	e.reporter.Store(newReporter(&Config{}))
	e.running.Go(e.poll)
	e.running.Go(e.remind)
	e.running.Go(e.expire)
	return e
}

// Configure puts a config in force until it is withdrawn or a newer one is. Tasks under way
// finish as they began.
func (e *Engine) Configure(config *Config) (withdraw func()) {
	changed := func() {
		if top := e.configs.Top(); top != nil {
			e.reporter.Store(newReporter(top))
		}
		signal(e.reloaded)
	}
	config.loaded = time.Now()
	pop := e.configs.Push(config)
	changed()
	return func() {
		pop()
		changed()
	}
}

// Endpoints gives the endpoints of the config in force, by name.
func (e *Engine) Endpoints() map[string]*endpoint.Endpoint {
	if config := e.configs.Top(); config != nil {
		return config.Endpoints
	}
	return nil
}

// worker gives an endpoint's worker, and starts it if need be. It is nil once the engine has closed.
func (e *Engine) worker(name string) *worker {
	e.mu.RLock()
	w := e.workers[name]
	e.mu.RUnlock()
	if w != nil {
		return w
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.workers[name] == nil && e.open.Err() == nil {
		e.workers[name] = newWorker(e, name)
		e.running.Go(e.workers[name].run)
	}
	return e.workers[name]
}

// stopping reports whether no task may start any more.
func (e *Engine) stopping(config *Config) bool {
	return e.open.Err() != nil || config == nil || config.Stopping != nil && config.Stopping()
}

// Close starts no more tasks. It waits for the attempts under way until ctx ends or they pass
// their timeout, and those that have not ended by then are in doubt.
func (e *Engine) Close(ctx context.Context) {
	storing, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWriteLimit)
	defer cancel()
	e.StoreObserved(storing)
	e.mu.Lock()
	e.markClosed()
	e.mu.Unlock()
	closed := make(chan struct{})
	go func() {
		e.running.Wait()
		close(closed)
	}()
	select {
	case <-closed:
	case <-ctx.Done():
		e.stopDraining()
		defer time.AfterFunc(lastWriteLimit, e.store.Interrupt).Stop()
		<-closed
	}
	e.stopDraining()
	e.keys.Close()
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// every calls do at a fixed gap, until the engine closes.
func (e *Engine) every(gap time.Duration, do func(*Config)) {
	for {
		select {
		case <-e.open.Done():
			return
		case <-time.After(gap):
			if config := e.configs.Top(); config != nil {
				do(config)
			}
		}
	}
}

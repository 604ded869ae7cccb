package engine

import (
	"fmt"
	"time"

	"github.com/hookporter/hookporter/internal/alert"
	"github.com/hookporter/hookporter/internal/discrepancy"
	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/internal/store"
)

const (
	reminderCheck = 5 * time.Second
	// StalledAfter is how long an event may be pending before a person is told.
	StalledAfter = 10 * time.Minute
)

// reminders is how soon a trouble that lasts is reported again.
var reminders = map[alert.Kind]time.Duration{
	alert.KindStalled: time.Hour, alert.KindUnrouted: time.Hour, alert.KindHeld: 24 * time.Hour, alert.KindDead: 24 * time.Hour,
	alert.KindDiscrepancy: 24 * time.Hour,
}

// trouble is something that is wrong at an endpoint or, with a zero Count, no longer is.
type trouble struct {
	alert.Alert
	stalled store.Stalled
	// reported is when it last was, as the reader saw it.
	reported time.Time
}

// remind reports what no single step would: events that nothing happens to.
func (e *Engine) remind() {
	e.every(reminderCheck, func(config *Config) {
		var news []trouble
		// The poll reports a store that is down.
		if e.store.Read(e.open, func(v *store.View) {
			discrepancies := v.DiscrepancyCounts()
			for name, summary := range v.Summaries() {
				state := v.Endpoint(name)
				servedElsewhere := e.store.Shared() && v.Clock.Add(state.ClockOffset).Sub(state.ServedAt) < leaseTime
				if config.Endpoints[name] != nil || !servedElsewhere {
					news = append(news, dueTroubles(v, name, troublesAt(v, config, name, summary, discrepancies[name]))...)
				}
			}
		}) != nil {
			return
		}
		for _, t := range news {
			_ = e.inCycle(e.open, t.Endpoint, nil, t.note)
		}
	})
}

// troublesAt gives what is wrong at an endpoint now.
func troublesAt(v *store.View, config *Config, name string, summary *store.Summary, discrepancies map[discrepancy.Kind]int64) map[alert.Kind]trouble {
	troubles := map[alert.Kind]trouble{}
	for _, state := range []event.State{event.Held, event.Dead} {
		if n := summary.Counts[state]; n > 0 {
			troubles[alert.Kind(state)] = trouble{Alert: alert.Alert{Count: n, Reason: fmt.Sprintf("still %s, and waiting for a person", state)}}
		}
	}
	delete(discrepancies, discrepancy.UndeliveredPayment) // its event is stalled, held or dead, and is reported as that
	for _, n := range discrepancies {
		n += troubles[alert.KindDiscrepancy].Count
		troubles[alert.KindDiscrepancy] = trouble{Alert: alert.Alert{Count: n, Reason: "still open, and waiting for a person"}}
	}
	oldest, endpoint := summary.OldestPending, config.Endpoints[name]
	switch {
	case oldest == nil:
	case endpoint == nil:
		troubles[alert.KindUnrouted] = trouble{Alert: alert.Alert{Count: summary.Counts[event.Pending],
			Reason: "the endpoint is gone from the config; its events wait until it is back under the same name, or an endpoint has it as previous_name"}}
	case v.Clock.Sub(oldest.PendingSince) >= StalledAfter+endpoint.Delay:
		troubles[alert.KindStalled] = stalledTrouble(v, oldest, v.Clock.Add(-StalledAfter-endpoint.Delay))
	}
	return troubles
}

func stalledTrouble(v *store.View, oldest *event.Event, through time.Time) trouble {
	stalled := store.Stalled{Events: v.PendingBetween(oldest.Endpoint, time.Time{}, through), Through: through}
	reason := fmt.Sprintf("the oldest has been pending for %s", v.Clock.Sub(oldest.PendingSince).Round(time.Minute))
	if v.Endpoint(oldest.Endpoint).Paused {
		reason += ": the endpoint is paused"
	} else if oldest.Reason != "" {
		reason += ": " + oldest.Reason
	}
	return trouble{stalled: stalled, Alert: alert.Alert{
		Count: stalled.Events, EventID: oldest.ID.String(), Type: oldest.Notice.Type, Reference: v.Ledger().Describe(oldest).Reference, Reason: reason,
	}}
}

// dueTroubles gives the troubles that are to be reported now, and those that have ended.
func dueTroubles(v *store.View, endpoint string, troubles map[alert.Kind]trouble) (due []trouble) {
	state := v.Endpoint(endpoint)
	for kind, gap := range reminders {
		t := troubles[kind]
		t.Kind, t.Endpoint, t.reported = kind, endpoint, state.Alerted[string(kind)]
		since := v.Clock.Add(state.ClockOffset).Sub(t.reported)
		if kind == alert.KindStalled && t.Count > 0 && since < gap {
			// Events that have stalled since the last alert are news: at once if they double its count, and else soon.
			switch more := v.PendingBetween(endpoint, state.Stalled.Through, t.stalled.Through); {
			case more >= state.Stalled.Events:
				gap = 0
			case more > 0:
				gap = StalledAfter
			}
		}
		if t.Count == 0 && !t.reported.IsZero() || t.Count > 0 && since >= gap {
			due = append(due, t)
		}
	}
	return due
}

// note looks again within a transaction, so that only one of several nodes reports a trouble.
func (t trouble) note(c *cycle) {
	state := c.tx.State
	if !state.Alerted[string(t.Kind)].Equal(t.reported) {
		return
	}
	if delete(state.Alerted, string(t.Kind)); t.Count > 0 {
		state.Alerted[string(t.Kind)] = c.tx.Now
		c.alerts = append(c.alerts, t.Alert)
	}
	if t.Kind == alert.KindStalled {
		state.Stalled = t.stalled
	}
	c.tx.SaveState()
}

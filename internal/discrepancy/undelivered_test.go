package discrepancy

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/internal/ledger"
)

// A new phase in which an event can stay must be a setback, or its payment would never be reported.
func TestEveryUndeliveredPhaseIsOrdinaryOrASetback(t *testing.T) {
	ordinary := []event.Phase{
		event.PhaseDelayed, event.PhaseConfirmReady, event.PhaseConfirming, event.PhaseOrderReady, event.PhaseCheckingOrder,
		event.PhaseReady, event.PhaseWaitingTurn, event.PhaseWaitingPayment, event.PhaseInFlight,
		event.PhaseReleasedOverdue, // it comes only after a hold
	}
	for _, phase := range event.Phases {
		ended := phase.State() == event.Delivered || phase.State() == event.Ignored
		assert.Equal(t, !ended && !slices.Contains(ordinary, phase), IsSetback(&event.Event{}, &event.Event{Phase: phase}, time.Now()), phase)
	}
}

func TestWaitingForATurnIsASetbackOnlyIfItRunsOut(t *testing.T) {
	now := time.Now()
	waiting, ready := &event.Event{Phase: event.PhaseWaitingTurn, Due: now}, &event.Event{Phase: event.PhaseReady}
	assert.False(t, IsSetback(waiting, ready, now.Add(-time.Second)))
	assert.True(t, IsSetback(waiting, ready, now))
}

func TestDeliveredNoticeIsWatchedHoweverManyWereNot(t *testing.T) {
	var d Discrepancy
	now := time.Now()
	for id := range event.ID(2 * keptNotices) {
		d.AwaitDelivery(&event.Event{ID: id + 1, Phase: event.PhaseBackoff}, "17", ledger.Money{}, now, now)
	}
	d.Holds(d.Finding, now)
	d.Delivered(&event.Event{ID: 99})
	assert.Equal(t, []any{UnpaidInShop, Closed, event.ID(99)}, []any{d.Kind, d.State, d.Watch.Notices[0]})
	assert.Len(t, d.Watch.Notices, keptNotices)
}

package engine_test

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookporter/hookporter/internal/endpoint"
	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/internal/ops"
	"github.com/hookporter/hookporter/internal/store"
	"github.com/hookporter/hookporter/internal/testenv"
	"github.com/hookporter/hookporter/verifier"
)

func (r *rig) list(filter ops.Filter) (events []ops.Event) {
	r.t.Helper()
	for more := true; more; more = filter.Cursor != "" {
		page, err := r.Events(r.t.Context(), filter)
		require.NoError(r.t, err)
		events, filter.Cursor = append(events, page.Events...), page.Next
	}
	return events
}

func TestEveryFilterAgreesWithTheFullList(t *testing.T) {
	eachStore(t, func(t *testing.T, r *rig) {
		other := *r.endpoint
		other.Name = "other"
		endpoints := []*endpoint.Endpoint{r.endpoint, &other}
		r.pause()
		r.load(endpoints...)
		for i := range 60 {
			r.endpoint = endpoints[i%2]
			e := notice([]verifier.Kind{verifier.KindOther, verifier.KindInvoicePaid, verifier.KindOther}[i%3], fmt.Sprint("R", i%5), 1)
			e.Type = fmt.Sprint("type", i%4)
			a := r.arrival(e)
			if i%7 == 0 {
				a.Notices[0].Filtered = "filtered"
			}
			r.accept(a)
		}
		testenv.WaitFor(t, "deliveries", func() bool { return r.count(event.Delivered) == 26 })
		all := r.list(ops.Filter{Limit: 7})
		require.Len(t, all, 60)

		for bits := range 1 << 7 {
			f := ops.Filter{Limit: 4, OldestFirst: bits&64 != 0}
			want := slices.Clone(all)
			only := func(bit int, set func(), keep func(ops.Event) bool) {
				if bits&bit != 0 {
					set()
					want = slices.DeleteFunc(want, func(e ops.Event) bool { return !keep(e) })
				}
			}
			state, typ := []string{"pending", "delivered", "ignored"}[bits%3], []string{"type1", "type2", "invoice.paid"}[bits/3%3]
			only(1, func() { f.State = state }, func(e ops.Event) bool { return e.State == state })
			only(2, func() { f.Endpoint = "other" }, func(e ops.Event) bool { return e.Endpoint == "other" })
			only(4, func() { f.Type = typ }, func(e ops.Event) bool { return e.Type == typ || e.Kind == typ })
			only(8, func() { f.Reference = "R3" }, func(e ops.Event) bool { return e.Reference == "R3" })
			only(16, func() { f.Since = all[50].ReceivedAt }, func(e ops.Event) bool { return !e.ReceivedAt.Before(f.Since) })
			only(32, func() { f.Until = all[9].ReceivedAt }, func(e ops.Event) bool { return e.ReceivedAt.Before(f.Until) })
			if f.OldestFirst {
				slices.Reverse(want)
			}
			assert.Equal(t, append([]ops.Event(nil), want...), r.list(f), "%+v", f)
		}

		hours, err := r.Activity(t.Context(), "other")
		require.NoError(t, err)
		assert.EqualValues(t, 30, hours[22].Received+hours[23].Received)
		assert.EqualValues(t, 26, hours[22].Delivered+hours[23].Delivered)
		for _, bad := range []ops.Filter{{State: "lost"}, {Cursor: "x"}, {Limit: -1}, {Type: "\x00"}, {Endpoint: "\xff"}} {
			_, err := r.Events(t.Context(), bad)
			require.ErrorIs(t, err, ops.ErrInvalid)
		}
	})
}

func TestBulkReplaySendsEachEventOnce(t *testing.T) {
	eachStore(t, func(t *testing.T, r *rig) {
		r.set(func(e *endpoint.Endpoint) { e.RetryFor = time.Microsecond })
		r.shopAlways(fails)
		r.sendPayments(250)
		r.drain()
		r.shopAlways(accepts)
		for _, dryRun := range []bool{true, false} {
			filter, done := ops.Filter{State: "dead"}, 0
			for more := true; more; more = filter.Cursor != "" {
				batch, err := r.ActOnPage(t.Context(), filter, ops.Action{Verb: ops.Replay, DryRun: dryRun})
				require.NoError(t, err)
				done, filter.Cursor = done+len(batch.Done), batch.Next
			}
			assert.Equal(t, 250, done)
		}
		r.drain()
		assert.Len(t, r.delivered(), 250)

		id := r.seen()[0].ID.String()
		for range 2 {
			r.act(id, ops.Replay)
			r.drain()
		}
		assert.Len(t, r.delivered(), 252, "replay goes past dedupe, each time")
		for _, verb := range []string{ops.Release, ops.Discard} {
			_, err := r.Act(t.Context(), id, ops.Action{Verb: verb})
			require.ErrorIs(t, err, ops.ErrRefused)
		}
		_, err := r.Act(t.Context(), "hp_1", ops.Action{Verb: ops.Replay})
		require.ErrorIs(t, err, ops.ErrNotFound)
	})
}

func TestMovedAndCopiedStoresCarryOn(t *testing.T) {
	copies := map[string]func(*testing.T, *rig) store.Config{
		"backup": func(t *testing.T, r *rig) store.Config {
			to := store.Config{SQLite: filepath.Join(t.TempDir(), "copy.db")}
			require.NoError(t, r.Backup(t.Context(), to.SQLite))
			require.Error(t, r.Backup(t.Context(), to.SQLite), "nothing is overwritten")
			return to
		},
		"move": func(t *testing.T, r *rig) store.Config {
			to := store.Config{Postgres: testenv.Postgres(t)}
			r.stop()
			require.NoError(t, store.Move(t.Context(), r.config, to, func(string, int64) {}))
			moved, err := store.New(r.config, store.Migration{})
			require.NoError(t, err)
			require.ErrorContains(t, moved.Open(), "moved to PostgreSQL")
			return to
		},
	}
	for name, copyStore := range copies {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, store.Config{SQLite: filepath.Join(t.TempDir(), "events.db")})
			paid := r.send(known(payment("ORD-0"), "paid"))
			r.send(known(payment("ORD-0"), "paid"))
			before := r.await(paid, event.Delivered)
			r.pause()
			r.sendPayments(150)

			next := newRig(t, copyStore(t, r))
			assert.Equal(t, before, next.event(paid))
			assert.Equal(t, paid, next.send(known(payment("ORD-0"), "paid")))
			next.send(known(refund(verifier.KindRefundSucceeded, "ORD-0", "r", 1), "refund"))
			require.NoError(t, next.Resume(t.Context(), "shop"))
			next.drain()
			assert.Len(t, next.delivered(), 151)
			assert.Equal(t, "part_refunded", next.order("ORD-0").Status)
		})
	}
}

func TestActionWhoseCallerHasGivenUpIsNotCarriedOutLater(t *testing.T) {
	t.Parallel()
	r := newRig(t, store.Config{SQLite: filepath.Join(t.TempDir(), "events.db")})
	s := r.stepper()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, r.engine.Pause(ctx, r.endpoint.Name, true), context.Canceled)
	assert.False(t, s.cycle().State.Paused)
}

package engine_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookporter/hookporter/internal/alert"
	"github.com/hookporter/hookporter/internal/delivery"
	"github.com/hookporter/hookporter/internal/endpoint"
	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/internal/store"
	"github.com/hookporter/hookporter/internal/testenv"
	"github.com/hookporter/hookporter/verifier"
)

// loseCommitAnswers relays to PostgreSQL, and cuts the line after every nth COMMIT has got through.
func loseCommitAnswers(t *testing.T, database string, every int64) (relayed string, cuts *atomic.Int64) {
	target, err := url.Parse(database)
	require.NoError(t, err)
	server := target.Host
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	var commits atomic.Int64
	cuts = new(atomic.Int64)
	relay := func(client net.Conn) {
		defer func() { _ = client.Close() }()
		upstream, err := net.Dial("tcp", server)
		if err != nil {
			return
		}
		defer func() { _ = upstream.Close() }()
		go func() {
			_, _ = io.Copy(upstream, client)
			_ = upstream.Close()
		}()
		for buffer := make([]byte, 1<<16); ; {
			n, err := upstream.Read(buffer)
			// A transaction that writes ends by updating its endpoint's row.
			if bytes.Contains(buffer[:n], []byte("COMMIT\x00")) && bytes.Contains(buffer[:n], []byte("UPDATE 1\x00")) && commits.Add(1)%every == 0 {
				cuts.Add(1)
				return
			}
			if _, _ = client.Write(buffer[:n]); err != nil {
				return
			}
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	target.Host = listener.Addr().String()
	return target.String(), cuts
}

func TestCommitsThatOnlySeemToFailLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	const orders = 60
	database := testenv.Postgres(t)
	watcher := newRig(t, store.Config{Postgres: database})
	var nodes []*rig
	var cuts *atomic.Int64
	for range 2 {
		var relayed string
		relayed, cuts = loseCommitAnswers(t, database, 7)
		node := newRig(t, store.Config{Postgres: relayed})
		node.shop = watcher
		node.set(func(e *endpoint.Endpoint) { e.ReorderWindow = time.Hour })
		nodes = append(nodes, node)
	}
	watcher.load()

	var senders sync.WaitGroup
	for _, node := range nodes {
		senders.Go(func() {
			for i := range 2 * orders {
				e := payment(fmt.Sprint("ORD-", i/2))
				if i%2 == 0 {
					e = refund(verifier.KindRefundSucceeded, e.Reference, "r", 1000)
				}
				testenv.WaitFor(t, "a 200", func() bool {
					_, err := node.engine.Accept(t.Context(), node.arrival(known(e, fmt.Sprint(i))))
					return err == nil
				})
			}
		})
	}
	senders.Wait()
	watcher.drain()

	assert.Greater(t, cuts.Load(), int64(5))
	told := map[string][]verifier.Kind{}
	for _, a := range watcher.seen() {
		assert.Equal(t, 1, a.Number)
		told[a.Notice.Reference] = append(told[a.Notice.Reference], a.Notice.Kind)
	}
	require.Len(t, told, orders)
	for reference, kinds := range told {
		assert.Equal(t, []verifier.Kind{verifier.KindPaymentSucceeded, verifier.KindRefundSucceeded}, kinds, reference)
	}
	assert.EqualValues(t, 2*orders, watcher.count(event.Delivered))
}

func TestCommitThatOnlySeemsToFailStillRaisesItsAlert(t *testing.T) {
	t.Parallel()
	relayed, cuts := loseCommitAnswers(t, testenv.Postgres(t), 2)
	r := newRig(t, store.Config{Postgres: relayed})
	r.shopAlways(delivery.Result{Outcome: event.OutcomeRejected, Reason: "a rule"})
	id := r.send(payment("ORD-1"))
	r.await(id, event.Held)
	testenv.WaitFor(t, "the alert", func() bool { return len(r.alerted(alert.KindHeld)) > 0 })
	assert.Equal(t, id, r.alerted(alert.KindHeld)[0].EventID)
	assert.Positive(t, cuts.Load())

	r.config.ClockSkew.Add(int64(time.Minute))
	kept, err := r.store.ClaimAlerts(t.Context())
	require.NoError(t, err)
	require.Len(t, kept, 1, "a second copy would be sent too")
	assert.Equal(t, r.alerted(alert.KindHeld)[0].ID, kept[0].ID)
}

// The rig has no sender, as if the process had died right after the commit.
func TestAlertIsOnDiskWithItsCause(t *testing.T) {
	eachStore(t, func(t *testing.T, r *rig) {
		r.shopAlways(delivery.Result{Outcome: event.OutcomeRejected, Reason: "a rule"})
		id := r.send(payment("ORD-1"))
		r.await(id, event.Held)
		r.restart()
		r.config.ClockSkew.Add(int64(time.Minute))
		kept, err := r.store.ClaimAlerts(t.Context())
		require.NoError(t, err)
		require.Len(t, kept, 1)
		assert.Equal(t, alert.KindHeld, kept[0].Kind)
		assert.Equal(t, id, kept[0].EventID)
	})
}

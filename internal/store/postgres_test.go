package store

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/internal/ledger"
	"github.com/hookporter/hookporter/internal/testenv"
)

func TestStatementsStayOnTheServerOnlyWithoutAPooler(t *testing.T) {
	kept := func(url string) (statements int64) {
		s := open(t, Config{Postgres: url})
		for i := range 2 * preparedLimit {
			require.NoError(t, s.Write("shop", func(tx *Tx) {
				tx.Begin()
				statements = tx.number(`SELECT COUNT(*) FROM pg_prepared_statements`)
				assert.EqualValues(t, i, tx.number(fmt.Sprint("SELECT CAST(", i, " AS INT64)")))
			}))
		}
		return statements
	}
	assert.EqualValues(t, preparedLimit, kept(testenv.Postgres(t)))
	assert.Zero(t, kept(testenv.PgBouncer(t, testenv.Postgres(t))))
}

func TestAnotherNodesChangeToACachedRowIsSeen(t *testing.T) {
	cfg := Config{Postgres: testenv.Postgres(t)}
	nodes := []*Store{open(t, cfg), open(t, cfg)}
	var id event.ID
	require.NoError(t, nodes[0].Write("shop", func(tx *Tx) {
		tx.Begin()
		e := tx.NewEvent(event.Content{Reference: "ORD-1"})
		id, e.Phase, e.Due = e.ID, event.PhaseInFlight, tx.Now
		tx.Ledger(nil).Enter(e, true)
		tx.Save(e)
	}))
	for i, node := range []int{0, 0, 1, 0, 1, 1, 0} {
		require.NoError(t, nodes[node].Write("shop", func(tx *Tx) {
			tx.Begin()
			e := tx.Events(id)[0]
			key := ledger.Keys(nil, e)[0]
			order := tx.Record(key).Order
			assert.Equal(t, []any{i, int64(i)}, []any{e.Attempts, order.Unfinished})
			e.Attempts++
			order.Unfinished++
			tx.Save(e)
			tx.SaveRecord(key)
		}))
	}
}

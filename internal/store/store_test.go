package store

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/internal/testenv"
)

func open(t *testing.T, cfg Config) *Store {
	s, err := New(cfg, Migration{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

func tempFile(t *testing.T) Config {
	return Config{SQLite: filepath.Join(t.TempDir(), "odd ?#% name", "events.db")}
}

func eachStore(t *testing.T, test func(*testing.T, Config)) {
	t.Run("sqlite", func(t *testing.T) { test(t, tempFile(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, Config{Postgres: testenv.Postgres(t)}) })
}

func add(key string) func(*Tx) {
	return func(tx *Tx) {
		tx.Begin()
		e := tx.NewEvent(event.Content{})
		e.Phase, e.Due, e.PendingSince = event.PhaseReady, tx.Now, tx.Clock
		tx.Save(e)
		tx.AddRequest(e.ID, &event.Request{})
		tx.SaveKey(key, Key{Event: e.ID})
	}
}

func stored(t *testing.T, s *Store) (events int, counted int64) {
	require.NoError(t, s.Read(t.Context(), func(v *View) {
		events = len(v.Select(Selection{Limit: 100}))
		for _, summary := range v.Summaries() {
			counted += summary.Counts[event.Pending]
		}
	}))
	return events, counted
}

func TestFailedTransactionLeavesNothing(t *testing.T) {
	eachStore(t, func(t *testing.T, cfg Config) {
		s := open(t, cfg)
		require.NoError(t, s.Write("shop", add("taken")))
		require.Error(t, s.Write("shop", add("taken")), "a key is unique whatever the code above does")
		require.ErrorContains(t, s.Write("shop", func(tx *Tx) {
			add("free")(tx)
			tx.flushEvents()
			tx.Fetch()
			tx.Record("name").SameAs = "other"
			panic("a fault")
		}), "a fault")
		require.NoError(t, s.Write("shop", func(tx *Tx) { assert.Empty(t, tx.Record("name").SameAs) }))
		events, counted := stored(t, s)
		assert.Equal(t, []any{1, int64(1)}, []any{events, counted})
	})
}

func TestNewerFormatIsRefused(t *testing.T) {
	eachStore(t, func(t *testing.T, cfg Config) {
		s := open(t, cfg)
		require.NoError(t, s.Write("shop", func(tx *Tx) {
			tx.change(`INSERT INTO hookporter_migrations (version_id, is_applied) VALUES (99, TRUE)`)
		}))
		require.NoError(t, s.Close())
		require.ErrorContains(t, open(t, cfg).Write("shop", add("key")), "format 99, from a newer Hookporter")
	})
}

func TestNodesThatStartTogetherMigrateOnceAndTakeTurns(t *testing.T) {
	cfg := Config{Postgres: testenv.Postgres(t)}
	var nodes sync.WaitGroup
	for range 4 {
		s := open(t, cfg)
		nodes.Go(func() {
			for range 25 {
				assert.NoError(t, s.Write("shop", func(tx *Tx) {
					tx.Begin()
					tx.State.Served++
					tx.SaveState()
				}))
			}
		})
	}
	nodes.Wait()
	require.NoError(t, open(t, cfg).Read(t.Context(), func(v *View) {
		assert.EqualValues(t, 100, v.Endpoint("shop").Served)
		assert.Equal(t, Format, v.number(`SELECT COUNT(*) FROM hookporter_migrations`))
	}))
}

func TestFilesArePrivate(t *testing.T) {
	cfg := tempFile(t)
	require.NoError(t, open(t, cfg).Write("shop", add("key")))
	files, err := os.ReadDir(filepath.Dir(cfg.SQLite))
	require.NoError(t, err)
	assert.GreaterOrEqual(t, len(files), 3)
	for _, file := range files {
		info, err := file.Info()
		require.NoError(t, err)
		assert.EqualValues(t, 0o600, info.Mode(), file.Name())
	}
}

func TestRemainsOfAStoreAreNotReplaced(t *testing.T) {
	for name, spoil := range map[string]func(path string) error{
		"emptied":   func(path string) error { return os.Truncate(path, 0) },
		"one byte":  func(path string) error { return os.Truncate(path, 1) },
		"cut short": func(path string) error { return os.Truncate(path, 5000) },
		"garbage":   func(path string) error { return os.WriteFile(path, make([]byte, 9000), 0o600) },
		"log only":  func(path string) error { return os.Rename(path, path+"-wal") },
	} {
		t.Run(name, func(t *testing.T) {
			cfg := tempFile(t)
			s := open(t, cfg)
			require.NoError(t, s.Write("shop", add("key")))
			require.NoError(t, s.Close())
			require.NoError(t, spoil(cfg.SQLite))
			before, _ := os.ReadFile(cfg.SQLite)
			require.ErrorContains(t, open(t, cfg).Open(), cfg.SQLite)
			after, _ := os.ReadFile(cfg.SQLite)
			assert.Equal(t, before, after)
		})
	}
}

func TestRemovedFileTakesNoMoreEventsAndStartsAnew(t *testing.T) {
	cfg := tempFile(t)
	s := open(t, cfg)
	require.NoError(t, s.Write("shop", add("key")))
	for _, suffix := range []string{"", "-wal", "-shm"} {
		require.NoError(t, os.Remove(cfg.SQLite+suffix))
	}
	require.ErrorContains(t, s.Write("shop", add("next")), "removed or replaced")
	require.NoError(t, s.Close())
	require.NoError(t, open(t, cfg).Write("shop", add("key")))
}

func TestBadURLIsNotQuoted(t *testing.T) {
	err := Config{Postgres: "postgres://shop:hunter2/x@db:port/shop"}.Validate()
	require.Error(t, err)
	assert.NotContains(t, err.Error(), "hunter2")
}

func TestIDs(t *testing.T) {
	id, ok := event.ParseID(event.ID(1798900000000000).String())
	assert.True(t, ok)
	assert.EqualValues(t, 1798900000000000, id)
	for _, bad := range []string{"", "hp_", "hp_-1", "hp_x", "12", "hp_ffffffffffffffff"} {
		_, ok := event.ParseID(bad)
		assert.False(t, ok, bad)
	}
}

// A query that scans or sorts the events would be quick in every other test.
func TestNoQueryScansOrSortsAGrowingTable(t *testing.T) {
	s := open(t, tempFile(t))
	require.NoError(t, s.Write("shop", add("key")))
	require.NoError(t, s.Write("shop", func(tx *Tx) {
		tx.Begin()
		tx.Save(tx.Select(Selection{Limit: 1})[0])
		tx.flushEvents()
		queue := Queue{Phase: event.PhaseReady}
		tx.WantFirst(queue, Place{}, 1, nil)
		tx.WantLast(queue, 1, nil)
		tx.WantDue(queue, 1, nil)
		tx.Fronts(map[event.ID]SharedOrder{1: {Unfinished: 2}, 2: {Unfinished: 2}, 3: {1000, []string{"payment"}}})
		tx.moveEvents([]string{"payment"}, 1, 2)
		tx.Summaries()
		tx.PendingBetween("shop", tx.Clock, tx.Clock)
		tx.Select(Selection{Order: 1, Limit: 1})
		tx.FindOrders("name")
		tx.Select(Selection{State: event.Pending, Limit: 1})
		tx.Steps(1)
		tx.DiscrepanciesAbout([]event.ID{1})
		tx.removeRequests([]event.ID{1, 2})
		tx.expireKeysAndHours()
		tx.Fetch()

		plans := 0
		for text := range tx.conn.(*sqliteConn).prepared {
			query := sqlite.spell(text)
			rows, err := tx.pooled.QueryContext(t.Context(), "EXPLAIN QUERY PLAN "+query, make([]any, strings.Count(query, "?"))...)
			require.NoError(t, err)
			for rows.Next() {
				var plan string
				require.NoError(t, rows.Scan(new(sql.RawBytes), new(sql.RawBytes), new(sql.RawBytes), &plan))
				assert.NotRegexp(t, `SCAN hookporter_(events|requests|keys|ledger|steps|discrepancies)|TEMP B-TREE`, plan, query)
				plans++
			}
			require.NoError(t, errors.Join(rows.Err(), rows.Close()))
		}
		assert.Greater(t, plans, 20)
	}))
}

package store

import (
	"strings"
	"time"

	"github.com/hookporter/hookporter/internal/event"
)

// Tx is a write transaction of one endpoint. It keeps its changes in memory, and sends them with
// the commit, many rows to a statement. So a query sees the store as the transaction found it,
// while an event or a record that it returns is as the transaction has left it.
type Tx struct {
	*View
	store *Store
	name  string
	// State is the endpoint's, and Now its queue time. They are set by Begin.
	State *Endpoint
	Now   time.Time

	begun, changed bool
	rows, bytes    int
	tripsBefore    int

	unsavedEvents  []*storedEvent
	unsavedRecords map[string]bool
	keys           map[string]*storedKey
	counts         map[list]int64
	hour           Hour
	newRequests    map[event.ID]*event.Request
	stepRows       []any

	discrepancies       map[string]*storedDiscrepancy
	wantedDiscrepancies []string
}

func (s *Store) newTx(session *session, rows *cache, endpoint string) *Tx {
	tx := &Tx{
		View: &View{session: session, cache: rows}, store: s, name: endpoint, tripsBefore: session.trips,
		unsavedRecords: map[string]bool{}, keys: map[string]*storedKey{}, counts: map[list]int64{},
		newRequests: map[event.ID]*event.Request{},
	}
	if endpoint != "" && rows.endpoints[endpoint] == nil {
		tx.wantEndpointLocked()
	}
	tx.wantClock(s)
	return tx
}

// Begin waits for the endpoint's turn, and brings its state along with all that has been wanted
// so far. Nothing may be changed before it.
func (tx *Tx) Begin() {
	tx.Fetch()
	if !tx.begun {
		tx.begun, tx.allEndpoints = true, true
		tx.State = tx.Endpoint(tx.name)
		tx.changed = tx.State.followClock(tx.Clock)
		tx.Now = tx.State.QueueTime
	}
}

// Trips is how many round trips the transaction has made so far.
func (tx *Tx) Trips() int { return tx.trips - tx.tripsBefore }

// run does the work, and queues its changes.
func (tx *Tx) run(work func(*Tx)) {
	tx.contain(func() {
		work(tx)
		if !tx.begun {
			tx.Begin()
		}
		tx.flush()
	})
}

// change queues a statement that writes.
func (tx *Tx) change(query string, args ...any) {
	tx.changed = true
	tx.queue(query, nil, args...)
}

func (tx *Tx) changeBulk(b *bulk, args []any) {
	if len(args) > 0 {
		tx.changed = true
		tx.rows += len(args) / strings.Count(b.row, "?")
		tx.queueBulk(b, args, nil)
	}
}

func (tx *Tx) flush() {
	tx.flushEvents()
	tx.flushRequests()
	tx.flushKeys()
	tx.changeBulk(insertSteps, tx.stepRows)
	tx.flushRecords()
	tx.flushDiscrepancies()
	tx.flushCounts()
	if tx.changed && tx.name != "" {
		tx.flushEndpoint()
	}
}

// pages is a rough count of the database pages that the transaction changed.
func (tx *Tx) pages() int {
	if !tx.changed {
		return 0
	}
	const everyCommit, pageSize = 12, 4096
	return everyCommit + tx.rows/4 + len(tx.newRequests) + tx.bytes/pageSize
}

package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hookporter/hookporter/internal/event"
)

// conn sends statements to a database, in one round trip where there is a network.
type conn interface {
	send(ctx context.Context, statements []statement) error
	release()
}

// row is one row of a statement's result.
type row interface {
	Scan(into ...any) error
}

// bulk is a statement over any number of rows: head, then row once for each, then tail.
type bulk struct {
	head, row, tail string
}

// sqlText is either a query or so many rows of a bulk.
type sqlText struct {
	query string
	bulk  *bulk
	rows  int
}

type statement struct {
	sqlText
	args []any
	// scan, if set, is called for each row that comes back. It must send nothing itself.
	scan func(row) error
}

// session is one connection. Its first error sticks, and makes every later call do nothing, so
// a transaction's logic reads straight through and is judged once, at the end.
type session struct {
	ctx     context.Context
	pooled  *sql.Conn
	conn    conn
	dialect *dialect
	// chunkRows is the most rows of a bulk that one statement has.
	chunkRows int
	// tripLimit, if set, bounds each round trip.
	tripLimit     time.Duration
	queued        []statement
	trips         int
	inTransaction bool
	err           error
}

func (s *Store) connect(ctx context.Context) (*session, error) {
	pooled, err := s.db.Conn(ctx)
	if err != nil {
		return nil, fmt.Errorf("connecting to the store: %w", err)
	}
	return &session{ctx: ctx, pooled: pooled, conn: s.adapt(pooled), dialect: s.dialect, chunkRows: s.dialect.rowsPerStatement}, nil
}

func (s *session) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// contain turns a panic, which would take the whole web server down, into the session's error.
func (s *session) contain(work func()) {
	defer func() {
		if p := recover(); p != nil {
			s.fail(fmt.Errorf("transaction panicked: %v", p))
		}
	}()
	work()
}

// close gives the connection back to the pool or, with discard, closes it, which ends a transaction in any state.
func (s *session) close(discard bool) {
	s.conn.release()
	if discard || s.err != nil {
		_ = s.pooled.Raw(func(any) error { return driver.ErrBadConn })
	}
	_ = s.pooled.Close()
}

// Fetch sends the statements that have gathered, and fills in what was wanted of them.
func (s *session) Fetch() {
	queued := s.queued
	if s.queued = nil; len(queued) == 0 || s.err != nil {
		return
	}
	ctx := s.ctx
	if s.tripLimit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.tripLimit)
		defer cancel()
	}
	s.trips++
	s.fail(s.conn.send(ctx, queued))
}

func (s *session) commit() {
	s.queue("COMMIT", nil)
	s.Fetch()
	s.inTransaction = s.err != nil
}

// queue keeps a statement for the next Fetch.
func (s *session) queue(query string, scan func(row) error, args ...any) {
	s.queued = append(s.queued, statement{sqlText{query: query}, args, scan})
}

// queueAll queues each statement of a script.
func (s *session) queueAll(script string) {
	for query := range strings.SplitSeq(script, ";\n") {
		if strings.TrimSpace(query) != "" {
			s.queue(query, nil)
		}
	}
}

// queueBulk queues b over the rows laid end to end in args.
func (s *session) queueBulk(b *bulk, args []any, scan func(row) error) {
	if len(args) == 0 {
		return
	}
	width := strings.Count(b.row, "?")
	for chunk := range slices.Chunk(args, width*s.chunkRows) {
		s.queued = append(s.queued, statement{sqlText{bulk: b, rows: len(chunk) / width}, chunk, scan})
	}
}

// query sends a statement now, with any that have gathered.
func (s *session) query(query string, scan func(row) error, args ...any) {
	s.queue(query, scan, args...)
	s.Fetch()
}

// number is query for one number, which is zero for NULL or no row.
func (s *session) number(query string, args ...any) int64 {
	var n sql.NullInt64
	s.query(query, func(r row) error { return r.Scan(&n) }, args...)
	return n.Int64
}

func collectIDs(ids *[]event.ID) func(row) error {
	return func(r row) error {
		var id int64
		err := r.Scan(&id)
		*ids = append(*ids, event.ID(id))
		return err
	}
}

func idArgs(ids []event.ID) []any {
	args := make([]any, len(ids))
	for i, id := range ids {
		args[i] = int64(id)
	}
	return args
}

// micros is a time as the store writes it, with zero for none.
func micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

func timeOf(micros int64) time.Time {
	if micros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros)
}

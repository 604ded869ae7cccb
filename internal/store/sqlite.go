package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	sqlitedriver "modernc.org/sqlite"
)

var sqlite = &dialect{
	name: "sqlite",
	// Any error rolls the whole transaction back, so OR FAIL spares SQLite a journal for each statement.
	words: strings.NewReplacer(
		"INT64", "INTEGER", "BYTES", "BLOB", " NAME", " TEXT", "KEYED", "WITHOUT ROWID",
		"INSERT INTO", "INSERT OR FAIL INTO", "UPDATE hookporter_", "UPDATE OR FAIL hookporter_"),
	rowsPerStatement:  16,
	beginRead:         "BEGIN",
	beginWrite:        "BEGIN IMMEDIATE",
	beginMigration:    "PRAGMA cache_size = -64000",
	hasVersions:       `SELECT COUNT(*) FROM sqlite_schema WHERE name = 'hookporter_migrations'`,
	hasEndpointColumn: `SELECT COUNT(*) FROM pragma_table_info(?) WHERE name = 'endpoint'`,
	createVersions: `CREATE TABLE IF NOT EXISTS hookporter_migrations (id INTEGER PRIMARY KEY AUTOINCREMENT,
		version_id INTEGER NOT NULL, is_applied INTEGER NOT NULL, tstamp TIMESTAMP DEFAULT (datetime('now')))`,
}

// writerCache holds the inner pages of the indexes of a million events. The driver takes twice as much memory for it.
const writerCache = "PRAGMA cache_size = -2000"

// sqliteDatabase has one writer. The transactions of endpoints that wait for it together share a commit.
type sqliteDatabase struct {
	store *Store
	path  string
	file  *sqliteFile
	// found says that the file has been there, so that no empty store takes its place while an operator mends it.
	found bool
	// notRewritten is why a file of format 1 may still hold what that format deleted.
	notRewritten error
	scrubbing    sync.Mutex

	mu      sync.Mutex
	waiting []*sqliteWrite

	// writing guards the rest.
	writing sync.Mutex
	writer  *session
	// caches last from one commit to the next, as nobody else writes to the file.
	caches       map[string]*cache
	checkpointer *checkpointer
}

type sqliteWrite struct {
	endpoint string
	work     func(*Tx)
	done     bool
	err      error
}

func (d *sqliteDatabase) open() (_ *sql.DB, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("opening the store %s: %w", d.path, err)
		}
	}()
	if info, err := os.Stat(d.path); err == nil {
		d.found = d.found || info.Size() > 0
	} else if d.found {
		return nil, fmt.Errorf("%w; put it back, or restart Caddy to begin with an empty store", err)
	}
	if d.file, err = lockSQLite(d.path); err != nil {
		return nil, err
	}
	// As durable as fsync, without the wait for the file's timestamps. Where it is missing, fsync stays.
	_, _ = sqlitedriver.Fdatasync(true)
	db, err := sql.Open("sqlite", d.file.dsn())
	if err != nil {
		return nil, errors.Join(err, d.file.release())
	}
	// Readers are limited by Store.readers, so the writer and the checkpointer never wait for a connection.
	db.SetMaxIdleConns(maxReaders + 1)
	d.store.db = db
	if err = d.file.create(); err == nil {
		_, err = d.store.format()
	}
	if err == nil {
		err = d.file.markUsed(true)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close(), d.file.release())
	}
	d.checkpointer = startCheckpointer(d.store.alive, db, &d.writing)
	return db, nil
}

func (d *sqliteDatabase) write(endpoint string, work func(*Tx)) error {
	own := &sqliteWrite{endpoint: endpoint, work: work}
	d.mu.Lock()
	d.waiting = append(d.waiting, own)
	d.mu.Unlock()

	d.writing.Lock()
	defer d.writing.Unlock()
	if own.done {
		return own.err
	}
	d.mu.Lock()
	group := d.waiting
	d.waiting = nil
	d.mu.Unlock()
	err := d.commit(group)
	if err != nil {
		d.dropWriter()
	}
	for _, w := range group {
		w.done, w.err = true, err
	}
	return err
}

func (d *sqliteDatabase) commit(group []*sqliteWrite) (err error) {
	if d.store.closed.Load() {
		return ErrClosed
	}
	if err := d.file.present(); err != nil {
		return err
	}
	if d.writer == nil {
		if d.writer, err = d.store.connect(context.Background()); err != nil {
			return err
		}
		d.caches = map[string]*cache{}
		d.writer.queue(writerCache, nil)
	}
	d.writer.queue(sqlite.beginWrite, nil)
	pages := 0
	for _, w := range group {
		if d.caches[w.endpoint] == nil {
			d.caches[w.endpoint] = newCache()
		}
		tx := d.store.newTx(d.writer, d.caches[w.endpoint], w.endpoint)
		tx.run(w.work)
		if tx.Fetch(); tx.err != nil {
			return tx.err
		}
		pages += tx.pages()
		tx.trim()
	}
	d.writer.commit()
	d.checkpointer.logged(pages)
	return d.writer.err
}

func (d *sqliteDatabase) dropWriter() {
	if d.writer != nil {
		d.writer.close(true)
	}
	d.writer, d.caches = nil, nil
}

func (*sqliteDatabase) failed(error) {}

func (d *sqliteDatabase) close() error {
	d.checkpointer.stop()
	d.writing.Lock()
	defer d.writing.Unlock()
	d.dropWriter()
	return errors.Join(d.store.db.Close(), d.file.release())
}

func (*sqliteDatabase) adapt(pooled *sql.Conn) conn {
	return &sqliteConn{pooled, map[sqlText]*sql.Stmt{}}
}

// sqliteConn keeps each statement prepared, as the driver has no cache of its own.
type sqliteConn struct {
	pooled   *sql.Conn
	prepared map[sqlText]*sql.Stmt
}

func (c *sqliteConn) send(ctx context.Context, statements []statement) error {
	for _, st := range statements {
		if err := c.run(ctx, st); err != nil {
			return err
		}
	}
	return nil
}

func (c *sqliteConn) run(ctx context.Context, st statement) (err error) {
	prepared := c.prepared[st.sqlText]
	if prepared == nil {
		if prepared, err = c.pooled.PrepareContext(ctx, sqlite.spell(st.sqlText)); err != nil {
			return err
		}
		c.prepared[st.sqlText] = prepared
	}
	if st.scan == nil {
		_, err = prepared.ExecContext(ctx, st.args...)
		return err
	}
	rows, err := prepared.QueryContext(ctx, st.args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := st.scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

func (c *sqliteConn) release() {
	for _, prepared := range c.prepared {
		_ = prepared.Close() // it can only repeat the statement's last error
	}
}

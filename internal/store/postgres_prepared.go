package store

import (
	"context"
	"database/sql"
	"encoding/binary"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

const (
	// Each count of rows makes another statement, so these two bound what a connection keeps in the server's memory.
	preparedRows  = 16
	preparedLimit = 256
	// planAge is short, as a plan that was made for an empty table may be slow once a flood has filled it.
	planAge = time.Second

	preparedData = "hookporter.prepared"
)

// preparedStatements names those that one connection has on the server. A connection is closed
// after any error, so the two cannot differ. Nil has none and takes none.
type preparedStatements struct {
	names   map[preparedKey]string
	planned time.Time
}

// preparedKey has the parameters' types, so a NULL should be given with its type: a bare nil makes another statement.
type preparedKey struct {
	sqlText
	types string
}

// allowPreparing lets a connection keep statements if it has a server process to itself. A pooler,
// which may give each transaction another, makes up the process id that it announces.
func allowPreparing(ctx context.Context, conn *pgconn.PgConn) error {
	result := conn.ExecParams(ctx, "SELECT pg_backend_pid()", nil, nil, nil, nil).Read()
	if len(result.Rows) == 1 && string(result.Rows[0][0]) == strconv.FormatUint(uint64(conn.PID()), 10) {
		conn.CustomData()[preparedData] = &preparedStatements{names: map[preparedKey]string{}, planned: time.Now()}
	}
	return result.Err
}

func preparedOn(pooled *sql.Conn) (prepared *preparedStatements) {
	// A connection that cannot be reached here fails its first statement too.
	_ = pooled.Raw(func(raw any) error {
		prepared, _ = raw.(*stdlib.Conn).Conn().PgConn().CustomData()[preparedData].(*preparedStatements)
		return nil
	})
	return prepared
}

// name gives that of a statement, and whether it is yet to be prepared. It is empty for one that is not to be kept.
func (p *preparedStatements) name(text sqlText, oids []uint32) (name string, isNew bool) {
	if p == nil {
		return "", false
	}
	types := make([]byte, 0, 4*len(oids))
	for _, oid := range oids {
		types = binary.BigEndian.AppendUint32(types, oid)
	}
	key := preparedKey{text, string(types)}
	if isNew = p.names[key] == "" && len(p.names) < preparedLimit; isNew {
		p.names[key] = "hookporter_" + strconv.Itoa(len(p.names))
	}
	return p.names[key], isNew
}

// plansAreOld reports whether it is time to have the server plan anew, and takes that as done.
func (p *preparedStatements) plansAreOld() bool {
	old := p != nil && time.Since(p.planned) > planAge
	if old {
		p.planned = time.Now()
	}
	return old
}

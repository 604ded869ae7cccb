package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/stdlib"
)

// postgresConn pipelines statements.
type postgresConn struct {
	pooled   *sql.Conn
	settings string
	// prepared is nil where statements are sent unnamed, and so leave nothing on the server.
	prepared *preparedStatements
}

var allBinary = []int16{pgtype.BinaryFormatCode}

func (c postgresConn) send(ctx context.Context, statements []statement) error {
	begins := strings.HasPrefix(statements[0].query, "BEGIN")
	if c.settings != "" {
		at := 0
		if begins {
			at = 1
		}
		statements = slices.Insert(statements, at, statement{sqlText: sqlText{query: c.settings}})
	}
	if begins && c.prepared.plansAreOld() {
		statements = append(statements, statement{sqlText: sqlText{query: "DISCARD PLANS"}})
	}
	return c.pooled.Raw(func(raw any) error {
		conn := raw.(*stdlib.Conn).Conn()
		pipeline := conn.PgConn().StartPipeline(ctx)
		err := sendAll(pipeline, conn.TypeMap(), c.prepared, statements)
		if err == nil {
			err = scanAll(pipeline, conn.TypeMap(), statements)
		}
		return cmp.Or(err, pipeline.Close())
	})
}

func sendAll(pipeline *pgconn.Pipeline, types *pgtype.Map, prepared *preparedStatements, statements []statement) error {
	for _, st := range statements {
		values, oids, err := encodeArgs(types, st.args)
		if err != nil {
			return err
		}
		formats := allBinary[:min(len(values), 1)]
		name, isNew := prepared.name(st.sqlText, oids)
		if name == "" {
			pipeline.SendQueryParams(postgres.spell(st.sqlText), values, oids, formats, allBinary)
			continue
		}
		if isNew {
			pipeline.SendPrepare(name, postgres.spell(st.sqlText), oids)
		}
		pipeline.SendQueryPrepared(name, values, formats, allBinary)
	}
	return pipeline.Sync()
}

func scanAll(pipeline *pgconn.Pipeline, types *pgtype.Map, statements []statement) error {
	for {
		result, err := pipeline.GetResults()
		switch result := result.(type) {
		case nil, *pgconn.PipelineSync:
			return err
		case *pgconn.ResultReader:
			for scan := statements[0].scan; err == nil && scan != nil && result.NextRow(); {
				err = scan(postgresRow{result, types})
			}
			_, closeErr := result.Close()
			err, statements = errors.Join(err, closeErr), statements[1:]
		}
		if err != nil {
			return err
		}
	}
}

func (postgresConn) release() {}

// encodeArgs names each parameter's type, so that the server need not be asked for it first.
func encodeArgs(types *pgtype.Map, args []any) (values [][]byte, oids []uint32, err error) {
	values, oids = make([][]byte, len(args)), make([]uint32, len(args))
	for i, arg := range args {
		switch arg := arg.(type) {
		case nil:
		case string:
			values[i], oids[i] = append([]byte{}, arg...), pgtype.TextOID
		case []byte:
			values[i], oids[i] = arg, pgtype.ByteaOID
		default:
			oids[i] = pgtype.Int8OID
			if values[i], err = types.Encode(oids[i], pgtype.BinaryFormatCode, arg, nil); err != nil {
				return nil, nil, err
			}
		}
	}
	return values, oids, nil
}

type postgresRow struct {
	*pgconn.ResultReader
	types *pgtype.Map
}

func (r postgresRow) Scan(into ...any) error {
	return pgx.ScanRow(r.types, r.FieldDescriptions(), r.Values(), into...)
}

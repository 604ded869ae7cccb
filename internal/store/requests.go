package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/s2"

	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/verifier"
)

const (
	// compressAbove is the size past which compressing a body costs less than writing the pages that it saves.
	compressAbove = 16 << 10
	// largeBody is the size above which an attempt reads the body itself, once there is memory for it.
	largeBody = 128 << 10
	bodySize  = `COALESCE(full_size, CAST(LENGTH(body) AS INT64))`
)

var (
	selectRequests = &bulk{`SELECT id, head, body, full_size FROM hookporter_requests WHERE id IN (`, "?", ")"}
	selectToSend   = &bulk{`SELECT id, head, CASE WHEN ` + bodySize + ` <= ` + strconv.Itoa(largeBody) + ` THEN body END,
		full_size, ` + bodySize + ` FROM hookporter_requests WHERE id IN (`, "?", ")"}
	selectRequestIDs = &bulk{`SELECT id FROM hookporter_requests WHERE id IN (`, "?", ")"}
	insertRequests   = &bulk{`INSERT INTO hookporter_requests (id, head, body, full_size) VALUES`, "(?,?,?,?)", `ON CONFLICT (id) DO NOTHING`}
)

// WantRequests asks for the requests of those events that still have one. The map fills with the
// next Fetch, or with the commit.
func (v *View) WantRequests(ids ...event.ID) map[event.ID]*event.Request {
	requests := make(map[event.ID]*event.Request, len(ids))
	v.queueBulk(selectRequests, idArgs(ids), func(r row) (err error) {
		var id int64
		var head, body []byte
		var fullSize sql.NullInt64
		if err = r.Scan(&id, &head, &body, &fullSize); err == nil {
			requests[event.ID(id)], err = parseRequest(head, body, fullSize)
		}
		return err
	})
	return requests
}

// WantRequests is that of a View for attempts: it unseals credentials, and leaves a large body Unread.
func (tx *Tx) WantRequests(ids ...event.ID) map[event.ID]*event.Request {
	requests := make(map[event.ID]*event.Request, len(ids))
	tx.queueBulk(selectToSend, idArgs(ids), func(r row) error {
		var id, size int64
		var head, body []byte
		var fullSize sql.NullInt64
		if err := r.Scan(&id, &head, &body, &fullSize, &size); err != nil {
			return err
		}
		request, err := parseRequest(head, body, fullSize)
		if err == nil {
			tx.unseal(request)
			request.Unread, requests[event.ID(id)] = size-int64(len(request.Body)), request
		}
		return err
	})
	return requests
}

// Body reads one that was left Unread.
func (s *Store) Body(ctx context.Context, id event.ID) (body []byte, err error) {
	var fullSize sql.NullInt64
	err = s.Read(ctx, func(v *View) {
		v.query(`SELECT body, full_size FROM hookporter_requests WHERE id = ?`, func(r row) error { return r.Scan(&body, &fullSize) }, int64(id))
		if body == nil {
			v.fail(errors.New("the stored request is missing"))
		}
	})
	if err != nil {
		return nil, err
	}
	return decompress(body, fullSize)
}

// WithRequest gives those of ids whose events retention has left their requests.
func (v *View) WithRequest(ids []event.ID) (found []event.ID) {
	v.queueBulk(selectRequestIDs, idArgs(ids), collectIDs(&found))
	v.Fetch()
	return found
}

// AddRequest keeps the request of an event, unless it has one.
func (tx *Tx) AddRequest(id event.ID, r *event.Request) {
	tx.newRequests[id] = r
}

// NewRequest gives the request that this transaction added to an event, or nil. A large body is left Unread.
func (tx *Tx) NewRequest(id event.ID) *event.Request {
	r := tx.newRequests[id]
	if r != nil && len(r.Body) > largeBody {
		r = new(*r)
		r.Body, r.Unread = nil, int64(len(r.Body))
	}
	return r
}

func (tx *Tx) flushRequests() {
	args := make([]any, 0, 4*len(tx.newRequests))
	for _, id := range slices.Sorted(maps.Keys(tx.newRequests)) {
		r := tx.newRequests[id]
		body := r.Body
		var fullSize sql.NullInt64
		if body == nil {
			body = []byte{} // nil would be NULL
		} else if len(body) > compressAbove {
			fullSize, body = sql.NullInt64{Int64: int64(len(body)), Valid: true}, compress(body)
		}
		args = append(args, int64(id), requestHead(tx.sealed(r)), body, fullSize)
		tx.bytes += len(body)
	}
	tx.changeBulk(insertRequests, args)
}

// compressing has buffers to compress into, as each must be as large as the body while the result is far smaller.
var compressing = sync.Pool{New: func() any { return new([]byte) }}

func compress(body []byte) []byte {
	buffer := compressing.Get().(*[]byte)
	defer compressing.Put(buffer)
	*buffer = s2.Encode((*buffer)[:cap(*buffer)], body)
	return slices.Clone(*buffer)
}

// decompress takes a body with its row's full_size, which only a compressed one has.
func decompress(body []byte, fullSize sql.NullInt64) ([]byte, error) {
	if !fullSize.Valid || body == nil {
		return body, nil
	}
	return s2.Decode(nil, body)
}

const headFields = 10

// requestHead writes everything but the body, a line a value. HTTP allows no line break in any of
// them, but does allow bytes that JSON would replace.
func requestHead(r *event.Request) []byte {
	head := make([]byte, 0, 512)
	line := func(text string) { head = append(append(head, text...), '\n') }
	for _, field := range [headFields]string{
		r.Method, r.Proto, r.Scheme(), r.Host, r.URI, r.SeenURI, r.RemoteAddr,
		r.Signer.Scheme, r.Signer.Key, string(r.Signer.Mode),
	} {
		line(field)
	}
	for name, values := range r.Header {
		head = appendHeader(head, name, values)
	}
	return head
}

func appendHeader(lines []byte, name string, values []string) []byte {
	for _, value := range values {
		lines = append(append(append(append(lines, name...), ':'), value...), '\n')
	}
	return lines
}

func parseHeader(lines []string) http.Header {
	header := make(http.Header, len(lines))
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ":")
		header[name] = append(header[name], value)
	}
	return header
}

func parseRequest(head, body []byte, fullSize sql.NullInt64) (*event.Request, error) {
	lines := strings.Split(strings.TrimSuffix(string(head), "\n"), "\n")
	if len(lines) < headFields {
		return nil, errors.New("stored request is cut short")
	}
	body, err := decompress(body, fullSize)
	if err != nil {
		return nil, fmt.Errorf("reading a stored body: %w", err)
	}
	r := &event.Request{
		Method: lines[0], Proto: lines[1], RemoteAddr: lines[6],
		Address: event.Address{TLS: lines[2] == "https", Host: lines[3], URI: lines[4], SeenURI: lines[5]},
		Signer:  verifier.Signer{Scheme: lines[7], Key: lines[8], Mode: verifier.Mode(lines[9])},
		Header:  parseHeader(lines[headFields:]),
		Body:    body,
	}
	r.Sealed = r.Header.Get(sealedHeader)
	delete(r.Header, sealedHeader)
	return r, nil
}

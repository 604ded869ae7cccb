package intake

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/hookporter/hookporter/internal/delivery"
	"github.com/hookporter/hookporter/internal/endpoint"
	"github.com/hookporter/hookporter/internal/engine"
	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/verifier"
)

// copiedBodies bounds the large bodies that observing endpoints hold. Nothing waits for it: a body
// that finds no room goes to the shop unseen.
var copiedBodies = semaphore.NewWeighted(32 << 20)

// Copy is what an observing endpoint keeps of a request on its way to the shop.
type Copy struct {
	Request *event.Request
	start   time.Time
	// refusal is set for a request that cannot be verified, and outside for one that allow_ips would refuse.
	refusal, outside *refusal
	missed           bool
	reserved         int64
	body             *replayedBody
}

// replayedBody gives the shop what was read of a body, and then the rest or the error that ended it.
type replayedBody struct {
	io.Reader
	io.Closer
	read atomic.Bool
}

func (b *replayedBody) Read(p []byte) (int, error) {
	b.read.Store(true)
	return b.Reader.Read(p)
}

type failedReader struct{ err error }

func (f failedReader) Read([]byte) (int, error) { return 0, f.err }

// CopyOf copies a request, and leaves it as it was for the shop. It gives nil for one that would pass without observe too.
func CopyOf(to *endpoint.Endpoint, r *http.Request, origin Origin) *Copy {
	e := &Receiver{Endpoint: to}
	if e.isBuyer(r, origin) {
		return nil
	}
	c := &Copy{Request: requestOf(r, origin), start: time.Now()}
	c.Request.Header = r.Header.Clone()
	if !e.allowsIP(origin) {
		c.outside = notAllowed
	}
	switch {
	case !e.allowsMethod(origin):
		c.refusal = notPOST
	case r.ContentLength > e.MaxBody:
		c.refusal = tooLarge
	case r.ContentLength != 0:
		rest := c.read(r, e.MaxBody)
		c.body = &replayedBody{Reader: io.MultiReader(bytes.NewReader(c.Request.Body), rest), Closer: r.Body}
		r.Body = c.body
	}
	return c
}

// read copies the body, with memory for no more than four times what has arrived. It gives what follows the copy.
func (c *Copy) read(r *http.Request, most int64) (rest io.Reader) {
	if r.ContentLength > 0 {
		most = r.ContentLength
	}
	// The spare byte lets the last read see the end of the body, or that there is too much of it.
	body := make([]byte, 0, min(most, firstBuffer)+1)
	for {
		n, err := r.Body.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		if c.Request.Body, rest = body, r.Body; err != nil {
			rest = failedReader{err}
		}
		switch {
		case int64(len(body)) > most:
			c.refusal = tooLarge
			return rest
		case errors.Is(err, io.EOF):
			return rest
		case err != nil:
			c.refusal = readRefusal(err)
			return rest
		case len(body) < cap(body):
			continue
		}
		size := min(4*int64(len(body)-1), most)
		if size > smallBody {
			if c.missed = !copiedBodies.TryAcquire(size - c.reserved); c.missed {
				return rest
			}
			c.reserved = size
		}
		body = append(make([]byte, 0, size+1), body...)
	}
}

// BodyRead reports whether any handler after the endpoint has read the body.
func (c *Copy) BodyRead() bool { return c.body == nil || c.body.read.Load() }

// Release returns the copy's memory to the budget.
func (c *Copy) Release() { copiedBodies.Release(c.reserved) }

// Record verifies a copy of a request that the shop has dealt with, and tells the engine what it was.
func (e *Receiver) Record(to *engine.Engine, c *Copy, answer *delivery.Recorder, trip delivery.Trip) {
	took, request := time.Since(c.start), c.Request
	accepted := trip.Outcome == "" && answer.Status()/100 == 2 && answer.Status() != e.PresetFor(request.URI).ForgeryStatus
	refuse := func(r *refusal) { to.ObserveRefusal(e.Name, r.cause, accepted) }
	switch {
	case c.missed:
		to.ObserveMissed(e.Name)
		return
	case c.refusal != nil:
		refuse(c.refusal)
		return
	}
	signed := e.Signed(request)
	if _, isHandshake := e.Verifier.Handshake(signed, c.start); isHandshake {
		return
	}
	var err error
	if request.Signer, err = e.Verifier.Verify(signed, c.start); err != nil {
		refuse(refusalFor(err))
		return
	}
	whole, items, err := e.Verifier.Describe(signed, request.Signer)
	if err != nil {
		refuse(refusalFor(err))
		return
	}
	request.Header = storableHeader(request.Header, e.Provider.SecretHeaders)
	seen := &engine.Observation{Arrival: e.arrival(request, signed, whole, items), Took: took}
	if c.outside != nil {
		seen.Refused = c.outside.detail.Error()
	}
	notices := make([]verifier.Event, len(seen.Notices))
	for i := range notices {
		notices[i] = seen.Notices[i].Notice
	}
	seen.Results = delivery.JudgeObserved(e.Endpoint, request, notices, answer, trip)
	to.Observe(seen)
}

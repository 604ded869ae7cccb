package providerapi

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"net/http"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/time/rate"

	"github.com/hookporter/hookporter/internal/lookup"
	"github.com/hookporter/hookporter/internal/pattern"
	"github.com/hookporter/hookporter/verifier"
)

const (
	// pageTimeout outlasts Flutterwave's own, which is 28 seconds.
	pageTimeout = 30 * time.Second
	// rateLimitedTries is how often one page is asked for, while the wait is within longestPause.
	rateLimitedTries = 4
	firstPause       = 2 * time.Second
	longestPause     = time.Minute
	// mostUrgent is how many requests may go ahead of the pace. It covers one trial of each list.
	mostUrgent = 5
	// A refund or dispute is listed by its creation, and may end this much later.
	refundSpan  = 30 * 24 * time.Hour
	disputeSpan = 120 * 24 * time.Hour
	// createdAt has both spellings that Paystack and Flutterwave use.
	createdAt = "created_at createdAt"
)

// lister is how one provider's records are listed.
type lister struct {
	// lists each page through one route. Refunds and disputes come before payments, so that the
	// caller knows of them when it meets a payment whose money has gone back.
	lists []func(*listing) error
	// These requests a second, after a burst, keep within the provider's limit, which the shop shares.
	live, test rate.Limit
	burst      int
	// complete, if set, fetches what a listed record lacks of its webhook.
	complete func(l *listing, r Record) ([]byte, error)
	// pairingKey, if set, is PairingKey.
	pairingKey func(e *verifier.Event, listed bool) string
}

// Query says what to list.
type Query struct {
	// From and To, both included, bound when a payment or a Stripe event was created, and when a
	// refund or dispute last changed. A payment can succeed long after it was created.
	From, To time.Time
	// Mode is one of the client's Modes.
	Mode verifier.Mode
	// Types are the exact types of the Stripe events to list, unless Patterns selects them.
	// With neither, there are none.
	Types    []string
	Patterns pattern.List
	// Accounts are Stripe's connected accounts, to list as well as the key's own.
	Accounts []string
	// Currencies are those that the shop takes, in case Flutterwave lists only naira unasked.
	Currencies []string
	// urgent sends a few requests without waiting, and leaves a poll to wait for them.
	urgent bool
}

// Record is something that the provider has sent a webhook for, or should have.
type Record struct {
	// Body is that webhook's body, and Event describes it.
	Body  []byte
	Event verifier.Event
	// Time is when it happened. Where the list does not say, as for Flutterwave's payments and some
	// refunds, it is when it began, and for a refund or dispute that can be before From.
	Time time.Time
	// Mode is that of the key, or empty if its prefix does not say.
	Mode verifier.Mode
	// Reversed says that the money of this payment has since gone back, in whole or in part.
	Reversed bool
	// PairingKey, if set, says that the webhook may have another identity. See the function.
	PairingKey string
}

// CanList reports whether List works for a provider.
func CanList(provider string) bool { return apis[provider] != nil && apis[provider].lister != nil }

// PairingKey matches a webhook with a listed Record where their identities differ. It is empty for
// a webhook that needs none. Otherwise the webhook is the same notice as one Record with this key,
// and no more than one: two equal refunds of a payment can share a key.
func PairingKey(provider string, webhook *verifier.Event) string {
	if !CanList(provider) || apis[provider].lister.pairingKey == nil {
		return ""
	}
	return apis[provider].lister.pairingKey(webhook, false)
}

// Modes returns a mode for each of the client's keys, since a key lists only its own.
func (c *Client) Modes() []verifier.Mode {
	switch mode := keyMode(c.config.APIKey); {
	case c.config.TestAPIKey == "":
		return []verifier.Mode{mode}
	case c.config.APIKey == "", mode == verifier.ModeTest:
		return []verifier.Mode{verifier.ModeTest}
	}
	return []verifier.Mode{verifier.ModeLive, verifier.ModeTest}
}

// List yields each record once, holding one page at a time. The provider must be one that CanList.
//
// After an error the window is not complete. If it is about one route only, the other routes still
// follow, so that a list of disputes that the key may not read hides no payment.
func (c *Client) List(ctx context.Context, q Query) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		l := &listing{Query: q, client: c, ctx: ctx, yield: yield, seen: map[string]bool{}}
		for _, list := range c.api.lister.lists {
			err := list(l)
			if errors.Is(err, errStopped) {
				return
			}
			if err != nil && (!yield(Record{}, err) || lookup.AsError(err).Failure == lookup.Unavailable && !l.onlyThisRoute) {
				return
			}
		}
	}
}

// Complete returns r with all that its webhook would have. That can take a request, so it is for
// the records that turn out to be missing. The identity stays the same.
func (c *Client) Complete(ctx context.Context, r Record) (Record, error) {
	complete := c.api.lister.complete
	if complete == nil {
		return r, nil
	}
	body, err := complete(&listing{Query: Query{Mode: r.Mode}, client: c, ctx: ctx}, r)
	if err != nil {
		return Record{}, err
	}
	r.Body, r.Event = body, describe(c.provider, body)
	return r, nil
}

// errStopped says that the caller has left its loop.
var errStopped = errors.New("stopped")

// listing is one run of List.
type listing struct {
	Query
	client *Client
	ctx    context.Context
	yield  func(Record, error) bool
	// seen holds identities, as a record moves to the next page when a new one arrives.
	seen map[string]bool
	// onlyThisRoute says that the latest answer came from a working API, whatever was wrong with it.
	onlyThisRoute bool
}

func (l *listing) covers(t time.Time) bool {
	return !t.Before(l.From.Truncate(time.Second)) && !t.After(l.To)
}

// changed says when a refund or dispute took its present status, and whether to yield it. One that
// gives only its creation may have changed at any time since.
func (l *listing) changed(item gjson.Result, paths string) (time.Time, bool) {
	if at := timeAt(item, paths); !at.IsZero() {
		return at, l.covers(at)
	}
	at := timeAt(item, createdAt)
	return at, !at.After(l.To)
}

// add yields r, whose Body is set.
func (l *listing) add(r Record) error {
	r.Event, r.Mode = describe(l.client.provider, r.Body), l.Mode
	if l.seen[r.Event.Identity] {
		return nil
	}
	l.seen[r.Event.Identity] = true
	r.Time = cmp.Or(r.Time, r.Event.Time)
	if key := l.client.api.lister.pairingKey; key != nil {
		r.PairingKey = key(&r.Event, true)
	}
	if !l.yield(r, nil) {
		return errStopped
	}
	return nil
}

// get is Client.get at the provider's pace. It waits out a short rate limit, so that a long list
// does not start again from its first page.
func (l *listing) get(target string, header http.Header) (lookup.Response, error) {
	c := l.client
	pause := c.firstPause
	for try := 1; ; try++ {
		l.onlyThisRoute = false
		if limiter := c.limiters[l.Mode == verifier.ModeTest]; l.urgent && limiter.Tokens() > -mostUrgent {
			limiter.Reserve()
		} else if err := limiter.Wait(l.ctx); err != nil {
			return lookup.Response{}, lookup.NoAnswer(l.ctx, c.api.name+"'s API", err)
		}
		ctx, cancel := context.WithTimeout(l.ctx, c.pageTimeout)
		r, err := c.get(ctx, l.Mode, target, header)
		cancel()
		if r.Status != http.StatusTooManyRequests {
			l.onlyThisRoute = r.Status == http.StatusForbidden || r.Status >= http.StatusInternalServerError
			return r, err
		}
		wait := cmp.Or(lookup.AsError(err).RetryAfter, pause)
		if try == rateLimitedTries || wait > longestPause {
			return r, &lookup.Error{Failure: lookup.Unavailable, Text: err.Error(), RetryAfter: wait}
		}
		select {
		case <-time.After(wait):
			pause *= 2
		case <-l.ctx.Done():
			return r, err
		}
	}
}

// page passes each item of one page to each, and returns the whole answer.
func (l *listing) page(target string, header http.Header, each func(item gjson.Result) error) (lookup.Response, error) {
	r, err := l.get(target, header)
	if err != nil {
		return r, err
	}
	// Taking an odd answer for an empty list would say that no payment is missing.
	items := r.JSON.Get("data")
	if !items.IsArray() {
		return r, r.Unusable()
	}
	for _, item := range items.Array() {
		if err := each(item); err != nil {
			return r, err
		}
	}
	return r, nil
}

// errNoProgress is for an API, or a proxy before it, that ignores the request for the next page.
func (l *listing) errNoProgress() error {
	return lookup.Errorf(lookup.Failed, "%s's API gave the same page twice", l.client.api.name)
}

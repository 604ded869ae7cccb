// Package discrepancy keeps track of disagreements about money between a provider and a shop, and
// of the watches on orders from which some of them arise. It does no I/O.
package discrepancy

import (
	"strconv"
	"strings"
	"time"

	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/verifier"
)

// Kind is what a discrepancy is about.
type Kind string

// The kinds.
const (
	UnpaidInShop    Kind = "unpaid_in_shop"
	RefundNotInShop Kind = "refund_not_in_shop"
	PaidTwice       Kind = "paid_twice"
	AmountMismatch  Kind = "amount_mismatch"
	DisputeOpen     Kind = "dispute_open"
	MissedWebhook   Kind = "missed_webhook"
	// UndeliveredPayment is what a payment's watch finds until a notice is delivered, and UnpaidInShop after that.
	UndeliveredPayment Kind = "undelivered_payment"
)

// Kinds lists them all.
var Kinds = []Kind{UnpaidInShop, RefundNotInShop, PaidTwice, AmountMismatch, DisputeOpen, MissedWebhook, UndeliveredPayment}

// State is where a discrepancy stands.
type State string

// The states. The store keeps these names, and keeps no discrepancy that is Closed.
const (
	Closed State = ""
	// Watching is for one that may arise: the shop still has time to act.
	Watching State = "watching"
	Open     State = "open"
	// Resolved is for one that holds, and that an operator has dealt with.
	Resolved State = "resolved"
)

const idPrefix = "hd_"

// ID names a discrepancy from the time at which it opens. Later ones have higher ids.
type ID int64

func (id ID) String() string { return idPrefix + strconv.FormatInt(int64(id), 16) }

// ParseID reads what String wrote.
func ParseID(text string) (ID, bool) {
	digits, ok := strings.CutPrefix(text, idPrefix)
	n, err := strconv.ParseUint(digits, 16, 63)
	return ID(n), ok && err == nil
}

// Name is the one under which the store keeps the discrepancy of a kind about a payment, an order or an event.
func Name(kind Kind, e *event.Event, about string) string {
	return strings.Join([]string{e.Endpoint, string(kind), string(e.Notice.Mode), about}, "\x00")
}

// Discrepancy is one disagreement, or the watch for one. The store keeps this JSON form.
type Discrepancy struct {
	Name     string `json:"-"`
	Endpoint string `json:"-"`
	Kind     Kind   `json:"-"`
	State    State  `json:"-"`
	ID       ID     `json:"-"`
	// Due is the queue time at which the order's status is next read, or zero.
	Due time.Time `json:"-"`

	Finding
	// Since is the time of day at which it opened.
	Since      time.Time `json:"since,omitzero"`
	ResolvedBy string    `json:"resolved_by,omitempty"`
	Watch      Watch     `json:"watch,omitzero"`
}

// Finding is what a discrepancy says.
type Finding struct {
	Reference string        `json:"reference,omitempty"`
	Mode      verifier.Mode `json:"mode,omitempty"`
	Event     event.ID      `json:"event"`
	Amount    *int64        `json:"amount,omitempty"`
	Currency  string        `json:"currency,omitempty"`
	// Detail is a sentence in a shop owner's words.
	Detail string `json:"detail,omitempty"`
	// Facts counts what the finding rests on. A resolved discrepancy opens again only when that grows.
	Facts int64 `json:"facts,omitempty"`
}

// Holds notes that the discrepancy is true now, and reports whether it has opened by that.
func (d *Discrepancy) Holds(finding Finding, clock time.Time) (opened bool) {
	opened = d.State == Closed || d.State == Watching || d.State == Resolved && finding.Facts > d.Facts
	if d.Finding = finding; opened {
		d.State, d.Since, d.ResolvedBy = Open, clock, ""
	}
	return opened
}

// Close notes that the discrepancy does not hold, and that there is nothing to watch for.
func (d *Discrepancy) Close() {
	*d = Discrepancy{Name: d.Name, Endpoint: d.Endpoint, Kind: d.Kind}
}

// Resolve notes that an operator has dealt with the discrepancy.
func (d *Discrepancy) Resolve(by string) {
	d.State, d.ResolvedBy, d.Due = Resolved, by, time.Time{}
}

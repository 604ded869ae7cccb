package discrepancy

import (
	"slices"
	"time"

	"github.com/hookporter/hookporter/internal/checks"
	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/internal/ledger"
)

const (
	// maxRepeats is how often `unpaid retry` sends a payment again.
	maxRepeats = 2
	// keptNotices bounds the notices of one payment that a watch remembers.
	keptNotices = 8

	firstGap = time.Second
	// The gap between readings is half of the watch's age, up to firstDayGap, and after a day up to longestGap.
	firstDayGap = 5 * time.Minute
	longestGap  = time.Hour
)

// Watch follows an order's status in the shop. The store keeps this JSON form.
type Watch struct {
	// From is the queue time at which the shop was last told.
	From time.Time `json:"from"`
	// Notices are the payment's notices of success that the shop has, may have, or is overdue for.
	Notices []event.ID `json:"notices,omitempty"`
	Repeats int        `json:"repeats,omitempty"`
	// ReportAt is the queue time from which an UndeliveredPayment opens.
	ReportAt time.Time `json:"report_at,omitzero"`
}

func (w *Watch) add(id event.ID) {
	if !slices.Contains(w.Notices, id) && len(w.Notices) < keptNotices {
		w.Notices = append(w.Notices, id)
	}
}

// deadline is the queue time from which the watch's discrepancy opens.
func (d *Discrepancy) deadline(policy checks.Watch) time.Time {
	if d.Kind == UndeliveredPayment {
		return d.Watch.ReportAt
	}
	return d.Watch.From.Add(policy.PaidWithin)
}

// Follow begins the watch, or gives the shop its time anew, as it has just been told of an event.
// Facts is as in Finding.
func (d *Discrepancy) Follow(e *event.Event, reference string, facts int64, policy checks.Watch, now time.Time) {
	if d.State == Resolved && facts <= d.Facts {
		return
	}
	if d.State != Open {
		d.State, d.Finding = Watching, Finding{Event: e.ID, Reference: reference, Mode: e.Notice.Mode, Facts: facts}
	}
	d.Watch.add(e.ID)
	d.Reference, d.Watch.From = reference, now // a later notice can be the first to name the order
	d.readLater(policy, now)
}

// readLater sets the next reading, so that one falls at the deadline.
func (d *Discrepancy) readLater(policy checks.Watch, now time.Time) {
	age, longest := now.Sub(d.Watch.From), firstDayGap
	if age > 24*time.Hour {
		longest = longestGap
	}
	d.Due = now.Add(min(max(age/2, min(firstGap, policy.PaidWithin/2)), longest))
	if deadline := d.deadline(policy); deadline.After(now) && deadline.Before(d.Due) {
		d.Due = deadline
	}
}

// Reading is an order's status, with what the ledger knows by the time that it is judged.
type Reading struct {
	Verdict checks.Verdict
	// AskedAt is a queue time no later than the reading, and Now the present one. Clock is the time of day.
	AskedAt, Now, Clock time.Time
	Policy              checks.Watch
	Rounding            int64
	Money               ledger.Money
	Order               ledger.Named
	// Notices are the events of the watch.
	Notices []*event.Event
}

// Outcome is what a reading leads to, besides the change to its discrepancy.
type Outcome struct {
	Opened bool
	// Settle has the doubted events that the shop turns out to have, and Repeat the delivered ones to send again.
	Settle, Repeat []*event.Event
}

// Read judges a reading of the order that d watches. A look-up that failed says nothing about the order.
func (d *Discrepancy) Read(r Reading) Outcome {
	d.readLater(r.Policy, r.Now)
	switch {
	case d.Kind == UndeliveredPayment:
		return d.readBeforeDelivery(r)
	case r.failed():
		return Outcome{}
	case d.Kind == RefundNotInShop:
		return d.readAfterRefund(r)
	default:
		return d.readAfterPayment(r)
	}
}

func (r Reading) failed() bool { return r.Verdict.Order == nil && r.Verdict.Outcome != checks.Hold }

func (r Reading) paid() bool { return r.Verdict.Order != nil && r.Verdict.Order.Paid }

// readPaid ends the watch of a payment whose order is paid, and settles its doubted attempts.
func (d *Discrepancy) readPaid(r Reading) (o Outcome) {
	o.Settle = slices.DeleteFunc(slices.Clone(r.Notices), func(e *event.Event) bool { return !e.Doubted })
	// An attempt that is still running cannot be settled yet.
	if d.State == Open || !r.anyNotice(func(e *event.Event) bool { return e.Doubted && e.Line() == event.LineAtShop }) {
		d.Close()
	}
	return o
}

// timeIsUp reports whether the deadline had passed when the shop was asked.
func (d *Discrepancy) timeIsUp(r Reading) bool {
	if deadline := d.deadline(r.Policy); r.AskedAt.Before(deadline) {
		if !deadline.After(r.Now) {
			d.Due = r.Now
		}
		return false
	}
	return true
}

func (r Reading) anyNotice(is func(*event.Event) bool) bool {
	return slices.ContainsFunc(r.Notices, is)
}

func (d *Discrepancy) readAfterPayment(r Reading) (o Outcome) {
	delivered := slices.DeleteFunc(slices.Clone(r.Notices), func(e *event.Event) bool {
		return e.Phase != event.PhaseDelivered && e.Phase != event.PhaseUnaccepted
	})
	repeatable := slices.DeleteFunc(slices.Clone(delivered), func(e *event.Event) bool { return e.Observed })
	shop := r.Verdict.Order
	awaiting := shop != nil && shop.Awaiting
	switch wasDelivered := len(delivered) > 0 || d.Watch.Repeats > 0 || d.State == Open; {
	case r.paid():
		return d.readPaid(r)
	case r.Money.Refunding && !awaiting:
		// Shops give an order with a refund or a dispute a status of its own, but this refund may yet fail.
	case !r.Money.Kept, r.Money.GoneBack && !awaiting, !wasDelivered && !r.anyNotice(isDoubted):
		d.Close()
	case !wasDelivered || !d.timeIsUp(r):
	case !r.shouldBePaid():
		d.Close()
	case awaiting && d.State == Watching && d.Watch.Repeats < maxRepeats && len(repeatable) > 0 && r.mayRepeat():
		o.Repeat = repeatable
		d.Watch.Repeats, d.Watch.From = d.Watch.Repeats+1, r.Now
		d.readLater(r.Policy, r.Now)
	case d.State == Watching && r.Now.Sub(d.Watch.From) < event.LongestDelay && r.anyNotice(isBeingRepeated):
		// The repeat gives the shop its time anew when it gets there.
	default:
		o.Opened = d.Holds(unpaid(d.Finding, r.Money, shop), r.Clock)
	}
	return o
}

func isDoubted(e *event.Event) bool { return e.Doubted }

func isBeingRepeated(e *event.Event) bool {
	return e.Condition == event.ConditionRepeat && e.State() == event.Pending
}

// shouldBePaid is false for a payment that the shop accepted although it has no order, and for a deposit.
// A deposit is an amount_mismatch, or else a person has released it and hears only if the shop shows no sign of it.
func (r Reading) shouldBePaid() bool {
	shop := r.Verdict.Order
	if shop == nil {
		return !r.anyNotice(func(e *event.Event) bool { return e.NoOrder && !e.Phase.Unaccepted() })
	}
	return !r.Order.PaidInPart(r.Rounding) || !r.anyNotice(func(e *event.Event) bool { return e.Mismatch || e.NotTotal && !shop.Awaiting })
}

// mayRepeat is false for a part of the total, which a shop may have added up without marking the order paid.
func (r Reading) mayRepeat() bool {
	return r.Policy.RetryUnpaid && !r.Money.GoneBack && !r.Money.Pending && !r.anyNotice(func(e *event.Event) bool { return e.NotTotal || e.Erased })
}

func (d *Discrepancy) readAfterRefund(r Reading) (o Outcome) {
	switch finding, holds := findRefund(d.Finding, r); {
	case !holds:
		d.Close()
	case d.timeIsUp(r):
		o.Opened = d.Holds(finding, r.Clock)
	}
	return o
}

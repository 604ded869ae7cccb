package discrepancy

import (
	"slices"
	"strings"
	"time"

	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/internal/ledger"
)

// IsSetback reports whether a change to an event is one that an event which goes straight to the shop never has.
func IsSetback(before, e *event.Event, now time.Time) bool {
	own := e.Phase.Task().Phases()
	switch e.Phase {
	case own.Backoff, own.Unreachable, event.PhaseRetryAfter, event.PhaseInDoubt, event.PhaseOverdue, event.PhaseUnrouted, event.PhaseSuspended:
		return true
	}
	// A short wait behind another event of the order is ordinary, and ends before it is due.
	return e.State() == event.Held || e.State() == event.Dead || before.Phase == event.PhaseWaitingTurn && !before.Due.After(now)
}

// isOwed reports whether a notice of success stands for money that is taken, and that the shop has yet to accept.
func isOwed(e *event.Event) bool {
	switch {
	case e.State() == event.Delivered, e.State() == event.Ignored:
	case e.Source == event.SourceReconcile: // it has a MissedWebhook
	case e.Phase == event.PhaseHeldByConfirm, e.Found != nil && e.Found.Unpaid:
	case e.Phase == event.PhaseHeldOtherShop: // its order is not in this shop's database
	default:
		return true
	}
	return false
}

// AwaitDelivery begins the watch of a payment that has had a setback, or adds a notice to it. The
// payment has been on its way since one queue time, and its order is first read at another.
func (d *Discrepancy) AwaitDelivery(e *event.Event, reference string, money ledger.Money, since, reportAt time.Time) {
	inDoubt := e.Doubted || !e.ShopBusyUntil.IsZero()
	switch {
	case !isOwed(e):
	case reference == "" && e.NoOrder && e.Cleared == event.TaskOrder: // it passed as a payment that is not the shop's
	case d.State == Closed && (inDoubt || !money.ShopHas):
		d.Kind, d.State, d.Due = UndeliveredPayment, Watching, reportAt
		d.Finding = Finding{Event: e.ID, Reference: reference, Mode: e.Notice.Mode}
		d.Watch = Watch{From: since, Notices: []event.ID{e.ID}, ReportAt: reportAt}
	case d.State != Closed && d.Kind == UndeliveredPayment:
		d.Watch.add(e.ID)
	}
}

// Delivered hands the watch over to UnpaidInShop, as the shop has been told of a notice.
func (d *Discrepancy) Delivered(e *event.Event) {
	if d.Kind == UndeliveredPayment {
		others := d.Watch.Notices // an attempt at one of them may still be in doubt
		d.Close()
		d.Kind = UnpaidInShop
		for _, id := range append([]event.ID{e.ID}, others...) {
			d.Watch.add(id)
		}
	}
}

// Forget takes a notice that is no longer owed to the shop out of the watch, which ends with its last notice.
func (d *Discrepancy) Forget(e *event.Event, now time.Time) {
	if d.Kind != UndeliveredPayment {
		return
	}
	d.Watch.Notices = slices.DeleteFunc(d.Watch.Notices, func(id event.ID) bool { return id == e.ID })
	if len(d.Watch.Notices) == 0 || e.State() == event.Delivered {
		d.Close()
	} else if d.Event = d.Watch.Notices[0]; d.State == Open {
		d.Due = now
	}
}

func (d *Discrepancy) readBeforeDelivery(r Reading) (o Outcome) {
	owed := slices.IndexFunc(r.Notices, isOwed)
	switch {
	case r.paid():
		return d.readPaid(r)
	case r.Money.NoneLeft && owed >= 0:
		// The watch rests until more news of the money comes, as a refund can fail and a lost dispute be won.
		d.State, d.ID, d.Due = Watching, 0, time.Time{}
	case r.Money.NoneLeft, owed < 0 && (d.State == Open || !r.anyNotice(isDoubted)):
		d.Close()
	case owed >= 0 && !r.failed() && d.timeIsUp(r):
		d.Event = r.Notices[owed].ID
		o.Opened = d.Holds(unpaid(d.Finding, r.Money, r.Verdict.Order), r.Clock)
	}
	return o
}

// Fate ends the detail of an UndeliveredPayment with what happens next to its event, and why.
// Configured says that the config has the event's endpoint.
func Fate(e *event.Event, paused, configured bool) string {
	var fate string
	switch state := e.State(); {
	case state == event.Held:
		fate = "is held until you release or discard it"
	case state == event.Dead:
		fate = "has run out of retries, and waits for you to replay it"
	case state != event.Pending:
		fate = "has just been " + string(state)
	case !configured:
		fate = "waits until the config has its endpoint again"
	case paused:
		fate = "waits until you resume the endpoint"
	case e.Phase == event.PhaseSuspended:
		return "The payment waits until `observe` is removed from the endpoint."
	case e.Reason == "":
		fate = "is on its way to your shop"
	default:
		fate = "is not delivered, and Hookporter keeps trying"
	}
	if e.Reason == "" {
		return "The payment " + fate + "."
	}
	return "The payment " + fate + ". The reason: " + strings.TrimSuffix(e.Reason, ".") + "."
}

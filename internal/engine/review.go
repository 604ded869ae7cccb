package engine

import (
	"cmp"
	"strings"

	"github.com/hookporter/hookporter/internal/alert"
	"github.com/hookporter/hookporter/internal/checks"
	"github.com/hookporter/hookporter/internal/discrepancy"
	"github.com/hookporter/hookporter/internal/event"
)

// review is a discrepancy that a step of this cycle may have opened or closed.
type review struct {
	*discrepancy.Discrepancy
	// judge changes it by the facts at the end of the cycle, and reports whether it has opened.
	judge func(*discrepancy.Discrepancy) bool
}

// watchOf gives how an endpoint follows its orders' statuses, and false if it does not.
func (c *cycle) watchOf() (checks.Watch, bool) {
	if c.endpoint == nil || c.endpoint.Watch == nil {
		return checks.Watch{}, false
	}
	watch := *c.endpoint.Watch
	watch.RetryUnpaid = watch.RetryUnpaid && !c.observes()
	return watch, true
}

func (c *cycle) review(kind discrepancy.Kind, e *event.Event, about string, judge func(*discrepancy.Discrepancy) bool) {
	c.reviews = append(c.reviews, review{c.tx.WantDiscrepancy(kind, discrepancy.Name(kind, e, about)), judge})
}

// holdsIf opens or closes a discrepancy.
func (c *cycle) holdsIf(d *discrepancy.Discrepancy, holds bool, finding discrepancy.Finding) (opened bool) {
	if !holds {
		d.Close()
		return false
	}
	return d.Holds(finding, c.tx.Clock)
}

// planReviews notes the discrepancies that a change to an event bears on. For an ordinary event at
// an endpoint without `order` there are none.
func (c *cycle) planReviews(before, e *event.Event) {
	arrived, finished := before.Phase == "", e.Phase.Finished() && e.Phase != before.Phase
	if arrived && strings.HasPrefix(string(e.Notice.Kind), "dispute.") && e.Payment() != "" {
		c.review(discrepancy.DisputeOpen, e, e.Payment()+" "+e.Notice.Object, func(d *discrepancy.Discrepancy) bool {
			return c.holdsIf(d, c.ledger.OpenDispute(e), discrepancy.Dispute(e, new(c.ledger.Describe(e))))
		})
	}
	if e.Source == event.SourceReconcile && (e.State() != before.State() || finished && before.Observed) && (arrived || before.State() != event.Delivered) {
		c.review(discrepancy.MissedWebhook, e, e.ID.String(), func(d *discrepancy.Discrepancy) bool {
			missing := e.State() != event.Delivered && e.State() != event.Ignored && e.Condition != event.ConditionRepeat
			missing = missing || e.Phase == event.PhaseUnaccepted
			wasOpen := d.State == discrepancy.Open
			opened := c.holdsIf(d, missing, discrepancy.Missed(e, new(c.ledger.Describe(e))))
			if wasOpen && missing && e.State() != event.Pending {
				c.alertAboutDiscrepancy(d)
			}
			return opened
		})
	}
	if e.Pays() && e.Payment() != "" && (c.endpoint == nil || c.endpoint.Watch != nil) {
		c.reviewUndelivered(before, e)
	}
	if c.endpoint == nil || !c.endpoint.ChecksAmounts || e.Payment() == "" {
		return
	}
	goesBack := e.Reverses() || e.Notice.Overturns
	if goesBack && arrived || e.Pays() && (finished || e.Cleared != before.Cleared) {
		c.reviewSums(e, finished && e.Phase == event.PhaseDelivered && e.Mismatch)
	}
	// Nothing will retry an observed payment that the shop refused, so its order is watched too.
	told := e.Phase == event.PhaseDelivered || e.Phase == event.PhaseUnaccepted && e.Source != event.SourceReconcile
	switch policy, watches := c.watchOf(); {
	case !watches:
	case e.Pays() && (finished && told || e.Doubted && !before.Doubted):
		c.followPayment(e, policy, told)
	case goesBack && finished:
		c.readAgain(e)
		c.followReversal(e, policy)
	case goesBack && arrived:
		c.readAgain(e) // it waits for as long as its payment is undelivered
	}
}

// reviewSums compares an order's money with its total.
func (c *cycle) reviewSums(e *event.Event, mismatch bool) {
	order, rounding := c.ledger.OrderOf(e), c.endpoint.Rounding
	if order.Succeeded > 1 && order.Total.Currency != "" {
		c.review(discrepancy.PaidTwice, e, order.Reference, func(d *discrepancy.Discrepancy) bool {
			finding, holds := discrepancy.FindPaidTwice(e, c.ledger.OrderOf(e), rounding)
			if holds && !e.Pays() && d.State != discrepancy.Closed {
				finding.Event = d.Event
			}
			return c.holdsIf(d, holds, finding)
		})
	}
	if mismatch || order.Succeeded > 1 || !e.Pays() {
		c.review(discrepancy.AmountMismatch, e, order.Reference, func(d *discrepancy.Discrepancy) bool {
			order := c.ledger.OrderOf(e)
			if ended := discrepancy.MismatchEnded(order, rounding); ended || mismatch {
				return c.holdsIf(d, !ended, discrepancy.Mismatch(e, new(c.ledger.Describe(e)), order))
			}
			return false
		})
	}
}

// reviewPayment changes the one watch of an event's payment, which has one name under both of its kinds.
func (c *cycle) reviewPayment(e *event.Event, change func(*discrepancy.Discrepancy)) {
	c.review(discrepancy.UnpaidInShop, e, c.ledger.MoneyOf(e).Name, func(d *discrepancy.Discrepancy) bool {
		change(d)
		return false
	})
}

// reviewUndelivered follows a payment from its first setback, so that one which goes straight through costs nothing.
func (c *cycle) reviewUndelivered(before, e *event.Event) {
	state := e.State()
	policy, watches := c.watchOf()
	if ended := state == event.Delivered || state == event.Ignored || e.Phase == event.PhaseHeldByConfirm; ended {
		// Only an event that a person or a rule has dealt with has such steps.
		if e.OtherSteps == 0 || state == before.State() || before.Phase == "" {
			return
		}
		// followPayment keeps the payment's other notices.
		if followed := watches && e.Phase == event.PhaseDelivered && c.referenceOf(e) != ""; !followed {
			c.reviewPayment(e, func(d *discrepancy.Discrepancy) { d.Forget(e, c.tx.Now) })
		}
		return
	}
	if !watches || !discrepancy.IsSetback(before, e, c.tx.Now) || e.Cleared < event.TaskConfirm && c.env(e, nil).Confirms {
		return
	}
	since := c.tx.Now.Add(cmp.Or(before.PendingSince, c.tx.Clock).Sub(c.tx.Clock))
	reportAt := since.Add(max(StalledAfter+c.endpoint.Delay, policy.PaidWithin))
	c.reviewPayment(e, func(d *discrepancy.Discrepancy) {
		d.AwaitDelivery(e, c.referenceOf(e), c.ledger.MoneyOf(e), since, reportAt)
	})
}

// followPayment watches the order of a payment that the shop was told of or, without told, may have.
func (c *cycle) followPayment(e *event.Event, policy checks.Watch, told bool) {
	if reference := c.referenceOf(e); reference != "" {
		c.reviewPayment(e, func(d *discrepancy.Discrepancy) {
			if told {
				d.Delivered(e)
			}
			d.Follow(e, reference, 0, policy, c.tx.Now)
		})
	}
}

// readAgain looks at a watched payment now, as its money may have gone back, or returned.
func (c *cycle) readAgain(e *event.Event) {
	c.reviewPayment(e, func(d *discrepancy.Discrepancy) {
		if !d.Due.IsZero() || d.State == discrepancy.Watching {
			d.Due = c.tx.Now
		}
	})
}

// followReversal watches for the shop to take back its "paid".
func (c *cycle) followReversal(e *event.Event, policy checks.Watch) {
	if reference := c.ledger.OrderOf(e).Reference; reference != "" {
		c.review(discrepancy.RefundNotInShop, e, reference, func(d *discrepancy.Discrepancy) bool {
			if facts, watches := discrepancy.WatchesRefunds(c.ledger.OrderOf(e), policy); watches {
				d.Follow(e, reference, facts, policy, c.tx.Now)
			} else {
				d.Close()
			}
			return false
		})
	}
}

// referenceOf gives the reference under which the order check looks for an event's order.
func (c *cycle) referenceOf(e *event.Event) string {
	reference := c.ledger.Describe(e).Reference
	if reference == "" && e.Clues != nil && !e.NoOrder {
		return e.Clues.Key() // the shop may yet come to have the order
	} else if reference == "" && e.Found != nil && e.Notice.Amount == nil {
		return e.Found.Reference
	}
	return reference
}

// runReviews reads all of the cycle's discrepancies in one round, and judges them.
func (c *cycle) runReviews() {
	if len(c.reviews) == 0 {
		return
	}
	c.tx.FetchDiscrepancies()
	for _, r := range c.reviews {
		c.saveDiscrepancy(r.Discrepancy, r.judge(r.Discrepancy))
	}
	c.reviews = nil
}

func (c *cycle) saveDiscrepancy(d *discrepancy.Discrepancy, opened bool) {
	c.tx.SaveDiscrepancy(d, opened)
	if d.Kind == discrepancy.UndeliveredPayment {
		return // a person has been told that its event is stalled, held or dead
	}
	// A recovered event that is on its way needs nobody yet.
	if e := c.tx.Event(d.Event); opened && (d.Kind != discrepancy.MissedWebhook || e.State() != event.Pending) {
		c.alertAboutDiscrepancy(d)
	}
}

func (c *cycle) alertAboutDiscrepancy(d *discrepancy.Discrepancy) {
	c.tx.State.Alerted[string(alert.KindDiscrepancy)] = c.tx.Now
	c.alerts = append(c.alerts, alert.Alert{
		Kind: alert.KindDiscrepancy, Endpoint: c.name, EventID: d.Event.String(), Reference: d.Reference,
		Reason: string(d.Kind) + ": " + d.Detail, Count: 1,
	})
}

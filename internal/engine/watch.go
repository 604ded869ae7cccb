package engine

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hookporter/hookporter/internal/checks"
	"github.com/hookporter/hookporter/internal/discrepancy"
	"github.com/hookporter/hookporter/internal/endpoint"
	"github.com/hookporter/hookporter/internal/event"
)

const (
	// A node reads the statuses of one batch of watches at a time, with a few look-ups at once and no slot.
	watchBatch   = 128
	watchLookups = 2
	// watchTime bounds a batch. Its watches are this node's for a little longer, in case it dies.
	watchTime  = 20 * time.Second
	watchClaim = watchTime + 5*time.Second
	// freshStatus is the age up to which the order check's reading counts as "just before" an attempt.
	freshStatus = 2 * time.Second
)

// reading is one watch's look-up.
type reading struct {
	discrepancy.Discrepancy
	askedAt time.Time
	verdict checks.Verdict
}

// mayWatch reports whether this cycle may claim watches.
func (c *cycle) mayWatch() bool { return !c.watching.Load() && len(c.readings) == 0 }

// claimWatches takes the watches that are due, by putting their next reading off.
func (c *cycle) claimWatches() {
	if due := c.tx.State.WatchDue; due.IsZero() || due.After(c.tx.Now) || !c.active() || !c.mayWatch() {
		return
	}
	_, watches := c.watchOf()
	for _, d := range c.tx.DueWatches(watchBatch) {
		switch d.Due = (time.Time{}); {
		case watches:
			d.Due = c.tx.Now.Add(watchClaim)
			c.readings = append(c.readings, &reading{Discrepancy: *d, askedAt: c.tx.Now})
		case d.State == discrepancy.Watching, d.Kind == discrepancy.UndeliveredPayment:
			d.Close() // `paid` has left the config
		}
		c.tx.SaveDiscrepancy(d, false)
	}
}

// launchWatches reads the claimed watches' orders, and hands the results to a later cycle.
func (c *cycle) launchWatches() {
	if len(c.readings) == 0 {
		return
	}
	w, checker, readings := c.worker, c.endpoint.Checker, c.readings
	w.watching.Store(true)
	w.running.Go(func() {
		ctx, cancel := context.WithTimeout(w.open, watchTime)
		defer cancel()
		var lookups errgroup.Group
		lookups.SetLimit(watchLookups)
		for _, r := range readings {
			lookups.Go(func() error {
				r.verdict = readStatus(ctx, checker, r.Reference)
				return nil
			})
		}
		_ = lookups.Wait()
		// If this is not recorded, the claims run out and the orders are read again.
		if w.inCycle(w.open, w.name, nil, func(c *cycle) {
			w.watching.Store(false)
			c.judgeReadings(readings)
		}) != nil {
			w.watching.Store(false)
		}
	})
}

func readStatus(ctx context.Context, checker endpoint.Checker, reference string) checks.Verdict {
	return containCheck(func() checks.Verdict { return checker.Status(ctx, reference) })
}

func (c *cycle) judgeReadings(readings []*reading) {
	policy, watches := c.watchOf()
	if !watches {
		return
	}
	watched := make([]*discrepancy.Discrepancy, len(readings))
	for i, r := range readings {
		watched[i] = c.tx.WantDiscrepancy(r.Kind, r.Name)
	}
	// This cycle's deliveries may have given the shop its time anew.
	c.runReviews()
	c.tx.FetchDiscrepancies()
	var ids []event.ID
	for _, d := range watched {
		ids = append(ids, d.Watch.Notices...)
	}
	c.tx.FetchRecords(c.tx.Events(ids...))

	for i, d := range watched {
		notices := c.loaded(d.Watch.Notices)
		if d.Due.IsZero() || len(notices) == 0 {
			continue
		}
		if d.Kind == discrepancy.UndeliveredPayment && d.Name != discrepancy.Name(discrepancy.UnpaidInShop, notices[0], c.ledger.MoneyOf(notices[0]).Name) {
			c.renameWatch(d, notices)
			continue
		}
		if d.Kind != discrepancy.RefundNotInShop {
			d.Reference = cmp.Or(c.referenceOf(notices[0]), d.Reference)
		}
		if d.Reference != readings[i].Reference { // a later notice has named the payment's real order
			d.Due = c.tx.Now
			c.tx.SaveDiscrepancy(d, false)
			continue
		}
		verdict := readings[i].verdict
		outcome := d.Read(discrepancy.Reading{
			Verdict: verdict, AskedAt: readings[i].askedAt, Now: c.tx.Now, Clock: c.tx.Clock, Policy: policy, Rounding: c.endpoint.Rounding,
			Money: c.ledger.MoneyOf(notices[0]), Order: c.ledger.OrderOf(notices[0]), Notices: notices,
		})
		c.saveDiscrepancy(d, outcome.Opened)
		for _, e := range outcome.Settle {
			c.apply(e, event.PaidInShop{Status: verdict.Order.Status}, nil)
		}
		for _, e := range outcome.Repeat {
			c.apply(e, event.Repeat{}, nil)
		}
	}
}

// renameWatch moves the watch of an undelivered payment to the name that a later notice has given it.
func (c *cycle) renameWatch(d *discrepancy.Discrepancy, notices []*event.Event) {
	watch := d.Watch
	d.Close()
	c.tx.SaveDiscrepancy(d, false)
	for _, e := range notices {
		c.reviewPayment(e, func(renamed *discrepancy.Discrepancy) {
			renamed.AwaitDelivery(e, c.referenceOf(e), c.ledger.MoneyOf(e), watch.From, watch.ReportAt)
		})
	}
}

// hasFreshStatus reports whether the order check's reading still tells how things stand before an attempt.
func (c *cycle) hasFreshStatus(e *event.Event) bool {
	money := c.ledger.MoneyOf(e)
	return !e.MustReadStatus() && c.tx.Now.Sub(e.UnpaidAt) < freshStatus && money.Only && !money.ShopHas
}

// readBefore reads the order's status before an attempt, puts it on disk, and reports whether to send.
func (t *task) readBefore() (send bool) {
	verdict := readStatus(t.worker.open, t.endpoint.Checker, t.reference)
	if t.worker.stopping(t.config) {
		return false
	}
	var unpaid bool
	err := t.worker.inCycle(t.worker.draining, t.worker.name, []event.ID{t.event.ID}, func(c *cycle) {
		e := c.tx.Event(t.event.ID)
		if send = e != nil && e.Node == c.node && e.Claims == t.event.Claims; send {
			money := c.ledger.MoneyOf(e)
			send = c.apply(e, event.StatusRead{Verdict: verdict, OnlyPayment: money.Only, GoneBack: money.GoneBack}, t.endpoint).Run != event.NoTask
			unpaid = e.Doubted || !e.UnpaidAt.IsZero()
		}
	})
	if err != nil {
		return false
	}
	t.wasUnpaid = unpaid
	return send
}

// readAfter gives the order's status if an attempt's outcome is unknown and the order has become paid.
func (t *task) readAfter(r *report) *checks.ShopOrder {
	if !t.wasUnpaid || r.result.Outcome != event.OutcomeInDoubt && !r.result.Crashed {
		return nil
	}
	if order := readStatus(t.worker.draining, t.endpoint.Checker, t.reference).Order; order != nil && order.Paid {
		return order
	}
	return nil
}

// Resolve closes an open discrepancy for an operator. It reports false if that is no longer open under this id.
func (e *Engine) Resolve(ctx context.Context, open *discrepancy.Discrepancy, by string) (bool, error) {
	var resolved bool
	err := e.inCycle(ctx, open.Endpoint, nil, func(c *cycle) {
		d := c.tx.WantDiscrepancy(open.Kind, open.Name)
		c.tx.FetchDiscrepancies()
		if resolved = d.State == discrepancy.Open && d.ID == open.ID; resolved {
			d.Resolve(by)
			c.tx.SaveDiscrepancy(d, false)
		}
	})
	return err == nil && resolved, err
}

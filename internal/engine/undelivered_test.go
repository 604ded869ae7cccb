package engine_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookporter/hookporter/internal/alert"
	"github.com/hookporter/hookporter/internal/checks"
	"github.com/hookporter/hookporter/internal/delivery"
	"github.com/hookporter/hookporter/internal/endpoint"
	"github.com/hookporter/hookporter/internal/engine"
	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/internal/ops"
	"github.com/hookporter/hookporter/internal/store"
	"github.com/hookporter/hookporter/internal/testenv"
	"github.com/hookporter/hookporter/verifier"
)

const (
	undelivered = "undelivered_payment"
	pastStalled = engine.StalledAfter + time.Second
)

func TestUndeliveredPaymentSaysWhatIsTrueOfItsEvent(t *testing.T) {
	fastForward(t, func(t *testing.T, r *rig) {
		shop := r.watch(alertOnly)
		r.set(func(e *endpoint.Endpoint) { e.RetryFor = time.Hour })
		r.shopAlways(fails)
		id := r.send(payment("ORD-1"))
		r.openAfter(time.Minute)
		r.restart()
		r.openAfter(engine.StalledAfter - time.Minute - time.Second)
		d := r.openAfter(2*time.Second, undelivered)[0]
		assert.Equal(t, []any{"ORD-1", id, int64(1000), "NGN"}, []any{d.Reference, d.EventID, *d.Amount, d.Currency})
		assert.Equal(t, "NGN 10.00 was paid for ORD-1, and your shop still says pending. "+
			"The payment is not delivered, and Hookporter keeps trying. The reason: the shop answered 500.", d.Detail)
		says := func(after time.Duration, words string) {
			t.Helper()
			now := r.openAfter(after, undelivered)[0]
			assert.Equal(t, d.ID, now.ID)
			assert.Contains(t, now.Detail, words)
		}

		resume := r.pause()
		says(0, "waits until you resume the endpoint")
		resume()
		r.set(func(e *endpoint.Endpoint) { e.Observe = true })
		says(6*time.Minute, "waits until `observe` is removed")
		r.shopAlways(unreachable)
		shop.set("ORD-1", "cancelled")
		r.set(func(e *endpoint.Endpoint) { e.Observe = false })
		says(5*time.Minute, "your shop says cancelled. The payment is not delivered, and Hookporter keeps trying. The reason: connection refused.")
		says(time.Hour, "has run out of retries")
		r.shopAlways(delivery.Result{Outcome: event.OutcomeRejected, Status: 400, Reason: "the plugin does not know the order"})
		r.act(id, "replay")
		says(time.Second, "is held until you release or discard it. The reason: the plugin does not know the order.")
		assert.Empty(t, r.alerted(alert.KindDiscrepancy))

		r.shopAlways(accepts)
		r.act(id, "release")
		r.openAfter(time.Second)
		assert.NotEqual(t, d.ID, r.openAfter(paidWithin, "unpaid_in_shop")[0].ID)
		assert.Len(t, r.alerted(alert.KindDiscrepancy), 1)
	})
}

// confirming adds a confirm check with one verdict to a shop's orders.
type confirming struct {
	*orders
	verdict checks.Verdict
}

func (c confirming) Confirms(e *verifier.Event) bool { return c.ChecksOrder(e) }

func (c confirming) Confirm(context.Context, checks.Payment) checks.Verdict { return c.verdict }

func TestWhichPaymentsAreUndelivered(t *testing.T) {
	pay := func(r *rig) { r.send(payment("ORD-1")) }
	confirm := func(verdict checks.Verdict) func(*rig, *orders) {
		return func(r *rig, o *orders) {
			r.set(func(e *endpoint.Endpoint) { e.Checker = confirming{o, verdict} })
			pay(r)
		}
	}
	answer := func(result delivery.Result) func(*rig, *orders) {
		return func(r *rig, _ *orders) {
			r.shopAlways(result)
			pay(r)
		}
	}
	// The shop answers 500 unless the case says otherwise. Says is a part of the detail, or empty if none opens.
	for name, test := range map[string]struct {
		play func(*rig, *orders)
		says string
	}{
		"the shop is down":            {answer(unreachable), "keeps trying"},
		"every attempt ends in doubt": {answer(resets), "connection reset"},
		"PHP dies":                    {answer(delivery.Result{Outcome: event.OutcomeRejected, Reason: "fatal error", Crashed: true}), "is held"},
		"no URL leads to the shop":    {answer(delivery.Result{Outcome: event.OutcomeUnrouted, Reason: "no route"}), "no route"},
		"an underpayment":             {func(r *rig, _ *orders) { r.send(another("pi_1", 500)) }, "NGN 5.00 was paid for ORD-1"},
		"an unknown order":            {func(r *rig, _ *orders) { r.send(payment("ORD-9")) }, "your shop has no such order"},
		"no reference":                {func(r *rig, _ *orders) { r.send(under("", another("pi_1", 1000))) }, "with no order reference"},
		"three notices of one payment": {func(r *rig, _ *orders) {
			for range 3 {
				r.send(another("pi_1", 1000))
			}
		}, "keeps trying"},
		"it waits behind another event of its order": {func(r *rig, _ *orders) {
			r.shopAlways(unreachable)
			r.send(notice(verifier.KindPaymentPending, "ORD-1", 1000))
			time.Sleep(time.Second)
			pay(r)
		}, "still says pending"},
		"confirm passes it":     {confirm(checks.Verdict{Outcome: checks.Passed}), "keeps trying"},
		"confirm refutes it":    {confirm(checks.Verdict{Outcome: checks.Hold}), ""},
		"confirm cannot tell":   {confirm(checks.Verdict{Outcome: checks.Unavailable}), ""},
		"confirm finds no sale": {confirm(checks.Verdict{Outcome: checks.Passed, Found: &checks.Found{Unpaid: true}}), ""},
		"the buyer's browser pays the order": {func(r *rig, o *orders) {
			pay(r)
			time.Sleep(time.Minute)
			o.set("ORD-1", "processing")
		}, ""},
		"the look-up fails": {func(r *rig, o *orders) {
			o.setDown(true)
			pay(r)
		}, ""},
		"it is not the shop's": {func(r *rig, _ *orders) {
			r.set(func(e *endpoint.Endpoint) {
				e.Checker = orderChecker(func(checks.Payment) checks.Verdict { return checks.Verdict{Outcome: checks.Passed, NoOrder: true} })
			})
			r.send(under("", another("pi_1", 1000)))
		}, ""},
		"the endpoint is paused": {func(r *rig, _ *orders) {
			pay(r)
			time.Sleep(time.Minute)
			r.pause()
		}, ""},
		"the endpoint has no paid": {func(r *rig, _ *orders) {
			r.set(func(e *endpoint.Endpoint) { e.Watch = nil })
			pay(r)
		}, ""},
		"the shop has accepted another notice of it": {func(r *rig, o *orders) {
			r.shopDoes(o.marksPaid(accepts))
			r.send(another("pi_1", 1000))
			time.Sleep(time.Minute)
			o.set("ORD-1", "cancelled")
			r.shopAlways(fails)
			r.send(another("pi_1", 1000))
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			fastForward(t, func(t *testing.T, r *rig) {
				r.shopAlways(fails)
				test.play(r, r.watch(alertOnly))
				if test.says == "" {
					r.openAfter(2 * pastStalled)
				} else {
					r.openAfter(engine.StalledAfter - time.Second)
					assert.Contains(t, r.openAfter(2*time.Second, undelivered)[0].Detail, test.says)
				}
				time.Sleep(time.Minute)
				assert.Empty(t, r.alerted(alert.KindDiscrepancy))
				assert.Zero(t, r.count(event.Ignored))
			})
		})
	}
}

func TestUndeliveredPaymentWaitsForDelayAndPaidWithin(t *testing.T) {
	for _, test := range []struct{ delay, paidWithin, opens time.Duration }{
		{7 * time.Minute, paidWithin, 17 * time.Minute}, {0, 25 * time.Minute, 25 * time.Minute},
	} {
		t.Run(test.opens.String(), func(t *testing.T) {
			fastForward(t, func(_ *testing.T, r *rig) {
				r.watch(checks.Watch{PaidWithin: test.paidWithin})
				r.set(func(e *endpoint.Endpoint) { e.Delay = test.delay })
				r.shopAlways(fails)
				r.send(payment("ORD-1"))
				r.openAfter(test.opens - time.Second)
				r.openAfter(2*time.Second, undelivered)
			})
		})
	}
}

func TestWhatClosesAnUndeliveredPayment(t *testing.T) {
	// Two notices of an underpayment are held. Each case must close it within its time, and for good.
	for name, test := range map[string]struct {
		end    func(r *rig, o *orders, ids []string)
		within time.Duration
	}{
		"the order is paid": {func(_ *rig, o *orders, _ []string) { o.set("ORD-1", "processing") }, 5 * time.Minute},
		"one notice is delivered": {func(r *rig, o *orders, ids []string) {
			r.shopDoes(o.marksPaid(accepts))
			r.act(ids[1], "release")
		}, time.Second},
		"both are discarded": {func(r *rig, _ *orders, ids []string) {
			r.act(ids[0], "discard")
			assert.Equal(r.t, ids[1], r.openAfter(0, undelivered)[0].EventID)
			r.act(ids[1], "discard")
		}, 0},
		"both are discarded once the endpoint is gone": {func(r *rig, _ *orders, ids []string) {
			r.load()
			r.act(ids[0], "discard")
			r.act(ids[1], "discard")
		}, 0},
		"all of it is refunded": {func(r *rig, _ *orders, _ []string) {
			for i, amount := range []int64{200, 300} {
				r.openAfter(time.Minute, undelivered)
				e := refund(verifier.KindRefundSucceeded, "ORD-1", fmt.Sprint("r", i), amount)
				e.Payment = "pi_1"
				r.send(e)
			}
		}, time.Second},
		"an operator resolves it": {func(r *rig, _ *orders, ids []string) {
			r.resolve(r.discrepancies()[0])
			r.shopAlways(fails)
			r.act(ids[0], "release")
		}, 0},
		"paid leaves the config": {func(r *rig, _ *orders, _ []string) { r.set(func(e *endpoint.Endpoint) { e.Watch = nil }) }, 5 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			fastForward(t, func(_ *testing.T, r *rig) {
				shop := r.watch(alertOnly)
				ids := []string{r.send(another("pi_1", 500)), r.send(another("pi_1", 500))}
				r.openAfter(pastStalled, undelivered)
				test.end(r, shop, ids)
				r.openAfter(test.within)
				r.openAfter(2 * pastStalled)
			})
		})
	}
}

func TestRecoveredPaymentIsOnlyAMissedWebhook(t *testing.T) {
	fastForward(t, func(_ *testing.T, r *rig) {
		r.watch(alertOnly)
		r.shopAlways(resets)
		a := r.arrival(payment("ORD-1"))
		a.Notices[0].Source = event.SourceReconcile
		r.accept(a)
		r.openAfter(2*pastStalled, "missed_webhook")
	})
}

func TestOutageOfManyPaymentsSendsNoAlertForEach(t *testing.T) {
	fastForward(t, func(t *testing.T, r *rig) {
		const n = ops.MaxLimit + 1
		shop := r.watch(alertOnly)
		r.shopAlways(unreachable)
		for i := range n {
			shop.set(fmt.Sprint("ORD-", i), "pending")
			r.send(payment(fmt.Sprint("ORD-", i)))
		}
		time.Sleep(pastStalled + time.Minute)
		page, err := r.Discrepancies(t.Context(), ops.DiscrepancyFilter{Kind: undelivered, Limit: ops.MaxLimit})
		require.NoError(t, err)
		assert.Len(t, page.Discrepancies, ops.MaxLimit)
		page, err = r.Discrepancies(t.Context(), ops.DiscrepancyFilter{Kind: undelivered, Cursor: page.Next})
		require.NoError(t, err)
		require.Len(t, page.Discrepancies, 1)
		orders, err := r.Orders(t.Context(), page.Discrepancies[0].Reference, "")
		require.NoError(t, err)
		assert.Equal(t, page.Discrepancies, orders[0].Discrepancies, "an order shows its own, however many are newer")

		r.shopDoes(shop.marksPaid(accepts))
		r.openAfter(time.Minute)
		assert.Empty(t, r.alerted(alert.KindDiscrepancy))
		assert.Len(t, r.alerted(alert.KindStalled), 1)
	})
}

func TestSeveralNodesOpenOneUndeliveredPayment(t *testing.T) {
	t.Parallel()
	a := newRig(t, store.Config{Postgres: testenv.Postgres(t)})
	shop := a.watch(alertOnly)
	b := newRig(t, a.config)
	b.shop, b.endpoint = a, a.endpoint
	b.load(a.endpoint)
	first := a.await(a.send(known(another("pi_1", 500), "first")), event.Held).ID
	b.await(b.send(known(another("pi_1", 500), "second")), event.Held)
	a.stop()

	a.config.ClockSkew.Add(int64(pastStalled))
	b.send(other("wakes the endpoint", "ORD-2"))
	testenv.WaitFor(t, "the discrepancy", func() bool { return len(b.discrepancies()) > 0 })
	assert.Equal(t, first, b.openAfter(0, undelivered)[0].EventID)

	a.start()
	a.shopDoes(shop.marksPaid(accepts))
	a.act(first, "release")
	testenv.WaitFor(t, "it to close", func() bool { return len(b.discrepancies()) == 0 })
}

func TestPaymentThatGoesStraightThroughIsNotLookedUpBeforeItsDelivery(t *testing.T) {
	t.Parallel()
	trips := func(watch *checks.Watch) []int {
		r := newRig(t, store.Config{Postgres: testenv.Postgres(t)})
		r.watch(alertOnly)
		r.set(func(e *endpoint.Endpoint) { e.Watch = watch })
		s := r.stepper()
		return []int{s.cycle(r.arrival(payment("ORD-1"))).Trips(), s.cycle().Trips()}
	}
	assert.Equal(t, trips(nil), trips(&alertOnly), "its arrival, and the end of its check")
}

func TestPaymentIsUndeliveredAgainWhenItsRefundFails(t *testing.T) {
	for _, refundedAfter := range []time.Duration{0, pastStalled} {
		t.Run(refundedAfter.String(), func(t *testing.T) {
			fastForward(t, func(_ *testing.T, r *rig) {
				r.watch(alertOnly)
				r.send(another("pi_1", 500))
				time.Sleep(refundedAfter)
				e := refund(verifier.KindRefundSucceeded, "ORD-1", "r", 500)
				e.Payment, e.Time = "pi_1", time.Now()
				r.send(e)
				r.openAfter(2 * pastStalled)
				e = refund(verifier.KindRefundFailed, "ORD-1", "r", 500)
				e.Payment, e.Time, e.Stage = "pi_1", time.Now(), verifier.StageBounced
				r.send(e)
				r.openAfter(time.Second, undelivered)
			})
		})
	}
}

func TestUndeliveredPaymentStaysReportedUnderANewName(t *testing.T) {
	fastForward(t, func(_ *testing.T, r *rig) {
		r.watch(alertOnly)
		r.send(another("in_1", 500))
		r.openAfter(pastStalled, undelivered)
		renames := notice(verifier.KindOther, "ORD-1", 0)
		renames.Payment, renames.Alias = "pi_1", "in_1"
		r.send(renames)
		r.openAfter(pastStalled, undelivered)
	})
}

func TestReleaseOfOneNoticeSettlesThePaymentsOtherDoubts(t *testing.T) {
	fastForward(t, func(t *testing.T, r *rig) {
		shop := r.watch(alertOnly)
		shop.set("ORD-1", "pending")
		r.shopAlways(delivery.Result{Outcome: event.OutcomeRejected, Reason: "fatal error", Crashed: true})
		r.send(another("pi_1", 1000))
		second := r.send(another("pi_1", 1000))
		r.openAfter(pastStalled, undelivered)
		r.shopDoes(shop.marksPaid(accepts))
		r.act(second, "release")
		r.openAfter(time.Minute)
		assert.EqualValues(t, 2, r.count(event.Delivered))
	})
}

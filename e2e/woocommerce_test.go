package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookporter/hookporter/hooktest"
	"github.com/hookporter/hookporter/internal/ops"
	"github.com/hookporter/hookporter/internal/testenv"
)

var wooURLs = map[string]string{
	"paystack": "/wc-api/Tbz_WC_Paystack_Webhook/", "flutterwave": "/wc-api/Flw_WC_Payment_Webhook/", "stripe": "/?wc-api=wc_stripe",
}

// wooShop is a gateway before a shop that gives the answers of WooCommerce's plugins.
type wooShop struct {
	*testenv.Caddy
	*recordingShop
	t *testing.T
}

func startWooShop(t *testing.T, db *testenv.WooDatabase) *wooShop {
	shop := newRecordingShop(t)
	directives := []string{shop.Upstream}
	for provider, url := range wooURLs {
		directives = append(directives, endpoint(url, provider, fastRetries, "confirm off",
			block(fmt.Sprintf("order woocommerce %q", db.DSN), "table_prefix "+db.Prefix, "paid_within 300ms")))
	}
	return &wooShop{testenv.StartCaddy(t, site(directives...), nil), shop, t}
}

func (s *wooShop) tell(provider, event string, p hooktest.Payment, overrides ...string) string {
	s.t.Helper()
	notice, err := senderOf(s.t, provider).Notice(event, p, overrides...)
	require.NoError(s.t, err)
	return sendNew(s.t, notice, s.URL+wooURLs[provider])
}

// awaitDiscrepancy waits until an order has one of a kind, or with open false has none.
func (s *wooShop) awaitDiscrepancy(kind, reference string, open bool) (detail string) {
	s.t.Helper()
	testenv.WaitFor(s.t, fmt.Sprintf("%s of %s to be open: %t", kind, reference, open), func() bool {
		var page ops.DiscrepancyPage
		require.Equal(s.t, http.StatusOK, s.Get("/hookporter/discrepancies?kind="+kind, &page))
		for _, d := range page.Discrepancies {
			if d.Reference == reference {
				detail = d.Detail
				return open
			}
		}
		return !open
	})
	return detail
}

func TestWooCommerce(t *testing.T) {
	t.Parallel()
	testenv.EachWooStorage(t, func(t *testing.T, db *testenv.WooDatabase) {
		s, id := startWooShop(t, db), 0
		// Each case has an order of its own, for NGN 100, and a payment with the reference that its plugin would make.
		run := func(name, format string, answer http.HandlerFunc, test func(t *testing.T, order string, p hooktest.Payment)) {
			t.Run(name, func(t *testing.T) {
				id, s.t = id+10, t
				db.Add(id, "shop_order", "100", "NGN")
				s.AnswerWith(answer)
				test(t, strconv.Itoa(id), hooktest.Payment{
					Reference: fmt.Sprintf(format, id), Transaction: strconv.Itoa(7000 + id), Amount: 10000, Currency: "NGN",
				})
			})
		}
		const paystack, flutterwave = "%d_1799060814", "WOOC_%d_1799060816"
		empty, minusOne := answering(200, ""), answering(200, "-1")

		for name, answer := range map[string]http.HandlerFunc{
			"WooCommerce is away": answering(200, "<!DOCTYPE html><html><body>Shop</body></html>"), "Paystack's API is away": minusOne,
		} {
			run(name, paystack, answer, func(t *testing.T, order string, p hooktest.Payment) {
				event := s.tell("paystack", "charge.success", p)
				awaitAttempts(t, s.Caddy, event, 7)
				s.AnswerWith(empty)
				assert.Equal(t, order, awaitState(t, s.Caddy, event, "delivered").Reference)
			})
		}

		run("the Paystack plugin has another key, or another reference", paystack, empty, func(t *testing.T, order string, p hooktest.Payment) {
			event := s.tell("paystack", "charge.success", p)
			assert.Contains(t, s.awaitDiscrepancy("unpaid_in_shop", order, true), "still says pending")
			assert.Len(t, s.AttemptsOf(event), 1)
			db.SetStatus(id, "processing")
			s.awaitDiscrepancy("unpaid_in_shop", order, false)
		})

		run("the Flutterwave plugin says 201 and does nothing", flutterwave, answering(201, `{"status":"success"}`), func(t *testing.T, order string, p hooktest.Payment) {
			event := s.tell("flutterwave", "charge.completed", p)
			s.awaitDiscrepancy("unpaid_in_shop", order, true)
			assert.Len(t, s.AttemptsOf(event), 3)
		})

		run("paid after the order was cancelled", flutterwave, answering(201, `{"status":"error"}`), func(t *testing.T, order string, p hooktest.Payment) {
			db.SetStatus(id, "cancelled")
			event := s.tell("flutterwave", "charge.completed", p)
			assert.Contains(t, s.awaitDiscrepancy("unpaid_in_shop", order, true), "says cancelled")
			assert.Len(t, s.AttemptsOf(event), 1)
		})

		run("an unknown order at Flutterwave", "WOOC_9%d_1799060816", answering(500, "<!DOCTYPE html>"), func(t *testing.T, _ string, p hooktest.Payment) {
			assert.Contains(t, awaitState(t, s.Caddy, s.tell("flutterwave", "charge.completed", p), "held").Reason, "does not know the order")
		})

		run("a payment link whose reference is an order's id", "%d", minusOne, func(t *testing.T, _ string, p hooktest.Payment) {
			assert.Empty(t, awaitState(t, s.Caddy, s.tell("paystack", "charge.success", p), "delivered").Reference)
		})

		run("refunds that the shop has not recorded", paystack, empty, func(t *testing.T, order string, p hooktest.Payment) {
			db.SetStatus(id, "processing")
			awaitState(t, s.Caddy, s.tell("paystack", "charge.success", p), "delivered")
			s.AnswerWith(minusOne)
			db.AddRefund(id+1, id, "25")
			p.Amount = 3500
			awaitState(t, s.Caddy, s.tell("paystack", "refund.processed", p), "delivered")
			assert.Equal(t, "NGN 35.00 of "+order+" has gone back to the buyer, and your shop has recorded refunds of NGN 25.00.",
				s.awaitDiscrepancy("refund_not_in_shop", order, true))
			db.AddRefund(id+2, id, "10")
			s.awaitDiscrepancy("refund_not_in_shop", order, false)
		})

		run("Stripe's order_id is another order's id", "%d", empty, func(t *testing.T, order string, p hooktest.Payment) {
			p.Reference, p.Transaction = "10", "pi_display"
			db.AddMeta(id, "_stripe_intent_id", p.Transaction)
			assert.Equal(t, order, awaitState(t, s.Caddy, s.tell("stripe", "payment_intent.succeeded", p), "delivered").Reference)
			s.awaitDiscrepancy("unpaid_in_shop", order, true)
			assert.Len(t, listEvents(t, s.Caddy, "reference="+order), 1)
		})

		run("an Adaptive Pricing session has no order id", "%d", empty, func(t *testing.T, order string, p hooktest.Payment) {
			p.Transaction = "pi_adaptive"
			db.AddMeta(id, "_stripe_checkout_session_id", "cs_test_adaptive")
			metadata := `data.object.metadata={"site_url":"` + testenv.WooSite + `"}`
			intent := s.tell("stripe", "payment_intent.succeeded", p, metadata)
			s.awaitDiscrepancy("unpaid_in_shop", "pi_adaptive", true)
			s.tell("stripe", "checkout.session.async_payment_succeeded", p, metadata, "data.object.id=cs_test_adaptive", "data.object.client_reference_id=null")
			s.awaitDiscrepancy("unpaid_in_shop", order, true)
			db.SetStatus(id, "processing")
			s.awaitDiscrepancy("unpaid_in_shop", order, false)
			assert.Equal(t, order, eventDetail(t, s.Caddy, intent).Reference)
		})
	})
}

func TestWooCommerceUnderObserve(t *testing.T) {
	t.Parallel()
	testenv.EachWooStorage(t, func(t *testing.T, db *testenv.WooDatabase) {
		shop := newRecordingShop(t)
		observing := func(provider string) string {
			return endpoint(wooURLs[provider], provider, "observe", "confirm off",
				block(fmt.Sprintf("order woocommerce %q", db.DSN), "table_prefix "+db.Prefix, "paid_within 300ms"))
		}
		s := &wooShop{testenv.StartCaddy(t, site(shop.Upstream, observing("stripe"), observing("flutterwave")), nil), shop, t}
		pass := func(sender *hooktest.Sender, provider, event string, p hooktest.Payment, status int) {
			shop.AnswerWith(answering(status, ""))
			notice, err := sender.Notice(event, p)
			require.NoError(t, err)
			answer, err := notice.Send(t.Context(), s.URL+wooURLs[provider])
			require.NoError(t, err)
			require.Equal(t, status, answer.Status)
		}

		db.Add(17, "shop_order", "100", "USD", "_stripe_intent_id", "pi_short")
		short := hooktest.Payment{Reference: "17", Transaction: "pi_short", Amount: 5000, Currency: "USD"}
		pass(senderOf(t, "stripe", "whsec_wrong"), "stripe", "payment_intent.succeeded", short, 204)
		for _, event := range []string{"charge.succeeded", "payment_intent.succeeded"} {
			pass(senderOf(t, "stripe"), "stripe", event, short, 200)
			awaitWould(t, s.Caddy, "type="+event, "held")
		}
		s.awaitDiscrepancy("amount_mismatch", "17", true)
		status := operate(t, s.Caddy, "status")
		assert.Contains(t, status, "it would have refused 1 forgery and held 1 underpayment.")
		assert.NotContains(t, status, "answered a 2xx")

		pass(senderOf(t, "flutterwave"), "flutterwave", "charge.completed", hooktest.Payment{Reference: "WOOC_99_1799060816"}, 500)
		assert.Contains(t, s.awaitDiscrepancy("unpaid_in_shop", "99", true), "has no such order")
	})
}

func TestWooCommercePresetsSetTheReference(t *testing.T) {
	t.Parallel()
	shop := newRecordingShop(t)
	c := testenv.StartCaddy(t, site(shop.Upstream,
		endpoint(wooURLs["paystack"], "paystack"), endpoint(wooURLs["flutterwave"], "flutterwave", "confirm off", "reference data.tx_ref"),
	), nil)
	s := &wooShop{c, shop, t}
	for _, tc := range [][4]string{
		{"paystack", "charge.success", "17_1799060814", "17"},
		{"paystack", "refund.processed", "17_1799060814", "17"},
		{"paystack", "charge.success", "T482910375", "T482910375"},
		{"flutterwave", "charge.completed", "WOOC_17_1799060816", "WOOC_17_1799060816"},
	} {
		event := s.tell(tc[0], tc[1], hooktest.Payment{Reference: tc[2]})
		assert.Equal(t, tc[3], shop.Await(event).Header.Get("Hookporter-Reference"))
	}
}

func TestWooCommerceStripeGetsALateRefund(t *testing.T) {
	t.Parallel()
	shop := newRecordingShop(t)
	s := &wooShop{testenv.StartCaddy(t, site(shop.Upstream, endpoint(wooURLs["stripe"], "stripe")), nil), shop, t}
	p := hooktest.Payment{Transaction: "pi_refunded", Amount: 10000}
	awaitState(t, s.Caddy, s.tell("stripe", "payment_intent.succeeded", p), "delivered")
	awaitState(t, s.Caddy, s.tell("stripe", "charge.refunded", p, "data.object.amount_refunded=3500", "created=1799060900"), "delivered")
	awaitState(t, s.Caddy, s.tell("stripe", "charge.refunded", p, "data.object.amount_refunded=1000", "created=1799060800", "id=evt_late"), "delivered")
}

func TestWooCommerceStripePaymentWhoseWebhookNeverCame(t *testing.T) {
	t.Parallel()
	testenv.EachWooStorage(t, func(t *testing.T, db *testenv.WooDatabase) {
		api, shop, sender := &hooktest.API{Key: "sk_test_api"}, newRecordingShop(t), senderOf(t, "stripe")
		sender.API = api
		c := testenv.StartCaddy(t, site(shop.Upstream, endpoint(wooURLs["stripe"], "stripe",
			block(fmt.Sprintf("order woocommerce %q", db.DSN), "table_prefix "+db.Prefix),
			block("reconcile", "api_key "+api.Key, "url http://"+serveOnLoopback(t, api), "every 200ms", "grace 0s", "types payment_intent.succeeded"),
		)), nil)
		for i, tc := range [][2]string{{"pending", "delivered"}, {"processing", "ignored"}, {"cancelled", "held"}} {
			id, intent := 17+i, "pi_"+tc[0]
			db.Add(id, "shop_order", "100", "USD", "_stripe_intent_id", intent)
			db.SetStatus(id, tc[0])
			notice, err := sender.Notice("payment_intent.succeeded", hooktest.Payment{Reference: "LG-5124", Transaction: intent, Amount: 10000, Currency: "USD"})
			require.NoError(t, err)
			require.NoError(t, notice.Announce(t.Context()))
			testenv.WaitFor(t, fmt.Sprintf("the payment of order %d to be %s", id, tc[1]), func() bool {
				return len(listEvents(t, c, fmt.Sprintf("reference=%d&state=%s", id, tc[1]))) == 1
			})
		}
		assert.Len(t, shop.Requests(), 1)
	})
}

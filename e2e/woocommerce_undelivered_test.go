package e2e

import (
	"database/sql"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookporter/hookporter/hooktest"
	"github.com/hookporter/hookporter/internal/engine"
	"github.com/hookporter/hookporter/internal/testenv"
)

// restartLater restarts Caddy with its endpoints' queue time moved on, as no setting shortens the wait for `stalled`.
func restartLater(t *testing.T, c *testenv.Caddy, store string, by time.Duration) {
	c.Stop()
	db, err := sql.Open("sqlite", store)
	require.NoError(t, err)
	_, err = db.Exec(`UPDATE hookporter_endpoints SET state = CAST(json_set(CAST(state AS TEXT), '$.clock_offset', ?) AS BLOB)`, int64(by))
	require.NoError(t, err)
	require.NoError(t, db.Close())
	c.Restart()
}

func TestWooCommercePaymentsThatNeverGetToTheShop(t *testing.T) {
	t.Parallel()
	const paystack, flutterwave = "%d_1799060814", "WOOC_%d_1799060816"
	const pending = "and your shop still says pending."
	paid := map[string]string{"paystack": "charge.success", "flutterwave": "charge.completed", "stripe": "payment_intent.succeeded"}
	rows := []struct {
		name, provider, reference string
		amount                    int64
		// answer is nil for a proxy that leads back to Hookporter.
		answer              http.HandlerFunc
		state, shop, reason string
	}{
		{"a proxy leads back to Hookporter", "paystack", paystack, 10000, nil, "pending", pending, "came back to Hookporter"},
		{"the Stripe plugin has another key", "stripe", "%d", 10000, answering(204, ""), "pending", pending, "refused the signature"},
		{"the Flutterwave plugin has another key", "flutterwave", flutterwave, 10000, answering(401, `{"status":"error"}`), "pending", pending, "answered 401"},
		{"Paystack's API stays away", "paystack", paystack, 10000, answering(200, "-1"), "pending", pending, "could not reach Paystack"},
		{"an unknown order at Flutterwave", "flutterwave", "WOOC_9%d_1799060816", 10000, answering(500, ""), "held", "has no such order", "does not know the order"},
		{"an underpayment at Stripe", "stripe", "%d", 5000, answering(200, ""), "held", pending, "underpaid"},
	}
	testenv.EachWooStorage(t, func(t *testing.T, db *testenv.WooDatabase) {
		for i, row := range rows {
			t.Run(row.name, func(t *testing.T) {
				id := 10 + i
				p := hooktest.Payment{Reference: fmt.Sprintf(row.reference, id), Transaction: strconv.Itoa(7000 + id), Amount: row.amount, Currency: "NGN"}
				if row.provider == "stripe" {
					p.Transaction = "pi_" + p.Transaction
				}
				db.Add(id, "shop_order", "100", "NGN", "_stripe_intent_id", p.Transaction)

				var gateway atomic.Pointer[url.URL]
				var shop http.Handler = row.answer
				if row.answer == nil {
					shop = &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(gateway.Load()) }}
				}
				store := filepath.Join(t.TempDir(), "events.db")
				c := testenv.StartCaddy(t, globalOptions("store sqlite "+store)+site("reverse_proxy "+serveOnLoopback(t, shop),
					endpoint(wooURLs[row.provider], row.provider, fastRetries, "confirm off",
						block(fmt.Sprintf("order woocommerce %q", db.DSN), "table_prefix "+db.Prefix))), nil)
				own, err := url.Parse(c.URL)
				require.NoError(t, err)
				gateway.Store(own)

				s := &wooShop{Caddy: c, t: t}
				event := s.tell(row.provider, paid[row.provider], p)
				if row.state == "pending" {
					awaitAttempts(t, c, event, 2)
				}
				order := awaitState(t, c, event, row.state).Reference
				assert.Contains(t, operate(t, c, "discrepancies"), "No discrepancy is open.")

				restartLater(t, c, store, engine.StalledAfter)
				detail := s.awaitDiscrepancy("undelivered_payment", order, true)
				assert.Regexp(t, fmt.Sprintf(`^NGN %d\.00 was paid for %s .*%s.*%s`, row.amount/100, order, row.shop, row.reason), detail)
				assert.Contains(t, operate(t, c, "order", order), detail)

				if row.state == "held" {
					operate(t, c, "discard", event)
				} else {
					db.SetStatus(id, "processing")
					restartLater(t, c, store, 2*engine.StalledAfter)
				}
				s.awaitDiscrepancy("undelivered_payment", order, false)
			})
		}
	})
}

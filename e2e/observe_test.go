package e2e

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookporter/hookporter/hooktest"
	"github.com/hookporter/hookporter/internal/ops"
	"github.com/hookporter/hookporter/internal/testenv"
)

// passOn sends a notice to an endpoint that observes, which must give the shop's own status.
func passOn(t testing.TB, notice *hooktest.Notice, c *testenv.Caddy, status int) {
	t.Helper()
	answer, err := notice.Send(t.Context(), c.URL+"/hook")
	require.NoError(t, err)
	require.Equal(t, status, answer.Status, answer.Body)
}

// awaitWould waits for the one event of a reference and type to have a `would`.
func awaitWould(t testing.TB, c *testenv.Caddy, query, would string) (found ops.Event) {
	t.Helper()
	testenv.WaitFor(t, "the event of "+query+" to say "+would, func() bool {
		events := listEvents(t, c, query)
		require.LessOrEqual(t, len(events), 1)
		if len(events) == 1 {
			found = events[0]
		}
		return found.Would == would
	})
	return found
}

func paystackNotice(t testing.TB, event string, p hooktest.Payment) *hooktest.Notice {
	t.Helper()
	notice, err := senderOf(t, "paystack").Notice(event, p)
	require.NoError(t, err)
	return notice
}

// exchange writes a request as it is, and gives the answer without what differs from one to the next.
func exchange(t testing.TB, c *testenv.Caddy, request string) string {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(c.URL, "http://"))
	require.NoError(t, err)
	defer conn.Close()
	go func() { _, _ = io.WriteString(conn, request) }()
	method, _, _ := strings.Cut(request, " ")
	answer, err := http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: method})
	if err != nil {
		return "no answer"
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	answer.Header.Del("Date")
	return fmt.Sprint(answer.Status, answer.Header, answer.TransferEncoding, string(body), err, answer.Trailer)
}

func TestObservingSiteCannotBeToldFromOneWithoutAGateway(t *testing.T) {
	t.Parallel()
	shop := newRecordingShop(t)
	start := func(options string, endpoints ...string) *testenv.Caddy {
		c := testenv.NewCaddy(t, nil)
		c.Start(options + block(strings.Replace(c.URL, "127.0.0.1", "", 1), append(endpoints, block("handle_errors", "respond {err.status_code} 418"),
			block("request_body /capped", "max_size 100"), "reverse_proxy /down "+testenv.FreeAddr(t), shop.Upstream)...))
		return c
	}
	var endpoints []string
	for _, name := range []string{"hook", "capped", "down"} {
		endpoints = append(endpoints, endpoint("/"+name, "paystack", "name "+name, "observe", "max_body 100KB", "ignore charge.*"))
	}
	plain, observing := start(""), start("", endpoints...)
	storeDown := start(globalOptions("store postgres postgres://"+testenv.FreeAddr(t)+"/events"), endpoints...)
	hanging, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer hanging.Close()
	storeHangs := start(globalOptions("store postgres postgres://"+hanging.Addr().String()+"/events"), endpoints...)

	signed, err := newCharge(t).Sign("http://shop.example/hook", time.Now())
	require.NoError(t, err)
	head := func(line string) string {
		return line + " HTTP/1.1\r\nHost: shop.example\r\nHookporter-Id: 7\r\nX-Paystack-Signature: " + signed.Header.Get("X-Paystack-Signature") + "\r\n"
	}
	sized := func(line, body string) string {
		return fmt.Sprintf("%sContent-Length: %d\r\n\r\n%s", head(line), len(body), body)
	}
	chunked := func(body string) string {
		return fmt.Sprintf("%sTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", head("POST /hook"), len(body), body)
	}
	genuine, large := string(signed.Body), strings.Repeat("0123456789", 30_000)
	requests := []string{
		sized("POST /hook?a=%2f", genuine), chunked(genuine), sized("POST /hook", genuine+" "), sized("POST /hook", "\x00{"), sized("POST /hook", ""),
		sized("POST /hook", large), chunked(large), chunked(large[:90_000]), sized("PUT /hook", genuine), head("GET /hook") + "\r\n", head("HEAD /hook") + "\r\n",
		sized("POST /down", genuine), sized("POST /capped", genuine),
	}
	answers := []http.HandlerFunc{
		answering(http.StatusOK, "ok", "Set-Cookie", "a=b"), answering(http.StatusInternalServerError, large, "Content-Length", fmt.Sprint(len(large))),
		answering(http.StatusFound, "", "Location", "/login"), func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	}
	for _, answer := range answers {
		shop.AnswerWith(answer)
		for _, request := range requests {
			var outcomes []string
			for _, c := range []*testenv.Caddy{plain, observing, storeDown, storeHangs} {
				before := len(shop.Requests())
				outcome := exchange(t, c, request)
				// Whether the start of a body that Caddy cuts short gets to the shop is a race.
				for _, got := range shop.Requests()[before:] {
					if got.URL.Path != "/capped" {
						outcome += fmt.Sprint(got.Method, got.RequestURI, got.Header, got.TransferEncoding, got.Body)
					}
				}
				outcomes = append(outcomes, outcome)
			}
			assert.Len(t, slices.Compact(outcomes), 1, "%.120q", request)
		}
	}
	assert.Len(t, listEvents(t, observing, "endpoint=hook"), 1)
	awaitLog(t, storeDown, "still pass to the shop")
}

func TestObserveRecordsWhatItWouldHaveDoneAndThenEnforces(t *testing.T) {
	t.Parallel()
	for name, store := range map[string]func() string{"sqlite": func() string { return "" }, "postgres": func() string { return "store postgres " + testenv.Postgres(t) }} {
		t.Run(name, func(t *testing.T) { observeAndThenEnforce(t, store()) })
	}
}

func observeAndThenEnforce(t *testing.T, store string) {
	shop, orders, chat := newRecordingShop(t), newOrderBook(t), newRecordingShop(t)
	config := func(observe string) string {
		return globalOptions(store, "alert http://"+chat.Addr) + site(endpoint("/hook", "paystack", observe, "ignore transfer.*", orders.setting(), fastRetries), shop.Upstream,
			"hookporter_console /console", block("basic_auth /console/*", ownerAccount))
	}
	c, sender := testenv.StartCaddy(t, config("observe"), nil), senderOf(t, "paystack")

	accepted := orders.pay(t, sender, "accepted")
	for range 3 {
		passOn(t, accepted, c, 200)
	}
	orders.statuses.Store("short", "pending")
	passOn(t, paystackNotice(t, "charge.success", hooktest.Payment{Reference: "short", Amount: 100}), c, 200)
	passOn(t, noticeOf(t, sender, "transfer.success"), c, 200)
	refund := hooktest.Payment{Reference: "refunded", Amount: orderTotal, Seed: 7}
	orders.statuses.Store("refunded", "pending")
	for _, event := range []string{"refund.processed", "charge.success", "refund.pending"} {
		passOn(t, paystackNotice(t, event, refund), c, 200)
	}
	shop.AnswerWith(answering(http.StatusUnauthorized, ""))
	for range 2 {
		passOn(t, noticeOf(t, senderOf(t, "paystack", "sk_test_other"), "charge.success"), c, 401)
	}
	refused, retried, crashed := orders.pay(t, sender, "refused"), orders.pay(t, sender, "retried"), orders.pay(t, sender, "crashed")
	orders.statuses.Store("refused-short", "pending")
	refusedShort := paystackNotice(t, "charge.success", hooktest.Payment{Reference: "refused-short", Amount: 100})
	for _, notice := range []*hooktest.Notice{refused, refused, retried, refusedShort} {
		passOn(t, notice, c, 401)
	}
	shop.AnswerWith(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		page := gzip.NewWriter(w)
		_, _ = io.WriteString(page, "PHP Parse error: syntax error in /shop.php on line 3")
		_ = page.Close()
	})
	passOn(t, crashed, c, 200)
	shop.AnswerWith(answering(http.StatusOK, ""))
	passOn(t, retried, c, 200)

	ids := map[string]string{}
	for query, want := range map[string][3]string{
		"reference=accepted": {"delivered", "dropped", "2 more"}, "reference=short": {"delivered", "held", "underpaid"},
		"type=transfer.success": {"delivered", "filtered", "ignore matches"}, "type=refund.processed": {"delivered", "delivered", ""},
		"reference=refunded&type=charge.success": {"delivered", "reordered", "would have waited"}, "type=refund.pending": {"delivered", "superseded", "later stage"},
		"reference=refused": {"ignored", "retried", "401"}, "reference=retried": {"delivered", "retried", "401"},
		"reference=crashed": {"ignored", "retried", "parse error"}, "reference=refused-short": {"ignored", "held", "underpaid"},
	} {
		e := awaitWould(t, c, query, want[1])
		assert.Equal(t, want[0], e.State, query)
		assert.Contains(t, e.WouldReason, want[2], query)
		ids[query] = e.ID
	}
	replay := c.Run("hookporter", "replay", ids["reference=refused"])
	assert.Equal(t, 1, replay.ExitCode)
	assert.Contains(t, replay.Stdout+replay.Stderr, "`observe`")
	var order ops.Order
	c.Get("/hookporter/orders/accepted", &order)
	assert.EqualValues(t, orderTotal, order.Paid)
	c.Restart()
	const summary = "In the last seven days it would have dropped 2 duplicates, refused 2 forgeries, held 2 underpayments, filtered 1 event, " +
		"ignored 1 superseded event, reordered 1 late payment and retried 3 events that the shop did not accept."
	assert.Equal(t, summary, observedStatus(t, c).Observed.Summary)
	assert.Contains(t, c.Run("hookporter", "status").Stdout, summary)
	assert.Contains(t, browse(t, http.MethodGet, c.URL+"/console/", "Authorization", ownerLogin).Body, summary)
	assert.Contains(t, browse(t, http.MethodGet, c.URL+"/console/events/"+ids["reference=short"], "Authorization", ownerLogin).Body, "Without observe")

	passed := len(shop.Requests())
	assert.Equal(t, 16, passed)
	c.Reload(config(""))
	assert.Equal(t, receipt{"duplicate", ids["reference=accepted"]}, send(t, accepted, c.URL+"/hook"))
	assert.Equal(t, "duplicate", send(t, retried, c.URL+"/hook").Status)
	awaitState(t, c, sendNew(t, paystackNotice(t, "refund.processing", refund), c.URL+"/hook"), "ignored")
	awaitState(t, c, sendNew(t, refused, c.URL+"/hook"), "delivered")
	assert.Len(t, shop.Requests(), passed+1)
	assert.Empty(t, listEvents(t, c, "state=pending"))
	assert.Equal(t, "unaccepted", eventDetail(t, c, ids["reference=crashed"]).Phase)

	held := sendNew(t, refusedShort, c.URL+"/hook")
	awaitState(t, c, held, "held")
	isHeld := func(r shopRequest) bool { return strings.Contains(r.Body, `"kind":"held"`) }
	testenv.WaitFor(t, "the first alert about a held event", func() bool { return slices.ContainsFunc(chat.Requests(), isHeld) })
	assert.Contains(t, chat.Requests()[slices.IndexFunc(chat.Requests(), isHeld)].Body, `"event_id":"`+held)
}

func TestObserveSendsNoBacklogRepeatOrRecoveredEventAndStillFindsDiscrepancies(t *testing.T) {
	t.Parallel()
	api, shop, orders := &hooktest.API{Key: testenv.PaystackSecret}, newRecordingShop(t), newOrderBook(t)
	polling := block("reconcile", "url http://"+serveOnLoopback(t, api), "every 200ms", "grace 0s", "recovered deliver")
	config := func(observe string) string {
		return site(endpoint("/hook", "paystack", observe, orders.setting("paid_within 300ms", "unpaid retry"), polling), shop.Upstream)
	}
	c, sender := testenv.StartCaddy(t, config(""), nil), senderOf(t, "paystack")
	require.Equal(t, http.StatusOK, c.Post("/hookporter/endpoints/paystack/pause", nil, nil))
	resent := noticeOf(t, sender, "transfer.failed")
	backlog, overtaken := sendNew(t, noticeOf(t, sender, "transfer.success"), c.URL+"/hook"), sendNew(t, resent, c.URL+"/hook")
	c.Reload(config("observe"))
	require.Equal(t, http.StatusOK, c.Post("/hookporter/endpoints/paystack/resume", nil, nil))
	testenv.WaitFor(t, "the backlog to be suspended", func() bool { return eventDetail(t, c, backlog).Phase == "suspended" })
	passOn(t, resent, c, 200)
	awaitState(t, c, overtaken, "delivered")

	passOn(t, orders.pay(t, sender, "ignored"), c, 200)
	shop.AnswerWith(answering(http.StatusInternalServerError, ""))
	passOn(t, orders.pay(t, sender, "refused"), c, 500)
	shop.AnswerWith(answering(http.StatusOK, ""))
	sender.API = api
	missed := map[string]*hooktest.Notice{}
	for _, status := range []string{"processing", "cancelled", "pending"} {
		missed[status] = orders.pay(t, sender, status)
		orders.statuses.Store(status, status)
		require.NoError(t, missed[status].Announce(t.Context()))
	}
	recovered := awaitWould(t, c, "reference=pending", "recovered")
	assert.Equal(t, "ignored", awaitWould(t, c, "reference=cancelled", "held").State)
	testenv.WaitFor(t, "the paid order's payment", func() bool {
		found := listEvents(t, c, "reference=processing")
		return len(found) == 1 && found[0].Phase == "already_paid"
	})
	var kinds []string
	for _, d := range awaitDiscrepancies(t, c, 4) {
		kinds = append(kinds, d.Kind+" "+d.Reference)
	}
	assert.ElementsMatch(t, []string{"unpaid_in_shop ignored", "unpaid_in_shop refused", "missed_webhook pending", "missed_webhook cancelled"}, kinds)
	passOn(t, missed["cancelled"], c, 200)
	assert.Equal(t, "delivered", listEvents(t, c, "reference=cancelled")[0].State)
	assert.Len(t, shop.Requests(), 4)

	// Its time is up only after the switch, when `unpaid retry` is in force.
	c.Reload(strings.Replace(config("observe"), "300ms", "4s", 1))
	passOn(t, orders.pay(t, senderOf(t, "paystack"), "late"), c, 200)
	awaitWould(t, c, "reference=late", "delivered")
	c.Reload(config(""))
	awaitState(t, c, backlog, "delivered")
	awaitDiscrepancies(t, c, 5)
	assert.Len(t, shop.Requests(), 6)
	require.Zero(t, c.Run("hookporter", "replay", recovered.ID).ExitCode)
	shop.Await(recovered.ID)
}

func observedStatus(t testing.TB, c *testenv.Caddy) ops.EndpointStatus {
	t.Helper()
	var status ops.Status
	require.Equal(t, http.StatusOK, c.Get("/hookporter/status", &status))
	return status.Endpoints[0]
}

func TestObserveCallsNothingAForgeryUntilTheSecretHasWorked(t *testing.T) {
	t.Parallel()
	c := testenv.StartCaddy(t, site(endpoint("/hook", "paystack", "observe", "allow_ips 192.0.2.0/24"), newRecordingShop(t).Upstream), nil)
	for range 3 {
		passOn(t, noticeOf(t, senderOf(t, "paystack", "sk_test_other"), "charge.success"), c, 200)
	}
	c.Restart()
	status := observedStatus(t, c)
	assert.Equal(t, ops.HealthRefusing, status.Health)
	assert.Equal(t, "In the last seven days it would have refused 3 requests (signature_mismatch).", status.Observed.Summary)
	assert.Contains(t, fmt.Sprint(status.Observed.Warnings), "the secret is probably wrong")

	passOn(t, newCharge(t), c, 200)
	awaitWould(t, c, "", "refused")
	report := observedStatus(t, c).Observed
	assert.Equal(t, "In the last seven days it would have refused 3 forgeries and refused 1 other request (ip).", report.Summary)
	assert.Regexp(t, "2xx to 3 requests.*allow_ips", report.Warnings)
}

func TestObservingEndpointLeavesANarrowerOneToEnforce(t *testing.T) {
	t.Parallel()
	shop := newRecordingShop(t)
	c := testenv.StartCaddy(t, site(endpoint("/hook", "paystack", "observe"), endpoint("/hook?to=stripe", "stripe"), shop.Upstream), nil)
	answer, err := newCharge(t).Send(t.Context(), c.URL+"/hook?to=stripe")
	require.NoError(t, err)
	assert.Equal(t, http.StatusUnauthorized, answer.Status)
	passOn(t, newCharge(t), c, 200)
	assert.Len(t, shop.Requests(), 1)
	assert.Zero(t, awaitWould(t, c, "", "delivered").Duplicates)
}

func TestObserveCatchesUpWithAStoreAndACheckThatWereDown(t *testing.T) {
	t.Parallel()
	api, shop, database := &hooktest.API{Key: testenv.PaystackSecret}, newRecordingShop(t), testenv.StartPostgres(t)
	confirm := block("confirm", "api_key "+testenv.PaystackSecret, "url http://"+serveOnLoopback(t, api))
	c := testenv.StartCaddy(t, globalOptions("store postgres "+database.NewDatabase(t))+site(endpoint("/hook", "paystack", "observe", confirm, fastRetries), shop.Upstream), nil)
	sender := senderOf(t, "paystack")
	sender.API = api
	assert.Empty(t, listEvents(t, c, ""))
	api.Fail(hooktest.FaultOutage)
	database.Stop()
	const events = 30
	for range events {
		passOn(t, noticeOf(t, sender, "charge.success"), c, 200)
	}
	database.Restart()
	all := func(would, reason string) func() bool {
		return func() bool {
			var page ops.Page
			c.Get("/hookporter/events?state=delivered", &page)
			return len(slices.DeleteFunc(page.Events, func(e ops.Event) bool {
				return e.Would != would || e.Duplicates > 0 || !regexp.MustCompile(reason).MatchString(e.WouldReason)
			})) == events
		}
	}
	testenv.WaitFor(t, "every event to be stored and its check to fail", all("unknown", "answered 500"))
	c.Restart()
	api.Fail(hooktest.FaultNone)
	testenv.WaitFor(t, "every check to pass", all("delivered", "^$"))
	assert.Len(t, shop.Requests(), events)
}

func TestObservedPaymentIsNeverCalledHeld(t *testing.T) {
	t.Parallel()
	api, shop := &hooktest.API{Key: testenv.PaystackSecret}, newRecordingShop(t)
	confirm := block("confirm", "api_key "+testenv.PaystackSecret, "url http://"+serveOnLoopback(t, api))
	c := testenv.StartCaddy(t, site(endpoint("/hook", "paystack", "observe", confirm), shop.Upstream), nil)
	api.Fail(hooktest.FaultOutage)
	for reference, status := range map[string]int{"accepted": 200, "refused": 500} {
		shop.AnswerWith(answering(status, ""))
		passOn(t, paystackNotice(t, "charge.success", hooktest.Payment{Reference: reference}), c, status)
		awaitWould(t, c, "reference="+reference, "unknown")
	}
	for _, command := range [][]string{{"order", "accepted"}, {"order", "refused"}, {"search", "accepted"}, {"payments"}, {"export"}} {
		shown := operate(t, c, command...)
		assert.Contains(t, shown, "paid, check not passed", command)
		assert.NotContains(t, shown, "held for a check", command)
	}
	assert.Contains(t, operate(t, c, "order", "refused"), "Your shop has not accepted 1 event")

	c.Reload(site(endpoint("/hook", "paystack", confirm), shop.Upstream))
	sendNew(t, paystackNotice(t, "charge.success", hooktest.Payment{Reference: "enforced"}), c.URL+"/hook")
	assert.Contains(t, operate(t, c, "order", "enforced"), "paid, held for a check")
	assert.NotContains(t, operate(t, c, "order", "accepted"), "held for a check")
}

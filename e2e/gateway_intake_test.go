package e2e

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookporter/hookporter/hooktest"
	"github.com/hookporter/hookporter/internal/testenv"
	"github.com/hookporter/hookporter/verifier"
)

func do(t testing.TB, request *http.Request) hooktest.Answer {
	t.Helper()
	response, err := http.DefaultTransport.RoundTrip(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return hooktest.Answer{Status: response.StatusCode, Header: response.Header, Body: string(body)}
}

func dialSite(t testing.TB, c *testenv.Caddy) *net.TCPConn {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(c.URL, "http://"))
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(testenv.Patience)))
	return conn.(*net.TCPConn)
}

func readStatus(t testing.TB, conn net.Conn) int {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

// rawStatus sends a request target that no URL parser has tidied.
func rawStatus(t testing.TB, c *testenv.Caddy, method, target, body string) int {
	t.Helper()
	conn := dialSite(t, c)
	fmt.Fprintf(conn, "%s %s HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n\r\n%s", method, target, conn.RemoteAddr(), len(body), body)
	return readStatus(t, conn)
}

func savedNotice(t testing.TB, sender *hooktest.Sender, body string) *hooktest.Notice {
	t.Helper()
	notice := noticeOf(t, sender, sender.Events()[0].Name)
	notice.Body = []byte(body)
	return notice
}

// signedAt signs a notice, and lets edit spoil the request before it is sent.
func signedAt(t testing.TB, notice *hooktest.Notice, url string, at time.Time, edit func(*verifier.Request)) hooktest.Answer {
	t.Helper()
	signed, err := notice.Sign(url, at)
	require.NoError(t, err)
	if edit != nil {
		edit(&signed)
	}
	request, err := http.NewRequest(signed.Method, signed.URL, bytes.NewReader(signed.Body))
	require.NoError(t, err)
	request.Header = signed.Header
	return do(t, request)
}

func TestRefusalStoresNothingAndTakesNoKey(t *testing.T) {
	t.Parallel()
	shop := newRecordingShop(t)
	c := testenv.StartCaddy(t, site(
		endpoint("/hook", "stripe", "max_body 20KB"),
		endpoint("/fenced", "stripe", "name fenced", "allow_ips 203.0.113.0/24 provider"),
		shop.Upstream, block("handle_errors", `respond "sorry" 200`)), nil)
	notice, url := noticeOf(t, senderOf(t, "stripe"), "payment_intent.succeeded"), c.URL+"/hook"
	header := func(value string) func(*verifier.Request) {
		return func(r *verifier.Request) { r.Header.Set("Stripe-Signature", value) }
	}
	for _, tc := range []struct {
		name   string
		skew   time.Duration
		edit   func(*verifier.Request)
		status int
		logged string
	}{
		{name: "unsigned", edit: func(r *verifier.Request) { r.Header.Del("Stripe-Signature") }, status: 401, logged: "signature_missing"},
		{name: "garbled", edit: header("t=,v1=,,="), status: 401, logged: "signature_malformed"},
		{name: "tampered", edit: func(r *verifier.Request) { r.Body = append([]byte(" "), r.Body...) }, status: 401, logged: "signature_mismatch"},
		{name: "old", skew: -301 * time.Second, status: 401, logged: "behind this clock"},
		{name: "from the future", skew: 8 * time.Minute, status: 401, logged: "ahead of this clock"},
		{name: "gzipped", status: 401, logged: `Content-Encoding \"gzip\"`, edit: func(r *verifier.Request) {
			var packed bytes.Buffer
			w := gzip.NewWriter(&packed)
			_, _ = w.Write(r.Body)
			require.NoError(t, w.Close())
			r.Body = packed.Bytes()
			r.Header.Set("Content-Encoding", "gzip")
		}},
		{name: "PUT", edit: func(r *verifier.Request) { r.Method = http.MethodPut }, status: 405, logged: "allow_get"},
		{name: "outside allow_ips", status: 403, logged: `"cause":"ip"`, edit: func(r *verifier.Request) {
			r.URL = c.URL + "/fenced"
			r.Header.Set("X-Forwarded-For", "203.0.113.9")
		}},
		{name: "a byte too large", edit: func(r *verifier.Request) { r.Body = make([]byte, 20_001) }, status: 413, logged: "20001 bytes"},
	} {
		answer := signedAt(t, notice, url, time.Now().Add(tc.skew), tc.edit)
		assert.Equal(t, tc.status, answer.Status, tc.name)
		var body struct{ Error string }
		require.NoError(t, json.Unmarshal([]byte(answer.Body), &body), tc.name)
		assert.NotEmpty(t, body.Error, tc.name)
		awaitLog(t, c, tc.logged)
	}
	for _, body := range []string{"", "{", "not json", strings.Repeat("[", 10_000)} {
		assert.Equal(t, 400, signedAt(t, savedNotice(t, senderOf(t, "stripe"), body), url, time.Now(), nil).Status, "%.20q", body)
	}
	assert.Empty(t, listEvents(t, c, ""))

	awaitState(t, c, sendNew(t, notice, url), "delivered")
	assert.Len(t, shop.Requests(), 1)
	assert.NotContains(t, c.Logs(), testenv.StripeSecret)
}

func TestBodyThatStopsOrStalls(t *testing.T) {
	t.Parallel()
	c := testenv.StartCaddy(t, site(endpoint("/hook", "paystack")), nil)
	start := func(framing string) *net.TCPConn {
		conn := dialSite(t, c)
		fmt.Fprintf(conn, "POST /hook HTTP/1.1\r\nHost: %s\r\n%s", conn.RemoteAddr(), framing)
		return conn
	}
	stalled := start("Content-Length: 100\r\n\r\n{")
	cut := start("Content-Length: 100\r\n\r\n{")
	require.NoError(t, cut.CloseWrite())
	assert.Equal(t, 400, readStatus(t, cut))
	assert.Equal(t, 400, readStatus(t, start("Transfer-Encoding: chunked\r\n\r\nzz\r\n")))
	assert.Equal(t, 413, readStatus(t, start("Content-Length: 9000000000\r\n\r\n")))
	assert.Equal(t, 408, readStatus(t, stalled))
	assert.Empty(t, listEvents(t, c, ""))
}

func TestValidJSONOfAnyShapeIsDelivered(t *testing.T) {
	t.Parallel()
	shop := newRecordingShop(t)
	c := testenv.StartCaddy(t, site(endpoint("/hook", "paystack"), shop.Upstream), nil)
	for _, body := range []string{
		`{}`, `[]`, `null`, `"text"`, `{"event":"brand.new","data":[1,2]}`, `{"event":7,"data":"x"}`,
		`{"event":"charge.success","data":{"id":184467440737095516160,"amount":1e400,"currency":{}}}`,
		"\ufeff" + `{"event":"charge.success","data":{"id":1}}` + "\r\n",
		`{"event":"charge.success","data":{"id":2,"reference":"caf` + "\xe9" + `"}}`,
		`{"event":"charge.success","data":{"id":3,"reference":"a\u0000b"}}`,
		`{"event":"charge.success\r\nX-Injected: 1","data":{"id":4,"reference":"{env.HOME}"}}`,
		`{"event":"charge.success","data":{"id":5,"paid_at":"0000-00-00T99:00:00Z","amount":-1,"currency":"NGN"}}`,
	} {
		notice := savedNotice(t, senderOf(t, "paystack"), body)
		notice.Header.Set("Content-Type", "text/plain")
		got := shop.Await(sendNew(t, notice, c.URL+"/hook"))
		assert.Equal(t, body, got.Body)
		assert.Empty(t, got.Header.Get("X-Injected"))
	}
	awaitLog(t, c, "brand.new")
}

func TestEverySpellingOfTheURLIsGuarded(t *testing.T) {
	t.Parallel()
	shop := newRecordingShop(t)
	shop.AnswerWith(answering(http.StatusTeapot, ""))
	c := testenv.StartCaddy(t, site(
		endpoint("/webhooks/paystack", "paystack"),
		endpoint("/?wc-api=wc_stripe", "stripe"),
		endpoint("/modules/gateways/callback/paystack.php", "paystack", "name whmcs"),
		"rewrite /nested/* /index.php",
		block("handle /index.php", endpoint("/nested/hook", "paystack", "name nested")),
		shop.Upstream), nil)
	for _, target := range []string{
		"/Webhooks/PAYSTACK/", "//webhooks///paystack", "/webhooks/%70aystack?x=%zz", "/index.php/webhooks/paystack",
		"/x/../webhooks/paystack", c.URL + "/webhooks/paystack", "/?a=1;b&wc-api=x&wc-api=WC_Stripe", "/wc-api/wc_stripe/",
		"/index.php?wc%2Dapi=wc_stripe", "/modules/gateways/callback/paystack.php/x", "/nested/hook",
	} {
		assert.Equal(t, 401, rawStatus(t, c, "POST", target, "{}"), target)
	}
	assert.Equal(t, 405, rawStatus(t, c, "GET", "/webhooks/paystack", ""))
	assert.Equal(t, 405, rawStatus(t, c, "GET", "/modules/gateways/callback/paystack.php", "{}"))
	assert.Empty(t, shop.Requests())

	for _, request := range [][2]string{
		{"GET", "/"}, {"POST", "/"}, {"POST", "/?wc-api=WC_Gateway_Paystack"}, {"POST", "/?wc-ajax=checkout"},
		{"POST", "/webhooks/paystack2"}, {"POST", "/index.php/cart"},
		{"GET", "/modules/gateways/callback/paystack.php?invoiceid=1&trxref=2"},
	} {
		assert.Equal(t, http.StatusTeapot, rawStatus(t, c, request[0], request[1], ""), request)
	}
}

func TestNarrowestEndpointWinsInAnyOrder(t *testing.T) {
	t.Parallel()
	shop := newRecordingShop(t)
	owners := map[string]string{
		"/hook.php": "script", "/hook.php?shop=a": "a", "/hook.php?shop=b": "b", "/hook.php/deep": "deep", "/hook2": "wild",
	}
	directives := []string{
		endpoint("/hook*", "paystack", "name wild"),
		endpoint("/hook.php", "paystack", "name script"),
		endpoint("/hook.php?shop=a", "paystack", "name a"),
		endpoint("/hook.php?shop=b", "paystack", "name b"),
		endpoint("/hook.php/deep", "paystack", "name deep"),
	}
	c := testenv.StartCaddy(t, site(append(directives, shop.Upstream)...), nil)
	for range 2 {
		for target, owner := range owners {
			assert.Equal(t, owner, awaitState(t, c, sendNew(t, newCharge(t), c.URL+target), "delivered").Endpoint, target)
		}
		assert.Equal(t, 400, signedAt(t, newCharge(t), c.URL+"/hook.php?shop=a&shop=b", time.Now(), nil).Status)
		c.Reload(site(block("route", directives[4], directives[3], directives[2], directives[1], directives[0], shop.Upstream)))
	}
	assert.Len(t, shop.Requests(), 2*len(owners))
	assert.ErrorContains(t, c.TryReload(site(endpoint("/hook", "paystack"), endpoint("/Hook/", "stripe"))), "has the same URL")
}

func TestSecretHeaderReachesTheShopButNoLogOrStore(t *testing.T) {
	t.Parallel()
	shop := newRecordingShop(t)
	c := testenv.StartCaddy(t, site(
		block("log", "output file access.log"),
		endpoint("/hook", "flutterwave", "confirm off", "allow_get"), shop.Upstream), nil)
	notice := noticeOf(t, senderOf(t, "flutterwave"), "payment.succeeded")
	id := sendNew(t, notice, c.URL+"/hook")
	assert.Equal(t, testenv.FlutterwaveSecret, shop.Await(id).Header.Get("Verif-Hash"))
	assert.Empty(t, awaitState(t, c, id, "delivered").Headers.Get("Verif-Hash"))
	assert.Equal(t, 405, signedAt(t, notice, c.URL+"/hook", time.Now(), func(r *verifier.Request) { r.Method = "PUT" }).Status)
	assert.Equal(t, 200, signedAt(t, notice, c.URL+"/hook", time.Now(), func(r *verifier.Request) { r.Method, r.Body = "GET", nil }).Status)
	c.Stop()

	access, err := os.ReadFile(filepath.Join(c.Dir, "access.log"))
	require.NoError(t, err)
	assert.Equal(t, 4, bytes.Count(access, []byte(`"Verif-Hash":["REDACTED"]`)), string(access))
	assert.Contains(t, string(access), `"status":405`)
	assert.Contains(t, string(access), `"hookporter_id":"`+id+`","hookporter_attempt":1`)
	stored, err := filepath.Glob(filepath.Join(c.Dir, "data", "caddy", "hookporter", "events.db*"))
	require.NoError(t, err)
	require.NotEmpty(t, stored)
	for _, path := range append(stored, filepath.Join(c.Dir, "access.log")) {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.False(t, bytes.Contains(content, []byte(testenv.FlutterwaveSecret)), path)
	}
	assert.NotContains(t, c.Logs(), testenv.FlutterwaveSecret)
}

func TestStoreThatIsDownAnswers503OnWebhooksOnly(t *testing.T) {
	t.Parallel()
	c := testenv.StartCaddy(t, block("", block("hookporter", "store postgres postgres://u:hunter2@"+testenv.FreeAddr(t)+"/db"))+
		site(endpoint("/hook", "paystack"), "respond 204", block("handle_errors", `respond "sorry" 200`)), nil)
	answer := signedAt(t, newCharge(t), c.URL+"/hook", time.Now(), nil)
	assert.Equal(t, 503, answer.Status)
	assert.NotEmpty(t, answer.Header.Get("Retry-After"))
	assert.Equal(t, 204, rawStatus(t, c, "GET", "/", ""))
	assert.NotContains(t, c.Logs()+answer.Body, "hunter2")
}

func TestSecretStaysOutOfCaddysDebugLog(t *testing.T) {
	t.Parallel()
	c := testenv.StartCaddy(t, block("", "debug")+
		site(block("hookporter /hook flutterwave", "secret {env.HASH}", "confirm off"), phpUpstream(t)),
		testenv.Env{"HASH": testenv.FlutterwaveSecret})
	awaitState(t, c, sendNew(t, noticeOf(t, senderOf(t, "flutterwave"), "payment.succeeded"), c.URL+"/hook"), "delivered")
	awaitLog(t, c, "upstream roundtrip")
	assert.NotContains(t, c.Logs(), testenv.FlutterwaveSecret)
}

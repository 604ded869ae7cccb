package e2e

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookporter/hookporter/hooktest"
	"github.com/hookporter/hookporter/internal/doctor"
	"github.com/hookporter/hookporter/internal/ops"
	"github.com/hookporter/hookporter/internal/testenv"
)

// runDoctor gives the findings by "<endpoint> <check>". The exit code must agree with them.
func runDoctor(t testing.TB, c *testenv.Caddy, args ...string) map[string]doctor.Finding {
	t.Helper()
	result := c.Run(append([]string{"hookporter", "doctor", "--json"}, args...)...)
	var report doctor.Report
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &report), result.Stderr)
	findings, exitCode := map[string]doctor.Finding{}, 0
	for _, f := range report.Checks {
		if findings[f.Endpoint+" "+f.Check] = f; f.Result == doctor.Failed {
			exitCode = 1
		}
		assert.Equal(t, f.Result == doctor.OK, f.Advice == "", "advice for %v", f)
	}
	assert.Equal(t, []any{exitCode, exitCode == 0}, []any{result.ExitCode, report.OK})
	assert.NotRegexp(t, "hidden|"+testenv.PaystackSecret, result.Stdout+result.Stderr)
	return findings
}

func globalOptions(lines ...string) string { return "{\n" + block("hookporter", lines...) + "}\n" }

func assertFinding(t testing.TB, f doctor.Finding, result doctor.Result, detail string) {
	t.Helper()
	assert.Equal(t, result, f.Result, f)
	assert.Contains(t, f.Detail, detail)
}

func TestDoctorPassesAWorkingEndpointAndChangesNothing(t *testing.T) {
	t.Parallel()
	api, shop, orders, chat := &hooktest.API{Key: testenv.PaystackSecret}, newRecordingShop(t), newOrderBook(t), newRecordingShop(t)
	apiURL := "url http://" + serveOnLoopback(t, api)
	shop.AnswerWith(answering(http.StatusBadRequest, "no signature"))
	orders.statuses.Store("ORD-1", "processing")
	c := testenv.StartCaddy(t, globalOptions("alert http://"+chat.Addr+"/hidden")+site(endpoint("/hook?token=hidden", "paystack", orders.setting(),
		block("confirm", "api_key "+testenv.PaystackSecret, apiURL), block("reconcile", apiURL)), shop.Upstream), nil)

	findings := runDoctor(t, c)
	assert.Len(t, findings, 5)
	for _, f := range findings {
		assert.Equal(t, doctor.OK, f.Result, f)
	}
	require.Len(t, shop.Requests(), 1)
	got := shop.Requests()[0]
	assert.Equal(t, []string{"/hook?token=hidden", "", ""}, []string{got.RequestURI, got.Body, got.Header.Get("Hookporter-Id")})
	assert.Empty(t, chat.Requests())

	findings = runDoctor(t, c, "--reference", "ORD-1", "--alert")
	assertFinding(t, findings["paystack order"], doctor.OK, `NGN 12,500.00. Its status is "processing", which means paid.`)
	assertFinding(t, findings[" alert"], doctor.OK, "took a test message")
	require.Len(t, chat.Requests(), 1)
	assert.Contains(t, chat.Requests()[0].Body, `"kind":"test"`)
	assert.Contains(t, c.Run("hookporter", "doctor").Stdout, "Every check passed.")

	api.Fail(hooktest.FaultBadKey)
	chat.AnswerWith(answering(http.StatusNotFound, ""))
	findings = runDoctor(t, c, "--reference", "ORD-2", "--alert")
	assertFinding(t, findings["paystack order"], doctor.Failed, "not found")
	assertFinding(t, findings["paystack confirm"], doctor.Failed, "refuses the API key")
	assertFinding(t, findings["paystack reconcile"], doctor.Failed, "refuses the API key")
	assertFinding(t, findings[" alert"], doctor.Failed, "answered 404")

	assert.Empty(t, listEvents(t, c, ""))
	var activity struct{ Hours []ops.Hour }
	c.Get("/hookporter/activity", &activity)
	assert.Equal(t, ops.Hour{Start: activity.Hours[23].Start}, activity.Hours[23])
}

func TestDoctorTriesTheKeysOfEachProvider(t *testing.T) {
	t.Parallel()
	api, shop := &hooktest.API{Key: "sk_test_hidden"}, newRecordingShop(t)
	lines := []string{shop.Upstream}
	apiURL, page := "url http://"+serveOnLoopback(t, api), "url http://"+serveOnLoopback(t, http.NotFoundHandler())
	for provider := range secrets {
		lines = append(lines, endpoint("/"+provider, provider, block("confirm", "api_key sk_test_hidden", apiURL), block("reconcile")),
			endpoint("/key/"+provider, provider, "name key-"+provider, block("confirm", "api_key sk_test_hidden2", apiURL), block("reconcile")),
			endpoint("/url/"+provider, provider, "name url-"+provider, block("confirm", "api_key sk_test_hidden", page), block("reconcile")))
	}
	findings := runDoctor(t, testenv.StartCaddy(t, site(lines...), nil))
	for provider := range secrets {
		for _, check := range []string{" confirm", " reconcile"} {
			assertFinding(t, findings[provider+check], doctor.OK, "accepted the test key")
			assertFinding(t, findings["key-"+provider+check], doctor.Failed, "refuses the API key")
			assertFinding(t, findings["url-"+provider+check], doctor.Failed, "answered 404")
		}
	}
}

func TestDoctorTellsWhatIsWrongWithARoute(t *testing.T) {
	t.Parallel()
	c, shop := testenv.NewCaddy(t, nil), newRecordingShop(t)
	front, err := url.Parse(c.URL)
	require.NoError(t, err)
	other := testenv.StartCaddy(t, site(endpoint("/other-node", "paystack")), nil)
	upstream := func(status int) string { return serveOnLoopback(t, answering(status, "")) }
	untrusted := httptest.NewTLSServer(answering(200, ""))
	t.Cleanup(untrusted.Close)
	routes := map[string]struct {
		handler string
		result  doctor.Result
		detail  string
	}{
		"works":      {"reverse_proxy %s " + shop.Addr, doctor.OK, "answered 200"},
		"nothing":    {"", doctor.Failed, "Nothing in the site serves"},
		"respond":    {"respond %s 200", doctor.Failed, "in the shop's place"},
		"files":      {"file_server %s", doctor.Failed, "A handler in Caddy refuses"},
		"down":       {"reverse_proxy %s " + testenv.FreeAddr(t), doctor.Failed, "connection refused"},
		"untrusted":  {"reverse_proxy %s " + untrusted.URL, doctor.Failed, "unknown authority"},
		"loop":       {"reverse_proxy %s " + serveOnLoopback(t, httputil.NewSingleHostReverseProxy(front)), doctor.Failed, "in a loop"},
		"other-node": {"reverse_proxy %s " + other.URL, doctor.Failed, "in a loop"},
		"503":        {"reverse_proxy %s " + upstream(503), doctor.Failed, "answered 503"},
		"404":        {"reverse_proxy %s " + upstream(404), doctor.Failed, "answered 404"},
		"500":        {"reverse_proxy %s " + upstream(500), doctor.Unknown, "answered 500"},
		"redir":      {"redir %s /elsewhere", doctor.Failed, "another handler answers 302 first"},
		"abort":      {"abort %s", doctor.Unknown, "provider's addresses"},
	}
	lines := []string{block("handle_errors", "respond 200"), "@any path /any/*", endpoint("@any", "paystack", "name any"), "reverse_proxy /any/* " + shop.Addr}
	for name, route := range routes {
		lines = append(lines, endpoint("/"+name, "paystack", "name "+name), strings.Replace(route.handler, "%s", "/"+name, 1))
	}
	c.Start(site(lines...))

	findings := runDoctor(t, c)
	for name, route := range routes {
		assertFinding(t, findings[name+" route"], route.result, route.detail)
	}
	assert.Contains(t, findings["untrusted route"].Advice, "tls_trust_pool")
	var status ops.Status
	c.Get("/hookporter/status", &status)
	for _, e := range status.Endpoints {
		assert.Empty(t, e.Refusals, e.Name)
	}

	assertFinding(t, findings["any route"], doctor.Unknown, "does not tell")
	sendNew(t, newCharge(t), c.URL+"/any/shop")
	findings = runDoctor(t, c, "--endpoint", "any", "--alert")
	assertFinding(t, findings["any route"], doctor.OK, "/any/shop")
	assertFinding(t, findings["any alert"], doctor.Failed, "No alert URL")
	assert.Contains(t, c.Run("hookporter", "doctor", "--reference", "ORD-1").Stderr, "no `order` block")
}

// A site beside nginx or Apache names no host, and the web server serves only the shop's.
func TestDoctorDoesNotBlameTheShopForAGuessedHost(t *testing.T) {
	t.Parallel()
	shop := serveOnLoopback(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Host != "shop.example" {
			http.NotFound(w, r)
		}
	}))
	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	t.Cleanup(untrusted.Close)
	c := testenv.NewCaddy(t, nil)
	front, err := url.Parse(c.URL)
	require.NoError(t, err)
	c.Start(block("http://:"+front.Port(), "bind 127.0.0.1",
		endpoint("/host", "paystack", "name host"),
		endpoint("/certificate", "paystack", "name certificate"), "reverse_proxy /certificate "+untrusted.URL,
		endpoint("/down", "paystack", "name down"), "reverse_proxy /down "+testenv.FreeAddr(t),
		endpoint("/told", "paystack", "name told", "public_url http://shop.example/told"),
		endpoint("/wrong", "paystack", "name wrong", "public_url http://other.example/wrong"),
		"reverse_proxy "+shop))

	findings := runDoctor(t, c)
	assertFinding(t, findings["host route"], doctor.Unknown, "answered 404")
	assert.Contains(t, findings["host route"].Advice, "public_url")
	assertFinding(t, findings["certificate route"], doctor.Unknown, "certificate")
	assertFinding(t, findings["down route"], doctor.Failed, "connection refused")
	assertFinding(t, findings["told route"], doctor.OK, "shop.example/told")
	assertFinding(t, findings["wrong route"], doctor.Failed, "answered 404")
}

func TestDoctorFindsAStoreOrAnOrderDatabaseThatIsDown(t *testing.T) {
	t.Parallel()
	shop, file := newRecordingShop(t), filepath.Join(t.TempDir(), "shop.db")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	query := []string{`query "SELECT total, currency FROM orders WHERE reference = ?"`, "unit major"}
	c := testenv.StartCaddy(t, globalOptions("store postgres postgres://shop:hidden@"+testenv.FreeAddr(t)+"/events")+site(
		endpoint("/paystack", "paystack", block("order sql mysql mysql://shop:hidden@"+testenv.FreeAddr(t)+"/shop", query...)),
		endpoint("/stripe", "stripe", block("order sql sqlite "+file, query...)), shop.Upstream), nil)

	findings := runDoctor(t, c)
	assertFinding(t, findings["paystack store"], doctor.Failed, "connection refused")
	assertFinding(t, findings["paystack route"], doctor.OK, "answered 200")
	assertFinding(t, findings["paystack order"], doctor.Failed, "connection refused")
	assertFinding(t, findings["stripe order"], doctor.Failed, "no such table")
}

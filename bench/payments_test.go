package bench

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookporter/hookporter/hooktest"
	"github.com/hookporter/hookporter/internal/ops"
	"github.com/hookporter/hookporter/internal/testenv"
)

// unpaidEnding marks the references, one in sixteen, of the orders that the shop leaves unpaid.
const unpaidEnding = "0"

// watchedOrders gives the setting for a shop that tells each order's status.
func watchedOrders(b *testing.B) string {
	orders := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status := "processing"
		if strings.HasSuffix(r.URL.Path, unpaidEnding) {
			status = "pending"
		}
		_, _ = fmt.Fprintf(w, `{"total":%d,"currency":"NGN","status":%q}`, hooktest.DefaultAmount, status)
	}))
	b.Cleanup(orders.Close)
	return "order http " + orders.URL + "/{reference} {\nunit minor\npaid processing\npaid_within 1s\n}\n"
}

// BenchmarkPayments times what an operator asks about payments, for a busy shop's three days and for ten times that.
func BenchmarkPayments(b *testing.B) {
	shop := startShop(b)
	var usual, large []side
	for _, n := range []int{*events / 20, *events / 2} {
		api := &hooktest.API{}
		standIn := httptest.NewServer(api)
		b.Cleanup(standIn.Close)
		g := setup{traffic: traffic{api: api, live: true, secret: "sk_live_benchmark"}, defaults: true, console: true, settings: watchedOrders(b)}.start(b, shop)
		defer g.remove()
		g.deliver(b, shop, n, g.urls()...)
		// The stand-in knows each payment before its webhook is sent, so an earlier poll would recover it.
		g.settings += "reconcile {\nurl " + standIn.URL + "\ngrace 0s\n}"
		g.Reload(g.caddyfile(shop))
		g.settledCPU()
		usual, large = large, g.paymentQuestions(n)
	}
	for i := range usual {
		compare(b, "Milliseconds", usual[i], large[i])
	}
}

func (g *gateway) paymentQuestions(n int) (sides []side) {
	// Each call gives an open one, as some questions close theirs.
	open := func() ops.Discrepancy {
		var page ops.DiscrepancyPage
		testenv.WaitFor(g.b, "a discrepancy", func() bool {
			return g.Get("/hookporter/discrepancies", &page) == http.StatusOK && len(page.Discrepancies) > 0
		})
		return page.Discrepancies[0]
	}
	reference := open().Reference
	// In a question, {id} stands for an open discrepancy's, and {file} for a new path.
	add := func(through string, run func(string), questions ...string) {
		for _, q := range questions {
			sides = append(sides, side{fmt.Sprintf("%s: %s, %d payments", through, q, n), func() float64 {
				filled := strings.NewReplacer("{id}", open().ID, "{reference}", reference, "{file}", filepath.Join(g.b.TempDir(), "copy")).Replace(q)
				start := time.Now()
				run(filled)
				return time.Since(start).Seconds() * 1000
			}})
		}
	}
	add("API", func(q string) { g.call(g.apiURL(), q) },
		"GET status", "GET discrepancies", "GET orders/{reference}", "GET search?q={reference}", "GET payments", "GET payments/totals",
		"POST discrepancies/{id}/resolve", "POST backup", "POST doctor")
	add("console", func(q string) { g.call(g.consoleURL(), q) },
		"GET ", "GET discrepancies", "GET order?reference={reference}", "GET search?q={reference}", "GET payments", "GET payments.csv",
		"POST discrepancies/{id}/resolve")
	command := func(q string) {
		result := g.Run(strings.Fields("hookporter " + q)...)
		require.NotEmpty(g.b, result.Stdout, result.Stderr) // some exit with 1 while a discrepancy is open
	}
	add("command", command, "status", "discrepancies", "order {reference}", "search {reference}", "payments", "export", "resolve {id}",
		"backup {file}", "doctor", "reconcile --since 1h", "erase --reference {reference}")
	add("API", func(q string) { g.call(g.apiURL(), q) }, "POST endpoints/hook/reconcile?since=1h", "POST erase?reference={reference}")
	return sides
}

// call takes a method and a path, and reads the whole answer.
func (g *gateway) call(base, request string) {
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequest(method, base+path, nil)
	require.NoError(g.b, err)
	response, err := http.DefaultClient.Do(r)
	require.NoError(g.b, err)
	body, err := io.ReadAll(response.Body)
	require.NoError(g.b, errors.Join(err, response.Body.Close()))
	require.Equal(g.b, http.StatusOK, response.StatusCode, "%s: %.200s", request, body)
}

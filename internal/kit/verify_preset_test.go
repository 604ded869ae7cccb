package kit

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookporter/hookporter/verifier"
)

// plugin answers a genuine request and a forged one as it is told.
func plugin(t *testing.T, name string, genuine, forged func(http.ResponseWriter)) string {
	provider, _ := verifier.Lookup(name)
	v, err := verifier.New(provider, verifier.Config{Secrets: []string{secret}})
	require.NoError(t, err)
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if _, err := v.Verify(verifier.Request{Method: r.Method, Header: r.Header, Body: body}, time.Now()); err != nil {
			forged(w)
		} else {
			genuine(w)
		}
	})
}

func TestVerifyKnowsAPresetsRefusals(t *testing.T) {
	answer := func(status int, body string) func(http.ResponseWriter) {
		return func(w http.ResponseWriter) {
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		}
	}
	const stripeURL, paystackURL = "/?wc-api=wc_stripe", "/wc-api/Tbz_WC_Paystack_Webhook/"
	empty, noContent, minusOne, page := answer(200, ""), answer(204, ""), answer(200, "-1"), answer(200, "<!doctype html><p>Shop")
	for _, c := range []struct {
		provider, url, shop string
		genuine, forged     func(http.ResponseWriter)
		failure             string
	}{
		{"stripe", stripeURL, "auto", empty, noContent, ""},
		{"stripe", "/hook", "woocommerce_stripe", empty, noContent, ""},
		{"stripe", stripeURL, "none", empty, noContent, "FAIL: accepted"},
		{"stripe", stripeURL, "auto", empty, empty, "FAIL: accepted"},
		{"stripe", stripeURL, "auto", noContent, noContent, "FAIL: refused"},
		{"stripe", stripeURL, "auto", page, page, "FAIL: refused"},
		{"paystack", paystackURL, "auto", minusOne, empty, ""},
		{"paystack", paystackURL, "auto", empty, empty, "FAIL: refused"},
		{"paystack", paystackURL, "auto", minusOne, minusOne, "FAIL: accepted"},
	} {
		code, stdout, stderr := run(t, "verify", c.provider, "--secret", secret, "--shop", c.shop, "--to", plugin(t, c.provider, c.genuine, c.forged)+c.url)
		assert.Equal(t, min(len(c.failure), 1), code, "%s %s\n%s%s", c.url, c.shop, stdout, stderr)
		assert.Contains(t, stdout, c.failure)
	}
}

func TestVerifyKnowsThatWooCommerceStripeCrashesOnASignedBodyThatIsNotJSON(t *testing.T) {
	provider, _ := verifier.Lookup("stripe")
	v, err := verifier.New(provider, verifier.Config{Secrets: []string{secret}})
	require.NoError(t, err)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if _, err := v.Verify(verifier.Request{Method: r.Method, Header: r.Header, Body: body}, time.Now()); err != nil {
			w.WriteHeader(http.StatusUnauthorized)
		} else if !json.Valid(body) || r.URL.Query().Has("broken") {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	for _, c := range []struct {
		path, says string
		code       int
	}{
		{"/?wc-api=wc_stripe", "known: crashed", 0}, {"/hook", "FAIL: crashed", 1}, {"/?wc-api=wc_stripe&broken", "FAIL: crashed", 1},
	} {
		code, stdout, stderr := run(t, "verify", "stripe", "--secret", secret, "--to", url+c.path)
		assert.Equal(t, c.code, code, "%s\n%s%s", c.path, stdout, stderr)
		assert.Contains(t, stdout, c.says)
	}
}

package providerapi

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"github.com/hookporter/hookporter/hooktest"
	"github.com/hookporter/hookporter/internal/lookup"
	"github.com/hookporter/hookporter/internal/pattern"
	"github.com/hookporter/hookporter/verifier"
)

const secret = "Hunter2Hunter2"

var (
	now      = time.Now().Truncate(time.Second)
	lastHour = Query{From: now.Add(-time.Hour), To: now, Patterns: pattern.List{"*"}}
	success  = map[string]string{"paystack": "charge.success", "flutterwave": "charge.completed", "stripe": "checkout.session.completed"}
)

// clientOf returns a client of handler that never waits between requests.
func clientOf(t *testing.T, provider string, config Config, handler http.HandlerFunc) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	config.URL = server.URL
	c, err := New(provider, config)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	c.firstPause = time.Millisecond
	for _, limiter := range c.limiters {
		limiter.SetLimit(rate.Inf)
	}
	return c
}

type standIn struct {
	*hooktest.API
	t      *testing.T
	sender *hooktest.Sender
	client *Client
}

func eachStandIn(t *testing.T, test func(t *testing.T, s standIn, provider string)) {
	for provider := range success {
		t.Run(provider, func(t *testing.T) { test(t, newStandIn(t, provider), provider) })
	}
}

func newStandIn(t *testing.T, provider string) standIn {
	sender, err := hooktest.NewSender(provider, "whsec_test")
	require.NoError(t, err)
	api := new(hooktest.API)
	sender.API = api
	return standIn{api, t, sender, clientOf(t, provider, Config{APIKey: secret}, api.ServeHTTP)}
}

// happens returns the webhook of something that the API then lists.
func (s standIn) happens(event string, p hooktest.Payment) verifier.Event {
	notice, err := s.sender.Notice(event, p)
	require.NoError(s.t, err)
	require.NoError(s.t, notice.Announce(s.t.Context()))
	return describe(s.client.provider, notice.Body)
}

func collect(ctx context.Context, c *Client, q Query) (records []Record, errs []*lookup.Error) {
	for record, err := range c.List(ctx, q) {
		if err != nil {
			errs = append(errs, lookup.AsError(err))
		} else {
			records = append(records, record)
		}
	}
	return records, errs
}

func list(t *testing.T, c *Client, q Query) []Record {
	t.Helper()
	records, errs := collect(t.Context(), c, q)
	require.Empty(t, errs)
	return records
}

func identities(records []Record) (all []string) {
	for _, r := range records {
		all = append(all, r.Event.Identity)
	}
	return all
}

func TestListedRecordIsItsWebhook(t *testing.T) {
	eachStandIn(t, func(t *testing.T, _ standIn, provider string) {
		scenarios, err := hooktest.Scenarios(provider)
		require.NoError(t, err)
		for name := range scenarios {
			s := newStandIn(t, provider)
			notices, err := s.sender.Scenario(name, hooktest.Payment{Time: now, Reference: `<ORD "1"> é`})
			require.NoError(t, err)
			want := map[string]verifier.Event{}
			for _, notice := range notices.Shuffle(1) {
				require.NoError(t, notice.Announce(t.Context()))
				switch e := describe(provider, notice.Body); {
				case provider == "stripe", e.Kind == verifier.KindPaymentSucceeded, e.Kind == verifier.KindRefundSucceeded,
					e.Kind == verifier.KindRefundFailed, strings.HasPrefix(e.Type, "charge.dispute.") && !e.Repeats:
					want[e.Identity] = e
				}
			}

			got := map[string]verifier.Event{}
			for _, r := range list(t, s.client, lastHour) {
				r, err = s.client.Complete(t.Context(), r)
				require.NoError(t, err)
				assert.Equal(t, describe(provider, r.Body), r.Event)
				assert.WithinRange(t, r.Time, now.Add(-10*time.Second), now)
				assert.Equal(t, provider == "paystack" && r.Event.Type == "charge.success" && (name == "refund" || name == "partial-refunds"), r.Reversed)
				if provider == "flutterwave" { // whose lookups and refunds have no time of their own
					r.Event.Time, r.Event.Began = want[r.Event.Identity].Time, want[r.Event.Identity].Began
				}
				got[r.Event.Identity] = r.Event
			}
			assert.Equal(t, want, got, name)
		}
	})
}

func TestAnyWindowAndPageSizeListsEachPaymentOnce(t *testing.T) {
	eachStandIn(t, func(t *testing.T, s standIn, provider string) {
		random := rand.New(rand.NewPCG(1, 2))
		someTime := func() time.Time { return now.Add(-time.Duration(random.IntN(100)) * time.Hour) }
		var webhooks []verifier.Event
		for range 150 {
			webhooks = append(webhooks, s.happens(success[provider], hooktest.Payment{Time: someTime()}))
		}
		for range 30 {
			q := Query{From: someTime(), Types: []string{success[provider]}}
			q.To, s.PageSize = q.From.Add(now.Sub(someTime())), random.IntN(12)
			var want []string
			for _, e := range webhooks {
				if !e.Time.Before(q.From) && !e.Time.After(q.To) {
					want = append(want, e.Identity)
				}
			}
			assert.ElementsMatch(t, want, identities(list(t, s.client, q)))
		}
	})
}

func TestPaymentsThatArriveWhilePagingHideNone(t *testing.T) {
	eachStandIn(t, func(t *testing.T, s standIn, provider string) {
		s.PageSize = 3
		var want, got []string
		for i := range 20 {
			want = append(want, s.happens(success[provider], hooktest.Payment{Time: now.Add(-time.Duration(i+1) * time.Minute)}).Identity)
		}
		for r, err := range s.client.List(t.Context(), lastHour) {
			require.NoError(t, err)
			got = append(got, r.Event.Identity)
			s.happens(success[provider], hooktest.Payment{Time: now.Add(time.Minute)})
		}
		assert.Equal(t, want, got)
	})
}

func TestOnlyTheWindowsPagesAreFetched(t *testing.T) {
	eachStandIn(t, func(t *testing.T, s standIn, provider string) {
		for i := range 3000 {
			s.happens(success[provider], hooktest.Payment{Time: now.Add(-time.Duration(i) * time.Minute)})
		}
		assert.Len(t, list(t, s.client, lastHour), 61)
		// A call for each empty list, and Flutterwave's pages hold ten.
		assert.Equal(t, map[string]int{"paystack": 3 + 1, "flutterwave": 2 + 7, "stripe": 1}[provider], s.Calls())

		before := s.Calls()
		for _, err := range s.client.List(t.Context(), Query{To: now, From: now.AddDate(0, 0, -9), Patterns: lastHour.Patterns}) {
			require.NoError(t, err)
			break
		}
		assert.LessOrEqual(t, s.Calls()-before, 3, "leaving the loop ends the paging")
	})
}

func TestEachKeyListsItsOwnMode(t *testing.T) {
	eachStandIn(t, func(t *testing.T, s standIn, provider string) {
		want := map[verifier.Mode]string{
			verifier.ModeLive: s.happens(success[provider], hooktest.Payment{Time: now, Live: true}).Identity,
			verifier.ModeTest: s.happens(success[provider], hooktest.Payment{Time: now}).Identity,
		}
		for config, modes := range map[Config][]verifier.Mode{
			{APIKey: "sk_live_1"}: {"live"}, {APIKey: "sk_test_1"}: {"test"}, {TestAPIKey: "sk_test_1"}: {"test"},
			{APIKey: "sk_live_1", TestAPIKey: "sk_test_1"}: {"live", "test"},
		} {
			c, q := clientOf(t, provider, config, s.ServeHTTP), lastHour
			require.Equal(t, modes, c.Modes())
			for _, q.Mode = range modes {
				records := list(t, c, q)
				require.Equal(t, []string{want[q.Mode]}, identities(records))
				assert.Equal(t, q.Mode, records[0].Mode)
			}
		}
	})
}

func TestFaultIsNeverAnEmptyList(t *testing.T) {
	eachStandIn(t, func(t *testing.T, s standIn, provider string) {
		s.happens(success[provider], hooktest.Payment{Time: now})
		for fault, want := range map[hooktest.Fault]string{
			hooktest.FaultBadKey: "refuses the API key", hooktest.FaultRateLimit: "rate limited",
			hooktest.FaultOutage: "answered 50", hooktest.FaultHang: "did not answer in time",
		} {
			if s.client.pageTimeout = pageTimeout; fault == hooktest.FaultHang {
				s.client.pageTimeout = 50 * time.Millisecond
			}
			s.Fail(fault)
			records, errs := collect(t.Context(), s.client, lastHour)
			assert.Empty(t, records)
			require.NotEmpty(t, errs, fault)
			assert.Equal(t, lookup.Unavailable, errs[0].Failure)
			assert.Contains(t, errs[0].Text, want)
		}
		s.client.pageTimeout = pageTimeout
		s.Fail(hooktest.FaultNotFound)
		assert.Empty(t, list(t, s.client, lastHour))

		for _, body := range []string{`{}`, `{"status":"error","data":null}`, `<html>`} {
			c := clientOf(t, provider, Config{APIKey: secret}, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
			_, errs := collect(t.Context(), c, lastHour)
			assert.NotEmpty(t, errs, body)
		}
	})
}

func TestShortRateLimitIsWaitedOut(t *testing.T) {
	eachStandIn(t, func(t *testing.T, s standIn, provider string) {
		s.PageSize = 1
		for range 5 {
			s.happens(success[provider], hooktest.Payment{Time: now})
		}
		var calls atomic.Int32
		c := clientOf(t, provider, Config{APIKey: secret}, func(w http.ResponseWriter, r *http.Request) {
			if calls.Add(1)%3 != 0 {
				w.WriteHeader(http.StatusTooManyRequests)
				return
			}
			s.ServeHTTP(w, r)
		})
		assert.Len(t, list(t, c, lastHour), 5)

		calls.Store(0)
		c = clientOf(t, provider, Config{APIKey: secret}, func(w http.ResponseWriter, _ *http.Request) {
			calls.Add(1)
			w.Header().Set("Retry-After", "600")
			w.WriteHeader(http.StatusTooManyRequests)
		})
		_, errs := collect(t.Context(), c, lastHour)
		require.Len(t, errs, 1)
		assert.Equal(t, 10*time.Minute, errs[0].RetryAfter)
		assert.EqualValues(t, 1, calls.Load())
	})
}

func TestTrialOfTheListsGoesAheadOfAPoll(t *testing.T) {
	eachStandIn(t, func(t *testing.T, s standIn, provider string) {
		c := clientOf(t, provider, Config{APIKey: secret}, s.ServeHTTP)
		// A poll has used the allowance up, and waits for more than the test will.
		limiter := rate.NewLimiter(rate.Every(time.Hour), 1)
		limiter.Reserve()
		limiter.Reserve()
		c.limiters[false] = limiter
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		require.NoError(t, c.TryLists(ctx, ""))

		var err error
		for range mostUrgent {
			err = c.TryLists(ctx, "")
		}
		assert.Error(t, err, "trials that follow each other keep to the pace")
	})
}

func TestPaceIsWithinThePublishedLimits(t *testing.T) {
	for _, c := range []struct {
		provider string
		test     bool
		limit    int
		per      time.Duration
	}{{"paystack", false, 600, time.Minute}, {"paystack", true, 100, time.Minute}, {"stripe", false, 25, time.Second}, {"stripe", true, 25, time.Second}} {
		synctest.Test(t, func(t *testing.T) {
			client, err := New(c.provider, Config{APIKey: secret})
			require.NoError(t, err)
			start := time.Now()
			for range c.limit + 1 - mostUrgent {
				require.NoError(t, client.limiters[c.test].Wait(t.Context()))
			}
			assert.Greater(t, time.Since(start), c.per, "%+v", c)
		})
	}
}

func TestListThatTheKeyMayNotReadHidesNoPayment(t *testing.T) {
	for provider, route := range map[string]string{"paystack": "/dispute", "flutterwave": "/v3/chargebacks"} {
		for _, status := range []int{400, 403, 404, 500} {
			s := newStandIn(t, provider)
			s.happens(success[provider], hooktest.Payment{Time: now})
			records, errs := collect(t.Context(), clientOf(t, provider, Config{APIKey: secret}, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == route {
					http.Error(w, `{"message":"`+secret+`"}`, status)
					return
				}
				s.ServeHTTP(w, r)
			}), lastHour)
			assert.Len(t, records, 1)
			require.Len(t, errs, 1)
			assert.NotContains(t, errs[0].Text, secret)
		}
	}
}

func TestPagingThatIsIgnoredEnds(t *testing.T) {
	eachStandIn(t, func(t *testing.T, s standIn, provider string) {
		s.PageSize = 1
		s.happens(success[provider], hooktest.Payment{Time: now})
		s.happens(success[provider], hooktest.Payment{Time: now})
		records, errs := collect(t.Context(), clientOf(t, provider, Config{APIKey: secret}, func(w http.ResponseWriter, r *http.Request) {
			r.URL.RawQuery = strings.NewReplacer("next=", "x=", "&page=", "&x=", "starting_after=", "x=").Replace(r.URL.RawQuery)
			s.ServeHTTP(w, r)
		}), lastHour)
		assert.Len(t, records, 1)
		require.Len(t, errs, 1)
		assert.Contains(t, errs[0].Text, "same page twice")
	})
}

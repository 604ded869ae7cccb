package caddymodule

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/hookporter/hookporter/internal/delivery"
	"github.com/hookporter/hookporter/internal/doctor"
	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/internal/intake"
)

const (
	// trialAgent begins the User-Agent of a trial. Unlike a header of our own, that passes every proxy in a loop.
	trialAgent = "Hookporter doctor "
	// trialSender is an address for documentation. A provider's could get banned for an unsigned
	// request, and localhost may be allowed what a provider is not.
	trialSender = "192.0.2.1:1"
)

// trials has those under way, by their User-Agent.
var trials sync.Map

type trialKey struct{}

// trial is doctor's POST without a body, on its way through the server to the shop.
type trial struct {
	attempt
	// looped says that it has come in again from outside.
	looped atomic.Bool
}

// loopingTrial gives the trial that r is, if that has come in again from outside.
func loopingTrial(r *http.Request) *trial {
	if !strings.HasPrefix(r.UserAgent(), trialAgent) {
		return nil
	}
	known, _ := trials.Load(r.UserAgent())
	t, _ := known.(*trial)
	return t
}

func isTrial(r *http.Request) bool {
	return r.Context().Value(trialKey{}) != nil || loopingTrial(r) != nil
}

// serveTrial reports whether r is one of doctor's, and if so deals with it.
func serveTrial(owner *directive, w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) (served bool, err error) {
	if t, ok := r.Context().Value(trialKey{}).(*trial); ok {
		return true, t.pass(owner, w, r, next)
	}
	if t := loopingTrial(r); t != nil {
		t.looped.Store(true)
		w.WriteHeader(http.StatusLoopDetected)
		return true, nil
	}
	return false, nil
}

// addressesToTry gives, for each host of the endpoint, the addresses that may lead to it, best first.
// Where nothing tells a host, it guesses localhost.
func (d *directive) addressesToTry(latest []event.Address) (byHost [][]event.Address, guessed bool) {
	var hosts []event.Address
	add := func(a event.Address) {
		if d.servesHost(a.Host) && !slices.ContainsFunc(hosts, func(known event.Address) bool { return hostname(known.Host) == hostname(a.Host) }) {
			hosts = append(hosts, a)
		}
	}
	for _, a := range latest {
		add(a)
	}
	if public := d.compiled.PublicURL; public != nil {
		add(event.Address{Host: public.Host, TLS: public.Scheme == "https"})
	}
	for _, host := range d.scope.hosts {
		if isLiteral(host) {
			add(d.addressOn(host))
		}
	}
	if guessed = len(hosts) == 0 && len(d.scope.hosts) == 0; guessed {
		add(d.addressOn("localhost"))
	}

	for _, host := range hosts {
		var candidates []event.Address
		if d.settings.Path != "" || d.scope.path != "" {
			candidates = append(candidates, d.atConfiguredTarget(onHostOf(host, event.Address{})))
		}
		for _, a := range latest {
			if a = onHostOf(host, a); d.guardsAddress(a) {
				candidates = append(candidates, a)
			}
		}
		byHost = append(byHost, candidates)
	}
	if len(byHost) == 0 {
		return [][]event.Address{nil}, guessed
	}
	return byHost, guessed
}

func (d *directive) addressOn(host string) event.Address {
	s := d.sitesFor(event.Address{TLS: true})[0]
	if len(s.addresses) > 0 && !slices.Contains([]uint{0, 80, 443}, s.addresses[0].StartPort) {
		host = net.JoinHostPort(host, strconv.Itoa(int(s.addresses[0].StartPort)))
	}
	return event.Address{Host: host, TLS: s.servesTLS()}
}

// tryRoute sends a trial to the first of the addresses that leads to the endpoint.
func (d *directive) tryRoute(ctx context.Context, candidates []event.Address, guessedHost bool) doctor.Finding {
	const afterAnEvent = "Run doctor again when the provider has sent an event."
	finding := doctor.Unsure(afterAnEvent, "The config does not tell the endpoint's host and path, so no request was sent.")
	ctx, cancel := context.WithTimeout(ctx, doctor.TimeLimit)
	defer cancel()
	for _, address := range candidates {
		target, err := url.ParseRequestURI(address.URI)
		if err != nil || !isLiteral(address.Path()) {
			continue
		}
		// The query is left out, as some shops keep a token in it.
		where := address.Host + address.Path()
		for _, s := range d.sitesFor(address) {
			t := &trial{}
			ended := make(chan int, 1)
			go func() { ended <- t.run(ctx, d, s, address, target) }()
			select {
			case <-ctx.Done():
				return doctor.Fails("Check that the shop runs and is not overloaded.", "A request for %s got no answer within %s.", where, doctor.TimeLimit)
			case status := <-ended:
				if t.reached {
					return t.finding(where, guessedHost)
				}
				missed := t.notReached(where, status).Reason
				finding = doctor.Fails("Move the endpoint ahead of that handler, or correct its URL.", "The endpoint was not reached: %s.", missed)
				if d.guard == nil || t.aborted || status == http.StatusForbidden {
					finding = doctor.Unsure("If a matcher there goes by the provider's addresses or headers, send a test event from the provider's dashboard.",
						"The endpoint was not reached: %s.", missed)
				}
			}
		}
	}
	return finding
}

// run gives the status that the server answered.
func (t *trial) run(ctx context.Context, d *directive, s site, address event.Address, target *url.URL) int {
	agent := trialAgent + rand.Text()
	trials.Store(agent, t)
	defer trials.Delete(agent)
	request := &event.Request{
		Method: http.MethodPost, Proto: "HTTP/1.1", Address: address, RemoteAddr: trialSender,
		Header: http.Header{"User-Agent": {agent}, "Content-Length": {"0"}},
	}
	t.directive, t.reply = d, delivery.NewRecorder(doctor.TimeLimit)
	t.outgoing = &delivery.Outgoing{Attempt: delivery.Attempt{Request: request}}
	r := s.request(context.WithValue(ctx, trialKey{}, t), request, new(*target))
	r.Header, r.Body = request.Header.Clone(), http.NoBody
	w := &sink{header: http.Header{}}
	t.contain(func() { s.server.ServeHTTP(w, r) })
	return w.status
}

func (t *trial) finding(where string, guessedHost bool) doctor.Finding {
	const (
		needsUpstream = "Give the site a reverse_proxy or php_fastcgi that takes this URL."
		startTheShop  = "Start the shop, or correct the address in reverse_proxy or php_fastcgi."
		sendOne       = "Send a test event from the provider's dashboard, and look at it with `caddy hookporter events`."
	)
	status := t.reply.Status()
	if t.upstreamStatus >= http.StatusBadRequest && status < http.StatusBadRequest {
		status = t.upstreamStatus // a handler has put a page of its own in the answer's place
	}
	// A web server in front of the shop picks its certificate and its site by the host.
	failsForHost := doctor.Fails
	if guessedHost {
		failsForHost = func(_, format string, args ...any) doctor.Finding {
			return doctor.Unsure("The config names no host, so this may only mean that the shop does not answer as localhost. "+
				"Set the endpoint's public_url to the webhook's full URL, or run doctor again when the provider has sent an event.", format, args...)
		}
	}
	// FrankenPHP runs the shop inside Caddy, where nothing tells its answer from another handler's.
	_, noPHP := caddy.GetModule("http.handlers.php")
	switch fromShop := t.relayed() || status != 0 && t.upstreamStatus == status && status >= http.StatusBadRequest; {
	case t.looped.Load(), intake.IsUnsignedRefusal(status, t.reply.Body()):
		return doctor.Fails("Point the site's upstream at the shop itself. If nginx or Apache passes webhooks to Hookporter, use a port or socket on which it does not.",
			"A request for %s came back to Hookporter in a loop, and never reached the shop.", where)
	case t.unhandled:
		return doctor.Fails(needsUpstream, "Nothing in the site serves %s.", where)
	case status == 0 && errors.As(t.err, new(*tls.CertificateVerificationError)):
		return failsForHost("Give reverse_proxy the shop's name as tls_server_name and, if its certificate is not publicly trusted, the authority as tls_trust_pool.",
			"A request for %s did not reach the shop: %s.", where, explain(t.err))
	case status == 0 && neverConnected(t.err):
		return doctor.Fails(startTheShop, "A request for %s did not reach the shop: %s.", where, explain(t.err))
	case status == 0 && t.aborted && t.err == nil, status == http.StatusForbidden && !fromShop:
		return doctor.Unsure(sendOne, "A handler in Caddy turned away a request for %s. It may let the provider's addresses through.", where)
	case status == 0 && isCaddysRefusal(t.err):
		return doctor.Fails(needsUpstream, "A handler in Caddy refuses a request for %s: %s.", where, explain(t.err))
	case status == 0:
		return failsForHost(startTheShop, "A request for %s got no answer from a shop: %s.", where, explain(t.err))
	case !fromShop && noPHP != nil:
		return doctor.Fails(needsUpstream, "A handler in Caddy answers %d for %s in the shop's place.", status, where)
	case status == http.StatusBadGateway, status == http.StatusServiceUnavailable, status == http.StatusGatewayTimeout:
		return failsForHost("Start the shop, or end its maintenance mode.", "The upstream answered %d for %s.", status, where)
	case status == http.StatusNotFound, status == http.StatusMethodNotAllowed:
		return failsForHost("Check that the endpoint's URL is the one at which the shop takes webhooks.", "The shop answered %d to a POST for %s.", status, where)
	case !fromShop:
		return doctor.Unsure(sendOne, "A request for %s was answered %d within Caddy, by PHP or by another handler.", where, status)
	case status/100 == 3, status/100 == 5:
		return doctor.Unsure(sendOne, "The shop was reached at %s, but answered %d to a POST without a body. That answer to an event would be no delivery.", where, status)
	}
	return doctor.Works("The shop was reached at %s, and answered %d to a POST without a body or signature.", where, status)
}

// isCaddysRefusal reports an error such as file_server's 404 or basic_auth's 401.
func isCaddysRefusal(err error) bool {
	return caddyhttp.Error(http.StatusInternalServerError, err).StatusCode < http.StatusInternalServerError
}

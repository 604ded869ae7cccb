package bench

import (
	"cmp"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookporter/hookporter/internal/testenv"
)

const (
	hookPath    = "/hook"
	consolePath = "/console"
	// hashOfSecret is the password "secret", at the lowest cost.
	hashOfSecret = "$2a$04$Jz6y1lmjwIkUKuUNaWeiNOjRDNWz5FRMDyaoeRGDaNiIg2hrSAe7u"
)

// setup describes a Caddy in front of the shop. The zero value is the gateway, with every default
// but `concurrency 64`.
type setup struct {
	traffic
	load
	// plain leaves Hookporter out.
	plain bool
	// global and settings are more lines for the hookporter option and directive.
	global, settings string
	concurrency      int
	// defaults leaves concurrency out too.
	defaults  bool
	endpoints int
	// only, if set, is the path of the one endpoint that this node has.
	only string
	// upstream replaces the reverse_proxy to the shop.
	upstream string
	events   int
	console  bool
}

func (s setup) paths() []string {
	paths := []string{cmp.Or(s.only, hookPath)}
	for i := 1; i < s.endpoints && s.only == ""; i++ {
		paths = append(paths, fmt.Sprint(hookPath, i))
	}
	return paths
}

func (s setup) caddyfile(shop *shop) string {
	var global, directives string
	if !s.plain {
		global = fmt.Sprintf("{\nhookporter {\n%s\n}\n}\n", s.global)
		provider := cmp.Or(s.provider, "paystack")
		if !s.defaults {
			s.settings += fmt.Sprint("\nconcurrency ", cmp.Or(s.concurrency, 64))
		}
		for _, path := range s.paths() {
			directives += fmt.Sprintf("hookporter %s %s {\nname %s\nsecret %s\n%s\n}\n", path, provider, path[1:], cmp.Or(s.secret, secretOf(provider)), s.settings)
		}
	}
	if s.console {
		directives += fmt.Sprintf("basic_auth %[1]s* {\nowner %[2]s\n}\nhookporter_console %[1]s\n", consolePath, hashOfSecret)
	}
	upstream := fmt.Sprintf("reverse_proxy %s {\ntransport http {\nkeepalive_idle_conns_per_host 256\n}\n}", shop.addr)
	return global + "{$SITE_ADDRESS} {\n" + directives + cmp.Or(s.upstream, upstream) + "\n}\n"
}

// gateway is a running setup.
type gateway struct {
	*testenv.Caddy
	setup
	b    *testing.B
	shop *shop
}

func (s setup) start(b *testing.B, shop *shop) *gateway {
	return &gateway{testenv.StartCaddy(b, s.caddyfile(shop), nil), s, b, shop}
}

// remove stops the gateway and frees its disk for the next.
func (g *gateway) remove() {
	g.Stop()
	require.NoError(g.b, os.RemoveAll(g.Dir))
}

func (g *gateway) urls() (urls []string) {
	for _, path := range g.paths() {
		urls = append(urls, g.URL+path)
	}
	return urls
}

// deliver sends n events to a gateway at the URLs, and gives how many a second reached the shop,
// from the first request to the last delivery.
func (s setup) deliver(b *testing.B, shop *shop, n int, urls ...string) (perSecond float64, latencies []time.Duration) {
	first, requests := s.requests(b, n, urls...)
	start := time.Now()
	latencies = s.send(b, requests, urls...)
	return float64(n) / shop.await(b, first, n).Sub(start).Seconds(), latencies
}

// measure is deliver after a twentieth as many events, which open the connections.
func (s setup) measure(b *testing.B, shop *shop, urls ...string) (perSecond float64, latencies []time.Duration) {
	n := cmp.Or(s.events, *events)
	s.deliver(b, shop, max(n/20, 1), urls...)
	return s.deliver(b, shop, n, urls...)
}

func (g *gateway) throughput() float64 {
	perSecond, _ := g.measure(g.b, g.shop, g.urls()...)
	return perSecond
}

// side starts the setup anew for each figure.
func (s setup) side(b *testing.B, shop *shop, name string, figure func(*gateway) float64) side {
	return side{name, func() float64 {
		g := s.start(b, shop)
		defer g.remove()
		return figure(g)
	}}
}

// delivering is the side that counts events delivered a second.
func (s setup) delivering(b *testing.B, shop *shop, name string) side {
	return s.side(b, shop, name, (*gateway).throughput)
}

// peakMB is the most memory that the process has had, as Linux counts it.
func (g *gateway) peakMB() float64 {
	return float64(g.Memory("VmHWM")) / (1 << 20)
}

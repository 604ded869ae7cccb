package bench

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookporter/hookporter/hooktest"
)

const (
	usualSize        = 1500
	usualConnections = 64
)

// traffic says what a provider sends.
type traffic struct {
	provider string // default: paystack
	secret   string // default: the provider's in secrets
	size     int    // default: usualSize
	// lines fills that size with an invoice's lines, which are harder to read and to compress than padding.
	lines bool
	// rising makes ids and references count up, as most shops' and providers' do. Otherwise they are
	// scattered, which costs a database more.
	rising bool
	// orderSize groups the events into orders of a payment and its refunds.
	orderSize int
	// notices, if set, are sent in turn about each payment.
	notices []string
	// live sends real money, not tests.
	live bool
	// api learns of each payment.
	api hooktest.Learner
}

func secretOf(provider string) string {
	const base64Key = "whsec_YmVuY2htYXJrLWtleS1vZi0yNC1ieXRl"
	return cmp.Or(map[string]string{
		"paystack": "sk_test_benchmark", "stripe": "whsec_benchmark", "adyen": "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff",
		"standardwebhooks": base64Key, "svix": base64Key, "yoco": base64Key,
	}[provider], "benchmark-secret")
}

// serial numbers the events of the whole run, so that no two are alike.
var serial atomic.Uint64

// requests builds n signed requests as bytes, so that sending them takes little from the gateway's
// cores. They go to the URLs in rotation. first is the serial number of the first.
func (tr traffic) requests(b *testing.B, n int, urls ...string) (first uint64, requests [][]byte) {
	provider := cmp.Or(tr.provider, "paystack")
	sender, err := hooktest.NewSender(provider, cmp.Or(tr.secret, secretOf(provider)))
	require.NoError(b, err)
	sender.API = tr.api
	first = serial.Add(uint64(n)) - uint64(n) + 1
	for i := range uint64(n) {
		event, p := sender.Events()[0].Name, hooktest.Payment{Seed: first + i, Reference: fmt.Sprintf("%016x", rand.Uint64()), Time: time.Now(), Live: tr.live}
		switch {
		case tr.orderSize > 0:
			p.Serial, p.Refund = int(i)%tr.orderSize, 1
			p.Seed -= uint64(p.Serial)
			p.Reference = fmt.Sprint("ORD-", p.Seed)
			if p.Serial > 0 {
				event = "refund.succeeded"
			}
		case len(tr.notices) > 0:
			event = tr.notices[int(i)%len(tr.notices)]
			p.Seed -= i % uint64(len(tr.notices))
			p.Reference = fmt.Sprint("ORD-", p.Seed)
		case tr.rising:
			p.Transaction, p.Reference = fmt.Sprint(6_000_000_000+p.Seed), fmt.Sprint("ORD-", 10_000_000+p.Seed)
		}
		notice, err := sender.Notice(event, p)
		require.NoError(b, err)
		require.NoError(b, notice.Announce(b.Context()))
		if tr.lines {
			notice.Body = withLines(notice.Body, tr.size)
		}
		notice.Pad(cmp.Or(tr.size, usualSize))
		r, err := notice.Request(b.Context(), urls[i%uint64(len(urls))])
		require.NoError(b, err)
		r.Header.Set(serialHeader, fmt.Sprint(first+i))
		var wire bytes.Buffer
		require.NoError(b, r.Write(&wire))
		requests = append(requests, wire.Bytes())
	}
	return first, requests
}

func withLines(body []byte, size int) []byte {
	body = append(body[:bytes.LastIndexByte(body, '}')], `,"lines":[{}`...)
	for len(body) < size-300 {
		body = fmt.Appendf(body, `,{"id":"il_%x","object":"line_item","amount":%d,"currency":"ngn","description":"Item %d","quantity":%d,`+
			`"price":{"id":"price_%x","product":"prod_%x","recurring":null},"discounts":[],"metadata":{}}`,
			rand.Uint64(), rand.N(100_000), rand.N(10_000), rand.N(9), rand.Uint64(), rand.Uint32())
	}
	return append(body, "]}"...)
}

// load says how requests are sent.
type load struct {
	connections int // default: usualConnections
	// perSecond paces the requests. Zero sends each as soon as its connection is free.
	perSecond int
	// refused expects 401s in place of 2xx.
	refused bool
}

// send gives each request's time to its answer, in order of length. A paced request is timed from
// when it should have gone, so that a stall counts against all that it delays.
// The requests go to the URLs in rotation, and each server has its share of the connections.
func (l load) send(b *testing.B, requests [][]byte, urls ...string) []time.Duration {
	servers := map[string]chan int{}
	queues := make([]chan int, len(urls))
	for i, to := range urls {
		target, err := url.Parse(to)
		require.NoError(b, err)
		if servers[target.Host] == nil {
			servers[target.Host] = make(chan int, len(requests))
		}
		queues[i] = servers[target.Host]
	}
	addrs := slices.Collect(maps.Keys(servers))
	latencies := make([]time.Duration, len(requests))
	due := make([]time.Time, len(requests))
	var senders sync.WaitGroup
	for n := range cmp.Or(l.connections, usualConnections) {
		senders.Go(func() {
			c := connection{addr: addrs[n%len(addrs)]}
			defer c.close()
			for i := range servers[c.addr] {
				start := cmp.Or(due[i], time.Now())
				status, err := c.roundTrip(requests[i])
				if latencies[i] = time.Since(start); l.refused && status != http.StatusUnauthorized || !l.refused && status/100 != 2 {
					b.Errorf("request %d got %d, %v", i, status, err)
					return
				}
			}
		})
	}
	start := time.Now()
	for i := range requests {
		if l.perSecond > 0 {
			time.Sleep(time.Until(start.Add(time.Duration(i) * time.Second / time.Duration(l.perSecond))))
			due[i] = time.Now()
		}
		queues[i%len(queues)] <- i
	}
	for _, queue := range servers {
		close(queue)
	}
	senders.Wait()
	require.False(b, b.Failed())
	slices.Sort(latencies)
	return latencies
}

type connection struct {
	addr   string
	conn   net.Conn
	reader *bufio.Reader
}

func (c *connection) roundTrip(request []byte) (status int, err error) {
	if c.conn == nil {
		if c.conn, err = net.Dial("tcp", c.addr); err != nil {
			return 0, err
		}
		c.reader = bufio.NewReader(c.conn)
	}
	if _, err := c.conn.Write(request); err != nil {
		return 0, err
	}
	response, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		return 0, err
	}
	_, err = io.Copy(io.Discard, response.Body)
	if err = cmp.Or(err, response.Body.Close()); response.Close {
		c.close()
	}
	return response.StatusCode, err
}

func (c *connection) close() {
	if c.conn != nil {
		_ = c.conn.Close()
	}
	c.conn = nil
}

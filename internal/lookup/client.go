package lookup

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/hookporter/hookporter/internal/retryafter"
)

const (
	// MaxBody is the most that is read of an answer.
	MaxBody = 4 << 20
	// maxRetryAfter keeps one odd header from parking a payment for days.
	maxRetryAfter = time.Hour
	// unixTimes is where a number of seconds stops being a wait: some APIs send the time instead.
	unixTimes = 365 * 24 * time.Hour
	// idleConnections covers the checks and the readings of statuses that an endpoint runs at once.
	idleConnections = 32
)

// Client fetches JSON with credentials.
type Client struct {
	server string
	http   *http.Client
}

// NewClient returns a client whose errors call the other side server, such as "Stripe's API".
func NewClient(server string) *Client {
	return &Client{server, &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: idleConnections, IdleConnTimeout: time.Minute},
		// Following a redirect would hand the credentials to wherever it points.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// SendThrough replaces the network, before the first request.
func (c *Client) SendThrough(transport http.RoundTripper) { c.http.Transport = transport }

// Close drops the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Response is an HTTP answer.
type Response struct {
	Status int
	// JSON does not exist unless the body is JSON.
	JSON gjson.Result

	server string
	header http.Header
}

// Get fetches address. Its errors leave the address out, since that may hold credentials.
func (c *Client) Get(ctx context.Context, address string, header http.Header) (Response, error) {
	response, body, err := c.get(ctx, address, header)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	if err != nil {
		return Response{}, NoAnswer(ctx, c.server, err)
	}
	if len(body) > MaxBody {
		return Response{}, Errorf(Failed, "the answer of %s is over %d MiB", c.server, MaxBody>>20)
	}
	// PHP prints the byte-order mark of any source file that was saved with one.
	if body = bytes.TrimPrefix(body, []byte("\ufeff")); json.Valid(body) {
		response.JSON = gjson.ParseBytes(body)
	}
	return response, nil
}

func (c *Client) get(ctx context.Context, address string, header http.Header) (Response, []byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return Response{}, nil, err
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", "Hookporter")
	maps.Copy(request.Header, header)
	request.Host = header.Get("Host")

	response, err := c.http.Do(request)
	if err != nil {
		return Response{}, nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, MaxBody+1))
	return Response{Status: response.StatusCode, server: c.server, header: response.Header}, body, err
}

// Unusable is the Error for an answer that says nothing of what was asked. It quotes none of the
// body, where servers repeat the credentials that they refuse.
func (r Response) Unusable() *Error {
	failure, why := Unavailable, ""
	switch class := r.Status / 100; {
	case r.Status == http.StatusUnauthorized, r.Status == http.StatusForbidden, r.Status == http.StatusProxyAuthRequired:
		why = ": it refuses the credentials"
	case r.Status == http.StatusTooManyRequests:
		why = ": rate limited"
	case class == 3:
		why = ": redirects are not followed"
	case class == 2:
		// A page that is not JSON is a firewall's or a maintenance notice, and every request gets it.
		if why = ", but not with the expected JSON"; r.JSON.Exists() || r.Status != http.StatusOK {
			failure = Failed
		}
	case class == 4 && r.Status != http.StatusRequestTimeout:
		failure = Failed
	}
	err := Errorf(failure, "%s answered %d%s", r.server, r.Status, why)
	err.RetryAfter = r.retryAfter()
	return err
}

func (r Response) retryAfter() time.Duration {
	text := r.header.Get("Retry-After")
	if r.Status == http.StatusTooManyRequests {
		text = cmp.Or(text, r.header.Get("X-Ratelimit-Reset")) // Paystack's name for it
	}
	wait := retryafter.Parse(text, time.Now())
	if wait > unixTimes {
		return 0
	}
	return min(wait, maxRetryAfter)
}

// Text returns the string or number at path, a number with its digits as they were sent.
func Text(doc gjson.Result, path string) string {
	value := doc.Get(path)
	if value.Type == gjson.Number {
		return value.Raw
	}
	return value.Str
}

// Escape makes text from a payload one path segment or query value. It reports false for text
// that no escaping makes safe, as some servers resolve dot segments after decoding.
func Escape(text string) (string, bool) {
	segments := strings.FieldsFunc(text, func(c rune) bool { return c == '/' || c == '\\' })
	if len(segments) == 0 || slices.Contains(segments, ".") || slices.Contains(segments, "..") {
		return "", false
	}
	return strings.ReplaceAll(url.QueryEscape(text), "+", "%20"), true
}

package rest

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/codec"
	"github.com/aichat/aichat/internal/link"
	"github.com/aichat/aichat/internal/retry"
)

// Do implements [aichat.Transport].
func (c *Conn) Do(ctx context.Context, req *aichat.Request) (*aichat.Reply, error) {
	t, err := c.target(req)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", aichat.ErrNotSent, err)
	}

	x := &exchange{conn: c, ctx: ctx, target: t, call: retry.Begin(&c.options.Retry, req)}
	reply, err := x.run()
	if err != nil {
		return nil, err
	}
	if err := x.misrouted(req.Command, reply); err != nil {
		return nil, err
	}
	if c.feed != nil {
		c.feed.observe(req.Command, reply)
	}
	return reply, nil
}

// An exchange is one call. retryablehttp runs the loop over its attempts, and
// every decision in it is package retry's: the library's own would send a POST
// five times, wait as long as Retry-After says, and log the URL.
type exchange struct {
	conn   *Conn
	ctx    context.Context
	target target
	call   retry.Call
	wait   time.Duration
	again  bool
}

func (x *exchange) run() (*aichat.Reply, error) {
	client := x.conn.client
	client.Transport = x // which has no CloseIdleConnections for the library to call on a shared pool
	loop := retryablehttp.Client{HTTPClient: &client, RetryMax: x.conn.options.Retry.Attempts, CheckRetry: x.checkRetry, Backoff: x.backoff}
	req := (&http.Request{Method: x.target.route.Method, URL: &x.target.url, Header: http.Header{}}).WithContext(x.ctx)
	if _, err := loop.Do(&retryablehttp.Request{Request: req}); err != nil && x.again { //nolint:bodyclose // it has none
		x.call.Record(x.ctx, retry.Ended(x.ctx, false)) // the context ended during a wait
	}
	return x.call.Result()
}

func (x *exchange) checkRetry(context.Context, *http.Response, error) (bool, error) {
	return x.again, nil
}

// backoff does the waiting itself, for the library's would not notice Close.
func (x *exchange) backoff(_, _ time.Duration, _ int, _ *http.Response) time.Duration {
	retry.Pause(x.ctx, x.conn.ctx, x.wait)
	return 0
}

// RoundTrip makes one attempt. The outcome stays with x.call, where the client
// above can neither discard it, follow its redirect, nor wrap it in an error that
// quotes the query. The client sees only the headers, for its cookie jar.
func (x *exchange) RoundTrip(req *http.Request) (*http.Response, error) {
	seen := &http.Response{StatusCode: http.StatusNoContent, Body: http.NoBody}
	x.wait, x.again = x.call.Record(x.ctx, x.try(req, &seen.Header))
	return seen, nil
}

func (x *exchange) try(outer *http.Request, header *http.Header) retry.Outcome {
	if x.conn.ctx.Err() != nil {
		return retry.Outcome{Err: aichat.ErrClosed, Final: true}
	}
	token, err := link.Token(x.ctx, x.conn.options.Token)
	if err != nil {
		return retry.Outcome{Err: err, Final: true}
	}
	if x.ctx.Err() != nil {
		return retry.Ended(x.ctx, false)
	}

	// Nothing has left if a connection was sought and none was got. A transport
	// that reports neither may have sent anything.
	var progress struct{ sought, got atomic.Bool }
	ctx, cancel := context.WithCancel(httptrace.WithClientTrace(outer.Context(), &httptrace.ClientTrace{
		GetConn: func(string) { progress.sought.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { progress.got.Store(true) },
	}))
	f := &flight{cancel, x.call.OverdueAt(x.ctx, true)}
	x.conn.flights.add(f)
	defer x.conn.flights.remove(f)

	resp, err := x.conn.client.Transport.RoundTrip(x.request(ctx, token, outer.Header["Cookie"]))
	x.conn.flights.answered(f)
	var body []byte
	if err == nil {
		defer resp.Body.Close()
		*header = resp.Header
		body, err = readBody(resp, x.conn.options.MaxBodySize)
	}
	sent := resp != nil || progress.got.Load() || !progress.sought.Load()
	switch {
	case err == nil && resp.StatusCode/100 == 2:
		return retry.Outcome{Reply: &aichat.Reply{Status: resp.StatusCode, Data: body}}
	case err == nil:
		return retry.Outcome{Reply: &aichat.Reply{Status: resp.StatusCode, Data: link.Redact(body, token), RetryAfter: retryAfter(resp.Header)}}
	case x.ctx.Err() != nil:
		return retry.Ended(x.ctx, sent)
	case x.conn.ctx.Err() != nil:
		return retry.Outcome{Err: aichat.ErrClosed, Sent: sent, Final: true}
	case ctx.Err() != nil:
		return retry.Outcome{Err: retry.Overdue.Err, Sent: sent}
	}
	return failure(err, x.target.url.Host, sent)
}

func (x *exchange) request(ctx context.Context, token string, cookies []string) *http.Request {
	t := &x.target
	req := (&http.Request{Method: t.route.Method, URL: &t.url, Header: http.Header{}}).WithContext(ctx)
	if token != "" {
		req.Header["Authorization"] = []string{x.conn.options.AuthScheme + token}
	}
	if cookies != nil {
		req.Header["Cookie"] = cookies
	}
	if t.body != nil {
		req.Header["Content-Type"] = []string{"application/json"}
	}
	// net/http sends a request again on its own, over HTTP/2 whatever its method,
	// unless it has a body that cannot be read twice.
	body := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(t.body)), nil }
	if t.body != nil || !x.call.Resendable() {
		req.Body, _ = body()
		req.ContentLength = int64(len(t.body))
	}
	if t.body != nil && x.call.Resendable() {
		req.GetBody = body
	}
	return req
}

func failure(err error, host string, sent bool) retry.Outcome {
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err // from a client within the caller's transport; it quotes the query
	}
	err = unquoted(err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, aichat.ErrUnexpectedReply):
		return retry.Outcome{Err: err, Sent: true, Final: true}
	case sent:
		return retry.Outcome{Err: fmt.Errorf("connection lost: %w", err), Sent: true}
	}
	return retry.Outcome{Err: fmt.Errorf("no connection to %s: %w", host, err), Final: untrusted}
}

var errNotHTTP = fmt.Errorf("%w: it is not HTTP; is this the platform's TCP port?", aichat.ErrUnexpectedReply)

// unquoted replaces net/http's complaint about a reply that is not HTTP, which has
// no type and quotes the reply. The platform's frames can hold passwords.
func unquoted(err error) error {
	if strings.Contains(err.Error(), "malformed ") {
		return errNotHTTP
	}
	return err
}

func readBody(resp *http.Response, limit int) (body []byte, err error) {
	const trusted = 1 << 20 // the most to allocate on a header's word
	switch size := resp.ContentLength; {
	case size > int64(limit):
	case 0 < size && size <= trusted:
		body = make([]byte, size)
		_, err = io.ReadFull(resp.Body, body)
		return body, err
	default:
		if body, err = io.ReadAll(io.LimitReader(resp.Body, int64(limit)+1)); len(body) <= limit {
			return body, err
		}
	}
	return nil, fmt.Errorf("%w: it is over the limit of %d bytes", aichat.ErrUnexpectedReply, limit)
}

func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if value == "" {
		return 0
	}
	// Out of range, the largest 32-bit number comes back, which still fits a Duration.
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(time.Until(at), 0)
	}
	return 0
}

// misrouted returns an error for a reply that says that the request never
// reached the module.
func (x *exchange) misrouted(command string, reply *aichat.Reply) error {
	var why string
	switch status := reply.Status; {
	case status/100 == 3:
		// Following it would turn a POST into a GET, and could take the token elsewhere.
		why = "a redirect is refused; use the URL that it leads to as the base URL"
	case status != http.StatusNotFound && status != http.StatusMethodNotAllowed, isModuleError(reply.Data):
		return nil
	default:
		grade := "is assumed"
		if known, _ := aichat.LookupCommand(command); known.Route != x.target.route {
			grade = "is an override"
		} else if known.RouteDocumented {
			grade = "is documented, while most are assumed"
		}
		why = fmt.Sprintf("the server has no route %v, which %s; check the base URL, "+
			"or override the route with rest.Options.Routes (aichat --routes)", x.target.route, grade)
	}
	err := fmt.Errorf("%w: %s", aichat.ErrUnexpectedReply, why)
	// After a POST, a 303 is how some servers say that the work is done.
	if reply.Resent || reply.Status/100 == 3 && !x.call.Resendable() {
		err = fmt.Errorf("%w: %w", aichat.ErrOutcomeUnknown, err)
	}
	return &aichat.Error{Command: command, Status: reply.Status, Err: err}
}

// isModuleError tells the module's {"error":"NOT_FOUND"} from a web framework's
// {"error":"Not Found"} or a proxy's page.
func isModuleError(body []byte) bool {
	var data struct {
		Error string `json:"error"`
	}
	if codec.Unmarshal(body, &data) != nil || data.Error == "" {
		return false
	}
	for _, r := range data.Error {
		if (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' {
			return false
		}
	}
	return true
}

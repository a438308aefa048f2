package rest

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/link"
	"github.com/aichat/aichat/internal/retry"
	"github.com/aichat/aichat/internal/status"
	"github.com/aichat/aichat/internal/version"
)

// Do implements [aichat.Transport].
func (c *Conn) Do(ctx context.Context, req *aichat.Request) (*aichat.Reply, error) {
	t, err := c.target(req)
	if err == nil && c.ctx.Err() != nil {
		err = aichat.ErrClosed
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", aichat.ErrNotSent, err)
	}

	x := &exchange{conn: c, request: req, target: t, caller: ctx, call: retry.Begin(&c.options.Retry, &c.limits.budget, req)}
	x.ctx, x.cancel = context.WithCancelCause(ctx)
	defer x.cancel(nil)
	defer context.AfterFunc(c.ctx, func() { x.cancel(aichat.ErrClosed) })()

	reply, err := x.run()
	if err != nil {
		return nil, err
	}
	if err := x.misrouted(reply); err != nil {
		return nil, err
	}
	if c.feed != nil && status.Success(reply.Status) {
		c.feed.afterReply(req)
	}
	return reply, nil
}

// An exchange is one call. retryablehttp sends its attempts and waits between them, and the library's hooks
// leave each decision to package retry. The library's own policy would send a POST five times, wait for as
// long as Retry-After says, and log the URL.
type exchange struct {
	conn    *Conn
	request *aichat.Request
	target  target
	caller  context.Context
	ctx     context.Context // the caller's, but it also ends with Close, or when a copy has answered the call
	cancel  context.CancelCauseFunc

	call    retry.Call
	attempt *attempt // the latest
	pause   time.Duration
	again   bool

	copies    atomic.Int64 // sent since the last outcome was recorded
	copyReply atomic.Pointer[aichat.Reply]
}

// An attempt is one sending of the request.
type attempt struct {
	token   string
	sentAt  time.Time
	overdue *time.Timer
	trace   httptrace.ClientTrace

	// These are set from net/http's goroutines.
	seekingConn, gotConn, reusedConn atomic.Bool
	ended                            atomic.Bool
}

// mayHaveLeft is false only if a connection was sought and none was got. A transport that reports neither
// may have sent anything.
func (a *attempt) mayHaveLeft() bool { return a.gotConn.Load() || !a.seekingConn.Load() }

// isHTTP2 reports whether a connection is one that net/http shares among requests and pings itself. That it
// has been used before is then no reason to suspect it.
func isHTTP2(conn net.Conn) bool {
	secure, ok := conn.(*tls.Conn)
	return ok && secure.ConnectionState().NegotiatedProtocol == "h2"
}

func (x *exchange) run() (*aichat.Reply, error) {
	client := retryablehttp.Client{
		HTTPClient:   &x.conn.client,
		RetryMax:     x.conn.options.Retry.Attempts,
		PrepareRetry: x.prepare,
		CheckRetry:   x.checkRetry,
		Backoff:      func(_, _ time.Duration, _ int, _ *http.Response) time.Duration { return x.pause },
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}
	req := new(http.Request)
	if x.prepare(req) == nil {
		// checkRetry has read and closed the body, and has recorded the error in words that leave out the URL.
		_, _ = client.Do(&retryablehttp.Request{Request: req}) //nolint:bodyclose // see above
	}
	if x.again { // the call ended during a pause
		x.record(x.interrupted(false))
	}
	return x.call.Result()
}

// prepare makes req the next attempt, with the newest token.
func (x *exchange) prepare(req *http.Request) error {
	token, err := link.Token(x.ctx, x.conn.options.Token)
	if err == nil && x.conn.feed != nil {
		x.conn.feed.beforeRequest(x.ctx, x.request, token)
	}
	switch {
	case x.ctx.Err() != nil:
		x.record(x.interrupted(false))
		return x.ctx.Err()
	case err != nil:
		x.record(retry.Outcome{Err: err, Final: true})
		return err
	}

	a := &attempt{token: token, sentAt: time.Now()}
	x.attempt = a
	a.trace.GetConn = func(string) { a.seekingConn.Store(true) }
	a.trace.GotConn = func(info httptrace.GotConnInfo) {
		a.gotConn.Store(true)
		a.reusedConn.Store(info.Reused && !isHTTP2(info.Conn))
	}
	*req = x.newRequest(httptrace.WithClientTrace(x.ctx, &a.trace), token)
	patience, copiesLeft := x.conn.limits.budget.Patience(x.conn.options.Retry.ReplyTimeout), x.call.CopiesLeft()
	a.overdue = time.AfterFunc(patience, func() { x.onOverdue(a, patience, copiesLeft) })
	return nil
}

func (x *exchange) newRequest(ctx context.Context, token string) http.Request {
	t := &x.target
	req := *(&http.Request{Method: t.route.Method, URL: &t.url, Header: http.Header{"User-Agent": {version.UserAgent()}}}).WithContext(ctx)
	if token != "" {
		req.Header["Authorization"] = []string{x.conn.options.AuthScheme + token}
	}
	if t.body != nil {
		req.Header["Content-Type"] = []string{"application/json"}
	}
	// After some resets of an HTTP/2 stream, net/http sends a request again on its own, whatever the method,
	// unless it has a body that cannot be read twice. So a request that must not be repeated always has one.
	body := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(t.body)), nil }
	replayable := x.call.Kind.Repeatable() || x.call.Kind == retry.Poll
	if t.body != nil || !replayable {
		req.Body, _ = body()
		req.ContentLength = int64(len(t.body))
	}
	if t.body != nil && replayable {
		req.GetBody = body
	}
	return req
}

// checkRetry reads an attempt's reply, since a body that is cut short is a failed attempt too.
func (x *exchange) checkRetry(_ context.Context, resp *http.Response, err error) (bool, error) {
	a := x.attempt
	a.overdue.Stop()
	a.ended.Store(true) // once the headers have come, a long body may take its time
	var reply *aichat.Reply
	if err == nil {
		x.conn.limits.budget.Replied(time.Since(a.sentAt))
		reply, err = readReply(resp, a.token, x.conn.options.MaxBodySize)
	}
	switch {
	case err == nil:
		x.record(retry.Outcome{Reply: reply})
	case x.ctx.Err() != nil:
		x.record(x.interrupted(a.mayHaveLeft()))
	default:
		x.record(failure(err, x.target.url.Host, a.mayHaveLeft()))
	}
	return x.again, nil
}

func (x *exchange) record(outcome retry.Outcome) {
	outcome.Copies = int(x.copies.Swap(0))
	x.pause, x.again = x.call.Record(x.ctx, outcome)
}

// interrupted returns the outcome of a call whose context has ended.
func (x *exchange) interrupted(sent bool) retry.Outcome {
	if reply := x.copyReply.Load(); reply != nil {
		return retry.Outcome{Reply: reply, Final: true}
	}
	if x.caller.Err() != nil {
		return retry.Ended(x.caller, sent)
	}
	return retry.Outcome{Err: context.Cause(x.ctx), Sent: sent, Final: true}
}

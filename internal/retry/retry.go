// Package retry decides, for every transport, whether a request is sent again
// and what the caller is told in the end.
package retry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/backoff"
	"github.com/aichat/aichat/internal/codec"
)

// WithDefaults fills a policy's zero fields.
func WithDefaults(p aichat.RetryPolicy) aichat.RetryPolicy {
	p.Attempts = cmp.Or(p.Attempts, 4)
	p.Backoff = backoff.WithDefaults(p.Backoff, 100*time.Millisecond, 2*time.Second, 0.5)
	p.ReplyTimeout = cmp.Or(p.ReplyTimeout, 5*time.Second)
	p.MaxRetryAfter = cmp.Or(p.MaxRetryAfter, 5*time.Second)
	return p
}

// An Outcome is how one attempt ended: with a reply or with an error.
type Outcome struct {
	Reply *aichat.Reply
	Err   error
	Sent  bool // with Err: a byte of the request may have left
	Final bool // with Err: another attempt would end the same way
}

// Overdue is the outcome of an attempt that reached [Call.OverdueAt].
var Overdue = Outcome{Err: errors.New("no reply came on the connection"), Sent: true}

// Ended is the outcome of an attempt that its context cut short.
func Ended(ctx context.Context, sent bool) Outcome {
	err := context.Cause(ctx)
	if !errors.Is(err, ctx.Err()) {
		err = fmt.Errorf("%w: %w", ctx.Err(), err)
	}
	return Outcome{Err: err, Sent: sent, Final: true}
}

// A Call is the attempts at one request.
type Call struct {
	policy     *aichat.RetryPolicy
	resendable bool
	attempts   int
	maybeDone  bool // by an attempt before the last
	last       Outcome
	trouble    error // of the latest attempt that failed before its context ended
}

// Begin starts a call.
func Begin(policy *aichat.RetryPolicy, req *aichat.Request) Call {
	return Call{policy: policy, resendable: req.Retry == aichat.RetrySafe || req.Retry == aichat.RetryKeyed && hasKey(req)}
}

// hasKey is asked because a raw call or a middleware may have left it out.
func hasKey(req *aichat.Request) bool {
	var data struct {
		RequestID string `json:"requestId"`
	}
	return codec.Unmarshal(req.Data, &data) == nil && data.RequestID != ""
}

// Attempts returns how many attempts have ended.
func (c *Call) Attempts() int { return c.attempts }

// Resendable reports whether the request may be sent after it may have arrived.
func (c *Call) Resendable() bool { return c.resendable }

// OverdueAt returns when an attempt that starts now should take its reply for
// lost, or the zero time if it should wait as long as the context allows.
//
// Where that throws the attempt away, it is done only if the next would have
// twice as long, so that a server that is merely slow still gets through.
func (c *Call) OverdueAt(ctx context.Context, throwsAway bool) time.Time {
	if !c.resendable || c.attempts+1 >= c.policy.Attempts {
		return time.Time{}
	}
	now, timeout := time.Now(), c.policy.ReplyTimeout<<min(c.attempts, 16)
	if deadline, ok := ctx.Deadline(); ok && throwsAway && deadline.Sub(now) < 3*timeout {
		return time.Time{}
	}
	return now.Add(timeout)
}

// Record takes an attempt's outcome, and says whether to try again, and when.
func (c *Call) Record(ctx context.Context, o Outcome) (wait time.Duration, again bool) {
	c.maybeDone = c.maybeDone || c.last.mayHaveRun()
	c.last = o
	c.attempts++
	switch {
	case o.Final, o.Reply != nil && !transient(o.Reply.Status):
		return 0, false
	case o.Reply != nil:
		c.trouble = fmt.Errorf("the last reply had status %d", o.Reply.Status)
	default:
		c.trouble = o.Err
	}
	if c.attempts >= c.policy.Attempts || !c.resendable && (o.Sent || o.Reply != nil) {
		return 0, false
	}
	if errors.Is(o.Err, Overdue.Err) {
		return 0, true
	}
	wait = backoff.Delay(c.policy.Backoff, c.attempts-1)
	if o.Reply != nil {
		if o.Reply.RetryAfter > c.policy.MaxRetryAfter {
			return 0, false
		}
		wait += o.Reply.RetryAfter
	}
	deadline, ok := ctx.Deadline()
	return wait, !ok || wait < time.Until(deadline)
}

// Pause waits between attempts. If the call's context or the transport's ends
// first, the next attempt says so.
func Pause(call, transport context.Context, wait time.Duration) {
	if wait <= 0 {
		return
	}
	select {
	case <-time.After(wait):
	case <-call.Done():
	case <-transport.Done():
	}
}

func (o Outcome) mayHaveRun() bool {
	if o.Reply != nil {
		return o.Reply.Status >= http.StatusInternalServerError
	}
	return o.Sent
}

func transient(status int) bool {
	return status == http.StatusTooManyRequests || status == http.StatusRequestTimeout ||
		status >= http.StatusInternalServerError && status != http.StatusNotImplemented
}

// Result returns what the caller gets after the last attempt.
func (c *Call) Result() (*aichat.Reply, error) {
	if reply := c.last.Reply; reply != nil {
		reply.Resent = c.maybeDone
		return reply, nil
	}
	err := c.last.Err
	if _, told := err.(timeoutError); !told && c.trouble != nil && c.last.Final { //nolint:errorlint // never wrapped
		err = GaveUp(err, c.trouble)
	}
	verdict, opposite := aichat.ErrNotSent, aichat.ErrOutcomeUnknown
	if c.maybeDone || c.last.Sent {
		verdict, opposite = opposite, verdict
	}
	if errors.Is(err, opposite) { // of a call that the token source made
		err = errors.New(err.Error())
	}
	return nil, fmt.Errorf("%w: %w", verdict, err)
}

// GaveUp returns err, or if that is a deadline, an error that matches it too but
// speaks of the trouble that used the time up.
func GaveUp(err, trouble error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return timeoutError{trouble}
	}
	return err
}

type timeoutError struct{ trouble error }

func (e timeoutError) Error() string   { return "timed out: " + e.trouble.Error() }
func (e timeoutError) Unwrap() []error { return []error{e.trouble, context.DeadlineExceeded} }

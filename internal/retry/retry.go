// Package retry decides, for every transport, whether a request is sent again and what
// the caller is told in the end.
//
// A request can be sent again in two ways. A new attempt follows one that has ended. A
// copy is sent while the original is still awaited, when its reply seems to be lost.
package retry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/backoff"
	"github.com/aichat/aichat/internal/jsonread"
	"github.com/aichat/aichat/internal/status"
)

// WithDefaults fills in the fields of a policy that are not set.
func WithDefaults(p aichat.RetryPolicy) aichat.RetryPolicy {
	if p.Attempts == 0 {
		p.Attempts = 4
	}
	p.Backoff = aichat.Backoff(backoff.Policy(p.Backoff).OrDefault(100*time.Millisecond, 2*time.Second, 0.5))
	p.ReplyTimeout = backoff.OrDefault(p.ReplyTimeout, 5*time.Second)
	p.MaxRetryAfter = backoff.OrDefault(p.MaxRetryAfter, 5*time.Second)
	return p
}

// A Kind says what repeating a request could do.
type Kind uint8

// The kinds of request.
const (
	// Once would be carried out twice. It is sent again only if it never left.
	Once Kind = iota
	// Overwrite sets a value. A repeat does no harm in itself, but an earlier attempt that
	// is still at work could land after the caller's next write, and undo it.
	Overwrite
	// Poll is a stream's read. It gets one attempt, because the stream will read again.
	Poll
	// Question has a request id, by which the server knows a repeat.
	Question
	// Harmless can be repeated at any time.
	Harmless
)

// KindOf returns a request's kind.
func KindOf(req *aichat.Request) Kind {
	switch {
	case req.Poll:
		return Poll
	case req.Retry == aichat.RetrySafe && (req.Route.Method == "PUT" || req.Command == "AIChatUpdateConversation"):
		return Overwrite
	case req.Retry == aichat.RetrySafe:
		return Harmless
	case req.Retry == aichat.RetryKeyed && hasRequestID(req):
		return Question
	}
	return Once
}

// hasRequestID is checked because a raw call or a middleware may have left the id out.
func hasRequestID(req *aichat.Request) bool {
	return jsonread.Unquote(jsonread.Member(req.Data, "requestId")) != ""
}

// Repeatable reports whether a request may be sent while an earlier copy could still be at work.
func (k Kind) Repeatable() bool { return k == Question || k == Harmless }

// CopyAnswers reports whether a reply to a copy can stand for the reply to the original.
// A copy of a question may be refused just because the original is at work.
func (k Kind) CopyAnswers(code int) bool {
	return status.Success(code) || k == Harmless && !status.Transient(code)
}

// An Outcome is how one attempt ended: with a reply or with an error.
type Outcome struct {
	Reply  *aichat.Reply
	Err    error
	Sent   bool // with Err: the server may have taken the request
	Final  bool // another attempt would be of no use
	Copies int  // how many copies were sent during the attempt
	// Frame is set for a TCP reply whose data has not been scanned yet. Reply.Data then runs to its end.
	Frame []byte
}

// Ended returns the outcome of an attempt that its context cut short.
func Ended(ctx context.Context, sent bool) Outcome {
	err := context.Cause(ctx)
	if !errors.Is(err, ctx.Err()) {
		err = fmt.Errorf("%w: %w", ctx.Err(), err)
	}
	return Outcome{Err: err, Sent: sent, Final: true}
}

func (o Outcome) mayHaveRun() bool {
	if o.Reply != nil {
		return o.Reply.Status >= status.InternalServerError
	}
	return o.Sent
}

// A Call follows the attempts at one request.
type Call struct {
	Kind Kind

	policy    *aichat.RetryPolicy
	budget    *Budget
	attempts  int  // copies included
	maybeDone bool // by something that was sent before the last attempt, or beside it
	last      Outcome
	trouble   error // why the latest attempt failed, unless its context ended it
}

// Begin starts a call.
func Begin(policy *aichat.RetryPolicy, budget *Budget, req *aichat.Request) Call {
	return Call{Kind: KindOf(req), policy: policy, budget: budget}
}

// CopiesLeft returns how many copies may be sent during the next attempt.
func (c *Call) CopiesLeft() int {
	if !c.Kind.Repeatable() {
		return 0
	}
	return c.policy.Attempts - c.attempts - 1
}

// Record takes an attempt's outcome. It says whether to try again, and after what pause.
func (c *Call) Record(ctx context.Context, o Outcome) (pause time.Duration, again bool) {
	c.maybeDone = c.maybeDone || c.last.mayHaveRun() || o.Copies > 0
	c.last = o
	c.attempts += 1 + o.Copies
	switch {
	case o.Reply != nil && status.Success(o.Reply.Status):
		c.budget.earn()
		return 0, false
	case o.Final:
		return 0, false
	case o.Reply != nil:
		c.trouble = fmt.Errorf("the last reply had status %d", o.Reply.Status)
	default:
		c.trouble = o.Err
	}
	if c.attempts >= c.policy.Attempts || !c.mayRepeat(o) {
		return 0, false
	}

	pace := backoff.Policy(c.policy.Backoff)
	pause = pace.Delay(c.attempts - 1)
	if o.Reply != nil {
		if o.Reply.RetryAfter > c.policy.MaxRetryAfter || !c.budget.spend() {
			return 0, false
		}
		if o.Reply.Status == status.Conflict { // the earlier attempt needs time to finish
			pace.Min = pace.Max
			pause = pace.Delay(0)
		}
		pause += o.Reply.RetryAfter
	}
	deadline, ok := ctx.Deadline()
	return pause, !ok || pause < time.Until(deadline)
}

// mayRepeat reports whether another attempt is safe, and could end otherwise.
func (c *Call) mayRepeat(o Outcome) bool {
	if o.Reply == nil {
		return c.Kind.Repeatable() || !o.Sent && c.Kind != Poll
	}
	code := o.Reply.Status
	switch c.Kind {
	case Harmless:
		return status.Transient(code)
	case Question: // what keeps the conversation busy may be our own earlier attempt
		return status.Transient(code) || code == status.Conflict && c.maybeDone
	case Overwrite: // a proxy's error, or a timeout, may leave the module still at work
		moduleGaveUp := (code == status.InternalServerError || code == status.ServiceUnavailable) && IsModuleError(o.Reply.Data)
		return moduleGaveUp || code == status.TooManyRequests || code == status.RequestTimeout
	}
	return false
}

// IsModuleError tells the module's {"error":"NOT_FOUND"} from a web framework's
// {"error":"Not Found"} or a proxy's page.
func IsModuleError(body []byte) bool {
	return jx.Valid(body) && status.IsErrorCode(jsonread.Unquote(jsonread.Member(body, "error")))
}

// Result returns what the caller gets after the last attempt.
func (c *Call) Result() (*aichat.Reply, error) {
	if reply := c.last.Reply; reply != nil {
		reply.Resent = c.maybeDone
		return reply, nil
	}
	err := c.last.Err
	if _, explained := errors.AsType[timeoutError](err); !explained && c.trouble != nil && c.last.Final {
		err = Explain(err, c.trouble)
	}
	verdict, opposite := aichat.ErrNotSent, aichat.ErrOutcomeUnknown
	if c.maybeDone || c.last.Sent {
		verdict, opposite = opposite, verdict
	}
	// A token source may have failed with the verdict on a call of its own.
	if errors.Is(err, opposite) {
		err = errors.New(err.Error())
	}
	return nil, fmt.Errorf("%w: %w", verdict, err)
}

// Explain returns err, unless that is a deadline. It then returns an error that still
// matches the deadline, but whose text names the trouble that used the time up.
func Explain(err, trouble error) error {
	if trouble != nil && errors.Is(err, context.DeadlineExceeded) {
		return timeoutError{trouble}
	}
	return err
}

type timeoutError struct{ trouble error }

func (e timeoutError) Error() string   { return "timed out: " + e.trouble.Error() }
func (e timeoutError) Unwrap() []error { return []error{e.trouble, context.DeadlineExceeded} }

package tcp

import (
	"context"
	"fmt"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/link"
	"github.com/aichat/aichat/internal/retry"
	"github.com/aichat/aichat/internal/status"
)

// A call is one request, over all its attempts. Every frame that is sent for it has the
// call's id and a number of its own, so a late reply to an earlier frame still answers it.
type call struct {
	id      uint32
	user    *user
	kind    retry.Kind
	command string
	data    []byte
	// outcomes is how the caller learns that an attempt has ended. It holds one outcome. It
	// is nil for a ping whose reply nobody waits for.
	outcomes chan retry.Outcome

	// Conn.mu guards the rest.
	token      string
	session    *session // that of the attempt in progress; nil between attempts
	queued     bool     // a frame is waiting in the session's queue
	sent       bool     // a frame of this attempt has been written
	sentAt     time.Time
	copies     int // sent during this attempt
	copiesLeft int

	frames   uint8         // how many have been written, which numbers them
	position uint64        // of the latest frame, among those of its session
	original sentFrame     // the oldest frame whose reply may still come; zero if there is none
	refusal  *aichat.Reply // of a copy, held back while the original may still be answered
	retired  []*session    // those that are kept open for this call's reply
}

// A sentFrame is one sending of a call.
type sentFrame struct {
	session *session
	number  uint8
	at      time.Time
}

// Do implements [aichat.Transport].
func (u *user) Do(ctx context.Context, req *aichat.Request) (*aichat.Reply, error) {
	c := u.conn
	data, err := frameData(link.WithLogin(orEmptyObject(req.Data), u.login), c.options.MaxFrameSize)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", aichat.ErrNotSent, err)
	}
	attempts := retry.Begin(&c.options.Retry, &c.budget, req)
	call := &call{id: c.lastID.Add(1), user: u, kind: attempts.Kind, command: req.Command, data: data, outcomes: make(chan retry.Outcome, 1)}
	defer c.forget(call)

	for pause, again := time.Duration(0), true; again; {
		outcome := c.attempt(ctx, call, pause, attempts.CopiesLeft())
		if outcome.Frame != nil {
			c.finishReading(ctx, &outcome)
		}
		pause, again = attempts.Record(ctx, outcome)
	}
	return attempts.Result()
}

// attempt sends a call after a pause, once the connection is up, and waits for the outcome.
func (c *Conn) attempt(ctx context.Context, call *call, pause time.Duration, copiesLeft int) retry.Outcome {
	if outcome, ended := c.waitToSend(ctx, call, pause); ended {
		return outcome
	}
	token, err := link.Token(ctx, call.user.token)
	switch {
	case err != nil:
		return retry.Outcome{Err: err, Final: true}
	case ctx.Err() != nil:
		return retry.Ended(ctx, false)
	}

	c.send(call, token, copiesLeft)
	select {
	case outcome := <-call.outcomes:
		return outcome
	case <-ctx.Done():
		c.withdraw(ctx, call)
		return <-call.outcomes
	}
}

// waitToSend waits out the pause, and then for a session. The call may end meanwhile, as by a
// late reply to an earlier attempt.
func (c *Conn) waitToSend(ctx context.Context, call *call, pause time.Duration) (outcome retry.Outcome, ended bool) {
	var paused <-chan time.Time
	if pause > 0 {
		paused = time.After(pause)
	}
	for paused != nil || c.session.Load() == nil {
		c.mu.Lock()
		connected, up := c.connected, c.session.Load() != nil
		c.mu.Unlock()
		if up && paused == nil {
			break
		}
		select {
		case <-paused:
			paused = nil
		case <-connected:
		case outcome := <-call.outcomes:
			return outcome, true
		case <-call.user.ctx.Done():
			return retry.Outcome{Err: aichat.ErrClosed, Final: true}, true
		case <-ctx.Done():
			c.withdraw(ctx, call)
			return <-call.outcomes, true
		}
	}
	return outcome, false
}

// send begins an attempt. Whatever happens to it then, an outcome is posted.
func (c *Conn) send(call *call, token string, copiesLeft int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.session.Load()
	switch {
	case len(call.outcomes) > 0: // an earlier attempt has just been answered
	case call.user.ctx.Err() != nil:
		c.endAttempt(call, retry.Outcome{Err: aichat.ErrClosed, Final: true})
	case s == nil:
		c.endAttempt(call, retry.Outcome{Err: c.trouble})
	case s.queuedBytes > maxQueued:
		c.endAttempt(call, retry.Outcome{Err: errQueueFull, Final: true})
	default:
		c.calls[call.id] = call
		call.token, call.session, call.copiesLeft = token, s, copiesLeft
		if copiesLeft > 0 || call.isStreamPoll() {
			c.scheduleOverdueCheck()
		}
		c.enqueue(s, call)
	}
}

// withdraw ends an attempt because its context has ended, unless it has an outcome already.
func (c *Conn) withdraw(ctx context.Context, call *call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	outcome := retry.Ended(ctx, false)
	switch {
	case call.refusal != nil:
		outcome = retry.Outcome{Reply: call.refusal, Final: true}
	case call.session != nil:
		outcome.Err = retry.Explain(outcome.Err, call.session.err)
	default:
		outcome.Err = retry.Explain(outcome.Err, c.trouble)
	}
	c.endAttempt(call, outcome)
}

// answer gives a reply to its call. number is that of the frame that it answers.
func (c *Conn) answer(s *session, id uint32, number uint8, outcome retry.Outcome) {
	reply := outcome.Reply
	c.mu.Lock()
	defer c.mu.Unlock()
	call := c.calls[id]
	if call == nil {
		return
	}
	if call.session == s && number == call.frames {
		s.answered = max(s.answered, call.position)
	}
	if !status.Success(reply.Status) {
		reply.Data = link.Redact(reply.Data, call.token)
	}
	switch {
	case number == call.original.number:
		if call.command != pingCommand { // a server may answer pings at once, however busy it is
			c.budget.Replied(time.Since(call.original.at))
		}
	case !call.kind.CopyAnswers(reply.Status):
		call.refusal = reply
		return
	case call.copies > 0:
		c.budget.CopyAnswered()
	}
	call.original, call.refusal = sentFrame{}, nil
	c.endAttempt(call, outcome)
}

// fail ends a call whose reply has come, but cannot be read.
func (c *Conn) fail(id uint32, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if call := c.calls[id]; call != nil {
		c.endAttempt(call, retry.Outcome{Err: err, Final: true})
	}
}

// endCalls ends the calls of the users who have been closed.
func (c *Conn) endCalls() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, call := range c.calls {
		if call.user.ctx.Err() != nil {
			c.endAttempt(call, retry.Outcome{Err: aichat.ErrClosed, Final: true})
		}
	}
}

// endAttempt posts an outcome, unless an earlier one has not been taken yet. A frame that is
// still queued is never written, so a caller who is told "not sent" can believe it. The caller
// holds the lock.
func (c *Conn) endAttempt(call *call, outcome retry.Outcome) {
	if call.queued {
		call.session.dequeue(call)
	}
	outcome.Sent, outcome.Copies = call.sent, call.copies
	call.session, call.sent, call.copies = nil, false, 0
	select {
	case call.outcomes <- outcome:
	default:
	}
}

// forget removes a call that is returning, and closes the sessions that waited only for it.
func (c *Conn) forget(call *call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.calls, call.id)
	for _, s := range call.retired {
		s.awaitedCalls--
		if s.awaitedCalls == 0 {
			s.wire.close()
		}
	}
}

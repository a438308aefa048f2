package tcp

import (
	"context"
	"errors"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/retry"
)

// scheduleOverdueCheck makes sure that checkOverdue will run. One timer for all calls costs
// much less than a timer for each. The caller holds the lock.
func (c *Conn) scheduleOverdueCheck() {
	if c.overdue == nil {
		c.overdue = time.AfterFunc(max(c.options.Retry.ReplyTimeout/5, time.Millisecond), c.checkOverdue)
	}
}

// checkOverdue finds the calls whose replies seem to be lost.
//
// Being overdue is no evidence of that, because TCP itself loses nothing: the server may be working
// through a queue, or a large reply may be on its way. The evidence is that a ping sent after
// the reply fell due is answered first.
func (c *Conn) checkOverdue() {
	replyTimeout := c.options.Retry.ReplyTimeout
	c.mu.Lock()
	s := c.session.Load()
	patience := c.budget.Patience(replyTimeout)
	var overdue []*call
	for _, call := range c.calls {
		limit := patience << min(call.copies, 8)
		if call.isStreamPoll() { // it will be given up and not copied, so a slow reply would be wasted
			limit = 3 * patience
		}
		if call.awaitsReplyOn(s) && time.Since(call.sentAt) >= limit {
			overdue = append(overdue, call)
		}
	}
	c.mu.Unlock()

	overtaken := len(overdue) > 0 && !s.pinged.Load() && c.budget.AllowCopy(replyTimeout) && c.answersPing(s, overdue[0].user)

	c.mu.Lock()
	defer c.mu.Unlock()
	for allowed := overtaken; allowed && len(overdue) > 0; overdue = overdue[1:] {
		if call := overdue[0]; call.awaitsReplyOn(s) && s.err == nil {
			c.recoverLostReply(s, call)
			allowed = len(overdue) > 1 && c.budget.AllowCopy(replyTimeout)
		}
	}
	c.overdue = nil
	if len(c.calls) > 0 {
		c.scheduleOverdueCheck()
	}
}

// recoverLostReply deals with a call whose reply is taken for lost. The caller holds the lock.
func (c *Conn) recoverLostReply(s *session, call *call) {
	if call.isStreamPoll() {
		c.budget.Replied(time.Since(call.sentAt)) // in case it was only slow, the next gets longer
		c.endAttempt(call, retry.Outcome{Err: errors.New("no reply came, though a later ping was answered")})
		return
	}
	call.copies++
	c.enqueue(s, call)
}

// awaitsReplyOn reports whether the call has been written to a session, and can recover from a lost reply.
func (call *call) awaitsReplyOn(s *session) bool {
	return s != nil && call.session == s && !call.queued && (call.copies < call.copiesLeft || call.isStreamPoll())
}

// isStreamPoll tells a stream's read from our own ping, which also gets one attempt.
func (call *call) isStreamPoll() bool { return call.kind == retry.Poll && call.command != pingCommand }

// notePing records that a ping is being sent. The caller holds the lock.
func (s *session) notePing() {
	s.pinged.Store(true)
	s.pingedAt = time.Now()
}

// answersPing reports whether the server answers a ping, with any status.
func (c *Conn) answersPing(s *session, u *user) bool {
	if _, own := s.wire.(*socket); own { // on the program's connection, no watchdog follows up a lost ping
		c.mu.Lock()
		s.notePing()
		c.mu.Unlock()
	}
	ctx, cancel := context.WithTimeout(c.self.ctx, c.link.Keepalive.Timeout)
	defer cancel()
	_, err := u.Do(ctx, &aichat.Request{Command: pingCommand, Poll: true})
	return err == nil
}

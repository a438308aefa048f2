package tcp

import (
	"context"
	"time"

	"github.com/aichat/aichat"
)

// scheduleOverdueCheck makes sure that checkOverdue will run. One timer for all calls costs
// much less than a timer for each. The caller holds the lock.
func (c *Conn) scheduleOverdueCheck() {
	if c.overdue == nil {
		c.overdue = time.AfterFunc(max(c.options.Retry.ReplyTimeout/5, time.Millisecond), c.checkOverdue)
	}
}

// checkOverdue sends copies of the requests whose replies seem to be lost.
//
// Being overdue is no evidence of that, for TCP itself loses nothing: the server may be working
// through a queue, or a large reply may be on its way. The evidence is that a ping sent after
// the reply fell due is answered first.
func (c *Conn) checkOverdue() {
	replyTimeout := c.options.Retry.ReplyTimeout
	c.mu.Lock()
	s := c.session.Load()
	patience := c.budget.Patience(replyTimeout)
	var overdue []*call
	for _, call := range c.calls {
		if call.awaitsReplyOn(s) && time.Since(call.sentAt) >= patience<<min(call.copies, 8) {
			overdue = append(overdue, call)
		}
	}
	c.mu.Unlock()

	overtaken := len(overdue) > 0 && c.budget.AllowCopy(replyTimeout) && c.answersPing(overdue[0].user)

	c.mu.Lock()
	defer c.mu.Unlock()
	for allowed := overtaken; allowed && len(overdue) > 0; overdue = overdue[1:] {
		if call := overdue[0]; call.awaitsReplyOn(s) && s.err == nil {
			call.copies++
			c.enqueue(s, call)
			allowed = len(overdue) > 1 && c.budget.AllowCopy(replyTimeout)
		}
	}
	c.overdue = nil
	if len(c.calls) > 0 {
		c.scheduleOverdueCheck()
	}
}

// awaitsReplyOn reports whether the call has been written to a session, and may be copied.
func (call *call) awaitsReplyOn(s *session) bool {
	return s != nil && call.session == s && !call.queued && call.copies < call.copiesLeft
}

// answersPing reports whether the server answers a ping, with any status.
func (c *Conn) answersPing(u *user) bool {
	ctx, cancel := context.WithTimeout(c.self.ctx, c.link.Keepalive.Timeout)
	defer cancel()
	_, err := u.Do(ctx, &aichat.Request{Command: pingCommand, Poll: true})
	return err == nil
}

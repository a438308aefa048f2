package rest

import (
	"errors"
	"time"

	"github.com/aichat/aichat/internal/backoff"
	"github.com/aichat/aichat/internal/retry"
)

var errDeadConnection = errors.New("no reply came on a connection that had been idle")

// onOverdue deals with an attempt that has had no reply for as long as patience.
//
// A NAT or a load balancer may have forgotten the connection while it was idle, and then the other idle ones
// too. So those are closed, and a copy of the request goes out on a new connection. The original is left to
// run, because the server may only be slow. A connection that was opened for this attempt has just shown that
// it works, and net/http pings an HTTP/2 connection itself, so those are given three times as long.
func (x *exchange) onOverdue(a *attempt, patience time.Duration, copiesLeft int) {
	stillWaitingAfter := func(d time.Duration) bool { return backoff.Sleep(x.ctx, d) && !a.ended.Load() }
	reused, poll := a.reusedConn.Load(), x.call.Kind == retry.Poll
	if a.ended.Load() || !reused && (copiesLeft <= 0 || !stillWaitingAfter(2*patience)) {
		return
	}
	replyTimeout := x.conn.options.Retry.ReplyTimeout
	for {
		for !x.conn.limits.budget.AllowCopy(replyTimeout) {
			if !stillWaitingAfter(max(replyTimeout/10, time.Millisecond)) {
				return
			}
		}
		if reused {
			x.conn.closeIdleConnections()
		}
		if poll { // the stream has one read in flight at a time, and will start the next
			x.conn.limits.budget.Replied(time.Since(a.sentAt)) // in case it was only slow, the next gets longer
			x.cancel(errDeadConnection)
		}
		if copiesLeft <= 0 {
			return
		}
		x.copies.Add(1)
		go x.sendCopy(a.token)
		copiesLeft--
		patience *= 2
		if copiesLeft == 0 || !stillWaitingAfter(patience) {
			return
		}
	}
}

// sendCopy ends the call if the copy's reply can stand for the original's. Any other reply is kept, in case
// the original is never answered.
func (x *exchange) sendCopy(token string) {
	resp, err := x.conn.client.Do(new(x.newRequest(x.ctx, token)))
	if err != nil {
		return
	}
	reply, err := readReply(resp, token, x.conn.options.MaxBodySize)
	switch {
	case err != nil:
	case x.call.Kind.CopyAnswers(reply.Status):
		x.conn.limits.budget.CopyAnswered()
		x.copyReply.Store(reply)
		x.cancel(nil)
	default:
		x.copyReply.CompareAndSwap(nil, reply)
	}
}

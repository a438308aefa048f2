// Package throttle limits how many polls are in flight on one connection or one
// shared HTTP client. A poll is a stream's own read of its run. Users' calls do not
// pass through here, so they never wait behind the polls that are queued.
package throttle

import (
	"container/list"
	"context"
	"errors"
	"sync"
	"time"
)

// The number of polls that may be in flight moves between these bounds.
const (
	minWindow   = 4
	startWindow = 16
	maxWindow   = 64
)

// queueingDelay is how much later than twice the fastest reply a reply may come
// before it shows that polls are queueing at the server.
const queueingDelay = 500 * time.Millisecond

// ErrStalled fails the polls that are queued behind a connection that answers
// nothing. Without it, each would have to time out in turn to notice an outage.
var ErrStalled = errors.New("the connection is not answering the reads that went before")

// A Result says how a poll ended.
type Result uint8

// The results of a poll.
const (
	Answered   Result = iota // the server replied, and did not ask for less traffic
	Refused                  // the server replied that it is overloaded or failing
	Unanswered               // no reply came
	Abandoned                // the stream stopped waiting, which says nothing of the server
)

// A Limiter admits more polls at once while replies are quick, and fewer when they are slow or refused.
// Its clients take turns, and each client's polls go in order of arrival. The zero value is ready.
type Limiter struct {
	mu          sync.Mutex
	inFlight    int
	busyClients int           // those with a poll in flight
	growth      int           // the window's distance from startWindow
	fastest     time.Duration // what a reply takes when nothing is queueing
	replied     time.Time     // when the last reply came
	waiting     list.List     // of the *Client that have a poll queued, in the order of their turns
}

// A Client is one user of a limiter, whose lock guards it. The zero value is ready.
type Client struct {
	inFlight int
	queue    list.List     // of chan error
	place    *list.Element // in Limiter.waiting
}

// Acquire waits for a poll's turn. If it returns nil, Release must follow.
func (l *Limiter) Acquire(ctx context.Context, c *Client) error {
	l.mu.Lock()
	if l.waiting.Len() == 0 && l.inFlight < l.window() {
		l.start(c)
		l.mu.Unlock()
		return nil
	}
	turn := make(chan error, 1)
	place := c.queue.PushBack(turn)
	if c.place == nil {
		c.place = l.waiting.PushBack(c)
	}
	l.admit()
	l.mu.Unlock()

	select {
	case err := <-turn:
		return err
	case <-ctx.Done():
	}
	l.mu.Lock()
	l.dequeue(c, place)
	l.mu.Unlock()
	// The turn may have come at the same moment, and must then be passed on.
	if len(turn) > 0 && <-turn == nil {
		l.Release(c, Abandoned, 0)
	}
	return ctx.Err()
}

// Release ends a poll that took the given time, and admits the next ones.
func (l *Limiter) Release(c *Client, result Result, took time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inFlight--
	c.inFlight--
	if c.inFlight == 0 {
		l.busyClients--
	}
	switch result {
	case Answered:
		l.replied = time.Now()
		l.adapt(took)
	case Refused:
		l.replied = time.Now()
		l.resize(-1)
	case Unanswered:
		l.resize(-1)
		for took > queueingDelay && time.Since(l.replied) >= took && l.waiting.Len() > 0 {
			next := l.waiting.Front().Value.(*Client)
			l.dequeue(next, next.queue.Front()) <- ErrStalled
		}
	}
	l.admit()
}

func (l *Limiter) admit() {
	for c := l.next(); c != nil; c = l.next() {
		l.start(c)
		l.waiting.MoveToBack(c.place)
		l.dequeue(c, c.queue.Front()) <- nil
	}
}

func (l *Limiter) start(c *Client) {
	if c.inFlight == 0 {
		l.busyClients++
	}
	l.inFlight++
	c.inFlight++
}

// next returns the client whose poll may start now, or nil. If a few clients fill the window, others
// still get a poll each. Those few may be stuck in a token source or a middleware of their own.
func (l *Limiter) next() *Client {
	for place := l.waiting.Front(); place != nil; place = place.Next() {
		switch c := place.Value.(*Client); {
		case l.inFlight < l.window():
			return c
		case l.busyClients >= minWindow:
			return nil
		case c.inFlight == 0:
			return c
		}
	}
	return nil
}

// dequeue removes a poll from its client's queue, if it is still there.
func (l *Limiter) dequeue(c *Client, poll *list.Element) chan error {
	turn := c.queue.Remove(poll).(chan error)
	if c.queue.Len() == 0 && c.place != nil {
		l.waiting.Remove(c.place)
		c.place = nil
	}
	return turn
}

// adapt moves the window by the time that a reply took. With the smallest window
// the delay cannot be of our making, so it becomes the new standard: a server that
// is distant or slow, but not overloaded, gets its window back.
func (l *Limiter) adapt(took time.Duration) {
	if l.fastest == 0 || took < l.fastest || l.window() == minWindow && l.inFlight < minWindow {
		l.fastest = max(took, 1)
	}
	switch {
	case took > 2*l.fastest+queueingDelay:
		l.resize(-1)
	case l.waiting.Len() > 0:
		l.resize(+1)
	}
}

func (l *Limiter) window() int { return startWindow + l.growth }

func (l *Limiter) resize(step int) {
	l.growth = min(max(l.window()+step, minWindow), maxWindow) - startWindow
}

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

// A Limiter admits polls in order of arrival. It admits more at once while replies
// are quick, and fewer when they are slow or refused. The zero value is ready.
type Limiter struct {
	mu       sync.Mutex
	inFlight int
	growth   int           // the window's distance from startWindow
	fastest  time.Duration // what a reply takes when nothing is queueing
	replied  time.Time     // when the last reply came
	queue    list.List     // of chan error
}

// Acquire waits for a poll's turn. If it returns nil, Release must follow.
func (l *Limiter) Acquire(ctx context.Context) error {
	l.mu.Lock()
	if l.queue.Len() == 0 && l.inFlight < l.window() {
		l.inFlight++
		l.mu.Unlock()
		return nil
	}
	turn := make(chan error, 1)
	place := l.queue.PushBack(turn)
	l.mu.Unlock()

	select {
	case err := <-turn:
		return err
	case <-ctx.Done():
	}
	l.mu.Lock()
	l.queue.Remove(place)
	l.mu.Unlock()
	// The turn may have come at the same moment, and must then be passed on.
	if len(turn) > 0 && <-turn == nil {
		l.Release(Abandoned, 0)
	}
	return ctx.Err()
}

// Release ends a poll that took the given time, and admits the next ones.
func (l *Limiter) Release(result Result, took time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inFlight--
	switch result {
	case Answered:
		l.replied = time.Now()
		l.adapt(took)
	case Refused:
		l.replied = time.Now()
		l.resize(-1)
	case Unanswered:
		l.resize(-1)
		for took > queueingDelay && time.Since(l.replied) >= took && l.queue.Len() > 0 {
			l.dequeue() <- ErrStalled
		}
	}
	for l.queue.Len() > 0 && l.inFlight < l.window() {
		l.inFlight++
		l.dequeue() <- nil
	}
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
	case l.queue.Len() > 0:
		l.resize(+1)
	}
}

func (l *Limiter) window() int { return startWindow + l.growth }

func (l *Limiter) resize(step int) {
	l.growth = min(max(l.window()+step, minWindow), maxWindow) - startWindow
}

func (l *Limiter) dequeue() chan error { return l.queue.Remove(l.queue.Front()).(chan error) }

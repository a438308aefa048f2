// Package link has what a TCP connection and a WebSocket share: passing frames to listeners
// and callbacks, watching for silence, pacing reconnects, and presenting a token.
package link

import (
	"bytes"
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/internal/backoff"
)

// healthyAge is how long a connection must last for the pauses between reconnects to start
// over. It is longer than it takes to find that a connection is silent.
const healthyAge = 30 * time.Second

// A Link is one transport's source of events. It outlives the transport's connections.
type Link struct {
	Keepalive aichat.Keepalive

	logger  *slog.Logger
	onState func(aichat.ConnState)
	onFrame func([]byte)
	// The queues are separate so that a flood of frames cannot push out a change of state.
	states, frames callbackQueue
	skipped        atomic.Uint64
	silentInARow   atomic.Int64 // connections that a watchdog has given up

	mu        sync.Mutex
	listeners []*aichat.Listener
	live      bool
	liveSince time.Time
	failures  int // connections in a row that failed young
}

// New returns a link that is down. The logger and the callbacks may be nil.
func New(keepalive aichat.Keepalive, logger *slog.Logger, onState func(aichat.ConnState), onFrame func([]byte)) *Link {
	keepalive.PingAfter = backoff.OrDefault(keepalive.PingAfter, 15*time.Second)
	keepalive.Timeout = backoff.OrDefault(keepalive.Timeout, 10*time.Second)
	keepalive.Reconnect = aichat.Backoff(backoff.Policy(keepalive.Reconnect).OrDefault(500*time.Millisecond, 15*time.Second, 0.5))
	return &Link{Keepalive: keepalive, logger: logger, onState: onState, onFrame: onFrame}
}

// Listen passes events to a listener until stop is called.
func (l *Link) Listen(listener aichat.Listener) (stop func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.listeners = append(l.listeners, &listener)
	listener.FeedChanged(l.live)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.listeners = slices.DeleteFunc(l.listeners, func(other *aichat.Listener) bool { return other == &listener })
	}
}

// SetLive tells the listeners whether events flow.
func (l *Link) SetLive(live bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case live == l.live:
		return
	case live:
		l.liveSince = time.Now()
	case time.Since(l.liveSince) >= healthyAge:
		l.failures = 0
	}
	l.live = live
	for _, listener := range l.listeners {
		(*listener).FeedChanged(live)
	}
}

// Deliver passes an event to the listeners.
func (l *Link) Deliver(e *events.Envelope) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, listener := range l.listeners {
		(*listener).Event(e)
	}
}

// PassOn gives a copy of a frame that is not ours to the OnFrame callback.
func (l *Link) PassOn(data []byte) {
	if l.onFrame != nil {
		own := bytes.Clone(data)
		l.frames.add(len(own), func() { l.onFrame(own) })
	}
}

// Skip counts a frame that cannot be read. Its bytes are never logged, because some of the
// platform's frames hold passwords.
func (l *Link) Skip(why string) {
	count := l.skipped.Add(1)
	if l.logger != nil {
		l.frames.add(0, func() { l.logger.Debug("aichat: skipped a frame that "+why, "skipped", count) })
	}
}

// Report tells the OnState callback and the logger of a change.
func (l *Link) Report(state aichat.ConnState) {
	if l.onState == nil && l.logger == nil {
		return
	}
	l.states.add(0, func() {
		switch {
		case l.logger == nil:
		case state.Err != nil:
			l.logger.Warn("aichat: connection "+string(state.Status), "error", state.Err, "retryIn", state.RetryIn)
		default:
			l.logger.Debug("aichat: connection " + string(state.Status))
		}
		if l.onState != nil {
			l.onState(state)
		}
	})
}

// Stats returns what has been skipped so far.
func (l *Link) Stats() aichat.ConnStats {
	return aichat.ConnStats{SkippedFrames: l.skipped.Load(), DroppedCallbacks: l.states.dropped.Load() + l.frames.dropped.Load()}
}

// WaitToReconnect reports that a connection failed, and waits until it is time to dial
// again. If ctx ends first, it reports that the link is closed and returns false.
func (l *Link) WaitToReconnect(ctx context.Context, cause error) bool {
	l.SetLive(false)
	l.mu.Lock()
	delay := backoff.Policy(l.Keepalive.Reconnect).Delay(l.failures)
	l.failures++
	l.mu.Unlock()

	if ctx.Err() == nil {
		l.Report(aichat.ConnState{Status: aichat.StatusDisconnected, Err: cause, RetryIn: delay})
		if backoff.Sleep(ctx, delay) {
			return true
		}
	}
	l.mu.Lock()
	l.failures = 0
	l.mu.Unlock()
	l.Report(aichat.ConnState{Status: aichat.StatusClosed})
	return false
}

// Package link is what a TCP connection and a WebSocket feed share: sorting
// frames to listeners and callbacks, watching for silence, and reconnecting.
package link

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/backoff"
	"github.com/aichat/aichat/internal/frame"
)

// healthySpell is how long a connection must last for the delays to start over.
// It is longer than it takes to find a connection silent.
const healthySpell = 30 * time.Second

// A Link is one transport's source of events, across its connections.
type Link struct {
	Keepalive aichat.Keepalive

	logger  *slog.Logger
	onState func(aichat.ConnState)
	onFrame func([]byte)
	// A flood of frames must not crowd out the news of the connection.
	states, frames callbacks
	skipped        atomic.Uint64

	mu        sync.Mutex
	listeners []*aichat.Listener
	live      bool
}

// New returns a link that is down. The logger and the callbacks may be nil.
func New(keepalive aichat.Keepalive, logger *slog.Logger, onState func(aichat.ConnState), onFrame func([]byte)) *Link {
	keepalive.PingAfter = cmp.Or(keepalive.PingAfter, 15*time.Second)
	keepalive.Timeout = cmp.Or(keepalive.Timeout, 10*time.Second)
	keepalive.Reconnect = backoff.WithDefaults(keepalive.Reconnect, 500*time.Millisecond, 15*time.Second, 0.5)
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
	l.live = live
	for _, listener := range l.listeners {
		(*listener).FeedChanged(live)
	}
}

// Live reports whether events flow.
func (l *Link) Live() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.live
}

// Sort reads a frame into f, deals with it if it is an event or not ours, and
// returns its kind.
func (l *Link) Sort(f *frame.Frame, data []byte) frame.Kind {
	kind := f.Read(data)
	switch kind {
	case frame.Event:
		l.mu.Lock()
		for _, listener := range l.listeners {
			(*listener).Event(&f.Event)
		}
		l.mu.Unlock()
	case frame.Foreign:
		l.PassOn(data)
	case frame.Malformed:
		l.Skip("is not JSON, or is nested too deep")
	}
	return kind
}

// PassOn gives a frame that is not ours to the callback for those.
func (l *Link) PassOn(data []byte) {
	if l.onFrame != nil {
		own := bytes.Clone(data)
		l.frames.add(len(own), func() { l.onFrame(own) })
	}
}

// Skip counts a frame that cannot be read. Its bytes are never logged, for
// some of the platform's frames hold passwords.
func (l *Link) Skip(why string) {
	count := l.skipped.Add(1)
	if l.logger != nil {
		l.frames.add(0, func() { l.logger.Debug("aichat: skipped a frame that "+why, "skipped", count) })
	}
}

// Report tells the state callback and the logger of a change.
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

// Stats returns what has been passed over so far.
func (l *Link) Stats() aichat.ConnStats {
	return aichat.ConnStats{SkippedFrames: l.skipped.Load(), DroppedCallbacks: l.states.dropped.Load() + l.frames.dropped.Load()}
}

// Maintain calls serve, which runs one connection until it fails, again and
// again until ctx ends.
func (l *Link) Maintain(ctx context.Context, serve func() error) {
	defer l.Report(aichat.ConnState{Status: aichat.StatusClosed})
	for failures := 0; ctx.Err() == nil; failures++ {
		began := time.Now()
		err := serve()
		l.SetLive(false)
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) >= healthySpell {
			failures = 0
		}
		delay := backoff.Delay(l.Keepalive.Reconnect, failures)
		l.Report(aichat.ConnState{Status: aichat.StatusDisconnected, Err: err, RetryIn: delay})
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
	}
}

package aichat

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/aichat/aichat/internal/router"
	"github.com/aichat/aichat/internal/sharing"
	"github.com/aichat/aichat/internal/throttle"
)

// sweepInterval is how often the registry looks for streams that were dropped without Close.
const sweepInterval = 5 * time.Second

// A streamRegistry knows a client's open streams. It listens to the transport only
// while there are any, or a question is being sent.
type streamRegistry struct {
	transport Transport

	mu      sync.Mutex
	open    map[*subscription]struct{}
	refs    int            // the open streams, and the calls of acquire not yet released
	session *listenSession // nil when refs is 0
	sweeper *time.Timer
	closed  bool

	draining context.Context // Shutdown's, once it has been called
	drained  chan struct{}   // closed when refs comes to 0 during Shutdown
}

// A listenSession lasts from a call of [Transport.Listen] until its stop function is called.
type listenSession struct {
	sharing.Resources
	polls throttle.Client
	ready chan struct{} // closed when Listen has returned
	stop  func()
}

// acquire keeps the client listening until release is called. It returns once events
// are flowing, or are known not to.
func (r *streamRegistry) acquire(ctx context.Context) (*listenSession, error) {
	r.mu.Lock()
	if r.draining != nil || r.closed {
		r.mu.Unlock()
		return nil, ErrClosed
	}
	r.refs++
	first := r.session == nil
	if first {
		r.session = &listenSession{ready: make(chan struct{})}
		r.sweeper = time.AfterFunc(sweepInterval, r.sweep)
	}
	session := r.session
	r.mu.Unlock()

	if first {
		// A transport that serves many clients replaces these with its own.
		session.Router, session.Limiter = new(router.Router), new(throttle.Limiter)
		session.stop = r.transport.Listen(sharing.NewContext(ctx, &session.Resources), session.Router)
		close(session.ready)
		return session, nil
	}
	select {
	case <-session.ready:
		return session, nil
	case <-ctx.Done():
		r.release()
		return nil, ctx.Err()
	}
}

// release undoes acquire. The last one stops listening.
func (r *streamRegistry) release() {
	r.mu.Lock()
	r.refs--
	if r.refs > 0 {
		r.mu.Unlock()
		return
	}
	session := r.session
	r.session = nil
	r.sweeper.Stop()
	if r.drained != nil {
		close(r.drained)
	}
	r.mu.Unlock()
	session.stop()
}

// add registers a new stream. The caller has called acquire.
func (r *streamRegistry) add(sub *subscription) {
	r.mu.Lock()
	if r.open == nil {
		r.open = map[*subscription]struct{}{}
	}
	r.open[sub] = struct{}{}
	r.refs++
	draining, closed := r.draining, r.closed
	r.mu.Unlock()

	// Close or Shutdown may have come while the question was being sent.
	switch {
	case closed:
		r.closeStream(sub)
	case draining != nil:
		followToEnd(draining, sub)
	}
}

// remove stops a stream's events, unless that has been done.
func (r *streamRegistry) remove(sub *subscription, finished bool) {
	r.mu.Lock()
	_, wasOpen := r.open[sub]
	delete(r.open, sub)
	r.mu.Unlock()
	if wasOpen {
		sub.cancel(finished)
		r.release()
	}
}

// sweep removes the streams that the garbage collector has freed.
func (r *streamRegistry) sweep() {
	r.mu.Lock()
	open := slices.Collect(maps.Keys(r.open))
	if r.session != nil {
		r.sweeper.Reset(sweepInterval)
	}
	r.mu.Unlock()
	for _, sub := range open {
		if sub.stream.Value() == nil {
			r.remove(sub, false)
		}
	}
}

// drain refuses new streams, and waits for the open ones to end.
func (r *streamRegistry) drain(ctx context.Context) error {
	r.mu.Lock()
	r.draining = ctx
	if r.refs == 0 {
		r.mu.Unlock()
		return nil
	}
	if r.drained == nil {
		r.drained = make(chan struct{})
	}
	drained := r.drained
	for sub := range r.open {
		followToEnd(ctx, sub)
	}
	r.mu.Unlock()

	select {
	case <-drained:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// followToEnd waits on a stream in the background, because a stream reads its run only
// while someone waits on it. The stream keeps the outcome for its owner.
func followToEnd(ctx context.Context, sub *subscription) {
	if s := sub.stream.Value(); s != nil {
		go s.Result(ctx) //nolint:errcheck // the owner gets the error
	}
}

// close ends every stream with [ErrClosed].
func (r *streamRegistry) close() {
	r.mu.Lock()
	r.closed = true
	open := slices.Collect(maps.Keys(r.open))
	r.mu.Unlock()
	for _, sub := range open {
		r.closeStream(sub)
	}
}

func (r *streamRegistry) closeStream(sub *subscription) {
	sub.update(func(s *Stream) { s.fail(ErrClosed) })
	r.remove(sub, false)
}

package rest

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/link"
)

var errSilent = errors.New("the WebSocket carries none of the module's events, so answers come by polling; " +
	"a customer's token needs rest.Options.Login")

// A feed keeps a WebSocket open while there are streams, and a little longer.
type feed struct {
	conn        *Conn
	url         *url.URL
	link        *link.Link
	wait        time.Duration
	idleTimeout time.Duration
	carries     atomic.Bool // this socket has had an event of ours

	mu        sync.Mutex
	listeners int
	spell     *spell // nil while the feed is shut
	previous  *spell
	idle      *time.Timer
	askedAt   time.Time // of the first question that no event has followed
	silent    bool      // and that has been reported
}

// A spell lasts from opening the feed to shutting it, over any reconnects.
type spell struct {
	stop    context.CancelFunc
	settle  func()
	settled chan struct{} // closed when the first socket is ready or has failed
	ended   chan struct{}
}

func newFeed(c *Conn) (*feed, error) {
	o := &c.options
	u, err := link.ParseURL(o.EventsURL, "wss", "ws")
	return &feed{
		conn: c, url: u, link: link.New(o.Keepalive, o.Logger, o.OnState, o.OnFrame),
		wait: cmp.Or(o.FeedWait, time.Second), idleTimeout: cmp.Or(o.FeedIdleTimeout, 30*time.Second),
	}, err
}

func (f *feed) listen(ctx context.Context, l aichat.Listener) (stop func()) {
	f.mu.Lock()
	f.listeners++
	if f.spell == nil {
		f.spell = f.open(f.previous)
	}
	settled := f.spell.settled
	f.mu.Unlock()

	select {
	case <-settled:
	case <-time.After(2 * f.wait):
	case <-ctx.Done():
	}
	unlisten := f.link.Listen(l)
	return sync.OnceFunc(func() {
		unlisten()
		f.release()
	})
}

func (f *feed) open(previous *spell) *spell {
	ctx, stop := context.WithCancel(f.conn.ctx)
	s := &spell{stop: stop, settled: make(chan struct{}), ended: make(chan struct{})}
	s.settle = sync.OnceFunc(func() { close(s.settled) })
	go func() {
		defer close(s.ended)
		defer s.settle()
		if previous != nil {
			<-previous.ended // so that its last word on the link does not follow our first
		}
		f.link.Maintain(ctx, func() error {
			defer s.settle()
			return f.serve(ctx, s.settle)
		})
	}()
	return s
}

func (f *feed) release() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.listeners--; f.listeners > 0 || f.spell == nil {
		return
	}
	if f.idle == nil {
		f.idle = time.AfterFunc(f.idleTimeout, f.shutIfIdle)
	} else {
		f.idle.Reset(f.idleTimeout)
	}
}

func (f *feed) shutIfIdle() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.listeners == 0 {
		f.shut()
	}
}

func (f *feed) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.idle != nil {
		f.idle.Stop()
	}
	f.shut()
}

func (f *feed) shut() {
	if f.spell != nil {
		f.spell.stop()
		f.previous, f.spell = f.spell, nil
	}
}

// observe watches the calls for the sign that an open socket is of no use: a
// question was accepted, no event followed, and a stream has begun to poll.
func (f *feed) observe(command string, reply *aichat.Reply) {
	if f.carries.Load() || reply.Status/100 != 2 {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.silent || !f.link.Live():
	case command == "AIChatSendMessage" && f.askedAt.IsZero():
		f.askedAt = time.Now()
	case command == "AIChatGetRun" && !f.askedAt.IsZero() && time.Since(f.askedAt) >= f.wait:
		f.silent = true
		f.link.Report(aichat.ConnState{Status: aichat.StatusSilent, Err: errSilent})
	}
}

// setCarries starts the watch afresh for a new socket, or ends it.
func (f *feed) setCarries(carries bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.silent && carries {
		f.link.Report(aichat.ConnState{Status: aichat.StatusConnected})
	}
	f.carries.Store(carries)
	f.askedAt, f.silent = time.Time{}, false
}

package rest

import (
	"context"
	"errors"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/backoff"
	"github.com/aichat/aichat/internal/link"
)

const sendMessageCommand = "AIChatSendMessage"

// A feed keeps a WebSocket open while there are streams, and a little longer.
type feed struct {
	conn        *Conn
	url         *url.URL
	link        *link.Link
	wait        time.Duration
	idleTimeout time.Duration
	socket      atomic.Pointer[socket] // nil while there is none

	mu        sync.Mutex
	listeners int
	session   *feedSession // the latest, which may have been stopped
	idle      *time.Timer
}

// A feedSession lasts from opening the feed to closing it, over any reconnects.
type feedSession struct {
	ctx     context.Context
	stop    context.CancelFunc
	settled chan struct{} // closed when the first socket is ready, or has failed
	ended   chan struct{}
}

func newFeed(c *Conn) (*feed, error) {
	o := &c.options
	u, err := link.ParseURL(o.EventsURL, "wss", "ws")
	if err != nil {
		return nil, err
	}
	if u.Scheme == "ws" && o.TLS != nil {
		return nil, errors.New("a TLS configuration needs a wss:// URL; ws:// would send the token unencrypted")
	}
	return &feed{
		conn: c, url: u, link: link.New(o.Keepalive, o.Logger, o.OnState, o.OnFrame),
		wait: backoff.OrDefault(o.FeedWait, time.Second), idleTimeout: backoff.OrDefault(o.FeedIdleTimeout, 30*time.Second),
	}, nil
}

func (f *feed) listen(ctx context.Context, l aichat.Listener) (stop func()) {
	// A socket that was opened with an older token is replaced while no stream depends on it. That works
	// even with a server that takes only one token on each socket.
	var stale bool
	if s := f.socket.Load(); s != nil {
		token, err := link.Token(ctx, f.conn.options.Token)
		stale = err == nil && token != s.firstToken
	}

	f.mu.Lock()
	if stale && f.listeners == 0 {
		f.session.stop()
	}
	f.listeners++
	if f.session == nil || f.session.ctx.Err() != nil {
		f.session = f.open(f.session)
	}
	settled := f.session.settled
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

func (f *feed) open(previous *feedSession) *feedSession {
	s := &feedSession{settled: make(chan struct{}), ended: make(chan struct{})}
	s.ctx, s.stop = context.WithCancel(f.conn.ctx)
	settle := sync.OnceFunc(func() { close(s.settled) })
	go func() {
		defer close(s.ended)
		if previous != nil {
			<-previous.ended // its report that the link is closed must come before our first
		}
		for again := true; again; {
			err := f.serve(s.ctx, settle)
			settle()
			again = f.link.WaitToReconnect(s.ctx, err)
		}
	}()
	return s
}

func (f *feed) release() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.listeners--
	switch {
	case f.listeners > 0 || f.session.ctx.Err() != nil:
	case f.idle == nil:
		f.idle = time.AfterFunc(f.idleTimeout, f.stopIfIdle)
	default:
		f.idle.Reset(f.idleTimeout)
	}
}

func (f *feed) stopIfIdle() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.listeners == 0 {
		f.session.stop()
	}
}

// close waits for the closing handshake, which the end of the Conn's context has begun. A program that
// exits right after Close would otherwise cut it short.
func (f *feed) close() {
	f.mu.Lock()
	if f.idle != nil {
		f.idle.Stop()
	}
	session := f.session
	f.mu.Unlock()
	if session != nil {
		select {
		case <-session.ended:
		case <-time.After(closeTimeout):
		}
	}
}

// beforeRequest lets the socket present the token that a question or a poll is about to carry.
func (f *feed) beforeRequest(ctx context.Context, req *aichat.Request, token string) {
	switch s := f.socket.Load(); {
	case s == nil:
	case req.Poll:
		s.present(token)
	case req.Command == sendMessageCommand:
		s.beforeQuestion(ctx, token)
	}
}

// afterReply lets the socket notice that it carries none of our events.
func (f *feed) afterReply(req *aichat.Request) {
	switch s := f.socket.Load(); {
	case s == nil:
	case req.Poll:
		s.afterPoll()
	case req.Command == sendMessageCommand:
		s.afterQuestion()
	}
}

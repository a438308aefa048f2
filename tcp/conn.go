// Package tcp is the [aichat.Transport] over the platform's TCP protocol, with or without TLS.
//
// One connection carries any number of calls at once, and the events of their answers.
// [Dial] opens a connection, watches it for silence, and dials again when it breaks. Calls
// wait for that, and are sent again if their retry class allows. [NewExternal] works over a
// connection that the program already holds. With either, [Conn.User] lets any number of
// users share the connection.
package tcp

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/frame"
	"github.com/aichat/aichat/internal/link"
	"github.com/aichat/aichat/internal/retry"
	"github.com/aichat/aichat/internal/router"
	"github.com/aichat/aichat/internal/sharing"
	"github.com/aichat/aichat/internal/throttle"
)

// Options configure a [Conn]. Most programs set only Token.
type Options struct {
	// Token is the connection's own identity. It may be nil if all calls go through [Conn.User].
	Token aichat.TokenSource
	// Login is the account that requests are about. A customer's token needs it, and an
	// account's own token does not.
	Login int64
	// TLS is for a tls:// URL. By default the server is verified against the system's roots.
	TLS *tls.Config
	// Dial opens the socket, beneath any TLS.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Logger is never given a token or a frame. The default is silent.
	Logger *slog.Logger

	// OnState is told when the connection comes and goes.
	OnState func(aichat.ConnState)
	// OnFrame gets the platform's other traffic, such as quotes. It is not validated, and
	// some of it holds passwords. The callback may keep the slice.
	//
	// Each callback runs on a goroutine of its own, in order, and may use the client. If
	// it falls 1,024 calls behind, the oldest are dropped and counted in [Conn.Stats].
	OnFrame func(frame []byte)

	Retry     aichat.RetryPolicy
	Keepalive aichat.Keepalive
	// MaxFrameSize limits a frame in either direction. The default is 16 MiB, and the most
	// is 256 MiB.
	MaxFrameSize int
}

// A Conn is a connection to the platform. It outlives the sockets that carry it.
type Conn struct {
	options  Options
	link     *link.Link
	self     user // the identity of the Conn's own calls; its context ends with Close
	idPrefix string
	lastID   atomic.Uint32

	// These are shared by all the users of the connection.
	budget      retry.Budget
	polls       throttle.Limiter
	usersRouter func() *router.Router

	session atomic.Pointer[session] // nil while the connection is down; set under mu

	mu        sync.Mutex       // also guards the sessions and the calls
	calls     map[uint32]*call // those that have been sent and have not returned
	trouble   error            // why the connection is down
	connected chan struct{}    // closed when the next session begins
	overdue   *time.Timer      // runs checkOverdue; nil when there are no calls to check
}

var _ aichat.Transport = (*Conn)(nil)

func newConn(options Options) *Conn {
	options.Retry = retry.WithDefaults(options.Retry)
	options.MaxFrameSize = frame.Limit(options.MaxFrameSize)
	c := &Conn{
		options: options, idPrefix: newIDPrefix(), calls: map[uint32]*call{}, connected: make(chan struct{}),
		link: link.New(options.Keepalive, options.Logger, options.OnState, options.OnFrame),
	}
	c.self = user{conn: c, token: options.Token, login: options.Login}
	c.self.ctx, c.self.cancel = context.WithCancel(context.Background())
	c.usersRouter = sync.OnceValue(func() *router.Router {
		shared := new(router.Router)
		c.link.Listen(shared)
		return shared
	})
	return c
}

// Do implements [aichat.Transport].
func (c *Conn) Do(ctx context.Context, req *aichat.Request) (*aichat.Reply, error) {
	return c.self.Do(ctx, req)
}

// Listen implements [aichat.Transport]. The listener gets every event of the AI module that
// comes on the connection.
func (c *Conn) Listen(ctx context.Context, l aichat.Listener) (stop func()) {
	sharing.From(ctx).Limiter = &c.polls
	return c.link.Listen(l)
}

// Stats returns what the connection has had to skip.
func (c *Conn) Stats() aichat.ConnStats { return c.link.Stats() }

// Close ends every call with [aichat.ErrClosed], the calls of its users too. It may be called
// more than once, and from a callback.
func (c *Conn) Close() error {
	c.self.cancel()
	c.endCalls()
	if s := c.session.Load(); s != nil {
		c.endSession(s, aichat.ErrClosed)
	}
	c.link.SetLive(false)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.overdue != nil {
		c.overdue.Stop()
	}
	return nil
}

// beginSession starts to send requests over a session. When it goes down, which it may have done
// already, onDown is called on a goroutine of its own.
func (c *Conn) beginSession(s *session, onDown func(cause error)) {
	c.link.SetLive(true)
	c.mu.Lock()
	if s.err != nil {
		c.trouble = s.err
		go onDown(s.err)
	} else {
		s.onDown, c.trouble = onDown, nil
		c.session.Store(s)
		close(c.connected)
		c.connected = make(chan struct{})
	}
	c.mu.Unlock()
	if c.self.ctx.Err() != nil { // Close came too early to find the session
		c.Close()
	}
}

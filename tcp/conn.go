// Package tcp is the [aichat.Transport] over the platform's TCP protocol, with
// or without TLS.
//
// One connection carries any number of calls at once, and the events of their
// answers. It is watched for silence and dialled again when it breaks. Calls
// wait for that, and are sent again if their retry class allows.
package tcp

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/frame"
	"github.com/aichat/aichat/internal/link"
	"github.com/aichat/aichat/internal/retry"
)

// Options configure a [Conn]. Most programs set only Token.
type Options struct {
	Token aichat.TokenSource
	// TLS is for a tls:// URL. By default the server is verified against the
	// system's roots.
	TLS *tls.Config
	// Dial opens the socket, beneath any TLS.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Logger gets no token and no frame. The default is silent.
	Logger *slog.Logger

	// OnState is told when the connection comes and goes.
	OnState func(aichat.ConnState)
	// OnFrame gets the platform's other traffic, such as quotes, unchecked and to
	// keep. Some of it holds passwords.
	//
	// Each callback runs on a goroutine of its own, in order, and may use the
	// client. If it falls 1,024 calls behind, the oldest are dropped and counted.
	OnFrame func(frame []byte)

	Retry     aichat.RetryPolicy
	Keepalive aichat.Keepalive
	// MaxFrameSize bounds a frame in either direction. The default is 16 MiB, and
	// the most is 256 MiB.
	MaxFrameSize int
}

// A Conn is a connection to the platform that mends itself.
type Conn struct {
	address string
	options Options // with TLS nil for tcp://
	link    *link.Link
	lastID  atomic.Uint64
	ctx     context.Context // ends with Close
	cancel  context.CancelFunc

	session atomic.Pointer[session] // nil while there is none

	mu        sync.Mutex
	connected chan struct{} // closed when the next session begins
	trouble   error         // why there is no session
}

var _ aichat.Transport = (*Conn)(nil)

// Dial connects to tls://host:port or tcp://host:port. It fails if the first
// attempt does; ctx covers only that. A refused token shows at the first call.
func Dial(ctx context.Context, url string, options Options) (*Conn, error) {
	c, err := newConn(url, options)
	if err != nil {
		return nil, fmt.Errorf("aichat: %w", err)
	}
	s, err := c.connect(ctx)
	if err != nil {
		c.cancel()
		return nil, fmt.Errorf("aichat: %w", err)
	}
	go c.link.Maintain(c.ctx, func() (err error) {
		if s == nil {
			s, err = c.connect(c.ctx)
		}
		if err == nil {
			err = c.serve(s)
		}
		s = nil
		c.setSession(nil, err)
		return err
	})
	return c, nil
}

func newConn(url string, options Options) (*Conn, error) {
	u, err := link.ParseURL(url, "tls", "tcp")
	switch {
	case err != nil:
		return nil, err
	case u.Port() == "":
		return nil, errors.New("the URL has no port")
	case u.Scheme == "tcp" && options.TLS != nil:
		return nil, errors.New("a TLS configuration needs a tls:// URL; tcp:// would send the token unencrypted")
	case u.Scheme == "tls":
		options.TLS = cmp.Or(options.TLS.Clone(), &tls.Config{})
		options.TLS.ServerName = cmp.Or(options.TLS.ServerName, u.Hostname())
	}
	if options.Dial == nil {
		options.Dial = new(net.Dialer).DialContext
	}
	options.Retry = retry.WithDefaults(options.Retry)
	options.MaxFrameSize = frame.Limit(options.MaxFrameSize)

	c := &Conn{
		address: u.Host, options: options, connected: make(chan struct{}),
		link: link.New(options.Keepalive, options.Logger, options.OnState, options.OnFrame),
	}
	c.lastID.Store(rand.Uint64())
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c, nil
}

// Listen implements [aichat.Transport].
func (c *Conn) Listen(_ context.Context, l aichat.Listener) (stop func()) { return c.link.Listen(l) }

// Stats returns what the connection has had to pass over.
func (c *Conn) Stats() aichat.ConnStats { return c.link.Stats() }

// Close ends every call with [aichat.ErrClosed]. It may be called more than
// once, and from a callback.
func (c *Conn) Close() error {
	c.cancel()
	if s := c.session.Load(); s != nil {
		s.kill(aichat.ErrClosed)
	}
	return nil
}

func (c *Conn) connect(ctx context.Context) (*session, error) {
	ctx, cancel := context.WithTimeout(ctx, c.link.Keepalive.Timeout)
	defer cancel()
	token, err := link.Token(ctx, c.options.Token)
	if err != nil {
		return nil, err
	}
	socket, err := c.options.Dial(ctx, "tcp", c.address)
	if err != nil {
		return nil, fmt.Errorf("no connection to %s: %w", c.address, err)
	}
	stream := socket
	if c.options.TLS != nil {
		secure := tls.Client(socket, c.options.TLS)
		if err := secure.HandshakeContext(ctx); err != nil {
			socket.Close()
			return nil, fmt.Errorf("no TLS connection to %s: %w", c.address, err)
		}
		stream = secure
	}
	s := newSession(socket, stream, c.link.Keepalive.Timeout)
	// We assume that the server learns whose events to send from a request's token.
	s.send(c.ping(token))
	c.link.SetLive(true)
	c.setSession(s, nil)
	c.link.Report(aichat.ConnState{Status: aichat.StatusConnected})
	return s, nil
}

// ping returns a request whose reply nobody waits for: any bytes are an answer.
func (c *Conn) ping(token string) *attempt {
	return &attempt{id: c.newID(), command: "AIPing", token: token, data: []byte("{}")}
}

func (c *Conn) newID() uint64 { return c.lastID.Add(1) & idMask }

func (c *Conn) setSession(s *session, trouble error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.session.Store(s)
	if c.trouble = trouble; s != nil {
		close(c.connected)
		c.connected = make(chan struct{})
	}
}

// awaitSession waits for a session that still lives.
func (c *Conn) awaitSession(ctx context.Context) (*session, error) {
	if s := c.session.Load(); s != nil && s.failure() == nil {
		return s, nil
	}
	for {
		c.mu.Lock()
		s, connected, trouble := c.session.Load(), c.connected, c.trouble
		c.mu.Unlock()
		if s != nil {
			trouble = s.failure()
		}
		switch {
		case c.ctx.Err() != nil:
			return nil, aichat.ErrClosed
		case trouble == nil:
			return s, nil
		case ctx.Err() != nil:
			return nil, retry.GaveUp(retry.Ended(ctx, false).Err, trouble)
		}
		select {
		case <-connected:
		case <-ctx.Done():
		case <-c.ctx.Done():
		}
	}
}

// Package rest is the [aichat.Transport] over HTTP. If it is given the platform's WebSocket, it takes
// events from there. Without that, streams poll.
//
// The module documents only one of its routes. The others are assumed, and [Options.Routes] overrides
// any of them.
package rest

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/frame"
	"github.com/aichat/aichat/internal/link"
	"github.com/aichat/aichat/internal/retry"
	"github.com/aichat/aichat/internal/sharing"
)

// Options configure a [Conn]. Most programs set only Token and EventsURL.
type Options struct {
	Token aichat.TokenSource
	// Login is the account that requests and events are about. A customer's token needs it, and an
	// account's own token does not.
	Login int64
	// AuthScheme goes before the token in the Authorization header, as in "Bearer". The platform mostly
	// uses none.
	AuthScheme string
	// Routes overrides routes by command name. It also gives routes to the commands that this module does
	// not know, which are sent with [aichat.Client.Raw].
	Routes map[string]aichat.Route
	// GetBody says which GET requests carry their parameters as a JSON body, beside the query.
	GetBody GetBody

	// HTTPClient lets many Conns share connections, and one limit on their streams' reads; see
	// [NewHTTPClient]. The WebSocket is opened through it too. Redirects are refused, whatever its policy.
	// By default a Conn has a client of its own.
	HTTPClient *http.Client
	// TLS and Dial apply to every request and to the WebSocket. Beside HTTPClient, they are applied to a
	// copy of its [http.Transport], so the Conn then has connections of its own. [New] fails if they
	// cannot be applied: TLS with an http:// or ws:// URL, or with a client that has TLS settings of its
	// own, and either with a client whose transport is of another type.
	TLS  *tls.Config
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Logger is never given a token, a URL or a body. The default is silent.
	Logger *slog.Logger

	Retry aichat.RetryPolicy
	// MaxBodySize limits a request, a reply and a WebSocket message. The default is 16 MiB, and the most
	// is 256 MiB.
	MaxBodySize int

	// EventsURL is the platform's WebSocket, wss:// or ws://. It is opened for the first stream, and closed
	// when there has been no stream for FeedIdleTimeout.
	EventsURL string
	// FeedIdleTimeout is 30 s by default.
	FeedIdleTimeout time.Duration
	// FeedWait is how long a question waits for the WebSocket to answer a ping, after it has been opened
	// or given a new token. Opening it may take as long again. The default is 1 s.
	FeedWait  time.Duration
	Keepalive aichat.Keepalive
	// OnState is told when the WebSocket comes and goes, and when it carries none of our events.
	OnState func(aichat.ConnState)
	// OnFrame gets the WebSocket's other traffic, such as quotes. It is not validated, and some of it
	// holds passwords. The callback may keep the slice.
	//
	// Each callback runs on a goroutine of its own, in order, and may use the client. If it falls 1,024
	// calls behind, the oldest are dropped and counted in [Conn.Stats].
	OnFrame func(frame []byte)
}

// A GetBody says which GET requests carry a JSON body. The platform's pages show filters only as a
// body, and a server that ignored one in the query would return every row.
type GetBody string

// The values of GetBody.
const (
	GetBodyNested GetBody = ""       // those with nested parameters, such as a filter's conditions
	GetBodyAlways GetBody = "always" // all of them
	GetBodyNever  GetBody = "never"  // none, for a proxy that refuses a GET with a body
)

// A Conn is one user's access to the module over HTTP.
type Conn struct {
	base      *url.URL
	options   Options
	client    http.Client
	transport http.RoundTripper
	owned     bool // the transport is this Conn's alone
	limits    *limits
	feed      *feed           // nil without an EventsURL
	ctx       context.Context // ends with Close
	cancel    context.CancelFunc
}

var _ aichat.Transport = (*Conn)(nil)

// New returns a transport for a base URL, which is https:// or http:// and may have a path. It checks its
// arguments, and opens nothing until it is used.
func New(baseURL string, options Options) (*Conn, error) {
	c, err := newConn(baseURL, options)
	if err != nil {
		return nil, fmt.Errorf("aichat: %w", err)
	}
	return c, nil
}

func newConn(baseURL string, options Options) (*Conn, error) {
	base, err := link.ParseURL(baseURL, "https", "http")
	switch {
	case err != nil:
		return nil, err
	case base.RawQuery != "" || base.Fragment != "":
		return nil, errors.New("the URL has a query or a fragment")
	case base.Scheme == "http" && options.TLS != nil:
		return nil, errors.New("a TLS configuration needs an https:// URL; http:// would send the token unencrypted")
	case options.GetBody != GetBodyNested && options.GetBody != GetBodyAlways && options.GetBody != GetBodyNever:
		return nil, fmt.Errorf("GetBody is %.20q: want %q, %q or nothing", options.GetBody, GetBodyAlways, GetBodyNever)
	}
	options.Routes = maps.Clone(options.Routes)
	for command, route := range options.Routes {
		options.Routes[command], err = checkRoute(command, route)
		if err != nil {
			return nil, err
		}
	}
	options.AuthScheme = strings.TrimSpace(options.AuthScheme)
	if options.AuthScheme != "" {
		options.AuthScheme += " "
	}
	options.Retry = retry.WithDefaults(options.Retry)
	options.MaxBodySize = frame.Limit(options.MaxBodySize)

	c := &Conn{base: base, options: options, limits: limitsFor(options.HTTPClient, base.Host)}
	c.transport, c.owned, err = transportFor(options)
	if err != nil {
		return nil, err
	}
	if options.HTTPClient != nil {
		c.client = *options.HTTPClient
	}
	c.client.Transport = attemptTransport{c.transport}
	if options.EventsURL != "" {
		c.feed, err = newFeed(c)
		if err != nil {
			return nil, fmt.Errorf("events: %w", err)
		}
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c, nil
}

// Listen implements [aichat.Transport].
func (c *Conn) Listen(ctx context.Context, l aichat.Listener) (stop func()) {
	sharing.From(ctx).Limiter = &c.limits.polls
	if c.feed == nil {
		return func() {}
	}
	return c.feed.listen(ctx, l)
}

// Stats returns what the WebSocket has had to skip.
func (c *Conn) Stats() aichat.ConnStats {
	if c.feed == nil {
		return aichat.ConnStats{}
	}
	return c.feed.link.Stats()
}

// Close ends every call with [aichat.ErrClosed]. If the WebSocket is open, it waits up to half a second
// for the server to confirm that it is closed. It leaves a shared HTTP client alone. It may be called
// more than once, and from a callback.
func (c *Conn) Close() error {
	c.cancel()
	if c.feed != nil {
		c.feed.close()
	}
	if c.owned {
		c.closeIdleConnections()
	}
	return nil
}

func (c *Conn) closeIdleConnections() {
	(&http.Client{Transport: c.transport}).CloseIdleConnections()
}

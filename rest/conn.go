// Package rest is the [aichat.Transport] over HTTP, with events from the
// platform's WebSocket if it is given one. Without that, streams poll.
//
// The module documents only one of its routes. The others are assumed, and
// [Options.Routes] overrides any of them.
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
)

// Options configure a [Conn]. Most programs set only Token and EventsURL.
type Options struct {
	Token aichat.TokenSource
	// AuthScheme goes before the token in the Authorization header, as in
	// "Bearer". The platform mostly uses none.
	AuthScheme string
	// Routes overrides routes by command name, and gives them to commands that
	// are sent with [aichat.Client.Raw].
	Routes map[string]aichat.Route

	// HTTPClient lets many Conns share connections; see [NewHTTPClient]. Its
	// redirect policy is not used: redirects are refused.
	// By default a Conn has a client of its own.
	HTTPClient *http.Client
	// TLS and Dial are for the default client and the WebSocket. Where they are
	// nil, the WebSocket takes those of HTTPClient's [http.Transport].
	TLS  *tls.Config
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Logger gets no token, URL or body. The default is silent.
	Logger *slog.Logger

	Retry aichat.RetryPolicy
	// MaxBodySize bounds a request, a reply and a WebSocket message. The default
	// is 16 MiB, and the most is 256 MiB.
	MaxBodySize int

	// EventsURL is the platform's WebSocket, wss:// or ws://. It is opened for
	// the first stream, and closed when there has been none for FeedIdleTimeout.
	EventsURL string
	// Login is the account whose events to ask for. An account's own token needs
	// none; a customer's does.
	Login int64
	// FeedIdleTimeout is 30 s by default.
	FeedIdleTimeout time.Duration
	// FeedWait is how long a new WebSocket gets to answer a ping before the first
	// question is sent, and as long again to connect. The default is 1 s.
	FeedWait  time.Duration
	Keepalive aichat.Keepalive
	// OnState is told when the WebSocket comes and goes, and why it is of no use.
	OnState func(aichat.ConnState)
	// OnFrame gets the WebSocket's other traffic, such as quotes, unchecked and to
	// keep. Some of it holds passwords.
	//
	// Each callback runs on a goroutine of its own, in order, and may use the
	// client. If it falls 1,024 calls behind, the oldest are dropped and counted.
	OnFrame func(frame []byte)
}

// A Conn is one identity's access to the module over HTTP.
type Conn struct {
	base    *url.URL
	options Options
	client  http.Client
	flights *flights
	owned   *http.Transport // nil if the caller gave a client
	feed    *feed           // nil without an EventsURL
	ctx     context.Context // ends with Close
	cancel  context.CancelFunc
}

var _ aichat.Transport = (*Conn)(nil)

// New returns a transport for a base URL, https:// or http://, which may have a
// path. It checks its arguments, and opens nothing until it is used.
func New(baseURL string, options Options) (*Conn, error) {
	c, err := newConn(baseURL, options)
	if err != nil {
		return nil, fmt.Errorf("aichat: %w", err)
	}
	return c, nil
}

func newConn(baseURL string, options Options) (*Conn, error) {
	base, err := link.ParseURL(baseURL, "https", "http")
	if err != nil {
		return nil, err
	}
	if base.RawQuery != "" || base.Fragment != "" {
		return nil, errors.New("the URL has a query or a fragment")
	}
	options.Routes = maps.Clone(options.Routes)
	for command, route := range options.Routes {
		if options.Routes[command], err = checkRoute(command, route); err != nil {
			return nil, err
		}
	}
	if options.AuthScheme = strings.TrimSpace(options.AuthScheme); options.AuthScheme != "" {
		options.AuthScheme += " "
	}
	options.Retry = retry.WithDefaults(options.Retry)
	options.MaxBodySize = frame.Limit(options.MaxBodySize)

	c := &Conn{base: base, options: options, flights: newFlights()}
	if options.HTTPClient != nil {
		c.client = *options.HTTPClient
	} else {
		c.owned = newTransport(options)
		c.client.Transport = c.owned
	}
	if c.client.Transport == nil {
		c.client.Transport = http.DefaultTransport
	}

	if options.EventsURL != "" {
		if c.feed, err = newFeed(c); err != nil {
			return nil, fmt.Errorf("events: %w", err)
		}
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c, nil
}

// NewHTTPClient returns a client with the settings that a [Conn]'s own has, for
// many Conns to share through [Options.HTTPClient].
func NewHTTPClient() *http.Client { return &http.Client{Transport: newTransport(Options{})} }

func newTransport(options Options) *http.Transport {
	t := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         options.Dial,
		TLSClientConfig:     options.TLS.Clone(), // net/http adds h2 to the one that it is given
		TLSHandshakeTimeout: 10 * time.Second,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 15 * time.Second, PingTimeout: 10 * time.Second},
		MaxIdleConnsPerHost: 256, // the default of 2 would dial anew for most concurrent calls
		IdleConnTimeout:     30 * time.Second,
	}
	if t.DialContext == nil {
		t.DialContext = (&net.Dialer{Timeout: 10 * time.Second}).DialContext
	}
	return t
}

// Listen implements [aichat.Transport].
func (c *Conn) Listen(ctx context.Context, l aichat.Listener) (stop func()) {
	if c.feed == nil {
		return func() {}
	}
	return c.feed.listen(ctx, l)
}

// Stats returns what the WebSocket has had to pass over.
func (c *Conn) Stats() aichat.ConnStats {
	if c.feed == nil {
		return aichat.ConnStats{}
	}
	return c.feed.link.Stats()
}

// Close ends every call with [aichat.ErrClosed]. It may be called more than
// once, and from a callback. It leaves a shared HTTP client alone.
func (c *Conn) Close() error {
	c.cancel()
	c.flights.close()
	if c.feed != nil {
		c.feed.close()
	}
	if c.owned != nil {
		c.owned.CloseIdleConnections()
	}
	return nil
}

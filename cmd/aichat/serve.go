package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/web"
)

const (
	servePrefix = "/api/chat"
	// drainTimeout is how long open answers get after a signal. It is below the
	// 30 s that Kubernetes allows by default.
	drainTimeout = 25 * time.Second
)

type serveCmd struct {
	Addr        string        `default:"127.0.0.1:8080" placeholder:"ADDR" help:"Where to listen. The default is 127.0.0.1:8080; with no host it is loopback too, and port 0 picks a free one."`
	AllowOrigin []string      `placeholder:"ORIGIN" help:"Another origin whose pages may call it, such as http://localhost:5173. It may be repeated."`
	Heartbeat   time.Duration `default:"10s" help:"The interval between a stream's heartbeats."`
	MaxUsers    int           `default:"10000" help:"The most tokens that have a client at once."`
	serverFlags
}

// Run serves until a signal ends ctx, and then lets open answers finish.
func (c *serveCmd) Run(ctx context.Context, e *env) error {
	addr, err := listenAddress("--addr", c.Addr)
	if err != nil {
		return err
	}
	if c.Heartbeat <= 0 || c.MaxUsers <= 0 {
		return usagef("--heartbeat and --max-users must be above 0")
	}
	s, err := c.resolveWithoutToken(e)
	if err != nil {
		return err
	}
	var anonymous web.Viewer // has no token, unless the server is the built-in mock
	if s.url == "" {
		mock, err := mockserver.New(mockserver.Options{Pace: demoPace})
		if err != nil {
			return err
		}
		defer mock.Close()
		s.url, anonymous = mock.TCPURL, web.Viewer{Token: mockserver.ClientToken, Currency: "USD"}
		e.statusf("no server is set, so this is the built-in mock; its figures are made up, and a request with no token is %s's", mockserver.ClientToken)
	}

	logger := slog.New(slog.NewTextHandler(e.stderr, nil))
	pool, err := connect.NewPool(s.url, connect.PoolOptions{
		Connect:  connect.Options{EventsURL: s.eventsURL, Routes: s.routes, AuthScheme: s.authScheme, Login: s.login, TLS: s.tls},
		Client:   aichat.Options{Logger: logger},
		MaxUsers: c.MaxUsers,
	})
	if err != nil {
		return usageError{err}
	}
	defer pool.Close()
	chat, err := web.New(pool, viewerFromHeaders(anonymous), web.Options{
		Prefix: servePrefix, AllowedOrigins: c.AllowOrigin, Heartbeat: c.Heartbeat, Logger: logger,
	})
	if err != nil {
		return usagef("--allow-origin: %s", strings.TrimPrefix(err.Error(), "aichat: "))
	}
	return serveUntilSignal(ctx, e, addr, pool, &http.Server{
		Handler: chat, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	})
}

func (c *serveCmd) resolveWithoutToken(e *env) (server, error) {
	if c.TokenFile != "" {
		return server{}, usagef("--token-file: serve takes no token, because each request brings its user's")
	}
	anyToken := *e
	anyToken.getenv = func(name string) string {
		if name == "AICHAT_TOKEN" && cmp.Or(c.URL, e.getenv("AICHAT_URL")) != "" {
			return "unused"
		}
		return e.getenv(name)
	}
	return c.resolve(&anyToken)
}

func serveUntilSignal(ctx context.Context, e *env, addr string, pool *connect.Pool, server *http.Server) error {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	err = json.NewEncoder(e.stdout).Encode(struct {
		URL string `json:"url"`
	}{"http://" + listener.Addr().String() + servePrefix})
	if err != nil {
		return err
	}
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if cmp.Or(server.Shutdown(drain), pool.Shutdown(drain)) != nil {
		e.statusf("some answers had not ended after %v; they go on at the server", drainTimeout)
	}
	return nil
}

var currencyPattern = regexp.MustCompile(`^[A-Za-z0-9]{0,12}$`)

// viewerFromHeaders takes each viewer from their request. It names no user, so
// each token has a client of its own. A request with no Authorization header
// starts from anonymous.
func viewerFromHeaders(anonymous web.Viewer) web.ViewerFunc {
	badHeader := func(name, example string) error {
		return &web.Error{Status: http.StatusBadRequest, Code: "bad_request", Message: fmt.Sprintf("%s must be like %s.", name, example)}
	}
	return func(r *http.Request) (web.Viewer, error) {
		viewer := anonymous
		if authorization := r.Header.Get("Authorization"); authorization != "" {
			viewer = web.Viewer{}
			if scheme, token, _ := strings.Cut(authorization, " "); strings.EqualFold(scheme, "Bearer") {
				viewer.Token = strings.TrimSpace(token)
			}
		}
		if viewer.Token == "" {
			return viewer, &web.Error{Status: http.StatusUnauthorized, Code: "unauthorized", Message: "Send the user's token as Authorization: Bearer TOKEN."}
		}
		zone := r.Header.Get("X-Time-Zone")
		var err error
		viewer.Location, err = time.LoadLocation(zone)
		if err != nil || zone == "Local" { // the server's own zone says nothing of the viewer's
			return viewer, badHeader("X-Time-Zone", "Europe/Berlin")
		}
		currency := r.Header.Get("X-Currency")
		if !currencyPattern.MatchString(currency) {
			return viewer, badHeader("X-Currency", "USD")
		}
		viewer.Currency = cmp.Or(strings.ToUpper(currency), viewer.Currency)
		return viewer, nil
	}
}

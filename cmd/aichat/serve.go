package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/format/markdown"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/redisjournal"
	"github.com/aichat/aichat/web"
)

const (
	servePrefix      = "/api/chat"
	redisURLVariable = "AICHAT_REDIS_URL"
	// drainTimeout is how long open answers get after a signal. It is below the
	// 30 s that Kubernetes allows by default.
	drainTimeout = 25 * time.Second
)

type serveCmd struct {
	Addr        string        `default:"127.0.0.1:8080" placeholder:"ADDR" help:"Where to listen. The default is 127.0.0.1:8080; with no host it is loopback too, and port 0 picks a free one."`
	AllowOrigin []string      `placeholder:"ORIGIN" help:"Another origin whose pages may call it, such as http://localhost:5173. It may be repeated."`
	Redis       string        `placeholder:"URL" help:"A Redis or Valkey that replicas share, so that any of them can carry on typing an answer. Default: AICHAT_REDIS_URL."`
	HTML        bool          `name:"html" help:"Also send each answer as safe HTML, for a page with no Markdown renderer."`
	Heartbeat   time.Duration `default:"10s" help:"The interval between a stream's heartbeats."`
	MaxUsers    int           `default:"10000" help:"The most tokens that have a client at once."`
	Connections int           `placeholder:"N" help:"How many TCP connections all users share. Default: one for each user."`
	serverFlags
}

// Run serves until a signal ends ctx, and then lets open answers finish.
func (c *serveCmd) Run(ctx context.Context, e *env) error {
	addr, err := listenAddress("--addr", c.Addr)
	if err != nil {
		return err
	}
	switch {
	case c.Heartbeat <= 0 || c.MaxUsers <= 0:
		return usagef("--heartbeat and --max-users must be above 0")
	case c.Connections < 0:
		return usagef("--connections must not be negative")
	case c.TokenFile != "":
		return usagef("--token-file: serve takes no token, because each request brings its user's")
	}
	s, err := c.resolveServer(e)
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
	poolOptions := connect.PoolOptions{
		Connect: s.Options, Client: aichat.Options{Logger: logger}, MaxUsers: c.MaxUsers, Connections: c.Connections,
	}
	if url := cmp.Or(c.Redis, e.getenv(redisURLVariable)); url != "" {
		journal, closeJournal, err := openJournal(url, logger)
		if err != nil {
			return err
		}
		defer closeJournal()
		poolOptions.Client.Journal = journal
	}
	pool, err := connect.NewPool(s.url, poolOptions)
	if err != nil {
		return usageError{err}
	}
	defer pool.Close()
	options := web.Options{Prefix: servePrefix, AllowedOrigins: c.AllowOrigin, Heartbeat: c.Heartbeat, Logger: logger}
	if c.HTML {
		options.RenderHTML = markdown.HTML
	}
	chat, err := web.New(pool, viewerFromHeaders(anonymous), options)
	if err != nil {
		return usagef("--allow-origin: %s", strings.TrimPrefix(err.Error(), "aichat: "))
	}
	if e.ownsProcess {
		go tuneRuntime(context.WithoutCancel(ctx), e.getenv) // it is still needed while answers drain
	}
	return serveUntilSignal(ctx, e, addr, pool, &http.Server{
		Handler: chat, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	})
}

// openJournal returns a journal on the Redis at url, and a function that closes both.
func openJournal(url string, logger *slog.Logger) (_ aichat.Journal, closeJournal func(), _ error) {
	options, err := redis.ParseURL(strings.TrimSpace(url))
	if err != nil { // its text may quote the password
		return nil, nil, usagef("--redis or %s is not a URL such as redis://:password@host:6379/0, or rediss:// for TLS", redisURLVariable)
	}
	redis.SetLogger(redisLogger{logger})
	client := redis.NewClient(options)
	journal := redisjournal.New(client, redisjournal.Options{})
	return journal, func() {
		journal.Close()
		client.Close()
	}, nil
}

// A redisLogger sends go-redis's messages, such as failed dials, to the command's log.
type redisLogger struct{ logger *slog.Logger }

func (l redisLogger) Printf(ctx context.Context, message string, args ...any) {
	l.logger.WarnContext(ctx, fmt.Sprintf(message, args...))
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

// viewerFromHeaders takes each viewer from their request. It names no user, so
// each token has a client of its own. A request with no Authorization header
// starts from anonymous.
func viewerFromHeaders(anonymous web.Viewer) web.ViewerFunc {
	zones := &zoneCache{byName: map[string]*time.Location{}}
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
		viewer.Location = zones.load(r.Header.Get("X-Time-Zone"))
		if viewer.Location == nil {
			return viewer, badHeader("X-Time-Zone", "Europe/Berlin")
		}
		if text := r.Header.Get("X-Login"); text != "" {
			login, err := strconv.ParseInt(text, 10, 64)
			if err != nil || login <= 0 {
				return viewer, badHeader("X-Login", "100001")
			}
			viewer.Login = login
		}
		currency, ok := parseCurrency(r.Header.Get("X-Currency"))
		if !ok {
			return viewer, badHeader("X-Currency", "USD")
		}
		viewer.Currency = cmp.Or(currency, viewer.Currency)
		return viewer, nil
	}
}

// maxCachedZones is above the number of zones. One zone's name has many spellings.
const maxCachedZones = 1000

// A zoneCache saves reading a zone's file for each request.
type zoneCache struct {
	mu     sync.Mutex
	byName map[string]*time.Location
}

// load returns UTC for no name, and nil for an unknown one.
func (c *zoneCache) load(name string) *time.Location {
	c.mu.Lock()
	zone := c.byName[name]
	c.mu.Unlock()
	if zone != nil {
		return zone
	}
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local { // the server's own zone says nothing of the viewer's
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.byName) < maxCachedZones {
		c.byName[name] = zone
	}
	return zone
}

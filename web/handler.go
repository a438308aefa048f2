// Package web serves the chat to browsers. Its handler speaks the UI message
// stream of the AI SDK (the npm package "ai", version 7), so useChat works
// against it as it is. It keeps no state, so any replica can serve any request.
//
// The routes, under [Options.Prefix], are:
//
//	POST   /                ask, and stream the answer
//	GET    /{id}/stream     stream the latest answer again
//	POST   /{id}/stop       cancel the run in progress
//	GET    /{id}/messages   read a page of history
//	POST   /{id}/vote       vote on an answer
//	GET    /conversations   list conversations
//	POST   /conversations   create a conversation
//	PATCH  /{id}            rename or archive it
//	DELETE /{id}            delete it
//	GET    /agents          list agents
//
// docs/web.md has their bodies, the error codes and the TypeScript types.
//
// To shut down gracefully, call [http.Server.Shutdown] and then
// [connect.Pool.Shutdown]. A stream that is cut short ends in an error, and the
// page can resume it on another replica.
package web

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/language"

	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/format"
)

// A Viewer is the signed-in user behind a request.
type Viewer struct {
	// User, Token and Login are the ID, Token and Login of a [connect.User].
	User  string
	Token string
	Login int64

	// Locale is the request's Accept-Language by default.
	Locale language.Tag
	// Location is the viewer's time zone. The default is UTC.
	Location *time.Location
	// Currency is the account's, for amounts that name none.
	Currency string
}

// A ViewerFunc says who is behind a request. If it returns an [*Error], the
// browser gets that. For any other error it gets 401, without the error's text.
type ViewerFunc func(r *http.Request) (Viewer, error)

// Options configure a [Handler]. The zero value is right for most programs.
type Options struct {
	// Prefix is the path that the handler is mounted at. The default is
	// "/api/chat", as in useChat. Behind [http.StripPrefix], use "/".
	Prefix string
	// AllowedOrigins are other origins, such as "https://app.example", whose
	// pages may call the handler, with their cookies.
	AllowedOrigins []string

	// Format is the base of each viewer's formatter, for translations and the
	// like. The viewer's Location and Currency win where they are set.
	Format format.Options
	// RenderHTML turns an answer's Markdown into HTML that is safe to insert into
	// a page. If it is set, each answer also has a data-html part, for pages that
	// have no Markdown renderer. Package format/markdown has such a renderer.
	RenderHTML func(markdown string) string

	// Heartbeat is the interval between a stream's heartbeats. The default is 10 s.
	Heartbeat time.Duration
	// StallTimeout is how long a browser may take to send a body or to accept a
	// write. A stream allows up to one Heartbeat more. The default is 30 s.
	StallTimeout time.Duration
	// MaxBodySize bounds a request's body, in bytes. The default is 4 MiB,
	// because useChat sends the whole conversation with each question.
	MaxBodySize int64
	// MaxStreams bounds the open streams of one user. The default is 16.
	MaxStreams int

	// Logger gets the errors that are kept from the browser. The default is silent.
	Logger *slog.Logger
}

func (o Options) withDefaults() Options {
	o.Prefix = strings.TrimSuffix(cmp.Or(o.Prefix, "/api/chat"), "/")
	o.AllowedOrigins = slices.Clone(o.AllowedOrigins)
	o.Heartbeat = cmp.Or(o.Heartbeat, 10*time.Second)
	o.StallTimeout = cmp.Or(o.StallTimeout, 30*time.Second)
	o.MaxBodySize = cmp.Or(o.MaxBodySize, 4<<20)
	o.MaxStreams = cmp.Or(o.MaxStreams, 16)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	return o
}

// A Handler serves the chat to browsers.
type Handler struct {
	pool    *connect.Pool
	viewer  ViewerFunc
	options Options
	mux     *http.ServeMux
	origins *http.CrossOriginProtection

	mu      sync.Mutex
	streams map[connect.User]int // how many each user has open
}

// New returns a handler that serves each viewer through their client in pool.
// On an [http.ServeMux], register it for both "/api/chat" and "/api/chat/".
func New(pool *connect.Pool, viewer ViewerFunc, options Options) (*Handler, error) {
	h := &Handler{
		pool: pool, viewer: viewer, options: options.withDefaults(),
		mux: http.NewServeMux(), origins: http.NewCrossOriginProtection(), streams: map[connect.User]int{},
	}
	prefix := h.options.Prefix
	switch {
	case pool == nil || viewer == nil:
		return nil, errors.New("aichat: a web handler needs a pool and a viewer function")
	case prefix != "" && prefix[0] != '/':
		return nil, fmt.Errorf("aichat: the prefix %q must start with a slash", prefix)
	case options.Heartbeat < 0 || options.StallTimeout < 0 || options.MaxBodySize < 0 || options.MaxStreams < 0:
		return nil, errors.New("aichat: a web handler's intervals and limits must not be negative")
	}
	for _, origin := range h.options.AllowedOrigins {
		if err := h.origins.AddTrustedOrigin(origin); err != nil || strings.Contains(origin, "*") || origin != strings.ToLower(origin) {
			return nil, fmt.Errorf("aichat: %q is not an origin such as https://app.example, in lower case and with no path or wildcard", origin)
		}
	}

	if prefix != "" {
		h.route("POST", "", (*request).ask)
	}
	h.route("POST", "/{$}", (*request).ask)
	h.route("GET", "/{id}/stream", (*request).resume)
	h.route("POST", "/{id}/stop", (*request).stop)
	h.route("GET", "/{id}/messages", (*request).listMessages)
	h.route("POST", "/{id}/vote", (*request).vote)
	h.route("GET", "/conversations", (*request).listConversations)
	h.route("POST", "/conversations", (*request).createConversation)
	h.route("PATCH", "/{id}", (*request).updateConversation)
	h.route("DELETE", "/{id}", (*request).deleteConversation)
	h.route("GET", "/agents", (*request).listAgents)
	return h, nil
}

// ServeHTTP implements [http.Handler].
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	if origin := r.Header.Get("Origin"); slices.Contains(h.options.AllowedOrigins, origin) {
		header.Add("Vary", "Origin")
		header.Set("Access-Control-Allow-Origin", origin)
		header.Set("Access-Control-Allow-Credentials", "true")
		if r.Method == http.MethodOptions {
			header.Set("Access-Control-Allow-Methods", "GET, POST, PATCH, DELETE")
			header.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
			header.Set("Access-Control-Max-Age", "600")
			w.WriteHeader(http.StatusNoContent)
			return
		}
	}
	if h.origins.Check(r) != nil {
		writeError(w, errCrossOrigin)
		return
	}
	if r.URL.Path == "" { // http.StripPrefix took all of it, and the mux would redirect
		r = r.Clone(r.Context())
		r.URL.Path = "/"
	}
	h.mux.ServeHTTP(w, r)
}

func (h *Handler) route(method, path string, serve func(*request) error) {
	h.mux.HandleFunc(method+" "+h.options.Prefix+path, func(w http.ResponseWriter, r *http.Request) {
		req := &request{Request: r, handler: h, w: w, control: http.NewResponseController(w)}
		if err := req.serveAsViewer(serve); err != nil {
			req.allowWrites(h.options.StallTimeout)
			writeError(w, req.publicError(err))
		}
	})
}

// reserveStream counts a stream against its user's limit, until release is called.
func (h *Handler) reserveStream(viewer Viewer) (release func(), err error) {
	user := connect.User{ID: viewer.User}
	if user.ID == "" {
		user.Token = strings.TrimSpace(viewer.Token)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.streams[user] >= h.options.MaxStreams {
		return nil, errTooManyStreams
	}
	h.streams[user]++
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.streams[user]--
		if h.streams[user] == 0 {
			delete(h.streams, user)
		}
	}, nil
}

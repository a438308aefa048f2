// Package backend stands between traders' browsers and the AI module.
//
// A browser holds only a session cookie. Each request is made with the client
// of the trader whose cookie it is, and so with that trader's token: the module
// itself refuses an id that belongs to anyone else.
package backend

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/examples/terminal/page"
	"github.com/aichat/aichat/format"
)

// An Account is a trader who may sign in. Its login tells it from the others.
type Account struct {
	Login    int64
	Token    aichat.TokenSource
	Currency string // empty shows money as plain numbers
}

func (a Account) String() string {
	if a.Login == 0 {
		return "the account"
	}
	return "account " + strconv.FormatInt(a.Login, 10)
}

// Config is what a Server needs from the terminal around it.
type Config struct {
	// SignIn returns the account that an access code opens.
	SignIn func(ctx context.Context, code string) (Account, bool)
	// Dial opens a transport with an account's token.
	Dial func(ctx context.Context, account Account) (aichat.Transport, error)
	// IdleTimeout is how long an unused client stays open. The default is 5 minutes.
	IdleTimeout time.Duration
	// Logger gets the module's failures. The default is silent.
	Logger *slog.Logger
}

// A Server serves the page and its API.
type Server struct {
	config   Config
	sessions sessions
	clients  *clients
	handler  http.Handler
}

// New returns a server, which the caller must close.
func New(config Config) *Server {
	config.IdleTimeout = cmp.Or(config.IdleTimeout, 5*time.Minute)
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	s := &Server{config: config, sessions: sessions{byID: map[string]*session{}}, clients: newClients(config)}

	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(page.Files))
	mux.Handle("POST /api/session", s.open(s.signIn))
	mux.Handle("GET /api/session", s.signedIn(showSession))
	mux.Handle("PUT /api/session", s.signedIn(updateSession))
	mux.Handle("DELETE /api/session", s.signedIn(signOut))
	mux.Handle("GET /api/conversations", s.trading(listConversations))
	mux.Handle("POST /api/conversations", s.trading(createConversation))
	mux.Handle("GET /api/conversations/{id}", s.trading(showHistory))
	mux.Handle("POST /api/conversations/{id}/questions", s.trading(s.ask))
	mux.Handle("GET /api/runs/{id}/events", s.trading(s.attach))
	mux.Handle("POST /api/runs/{id}/cancel", s.trading(cancelRun))
	mux.Handle("POST /api/messages/{id}/feedback", s.trading(addFeedback))
	s.handler = http.NewCrossOriginProtection().Handler(mux)
	return s
}

// policy lets the page load only its own files, and makes the browser refuse
// any attempt of the page's scripts to turn a string into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Referrer-Policy", "same-origin")
	w.Header().Set("Cache-Control", "no-store")
	s.handler.ServeHTTP(w, r)
}

// Close ends every session and closes every client. Runs go on at the module.
func (s *Server) Close() {
	s.sessions.close()
	s.clients.close()
}

// A trader is whoever made a request.
type trader struct {
	*lease
	format *format.Formatter
}

// open serves anyone.
func (s *Server) open(handle func(http.ResponseWriter, *http.Request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := handle(w, r); err != nil {
			p := s.problemOf(r, err)
			_ = writeJSON(w, p.status, p)
		}
	})
}

// signedIn serves a session. The request ends if the session does.
func (s *Server) signedIn(handle func(http.ResponseWriter, *http.Request, *session) error) http.Handler {
	return s.open(func(w http.ResponseWriter, r *http.Request) error {
		session, ok := s.sessions.find(r)
		if !ok || !session.matches(r) {
			return errSignedOut
		}
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(session.life, cancel)()
		return handle(w, r.WithContext(ctx), session)
	})
}

// trading serves a session with its trader's client.
func (s *Server) trading(handle func(http.ResponseWriter, *http.Request, trader) error) http.Handler {
	return s.signedIn(func(w http.ResponseWriter, r *http.Request, session *session) error {
		lease, err := s.clients.acquire(session)
		if err != nil {
			return err
		}
		defer lease.release()
		return handle(w, r, trader{lease, session.viewer.Load().format})
	})
}

package backend

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/aichat/aichat/web"
)

const (
	cookieName      = "terminal_session"
	sessionLifetime = 12 * time.Hour
	maxSignInBytes  = 4 << 10
)

// These have the form of package web's errors, so that the page reads all alike.
var (
	errBadSignIn = &web.Error{Status: http.StatusBadRequest, Code: "bad_request", Message: "The body must be a JSON object of up to 4 KiB."}
	errWrongCode = &web.Error{Status: http.StatusUnauthorized, Code: "wrong_code", Message: "That code opens no account."}
	errSignedOut = &web.Error{Status: http.StatusUnauthorized, Code: "signed_out", Message: "The session has ended."}
)

// A session is one browser's sign-in.
type session struct {
	account  Account
	location *time.Location
	ctx      context.Context // ends when the trader signs out or the session expires
	end      context.CancelFunc
}

type sessionStore struct {
	signIn SignInFunc

	mu   sync.Mutex
	byID map[string]*session
}

func (s *sessionStore) start(account Account, location *time.Location) (id string, started *session) {
	id = rand.Text()
	ctx, end := context.WithTimeout(context.Background(), sessionLifetime)
	started = &session{account, location, ctx, end}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.byID[id] = started
	context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.byID, id)
	})
	return id, started
}

func (s *sessionStore) find(r *http.Request) (*session, bool) {
	cookie, err := r.Cookie(cookieName)
	if err != nil {
		return nil, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	found, ok := s.byID[cookie.Value]
	return found, ok && found.ctx.Err() == nil
}

// viewer tells package web who is behind a request. The locale is left to
// Accept-Language, which the page sets to the language that it shows.
func (s *sessionStore) viewer(r *http.Request) (web.Viewer, error) {
	session, ok := s.find(r)
	// The page names the account that it shows. Tabs share a cookie, so another may
	// have signed in to a different account, whose figures must not appear here.
	if !ok || r.Header.Get("Terminal-Login") != session.account.id() {
		return web.Viewer{}, errSignedOut
	}
	account := session.account
	return web.Viewer{
		User: account.id(), Token: account.Token, Login: account.Login,
		Location: session.location, Currency: account.Currency,
	}, nil
}

// cancelOnEnd cancels a request when its session ends, so that no answer streams past a sign-out.
func (s *sessionStore) cancelOnEnd(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		if session, ok := s.find(r); ok {
			stop := context.AfterFunc(session.ctx, cancel)
			defer stop()
		}
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

func (s *sessionStore) serveSignIn(w http.ResponseWriter, r *http.Request) {
	var body struct {
		Code     string `json:"code"`
		TimeZone string `json:"timeZone"`
	}
	if json.NewDecoder(http.MaxBytesReader(w, r.Body, maxSignInBytes)).Decode(&body) != nil {
		writeError(w, errBadSignIn)
		return
	}
	account, ok := s.signIn(r.Context(), strings.TrimSpace(body.Code))
	if !ok {
		writeError(w, errWrongCode)
		return
	}
	location, err := time.LoadLocation(body.TimeZone)
	if err != nil || location == time.Local {
		location = time.UTC // the page names the zone that its times are in
	}
	if earlier, ok := s.find(r); ok {
		earlier.end()
	}
	id, session := s.start(account, location)
	setCookie(w, r, id, int(sessionLifetime.Seconds()))
	writeSession(w, session)
}

func (s *sessionStore) serveSession(w http.ResponseWriter, r *http.Request) {
	session, ok := s.find(r)
	if !ok {
		writeError(w, errSignedOut)
		return
	}
	writeSession(w, session)
}

func (s *sessionStore) serveSignOut(w http.ResponseWriter, r *http.Request) {
	if session, ok := s.find(r); ok {
		session.end()
	}
	setCookie(w, r, "", -1)
	w.WriteHeader(http.StatusNoContent)
}

func setCookie(w http.ResponseWriter, r *http.Request, id string, maxAge int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: id, Path: "/", MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteStrictMode,
		// The Origin header shows HTTPS even if a proxy terminates it.
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https:"),
	})
}

func writeSession(w http.ResponseWriter, s *session) {
	writeJSON(w, http.StatusOK, struct {
		Login    string `json:"login"` // a string, because JavaScript rounds large numbers
		Currency string `json:"currency"`
		TimeZone string `json:"timeZone"`
	}{s.account.id(), s.account.Currency, s.location.String()})
}

func writeError(w http.ResponseWriter, e *web.Error) { writeJSON(w, e.Status, e) }

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // a browser that has left cannot be told
}

package backend

import (
	"context"
	"crypto/rand"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/text/language"

	"github.com/aichat/aichat/format"
)

const (
	cookieName      = "terminal_session"
	sessionLifetime = 12 * time.Hour
)

// A session is one browser's sign-in.
type session struct {
	account Account
	began   time.Time
	viewer  atomic.Pointer[viewer]
	life    context.Context
	end     context.CancelFunc
}

type sessions struct {
	mu   sync.Mutex
	byID map[string]*session
}

func (s *sessions) start(account Account, v *viewer) (id string, started *session) {
	id, started = rand.Text(), &session{account: account, began: time.Now()}
	started.viewer.Store(v)
	started.life, started.end = context.WithTimeout(context.Background(), sessionLifetime)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byID[id] = started
	context.AfterFunc(started.life, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.byID, id)
	})
	return id, started
}

func (s *sessions) find(r *http.Request) (*session, bool) {
	cookie, err := r.Cookie(cookieName)
	if err != nil {
		return nil, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	found, ok := s.byID[cookie.Value]
	return found, ok && found.life.Err() == nil
}

// matches reports whether a request's page shows this session's account. Tabs
// share a cookie, so one may have signed in to another account since, and its
// figures must not appear under the old login.
func (s *session) matches(r *http.Request) bool {
	shown := r.Header.Get("Terminal-Login")
	return shown == "" || shown == strconv.FormatInt(s.account.Login, 10)
}

func (s *sessions) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, session := range s.byID {
		session.end()
	}
}

// preferences are what the browser knows about its trader.
type preferences struct {
	Locale   string `json:"locale"`
	TimeZone string `json:"timeZone"`
}

// A viewer formats blocks for one session.
type viewer struct {
	format *format.Formatter
	zone   *time.Location
}

func newViewer(account Account, p preferences) (*viewer, error) {
	tag, err := language.Parse(p.Locale)
	if err != nil {
		return nil, errBadRequest
	}
	zone, err := time.LoadLocation(p.TimeZone)
	if err != nil || zone == time.Local {
		zone = time.UTC // the page names the zone that its times are in
	}
	return &viewer{format.New(tag, format.Options{Currency: account.Currency, Location: zone}), zone}, nil
}

func (s *Server) signIn(w http.ResponseWriter, r *http.Request) error {
	var body struct {
		Code string `json:"code"`
		preferences
	}
	if err := readJSON(w, r, &body); err != nil {
		return err
	}
	account, ok := s.config.SignIn(r.Context(), strings.TrimSpace(body.Code))
	if !ok {
		return errWrongCode
	}
	v, err := newViewer(account, body.preferences)
	if err != nil {
		return err
	}
	if earlier, ok := s.sessions.find(r); ok {
		earlier.end()
	}
	id, session := s.sessions.start(account, v)
	setCookie(w, r, id, int(sessionLifetime.Seconds()))
	return showSession(w, r, session)
}

func showSession(w http.ResponseWriter, _ *http.Request, s *session) error {
	v := s.viewer.Load()
	return writeJSON(w, http.StatusOK, struct {
		Login     int64            `json:"login,string,omitzero"`
		Currency  string           `json:"currency"`
		Direction format.Direction `json:"direction"`
		preferences
	}{s.account.Login, s.account.Currency, v.format.Direction(), preferences{v.format.Locale().String(), v.zone.String()}})
}

func updateSession(w http.ResponseWriter, r *http.Request, s *session) error {
	var p preferences
	if err := readJSON(w, r, &p); err != nil {
		return err
	}
	v, err := newViewer(s.account, p)
	if err != nil {
		return err
	}
	s.viewer.Store(v)
	return showSession(w, r, s)
}

func signOut(w http.ResponseWriter, r *http.Request, s *session) error {
	s.end()
	setCookie(w, r, "", -1)
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func setCookie(w http.ResponseWriter, r *http.Request, id string, maxAge int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: id, Path: "/", MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteStrictMode,
		// The origin tells of HTTPS even where a proxy ends it.
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https:"),
	})
}

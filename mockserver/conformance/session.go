package conformance

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/backoff"
	"github.com/aichat/aichat/internal/link"
	"github.com/aichat/aichat/internal/spelling"
)

const (
	// eventWait is how long to wait for a frame that the server may never send.
	eventWait = 3 * time.Second
	// settleTime is how long to wait for a frame that should not come at all.
	settleTime = 250 * time.Millisecond

	interrupted = "the run was interrupted"
)

// A session is one run of the checks, which go one at a time.
type session struct {
	Config
	ctx         context.Context
	profile     *spelling.Profile // never nil
	getBody     string            // as in a profile
	url         *url.URL
	http        *http.Transport // nil over TCP
	connections []*connection
	nonce       string // is in every mark, and in every id that must not exist

	client, managerSession *identity // managerSession is nil without a manager's token
	firstPing              reply

	// What the run has made.
	marks   int
	records []*record
	owned   map[string]bool      // field and id, as in runId=run_1
	running map[string]*identity // by run id

	// What the run has seen.
	dialect    Dialect
	differing  map[string]bool // by check
	findings   map[string]*finding
	routes     map[string]int // by command: 0 if its route is there, else the status that came
	refusals   []reply
	states     []value // of runs
	received   int
	unanswered int    // requests in a row
	halted     string // why no more requests are sent, if a check has reported the cause
	stalled    error  // why no more requests are sent, if no check has

	// Several checks share these. Each is made on first use. If that is skipped, so is
	// every check that uses it.
	asked, stored func() []*answer
	busyRun       func() *busyRun
	samples       map[*kind]*record
}

// An identity is a token, with the handler that sends its requests.
type identity struct {
	name, token string
	login       int64 // sent with every request, unless it is 0
	do          aichat.Handler
	connection  *connection        // over TCP
	socket      func() *connection // over REST
	refused     bool
}

func newSession(ctx context.Context, config Config) (s *session, err error) {
	s = &session{
		Config: config, ctx: ctx, nonce: strings.ToLower(rand.Text()[:20]),
		owned: map[string]bool{}, running: map[string]*identity{}, differing: map[string]bool{},
		findings: map[string]*finding{}, routes: map[string]int{}, samples: map[*kind]*record{},
	}
	s.profile = (*spelling.Profile)(s.Profile).OrNone()
	s.AuthScheme, s.getBody = cmp.Or(s.AuthScheme, s.Profile.AuthScheme()), s.Profile.GetBody()
	s.MaxBlocks, s.MaxBlockRows = cmp.Or(s.MaxBlocks, 3), cmp.Or(s.MaxBlockRows, 50)
	s.Timeout, s.AnswerTimeout = cmp.Or(s.Timeout, 10*time.Second), cmp.Or(s.AnswerTimeout, 3*time.Minute)
	s.asked, s.stored, s.busyRun = sync.OnceValue(s.askAll), sync.OnceValue(s.readStored), sync.OnceValue(s.makeBusyRun)
	switch {
	case min(s.MaxBlocks, s.MaxBlockRows) < 0 || min(s.Timeout, s.AnswerTimeout) < 0:
		return nil, errors.New("a limit or a timeout is negative")
	case s.ReloadKnowledge && (!s.Write || s.ManagerToken == nil):
		return nil, errors.New("reloading the knowledge base needs leave to write, and a manager's token")
	}
	if err := s.readURLs(); err != nil {
		return nil, err
	}
	s.client, err = s.identify("client", s.Token, s.Login)
	if err != nil || s.ManagerToken == nil {
		return s, err
	}
	s.managerSession, err = s.identify("manager", s.ManagerToken, 0)
	if err == nil && s.managerSession.token == s.client.token {
		err = errors.New("the two tokens are the same: the first must be a client's")
	}
	return s, err
}

func (s *session) readURLs() (err error) {
	proxy := http.ProxyFromEnvironment
	if s.Dial == nil {
		s.Dial = new(net.Dialer).DialContext
	} else {
		proxy = nil
	}
	scheme, _, _ := strings.Cut(strings.ToLower(s.URL), "://")
	eventsScheme, _, _ := strings.Cut(strings.ToLower(s.EventsURL), "://")
	if s.TLS != nil && (scheme == "tcp" || scheme == "http" || scheme == "https" && eventsScheme == "ws") {
		return errors.New("a TLS configuration needs tls://, https:// and wss:// URLs; the tokens would be sent unencrypted")
	}
	switch scheme {
	case "tls", "tcp":
		s.EventsURL = ""
		s.url, err = link.ParseURL(s.URL, "tls", "tcp")
		return err
	case "https", "http":
		if s.url, err = link.ParseURL(s.URL, "https", "http"); err != nil {
			return err
		}
	default:
		return errors.New("the URL must start with tls:// or https://, or with tcp:// or http:// to send the tokens unencrypted")
	}
	if s.url.RawQuery != "" || s.url.Fragment != "" {
		return errors.New("the URL has a query or a fragment")
	}
	for command, route := range s.Routes {
		if route.Method == "" || route.Path == "" || strings.ContainsAny(route.Path, "?#") {
			return fmt.Errorf("the route of %s needs a method, and a path such as ai/chat/run", command)
		}
	}
	if s.EventsURL != "" {
		if _, err := link.ParseURL(s.EventsURL, "wss", "ws"); err != nil {
			return fmt.Errorf("the events URL: %w", err)
		}
	}
	s.http = &http.Transport{Proxy: proxy, DialContext: s.Dial, TLSClientConfig: s.tlsConfig(), MaxResponseHeaderBytes: 1 << 20}
	return nil
}

func (s *session) identify(name string, source aichat.TokenSource, login int64) (*identity, error) {
	token, err := link.Token(s.ctx, source)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the %s's token: %w", name, err)
	case token == "":
		return nil, fmt.Errorf("the %s's token is empty", name)
	}
	who := s.newIdentity(name, s.AuthScheme, token, login)
	who.socket = sync.OnceValue(func() *connection { return s.openSocket(authorization(token), accountSwitch(login)) })
	return who, nil
}

func (s *session) newIdentity(name, scheme, token string, login int64) *identity {
	who := &identity{name: name, token: token, login: login}
	who.do = s.overTCP(who)
	if s.http != nil {
		who.do = s.overHTTP(who, scheme)
	}
	who.do = s.profile.Middleware(who.do)
	for _, wrap := range slices.Backward(s.Middleware) {
		who.do = wrap(who.do)
	}
	return who
}

// reconnect returns the same identity with a TCP connection of its own.
func (s *session) reconnect(who *identity) *identity {
	return s.newIdentity(who.name, "", who.token, who.login)
}

// route returns the route that a command is sent by.
func (s *session) route(c aichat.Command) aichat.Route {
	return cmp.Or(s.Routes[c.Name], s.profile.Routes()[c.Name], c.Route)
}

// firstContact sends the first ping. If a TCP connection opens but no reply comes,
// that is not an error here: the checks report it.
func (s *session) firstContact() error {
	s.firstPing = s.exchange(s.client, "AIPing", none)
	if err := s.ctx.Err(); err != nil {
		return err
	}
	if err := s.firstPing.err; err != nil && s.client.connection == nil {
		return fmt.Errorf("no connection to %s: %w", s.url.Host, redacted{err, s.redact(err.Error())})
	}
	return nil
}

type redacted struct {
	error
	text string
}

func (r redacted) Error() string { return r.text }
func (r redacted) Unwrap() error { return r.error }

// redact takes out the tokens, which may look like names.
func (s *session) redact(text string) string {
	for _, who := range s.identities() {
		text = regexp.MustCompile("(?i)"+regexp.QuoteMeta(who.token)).ReplaceAllLiteralString(text, hidden)
	}
	return text
}

func (s *session) identities() []*identity {
	if s.managerSession == nil {
		return []*identity{s.client}
	}
	return []*identity{s.client, s.managerSession}
}

func (s *session) transport() string {
	switch {
	case s.http == nil:
		return "tcp"
	case s.EventsURL == "":
		return "rest"
	}
	return "rest+ws"
}

func (s *session) stopped() error { return cmp.Or(s.ctx.Err(), s.stalled) }

func (s *session) close() {
	for _, c := range s.connections {
		c.close()
	}
	if s.http != nil {
		s.http.CloseIdleConnections()
	}
}

// pause waits, or skips the check if the run is interrupted.
func (s *session) pause(d time.Duration) { skipUnless(backoff.Sleep(s.ctx, d), interrupted) }

// Each of these skips the check if what it needs is missing.

func (s *session) needTCP()   { skipUnless(s.http == nil, "needs a TCP URL") }
func (s *session) needREST()  { skipUnless(s.http != nil, "needs a REST URL") }
func (s *session) needWrite() { skipUnless(s.Write, "needs --write") }

func (s *session) needServer() {
	skipUnless(s.ctx.Err() == nil, interrupted)
	skipUnless(s.halted == "", "%s", s.halted)
	skipUnless(s.stalled == nil, "%v", s.stalled)
}

func (s *session) manager() *identity {
	skipUnless(s.managerSession != nil, "needs a manager's token")
	skipUnless(!s.managerSession.refused, "the manager's token was refused")
	return s.managerSession
}

// feed returns the connection on which an identity's events come.
func (s *session) feed(who *identity) *connection {
	if s.http == nil {
		s.call(who, "AIPing", none)
		return who.connection
	}
	s.needSocket()
	return who.socket()
}

func (s *session) needSocket() {
	skipUnless(s.EventsURL != "", "needs a REST URL and an events URL")
	s.needServer()
}

// absentID returns an id that no record has.
func (s *session) absentID(prefix string) string { return prefix + s.nonce }

package conformance

import (
	"bytes"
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

	"github.com/go-faster/jx"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/link"
)

const (
	// eventWait is how long to wait for a frame that the server may never send.
	eventWait = 3 * time.Second
	// settleTime is how long to wait for one that should not come at all.
	settleTime = 250 * time.Millisecond

	interrupted = "the run was interrupted"
)

// A session is one run of the checks, which go one at a time.
type session struct {
	Config
	ctx   context.Context
	url   *url.URL
	http  *http.Transport // nil over TCP
	lines []*line
	nonce string // is in every mark, and in every id that must not exist

	client, staff *identity // staff is nil without a manager's token
	firstPing     reply

	// What the run has made.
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
	halted     string // why no more requests are sent, if a check has said why
	stalled    error  // the same, if none has

	// What several checks share. Each is made on first use, and one that was
	// skipped skips them all.
	asked, stored func() []*answer
	contest       func() *contest
	samples       map[*kind]*record
}

// An identity is a token, with its way to the server.
type identity struct {
	name, token string
	login       int64 // sent with every request, unless it is 0
	do          aichat.Handler
	line        *line        // over TCP
	socket      func() *line // over REST
	refused     bool
}

func newSession(ctx context.Context, config Config) (s *session, err error) {
	s = &session{
		Config: config, ctx: ctx, nonce: strings.ToLower(rand.Text()[:20]),
		owned: map[string]bool{}, running: map[string]*identity{}, differing: map[string]bool{},
		findings: map[string]*finding{}, routes: map[string]int{}, samples: map[*kind]*record{},
	}
	s.MaxBlocks, s.MaxBlockRows = cmp.Or(s.MaxBlocks, 3), cmp.Or(s.MaxBlockRows, 50)
	s.Timeout, s.AnswerTimeout = cmp.Or(s.Timeout, 10*time.Second), cmp.Or(s.AnswerTimeout, 3*time.Minute)
	s.asked, s.stored, s.contest = sync.OnceValue(s.askAll), sync.OnceValue(s.readStored), sync.OnceValue(s.holdContest)
	switch {
	case min(s.MaxBlocks, s.MaxBlockRows) < 0 || min(s.Timeout, s.AnswerTimeout) < 0:
		return nil, errors.New("a limit or a timeout is negative")
	case s.ReloadKnowledge && (!s.Write || s.ManagerToken == nil):
		return nil, errors.New("reloading the knowledge base needs leave to write, and a manager's token")
	}
	if err := s.readURLs(); err != nil {
		return nil, err
	}
	if s.client, err = s.identify("client", s.Token, s.Login); err != nil || s.ManagerToken == nil {
		return s, err
	}
	if s.staff, err = s.identify("manager", s.ManagerToken, 0); err == nil && s.staff.token == s.client.token {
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
	switch scheme, _, _ := strings.Cut(strings.ToLower(s.URL), "://"); scheme {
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
	who.socket = sync.OnceValue(func() *line { return s.openSocket(authorization(token), accountSwitch(login)) })
	return who, nil
}

func (s *session) newIdentity(name, scheme, token string, login int64) *identity {
	who := &identity{name: name, token: token, login: login}
	who.do = s.overTCP(who)
	if s.http != nil {
		who.do = s.overHTTP(who, scheme)
	}
	for _, wrap := range slices.Backward(s.Middleware) {
		who.do = wrap(who.do)
	}
	return who
}

// reconnect returns the same identity with a TCP connection of its own.
func (s *session) reconnect(who *identity) *identity {
	return s.newIdentity(who.name, "", who.token, who.login)
}

// withLogin adds the identity's login to a request's data, which is an object.
func (who *identity) withLogin(data value) value {
	if who.login == 0 || !data.is(jx.Object) || data.get("login") != nil {
		return data
	}
	rest := bytes.TrimSpace(bytes.TrimSpace(data)[1:])
	if rest[0] == '}' {
		return fill(`{"login":?}`, who.login)
	}
	return append(fill(`{"login":?,`, who.login), rest...)
}

// reach sends the first ping. Over TCP, one that gets no reply is for the checks
// to explain.
func (s *session) reach() error {
	s.firstPing = s.exchange(s.client, "AIPing", none)
	if err := s.ctx.Err(); err != nil {
		return err
	}
	if err := s.firstPing.err; err != nil && s.client.line == nil {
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
		text = regexp.MustCompile("(?i)"+regexp.QuoteMeta(strings.ToValidUTF8(who.token, ""))).ReplaceAllLiteralString(text, hidden)
	}
	return text
}

func (s *session) identities() []*identity {
	if s.staff == nil {
		return []*identity{s.client}
	}
	return []*identity{s.client, s.staff}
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
	for _, l := range s.lines {
		l.close()
	}
	if s.http != nil {
		s.http.CloseIdleConnections()
	}
}

// pause waits, or skips the check if the run is interrupted.
func (s *session) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-s.ctx.Done():
		skip(interrupted)
	}
}

// What a check may need. Each skips it if that is lacking.

func (s *session) needTCP()   { need(s.http == nil, "needs a TCP URL") }
func (s *session) needREST()  { need(s.http != nil, "needs a REST URL") }
func (s *session) needWrite() { need(s.Write, "needs --write") }

func (s *session) needServer() {
	need(s.ctx.Err() == nil, interrupted)
	need(s.halted == "", "%s", s.halted)
	need(s.stalled == nil, "%v", s.stalled)
}

func (s *session) manager() *identity {
	need(s.staff != nil, "needs a manager's token")
	need(!s.staff.refused, "the manager's token was refused")
	return s.staff
}

// feed returns the line on which an identity's events come.
func (s *session) feed(who *identity) *line {
	if s.http == nil {
		s.call(who, "AIPing", none)
		return who.line
	}
	s.needSocket()
	return who.socket()
}

func (s *session) needSocket() {
	need(s.EventsURL != "", "needs a REST URL and an events URL")
	s.needServer()
}

// absent returns an id that no record has.
func (s *session) absent(prefix string) string { return prefix + s.nonce }

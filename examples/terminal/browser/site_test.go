package browser

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/examples/terminal/backend"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/web"
)

// A site is one test's backend and mock, with the access codes "usd" and "eur".
// It can break the link between the browser and the backend.
type site struct {
	t       *testing.T
	mock    *mockserver.Server
	server  *httptest.Server
	backend http.Handler
	url     string // has a host name of its own, so that tests share no cookies

	offline  atomic.Bool  // API requests are refused
	silences atomic.Int64 // a reply is silent if this has changed since its request
	gate     atomic.Pointer[gate]
}

type siteOptions struct {
	web    web.Options
	client aichat.Options
}

func newSite(t *testing.T, options siteOptions) *site {
	s := &site{t: t, mock: mockserver.Start(t, mockserver.Options{})}
	pool, err := connect.NewPool(s.mock.RESTURL, connect.PoolOptions{
		// With one attempt, a failure reaches the page at once.
		Connect: connect.Options{EventsURL: s.mock.WSURL, Retry: aichat.RetryPolicy{Attempts: 1}},
		Client:  options.client,
	})
	require.NoError(t, err)
	accounts := map[string]backend.Account{
		"usd": {Login: mockserver.ClientLogin, Token: mockserver.ClientToken, Currency: "USD"},
		"eur": {Login: mockserver.Client2Login, Token: mockserver.Client2Token, Currency: "EUR"},
	}
	s.backend, err = backend.New(pool, func(_ context.Context, code string) (backend.Account, bool) {
		account, ok := accounts[code]
		return account, ok
	}, options.web)
	require.NoError(t, err)

	s.server = httptest.NewServer(s)
	s.url = strings.Replace(s.server.URL, "127.0.0.1", strings.ToLower(rand.Text())+".localhost", 1)
	t.Cleanup(func() {
		s.server.CloseClientConnections()
		pool.Close()
		s.server.Close()
	})
	return s
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.offline.Load() && strings.HasPrefix(r.URL.Path, "/api/") {
		panic(http.ErrAbortHandler)
	}
	writer := &linkWriter{ResponseWriter: w, site: s, silences: s.silences.Load()}
	if r.URL.Path == "/api/chat" {
		writer.gate = s.gate.Load()
	}
	s.backend.ServeHTTP(writer, r)
	if writer.silent() {
		select {
		case <-r.Context().Done():
		case <-s.t.Context().Done():
		}
	}
}

// silenceOpenReplies makes them send nothing more, and never close.
func (s *site) silenceOpenReplies() { s.silences.Add(1) }

// A gate holds back the replies to questions, which the module takes all the same.
type gate struct {
	reached, opened chan struct{}
	markReached     func()
}

// holdReplies returns a function that waits until a reply is held, and one that lets all through.
func (s *site) holdReplies() (waitHeld, release func()) {
	g := &gate{reached: make(chan struct{}), opened: make(chan struct{})}
	g.markReached = sync.OnceFunc(func() { close(g.reached) })
	s.gate.Store(g)
	release = sync.OnceFunc(func() { close(g.opened) })
	s.t.Cleanup(release)
	return func() { <-g.reached }, release
}

type linkWriter struct {
	http.ResponseWriter
	site     *site
	silences int64
	gate     *gate
}

func (w *linkWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *linkWriter) silent() bool { return w.site.silences.Load() != w.silences }

func (w *linkWriter) Write(data []byte) (int, error) {
	if w.gate != nil {
		w.gate.markReached()
		<-w.gate.opened
	}
	if w.silent() {
		return len(data), nil
	}
	return w.ResponseWriter.Write(data)
}

// fail makes the module fail a command, or every command if it is empty, until the fault is removed.
func (s *site) fail(command string, status int) *mockserver.FaultHandle {
	return s.mock.AddFault(mockserver.Fault{Action: mockserver.Fail, Command: command, Status: status, Count: mockserver.Always})
}

// holdMidway makes the next answer stop at "One two ". Once released, it ends with "three.".
func (s *site) holdMidway() *mockserver.ScriptHandle {
	return s.mock.AddScript(mockserver.Script{Deltas: []string{"One ", "two ", "three."}, HoldAfter: new(2)})
}

func (s *site) answerWith(content, blocksJSON string) {
	list, err := blocks.Decode([]byte(blocksJSON))
	require.NoError(s.t, err)
	s.mock.AddScript(mockserver.Script{Content: content, Blocks: list})
}

// addConversation stores a conversation in which each question has the answer "Done.", and returns its id.
func (s *site) addConversation(title string, questions ...string) string {
	past := mockserver.PastConversation{Title: title}
	for _, question := range questions {
		past.Runs = append(past.Runs, mockserver.PastRun{Question: question, Content: "Done."})
	}
	added, err := s.mock.AddConversation(past)
	require.NoError(s.t, err)
	return added.ID
}

func (s *site) runStates() []aichat.RunState {
	var states []aichat.RunState
	for _, run := range s.mock.Snapshot().Runs {
		states = append(states, run.State)
	}
	return states
}

package rest_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/rest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// One command of each retry class.
const safe, keyed, once = "AIChatGetRun", "AIChatSendMessage", "AIChatCreateConversation"

// A server records each request as a line, and counts its connections.
type server struct {
	*httptest.Server
	conns atomic.Int64

	mu    sync.Mutex
	lines []string
}

func serve(t *testing.T, handle http.HandlerFunc) *server {
	s := new(server)
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		s.lines = append(s.lines, strings.TrimSpace(r.Method+" "+r.RequestURI+" "+string(body)))
		s.mu.Unlock()
		handle(w, r)
	}))
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.conns.Add(1)
		}
	}
	s.Start()
	t.Cleanup(s.Close)
	return s
}

// take returns the requests since it was last called.
func (s *server) take() (lines []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	lines, s.lines = s.lines, nil
	return lines
}

func reply(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if len(header) > 0 {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func connect(t *testing.T, url string, options rest.Options) *aichat.Client {
	t.Helper()
	if options.Token == nil {
		options.Token = aichat.StaticToken("token")
	}
	options.Retry.Backoff.Max = time.Microsecond
	conn, err := rest.New(url, options)
	require.NoError(t, err)
	client := aichat.New(conn, aichat.Options{})
	t.Cleanup(func() { client.Close() })
	return client
}

func call(ctx context.Context, client *aichat.Client, command string) error {
	_, err := client.Raw(ctx, command, json.RawMessage(`{"requestId":"key"}`))
	return err
}

func TestNewNamesTheCause(t *testing.T) {
	route := func(method, path string) rest.Options {
		return rest.Options{Routes: map[string]aichat.Route{safe: {Method: method, Path: path}}}
	}
	for cause, c := range map[string]struct {
		url     string
		options rest.Options
	}{
		"no scheme":          {url: "broker.example"},
		"want https or http": {url: "tcp://broker.example:1"},
		"query":              {url: "https://broker.example?a=1"},
		"want wss or ws":     {"https://broker.example", rest.Options{EventsURL: "https://broker.example"}},
		`method "FETCH"`:     {"https://broker.example", route("fetch", "run")},
		"below the base URL": {"https://broker.example", route("GET", "https://other.example/run")},
	} {
		_, err := rest.New(c.url, c.options)
		require.ErrorContains(t, err, cause)
	}
}

func TestRequestsOnTheWire(t *testing.T) {
	ctx := t.Context()
	var authorization atomic.Value
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		authorization.Store(r.Header.Get("Authorization"))
		reply(400, `{}`)(w, r)
	})
	client := connect(t, s.URL+"/api%2Fv1/", rest.Options{})
	_, _ = client.Chat.GetConversation(ctx, aichat.GetConversationParams{ConversationID: "a/b?c&d=e#f\ng +%"})
	_, _ = client.Notifications.List(ctx, aichat.Where(aichat.Eq("state", "pending"), aichat.In("login", 1, 2)))
	_, _ = client.Chat.UpdateConversation(ctx, aichat.UpdateConversationParams{ConversationID: "c", Title: new("")})
	_ = client.Chat.DeleteConversation(ctx, "c", aichat.WithField("hard", true))
	brackets := strings.NewReplacer("[", "%5B", "]", "%5D")
	assert.Equal(t, []string{
		"GET /api%2Fv1/ai/chat/conversation?conversationId=a%2Fb%3Fc%26d%3De%23f%0Ag%20%2B%25&limit=50",
		"GET /api%2Fv1/ai/manager/notifications?limit=200&offset=0&" + brackets.Replace(
			"where[0][0]=state&where[0][1]=%3D&where[0][2]=pending&whereIn[0][0]=login&whereIn[0][1][0]=1&whereIn[0][1][1]=2") +
			` {"limit":200,"offset":0,"where":[["state","=","pending"]],"whereIn":[["login",[1,2]]]}`,
		`PUT /api%2Fv1/ai/chat/conversation {"conversationId":"c","title":""}`,
		"DELETE /api%2Fv1/ai/chat/conversation?conversationId=c&hard=true",
	}, s.take())
	assert.Equal(t, "token", authorization.Load())

	client = connect(t, s.URL, rest.Options{AuthScheme: "Bearer", Routes: map[string]aichat.Route{
		safe: {Method: "post", Path: "/runs/{runId}/read"}, "AINew": {Method: "GET", Path: "new"},
	}})
	_, _ = client.Chat.GetRun(ctx, "../a?b#{c}\n", aichat.WithField("full", 1))
	_ = call(ctx, client, "AINew")
	assert.Equal(t, []string{`POST /runs/..%2Fa%3Fb%23%7Bc%7D%0A/read {"full":1}`, "GET /new?requestId=key"}, s.take())
	assert.Equal(t, "Bearer token", authorization.Load())

	for _, id := range []string{"", ".."} {
		_, err := client.Chat.GetRun(ctx, id)
		require.ErrorContains(t, err, "cannot stand in a path")
	}
	require.ErrorContains(t, call(ctx, client, safe), `needs "runId"`)
	require.ErrorContains(t, call(ctx, client, "AIOther"), "rest.Options.Routes")
	_, err := client.Raw(ctx, "AINew", json.RawMessage(`{"a":`+strings.Repeat("[", 99)+strings.Repeat("]", 99)+"}"))
	require.ErrorContains(t, err, "nested over 16 deep")
	require.ErrorIs(t, call(ctx, connect(t, s.URL, rest.Options{Token: aichat.StaticToken("a\r\nX-Admin: 1")}), safe), aichat.ErrNotSent)
	assert.Empty(t, s.take())
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func TestResendingGoesByClass(t *testing.T) {
	for cause, fault := range map[string]http.HandlerFunc{
		"connection lost":              hangUp,
		"unexpected EOF":               reply(200, `{"cut`, "Content-Length", "100"),
		"status 503: AI_OVERLOADED":    reply(503, `{"error":"AI_OVERLOADED"}`),
		"status 502: <h1>Bad Gateway":  reply(502, "<h1>Bad Gateway</h1>"),
		"status 429: RET_TOO_FREQUENT": reply(429, `{"error":"RET_TOO_FREQUENT"}`),
	} {
		s := serve(t, fault)
		client := connect(t, s.URL, rest.Options{})
		for command, attempts := range map[string]int{safe: 4, keyed: 4, once: 1} {
			err := call(t.Context(), client, command)
			require.ErrorContains(t, err, cause)
			assert.Equal(t, !strings.Contains(cause, "429"), errors.Is(err, aichat.ErrOutcomeUnknown), "%v", err)
			assert.NotContains(t, err.Error(), "requestId", "the query is not for errors")
			assert.Len(t, s.take(), attempts, cause)
		}
	}
}

func TestAOnceCommandIsNotRepeatedEvenAsAGET(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/new" {
			hangUp(w, r)
		}
	})
	client := connect(t, s.URL, rest.Options{Routes: map[string]aichat.Route{once: {Method: "GET", Path: "new"}}})
	require.NoError(t, call(t.Context(), client, safe)) // net/http repeats only on a connection that it has used
	require.ErrorIs(t, call(t.Context(), client, once), aichat.ErrOutcomeUnknown)
	assert.Len(t, s.take(), 2)
}

func TestWhatNeverLeftIsTriedAgainAndThenNotSent(t *testing.T) {
	var dials atomic.Int64
	client := connect(t, "http://127.0.0.1:1", rest.Options{Dial: func(context.Context, string, string) (net.Conn, error) {
		dials.Add(1)
		return nil, assert.AnError
	}})
	require.ErrorIs(t, call(t.Context(), client, once), aichat.ErrNotSent)
	assert.Equal(t, int64(4), dials.Load())
}

func TestRepliesThatAreNotTheModules(t *testing.T) {
	for cause, handle := range map[string]http.HandlerFunc{
		"no route GET ai/chat/run, which is assumed": reply(404, "<h1>Not Found</h1>"),
		"rest.Options.Routes":                        reply(404, `{"statusCode":404,"error":"Not Found"}`),
		"status 405":                                 reply(405, ""),
		"a redirect is refused":                      reply(302, "", "Location", "/elsewhere"),
		"not valid JSON":                             reply(200, "<h1>Sign in</h1>"),
		"over the limit of 16777216 bytes":           reply(200, strings.Repeat(" ", 17<<20)),
		"over the limit":                             reply(200, "", "Content-Length", "99999999999"),
		"max depth":                                  reply(200, strings.Repeat("[", 1_000_000)),
	} {
		s := serve(t, handle)
		err := call(t.Context(), connect(t, s.URL, rest.Options{HTTPClient: s.Client()}), safe)
		require.ErrorIs(t, err, aichat.ErrUnexpectedReply, cause)
		require.NotErrorIs(t, err, aichat.ErrNotFound)
		require.ErrorContains(t, err, cause)
		assert.Len(t, s.take(), 1)
	}
	s := serve(t, reply(404, `{"error":"NOT_FOUND"}`))
	require.ErrorIs(t, call(t.Context(), connect(t, s.URL, rest.Options{}), safe), aichat.ErrNotFound)
}

func TestALongRetryAfterEndsTheCall(t *testing.T) {
	for value, atLeast := range map[string]time.Duration{
		"3600": time.Hour, "99999999999999999999999": 24 * time.Hour, time.Now().Add(2 * time.Hour).UTC().Format(http.TimeFormat): time.Hour,
	} {
		s := serve(t, reply(429, `{}`, "Retry-After", value))
		var failure *aichat.Error
		require.ErrorAs(t, call(t.Context(), connect(t, s.URL, rest.Options{}), safe), &failure)
		assert.GreaterOrEqual(t, failure.RetryAfter, atLeast)
		assert.Len(t, s.take(), 1)
	}
}

func TestConnectionsAreReused(t *testing.T) {
	const callers, rounds = 64, 10
	var round sync.WaitGroup
	s := serve(t, func(http.ResponseWriter, *http.Request) {
		round.Done()
		round.Wait()
	})
	client := connect(t, s.URL, rest.Options{})
	for range rounds {
		var wg sync.WaitGroup
		round.Add(callers)
		for range callers {
			wg.Go(func() { assert.NoError(t, call(t.Context(), client, safe)) })
		}
		wg.Wait()
	}
	assert.Less(t, s.conns.Load(), int64(2*callers))
}

func TestOneUsersFailureLeavesASharedClientAlone(t *testing.T) {
	s := serve(t, reply(503, `{}`))
	for range 3 {
		client := connect(t, s.URL, rest.Options{HTTPClient: s.Client()})
		require.Error(t, call(t.Context(), client, safe))
		require.NoError(t, client.Close())
	}
	assert.Equal(t, int64(1), s.conns.Load())
}

func TestCloseEndsEveryCall(t *testing.T) {
	const calls = 100
	arrived := make(chan struct{}, calls)
	client := connect(t, serve(t, func(_ http.ResponseWriter, r *http.Request) {
		arrived <- struct{}{}
		<-r.Context().Done()
	}).URL, rest.Options{})
	var wg sync.WaitGroup
	for range calls {
		wg.Go(func() { assert.ErrorIs(t, call(t.Context(), client, safe), aichat.ErrClosed) })
	}
	<-arrived
	for range 2 {
		wg.Go(func() { assert.NoError(t, client.Close()) })
	}
	wg.Wait()
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// Over HTTP/2, net/http repeats any request that it can after some resets.
func TestAOnceCommandCannotBeReplayed(t *testing.T) {
	client := connect(t, "https://broker.test", rest.Options{HTTPClient: &http.Client{Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
		assert.NotNil(t, r.Body)
		assert.Nil(t, r.GetBody)
		return nil, assert.AnError
	})}})
	for _, command := range []string{once, "AIChatDeleteConversation"} {
		require.ErrorIs(t, call(t.Context(), client, command), aichat.ErrOutcomeUnknown)
	}
}

func TestAReplyThatIsNotHTTPIsNotQuoted(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, `{"event":"account:event","password":"hunter2"}`+"\r\n")
			conn.Close()
		}
	})
	err := call(t.Context(), connect(t, s.URL, rest.Options{}), safe)
	require.ErrorContains(t, err, "TCP port")
	assert.NotContains(t, err.Error(), "hunter2")
}

func TestTheLargestLimitWorks(t *testing.T) {
	body := `"` + strings.Repeat("x", 100_000) + `"`
	data, err := connect(t, serve(t, reply(200, body)).URL, rest.Options{MaxBodySize: math.MaxInt}).Raw(t.Context(), safe, nil)
	require.NoError(t, err)
	assert.Len(t, data, len(body))
}

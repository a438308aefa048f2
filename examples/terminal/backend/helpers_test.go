package backend_test

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/examples/terminal/backend"
	"github.com/aichat/aichat/format"
	"github.com/aichat/aichat/mockserver"
)

// configFor has the access codes "usd", "eur" and "renewed".
func configFor(mock *mockserver.Server) backend.Config {
	accounts := map[string]backend.Account{
		"usd": {Login: mockserver.ClientLogin, Token: aichat.StaticToken(mockserver.ClientToken), Currency: "USD"},
		"eur": {Login: mockserver.Client2Login, Token: aichat.StaticToken(mockserver.Client2Token), Currency: "EUR"},

		"renewed": {Login: mockserver.ClientLogin, Token: aichat.StaticToken("renewed-token"), Currency: "USD"},
	}
	return backend.Config{
		SignIn: func(_ context.Context, code string) (backend.Account, bool) {
			account, ok := accounts[code]
			return account, ok
		},
		Dial: func(ctx context.Context, a backend.Account) (aichat.Transport, error) {
			return connect.Dial(ctx, mock.TCPURL, connect.Options{Token: a.Token, Dial: mock.Dial})
		},
	}
}

func start(t *testing.T) (mock *mockserver.Server, url string) {
	t.Parallel()
	mock = mockserver.Start(t, mockserver.Options{})
	terminal := backend.New(configFor(mock))
	server := httptest.NewServer(terminal)
	t.Cleanup(server.Close)
	t.Cleanup(terminal.Close)
	return mock, server.URL
}

// A browser has a cookie jar of its own.
type browser struct {
	t      *testing.T
	url    string
	client *http.Client
	header http.Header
}

func newBrowser(t *testing.T, url string) *browser {
	jar, _ := cookiejar.New(nil)
	return &browser{t, url, &http.Client{Jar: jar, Timeout: 30 * time.Second}, http.Header{}}
}

func signIn(t *testing.T, url, code string) *browser {
	b := newBrowser(t, url)
	status, _ := b.do("POST /api/session", `{"code":"`+code+`","locale":"en-US","timeZone":"UTC"}`)
	require.Equal(t, http.StatusOK, status)
	return b
}

func (b *browser) send(route, body string) *http.Response {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(b.t.Context(), method, b.url+path, strings.NewReader(body))
	require.NoError(b.t, err)
	request.Header = b.header.Clone()
	reply, err := b.client.Do(request)
	require.NoError(b.t, err)
	return reply
}

func (b *browser) do(route, body string) (status int, text string) {
	reply := b.send(route, body)
	defer reply.Body.Close()
	data, err := io.ReadAll(reply.Body)
	require.NoError(b.t, err)
	require.NotContains(b.t, string(data), "-token")
	return reply.StatusCode, string(data)
}

func decode[T any](b *browser, route, body string) (value T) {
	status, text := b.do(route, body)
	require.Less(b.t, status, 300, text)
	require.NoError(b.t, json.Unmarshal([]byte(text), &value))
	return value
}

type history struct {
	Messages []struct {
		ID, Text string
		Blocks   []format.Block
	}
	HasMore   bool
	ActiveRun string
}

// newConversation returns a conversation's path.
func (b *browser) newConversation() string {
	return "/api/conversations/" + decode[struct{ ID string }](b, "POST /api/conversations", `{"title":"A title"}`).ID
}

// An answer folds a reply's events as the page does.
type answer struct {
	t      *testing.T
	body   io.Closer
	lines  *bufio.Scanner
	text   string
	types  []string
	fields struct {
		Type, Text, RunID, MessageID, Error string
		Blocks                              []format.Block
	}
}

func (b *browser) listen(route, body string) *answer {
	reply := b.send(route, body)
	b.t.Cleanup(func() { reply.Body.Close() })
	require.Equal(b.t, "text/event-stream", reply.Header.Get("Content-Type"))
	lines := bufio.NewScanner(reply.Body)
	lines.Buffer(nil, 1<<20)
	return &answer{t: b.t, body: reply.Body, lines: lines}
}

func (b *browser) ask(conversation, question string) *answer {
	return b.listen("POST "+conversation+"/questions", `{"text":"`+question+`"}`)
}

func (a *answer) next() bool {
	for a.lines.Scan() {
		data, ok := strings.CutPrefix(a.lines.Text(), "data: ")
		if !ok {
			continue
		}
		require.NoError(a.t, json.Unmarshal([]byte(data), &a.fields))
		switch a.types = append(a.types, a.fields.Type); a.fields.Type {
		case "delta":
			a.text += a.fields.Text
		case "replace":
			a.text = a.fields.Text
		}
		return true
	}
	require.NoError(a.t, a.lines.Err())
	return false
}

// untilHeld reads as far as holdMidway lets a run go.
func (a *answer) untilHeld() *answer {
	for a.text != "One two " {
		require.True(a.t, a.next(), "it ended with %q", a.text)
	}
	return a
}

func (a *answer) toEnd() *answer {
	for a.next() {
	}
	return a
}

func holdMidway(mock *mockserver.Server) *mockserver.ScriptHandle {
	return mock.AddScript(mockserver.Script{Deltas: []string{"One ", "two ", "three."}, HoldAfter: new(2)})
}

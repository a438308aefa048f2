package backend_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/examples/terminal/backend"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/web"
)

// start serves a backend that has the access codes "usd" and "eur".
func start(t *testing.T) (mock *mockserver.Server, url string) {
	t.Parallel()
	mock = mockserver.Start(t, mockserver.Options{})
	pool, err := connect.NewPool(mock.TCPURL, connect.PoolOptions{})
	require.NoError(t, err)
	accounts := map[string]backend.Account{
		"usd": {Login: mockserver.ClientLogin, Token: mockserver.ClientToken, Currency: "USD"},
		"eur": {Login: mockserver.Client2Login, Token: mockserver.Client2Token, Currency: "EUR"},
	}
	handler, err := backend.New(pool, func(_ context.Context, code string) (backend.Account, bool) {
		account, ok := accounts[code]
		return account, ok
	}, web.Options{})
	require.NoError(t, err)
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	t.Cleanup(func() { pool.Close() })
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
	return &browser{t, url, &http.Client{Jar: jar}, http.Header{}}
}

func signIn(t *testing.T, url, code string) *browser {
	b := newBrowser(t, url)
	var session struct{ Login string }
	require.NoError(t, json.Unmarshal([]byte(b.do("POST /api/session", `{"code":"`+code+`","timeZone":"Asia/Tokyo"}`)), &session))
	b.header.Set("Terminal-Login", session.Login)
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

// do returns the reply's body, which must hold no token.
func (b *browser) do(route, body string) string {
	reply := b.send(route, body)
	defer reply.Body.Close()
	data, err := io.ReadAll(reply.Body)
	require.NoError(b.t, err)
	require.NotContains(b.t, string(data), "-token")
	return string(data)
}

func question(text string) string {
	return `{"id":"chat","message":{"role":"user","parts":[{"type":"text","text":"` + text + `"}]}}`
}

package web_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/web"
)

// A pipeListener accepts connections in memory. They have no buffer, so a page
// that does not read stalls the server at once.
type pipeListener chan net.Conn

func (l pipeListener) Accept() (net.Conn, error) {
	conn, open := <-l
	if !open {
		return nil, net.ErrClosed
	}
	return conn, nil
}

func (l pipeListener) Close() error { close(l); return nil }
func (pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

func (l pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	l <- server
	return client, nil
}

// withFakeTime runs test in a synctest bubble, on a server whose own timeouts are short.
func withFakeTime(t *testing.T, options web.Options, test func(*page)) {
	synctest.Test(t, func(t *testing.T) {
		mock := mockserver.Start(t, mockserver.Options{InMemory: true})
		pool, err := connect.NewPool(mock.TCPURL, connect.PoolOptions{Connect: connect.Options{Dial: mock.Dial}})
		require.NoError(t, err)
		defer pool.Close()
		chat, err := web.New(pool, viewerFromHeader, options)
		require.NoError(t, err)
		listener := make(pipeListener)
		server := &http.Server{Handler: chat, WriteTimeout: time.Second}
		defer server.Close()
		go server.Serve(listener) //nolint:errcheck // it ends with Close
		client := &http.Client{Transport: &http.Transport{DialContext: listener.dial, DisableKeepAlives: true}}
		test(&page{t, mock, pool, server, "http://backend/api/chat", http.Header{"Authorization": {mockserver.ClientToken}}, client})
	})
}

func TestQuietAnswerHasHeartbeatsAndOutlastsEveryTimeout(t *testing.T) {
	withFakeTime(t, web.Options{}, func(p *page) {
		answer, script := p.askHeld()
		began := time.Now()
		for range 12 {
			answer.readUntil("data-heartbeat")
		}
		assert.Equal(p, 2*time.Minute, time.Since(began))
		assert.JSONEq(p, `{"intervalMs":10000}`, answer.data["data-heartbeat"])
		script.Release()
		assert.Equal(p, "one two", answer.readAll().text)
	})
}

func TestStalledReaderLosesItsStreamButNotItsAnswer(t *testing.T) {
	withFakeTime(t, web.Options{MaxStreams: 1}, func(p *page) {
		_, script := p.askHeld()
		time.Sleep(30 * time.Second)
		p.do("GET /chat/stream", "").requireError(http.StatusTooManyRequests, "too_many_streams")
		time.Sleep(21 * time.Second)
		resumed := p.do("GET /chat/stream", "").readUntil("text-delta")
		script.Release()
		assert.Equal(p, "one two", resumed.readAll().text)
	})
}

func TestStalledBodyIsRefused(t *testing.T) {
	withFakeTime(t, web.Options{}, func(p *page) {
		body, stalled := io.Pipe()
		defer stalled.Close()
		request, err := http.NewRequestWithContext(p.Context(), http.MethodPost, p.url, body)
		require.NoError(p, err)
		request.Header, request.ContentLength = p.header, 100
		began := time.Now()
		response, err := p.client.Do(request)
		require.NoError(p, err)
		defer response.Body.Close()
		assert.Equal(p, http.StatusBadRequest, response.StatusCode)
		assert.Equal(p, 30*time.Second, time.Since(began))
	})
}

func TestLongOutageEndsAStreamWithAnError(t *testing.T) {
	withFakeTime(t, web.Options{}, func(p *page) {
		answer, _ := p.askHeld()
		p.mock.Stop()
		assert.Equal(p, "unavailable", answer.readAll().errorText)
	})
}

package rest_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/rest"
)

func trusting(s *httptest.Server) *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(s.Certificate())
	return &tls.Config{RootCAs: roots}
}

func TestASettingThatCannotBeAppliedIsRefused(t *testing.T) {
	pin := &tls.Config{ServerName: "pinned"}
	wrapped := &http.Client{Transport: roundTripper(http.DefaultTransport.RoundTrip)}
	for cause, options := range map[string]rest.Options{
		"needs a wss:// URL":       {TLS: pin, EventsURL: "ws://broker.test"},
		"give them in one place":   {TLS: pin, HTTPClient: &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS13}}}},
		"cannot be applied to":     {TLS: pin, HTTPClient: wrapped},
		"on the http.Transport":    {Dial: new(net.Dialer).DialContext, HTTPClient: wrapped},
		`GetBody is "now and then`: {GetBody: "now and then"},
	} {
		_, err := rest.New("https://broker.test", options)
		require.ErrorContains(t, err, cause)
	}
	_, err := rest.New("http://broker.test", rest.Options{TLS: pin})
	require.ErrorContains(t, err, "needs an https:// URL")
}

func TestTLSAndDialApplyBesideAnHTTPClient(t *testing.T) {
	s := httptest.NewUnstartedServer(reply(200, `{}`))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.StartTLS()
	defer s.Close()
	shared, pinned := rest.NewHTTPClient(), trusting(s)
	require.NoError(t, call(t.Context(), connect(t, s.URL, rest.Options{HTTPClient: shared, TLS: pinned}), safe))

	pinned.VerifyConnection = func(tls.ConnectionState) error { return assert.AnError }
	require.ErrorIs(t, call(t.Context(), connect(t, s.URL, rest.Options{HTTPClient: shared, TLS: pinned}), safe), assert.AnError)
	refuse := func(context.Context, string, string) (net.Conn, error) { return nil, assert.AnError }
	require.ErrorIs(t, call(t.Context(), connect(t, s.URL, rest.Options{HTTPClient: shared, Dial: refuse}), safe), assert.AnError)
	require.ErrorAs(t, call(t.Context(), connect(t, s.URL, rest.Options{HTTPClient: shared}), safe), new(*tls.CertificateVerificationError),
		"the shared client is left as it was")
}

func TestLoginAndGetBody(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Regexp(t, `^aichat/(devel|\d)`, r.UserAgent())
		reply(400, `{}`)(w, r)
	})
	for mode, want := range map[rest.GetBody][2]bool{rest.GetBodyNested: {false, true}, rest.GetBodyAlways: {true, true}, rest.GetBodyNever: {false, false}} {
		client := connect(t, s.URL, rest.Options{GetBody: mode})
		_, _ = client.Chat.GetRun(t.Context(), "r")
		_, _ = client.Notifications.List(t.Context(), aichat.Where(aichat.Eq("state", "pending")))
		lines := s.take()
		assert.Equal(t, want, [2]bool{strings.HasSuffix(lines[0], "}"), strings.HasSuffix(lines[1], "}")}, mode)
	}
	client := connect(t, s.URL, rest.Options{Login: 7})
	_, _ = client.Chat.GetRun(t.Context(), "r")
	_, _ = client.Chat.CancelRun(t.Context(), "r")
	assert.Equal(t, []string{"GET /ai/chat/run?login=7&runId=r", `POST /ai/chat/run/cancel {"login":7,"runId":"r"}`}, s.take())
}

// tunnelling is a proxy that answers CONNECT with a status line, and refuses every other request.
func tunnelling(statusLine string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Header.Get("X-Team") != "desk" || r.Header.Get("Proxy-Authorization") != "Basic bWU6cHc=" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer client.Close()
		_, _ = io.WriteString(client, statusLine+"\r\n\r\n")
		server, err := net.Dial("tcp", r.Host)
		if err != nil {
			return
		}
		go func() {
			_, _ = io.Copy(server, client)
			server.Close()
		}()
		_, _ = io.Copy(client, server)
	}
}

// firstState opens a WebSocket through a client, and returns what is reported of it.
func firstState(t *testing.T, client *http.Client, socket *httptest.Server) aichat.ConnState {
	states := make(chan aichat.ConnState, 10)
	conn, err := rest.New("https://broker.test", rest.Options{
		HTTPClient: client, EventsURL: "ws" + strings.TrimPrefix(socket.URL, "http"), FeedWait: time.Minute,
		OnState: func(s aichat.ConnState) { states <- s },
	})
	require.NoError(t, err)
	defer conn.Close()
	defer conn.Listen(t.Context(), deaf{})()
	return <-states
}

func start(t *testing.T, secure bool, handler http.Handler) *httptest.Server {
	s := httptest.NewUnstartedServer(handler)
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	if secure {
		s.EnableHTTP2 = true
		s.StartTLS()
	} else {
		s.Start()
	}
	t.Cleanup(s.Close)
	return s
}

func TestTheWebSocketGoesThroughTheClientsProxy(t *testing.T) {
	config := trusting(start(t, true, nil)) // every httptest server has the same certificate
	for _, statusLine := range []string{"HTTP/1.1 200 OK", "HTTP/1.1 200", "HTTP/1.1 403 Forbidden", "HTTP/1.1 403"} {
		for _, secure := range [][2]bool{{false, false}, {false, true}, {true, false}, {true, true}} {
			proxy, err := url.Parse(start(t, secure[0], tunnelling(statusLine)).URL)
			require.NoError(t, err)
			proxy.User = url.UserPassword("me", "pw")
			transport := &http.Transport{
				Proxy: http.ProxyURL(proxy), ProxyConnectHeader: http.Header{"X-Team": {"desk"}}, TLSClientConfig: config.Clone(), ForceAttemptHTTP2: true,
			}
			state := firstState(t, &http.Client{Transport: transport}, start(t, secure[1], ponging(nil)))
			assert.Equal(t, strings.Contains(statusLine, "200"), state.Status == aichat.StatusConnected, "%s %v: %v", statusLine, secure, state.Err)
		}
	}
}

func TestTheWebSocketKeepsSettingsThatAreHiddenInARoundTripper(t *testing.T) {
	socket := start(t, true, ponging(nil))
	var pinned atomic.Bool
	config := trusting(socket)
	config.VerifyConnection = func(tls.ConnectionState) error { return map[bool]error{false: assert.AnError}[pinned.Load()] }
	client := &http.Client{Transport: roundTripper((&http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: true}).RoundTrip)}
	require.ErrorIs(t, firstState(t, client, socket).Err, assert.AnError)
	pinned.Store(true)
	assert.Equal(t, aichat.StatusConnected, firstState(t, client, socket).Status)
}

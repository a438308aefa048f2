package connect_test

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/rest"
)

func TestAProfileFromTheEnvironmentShapesTheRequest(t *testing.T) {
	requests := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- r.Header.Get("Authorization") + " " + r.RequestURI + " " + string(body)
		_, _ = io.WriteString(w, `{"id":"run_1","state":"queued"}`)
	}))
	defer server.Close()
	path := filepath.Join(t.TempDir(), "broker.json")
	require.NoError(t, os.WriteFile(path, []byte(`{"version":1,"authScheme":"Bearer","getBody":"always",
		"routes":{"AIChatGetRun":"GET run"},"records":{"Run":{"fields":{"runId":"id"}}}}`), 0o600))
	env := map[string]string{"AICHAT_URL": server.URL, "AICHAT_TOKEN": "token", "AICHAT_PROFILE": path}
	url, options, err := connect.FromEnv(func(name string) string { return env[name] })
	require.NoError(t, err)

	getRun := func() string {
		transport, err := connect.Dial(t.Context(), url, options)
		require.NoError(t, err)
		client := aichat.New(transport, aichat.Options{})
		defer client.Close()
		run, err := client.Chat.GetRun(t.Context(), "run_1")
		require.NoError(t, err)
		assert.Equal(t, "run_1", run.ID)
		return <-requests
	}
	assert.Equal(t, `Bearer token /run?id=run_1 {"id":"run_1"}`, getRun())

	options.AuthScheme, options.GetBody = "Token", rest.GetBodyNever
	options.Routes = map[string]aichat.Route{"AIChatGetRun": {Method: "GET", Path: "runs/{runId}"}}
	assert.Equal(t, `Token token /runs/run_1 `, getRun())

	env["AICHAT_PROFILE"] += ".missing"
	_, _, err = connect.FromEnv(func(name string) string { return env[name] })
	require.ErrorIs(t, err, os.ErrNotExist)
}

func TestLoginIsSentOnBothTransports(t *testing.T) {
	server := mockserver.Start(t, mockserver.Options{})
	require.NoError(t, server.AddCustomer("customer", mockserver.ClientLogin))
	for _, url := range []string{server.TCPURL, server.RESTURL} {
		transport, err := connect.Dial(t.Context(), url, connect.Options{Token: aichat.StaticToken("customer"), Login: mockserver.ClientLogin})
		require.NoError(t, err)
		client := aichat.New(transport, aichat.Options{})
		_, err = client.Health(t.Context())
		require.NoError(t, err, url)
		require.NoError(t, client.Close())
	}
}

func TestNoTLSSettingIsIgnored(t *testing.T) {
	server := mockserver.Start(t, mockserver.Options{})
	pinned := &tls.Config{RootCAs: x509.NewCertPool()}
	token := aichat.StaticToken(mockserver.ClientToken)
	for _, url := range []string{server.TCPURL, server.RESTURL} {
		_, err := connect.Dial(t.Context(), url, connect.Options{Token: token, TLS: pinned})
		require.ErrorContains(t, err, "TLS", url)
	}
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: pinned}}
	_, err := connect.Dial(t.Context(), server.TCPURL, connect.Options{Token: token, HTTPClient: client})
	require.ErrorContains(t, err, "do not apply over TCP")
	assert.Empty(t, server.Requests())
}

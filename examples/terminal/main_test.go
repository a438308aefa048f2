package main

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/http/cookiejar"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat/mockserver"
)

func TestAPrintedLinkSignsIn(t *testing.T) {
	mock := mockserver.Start(t, mockserver.Options{})
	for name, s := range map[string]settings{
		"built-in mock": {getenv: environment("", "", "")},
		"tcp":           {getenv: environment(mock.TCPURL, "", mockserver.ClientToken)},
		"rest":          {getenv: environment(mock.RESTURL, mock.WSURL, mockserver.ClientToken), login: mockserver.ClientLogin},
	} {
		t.Run(name, func(t *testing.T) {
			s.addr = "127.0.0.1:0"
			ctx, stop := context.WithCancel(t.Context())
			printed, out := io.Pipe()
			done := make(chan error, 1)
			go func() {
				defer out.Close()
				done <- run(ctx, s, out)
			}()

			var link []string
			for lines := bufio.NewScanner(printed); link == nil && lines.Scan(); {
				assert.NotContains(t, lines.Text(), mockserver.ClientToken)
				link = regexp.MustCompile(`(http://\S+)#code=(\w+)`).FindStringSubmatch(lines.Text())
			}
			require.NotNil(t, link)
			go func() { _, _ = io.Copy(io.Discard, printed) }()

			jar, _ := cookiejar.New(nil)
			post := func(route, body string) int {
				reply, err := (&http.Client{Jar: jar}).Post(link[1]+route, "application/json", strings.NewReader(body))
				require.NoError(t, err)
				defer reply.Body.Close()
				return reply.StatusCode
			}
			assert.Equal(t, http.StatusOK, post("api/session", `{"code":"`+link[2]+`","locale":"en"}`))
			assert.Equal(t, http.StatusCreated, post("api/conversations", `{}`))

			stop()
			assert.NoError(t, <-done)
		})
	}
}

func environment(url, eventsURL, token string) func(string) string {
	return func(name string) string {
		return map[string]string{"AICHAT_URL": url, "AICHAT_EVENTS_URL": eventsURL, "AICHAT_TOKEN": token}[name]
	}
}

func TestWrongSettings(t *testing.T) {
	require.ErrorContains(t, run(t.Context(), settings{getenv: environment("", "", "secret")}, io.Discard), "AICHAT_URL")
	require.ErrorContains(t, run(t.Context(), settings{getenv: environment("broker.example", "", "secret")}, io.Discard), "scheme")
}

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
	for name, test := range map[string]struct {
		settings settings
		login    string
	}{
		"built-in mock": {settings{getenv: environment("", "", "")}, "100001"},
		"tcp":           {settings{getenv: environment(mock.TCPURL, "", mockserver.ClientToken)}, "0"},
		"rest":          {settings{getenv: environment(mock.RESTURL, mock.WSURL, mockserver.ClientToken), login: mockserver.ClientLogin}, "100001"},
	} {
		t.Run(name, func(t *testing.T) {
			s := test.settings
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
			post := func(route, body string) string {
				request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, link[1]+route, strings.NewReader(body))
				require.NoError(t, err)
				request.Header.Set("Terminal-Login", test.login)
				reply, err := (&http.Client{Jar: jar}).Do(request)
				require.NoError(t, err)
				defer reply.Body.Close()
				text, err := io.ReadAll(reply.Body)
				require.NoError(t, err)
				return string(text)
			}
			assert.Contains(t, post("api/session", `{"code":"`+link[2]+`"}`), `"login":"`+test.login+`"`)
			assert.Contains(t, post("api/chat/conversations", `{"title":"Swaps"}`), `"title":"Swaps"`)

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

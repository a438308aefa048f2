package main

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat/mockserver"
)

func TestMockServesUntilItsContextEnds(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	stdout, printed := io.Pipe()
	exit := make(chan int, 1)
	go func() {
		defer printed.Close()
		exit <- run(ctx, strings.Fields("mock --tcp :0 --pace 0 --seed 3 --array-rows --numeric-flags --silent-websocket --wrong-session-401 --latency 1ms --requests-per-second 1000 --side-by-side"), &env{
			stdout: printed, stderr: io.Discard,
			getenv: func(name string) string { return map[string]string{controlTokenVariable: "secret"}[name] },
		})
	}()
	line, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	require.Regexp(t, `^{"tcp":"tcp://127.0.0.1:\d+","rest":"http://127.0.0.1:\d+","ws":"ws://127.0.0.1:\d+/ws","control":"http://127.0.0.1:\d+/control"}\n$`, line)
	var urls struct{ TCP, REST, Control string }
	require.NoError(t, json.Unmarshal([]byte(line), &urls))

	get := func(url, authorization string) string {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
		require.NoError(t, err)
		request.Header.Set("Authorization", authorization)
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return response.Status + " " + string(body)
	}
	assert.Contains(t, get(urls.REST+"/ai/agents", mockserver.ClientToken), `200 OK {"structure":`)
	assert.Contains(t, get(urls.REST+"/ai/manager/models", mockserver.ClientToken), "401")
	assert.Contains(t, get(urls.Control+"/stats", ""), "401")
	assert.Contains(t, get(urls.Control+"/stats", "Bearer secret"), "200")

	conn, err := net.Dial("tcp", strings.TrimPrefix(urls.TCP, "tcp://"))
	require.NoError(t, err)
	defer conn.Close()
	interrupt()
	assert.Equal(t, exitOK, <-exit)
	_, err = conn.Read(make([]byte, 1))
	assert.Error(t, err, "its connections are closed")
}

func TestMockRefusesWhatItCannotServe(t *testing.T) {
	for line, cause := range map[string]string{
		"mock --http 0.0.0.0:0":           controlTokenVariable,
		"mock --tcp 7000":                 `--tcp: "7000" is not an address`,
		"mock --http localhost:99999":     `--http: "localhost:99999" is not an address`,
		"mock --pace=-1s":                 "--pace",
		"mock --latency=-1s":              "--latency",
		"mock --allow-origin app.example": `--allow-origin: "app.example": want an origin`,
		"mock --slots 0":                  "--slots",
	} {
		got := runCLI(t, nil, "", strings.Fields(line)...)
		assert.Equal(t, exitUsage, got.code, line)
		assert.Contains(t, got.stderr, cause)
		assert.Empty(t, got.stdout)
	}

	taken := strings.TrimPrefix(mockserver.Start(t, mockserver.Options{}).TCPURL, "tcp://")
	got := runCLI(t, nil, "", "mock", "--tcp", taken)
	assert.Equal(t, exitFailure, got.code)
	assert.Contains(t, got.stderr, taken)
}

package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/mockserver"
)

// A served is aichat serve, running in this process.
type served struct {
	t         *testing.T
	url       string
	interrupt context.CancelFunc
	exit      chan int
}

func startServe(t *testing.T, vars map[string]string, args ...string) *served {
	ctx, interrupt := context.WithCancel(t.Context())
	s := &served{t: t, interrupt: interrupt, exit: make(chan int, 1)}
	stdout, printed := io.Pipe()
	go func() {
		defer printed.Close()
		s.exit <- run(ctx, append([]string{"serve", "--addr", ":0"}, args...), &env{
			stdout: printed, stderr: io.Discard, getenv: func(name string) string { return vars[name] },
		})
	}()
	t.Cleanup(func() { assert.Equal(t, exitOK, <-s.exit) })
	var ready struct{ URL string }
	require.NoError(t, json.NewDecoder(stdout).Decode(&ready))
	require.Regexp(t, `^http://127\.0\.0\.1:\d+/api/chat$`, ready.URL)
	s.url = ready.URL
	return s
}

// post puts a question. The headers are names and values in turn.
func (s *served) post(headers ...string) (status int, body io.Reader) {
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.url,
		strings.NewReader(`{"id":"chat","messages":[{"role":"user","parts":[{"type":"text","text":"What is my balance?"}]}]}`))
	require.NoError(s.t, err)
	request.Close = true
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { response.Body.Close() })
	return response.StatusCode, response.Body
}

func (s *served) ask(headers ...string) (status int, body string) {
	status, reader := s.post(headers...)
	data, err := io.ReadAll(reader)
	require.NoError(s.t, err)
	return status, string(data)
}

func TestServeOnTheBuiltInMock(t *testing.T) {
	s := startServe(t, nil)
	_, body := s.ask()
	assert.Contains(t, body, `"type":"data-blocks"`)
	status, _ := s.ask("Authorization", "Bearer made-up")
	assert.Equal(t, http.StatusUnauthorized, status)
}

func TestServeLendsNoToken(t *testing.T) {
	mock := mockserver.Start(t, mockserver.Options{})
	s := startServe(t, map[string]string{"AICHAT_TOKEN": mockserver.ClientToken}, "--url", mock.TCPURL)
	for _, authorization := range []string{"", "Bearer", "Basic " + mockserver.ClientToken} {
		status, body := s.ask("Authorization", authorization)
		assert.Equal(t, http.StatusUnauthorized, status)
		assert.Contains(t, body, "Authorization: Bearer")
	}
	assert.Empty(t, mock.Requests())
}

func TestServeTakesTheViewerFromHeaders(t *testing.T) {
	mock := mockserver.Start(t, mockserver.Options{})
	list, err := blocks.Decode([]byte(`[{"type":"metrics","items":[
		{"key":"a","format":"money","value":1234.5},{"key":"b","format":"datetime","value":1789080000}]}]`))
	require.NoError(t, err)
	mock.AddScript(mockserver.Script{Content: "**Bold** <script>", Blocks: list})
	s := startServe(t, nil, "--url", mock.TCPURL, "--connections", "1", "--html")

	const bearer = "bearer " + mockserver.ClientToken
	_, body := s.ask("Authorization", bearer, "Accept-Language", "de-DE,en;q=0.5", "X-Time-Zone", "Asia/Tokyo", "X-Currency", "eur")
	assert.Contains(t, body, "1.234,50\u00a0€")
	assert.Contains(t, body, "07:40")
	assert.Contains(t, body, "<strong>Bold</strong> &lt;script&gt;")

	for _, header := range [][2]string{{"X-Time-Zone", "Mars/Olympus"}, {"X-Time-Zone", "Local"}, {"X-Currency", "<b>"}, {"X-Login", "0x10"}} {
		status, body := s.ask("Authorization", bearer, header[0], header[1])
		assert.Equal(t, http.StatusBadRequest, status)
		assert.Contains(t, body, header[0])
	}
}

func TestServeKeepsPenceApartFromPounds(t *testing.T) {
	mock := mockserver.Start(t, mockserver.Options{})
	list, err := blocks.Decode([]byte(`[{"type":"metrics","items":[{"key":"a","format":"money","value":2750}]}]`))
	require.NoError(t, err)
	mock.AddScript(mockserver.Script{Content: "Here.", Blocks: list})
	_, body := startServe(t, nil, "--url", mock.TCPURL).ask("Authorization", "Bearer "+mockserver.ClientToken, "X-Currency", "GBp")
	assert.Contains(t, body, "GBp\u00a02,750.00")
}

func TestServeTakesACustomersAccountFromAHeader(t *testing.T) {
	s := startServe(t, nil, "--url", mockserver.Start(t, mockserver.Options{}).RESTURL)
	const bearer = "Bearer " + mockserver.CustomerToken
	for _, login := range []string{"100001", "100002"} {
		_, body := s.ask("Authorization", bearer, "X-Login", login)
		assert.Contains(t, body, "Account "+login)
	}
	status, _ := s.ask("Authorization", bearer, "X-Login", "100003")
	assert.Equal(t, http.StatusUnauthorized, status, "another person's account")
}

func TestServeHonoursAProfile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "broker.json")
	require.NoError(t, os.WriteFile(path, []byte(`{"version":1,"records":{"Run":{"fields":{"content":"answer"}}}}`), 0o600))
	mock := mockserver.Start(t, mockserver.Options{Hooks: mockserver.Hooks{Reply: func(r mockserver.Request, reply *aichat.Reply) {
		if r.Command == "AIChatGetRun" {
			reply.Data = bytes.Replace(reply.Data, []byte(`"content":`), []byte(`"answer":`), 1)
		}
	}}})
	for _, flags := range [][]string{{"--url", mock.TCPURL}, {"--url", mock.TCPURL, "--connections", "1"}, {"--url", mock.RESTURL}} {
		_, body := startServe(t, nil, append(flags, "--profile", path)...).ask("Authorization", "Bearer "+mockserver.ClientToken)
		assert.Contains(t, body, `"type":"finish"`, flags)
	}
	_, body := startServe(t, nil, "--url", mock.TCPURL).ask("Authorization", "Bearer "+mockserver.ClientToken)
	assert.Contains(t, body, `"errorText":"unavailable"`, "without the profile")
}

func TestServeFinishesOpenAnswersAfterASignal(t *testing.T) {
	mock := mockserver.Start(t, mockserver.Options{})
	script := mock.AddScript(mockserver.Script{Deltas: []string{"one ", "two"}, HoldAfter: new(1)})
	s := startServe(t, nil, "--url", mock.RESTURL, "--events-url", mock.WSURL, "--heartbeat", "10ms")
	_, body := s.post("Authorization", "Bearer "+mockserver.ClientToken)
	s.interrupt()

	var last string
	heartbeats := 0
	for lines := bufio.NewScanner(body); lines.Scan(); {
		if strings.Contains(lines.Text(), "data-heartbeat") {
			heartbeats++
		} else if strings.HasPrefix(lines.Text(), "data: {") {
			last = lines.Text()
		}
		if heartbeats == 5 {
			script.Release()
		}
	}
	assert.Contains(t, last, `"type":"finish"`)
}

func TestServeRefusesWrongUsage(t *testing.T) {
	for line, cause := range map[string]string{
		"--addr 8080":                                       `--addr: "8080"`,
		"--allow-origin app.example":                        `--allow-origin: "app.example"`,
		"--heartbeat 0":                                     "--heartbeat",
		"--connections=-1":                                  "--connections",
		"--redis redis://:hunter2@host:port/":               "--redis",
		"--url localhost:7000":                              "scheme",
		"--url tcp://localhost":                             "port",
		"--url tcp://localhost:7000 --token-file token.txt": "takes no token",
	} {
		got := runCLI(t, nil, "", strings.Fields("serve "+line)...)
		assert.Equal(t, exitUsage, got.code, line)
		assert.Contains(t, got.stderr, cause)
		assert.NotContains(t, got.stderr, "hunter2")
		assert.Empty(t, got.stdout)
	}
}

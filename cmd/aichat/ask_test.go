package main

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/mockserver"
)

func pointedAt(url, token string) map[string]string {
	return map[string]string{"AICHAT_URL": url, "AICHAT_TOKEN": token}
}

func saved(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestAskWithNoServerUsesTheMock(t *testing.T) {
	t.Parallel()
	got := runCLI(t, nil, "", "ask", "Show my open positions", "--output", "jsonl")
	require.Equal(t, exitOK, got.code, got.stderr)
	assert.Contains(t, got.stderr, "built-in mock at tcp://127.0.0.1:")

	lines := strings.Split(strings.TrimSpace(got.stdout), "\n")
	var text string
	for _, line := range lines[:len(lines)-1] {
		event, err := events.Unmarshal([]byte(line))
		require.NoError(t, err)
		if delta, ok := event.(events.Delta); ok {
			text += delta.Text
		}
	}
	var result struct {
		Type, Content string
		Blocks        []struct{ Type string }
		Mock          bool
	}
	require.NoError(t, json.Unmarshal([]byte(lines[len(lines)-1]), &result))
	assert.Equal(t, []any{"result", text, "table", true}, []any{result.Type, result.Content, result.Blocks[0].Type, result.Mock})
}

func TestTheBuiltInMocksAmountsHaveItsCurrency(t *testing.T) {
	t.Parallel()
	assert.Regexp(t, `[-+]\$\d`, runCLI(t, nil, "", "ask", "Show my open positions").stdout)
}

func TestAskShowsTheSameOnEveryTransport(t *testing.T) {
	s := mockserver.Start(t, mockserver.Options{})
	for _, flags := range [][]string{{"--url", s.TCPURL}, {"--url", s.RESTURL}, {"--url", s.RESTURL, "--events-url", s.WSURL}} {
		args := append([]string{"ask", "Show", "my open positions", "--locale", "de", "--currency", "EUR"}, flags...)
		got := runCLI(t, pointedAt("", mockserver.Client2Token), "", args...)
		require.Equal(t, exitOK, got.code, got.stderr)
		runs := s.Snapshot().Runs
		assert.True(t, strings.HasPrefix(got.stdout, runs[len(runs)-1].Content+"\n\nOffene Positionen\n"), got.stdout)
		assert.Regexp(t, `\d,\d\d\x{a0}€`, got.stdout)
		assert.NotContains(t, got.stderr, "mock")
	}
}

func TestAskKeepsTheServersTextHarmless(t *testing.T) {
	s := mockserver.Start(t, mockserver.Options{})
	s.AddScript(mockserver.Script{Deltas: []string{"a\x1b", "[2Jb\u009b"}, Tools: []string{"\x1b[2J"}, Count: 2})
	for _, output := range []string{"text", "jsonl"} {
		got := runCLI(t, pointedAt(s.TCPURL, mockserver.ClientToken), "", "ask", "Hi", "--output", output)
		require.Equal(t, exitOK, got.code)
		assert.NotRegexp(t, `[\x1b\x{9b}]`, got.stdout+got.stderr)
	}
}

func TestAReplacedTextIsMarked(t *testing.T) {
	var out strings.Builder
	p := textPrinter{viewer: &viewer{env: &env{stdout: &out}}}
	require.NoError(t, p.event(events.Delta{Text: "5 USD"}))
	require.NoError(t, p.event(events.Replace{Text: "-5 USD"}))
	assert.Equal(t, "5 USD\n\n[The text above is withdrawn. The answer is:]\n\n-5 USD", out.String())
}

func TestAskNeverPassesAFailureOffAsSuccess(t *testing.T) {
	s, gone := mockserver.Start(t, mockserver.Options{}), mockserver.Start(t, mockserver.Options{})
	gone.Stop()
	client := pointedAt(s.TCPURL, mockserver.ClientToken)
	s.AddScript(mockserver.Script{Match: "fail", Deltas: []string{"Your bal"}, ErrorCode: "AI_MODEL_ERROR"})
	s.AddScript(mockserver.Script{Match: "hold", HoldAfter: new(0)})
	runCLI(t, client, "", "call", "AIChatCreateConversation")
	busy := s.Snapshot().Conversations[0]
	runCLI(t, client, "", "call", "AIChatSendMessage", `{"conversationId":"`+busy.ID+`","content":"hold","requestId":"1"}`)

	for cause, c := range map[string]struct {
		vars map[string]string
		args []string
		code int
	}{
		"AI_CONVERSATION_BUSY":   {client, []string{"Hi", "--conversation", busy.ID}, exitFailure},
		"failed: AI_MODEL_ERROR": {client, []string{"fail"}, exitFailure},
		"the token was refused":  {pointedAt(s.TCPURL, "wrong"), []string{"Hi"}, exitFailure},
		"no connection to":       {pointedAt(gone.TCPURL, "token"), []string{"Hi"}, exitFailure},
		"no scheme":              {pointedAt("broker.example:8443", "token"), []string{"Hi"}, exitUsage},
		"needs a server":         {pointedAt("", "token"), []string{"Hi"}, exitUsage},
		"needs a token":          {pointedAt(s.TCPURL, ""), []string{"Hi"}, exitUsage},
		"is empty":               {client, []string{" "}, exitUsage},
	} {
		got := runCLI(t, c.vars, "", append([]string{"ask", "--output", "jsonl"}, c.args...)...)
		assert.Equal(t, c.code, got.code, cause)
		assert.Contains(t, got.stderr, cause)
		assert.NotContains(t, got.stdout, `"result"`)
	}
}

func TestAnInterruptCancelsTheRun(t *testing.T) {
	s := mockserver.Start(t, mockserver.Options{})
	script := s.AddScript(mockserver.Script{HoldAfter: new(2)})
	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		assert.NoError(t, script.WaitHeld(ctx))
		interrupt()
	}()
	var stdout, stderr strings.Builder
	vars := pointedAt(s.TCPURL, mockserver.ClientToken)
	code := run(ctx, []string{"ask", "Show my open positions"}, &env{stdin: strings.NewReader(""), stdout: &stdout, stderr: &stderr, getenv: func(name string) string { return vars[name] }})
	assert.Equal(t, exitFailure, code)
	assert.Contains(t, stderr.String(), "is cancelled")
	assert.Equal(t, aichat.RunCancelled, s.Snapshot().Runs[0].State)
}

func TestChatIsOneConversation(t *testing.T) {
	s := mockserver.Start(t, mockserver.Options{})
	s.AddScript(mockserver.Script{Match: "third", ErrorCode: "AI_MODEL_ERROR"})
	got := runCLI(t, pointedAt(s.TCPURL, mockserver.ClientToken), "\ufeffWhat is my balance?\r\n\r\nWhat is a margin call?\nthird\nfourth", "chat")
	assert.Equal(t, exitFailure, got.code)
	state := s.Snapshot()
	assert.Len(t, state.Conversations, 1)
	require.Len(t, state.Runs, 3)
	assert.Equal(t, "What is my balance?", state.Runs[0].Question)
	assert.Contains(t, got.stdout, state.Runs[1].Content)
}

func TestCall(t *testing.T) {
	s := mockserver.Start(t, mockserver.Options{AuthScheme: "Bearer", Routes: map[string]aichat.Route{
		"AIHealth": {Method: "GET", Path: "v2/health"}, "AIKnowledgeSearch": {Method: "POST", Path: "v2/search"},
	}})
	server := []string{
		"--url", s.RESTURL, "--auth-scheme", "Bearer", "--token-file", saved(t, "\ufeff"+mockserver.ClientToken+"\r\n"),
		"--routes", saved(t, "\ufeff{\r\n"+`"AIHealth": "GET v2/health", "AIKnowledgeSearch": {"method":"POST","path":"v2/search"}}`),
	}
	call := func(stdin string, args ...string) outcome {
		return runCLI(t, nil, stdin, append(append([]string{"call"}, server...), args...)...)
	}
	assert.Equal(t, outcome{stdout: `{"status":"ok","activeRuns":0,"queuedRuns":0}` + "\n"}, call("", "AIHealth"))
	assert.Contains(t, call(`{"query":"margin call"}`, "AIKnowledgeSearch", "-").stdout, `"snippet"`)

	for cause, got := range map[string]outcome{
		"status 403":                 call("", "MngGetAIModels"),
		"line 1, column 2: not JSON": call("", "AIHealth", "{a:1}"),
		"want a JSON object":         call("", "AIHealth", "[]"),
		"the command is AIHealth":    call("", "aihealth"),
		"aichat --routes":            call("", "AIHealth", "--routes", saved(t, "{}")),
		"AIHealth: want routes":      call("", "AIHealth", "--routes", saved(t, `{"AIHealth":"v2/health"}`)),
		"line 2, column 1: not JSON": call("", "AIHealth", "--routes", saved(t, "{\n]")),
	} {
		assert.NotEqual(t, exitOK, got.code, cause)
		assert.Contains(t, got.stderr, cause)
		assert.Empty(t, got.stdout)
	}

	help := runCLI(t, nil, "", "call", "--help").stdout
	for _, c := range aichat.Commands() {
		assert.Contains(t, help, c.Name)
	}
}

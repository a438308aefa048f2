package web_test

import (
	"context"
	"encoding/json"
	"html"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/web"
)

func balanceAndJunk(t *testing.T) blocks.List {
	list, err := blocks.Decode([]byte(`[
		{"type":"metrics","title":"State","items":[{"key":"x","label":"Cash","format":"money","value":1234.5}]},
		{"type":"hologram"}]`))
	require.NoError(t, err)
	return list
}

func TestStreamOnTheWire(t *testing.T) {
	p := newPage(t, web.Options{Heartbeat: time.Hour})
	id := decode[conversation](p.do("POST /conversations", "")).ID
	script := p.mock.AddScript(mockserver.Script{
		Tools: []string{"get_account_balance"}, Deltas: []string{"a\n\ndata: \"b\""}, Blocks: balanceAndJunk(t), HoldAfter: new(1),
	})
	reply := p.ask(id, question("q", "Hi"))
	require.NoError(t, script.WaitHeld(t.Context()))
	runID := decode[messagePage](p.do("GET /"+id+"/messages", "")).ActiveMessageID
	script.Release()

	assert.Equal(t, "text/event-stream", reply.header.Get("Content-Type"))
	assert.Equal(t, "v1", reply.header.Get("X-Vercel-AI-UI-Message-Stream"))
	assert.Equal(t, []string{
		`data: {"type":"start","messageId":"` + runID + `","messageMetadata":{"conversationId":"` + id + `","status":"streaming"}}`,
		`data: {"type":"data-heartbeat","transient":true,"data":{"intervalMs":3600000}}`,
		`data: {"type":"tool-input-available","toolCallId":"tool-1","toolName":"get_account_balance","input":{},"providerExecuted":true}`,
		`data: {"type":"tool-output-available","toolCallId":"tool-1","output":{},"providerExecuted":true}`,
		`data: {"type":"start-step"}`,
		`data: {"type":"text-start","id":"text"}`,
		`data: {"type":"text-delta","id":"text","delta":"a\n\ndata: \"b\""}`,
		`data: {"type":"text-end","id":"text"}`,
		`data: {"type":"data-blocks","id":"blocks","data":[{"type":"metrics","title":"State","items":[{"key":"x","label":"Cash","text":"$1,234.50"}]}]}`,
		`data: {"type":"finish-step"}`,
		`data: {"type":"finish","messageMetadata":{"status":"completed"},"finishReason":"stop"}`,
		`data: [DONE]`,
		``,
	}, strings.Split(reply.text(), "\n\n"))
}

func TestWrongTextIsWithdrawn(t *testing.T) {
	for _, stored := range []string{"You have $900.", "You"} {
		t.Run(stored, func(t *testing.T) {
			p := newPage(t, web.Options{RenderHTML: html.EscapeString})
			script := p.mock.AddScript(mockserver.Script{Deltas: []string{"You have $9,000."}, Content: stored, HoldAfter: new(1)})
			answer := p.ask("chat", question("q", "Hi")).readUntil("text-delta")
			assert.Equal(t, "You have $9,000.", answer.text)
			script.Release()
			assert.Equal(t, stored, answer.readAll().text)
			assert.Contains(t, answer.types, "reset-step")
			assert.Contains(t, answer.data["data-html"], `"html":"`+stored+`"`)
		})
	}
}

func TestFailedRun(t *testing.T) {
	p := newPage(t, web.Options{})
	for code, want := range map[string]string{"AI_PROVIDER_ERROR": "AI_PROVIDER_ERROR", "dial 10.0.0.7: key sk-1 refused": ""} {
		p.mock.AddScript(mockserver.Script{Deltas: []string{"Half"}, ErrorCode: code})
		answer := p.ask("chat", question(code, "Hi")).readAll()
		assert.Equal(t, "run_failed", answer.errorText)
		assert.Equal(t, "failed", answer.metadata.Status)
		assert.Equal(t, want, answer.metadata.ErrorCode)
		assert.NotContains(t, answer.types, "finish")
	}
}

func TestToolsEndEvenIfAnEventIsLost(t *testing.T) {
	p := newPage(t, web.Options{})
	for _, lost := range []string{"ai.run.tool.started", "ai.run.tool.completed"} {
		p.mock.AddScript(mockserver.Script{Tools: []string{"get_symbol"}, Content: "Done"})
		p.mock.AddFault(mockserver.Fault{Action: mockserver.Drop, Event: lost})
		answer := p.ask("chat", question(lost, "Hi")).readAll()
		assert.Equal(t, "Done", answer.text)
		assert.Subset(t, answer.types, []string{"tool-input-available", "tool-output-available"}, lost)
	}
}

func TestHTMLKeepsUpInLinearWork(t *testing.T) {
	var rendered atomic.Int64
	t.Parallel()
	p := newReplica(t, mockserver.Start(t, mockserver.Options{Pace: 50 * time.Microsecond}), web.Options{RenderHTML: func(text string) string {
		rendered.Add(int64(len(text)))
		return "<p>" + html.EscapeString(text)
	}})
	deltas := strings.SplitAfter(strings.Repeat("<🌍> ", 500)+".", " ")
	p.mock.AddScript(mockserver.Script{Deltas: deltas})
	answer := p.ask("chat", question("q", "Hi")).readAll()
	assert.Less(t, rendered.Load(), int64(40*len(answer.text)))

	var part struct {
		HTML   string
		Length int
	}
	require.NoError(t, json.Unmarshal([]byte(answer.data["data-html"]), &part))
	assert.Equal(t, "<p>"+html.EscapeString(answer.text), part.HTML)
	assert.Equal(t, 500*5+1, part.Length, "in UTF-16 units")

	messages := decode[messagePage](p.do("GET /chat/messages", "")).Messages
	assert.Len(t, messages[0].Parts, 1, "a question stays text")
	assert.JSONEq(t, answer.data["data-html"], string(messages[1].Parts[1].Data))
}

func TestStreamsAreLimitedForEachUser(t *testing.T) {
	p := newPage(t, web.Options{MaxStreams: 2})
	answer, script := p.askHeld()
	p.do("GET /chat/stream", "").readUntil("text-delta")
	p.do("GET /chat/stream", "").requireError(http.StatusTooManyRequests, "too_many_streams")
	p.ask("other", question("q", "Hi")).requireError(http.StatusTooManyRequests, "too_many_streams")
	assert.Equal(t, 1, p.runsStarted())
	assert.NotEmpty(t, p.with("Authorization", mockserver.Client2Token).ask("chat", question("q", "Hi")).readAll().text)
	script.Release()
	answer.readAll()
}

// This follows docs/web.md, and then drops every connection, as the program's exit does.
func TestShutdown(t *testing.T) {
	p := newPage(t, web.Options{})
	answer, script := p.askHeld()
	expired, cancel := context.WithCancel(t.Context())
	cancel()
	require.Error(t, p.server.Shutdown(expired))
	require.Error(t, p.pool.Shutdown(expired))
	_ = p.server.Close() // its listener is closed already
	assert.Equal(t, "unavailable", answer.readAll().errorText, "half an answer must not pass for a whole one")

	resumed := newReplica(t, p.mock, web.Options{}).do("GET /chat/stream", "")
	script.Release()
	assert.Equal(t, "one two", resumed.readAll().text)
}

func TestAClosedPoolIsUnavailable(t *testing.T) {
	p := newPage(t, web.Options{})
	require.NoError(t, p.pool.Close())
	p.do("GET /agents", "").requireError(http.StatusServiceUnavailable, "unavailable")
}

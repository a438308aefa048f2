package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat/mockserver"
)

// A literalBroker shares no code with the SDK or the mock. It has only the chat's
// main commands, sends no events, and ignores the fields that it does not know.
// A run is "processing" for its first two reads, and then "done".
type literalBroker struct {
	mu            sync.Mutex
	lastID        int
	conversations map[string]string // the title by id
	runs          []*literalRun
}

type literalRun struct {
	id, conversation, question, status string
	reads                              int
}

const literalBlocks = `[{"type":"metrics","schema":1,"source":"get_account_balance","title":"Account state","titleKey":"ai.blocks.accountState",` +
	`"items":[{"key":"balance","label":"Balance","labelKey":"ai.metrics.balance","value":5200.450,"format":"money","currency":"USD"}]}]`

func (r *literalRun) answer() string { return "You asked: " + r.question + " Here it is." }

func (b *literalBroker) conversation(id string) string {
	return fmt.Sprintf(`{"id":%q,"title":%q,"created_time":1789080000}`, id, b.conversations[id])
}

func (b *literalBroker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var body struct{ Title, ConversationID, Content, ID string }
	_ = json.NewDecoder(r.Body).Decode(&body)
	id := body.ID + body.ConversationID + r.URL.Query().Get("id")
	_, isConversation := b.conversations[id]
	runAt := slices.IndexFunc(b.runs, func(run *literalRun) bool { return run.id == id })
	busy := slices.ContainsFunc(b.runs, func(run *literalRun) bool { return run.conversation == id && run.status == "processing" })
	refuse := func(status int, code string) {
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"error":%q}`, code)
	}
	b.lastID++

	switch route := r.Method + " " + r.URL.Path; {
	case !strings.HasPrefix(r.URL.Path, "/ai/chat/") || route == "PUT /ai/chat/conversation":
		http.NotFound(w, r)
	case r.Header.Get("Authorization") != "Bearer secret":
		refuse(http.StatusUnauthorized, "PERMISSION_DENIED")
	case route == "POST /ai/chat/conversation":
		id = fmt.Sprint("cnv_", b.lastID)
		b.conversations[id] = body.Title
		fmt.Fprintf(w, `{"conversation":%s}`, b.conversation(id))
	case route == "GET /ai/chat/conversations":
		var items []string
		for id := range b.conversations {
			items = append(items, b.conversation(id))
		}
		slices.Sort(items)
		fmt.Fprintf(w, `{"conversations":[%s],"total":%d}`, strings.Join(items, ","), len(items))
	case !isConversation && runAt < 0:
		refuse(http.StatusNotFound, "NOT_FOUND")
	case route == "DELETE /ai/chat/conversation":
		delete(b.conversations, id)
		fmt.Fprint(w, `{"data":"OK"}`)
	case route == "POST /ai/chat/message" && busy:
		refuse(http.StatusConflict, "AI_CONVERSATION_BUSY")
	case route == "POST /ai/chat/message":
		run := &literalRun{id: fmt.Sprint("run_", b.lastID), conversation: id, question: body.Content, status: "processing"}
		b.runs = append(b.runs, run)
		fmt.Fprintf(w, `{"runId":%q,"messageId":"msg_q%s","state":"queued","idempotent":false}`, run.id, run.id)
	case route == "GET /ai/chat/conversation":
		var items []string
		for _, run := range b.runs {
			if run.conversation == id {
				items = append(items, fmt.Sprintf(`{"id":"msg_q%s","sender":"trader","text":%q}`, run.id, run.question))
			}
			if run.conversation == id && run.status == "done" {
				items = append(items, fmt.Sprintf(`{"id":"msg_a%s","sender":"ai","text":%q,"metadata":{"blocks":%s}}`, run.id, run.answer(), literalBlocks))
			}
		}
		fmt.Fprintf(w, `{"conversation":%s,"items":[%s]}`, b.conversation(id), strings.Join(items, ","))
	default:
		run := b.runs[runAt]
		run.reads++
		switch {
		case run.status == "processing" && r.Method == http.MethodPost:
			run.status = "stopped"
		case run.status == "processing" && run.reads > 2:
			run.status = "done"
		}
		result := "null"
		if run.status == "done" {
			result = fmt.Sprintf(`{"preview":%q,"content":%[1]q,"blocks":%s}`, run.answer(), literalBlocks)
		}
		fmt.Fprintf(w, `{"run":{"id":%q,"status":%q,"region":"eu"},"result":%s}`, run.id, run.status, result)
	}
}

func TestLearnAndThenAsk(t *testing.T) {
	t.Parallel()
	broker := &literalBroker{conversations: map[string]string{"cnv_0": "The user's own"}}
	server := httptest.NewServer(broker)
	defer server.Close()
	vars, file := pointedAt(server.URL, "secret"), filepath.Join(t.TempDir(), "broker.json")
	assert.Contains(t, runCLI(t, vars, "", "ask", "--auth-scheme", "Bearer", "Hello").stderr, "--learn")
	clear(broker.conversations)
	broker.conversations["cnv_0"] = "The user's own"

	got := runCLI(t, vars, "", "conform", "--write", "--learn", file)
	require.Equal(t, exitOK, got.code, got.stderr)
	assert.Regexp(t, `content = \$\.result\.content +it has the answer's text`, got.stdout)
	assert.Contains(t, got.stdout, "AIGetAgents at GET ai/agents")
	assert.Equal(t, map[string]string{"cnv_0": "The user's own"}, broker.conversations)
	learned, err := os.ReadFile(file)
	require.NoError(t, err)
	want, err := os.ReadFile("testdata/learned.json")
	require.NoError(t, err)
	assert.Equal(t, string(want), string(learned), got.stdout)

	got = runCLI(t, vars, "", "ask", "--profile", file, "Show my open positions")
	require.Equal(t, exitOK, got.code, got.stderr)
	assert.Contains(t, got.stdout, "You asked: Show my open positions Here it is.")
	assert.Contains(t, got.stdout, "5,200.45")

	vars["AICHAT_PROFILE"] = file
	id := broker.runs[len(broker.runs)-1].id
	got = runCLI(t, vars, "", "call", "AIChatGetRun", `{"runId":"`+id+`"}`)
	for _, part := range []string{`"runId":"` + id + `"`, `"state":"completed"`, `"region":"eu"`, `"blocks":` + literalBlocks} {
		assert.Contains(t, got.stdout, part)
	}
}

func TestLearnKeepsWhatTheFileHad(t *testing.T) {
	t.Parallel()
	server := mockserver.Start(t, mockserver.Options{})
	vars, file := pointedAt(server.TCPURL, mockserver.ClientToken), filepath.Join(t.TempDir(), "broker.json")
	const byHand = `{"version":1,"words":{"RunState":{"failed":"error"}}}`
	for before, code := range map[string]int{byHand: exitOK, "My notes": exitFailure} {
		require.NoError(t, os.WriteFile(file, []byte(before), 0o600))
		got := runCLI(t, vars, "", "conform", "--learn", file, "--output", "json")
		assert.Equal(t, code, got.code, got.stderr)
		after, err := os.ReadFile(file)
		require.NoError(t, err)
		assert.Equal(t, strings.Join(strings.Fields(before), ""), strings.Join(strings.Fields(string(after)), ""))
	}

	vars["AICHAT_PROFILE"] = filepath.Join(t.TempDir(), "new.json")
	assert.Contains(t, runCLI(t, vars, "", "call", "AIPing").stderr, "new.json")
	assert.Equal(t, exitOK, runCLI(t, vars, "", "conform", "--learn", vars["AICHAT_PROFILE"]).code)
	assert.Equal(t, exitOK, runCLI(t, vars, "", "call", "AIPing").code)
}

func TestRenderReadsARunInEitherSpelling(t *testing.T) {
	vars := map[string]string{"AICHAT_PROFILE": "testdata/learned.json"}
	for _, input := range []string{
		`{"run":{"id":"run_1","status":"done"},"result":{"content":"Here it is.","blocks":` + literalBlocks + `}}`,
		`{"conversation":{"id":"cnv_1"},"items":[{"id":"msg_1","sender":"ai","text":"Here it is.","metadata":{"blocks":` + literalBlocks + `}}]}`,
		`{"runId":"run_1","state":"completed","content":"Here it is.","blocks":` + literalBlocks + `}`,
	} {
		got := runCLI(t, vars, input, "render", "--output", "markdown", "-")
		assert.Empty(t, got.stderr)
		assert.Regexp(t, `(?s)Here it is\..*5,200\.45`, got.stdout)
	}
}

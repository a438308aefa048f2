package web_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/web"
)

// A page is one user's browser, talking to one replica of a backend.
type page struct {
	*testing.T
	mock   *mockserver.Server
	pool   *connect.Pool
	server *http.Server
	url    string // with the prefix
	header http.Header
	client *http.Client
}

func viewerFromHeader(r *http.Request) (web.Viewer, error) {
	token := r.Header.Get("Authorization")
	if token == "" {
		return web.Viewer{}, errors.New("the session store says: secret detail")
	}
	return web.Viewer{Token: token, Currency: "USD"}, nil
}

func newPage(t *testing.T, options web.Options) *page {
	t.Parallel()
	return newReplica(t, mockserver.Start(t, mockserver.Options{}), options)
}

func newReplica(t *testing.T, mock *mockserver.Server, options web.Options) *page {
	pool, err := connect.NewPool(mock.TCPURL, connect.PoolOptions{
		Connect: connect.Options{Retry: aichat.RetryPolicy{Attempts: 1}},
		Client:  aichat.Options{Poll: aichat.Backoff{Min: 10 * time.Millisecond, Max: 20 * time.Millisecond}},
	})
	require.NoError(t, err)
	chat, err := web.New(pool, viewerFromHeader, options)
	require.NoError(t, err)
	server := httptest.NewServer(chat)
	t.Cleanup(server.Close)
	t.Cleanup(func() { pool.Close() })
	return &page{t, mock, pool, server.Config, server.URL + "/api/chat", http.Header{"Authorization": {mockserver.ClientToken}}, server.Client()}
}

// with returns the same page with one more header.
func (p *page) with(name, value string) *page {
	other := *p
	other.header = p.header.Clone()
	other.header.Set(name, value)
	return &other
}

// A reply is a response whose body is still to be read.
type reply struct {
	*testing.T
	status int
	header http.Header
	body   *bufio.Reader
	leave  context.CancelFunc
}

// do sends a request such as "GET /agents".
func (p *page) do(route, body string) *reply {
	p.Helper()
	method, path, _ := strings.Cut(route, " ")
	ctx, leave := context.WithTimeout(p.Context(), 5*time.Minute)
	p.Cleanup(leave)
	request, err := http.NewRequestWithContext(ctx, method, p.url+path, strings.NewReader(body))
	require.NoError(p, err)
	request.Header = p.header.Clone()
	response, err := p.client.Do(request)
	require.NoError(p, err)
	p.Cleanup(func() { response.Body.Close() })
	return &reply{p.T, response.StatusCode, response.Header, bufio.NewReader(response.Body), leave}
}

func (r *reply) text() string {
	data, err := io.ReadAll(r.body)
	require.NoError(r, err)
	return string(data)
}

func decode[T any](r *reply) (value T) {
	r.Helper()
	text := r.text()
	require.Less(r, r.status, 300, text)
	require.NoError(r, json.Unmarshal([]byte(text), &value))
	return value
}

// requireError checks a refusal, and returns its message.
func (r *reply) requireError(status int, code string) string {
	r.Helper()
	require.Equal(r, status, r.status)
	var body web.Error
	require.NoError(r, json.Unmarshal([]byte(r.text()), &body))
	require.Equal(r, code, body.Code)
	return body.Message
}

type message struct {
	ID       string   `json:"id"`
	Role     string   `json:"role"`
	Parts    []part   `json:"parts"`
	Metadata metadata `json:"metadata,omitzero"`
}

type part struct {
	Type string          `json:"type"`
	Text string          `json:"text,omitzero"`
	Data json.RawMessage `json:"data,omitzero"`
}

type metadata struct {
	ConversationID string `json:"conversationId,omitzero"`
	Status         string `json:"status,omitzero"`
	AnswerID       string `json:"answerId,omitzero"`
	ErrorCode      string `json:"errorCode,omitzero"`
}

type conversation struct {
	ID, Title, AgentID string
	Archived           bool
}

type conversationList struct {
	Conversations []conversation
	HasMore       bool
}

type messagePage struct {
	Messages                []message
	Conversation            conversation
	HasMore                 bool
	Before, ActiveMessageID string
}

// chatRequest is the body that useChat sends.
type chatRequest struct {
	ID        string    `json:"id"`
	Messages  []message `json:"messages"`
	Trigger   string    `json:"trigger,omitzero"`
	MessageID string    `json:"messageId,omitzero"`
}

func question(id, text string) message {
	return message{ID: id, Role: "user", Parts: []part{{Type: "text", Text: text}}}
}

func (p *page) post(request chatRequest) *reply {
	p.Helper()
	body, err := json.Marshal(request)
	require.NoError(p, err)
	return p.do("POST ", string(body))
}

func (p *page) ask(chatID string, messages ...message) *reply {
	p.Helper()
	return p.post(chatRequest{ID: chatID, Messages: messages, Trigger: "submit-message"})
}

func (p *page) conversations() []conversation {
	return decode[conversationList](p.do("GET /conversations", "")).Conversations
}

func (p *page) runsStarted() int { return p.mock.Tally("AIChatSendMessage").Done }

// askHeld starts an answer in "chat", and reads "one ". It goes on with "two" when released.
func (p *page) askHeld() (*answer, *mockserver.ScriptHandle) {
	p.Helper()
	script := p.mock.AddScript(mockserver.Script{Match: "Count", Deltas: []string{"one ", "two"}, HoldAfter: new(1)})
	return p.ask("chat", question("held", "Count")).readUntil("text-delta"), script
}

// An answer is a stream as far as it has been read, folded as a page would fold it.
type answer struct {
	*reply
	id, text, errorText string
	metadata            metadata
	data                map[string]string // the latest of each data part, by type
	types               []string          // of every chunk but heartbeats
}

func (r *reply) readUntil(chunkType string) *answer {
	r.Helper()
	if r.status != http.StatusOK {
		require.Fail(r, "no stream", "%d %s", r.status, r.text())
	}
	return (&answer{reply: r, data: map[string]string{}}).readUntil(chunkType)
}

func (r *reply) readAll() *answer { r.Helper(); return r.readUntil("[DONE]") }

func (a *answer) readAll() *answer { a.Helper(); return a.readUntil("[DONE]") }

func (a *answer) readUntil(chunkType string) *answer {
	a.Helper()
	for {
		line, err := a.body.ReadString('\n')
		require.NoError(a, err, "after %v", a.types)
		data, isChunk := strings.CutPrefix(strings.TrimSpace(line), "data: ")
		if data == chunkType || isChunk && a.fold(data) == chunkType {
			return a
		}
	}
}

func (a *answer) fold(data string) (chunkType string) {
	chunk := struct {
		Type, MessageID, Delta, ErrorText string
		MessageMetadata                   *metadata
		Data                              json.RawMessage
	}{MessageMetadata: &a.metadata}
	require.NoError(a, json.Unmarshal([]byte(data), &chunk), "%s after %v", data, a.types)
	switch chunk.Type {
	case "start":
		a.id = chunk.MessageID
	case "text-delta":
		a.text += chunk.Delta
	case "reset-step":
		a.text = ""
	case "error":
		a.errorText = chunk.ErrorText
	case "data-blocks", "data-html", "data-heartbeat":
		a.data[chunk.Type] = string(chunk.Data)
	}
	if chunk.Type != "data-heartbeat" {
		a.types = append(a.types, chunk.Type)
	}
	return chunk.Type
}

// message is the answer as the page would send it back.
func (a *answer) message() message {
	return message{ID: a.id, Role: "assistant", Parts: []part{{Type: "text", Text: a.text}}, Metadata: a.metadata}
}

package rest_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/internal/wiretest"
	"github.com/aichat/aichat/rest"
)

// withSocket asks a question of a server whose WebSocket is run by socket.
func withSocket(t *testing.T, options rest.Options, socket http.HandlerFunc) (*aichat.Stream, <-chan aichat.ConnState) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/ws":
			socket(w, r)
		case "/ai/chat/message":
			reply(200, `{"runId":"run_1","state":"queued"}`)(w, r)
		default:
			reply(200, `{"runId":"run_1","state":"completed","content":"Hi","blocks":[]}`)(w, r)
		}
	})
	states := make(chan aichat.ConnState, 100)
	options.EventsURL, options.OnState = "ws"+strings.TrimPrefix(s.URL, "http")+"/ws", func(s aichat.ConnState) { states <- s }
	stream, err := connect(t, s.URL, options).Chat.Ask(t.Context(), aichat.SendMessageParams{ConversationID: "cnv_1", Content: "Hello"})
	require.NoError(t, err)
	return stream, states
}

// talking reads the greeting, then writes the messages as they come.
func talking(greeting chan<- string, messages <-chan string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ws, err := new(websocket.Upgrader).Upgrade(w, r, nil)
		if err != nil {
			return
		}
		defer ws.Close()
		for range 3 {
			if _, message, _ := ws.ReadMessage(); greeting != nil {
				greeting <- string(message)
			}
		}
		for message := range messages {
			_ = ws.WriteMessage(websocket.TextMessage, []byte(message))
		}
	}
}

func queue(t *testing.T, messages ...string) chan string {
	c := make(chan string, 10)
	for _, message := range messages {
		c <- message
	}
	t.Cleanup(func() { close(c) })
	return c
}

func TestTheFeedOnTheWire(t *testing.T) {
	greeting, foreign := make(chan string, 3), make(chan []byte, 1)
	messages := queue(t, `{"event":"authorization","success":true}`, "pong")
	stream, states := withSocket(t, rest.Options{Login: 100001, FeedWait: time.Minute, OnFrame: func(f []byte) { foreign <- f }}, talking(greeting, messages))
	assert.Equal(t, []string{`{"authorization":"token"}`, `{"event":"account.switch","active_login":100001}`, "ping"},
		[]string{<-greeting, <-greeting, <-greeting})
	assert.Equal(t, aichat.ConnState{Status: aichat.StatusConnected}, <-states)

	messages <- "not JSON"
	messages <- `["t","EURUSD"]`
	messages <- wiretest.Delta(1, "H") + "\r\n"
	event, err := stream.Next(t.Context())
	require.NoError(t, err)
	assert.Equal(t, events.Delta{Text: "H"}, event)
	assert.Equal(t, `["t","EURUSD"]`, string(<-foreign))
}

func TestTheStateSaysWhyTheFeedIsOfNoUse(t *testing.T) {
	for cause, socket := range map[string]http.HandlerFunc{
		"status 401":          reply(401, ""),
		"INVALID_TOKEN":       talking(nil, queue(t, `{"event":"authorization","success":false,"error":"INVALID_TOKEN"}`)),
		"read limit exceeded": talking(nil, queue(t, strings.Repeat(" ", 2000))),
	} {
		stream, states := withSocket(t, rest.Options{MaxBodySize: 1000, FeedWait: time.Minute}, socket)
		state := <-states
		assert.Equal(t, aichat.StatusDisconnected, state.Status)
		require.ErrorContains(t, state.Err, cause)
		run, err := stream.Result(t.Context())
		require.NoError(t, err)
		assert.Equal(t, "Hi", run.Content)
	}
}

// The server never answers the upgrade, and the test ends only if Close hangs up.
func TestCloseEndsAnUpgradeThatHangs(t *testing.T) {
	arrived := make(chan struct{})
	options := rest.Options{FeedWait: time.Millisecond, Keepalive: aichat.Keepalive{Timeout: time.Hour}}
	stream, _ := withSocket(t, options, func(_ http.ResponseWriter, r *http.Request) {
		close(arrived)
		<-r.Context().Done()
	})
	<-arrived
	assert.Equal(t, "run_1", stream.RunID())
}

// deaf is a listener that ignores everything.
type deaf struct{}

func (deaf) Event(*events.Envelope) {}
func (deaf) FeedChanged(bool)       {}

// ponging answers pings until the socket fails, and then passes the error on if ended is not nil.
func ponging(ended chan<- error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ws, err := new(websocket.Upgrader).Upgrade(w, r, nil)
		if err != nil {
			return
		}
		defer ws.Close()
		for err == nil {
			var message []byte
			_, message, err = ws.ReadMessage()
			if string(message) == "ping" {
				err = ws.WriteMessage(websocket.TextMessage, []byte("pong"))
			}
		}
		if ended != nil {
			ended <- err
		}
	}
}

func TestTheSocketIsClosedWithAHandshake(t *testing.T) {
	ended := make(chan error, 1)
	assert.Equal(t, aichat.StatusConnected, firstState(t, nil, start(t, false, ponging(ended))).Status)
	assert.True(t, websocket.IsCloseError(<-ended, websocket.CloseNormalClosure))
}

func TestARefusedAccountIsReported(t *testing.T) {
	refusal := `{"event":"account.switch","success":false,"error":"INVALID_LOGIN"}`
	messages := queue(t, refusal, "pong")
	stream, states := withSocket(t, rest.Options{FeedWait: time.Minute}, talking(nil, messages))
	state := <-states
	assert.Equal(t, aichat.StatusSilent, state.Status)
	require.ErrorContains(t, state.Err, "INVALID_LOGIN: account.switch was refused")
	_, err := stream.Result(t.Context())
	require.NoError(t, err)

	messages <- wiretest.Delta(1, "It carries events after all")
	assert.Equal(t, aichat.StatusConnected, (<-states).Status)
}

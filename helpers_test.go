package aichat_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/internal/wiretest"
	"github.com/aichat/aichat/tcp"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func dial(t *testing.T, server *wiretest.Server, options aichat.Options) *aichat.Client {
	t.Helper()
	conn, err := tcp.Dial(t.Context(), server.URL, tcp.Options{Token: aichat.StaticToken("token"), Dial: server.Dial})
	require.NoError(t, err)
	client := aichat.New(conn, options)
	t.Cleanup(func() { client.Close() })
	return client
}

// A handler is a transport with no feed that answers from a function.
type handler func(*aichat.Request) (status int, data string)

func (h handler) Do(_ context.Context, req *aichat.Request) (*aichat.Reply, error) {
	status, data := h(req)
	return &aichat.Reply{Status: status, Data: json.RawMessage(data)}, nil
}

func (handler) Listen(context.Context, aichat.Listener) func() { return func() {} }
func (handler) Close() error                                   { return nil }
func (h handler) client() *aichat.Client                       { return aichat.New(h, aichat.Options{}) }

// replying returns a client whose every call gets one reply.
func replying(status int, data string) *aichat.Client {
	return handler(func(*aichat.Request) (int, string) { return status, data }).client()
}

// A transcript is all that a stream yielded.
type transcript struct {
	events []events.Event
	text   string
	gaps   int
	err    error
}

func follow(ctx context.Context, stream *aichat.Stream) (tr transcript) {
	for event, err := range stream.Events(ctx) {
		switch event := event.(type) {
		case nil:
			tr.err = err
			continue
		case events.Delta:
			tr.text += event.Text
		case events.Replace:
			tr.text = event.Text
		case events.Gap:
			tr.gaps++
		}
		tr.events = append(tr.events, event)
	}
	return tr
}

func ask(t *testing.T, client *aichat.Client) *aichat.Stream {
	t.Helper()
	stream, err := client.Chat.Ask(t.Context(), aichat.SendMessageParams{ConversationID: "cnv_1", Content: "Show my open positions"})
	require.NoError(t, err)
	return stream
}

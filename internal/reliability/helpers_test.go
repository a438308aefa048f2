package reliability

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/mockserver"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	send   = "AIChatSendMessage"
	getRun = "AIChatGetRun"
	create = "AIChatCreateConversation"
	update = "AIChatUpdateConversation"
)

// A way is how a client reaches the server.
type way string

const (
	overTCP       way = "tcp"
	overREST      way = "rest"
	overWebSocket way = "rest+ws"
	overShared    way = "tcp, shared among users"
	overExternal  way = "the program's own connection"
)

var (
	allWays   = []way{overTCP, overREST, overWebSocket}
	withFeeds = []way{overTCP, overWebSocket}
)

// A rig is a client and a mock.
type rig struct {
	*aichat.Client
	way    way
	server *mockserver.Server

	mu     sync.Mutex
	states []aichat.ConnState
}

func newRig(t *testing.T, w way, server *mockserver.Server, token string, logger *slog.Logger) *rig {
	return newRigWith(t, w, server, aichat.StaticToken(token), aichat.Options{Logger: logger})
}

func newRigWith(t *testing.T, w way, server *mockserver.Server, token aichat.TokenSource, clientOptions aichat.Options) *rig {
	r := &rig{way: w, server: server}
	url, options := server.RESTURL, connect.Options{Token: token, Dial: server.Dial, Logger: clientOptions.Logger}
	options.OnState = func(s aichat.ConnState) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.states = append(r.states, s)
	}
	switch w {
	case overTCP:
		url = server.TCPURL
	case overWebSocket:
		options.EventsURL = server.WSURL
	}
	transport, err := connect.Dial(t.Context(), url, options)
	require.NoError(t, err)
	r.Client = aichat.New(transport, clientOptions)
	t.Cleanup(func() { r.Close() })
	return r
}

// each runs a test on a fake clock, once for each way.
func each(t *testing.T, ways []way, options mockserver.Options, test func(*testing.T, *rig)) {
	options.InMemory = true
	for _, w := range ways {
		t.Run(string(w), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				test(t, newRig(t, w, mockserver.Start(t, options), mockserver.ClientToken, nil))
			})
		})
	}
}

func (r *rig) conversation(t *testing.T) string {
	t.Helper()
	conversation, err := r.Chat.CreateConversation(t.Context(), aichat.CreateConversationParams{})
	require.NoError(t, err)
	return conversation.ID
}

func (r *rig) ask(t *testing.T, question string) *aichat.Stream {
	t.Helper()
	stream, err := r.Chat.Ask(t.Context(), aichat.SendMessageParams{ConversationID: r.conversation(t), Content: question})
	require.NoError(t, err)
	return stream
}

func (r *rig) statesSoFar() []aichat.ConnState {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.states
}

// A view is what a user interface shows after the events that it has taken.
type view struct {
	text     string
	events   []events.Event
	gaps     int
	replaced bool
}

func (v *view) take(event events.Event) {
	v.events = append(v.events, event)
	switch event := event.(type) {
	case events.Delta:
		v.text += event.Text
	case events.Replace:
		v.text, v.replaced = event.Text, true
	case events.Gap:
		v.gaps++
	}
}

func (v view) deltas() []events.Event {
	return slices.DeleteFunc(slices.Clone(v.events), func(e events.Event) bool {
		_, isDelta := e.(events.Delta)
		return !isDelta
	})
}

func (v *view) follow(ctx context.Context, stream *aichat.Stream) error {
	for event, err := range stream.Events(ctx) {
		if err != nil {
			return err
		}
		v.take(event)
	}
	return nil
}

// differs says how a finished view departs from what the server stored.
func (v *view) differs(stored mockserver.Run) error {
	end := []events.Event{events.Completed{MessageID: stored.AnswerMessageID}}
	switch {
	case stored.State == aichat.RunFailed:
		end[0] = events.Failed{ErrorCode: stored.ErrorCode}
	case stored.State != aichat.RunCompleted:
		return fmt.Errorf("the stream ended while the run was %s", stored.State)
	case v.text != stored.Content:
		return fmt.Errorf("%q is shown, and %q is stored", v.text, stored.Content)
	case len(stored.Blocks) > 0:
		end = []events.Event{events.Blocks{Blocks: stored.Blocks}, end[0]}
	}
	last := v.events[max(len(v.events)-len(end), 0):]
	if got, want := marshal(last), marshal(end); got != want {
		return fmt.Errorf("the stream ended with %s, not %s", got, want)
	}
	if v.gaps > 1 {
		return fmt.Errorf("%d gaps", v.gaps)
	}
	return nil
}

func marshal[T any](v T) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

// requireStored follows a stream to its end, which must be the stored answer.
func (r *rig) requireStored(t *testing.T, stream *aichat.Stream) (v view) {
	t.Helper()
	require.NoError(t, v.follow(t.Context(), stream))
	stored, _ := r.server.Run(stream.RunID())
	require.NoError(t, v.differs(stored))
	return v
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // pools take two cycles to empty
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

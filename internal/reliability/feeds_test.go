package reliability

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/connect"
	mock "github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/rest"
)

func TestTheAnswerSurvivesADamagedEvent(t *testing.T) {
	// The events are queued, started, and the deltas a, b and c, numbered 1 to 5.
	for name, c := range map[string]struct {
		old, new string
		gaps     int
	}{
		"a sequence of -1":         {`"sequence":4`, `"sequence":-1`, 1},
		"a sequence of 2^62":       {`"sequence":4`, `"sequence":4611686018427387904`, 1},
		"no sequence":              {`"sequence":4`, `"n":4`, 1},
		"a repeated sequence":      {`"sequence":4`, `"sequence":3`, 1},
		"data that is null":        {`"data":`, `"data":null,"was":`, 0},
		"half a surrogate pair":    {`"delta":"b"`, `"delta":"\ud83c"`, 1},
		"bad UTF-8":                {`"delta":"b"`, "\"delta\":\"\xf0\x9f\"", 1},
		"a frame that is not JSON": {`"delta":"b"`, `"delta":b`, 1},
		"a newer schema":           {`"schema_version":1`, `"schema_version":2`, 1},
		"an unknown type":          {`ai.run.started`, `ai.run.thinking`, 0},
		"an unknown field":         {`"delta":"b"`, `"mood":[{}],"delta":"b"`, 0},
		"bare newlines":            {`,"`, ",\n\"", 0},
		"no conversation id":       {`"conversationId"`, `"thread"`, 0},
	} {
		t.Run(name, func(t *testing.T) {
			var damaged atomic.Int64
			options := mock.Options{Hooks: mock.Hooks{Event: func(frame json.RawMessage) []json.RawMessage {
				damaged.Add(int64(strings.Count(string(frame), c.old)))
				return []json.RawMessage{json.RawMessage(strings.ReplaceAll(string(frame), c.old, c.new))}
			}}}
			each(t, withFeeds, options, func(t *testing.T, r *rig) {
				r.server.AddScript(mock.Script{Deltas: []string{"a", "b", "c"}})
				r.server.AddFault(mock.Fault{Action: mock.DelayReply, Command: send, Delay: time.Millisecond})
				v := r.requireStored(t, r.ask(t, "Hi"))
				assert.Positive(t, damaged.Swap(0))
				assert.Equal(t, c.gaps, v.gaps)
				assert.False(t, v.replaced)
			})
		})
	}
}

func TestALargePageOfHistory(t *testing.T) {
	each(t, []way{overTCP, overREST}, mock.Options{}, func(t *testing.T, r *rig) {
		answer := strings.Repeat("你好🌍", 220_000)
		r.server.AddScript(mock.Script{Deltas: []string{answer}})
		r.requireStored(t, r.ask(t, "Hi"))
		history, err := r.Chat.GetConversation(t.Context(), aichat.GetConversationParams{ConversationID: r.server.Snapshot().Conversations[0].ID})
		require.NoError(t, err)
		assert.Greater(t, len(history.Raw), 2<<20)
		assert.Equal(t, answer, history.Messages[1].Content)
	})
}

func TestAFeedComesBackWithTheFreshToken(t *testing.T) {
	each(t, []way{overREST}, paced, func(t *testing.T, r *rig) {
		var token atomic.Value
		token.Store(mock.ClientToken)
		transport, err := connect.Dial(t.Context(), r.server.RESTURL, connect.Options{
			Token: func(context.Context) (string, error) { return token.Load().(string), nil }, EventsURL: r.server.WSURL, Dial: r.server.Dial,
		})
		require.NoError(t, err)
		r = &rig{Client: aichat.New(transport, aichat.Options{}), server: r.server}
		defer r.Close()

		stream, script := r.held(t)
		_, err = r.server.AddAccount(mock.Account{Token: "fresh", Login: mock.ClientLogin})
		require.NoError(t, err)
		token.Store("fresh")
		r.server.RevokeToken(mock.ClientToken)
		r.server.Cut()
		time.Sleep(time.Second)
		script.Release()
		r.requireStored(t, stream)
		assert.Greater(t, len(r.requireStored(t, r.ask(t, positions)).events), 10, "it types out again")
	})
}

func TestRefusedFeedsBackOff(t *testing.T) {
	each(t, []way{overWebSocket}, mock.Options{Limits: mock.Limits{Slots: 50}}, func(t *testing.T, r *rig) {
		r.server.AddFault(mock.Fault{Action: mock.RefuseWebSocket, Count: mock.Always})
		var rigs []*rig
		for range 50 {
			rigs = append(rigs, newRig(t, r.way, r.server, mock.ClientToken, nil))
			stream, _ := rigs[len(rigs)-1].held(t)
			defer stream.Close()
		}
		time.Sleep(time.Minute)
		firstDelays := map[time.Duration]bool{}
		for _, r := range rigs {
			for i, state := range r.statesSoFar() {
				assert.InEpsilon(t, min(500*time.Millisecond<<i, 15*time.Second), state.RetryIn, 0.5)
			}
			firstDelays[r.statesSoFar()[0].RetryIn] = true
		}
		assert.Greater(t, len(firstDelays), 45)
	})
}

func TestAFeedsCallbackMayUseTheClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{server: mock.Start(t, mock.Options{InMemory: true, Pace: time.Second})}
		r.server.AddFault(mock.Fault{Action: mock.Noise, Delta: 1, Frames: 1})
		done := make(chan error, 1)
		conn, err := rest.New(r.server.RESTURL, rest.Options{
			Token: aichat.StaticToken(mock.ClientToken), EventsURL: r.server.WSURL, Dial: r.server.Dial,
			OnFrame: func([]byte) {
				_, err := r.Chat.GetRun(t.Context(), r.server.Snapshot().Runs[0].ID)
				done <- errors.Join(err, r.Close())
			},
		})
		require.NoError(t, err)
		r.Client = aichat.New(conn, aichat.Options{})
		_, err = r.ask(t, positions).Result(t.Context())
		require.ErrorIs(t, err, aichat.ErrClosed)
		require.NoError(t, <-done)
	})
}

func TestAnswersTypeOutAfterTheTokenRotates(t *testing.T) {
	for _, besideAStream := range []bool{false, true} {
		each(t, withFeeds, paced, func(t *testing.T, r *rig) {
			var token atomic.Value
			token.Store(mock.ClientToken)
			r = newRigWith(t, r.way, r.server, func(context.Context) (string, error) { return token.Load().(string), nil }, aichat.Options{})
			open, script := r.held(t)
			if !besideAStream {
				script.Release()
				r.requireStored(t, open)
			}
			require.NoError(t, r.server.RotateToken(mock.ClientToken, "fresh"))
			token.Store("fresh")

			v := r.requireStored(t, r.ask(t, positions))
			assert.Greater(t, len(v.deltas()), 5)
			assert.Zero(t, v.gaps)
			if besideAStream {
				script.Release()
				assert.Zero(t, r.requireStored(t, open).gaps)
			}
		})
	}
}

func TestControlFramesKeepAWebSocketAlive(t *testing.T) {
	each(t, []way{overWebSocket}, mock.Options{Dialect: mock.Dialect{NoTextPong: true}}, func(t *testing.T, r *rig) {
		stream, _ := r.held(t)
		defer stream.Close()
		for range 10 {
			time.Sleep(20 * time.Second)
			r.server.PingWebSockets()
		}
		assert.Equal(t, []aichat.ConnState{{Status: aichat.StatusConnected}}, r.statesSoFar())
		assert.Equal(t, 10, r.server.Stats().Pongs)
	})
}

func TestACustomersTokenWorksWithALogin(t *testing.T) {
	each(t, withFeeds, paced, func(t *testing.T, r *rig) {
		url, options := r.server.TCPURL, connect.Options{Token: aichat.StaticToken(mock.CustomerToken), Login: mock.Client2Login, Dial: r.server.Dial}
		if r.way == overWebSocket {
			url, options.EventsURL = r.server.RESTURL, r.server.WSURL
		}
		transport, err := connect.Dial(t.Context(), url, options)
		require.NoError(t, err)
		r = &rig{Client: aichat.New(transport, aichat.Options{}), server: r.server}
		defer r.Close()
		assert.Greater(t, len(r.requireStored(t, r.ask(t, positions)).deltas()), 5)
	})
}

package aichat_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	. "github.com/aichat/aichat/internal/wiretest" //nolint:revive // these tests are its transcripts
)

// idOf returns the id in a request. In these tests a run has the id of its conversation.
func idOf(r Request) string {
	var data struct{ ConversationID, RunID string }
	_ = json.Unmarshal(r.Data, &data)
	return data.ConversationID + data.RunID
}

func runIn(state string, r Request) string {
	return fmt.Sprintf(`{"runId":%q,"state":%q,"content":"","blocks":[]}`, idOf(r), state)
}

// accepting accepts every question, sends no event, and leaves the other commands to handle.
func accepting(handle func(Request)) func(Request) {
	return AnsweringPings(func(r Request) {
		if r.Command == "AIChatSendMessage" {
			r.Reply(200, runIn("queued", r))
		} else {
			handle(r)
		}
	})
}

// pollAll starts n streams, cuts the connection so that they poll, and returns a function that waits for their errors.
func pollAll(t *testing.T, server *Server, client *aichat.Client, n int) func() []error {
	var wg sync.WaitGroup
	errs := make([]error, n)
	for i := range n {
		stream, err := client.Chat.Ask(t.Context(), aichat.SendMessageParams{ConversationID: strconv.Itoa(i), Content: "Hi"})
		require.NoError(t, err)
		wg.Go(func() { _, errs[i] = stream.Result(t.Context()) })
	}
	server.Conn().Close()
	return func() []error {
		wg.Wait()
		return errs
	}
}

func TestABusyServerGetsNoBacklog(t *testing.T) {
	const streams, perSecond = 1000, 5 // a turn comes round only after 200 s, which is no outage
	synctest.Test(t, func(t *testing.T) {
		var backlog, worst atomic.Int64
		var free time.Time
		began := time.Now()
		server := InMemory(t, accepting(func(r Request) {
			free = time.Now().Add(max(time.Until(free), 0) + time.Second/perSecond)
			worst.Store(max(worst.Load(), backlog.Add(1)))
			time.AfterFunc(time.Until(free), func() {
				backlog.Add(-1)
				r.Reply(200, runIn(map[bool]string{false: "running", true: "completed"}[time.Since(began) > 25*time.Second], r))
			})
		}))
		client := dial(t, server, aichat.Options{})
		wait := pollAll(t, server, client, streams)

		time.Sleep(20 * time.Second)
		asked := time.Now()
		_, err := client.Chat.GetRun(t.Context(), "mine")
		require.NoError(t, err)
		assert.Less(t, time.Since(asked), 3*time.Second, "a user's own call does not wait behind the polls")

		assert.Equal(t, make([]error, streams), wait())
		assert.LessOrEqual(t, len(server.Requests("AIChatGetRun")), streams+25*perSecond+1)
		assert.LessOrEqual(t, worst.Load(), int64(25))
	})
}

func TestADistantServerIsPolledSideBySide(t *testing.T) {
	inBubble(t, accepting(func(r Request) {
		time.AfterFunc(2*time.Second, func() { r.Reply(200, runIn("completed", r)) })
	}), func(t *testing.T, server *Server, client *aichat.Client) {
		began := time.Now()
		assert.Equal(t, make([]error, 640), pollAll(t, server, client, 640)())
		assert.Less(t, time.Since(began), 30*time.Second, "64 at a time take 20 s")
	})
}

func TestPollsSlowDownWhenTheServerRefusesOrIsSlow(t *testing.T) {
	for name, trouble := range map[string]func(Request){
		"503":  func(r Request) { r.Reply(503, `{}`) },
		"429":  func(r Request) { r.Reply(429, `{}`) },
		"slow": func(r Request) { time.AfterFunc(2*time.Second, func() { r.Reply(200, runIn("running", r)) }) },
	} {
		var troubled atomic.Bool
		inBubble(t, accepting(func(r Request) {
			if troubled.Load() {
				trouble(r)
			} else {
				r.Reply(200, runIn("running", r))
			}
		}), func(t *testing.T, server *Server, client *aichat.Client) {
			defer pollAll(t, server, client, 10)()
			defer client.Close()
			readsIn30s := func() int {
				before := len(server.Requests("AIChatGetRun"))
				time.Sleep(30 * time.Second)
				return len(server.Requests("AIChatGetRun")) - before
			}
			healthy := readsIn30s()
			troubled.Store(true)
			assert.Less(t, readsIn30s(), healthy/3, name)
		})
	}
}

func TestQueuedStreamsNoticeAnOutageTogether(t *testing.T) {
	inBubble(t, accepting(func(Request) {}), func(t *testing.T, server *Server, client *aichat.Client) {
		began := time.Now()
		for _, err := range pollAll(t, server, client, 500)() {
			require.ErrorContains(t, err, "no contact for 2m0s")
		}
		assert.Less(t, time.Since(began), 3*time.Minute)
	})
}

func TestPausesThatMakeNoSenseTakeTheirDefaults(t *testing.T) {
	for _, pause := range []aichat.Backoff{{Min: -1}, {Min: -time.Second, Max: -time.Second}, {Max: -1}, {Min: math.MaxInt64}, {Jitter: math.NaN()}} {
		synctest.Test(t, func(t *testing.T) {
			server := InMemory(t, accepting(func(r Request) { r.Reply(200, runIn("running", r)) }))
			client := dial(t, server, aichat.Options{Poll: pause, Silence: pause, Timeout: -1, OutageTimeout: -1})
			wait := pollAll(t, server, client, 1)
			time.Sleep(10 * time.Second)
			require.NoError(t, client.Close())
			require.ErrorIs(t, wait()[0], aichat.ErrClosed)
			assert.Less(t, len(server.Requests("AIChatGetRun")), 16, pause)
		})
	}
}

func TestEventsThatNameNoConversationFindTheirQuestions(t *testing.T) {
	const questions = 3000
	event := func(r Request, kind string, sequence int, more string) string {
		return fmt.Sprintf(`{"event":"module:event","type":"ai.run.%s","data":{"runId":%q,"sequence":%d%s}}`, kind, idOf(r), sequence, more)
	}
	inBubble(t, AnsweringPings(func(r Request) {
		if r.Command == "AIChatGetRun" {
			r.Reply(200, fmt.Sprintf(`{"runId":%q,"state":"completed","content":%[1]q,"blocks":[]}`, idOf(r)))
			return
		}
		r.Conn.Send(event(r, "queued", 1, ""))
		time.AfterFunc(100*time.Millisecond, func() {
			r.Conn.Send(r.Answer(200, runIn("queued", r)),
				event(r, "delta", 2, fmt.Sprintf(`,"conversationId":%q,"delta":%[1]q`, idOf(r))), event(r, "completed", 3, ""))
		})
	}), func(t *testing.T, _ *Server, client *aichat.Client) {
		var wg sync.WaitGroup
		for i := range questions {
			wg.Go(func() {
				stream, err := client.Chat.Ask(context.Background(), aichat.SendMessageParams{ConversationID: strconv.Itoa(i), Content: "Hi"})
				if assert.NoError(t, err) {
					tr := follow(t.Context(), stream)
					assert.Equal(t, transcript{events: tr.events, text: strconv.Itoa(i)}, tr)
					assert.Len(t, tr.events, 3, "queued, the delta and completed")
				}
			})
		}
		wg.Wait()
	})
}

func TestALostReplyToAPollIsNotWaitedOut(t *testing.T) {
	inBubble(t, accepting(func(r Request) {
		if r.N > 1 {
			r.Reply(200, runIn("completed", r))
		}
	}), func(t *testing.T, server *Server, client *aichat.Client) {
		began := time.Now()
		require.NoError(t, pollAll(t, server, client, 1)()[0])
		assert.Less(t, time.Since(began), 20*time.Second)
	})
}

func TestPollsGetThroughToAServerThatTakesVeryLong(t *testing.T) {
	inBubble(t, accepting(func(r Request) {
		time.AfterFunc(25*time.Second, func() { r.Reply(200, runIn("completed", r)) })
	}), func(t *testing.T, server *Server, client *aichat.Client) {
		require.NoError(t, pollAll(t, server, client, 1)()[0])
		assert.Len(t, server.Requests("AIChatGetRun"), 2, "the first is taken for lost, and the second is given longer")
	})
}

func TestResultWithTimeoutsShorterThanAReadFinishes(t *testing.T) {
	inBubble(t, accepting(func(r Request) {
		time.AfterFunc(time.Second, func() { r.Reply(200, runIn("completed", r)) })
	}), func(t *testing.T, server *Server, client *aichat.Client) {
		stream, err := ask(t, client), assert.AnError
		for range 50 {
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			_, err = stream.Result(ctx)
			cancel()
		}
		require.NoError(t, err)
		assert.Len(t, server.Requests("AIChatGetRun"), 1)
	})
}

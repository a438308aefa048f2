package reliability

import (
	"context"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/events"
	mock "github.com/aichat/aichat/mockserver"
)

const positions = "Show my open positions"

var paced = mock.Options{Pace: 10 * time.Millisecond}

func TestTheAnswerSurvives(t *testing.T) {
	for name, c := range map[string]struct {
		ways  []way
		fault mock.Fault
		gaps  int
	}{
		"the first delta lost":  {withFeeds, mock.Fault{Action: mock.Drop, Delta: 1}, 1},
		"a middle delta lost":   {withFeeds, mock.Fault{Action: mock.Drop, Delta: 3}, 1},
		"the last delta lost":   {withFeeds, mock.Fault{Action: mock.Drop, Delta: -1}, 1},
		"blocks lost":           {withFeeds, mock.Fault{Action: mock.Drop, Event: "ai.run.blocks"}, 1},
		"completed lost":        {withFeeds, mock.Fault{Action: mock.Drop, Event: "ai.run.completed"}, 0},
		"every event lost":      {withFeeds, mock.Fault{Action: mock.Drop, Count: mock.Always}, 0},
		"every event twice":     {withFeeds, mock.Fault{Action: mock.Repeat, Count: mock.Always}, 0},
		"two deltas swapped":    {withFeeds, mock.Fault{Action: mock.Swap, Delta: 2}, 1},
		"a cut after a delta":   {withFeeds, mock.Fault{Action: mock.Cut, Delta: 3, After: true}, 1},
		"silence after a delta": {[]way{overTCP}, mock.Fault{Action: mock.Silence, Delta: 3, After: true}, 1},
		"a silent feed":         {[]way{overWebSocket}, mock.Fault{Action: mock.Silence, Delta: 3, After: true}, 0},
		"quotes between deltas": {withFeeds, mock.Fault{Action: mock.Noise, Event: "ai.run.delta", Count: mock.Always}, 0},
		"events before reply":   {allWays, mock.Fault{Action: mock.DelayReply, Command: send}, 0},
		"the reply lost":        {allWays, mock.Fault{Action: mock.LoseReply, Command: send}, 0},
		"a 504 after the work":  {allWays, mock.Fault{Action: mock.Fail, Command: send, Status: 504, After: true}, 0},
		"reads that fail":       {allWays, mock.Fault{Action: mock.Fail, Command: getRun, Status: 503, Count: 20}, 0},
		"reads rate-limited":    {allWays, mock.Fault{Action: mock.Fail, Command: getRun, Status: 429, RetryAfter: 20 * time.Second}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, c.ways, paced, func(t *testing.T, r *rig) {
				fault := r.server.AddFault(c.fault)
				v := r.requireStored(t, r.ask(t, positions))
				assert.Positive(t, fault.Hits())
				assert.Equal(t, c.gaps, v.gaps)
				assert.False(t, v.replaced)
				state := r.server.Snapshot()
				assert.Len(t, state.Runs, 1)
				assert.Len(t, state.Messages, 2)
			})
		})
	}
}

func TestACleanAnswerTypesOutAndCostsOneRead(t *testing.T) {
	for _, dialect := range mock.Dialects() {
		each(t, withFeeds, mock.Options{Pace: paced.Pace, Dialect: dialect}, func(t *testing.T, r *rig) {
			r.server.AddScript(mock.Script{Deltas: []string{"a", "b", "c"}})
			v := r.requireStored(t, r.ask(t, "Hi"))
			assert.Equal(t, []events.Event{events.Queued{}, events.Started{}, events.Delta{Text: "a"}, events.Delta{Text: "b"}, events.Delta{Text: "c"}},
				v.events[:len(v.events)-1], dialect)
			assert.Equal(t, 1, r.server.Tally(getRun).Arrived)
		})
	}
}

func TestRunsThatInterleaveStayApart(t *testing.T) {
	each(t, allWays, paced, func(t *testing.T, r *rig) {
		elsewhere := newRig(t, r.way, r.server, mock.ClientToken, nil)
		streams := []*aichat.Stream{r.ask(t, positions), r.ask(t, "What is my balance?")}
		elsewhere.ask(t, "What is a margin call?")
		for _, stream := range streams {
			assert.Zero(t, r.requireStored(t, stream).gaps)
		}
	})
}

func TestWhatIsUnknownInAnAnswerCostsNothing(t *testing.T) {
	list, err := blocks.Decode([]byte(`[{"type":"heatmap","schema":1},{"type":"table","schema":2},
		{"type":"table","schema":1,"footer":1,"columns":[{"key":"a","format":"sparkline"}],"rows":[{"a":[1,2]}]}]`))
	require.NoError(t, err)
	each(t, allWays, paced, func(t *testing.T, r *rig) {
		r.server.AddScript(mock.Script{Content: "你好🌍", Blocks: list})
		stream := r.ask(t, "Hi")
		r.requireStored(t, stream)
		run, err := stream.Result(t.Context())
		require.NoError(t, err)
		assert.Len(t, run.Blocks.Skipped(), 2)
		assert.IsType(t, &blocks.Table{}, run.Blocks[2])
	})
}

func TestACompletedRunWithoutContentIsAnError(t *testing.T) {
	options := mock.Options{Hooks: mock.Hooks{Reply: func(_ mock.Request, reply *aichat.Reply) {
		reply.Data = []byte(strings.Replace(string(reply.Data), `"content"`, `"text"`, 1))
	}}}
	each(t, allWays, options, func(t *testing.T, r *rig) {
		_, err := r.ask(t, positions).Result(t.Context())
		require.ErrorIs(t, err, aichat.ErrUnexpectedReply)
		require.ErrorContains(t, err, `no value for "content"`)
	})
}

// held asks a question whose run stops after two deltas.
func (r *rig) held(t *testing.T) (*aichat.Stream, *mock.ScriptHandle) {
	script := r.server.AddScript(mock.Script{HoldAfter: new(2)})
	stream := r.ask(t, positions)
	require.NoError(t, script.WaitHeld(t.Context()))
	return stream, script
}

func TestADeletedConversationEndsItsStream(t *testing.T) {
	each(t, allWays, paced, func(t *testing.T, r *rig) {
		stream, _ := r.held(t)
		require.NoError(t, r.Chat.DeleteConversation(t.Context(), r.server.Snapshot().Conversations[0].ID))
		_, err := stream.Result(t.Context())
		require.ErrorIs(t, err, aichat.ErrNotFound)
		assert.Equal(t, 1, r.server.Tally(getRun).Arrived)
	})
}

func TestARevokedTokenIsNotTriedAgain(t *testing.T) {
	each(t, allWays, paced, func(t *testing.T, r *rig) {
		stream, _ := r.held(t)
		r.server.RevokeToken(mock.ClientToken)
		_, err := stream.Result(t.Context())
		require.ErrorIs(t, err, aichat.ErrUnauthorized)
		assert.Equal(t, 1, r.server.Tally(getRun).Arrived)
	})
}

func TestAStreamOutlastsAnOutageOrSaysHowToResume(t *testing.T) {
	each(t, allWays, paced, func(t *testing.T, r *rig) {
		stream, script := r.held(t)
		r.server.Stop()
		script.Release()
		time.AfterFunc(90*time.Second, func() { assert.NoError(t, r.server.Restart()) })
		r.requireStored(t, stream)

		stream, script = r.held(t)
		r.server.Stop()
		began := time.Now()
		_, err := stream.Result(t.Context())
		var lost *aichat.StreamError
		require.ErrorAs(t, err, &lost)
		require.ErrorContains(t, err, "no contact for 2m0s")
		require.ErrorContains(t, err, "connection")
		assert.InDelta(t, 2*time.Minute, time.Since(began), float64(2*time.Second))

		require.NoError(t, r.server.Restart())
		script.Release()
		stream, err = r.Chat.Attach(t.Context(), lost.RunID)
		require.NoError(t, err)
		r.requireStored(t, stream)
	})
}

func TestAbandonedStreamsAreFreed(t *testing.T) {
	each(t, allWays, mock.Options{Limits: mock.Limits{Slots: 200}}, func(t *testing.T, r *rig) {
		settle := func() (heap, goroutines int) {
			r.server.Reset()
			runtime.GC()
			time.Sleep(time.Minute)
			synctest.Wait()
			return liveHeap(), runtime.NumGoroutine()
		}
		r.requireStored(t, r.ask(t, positions))
		heap, goroutines := settle()

		r.server.AddScript(mock.Script{Deltas: slices.Repeat([]string{strings.Repeat("x", 500)}, 101), HoldAfter: new(100), Count: 100})
		for range 100 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			for _, err := range r.ask(t, "Hi").Events(ctx) {
				require.True(t, err == nil || r.way == overREST, "%v", err)
				break
			}
			cancel()
		}
		synctest.Wait()
		_, err := r.Health(t.Context())
		require.NoError(t, err, "10,000 unread deltas hold no call up")

		heapAfter, goroutinesAfter := settle()
		assert.Less(t, heapAfter-heap, 500<<10, "of 5 MB of text")
		assert.LessOrEqual(t, goroutinesAfter, goroutines)
		ctx, cancel := context.WithTimeout(t.Context(), time.Nanosecond)
		defer cancel()
		require.NoError(t, r.Shutdown(ctx))
	})
}

func TestAOnceCommandIsDoneAtMostOnce(t *testing.T) {
	for name, fault := range map[string]mock.Fault{
		"a 500": {Action: mock.Fail, After: true}, "a cut": {Action: mock.Cut, After: true},
		"a lost reply": {Action: mock.LoseReply}, "silence": {Action: mock.Silence, After: true},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, []way{overTCP, overREST}, paced, func(t *testing.T, r *rig) {
				fault.Command = create
				r.server.AddFault(fault)
				_, err := r.Chat.CreateConversation(t.Context(), aichat.CreateConversationParams{})
				require.ErrorIs(t, err, aichat.ErrOutcomeUnknown)
				assert.NotContains(t, err.Error(), "context deadline")
				time.Sleep(time.Minute)
				assert.Equal(t, mock.Tally{Arrived: 1, Done: 1}, r.server.Tally(create))
			})
		})
	}
}

func TestACallWithNoDeadlineTimesOut(t *testing.T) {
	each(t, []way{overTCP, overREST}, paced, func(t *testing.T, r *rig) {
		r.server.AddFault(mock.Fault{Action: mock.DelayReply, Command: "AIHealth", Delay: time.Hour, Count: mock.Always})
		began := time.Now()
		_, err := r.Health(context.Background())
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, 30*time.Second, time.Since(began))
	})
}

func TestASlowServerGetsThrough(t *testing.T) {
	each(t, []way{overTCP, overREST}, paced, func(t *testing.T, r *rig) {
		r.server.AddFault(mock.Fault{Action: mock.DelayReply, Command: "AIHealth", Delay: 24 * time.Second, Count: mock.Always})
		_, err := r.Health(t.Context())
		require.NoError(t, err)

		r.server.AddFault(mock.Fault{Action: mock.DelayReply, Command: "AIPing", Delay: 6 * time.Second, Count: mock.Always})
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		_, err = r.Ping(ctx)
		require.NoError(t, err)
	})
}

func TestAnErrorMatchesWhatEndedItsContext(t *testing.T) {
	each(t, []way{overTCP, overREST}, paced, func(t *testing.T, r *rig) {
		r.server.AddFault(mock.Fault{Action: mock.Silence, Command: "AIHealth"})
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, assert.AnError)
		defer cancel()
		_, err := r.Health(ctx)
		require.ErrorIs(t, err, assert.AnError)
		require.ErrorIs(t, err, context.DeadlineExceeded)
	})
}

func TestAShortRetryAfterIsHonoured(t *testing.T) {
	each(t, []way{overREST}, paced, func(t *testing.T, r *rig) {
		r.server.AddFault(mock.Fault{Action: mock.Fail, Status: 429, RetryAfter: 3 * time.Second})
		began := time.Now()
		_, err := r.Health(t.Context())
		require.NoError(t, err)
		assert.WithinRange(t, time.Now(), began.Add(3*time.Second), began.Add(4*time.Second))
	})
}

func TestAUselessFeedIsReportedAndPolledPast(t *testing.T) {
	for action, want := range map[mock.Action]aichat.ConnStatus{mock.RefuseWebSocket: aichat.StatusDisconnected, mock.MuteWebSocket: aichat.StatusSilent} {
		each(t, []way{overWebSocket}, paced, func(t *testing.T, r *rig) {
			r.server.AddFault(mock.Fault{Action: action, Count: mock.Always})
			r.requireStored(t, r.ask(t, positions))
			states := r.statesSoFar()
			assert.Equal(t, want, states[len(states)-1].Status)
			assert.Error(t, states[len(states)-1].Err)
		})
	}
}

func TestASilentFeedIsPingedAndReplaced(t *testing.T) {
	each(t, []way{overWebSocket}, paced, func(t *testing.T, r *rig) {
		r.server.AddFault(mock.Fault{Action: mock.Silence, Delta: 1})
		stream, _ := r.held(t)
		defer stream.Close()
		time.Sleep(time.Hour)
		states := r.statesSoFar()
		require.Len(t, states, 3, "the second socket idles for an hour and stays up")
		require.ErrorContains(t, states[1].Err, "no answer to a ping")
	})
}

func TestAnIdleRESTClientHoldsNothing(t *testing.T) {
	each(t, []way{overWebSocket}, paced, func(t *testing.T, r *rig) {
		synctest.Wait()
		goroutines := runtime.NumGoroutine()
		for range 2 {
			assert.Zero(t, r.requireStored(t, r.ask(t, positions)).gaps)
			assert.Equal(t, 1, r.server.Stats().Connections[mock.WebSocket])
			time.Sleep(31 * time.Second)
			synctest.Wait()
			assert.Zero(t, r.server.Stats().Connections[mock.WebSocket]+r.server.Stats().Connections[mock.REST])
			assert.LessOrEqual(t, runtime.NumGoroutine(), goroutines)
		}
	})
}

func TestApprovingInsideTheLoopApprovesAll(t *testing.T) {
	each(t, []way{overTCP, overREST}, paced, func(t *testing.T, r *rig) {
		r.server.FillQueue(250)
		manager := newRig(t, r.way, r.server, mock.ManagerToken, nil)
		pending := aichat.Where(aichat.Eq("state", aichat.NotificationPending))
		for n, err := range manager.Notifications.All(t.Context(), pending) {
			require.NoError(t, err)
			_, err = manager.Notifications.Approve(t.Context(), aichat.ApproveNotificationParams{NotificationID: n.ID})
			require.NoError(t, err)
		}
		assert.Equal(t, mock.Tally{Arrived: 250, Done: 250}, r.server.Tally("MngApproveAINotification"))
	})
}

func TestATimeSelectsDaysOfSpend(t *testing.T) {
	each(t, []way{overTCP, overREST}, paced, func(t *testing.T, r *rig) {
		r.server.FillLastMonth() // December 1999, for two agents
		audit := newRig(t, r.way, r.server, mock.ManagerToken, nil).Audit
		from := time.Date(1999, 12, 23, 0, 0, 0, 0, time.UTC)
		page, err := audit.ListUsage(t.Context(), aichat.Where(aichat.Gte("day", from)))
		require.NoError(t, err)
		assert.Len(t, page.Rows, 2*9)
		_, err = audit.ListUsage(t.Context(), aichat.Where(aichat.Gte("day", from.Unix())))
		require.ErrorContains(t, err, "want a date")
	})
}

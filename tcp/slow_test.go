package tcp_test

import (
	"context"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/wiretest"
)

const rename = "AIChatUpdateConversation"

func TestASlowCommandOutlivesTheKeepalive(t *testing.T) {
	for _, command := range []string{once, rename, safe, keyed} {
		inBubble(t, func(r request) {
			if r.Command == command {
				time.Sleep(100 * time.Second) // the server answers nothing else on this connection meanwhile
			}
			r.Reply(200, `{}`)
		}, func(t *testing.T, server *wiretest.Server, client *aichat.Client) {
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			began := time.Now()
			require.NoError(t, call(ctx, client, command), command)
			assert.Equal(t, 100*time.Second, time.Since(began))
			if command == once || command == rename {
				assert.Len(t, server.Requests(command), 1)
			}
			time.Sleep(2 * time.Minute)
			require.NoError(t, call(t.Context(), client, "AIHealth"))
		})
	}
}

func TestAReplyThatIsStillArrivingIsNotAskedForAgain(t *testing.T) {
	var free time.Time // when the link has carried all that went before
	inBubble(t, func(r request) {
		for _, b := range r.Answer(200, `"`+strings.Repeat("x", 200)+`"`) + "\r\n" {
			if r.Command == safe || r.N > 1 {
				free = time.Now().Add(max(time.Until(free), 0) + 100*time.Millisecond)
				time.AfterFunc(time.Until(free), func() { _, _ = io.WriteString(r.Conn, string(b)) })
			}
		}
	}, func(t *testing.T, server *wiretest.Server, client *aichat.Client) {
		require.NoError(t, call(t.Context(), client, safe))
		time.Sleep(time.Minute)
		assert.Len(t, server.Requests(safe), 1)
	})
}

func TestAServerThatIsSlowButAnswersPingsGetsNextToNoCopies(t *testing.T) {
	const callers, rounds = 100, 5
	inBubble(t, wiretest.AnsweringPings(func(r request) {
		time.AfterFunc(12*time.Second, func() { r.Reply(200, `{}`) })
	}), func(t *testing.T, server *wiretest.Server, client *aichat.Client) {
		var wg sync.WaitGroup
		for range callers {
			wg.Go(func() {
				for range rounds {
					assert.NoError(t, call(t.Context(), client, safe))
				}
			})
		}
		wg.Wait()
		assert.LessOrEqual(t, len(server.Requests(safe)), callers*rounds+2)
	})
}

func TestManyLostRepliesAreAllAskedForAgain(t *testing.T) {
	const callers = 50
	inBubble(t, wiretest.AnsweringPings(func(r request) {
		if r.N > callers {
			r.Reply(200, `{}`)
		}
	}), func(t *testing.T, server *wiretest.Server, client *aichat.Client) {
		var wg sync.WaitGroup
		for range callers {
			wg.Go(func() { assert.NoError(t, call(t.Context(), client, safe)) })
		}
		wg.Wait()
		assert.Len(t, server.Requests(safe), 2*callers)
	})
}

func TestRetriesStopWhileTheServerRefusesEverything(t *testing.T) {
	const calls = 500
	inBubble(t, func(r request) { r.Reply(503, `{}`) }, func(t *testing.T, server *wiretest.Server, client *aichat.Client) {
		for range calls {
			require.Error(t, call(t.Context(), client, safe))
		}
		assert.Len(t, server.Requests(safe), calls+100)
	})
}

func TestARenameIsSentAgainOnlyWhenTheFirstIsKnownToBeOver(t *testing.T) {
	for name, c := range map[string]struct {
		fault func(request)
		again bool
	}{
		"no reply":          {fault: func(request) {}},
		"a cut":             {fault: func(r request) { r.Conn.Close() }},
		"504":               {fault: func(r request) { r.Reply(504, `{"error":"SYNC_TIMEOUT"}`) }},
		"a proxy's 503":     {fault: func(r request) { r.Reply(503, `"upstream reset"`) }},
		"the module's 503":  {func(r request) { r.Reply(503, `{"error":"AI_OVERLOADED"}`) }, true},
		"too many requests": {func(r request) { r.Reply(429, `{}`) }, true},
	} {
		inBubble(t, wiretest.AnsweringPings(func(r request) {
			if r.N == 1 {
				c.fault(r)
			} else {
				r.Reply(200, `{}`)
			}
		}), func(t *testing.T, server *wiretest.Server, client *aichat.Client) {
			if err := call(t.Context(), client, rename); c.again {
				require.NoError(t, err, name)
			} else {
				require.ErrorIs(t, err, aichat.ErrOutcomeUnknown, name)
				assert.Len(t, server.Requests(rename), 1, name)
			}
		})
	}
}

func TestARenameThatMayHaveRunStaysUnknown(t *testing.T) {
	inBubble(t, wiretest.AnsweringPings(func(r request) {
		r.Reply(map[bool]int{true: 500, false: 429}[r.N == 1], `{"error":"AI_TROUBLE"}`)
	}), func(t *testing.T, _ *wiretest.Server, client *aichat.Client) {
		require.ErrorIs(t, call(t.Context(), client, rename), aichat.ErrOutcomeUnknown)
	})
}

func TestARefusalOfOurCopyDoesNotBeatTheOriginal(t *testing.T) {
	const busy = `{"error":"AI_CONVERSATION_BUSY"}`
	for name, original := range map[string]func(request){
		"it is slow":            func(r request) { time.AfterFunc(8*time.Second, func() { r.Reply(200, `{}`) }) },
		"its connection is cut": func(r request) { r.Conn.Close() },
	} {
		var storedAt time.Time
		inBubble(t, wiretest.AnsweringPings(func(r request) {
			switch {
			case r.N == 1:
				storedAt = time.Now().Add(2 * time.Second)
				original(r)
			case name == "it is slow" || time.Now().Before(storedAt):
				r.Reply(409, busy)
			default:
				r.Reply(200, `{}`)
			}
		}), func(t *testing.T, server *wiretest.Server, client *aichat.Client) {
			require.NoError(t, call(t.Context(), client, keyed), name)
			assert.Greater(t, len(server.Requests(keyed)), 1)
		})
	}

	inBubble(t, wiretest.AnsweringPings(func(r request) {
		if r.N > 1 {
			r.Reply(409, busy)
		}
	}), func(t *testing.T, _ *wiretest.Server, client *aichat.Client) {
		err := call(t.Context(), client, keyed)
		require.ErrorIs(t, err, aichat.ErrConversationBusy, "if the original is never answered, the refusal is all there is")
		require.ErrorIs(t, err, aichat.ErrOutcomeUnknown)
	})
}

func TestASlowReplyIsForgottenInTime(t *testing.T) {
	inBubble(t, wiretest.AnsweringPings(func(r request) {
		if r.Command == once {
			time.Sleep(12 * time.Second)
		}
		if r.Command == once || r.N > 1 {
			r.Reply(200, `{}`)
		}
	}), func(t *testing.T, _ *wiretest.Server, client *aichat.Client) {
		require.NoError(t, call(t.Context(), client, once))
		time.Sleep(2 * time.Minute)
		require.NoError(t, call(t.Context(), client, keyed))
	})
}

func TestARefusalIsHeldOnlyWhileTheOriginalsConnectionIsOpen(t *testing.T) {
	inBubble(t, func(r request) {
		switch {
		case r.Command == keyed && r.Conn.Index == 0:
			time.Sleep(40 * time.Second)
			r.Conn.Close()
		case r.Command == keyed:
			r.Reply(400, `{}`)
		default:
			r.Reply(200, `{}`)
		}
	}, func(t *testing.T, _ *wiretest.Server, client *aichat.Client) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		began := time.Now()
		require.ErrorIs(t, call(ctx, client, keyed), aichat.ErrInvalidData)
		assert.Equal(t, 40*time.Second, time.Since(began))
	})
}

package tcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/wiretest"
	"github.com/aichat/aichat/tcp"
)

func TestASilentLinkIsPingedAndReplaced(t *testing.T) {
	inBubble(t, func(request) {}, func(t *testing.T, server *wiretest.Server, client *aichat.Client) {
		errs := make(chan error)
		for _, command := range []string{once, safe} {
			go func() { errs <- call(t.Context(), client, command) }()
		}
		time.Sleep(15*time.Second - 1)
		assert.Len(t, server.Requests("AIPing"), 1, "while one ping is unanswered, an overdue reply adds no other")
		time.Sleep(2 * time.Nanosecond)
		assert.Len(t, server.Requests("AIPing"), 2)
		for range 2 {
			err := <-errs
			require.ErrorContains(t, err, "connection lost: no answer to a ping")
			assert.NotContains(t, err.Error(), "context deadline")
		}
		assert.Len(t, server.Dials(), 2)
		assert.Len(t, server.Requests(safe), 1, "silence is no evidence of a lost reply")
	})
}

func TestCallsOnADeadLinkMoveOnceTheNextOneAnswers(t *testing.T) {
	var dead atomic.Value // the first connection that carries the call
	inBubble(t, func(r request) {
		if r.Command == safe {
			dead.CompareAndSwap(nil, r.Conn)
		}
		if dead.Load() != r.Conn {
			r.Reply(200, `{}`)
		}
	}, func(t *testing.T, server *wiretest.Server, client *aichat.Client) {
		require.NoError(t, call(t.Context(), client, safe))
		assert.Len(t, server.Requests(safe), 2)
		assert.Len(t, server.Dials(), 2)
	})
}

func TestAnIdleConnectionStaysUp(t *testing.T) {
	inBubble(t, echo, func(t *testing.T, server *wiretest.Server, client *aichat.Client) {
		require.NoError(t, call(t.Context(), client, once))
		time.Sleep(time.Hour)
		require.NoError(t, call(t.Context(), client, once))
		assert.Len(t, server.Dials(), 1)
	})
}

func TestCallsEndWhenThePeerStopsReading(t *testing.T) {
	resume := make(chan struct{})
	server := wiretest.Start(t, func(r request) {
		<-resume
		r.Reply(200, `{}`)
	})
	client, _ := connect(t, server, tcp.Options{})

	// More than the kernel and the queue hold together, so some are refused.
	const calls = 16
	big := json.RawMessage(`"` + strings.Repeat("x", 8<<20) + `"`)
	ctx, cancel := context.WithCancel(t.Context())
	errs := make(chan error)
	for range calls {
		go func() {
			_, err := client.Raw(ctx, once, big)
			errs <- err
		}()
	}
	require.ErrorContains(t, <-errs, "64 MiB of requests are waiting")
	cancel()
	maybeSent := 0
	for range calls - 1 {
		if !errors.Is(<-errs, aichat.ErrNotSent) {
			maybeSent++
		}
	}
	close(resume)
	require.NoError(t, call(t.Context(), client, safe))
	assert.Len(t, server.Requests(once), maybeSent, `what was "not sent" must not be sent later`)
}

func TestReconnectsBackOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var healthy atomic.Bool
		var servers []*wiretest.Server
		for range 50 {
			server := wiretest.InMemory(t, func(r request) {
				if healthy.Load() {
					echo(r)
				} else {
					r.Conn.Close()
				}
			})
			connect(t, server, tcp.Options{})
			servers = append(servers, server)
		}
		time.Sleep(2 * time.Minute)
		healthy.Store(true)
		time.Sleep(time.Minute)
		cut := time.Now()
		for _, server := range servers {
			server.Conn().Close()
		}
		time.Sleep(time.Second)

		moments := map[time.Time]bool{}
		for _, server := range servers {
			dials := server.Dials()
			moments[dials[1]] = true
			for i := range len(dials) - 2 {
				assert.InEpsilon(t, min(500*time.Millisecond<<i, 15*time.Second), dials[i+1].Sub(dials[i]), 0.5)
			}
			assert.InEpsilon(t, 500*time.Millisecond, dials[len(dials)-1].Sub(cut), 0.5, "after a connection has lasted, the delays start over")
		}
		assert.Greater(t, len(moments), 45)
	})
}

func TestCallbacksMayUseTheClient(t *testing.T) {
	server := wiretest.Start(t, echo)
	ready, done := make(chan *aichat.Client, 1), make(chan error, 1)
	states := make(chan aichat.ConnStatus, 2)
	client, _ := connect(t, server, tcp.Options{
		OnState: func(s aichat.ConnState) { states <- s.Status },
		OnFrame: func(frame []byte) {
			client := <-ready
			assert.Equal(t, `["t","EURUSD"]`, string(frame))
			done <- errors.Join(call(t.Context(), client, safe), client.Close())
		},
	})
	ready <- client
	require.NoError(t, call(t.Context(), client, safe))
	server.Conn().Send(`["t","EURUSD"]`)
	require.NoError(t, <-done)
	assert.Equal(t, []aichat.ConnStatus{aichat.StatusConnected, aichat.StatusClosed}, []aichat.ConnStatus{<-states, <-states})
}

func TestAStuckCallbackHoldsNothingUp(t *testing.T) {
	server := wiretest.Start(t, wiretest.AnsweringPings(func(r request) {
		r.Conn.Send(strings.Repeat("[1]\r\n", 3000) + r.Answer(200, `{}`))
	}))
	client, conn := connect(t, server, tcp.Options{OnFrame: func([]byte) { <-t.Context().Done() }})
	require.NoError(t, call(t.Context(), client, safe))
	assert.InDelta(t, 3000-1024, conn.Stats().DroppedCallbacks, 1)
}

func TestCloseEndsEveryCall(t *testing.T) {
	const calls = 100
	arrived := make(chan struct{}, calls)
	client, conn := connect(t, wiretest.Start(t, wiretest.AnsweringPings(func(request) { arrived <- struct{}{} })), tcp.Options{})
	var wg sync.WaitGroup
	for range calls {
		wg.Go(func() { assert.ErrorIs(t, call(t.Context(), client, safe), aichat.ErrClosed) })
	}
	<-arrived
	for range 2 {
		wg.Go(func() { assert.NoError(t, client.Close()) })
		wg.Go(func() { assert.NoError(t, conn.Close()) })
	}
	wg.Wait()
	require.ErrorIs(t, call(t.Context(), client, safe), aichat.ErrNotSent)
}

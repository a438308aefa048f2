package connect_test

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/mockserver"
)

var (
	alice = connect.User{ID: "alice", Token: mockserver.ClientToken}
	bob   = connect.User{ID: "bob", Token: mockserver.Client2Token}
	carol = connect.User{ID: "carol", Token: mockserver.ManagerToken}
)

// A poolTest is a mock in memory, and a way for a pool to reach it.
type poolTest struct {
	*testing.T
	server  *mockserver.Server
	url     string
	options connect.PoolOptions
	dials   atomic.Int64
}

// overEachTransport runs test in a synctest bubble for each way that a pool can connect.
func overEachTransport(t *testing.T, test func(*poolTest)) {
	for _, transport := range []string{"tcp", "shared tcp", "rest"} {
		t.Run(transport, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(newPoolTest(t, transport)) })
		})
	}
}

func newPoolTest(t *testing.T, transport string) *poolTest {
	server := mockserver.Start(t, mockserver.Options{InMemory: true})
	pt := &poolTest{T: t, server: server, url: server.TCPURL}
	pt.options.Connect.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		pt.dials.Add(1)
		return server.Dial(ctx, network, address)
	}
	switch transport {
	case "shared tcp":
		pt.options.Connections = 2
	case "rest":
		pt.url, pt.options.Connect.EventsURL = server.RESTURL, server.WSURL
	}
	return pt
}

func (t *poolTest) newPool() *connect.Pool {
	pool, err := connect.NewPool(t.url, t.options)
	require.NoError(t, err)
	t.Cleanup(func() { pool.Close() })
	return pool
}

func (t *poolTest) acquire(pool *connect.Pool, user connect.User) *connect.Lease {
	t.Helper()
	lease, err := pool.Acquire(t.Context(), user)
	require.NoError(t, err)
	t.Cleanup(lease.Release)
	return lease
}

// askHeld starts an answer that stops after "one ", and goes on with "two" when released.
func (t *poolTest) askHeld(lease *connect.Lease) (*aichat.Stream, *mockserver.ScriptHandle) {
	t.Helper()
	script := t.server.AddScript(mockserver.Script{Deltas: []string{"one ", "two"}, HoldAfter: new(1)})
	conversation, err := lease.Client.Chat.CreateConversation(t.Context(), aichat.CreateConversationParams{})
	require.NoError(t, err)
	stream, err := lease.Client.Chat.Ask(t.Context(), aichat.SendMessageParams{ConversationID: conversation.ID, Content: "Count"})
	require.NoError(t, err)
	require.NoError(t, script.WaitHeld(t.Context()))
	synctest.Wait()
	return stream, script
}

func (t *poolTest) assertFinishes(stream *aichat.Stream, script *mockserver.ScriptHandle) {
	t.Helper()
	script.Release()
	run, err := stream.Result(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "one two", run.Content)
}

// secondSession gives alice one more token.
func (t *poolTest) secondSession() connect.User {
	account, err := t.server.AddAccount(mockserver.Account{Login: mockserver.ClientLogin})
	require.NoError(t, err)
	return connect.User{ID: alice.ID, Token: account.Token}
}

func (t *poolTest) ping(lease *connect.Lease) error {
	_, err := lease.Client.Ping(t.Context())
	return err
}

func TestPoolSharesOneClientAmongAUsersRequests(t *testing.T) {
	overEachTransport(t, func(t *poolTest) {
		pool := t.newPool()
		var group sync.WaitGroup
		for range 20 {
			group.Go(func() { t.acquire(pool, alice) })
		}
		group.Wait()
		assert.Equal(t, 1, pool.Len())
		assert.Equal(t, 1, t.server.Tally("AIChatGetConversations").Arrived, "the token is checked once")
		for _, user := range []connect.User{bob, {Token: alice.Token}, {Token: bob.Token}} {
			t.acquire(pool, user)
		}
		assert.Equal(t, 4, pool.Len())
	})
}

func TestPoolClosesIdleClients(t *testing.T) {
	overEachTransport(t, func(t *poolTest) {
		t.options.IdleTimeout = time.Minute
		pool := t.newPool()
		held, idle := t.acquire(pool, alice), t.acquire(pool, bob)
		idle.Release()
		idle.Release()
		time.Sleep(59 * time.Second)
		t.acquire(pool, bob).Release()
		time.Sleep(59 * time.Second)
		assert.Equal(t, 2, pool.Len(), "use starts the idle time over")

		time.Sleep(2 * time.Second)
		assert.Equal(t, 1, pool.Len())
		require.ErrorIs(t, t.ping(idle), aichat.ErrClosed)
		require.NoError(t, t.ping(held))
		require.NoError(t, t.ping(t.acquire(pool, bob)))
	})
}

func TestPoolAtItsBound(t *testing.T) {
	overEachTransport(t, func(t *poolTest) {
		t.options.MaxUsers = 2
		pool := t.newPool()
		first, second := t.acquire(pool, alice), t.acquire(pool, bob)
		_, err := pool.Acquire(t.Context(), carol)
		require.ErrorIs(t, err, connect.ErrPoolFull)

		second.Release()
		first.Release()
		t.acquire(pool, carol)
		synctest.Wait()
		require.ErrorIs(t, t.ping(second), aichat.ErrClosed, "it was idle longest")
		require.NoError(t, t.ping(first))
	})
}

func TestPoolFollowsAnAnswerWhoseReaderHasLeft(t *testing.T) {
	overEachTransport(t, func(t *poolTest) {
		t.options.IdleTimeout = time.Second
		pool := t.newPool()
		lease := t.acquire(pool, alice)
		stream, script := t.askHeld(lease)
		lease.Follow(stream)
		lease.Release()
		time.Sleep(time.Minute)

		lease = t.acquire(pool, alice)
		again, err := lease.Client.Chat.Attach(t.Context(), stream.RunID())
		require.NoError(t, err)
		event, err := again.Next(t.Context())
		require.NoError(t, err)
		assert.Equal(t, events.Delta{Text: "one "}, event)

		t.assertFinishes(again, script)
		lease.Release()
		time.Sleep(time.Minute)
		assert.Zero(t, pool.Len())
	})
}

func TestPoolShutdownDrains(t *testing.T) {
	overEachTransport(t, func(t *poolTest) {
		pool := t.newPool()
		lease := t.acquire(pool, alice)
		stream, script := t.askHeld(lease)
		done := make(chan error, 1)
		go func() { done <- pool.Shutdown(t.Context()) }()
		synctest.Wait()
		_, err := pool.Acquire(t.Context(), alice)
		require.ErrorIs(t, err, aichat.ErrClosed)

		lease.Follow(stream)
		lease.Release()
		time.Sleep(time.Minute)
		assert.Empty(t, done)
		t.assertFinishes(stream, script)
		require.NoError(t, <-done)
		require.ErrorIs(t, t.ping(lease), aichat.ErrClosed)
	})
}

func TestPoolShutdownGivesUpWithItsContext(t *testing.T) {
	overEachTransport(t, func(t *poolTest) {
		pool := t.newPool()
		lease := t.acquire(pool, alice)
		defer lease.Release()
		stream, _ := t.askHeld(lease)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, pool.Shutdown(ctx), context.DeadlineExceeded)
		_, err := stream.Result(t.Context())
		require.ErrorIs(t, err, aichat.ErrClosed)
	})
}

func TestPoolShutdownLetsHoldersReportACutAnswer(t *testing.T) {
	overEachTransport(t, func(t *poolTest) {
		pool := t.newPool()
		lease := t.acquire(pool, alice)
		stream, _ := t.askHeld(lease)
		reported := make(chan error, 1)
		go func() {
			defer lease.Release()
			_, err := stream.Result(t.Context())
			time.Sleep(500 * time.Millisecond) // a slow write to a browser
			reported <- err
		}()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, pool.Shutdown(ctx), context.DeadlineExceeded)
		assert.Len(t, reported, 1, "the program may exit as soon as Shutdown returns")
		require.ErrorIs(t, <-reported, aichat.ErrClosed)
	})
}

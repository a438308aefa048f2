package connect_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/mockserver"
)

func TestPoolAnswersEachRequestAboutItsOwnTokensAccount(t *testing.T) {
	overEachTransport(t, func(t *poolTest) {
		pool := t.newPool()
		first, second := t.acquire(pool, alice), t.acquire(pool, connect.User{ID: alice.ID, Token: mockserver.Client2Token})
		for login, lease := range map[int64]*connect.Lease{mockserver.ClientLogin: first, mockserver.Client2Login: second} {
			stream, script := t.askHeld(lease)
			t.assertFinishes(stream, script)
			run, _ := t.server.Run(stream.RunID())
			assert.Equal(t, login, run.Login)
		}
	})
}

func TestPoolRefusesMadeUpTokens(t *testing.T) {
	overEachTransport(t, func(t *poolTest) {
		t.options.MaxUsers = 2
		pool := t.newPool()
		stream, script := t.askHeld(t.acquire(pool, alice))
		idle := t.acquire(pool, bob)
		idle.Release()

		for i, token := range []string{"made-up", "", " ", "line\nbreak", "\xff"} {
			for _, id := range []string{alice.ID, bob.ID, "", fmt.Sprint("stranger ", i)} {
				_, err := pool.Acquire(t.Context(), connect.User{ID: id, Token: token})
				require.ErrorIs(t, err, aichat.ErrUnauthorized)
			}
		}
		assert.Equal(t, 2, pool.Len())
		require.NoError(t, t.ping(idle), "an idle client was not pushed out")
		t.assertFinishes(stream, script)
	})
}

func TestPoolGivesARunningAnswerTheRotatedToken(t *testing.T) {
	overEachTransport(t, func(t *poolTest) {
		pool := t.newPool()
		first := t.acquire(pool, alice)
		stream, script := t.askHeld(first)
		require.NoError(t, t.server.RotateToken(alice.Token, "rotated"))
		t.acquire(pool, connect.User{ID: alice.ID, Token: "rotated"})
		assert.Equal(t, 1, pool.Len())

		_, err := pool.Acquire(t.Context(), alice)
		require.ErrorIs(t, err, aichat.ErrUnauthorized, "the stale token cannot use the new one's client")
		t.assertFinishes(stream, script)
	})
}

func TestPoolKeepsAnAnswerGoingWhenAnotherSessionSignsOut(t *testing.T) {
	overEachTransport(t, func(t *poolTest) {
		pool := t.newPool()
		stream, script := t.askHeld(t.acquire(pool, alice))
		phone := t.secondSession()
		t.acquire(pool, phone).Release()
		t.server.RevokeToken(phone.Token)

		t.assertFinishes(stream, script)
		_, err := pool.Acquire(t.Context(), phone)
		require.ErrorIs(t, err, aichat.ErrUnauthorized)
	})
}

func TestPoolDoesNotLetARevokedTokenFallBackOnAnother(t *testing.T) {
	overEachTransport(t, func(t *poolTest) {
		pool := t.newPool()
		t.acquire(pool, alice)
		phone := t.secondSession()
		t.acquire(pool, phone).Release()
		t.server.RevokeToken(phone.Token)
		_, err := pool.Acquire(t.Context(), phone)
		require.ErrorIs(t, err, aichat.ErrUnauthorized)
	})
}

func TestPoolChecksASoleTokenAgain(t *testing.T) {
	overEachTransport(t, func(t *poolTest) {
		pool := t.newPool()
		t.acquire(pool, alice)
		t.server.RevokeToken(alice.Token)
		time.Sleep(31 * time.Second)
		_, err := pool.Acquire(t.Context(), alice)
		require.ErrorIs(t, err, aichat.ErrUnauthorized)
	})
}

func TestPoolKeepsATokenThatLacksOneCommand(t *testing.T) {
	overEachTransport(t, func(t *poolTest) {
		t.server.SetDialect(mockserver.Dialect{WrongSession401: true})
		pool := t.newPool()
		t.acquire(pool, alice)
		lease := t.acquire(pool, t.secondSession())
		t.server.RevokeToken(alice.Token)
		_, err := lease.Client.Agents.ListModels(t.Context())
		require.ErrorIs(t, err, aichat.ErrUnauthorized)
		require.NoError(t, t.ping(lease))
	})
}

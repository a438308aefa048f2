//go:build unix

package redisjournal_test

import (
	"context"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat/internal/redistest"
	"github.com/aichat/aichat/redisjournal"
)

func TestAHungRedisIsAnErrorUntilItIsBack(t *testing.T) {
	t.Parallel()
	server := redistest.New(t)
	client := redis.NewClient(&redis.Options{Addr: server.Addr, ReadTimeout: -1}) // it would wait for ever
	defer client.Close()
	journal := newJournal(t, client, redisjournal.Options{Timeout: 300 * time.Millisecond})
	requireWorksAgain(t, journal)

	require.NoError(t, server.Signal(syscall.SIGSTOP))
	require.ErrorIs(t, journal.Append(t.Context(), "1", entries("a")), context.DeadlineExceeded)
	_, err := follow(t, journal, "1")()
	require.ErrorIs(t, err, context.DeadlineExceeded)

	require.NoError(t, server.Signal(syscall.SIGCONT))
	requireWorksAgain(t, journal)
}

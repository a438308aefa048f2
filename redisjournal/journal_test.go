package redisjournal_test

import (
	"context"
	"fmt"
	"iter"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/redistest"
	"github.com/aichat/aichat/redisjournal"
)

// patient is a Timeout that a heavily loaded machine does not reach.
const patient = time.Minute

func newClient(t testing.TB, server *redistest.Server) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: server.Addr})
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func newJournal(t testing.TB, client redis.UniversalClient, options redisjournal.Options) *redisjournal.Journal {
	if options.Timeout == 0 {
		options.Timeout = patient
	}
	journal := redisjournal.New(client, options)
	t.Cleanup(func() { _ = journal.Close() })
	return journal
}

func entries(texts ...string) (list [][]byte) {
	for _, text := range texts {
		list = append(list, []byte(text))
	}
	return list
}

func numbers(n int) (list []string) {
	for i := range n {
		list = append(list, strconv.Itoa(i))
	}
	return list
}

// follow returns a function that waits for a run's next entry.
func follow(t *testing.T, journal *redisjournal.Journal, runID string) func() (string, error) {
	next, stop := iter.Pull2(journal.Follow(t.Context(), runID))
	t.Cleanup(stop)
	return func() (string, error) {
		entry, err, ok := next()
		require.True(t, ok, "Follow ended")
		return string(entry), err
	}
}

// firstEntries waits for a run's first n entries.
func firstEntries(t *testing.T, journal *redisjournal.Journal, runID string, n int) (list []string) {
	for entry, err := range journal.Follow(t.Context(), runID) {
		if err != nil {
			t.Error(err)
			break
		}
		list = append(list, string(entry))
		if len(list) == n {
			break
		}
	}
	return list
}

func TestFollowGivesEarlierEntriesAndThenNewOnes(t *testing.T) {
	server := redistest.New(t)
	writer := newJournal(t, newClient(t, server), redisjournal.Options{})
	reader := newJournal(t, newClient(t, server), redisjournal.Options{})
	earlier := append(numbers(2500), "", "\x00\xff\r\n'); return 1 --") // more than two pages
	require.NoError(t, writer.Append(t.Context(), "run", entries(earlier...)))
	require.NoError(t, writer.Append(t.Context(), "other", entries("another user's text")))

	next := follow(t, reader, "run")
	for _, want := range earlier {
		got, err := next()
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	require.NoError(t, writer.Append(t.Context(), "run", entries("new")))
	got, err := next()
	require.NoError(t, err)
	assert.Equal(t, "new", got)
}

func TestKeysHaveThePrefixAndExpire(t *testing.T) {
	client := newClient(t, redistest.New(t))
	ctx := t.Context()
	require.NoError(t, newJournal(t, client, redisjournal.Options{TTL: -1}).Append(ctx, "1", entries("a")))
	journal := newJournal(t, client, redisjournal.Options{Prefix: "desk:", TTL: time.Hour})
	require.NoError(t, journal.Append(ctx, "1", entries("b")))

	assert.ElementsMatch(t, []string{"aichat:run:1", "desk:1"}, client.Keys(ctx, "*").Val())
	assert.InDelta(t, 5, client.TTL(ctx, "aichat:run:1").Val().Minutes(), 1)
	assert.Equal(t, []string{"b"}, firstEntries(t, journal, "1", 1))

	require.NoError(t, client.Expire(ctx, "desk:1", 10*time.Minute).Err())
	require.NoError(t, journal.Append(ctx, "1", entries("c")))
	assert.InDelta(t, 60, client.TTL(ctx, "desk:1").Val().Minutes(), 1, "each entry renews the expiry")
}

func TestARunKeepsAboutMaxEntries(t *testing.T) {
	client := newClient(t, redistest.New(t))
	journal := newJournal(t, client, redisjournal.Options{MaxEntries: 500})
	require.NoError(t, journal.Append(t.Context(), "1", entries(numbers(5000)...)))
	// Redis drops only whole nodes of a stream, of 100 entries by default.
	assert.InDelta(t, 550, client.XLen(t.Context(), "aichat:run:1").Val(), 50)
}

// roundTrips is a go-redis hook that counts them.
type roundTrips struct{ atomic.Int64 }

func (*roundTrips) DialHook(next redis.DialHook) redis.DialHook { return next }

func (r *roundTrips) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		r.Add(1)
		return next(ctx, cmd)
	}
}

func (r *roundTrips) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		r.Add(1)
		return next(ctx, cmds)
	}
}

func TestManyRunsShareRoundTripsAndConnections(t *testing.T) {
	const runs, entriesEach = 1000, 5
	client := newClient(t, redistest.New(t))
	var trips roundTrips
	client.AddHook(&trips)
	journal := newJournal(t, client, redisjournal.Options{})

	var group sync.WaitGroup
	for _, run := range numbers(runs) {
		var want []string
		for i := range entriesEach {
			want = append(want, fmt.Sprint(run, ".", i))
		}
		group.Go(func() { assert.Equal(t, want, firstEntries(t, journal, run, entriesEach)) })
		group.Go(func() {
			for _, entry := range want {
				assert.NoError(t, journal.Append(t.Context(), run, entries(entry)))
			}
		})
	}
	group.Wait()

	assert.Less(t, trips.Load(), int64(runs))
	info := client.InfoMap(t.Context(), "stats").Item("Stats", "total_connections_received")
	assert.Contains(t, []string{"1", "2", "3", "4"}, info, "three for the journal, and one for this question")
}

func TestOneRunsErrorLeavesTheOthersAlone(t *testing.T) {
	client := newClient(t, redistest.New(t))
	journal := newJournal(t, client, redisjournal.Options{})
	require.NoError(t, client.Set(t.Context(), "aichat:run:0", "not a stream", 0).Err())

	var group sync.WaitGroup
	for _, run := range numbers(20) {
		group.Go(func() {
			err := journal.Append(t.Context(), run, entries("secret"))
			if run != "0" {
				assert.NoError(t, err)
			} else if assert.ErrorContains(t, err, "WRONGTYPE") {
				assert.NotContains(t, err.Error(), "secret")
			}
		})
	}
	group.Wait()
}

func TestAWrongPasswordIsAnError(t *testing.T) {
	client := redis.NewClient(&redis.Options{Addr: redistest.New(t).Addr, Username: "nobody", Password: "wrong"})
	defer client.Close()
	journal := newJournal(t, client, redisjournal.Options{})
	require.ErrorContains(t, journal.Append(t.Context(), "1", entries("a")), "WRONGPASS")
	_, err := follow(t, journal, "1")()
	require.ErrorContains(t, err, "WRONGPASS")
}

func TestADeadRedisIsAnErrorUntilItIsBack(t *testing.T) {
	t.Parallel()
	server := redistest.New(t)
	journal := newJournal(t, newClient(t, server), redisjournal.Options{})
	require.NoError(t, journal.Append(t.Context(), "1", entries("a")))
	next := follow(t, journal, "1")
	_, err := next()
	require.NoError(t, err)

	server.Kill()
	_, err = next()
	require.Error(t, err)
	require.Error(t, journal.Append(t.Context(), "1", entries("b")))

	require.NoError(t, server.Restart())
	requireWorksAgain(t, journal)
}

func requireWorksAgain(t *testing.T, journal *redisjournal.Journal) {
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		require.NoError(c, journal.Append(t.Context(), "later", entries("again")))
		for entry, err := range journal.Follow(t.Context(), "later") {
			require.NoError(c, err)
			require.Equal(c, "again", string(entry))
			break
		}
	}, patient, 10*time.Millisecond)
}

func TestFollowEndsWithItsContext(t *testing.T) {
	journal := newJournal(t, newClient(t, redistest.New(t)), redisjournal.Options{})
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	for entry, err := range journal.Follow(ctx, "silent") {
		t.Errorf("got %q, %v", entry, err)
	}
	assert.Error(t, ctx.Err(), "Follow waits for a run that has no entries yet")
}

func TestCloseEndsFollowersAndLeavesTheClientOpen(t *testing.T) {
	client := newClient(t, redistest.New(t))
	journal := newJournal(t, client, redisjournal.Options{})
	require.NoError(t, journal.Append(t.Context(), "1", entries("a")))
	next := follow(t, journal, "1")
	_, err := next()
	require.NoError(t, err)

	require.NoError(t, journal.Close())
	_, err = next()
	require.ErrorIs(t, err, aichat.ErrClosed)
	require.ErrorIs(t, journal.Append(t.Context(), "1", entries("b")), aichat.ErrClosed)
	require.NoError(t, client.Ping(t.Context()).Err())
}

// Package redisjournal is an [aichat.Journal] on Redis Streams. With it, any replica of a
// backend can show the text so far of an answer that another replica asked for, and go
// on typing it.
//
// It needs Redis 6.2 or later, or Valkey, and the commands EVAL, XADD, PEXPIRE and
// XRANGE. Redis need not persist anything. If it fails, answers come by polling.
//
// The entries hold the text of users' answers, so protect this Redis as you would the
// chat's history.
package redisjournal

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/backoff"
)

// Options configures a [Journal]. A field that is not set, or is negative, has its default.
type Options struct {
	// Prefix and a run's id make the run's key. Replicas of one backend must agree on it,
	// and backends of different servers must not share it. The default is "aichat:run:".
	Prefix string

	// TTL is how long a run's entries stay after the last one. A run that is silent for
	// longer, as in a tool call, loses its entries, and is polled by those who attach
	// afterwards. The default is 5 minutes.
	TTL time.Duration

	// MaxEntries is about the most entries that are kept of one run. Beyond it the oldest
	// are dropped, so those who attach afterwards poll. The default is 20,000, which is
	// over 8 minutes of unbroken typing.
	MaxEntries int

	// Timeout is how long Redis may take over one round trip, whatever the timeouts and
	// retries of the client are. A call waits for at most two. The default is 2 seconds.
	Timeout time.Duration
}

const (
	// shortPause and longPause bound the pause between one batch and the next.
	shortPause = 2 * time.Millisecond
	longPause  = 25 * time.Millisecond
	// maxIdlePause is the most that a follower of a silent run waits between its reads.
	maxIdlePause = 100 * time.Millisecond
	// pageSize is the most entries that one read returns.
	pageSize = 1000
)

// appendScript adds entries and sets the expiry in one step, so that a cut connection
// cannot leave a key that never expires. It is sent in full each time, because a server
// that has restarted knows no script by its hash.
const appendScript = `for i = 3, #ARGV do redis.call('XADD', KEYS[1], 'MAXLEN', '~', ARGV[2], '*', 'entry', ARGV[i]) end
return redis.call('PEXPIRE', KEYS[1], ARGV[1])`

// A Journal keeps each run's entries in a Redis stream. One serves all the clients of a
// process. However many runs it writes and follows, it sends their commands together, on
// three of the Redis client's connections at a time (for each node, in a cluster).
type Journal struct {
	options Options
	writes  *batcher
	catchUp *batcher // new followers' reads, so that a reload does not wait for a large batch
	reads   *batcher // followers' later reads
}

var _ aichat.Journal = (*Journal)(nil)

// New returns a journal that uses client. It does not connect, so a backend can start
// while Redis is down.
func New(client redis.UniversalClient, options Options) *Journal {
	options.Prefix = cmp.Or(options.Prefix, "aichat:run:")
	options.TTL = cmp.Or(max(options.TTL, 0), 5*time.Minute)
	options.MaxEntries = cmp.Or(max(options.MaxEntries, 0), 20_000)
	options.Timeout = cmp.Or(max(options.Timeout, 0), 2*time.Second)
	return &Journal{
		options: options,
		writes:  newBatcher(client, shortPause, longPause, options.Timeout),
		catchUp: newBatcher(client, shortPause, shortPause, options.Timeout),
		reads:   newBatcher(client, longPause, longPause, options.Timeout),
	}
}

// Append implements [aichat.Journal]. It returns once Redis has the entries.
func (j *Journal) Append(ctx context.Context, runID string, entries [][]byte) error {
	args := append(make([]any, 0, 2+len(entries)), j.options.TTL.Milliseconds(), j.options.MaxEntries)
	for _, entry := range entries {
		args = append(args, string(entry)) // a copy, since the command can outlast this call
	}
	err := j.writes.do(ctx, func(pipe redis.Pipeliner) redis.Cmder {
		return pipe.Eval(ctx, appendScript, []string{j.options.Prefix + runID}, args...)
	})
	if err != nil {
		return fmt.Errorf("redisjournal: append: %w", err)
	}
	return nil
}

// Follow implements [aichat.Journal]. When ctx ends, it stops without an error.
//
// It reads again and again in shared batches. A blocking read would hold a connection
// for each follower, and go-redis does not interrupt one when its context ends.
func (j *Journal) Follow(ctx context.Context, runID string) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		batcher, start, lastEntry := j.catchUp, "-", time.Now()
		for {
			page, err := readPage(ctx, batcher, j.options.Prefix+runID, start)
			if err != nil {
				if ctx.Err() == nil {
					yield(nil, fmt.Errorf("redisjournal: follow: %w", err))
				}
				return
			}
			for _, message := range page {
				entry, _ := message.Values["entry"].(string)
				if !yield([]byte(entry), nil) {
					return
				}
			}
			if len(page) < pageSize {
				batcher = j.reads
			}
			if len(page) > 0 {
				start, lastEntry = "("+page[len(page)-1].ID, time.Now()
			} else {
				backoff.Sleep(ctx, min(time.Since(lastEntry)/10, maxIdlePause))
			}
		}
	}
}

// readPage reads a stream from start, which is in the syntax of XRANGE.
func readPage(ctx context.Context, b *batcher, key, start string) ([]redis.XMessage, error) {
	var cmd *redis.XMessageSliceCmd
	err := b.do(ctx, func(pipe redis.Pipeliner) redis.Cmder {
		cmd = pipe.XRangeN(ctx, key, start, "+", pageSize)
		return cmd
	})
	if err != nil {
		return nil, err
	}
	return cmd.Val(), nil
}

// Close sends the entries that are waiting, and makes followers and later calls fail with
// [aichat.ErrClosed]. Call it after the clients that use the journal have shut down. It
// leaves the Redis client open, and always returns nil.
func (j *Journal) Close() error {
	all := []*batcher{j.writes, j.catchUp, j.reads}
	for _, b := range all {
		b.stop()
	}
	for _, b := range all {
		<-b.stopped
	}
	return nil
}

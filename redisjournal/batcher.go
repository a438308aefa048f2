package redisjournal

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/aichat/aichat"
)

// A batcher sends the commands of many goroutines in one pipeline. After each pipeline it
// pauses, so that the next one fills. The pause is twice as long as the pipeline took,
// within bounds, so batches are prompt under a light load and large under a heavy one.
type batcher struct {
	client             redis.UniversalClient
	minPause, maxPause time.Duration
	timeout            time.Duration
	stopped            chan struct{} // closed when the last batch has been sent

	mu       sync.Mutex
	open     *batch      // takes new commands; nil if there are none
	queue    chan *batch // holds open, until the sender takes it
	stopping bool
}

type batch struct {
	pipe redis.Pipeliner
	done chan struct{}
	err  error // set if the batch timed out, in which case its commands must not be read
}

func newBatcher(client redis.UniversalClient, minPause, maxPause, timeout time.Duration) *batcher {
	b := &batcher{
		client: client, minPause: minPause, maxPause: maxPause, timeout: timeout,
		stopped: make(chan struct{}), queue: make(chan *batch, 1),
	}
	go b.sendAll()
	return b
}

// do lets add put a command in the next batch, and waits for its result. The caller may
// read the command only if do returns nil.
func (b *batcher) do(ctx context.Context, add func(redis.Pipeliner) redis.Cmder) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	b.mu.Lock()
	if b.stopping {
		b.mu.Unlock()
		return aichat.ErrClosed
	}
	if b.open == nil {
		b.open = &batch{pipe: b.client.Pipeline(), done: make(chan struct{})}
		b.queue <- b.open
	}
	batch := b.open
	cmd := add(batch.pipe)
	b.mu.Unlock()

	select {
	case <-batch.done:
	case <-ctx.Done():
		return ctx.Err()
	}
	if batch.err != nil {
		return batch.err
	}
	return cmd.Err()
}

func (b *batcher) sendAll() {
	defer close(b.stopped)
	for batch := range b.queue {
		b.mu.Lock()
		b.open = nil
		b.mu.Unlock()
		began := time.Now()
		batch.err = b.send(batch.pipe)
		close(batch.done)
		time.Sleep(min(max(2*time.Since(began), b.minPause), b.maxPause))
	}
}

// send gives up after the timeout. It cannot leave that to go-redis, which by default
// ignores a context's deadline while it reads and writes. An abandoned pipeline lasts until
// the client's own ReadTimeout, and the size of the client's pool bounds their number.
func (b *batcher) send(pipe redis.Pipeliner) error {
	ctx, cancel := context.WithTimeout(context.Background(), b.timeout)
	defer cancel()
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = pipe.Exec(ctx) // each command gets its own error
	}()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("no reply from Redis within %v: %w", b.timeout, ctx.Err())
	}
}

// stop refuses new commands. Those that are waiting are still sent.
func (b *batcher) stop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.stopping {
		b.stopping = true
		close(b.queue)
	}
}

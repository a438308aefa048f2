package tcp

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/retry"
)

// maxQueued limits the requests that are waiting to be written.
const maxQueued = 64 << 20

var errQueueFull = fmt.Errorf("over %d MiB of requests are waiting for the connection", maxQueued>>20)

// maxPooledBatch is the largest write buffer that is used again.
const maxPooledBatch = 128 << 10

var batches = sync.Pool{New: func() any { return new(jx.Writer) }}

// A wire is what a session writes to: our own socket, or the program's connection.
type wire interface {
	// write is called by one goroutine at a time. An error fails the call of the first frame,
	// so a wire that takes batches deals with its own. If mayBlock is false, the frames are no
	// larger than the session's inlineSize, and the server has read all earlier ones.
	write(frames []byte, mayBlock bool) error
	// close must not block.
	close()
}

// A session is the connection from when it comes up until it goes down. Conn.mu guards its fields.
type session struct {
	wire       wire
	inlineSize int // the largest write that cannot block once the server has read everything
	batchSize  int // frames are joined into one write until they reach this size
	// onDown, if it is set, is called once when the session stops taking requests.
	onDown func(cause error)

	queue       []*call // their frames are not written yet
	queuedBytes int
	flushing    bool
	written     uint64 // the number of frames
	answered    uint64 // the position of the latest frame that the server has shown it has read

	err          error       // why it takes no more requests
	down         atomic.Bool // err is set; the reader checks this without the lock
	awaitedCalls int         // once retired: the calls for whose replies it is kept open
}

// enqueue adds a frame for the call to the session's queue. The caller holds the lock.
//
// When the write cannot block, the caller does it, which saves a switch of goroutines.
// Otherwise a goroutine does, and joins all that is waiting by then into one write.
func (c *Conn) enqueue(s *session, call *call) {
	call.queued = true
	s.queue = append(s.queue, call)
	s.queuedBytes += call.size()
	if s.flushing {
		return
	}
	s.flushing = true
	if s.answered == s.written && s.queuedBytes <= s.inlineSize {
		c.writeBatch(s, false)
	}
	s.flushing = len(s.queue) > 0
	if s.flushing {
		go c.flush(s)
	}
}

func (s *session) dequeue(call *call) {
	i := slices.Index(s.queue, call)
	s.queue = slices.Delete(s.queue, i, i+1)
	s.queuedBytes -= call.size()
	call.queued = false
}

func (c *Conn) flush(s *session) {
	for more := true; more; {
		runtime.Gosched() // lets the callers that are ready to run join this write
		c.mu.Lock()
		c.writeBatch(s, true)
		more = len(s.queue) > 0
		s.flushing = more
		c.mu.Unlock()
	}
}

// writeBatch writes from the head of the queue. It is called with the lock held, and lets go of
// the lock while it writes.
func (c *Conn) writeBatch(s *session, mayBlock bool) {
	if len(s.queue) == 0 {
		return
	}
	batch := batches.Get().(*jx.Writer)
	batch.Reset()
	now, first, n := time.Now(), s.queue[0], 0
	for ; n < len(s.queue) && len(batch.Buf) < s.batchSize; n++ {
		call := s.queue[n]
		s.written++
		s.queuedBytes -= call.size()
		call.queued, call.sent, call.sentAt, call.position = false, true, now, s.written
		call.frames = call.frames%maxFrameNumber + 1
		if call.original == 0 {
			call.original, call.originalAt = call.frames, now
		}
		c.encodeFrame(batch, call)
	}
	s.queue = slices.Delete(s.queue, 0, n)

	c.mu.Unlock()
	err := s.wire.write(batch.Buf, mayBlock)
	if cap(batch.Buf) <= maxPooledBatch {
		batches.Put(batch)
	}
	c.mu.Lock()
	if err != nil && first.session == s {
		first.original = 0
		c.endAttempt(first, retry.Outcome{Err: connectionLost(err)})
	}
}

// retireSession stops sending over a session that seems dead, but may only be slow: a server
// that handles requests in order answers no ping during a long command.
//
// New calls go to the next session, and so do those that are safe to repeat. The session stays
// open for as long as a call that was written to it could still use its reply.
func (c *Conn) retireSession(s *session, cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.takeDown(s, cause) {
		return
	}
	for _, call := range c.calls {
		if call.session != s {
			continue
		}
		if call.sent {
			call.retired = append(call.retired, s)
			s.awaitedCalls++
		}
		if !call.sent || call.kind == retry.Poll || call.copies < call.copiesLeft {
			c.endAttempt(call, retry.Outcome{Err: s.err})
		}
	}
	if s.awaitedCalls == 0 {
		s.wire.close()
	}
}

// endSession closes a session, and ends the attempts that are on it.
func (c *Conn) endSession(s *session, cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.takeDown(s, cause)
	for _, call := range c.calls {
		if call.session == s {
			call.original, call.refusal = 0, nil
			c.endAttempt(call, retry.Outcome{Err: s.err})
		}
	}
	s.wire.close()
}

// takeDown stops a session from taking requests, and reports whether it was still taking them.
// The caller holds the lock.
func (c *Conn) takeDown(s *session, cause error) bool {
	if s.err != nil {
		return false
	}
	s.err = connectionLost(cause)
	s.down.Store(true)
	for _, call := range s.queue {
		call.queued = false
	}
	s.queue, s.queuedBytes = nil, 0
	if c.session.CompareAndSwap(s, nil) {
		c.trouble = s.err
	}
	if s.onDown != nil {
		go s.onDown(s.err)
	}
	return true
}

func connectionLost(cause error) error {
	if errors.Is(cause, aichat.ErrClosed) {
		return cause
	}
	return fmt.Errorf("connection lost: %w", cause)
}

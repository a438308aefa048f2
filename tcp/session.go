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
	// pinged is set from when a ping is sent on our own socket until any bytes come. A second
	// ping would learn nothing meanwhile, and would add to the work of a server that is behind.
	pinged   atomic.Bool
	pingedAt time.Time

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
		if call.original.session == nil {
			call.original = sentFrame{s, call.frames, now}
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
		first.original = sentFrame{}
		c.endAttempt(first, retry.Outcome{Err: connectionLost(err)})
	}
}

// retireSession stops sending over a session that seems dead, but may only be slow: a server
// that handles requests in order answers no ping during a long command.
//
// New calls go to the next session. Those that were written to this one wait for
// repeatStranded, and it stays open for as long as they could still use a reply.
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
		} else {
			c.endAttempt(call, retry.Outcome{Err: s.err})
		}
	}
	if s.awaitedCalls == 0 {
		s.wire.close()
	}
}

// isStranded reports whether the call waits on a retired session, and is safe to repeat.
func (call *call) isStranded() bool {
	return call.session != nil && call.session.err != nil && (call.kind == retry.Poll || call.copies < call.copiesLeft)
}

// repeatStranded moves the stranded calls to the next session, once that has answered a ping.
// Until then the server may only be behind, and repeating them would add to its queue.
func (c *Conn) repeatStranded() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, call := range c.calls {
		if call.isStranded() {
			c.endAttempt(call, retry.Outcome{Err: call.session.err})
		}
	}
}

// hasStranded reports whether any call waits for repeatStranded.
func (c *Conn) hasStranded() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, call := range c.calls {
		if call.isStranded() {
			return true
		}
	}
	return false
}

// endSession closes a session, and ends the attempts that are on it.
func (c *Conn) endSession(s *session, cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.takeDown(s, cause)
	for _, call := range c.calls {
		refusal := call.refusal
		if call.original.session == s { // its reply can no longer come
			call.original, call.refusal = sentFrame{}, nil
		}
		switch {
		case call.session == s:
			c.endAttempt(call, retry.Outcome{Err: s.err})
		case refusal != nil && call.refusal == nil:
			c.endAttempt(call, retry.Outcome{Reply: refusal})
		case call.sent && call.original.session == nil:
			call.original = sentFrame{call.session, call.frames, call.sentAt}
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

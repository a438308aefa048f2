package tcp

import (
	"errors"
	"fmt"
	"net"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/retry"
)

const (
	// maxInline is a write that an empty socket buffer takes without blocking.
	maxInline = 4 << 10
	// maxBatch is the size at which waiting frames stop being joined.
	maxBatch = 64 << 10
	// maxQueued bounds the requests that wait to be written.
	maxQueued = 64 << 20
)

var errQueueFull = fmt.Errorf("over %d MiB of requests are waiting for the connection", maxQueued>>20)

var batches = sync.Pool{New: func() any { return new(jx.Writer) }}

// A session is one socket and the attempts on it. Nothing carries over to the
// next, so what an old connection delivers late finds no one.
type session struct {
	socket       net.Conn
	stream       net.Conn // the socket, or TLS over it
	buffered     bool     // the socket is the kernel's, so it has room for maxInline
	writeTimeout time.Duration
	err          atomic.Pointer[error] // set once, under mu

	mu       sync.Mutex
	pending  map[uint64]*attempt
	queue    []*attempt // not yet written
	queued   int        // their size
	flushing bool
	written  uint64 // frames
	answered uint64 // the latest frame that the server has shown it has read
	alarm    retry.Alarm
}

func newSession(socket, stream net.Conn, writeTimeout time.Duration) *session {
	_, buffered := socket.(*net.TCPConn)
	s := &session{socket: socket, stream: stream, buffered: buffered, writeTimeout: writeTimeout, pending: map[uint64]*attempt{}}
	s.alarm.Sweep = s.sweep
	return s
}

// send queues an attempt and never blocks.
//
// When the server has read all that went before, the write cannot block either,
// and the caller does it, which saves a hand-off. Otherwise a goroutine does,
// joining all that is waiting by then into one write.
func (s *session) send(a *attempt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.failure(); err != nil {
		s.finish(a, lost(err))
		return
	}
	if s.queued > maxQueued {
		s.finish(a, retry.Outcome{Err: errQueueFull, Final: true})
		return
	}
	if a.done != nil {
		s.pending[a.id] = a
		s.alarm.Set(a.overdueAt)
	}
	s.queue, s.queued = append(s.queue, a), s.queued+a.size()
	if s.flushing {
		return
	}
	s.flushing = true
	if s.buffered && s.answered == s.written && s.queued <= maxInline {
		s.writeBatch()
	}
	if s.flushing = len(s.queue) > 0; s.flushing {
		go s.flush()
	}
}

// lost is the outcome of an attempt whose session has ended.
func lost(err error) retry.Outcome {
	return retry.Outcome{Err: err, Final: errors.Is(err, aichat.ErrClosed)}
}

func (s *session) flush() {
	for more := true; more; {
		runtime.Gosched() // callers that are ready to run join this write
		// A deadline fails only on a closed socket, which the write reports.
		_ = s.stream.SetWriteDeadline(time.Now().Add(s.writeTimeout))
		s.mu.Lock()
		s.writeBatch()
		if more = len(s.queue) > 0; !more {
			_ = s.stream.SetWriteDeadline(time.Time{})
			s.flushing = false
		}
		s.mu.Unlock()
	}
}

// writeBatch writes from the head of the queue. It is called with the lock
// held, and lets go of it while it writes.
func (s *session) writeBatch() {
	batch := batches.Get().(*jx.Writer)
	n := 0
	for batch.Reset(); n < len(s.queue) && len(batch.Buf) < maxBatch; n++ {
		a := s.queue[n]
		a.writeFrame(batch)
		s.written++
		a.place, s.queued = s.written, s.queued-a.size()
	}
	s.queue = slices.Delete(s.queue, 0, n)
	s.mu.Unlock()
	defer s.mu.Lock()

	if n > 0 {
		if _, err := s.stream.Write(batch.Buf); err != nil {
			s.kill(err)
		}
	}
	if cap(batch.Buf) <= 2*maxBatch {
		batches.Put(batch)
	}
}

// answer passes a reply to the attempt that waits for it, if one still does.
func (s *session) answer(id uint64, reply aichat.Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a := s.pending[id]; a != nil {
		s.answered, a.reply = max(s.answered, a.place), reply
		s.finish(a, retry.Outcome{Reply: &a.reply})
	}
}

// reject fails the attempt whose reply came but cannot be read.
func (s *session) reject(id uint64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a := s.pending[id]; a != nil {
		s.finish(a, retry.Outcome{Err: err, Final: true})
	}
}

// withdraw ends an attempt unless it has ended. One that is still queued is
// never written, so a caller who was told "not sent" can believe it.
func (s *session) withdraw(a *attempt, o retry.Outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pending[a.id] == a {
		s.finish(a, o)
	}
}

// sweep ends the attempts whose replies are overdue.
func (s *session) sweep() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.alarm.Clear()
	now := time.Now()
	for _, a := range s.pending {
		if s.alarm.Overdue(a.overdueAt, now) {
			s.finish(a, retry.Overdue)
		}
	}
}

func (s *session) finish(a *attempt, o retry.Outcome) {
	if o.Sent = a.place > 0; !o.Sent {
		if i := slices.Index(s.queue, a); i >= 0 {
			s.queue, s.queued = slices.Delete(s.queue, i, i+1), s.queued-a.size()
		}
	}
	if a.done != nil {
		delete(s.pending, a.id)
		a.outcome = o
		close(a.done)
	}
}

// kill closes the socket and fails every attempt. The first cause stands.
func (s *session) kill(cause error) {
	if !errors.Is(cause, aichat.ErrClosed) {
		cause = fmt.Errorf("connection lost: %w", cause)
	}
	s.mu.Lock()
	if s.err.CompareAndSwap(nil, &cause) {
		s.queue, s.queued = nil, 0
		s.alarm.Clear()
		for _, a := range s.pending {
			s.finish(a, lost(cause))
		}
	}
	s.mu.Unlock()
	s.socket.Close() // closing the TLS layer instead would write, and could block
}

// failure returns why the session has ended, or nil.
func (s *session) failure() error {
	if err := s.err.Load(); err != nil {
		return *err
	}
	return nil
}

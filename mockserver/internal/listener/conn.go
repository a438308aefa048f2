package listener

import (
	"encoding/json"
	"net"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"

	"github.com/aichat/aichat/internal/frame"
	"github.com/aichat/aichat/mockserver/internal/fault"
	"github.com/aichat/aichat/mockserver/internal/module"
	"github.com/aichat/aichat/mockserver/internal/throttle"
)

// flushTimeout is how long a connection that is being cut may take to send what
// was queued before the cut.
const flushTimeout = 5 * time.Second

// A Conn is one accepted connection. On TCP and WebSocket connections, writes
// join a queue that one goroutine sends in batches, so that the module never
// waits for a client.
type Conn struct {
	*throttle.Conn
	group *Group

	// These are guarded by the registry's lock. A subscriber's transport no longer changes.
	transport     string                    // empty for an HTTP connection that is new, or in use for control
	tokens        map[string]bool           // the valid ones that it has presented
	subscriptions map[module.Owner][]string // whose events it gets, and by which tokens
	firstOwner    module.Owner

	socket   *websocket.Conn // set before it is subscribed
	socketMu sync.Mutex      // gorilla takes one writer at a time
	control  atomic.Bool     // its latest HTTP request was for the control API
	muted    atomic.Bool     // gets no events

	mu      sync.Mutex
	changed sync.Cond
	queue   *[]byte // nil when empty
	silent  bool    // drops all that it reads and writes
	closing bool    // closes once the queue is sent
}

var queues = sync.Pool{New: func() any { return new([]byte) }}

// startWriter starts the goroutine that sends what is queued.
func (c *Conn) startWriter() {
	c.group.tasks.Go(func() {
		defer c.Close()
		for batch := c.nextBatch(); batch != nil; batch = c.nextBatch() {
			if _, err := c.Conn.Write(*batch); err != nil {
				return
			}
			if cap(*batch) <= 1<<20 {
				*batch = (*batch)[:0]
				queues.Put(batch)
			}
		}
	})
}

// nextBatch waits for the next batch, and returns nil at the end.
func (c *Conn) nextBatch() (batch *[]byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.queue == nil && !c.closing {
		c.changed.Wait()
	}
	batch, c.queue = c.queue, nil
	c.changed.Broadcast()
	return batch
}

func (c *Conn) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	c.changed.Broadcast()
}

func (c *Conn) enqueue(data []byte, suffix string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.silent && !c.closing {
		if c.queue == nil {
			c.queue = queues.Get().(*[]byte)
			c.changed.Broadcast()
		}
		*c.queue = append(append(*c.queue, data...), suffix...)
	}
}

// Write is for net/http, and for gorilla, whose frames join the queue.
func (c *Conn) Write(data []byte) (int, error) {
	if c.socket == nil {
		return c.Conn.Write(data)
	}
	c.enqueue(data, "")
	return len(data), nil
}

// SetWriteDeadline does nothing, because gorilla's writes only join the queue.
func (c *Conn) SetWriteDeadline(time.Time) error { return nil }

// send queues one frame.
func (c *Conn) send(data []byte) {
	if c.socket == nil {
		c.enqueue(data, frame.Terminator)
		return
	}
	c.socketMu.Lock()
	defer c.socketMu.Unlock()
	_ = c.socket.WriteMessage(websocket.TextMessage, data) // fails only once the socket is closing
}

// sendOrDrop queues frames a number of times, except while the client is too far behind.
func (c *Conn) sendOrDrop(times int, frames ...json.RawMessage) {
	for i := range times * len(frames) {
		c.mu.Lock()
		full := c.full()
		c.mu.Unlock()
		if full {
			c.group.State().Dropped.Add(1)
		} else {
			c.send(frames[i%len(frames)])
		}
	}
}

func (c *Conn) cutOrSilence(e fault.Effect) {
	if e.Cut {
		c.closeAfterFlush()
	} else if e.Silence {
		c.update(func() { c.silent = true })
	}
}

func (c *Conn) full() bool { return c.queue != nil && len(*c.queue) >= c.group.BacklogBytes }

// ready waits until there is room for a reply, and reports whether the connection
// still takes requests.
func (c *Conn) ready() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.full() && !c.closing {
		c.changed.Wait()
	}
	return !c.silent && !c.closing
}

func (c *Conn) impaired() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.silent || c.muted.Load()
}

// closeAfterFlush closes a connection once what is queued has been sent.
func (c *Conn) closeAfterFlush() {
	_ = c.Conn.SetWriteDeadline(time.Now().Add(flushTimeout))
	c.update(func() { c.closing = true })
}

// Close discards the queue and closes the connection.
func (c *Conn) Close() error {
	c.update(func() { c.closing, c.queue = true, nil })
	c.group.remove(c)
	return c.Conn.Close()
}

func (c *Conn) speed() throttle.Link {
	if c.control.Load() {
		return throttle.Link{}
	}
	return *c.group.State().Link.Load()
}

// controlDetector notes whether each HTTP request is for the control API. It
// reads the request line beneath the throttle, so that control is never slowed.
type controlDetector struct {
	net.Conn
	control *atomic.Bool
}

var requestLine = regexp.MustCompile(`^[A-Z]{3,7} (/control/|/)`)

func (c controlDetector) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	if n > 0 && b[0] >= 'A' && b[0] <= 'Z' {
		if match := requestLine.FindSubmatch(b[:min(n, 20)]); match != nil {
			c.control.Store(len(match[1]) > 1)
		}
	}
	return n, err
}

func (c controlDetector) CloseWrite() error {
	if socket, ok := c.Conn.(*net.TCPConn); ok {
		return socket.CloseWrite()
	}
	return nil
}

// A connListener wraps each connection in a [Conn].
type connListener struct {
	net.Listener
	group  *Group
	closed atomic.Bool
}

func (l *connListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &Conn{group: l.group}
	c.Conn = throttle.NewConn(l.group.ctx, controlDetector{conn, &c.control}, c.speed, l.group.tasks)
	c.changed.L = &c.mu
	l.group.add(c)
	if l.closed.Load() { // it was registered after Stop closed the others
		c.Close()
		return nil, net.ErrClosed
	}
	return c, nil
}

func (l *connListener) Close() error {
	l.closed.Store(true)
	return l.Listener.Close()
}

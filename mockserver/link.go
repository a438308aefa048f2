package mockserver

import (
	"net"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"

	"github.com/aichat/aichat/internal/frame"
	"github.com/aichat/aichat/mockserver/internal/throttle"
)

// flushTimeout is how long a connection that is being cut may take over what
// was queued before the cut.
const flushTimeout = 5 * time.Second

// A link is one accepted connection. Once it streams, as TCP and WebSocket do,
// writes join a queue that one goroutine sends in batches, so the module never
// waits for a peer.
type link struct {
	*throttle.Conn
	server *Server

	// Guarded by the switchboard.
	transport Transport           // empty for an HTTP connection that is new, or in use for control
	tokens    map[string]struct{} // the good ones that it has presented
	heard     map[owner][]string  // whose events it gets, and by which tokens
	first     owner               // the first whose events it got

	socket   *websocket.Conn // set before it is subscribed
	socketMu sync.Mutex      // gorilla takes one writer at a time
	control  atomic.Bool     // its latest HTTP request was for the control API
	muted    atomic.Bool     // gets no events

	mu        sync.Mutex
	changed   sync.Cond
	queue     *[]byte // nil when empty
	streaming bool
	silent    bool // drops all that it reads and writes
	ending    bool // closes once the queue is sent
}

var queues = sync.Pool{New: func() any { return new([]byte) }}

// stream starts the link's writer.
func (l *link) stream() {
	l.update(func() { l.streaming = true })
	l.server.tasks.Go(func() {
		defer l.Close()
		for batch := l.take(); batch != nil; batch = l.take() {
			if _, err := l.Conn.Write(*batch); err != nil {
				return
			}
			if cap(*batch) <= 1<<20 {
				*batch = (*batch)[:0]
				queues.Put(batch)
			}
		}
	})
}

// take waits for the next batch, and returns nil at the end.
func (l *link) take() (batch *[]byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.queue == nil && !l.ending {
		l.changed.Wait()
	}
	batch, l.queue = l.queue, nil
	l.changed.Broadcast()
	return batch
}

func (l *link) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	l.changed.Broadcast()
}

// enqueue reports false if the link does not stream.
func (l *link) enqueue(data []byte, suffix string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.streaming && !l.silent && !l.ending {
		if l.queue == nil {
			l.queue = queues.Get().(*[]byte)
			l.changed.Broadcast()
		}
		*l.queue = append(append(*l.queue, data...), suffix...)
	}
	return l.streaming
}

// Write is for net/http, and for gorilla, whose frames join the queue.
func (l *link) Write(data []byte) (int, error) {
	if l.enqueue(data, "") {
		return len(data), nil
	}
	return l.Conn.Write(data)
}

// SetWriteDeadline ignores gorilla, whose writes do not wait.
func (l *link) SetWriteDeadline(time.Time) error { return nil }

// send queues one frame.
func (l *link) send(data []byte) {
	if l.socket == nil {
		l.enqueue(data, frame.Terminator)
		return
	}
	l.socketMu.Lock()
	defer l.socketMu.Unlock()
	_ = l.socket.WriteMessage(websocket.TextMessage, data) // fails only once the socket is closing
}

// offer queues a frame that may be lost, unless the peer is too far behind.
func (l *link) offer(data []byte) {
	l.mu.Lock()
	full := l.full()
	l.mu.Unlock()
	if full {
		l.server.links.dropped.Add(1)
		return
	}
	l.send(data)
}

func (l *link) full() bool {
	return l.queue != nil && len(*l.queue) >= l.server.options.Limits.BacklogBytes
}

// ready waits until there is room for a reply, and reports whether the link
// still takes requests.
func (l *link) ready() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.full() && !l.ending {
		l.changed.Wait()
	}
	return !l.silent && !l.ending
}

func (l *link) silence() { l.update(func() { l.silent = true }) }

func (l *link) impaired() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.silent || l.muted.Load()
}

// hangUp closes a streaming link once what is queued has been sent.
func (l *link) hangUp() {
	_ = l.Conn.SetWriteDeadline(time.Now().Add(flushTimeout))
	l.update(func() { l.ending = true })
}

// Close discards the queue and closes the link.
func (l *link) Close() error {
	l.update(func() { l.ending, l.queue = true, nil })
	l.server.links.remove(l)
	return l.Conn.Close()
}

func (l *link) speed() throttle.Link {
	if l.control.Load() {
		return throttle.Link{}
	}
	return *l.server.current.Load().link.Load()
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

// A linkListener makes a link of each connection.
type linkListener struct {
	net.Listener
	server *Server
	closed atomic.Bool
}

func (ll *linkListener) Accept() (net.Conn, error) {
	conn, err := ll.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l := &link{server: ll.server}
	l.Conn = throttle.NewConn(ll.server.ctx, controlDetector{conn, &l.control}, l.speed, &ll.server.tasks)
	l.changed.L = &l.mu
	ll.server.links.add(l)
	if ll.closed.Load() { // too late for the cut that follows Close
		l.Close()
		return nil, net.ErrClosed
	}
	return l, nil
}

func (ll *linkListener) Close() error {
	ll.closed.Store(true)
	return ll.Listener.Close()
}

// linkKey finds an HTTP request's link in its context.
type linkKey struct{}

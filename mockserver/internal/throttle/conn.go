// Package throttle makes a server slow. [Conn] gives a connection latency and a
// bandwidth, and [Queue] limits how many requests are served in a second. Both
// work on real time and under testing/synctest, and can be changed while in use.
package throttle

import (
	"bytes"
	"context"
	"io"
	"net"
	"sync"
	"time"

	"github.com/aichat/aichat/internal/backoff"
	"github.com/aichat/aichat/mockserver/internal/memnet"
)

// A Link describes each direction of a connection. Zero means no delay.
type Link struct {
	Latency        time.Duration
	BytesPerSecond int
}

// A Conn delays what is read from and written to a connection. Each direction
// uses the connection directly until it first finds the link slow. From then on
// it uses a pipe in memory, and a relay copies between the pipe and the connection.
type Conn struct {
	net.Conn
	link  func() Link
	tasks *sync.WaitGroup
	ctx   context.Context // ends when the connection is aborted
	abort context.CancelFunc

	mu           sync.Mutex
	in, out      net.Conn // our ends of the pipes; nil until they are needed
	readDeadline time.Time
	closed       bool
}

// NewConn wraps conn. The relays are counted in tasks, and end when ctx does.
func NewConn(ctx context.Context, conn net.Conn, link func() Link, tasks *sync.WaitGroup) *Conn {
	c := &Conn{Conn: conn, link: link, tasks: tasks}
	c.ctx, c.abort = context.WithCancel(ctx)
	return c
}

func (c *Conn) Read(b []byte) (int, error) {
	c.mu.Lock()
	in := c.in
	c.mu.Unlock()
	if in == nil {
		// The link is looked at after the read, because it may change during the wait.
		n, err := c.Conn.Read(b)
		if err != nil || c.link() == (Link{}) {
			return n, err
		}
		if in = c.startReading(bytes.Clone(b[:n])); in == nil {
			return 0, net.ErrClosed
		}
	}
	return in.Read(b)
}

// startReading relays first, and then the rest of what arrives. It returns nil
// if the connection is closed.
func (c *Conn) startReading(first []byte) net.Conn {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil
	}
	var far net.Conn
	c.in, far = memnet.Pipe("")
	_ = c.in.SetReadDeadline(c.readDeadline)
	_ = c.Conn.SetReadDeadline(time.Time{})
	c.relay(far, io.MultiReader(bytes.NewReader(first), c.Conn), func() { far.Close() })
	return c.in
}

func (c *Conn) Write(b []byte) (int, error) {
	c.mu.Lock()
	if c.out == nil && !c.closed && c.link() != (Link{}) {
		var far net.Conn
		c.out, far = memnet.Pipe("")
		context.AfterFunc(c.ctx, func() {
			far.Close()
			c.Conn.Close()
		})
		c.relay(c.Conn, far, c.abort)
	}
	out := c.out
	c.mu.Unlock()
	if out == nil {
		return c.Conn.Write(b)
	}
	return out.Write(b)
}

// SetReadDeadline applies to Read, and never to the relay.
func (c *Conn) SetReadDeadline(t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.readDeadline = t
	if c.in != nil {
		return c.in.SetReadDeadline(t)
	}
	return c.Conn.SetReadDeadline(t)
}

// SetDeadline sets both deadlines.
func (c *Conn) SetDeadline(t time.Time) error {
	_ = c.SetReadDeadline(t)
	return c.SetWriteDeadline(t)
}

// CloseWrite half-closes a TCP connection, unless a relay may still have data for it.
func (c *Conn) CloseWrite() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if socket, ok := c.Conn.(interface{ CloseWrite() error }); ok && c.out == nil {
		return socket.CloseWrite()
	}
	return nil
}

// Close closes the connection once what was written has arrived.
func (c *Conn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	if c.in != nil {
		c.in.Close()
	}
	if c.out != nil {
		return c.out.Close()
	}
	c.abort()
	return c.Conn.Close()
}

// Abort closes the connection at once, and loses what is on its way.
func (c *Conn) Abort() {
	c.Close()
	c.abort()
	c.Conn.Close()
}

// A packet is data on its way. The last packet of a relay has none.
type packet struct {
	data    []byte
	arrival time.Time
}

const (
	maxPacketBytes = 16 << 10
	maxPackets     = 512 // on their way in one direction
	// packetsPerSecond makes a large reply arrive steadily, and not in one piece.
	packetsPerSecond = 20
)

// relay copies from src to dst at the link's speed, and calls done when the end
// of src has arrived or dst has failed.
func (c *Conn) relay(dst io.Writer, src io.Reader, done func()) {
	packets := make(chan *packet, maxPackets)
	c.tasks.Go(func() {
		defer close(packets)
		c.transmit(packets, src)
	})
	c.tasks.Go(func() {
		defer done()
		for p := range packets {
			if !backoff.Sleep(c.ctx, time.Until(p.arrival)) || p.data == nil {
				return
			}
			if _, err := dst.Write(p.data); err != nil {
				return
			}
		}
	})
}

// transmit cuts src into packets, and spends on each the time that the bandwidth demands.
func (c *Conn) transmit(packets chan<- *packet, src io.Reader) {
	send := func(p *packet) bool {
		select {
		case packets <- p:
			return true
		case <-c.ctx.Done():
			return false
		}
	}
	buffer := make([]byte, maxPacketBytes)
	for {
		n, err := src.Read(buffer)
		sent := time.Now()
		for rest := bytes.Clone(buffer[:n]); len(rest) > 0; {
			link, size := c.link(), len(rest)
			if rate := link.BytesPerSecond; rate > 0 {
				size = min(size, max(1, rate/packetsPerSecond))
				sent = sent.Add(time.Duration(size) * time.Second / time.Duration(rate))
			}
			if !backoff.Sleep(c.ctx, time.Until(sent)) || !send(&packet{rest[:size], sent.Add(link.Latency)}) {
				return
			}
			rest = rest[size:]
		}
		if err != nil {
			send(&packet{arrival: sent.Add(c.link().Latency)})
			return
		}
	}
}

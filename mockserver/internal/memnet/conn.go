package memnet

import (
	"bytes"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

// bufferSize is how much may be written before the peer reads.
const bufferSize = 256 << 10

// A pipe is one direction of a connection.
type pipe struct {
	mu                          sync.Mutex
	data                        bytes.Buffer
	readerGone, writerGone      bool
	readDeadline, writeDeadline time.Time
	changed                     sync.Cond
	// writing is held during a write, so that writes do not interleave. It is not a
	// mutex, because testing/synctest does not count a wait for one as idle.
	writing chan struct{}
}

func newPipe() *pipe {
	p := &pipe{writing: make(chan struct{}, 1)}
	p.changed.L = &p.mu
	return p
}

func (p *pipe) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.changed.Broadcast()
}

// wait gives up the lock until the pipe changes or the deadline passes.
func (p *pipe) wait(deadline time.Time) {
	if !deadline.IsZero() {
		wakeUp := time.AfterFunc(time.Until(deadline), func() { p.update(func() {}) })
		defer wakeUp.Stop()
	}
	p.changed.Wait()
}

func passed(deadline time.Time) bool { return !deadline.IsZero() && !time.Now().Before(deadline) }

type conn struct {
	in, out *pipe
	addr    string
}

func (c *conn) Read(b []byte) (int, error) {
	p := c.in
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		switch {
		case p.readerGone:
			return 0, opError("read", c.addr, net.ErrClosed)
		case passed(p.readDeadline):
			return 0, opError("read", c.addr, os.ErrDeadlineExceeded)
		case p.data.Len() > 0 || len(b) == 0:
			p.changed.Broadcast()
			return p.data.Read(b)
		case p.writerGone:
			return 0, io.EOF
		}
		p.wait(p.readDeadline)
	}
}

func (c *conn) Write(b []byte) (n int, err error) {
	p := c.out
	p.writing <- struct{}{}
	defer func() { <-p.writing }()
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		switch {
		case p.writerGone:
			return n, opError("write", c.addr, net.ErrClosed)
		case passed(p.writeDeadline):
			return n, opError("write", c.addr, os.ErrDeadlineExceeded)
		case p.readerGone:
			return n, opError("write", c.addr, syscall.EPIPE)
		}
		if part := min(len(b)-n, bufferSize-p.data.Len()); part > 0 {
			p.data.Write(b[n : n+part])
			n += part
			p.changed.Broadcast()
		}
		if n == len(b) {
			return n, nil
		}
		p.wait(p.writeDeadline)
	}
}

// Close lets the peer read what was written before it.
func (c *conn) Close() error {
	c.in.update(func() { c.in.readerGone, c.in.data = true, bytes.Buffer{} })
	c.out.update(func() { c.out.writerGone = true })
	return nil
}

func (c *conn) LocalAddr() net.Addr  { return address(c.addr) }
func (c *conn) RemoteAddr() net.Addr { return address(c.addr) }

func (c *conn) SetDeadline(t time.Time) error {
	_ = c.SetReadDeadline(t)
	return c.SetWriteDeadline(t)
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.in.update(func() { c.in.readDeadline = t })
	return nil
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	c.out.update(func() { c.out.writeDeadline = t })
	return nil
}

// Pipe returns the two ends of a connection that reports addr as its address.
func Pipe(addr string) (net.Conn, net.Conn) {
	up, down := newPipe(), newPipe()
	return &conn{up, down, addr}, &conn{down, up, addr}
}

package tcp

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/aichat/aichat/internal/frame"
	"github.com/aichat/aichat/internal/link"
)

// A socket is the wire of a session that we opened.
type socket struct {
	conn    *Conn
	session *session
	raw     net.Conn
	stream  net.Conn // raw, or TLS over it
}

// write reports a failure by retiring the session, because replies to earlier frames may still come.
func (s *socket) write(frames []byte, mayBlock bool) error {
	if mayBlock {
		// Setting a deadline fails only on a closed socket, which the write then reports.
		_ = s.stream.SetWriteDeadline(time.Now().Add(s.conn.link.Keepalive.Timeout))
		defer s.stream.SetWriteDeadline(time.Time{}) //nolint:errcheck // likewise
	}
	if _, err := s.stream.Write(frames); err != nil {
		s.conn.retireSession(s.session, err)
	}
	return nil
}

// close skips our TLS layer, whose Close would write. The socket that Options.Dial made may block too.
func (s *socket) close() { go s.raw.Close() }

// read handles the socket's frames until it fails.
func (s *socket) read() {
	c := s.conn
	watchdog := c.link.Watch(s.ping, func(err error) { c.retireSession(s.session, err) })
	defer watchdog.Stop()

	var f frame.Frame
	splitter := frame.Splitter{
		Limit: c.options.MaxFrameSize,
		Progress: func() {
			watchdog.Heard()
			if s.session.pinged.Swap(false) && !s.session.down.Load() {
				c.repeatStranded()
			}
		},
		Frame:   func(data []byte) { c.receive(s.session, &f, data) },
		Drained: f.Release,
		Oversized: func(edge []byte, head bool) {
			if head {
				c.link.Skip("is too large")
			}
			c.failCallForBadFrame(edge, c.errTooLarge())
		},
	}
	err := splitter.Run(s.stream)
	if errors.Is(err, io.EOF) {
		err = errors.New("the server closed it")
	}
	c.endSession(s.session, err)
}

// ping asks a silent server for a sign of life. A refusal is one too, so if the token source
// fails, the ping goes without a token.
func (s *socket) ping() {
	c := s.conn
	ctx, cancel := context.WithTimeout(c.self.ctx, c.link.Keepalive.Timeout/2)
	defer cancel()
	token, _ := link.Token(ctx, c.self.token)
	s.sendPing(token)
}

// sendPing sends a ping whose reply nobody waits for, unless a recent one is still unanswered.
func (s *socket) sendPing(token string) {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	recent := s.session.pinged.Load() && time.Since(s.session.pingedAt) < c.link.Keepalive.PingAfter
	if s.session.err == nil && !recent {
		s.session.notePing()
		c.enqueue(s.session, &call{id: c.lastID.Add(1), command: pingCommand, token: token, data: link.WithLogin([]byte("{}"), c.self.login)})
	}
}

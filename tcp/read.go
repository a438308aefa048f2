package tcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/frame"
	"github.com/aichat/aichat/internal/link"
)

var errHungUp = errors.New("the server closed it")

// serve reads a session's frames until it ends, and returns why it did.
func (c *Conn) serve(s *session) error {
	if c.ctx.Err() != nil { // Close may have come too early to find s
		s.kill(aichat.ErrClosed)
	}
	watchdog := c.link.Watch(func() { c.probe(s) }, s.kill)
	defer watchdog.Stop()

	var f frame.Frame
	splitter := frame.Splitter{
		Limit:    c.options.MaxFrameSize,
		Progress: watchdog.Heard,
		Frame: func(data []byte) {
			switch c.link.Sort(&f, data) {
			case frame.Reply:
				if id, ok := parseExtID(f.ExtID); ok {
					s.answer(id, aichat.Reply{Status: f.Status, Data: bytes.Clone(f.Data)})
				}
			case frame.Authorization:
				c.link.PassOn(data)
			case frame.Malformed:
				blame(s, data, "it is not valid JSON, or is nested too deep")
			}
		},
		Drained: f.Release,
		Oversized: func(edge []byte, head bool) {
			if head {
				c.link.Skip("is too large")
			}
			blame(s, edge, fmt.Sprintf("it is over the limit of %d bytes", c.options.MaxFrameSize))
		},
	}
	err := splitter.Run(s.stream)
	if errors.Is(err, io.EOF) {
		err = errHungUp
	}
	s.kill(err)
	return s.failure()
}

// probe pings a silent server. With no token to be had, a refusal will do.
func (c *Conn) probe(s *session) {
	ctx, cancel := context.WithTimeout(c.ctx, c.link.Keepalive.Timeout/2)
	defer cancel()
	token, _ := link.Token(ctx, c.options.Token)
	s.send(c.ping(token))
}

// blame looks in a frame that cannot be parsed for the call that it answers,
// so that the call fails now and not at its deadline.
func blame(s *session, data []byte, why string) {
	_, rest, _ := bytes.Cut(data, []byte(`"extID"`))
	rest = bytes.TrimLeft(rest, " \t\r\n:\"")
	if id, ok := parseExtID(rest[:min(len(rest), extIDLength)]); ok {
		s.reject(id, fmt.Errorf("%w: %s", aichat.ErrUnexpectedReply, why))
	}
}

package mockserver

import (
	"bytes"
	"errors"
	"net"
	"regexp"
	"sync"
	"time"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/frame"
	"github.com/aichat/aichat/mockserver/internal/throttle"
)

func (s *Server) serveTCP(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // such as too many open files
			throttle.Sleep(s.ctx, 10*time.Millisecond)
		default:
			s.tasks.Go(func() { s.readTCP(conn.(*link)) })
		}
	}
}

// extIDMember finds the id in a frame that cannot be read whole.
var extIDMember = regexp.MustCompile(`"extID"\s*:\s*("[\w.:+/=-]*")`)

func (s *Server) readTCP(l *link) {
	s.links.claim(l, TCP)
	l.stream()
	defer l.hangUp()
	var unanswered sync.WaitGroup // a client that has closed only its sending side still gets its replies
	defer unanswered.Wait()

	refuse := func(edge []byte, err error) (answered bool) {
		match := extIDMember.FindSubmatch(edge)
		if match != nil && l.ready() {
			l.send(replyFrame(match[1], errorReply(err)))
		}
		return match != nil
	}
	answered := false
	splitter := frame.Splitter{
		Limit: s.options.Limits.RequestBytes,
		Frame: func(data []byte) {
			request, err := readEnvelope(data)
			switch {
			case !l.ready():
				s.current.Load().offered.Add(1)
			case err == nil:
				extID := bytes.Clone(request.extID)
				unanswered.Add(1)
				s.receive(incoming{l, TCP, request.token, request.command, request.data, nil}, func(x *exchange) {
					defer unanswered.Done()
					s.answerTCP(l, extID, x)
				})
			case !refuse(data, err):
				l.send(replyFrame(nil, errorReply(err)))
			}
		},
		Oversized: func(edge []byte, head bool) {
			if head || !answered {
				answered = refuse(edge, tooLarge(s.options.Limits.RequestBytes))
			}
			if !head && !answered {
				l.send(replyFrame(nil, errorReply(tooLarge(s.options.Limits.RequestBytes))))
			}
		},
	}
	_ = splitter.Run(l) // until the connection ends
}

// An envelope is a request on TCP. Its bytes are lent from the frame.
type envelope struct {
	command, token string
	extID, data    []byte // JSON
}

func readEnvelope(data []byte) (e envelope, err error) {
	if err := checkDepth(data, maxDepth+1); err != nil {
		return e, err
	}
	d := jx.DecodeBytes(data)
	err = d.ObjBytes(func(d *jx.Decoder, key []byte) (err error) {
		switch string(key) {
		case "command":
			e.command, err = d.Str()
		case "__token":
			e.token, err = d.Str()
		case "extID":
			e.extID, err = d.Raw()
		case "data":
			e.data, err = d.Raw()
		default:
			err = d.Skip()
		}
		return err
	})
	switch {
	case err != nil || d.Next() != jx.Invalid:
		return e, invalid(`a frame must be one JSON object, whose "command" and "__token" are strings`)
	case e.command == "":
		return e, invalid(`missing field "command"`)
	}
	return e, nil
}

func (s *Server) answerTCP(l *link, extID []byte, x *exchange) {
	data := replyFrame(extID, x.reply)
	finish := func() {
		for range x.noise {
			l.offer(quote)
		}
		switch {
		case x.cut:
			l.hangUp()
		case x.silence:
			l.silence()
		case !x.drop:
			l.send(data)
		}
	}
	if !x.late {
		finish()
		s.release(x) // after the reply, which is to come before the run's events
		return
	}
	s.release(x)
	s.tasks.Go(func() {
		x.await(nil)
		finish()
	})
}

func replyFrame(extID []byte, reply aichat.Reply) []byte {
	var e jx.Encoder
	e.Grow(len(extID) + len(reply.Data) + 40)
	e.ObjStart()
	if extID != nil {
		e.FieldStart("extID")
		e.Raw(extID)
	}
	e.FieldStart("status")
	e.Int(reply.Status)
	if len(reply.Data) > 0 {
		e.FieldStart("data")
		e.Raw(reply.Data)
	}
	e.ObjEnd()
	return e.Bytes()
}

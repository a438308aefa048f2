package listener

import (
	"bytes"
	"encoding/json"
	"errors"
	"net"
	"regexp"
	"sync"
	"time"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/backoff"
	"github.com/aichat/aichat/internal/frame"
	"github.com/aichat/aichat/internal/schema"
	"github.com/aichat/aichat/mockserver/internal/module"
)

func (g *Group) serveTCP(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // such as too many open files
			backoff.Sleep(g.ctx, 10*time.Millisecond)
		default:
			g.tasks.Go(func() { g.readTCP(conn.(*Conn)) })
		}
	}
}

// extIDMember finds the id in a frame that cannot be read whole.
var extIDMember = regexp.MustCompile(`"extID"\s*:\s*("[\w.:+/=-]*")`)

func (g *Group) readTCP(c *Conn) {
	g.setTransport(c, TCP)
	c.startWriter()
	defer c.closeAfterFlush()
	var unanswered sync.WaitGroup // a client that has closed only its sending side still gets its replies
	defer unanswered.Wait()

	// refuse answers a frame that cannot be read, if its extID can be found in a part of it.
	refuse := func(part []byte, err error) (answered bool) {
		match := extIDMember.FindSubmatch(part)
		if match != nil && c.ready() {
			c.send(replyFrame(match[1], module.ErrorReply(err)))
		}
		return match != nil
	}
	answered := false // the oversized frame that is being read has been refused already
	splitter := frame.Splitter{
		Limit: g.RequestBytes,
		Frame: func(data []byte) {
			request, err := readEnvelope(data)
			switch {
			case !c.ready():
				g.State().Offered.Add(1)
			case err == nil:
				extID := bytes.Clone(request.extID)
				unanswered.Add(1)
				g.Serve(Request{request.Request, c, TCP}, func(r *Response) {
					defer unanswered.Done()
					g.answerTCP(c, extID, r)
				})
			case !refuse(data, err):
				c.send(replyFrame(nil, module.ErrorReply(err)))
			}
		},
		Oversized: func(edge []byte, head bool) {
			if head || !answered {
				answered = refuse(edge, module.TooLarge(g.RequestBytes))
			}
			if !head && !answered {
				c.send(replyFrame(nil, module.ErrorReply(module.TooLarge(g.RequestBytes))))
			}
		},
	}
	_ = splitter.Run(c) // until the connection ends
}

// An envelope is a request on TCP. Its byte slices point into the frame.
type envelope struct {
	module.Request
	extID []byte // JSON
}

func readEnvelope(data []byte) (e envelope, err error) {
	if err := module.CheckDepth(data, module.MaxDepth+1); err != nil {
		return e, err
	}
	d := jx.DecodeBytes(data)
	err = d.ObjBytes(func(d *jx.Decoder, key []byte) (err error) {
		switch string(key) {
		case "command":
			e.Command, err = d.Str()
		case "__token":
			e.Token, err = d.Str()
		case "extID":
			e.extID, err = d.Raw()
		case "data":
			e.Data, err = d.Raw()
		default:
			err = d.Skip()
		}
		return err
	})
	switch {
	case err != nil || d.Next() != jx.Invalid:
		return e, errors.New(`a frame must be one JSON object, whose "command" and "__token" are strings`)
	case e.Command == "":
		return e, errors.New(`missing field "command"`)
	}
	return e, nil
}

func (g *Group) answerTCP(c *Conn, extID []byte, r *Response) {
	finish := func() {
		c.sendOrDrop(r.Noise, quote)
		c.cutOrSilence(r.Effect)
		if !r.Drop {
			c.send(replyFrame(extID, r.Reply))
		}
	}
	if !r.Late {
		finish()
		g.startRun(r) // after the reply, which must come before the run's events
		return
	}
	g.startRun(r)
	g.tasks.Go(func() {
		r.wait(nil)
		finish()
	})
}

func replyFrame(extID []byte, reply aichat.Reply) []byte {
	data, _ := schema.Encode(struct { // a number and raw JSON cannot fail
		ExtID  json.RawMessage `json:"extID,omitzero"`
		Status int             `json:"status"`
		Data   json.RawMessage `json:"data,omitzero"`
	}{extID, reply.Status, reply.Data}, schema.Style{})
	return data
}

package tcp

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"

	"github.com/go-faster/jx"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/frame"
	"github.com/aichat/aichat/internal/onepass"
	"github.com/aichat/aichat/internal/retry"
)

// An extID has 12 characters, like the platform's own. The first five are random for each Conn,
// which tells our replies from those to the program's own requests. The other seven hold, in
// base 36, the call's id and the frame's number, so that the server never sees an extID twice.
const (
	extIDLength    = 12
	idPrefixLength = 5
	maxFrameNumber = 1<<4 - 1
	sevenDigits    = 36 * 36 * 36 * 36 * 36 * 36 // the least number that has seven
)

const pingCommand = "AIPing"

func newIDPrefix() string { return rand.Text()[:idPrefixLength] }

// parseExtID reports whether an extID is one of ours, and if so which frame of which call it names.
func (c *Conn) parseExtID(extID []byte) (id uint32, number uint8, ok bool) {
	if len(extID) != extIDLength || string(extID[:idPrefixLength]) != c.idPrefix {
		return 0, 0, false
	}
	n, err := strconv.ParseUint(string(extID[idPrefixLength:]), 36, 64)
	n -= sevenDigits
	return uint32(n >> 4), uint8(n & maxFrameNumber), err == nil
}

// encodeFrame appends the call's latest frame.
func (c *Conn) encodeFrame(w *jx.Writer, call *call) {
	w.RawStr(`{"command":`)
	w.Str(call.command)
	w.RawStr(`,"extID":"`)
	w.RawStr(c.idPrefix)
	w.Buf = strconv.AppendUint(w.Buf, sevenDigits+(uint64(call.id)<<4|uint64(call.frames)), 36)
	w.RawStr(`","__token":`)
	w.Str(call.token)
	w.RawStr(`,"data":`)
	w.Raw(call.data)
	w.RawStr("}" + frame.Terminator)
}

// size is near enough to the size of the call's frame for applying limits.
func (call *call) size() int { return len(call.command) + len(call.token) + len(call.data) + 64 }

func orEmptyObject(data []byte) []byte {
	if len(data) == 0 {
		return []byte("{}")
	}
	return data
}

// frameData returns a request's data in a form that cannot end its frame early.
func frameData(data []byte, limit int) ([]byte, error) {
	if len(data) > limit {
		return nil, fmt.Errorf("the request is over the limit of %d bytes", limit)
	}
	if bytes.IndexByte(data, '\n') < 0 {
		return data, nil
	}
	compact := jsontext.Value(bytes.Clone(data))
	if compact.Compact() != nil {
		return nil, errors.New("the request's data is not valid JSON")
	}
	return compact, nil
}

// receive handles a frame that came over a session, and reports whether it is ours. f is the
// reader's scratch space. A session that is down delivers only replies.
func (c *Conn) receive(s *session, f *frame.Frame, data []byte) bool {
	switch kind := f.ReadHead(data); kind {
	case frame.Event:
		if !s.down.Load() {
			c.link.Deliver(&f.Event)
		}
		return true
	case frame.Reply, frame.ReplyHead:
		id, number, ours := c.parseExtID(f.ExtID)
		if !ours {
			return false
		}
		outcome := retry.Outcome{Reply: &aichat.Reply{Status: f.Status}}
		if kind == frame.ReplyHead {
			outcome.Frame = bytes.Clone(data)
			outcome.Reply.Data = outcome.Frame[len(data)-len(f.Data):]
		} else {
			outcome.Reply.Data = bytes.Clone(f.Data)
		}
		c.answer(s, id, number, outcome)
		return true
	case frame.Malformed:
		c.link.Skip("is not JSON, or is nested too deep")
		return c.failCallForBadFrame(data, errMalformed)
	}
	if !s.down.Load() {
		c.link.PassOn(data)
	}
	return false
}

// finishReading finds the end of the data in a reply of which the connection's reader has read only the head. If
// the call has a decoder, that finds it while it decodes. If more keys follow, the frame is read in full.
func (c *Conn) finishReading(ctx context.Context, outcome *retry.Outcome) {
	if reader, rest := onepass.From(ctx), outcome.Reply.Data; reader != nil {
		if n := reader.Read(rest); n > 0 && string(bytes.TrimSpace(rest[n:])) == "}" {
			outcome.Reply.Data = rest[:n:n]
			return
		}
	}
	var f frame.Frame
	if f.Read(outcome.Frame) != frame.Reply {
		c.link.Skip("is not JSON, or is nested too deep")
		*outcome = retry.Outcome{Err: errMalformed, Sent: true, Final: true}
		return
	}
	outcome.Reply.Status, outcome.Reply.Data = f.Status, f.Data
}

var errMalformed = fmt.Errorf("%w: it is not valid JSON, or is nested too deep", aichat.ErrUnexpectedReply)

func (c *Conn) errTooLarge() error {
	return fmt.Errorf("%w: it is over the limit of %d bytes", aichat.ErrUnexpectedReply, c.options.MaxFrameSize)
}

// failCallForBadFrame looks in a frame that cannot be parsed for the call that it answers, so that
// the call fails now and not at its deadline. It reports whether the frame is ours.
func (c *Conn) failCallForBadFrame(data []byte, err error) bool {
	_, rest, _ := bytes.Cut(data, []byte(`"extID"`))
	rest = bytes.TrimLeft(rest, " \t\r\n:\"")
	id, _, ours := c.parseExtID(rest[:min(len(rest), extIDLength)])
	if ours {
		c.fail(id, err)
	}
	return ours
}

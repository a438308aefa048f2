// Package frame cuts the platform's traffic into frames and sorts them, for
// TCP and WebSocket alike.
package frame

import (
	"bytes"
	"strconv"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/internal/jsonread"
	"github.com/aichat/aichat/internal/status"
)

// A Kind says what a frame is.
type Kind uint8

// The kinds of frame.
const (
	Foreign       Kind = iota // the platform's other traffic
	Malformed                 // not JSON, or nested too deep
	Reply                     // the answer to a request
	Event                     // an event of the AI module
	Authorization             // a WebSocket's answer to the token
	AccountSwitch             // a WebSocket's answer to the choice of account
	ReplyHead                 // a successful reply, of which only ExtID and Status have been read
)

// A Frame holds the last frame that was read into it. Its fields point into that frame's bytes,
// so reading allocates nothing.
type Frame struct {
	ExtID  []byte // of a Reply
	Status int    // of a Reply; 0 if it has none
	Data   []byte // of a Reply
	Event  events.Envelope

	decoder jx.Decoder
	dataAt  jx.Decoder // a copy of decoder at the start of the data
	text    []byte     // holds a delta with its escapes undone
}

// maxKeptText is the largest buffer for deltas that outlives its frame.
const maxKeptText = 2 << 10

// Read finds a frame's kind and reads what is ours in it, in one pass. It stops at the first sign that the
// frame is someone else's.
func (f *Frame) Read(frame []byte) Kind { return f.read(frame, false) }

// ReadHead is Read, but it stops at the data of a successful reply if the extID and the status came before
// that. It then returns ReplyHead, and Data is the whole rest of the frame, unchecked.
func (f *Frame) ReadHead(frame []byte) Kind { return f.read(frame, true) }

func (f *Frame) read(frame []byte, headOnly bool) Kind {
	if len(frame) > 0 && frame[0] == '[' {
		return Foreign
	}
	f.Release()
	d := &f.decoder
	d.ResetBytes(frame)
	if (len(frame) == 0 || frame[0] != '{') && d.Next() != jx.Object {
		if d.Validate() == nil {
			return Foreign
		}
		return Malformed
	}

	var isEvent, isReply, readAsEvent bool
	object, err := d.ObjIter()
	for err == nil && object.Next() {
		switch string(object.Key()) {
		case "event":
			var name []byte
			name, err = readText(d)
			switch {
			case isReply, err != nil:
			case string(name) == "module:event":
				isEvent = true
			case string(name) == "authorization":
				return Authorization
			case string(name) == "account.switch":
				return AccountSwitch
			default:
				return Foreign
			}
		case "type":
			f.Event.Type, err = readText(d)
		case "event_id":
			f.Event.ID, err = readText(d)
		case "schema_version":
			f.Event.Schema, _, err = readInt(d)
		case "extID":
			f.ExtID, err = readText(d)
			isReply = true
		case "status":
			var code int64
			code, _, err = readInt(d)
			f.Status = int(code)
		case "data":
			d.Next() // skips white space
			f.dataAt = *d
			switch {
			case !isReply || isEvent:
				// The data may come before the keys that say what it is. Deltas are most of our traffic,
				// so it is then tried as one.
				readAsEvent, err = f.readEventData(d, !isEvent)
				if readAsEvent || err != nil {
					break
				}
				*d = f.dataAt
				err = d.Skip()
			case headOnly && status.Success(f.Status):
				f.dataAt.ResetBytes(frame)
				f.Data = frame[len(jsonread.Between(&f.dataAt, d)):]
				return ReplyHead
			default:
				err = d.Skip()
			}
			if err == nil && (isReply || !isEvent || !f.Event.HasDelta) { // a delta's is never needed
				f.Data = jsonread.Between(&f.dataAt, d)
			}
		default:
			err = d.Skip()
		}
	}
	if err != nil || object.Err() != nil || !jsonread.AtEnd(d) {
		return Malformed
	}

	switch {
	case isEvent && bytes.HasPrefix(f.Event.Type, []byte("ai.")):
		if f.Data != nil && !readAsEvent {
			*d = f.dataAt
			_, _ = f.readEventData(d, false) // it cannot fail, because the data is known to be JSON
		}
		if !f.Event.HasDelta {
			f.Event.Data = f.Data
		}
		return Event
	case isReply && !isEvent:
		return Reply
	}
	return Foreign
}

// Release drops the references to the last frame's bytes, so that they can be freed.
func (f *Frame) Release() {
	text := f.text
	if cap(text) > maxKeptText {
		text = nil
	}
	*f = Frame{text: text}
}

// readEventData reports whether it read the whole value. With deltaOnly it
// gives up at the first key that a delta does not have.
func (f *Frame) readEventData(d *jx.Decoder, deltaOnly bool) (bool, error) {
	if d.Next() != jx.Object {
		return false, nil
	}
	e := &f.Event
	object, err := d.ObjIter()
	for err == nil && object.Next() {
		switch key := object.Key(); {
		case string(key) == "runId":
			e.RunID, err = readText(d)
		case string(key) == "conversationId":
			e.ConversationID, err = readText(d)
		case string(key) == "sequence":
			e.Sequence, e.HasSequence, err = readInt(d)
		case string(key) == "delta" && d.Next() == jx.String:
			f.text, err = d.StrAppend(f.text[:0])
			e.Delta, e.HasDelta = f.text, true
		case deltaOnly:
			return false, nil
		case string(key) == "tool":
			e.Tool, err = readText(d)
		case string(key) == "blocks":
			e.Blocks, err = d.Raw()
		default:
			err = d.Skip()
		}
	}
	if err != nil {
		return false, err
	}
	return true, object.Err()
}

// readText reads a string, and any other value as nothing.
func readText(d *jx.Decoder) ([]byte, error) {
	if d.Next() != jx.String {
		return nil, d.Skip()
	}
	return d.StrBytes()
}

// readInt reads a whole number, quoted or not, and any other value as none.
func readInt(d *jx.Decoder) (n int64, ok bool, err error) {
	raw, err := d.Raw()
	if err != nil {
		return 0, false, err
	}
	if raw[0] == '"' {
		raw = raw[1 : len(raw)-1]
	}
	if n, err := strconv.Atoi(string(raw)); err == nil { // it is much faster than ParseInt
		return int64(n), true, nil
	}
	return 0, false, nil
}

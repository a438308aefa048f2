// Package frame cuts the platform's traffic into frames and sorts them, for
// TCP and WebSocket alike.
package frame

import (
	"bytes"
	"strconv"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/internal/jsonread"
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
)

// A Frame is the last frame that was read into it. Its fields are lent from
// that frame's bytes, so reading allocates nothing.
type Frame struct {
	ExtID  []byte // of a Reply
	Status int    // of a Reply; 0 if it has none
	Data   []byte // of a Reply
	Event  events.Envelope

	decoder jx.Decoder
	text    []byte // holds a delta with its escapes undone
}

// maxKeptText is the largest buffer for deltas that outlives its frame.
const maxKeptText = 2 << 10

// Read sorts a frame and reads what is ours in it, in one pass. It stops at
// the first sign that the frame is someone else's.
func (f *Frame) Read(frame []byte) Kind {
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

	var isEvent, isReply, hasData, dataRead bool
	var dataAt jx.Decoder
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
			var status int64
			status, _, err = readInt(d)
			f.Status = int(status)
		case "data":
			// It may come before the keys that say what it is. Deltas are most
			// of our traffic, so it is then tried as one.
			dataAt, hasData = *d, true
			if !isReply || isEvent {
				dataRead, err = f.readEventData(d, !isEvent)
			}
			if !dataRead && err == nil {
				*d = dataAt
				f.Data, err = d.Raw()
			}
		default:
			err = d.Skip()
		}
	}
	if err != nil || object.Err() != nil || !jsonread.AtEnd(d) {
		return Malformed
	}

	// A pass over data that is known to be JSON cannot fail.
	switch {
	case isEvent && bytes.HasPrefix(f.Event.Type, []byte("ai.")):
		if hasData && !dataRead {
			*d = dataAt
			_, _ = f.readEventData(d, false)
		}
		if hasData && !f.Event.HasDelta {
			*d = dataAt
			f.Event.Data, _ = d.Raw()
		}
		return Event
	case isReply && !isEvent:
		if dataRead {
			*d = dataAt
			f.Data, _ = d.Raw()
		}
		return Reply
	}
	return Foreign
}

// Release lets go of the last frame's bytes.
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
	if n, err := strconv.ParseInt(string(raw), 10, 64); err == nil {
		return n, true, nil
	}
	return 0, false, nil
}

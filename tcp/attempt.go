package tcp

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"time"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/frame"
	"github.com/aichat/aichat/internal/retry"
)

// An extID is 12 hex digits, as long as the platform's own: 11 for the call and
// one for the attempt. So the server never sees one twice, and a slow reply to
// an earlier attempt still answers the call.
const (
	extIDLength = 12
	idMask      = 1<<44 - 1
)

var errNotJSON = errors.New("the request's data is not valid JSON")

// An attempt is one sending of a request.
type attempt struct {
	id             uint64
	number         int
	command, token string
	data           []byte
	overdueAt      time.Time // zero for never

	// The session sets these under its lock, and closes done last.
	place   uint64 // among the frames written, from 1; 0 until then
	reply   aichat.Reply
	outcome retry.Outcome
	done    chan struct{} // nil if nobody waits
}

func (a *attempt) writeFrame(w *jx.Writer) {
	var extID [8]byte
	binary.BigEndian.PutUint64(extID[:], a.id<<4|uint64(a.number&0xf))

	w.RawStr(`{"command":`)
	w.Str(a.command)
	w.RawStr(`,"extID":"`)
	w.Buf = hex.AppendEncode(w.Buf, extID[len(extID)-extIDLength/2:])
	w.RawStr(`","__token":`)
	w.Str(a.token)
	w.RawStr(`,"data":`)
	w.Raw(a.data)
	w.RawStr("}" + frame.Terminator)
}

// size is near enough to the frame's for setting limits.
func (a *attempt) size() int { return len(a.command) + len(a.token) + len(a.data) + 64 }

// parseExtID returns the id of the call that an extID of ours belongs to.
func parseExtID(extID []byte) (id uint64, ok bool) {
	var raw [8]byte
	if len(extID) != extIDLength {
		return 0, false
	}
	_, err := hex.Decode(raw[len(raw)-extIDLength/2:], extID)
	return binary.BigEndian.Uint64(raw[:]) >> 4, err == nil
}

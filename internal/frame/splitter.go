package frame

import (
	"bytes"
	"io"
	"sync"
)

const (
	// MaxSize is the default limit on a frame or a body.
	MaxSize = 16 << 20

	idleBufferSize = 2 << 10
	busyBufferSize = 64 << 10
	maxPooledSize  = 1 << 20
	// edgeSize is how much of each end of an oversized frame is passed on.
	edgeSize = 512
)

// Limit returns the size limit for a user's option. It is capped so that four times the limit
// still fits in a 32-bit int.
func Limit(option int) int {
	if option <= 0 {
		return MaxSize
	}
	return min(option, 256<<20)
}

// Terminator ends every frame on TCP. A bare "\n" ends nothing.
const Terminator = "\r\n"

var busyBuffers = sync.Pool{New: func() any { return new(make([]byte, busyBufferSize)) }}

// A Splitter cuts a TCP stream into frames. It holds a large buffer only while
// a frame is half read, so an idle connection stays small.
type Splitter struct {
	// Limit is the size of the largest frame.
	Limit int
	// Frame takes each frame that is not blank. It must not keep the slice.
	Frame func([]byte)
	// Oversized takes the head of a frame as soon as it passes Limit, and its
	// tail when it ends. The rest is discarded.
	Oversized func(edge []byte, head bool)
	// Progress, if set, is called after each read, except while a frame is being discarded.
	Progress func()
	// Drained, if set, is called once a read's frames have all been taken.
	Drained func()

	discarding bool
}

// Run reads until r fails, and returns its error.
func (s *Splitter) Run(r io.Reader) error {
	idle := make([]byte, idleBufferSize)
	var busy *[]byte
	buf, held := idle, 0 // buf[:held] is the start of a frame
	for {
		n, err := r.Read(buf[held:])
		if n > 0 && !s.discarding && s.Progress != nil {
			s.Progress()
		}
		rest := s.split(buf[:held+n], held)
		if err != nil {
			return err
		}
		if s.Drained != nil {
			s.Drained()
		}

		switch {
		case len(rest) == 0:
			buf = idle
			if busy != nil {
				busyBuffers.Put(busy)
				busy = nil
			}
		case busy == nil:
			busy = busyBuffers.Get().(*[]byte)
			buf = *busy
		case len(rest) == len(buf):
			buf = make([]byte, min(4*len(buf), s.Limit+len(Terminator)))
			if len(buf) <= maxPooledSize {
				*busy = buf
			}
		case len(rest) < len(*busy):
			buf = *busy
		}
		held = len(rest)
		if held > 0 && &rest[0] != &buf[0] {
			copy(buf, rest)
		}
	}
}

// split passes on the complete frames in data, and returns the bytes to keep. The first scanned
// bytes are already known to hold no terminator.
func (s *Splitter) split(data []byte, scanned int) []byte {
	for {
		i := bytes.IndexByte(data[scanned:], '\n')
		if i < 0 {
			break
		}
		scanned += i + 1
		if scanned < len(Terminator) || data[scanned-2] != '\r' {
			continue
		}
		frame := data[:scanned-len(Terminator)]
		data, scanned = data[scanned:], 0
		if s.oversized(frame) {
			s.Oversized(frame[max(0, len(frame)-edgeSize):], false)
			s.discarding = false
		} else if trimmed := bytes.TrimSpace(frame); len(trimmed) > 0 {
			s.Frame(trimmed)
		}
	}
	// The last byte may be half a terminator.
	if len(data) > 0 && s.oversized(data[:len(data)-1]) {
		return data[max(0, len(data)-edgeSize):]
	}
	return data
}

func (s *Splitter) oversized(frame []byte) bool {
	if !s.discarding && len(frame) > s.Limit {
		s.discarding = true
		s.Oversized(frame[:min(len(frame), edgeSize)], true)
	}
	return s.discarding
}

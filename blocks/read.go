package blocks

import (
	"errors"
	"fmt"
	"hash/maphash"
	"sync"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat/internal/jsonread"
)

// A reader has the buffers that decoding uses again and again.
type reader struct {
	builder rowsBuilder
	// Every table of a kind has the same keys and labels, so they are made once.
	captions [256]string
}

var (
	readers     = sync.Pool{New: func() any { return new(reader) }}
	captionSeed = maphash.MakeSeed()
)

func (r *reader) release() {
	const maxKept = 1 << 18
	if cap(r.builder.cells) <= maxKept && cap(r.builder.ends) <= maxKept && cap(r.builder.text) <= maxKept {
		readers.Put(r)
	}
}

// caption reads a string, and null as "".
func (r *reader) caption(d *jx.Decoder, s *string) error {
	const maxLength = 64
	text, err := jsonread.Text(d)
	if len(text) > maxLength {
		*s = string(text)
		return err
	}
	known := &r.captions[maphash.Bytes(captionSeed, text)%uint64(len(r.captions))]
	if *known != string(text) {
		*known = string(text)
	}
	*s = *known
	return err
}

// readMembers reads an object, and keeps in extra what member does not know.
func readMembers(d *jx.Decoder, extra *members, member func(d *jx.Decoder, key []byte) (known bool, err error)) error {
	var unknown encoder
	err := jsonread.Object(d, func(d *jx.Decoder, key []byte) error {
		if known, err := member(d, key); known {
			return err
		}
		raw, err := d.Raw()
		unknown.name(string(key))
		unknown.Raw(raw)
		return err
	})
	*extra = members(unknown.Buf)
	return err
}

// readInt leaves n alone for null.
func readInt(d *jx.Decoder, n *int64) error {
	v, err := readValue(d)
	if err != nil || v.kind == KindNull {
		return err
	}
	var ok bool
	if *n, ok = v.Int64(); !ok {
		return errors.New("want a whole number")
	}
	return nil
}

func missing(name string) error { return fmt.Errorf("no %q", name) }

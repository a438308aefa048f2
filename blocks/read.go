package blocks

import (
	"errors"
	"fmt"
	"hash/maphash"
	"sync"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat/internal/jsonread"
)

// A reader holds the buffers that decoding reuses from block to block.
type reader struct {
	builder    rowsBuilder
	names      stringCache
	fieldLists [32]struct {
		raw    string
		fields []Field
	}
}

var readers = sync.Pool{New: func() any { return new(reader) }}

func (r *reader) release() {
	const maxKept = 1 << 18
	if max(cap(r.builder.keys), cap(r.builder.cells), cap(r.builder.ends), cap(r.builder.text)) <= maxKept {
		readers.Put(r)
	}
}

// A stringCache saves allocating the keys and labels that every table of a kind repeats.
type stringCache [256]string

var cacheSeed = maphash.MakeSeed()

func (c *stringCache) intern(text []byte) string {
	const maxLength = 64
	if c == nil || len(text) > maxLength {
		return string(text)
	}
	known := &c[maphash.Bytes(cacheSeed, text)%uint64(len(c))]
	if *known != string(text) {
		*known = string(text)
	}
	return *known
}

// caption reads a string, and null as "".
func (r *reader) caption(d *jx.Decoder, s *string) error {
	text, err := jsonread.Text(d)
	*s = r.names.intern(text)
	return err
}

// readMembers reads an object, and keeps in extra what member does not know.
func readMembers(d *jx.Decoder, extra *members, member func(d *jx.Decoder, key []byte) (known bool, err error)) error {
	var unknown jx.Writer
	err := jsonread.Object(d, func(d *jx.Decoder, key []byte) error {
		if known, err := member(d, key); known {
			return err
		}
		raw, err := d.Raw()
		addMember(&unknown, key, raw)
		return err
	})
	*extra = members(unknown.Buf)
	return err
}

// addMember writes a member as [members] has it.
func addMember(w *jx.Writer, key, value []byte) {
	w.Comma()
	w.FieldStart(string(key))
	w.Raw(value)
}

// readInt leaves n alone for null.
func readInt(d *jx.Decoder, n *int64) error {
	v, err := readValue(d)
	if err != nil || v.kind == KindNull {
		return err
	}
	whole, ok := v.Int64()
	if !ok {
		return errors.New("want a whole number")
	}
	*n = whole
	return nil
}

func missing(name string) error { return fmt.Errorf("no %q", name) }

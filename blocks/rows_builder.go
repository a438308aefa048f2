package blocks

import (
	"cmp"
	"slices"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat/internal/jsonread"
)

// A rowsBuilder collects rows in buffers that can be reused.
type rowsBuilder struct {
	keys     []string
	index    map[string]int
	cells    []cell
	ends     []uint32
	text     []byte
	nextKey  int // the lowest key that keeps the row in order
	unsorted bool
	names    *stringCache // may be nil
	cellErr  error        // kept apart, because jx adds its own words to an error
}

// read collects a JSON array of objects.
func (b *rowsBuilder) read(d *jx.Decoder) (Rows, error) {
	*b = rowsBuilder{keys: b.keys[:0], cells: b.cells[:0], ends: b.ends[:0], text: b.text[:0], names: b.names}
	err := jsonread.Array(d, b.readRow)
	return b.finish(), err
}

func (b *rowsBuilder) readRow(d *jx.Decoder) error {
	if d.Next() != jx.Object {
		return jsonread.Mismatch(d, jx.Object)
	}
	err := d.ObjBytes(func(d *jx.Decoder, key []byte) error {
		// Rows mostly repeat one order of keys, so the next key is tried first.
		place := b.nextKey
		if place >= len(b.keys) || b.keys[place] != string(key) {
			place = b.place(key)
		}
		raw, err := d.Raw()
		if err != nil {
			return err
		}
		kind := KindNumber
		if !isPlainNumber(raw) { // as most cells are
			raw, kind, err = valueText(raw)
			if err != nil {
				b.cellErr = jsonread.Within(b.keys[place], err)
				return err
			}
		}
		b.add(place, kind, raw)
		return nil
	})
	if err != nil {
		return cmp.Or(b.cellErr, err)
	}
	b.endRow()
	return nil
}

// place returns a key's index, adding the key if it is new.
func (b *rowsBuilder) place(key []byte) int {
	if b.index == nil {
		for i, known := range b.keys {
			if known == string(key) {
				return i
			}
		}
	} else if i, ok := b.index[string(key)]; ok {
		return i
	}
	b.keys = append(b.keys, b.names.intern(key))
	if len(b.keys) > fewKeys {
		if b.index == nil {
			b.index = make(map[string]int)
		}
		for i := len(b.index); i < len(b.keys); i++ {
			b.index[b.keys[i]] = i
		}
	}
	return len(b.keys) - 1
}

func (b *rowsBuilder) add(key int, kind Kind, text []byte) {
	if key < b.nextKey {
		b.unsorted = true
	}
	b.nextKey = key + 1
	b.text = append(b.text, text...)
	b.cells = append(b.cells, cell{uint32(len(b.text)), uint32(key)<<kindBits | uint32(kind)})
}

func (b *rowsBuilder) endRow() {
	if b.unsorted {
		b.sortRow()
	}
	b.nextKey, b.unsorted = 0, false
	b.ends = append(b.ends, uint32(len(b.cells)))
}

// sortRow adds the last row's cells again, in order of key. Of a repeated key the last value
// counts, as in a browser.
func (b *rowsBuilder) sortRow() {
	type member struct {
		cell
		text []byte
	}
	first := 0
	if len(b.ends) > 0 {
		first = int(b.ends[len(b.ends)-1])
	}
	start := startOf(b.cells, first)
	row, text := make([]member, 0, 16), append(make([]byte, 0, 256), b.text[start:]...)
	for i := len(b.cells) - 1; i >= first; i-- {
		row = append(row, member{b.cells[i], text[startOf(b.cells, i)-start : b.cells[i].end-start]})
	}
	slices.SortStableFunc(row, func(x, y member) int { return cmp.Compare(x.key(), y.key()) })
	b.cells, b.text = b.cells[:first], b.text[:start]
	for _, m := range slices.CompactFunc(row, func(x, y member) bool { return x.key() == y.key() }) {
		b.add(m.key(), m.kind(), m.text)
	}
}

func (b *rowsBuilder) finish() Rows {
	if len(b.ends) == 0 {
		return Rows{}
	}
	return Rows{&rowData{append([]string(nil), b.keys...), b.index, append([]cell(nil), b.cells...), slices.Clone(b.ends), string(b.text)}}
}

package blocks

import (
	"cmp"
	"slices"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat/internal/jsonread"
)

// Rows is a table's rows or a chart's points. It cannot be changed, so it is
// safe to share. A row may have keys that no column shows, such as its
// "currency" or its instrument's "digits".
//
// All cells lie in one array without pointers and all their text in one
// string, so rows cost a few allocations however many there are.
type Rows struct {
	keys  []string
	index map[string]int // of keys, when there are too many to scan
	cells []cell         // row after row, each in order of key
	ends  []uint32       // where each row's cells end
	text  string
}

type cell struct {
	key, start, end uint32
	kind            Kind
}

// fewKeys is how many keys are faster to scan than to hash.
const fewKeys = 32

// NewRows returns rows whose nth values stand under the nth key. It panics if
// a row has more values than there are keys.
func NewRows(keys []string, rows ...[]Value) Rows {
	var b rowsBuilder
	places := make([]int, len(keys))
	for i, key := range keys {
		places[i] = b.place([]byte(key), i)
	}
	for _, row := range rows {
		for i, v := range row {
			if v.kind != KindAbsent {
				b.add(places[i], v.kind, append(b.text, v.text...))
			}
		}
		b.endRow()
	}
	return b.finish()
}

// Len returns the number of rows.
func (r Rows) Len() int { return len(r.ends) }

// Keys returns every key that any row has.
func (r Rows) Keys() []string { return slices.Clone(r.keys) }

// Get returns a row's value for a key. It panics if there is no such row.
func (r Rows) Get(row int, key string) Value { return r.At(row, r.Index(key)) }

// Index returns a key's place for [Rows.At], or -1 if no row has the key.
func (r Rows) Index(key string) int {
	if r.index == nil {
		return slices.Index(r.keys, key)
	}
	if i, ok := r.index[key]; ok {
		return i
	}
	return -1
}

// At is [Rows.Get] for a key that was looked up once with [Rows.Index].
func (r Rows) At(row, index int) Value {
	cells := r.row(row)
	if index < 0 {
		return Value{}
	}
	if index < len(cells) && int(cells[index].key) == index {
		return r.value(cells[index])
	}
	i, ok := slices.BinarySearchFunc(cells, index, func(c cell, key int) int { return int(c.key) - key })
	if !ok {
		return Value{}
	}
	return r.value(cells[i])
}

// MarshalJSON writes the rows as an array of objects.
func (r Rows) MarshalJSON() ([]byte, error) {
	var e encoder
	e.rows(r)
	return e.Buf, nil
}

func (r *Rows) row(i int) []cell {
	if i == 0 {
		return r.cells[:r.ends[0]]
	}
	return r.cells[r.ends[i-1]:r.ends[i]]
}

func (r *Rows) value(c cell) Value { return Value{r.text[c.start:c.end], c.kind} }

// A rowsBuilder collects rows in buffers that can be used again.
type rowsBuilder struct {
	keys     []string
	index    map[string]int
	cells    []cell
	ends     []uint32
	text     []byte
	rowStart int
	unsorted bool
}

// read collects a JSON array of objects.
func (b *rowsBuilder) read(d *jx.Decoder) (Rows, error) {
	*b = rowsBuilder{cells: b.cells[:0], ends: b.ends[:0], text: b.text[:0]}
	err := jsonread.Array(d, func(d *jx.Decoder) error {
		if d.Next() != jx.Object {
			return jsonread.Mismatch(d, jx.Object)
		}
		row, err := d.ObjIter()
		if err != nil {
			return err
		}
		for place := -1; row.Next(); {
			place = b.place(row.Key(), place+1)
			text, kind, err := appendValue(b.text, d)
			if err != nil {
				return jsonread.Within(b.keys[place], err)
			}
			b.add(place, kind, text)
		}
		b.endRow()
		return row.Err()
	})
	return b.finish(), err
}

// place returns a key's index, adding it if it is new. Rows mostly repeat one
// order of keys, so the guess is mostly right.
func (b *rowsBuilder) place(key []byte, guess int) int {
	if guess < len(b.keys) && b.keys[guess] == string(key) {
		return guess
	}
	if b.index == nil {
		for i, known := range b.keys {
			if known == string(key) {
				return i
			}
		}
	} else if i, ok := b.index[string(key)]; ok {
		return i
	}
	if b.keys == nil {
		b.keys = make([]string, 0, fewKeys/2)
	}
	b.keys = append(b.keys, string(key))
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

// add takes a cell whose text has just been appended to b.text.
func (b *rowsBuilder) add(key int, kind Kind, text []byte) {
	if last := len(b.cells) - 1; last >= b.rowStart && int(b.cells[last].key) >= key {
		b.unsorted = true
	}
	b.cells = append(b.cells, cell{uint32(key), uint32(len(b.text)), uint32(len(text)), kind})
	b.text = text
}

func (b *rowsBuilder) endRow() {
	if b.unsorted {
		// Of a repeated key the last value counts, as in a browser.
		row := b.cells[b.rowStart:]
		slices.Reverse(row)
		slices.SortStableFunc(row, func(x, y cell) int { return cmp.Compare(x.key, y.key) })
		row = slices.CompactFunc(row, func(x, y cell) bool { return x.key == y.key })
		b.cells = b.cells[:b.rowStart+len(row)]
	}
	b.rowStart, b.unsorted = len(b.cells), false
	b.ends = append(b.ends, uint32(len(b.cells)))
}

func (b *rowsBuilder) finish() Rows {
	if len(b.ends) == 0 {
		return Rows{}
	}
	return Rows{b.keys, b.index, append([]cell(nil), b.cells...), slices.Clone(b.ends), string(b.text)}
}

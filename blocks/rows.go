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
// All cells are stored in one array without pointers and all their text in one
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
		places[i] = b.place([]byte(key))
	}
	for _, row := range rows {
		for i, v := range row {
			if v.kind != KindAbsent {
				b.add(places[i], v.kind, []byte(v.text))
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

// Index returns a key's index for [Rows.At], or -1 if no row has the key.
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

// A rowsBuilder collects rows in buffers that can be reused.
type rowsBuilder struct {
	keys     []string
	index    map[string]int
	cells    []cell
	ends     []uint32
	text     []byte
	rowStart int
	nextKey  int // the lowest key that keeps the row in order
	unsorted bool
	names    *stringCache // may be nil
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
	var cellErr error // kept apart, because jx adds its own words to an error
	place := -1
	err := d.ObjBytes(func(d *jx.Decoder, key []byte) error {
		// Rows mostly repeat one order of keys, so the next key is tried first.
		place++
		if place >= len(b.keys) || b.keys[place] != string(key) {
			place = b.place(key)
		}
		raw, err := d.Raw()
		if err != nil {
			return err
		}
		if isPlainNumber(raw) { // as most cells are
			b.add(place, KindNumber, raw)
			return nil
		}
		text, kind, err := valueText(raw)
		if err != nil {
			cellErr = jsonread.Within(b.keys[place], err)
		}
		b.add(place, kind, text)
		return err
	})
	b.endRow()
	return cmp.Or(cellErr, err)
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
	start := len(b.text)
	b.text = append(b.text, text...)
	b.cells = append(b.cells, cell{uint32(key), uint32(start), uint32(len(b.text)), kind})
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
	b.rowStart, b.nextKey, b.unsorted = len(b.cells), 0, false
	b.ends = append(b.ends, uint32(len(b.cells)))
}

func (b *rowsBuilder) finish() Rows {
	if len(b.ends) == 0 {
		return Rows{}
	}
	return Rows{append([]string(nil), b.keys...), b.index, append([]cell(nil), b.cells...), slices.Clone(b.ends), string(b.text)}
}

package blocks

import "slices"

// Rows is a table's rows or a chart's points. It cannot be changed, so it is
// safe to share. A row may have keys that no column shows, such as its
// "currency" or its instrument's "digits".
//
// All cells are stored in one array without pointers and all their text in one
// string, so rows cost a few allocations however many there are.
type Rows struct {
	data *rowData // nil if there are no rows; a pointer, so that a call for each cell copies one word
}

type rowData struct {
	keys  []string
	index map[string]int // of keys, when there are too many to scan
	cells []cell         // row after row, each in order of key
	ends  []uint32       // where each row's cells end
	text  string
}

// A cell's text starts where that of the cell before it ends. Cells are most of
// a table's memory, so the index of the key shares a word with the kind.
type cell struct{ end, keyAndKind uint32 }

const kindBits = 3

func (c cell) key() int   { return int(c.keyAndKind >> kindBits) }
func (c cell) kind() Kind { return Kind(c.keyAndKind % (1 << kindBits)) }

// startOf returns where the text of cells[i] starts.
func startOf(cells []cell, i int) uint32 {
	if i == 0 {
		return 0
	}
	return cells[i-1].end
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
func (r Rows) Len() int { return len(r.get().ends) }

// Keys returns every key that any row has.
func (r Rows) Keys() []string { return slices.Clone(r.get().keys) }

// Get returns a row's value for a key. It panics if there is no such row.
func (r Rows) Get(row int, key string) Value { return r.At(row, r.Index(key)) }

// Index returns a key's index for [Rows.At], or -1 if no row has the key.
func (r Rows) Index(key string) int {
	d := r.get()
	if d.index == nil {
		return slices.Index(d.keys, key)
	}
	if i, ok := d.index[key]; ok {
		return i
	}
	return -1
}

// At is [Rows.Get] for a key that was looked up once with [Rows.Index].
func (r Rows) At(row, index int) Value {
	d := r.get()
	first, end := d.row(row)
	if index < 0 {
		return Value{}
	}
	if index < end-first && d.cells[first+index].key() == index {
		return d.value(first + index)
	}
	i, ok := slices.BinarySearchFunc(d.cells[first:end], index, func(c cell, key int) int { return c.key() - key })
	if !ok {
		return Value{}
	}
	return d.value(first + i)
}

// MarshalJSON writes the rows as an array of objects.
func (r Rows) MarshalJSON() ([]byte, error) {
	var e encoder
	e.rows(r)
	return e.Bytes(), nil
}

var noRows rowData

func (r Rows) get() *rowData {
	if r.data == nil {
		return &noRows
	}
	return r.data
}

// row returns the range of a row's cells.
func (d *rowData) row(i int) (first, end int) {
	if i == 0 {
		return 0, int(d.ends[0])
	}
	return int(d.ends[i-1]), int(d.ends[i])
}

func (d *rowData) value(i int) Value {
	return Value{d.text[startOf(d.cells, i):d.cells[i].end], d.cells[i].kind()}
}

package blocks

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/go-faster/jx"
)

const (
	// maxInput keeps offsets within the 32 bits that a cell has for them.
	maxInput = 1 << 30
	// maxCells bounds rows × columns. Absent cells cost the sender nothing, so
	// without it a small block could take gigabytes to draw.
	maxCells = 1 << 22
	// maxPooledInput is the largest input whose buffers are kept for the next.
	maxPooledInput = 1 << 20
)

var builders = sync.Pool{New: func() any { return new(rowsBuilder) }}

// Decode reads a JSON array of blocks, or null as none. It fails only if data
// is not such an array: a block that cannot be shown becomes a [*Skipped].
func Decode(data []byte) (List, error) {
	if len(data) > maxInput {
		return nil, errors.New("blocks: the input is over 1 GiB")
	}
	rows := builders.Get().(*rowsBuilder)
	if len(data) <= maxPooledInput {
		defer builders.Put(rows)
	}

	var list List
	var err error
	d := jx.DecodeBytes(validUTF8(data))
	switch d.Next() {
	case jx.Null:
		err = d.Null()
	case jx.Array:
		list = List{}
		err = readArray(d, func(d *jx.Decoder) error {
			block, err := readBlock(d, rows, len(list))
			list = append(list, block)
			return err
		})
	default:
		return nil, fmt.Errorf("blocks: %w", mismatch(d, jx.Array))
	}
	if err != nil {
		return nil, fmt.Errorf("blocks: not valid JSON: %w", rootCause(err))
	}
	if d.Next() != jx.Invalid || d.Skip() != io.EOF { //nolint:errorlint // a wrapped EOF is a value cut short
		return nil, errors.New("blocks: not valid JSON: more follows the array")
	}
	return list, nil
}

// UnmarshalJSON is [Decode].
func (l *List) UnmarshalJSON(data []byte) (err error) {
	*l, err = Decode(data)
	return err
}

// readBlock fails only for broken JSON.
//
// A block's type may be its last member, so the first try reads the members
// of every type at once. Only if that misfires is the type looked up first.
func readBlock(d *jx.Decoder, rows *rowsBuilder, index int) (Block, error) {
	start := *d
	guess := draft{builder: rows}
	if guess.read(d) == nil && guess.isCurrent() && !guess.mixed && guess.shape == guess.typ {
		if block, err := guess.block(); err == nil {
			return block, nil
		}
	}

	*d = start
	raw, err := d.Raw()
	if err != nil {
		return nil, err
	}
	var identity draft
	err = readObject(jx.DecodeBytes(raw), func(d *jx.Decoder, key []byte) error {
		if known, err := identity.readIdentity(d, key); known {
			return err
		}
		return d.Skip()
	})
	switch {
	case err != nil:
	case identity.typ == "":
		err = missing("type")
	case identity.isCurrent():
		exact := draft{builder: rows, shape: identity.typ, exact: true}
		if err = exact.read(jx.DecodeBytes(raw)); err == nil {
			var block Block
			if block, err = exact.block(); err == nil {
				return block, nil
			}
		}
	}
	return &Skipped{Index: index, Type: identity.typ, Err: err, raw: string(raw)}, nil
}

// A draft is a block of any type while it is being read.
type draft struct {
	builder *rowsBuilder
	shape   string // the type whose members are being read
	exact   bool   // shape is known, so other types' members are extras
	mixed   bool   // shape is a guess, and members of several types came

	typ       string
	newer     bool
	header    Header
	x         *Field
	fields    []Field
	items     []Metric
	rows      *Rows
	truncated *Truncation
}

func (b *draft) isCurrent() bool {
	return !b.newer && (b.typ == typeTable || b.typ == typeMetrics || b.typ == typeSeries)
}

// takes reports whether to read a member that belongs to the given type.
func (b *draft) takes(typ string) bool {
	if b.shape == "" {
		b.shape = typ
	}
	b.mixed = b.mixed || b.shape != typ
	return b.shape == typ || !b.exact
}

func (b *draft) readIdentity(d *jx.Decoder, key []byte) (known bool, err error) {
	switch string(key) {
	case "type":
		return true, readString(d, &b.typ)
	case "schema":
		var n int64
		err = readInt(d, &n)
		b.newer = n > schema
		return true, err
	}
	return false, nil
}

func (b *draft) read(d *jx.Decoder) error {
	return readMembers(d, &b.header.extra, func(d *jx.Decoder, key []byte) (known bool, err error) {
		switch name := string(key); {
		case name == "source":
			err = readString(d, &b.header.Source)
		case name == "title":
			err = readString(d, &b.header.Title)
		case name == "titleKey":
			err = readString(d, &b.header.TitleKey)
		case name == "columns" && b.takes(typeTable), name == "series" && b.takes(typeSeries):
			b.fields, err = readList(d, readKeyedField)
		case name == "rows" && b.takes(typeTable), name == "points" && b.takes(typeSeries):
			b.rows = new(Rows)
			*b.rows, err = b.builder.read(d)
		case name == "items" && b.takes(typeMetrics):
			b.items, err = readList(d, readMetric)
		case name == "x" && b.takes(typeSeries):
			b.x = new(Field)
			err = readKeyedField(d, b.x)
		case name == "truncated":
			b.truncated, err = readTruncation(d)
		default:
			return b.readIdentity(d, key)
		}
		return true, err
	})
}

func (b *draft) block() (Block, error) {
	fields, rows := "columns", "rows"
	switch {
	case b.typ == typeMetrics && b.items == nil:
		return nil, missing("items")
	case b.typ == typeMetrics:
		return &Metrics{b.header, b.items, b.truncated}, nil
	case b.typ == typeSeries && b.x == nil:
		return nil, missing("x")
	case b.typ == typeSeries:
		fields, rows = "series", "points"
	}
	switch {
	case len(b.fields) == 0:
		return nil, missing(fields)
	case b.rows == nil:
		return nil, missing(rows)
	case b.rows.Len() > maxCells/len(b.fields):
		return nil, fmt.Errorf("%d %s by %d %s are over the limit of %d cells", b.rows.Len(), rows, len(b.fields), fields, maxCells)
	case b.typ == typeSeries:
		return &Series{b.header, *b.x, b.fields, *b.rows, b.truncated}, nil
	}
	return &Table{b.header, b.fields, *b.rows, b.truncated}, nil
}

func (f *Field) readMember(d *jx.Decoder, key []byte) (known bool, err error) {
	switch string(key) {
	case "key":
		return true, readString(d, &f.Key)
	case "label":
		return true, readString(d, &f.Label)
	case "labelKey":
		return true, readString(d, &f.LabelKey)
	case "format":
		return true, readString(d, (*string)(&f.Format))
	case "currency":
		return true, readString(d, &f.Currency)
	}
	return false, nil
}

// readKeyedField reads a field that picks its values out of rows.
func readKeyedField(d *jx.Decoder, f *Field) error {
	err := readMembers(d, &f.extra, f.readMember)
	if err == nil && f.Key == "" {
		return missing("key")
	}
	return err
}

func readMetric(d *jx.Decoder, m *Metric) error {
	return readMembers(d, &m.extra, func(d *jx.Decoder, key []byte) (known bool, err error) {
		if string(key) != "value" {
			return m.readMember(d, key)
		}
		m.Value, err = readValue(d)
		return true, err
	})
}

func readTruncation(d *jx.Decoder) (*Truncation, error) {
	if d.Next() == jx.Null {
		return nil, d.Null()
	}
	t := &Truncation{Shown: -1, Total: -1}
	err := readMembers(d, &t.extra, func(d *jx.Decoder, key []byte) (known bool, err error) {
		switch string(key) {
		case "shown":
			return true, readInt(d, &t.Shown)
		case "total":
			return true, readInt(d, &t.Total)
		}
		return false, nil
	})
	if err == nil && (t.Shown < 0 || t.Total < 0) {
		err = errors.New(`"shown" and "total" must both be counts`)
	}
	return t, err
}

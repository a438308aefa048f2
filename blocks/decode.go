package blocks

import (
	"errors"
	"fmt"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat/internal/jsonread"
)

const (
	// maxInput keeps offsets within the 32 bits that a cell has for them.
	maxInput = 1 << 30
	// maxCells bounds rows × columns. Absent cells cost the sender nothing, so
	// without it a small block could take gigabytes to draw.
	maxCells = 1 << 22
)

// Decode reads a JSON array of blocks, or null as none. It fails only if data
// is not such an array: a block that cannot be shown becomes a [*Skipped].
func Decode(data []byte) (List, error) {
	if len(data) > maxInput {
		return nil, errors.New("blocks: the input is over 1 GiB")
	}
	var list List
	if err := jsonread.Document(data, list.read); err != nil {
		return nil, fmt.Errorf("blocks: %w", err)
	}
	return list, nil
}

// ReadJSON lets the SDK decode a list in the same pass as the reply around it.
// Programs use [Decode].
func (l *List) ReadJSON(source jsonread.Source) error { return l.read(source.Decoder) }

func (l *List) read(d *jx.Decoder) error {
	if *l = nil; d.Next() == jx.Null {
		return d.Null()
	}
	*l = List{}
	return jsonread.Array(d, func(d *jx.Decoder) error {
		block, err := readBlock(d, len(*l))
		*l = append(*l, block)
		return err
	})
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
func readBlock(d *jx.Decoder, index int) (Block, error) {
	r := readers.Get().(*reader)
	defer r.release()
	start := *d
	guess := draft{reader: r}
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
	identity := draft{reader: r}
	err = jsonread.Object(jx.DecodeBytes(raw), func(d *jx.Decoder, key []byte) error {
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
		exact := draft{reader: r, shape: identity.typ, exact: true}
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
	*reader
	shape string // the type whose members are being read
	exact bool   // shape is known, so other types' members are extras
	mixed bool   // shape is a guess, and members of several types came

	typ       string
	newer     bool
	header    Header
	x         *Field
	fields    []Field
	items     []Metric
	data      *Rows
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
		return true, b.caption(d, &b.typ)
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
			err = b.caption(d, &b.header.Source)
		case name == "title":
			err = b.caption(d, &b.header.Title)
		case name == "titleKey":
			err = b.caption(d, &b.header.TitleKey)
		case name == "columns" && b.takes(typeTable), name == "series" && b.takes(typeSeries):
			b.fields, err = jsonread.List(d, b.keyedField)
		case name == "rows" && b.takes(typeTable), name == "points" && b.takes(typeSeries):
			b.data = new(Rows)
			*b.data, err = b.rows.read(d)
		case name == "items" && b.takes(typeMetrics):
			b.items, err = jsonread.List(d, b.metric)
		case name == "x" && b.takes(typeSeries):
			b.x = new(Field)
			err = b.keyedField(d, b.x)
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
	case b.data == nil:
		return nil, missing(rows)
	case b.data.Len() > maxCells/len(b.fields):
		return nil, fmt.Errorf("%d %s by %d %s are over the limit of %d cells", b.data.Len(), rows, len(b.fields), fields, maxCells)
	case b.typ == typeSeries:
		return &Series{b.header, *b.x, b.fields, *b.data, b.truncated}, nil
	}
	return &Table{b.header, b.fields, *b.data, b.truncated}, nil
}

func (r *reader) fieldMember(d *jx.Decoder, key []byte, f *Field) (known bool, err error) {
	switch string(key) {
	case "key":
		return true, r.caption(d, &f.Key)
	case "label":
		return true, r.caption(d, &f.Label)
	case "labelKey":
		return true, r.caption(d, &f.LabelKey)
	case "format":
		return true, r.caption(d, (*string)(&f.Format))
	case "currency":
		return true, r.caption(d, &f.Currency)
	}
	return false, nil
}

// keyedField reads a field that picks its values out of rows.
func (r *reader) keyedField(d *jx.Decoder, f *Field) error {
	err := readMembers(d, &f.extra, func(d *jx.Decoder, key []byte) (bool, error) { return r.fieldMember(d, key, f) })
	if err == nil && f.Key == "" {
		return missing("key")
	}
	return err
}

func (r *reader) metric(d *jx.Decoder, m *Metric) error {
	return readMembers(d, &m.extra, func(d *jx.Decoder, key []byte) (known bool, err error) {
		if string(key) != "value" {
			return r.fieldMember(d, key, &m.Field)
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

package blocks

import (
	"errors"
	"fmt"
	"hash/maphash"
	"slices"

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
	*l = nil
	if d.Next() == jx.Null {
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

// readBlock fails only for broken JSON. Any other fault gives a [*Skipped].
func readBlock(d *jx.Decoder, index int) (Block, error) {
	r := readers.Get().(*reader)
	defer r.release()
	start := *d
	b := draft{reader: r, pending: make([]pendingMember, 0, 4)}
	var block Block
	err := jsonread.Object(d, b.readMember)
	if err == nil {
		block, err = b.finish()
	}
	if block != nil {
		return block, nil
	}
	*d = start
	raw, syntaxErr := d.Raw()
	return &Skipped{Index: index, Type: b.typ, Err: err, raw: string(raw)}, syntaxErr
}

// A draft is a block that is being read. Its type may be its last member, so the
// draft reads the members of every type, and finish picks those that count.
type draft struct {
	*reader
	typ       string
	schema    int64
	header    Header
	truncated *Truncation

	columns, series []Field
	rows, points    optionalRows
	items           []Metric
	x               *Field

	pending []pendingMember
}

type optionalRows struct {
	Rows
	present bool
}

// A pendingMember waits until the block's type is known. If it belongs to that type,
// its error counts. Otherwise it is kept as an extra member, whatever it holds.
type pendingMember struct {
	key, raw  []byte
	belongsTo string // a block type, anyType or noType
	err       error
}

const anyType, noType = "*", ""

func (b *draft) readMember(d *jx.Decoder, key []byte) (err error) {
	start, belongsTo := *d, anyType
	switch string(key) {
	case "type":
		return b.caption(d, &b.typ)
	case "schema":
		return readInt(d, &b.schema)
	case "source":
		err = b.caption(d, &b.header.Source)
	case "title":
		err = b.caption(d, &b.header.Title)
	case "titleKey":
		err = b.caption(d, &b.header.TitleKey)
	case "truncated":
		b.truncated, err = readTruncation(d)
	case "columns":
		belongsTo = typeTable
		b.columns, err = b.fields(d)
	case "rows":
		belongsTo = typeTable
		b.rows, err = b.readRows(d)
	case "items":
		belongsTo = typeMetrics
		b.items, err = jsonread.List(d, b.metric)
	case "x":
		belongsTo, b.x = typeSeries, new(Field)
		err = b.keyedField(d, b.x)
	case "series":
		belongsTo = typeSeries
		b.series, err = b.fields(d)
	case "points":
		belongsTo = typeSeries
		b.points, err = b.readRows(d)
	default:
		belongsTo, err = noType, d.Skip()
	}
	if err != nil {
		*d = start
		if err := d.Skip(); err != nil {
			return err
		}
	}
	if err != nil || belongsTo != anyType {
		b.pending = append(b.pending, pendingMember{key, jsonread.Between(&start, d), belongsTo, err})
	}
	return nil
}

// finish returns neither a block nor an error for a type or a schema that is newer
// than this package.
func (b *draft) finish() (Block, error) {
	switch {
	case b.typ == "":
		return nil, missing("type")
	case b.schema > schema, b.typ != typeTable && b.typ != typeMetrics && b.typ != typeSeries:
		return nil, nil
	}
	var extra jx.Writer
	for _, m := range b.pending {
		if m.belongsTo != b.typ && m.belongsTo != anyType {
			addMember(&extra, m.key, m.raw)
		} else if m.err != nil {
			return nil, jsonread.Within(string(m.key), m.err)
		}
	}
	b.header.extra = members(extra.Buf)

	switch b.typ {
	case typeMetrics:
		if b.items == nil {
			return nil, missing("items")
		}
		return &Metrics{b.header, b.items, b.truncated}, nil
	case typeSeries:
		if b.x == nil {
			return nil, missing("x")
		}
		if err := checkGrid("series", b.series, "points", b.points); err != nil {
			return nil, err
		}
		return &Series{b.header, *b.x, b.series, b.points.Rows, b.truncated}, nil
	}
	if err := checkGrid("columns", b.columns, "rows", b.rows); err != nil {
		return nil, err
	}
	return &Table{b.header, b.columns, b.rows.Rows, b.truncated}, nil
}

func checkGrid(fieldsKey string, fields []Field, rowsKey string, rows optionalRows) error {
	switch {
	case len(fields) == 0:
		return missing(fieldsKey)
	case !rows.present:
		return missing(rowsKey)
	case rows.Len() > maxCells/len(fields):
		return fmt.Errorf("%d %s by %d %s are over the limit of %d cells", rows.Len(), rowsKey, len(fields), fieldsKey, maxCells)
	}
	return nil
}

func (r *reader) readRows(d *jx.Decoder) (optionalRows, error) {
	r.builder.names = &r.names
	rows, err := r.builder.read(d)
	return optionalRows{rows, true}, err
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

// fields reads a list of fields. Every table from one tool has the same columns,
// and recognising their JSON is several times quicker than decoding it.
func (r *reader) fields(d *jx.Decoder) ([]Field, error) {
	const maxCached = 8 << 10
	raw, err := d.Raw()
	if err != nil {
		return nil, err
	}
	cached := &r.fieldLists[maphash.Bytes(cacheSeed, raw)%uint64(len(r.fieldLists))]
	if cached.raw == string(raw) {
		return slices.Clone(cached.fields), nil
	}
	fields, err := jsonread.List(jx.DecodeBytes(raw), r.keyedField)
	if err == nil && len(raw) <= maxCached {
		cached.raw, cached.fields = string(raw), slices.Clone(fields)
	}
	return fields, err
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

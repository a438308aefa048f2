package blocks

import (
	"fmt"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat/internal/jsonread"
)

// MarshalJSON writes the list in the module's own form, and no blocks as [].
func (l List) MarshalJSON() ([]byte, error) {
	var e encoder
	writeArray(&e, l, func(b Block) { b.encode(&e) })
	return e.Bytes(), nil
}

// MarshalJSON writes the block in the module's own form.
func (t *Table) MarshalJSON() ([]byte, error) { return marshal(t) }

// MarshalJSON writes the block in the module's own form.
func (m *Metrics) MarshalJSON() ([]byte, error) { return marshal(m) }

// MarshalJSON writes the block in the module's own form.
func (s *Series) MarshalJSON() ([]byte, error) { return marshal(s) }

// MarshalJSON writes the block as it was sent.
func (s *Skipped) MarshalJSON() ([]byte, error) { return marshal(s) }

// UnmarshalJSON reads one block, which must be a well-formed table.
func (t *Table) UnmarshalJSON(data []byte) error { return unmarshal(data, typeTable, t) }

// UnmarshalJSON reads one block, which must be well-formed metrics.
func (m *Metrics) UnmarshalJSON(data []byte) error { return unmarshal(data, typeMetrics, m) }

// UnmarshalJSON reads one block, which must be a well-formed series.
func (s *Series) UnmarshalJSON(data []byte) error { return unmarshal(data, typeSeries, s) }

func marshal(b Block) ([]byte, error) {
	var e encoder
	b.encode(&e)
	return e.Bytes(), nil
}

func unmarshal[B Table | Metrics | Series](data []byte, typ string, into *B) error {
	var block Block
	err := jsonread.Document(data, func(d *jx.Decoder) (err error) {
		block, err = readBlock(d, 0)
		return err
	})
	if skipped, ok := block.(*Skipped); ok && err == nil {
		err = skipped.Err
	}
	if err != nil {
		return fmt.Errorf("blocks: %w", err)
	}
	b, ok := any(block).(*B)
	if !ok {
		return fmt.Errorf("blocks: not a %s block of schema %d", typ, schema)
	}
	*into = *b
	return nil
}

func (t *Table) encode(e *encoder) {
	e.header(typeTable, t.Header)
	e.FieldStart("columns")
	writeArray(e, t.Columns, e.field)
	e.FieldStart("rows")
	e.rows(t.Rows)
	e.truncation(t.Truncated)
	e.end(t.extra)
}

func (m *Metrics) encode(e *encoder) {
	e.header(typeMetrics, m.Header)
	e.FieldStart("items")
	writeArray(e, m.Items, func(item Metric) {
		e.openField(item.Field)
		if item.Value.kind != KindAbsent {
			e.FieldStart("value")
			e.value(item.Value)
		}
		e.end(item.extra)
	})
	e.truncation(m.Truncated)
	e.end(m.extra)
}

func (s *Series) encode(e *encoder) {
	e.header(typeSeries, s.Header)
	e.FieldStart("x")
	e.field(s.X)
	e.FieldStart("series")
	writeArray(e, s.Series, e.field)
	e.FieldStart("points")
	e.rows(s.Points)
	e.truncation(s.Truncated)
	e.end(s.extra)
}

func (s *Skipped) encode(e *encoder) { e.RawStr(s.raw) }

type encoder struct{ jx.Encoder }

func (e *encoder) optional(name, value string) {
	if value != "" {
		e.FieldStart(name)
		e.Str(value)
	}
}

func (e *encoder) end(extra members) {
	if extra != "" {
		e.RawStr(string(extra[1:])) // the encoder writes the first comma
	}
	e.ObjEnd()
}

func (e *encoder) header(typ string, h Header) {
	e.ObjStart()
	e.FieldStart("type")
	e.Str(typ)
	e.FieldStart("schema")
	e.Int(schema)
	e.optional("source", h.Source)
	e.optional("title", h.Title)
	e.optional("titleKey", h.TitleKey)
}

func (e *encoder) field(f Field) {
	e.openField(f)
	e.end(f.extra)
}

func (e *encoder) openField(f Field) {
	e.ObjStart()
	e.FieldStart("key")
	e.Str(f.Key)
	e.optional("label", f.Label)
	e.optional("labelKey", f.LabelKey)
	e.optional("format", string(f.Format))
	e.optional("currency", f.Currency)
}

func (e *encoder) truncation(t *Truncation) {
	if t == nil {
		return
	}
	e.FieldStart("truncated")
	e.ObjStart()
	e.FieldStart("shown")
	e.Int64(t.Shown)
	e.FieldStart("total")
	e.Int64(t.Total)
	e.end(t.extra)
}

func (e *encoder) rows(rows Rows) {
	r := rows.get()
	e.Grow(len(r.text) + 16*len(r.cells))
	e.ArrStart()
	for i := range r.ends {
		e.ObjStart()
		first, end := r.row(i)
		for j := first; j < end; j++ {
			e.FieldStart(r.keys[r.cells[j].key()])
			e.value(r.value(j))
		}
		e.ObjEnd()
	}
	e.ArrEnd()
}

func (e *encoder) value(v Value) {
	switch v.kind {
	case KindAbsent, KindNull:
		e.Null()
	case KindString:
		e.Str(v.text)
	default:
		e.RawStr(v.text)
	}
}

func writeArray[T any](e *encoder, list []T, element func(T)) {
	e.ArrStart()
	for _, v := range list {
		element(v)
	}
	e.ArrEnd()
}

package schema

import (
	"bytes"
	"reflect"
	"sync"
	"time"

	"github.com/go-faster/jx"
	"github.com/shopspring/decimal"

	"github.com/aichat/aichat/internal/codec"
)

// A Style chooses between the forms that the platform's servers write.
type Style struct {
	NumericFlags bool // 1 and 0 for true and false
	ArrayRows    bool // a list's rows as arrays, under the names in "structure"
}

// Encode returns the wire form of v. A nil slice is written as [], a nil pointer
// as null, and a zero time as 0.
func Encode[T any](v T, style Style) ([]byte, error) {
	e := encoders.Get().(*encoder)
	e.Reset()
	e.Style, e.err = style, nil
	value := reflect.ValueOf(v)
	e.value(Of(value.Type()), value)
	data, err := bytes.Clone(e.Bytes()), e.err
	const maxKept = 1 << 20
	if len(data) <= maxKept {
		encoders.Put(e)
	}
	return data, err
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

type encoder struct {
	jx.Encoder
	Style
	err error
}

func (e *encoder) value(t *Type, v reflect.Value) {
	v = reflect.Indirect(v)
	switch {
	case !v.IsValid(), t.Kind == JSON && v.Len() == 0:
		e.Null()
	case t.Kind == String:
		e.Str(v.String())
	case t.Kind == Flag && !e.NumericFlags:
		e.Bool(v.Bool())
	case t.Kind == Flag && v.Bool():
		e.Int(1)
	case t.Kind == Flag, t.Kind == Time && v.IsZero():
		e.Int(0)
	case t.Kind == Int:
		e.Int64(v.Int())
	case t.Kind == Time:
		at, _ := reflect.TypeAssert[time.Time](v)
		e.Int64(at.Unix())
	case t.Kind == Decimal:
		e.decimal(v)
	case t.Kind == JSON:
		e.Raw(v.Bytes())
	case t.Kind == List:
		e.Arr(func(*jx.Encoder) {
			for i := range v.Len() {
				e.value(t.Elem, v.Index(i))
			}
		})
	case t.Kind == Record:
		e.record(t, v)
	default:
		data, err := codec.Marshal(v.Interface())
		if err != nil {
			e.err = err
		}
		e.Raw(data)
	}
}

func (e *encoder) decimal(v reflect.Value) {
	if d, ok := reflect.TypeAssert[decimal.Decimal](v); ok {
		e.RawStr(d.String())
	} else if d, _ := reflect.TypeAssert[decimal.NullDecimal](v); d.Valid {
		e.RawStr(d.Decimal.String())
	} else {
		e.Null()
	}
}

func (e *encoder) record(t *Type, v reflect.Value) {
	e.ObjStart()
	for i := range t.Fields {
		f := &t.Fields[i]
		switch value := v.FieldByIndex(f.Index); {
		case f.OmitZero && value.IsZero():
		case e.ArrayRows && f.Name == "rows" && f.Type.Kind == List:
			e.table(f.Type.Elem, value)
		default:
			e.FieldStart(f.Name)
			e.value(f.Type, value)
		}
	}
	e.ObjEnd()
}

// table writes the members "structure" and "rows".
func (e *encoder) table(row *Type, rows reflect.Value) {
	e.FieldStart("structure")
	e.Arr(func(*jx.Encoder) {
		for _, f := range row.Fields {
			e.Str(f.Name)
		}
	})
	e.FieldStart("rows")
	e.Arr(func(*jx.Encoder) {
		for i := range rows.Len() {
			e.Arr(func(*jx.Encoder) {
				for _, f := range row.Fields {
					e.value(f.Type, rows.Index(i).FieldByIndex(f.Index))
				}
			})
		}
	})
}

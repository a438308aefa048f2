package schema

import (
	"fmt"
	"slices"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat/internal/codec"
	"github.com/aichat/aichat/internal/jsonread"
)

// The platform may send records as a table: {"structure":["id","name"],"rows":[[1,"a"]]}.
// Each row is turned into an object, which is then read like any other and kept as Raw.

// maxNameLength keeps the names, which each row repeats, from multiplying a reply's size.
const maxNameLength = 64

// An enclosing is the record around a value that is being read.
type enclosing struct {
	start jx.Decoder // at the record's opening brace
	names []string
}

// structure returns the column names, which may come after the rows.
func (e *enclosing) structure() []string {
	if e.names == nil {
		d := e.start
		table, _ := d.Raw()
		e.names = columnNames(table)
	}
	return e.names
}

func columnNames(table []byte) []string {
	names, _ := jsonread.List(jx.DecodeBytes(jsonread.Member(table, "structure")), jsonread.String)
	return names
}

// nameValues reads an array, and returns an object with its values under the names.
func nameValues(names []string, d *jx.Decoder) ([]byte, error) {
	var e jx.Encoder
	e.SetBytes(make([]byte, 0, 32*len(names)))
	e.ObjStart()
	n := 0
	err := d.Arr(func(d *jx.Decoder) error {
		d.Next() // skips white space
		value, err := d.Raw()
		if n < len(names) {
			if len(names[n]) > maxNameLength {
				return fmt.Errorf(`a name in "structure" is over %d bytes`, maxNameLength)
			}
			e.FieldStart(names[n])
			e.Raw(value)
		}
		n++
		return err
	})
	e.ObjEnd()
	if err == nil && n != len(names) {
		err = fmt.Errorf(`%d values under %d names in "structure"`, n, len(names))
	}
	return e.Bytes(), err
}

// onlyRow returns the object for a table of exactly one row, with which some of
// the platform's writes answer. If its one column is the record's id, or "id",
// the server is saying that it stored the request as it was, so the object also
// has the request's members.
func (t *Type) onlyRow(table, request []byte) ([]byte, bool) {
	rows, err := jsonread.List(jx.DecodeBytes(jsonread.Member(table, "rows")), func(d *jx.Decoder, row *jx.Raw) (err error) {
		*row, err = d.Raw()
		return err
	})
	if err != nil || len(rows) != 1 || t.Field("rows") != nil {
		return nil, false
	}
	if rows[0].Type() != jx.Array {
		return rows[0], true
	}
	names := columnNames(table)
	id := slices.IndexFunc(t.Fields, func(f Field) bool { return f.ID })
	row, err := nameValues(names, jx.DecodeBytes(rows[0]))
	if id >= 0 && len(names) == 1 && (names[0] == "id" || names[0] == t.Fields[id].Name) {
		row = codec.WithMember(request, t.Fields[id].Name, jsonread.Member(row, names[0]))
	}
	return row, err == nil
}

package aichat

import (
	"encoding/json"
	"fmt"

	"github.com/go-faster/jx"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/aichat/aichat/internal/codec"
)

const (
	// Some of the platform's lists allow only 1,000 rows.
	defaultPageSize = 200
	// Messages carry their tables, so their pages are smaller.
	defaultHistorySize = 50
)

// A Page is part of a list.
//
// Each paged list also has an All method, which fetches Limit rows at a time
// from Offset on. It yields every row that is in the list throughout the walk
// exactly once, even if the loop or someone else adds or removes rows
// meanwhile. If the order will not hold still and fewer rows come than the
// server counts, it ends with [ErrUnexpectedReply]. An error is the last thing
// that it yields. Rows that tie under an OrderBy come in order of id.
type Page[T any] struct {
	Rows []T `json:"rows" grade:"P"`
	// Count is the number of rows before paging, or -1 if the server did not say.
	Count int `json:"count" grade:"P"`

	Raw json.RawMessage `json:"-"`
}

// decodePage reads both of the platform's shapes: rows as objects, and rows as
// arrays under the names in "structure".
func decodePage[R any, PR result[R]](raw []byte, page *Page[R]) error {
	var wire struct {
		Structure []string         `json:"structure"`
		Rows      []jsontext.Value `json:"rows"`
		Count     *int             `json:"count"`
	}
	if err := codec.Unmarshal(raw, &wire); err != nil {
		return err
	}
	if wire.Rows == nil {
		return missing(raw, "rows")
	}
	*page = Page[R]{Rows: make([]R, 0, min(len(wire.Rows), defaultPageSize)), Count: -1, Raw: raw}
	if wire.Count != nil {
		page.Count = *wire.Count
	}
	for i, row := range wire.Rows {
		var decoded R
		var err error
		if row.Kind() == '[' {
			row, err = nameValues(wire.Structure, row)
		}
		if err == nil {
			err = decodeResult[R, PR](row, &decoded)
		}
		if err != nil {
			return fmt.Errorf("row %d: %w", i, err)
		}
		page.Rows = append(page.Rows, decoded)
	}
	return nil
}

// maxNameLength keeps names, which each row repeats, from multiplying a reply.
const maxNameLength = 64

func nameValues(names []string, row []byte) ([]byte, error) {
	values, err := elements(row)
	if err != nil {
		return nil, err
	}
	if len(values) != len(names) {
		return nil, fmt.Errorf(`%d values under %d names in "structure"`, len(values), len(names))
	}
	var e jx.Encoder
	e.ObjStart()
	for i, name := range names {
		if len(name) > maxNameLength {
			return nil, fmt.Errorf(`a name in "structure" is over %d bytes`, maxNameLength)
		}
		e.FieldStart(name)
		e.Raw(values[i])
	}
	e.ObjEnd()
	return e.Bytes(), nil
}

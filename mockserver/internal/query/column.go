package query

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/shopspring/decimal"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/internal/codec"
	"github.com/aichat/aichat/internal/schema"
)

// A key is a field's value in a form that can be compared. The kind of its column
// decides which part is set.
type key struct {
	text   string
	whole  int64 // a number, a flag or unix seconds
	amount *decimal.Decimal
}

func (k key) compare(other key) int {
	if k.amount != nil {
		return k.amount.Cmp(*other.amount)
	}
	return cmp.Or(cmp.Compare(k.whole, other.whole), strings.Compare(k.text, other.text))
}

// A column is a field that rows can be filtered and ordered by.
type column struct {
	name  string
	index []int
	kind  schema.Kind
}

// columnOf finds a field. A nested one is named as in usage.cost.
func columnOf(t reflect.Type, name string) (column, error) {
	c, field := column{name: name}, schema.Of(t)
	for step := range strings.SplitSeq(name, ".") {
		f := field.Field(step)
		if f == nil {
			return c, fmt.Errorf("the rows have no field %.80q", name)
		}
		c.index, c.kind, field = append(c.index, f.Index...), f.Type.Kind, f.Type
	}
	if field.Go == reflect.TypeFor[decimal.NullDecimal]() {
		c.index = append(c.index, 0)
	}
	if !slices.Contains([]schema.Kind{schema.String, schema.Int, schema.Flag, schema.Time, schema.Decimal}, c.kind) {
		return c, fmt.Errorf("field %q cannot be compared", name)
	}
	return c, nil
}

func (c column) key(row reflect.Value) (k key) {
	v := row.FieldByIndex(c.index)
	switch c.kind {
	case schema.String:
		k.text = v.String()
	case schema.Int:
		k.whole = v.Int()
	case schema.Flag:
		if v.Bool() {
			k.whole = 1
		}
	case schema.Time:
		if t, _ := reflect.TypeAssert[*time.Time](v.Addr()); !t.IsZero() {
			k.whole = t.Unix()
		}
	case schema.Decimal:
		k.amount, _ = reflect.TypeAssert[*decimal.Decimal](v.Addr())
	}
	return k
}

func (c column) text(k key) string {
	switch c.kind {
	case schema.String:
		return k.text
	case schema.Decimal:
		return k.amount.String()
	}
	return strconv.FormatInt(k.whole, 10)
}

// parse reads an operand by the column's type, because a query string has only text.
func (c column) parse(raw jsontext.Value) (key, error) {
	var v blocks.Value
	if err := v.UnmarshalJSON(raw); err != nil || v.Kind() == blocks.KindComposite {
		return key{}, errors.New("want a text, a flag or a number of at most 100 characters")
	}
	switch c.kind {
	case schema.String:
		// Unix seconds would sort before every date, and so match all days or none.
		if _, err := time.Parse(time.DateOnly, v.String()); err != nil && c.name == "day" {
			return key{}, errors.New("want a date such as 2026-12-01")
		}
		return key{text: v.String()}, nil
	case schema.Flag:
		if whole, ok := map[string]int64{"true": 1, "1": 1, "false": 0, "0": 0}[v.String()]; ok {
			return key{whole: whole}, nil
		}
		return key{}, errors.New("want true, false, 1 or 0")
	case schema.Decimal:
		if amount, ok := v.Decimal(); ok {
			return key{amount: &amount}, nil
		}
		return key{}, errors.New("want a number")
	}
	if whole, ok := v.Int64(); ok || c.kind == schema.Time && v.IsEmpty() {
		return key{whole: whole}, nil
	}
	return key{}, errors.New("want a whole number; a time is in unix seconds")
}

func (c column) parseList(raw jsontext.Value) ([]key, error) {
	var operands []jsontext.Value
	if codec.Unmarshal(raw, &operands) != nil {
		return nil, errors.New("want a list of values")
	}
	keys := make([]key, len(operands))
	for i, operand := range operands {
		var err error
		if keys[i], err = c.parse(operand); err != nil {
			return nil, err
		}
	}
	return keys, nil
}

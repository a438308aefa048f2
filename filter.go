package aichat

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/shopspring/decimal"

	"github.com/aichat/aichat/internal/codec"
	"github.com/aichat/aichat/internal/jsonread"
	"github.com/aichat/aichat/internal/schema"
)

// A Filter selects, orders and pages a manager's list. Name each field as in
// its json tag, such as "createdAt". A filter is sent in the form that the
// platform's other lists take.
type Filter struct {
	Where   []Condition // all must hold
	OrderBy []Order
	Limit   int // up to 50,000; 0 means 200
	Offset  int
}

// Where returns a filter with the given conditions.
func Where(conditions ...Condition) Filter { return Filter{Where: conditions} }

// Operand is what a field can be compared with. A time is sent as unix seconds.
// For the field "day", it is sent as its date in its own time zone.
type Operand interface {
	~string | ~bool | ~int | ~int32 | ~int64 | ~uint32 | ~uint64 | time.Time | decimal.Decimal
}

// A Condition is one test of a field, made by a function such as [Eq].
type Condition struct {
	clause string
	term   []jsontext.Value
	err    error
}

// Eq selects the rows whose field equals v.
func Eq[T Operand](field string, v T) Condition { return compare(field, "=", v) }

// NotEq selects the rows whose field differs from v.
func NotEq[T Operand](field string, v T) Condition { return compare(field, "!=", v) }

// Gt selects the rows whose field is greater than v.
func Gt[T Operand](field string, v T) Condition { return compare(field, ">", v) }

// Gte selects the rows whose field is at least v.
func Gte[T Operand](field string, v T) Condition { return compare(field, ">=", v) }

// Lt selects the rows whose field is less than v.
func Lt[T Operand](field string, v T) Condition { return compare(field, "<", v) }

// Lte selects the rows whose field is at most v.
func Lte[T Operand](field string, v T) Condition { return compare(field, "<=", v) }

// Like selects the rows whose field contains a pattern, in which % stands for
// any text. The match is case-sensitive.
func Like(field, pattern string) Condition { return compare(field, "like", pattern) }

// In selects the rows whose field is one of the values. With no values, it selects no row.
func In[T Operand](field string, values ...T) Condition { return condition("whereIn", values, field) }

// NotIn selects the rows whose field is none of the values.
func NotIn[T Operand](field string, values ...T) Condition {
	return condition("whereNotIn", values, field)
}

// Between selects the rows whose field is from one value to another, inclusive.
func Between[T Operand](field string, from, to T) Condition {
	return condition("whereBetween", []T{from, to}, field)
}

// NotBetween selects the rows that [Between] does not.
func NotBetween[T Operand](field string, from, to T) Condition {
	return condition("whereNotBetween", []T{from, to}, field)
}

func compare[T Operand](field, op string, v T) Condition { return condition("where", v, field, op) }

// condition makes the term [words..., operand], whose first word is the field's name.
func condition[T any](clause string, operand T, words ...string) Condition {
	c := Condition{clause: clause}
	add := func(value []byte, err error) { c.term, c.err = append(c.term, value), cmp.Or(c.err, err) }
	for _, word := range words {
		add(codec.Marshal(word))
	}
	if words[0] == "day" {
		add(codec.Marshal(operand, jsonv2.WithMarshalers(jsonv2.MarshalFunc(func(t time.Time) ([]byte, error) {
			return t.AppendFormat(nil, `"`+time.DateOnly+`"`), nil
		}))))
	} else {
		add(codec.Marshal(operand))
	}
	return c
}

// emptyList reports whether c is the given clause with no values, which a
// query string cannot express.
func (c Condition) emptyList(clause string) bool {
	return c.clause == clause && len(c.term) == 2 && string(c.term[1]) == "[]"
}

// An Order is one key to sort by, made by [Asc] or [Desc].
type Order struct{ term [2]string }

// Asc sorts by a field, lowest first.
func Asc(field string) Order { return Order{[2]string{field, "asc"}} }

// Desc sorts by a field, highest first.
func Desc(field string) Order { return Order{[2]string{field, "desc"}} }

// clauses are the platform's, in the order that a filter is written and read.
var clauses = []string{"where", "whereNot", "whereIn", "whereNotIn", "whereBetween", "whereNotBetween"}

type filterPaging struct {
	Limit   int         `json:"limit"`
	Offset  int         `json:"offset"`
	OrderBy [][2]string `json:"orderBy,omitzero"`
}

// MarshalJSON writes the filter in its wire form.
func (f Filter) MarshalJSON() ([]byte, error) {
	terms := map[string][][]jsontext.Value{}
	for _, c := range f.Where {
		switch {
		case c.err != nil:
			return nil, c.err
		case c.clause == "":
			return nil, errors.New("a filter has a zero Condition; make one with a function such as Eq")
		case !c.emptyList("whereNotIn"):
			terms[c.clause] = append(terms[c.clause], c.term)
		}
	}
	var where []Field
	for _, clause := range clauses {
		if terms[clause] != nil {
			where = append(where, WithField(clause, terms[clause]))
		}
	}
	wire := filterPaging{Limit: cmp.Or(f.Limit, defaultPageSize), Offset: f.Offset}
	for _, o := range f.OrderBy {
		wire.OrderBy = append(wire.OrderBy, o.term)
	}
	return encodeParams(wire, where)
}

// UnmarshalJSON reads a filter's wire form.
func (f *Filter) UnmarshalJSON(data []byte) error {
	var wire filterPaging
	if err := codec.Unmarshal(data, &wire); err != nil {
		return err
	}
	for key := range jsonread.Members(data) {
		if !slices.Contains(clauses, string(key)) && schema.For[filterPaging]().Field(string(key)) == nil {
			return fmt.Errorf("a filter has no clause %.40q", key)
		}
	}
	*f = Filter{Limit: wire.Limit, Offset: wire.Offset}
	for _, clause := range clauses {
		var terms [][]jsontext.Value
		if raw := jsonread.Member(data, clause); raw != nil {
			if err := codec.Unmarshal(raw, &terms); err != nil {
				return fmt.Errorf("clause %q: %w", clause, err)
			}
		}
		for _, term := range terms {
			f.Where = append(f.Where, Condition{clause: clause, term: term})
		}
	}
	for _, term := range wire.OrderBy {
		f.OrderBy = append(f.OrderBy, Order{term})
	}
	return nil
}

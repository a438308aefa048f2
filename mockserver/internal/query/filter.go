// Package query reads the platform's query strings, and filters, orders and
// pages rows by the names of their JSON fields.
package query

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/aichat/aichat/internal/jsonread"
)

const (
	// MaxLimit is the platform's largest page.
	MaxLimit = 50_000
	// maxTerms bounds a filter's conditions and sort keys together.
	maxTerms = 100
)

// A Filter is the request of every ByFilter command.
type Filter struct {
	Limit           int                `json:"limit"`
	Offset          int                `json:"offset"`
	Where           [][]jsontext.Value `json:"where,omitzero"`
	WhereNot        [][]jsontext.Value `json:"whereNot,omitzero"`
	WhereIn         [][]jsontext.Value `json:"whereIn,omitzero"`
	WhereNotIn      [][]jsontext.Value `json:"whereNotIn,omitzero"`
	WhereBetween    [][]jsontext.Value `json:"whereBetween,omitzero"`
	WhereNotBetween [][]jsontext.Value `json:"whereNotBetween,omitzero"`
	OrderBy         [][]string         `json:"orderBy,omitzero"`
}

// CheckPage returns an error unless limit and offset are in range.
func CheckPage(limit, offset int) error {
	switch {
	case limit < 1 || limit > MaxLimit:
		return fmt.Errorf(`"limit" must be from 1 to %d`, MaxLimit)
	case offset < 0:
		return errors.New(`"offset" must not be negative`)
	}
	return nil
}

// Apply returns a page of the rows that f selects, and how many it selects.
// Rows that sort alike keep their order.
func Apply[T any](f Filter, rows []T) (page []T, count int, err error) {
	if err := CheckPage(f.Limit, f.Offset); err != nil {
		return nil, 0, err
	}
	tests, err := f.tests(reflect.TypeFor[T]())
	if err != nil {
		return nil, 0, err
	}
	order, err := f.order(reflect.TypeFor[T]())
	if err != nil {
		return nil, 0, err
	}
	var selected []reflect.Value
	for i := range rows {
		row := reflect.ValueOf(&rows[i]).Elem()
		if !slices.ContainsFunc(tests, func(holds test) bool { return !holds(row) }) {
			selected = append(selected, row)
		}
	}
	if len(f.OrderBy) > 0 {
		slices.SortStableFunc(selected, order)
	}
	rest := selected[min(f.Offset, len(selected)):]
	page = make([]T, min(f.Limit, len(rest)))
	for i := range page {
		page[i], _ = reflect.TypeAssert[T](rest[i])
	}
	return page, len(selected), nil
}

type test func(row reflect.Value) bool

// A predicate makes the test of a field from the rest of a term.
type predicate func(c column, operands []jsontext.Value) (func(key) bool, error)

func (f Filter) tests(t reflect.Type) ([]test, error) {
	var tests []test
	terms := len(f.OrderBy)
	for _, clause := range []struct {
		name, form string
		terms      [][]jsontext.Value
		predicate  predicate
		want       bool
	}{
		{"where", "[field, op, value]", f.Where, compares, true},
		{"whereNot", "[field, value]", f.WhereNot, equals, false},
		{"whereIn", "[field, values]", f.WhereIn, among, true},
		{"whereNotIn", "[field, values]", f.WhereNotIn, among, false},
		{"whereBetween", "[field, range]", f.WhereBetween, between, true},
		{"whereNotBetween", "[field, range]", f.WhereNotBetween, between, false},
	} {
		terms += len(clause.terms)
		if terms > maxTerms {
			return nil, fmt.Errorf("a filter may have at most %d terms", maxTerms)
		}
		for _, term := range clause.terms {
			if len(term) != strings.Count(clause.form, ",")+1 {
				return nil, fmt.Errorf("%s: a term must be %s", clause.name, clause.form)
			}
			c, err := columnOf(t, jsonread.Scalar(term[0]))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", clause.name, err)
			}
			holds, err := clause.predicate(c, term[1:])
			if err != nil {
				return nil, fmt.Errorf("%s: field %q: %w", clause.name, c.name, err)
			}
			tests = append(tests, func(row reflect.Value) bool { return holds(c.key(row)) == clause.want })
		}
	}
	return tests, nil
}

// operators says, for each, whether it holds for less, equal and greater.
var operators = map[string][3]bool{
	"=": {false, true, false}, "==": {false, true, false}, "!=": {true, false, true},
	"<": {true, false, false}, "<=": {true, true, false},
	">": {false, false, true}, ">=": {false, true, true},
}

func compares(c column, operands []jsontext.Value) (func(key) bool, error) {
	op := jsonread.Scalar(operands[0])
	if op == "like" {
		pattern := jsonread.Scalar(operands[1])
		if strings.Count(pattern, "%") > maxTerms {
			return nil, fmt.Errorf("a pattern may have at most %d wildcards", maxTerms)
		}
		parts := strings.Split(pattern, "%")
		return func(k key) bool { return like(c.text(k), parts) }, nil
	}
	outcomes, ok := operators[op]
	if !ok {
		return nil, fmt.Errorf("%.20q is not one of = == != > < >= <= like", op)
	}
	operand, err := c.parse(operands[1])
	return func(k key) bool { return outcomes[k.compare(operand)+1] }, err
}

func equals(c column, operands []jsontext.Value) (func(key) bool, error) {
	operand, err := c.parse(operands[0])
	return func(k key) bool { return k.compare(operand) == 0 }, err
}

func among(c column, operands []jsontext.Value) (func(key) bool, error) {
	keys, err := c.parseList(operands[0])
	slices.SortFunc(keys, key.compare)
	return func(k key) bool {
		_, found := slices.BinarySearchFunc(keys, k, key.compare)
		return found
	}, err
}

func between(c column, operands []jsontext.Value) (func(key) bool, error) {
	ends, err := c.parseList(operands[0])
	if err == nil && len(ends) != 2 {
		err = errors.New("a range must be [from, to]")
	}
	return func(k key) bool { return k.compare(ends[0]) >= 0 && k.compare(ends[1]) <= 0 }, err
}

// like reports whether a text has, in order, the parts that stand between a
// pattern's wildcards. As on the platform, it looks for a substring, and case matters.
func like(text string, parts []string) bool {
	for _, part := range parts {
		var found bool
		if _, text, found = strings.Cut(text, part); !found {
			return false
		}
	}
	return true
}

func (f Filter) order(t reflect.Type) (func(a, b reflect.Value) int, error) {
	columns, signs := make([]column, len(f.OrderBy)), make([]int, len(f.OrderBy))
	for i, term := range f.OrderBy {
		if len(term) == 2 {
			signs[i] = map[string]int{"asc": 1, "desc": -1}[strings.ToLower(term[1])]
		}
		if signs[i] == 0 {
			return nil, errors.New(`orderBy: a term must be [field, "asc"] or [field, "desc"]`)
		}
		var err error
		if columns[i], err = columnOf(t, term[0]); err != nil {
			return nil, fmt.Errorf("orderBy: %w", err)
		}
	}
	return func(a, b reflect.Value) int {
		for i, c := range columns {
			if order := c.key(a).compare(c.key(b)); order != 0 {
				return signs[i] * order
			}
		}
		return 0
	}, nil
}

package format

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/aichat/aichat/blocks"
)

// This file has the rules that look at all the rows of a block: whose currency
// applies, how many decimals a price has, the order of points, and the size limit.

// maxDigits is the most decimals that a number is ever shown with.
const maxDigits = 20

func validDigits(digits int64) bool { return 0 <= digits && digits <= maxDigits }

// staffTools are the module's tools that list other people's records.
var staffTools = []string{"get_margin_calls", "find_accounts", "find_customers", "find_managers", "list_groups"}

// aboutOthers reports whether rows are about other people's accounts. Those may
// be in another currency than the viewer's.
func aboutOthers(source string, fields []blocks.Field, rows blocks.Rows) bool {
	return slices.Contains(staffTools, source) || severalLogins(rows, "login") ||
		slices.ContainsFunc(fields, func(f blocks.Field) bool {
			// Order numbers have the login format too.
			return f.LabelKey == "ai.columns.login" && f.Key != "login" && severalLogins(rows, f.Key)
		})
}

func severalLogins(rows blocks.Rows, key string) bool {
	index := rows.Index(key)
	if index < 0 {
		return false
	}
	var first blocks.Value
	for row := range rows.Len() {
		switch v := rows.At(row, index); {
		case v.IsEmpty(), v == first:
		case first.IsEmpty():
			first = v
		case !bytes.Equal(appendLogin(nil, v), appendLogin(nil, first)):
			return true
		}
	}
	return false
}

// A precision is the number of decimals for a price.
type precision struct {
	digits int8
	given  bool // by the row or the caller; false if we inferred it from the prices
}

// pricePrecisions returns the precision of each row's prices, which stand under
// the given key indexes. It is the row's "digits", or else the caller's for the
// row's symbol, or else the most decimals that the symbol's prices have.
func (f *Formatter) pricePrecisions(rows blocks.Rows, prices []int) []precision {
	precisions := make([]precision, rows.Len())
	digitsIndex, given := rows.Index("digits"), 0
	for row := 0; digitsIndex >= 0 && row < len(precisions); row++ {
		v := rows.At(row, digitsIndex)
		if n, ok := v.Int64(); ok && v.Kind() != blocks.KindBool && validDigits(n) {
			precisions[row] = precision{int8(n), true}
			given++
		}
	}
	if given == len(precisions) {
		return precisions
	}

	// The rows of one symbol share a precision, which is kept in the first of them.
	symbolIndex, firstRows := rows.Index("symbol"), map[string]int32{}
	shared, firstRowOf := make([]precision, len(precisions)), make([]int32, len(precisions))
	for row := range precisions {
		symbol := rows.At(row, symbolIndex).String()
		first, seen := firstRows[symbol]
		if !seen {
			first = int32(row)
			firstRows[symbol], shared[first] = first, f.callersPrecision(symbol)
		}
		firstRowOf[row] = first
		if most := &shared[first]; !most.given {
			for _, index := range prices {
				most.digits = max(most.digits, sentPrecision(rows.At(row, index)).digits)
			}
		}
	}
	for row, first := range firstRowOf {
		if !precisions[row].given {
			precisions[row] = shared[first]
		}
	}
	return precisions
}

func (f *Formatter) callersPrecision(symbol string) precision {
	if symbol != "" && f.opts.PriceDigits != nil {
		if n, ok := f.opts.PriceDigits(symbol); ok && validDigits(int64(n)) {
			return precision{int8(n), true}
		}
	}
	return precision{}
}

// sentPrecision counts a value's decimals, with trailing zeros, up to maxDecimals.
func sentPrecision(v blocks.Value) precision {
	literal, ok := figure(v)
	if !ok {
		return precision{}
	}
	d, _ := parseDecimal(literal)
	return precision{digits: int8(min(len(d.fraction), maxDecimals))}
}

// magnitude returns v as a float, or NaN if it is not a number. Floats only order
// and place points: every figure that is printed comes from the exact value.
func magnitude(format blocks.Format, v blocks.Value) float64 {
	const limit = math.MaxFloat64 / 4 // keeps differences finite
	literal, ok := figure(v)
	if !ok {
		return math.NaN()
	}
	if isTime(format) {
		if seconds, _, ok := unixSeconds(literal); ok && seconds != 0 {
			return float64(seconds)
		}
	}
	x, _ := strconv.ParseFloat(literal, 64) // out of range is ±Inf
	return min(max(x, -limit), limit)
}

// ascendingOrder returns the rows in ascending order of their x, or nil if they
// are in that order already. The module promises that order, but if it fails to
// keep it, the ends of a chart would get the wrong labels.
func ascendingOrder(rows blocks.Rows, x *column) []int {
	at := func(row int) float64 { return magnitude(x.format, rows.At(row, x.index)) }
	sorted, highest := true, math.Inf(-1)
	for row := 0; row < rows.Len() && sorted; row++ {
		if value := at(row); !math.IsNaN(value) {
			sorted, highest = value >= highest, value
		}
	}
	if sorted {
		return nil
	}
	order, xs := make([]int, rows.Len()), make([]float64, rows.Len())
	for row := range order {
		order[row], xs[row] = row, at(row)
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(xs[a], xs[b]) })
	return order
}

// maxExpansion is how many cells a block may have for each column, row and value
// that the server sent.
const maxExpansion = 32

// tooSparse reports whether showing the rows would take far more room than they
// were sent in. A few kilobytes can name thousands of columns and thousands of
// empty rows, or show one long text in every column.
func tooSparse(rows blocks.Rows, columns []column) bool {
	if len(columns) <= maxExpansion {
		return false
	}
	repeated, seen := make([]bool, len(columns)), map[int]bool{}
	for i := range columns {
		repeated[i] = seen[columns[i].index]
		seen[columns[i].index] = true
	}
	budget := maxExpansion * (len(columns) + rows.Len())
	for row := 0; row < rows.Len() && budget >= 0; row++ {
		for i := range columns {
			v := rows.At(row, columns[i].index)
			if repeated[i] || v.Kind() == blocks.KindAbsent {
				budget -= 1 + len(v.String())
			} else {
				budget += maxExpansion + len(v.String())
			}
		}
	}
	return budget < 0
}

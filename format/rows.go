package format

import (
	"bytes"
	"slices"
	"strings"

	"github.com/aichat/aichat/blocks"
)

// maxPriceDigits bounds the decimals that a row or a caller can ask for.
const maxPriceDigits = 20

func validDigits(digits int64) bool { return 0 <= digits && digits <= maxPriceDigits }

// A sheet formats the cells of one table or series. It is not safe to share.
type sheet struct {
	rows    blocks.Rows
	columns []column
	places  []int // of each column's key in rows

	currencyPlace   int
	accountCurrency string
	digits          []int // of each row's prices; nil if no column is a price

	// The text of all cells shares one growing allocation.
	text    strings.Builder
	scratch []byte
}

func (f *Formatter) sheet(source string, fields []blocks.Field, rows blocks.Rows) *sheet {
	s := &sheet{
		rows:          rows,
		columns:       make([]column, len(fields)),
		places:        make([]int, len(fields)),
		currencyPlace: rows.Index("currency"),
		scratch:       make([]byte, 0, 64),
	}
	var prices []int
	for i, field := range fields {
		s.columns[i], s.places[i] = f.column(field), rows.Index(field.Key)
		if field.Format == blocks.FormatPrice {
			prices = append(prices, s.places[i])
		}
	}
	if f.opts.Currency != "" && !aboutOthers(source, fields, rows) {
		s.accountCurrency = f.opts.Currency
	}
	if prices != nil {
		s.digits = f.priceDigits(rows, prices)
	}
	return s
}

func (s *sheet) value(row, col int) blocks.Value { return s.rows.At(row, s.places[col]) }

func (s *sheet) facts(row int) rowFacts {
	facts := rowFacts{currency: s.accountCurrency}
	if s.currencyPlace >= 0 {
		if v := s.rows.At(row, s.currencyPlace); v.Kind() == blocks.KindString && !v.IsEmpty() {
			facts.currency = v.String()
		} else if !v.IsEmpty() { // such as 978: it has a currency, but not one that we can name
			facts.currency = ""
		}
	}
	if s.digits != nil {
		facts.digits = s.digits[row]
	}
	return facts
}

// reserve makes room for the text of all cells, if they are of usual length.
func (s *sheet) reserve() {
	rowBytes := 0
	for i := range s.columns {
		rowBytes += 14
		if s.columns[i].format == blocks.FormatDateTime {
			rowBytes += 12
		}
	}
	s.text.Grow(rowBytes * s.rows.Len())
}

func (s *sheet) cell(row, col int) Cell {
	var tone Tone
	s.scratch, tone = s.columns[col].append(s.scratch[:0], s.value(row, col), s.facts(row))
	s.text.Write(s.scratch)
	return Cell{s.text.String()[s.text.Len()-len(s.scratch):], tone}
}

// staffTools are the module's tools that list other people's records.
var staffTools = []string{"get_margin_calls", "find_accounts", "find_customers", "find_managers", "list_groups"}

// aboutOthers reports whether rows are about other people's accounts, of which
// the viewer's currency says nothing.
func aboutOthers(source string, fields []blocks.Field, rows blocks.Rows) bool {
	return slices.Contains(staffTools, source) || severalLogins(rows, "login") ||
		slices.ContainsFunc(fields, func(f blocks.Field) bool {
			// Order numbers have the login format too.
			return f.LabelKey == "ai.columns.login" && f.Key != "login" && severalLogins(rows, f.Key)
		})
}

func severalLogins(rows blocks.Rows, key string) bool {
	place := rows.Index(key)
	if place < 0 {
		return false
	}
	var first blocks.Value
	for row := range rows.Len() {
		switch v := rows.At(row, place); {
		case v.IsEmpty(), v == first:
		case first.IsEmpty():
			first = v
		case !bytes.Equal(appendLogin(nil, v), appendLogin(nil, first)):
			return true
		}
	}
	return false
}

// priceDigits returns the decimals for each row's prices: the row's "digits",
// else the caller's for its symbol, else the most that the symbol's prices have.
func (f *Formatter) priceDigits(rows blocks.Rows, prices []int) []int {
	const unknown = -1
	digitsPlace, symbolPlace := rows.Index("digits"), rows.Index("symbol")
	digits := make([]int, rows.Len())
	for row := range digits {
		digits[row] = unknown
		v := rows.At(row, digitsPlace)
		if n, ok := v.Int64(); ok && v.Kind() != blocks.KindBool && validDigits(n) {
			digits[row] = int(n)
		}
	}
	if !slices.Contains(digits, unknown) {
		return digits
	}

	bySymbol := map[string]int{}
	for row := range digits {
		symbol := rows.At(row, symbolPlace).String()
		most := bySymbol[symbol]
		for _, place := range prices {
			most = max(most, sentDecimals(rows.At(row, place)))
		}
		bySymbol[symbol] = most
	}
	for symbol := range bySymbol {
		if symbol == "" || f.opts.PriceDigits == nil {
			continue
		}
		if n, ok := f.opts.PriceDigits(symbol); ok && validDigits(int64(n)) {
			bySymbol[symbol] = n
		}
	}
	for row := range digits {
		if digits[row] == unknown {
			digits[row] = bySymbol[rows.At(row, symbolPlace).String()]
		}
	}
	return digits
}

// sentDecimals counts a value's decimals, trailing zeros too, up to maxDecimals.
func sentDecimals(v blocks.Value) int {
	literal, ok := figure(v)
	if !ok {
		return 0
	}
	var buf [40]byte
	return min(parseNumber(buf[:], literal).decimals(), maxDecimals)
}

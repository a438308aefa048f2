package format

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"io"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/aichat/aichat/blocks"
)

// WriteCSV writes the blocks as CSV, with an empty line between two blocks.
//
// A table or series is a row of captions and its rows. Metrics are a row each:
// caption, value and currency. Numbers are exact and unformatted, times are
// RFC 3339 in the viewer's zone, and codes are words. Text passes through
// [Sanitize], and gets an apostrophe where a spreadsheet would run it as a
// formula. CSV has no place for a block's truncation; the caller should say so.
func (f *Formatter) WriteCSV(w io.Writer, list blocks.List) error {
	// Both writers keep their first error, which Flush returns.
	out := bufio.NewWriter(w)
	records := csv.NewWriter(out)
	for i, block := range shown(list) {
		if i > 0 {
			_ = records.Write(nil)
		}
		write := func(record []string) {
			if len(record) == 1 && record[0] == "" {
				// Package csv would write an empty line, which readers pass over.
				records.Flush()
				_, _ = out.WriteString("\"\"\n")
				return
			}
			_ = records.Write(record)
		}
		switch b := block.(type) {
		case *blocks.Table:
			f.rowRecords(write, f.sheet(b.Source, b.Columns, b.Rows), b.Columns)
		case *blocks.Series:
			f.rowRecords(write, f.sheet(b.Source, seriesFields(b), b.Points), seriesFields(b))
		case *blocks.Metrics:
			f.metricRecords(write, b)
		}
	}
	records.Flush()
	return out.Flush()
}

// rowRecords names currencies where amounts in several would otherwise look alike:
// a column's in its caption, and the rows' in a column of their own.
func (f *Formatter) rowRecords(write func([]string), s *sheet, fields []blocks.Field) {
	currencies, byRow := map[string]bool{}, false
	for _, field := range fields {
		if field.Format == blocks.FormatMoney && field.Currency != "" {
			currencies[field.Currency] = true
		}
		byRow = byRow || field.Format == blocks.FormatMoney && field.Currency == ""
	}
	for row := 0; byRow && row < s.rows.Len(); row++ {
		currencies[s.facts(row).currency] = true
	}
	mixed := len(currencies) > 1
	byRow = byRow && mixed && !slices.ContainsFunc(fields, func(f blocks.Field) bool { return f.Key == "currency" })

	var record []string
	for _, field := range fields {
		caption := f.label(field).Label
		if mixed && field.Format == blocks.FormatMoney && field.Currency != "" {
			caption += " (" + field.Currency + ")"
		}
		record = append(record, inert(caption))
	}
	if byRow {
		record = append(record, inert(f.Caption("ai.columns.currency", "")))
	}
	write(record)
	for row := range s.rows.Len() {
		for i, field := range fields {
			record[i] = f.csvValue(field.Format, s.value(row, i))
		}
		if byRow {
			record[len(fields)] = inert(s.facts(row).currency)
		}
		write(record)
	}
}

func (f *Formatter) metricRecords(write func([]string), m *blocks.Metrics) {
	write([]string{inert(f.title(m.Header)), inert(f.Caption("format.value", "")), inert(f.Caption("ai.columns.currency", ""))})
	for _, item := range m.Items {
		currency := ""
		if item.Format == blocks.FormatMoney {
			currency = cmp.Or(item.Currency, f.opts.Currency)
		}
		write([]string{inert(f.label(item.Field).Label), f.csvValue(item.Format, item.Value), inert(currency)})
	}
}

func (f *Formatter) csvValue(format blocks.Format, v blocks.Value) string {
	if word := f.codeWord(format, v); word != "" {
		return inert(word)
	}
	literal, ok := figure(v)
	switch {
	case ok && isTime(format):
		if t, ok := instant(literal, f.opts.Location); ok {
			return rfc3339(t)
		}
	case ok && format == blocks.FormatLogin:
		return string(appendLogin(nil, v))
	case ok && isNumeric(format):
		return string(parseNumber(nil, literal).appendPlain(nil))
	}
	if v.Kind() == blocks.KindNumber {
		return literal
	}
	return inert(v.String())
}

func rfc3339(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	if _, offset := t.Zone(); offset%60 != 0 {
		t = t.UTC() // RFC 3339 has no seconds in an offset, as old zones do
	}
	return t.Format(time.RFC3339)
}

// formulaStarts are the characters that make a cell a formula, with the
// full-width forms that East Asian spreadsheets accept too.
const formulaStarts = "=+-@＝＋－＠"

// inert puts an apostrophe before text that a spreadsheet would run. It does
// the same after a semicolon, tab or newline, because a spreadsheet that splits
// on another separator than the comma starts a cell there.
func inert(text string) string {
	text = Sanitize(text)
	if !strings.ContainsAny(text, formulaStarts+"\t") {
		return text
	}
	var out strings.Builder
	for text != "" {
		end := strings.IndexAny(text, ";\t\n") + 1
		if end == 0 {
			end = len(text)
		}
		// The first cell is judged past any separators: some spreadsheets trim them.
		scope := text[:end]
		if out.Len() == 0 {
			scope = text
		}
		if startsFormula(scope) || out.Len() == 0 && text[0] == '\t' {
			out.WriteByte('\'')
		}
		out.WriteString(text[:end])
		text = text[end:]
	}
	return out.String()
}

func startsFormula(text string) bool {
	for _, r := range text {
		if !unicode.IsSpace(r) && !unicode.Is(unicode.Cf, r) && r != '"' {
			return strings.ContainsRune(formulaStarts, r)
		}
	}
	return false
}

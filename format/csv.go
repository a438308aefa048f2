package format

import (
	"bytes"
	"encoding/csv"
	"io"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/aichat/aichat/blocks"
)

// WriteCSV writes the blocks for a spreadsheet in the viewer's locale, with an
// empty line between two blocks.
//
// A table or series is a row of captions and then its rows. Metrics are a row
// each: caption, value and currency. A truncated block ends with its note.
// Numbers are exact and ungrouped, times are RFC 3339 in the viewer's zone, and
// codes are words. Text passes through [Sanitize], and gets an apostrophe where
// a spreadsheet would run it as a formula.
//
// If the locale's decimal mark is a comma, numbers have one and the separator is
// a semicolon. Lines end in CRLF, and output that is not all ASCII starts with a
// byte-order mark. A program that parses the output should use a formatter for
// English, whose separator is always a comma.
func (f *Formatter) WriteCSV(w io.Writer, list blocks.List) error {
	const byteOrderMark = "\ufeff"
	c := csvWriter{f: f, buffer: bytes.NewBufferString(byteOrderMark), decimalComma: f.locale.Latin.Decimal == ","}
	c.records = csv.NewWriter(c.buffer)
	c.records.UseCRLF = true
	if c.decimalComma {
		c.records.Comma = ';'
	}
	first := true
	for s := range f.sheets(list) {
		if !first {
			c.write(nil)
		}
		first = false
		c.block(s)
	}
	c.records.Flush()

	// Excel reads a file without the mark in the system's code page.
	if !slices.ContainsFunc(c.buffer.Bytes()[len(byteOrderMark):], func(b byte) bool { return b >= utf8.RuneSelf }) {
		c.buffer.Next(len(byteOrderMark))
	}
	_, err := c.buffer.WriteTo(w)
	return err
}

// A csvWriter collects the output in memory, where writing cannot fail.
type csvWriter struct {
	f            *Formatter
	buffer       *bytes.Buffer
	records      *csv.Writer
	decimalComma bool
	width        int // of the last record
}

func (c *csvWriter) write(record []string) {
	c.width = len(record)
	if len(record) == 1 && record[0] == "" {
		// Package csv would write an empty line, which readers skip.
		c.records.Flush()
		c.buffer.WriteString("\"\"\r\n")
		return
	}
	_ = c.records.Write(record)
}

func (c *csvWriter) block(s *sheet) {
	if s.blockType == TypeMetrics {
		c.metrics(s)
	} else if !s.malformed {
		c.rows(s)
	}
	if s.truncated || s.malformed {
		record := make([]string, max(c.width, 1))
		record[0] = c.text(s.note)
		c.write(record)
	}
}

// rows names the currencies if there are several, because the amounts would
// otherwise look alike. A column's currency goes in its caption, and the rows'
// currencies go in a column of their own.
func (c *csvWriter) rows(s *sheet) {
	currencies := map[string]bool{}
	byRow := -1 // a money column that takes its currency from the row
	for col := range s.columns {
		switch column := &s.columns[col]; {
		case column.class != classMoney:
		case column.currency != "":
			currencies[column.currency] = true
		default:
			byRow = col
		}
	}
	for row := 0; byRow >= 0 && row < s.height; row++ {
		currencies[s.currency(row, byRow)] = true
	}
	// An amount in pence must not pass for one in the account's pounds either.
	named := len(currencies) > 1
	for code := range currencies {
		named = named || isMinorUnit(code)
	}
	addColumn := named && byRow >= 0 && !slices.ContainsFunc(s.columns, func(c column) bool { return c.Key == "currency" })

	var record []string
	for _, column := range s.columns {
		caption := column.Label
		if named && column.class == classMoney && column.currency != "" {
			caption += " (" + column.currency + ")"
		}
		record = append(record, c.text(caption))
	}
	if addColumn {
		record = append(record, c.text(c.f.Caption("ai.columns.currency", "")))
	}
	c.write(record)
	for row := range s.height {
		for col := range s.columns {
			record[col] = c.value(&s.columns[col], s.value(row, col))
		}
		if addColumn {
			record[len(s.columns)] = c.text(s.currency(row, byRow))
		}
		c.write(record)
	}
}

func (c *csvWriter) metrics(s *sheet) {
	c.write([]string{c.text(s.title), c.text(c.f.Caption("format.value", "")), c.text(c.f.Caption("ai.columns.currency", ""))})
	for col := range s.columns {
		column, currency := &s.columns[col], ""
		if column.class == classMoney {
			currency = s.currency(0, col)
		}
		c.write([]string{c.text(column.Label), c.value(column, s.value(0, col)), c.text(currency)})
	}
}

func (c *csvWriter) value(column *column, v blocks.Value) string {
	if word := c.f.codeWord(column.format, v); word != "" {
		return c.text(word)
	}
	literal, ok := figure(v)
	switch {
	case !ok, column.class < classTime && v.Kind() != blocks.KindNumber:
		return c.text(v.String())
	case column.class == classTime:
		if seconds, _, ok := unixSeconds(literal); ok {
			return rfc3339(seconds, c.f.opts.Location)
		}
	case column.class == classLogin:
		literal = string(appendLogin(nil, v))
	case column.class > classLogin:
		literal = plainNumber(literal)
	}
	if c.decimalComma {
		return strings.Replace(literal, ".", ",", 1)
	}
	return literal
}

func rfc3339(seconds int64, zone *time.Location) string {
	if seconds == 0 {
		return ""
	}
	t := time.Unix(seconds, 0).In(zone)
	if _, offset := t.Zone(); offset%60 != 0 {
		t = t.UTC() // old zones have seconds in their offset, which RFC 3339 cannot write
	}
	return t.Format(time.RFC3339)
}

// formulaStarts are the characters that make a cell a formula, with the
// full-width forms that East Asian spreadsheets accept too.
const formulaStarts = "=+-@＝＋－＠"

// text puts an apostrophe before text that a spreadsheet would run. It does the
// same after a character that another locale takes for the separator, because a
// spreadsheet in that locale starts a cell there.
func (c *csvWriter) text(text string) string {
	separators := ";\t\n"
	if c.decimalComma {
		separators = ",;\t\n"
	}
	text = Sanitize(text)
	if !strings.ContainsAny(text, formulaStarts+"\t") {
		return text
	}
	var out strings.Builder
	for text != "" {
		end := strings.IndexAny(text, separators) + 1
		if end == 0 {
			end = len(text)
		}
		// At the start, look past any tabs and newlines, which some spreadsheets trim.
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

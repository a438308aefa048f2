package format

import (
	"bytes"
	"iter"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/aichat/aichat/blocks"
)

// A sheet is one block as a grid of cells, ready to be written in any output. A
// series has its x axis as the first column and a column for each line. Metrics
// are one row, with a column for each item.
type sheet struct {
	f         *Formatter
	blockType BlockType
	title     string
	note      string
	truncated bool
	malformed bool // if so, it has a note and nothing else
	columns   []column
	height    int

	items []blocks.Metric // the values of metrics
	rows  blocks.Rows     // the values of a table or a series
	order []int           // the index in rows of each row to show; nil if they are in order

	currencyIndex   int // of the key "currency" in rows, or -1
	accountCurrency string
	precisions      []precision // of each row's prices; nil if no column is a price
}

// sheets is the one walk over the blocks that all outputs share. It passes over
// blocks that are only newer than this package. A sheet is valid until the next
// one is yielded.
func (f *Formatter) sheets(list blocks.List) iter.Seq[*sheet] {
	return func(yield func(*sheet) bool) {
		s := sheetPool.Get().(*sheet)
		defer s.release()
		for _, block := range list {
			*s = sheet{f: f, columns: s.columns[:0], currencyIndex: -1, accountCurrency: f.opts.Currency}
			if s.load(block) && !yield(s) {
				return
			}
		}
	}
}

// sheetPool saves allocating the columns again for each message of a history page.
var sheetPool = sync.Pool{New: func() any { return new(sheet) }}

// release drops the sheet's references to the blocks, and keeps it for reuse unless it is very wide.
func (s *sheet) release() {
	const maxKeptColumns = 64
	if cap(s.columns) <= maxKeptColumns {
		clear(s.columns[:cap(s.columns)])
		*s = sheet{columns: s.columns[:0]}
		sheetPool.Put(s)
	}
}

// load reports whether the block has anything to show.
func (s *sheet) load(block blocks.Block) bool {
	switch b := block.(type) {
	case *blocks.Table:
		s.setHeader(TypeTable, &b.Header, b.Truncated, b.Rows.Len())
		s.setRows(b.Source, b.Columns, b.Rows)
	case *blocks.Series:
		s.setHeader(TypeSeries, &b.Header, b.Truncated, b.Points.Len())
		s.setRows(b.Source, slices.Concat([]blocks.Field{b.X}, b.Series), b.Points)
		if !s.malformed {
			s.order = ascendingOrder(b.Points, &s.columns[0])
		}
	case *blocks.Metrics:
		s.setHeader(TypeMetrics, &b.Header, b.Truncated, len(b.Items))
		s.items, s.height = b.Items, 1
		s.columns = slices.Grow(s.columns, len(b.Items))[:len(b.Items)]
		for i := range b.Items {
			s.columns[i].init(s.f, &b.Items[i].Field)
		}
	case *blocks.Skipped:
		if b.Err == nil {
			return false
		}
		s.setMalformed()
	default:
		return false
	}
	return true
}

func (s *sheet) setHeader(blockType BlockType, h *blocks.Header, truncated *blocks.Truncation, length int) {
	s.blockType, s.title, s.truncated = blockType, s.f.Caption(h.TitleKey, h.Title), truncated != nil
	if truncated != nil {
		s.note = s.f.truncationNote(truncated)
	} else if length == 0 {
		s.note = s.f.Caption("format.empty", "")
	}
}

// setMalformed makes the sheet an empty table with a note, which a front end can
// draw with the code that it has for tables.
func (s *sheet) setMalformed() {
	*s = sheet{
		f: s.f, blockType: TypeTable, title: s.title, note: s.f.Caption("format.malformed", ""),
		malformed: true, columns: s.columns[:0],
	}
}

func (s *sheet) setRows(source string, fields []blocks.Field, rows blocks.Rows) {
	s.rows, s.height, s.currencyIndex = rows, rows.Len(), rows.Index("currency")
	s.columns = slices.Grow(s.columns, len(fields))[:len(fields)]
	prices := make([]int, 0, 8)
	for i := range fields {
		c := &s.columns[i]
		c.init(s.f, &fields[i])
		c.index = rows.Index(c.Key)
		if c.format == blocks.FormatPrice {
			prices = append(prices, c.index)
		}
	}
	if tooSparse(rows, s.columns) {
		s.setMalformed()
		return
	}
	if s.accountCurrency != "" && aboutOthers(source, fields, rows) {
		s.accountCurrency = ""
	}
	if len(prices) > 0 {
		s.precisions = s.f.pricePrecisions(rows, prices)
	}
}

// sourceRow returns the index in s.rows of a row that is shown.
func (s *sheet) sourceRow(row int) int {
	if s.order != nil {
		return s.order[row]
	}
	return row
}

func (s *sheet) value(row, col int) blocks.Value {
	if s.items != nil {
		return s.items[col].Value
	}
	return s.rows.At(s.sourceRow(row), s.columns[col].index)
}

// currency returns the code of a money cell's currency, or "" if it is unknown.
func (s *sheet) currency(row, col int) string {
	if code := s.columns[col].currency; code != "" {
		return code
	}
	if s.currencyIndex < 0 {
		return s.accountCurrency
	}
	switch v := s.rows.At(s.sourceRow(row), s.currencyIndex); {
	case v.IsEmpty():
		return s.accountCurrency
	case v.Kind() == blocks.KindString:
		return v.String()
	}
	return "" // a number such as 978: the row has a currency, but we cannot name it
}

// appendCell formats a cell.
func (s *sheet) appendCell(out []byte, row, col int) ([]byte, Tone) {
	return s.appendValue(out, s.value(row, col), row, col)
}

// appendValue formats v as if it stood in the given cell.
func (s *sheet) appendValue(out []byte, v blocks.Value, row, col int) ([]byte, Tone) {
	c := &s.columns[col]
	switch {
	case c.class == classMoney:
		c.setCurrency(s.currency(row, col))
	case c.class == classPrice && s.items != nil:
		c.setPrecision(sentPrecision(v))
	case c.class == classPrice:
		c.setPrecision(s.precisions[s.sourceRow(row)])
	}
	return c.append(out, v)
}

func (s *sheet) cell(row, col int) Cell {
	var buf [64]byte
	text, tone := s.appendCell(buf[:0], row, col)
	return Cell{string(text), tone}
}

// cutSymbol splits the cell that was last formatted in a column around its
// currency symbol, if the symbol needs isolating. In right-to-left text, a Latin
// symbol such as US$ otherwise comes apart, and its $ moves to the other side.
func (s *sheet) cutSymbol(text []byte, col int) (before, symbol, after []byte) {
	c := &s.columns[col]
	if s.f.locale.RightToLeft && c.class == classMoney && c.style.symbol != "" && c.style.symbol[0] < utf8.RuneSelf {
		if start := bytes.LastIndex(text, []byte(c.style.symbol)); start >= 0 {
			end := start + len(c.style.symbol)
			return text[:start], text[start:end], text[end:]
		}
	}
	return text, nil, nil
}

// plotValue returns a cell's value for a chart library: a number even if it was
// sent as a string, and a time in seconds even if it was sent in milliseconds.
func (s *sheet) plotValue(row, col int) blocks.Value {
	v, c := s.value(row, col), &s.columns[col]
	literal, ok := figure(v)
	if !ok || c.class < classTime {
		return v
	}
	if c.class == classTime {
		if _, inMilliseconds, ok := unixSeconds(literal); ok && inMilliseconds {
			milliseconds, _ := v.Decimal()
			return blocks.Number(milliseconds.Shift(-3))
		}
	}
	if v.Kind() == blocks.KindString {
		var number blocks.Value
		_ = number.UnmarshalJSON([]byte(literal)) // cannot fail, as the literal is a number
		return number
	}
	return v
}

package assistant

import (
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/aichat/aichat/blocks"
)

// A column is a field with the way to read it from a platform record. One with
// no label is carried by the rows, but not shown.
type column[T any] struct {
	blocks.Field
	value func(T) blocks.Value
}

func shown[T any](key, label, labelKey string, format blocks.Format, value func(T) blocks.Value) column[T] {
	return column[T]{blocks.Field{Key: key, Label: label, LabelKey: "ai.columns." + labelKey, Format: format}, value}
}

func hidden[T any](key string, value func(T) blocks.Value) column[T] {
	return column[T]{blocks.Field{Key: key}, value}
}

func header(title, titleKey string) blocks.Header {
	return blocks.Header{Title: title, TitleKey: "ai.blocks." + titleKey}
}

// A blockBuilder builds one tool's blocks by the module's rules.
type blockBuilder struct {
	source  string
	maxRows int
	blocks  blocks.List
}

// addTable adds nothing for no records, and leaves out a column that is empty
// in every row that is shown.
func addTable[T any](s *blockBuilder, h blocks.Header, records []T, columns ...column[T]) {
	if len(records) == 0 {
		return
	}
	h.Source = s.source
	table := &blocks.Table{Header: h}
	records, table.Truncated = truncate(records, s.maxRows)
	columns = slices.DeleteFunc(columns, func(c column[T]) bool {
		return !slices.ContainsFunc(records, func(r T) bool { return !c.value(r).IsEmpty() })
	})
	for _, c := range columns {
		if c.Label != "" {
			table.Columns = append(table.Columns, c.Field)
		}
	}
	table.Rows = rowsOf(records, columns...)
	s.blocks = append(s.blocks, table)
}

// addSeries takes points in ascending order of x, and adds nothing for one.
func addSeries[T any](s *blockBuilder, h blocks.Header, points []T, x, y column[T]) {
	points, truncated := truncate(points, s.maxRows)
	if len(points) < 2 {
		return
	}
	h.Source = s.source
	s.blocks = append(s.blocks, &blocks.Series{
		Header: h, X: x.Field, Series: []blocks.Field{y.Field}, Points: rowsOf(points, x, y), Truncated: truncated,
	})
}

// addMetrics puts the currency on each amount. Tables and series of trades have
// none, because the platform's replies about trades have none.
func addMetrics(s *blockBuilder, h blocks.Header, currency string, items ...blocks.Metric) {
	for i := range items {
		if items[i].Format == blocks.FormatMoney {
			items[i].Currency = currency
		}
	}
	h.Source = s.source
	s.blocks = append(s.blocks, &blocks.Metrics{Header: h, Items: items})
}

func metric(key, label, labelKey string, format blocks.Format, value decimal.Decimal) blocks.Metric {
	return blocks.Metric{
		Field: blocks.Field{Key: key, Label: label, LabelKey: "ai.metrics." + labelKey, Format: format},
		Value: blocks.Number(value),
	}
}

func truncate[T any](records []T, limit int) ([]T, *blocks.Truncation) {
	if len(records) <= limit {
		return records, nil
	}
	return records[:limit], &blocks.Truncation{Shown: int64(limit), Total: int64(len(records))}
}

func rowsOf[T any](records []T, columns ...column[T]) blocks.Rows {
	keys := make([]string, len(columns))
	for i, c := range columns {
		keys[i] = c.Key
	}
	rows := make([][]blocks.Value, len(records))
	for i, record := range records {
		rows[i] = make([]blocks.Value, len(columns))
		for j, c := range columns {
			rows[i][j] = c.value(record)
		}
	}
	return blocks.NewRows(keys, rows...)
}

// The platform writes 0 for a price or a time that is not set. A block leaves it out.

func optionalPrice(d decimal.Decimal) blocks.Value {
	if d.IsZero() {
		return blocks.Value{}
	}
	return blocks.Number(d)
}

func optionalTime(t time.Time) blocks.Value {
	if t.IsZero() {
		return blocks.Value{}
	}
	return blocks.Int(t.Unix())
}

func flag(on bool) blocks.Value {
	if on {
		return blocks.Int(1)
	}
	return blocks.Int(0)
}

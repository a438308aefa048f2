package format

import (
	"slices"

	"github.com/aichat/aichat/blocks"
)

// A Block is one block of the view model, ready to be sent to a front end as
// JSON. Its texts are finished and hold no markup of ours. They do come from
// the server, so a page must insert them as text.
type Block struct {
	Type  BlockType `json:"type"`
	Title string    `json:"title"`
	Note  string    `json:"note,omitzero"` // such as "first 50 of 218"

	// A table has these.
	Columns []Column `json:"columns,omitzero"`
	Rows    [][]Cell `json:"rows,omitzero"`

	// Metrics have these.
	Items []Item `json:"items,omitzero"`

	// A series has these.
	X      Label   `json:"x,omitzero"`
	Series []Label `json:"series,omitzero"`
	Points []Point `json:"points,omitzero"`
}

// A BlockType says which fields of a [Block] are set.
type BlockType string

// The types of block.
const (
	TypeTable   BlockType = "table"
	TypeMetrics BlockType = "metrics"
	TypeSeries  BlockType = "series"
)

// A Label is a field's key with its caption in the viewer's language.
type Label struct {
	Key   string `json:"key"`
	Label string `json:"label"`
}

// A Column heads the cells at its index in every row.
type Column struct {
	Key       string `json:"key"`
	Label     string `json:"label"`
	Align     Align  `json:"align"`
	Monospace bool   `json:"monospace,omitzero"`
}

// Align is a column's alignment. Digits run left to right in every script, so a
// right-to-left page should still align the figures of AlignEnd to the right.
type Align string

// Figures are aligned to the end, and all else to the start.
const (
	AlignStart Align = "start"
	AlignEnd   Align = "end"
)

// A Cell is one formatted value.
type Cell struct {
	Text string `json:"text"`
	Tone Tone   `json:"tone,omitzero"`
}

// A Tone marks a gain or a loss. It is empty for any other value, and for an
// amount that is shown as zero.
type Tone string

// The tones of profit and loss.
const (
	TonePositive Tone = "positive"
	ToneNegative Tone = "negative"
)

// An Item is one captioned figure.
type Item struct {
	Key       string `json:"key"`
	Label     string `json:"label"`
	Text      string `json:"text"`
	Tone      Tone   `json:"tone,omitzero"`
	Monospace bool   `json:"monospace,omitzero"`
}

// A Point has one Y for each of its block's Series.
type Point struct {
	X Coordinate   `json:"x"`
	Y []Coordinate `json:"y"`
}

// A Coordinate is a value to plot, with its text for an axis or a tooltip.
type Coordinate struct {
	Value blocks.Value `json:"value"` // exact; null where the point has none
	Text  string       `json:"text"`
}

// View returns the view model of the blocks that can be shown. It is never nil.
func (f *Formatter) View(list blocks.List) []Block {
	view := make([]Block, 0, len(list))
	for _, block := range list {
		switch b := block.(type) {
		case *blocks.Table:
			view = append(view, f.tableView(b))
		case *blocks.Metrics:
			view = append(view, f.metricsView(b))
		case *blocks.Series:
			view = append(view, f.seriesView(b))
		}
	}
	return view
}

func (f *Formatter) tableView(t *blocks.Table) Block {
	width := len(t.Columns)
	view := Block{
		Type: TypeTable, Title: f.title(t.Header), Note: f.note(t.Truncated),
		Columns: make([]Column, width), Rows: make([][]Cell, t.Rows.Len()),
	}
	for i, field := range t.Columns {
		view.Columns[i] = Column{field.Key, f.label(field).Label, AlignStart, field.Format == blocks.FormatSymbol}
		if isNumeric(field.Format) {
			view.Columns[i].Align = AlignEnd
		}
	}
	s := f.sheet(t.Source, t.Columns, t.Rows)
	s.reserve()
	cells := make([]Cell, len(view.Rows)*width)
	for row := range view.Rows {
		view.Rows[row], cells = cells[:width:width], cells[width:]
		for col := range width {
			view.Rows[row][col] = s.cell(row, col)
		}
	}
	return view
}

func (f *Formatter) metricsView(m *blocks.Metrics) Block {
	view := Block{Type: TypeMetrics, Title: f.title(m.Header), Note: f.note(m.Truncated), Items: make([]Item, len(m.Items))}
	for i, item := range m.Items {
		cell := f.single(item.Field, item.Value)
		view.Items[i] = Item{item.Key, f.label(item.Field).Label, cell.Text, cell.Tone, item.Format == blocks.FormatSymbol}
	}
	return view
}

// seriesFields lists a series as columns: the axis, then the lines.
func seriesFields(s *blocks.Series) []blocks.Field {
	return slices.Concat([]blocks.Field{s.X}, s.Series)
}

func (f *Formatter) seriesView(b *blocks.Series) Block {
	width := len(b.Series)
	view := Block{
		Type: TypeSeries, Title: f.title(b.Header), Note: f.note(b.Truncated),
		X: f.label(b.X), Series: make([]Label, width), Points: make([]Point, b.Points.Len()),
	}
	for i, field := range b.Series {
		view.Series[i] = f.label(field)
	}
	s := f.sheet(b.Source, seriesFields(b), b.Points)
	s.reserve()
	ys := make([]Coordinate, len(view.Points)*width)
	for row := range view.Points {
		point := &view.Points[row]
		point.X, point.Y, ys = s.coordinate(row, 0), ys[:width:width], ys[width:]
		for i := range width {
			point.Y[i] = s.coordinate(row, i+1)
		}
	}
	return view
}

func (s *sheet) coordinate(row, col int) Coordinate {
	v, format := s.value(row, col), s.columns[col].format
	if literal, ok := figure(v); ok && v.Kind() == blocks.KindString && (isNumeric(format) || isTime(format)) {
		// A chart library wants a number. The literal is one, so this cannot fail.
		_ = v.UnmarshalJSON([]byte(literal))
	}
	return Coordinate{v, s.cell(row, col).Text}
}

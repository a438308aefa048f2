package format

import (
	"strings"

	"github.com/aichat/aichat/blocks"
)

// A Block is one block of the view model, ready to be sent to a front end as
// JSON. Its texts are already formatted, and we add no markup to them. They come
// from the server, so a page must insert them as text, not as HTML.
type Block struct {
	Type  BlockType `json:"type"`
	Title string    `json:"title"`

	// Note is a translated line to show under the block, such as "first 50 of
	// 218" or "No data".
	Note string `json:"note,omitzero"`
	// Truncated means that only the first rows or points are here. The last point
	// of a truncated series is not its closing figure, so do not show it as one.
	Truncated bool `json:"truncated,omitzero"`
	// Malformed marks an empty table that stands in for a block that could not be
	// read. Its Note says so.
	Malformed bool `json:"malformed,omitzero"`

	// A table has these.
	Columns []Column `json:"columns,omitzero"`
	Rows    [][]Cell `json:"rows,omitzero"`

	// Metrics have these.
	Items []Item `json:"items,omitzero"`

	// A series has these. Its points are in ascending order of x.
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

// A Column describes the cells that have its index in every row.
type Column struct {
	Key       string `json:"key"`
	Label     string `json:"label"`
	Align     Align  `json:"align"`
	Monospace bool   `json:"monospace,omitzero"`
}

// Align is a column's alignment. Digits run left to right in every script, so a
// right-to-left page should still align the figures of AlignEnd to the right.
type Align string

// Figures are aligned to the end, and everything else to the start.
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
	Value blocks.Value `json:"value"` // exact, and in seconds for a time; null where the point has none
	Text  string       `json:"text"`
}

// View returns the view model of the blocks. It is never nil. A block that is
// newer than this package is left out, and a malformed one becomes a note.
//
// To send the view model as JSON, [Formatter.AppendJSON] is faster.
func (f *Formatter) View(list blocks.List) []Block {
	view := make([]Block, 0, len(list))
	for s := range f.sheets(list) {
		view = append(view, Block{Type: s.blockType, Title: s.title, Note: s.note, Truncated: s.truncated, Malformed: s.malformed})
		block := &view[len(view)-1]
		texts := cellTexts{sheet: s}
		texts.reserve()
		switch s.blockType {
		case TypeTable:
			texts.fillTable(block)
		case TypeMetrics:
			texts.fillMetrics(block)
		case TypeSeries:
			texts.fillSeries(block)
		}
	}
	return view
}

// cellTexts formats a sheet's cells into strings that share one allocation.
type cellTexts struct {
	*sheet
	all     strings.Builder
	scratch [64]byte
}

// reserve makes room for the text of all cells, if they are of the usual length.
func (t *cellTexts) reserve() {
	rowBytes := 14 * len(t.columns)
	for i := range t.columns {
		if t.columns[i].format == blocks.FormatDateTime {
			rowBytes += 12
		}
	}
	t.all.Grow(rowBytes * t.height)
}

func (t *cellTexts) cell(row, col int) (string, Tone) {
	text, tone := t.appendCell(t.scratch[:0], row, col)
	t.all.Write(text)
	return t.all.String()[t.all.Len()-len(text):], tone
}

func (t *cellTexts) fillTable(b *Block) {
	width := len(t.columns)
	b.Columns, b.Rows = make([]Column, width), make([][]Cell, t.height)
	for col := range b.Columns {
		b.Columns[col] = t.columns[col].Column
	}
	cells := make([]Cell, t.height*width)
	for row := range b.Rows {
		b.Rows[row] = cells[:width:width]
		for col := range width {
			cells[col].Text, cells[col].Tone = t.cell(row, col)
		}
		cells = cells[width:]
	}
}

func (t *cellTexts) fillMetrics(b *Block) {
	b.Items = make([]Item, len(t.columns))
	for col := range b.Items {
		c := &t.columns[col]
		text, tone := t.cell(0, col)
		b.Items[col] = Item{c.Key, c.Label, text, tone, c.Monospace}
	}
}

func (t *cellTexts) fillSeries(b *Block) {
	width := len(t.columns)
	labels := make([]Label, width)
	for col := range labels {
		labels[col] = Label{t.columns[col].Key, t.columns[col].Label}
	}
	b.X, b.Series, b.Points = labels[0], labels[1:], make([]Point, t.height)
	coordinates := make([]Coordinate, t.height*width)
	for row := range b.Points {
		for col := range width {
			coordinates[col].Value = t.plotValue(row, col)
			coordinates[col].Text, _ = t.cell(row, col)
		}
		b.Points[row] = Point{coordinates[0], coordinates[1:width:width]}
		coordinates = coordinates[width:]
	}
}

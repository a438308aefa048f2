package format

import (
	"slices"
	"strings"
)

const (
	// gap is the space between two columns.
	gap = 2
	// minWrap is the narrowest that text is wrapped before a table is split into panels.
	minWrap = 32
	// dateWidth is enough for a date with its time in most locales.
	dateWidth = 26
	// maxPadding is the most that a cell is padded to when the width is unlimited.
	// Otherwise one long text would be matched by spaces in every other row.
	maxPadding = 120
)

// A grid is rows of spans in aligned columns.
type grid struct {
	spans  []span // row after row
	aligns []Align
	widths []int
	indent int
	window int // the columns that are left after the indent; zero for any
}

func (t *terminal) newGrid(aligns []Align, spans []span) *grid {
	indent := indentFor(spans, len(aligns))
	g := &grid{spans, aligns, make([]int, len(aligns)), indent, max(t.width-indent, 0)}
	for row := range slices.Chunk(spans, len(aligns)) {
		for col := range row {
			if width := row[col].width; t.width > 0 || width <= maxPadding {
				g.widths[col] = max(g.widths[col], width)
			}
		}
	}
	return g
}

func (t *terminal) table(s *sheet) {
	if len(s.columns) == 0 {
		return
	}
	aligns := make([]Align, len(s.columns))
	spans := make([]span, 0, len(s.columns)*(1+s.height))
	for col := range s.columns {
		aligns[col] = s.columns[col].Align
		spans = append(spans, newSpan(s.columns[col].Label, plain))
	}
	for row := range s.height {
		for col := range s.columns {
			spans = append(spans, s.cellSpan(row, col))
		}
	}

	g := t.newGrid(aligns, spans)
	for i, panel := range g.panels() {
		if i > 0 {
			t.endLine()
		}
		t.row(g, 0, panel)
		t.pad(g.indent)
		for _, col := range panel {
			t.put(span{text: strings.Repeat("─", g.widths[col]), style: faint})
			t.pad(gap)
		}
		t.endLine()
		for row := range s.height {
			t.row(g, 1+row, panel)
		}
	}
}

func (t *terminal) metrics(s *sheet) {
	spans := make([]span, 0, 2*len(s.columns))
	for col := range s.columns {
		spans = append(spans, newSpan(s.columns[col].Label, plain), s.cellSpan(0, col))
	}
	t.pairs(spans...)
}

// pairs draws captions and their values, which alternate in spans.
func (t *terminal) pairs(spans ...span) {
	g := t.newGrid([]Align{AlignStart, AlignEnd}, spans)
	if g.window > 0 {
		// The captions wrap first, down to a third of the window.
		g.widths[0] = min(g.widths[0], max(g.window-gap-g.widths[1], g.window/3))
		g.widths[1] = min(g.widths[1], g.window-gap-g.widths[0])
	}
	for row := range len(spans) / 2 {
		t.row(g, row, []int{0, 1})
	}
}

// panels narrows the grid's columns for its window, and groups them into panels
// that fit it. Each starts with the first column, unless that is too wide.
func (g *grid) panels() [][]int {
	window, columns := g.window, make([]int, len(g.widths))
	for col := range columns {
		columns[col] = col
	}
	if window == 0 {
		return [][]int{columns}
	}

	limit := min(window, slices.Max(g.widths))
	for limit > minWrap && g.totalWidth(limit) > window {
		limit--
	}
	fits := g.totalWidth(limit) <= window

	// Each panel repeats the first column, unless a figure or a date would then have to wrap.
	var lead []int
	room, rest := window, window-g.widthWithin(0, limit)-gap
	if !fits && len(columns) > 1 &&
		!slices.ContainsFunc(columns[1:], func(col int) bool { return g.widthWithin(col, dateWidth) > rest }) {
		g.widths[0] = g.widthWithin(0, limit)
		lead, columns, room = columns[:1], columns[1:], rest
	}

	var panels [][]int
	left := -1
	for _, col := range columns {
		g.widths[col] = min(g.widthWithin(col, limit), room)
		if g.widths[col] > left {
			panels, left = append(panels, slices.Clone(lead)), room
		}
		panels[len(panels)-1] = append(panels[len(panels)-1], col)
		left -= g.widths[col] + gap
	}
	return panels
}

// widthWithin returns a column's width when text wraps at limit. Figures do not wrap.
func (g *grid) widthWithin(col, limit int) int {
	if g.aligns[col] == AlignEnd {
		return g.widths[col]
	}
	return min(g.widths[col], limit)
}

func (g *grid) totalWidth(limit int) int {
	total := -gap
	for col := range g.widths {
		total += g.widthWithin(col, limit) + gap
	}
	return total
}

// row draws a panel's columns of one row, on more lines if a cell must wrap.
func (t *terminal) row(g *grid, row int, panel []int) {
	spans := g.spans[row*len(g.widths):]
	var wrapped [][]span // by place in the panel; nil while all cells fit
	height := 1
	for i, col := range panel {
		if t.width > 0 && spans[col].width > g.widths[col] {
			if wrapped == nil {
				wrapped = make([][]span, len(panel))
			}
			wrapped[i] = spans[col].wrap(g.widths[col])
			height = max(height, len(wrapped[i]))
		}
	}
	for line := range height {
		t.pad(g.indent)
		for i, col := range panel {
			lines := spans[col : col+1]
			if wrapped != nil && wrapped[i] != nil {
				lines = wrapped[i]
			}
			if line < len(lines) {
				t.putAligned(lines[line], g.widths[col], g.aligns[col])
			} else {
				t.pad(g.widths[col])
			}
			t.pad(gap)
		}
		t.endLine()
	}
}

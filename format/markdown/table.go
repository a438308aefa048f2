package markdown

import (
	"bytes"

	"github.com/yuin/goldmark/ast"
	tableast "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
)

// tableTransformer finds the tables in a paragraph. goldmark's own drops the
// cells that a row has beyond the header's, and pads short rows, which takes
// quadratic time. Here each row has exactly the cells that were written.
type tableTransformer struct{}

func (tableTransformer) Transform(paragraph *ast.Paragraph, reader text.Reader, _ parser.Context) {
	source, parent := reader.Source(), paragraph.Parent()
	lines := paragraph.Lines().Sliced(0, paragraph.Lines().Len())
	hasPipe := func(i int) bool { return i < len(lines) && bytes.IndexByte(lines[i].Value(source), '|') >= 0 }

	used := 0 // lines that have been moved out of the paragraph
	for header := 0; header+1 < len(lines); header++ {
		if !hasPipe(header) || !hasPipe(header+1) {
			continue
		}
		alignments, ok := parseRule(lines[header+1], source)
		if !ok {
			continue
		}
		if used < header {
			parent.InsertBefore(parent, paragraph, newParagraph(lines[used:header], source))
		}
		table := tableast.NewTable()
		table.AppendChild(table, tableast.NewTableHeader(parseRow(lines[header], alignments, source)))
		for used = header + 2; hasPipe(used); used++ {
			table.AppendChild(table, parseRow(lines[used], alignments, source))
		}
		parent.InsertBefore(parent, paragraph, table)
		header = used // that line has no pipe, so the next table starts after it
	}
	if used == 0 {
		return
	}
	if used < len(lines) {
		parent.InsertBefore(parent, paragraph, newParagraph(lines[used:], source))
	}
	parent.RemoveChild(parent, paragraph)
}

func newParagraph(lines []text.Segment, source []byte) *ast.Paragraph {
	paragraph := ast.NewParagraph()
	for i, line := range lines {
		line = line.TrimLeftSpace(source)
		if i == len(lines)-1 {
			line = line.TrimRightSpace(source)
		}
		paragraph.Lines().Append(line)
	}
	return paragraph
}

// parseRule reads the line under a table's header, such as |:--|--:|. It may be half-written.
func parseRule(line text.Segment, source []byte) (alignments []tableast.Alignment, ok bool) {
	if rule := line.Value(source); len(bytes.Trim(rule, "|-: \t\n")) > 0 || bytes.IndexByte(rule, '-') < 0 {
		return nil, false
	}
	for _, cell := range splitCells(line, source) {
		rule := cell.Value(source)
		alignment := tableast.AlignNone
		switch left, right := bytes.HasPrefix(rule, []byte(":")), bytes.HasSuffix(rule, []byte("-:")); {
		case left && right:
			alignment = tableast.AlignCenter
		case left:
			alignment = tableast.AlignLeft
		case right:
			alignment = tableast.AlignRight
		}
		alignments = append(alignments, alignment)
	}
	return alignments, true
}

func parseRow(line text.Segment, alignments []tableast.Alignment, source []byte) *tableast.TableRow {
	row := tableast.NewTableRow(alignments)
	for i, segment := range splitCells(line, source) {
		cell := tableast.NewTableCell()
		if i < len(alignments) {
			cell.Alignment = alignments[i]
		}
		cell.Lines().Append(segment)
		row.AppendChild(row, cell)
	}
	return row
}

// splitCells cuts a line at each pipe that has no backslash before it.
func splitCells(line text.Segment, source []byte) (cells []text.Segment) {
	trim := func(s text.Segment) text.Segment {
		s = s.TrimLeftSpace(source)
		return s.TrimRightSpace(source)
	}
	line = trim(line)
	start := line.Start
	if source[start] == '|' {
		start++
	}
	for i := start; i < line.Stop; i++ {
		if source[i] == '|' && source[i-1] != '\\' {
			cells = append(cells, trim(text.NewSegment(start, i)))
			start = i + 1
		}
	}
	if start < line.Stop {
		cells = append(cells, trim(text.NewSegment(start, line.Stop)))
	}
	return cells
}

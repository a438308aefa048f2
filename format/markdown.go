package format

import (
	"bufio"
	"io"
	"math"
	"strings"

	"github.com/aichat/aichat/blocks"
)

// WriteMarkdown writes the blocks as GitHub-flavoured Markdown, for chat tools
// and bots. A table becomes a table, and metrics a list. A series becomes a
// small chart of bars for each line, and a table of its points.
//
// Text from the server is escaped and kept on one line, so that it cannot become
// emphasis, a link, an image or HTML.
func (f *Formatter) WriteMarkdown(w io.Writer, list blocks.List) error {
	m := markdownWriter{out: bufio.NewWriter(w), text: make([]byte, 0, 64)}
	for s := range f.sheets(list) {
		m.paragraph("**", s.title)
		switch {
		case len(s.columns) == 0:
		case s.blockType == TypeMetrics:
			m.metrics(s)
		case s.blockType == TypeSeries:
			m.sparklines(s)
			m.table(s)
		default:
			m.table(s)
		}
		m.paragraph("*", s.note)
	}
	return m.out.Flush()
}

// A markdownWriter ignores write errors, because out keeps the first for Flush.
type markdownWriter struct {
	out     *bufio.Writer
	text    []byte // the cell that is being written
	started bool
}

// markup writes strings that are already Markdown.
func (m *markdownWriter) markup(parts ...string) {
	for _, part := range parts {
		_, _ = m.out.WriteString(part)
	}
}

// separate leaves an empty line after whatever was written before.
func (m *markdownWriter) separate() {
	if m.started {
		m.markup("\n")
	}
	m.started = true
}

func (m *markdownWriter) paragraph(emphasis, text string) {
	text = strings.TrimSpace(escapeMarkdown(text))
	if text != "" {
		m.separate()
		m.markup(emphasis, text, emphasis, "\n")
	}
}

func (m *markdownWriter) table(s *sheet) {
	m.separate()
	for col := range s.columns {
		m.markup("| ", escapeMarkdown(s.columns[col].Label), " ")
	}
	m.markup("|\n")
	for col := range s.columns {
		if s.columns[col].Align == AlignEnd {
			m.markup("| --: ")
		} else {
			m.markup("| --- ")
		}
	}
	m.markup("|\n")
	for row := range s.height {
		for col := range s.columns {
			m.markup("| ")
			m.cell(s, row, col)
			m.markup(" ")
		}
		m.markup("|\n")
	}
}

func (m *markdownWriter) metrics(s *sheet) {
	m.separate()
	for col := range s.columns {
		m.item(s.columns[col].Label)
		m.cell(s, 0, col)
		m.markup("\n")
	}
}

// item starts a list item. The bold marks keep a label such as "1. Fees" from starting another list.
func (m *markdownWriter) item(label string) {
	m.markup("- **", strings.TrimSpace(escapeMarkdown(label)), ":** ")
}

func (m *markdownWriter) cell(s *sheet, row, col int) {
	m.text, _ = s.appendCell(m.text[:0], row, col)
	before, symbol, after := s.cutSymbol(m.text, col)
	text := escapeMarkdown(string(before))
	if symbol != nil {
		text += autoIsolate + escapeMarkdown(string(symbol)) + endIsolate + escapeMarkdown(string(after))
	}
	// The tool decides the direction of the line, so a value must carry its own.
	if !isPrintableASCII(text) && strings.ContainsFunc(text, reorders) {
		m.markup(autoIsolate, text, endIsolate)
	} else {
		m.markup(text)
	}
}

// sparkWidth is the most bars that a chart has.
const sparkWidth = 24

func (m *markdownWriter) sparklines(s *sheet) {
	if s.height == 0 || len(s.columns) < 2 {
		return
	}
	bars := []rune("█▇▆▅▄▃▂▁")
	m.separate()
	for p := range s.plots() {
		m.item(s.columns[p.col].Label)
		width := min(s.height, sparkWidth)
		for i := range width {
			bar := '·'
			if y := p.ys[i*(s.height-1)/max(width-1, 1)]; !math.IsNaN(y) {
				bar = bars[round(p.depth(y)*float64(len(bars)-1))]
			}
			m.markup(string(bar))
		}
		if p.closing >= 0 {
			m.markup(" ")
			m.cell(s, p.closing, p.col)
		}
		m.markup("\n")
	}
}

// escapeMarkdown puts a backslash before each character that could start markup
// inside a line. It leaves signs and decimal marks alone, so that figures read
// the same in a tool that shows the source.
func escapeMarkdown(text string) string {
	text = oneLine(text)
	var out []byte
	copied := 0
	lastSemicolon, severalDollars := strings.LastIndexByte(text, ';'), strings.Count(text, "$") > 1
	for i := range len(text) {
		var special bool
		switch text[i] {
		case '\\', '`', '*', '_', '[', ']', '<', '>', '|', '~', '@':
			special = true
		case '&': // an entity
			special = i < lastSemicolon
		case '$': // GitHub reads what stands between two as a formula
			special = severalDollars
		case ':': // a bare URL
			special = strings.HasPrefix(text[i:], "://")
		case '.':
			special = i >= 3 && strings.EqualFold(text[i-3:i], "www")
		}
		if special {
			out = append(append(out, text[copied:i]...), '\\')
			copied = i
		}
	}
	if out == nil {
		return text
	}
	return string(append(out, text[copied:]...))
}

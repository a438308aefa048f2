package format

import (
	"bufio"
	"html"
	"io"

	"github.com/aichat/aichat/blocks"
)

// WriteHTML writes the blocks as an HTML fragment in UTF-8: a figure for each,
// with the locale's lang and dir. A table becomes a table, and metrics a
// description list. A series becomes an SVG chart for each line, and a table of
// its points in a details element.
//
// All text from the server is escaped. The output has no script, style or URL,
// so it works under any content security policy. Its classes all start with
// "aichat-"; docs/blocks.md lists them, with a style sheet to start from.
func (f *Formatter) WriteHTML(w io.Writer, list blocks.List) error {
	h := htmlWriter{out: bufio.NewWriter(w), text: make([]byte, 0, 64)}
	for s := range f.sheets(list) {
		h.block(s)
	}
	return h.out.Flush()
}

// An htmlWriter ignores write errors, because out keeps the first for Flush.
type htmlWriter struct {
	out  *bufio.Writer
	text []byte // the cell that is being written
}

// markup writes strings that are already HTML.
func (h *htmlWriter) markup(parts ...string) {
	for _, part := range parts {
		_, _ = h.out.WriteString(part)
	}
}

func escapeHTML(text string) string { return html.EscapeString(Sanitize(text)) }

// isolated writes text that may run in another direction than the locale's script.
func (h *htmlWriter) isolated(text string) { h.markup("<bdi>", escapeHTML(text), "</bdi>") }

func (h *htmlWriter) block(s *sheet) {
	class := string(s.blockType)
	if s.malformed {
		class = "malformed"
	}
	h.markup(`<figure class="aichat-block aichat-`, class, `" lang="`, s.f.locale.ID, `" dir="`, string(s.f.Direction()), "\">\n")
	if s.blockType == TypeTable && len(s.columns) > 0 {
		h.table(s, s.title)
	} else if s.title != "" {
		h.markup(`<figcaption class="aichat-title">`)
		h.isolated(s.title)
		h.markup("</figcaption>\n")
	}
	switch {
	case s.blockType == TypeMetrics && len(s.columns) > 0:
		h.markup("<dl>\n")
		for col := range s.columns {
			h.metric(s, 0, col)
		}
		h.markup("</dl>\n")
	case s.blockType == TypeSeries && s.height > 0:
		h.series(s)
	}
	if s.note != "" {
		h.markup(`<p class="aichat-note">`)
		h.isolated(s.note)
		h.markup("</p>\n")
	}
	h.markup("</figure>\n")
}

func (h *htmlWriter) table(s *sheet, caption string) {
	h.markup("<table>\n")
	if caption != "" {
		h.markup(`<caption class="aichat-title">`)
		h.isolated(caption)
		h.markup("</caption>\n")
	}
	h.markup("<thead><tr>")
	for col := range s.columns {
		if s.columns[col].Align == AlignEnd {
			h.markup(`<th scope="col" class="aichat-number">`)
		} else {
			h.markup(`<th scope="col">`)
		}
		h.isolated(s.columns[col].Label)
		h.markup("</th>")
	}
	h.markup("</tr></thead>\n<tbody>\n")
	for row := range s.height {
		h.markup("<tr>")
		for col := range s.columns {
			h.cell("td", s, row, col)
		}
		h.markup("</tr>\n")
	}
	h.markup("</tbody>\n</table>\n")
}

func (h *htmlWriter) metric(s *sheet, row, col int) {
	h.markup("<div><dt>")
	h.isolated(s.columns[col].Label)
	h.markup("</dt>")
	h.cell("dd", s, row, col)
	h.markup("</div>\n")
}

// cell writes a cell's value as an element with the given tag.
func (h *htmlWriter) cell(tag string, s *sheet, row, col int) {
	var tone Tone
	h.text, tone = s.appendCell(h.text[:0], row, col)
	c := &s.columns[col]
	switch {
	case tone != "":
		h.markup("<", tag, ` class="aichat-number aichat-`, string(tone), `">`)
	case c.Align == AlignEnd:
		h.markup("<", tag, ` class="aichat-number">`)
	case c.class == classTime:
		h.markup("<", tag, ` class="aichat-time">`)
	case c.Monospace:
		h.markup("<", tag, ` class="aichat-symbol">`)
	default:
		h.markup("<", tag, ">")
	}

	// A figure is not isolated, because CLDR's patterns expect the locale's direction.
	v := s.value(row, col)
	if c.needsNoEscapes(v) && !s.f.locale.RightToLeft {
		_, _ = h.out.Write(h.text)
	} else if _, isFigure := figure(v); isFigure && c.class >= classTime {
		h.figure(s, col, "<bdi>", "</bdi>")
	} else if len(h.text) > 0 {
		h.isolated(string(h.text))
	}
	h.markup("</", tag, ">")
}

// figure writes h.text, with its currency symbol between the given marks if it needs isolating.
func (h *htmlWriter) figure(s *sheet, col int, open, closing string) {
	before, symbol, after := s.cutSymbol(h.text, col)
	h.markup(escapeHTML(string(before)))
	if symbol != nil {
		h.markup(open, escapeHTML(string(symbol)), closing, escapeHTML(string(after)))
	}
}

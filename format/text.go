package format

import (
	"bufio"
	"bytes"
	"io"
	"strings"

	"github.com/mattn/go-runewidth"
	"golang.org/x/text/unicode/bidi"

	"github.com/aichat/aichat/blocks"
)

// WriteText draws the blocks for a terminal, with an empty line between two.
//
// Columns are aligned by display width. A table that is wider than
// [Options.Width] has its long texts wrapped, and then its columns split into
// panels that each repeat the first; nothing is cut off. No control character
// from the server reaches w.
func (f *Formatter) WriteText(w io.Writer, list blocks.List) error {
	t := &terminal{out: bufio.NewWriter(w), color: f.opts.Color}
	if f.opts.Width > 0 {
		t.width = max(f.opts.Width, minWidth)
	}
	first := true
	for s := range f.sheets(list) {
		if !first {
			t.endLine()
		}
		first = false
		t.paragraph(newSpan(s.title, bold))
		switch s.blockType {
		case TypeTable:
			t.table(s)
		case TypeMetrics:
			t.metrics(s)
		case TypeSeries:
			t.series(s)
		}
		t.paragraph(newSpan(s.note, faint))
	}
	return t.out.Flush()
}

// minWidth is the narrowest window that text is fitted to.
const minWidth = 16

// A style is an ANSI escape sequence.
type style string

const (
	plain style = ""
	bold  style = "\x1b[1m"
	faint style = "\x1b[2m"
	red   style = "\x1b[31m"
	green style = "\x1b[32m"
	reset style = "\x1b[0m"
)

func toneStyle(tone Tone) style {
	switch tone {
	case TonePositive:
		return green
	case ToneNegative:
		return red
	}
	return plain
}

// widths ignores the environment's locale, so that the same blocks always give
// the same text. Terminals draw ambiguous characters narrow by default.
var widths = runewidth.Condition{StrictEmojiNeutral: true}

// A span is a piece of one line that is safe to print.
type span struct {
	text    string
	style   style
	width   int
	isolate bool // it has right-to-left text, which would reorder the cells beside it
}

func newSpan(text string, s style) span {
	if isPrintableASCII(text) {
		return span{text, s, len(text), false}
	}
	text = oneLine(text)
	return span{text, s, widths.StringWidth(text), strings.ContainsFunc(text, reorders)}
}

// valueSpan formats v as if it stood in the given cell.
func (s *sheet) valueSpan(v blocks.Value, row, col int) span {
	var buf [64]byte
	text, tone := s.appendValue(buf[:0], v, row, col)
	if before, symbol, after := s.cutSymbol(text, col); symbol != nil {
		// A left-to-right mark after it holds the symbol together.
		return newSpan(string(before)+string(symbol)+"\u200e"+string(after), toneStyle(tone))
	}
	return newSpan(string(text), toneStyle(tone))
}

func (s *sheet) cellSpan(row, col int) span { return s.valueSpan(s.value(row, col), row, col) }

// indentFor returns the room to leave before spans that may begin a line.
// Terminals attach a zero-width character to the one before it, so they lose an
// isolate that stands in the first column.
func indentFor(spans []span, stride int) int {
	for i := 0; i < len(spans); i += stride {
		if spans[i].isolate {
			return 1
		}
	}
	return 0
}

func isPrintableASCII(text string) bool {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return false
		}
	}
	return true
}

// reorders reports whether r is laid out from right to left, or is an Arabic digit.
func reorders(r rune) bool {
	if r < '\u0590' { // where Hebrew, the first such script, begins
		return false
	}
	p, _ := bidi.LookupRune(r)
	return p.Class() == bidi.R || p.Class() == bidi.AL || p.Class() == bidi.AN
}

// wrap breaks s into lines of at most width columns, between words if it can.
// A width of zero never breaks.
func (s span) wrap(width int) []span {
	if width == 0 || s.width <= width {
		return []span{s}
	}
	var lines []span
	var line strings.Builder
	used := 0
	flush := func() {
		lines = append(lines, newSpan(line.String(), s.style))
		line.Reset()
		used = 0
	}
	for word := range strings.FieldsFuncSeq(s.text, func(r rune) bool { return r == ' ' }) {
		for part := range strings.SplitSeq(widths.Wrap(word, width), "\n") {
			partWidth := widths.StringWidth(part)
			if used > 0 && used+1+partWidth > width {
				flush()
			}
			if used > 0 {
				line.WriteByte(' ')
				used++
			}
			line.WriteString(part)
			used += partWidth
		}
	}
	flush()
	return lines
}

// A terminal builds the output line by line. It ignores write errors, because out
// keeps the first for Flush.
type terminal struct {
	out   *bufio.Writer
	width int // zero means unlimited
	color bool
	line  []byte
}

func (t *terminal) put(s span) {
	styled := t.color && s.style != plain && s.text != ""
	if styled {
		t.line = append(t.line, s.style...)
	}
	if s.isolate {
		t.line = append(append(append(t.line, "\u2068"...), s.text...), "\u2069"...)
	} else {
		t.line = append(t.line, s.text...)
	}
	if styled {
		t.line = append(t.line, reset...)
	}
}

func (t *terminal) pad(n int) {
	for range n {
		t.line = append(t.line, ' ')
	}
}

// putAligned fills width columns with s and spaces.
func (t *terminal) putAligned(s span, width int, align Align) {
	if align == AlignEnd {
		t.pad(width - s.width)
		t.put(s)
	} else {
		t.put(s)
		t.pad(width - s.width)
	}
}

func (t *terminal) endLine() {
	t.line = append(bytes.TrimRight(t.line, " "), '\n')
	_, _ = t.out.Write(t.line)
	t.line = t.line[:0]
}

func (t *terminal) paragraph(s span) {
	if s.text == "" {
		return
	}
	for _, line := range s.wrap(t.width) {
		t.put(line)
		t.endLine()
	}
}

package format

import (
	"math"
	"strings"

	"github.com/aichat/aichat/blocks"
)

// A chart is drawn in Braille characters, which have two by four dots each.
const (
	chartRows    = 6
	chartColumns = 56
	minChart     = 8 // columns
	dotsAcross   = 2
	dotsDown     = 4
)

// series draws each line under its caption and last value. Lines can be in
// different units, so each has its own chart.
func (t *terminal) series(s *sheet) {
	for p := range s.plots() {
		if p.col > 1 {
			t.endLine()
		}
		var closing span
		if p.closing >= 0 {
			closing = s.cellSpan(p.closing, p.col)
		}
		t.pairs(newSpan(s.columns[p.col].Label, plain), closing)
		if p.high >= 0 {
			p.draw(t)
		}
	}
}

// level returns the dot row of a value, counted from the top.
func (p *plot) level(y float64) float64 { return p.depth(y) * (chartRows*dotsDown - 1) }

func (p *plot) draw(t *terminal) {
	labels := p.axisLabels()
	margin := 0
	for _, label := range labels {
		margin = max(margin, label.width)
	}
	margin += indentFor(labels, 1)
	columns := chartColumns
	if t.width > 0 {
		columns = min(columns, t.width-margin-2)
	}
	if columns < minChart { // no room beside the labels, so they go above and below
		t.paragraph(labels[0])
		p.drawRows(t, make([]span, len(labels)), 0, t.width-2)
		t.paragraph(labels[len(labels)-1])
		p.drawRange(t, 1, t.width-1)
		return
	}
	p.drawRows(t, labels, margin, columns)
	p.drawRange(t, margin+2, columns)
}

// axisLabels has a span for each row of the chart: the extremes, and zero.
func (p *plot) axisLabels() []span {
	if p.ys[p.high] == p.ys[p.low] {
		return []span{p.cellSpan(p.high, p.col)}
	}
	labels := make([]span, chartRows)
	if p.crossesZero() {
		labels[round(p.level(0))/dotsDown] = p.valueSpan(blocks.Int(0), p.high, p.col)
	}
	labels[0], labels[chartRows-1] = p.cellSpan(p.high, p.col), p.cellSpan(p.low, p.col)
	return labels
}

type glyph struct {
	dots  byte
	style style
}

func (p *plot) drawRows(t *terminal, labels []span, margin, columns int) {
	columns = min(columns, chartColumns)
	canvas := p.trace(columns)
	for row, label := range labels {
		t.putAligned(label, margin, AlignEnd)
		axis := " │"
		if label.text != "" {
			axis = " ┤"
		}
		t.put(span{text: axis, style: faint})
		for glyphs := canvas[row*columns:][:columns]; len(glyphs) > 0; {
			var run strings.Builder
			s := glyphs[0].style
			for ; len(glyphs) > 0 && glyphs[0].style == s; glyphs = glyphs[1:] {
				if glyphs[0].dots == 0 {
					run.WriteByte(' ')
				} else {
					run.WriteRune('\u2800' + rune(glyphs[0].dots))
				}
			}
			t.put(span{text: run.String(), style: s})
		}
		t.endLine()
	}
	t.pad(margin + 1)
	t.put(span{text: "└" + strings.Repeat("─", columns), style: faint})
	t.endLine()
}

// trace joins neighbouring points with straight lines. A missing value leaves a gap.
func (p *plot) trace(columns int) []glyph {
	bits := [dotsDown][dotsAcross]byte{{0x01, 0x08}, {0x02, 0x10}, {0x04, 0x20}, {0x40, 0x80}}
	canvas := make([]glyph, chartRows*columns)
	right := float64(columns*dotsAcross - 1)
	for to, y := range p.ys {
		if math.IsNaN(y) {
			continue
		}
		from := to
		if to > 0 && !math.IsNaN(p.ys[to-1]) {
			from = to - 1
		}
		x0, x1, level0, level1 := p.xs[from]*right, p.xs[to]*right, p.level(p.ys[from]), p.level(y)
		steps := round(max(x1-x0, math.Abs(level1-level0))) + 1
		for step := range steps + 1 {
			part := float64(step) / float64(steps)
			x, level := round(x0+(x1-x0)*part), round(level0+(level1-level0)*part)
			g := &canvas[level/dotsDown*columns+x/dotsAcross]
			g.dots |= bits[level%dotsDown][x%dotsAcross]
			g.style = p.styleAt(p.ys[from]*(1-part) + y*part)
		}
	}
	return canvas
}

func (p *plot) styleAt(y float64) style {
	s := noSign
	if y > 0 {
		s = plusSign
	} else if y < 0 {
		s = minusSign
	}
	return toneStyle(p.columns[p.col].tone(s))
}

// drawRange writes the first and last x under the ends of the axis.
func (p *plot) drawRange(t *terminal, indent, columns int) {
	first, last := newSpan(p.cell(0, 0).Text, faint), span{}
	if len(p.xs) > 1 {
		last = newSpan(p.cell(len(p.xs)-1, 0).Text, faint)
	}
	if first.width+gap+last.width <= columns {
		t.pad(indent)
		t.put(first)
		t.putAligned(last, columns-first.width, AlignEnd)
		t.endLine()
		return
	}
	for _, end := range []struct {
		span
		align Align
	}{{first, AlignStart}, {last, AlignEnd}} {
		for _, line := range end.wrap(columns) {
			t.pad(indent)
			t.putAligned(line, columns, end.align)
			t.endLine()
		}
	}
}

func round(x float64) int { return int(math.Round(x)) }

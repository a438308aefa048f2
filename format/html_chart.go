package format

import (
	"math"
	"strconv"
)

// The layout of an SVG chart, in its own units. The highest value is written
// above the line and the lowest below it, so labels of any length leave it alone.
const (
	svgWidth    = 360
	svgHeight   = 140
	svgMargin   = 3  // left and right of the line
	svgTop      = 20 // of the line
	svgBottom   = 104
	svgHighText = 12 // the baselines of the labels
	svgLowText  = 119
	svgXText    = 136
)

// Unicode's isolates give text its direction where there is no bdi element.
const (
	leftToRightIsolate = "\u2066"
	rightToLeftIsolate = "\u2067"
	autoIsolate        = "\u2068"
	endIsolate         = "\u2069"
)

func (h *htmlWriter) series(s *sheet) {
	for p := range s.plots() {
		if p.closing >= 0 {
			h.markup("<dl>")
			h.metric(s, p.closing, p.col)
			h.markup("</dl>\n")
		} else {
			h.markup("<p>")
			h.isolated(s.columns[p.col].Label)
			h.markup("</p>\n")
		}
		if p.high >= 0 {
			h.chart(p)
		}
	}
	// The table has every figure, for screen readers and for mail programs that drop SVG.
	h.markup("<details>\n<summary>")
	h.isolated(s.f.Caption("format.points", ""))
	h.markup("</summary>\n")
	h.table(s, "")
	h.markup("</details>\n")
}

func (h *htmlWriter) chart(p *plot) {
	width, height := strconv.Itoa(svgWidth), strconv.Itoa(svgHeight)
	h.markup(`<svg class="aichat-chart" role="img" aria-label="`, escapeHTML(p.columns[p.col].Label),
		`" width="`, width, `" height="`, height, `" viewBox="0 0 `, width, " ", height,
		`" direction="ltr" font-size="11" fill="currentColor">`, "\n")
	if p.crossesZero() {
		h.markup(`<path class="aichat-zero" stroke="currentColor" stroke-opacity="0.3" stroke-dasharray="3" d="`)
		h.point("M", 0, p.depth(0))
		h.point("L", 1, p.depth(0))
		h.markup("\"/>\n")
	}

	h.markup(`<path class="aichat-line" fill="none" stroke="currentColor" stroke-width="2" stroke-linecap="round" stroke-linejoin="round" d="`)
	for row, y := range p.ys {
		switch {
		case math.IsNaN(y): // a missing value leaves a gap
		case row > 0 && !math.IsNaN(p.ys[row-1]):
			h.point("L", p.xs[row], p.depth(y))
		default:
			h.point("M", p.xs[row], p.depth(y))
			h.markup("h0") // draws a dot, in case no line follows
		}
	}
	h.markup("\"/>\n")

	h.chartLabel(p.sheet, p.high, p.col, `x="0"`, svgHighText)
	if p.ys[p.low] != p.ys[p.high] {
		h.chartLabel(p.sheet, p.low, p.col, `x="0"`, svgLowText)
	}
	h.chartLabel(p.sheet, 0, 0, `x="0"`, svgXText)
	if p.height > 1 {
		h.chartLabel(p.sheet, p.height-1, 0, `x="100%" text-anchor="end"`, svgXText)
	}
	h.markup("</svg>\n")
}

// point writes a path command. Its position runs from 0 to 1 on each axis.
func (h *htmlWriter) point(command string, x, depth float64) {
	out := append(h.out.AvailableBuffer(), command...)
	out = strconv.AppendInt(out, int64(round(svgMargin+x*(svgWidth-2*svgMargin))), 10)
	out = strconv.AppendInt(append(out, ' '), int64(round(svgTop+depth*(svgBottom-svgTop))), 10)
	_, _ = h.out.Write(out)
}

func (h *htmlWriter) chartLabel(s *sheet, row, col int, position string, baseline int) {
	isolate := leftToRightIsolate
	if s.f.locale.RightToLeft {
		isolate = rightToLeftIsolate
	}
	h.text, _ = s.appendCell(h.text[:0], row, col)
	h.markup("<text ", position, ` y="`, strconv.Itoa(baseline), `">`, isolate)
	h.figure(s, col, autoIsolate, endIsolate)
	h.markup(endIsolate, "</text>\n")
}

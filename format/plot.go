package format

import (
	"iter"
	"math"
	"slices"
)

// A plot is one line of a series, measured for a chart.
type plot struct {
	*sheet
	col int
	xs  []float64 // each point's position, from 0 to 1
	ys  []float64 // each point's value, or NaN if it has none

	high, low int // the rows of the extremes; -1 if the line has no values
	// closing is the row of the last value. It is -1 in a truncated series, where
	// the last of the first few points would be mistaken for the total.
	closing int
}

// plots yields each line of a series.
func (s *sheet) plots() iter.Seq[*plot] {
	return func(yield func(*plot) bool) {
		xs := s.positions()
		for col := 1; col < len(s.columns); col++ {
			p := &plot{sheet: s, col: col, xs: xs, ys: s.magnitudes(col), high: -1, low: -1, closing: -1}
			for row, y := range p.ys {
				if math.IsNaN(y) {
					continue
				}
				if p.high < 0 || y > p.ys[p.high] {
					p.high = row
				}
				if p.low < 0 || y < p.ys[p.low] {
					p.low = row
				}
				if !s.truncated {
					p.closing = row
				}
			}
			if !yield(p) {
				return
			}
		}
	}
}

func (s *sheet) magnitudes(col int) []float64 {
	values := make([]float64, s.height)
	for row := range values {
		values[row] = magnitude(s.columns[col].format, s.value(row, col))
	}
	return values
}

// positions places each point between 0 and 1 on the x axis: by its value, or
// evenly if the values are not all numbers.
func (s *sheet) positions() []float64 {
	xs := s.magnitudes(0)
	if len(xs) < 2 {
		return make([]float64, len(xs))
	}
	first, extent := xs[0], xs[len(xs)-1]-xs[0]
	byValue := extent > 0 && !slices.ContainsFunc(xs, math.IsNaN)
	for i, x := range xs {
		if byValue {
			xs[i] = (x - first) / extent
		} else {
			xs[i] = float64(i) / float64(len(xs)-1)
		}
	}
	return xs
}

// depth places a value between 0, at the line's highest, and 1, at its lowest.
func (p *plot) depth(y float64) float64 {
	high, low := p.ys[p.high], p.ys[p.low]
	if high == low {
		return 0
	}
	return (high - y) / (high - low)
}

func (p *plot) crossesZero() bool { return p.ys[p.low] < 0 && 0 < p.ys[p.high] }

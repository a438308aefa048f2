package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A report prints one Markdown table, row by row. A table with no rows prints nothing.
type report struct {
	title   string
	columns []string
	texts   int // the number of columns at the left that hold text, not figures
	rows    int
}

func (r *report) add(cells ...string) {
	if r.rows == 0 {
		fmt.Printf("\n### %s\n\n| %s |\n|%s%s\n", r.title, strings.Join(r.columns, " | "),
			strings.Repeat("---|", r.texts), strings.Repeat("--:|", len(r.columns)-r.texts))
	}
	r.rows++
	fmt.Printf("| %s |\n", strings.Join(cells, " | "))
}

// percentile returns the value that the given share of values lie below.
func percentile(values []float64, share float64) float64 {
	return slices.Sorted(slices.Values(values))[int(share*float64(len(values)))]
}

func median(values []float64) float64 { return percentile(values, 0.5) }

// medianRatio compares two sides round by round, so that a slow moment of the machine cancels out.
func medianRatio(theirs, ours []float64) float64 {
	ratios := make([]float64, len(ours))
	for i := range ratios {
		ratios[i] = theirs[i] / ours[i]
	}
	return median(ratios)
}

// ratio formats a ratio with its goal, which is 0 if there is none.
func ratio(value, goal float64) string {
	text := fmt.Sprintf("%.2f×", value)
	switch {
	case goal == 0:
		return text
	case value < goal:
		return fmt.Sprintf("**%s** (goal %g×, missed)", text, goal)
	}
	return fmt.Sprintf("**%s** (goal %g×)", text, goal)
}

func duration(ns float64) string {
	switch {
	case ns < 1e3:
		return fmt.Sprintf("%.0f ns", ns)
	case ns < 1e6:
		return fmt.Sprintf("%.1f µs", ns/1e3)
	case ns < 1e9:
		return fmt.Sprintf("%.2f ms", ns/1e6)
	}
	return fmt.Sprintf("%.2f s", ns/1e9)
}

func size(bytes float64) string {
	if bytes < 1<<20 {
		return fmt.Sprintf("%.1f KiB", bytes/(1<<10))
	}
	return fmt.Sprintf("%.0f MiB", bytes/(1<<20))
}

// count formats a number with commas between the thousands.
func count(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
}

// Bench times the SDK, through its public API with default options, beside
// plain Go doing the same work, and prints a table of ratios. The server is
// another process, which answers from canned bytes.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime"
	"slices"
	"time"
)

// A work is one job, done two ways. Each function does size units of it, checks
// what it got, and panics if that is wrong.
type work struct {
	name, unit     string
	goal           float64 // 0 if there is none
	size           int
	baseline, ours func()
}

func main() {
	serveIfChild()
	only := flag.String("run", "", "do only the work whose name matches this `regexp`")
	rounds := flag.Int("rounds", 11, "how many times to alternate between the two ways")
	spell := flag.Duration("time", 150*time.Millisecond, "how long each way runs in a round")
	flag.Parse()
	pattern, err := regexp.Compile(*only)
	if err != nil {
		log.Fatal(err)
	}

	server := startServer()
	defer server.stop()
	fmt.Printf("%s %s/%s, %d cores. Medians of %d rounds.\n\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), *rounds)
	fmt.Println("| Work | Per | Plain Go | aichat | Ratio | Goal | Allocations |")
	fmt.Println("|---|---|--:|--:|--:|--:|--:|")
	for _, w := range works(server) {
		if pattern.MatchString(w.name) {
			w.report(*rounds, *spell)
		}
	}
	fmt.Println("\n| Measure | Result | Goal |\n|---|--:|--:|")
	for _, m := range measures(server, *spell*time.Duration(*rounds)) {
		if pattern.MatchString(m.name) {
			fmt.Printf("| %s | %s | %s |\n", m.name, m.take(), m.goal)
		}
	}
}

// report alternates the two ways, so that a noisy moment hits both.
func (w work) report(rounds int, spell time.Duration) {
	w.baseline()
	w.ours()
	var theirs, ours, ratios, allocations []float64
	for range rounds {
		b, _ := measure(w.baseline, spell)
		o, allocs := measure(w.ours, spell)
		theirs, ours, ratios, allocations = append(theirs, b), append(ours, o), append(ratios, b/o), append(allocations, allocs)
	}
	goal, size := "", float64(w.size)
	if w.goal > 0 {
		goal = fmt.Sprintf("%g×", w.goal)
	}
	if median(ratios) < w.goal {
		goal += " missed"
	}
	fmt.Printf("| %s | %s | %s | %s | **%.2f×** | %s | %.2f |\n", w.name, w.unit,
		duration(median(theirs)/size), duration(median(ours)/size), median(ratios), goal, median(allocations)/size)
}

// measure returns the nanoseconds and the allocations of one call of do.
func measure(do func(), spell time.Duration) (ns, allocs float64) {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	calls, began := 0.0, time.Now()
	for ; calls == 0 || time.Since(began) < spell; calls++ {
		do()
	}
	elapsed := time.Since(began)
	runtime.ReadMemStats(&after)
	return float64(elapsed) / calls, float64(after.Mallocs-before.Mallocs) / calls
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func duration(ns float64) string {
	switch {
	case ns < 1e3:
		return fmt.Sprintf("%.0f ns", ns)
	case ns < 1e6:
		return fmt.Sprintf("%.1f µs", ns/1e3)
	}
	return fmt.Sprintf("%.2f ms", ns/1e6)
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func expect[T comparable](got, want T) {
	if got != want {
		panic(fmt.Sprintf("%s: got %.80v, want %.80v", os.Args[0], got, want))
	}
}

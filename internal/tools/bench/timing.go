package main

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/pprof"
	"strings"
	"time"
)

var processStart = time.Now()

// clock reads the nanoseconds by which the rows of this process are timed.
func (b *bench) clock() float64 {
	if b.byCPU {
		return ownCPUTime()
	}
	return float64(time.Since(processStart))
}

// timeCalls calls do for the given time, and returns the nanoseconds and the allocations of one call.
func (b *bench) timeCalls(do func(), length time.Duration) (ns, allocations float64) {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	calls, began, start := 0.0, time.Now(), b.clock()
	for ; calls == 0 || time.Since(began) < length; calls++ {
		do()
	}
	elapsed := b.clock() - start
	runtime.ReadMemStats(&after)
	return elapsed / calls, float64(after.Mallocs-before.Mallocs) / calls
}

var notInFileName = regexp.MustCompile(`[^a-z0-9]+`)

// profilePath returns the file for a row's CPU profile.
func (b *bench) profilePath(row string) string {
	check(os.MkdirAll(b.profileDir, 0o755))
	name := notInFileName.ReplaceAllString(strings.ToLower(strings.ReplaceAll(row, ",", "")), "-")
	return must(filepath.Abs(filepath.Join(b.profileDir, strings.Trim(name, "-")+".pprof")))
}

// profile runs a row of this process once more under the profiler, if profiles are wanted.
func (b *bench) profile(row string, do func()) {
	if b.profileDir == "" {
		return
	}
	file := must(os.Create(b.profilePath(row)))
	defer file.Close()
	check(pprof.StartCPUProfile(file))
	defer pprof.StopCPUProfile()
	b.timeCalls(do, 30*b.roundTime)
}

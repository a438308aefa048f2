package main

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	tuningInterval = 100 * time.Millisecond
	// longWait is too long for a goroutine that is ready to wait for a core.
	longWait = 5 * time.Millisecond
)

// A load is what the process used during one tuningInterval.
type load struct {
	cores           float64 // CPU time ÷ elapsed time
	longWaits       uint64  // among those that the scheduler sampled
	allocated, live uint64  // bytes of heap
}

// needsAllCores is false for as long as one core is enough. On a crowded machine the process may
// never get a whole core, and only its goroutines' waits show that it is behind.
//
// Each delta passes from the socket's reader to a handler's goroutine. While a core is idle, Go
// wakes a second thread for that, which adds half or more to the cost of the delta.
func (l load) needsAllCores() bool { return l.cores > 0.75 || l.longWaits > 0 }

// gcPercent returns a GOGC at which garbage is collected about once in an interval, or less often.
//
// Typing holds many connections' buffers and makes little garbage, so Go's default would double
// the heap for nothing. History is the opposite, and would be collected after every few pages.
func (l load) gcPercent() int {
	const step, most = 50, 400 // in steps, because each change stops the program for a moment
	percent := min(100*l.allocated/max(l.live, 1), most)
	return max(int(percent/step*step), step)
}

// tuneRuntime fits Go's scheduler and garbage collector to the load, until ctx ends. It leaves
// alone whichever of GOMAXPROCS and GOGC the operator has set.
func tuneRuntime(ctx context.Context, getenv func(string) string) {
	_, knowsCPU := cpuTime()
	tuneCores, tuneGC := knowsCPU && getenv("GOMAXPROCS") == "", getenv("GOGC") == ""
	allCores, percent := true, 100
	measure := loadMeter()
	tick := time.Tick(tuningInterval)
	for {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		l := measure()
		if tuneCores && l.needsAllCores() != allCores {
			allCores = !allCores
			if allCores {
				runtime.SetDefaultGOMAXPROCS() // which heeds a container's limit
			} else {
				runtime.GOMAXPROCS(1)
			}
		}
		if tuneGC && l.gcPercent() != percent {
			percent = l.gcPercent()
			debug.SetGCPercent(percent)
		}
	}
}

// loadMeter returns a function that gives the load since its last call.
func loadMeter() func() load {
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}, {Name: "/sched/latencies:seconds"}}
	var lastCPU time.Duration
	var lastWaits, lastAllocated uint64
	lastTime := time.Now()
	return func() load {
		metrics.Read(samples)
		cpu, _ := cpuTime()
		now, allocated, waits := time.Now(), samples[0].Value.Uint64(), countLongWaits(samples[2].Value.Float64Histogram())
		l := load{
			cores: float64(cpu-lastCPU) / float64(now.Sub(lastTime)), longWaits: waits - lastWaits,
			allocated: allocated - lastAllocated, live: samples[1].Value.Uint64(),
		}
		lastCPU, lastTime, lastWaits, lastAllocated = cpu, now, waits, allocated
		return l
	}
}

func countLongWaits(seconds *metrics.Float64Histogram) (n uint64) {
	for i, count := range seconds.Counts {
		if seconds.Buckets[i] >= longWait.Seconds() {
			n += count
		}
	}
	return n
}

package main

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const tuningInterval = 100 * time.Millisecond

// A load is what the process used during one tuningInterval.
type load struct {
	cores           float64 // CPU time ÷ elapsed time
	allocated, live uint64  // bytes of heap
}

// needsAllCores is false for as long as one core is enough.
//
// Each delta passes from the socket's reader to a handler's goroutine. While a core is idle, Go
// wakes a second thread for that, which adds half or more to the cost of the delta.
func (l load) needsAllCores() bool { return l.cores > 0.75 }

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
	heap := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	var lastCPU time.Duration
	var lastAllocated uint64
	lastTime := time.Now()
	return func() load {
		metrics.Read(heap)
		cpu, _ := cpuTime()
		now, allocated := time.Now(), heap[0].Value.Uint64()
		l := load{float64(cpu-lastCPU) / float64(now.Sub(lastTime)), allocated - lastAllocated, heap[1].Value.Uint64()}
		lastCPU, lastTime, lastAllocated = cpu, now, allocated
		return l
	}
}

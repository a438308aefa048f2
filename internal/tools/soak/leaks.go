package main

import (
	"errors"
	"log"
	"runtime"
	"sync"
	"time"
)

const (
	mebibyte = 1 << 20
	// heapSlack allows for tables that are built on first use.
	heapSlack = 3 * mebibyte
)

// checkForLeaks fails if run leaves goroutines or heap behind for longer than patience.
// peak must be more goroutines than run ever has at once.
func checkForLeaks(peak int, patience time.Duration, run func() error) error {
	warmUp(peak)
	heapBefore, goroutinesBefore := liveHeap(), runtime.NumGoroutine()
	err := run()
	leaked := func() bool { return runtime.NumGoroutine() > goroutinesBefore || liveHeap() > heapBefore+heapSlack }
	for deadline := time.Now().Add(patience); leaked() && time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
	}
	log.Printf("before and after: %.1f and %.1f MiB of heap, %d and %d goroutines",
		heapBefore/mebibyte, liveHeap()/mebibyte, goroutinesBefore, runtime.NumGoroutine())
	if leaked() {
		return errors.Join(err, errLeak)
	}
	return err
}

var errLeak = errors.New("goroutines or heap have leaked")

// warmUp runs many goroutines at once. The runtime keeps a record of each for good, which
// would otherwise look like a leak.
func warmUp(goroutines int) {
	var all sync.WaitGroup
	release := make(chan struct{})
	for range goroutines {
		all.Go(func() { <-release })
	}
	close(release)
	all.Wait()
	time.Sleep(100 * time.Millisecond)
}

// liveHeap returns the bytes in use. It collects twice, so that pools are emptied too.
func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

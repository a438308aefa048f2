//go:build unix

package main

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// withTuning runs the tuner on a fake clock, and gives test a function that lets one interval pass.
func withTuning(t *testing.T, vars map[string]string, test func(t *testing.T, nextInterval func())) {
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	runtime.SetDefaultGOMAXPROCS()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go tuneRuntime(ctx, func(name string) string { return vars[name] })
		synctest.Wait()
		test(t, func() {
			<-time.After(tuningInterval)
			synctest.Wait()
		})
	})
}

func currentGCPercent() uint64 {
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func TestServeTakesAllCoresOnlyWhileItIsBusy(t *testing.T) {
	withTuning(t, nil, func(t *testing.T, nextInterval func()) {
		allCores := runtime.GOMAXPROCS(0)
		// On a crowded machine, the test's own goroutines may wait long enough to look like load.
		idle := func() {
			nextInterval()
			for i := 0; i < 100 && runtime.GOMAXPROCS(0) > 1; i++ {
				nextInterval()
			}
		}
		idle()
		idle()
		assert.Equal(t, 1, runtime.GOMAXPROCS(0))
		assert.EqualValues(t, 50, currentGCPercent())

		start, _ := cpuTime()
		for used := start; used < start+tuningInterval; {
			used, _ = cpuTime()
		}
		nextInterval()
		assert.Equal(t, allCores, runtime.GOMAXPROCS(0))

		idle()
		assert.Equal(t, 1, runtime.GOMAXPROCS(0))
	})
}

func TestServeTakesAllCoresWhenGoroutinesWaitForOne(t *testing.T) {
	waits := &metrics.Float64Histogram{Buckets: []float64{0, 0.001, 0.01, 1}, Counts: []uint64{900, 40, 3}}
	assert.EqualValues(t, 3, countLongWaits(waits))
	assert.True(t, load{cores: 0.4, longWaits: 3}.needsAllCores())
	assert.False(t, load{cores: 0.4}.needsAllCores())
}

func TestServeKeepsTheOperatorsRuntimeSettings(t *testing.T) {
	withTuning(t, map[string]string{"GOMAXPROCS": "2", "GOGC": "100"}, func(t *testing.T, nextInterval func()) {
		runtime.GOMAXPROCS(2)
		nextInterval()
		nextInterval()
		assert.Equal(t, 2, runtime.GOMAXPROCS(0))
		assert.EqualValues(t, 100, currentGCPercent())
	})
}

func TestServeLetsTheHeapGrowWithTheRateOfGarbage(t *testing.T) {
	const mib = 1 << 20
	assert.Equal(t, 50, load{allocated: mib, live: 100 * mib}.gcPercent())
	assert.Equal(t, 150, load{allocated: 17 * mib, live: 10 * mib}.gcPercent())
	assert.Equal(t, 400, load{allocated: 90 * mib, live: 3 * mib}.gcPercent())
	assert.Equal(t, 400, load{allocated: mib}.gcPercent(), "before the first collection")
}

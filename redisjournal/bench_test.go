package redisjournal_test

import (
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat/internal/redistest"
	"github.com/aichat/aichat/redisjournal"
)

// BenchmarkBusyRuns has each run type 40 deltas a second for 5 s, with one follower. As in
// a client, the deltas that come during one Append join into the next entry.
func BenchmarkBusyRuns(b *testing.B) {
	const runs, deltas, pace = 2000, 200, 25 * time.Millisecond
	client := newClient(b, redistest.New(b))
	var trips roundTrips
	client.AddHook(&trips)
	journal := newJournal(b, client, redisjournal.Options{})
	info := func(section, name string) float64 {
		n, err := strconv.ParseFloat(client.InfoMap(b.Context()).Item(section, name), 64)
		require.NoError(b, err)
		return n
	}
	idleMemory := info("Memory", "used_memory")

	var mu sync.Mutex
	var delays []time.Duration // from when an entry's first delta was typed until the follower has it
	for round := 0; b.Loop(); round++ {
		began := time.Now()
		typedAt := func(delta int) time.Time { return began.Add(time.Duration(delta) * pace) }
		var group sync.WaitGroup
		for run := range runs {
			runID := fmt.Sprint(round, ".", run)
			group.Go(func() {
				for written := 0; written < deltas; {
					time.Sleep(time.Until(typedAt(written)))
					written = min(int(time.Since(began)/pace)+1, deltas)
					entry := fmt.Sprintf("%080d", written) // about the size of a real one
					assert.NoError(b, journal.Append(b.Context(), runID, entries(entry)))
				}
			})
			group.Go(func() {
				read, own := 0, []time.Duration(nil)
				for entry, err := range journal.Follow(b.Context(), runID) {
					if err != nil {
						b.Error(err)
						break
					}
					own = append(own, time.Since(typedAt(read)))
					read, _ = strconv.Atoi(string(entry))
					if read == deltas {
						break
					}
				}
				mu.Lock()
				defer mu.Unlock()
				delays = append(delays, own...)
			})
		}
		group.Wait()
	}

	slices.Sort(delays)
	seconds := b.Elapsed().Seconds()
	b.ReportMetric(float64(delays[len(delays)/2].Milliseconds()), "ms-median-delay")
	b.ReportMetric(float64(len(delays))/seconds, "entries/s")
	b.ReportMetric(float64(trips.Load())/seconds, "round-trips/s")
	b.ReportMetric(info("Clients", "connected_clients"), "connections")
	b.ReportMetric((info("CPU", "used_cpu_user")+info("CPU", "used_cpu_sys"))*1e6/float64(len(delays)), "redis-µs/entry")
	b.ReportMetric((info("Memory", "used_memory")-idleMemory)/float64(len(delays)), "redis-B/entry")
}

package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
)

var theServer server

func TestMain(m *testing.M) {
	runChildRole()
	theServer = startServer()
	code := m.Run()
	theServer.stop()
	os.Exit(code)
}

func TestWhatIsHeldStaysSmall(t *testing.T) {
	url := "tcp://" + theServer.tcpAddr
	assert.Less(t, idleClient(url, "run_huge"), 32.0*1024)
	assert.Less(t, openStream(url), 2.0*1024)
}

func TestATableTakesFewAllocations(t *testing.T) {
	assert.LessOrEqual(t, testing.AllocsPerRun(100, decodeTable("", style{}, 50, 0).ours), 100.0)
}

// BenchmarkWork is the table's work, for profiling.
func BenchmarkWork(b *testing.B) {
	for _, w := range works(theServer) {
		for name, do := range map[string]func(){"plain": w.plain, "aichat": w.ours} {
			b.Run(w.name+"/"+name, func(b *testing.B) {
				for b.Loop() {
					do()
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*w.size), "ns/"+w.unit)
			})
		}
	}
}

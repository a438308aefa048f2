package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var theServer server

func TestMain(m *testing.M) {
	runChildRole()
	theServer = startServer()
	code := m.Run()
	theServer.stop()
	os.Exit(code)
}

func TestIdleClientsAndStreamsStaySmall(t *testing.T) {
	url := "tcp://" + theServer.tcpAddr
	assert.Less(t, idleClient(url, "run_huge", 20), 32.0*1024)
	assert.Less(t, openStream(url), 2.0*1024)
}

func TestATableTakesFewAllocations(t *testing.T) {
	assert.LessOrEqual(t, testing.AllocsPerRun(100, decodeTable("", style{}, 50, 0).ours), 100.0)
}

func TestTheBrowserNoticesAWrongAnswer(t *testing.T) {
	server := startPacedServer()
	defer server.listener.Close()
	run := server.newRun(0, 2)
	delta := func(text string) string { return fmt.Sprintf(`{"type":"text-delta","delta":%s}`, style{}.quote(text)) }
	first, second := delta(run.fragments[0].text), delta(run.fragments[1].text)
	start, finish := `{"type":"start","messageId":"`+run.id+`"}`, `{"type":"finish"}`
	view := `{"type":"data-blocks","data":` + server.view + "}"
	read := func(chunks ...string) func() {
		return func() {
			stream := "data: " + strings.Join(chunks, "\n\ndata: ")
			tab := browserTab{server: server, run: run, lines: bufio.NewScanner(strings.NewReader(stream))}
			tab.awaitStart()
			tab.readText(make([]float64, 2))
			tab.readEnd()
		}
	}
	require.NotPanics(t, read(start, first, second, view, finish))
	require.NotPanics(t, read(start, delta(run.text), view, finish), "deltas may be joined")

	assert.Panics(t, read(start, second, view, finish), "a lost delta")
	assert.Panics(t, read(start, first, second, second, view, finish), "a repeated delta")
	assert.Panics(t, read(start, first, second, strings.Replace(view, "$", "$1", 1), finish), "a wrong amount")
	assert.Panics(t, read(start, first, second, finish), "no table")
	assert.Panics(t, read(start, first, second, view), "no end")
}

func TestAMissedGoalIsMarked(t *testing.T) {
	assert.Equal(t, "**3.99×** (goal 4×, missed)", ratio(3.99, 4))
	assert.Equal(t, "**4.00×** (goal 4×)", ratio(4, 4))
	assert.Equal(t, "1.50 ms", duration(float64(1500*time.Microsecond)))
}

// BenchmarkWork runs the client's rows under go test, for its memory profiles and traces.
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

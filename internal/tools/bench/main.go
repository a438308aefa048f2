// Bench measures the SDK and "aichat serve" beside plain Go and Node doing the
// same work, and prints the tables of docs/speed.md. It checks what each side
// produced, and panics if that is wrong.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime"
	"time"

	"github.com/aichat/aichat/internal/redistest"
)

var ctx = context.Background()

// A bench holds the settings of one run, and what its rows share.
type bench struct {
	only       *regexp.Regexp
	rounds     int
	roundTime  time.Duration
	quick      bool
	byCPU      bool
	profileDir string // empty if no profiles are wanted

	server  server
	tempDir string
	aichat  func() string // builds the command on first use, and returns its path
	node    nodeSetup
	redis   *redistest.Server // nil if there is no redis-server
}

func main() {
	runChildRole()
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	var b bench
	only := flag.String("run", "", "measure only the rows whose name matches this `regexp`")
	flag.IntVar(&b.rounds, "rounds", 9, "how many times the sides take turns; backends take a third as many")
	flag.DurationVar(&b.roundTime, "time", 100*time.Millisecond, "how long a side runs in a round; backends run longer in proportion")
	flag.BoolVar(&b.quick, "quick", false, "run each row once with a tenth of the users, to check its output; the figures mean nothing")
	flag.BoolVar(&b.byCPU, "cpu", false, "time every row by CPU time, as backends always are; on a busy machine it is steadier than the clock")
	flag.StringVar(&b.profileDir, "cpuprofile", "", "write a CPU profile of aichat's side of each row to this `directory`")
	flag.Parse()
	var err error
	b.only, err = regexp.Compile(*only)
	switch {
	case err != nil:
		log.Fatal(err)
	case b.rounds < 1 || b.roundTime <= 0:
		log.Fatal("-rounds and -time must be above 0")
	case b.byCPU && !canMeasureProcesses:
		log.Fatal("-cpu needs Linux")
	case b.quick:
		b.rounds, b.roundTime = 1, 5*time.Millisecond
	}
	if !b.run() {
		log.Fatalf("no row that can be measured matches %q", *only)
	}
}

// run prints the tables, and reports whether they had any row.
func (b *bench) run() bool {
	b.server = startServer()
	defer b.server.stop()
	b.tempDir = must(os.MkdirTemp("", "aichat-bench"))
	defer os.RemoveAll(b.tempDir)
	b.aichat = b.builder()
	b.node = findNode()
	if redis, err := redistest.Start(); err != nil {
		log.Printf("skipping the journal, which needs redis-server: %v", err)
	} else {
		b.redis = redis
		defer redis.Kill()
	}

	fmt.Printf("%s on %s/%s with %d cores%s, and %s.\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), processorName(), b.node)
	if b.byCPU {
		fmt.Println("Every row is timed by CPU time.")
	}
	rows := 0
	for _, measure := range []func() int{b.typingTable, b.historyTable, b.clientTable, b.sizeTable, b.optionTable, b.figureTable} {
		rows += measure()
	}
	return rows > 0
}

// users returns how many users a row has that is meant to have n.
func (b *bench) users(n int) int {
	if b.quick {
		return max(n/10, 1)
	}
	return n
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

// expect panics if a side has produced the wrong output.
func expect[T comparable](got, want T) {
	if got != want {
		panic(fmt.Sprintf("wrong output: got %.200s, want %.200s", fmt.Sprint(got), fmt.Sprint(want)))
	}
}

// Soak keeps thousands of clients and streams busy against the mock on loopback,
// while connections are cut at random and the listeners are restarted. It exits 1
// on a wrong or lost answer, a leak or a stampede.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/rest"
)

const (
	streamsEach = 2
	// outage is how long the listeners stay down, halfway through.
	outage = 5 * time.Second
	// tick is the window over which a stampede is counted.
	tick = 100 * time.Millisecond
	// A stampede is more than this share of clients or streams acting in one tick.
	stampede = 0.25
	// heapSlack allows for tables that are built on first use.
	heapSlack = 2 << 20
)

func main() {
	clients := flag.Int("clients", 5000, "how many clients, each with two streams at a time")
	length := flag.Duration("time", 5*time.Minute, "how long to keep asking")
	flag.Parse()

	warmUp(10 * *clients)
	heapBefore, goroutinesBefore := usage()
	s := soak{clients: *clients, length: *length}
	err := s.run()
	heap, goroutines := usage()
	for wait := 0; goroutines > goroutinesBefore && wait < 100; wait++ {
		time.Sleep(tick)
		heap, goroutines = usage()
	}
	fmt.Printf("before and after: %.1f and %.1f MiB of heap, %d and %d goroutines\n", heapBefore/(1<<20), heap/(1<<20), goroutinesBefore, goroutines)
	if goroutines > goroutinesBefore || heap > heapBefore+heapSlack {
		err = errors.Join(err, errors.New("a leak"))
	}
	if err != nil {
		log.Fatal(err)
	}
}

// warmUp runs more goroutines at once than the soak will. The runtime keeps a
// record of each for good, which would otherwise look like a leak.
func warmUp(goroutines int) {
	var all sync.WaitGroup
	release := make(chan struct{})
	for range goroutines {
		all.Go(func() { <-release })
	}
	close(release)
	all.Wait()
	time.Sleep(tick)
}

func usage() (heap float64, goroutines int) {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc), runtime.NumGoroutine()
}

type soak struct {
	clients int
	length  time.Duration
	server  *mockserver.Server
	tokens  []string

	answers, gaps, dials, open atomic.Int64
}

func (s *soak) run() (err error) {
	s.server, err = mockserver.New(mockserver.Options{Pace: 500 * time.Millisecond, Limits: mockserver.Limits{Slots: s.clients * streamsEach}})
	if err != nil {
		return err
	}
	defer func() { s.server.Close(); s.server = nil }()
	shared := rest.NewHTTPClient()
	defer shared.CloseIdleConnections()

	// A stream that is still open three minutes after the last question is lost.
	ctx, stop := context.WithTimeout(context.Background(), s.length+3*time.Minute)
	defer stop()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	end := time.Now().Add(s.length)

	var traders sync.WaitGroup
	for i := range s.clients {
		account, err := s.server.AddAccount(mockserver.Account{})
		if err != nil {
			return err
		}
		s.tokens = append(s.tokens, account.Token)
		url, options := s.server.TCPURL, connect.Options{Token: aichat.StaticToken(account.Token), Dial: s.dial}
		if i%10 == 0 {
			url, options.EventsURL, options.HTTPClient = s.server.RESTURL, s.server.WSURL, shared
		}
		transport, err := connect.Dial(ctx, url, options)
		if err != nil {
			return err
		}
		client := aichat.New(transport, aichat.Options{})
		defer client.Close()
		for range streamsEach {
			traders.Go(func() {
				time.Sleep(rand.N(min(10*time.Second, s.length/4)))
				for ctx.Err() == nil && time.Now().Before(end) {
					if err := s.converse(ctx, client); err != nil {
						fail(err)
					}
				}
			})
		}
	}
	err = s.disturb(ctx, end)
	traders.Wait()
	fmt.Printf("%d answers were right, %d of them after a gap\n", s.answers.Load(), s.gaps.Load())
	return errors.Join(err, context.Cause(ctx))
}

func (s *soak) dial(ctx context.Context, network, address string) (net.Conn, error) {
	s.dials.Add(1)
	return new(net.Dialer).DialContext(ctx, network, address)
}

// disturb cuts about 1% of the clients each second, and restarts the listeners once.
func (s *soak) disturb(ctx context.Context, end time.Time) error {
	var cuts, peakOpen, peakDials, peakReads float64
	var restarted time.Time
	reads, last := 0, time.Now()
	for ctx.Err() == nil && time.Now().Before(end) {
		time.Sleep(tick)
		if restarted.IsZero() && time.Until(end) < s.length/2 {
			s.server.Stop()
			time.Sleep(outage)
			if err := s.server.Restart(); err != nil {
				return err
			}
			s.dials.Store(0)
			restarted, last, reads = time.Now(), time.Now(), s.server.Tally("AIChatGetRun").Arrived
			continue
		}
		var victims []string
		for _, token := range s.tokens {
			if rand.IntN(1000) == 0 {
				victims = append(victims, token)
			}
		}
		if cuts += float64(len(victims)); len(victims) > 0 {
			s.server.Cut(victims...)
		}

		ticks := float64(time.Since(last)) / float64(tick) // more than one when the machine is busy
		dials, total := s.dials.Swap(0), s.server.Tally("AIChatGetRun").Arrived
		if time.Since(restarted) < 30*time.Second {
			peakDials, peakReads = max(peakDials, float64(dials)/ticks), max(peakReads, float64(total-reads)/ticks)
		}
		reads, last, peakOpen = total, time.Now(), max(peakOpen, float64(s.open.Load()))
	}
	fmt.Printf("%d clients, up to %.0f streams at once, %.0f cuts\n", s.clients, peakOpen, cuts)
	fmt.Printf("after the restart, at most %.0f dials and %.0f reads of runs in %v\n", peakDials, peakReads, tick)
	if peakDials > stampede*float64(s.clients) || peakReads > stampede*float64(s.clients*streamsEach) {
		return errors.New("a stampede")
	}
	return nil
}

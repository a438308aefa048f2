// Soak runs the SDK under heavy load against the mock on loopback, and exits with 1 if a
// check fails. Every scenario checks that no answer is wrong or lost, and that nothing
// leaks. Run it with -help for the scenarios.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"sync"
	"time"
)

// A size says how large a run of a scenario is.
type size struct {
	users  int
	length time.Duration // how long users keep asking; for an overload, how long that lasts
	pace   time.Duration // the pause before each delta
}

// A config is one run of a scenario.
type config struct {
	size
	short    bool
	sabotage bool
	log      *log.Logger
}

type scenario struct {
	name, about string
	sabotage    string // what -sabotage does to it
	run         func(context.Context, config) error
	full, short size
	goroutines  int // more than it ever has for each user, the mock's included
}

var scenarios = []scenario{
	{
		name: "cuts", run: runCuts, goroutines: 12,
		about:    "connections are cut at random and the server restarts; clients must not come back all at once",
		sabotage: "reconnects every 50 ms",
		full:     size{5000, 2 * time.Minute, 500 * time.Millisecond},
		short:    size{300, 14 * time.Second, 200 * time.Millisecond},
	},
	overloadScenario("overload-tcp", "a TCP connection for each user", ownTCP),
	overloadScenario("overload-shared", "four shared TCP connections", sharedTCP),
	overloadScenario("overload-rest", "REST with WebSockets", restWithFeed),
	overloadScenario("overload-polling", "REST alone", restAlone),
	{
		name: "pool", run: runPool, goroutines: 5,
		about:    "all users go through a pool on four TCP connections, which are cut once",
		sabotage: "lets the pool open twice the connections",
		full:     size{20_000, time.Minute, time.Second},
		short:    size{500, 14 * time.Second, 200 * time.Millisecond},
	},
	{
		name: "replicas", run: runReplicas, goroutines: 12,
		about:    "users reload on three replicas with Redis; one replica is killed, and then Redis",
		sabotage: "gives each replica's journal its own prefix",
		full:     size{1000, time.Minute, 200 * time.Millisecond},
		short:    size{60, 16 * time.Second, 100 * time.Millisecond},
	},
}

func overloadScenario(name, over string, via route) scenario {
	return scenario{
		name: name, run: overload(via), goroutines: 40,
		about:    "over " + over + ", a server at a tenth of the needed capacity must be offered no more than before",
		sabotage: "sends each request again for every second that its reply is late",
		full:     size{2000, 30 * time.Second, 250 * time.Millisecond},
		short:    size{100, 12 * time.Second, 50 * time.Millisecond},
	}
}

// lostAfter is how long an answer may take beyond the scenario's length before it counts as lost.
const lostAfter = 3 * time.Minute

func main() {
	log.SetFlags(0)
	if os.Getenv(replicaEnv) != "" {
		log.Fatal(serveReplica())
	}
	var flags config
	flag.BoolVar(&flags.short, "short", false, "run the scenarios at a small size and side by side, in about 30 s")
	flag.BoolVar(&flags.sabotage, "sabotage", false, "make the clients misbehave, to show that each scenario can fail")
	flag.IntVar(&flags.users, "users", 0, "the number of users, in place of the scenario's")
	flag.DurationVar(&flags.length, "time", 0, "the length, in place of the scenario's")
	flag.DurationVar(&flags.pace, "pace", 0, "the pause before each delta, in place of the scenario's")
	flag.Usage = printUsage
	flag.Parse()
	chosen, err := choose(flag.Args())
	if err != nil || flags.users < 0 || flags.length < 0 || flags.pace < 0 {
		log.Print(cmp.Or(err, errors.New("a size is negative")))
		os.Exit(2)
	}

	peak := 0
	for _, s := range chosen {
		peak += s.goroutines * s.config(flags).users
	}
	if err := checkForLeaks(peak, 10*time.Second, func() error { return runAll(chosen, flags) }); err != nil {
		log.Fatalf("FAILED\n%v", err)
	}
	log.Print("passed")
}

func printUsage() {
	log.Print("Usage: soak [flags] [scenario ...]\n\nWith no scenario it runs them all.\n\n")
	for _, s := range scenarios {
		log.Printf("  %s (%d users, %v)\n    \t%s\n    \t-sabotage %s", s.name, s.full.users, s.full.length, s.about, s.sabotage)
	}
	log.Print()
	flag.PrintDefaults()
}

func choose(names []string) (chosen []scenario, err error) {
	if len(names) == 0 {
		return scenarios, nil
	}
	for _, name := range names {
		i := slices.IndexFunc(scenarios, func(s scenario) bool { return s.name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no scenario %q; see -help, and put flags first", name)
		}
		chosen = append(chosen, scenarios[i])
	}
	return chosen, nil
}

// config fills in what the flags leave open.
func (s scenario) config(c config) config {
	standard := s.full
	if c.short {
		standard = s.short
	}
	c.size = size{cmp.Or(c.users, standard.users), cmp.Or(c.length, standard.length), cmp.Or(c.pace, standard.pace)}
	c.log = log.New(os.Stdout, s.name+": ", 0)
	return c
}

func runAll(chosen []scenario, flags config) error {
	errs := make([]error, len(chosen))
	var running sync.WaitGroup
	for i, s := range chosen {
		running.Go(func() {
			c := s.config(flags)
			ctx, cancel := context.WithTimeout(context.Background(), 2*c.length+lostAfter)
			defer cancel()
			if err := s.run(ctx, c); err != nil {
				errs[i] = fmt.Errorf("%s: %w", s.name, err)
			}
		})
		if !flags.short {
			running.Wait()
		}
	}
	running.Wait()
	return errors.Join(errs...)
}

package reliability

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	mock "github.com/aichat/aichat/mockserver"
)

var (
	seeds     = flag.Uint64("seeds", 1500, "how many seeds the chaos test runs")
	firstSeed = flag.Uint64("seed", 0, "the chaos test's first seed")
)

func TestChaos(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds && !t.Failed(); seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			p := drawPlan(seed)
			defer func() {
				if t.Failed() {
					t.Logf("to run it alone: -seed %d -seeds 1\n%s", seed, marshal(p))
				}
			}()
			// The bubble fails the test if any goroutine outlives the clients and the server.
			synctest.Test(t, func(t *testing.T) { newWorld(t, p).play(t) })
		})
	}
}

// A world is a plan under way: a server, and two replicas of a backend that serve two users.
type world struct {
	plan
	server  *mock.Server
	clients [2][2]*aichat.Client // by replica and user
	tokens  [2]atomic.Value

	// What the clients were asked to send, whatever the transports made of it.
	calls, polls atomic.Int64
	// How many streams there have been, and how long they were followed in all.
	streams, followed atomic.Int64
}

func newWorld(t *testing.T, p plan) *world {
	w := &world{plan: p}
	t.Cleanup(func() { time.Sleep(time.Minute) }) // for what the server and the journal are still sitting on
	var stalled atomic.Bool
	hooks := mock.Hooks{Request: func(r *mock.Request) {
		if r.Command == update && !stalled.Swap(true) {
			time.Sleep(p.RenameStall)
		}
	}}
	w.server = mock.Start(t, mock.Options{InMemory: true, Dialect: p.Dialect, Pace: p.Pace, Speed: p.Speed, Hooks: hooks, Limits: mock.Limits{Slots: 2}})
	options := aichat.Options{Middleware: []aichat.Middleware{w.count}}
	if p.Journal != nil {
		options.Journal = newJournal(p.Seed, *p.Journal)
	}
	w.tokens[0].Store(mock.ClientToken)
	w.tokens[1].Store(mock.Client2Token)
	for replica := range w.clients {
		connect := connector(t, p.Way, w.server)
		for user := range w.clients[replica] {
			client := aichat.New(connect(func(context.Context) (string, error) { return w.tokens[user].Load().(string), nil }), options)
			t.Cleanup(func() { client.Close() })
			w.clients[replica][user] = client
		}
	}
	return w
}

func (w *world) count(next aichat.Handler) aichat.Handler {
	return func(ctx context.Context, req *aichat.Request) (*aichat.Reply, error) {
		w.calls.Add(1)
		if req.Poll {
			w.polls.Add(1)
		}
		return next(ctx, req)
	}
}

func (w *world) play(t *testing.T) {
	for _, fault := range w.Faults {
		w.server.AddFault(fault)
	}
	var wg sync.WaitGroup
	if w.Outage > 0 {
		wg.Go(func() {
			time.Sleep(time.Until(outageBegins))
			w.server.Stop()
			time.Sleep(w.Outage)
			assert.NoError(t, w.server.Restart())
		})
	}
	if w.RotateAfter > 0 {
		wg.Go(func() {
			time.Sleep(w.RotateAfter)
			w.tokens[0].Store("rotated-token")
			assert.NoError(t, w.server.RotateToken(mock.ClientToken, "rotated-token"))
		})
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer time.AfterFunc(2*time.Hour, cancel).Stop() // the faults run out long before
	for _, q := range w.Questions {
		w.server.AddScript(q.Script)
		wg.Go(func() { assert.NoError(t, w.converse(ctx, q)) })
	}
	wg.Wait()

	w.checkRecords(t)
	w.checkLoad(t)
	cancel()
	synctest.Wait()
	for _, client := range slices.Concat(w.clients[0][:], w.clients[1][:]) {
		require.NoError(t, client.Shutdown(ctx), "no stream is left open")
	}
}

func (w *world) checkRecords(t *testing.T) {
	state := w.server.Snapshot()
	require.Len(t, state.Runs, len(w.Questions), "one run for each question")
	titles := map[string]bool{}
	for _, c := range state.Conversations {
		require.False(t, titles[c.Title], "a once command was done twice")
		titles[c.Title] = true
	}
}

// checkLoad holds the requests that were sent to a multiple of those that were needed.
func (w *world) checkLoad(t *testing.T) {
	calls, polls, streams := int(w.calls.Load()), int(w.polls.Load()), int(w.streams.Load())
	var sent int
	for _, command := range []string{create, update, send, getRun} {
		sent += w.server.Tally(command).Arrived
	}
	switch overHTTP := w.Way == overREST || w.Way == overWebSocket; {
	case !w.faultless():
		require.LessOrEqual(t, sent, 4*(calls-polls)+2*polls, "under faults: four attempts at a call, and net/http may replay a poll")
	case overHTTP || w.Speed.SideBySide:
		require.LessOrEqual(t, 2*sent, 3*calls, "a server that is only slow gets at most half as many again")
	default:
		require.Equal(t, calls, sent, "a server that answers a connection in order gets no copy, however slow it is")
	}
	// A stream reads at most every 0.8 s, after three quicker reads each time that its pace starts over.
	require.LessOrEqual(t, polls, 7*streams+int(1.25*time.Duration(w.followed.Load()).Seconds()), "polls are paced")

	hasFeed := w.Way != overREST && !w.Dialect.FirstIdentityOnly
	if w.faultless() && hasFeed && w.Speed == (mock.Speed{}) && w.Pace <= 10*time.Millisecond &&
		!slices.ContainsFunc(w.Questions, func(q question) bool { return q.ReloadAfter > 0 || q.Dawdle > 0 }) {
		require.Equal(t, len(w.Questions), polls, "a clean run costs one read")
	}
}

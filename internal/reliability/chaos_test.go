package reliability

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/blocks"
	mock "github.com/aichat/aichat/mockserver"
)

var (
	seeds     = flag.Uint64("seeds", 2000, "how many seeds the chaos test runs")
	firstSeed = flag.Uint64("seed", 0, "the chaos test's first seed")
)

// A plan is all that a seed decides. The client's jitter and the order of
// goroutines are not part of it, so a failure may need -count to come again.
type plan struct {
	Way       way
	Dialect   mock.Dialect
	Pace      time.Duration
	Faults    []mock.Fault
	Outage    time.Duration
	Questions []question
}

// outageBegins is a second after a bubble's clock starts.
var outageBegins = time.Date(2000, 1, 1, 0, 0, 1, 0, time.UTC)

type question struct {
	Script      mock.Script
	Dawdle      time.Duration // how long the consumer takes over an event
	ReloadAfter int           // events, after which it attaches anew; 0 for never
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func drawPlan(seed uint64) plan {
	random := rand.New(rand.NewPCG(seed, 0))
	p := plan{
		Way: allWays[seed%3], Dialect: pick(random, mock.Dialects()...),
		Pace:   pick(random, 0, 10*time.Millisecond, 300*time.Millisecond, 3*time.Second),
		Outage: pick(random, 0, 0, 0, 0, 0, 0, 0, 0, 5*time.Second, 3*time.Minute),
	}
	for range random.IntN(7) {
		p.Faults = append(p.Faults, drawFault(random))
	}
	for i := range 1 + random.IntN(3) {
		q := question{Dawdle: pick(random, 0, 0, time.Second), ReloadAfter: pick(random, 0, 0, 0, 3)}
		q.Script = mock.Script{Match: fmt.Sprint("question ", i), Tools: pick(random, nil, []string{"get_open_trades"})}
		for range 1 + random.IntN(8) {
			q.Script.Deltas = append(q.Script.Deltas, pick(random, "a", "ab", "你好🌍", "\"\r\n", fmt.Sprint(i)))
		}
		switch random.IntN(6) {
		case 0:
			q.Script.ErrorCode = "AI_MODEL_ERROR"
		case 1, 2, 3:
			q.Script.Blocks = blocks.List{&blocks.Metrics{Items: []blocks.Metric{{Value: blocks.Int(random.Int64())}}}}
		}
		p.Questions = append(p.Questions, q)
	}
	return p
}

func drawFault(random *rand.Rand) mock.Fault {
	f := mock.Fault{Count: pick(random, 1, 1, 1, 2, 5), Skip: pick(random, 0, 0, 1)}
	switch random.IntN(13) {
	case 12: // a feed that lags, so that reads overtake it
		f = mock.Fault{Action: mock.Delay, Count: mock.Always}
	case 0:
		f.Action = pick(random, mock.RefuseWebSocket, mock.MuteWebSocket)
	case 1, 2, 3, 4:
		f.Action = pick(random, mock.Fail, mock.Fail, mock.LoseReply, mock.DelayReply, mock.Cut, mock.Silence)
		f.Command = pick(random, create, send, send, getRun, getRun)
	default:
		f.Action = pick(random, mock.Drop, mock.Drop, mock.Repeat, mock.Swap, mock.Delay, mock.Cut, mock.Silence, mock.Noise)
		if random.IntN(2) == 0 {
			f.Delta = pick(random, 1, 1, 2, 3, -1)
		} else {
			f.Event = "ai.run." + pick(random, "queued", "started", "delta", "tool.started", "blocks", "completed", "failed")
		}
	}
	switch f.Action {
	case mock.Fail:
		f.Status, f.RetryAfter = pick(random, 429, 500, 502, 503, 504), pick(random, 0, 0, 2*time.Second, time.Minute)
		f.After = f.Status != 429 && random.IntN(2) == 0 // a 429 says that nothing was done
	case mock.Cut, mock.Silence:
		f.After = random.IntN(2) == 0
	case mock.Delay, mock.DelayReply:
		f.Delay = pick(random, time.Millisecond, time.Second, 7*time.Second, 40*time.Second)
	}
	return f
}

// harmless reports whether no event can be missed, so that a gap would be wrong.
func (p plan) harmless() bool {
	return p.Outage == 0 && !slices.ContainsFunc(p.Faults, func(f mock.Fault) bool {
		return f.Action != mock.Repeat && f.Action != mock.Noise && (f.Action != mock.DelayReply || f.Delay > time.Second)
	})
}

func TestChaos(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds && !t.Failed(); seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			p := drawPlan(seed)
			defer func() {
				if t.Failed() {
					t.Logf("to run it alone: -seed %d -seeds 1\n%s", seed, marshal(p))
				}
			}()
			// The bubble fails the test if any goroutine outlives the client and the server.
			synctest.Test(t, p.play)
		})
	}
}

func (p plan) play(t *testing.T) {
	server := mock.Start(t, mock.Options{InMemory: true, Dialect: p.Dialect, Pace: p.Pace, Limits: mock.Limits{Slots: 2}})
	r := newRig(t, p.Way, server, mock.ClientToken, nil)
	for _, fault := range p.Faults {
		server.AddFault(fault)
	}
	var wg sync.WaitGroup
	if p.Outage > 0 {
		wg.Go(func() {
			time.Sleep(time.Until(outageBegins))
			server.Stop()
			time.Sleep(p.Outage)
			assert.NoError(t, server.Restart())
		})
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer time.AfterFunc(2*time.Hour, cancel).Stop() // the faults run out long before
	for _, q := range p.Questions {
		server.AddScript(q.Script)
		wg.Go(func() { assert.NoError(t, p.converse(ctx, r, q)) })
	}
	wg.Wait()

	state := server.Snapshot()
	require.Len(t, state.Runs, len(p.Questions), "one run for each question")
	titles := map[string]bool{}
	for _, c := range state.Conversations {
		require.False(t, titles[c.Title], "a once command was done twice")
		titles[c.Title] = true
	}
	if len(p.Faults) == 0 && p.Outage == 0 && p.Way != overREST && p.Pace <= 10*time.Millisecond &&
		!slices.ContainsFunc(p.Questions, func(q question) bool { return q.ReloadAfter > 0 || q.Dawdle > 0 }) {
		require.Equal(t, len(p.Questions), server.Tally(getRun).Arrived, "a clean run costs one read")
	}
	cancel()
	synctest.Wait()
	require.NoError(t, r.Shutdown(ctx), "no stream is left open")
}

// converse does what a careful user would: it goes on after each error that the
// documentation says can be got past, and fails on any other.
func (p plan) converse(ctx context.Context, r *rig, q question) error {
	params := aichat.SendMessageParams{Content: q.Script.Match}
	for attempt := 0; params.ConversationID == ""; attempt++ {
		title := fmt.Sprint(params.Content, " attempt ", attempt)
		conversation, err := r.Chat.CreateConversation(ctx, aichat.CreateConversationParams{Title: title})
		switch {
		case err == nil:
			params.ConversationID = conversation.ID
		case !passing(ctx, err):
			return err
		case !errors.Is(err, aichat.ErrOutcomeUnknown) &&
			slices.ContainsFunc(r.server.Snapshot().Conversations, func(c mock.Conversation) bool { return c.Title == title }):
			return fmt.Errorf("it was done, and the error does not allow for that: %w", err)
		}
	}

	askCtx, cancel := context.WithCancel(ctx)
	stream, err := r.Chat.Ask(askCtx, params)
	for err != nil && passing(ctx, err) {
		failure, _ := errors.AsType[*aichat.Error](err)
		params.RequestID = failure.RequestID
		stream, err = r.Chat.Ask(askCtx, params)
	}
	if cancel(); err != nil {
		return err
	}

	for reloadAfter := q.ReloadAfter; ; reloadAfter = 0 {
		finished, err := p.watch(ctx, r, q, stream, reloadAfter)
		if finished || err != nil && !passing(ctx, err) {
			return err
		}
		old := stream
		for stream, err = r.Chat.Attach(ctx, old.RunID()); err != nil; stream, err = r.Chat.Attach(ctx, old.RunID()) {
			if !passing(ctx, err) {
				return err
			}
		}
		old.Close()
	}
}

// passing waits a moment if err is one that trying again can get past.
func passing(ctx context.Context, err error) bool {
	time.Sleep(time.Second)
	return ctx.Err() == nil &&
		(errors.Is(err, aichat.ErrNotSent) || errors.Is(err, aichat.ErrOutcomeUnknown) || errors.Is(err, aichat.ErrRateLimited))
}

// watch shows a stream from its start, and checks every step of it.
func (p plan) watch(ctx context.Context, r *rig, q question, stream *aichat.Stream, stopAfter int) (finished bool, err error) {
	// A lost delta numbered 0 leaves no sign, so only there may a wrong text show.
	signless := p.Dialect.ZeroSequence && p.Dialect.DeltaSequence && slices.ContainsFunc(p.Faults, func(f mock.Fault) bool {
		return f.Action == mock.Drop || f.Action == mock.Swap || f.Action == mock.Delay
	})
	var v view
	began := time.Now()
	for stopAfter == 0 || len(v.events) < stopAfter {
		event, err := stream.Next(ctx)
		switch {
		case err == io.EOF: //nolint:errorlint // a wrapped EOF is a lost connection
			stored, _ := r.server.Run(stream.RunID())
			cut := p.Way == overTCP && p.Outage > 0 && began.Before(outageBegins) && stored.FinishedAt.After(outageBegins)
			if cut && v.gaps == 0 {
				return true, errors.New("no gap, though the connection was cut")
			}
			return true, v.differs(stored)
		case err != nil:
			return false, err
		}
		v.take(event)
		if !signless && (v.replaced || !strings.HasPrefix(strings.Join(q.Script.Deltas, ""), v.text)) {
			return true, fmt.Errorf("a wrong text was shown: %s", marshal(v.events))
		}
		if v.gaps > 0 && p.harmless() && q.ReloadAfter == 0 {
			return true, fmt.Errorf("a gap, though nothing was lost: %s", marshal(v.events))
		}
		time.Sleep(q.Dawdle)
	}
	return false, nil
}

package reliability

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/aichat/aichat/blocks"
	mock "github.com/aichat/aichat/mockserver"
)

// A plan is all that a seed decides. The client's jitter and the order of goroutines are not part
// of it, so a failure may need -count to come again.
type plan struct {
	Seed        uint64
	Way         way
	Dialect     mock.Dialect
	Speed       mock.Speed
	Pace        time.Duration
	Faults      []mock.Fault
	Outage      time.Duration
	RotateAfter time.Duration // when the first user's token is replaced; 0 for never
	RenameStall time.Duration // how long the server sits on the first rename before it stores it
	Journal     *journalFaults
	Questions   []question
}

// outageBegins is a second after a bubble's clock starts.
var outageBegins = time.Date(2000, 1, 1, 0, 0, 1, 0, time.UTC)

type question struct {
	User        int
	Script      mock.Script
	Dawdle      time.Duration // how long the consumer takes over an event
	ReloadAfter int           // the number of events after which it attaches anew; 0 for never
	Replica     int           // the one on which it attaches
	Renames     int
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func drawPlan(seed uint64) plan {
	random := rand.New(rand.NewPCG(seed, 0))
	p := plan{
		Seed: seed, Way: []way{overTCP, overREST, overWebSocket, overShared, overExternal}[seed%5], Dialect: pick(random, mock.Dialects()...),
		Pace:        pick(random, 0, 10*time.Millisecond, 300*time.Millisecond, 3*time.Second),
		Outage:      pick(random, 0, 0, 0, 0, 0, 0, 0, 0, 5*time.Second, 3*time.Minute),
		RotateAfter: pick(random, 0, 0, 0, 0, 15*time.Millisecond, 2*time.Second),
		RenameStall: pick(random, 0, 0, 7*time.Second, 28*time.Second),
	}
	p.Dialect.DeltaConversationID, p.Dialect.FirstIdentityOnly = random.IntN(2) == 0, random.IntN(4) == 0
	if random.IntN(3) == 0 {
		p.Speed = mock.Speed{
			Latency: pick(random, 0, 50*time.Millisecond, time.Second), BytesPerSecond: pick(random, 0, 0, 1000, 20_000),
			RequestsPerSecond: pick(random, 0, 0.5, 2), SideBySide: random.IntN(2) == 0,
		}
	}
	if random.IntN(2) == 0 {
		p.Journal = &journalFaults{
			Lose: pick(random, 0, 0, 0.2), Repeat: pick(random, 0, 0.2), Swap: pick(random, 0, 0, 0.2), Fail: pick(random, 0, 0, 0.1),
			Delay: pick(random, 0, 20*time.Millisecond, 3*time.Second),
		}
	}
	for range random.IntN(7) {
		p.Faults = append(p.Faults, drawFault(random))
	}
	for i := range 1 + random.IntN(3) {
		p.Questions = append(p.Questions, drawQuestion(random, i))
	}
	return p
}

func drawQuestion(random *rand.Rand, i int) question {
	q := question{
		User: random.IntN(2), Dawdle: pick(random, 0, 0, time.Second),
		ReloadAfter: pick(random, 0, 0, 3), Replica: random.IntN(2), Renames: pick(random, 0, 0, 2),
	}
	// Every fragment has the question's number, so no text can pass for another's.
	q.Script = mock.Script{Match: fmt.Sprint("question ", i), Tools: pick(random, nil, []string{"get_open_trades"})}
	for range 1 + random.IntN(8) {
		q.Script.Deltas = append(q.Script.Deltas, fmt.Sprint(i, pick(random, "a", "ab", "你好🌍", "\"\r\n", strings.Repeat("x", 20))))
	}
	switch random.IntN(6) {
	case 0:
		q.Script.ErrorCode = "AI_MODEL_ERROR"
	case 1, 2, 3:
		q.Script.Blocks = blocks.List{&blocks.Metrics{Items: []blocks.Metric{{Value: blocks.Int(random.Int64())}}}}
	}
	return q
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
		f.Command = pick(random, create, update, send, send, getRun, getRun)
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

// faultless reports whether nothing goes wrong, though the server may be slow.
func (p plan) faultless() bool {
	return len(p.Faults) == 0 && p.Outage == 0 && p.RotateAfter == 0 && !p.stalls()
}

func (p plan) stalls() bool {
	return p.RenameStall > 0 && slices.ContainsFunc(p.Questions, func(q question) bool { return q.Renames > 0 })
}

// losesNoEvent reports whether no event can be missed, so that a gap would be wrong.
func (p plan) losesNoEvent() bool {
	slowWebSocket := p.Way == overWebSocket && p.Speed != mock.Speed{} // it may open after the question is sent
	return p.Outage == 0 && p.RotateAfter == 0 && !p.stalls() && !slowWebSocket && !slices.ContainsFunc(p.Faults, func(f mock.Fault) bool {
		return f.Action != mock.Repeat && f.Action != mock.Noise && (f.Action != mock.DelayReply || f.Delay > time.Second)
	})
}

// canLoseFirstDeltaUnseen reports whether a delta numbered 0 may be lost, which leaves no sign.
func (p plan) canLoseFirstDeltaUnseen() bool {
	return p.Dialect.ZeroSequence && p.Dialect.DeltaSequence && (p.RotateAfter > 0 || slices.ContainsFunc(p.Faults, func(f mock.Fault) bool {
		return f.Action == mock.Drop || f.Action == mock.Swap || f.Action == mock.Delay
	}))
}

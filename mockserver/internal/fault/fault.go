// Package fault decides which faults apply to a command, an event or a new
// WebSocket, and what they add up to. The listeners carry the effect out.
package fault

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver/internal/rule"
)

// A Stage is the kind of thing that a fault applies to, in words for an error message.
type Stage string

// The stages.
const (
	OnEvent     Stage = "an event"
	OnCommand   Stage = "a command"
	OnUpgrade   Stage = "an upgrade"
	OnAuthorize Stage = "a WebSocket"
)

// A Target describes a command, an event or a WebSocket. In a [Fault], an empty
// field matches anything.
type Target struct {
	Stage                                 Stage
	Token, ConversationID, Command, Event string
	Delta                                 int // which of its run's deltas, from 1
	LastDelta                             bool
}

// An Effect is what happens to an event or a reply.
type Effect struct {
	Drop, Swap, Late, Cut, Silence bool
	SkipWork                       bool // the command is not carried out, or the event is not sent
	Repeats, Noise                 int
	Delay                          time.Duration
	Failure                        *Failure
}

// A Failure is sent in place of a reply.
type Failure struct {
	Reply aichat.Reply
	Page  string // if set, the body of an HTTP reply
}

// A Fault is an effect and where it applies.
type Fault struct {
	Target
	Effect
	Transport string
	Count     int
	Spent     *rule.Signal // fires once the fault has had its effect Count times

	applied atomic.Int64
}

// A Set holds the active faults.
type Set struct{ rule.Set[*Fault] }

// Trigger returns the faults that apply to a target on any of the transports,
// and counts one use of each.
func (s *Set) Trigger(t Target, transports ...string) Triggered {
	return s.Take(rule.Max, func(f *Fault) bool {
		return f.Stage == t.Stage && (f.Transport == "" || slices.Contains(transports, f.Transport)) &&
			rule.Selects(f.Token, t.Token) && rule.Selects(f.ConversationID, t.ConversationID) && rule.Selects(f.Command, t.Command) &&
			rule.Selects(f.Event, t.Event) && rule.Selects(f.Delta, t.Delta) && rule.Selects(f.LastDelta, t.LastDelta)
	})
}

// Triggered is the faults that apply to one target.
type Triggered []*rule.Rule[*Fault]

// Effect adds up the effects of the faults that apply on a transport.
func (t Triggered) Effect(transport string) (sum Effect) {
	for _, r := range t {
		if f := r.Value; rule.Selects(f.Transport, transport) {
			sum = Effect{
				Drop: sum.Drop || f.Drop, Swap: sum.Swap || f.Swap, Late: sum.Late || f.Late,
				Cut: sum.Cut || f.Cut, Silence: sum.Silence || f.Silence, SkipWork: sum.SkipWork || f.SkipWork,
				Repeats: sum.Repeats + f.Repeats, Noise: sum.Noise + f.Noise, Delay: sum.Delay + f.Delay,
				Failure: cmp.Or(sum.Failure, f.Failure),
			}
		}
	}
	return sum
}

// Done tells a waiting test that the faults have had their effect.
func (t Triggered) Done() {
	for _, r := range t {
		if r.Value.applied.Add(1) >= int64(r.Value.Count) {
			r.Value.Spent.Fire()
		}
	}
}

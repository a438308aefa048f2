package mockserver

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"
)

// A fault is a Fault in force.
type fault struct {
	Fault
	landed *atomic.Int64
	spent  *signal
}

type faults struct{ rules[fault] }

// A FaultHandle follows a fault that was added.
type FaultHandle struct {
	rule   *rule[fault]
	module *module
}

// AddFault puts a fault in force. It panics if [Fault.Validate] refuses it.
func (s *Server) AddFault(f Fault) *FaultHandle { return must(s.addFault(f)) }

func (s *Server) addFault(f Fault) (*FaultHandle, error) {
	if err := f.Validate(); err != nil {
		return nil, fmt.Errorf("fault: %w", err)
	}
	m := s.current.Load()
	r, err := m.faults.add(fault{f, new(atomic.Int64), newSignal()}, f.Skip, f.Count)
	if err != nil {
		return nil, fmt.Errorf("fault: %w", err)
	}
	return &FaultHandle{r, m}, nil
}

// Hits returns how often the fault has struck.
func (h *FaultHandle) Hits() int { return int(h.rule.hits.Load()) }

// Wait waits until the fault has struck Count times, or once if that is [Always].
func (h *FaultHandle) Wait(ctx context.Context) error { return h.rule.value.spent.wait(ctx, h.module) }

// Remove takes the fault out of force.
func (h *FaultHandle) Remove() { h.rule.remove() }

// An occasion is a moment at which faults may strike.
type occasion struct {
	stage               stage
	token, conversation string

	transport Transport // of a command or an opening
	command   string

	event     string
	delta     int // from 1
	lastDelta bool
	listeners []*link
}

func (o *occasion) suits(f *fault) bool {
	onTransport := selects(f.Transport, o.transport) ||
		slices.ContainsFunc(o.listeners, func(l *link) bool { return l.feed() == f.Transport })
	return f.stage() == o.stage && onTransport &&
		selects(f.Token, o.token) && selects(f.ConversationID, o.conversation) && selects(f.Command, o.command) &&
		selects(f.Event, o.event) && (selects(f.Delta, o.delta) || f.Delta == -1 && o.lastDelta)
}

// hits is the faults that struck on one occasion.
type hits []*rule[fault]

func (s *faults) strike(o occasion) hits { return s.take(maxRules, o.suits) }

// land tells those who wait that the faults have had their effect.
func (h hits) land() {
	for _, r := range h {
		if r.value.landed.Add(1) >= int64(r.value.Count) {
			r.value.spent.fire()
		}
	}
}

// An effect is what faults add up to, for an event or a reply.
type effect struct {
	drop, swap   bool
	repeats      int
	late         bool
	delay        time.Duration
	noise        int
	cut, silence bool
	failure      *Fault
	skipWork     bool // the command is not carried out, or the event not sent
}

func (h hits) effect(transport Transport) (e effect) {
	for _, r := range h {
		f := &r.value.Fault
		if !selects(f.Transport, transport) {
			continue
		}
		switch f.Action {
		case Drop, LoseReply:
			e.drop = true
		case Repeat:
			e.repeats++
		case Swap:
			e.swap = true
		case Delay, DelayReply:
			e.late, e.delay = true, e.delay+f.Delay
		case Noise:
			e.noise += cmp.Or(f.Frames, 20)
		case Cut:
			e.cut, e.skipWork = true, e.skipWork || !f.After
		case Silence:
			e.silence, e.skipWork = true, e.skipWork || !f.After
		case Fail:
			e.failure, e.skipWork = cmp.Or(e.failure, f), e.skipWork || !f.After
		}
	}
	return e
}

// quote is the platform's other traffic.
var quote = []byte(`["t","EURUSD",1.08512,1.08524,1789080000]`)

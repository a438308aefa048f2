package listener

import (
	"bytes"
	"encoding/json"

	"github.com/aichat/aichat/internal/backoff"
	"github.com/aichat/aichat/mockserver/internal/fault"
	"github.com/aichat/aichat/mockserver/internal/module"
)

// quote stands for the platform's other traffic.
var quote = []byte(`["t","EURUSD",1.08512,1.08524,1789080000]`)

// An eventSender sends one run's events to every connection of the run's owner.
type eventSender struct {
	group   *Group
	state   *State
	swapped []func() // sends that wait for the run's next event
}

func (s *eventSender) send(event module.Event) {
	conns := s.group.subscribersOf(event.Owner, s.state.Dialect.Load().FirstIdentityOnly)
	frames := []json.RawMessage{event.Frame}
	if rewrite := s.group.RewriteEvent; rewrite != nil {
		frames = rewrite(bytes.Clone(event.Frame))
	}
	var faults fault.Triggered
	if !s.state.Faults.Empty() {
		var transports []string
		for _, c := range conns {
			transports = append(transports, c.transport)
		}
		faults = s.state.Faults.Trigger(event.Target, transports...)
	}

	overtaken := s.swapped
	s.swapped = nil
	for _, c := range conns {
		if c.muted.Load() {
			continue
		}
		effect := faults.Effect(c.transport)
		c.sendOrDrop(effect.Noise, quote)
		switch {
		case effect.Drop, effect.SkipWork:
		case effect.Late, effect.Swap:
			s.sendLater(c, frames, effect)
		default:
			c.sendOrDrop(1+effect.Repeats, frames...)
		}
		c.cutOrSilence(effect)
	}
	if event.Final {
		overtaken = append(overtaken, s.swapped...) // no next event will come
	}
	for _, send := range overtaken {
		send()
	}
	faults.Done()
}

func (s *eventSender) sendLater(c *Conn, frames []json.RawMessage, e fault.Effect) {
	var kept []json.RawMessage
	for _, frame := range frames {
		kept = append(kept, bytes.Clone(frame))
	}
	send := func() { c.sendOrDrop(1+e.Repeats, kept...) }
	if !e.Late {
		s.swapped = append(s.swapped, send)
		return
	}
	s.group.tasks.Go(func() {
		if backoff.Sleep(s.state.Ctx, e.Delay) {
			send()
		}
	})
}

// Package router passes each of the module's events to the streams that follow its
// run. An event costs one map look-up, however many users, questions and streams
// there are.
//
// A stream subscribes only to a run that the server has let its user start or read,
// so users who share a router never see each other's events.
package router

import (
	"slices"
	"sync"

	"github.com/aichat/aichat/events"
)

// A Subscriber follows one run. The router calls it with its lock held, so its
// methods must not block or call the router.
type Subscriber interface {
	// Start gives the subscriber what is known of the run so far, and says whether
	// events are flowing. It comes before any other call.
	Start(assembler *events.Assembler, live bool)
	// Event takes an event of the run.
	Event(e *events.Envelope)
	// FeedChanged says that events have begun or ceased to flow.
	FeedChanged(live bool)
	// Fork returns a copy of the subscriber's assembler, or nil if it has ended.
	Fork() *events.Assembler
}

// A Router is an aichat.Listener. The zero value is ready.
type Router struct {
	mu      sync.Mutex
	live    bool
	runs    map[string][]Subscriber
	early   earlyRuns
	rewrite func(*events.Envelope)
}

// SetRewrite sets a function that changes each event before it is routed, as a server's profile
// does. A router serves one server, so all its users give the same one. Nil changes nothing.
func (r *Router) SetRewrite(rewrite func(*events.Envelope)) {
	if rewrite != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.rewrite = rewrite
	}
}

// Event passes an event to its run's subscribers. If there are none, it may belong
// to a question whose reply is still on its way.
func (r *Router) Event(e *events.Envelope) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.rewrite != nil && e.Data != nil { // a delta has none, and its names are documented
		own := *e // the transport may have other listeners
		e = &own
		r.rewrite(e)
	}
	subscribers := r.runs[string(e.RunID)]
	for _, s := range subscribers {
		s.Event(e)
	}
	if len(subscribers) == 0 {
		r.early.push(e)
	}
}

// FeedChanged tells every subscriber. Either way, events may have been missed.
func (r *Router) FeedChanged(live bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.live == live {
		return
	}
	r.live = live
	r.early.discard(events.GapConnection)
	for _, subscribers := range r.runs {
		for _, s := range subscribers {
			s.FeedChanged(live)
		}
	}
}

// Expect starts to keep the events that arrive before the reply to a question, for
// that reply is what names the run. Forget must follow.
func (r *Router) Expect(conversationID string) *Question {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.early.expect(conversationID)
}

// Forget says that a question has had its reply, or has failed.
func (r *Router) Forget(q *Question) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.early.forget(q)
}

// Subscribe adds a subscriber. It starts from another subscriber's copy of the run
// if there is one, and otherwise from the events that were kept for q. If the run
// began before we listened, q is nil and the subscriber starts with a gap.
func (r *Router) Subscribe(runID string, s Subscriber, q *Question) {
	r.mu.Lock()
	defer r.mu.Unlock()
	assembler := r.fork(runID)
	switch {
	case assembler != nil:
	case q != nil:
		assembler = r.early.claim(runID, q)
	default:
		assembler = interrupted(events.GapAttached)
	}
	r.add(runID, s, assembler)
}

// Join is Subscribe, but only if the run has another subscriber to start from.
func (r *Router) Join(runID string, s Subscriber) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	assembler := r.fork(runID)
	if assembler != nil {
		r.add(runID, s, assembler)
	}
	return assembler != nil
}

// Unsubscribe removes a subscriber, if it is there.
func (r *Router) Unsubscribe(runID string, s Subscriber) {
	r.mu.Lock()
	defer r.mu.Unlock()
	others := slices.DeleteFunc(r.runs[runID], func(other Subscriber) bool { return other == s })
	if len(others) == 0 {
		delete(r.runs, runID)
	} else {
		r.runs[runID] = others
	}
}

func (r *Router) fork(runID string) *events.Assembler {
	for _, s := range r.runs[runID] {
		if assembler := s.Fork(); assembler != nil {
			return assembler
		}
	}
	return nil
}

func (r *Router) add(runID string, s Subscriber, assembler *events.Assembler) {
	if r.runs == nil {
		r.runs = map[string][]Subscriber{}
	}
	r.runs[runID] = append(r.runs[runID], s)
	s.Start(assembler, r.live)
}

func interrupted(reason events.GapReason) *events.Assembler {
	assembler := new(events.Assembler)
	assembler.Interrupt(reason)
	return assembler
}

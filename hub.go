package aichat

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
	"weak"

	"github.com/aichat/aichat/events"
)

const (
	// maxEarlyRuns is how many runs of one conversation are assembled on the
	// chance that the reply to a question will name them.
	maxEarlyRuns = 4
	// sweepInterval is how often streams that were dropped unclosed are forgotten.
	sweepInterval = 5 * time.Second
)

// A hub routes a client's events to its streams. It listens to the transport
// only while there are any.
type hub struct {
	transport Transport

	mu sync.Mutex
	// Streams are held weakly, so one that is dropped without Close is freed.
	byRun    map[string][]weak.Pointer[Stream]
	asking   map[string][]*question // by conversation
	seats    int                    // questions and streams
	feed     *feed                  // nil when there are no seats
	sweeper  *time.Timer
	draining bool
	closed   bool
	empty    chan struct{} // closed when the last seat is given up
}

// A feed is one spell of listening. What an earlier one delivers is ignored.
type feed struct {
	hub   *hub
	ready chan struct{} // closed when Listen has returned
	stop  func()
	live  bool
}

// A question holds the events that beat the reply which names its run.
type question struct {
	conversationID string
	runs           []earlyRun
	gap            events.GapReason // why a run that is not in runs may have been missed
}

type earlyRun struct {
	id        string
	assembler *events.Assembler
}

func newHub(transport Transport) *hub {
	return &hub{transport: transport, byRun: map[string][]weak.Pointer[Stream]{}, asking: map[string][]*question{}}
}

// enter takes a seat, and returns once events flow or are known not to.
func (h *hub) enter(ctx context.Context) error {
	h.mu.Lock()
	if h.draining || h.closed {
		h.mu.Unlock()
		return ErrClosed
	}
	h.seats++
	f, first := h.feed, h.feed == nil
	if first {
		f = &feed{hub: h, ready: make(chan struct{})}
		h.feed, h.sweeper = f, time.AfterFunc(sweepInterval, h.sweep)
	}
	h.mu.Unlock()

	if first {
		f.stop = h.transport.Listen(ctx, f)
		close(f.ready)
	}
	select {
	case <-f.ready:
	case <-ctx.Done(): // the send that follows reports it
	}
	return nil
}

// unlockAndLeave gives up seats. The last one stops the feed, outside the lock
// because a transport may be delivering an event under a lock of its own.
func (h *hub) unlockAndLeave(seats int) {
	h.seats -= seats
	f := h.feed
	if h.seats > 0 || f == nil {
		h.mu.Unlock()
		return
	}
	h.feed = nil
	h.sweeper.Stop()
	if h.empty != nil {
		close(h.empty)
		h.empty = nil
	}
	h.mu.Unlock()
	f.stop()
}

// expect starts to collect a conversation's events, for a caller with a seat.
func (h *hub) expect(conversationID string) *question {
	q := &question{conversationID: conversationID}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.asking[conversationID] = append(h.asking[conversationID], q)
	return q
}

// withdraw gives up the seat of a question that was not accepted.
func (h *hub) withdraw(q *question) {
	h.mu.Lock()
	removeFrom(h.asking, q.conversationID, q)
	h.unlockAndLeave(1)
}

// seat passes the caller's seat to a new stream, and starts its assembler from
// the best source: another stream of the run or, if the run is new, the events
// that q collected. With neither, its start has been missed. q may be nil.
func (h *hub) seat(s *Stream, q *question, isNew bool) {
	h.mu.Lock()
	if q != nil {
		removeFrom(h.asking, q.conversationID, q)
	}
	s.assembler, s.live = h.assemblerFor(s.runID, q, isNew), h.feed.live
	if h.closed {
		s.fail(ErrClosed)
		h.unlockAndLeave(1)
		return
	}
	s.seat = weak.Make(s)
	h.byRun[s.runID] = append(h.byRun[s.runID], s.seat)
	h.mu.Unlock()
}

func (h *hub) assemblerFor(runID string, q *question, isNew bool) *events.Assembler {
	for _, seat := range h.byRun[runID] {
		if other := seat.Value(); other != nil {
			if fork := other.fork(); fork != nil {
				return fork
			}
		}
	}
	if isNew {
		return q.assembler([]byte(runID))
	}
	missed := new(events.Assembler)
	missed.Interrupt(events.GapAttached)
	return missed
}

// leave gives up a stream's seat, if it still has one.
func (h *hub) leave(s *Stream) {
	h.mu.Lock()
	if !removeFrom(h.byRun, s.runID, s.seat) {
		h.mu.Unlock()
		return
	}
	h.unlockAndLeave(1)
}

func (h *hub) sweep() {
	h.mu.Lock()
	freed := 0
	for runID, seats := range h.byRun {
		for _, seat := range slices.Clone(seats) {
			if seat.Value() == nil && removeFrom(h.byRun, runID, seat) {
				freed++
			}
		}
	}
	if h.feed != nil && !h.closed {
		h.sweeper.Reset(sweepInterval)
	}
	h.unlockAndLeave(freed)
}

func (h *hub) drain(ctx context.Context) error {
	h.mu.Lock()
	h.draining = true
	if h.seats > 0 && h.empty == nil {
		h.empty = make(chan struct{})
	}
	empty := h.empty
	// A stream polls only while someone waits on it.
	h.each(func(s *Stream) { go s.awaitRun(ctx) }) //nolint:errcheck // the stream keeps the outcome for its owner
	h.mu.Unlock()
	if empty == nil {
		return nil
	}
	select {
	case <-empty:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (h *hub) close() {
	h.mu.Lock()
	h.closed = true
	h.each(func(s *Stream) { s.fail(ErrClosed) })
	freed := 0
	for _, seats := range h.byRun {
		freed += len(seats)
	}
	clear(h.byRun)
	h.unlockAndLeave(freed)
}

func (h *hub) each(do func(*Stream)) {
	for _, seats := range h.byRun {
		for _, seat := range seats {
			if s := seat.Value(); s != nil {
				do(s)
			}
		}
	}
}

// Event implements [Listener]. Strangers' events match nothing and cost nothing.
func (f *feed) Event(e *events.Envelope) {
	h := f.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.feed != f || len(e.RunID) == 0 {
		return
	}
	for _, seat := range h.byRun[string(e.RunID)] {
		if s := seat.Value(); s != nil {
			s.push(e)
		}
	}
	questions := h.asking[string(e.ConversationID)]
	if len(e.ConversationID) == 0 { // only a delta is documented to name it
		questions = slices.Concat(slices.Collect(maps.Values(h.asking))...)
	}
	for _, q := range questions {
		q.assembler(e.RunID).Push(e)
	}
}

// FeedChanged implements [Listener]. Either way, events may have been missed.
func (f *feed) FeedChanged(live bool) {
	h := f.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.feed != f || f.live == live {
		return
	}
	f.live = live
	h.each(func(s *Stream) { s.interrupt(events.GapConnection) })
	for _, questions := range h.asking {
		for _, q := range questions {
			q.interrupt()
		}
	}
}

func (q *question) assembler(runID []byte) *events.Assembler {
	for _, run := range q.runs {
		if run.id == string(runID) {
			return run.assembler
		}
	}
	a := new(events.Assembler)
	if q.gap != "" {
		a.Interrupt(q.gap)
	}
	if len(q.runs) == maxEarlyRuns {
		q.runs, q.gap = slices.Delete(q.runs, 0, 1), events.GapOverflow
	}
	q.runs = append(q.runs, earlyRun{string(runID), a})
	return a
}

func (q *question) interrupt() {
	q.gap = events.GapConnection
	for _, run := range q.runs {
		run.assembler.Interrupt(events.GapConnection)
	}
}

// removeFrom reports whether v was in the list at key.
func removeFrom[V comparable](m map[string][]V, key string, v V) bool {
	i := slices.Index(m[key], v)
	if i < 0 {
		return false
	}
	if m[key] = slices.Delete(m[key], i, i+1); len(m[key]) == 0 {
		delete(m, key)
	}
	return true
}

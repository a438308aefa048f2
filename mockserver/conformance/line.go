package conformance

import (
	"bytes"
	"context"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-faster/jx"
)

// A line keeps what the checks need of the events that it hears, up to these.
const (
	maxEventBytes = 32 << 20
	maxEvents     = 200_000
)

// A line is a TCP connection or a WebSocket, with what has come over it.
type line struct {
	write  func([]byte) error
	closer io.Closer

	mu      sync.Mutex
	heard   heard
	changed chan struct{} // holds a signal for the one goroutine that waits
	done    chan struct{} // closed once the line has ended
}

// heard is what has come over a line. The platform's other traffic is only counted.
type heard struct {
	frames, malformed, pongs int
	replies                  map[string]value // by extID; nil while awaited
	stray                    value            // the last object that is no event, and no reply of ours
	authorization, switched  value            // a WebSocket's answers
	events                   []event
	eventBytes               int
	lossy                    bool // something was past a limit
}

// An event is a frame of the AI module's.
type event struct {
	frame, data value
	kind, runID string
}

// newLine runs read, which passes frames to [line.take], until it returns.
func newLine(closer io.Closer, write func([]byte) error, read func(*line)) *line {
	l := &line{write: write, closer: closer, changed: make(chan struct{}, 1), done: make(chan struct{})}
	l.heard.replies = map[string]value{}
	go func() {
		defer close(l.done)
		read(l)
	}()
	return l
}

func (l *line) close() {
	_ = l.closer.Close() // nothing is left to send
	<-l.done
}

func (l *line) ended() bool {
	select {
	case <-l.done:
		return true
	default:
		return false
	}
}

func (l *line) update(change func(*heard)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.heard)
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// take sorts a frame, whose bytes are only lent.
func (l *line) take(frame value) {
	l.update(func(h *heard) {
		h.frames++
		if !jx.Valid(frame) {
			h.malformed++
			return
		}
		id, name, kind := frame.str("extID"), frame.str("event"), frame.str("type")
		switch _, awaited := h.replies[id]; {
		case awaited:
			h.replies[id] = slices.Clone(frame)
		case strings.HasPrefix(kind, "ai."):
			h.keep(kind, slices.Clone(frame))
		case name == "authorization":
			h.authorization = slices.Clone(frame)
		case name == "account.switch":
			h.switched = slices.Clone(frame)
		case name == "" && frame.is(jx.Object):
			h.stray = slices.Clone(frame)
		}
	})
}

func (h *heard) keep(kind string, frame value) {
	if h.eventBytes += len(frame); h.eventBytes > maxEventBytes || len(h.events) == maxEvents {
		h.lossy = true
		return
	}
	data := frame.get("data")
	h.events = append(h.events, event{frame, data, kind, data.str("runId")})
}

// sofar returns what has come. Its replies are not to be read.
func (l *line) sofar() heard {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.heard
}

// wait returns once something is so, the time is up, or ctx or the line has ended.
func (l *line) wait(ctx context.Context, timeout time.Duration, so func(*heard) bool) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for {
		last := ctx.Err() != nil || l.ended()
		l.mu.Lock()
		ok := so(&l.heard)
		l.mu.Unlock()
		if ok || last {
			return
		}
		select {
		case <-l.changed:
		case <-l.done:
		case <-ctx.Done():
		}
	}
}

// belongsTo finds an event's run even if the ids are under other names.
func (e event) belongsTo(a *answer) bool {
	if e.runID != "" {
		return e.runID == a.runID
	}
	return bytes.Contains(e.frame, fill("?", a.runID)) || bytes.Contains(e.frame, fill("?", a.conversationID))
}

func (l *line) eventsOf(a *answer) []event {
	return where(l.sofar().events, func(e event) bool { return e.belongsTo(a) })
}

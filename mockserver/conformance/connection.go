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

	"github.com/aichat/aichat/internal/spelling"
)

// A connection keeps events up to these limits.
const (
	maxEventBytes = 32 << 20
	maxEvents     = 200_000
)

// A connection is a TCP connection or a WebSocket, with what it has received.
type connection struct {
	write      func([]byte) error
	closer     io.Closer
	translator *spelling.Translator

	mu      sync.Mutex
	traffic traffic
	changed chan struct{} // holds a signal for the one goroutine that waits
	done    chan struct{} // closed once the connection has ended
}

// traffic is what a connection has received. Frames of other modules are only counted.
type traffic struct {
	frames, malformed, pongs int
	replies                  map[string]value // by extID; nil while awaited
	unmatched                value            // the last object that was neither an event nor an awaited reply
	authorization, switched  value            // a WebSocket's answers
	events                   []event
	eventBytes               int
	lossy                    bool // something was dropped for being over a limit
}

// An event is a frame of the AI module's.
type event struct {
	frame, data value
	kind, runID string
}

// newConnection runs read, which passes frames to [connection.receive], until it returns. The connection
// is closed with the session.
func (s *session) newConnection(closer io.Closer, write func([]byte) error, read func(*connection)) *connection {
	c := &connection{write: write, closer: closer, translator: s.profile.Client(), changed: make(chan struct{}, 1), done: make(chan struct{})}
	c.traffic.replies = map[string]value{}
	s.connections = append(s.connections, c)
	go func() {
		defer close(c.done)
		read(c)
	}()
	return c
}

func (c *connection) close() {
	_ = c.closer.Close() // nothing is left to send
	<-c.done
}

func (c *connection) ended() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

func (c *connection) update(change func(*traffic)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.traffic)
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

// receive sorts a frame. It copies what it keeps, because the bytes will be reused.
func (c *connection) receive(frame value) {
	c.update(func(t *traffic) {
		t.frames++
		if !jx.Valid(frame) {
			t.malformed++
			return
		}
		id, name, kind := frame.str("extID"), frame.str("event"), frame.str("type")
		switch _, awaited := t.replies[id]; {
		case awaited:
			t.replies[id] = slices.Clone(frame)
		case strings.HasPrefix(kind, "ai."):
			t.addEvent(kind, slices.Clone(frame), c.translator)
		case name == "authorization":
			t.authorization = slices.Clone(frame)
		case name == "account.switch":
			t.switched = slices.Clone(frame)
		case name == "" && frame.is(jx.Object):
			t.unmatched = slices.Clone(frame)
		}
	})
}

func (t *traffic) addEvent(kind string, frame value, translator *spelling.Translator) {
	t.eventBytes += len(frame)
	if t.eventBytes > maxEventBytes || len(t.events) == maxEvents {
		t.lossy = true
		return
	}
	data := frame.get("data")
	if kind != eventDelta {
		data = translator.Event(data)
	}
	t.events = append(t.events, event{frame, data, kind, data.str("runId")})
}

// snapshot returns the traffic so far. The caller must not read its map of replies.
func (c *connection) snapshot() traffic {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.traffic
}

// wait returns once ok reports true, the time is up, or ctx or the connection has
// ended.
func (c *connection) wait(ctx context.Context, timeout time.Duration, ok func(*traffic) bool) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for {
		last := ctx.Err() != nil || c.ended()
		c.mu.Lock()
		ok := ok(&c.traffic)
		c.mu.Unlock()
		if ok || last {
			return
		}
		select {
		case <-c.changed:
		case <-c.done:
		case <-ctx.Done():
		}
	}
}

// belongsTo finds an event's run even if the ids are under other names.
func (e event) belongsTo(a *answer) bool {
	if e.runID != "" {
		return e.runID == a.runID
	}
	return bytes.Contains(e.frame, jsonf("?", a.runID)) || bytes.Contains(e.frame, jsonf("?", a.conversationID))
}

func (c *connection) eventsOf(a *answer) []event {
	return filter(c.snapshot().events, func(e event) bool { return e.belongsTo(a) })
}

package events_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat/events"
)

func wire(typ string, sequence int64) *events.Envelope {
	return &events.Envelope{Type: []byte("ai.run." + typ), ID: fmt.Append(nil, typ, sequence), Sequence: sequence, HasSequence: true}
}

func delta(sequence int64, text string) *events.Envelope {
	e := wire("delta", sequence)
	e.Delta, e.HasDelta = []byte(text), true
	return e
}

func changed(e *events.Envelope, change func(*events.Envelope)) *events.Envelope {
	change(e)
	return e
}

func drain(a *events.Assembler) (out []events.Event) {
	for event, ok := a.Next(); ok; event, ok = a.Next() {
		out = append(out, event)
	}
	return out
}

func TestHolesAndRepeats(t *testing.T) {
	type in = []*events.Envelope
	type out = []events.Event
	text := func(s string) events.Event { return events.Delta{Text: s} }
	hole, unreadable := events.Gap{Reason: events.GapSequence}, events.Gap{Reason: events.GapUnreadable}
	for name, c := range map[string]struct {
		in   in
		want out
	}{
		"deltas join":              {in{delta(1, "a"), delta(2, "b")}, out{text("ab")}},
		"from zero":                {in{delta(0, "a"), delta(1, "b")}, out{text("ab")}},
		"first number above one":   {in{delta(2, "b")}, out{hole}},
		"a number skipped":         {in{delta(1, "a"), delta(3, "c"), delta(2, "b")}, out{text("a"), hole}},
		"a hole shown by another":  {in{delta(1, "a"), wire("completed", 3)}, out{text("a"), hole}},
		"a repeat":                 {in{delta(1, "a"), delta(2, "b"), delta(1, "a"), delta(2, "b"), delta(3, "c")}, out{text("abc")}},
		"below the first delta":    {in{delta(1, "b"), delta(0, "a")}, out{text("b"), hole}},
		"negative":                 {in{delta(-1, "a")}, out{hole}},
		"huge":                     {in{delta(1, "a"), delta(1<<62, "b"), wire("started", 1<<63-1)}, out{text("a"), hole, events.Started{}}},
		"no number":                {in{changed(delta(1, "a"), func(e *events.Envelope) { e.HasSequence = false })}, out{hole}},
		"no text":                  {in{wire("delta", 1)}, out{unreadable}},
		"cut inside a character":   {in{delta(1, "a"), delta(2, "\xe4\xbd")}, out{text("a"), unreadable}},
		"half a surrogate pair":    {in{delta(1, "\uFFFD")}, out{unreadable}},
		"a newer schema":           {in{changed(delta(1, "a"), func(e *events.Envelope) { e.Schema = 2 })}, out{unreadable}},
		"an unknown type counts":   {in{delta(1, "a"), wire("thinking", 2), delta(3, "b")}, out{text("ab")}},
		"others repeat by id":      {in{wire("queued", 0), wire("started", 0), wire("queued", 0)}, out{events.Queued{}, events.Started{}}},
		"progress outlives a gap":  {in{delta(5, "e"), wire("tool.started", 6), delta(7, "f")}, out{hole, events.ToolStarted{}}},
		"progress keeps its place": {in{delta(1, "a"), wire("tool.started", 2), delta(3, "b")}, out{text("a"), events.ToolStarted{}, text("b")}},
		"only a read ends it":      {in{delta(1, "a"), wire("blocks", 2), wire("completed", 3)}, out{text("a")}},
	} {
		var a events.Assembler
		for _, e := range c.in {
			a.Push(e)
		}
		assert.Equal(t, c.want, drain(&a), name)
	}
}

func TestReads(t *testing.T) {
	type out = []events.Event
	done := events.Completed{MessageID: "msg_2"}
	for name, c := range map[string]struct {
		read events.Snapshot
		want out
	}{
		"behind the deltas":      {events.Snapshot{Content: "a"}, nil},
		"ahead of the deltas":    {events.Snapshot{Content: "abcd"}, out{events.Delta{Text: "cd"}}},
		"at odds, unfinished":    {events.Snapshot{Content: "x"}, out{events.Gap{Reason: events.GapMismatch}}},
		"the same":               {events.Snapshot{Content: "ab", Final: done}, out{done}},
		"longer":                 {events.Snapshot{Content: "abc", Final: done}, out{events.Delta{Text: "c"}, done}},
		"shorter":                {events.Snapshot{Content: "a", Final: done}, out{events.Replace{Text: "a"}, done}},
		"empty":                  {events.Snapshot{Final: done}, out{events.Replace{}, done}},
		"failed with no text":    {events.Snapshot{Final: events.Failed{}}, out{events.Failed{}}},
		"cancelled with another": {events.Snapshot{Content: "x", Final: events.Cancelled{}}, out{events.Replace{Text: "x"}, events.Cancelled{}}},
	} {
		var a events.Assembler
		a.Push(delta(1, "ab"))
		drain(&a)
		a.Reconcile(c.read)
		assert.Equal(t, c.want, drain(&a), name)
	}
}

func TestDeltasCatchUpWithARead(t *testing.T) {
	var a events.Assembler
	a.Reconcile(events.Snapshot{Content: "abc"})
	a.Push(delta(1, "ab"))
	a.Push(delta(2, "cd"))
	assert.Equal(t, []events.Event{events.Delta{Text: "abcd"}}, drain(&a))

	a.Reconcile(events.Snapshot{Content: "abcde"})
	a.Push(delta(3, "XY"))
	assert.Equal(t, []events.Event{events.Delta{Text: "e"}, events.Gap{Reason: events.GapMismatch}}, drain(&a))
}

func TestTextKnownToBeWrongIsNotGivenOut(t *testing.T) {
	var a events.Assembler
	a.Push(delta(1, "wrong"))
	a.Push(wire("tool.started", 2))
	a.Reconcile(events.Snapshot{Content: "right", Final: events.Completed{}})
	assert.Equal(t, []events.Event{events.ToolStarted{}, events.Replace{Text: "right"}, events.Completed{}}, drain(&a))
}

func TestWhatGoesUnreadIsBounded(t *testing.T) {
	var chatty, wordy events.Assembler
	for i := range int64(1000) {
		chatty.Push(wire("tool.started", i))
	}
	out := drain(&chatty)
	assert.Len(t, out, 257)
	assert.Equal(t, events.GapOverflow, chatty.Gap())

	for i := range int64(17) {
		wordy.Push(delta(i, strings.Repeat("x", 1<<20)))
	}
	out = drain(&wordy)
	require.Len(t, out, 2)
	assert.Len(t, out[0].(events.Delta).Text, 16<<20)
	assert.Equal(t, events.GapOverflow, wordy.Gap())
}

func TestForkStartsWithTheTextSoFar(t *testing.T) {
	var a events.Assembler
	a.Push(delta(1, "a"))
	drain(&a)
	a.Push(delta(2, "b"))
	fork := a.Fork()
	fork.Push(delta(3, "c"))
	assert.Equal(t, []events.Event{events.Delta{Text: "abc"}}, drain(fork))
	assert.Equal(t, []events.Event{events.Delta{Text: "b"}}, drain(&a))
}

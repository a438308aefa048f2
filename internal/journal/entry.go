// Package journal turns a run's events into the entries of an aichat.Journal, and
// entries back into a feed for an assembler.
//
// What is written is an assembler's output and not the module's events. The writer
// numbers its entries from 1, so a reader notices any loss, whichever way the module
// numbers its own.
package journal

import (
	"github.com/go-json-experiment/json"

	"github.com/aichat/aichat/events"
)

// An entry is one event. Replicas of different versions share a journal during a
// deploy, so these names must not change.
type entry struct {
	Writer string `json:"writer"` // tells apart two streams that write the same run
	Number int64  `json:"n"`
	Type   string `json:"type"` // the module's name for the event, or typeGap
	Text   string `json:"text,omitzero"`
	Tool   string `json:"tool,omitzero"`
}

const (
	typeDelta = "ai.run.delta"
	// typeEnd says that the run is over, in whatever way. Like the module's own final
	// events, it only makes the reader read the stored run.
	typeEnd = "ai.run.completed"
	// typeGap says that the writer has no more text to give.
	typeGap = "gap"
)

func entryFor(event events.Event) entry {
	switch event := event.(type) {
	case events.Queued:
		return entry{Type: "ai.run.queued"}
	case events.Started:
		return entry{Type: "ai.run.started"}
	case events.ToolStarted:
		return entry{Type: "ai.run.tool.started", Tool: event.Tool}
	case events.ToolCompleted:
		return entry{Type: "ai.run.tool.completed", Tool: event.Tool}
	case events.Delta:
		return entry{Type: typeDelta, Text: event.Text}
	}
	return entry{Type: typeGap}
}

// A Reader reads one run's entries. The zero value is ready.
type Reader struct {
	writer string // the first that was seen
}

// Push passes an entry to an assembler.
func (r *Reader) Push(assembler *events.Assembler, data []byte) {
	var e entry
	if err := json.Unmarshal(data, &e); err != nil {
		assembler.Interrupt(events.GapUnreadable)
		return
	}
	if r.writer == "" {
		r.writer = e.Writer
	}
	switch {
	case e.Writer != r.writer:
	case e.Type == typeGap:
		assembler.Interrupt(events.GapAttached)
	default:
		assembler.Push(&events.Envelope{
			Type: []byte(e.Type), ID: data, Tool: []byte(e.Tool),
			Sequence: e.Number, HasSequence: true, Delta: []byte(e.Text), HasDelta: e.Type == typeDelta,
		})
	}
}

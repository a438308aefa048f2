package events

import (
	"bytes"
	"slices"

	"github.com/segmentio/asm/utf8"
)

// An assembler that would hold more than this reports a [Gap] instead.
const (
	maxText   = 16 << 20
	maxUnread = 256 // progress events
)

// An Assembler turns one run's events, and reads of the stored run, into events that are safe
// to show. The events that it is given may have been lost, repeated or swapped.
//
// It does no I/O and has no clock. Its caller passes each event to [Assembler.Push], and takes
// the output from [Assembler.Next]. The caller reads the stored run after [Assembler.Gap] or
// [Assembler.Ending] reports something, or when no events come, and passes what it finds to
// [Assembler.Reconcile]. Only such a read ends the output.
//
// The zero value is ready. It is not safe for concurrent use.
type Assembler struct {
	// text is what the consumer shows once it has taken every event. The deltas that have been
	// accepted are always a prefix of it, so only their length is kept. They are shorter than
	// text when a read has overtaken them.
	text     []byte
	accepted int
	taken    int // how much of text Next has given out

	// queue holds every event but the deltas. Next makes a delta from the text that lies between
	// two queued events, so deltas that wait are joined at no cost.
	queue []queued

	sequence sequence
	repeats  repeats
	blocks   []byte
	gap      GapReason
	ending   bool
	done     bool
}

type queued struct {
	event Event
	after int // how much text comes before it
}

// Push takes an event from the feed. It keeps none of e's bytes.
func (a *Assembler) Push(e *Envelope) {
	if a.done {
		return
	}
	if e.Schema > wireSchema {
		a.Interrupt(GapUnreadable)
	}
	if string(e.Type) == wireDelta {
		a.pushDelta(e)
		return
	}
	if e.HasSequence && a.sequence.count(e.Sequence) == hole {
		a.Interrupt(GapSequence)
	}
	if a.repeats.seen(e.ID) {
		return
	}
	switch string(e.Type) {
	case wireQueued:
		a.progress(Queued{})
	case wireStarted:
		a.progress(Started{})
	case wireToolStarted:
		a.progress(ToolStarted{toolName(e)})
	case wireToolCompleted:
		a.progress(ToolCompleted{toolName(e)})
	case wireBlocks:
		if e.Schema <= wireSchema {
			a.blocks = bytes.Clone(e.Blocks)
		}
	case wireCompleted, wireCancelled, wireFailed:
		a.ending = true
	}
}

func (a *Assembler) pushDelta(e *Envelope) {
	if a.gap != "" {
		return
	}
	switch verdict := a.sequence.countDelta(e.Sequence, e.HasSequence); {
	case verdict == hole:
		a.Interrupt(GapSequence)
	case verdict == repeat:
	case !e.HasDelta || damaged(e.Delta):
		a.Interrupt(GapUnreadable)
	case a.accepted+len(e.Delta) > maxText:
		a.Interrupt(GapOverflow)
	default:
		known := min(len(e.Delta), len(a.text)-a.accepted)
		if !bytes.Equal(e.Delta[:known], a.text[a.accepted:][:known]) {
			a.Interrupt(GapMismatch)
			return
		}
		if len(e.Delta) > cap(a.text)-len(a.text) { // append alone grows a long text by only a quarter
			a.text = slices.Grow(a.text, len(a.text))
		}
		a.text = append(a.text, e.Delta[known:]...)
		a.accepted += len(e.Delta)
	}
}

// damaged reports whether a fragment was cut inside a character. The JSON decoder has already
// turned half a surrogate pair into U+FFFD.
func damaged(text []byte) bool {
	return !utf8.Valid(text) || bytes.Contains(text, []byte("\uFFFD"))
}

func toolName(e *Envelope) string {
	const maxLength = 256
	return string(bytes.ToValidUTF8(e.Tool[:min(len(e.Tool), maxLength)], nil))
}

func (a *Assembler) progress(e Event) {
	if len(a.queue) >= maxUnread {
		a.Interrupt(GapOverflow)
		return
	}
	a.emit(e)
}

func (a *Assembler) emit(e Event) { a.queue = append(a.queue, queued{e, len(a.text)}) }

// Interrupt says that events may have been missed. From then on deltas are
// ignored, and the text grows only by reads.
func (a *Assembler) Interrupt(reason GapReason) {
	if a.gap == "" && !a.done {
		a.gap = reason
		a.emit(Gap{reason})
	}
}

// Reconcile takes a read of the stored run.
func (a *Assembler) Reconcile(s Snapshot) {
	if a.done {
		return
	}
	common := min(len(s.Content), len(a.text))
	agrees := s.Content[:common] == string(a.text[:common])
	_, completed := s.Final.(Completed)
	switch {
	case agrees && len(s.Content) >= len(a.text):
		a.text = append(a.text, s.Content[common:]...)
	case s.Final == nil && agrees: // the deltas are ahead of the read
	case s.Final == nil:
		a.Interrupt(GapMismatch)
	case completed || s.Content != "":
		a.replace(s.Content)
	}
	if s.Final == nil {
		return
	}
	if len(s.Blocks) > 0 {
		a.emit(Blocks{s.Blocks})
	}
	a.emit(s.Final)
	a.done, a.blocks = true, nil
}

// replace also drops the text that has not been taken yet, since that is now known to be wrong.
func (a *Assembler) replace(content string) {
	a.text, a.taken = []byte(content), len(content)
	for i := range a.queue {
		a.queue[i].after = 0
	}
	a.emit(Replace{content})
}

// Next returns the next event to show, or false if there is none for now.
func (a *Assembler) Next() (Event, bool) {
	end := len(a.text)
	if len(a.queue) > 0 {
		end = a.queue[0].after
	}
	if a.taken < end {
		delta := Delta{string(a.text[a.taken:end])}
		a.taken = end
		return delta, true
	}
	if len(a.queue) == 0 {
		return nil, false
	}
	next := a.queue[0].event
	a.queue = slices.Delete(a.queue, 0, 1)
	return next, true
}

// Text returns the text that a consumer shows once it has taken every event.
func (a *Assembler) Text() string { return string(a.text) }

// Gap returns why deltas are being ignored, or "" if they are not. After a gap
// the caller should poll.
func (a *Assembler) Gap() GapReason { return a.gap }

// Ending reports whether the feed has said that the run is over. The caller
// should then read it at once, and again until a read finds it finished.
func (a *Assembler) Ending() bool { return a.ending }

// FeedBlocks returns the JSON of the blocks that came on the feed, if any, for
// a server whose stored run lacks them.
func (a *Assembler) FeedBlocks() []byte { return a.blocks }

// Fork returns an assembler for a second consumer, which starts with the text
// so far and goes on from the same place in the feed. It returns nil once the
// run is finished.
func (a *Assembler) Fork() *Assembler {
	if a.done {
		return nil
	}
	fork := *a
	fork.text, fork.repeats = slices.Clone(a.text), slices.Clone(a.repeats)
	fork.taken, fork.queue = 0, nil
	if a.gap != "" {
		fork.emit(Gap{a.gap})
	}
	return &fork
}

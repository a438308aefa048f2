package journal

import (
	"crypto/rand"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/aichat/aichat/events"
)

// A Writer copies one run's events to a journal. Its methods never wait: entries are
// stored by a goroutine that lasts while there are any. Deltas that arrive meanwhile
// join into one entry, so a slow journal costs no more memory than the text.
type Writer struct {
	store func(entries [][]byte) error
	id    string

	mu        sync.Mutex
	assembler *events.Assembler // nil once nothing more will be written
	written   int64
	finished  bool // a read of the stored run has found it over
	storing   bool
}

// NewWriter starts to write what assembler holds, and takes it over. After store has
// failed once, nothing more is written, since readers could not use it.
func NewWriter(assembler *events.Assembler, store func(entries [][]byte) error) *Writer {
	w := &Writer{store: store, id: rand.Text()[:8], assembler: assembler}
	w.update(func() {})
	return w
}

// Push takes an event from the module.
func (w *Writer) Push(e *events.Envelope) { w.update(func() { w.assembler.Push(e) }) }

// Interrupt tells readers that no more text will come, so that they poll.
func (w *Writer) Interrupt() { w.update(func() { w.assembler.Interrupt(events.GapConnection) }) }

// Finish tells readers that the run is over.
func (w *Writer) Finish() { w.update(func() { w.finished = true }) }

func (w *Writer) update(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.assembler == nil {
		return
	}
	change()
	if !w.storing {
		w.storing = true
		go w.storeAll()
	}
}

func (w *Writer) storeAll() {
	for entries := w.take(); len(entries) > 0; entries = w.take() {
		if err := w.store(entries); err != nil {
			w.mu.Lock()
			w.assembler = nil
			w.mu.Unlock()
		}
	}
}

// take returns the entries that are not yet stored. If there are none, the storing
// goroutine must end.
func (w *Writer) take() (entries [][]byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.assembler != nil {
		if event, ok := w.assembler.Next(); ok {
			entries = append(entries, w.encode(entryFor(event)))
			continue
		}
		if w.finished || w.assembler.Ending() {
			entries = append(entries, w.encode(entry{Type: typeEnd}))
			w.assembler = nil
		}
		break
	}
	w.storing = len(entries) > 0
	return entries
}

func (w *Writer) encode(e entry) []byte {
	w.written++
	e.Writer, e.Number = w.id, w.written
	data, _ := json.Marshal(e, jsontext.AllowInvalidUTF8(true)) // strings and a number cannot fail
	return data
}

package router

import (
	"container/list"

	"github.com/aichat/aichat/events"
)

// Early events may turn out to be strangers', so what is kept of them is bounded.
// Past a bound they are discarded, and the questions in flight start with a gap.
const (
	maxEarlyRuns  = 200 // and one more for each question in flight
	maxEarlyBytes = 32 << 20
)

// A Question is one that has been sent, and whose run is not yet known.
type Question struct {
	conversationID string
	number         uint64 // counts up from question to question
	place          *list.Element
}

// earlyRuns assembles the runs that have no subscriber, for as long as one of the
// questions in flight may have started them. They are kept by run id, because only
// a delta is documented to name its conversation.
type earlyRuns struct {
	questions     list.List      // those in flight, oldest first
	conversations map[string]int // how many of them each conversation has
	asked         uint64         // the number of the latest question

	byID  map[string]*earlyRun
	order list.List // the same runs, oldest first
	bytes int

	// The questions up to this number may have lost events, for this reason.
	lostUpTo uint64
	reason   events.GapReason
}

type earlyRun struct {
	id        string
	assembler events.Assembler
	bytes     int
	asked     uint64 // the latest question when the run was first heard of
	place     *list.Element
}

func (e *earlyRuns) expect(conversationID string) *Question {
	if e.conversations == nil {
		e.conversations, e.byID = map[string]int{}, map[string]*earlyRun{}
	}
	e.asked++
	e.conversations[conversationID]++
	q := &Question{conversationID: conversationID, number: e.asked}
	q.place = e.questions.PushBack(q)
	return q
}

// forget also drops the runs that began before every question still in flight, as
// none of those can have started them.
func (e *earlyRuns) forget(q *Question) {
	e.questions.Remove(q.place)
	e.conversations[q.conversationID]--
	if e.conversations[q.conversationID] == 0 {
		delete(e.conversations, q.conversationID)
	}
	oldest := e.asked + 1
	if e.questions.Len() > 0 {
		oldest = e.questions.Front().Value.(*Question).number
	}
	e.dropBefore(oldest)
}

func (e *earlyRuns) push(event *events.Envelope) {
	inOtherConversation := len(event.ConversationID) > 0 && e.conversations[string(event.ConversationID)] == 0
	if e.questions.Len() == 0 || len(event.RunID) == 0 || inOtherConversation {
		return
	}
	run := e.byID[string(event.RunID)]
	size := len(event.Delta) + len(event.Blocks) + len(event.Tool)
	if run == nil {
		run = &earlyRun{id: string(event.RunID), asked: e.asked}
		run.place = e.order.PushBack(run)
		e.byID[run.id] = run
		size += len(run.id)
	}
	run.assembler.Push(event)
	run.bytes += size
	e.bytes += size
	if e.bytes > maxEarlyBytes || len(e.byID) > maxEarlyRuns+e.questions.Len() {
		e.discard(events.GapOverflow)
	}
}

// claim returns the assembler of the run that q started.
func (e *earlyRuns) claim(runID string, q *Question) *events.Assembler {
	run := e.byID[runID]
	switch {
	case q.number <= e.lostUpTo:
		return interrupted(e.reason)
	case run == nil:
		return new(events.Assembler)
	}
	e.drop(run)
	return &run.assembler
}

// discard drops every run, and gives the questions in flight a gap.
func (e *earlyRuns) discard(reason events.GapReason) {
	e.lostUpTo, e.reason = e.asked, reason
	e.dropBefore(e.asked + 1)
}

func (e *earlyRuns) dropBefore(question uint64) {
	for e.order.Len() > 0 && e.order.Front().Value.(*earlyRun).asked < question {
		e.drop(e.order.Front().Value.(*earlyRun))
	}
}

func (e *earlyRuns) drop(run *earlyRun) {
	e.order.Remove(run.place)
	delete(e.byID, run.id)
	e.bytes -= run.bytes
}

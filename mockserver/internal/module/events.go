package module

import (
	"bytes"
	"context"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver/internal/assistant"
	"github.com/aichat/aichat/mockserver/internal/fault"
	"github.com/aichat/aichat/mockserver/internal/rule"
	"github.com/aichat/aichat/mockserver/internal/throttle"
)

// The module's event types.
const (
	eventQueued        = "ai.run.queued"
	eventStarted       = "ai.run.started"
	eventToolStarted   = "ai.run.tool.started"
	eventToolCompleted = "ai.run.tool.completed"
	EventDelta         = "ai.run.delta"
	eventBlocks        = "ai.run.blocks"
	eventCompleted     = "ai.run.completed"
	eventCancelled     = "ai.run.cancelled"
	eventFailed        = "ai.run.failed"
)

// EventTypes lists every type of event.
var EventTypes = []string{
	eventQueued, eventStarted, eventToolStarted, eventToolCompleted, EventDelta, eventBlocks, eventCompleted, eventCancelled, eventFailed,
}

// An Event is one event of a run, for its owner's connections.
type Event struct {
	fault.Target
	Owner Owner
	Frame []byte // reused for the next event
	Final bool
}

// A Runner takes one run from the queue to its end, and produces its events.
type Runner struct {
	module *Module
	run    *run
	token  string   // of the question
	tools  []string // of the agent
	script *Script

	ctx      context.Context // ends when the run is finished
	cancel   context.CancelFunc
	admitted chan struct{} // closed when the run has a slot
	paused   *rule.Signal  // see [Runner.Paused]

	send             func(Event)
	encoder          jx.Encoder
	events, sequence int
	delta, deltas    int // the one being sent, and how many there are
}

// Paused is closed when the run is held by its script, or has sent its last event.
func (r *Runner) Paused() <-chan struct{} { return r.paused.Done }

// Run returns when the run has ended, and each of its events has been given to send.
func (r *Runner) Run(send func(Event)) {
	r.send = send
	defer r.module.eventsSent(r.run)
	r.emit(eventQueued, nil)
	state, code := r.generate()

	// The answer is stored first, so that a read prompted by an event finds it.
	switch outcome := r.module.finishGenerating(r.run, state, code); outcome.State {
	case aichat.RunCompleted:
		if blocks := r.run.answer.Blocks; !bytes.Equal(blocks, noBlocks) {
			r.emit(eventBlocks, func(e *jx.Encoder) { e.Field("blocks", func(e *jx.Encoder) { e.Raw(blocks) }) })
		}
		r.emit(eventCompleted, func(e *jx.Encoder) {
			textField(e, "preview", preview(outcome.Content))
			textField(e, "messageId", outcome.AnswerMessageID)
		})
	case aichat.RunFailed:
		r.emit(eventFailed, func(e *jx.Encoder) { textField(e, "errorCode", outcome.ErrorCode) })
	default:
		r.emit(eventCancelled, nil)
	}
}

// preview returns the start of an answer. It never returns the whole text, so that
// no client comes to rely on it.
func preview(text string) string {
	return fmt.Sprintf("%.*s", min(40, utf8.RuneCountInString(text)/2), text)
}

// generate waits for a slot, sends the answer's deltas, and returns how the run is to end.
func (r *Runner) generate() (state aichat.RunState, errorCode string) {
	select {
	case <-r.admitted:
	case <-r.ctx.Done():
		return aichat.RunCancelled, ""
	}
	answer := r.script.Answer
	if answer == nil {
		answer = r.module.Assistant.Answer(assistant.Question{Text: r.run.question, Login: r.run.Login, Tools: r.tools})
	}
	if !r.module.begin(r.run, answer) {
		return aichat.RunCancelled, ""
	}
	r.emit(eventStarted, nil)
	for _, call := range answer.Calls {
		tool := func(e *jx.Encoder) { textField(e, "tool", call.Tool) }
		r.emit(eventToolStarted, tool)
		r.emit(eventToolCompleted, tool)
	}

	r.deltas = len(answer.Deltas)
	for {
		if r.delta == min(r.script.HoldAfter, r.deltas) {
			r.hold()
		}
		if r.delta == r.deltas || !throttle.Sleep(r.ctx, r.module.config.Pace) {
			break
		}
		text := answer.Deltas[r.delta]
		r.delta++
		r.run.deltasSent.Store(int64(r.delta))
		r.emit(EventDelta, func(e *jx.Encoder) { textField(e, "delta", text) })
	}
	switch {
	case r.ctx.Err() != nil:
		return aichat.RunCancelled, ""
	case r.script.ErrorCode != "":
		return aichat.RunFailed, r.script.ErrorCode
	}
	return aichat.RunCompleted, ""
}

func (r *Runner) hold() {
	r.script.Held.Fire()
	r.paused.Fire()
	select {
	case <-r.script.Released.Done:
	case <-r.ctx.Done():
	}
}

// emit sends an event with some more fields in its data, unless the server has been reset.
func (r *Runner) emit(eventType string, fields func(*jx.Encoder)) {
	if r.module.Ctx.Err() != nil {
		return
	}
	event := Event{
		Target: fault.Target{Stage: fault.OnEvent, Token: r.token, ConversationID: r.run.ConversationID, Event: eventType},
		Owner:  r.run.conversation.owner,
		Frame:  r.frame(eventType, fields),
		Final:  eventType == eventCompleted || eventType == eventFailed || eventType == eventCancelled,
	}
	if eventType == EventDelta {
		event.Delta, event.LastDelta = r.delta, r.delta == r.deltas
	}
	r.send(event)
}

// frame encodes an event by hand, into a buffer that is reused. Going through
// package schema would double the allocations of a run.
func (r *Runner) frame(eventType string, fields func(*jx.Encoder)) []byte {
	dialect := r.module.Dialect.Load()
	r.events++
	e := &r.encoder
	e.Reset()
	e.ObjStart()
	textField(e, "event", "module:event")
	textField(e, "type", eventType)
	textField(e, "event_id", "evt-"+r.run.ID[len("run_"):]+"-"+strconv.Itoa(r.events))
	intField(e, "schema_version", 1)
	intField(e, "created_at", r.module.Now().Unix())
	e.FieldStart("data")
	e.ObjStart()
	textField(e, "runId", r.run.ID)
	if eventType == EventDelta || !dialect.DeltaConversationID {
		textField(e, "conversationId", r.run.ConversationID)
	}
	if eventType == EventDelta || !dialect.DeltaSequence {
		number := int64(r.sequence)
		if !dialect.ZeroSequence {
			number++
		}
		intField(e, "sequence", number)
		r.sequence++
	}
	if fields != nil {
		fields(e)
	}
	e.ObjEnd()
	e.ObjEnd()
	return e.Bytes()
}

func textField(e *jx.Encoder, name, value string) {
	e.FieldStart(name)
	e.Str(value)
}

func intField(e *jx.Encoder, name string, value int64) {
	e.FieldStart(name)
	e.Int64(value)
}

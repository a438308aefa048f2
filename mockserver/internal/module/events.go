package module

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/backoff"
	"github.com/aichat/aichat/internal/schema"
	"github.com/aichat/aichat/mockserver/internal/assistant"
	"github.com/aichat/aichat/mockserver/internal/fault"
	"github.com/aichat/aichat/mockserver/internal/rule"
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

type eventFrame struct {
	Event     string    `json:"event"`
	Type      string    `json:"type"`
	ID        string    `json:"event_id"`
	Schema    int       `json:"schema_version"`
	CreatedAt int64     `json:"created_at"`
	Data      eventData `json:"data"`
}

// eventData has the fields of every type of event. A pointer is for one that may be sent empty or as 0.
type eventData struct {
	RunID          string          `json:"runId"`
	ConversationID string          `json:"conversationId,omitzero"`
	Sequence       *int            `json:"sequence,omitzero"`
	Delta          *string         `json:"delta,omitzero"`
	Tool           *string         `json:"tool,omitzero"`
	Blocks         json.RawMessage `json:"blocks,omitzero"`
	Preview        *string         `json:"preview,omitzero"`
	MessageID      string          `json:"messageId,omitzero"`
	ErrorCode      string          `json:"errorCode,omitzero"`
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
	event            eventFrame // the latest, which is kept here and encoded into buffer to save allocations
	buffer           []byte
	events, sequence int
	delta, deltas    int // the one being sent, and how many there are
}

// Paused is closed when the run is held by its script, or has sent its last event.
func (r *Runner) Paused() <-chan struct{} { return r.paused.Done }

// Run returns when the run has ended, and each of its events has been given to send.
func (r *Runner) Run(send func(Event)) {
	r.send = send
	defer r.module.eventsSent(r.run)
	r.emit(eventQueued, eventData{})
	state, code := r.generate()

	// The answer is stored first, so that a read prompted by an event finds it.
	switch outcome := r.module.finishGenerating(r.run, state, code); outcome.State {
	case aichat.RunCompleted:
		if blocks := r.run.answer.Blocks; !bytes.Equal(blocks, noBlocks) {
			r.emit(eventBlocks, eventData{Blocks: blocks})
		}
		r.emit(eventCompleted, eventData{Preview: new(preview(outcome.Content)), MessageID: outcome.AnswerMessageID})
	case aichat.RunFailed:
		r.emit(eventFailed, eventData{ErrorCode: outcome.ErrorCode})
	default:
		r.emit(eventCancelled, eventData{})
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
	r.emit(eventStarted, eventData{})
	for _, call := range answer.Calls {
		r.emit(eventToolStarted, eventData{Tool: &call.Tool})
		r.emit(eventToolCompleted, eventData{Tool: &call.Tool})
	}

	r.deltas = len(answer.Deltas)
	for {
		if r.delta == min(r.script.HoldAfter, r.deltas) {
			r.hold()
		}
		if r.delta == r.deltas || !backoff.Sleep(r.ctx, r.module.config.Pace) {
			break
		}
		r.delta++
		r.run.deltasSent.Store(int64(r.delta))
		r.emit(EventDelta, eventData{Delta: &answer.Deltas[r.delta-1]})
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

// emit sends an event, unless the server has been reset.
func (r *Runner) emit(eventType string, data eventData) {
	if r.module.Ctx.Err() != nil {
		return
	}
	event := Event{
		Target: fault.Target{Stage: fault.OnEvent, Token: r.token, ConversationID: r.run.ConversationID, Event: eventType},
		Owner:  r.run.conversation.owner,
		Frame:  r.frame(eventType, data),
		Final:  eventType == eventCompleted || eventType == eventFailed || eventType == eventCancelled,
	}
	if eventType == EventDelta {
		event.Delta, event.LastDelta = r.delta, r.delta == r.deltas
	}
	r.send(event)
}

// frame adds the fields that every event has, and encodes it.
func (r *Runner) frame(eventType string, data eventData) []byte {
	dialect := r.module.Dialect.Load()
	data.RunID = r.run.ID
	if eventType == EventDelta || !dialect.DeltaConversationID {
		data.ConversationID = r.run.ConversationID
	}
	if eventType == EventDelta || !dialect.DeltaSequence {
		data.Sequence = new(r.sequence)
		if !dialect.ZeroSequence {
			*data.Sequence++
		}
		r.sequence++
	}
	r.events++
	id := "evt-" + r.run.ID[len("run_"):] + "-" + strconv.Itoa(r.events)
	r.event = eventFrame{"module:event", eventType, id, 1, r.module.Now().Unix(), data}
	r.buffer, _ = schema.Append(r.buffer[:0], &r.event, schema.Style{}) // these types cannot fail
	return r.buffer
}

package mockserver

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver/internal/assistant"
	"github.com/aichat/aichat/mockserver/internal/throttle"
)

// The module's event types.
const (
	eventQueued        = "ai.run.queued"
	eventStarted       = "ai.run.started"
	eventToolStarted   = "ai.run.tool.started"
	eventToolCompleted = "ai.run.tool.completed"
	eventDelta         = "ai.run.delta"
	eventBlocks        = "ai.run.blocks"
	eventCompleted     = "ai.run.completed"
	eventCancelled     = "ai.run.cancelled"
	eventFailed        = "ai.run.failed"
)

var eventTypes = []string{
	eventQueued, eventStarted, eventToolStarted, eventToolCompleted, eventDelta, eventBlocks, eventCompleted, eventCancelled, eventFailed,
}

// A player takes one run from the queue to its end, and sends all its events.
type player struct {
	server *Server
	module *module
	run    *run
	*progress

	encoder          jx.Encoder
	events, sequence int
	delta, deltas    int      // the one being sent, and how many there are
	swapped          []func() // sends that wait for the next event
}

func (s *Server) play(m *module, r *run) {
	p := player{server: s, module: m, run: r, progress: r.progress}
	defer m.retire(r)
	p.emit(eventQueued, nil)
	state, code := p.answer()

	// The answer is stored first, so that a read prompted by an event finds it.
	switch outcome := m.conclude(r, state, code); outcome.State {
	case aichat.RunCompleted:
		if string(r.answer.Blocks) != noBlocks {
			p.emit(eventBlocks, func(e *jx.Encoder) { rawField(e, "blocks", r.answer.Blocks) })
		}
		p.emit(eventCompleted, func(e *jx.Encoder) {
			textField(e, "preview", preview(r.answer.Text))
			textField(e, "messageId", r.answerID)
		})
	case aichat.RunFailed:
		p.emit(eventFailed, func(e *jx.Encoder) { textField(e, "errorCode", outcome.ErrorCode) })
	default:
		p.emit(eventCancelled, nil)
	}
	sendAll(p.swapped) // no next event will come
}

// preview is never the whole text, so that no client comes to rely on it.
func preview(text string) string {
	return fmt.Sprintf("%.*s", min(40, utf8.RuneCountInString(text)/2), text)
}

// answer types the answer out, and returns how the run is to end.
func (p *player) answer() (state aichat.RunState, errorCode string) {
	select {
	case <-p.admitted:
	case <-p.ctx.Done():
		return aichat.RunCancelled, ""
	}
	var answer *assistant.Answer
	holdAfter := -1
	if p.script != nil {
		answer, errorCode, holdAfter = p.script.answer, p.script.errorCode, p.script.holdAfter
	}
	if answer == nil {
		answer = p.module.assistant.Answer(assistant.Question{Text: p.run.question, Login: p.run.Login, Tools: p.tools})
	}
	if !p.module.begin(p.run, answer) {
		return aichat.RunCancelled, ""
	}
	p.emit(eventStarted, nil)
	for _, call := range answer.Calls {
		tool := func(e *jx.Encoder) { textField(e, "tool", call.Tool) }
		p.emit(eventToolStarted, tool)
		p.emit(eventToolCompleted, tool)
	}

	p.deltas = len(answer.Deltas)
	for holdAfter = min(holdAfter, p.deltas); ; {
		if p.delta == holdAfter {
			p.hold()
		}
		if p.delta == p.deltas || !throttle.Sleep(p.ctx, p.module.options.Pace) {
			break
		}
		text := answer.Deltas[p.delta]
		p.delta++
		p.run.typed.Store(int64(p.delta))
		p.emit(eventDelta, func(e *jx.Encoder) { textField(e, "delta", text) })
	}
	switch {
	case p.ctx.Err() != nil:
		return aichat.RunCancelled, ""
	case errorCode != "":
		return aichat.RunFailed, errorCode
	}
	return aichat.RunCompleted, ""
}

func (p *player) hold() {
	p.script.held.fire()
	p.settled.fire()
	select {
	case <-p.script.released.done:
	case <-p.ctx.Done():
	}
}

// emit sends an event to every connection of the run's owner, by way of the
// hook and the faults.
func (p *player) emit(eventType string, fields func(*jx.Encoder)) {
	m := p.module
	if m.ctx.Err() != nil {
		return
	}
	frames := []json.RawMessage{p.frame(eventType, fields)}
	if hook := m.options.Hooks.Event; hook != nil {
		frames = hook(bytes.Clone(frames[0]))
	}
	listeners := p.server.links.listeners(p.run.conversation.owner, m.dialect().FirstIdentityOnly)
	var struck hits
	if m.faults.armed() {
		o := occasion{stage: onEvent, token: p.token, conversation: p.run.ConversationID, event: eventType, listeners: listeners}
		if eventType == eventDelta {
			o.delta, o.lastDelta = p.delta, p.delta == p.deltas
		}
		if struck = m.faults.strike(o); struck != nil {
			p.encoder = jx.Encoder{} // the frame may be sent later, so its buffer is given up
		}
	}

	overtaken := p.swapped
	p.swapped = nil
	for _, l := range listeners {
		switch {
		case l.muted.Load():
		case struck == nil:
			for _, frame := range frames {
				l.offer(frame)
			}
		default:
			p.sendFaulty(l, frames, struck.effect(l.feed()))
		}
	}
	sendAll(overtaken)
	struck.land()
}

func (p *player) sendFaulty(l *link, frames []json.RawMessage, e effect) {
	for range e.noise {
		l.offer(quote)
	}
	send := func() {
		for range 1 + e.repeats {
			for _, frame := range frames {
				l.offer(frame)
			}
		}
	}
	switch {
	case e.drop, e.skipWork:
	case e.late:
		p.server.later(p.module, e.delay, send)
	case e.swap:
		p.swapped = append(p.swapped, send)
	default:
		send()
	}
	if e.cut {
		l.hangUp()
	} else if e.silence {
		l.silence()
	}
}

func sendAll(sends []func()) {
	for _, send := range sends {
		send()
	}
}

// frame returns bytes that are good until it is called again.
func (p *player) frame(eventType string, fields func(*jx.Encoder)) []byte {
	dialect := p.module.dialect()
	p.events++
	e := &p.encoder
	e.Reset()
	e.ObjStart()
	textField(e, "event", "module:event")
	textField(e, "type", eventType)
	textField(e, "event_id", "evt-"+p.run.ID[len("run_"):]+"-"+strconv.Itoa(p.events))
	intField(e, "schema_version", 1)
	timeField(e, "created_at", p.module.now())
	e.FieldStart("data")
	e.ObjStart()
	textField(e, "runId", p.run.ID)
	if eventType == eventDelta || !dialect.DeltaConversationID {
		textField(e, "conversationId", p.run.ConversationID)
	}
	if eventType == eventDelta || !dialect.DeltaSequence {
		number := int64(p.sequence)
		if p.sequence++; !dialect.ZeroSequence {
			number++
		}
		intField(e, "sequence", number)
	}
	if fields != nil {
		fields(e)
	}
	e.ObjEnd()
	e.ObjEnd()
	return e.Bytes()
}

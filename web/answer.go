package web

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/format"
)

// htmlGrowth spaces out the rendering of an answer that is being typed: it is
// rendered again when it has grown by one part in this many. The total work then
// stays proportional to the answer's length.
const htmlGrowth = 32

// errorCodePattern matches a code, as opposed to an error's text.
var errorCodePattern = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)

// An answerEncoder turns one run's events into the chunks of a UI message stream.
//
// The answer has one text part, so that its Markdown stays in one piece. That
// part opens a step, so that reset-step removes it and keeps the tools before it.
type answerEncoder struct {
	formatter *format.Formatter
	render    func(string) string // nil if no HTML is wanted

	chunks    []byte // not yet taken
	textOpen  bool
	stepOpen  bool
	toolCalls int
	running   []toolCall
	ended     bool

	text     strings.Builder // kept only for render
	rendered int             // how much of text the page has as HTML
}

type toolCall struct{ id, name string }

// A chunk is any of the stream's chunks but for the fixed ones, text deltas and data parts.
type chunk struct {
	Type             string         `json:"type"`
	MessageID        string         `json:"messageId,omitzero"`
	Metadata         metadata       `json:"messageMetadata,omitzero"`
	FinishReason     string         `json:"finishReason,omitzero"`
	ErrorText        string         `json:"errorText,omitzero"`
	ToolCallID       string         `json:"toolCallId,omitzero"`
	ToolName         string         `json:"toolName,omitzero"`
	Input            jsontext.Value `json:"input,omitzero"`
	Output           jsontext.Value `json:"output,omitzero"`
	ProviderExecuted bool           `json:"providerExecuted,omitzero"`
}

// The module does not say what a tool was given or what it returned.
var emptyObject = jsontext.Value("{}")

// take returns the chunks since the last call. They are valid until the next chunk is added.
func (a *answerEncoder) take() []byte {
	chunks := a.chunks
	a.chunks = chunks[:0]
	return chunks
}

// beginChunk returns the buffer, for the caller to append a chunk's JSON to and pass to endChunk.
func (a *answerEncoder) beginChunk() []byte { return append(a.chunks, "data: "...) }

func (a *answerEncoder) endChunk(buffer []byte) {
	buffer = append(buffer, "\n\n"...)
	a.chunks = buffer
}

func (a *answerEncoder) write(c chunk) { a.endChunk(appendJSON(a.beginChunk(), &c)) }

// writeFixed writes a chunk that is the same in every answer.
func (a *answerEncoder) writeFixed(data string) { a.endChunk(append(a.beginChunk(), data...)) }

func (a *answerEncoder) start(runID, conversationID string) {
	a.write(chunk{Type: "start", MessageID: runID, Metadata: metadata{ConversationID: conversationID, Status: statusStreaming}})
}

// heartbeat is a data part and not a comment, so that useChat's onData sees it.
func (a *answerEncoder) heartbeat(interval time.Duration) {
	encoded := append(a.beginChunk(), `{"type":"data-heartbeat","transient":true,"data":{"intervalMs":`...)
	a.endChunk(append(strconv.AppendInt(encoded, interval.Milliseconds(), 10), "}}"...))
}

func (a *answerEncoder) add(event events.Event) {
	switch event := event.(type) {
	case events.Delta:
		a.addText(event.Text)
	case events.Replace:
		a.replaceText(event.Text)
	case events.ToolStarted:
		a.startTool(event.Tool)
	case events.ToolCompleted:
		a.completeTool(event.Tool)
	case events.Blocks:
		a.closeText()
		a.endChunk(appendBlocksPart(a.beginChunk(), a.formatter, event.Blocks))
	case events.Completed:
		a.closeParts(statusCompleted)
		a.end(chunk{Type: "finish", FinishReason: "stop", Metadata: metadata{Status: statusCompleted}})
	case events.Cancelled:
		a.closeParts(statusCancelled)
		a.write(chunk{Type: "message-metadata", Metadata: metadata{Status: statusCancelled}})
		a.end(chunk{Type: "abort"})
	case events.Failed:
		a.closeParts(statusFailed)
		a.write(chunk{Type: "message-metadata", Metadata: metadata{Status: statusFailed, ErrorCode: errorCodePattern.FindString(event.ErrorCode)}})
		a.fail(codeRunFailed)
	}
}

// fail ends the stream with an error. Without one, a page would take the text so far for the answer.
func (a *answerEncoder) fail(code string) { a.end(chunk{Type: "error", ErrorText: code}) }

func (a *answerEncoder) end(last chunk) {
	a.write(last)
	a.writeFixed("[DONE]")
	a.ended = true
}

func (a *answerEncoder) addText(text string) {
	if !a.stepOpen {
		a.stepOpen = true
		a.writeFixed(`{"type":"start-step"}`)
	}
	if !a.textOpen {
		a.textOpen = true
		a.writeFixed(`{"type":"text-start","id":"text"}`)
	}
	encoded := append(a.beginChunk(), `{"type":"text-delta","id":"text","delta":`...)
	a.endChunk(append(appendString(encoded, text), '}'))
	if a.render != nil {
		a.text.WriteString(text)
		if a.text.Len()-a.rendered >= a.rendered/htmlGrowth {
			a.writeHTML()
		}
	}
}

func (a *answerEncoder) writeHTML() {
	a.rendered = a.text.Len()
	a.endChunk(appendHTMLPart(a.beginChunk(), a.render, a.text.String()))
}

// replaceText withdraws the text. A client that does not know reset-step fails
// on it, which is better than keeping a wrong answer.
func (a *answerEncoder) replaceText(text string) {
	if a.stepOpen {
		a.closeTools(statusCompleted) // the reset may remove them, and a later result would be an error
		a.writeFixed(`{"type":"reset-step"}`)
		a.text.Reset()
		a.textOpen, a.rendered = false, 0
	}
	a.addText(text)
}

func (a *answerEncoder) closeText() {
	if !a.textOpen {
		return
	}
	if a.rendered < a.text.Len() {
		a.writeHTML()
	}
	a.textOpen = false
	a.writeFixed(`{"type":"text-end","id":"text"}`)
}

func (a *answerEncoder) startTool(name string) {
	a.toolCalls++
	call := toolCall{"tool-" + strconv.Itoa(a.toolCalls), name}
	a.running = append(a.running, call)
	a.write(chunk{Type: "tool-input-available", ToolCallID: call.id, ToolName: cmp.Or(name, "unknown"), Input: emptyObject, ProviderExecuted: true})
}

// completeTool ends the oldest running call of the tool. Its start may have been lost.
func (a *answerEncoder) completeTool(name string) {
	i := slices.IndexFunc(a.running, func(call toolCall) bool { return call.name == name || name == "" })
	if i < 0 {
		i = len(a.running)
		a.startTool(name)
	}
	a.write(chunk{Type: "tool-output-available", ToolCallID: a.running[i].id, Output: emptyObject, ProviderExecuted: true})
	a.running = slices.Delete(a.running, i, i+1)
}

// closeTools ends the calls whose own end never came, so that none looks busy for ever.
func (a *answerEncoder) closeTools(outcome status) {
	for _, call := range a.running {
		if outcome == statusCompleted {
			a.write(chunk{Type: "tool-output-available", ToolCallID: call.id, Output: emptyObject, ProviderExecuted: true})
		} else {
			a.write(chunk{Type: "tool-output-error", ToolCallID: call.id, ErrorText: string(outcome), ProviderExecuted: true})
		}
	}
	a.running = nil
}

func (a *answerEncoder) closeParts(outcome status) {
	a.closeTools(outcome)
	a.closeText()
	if a.stepOpen {
		a.writeFixed(`{"type":"finish-step"}`)
	}
}

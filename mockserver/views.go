package mockserver

import (
	"strings"
	"time"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat"
)

// A view is a record as a reply has it, copied so that it can be encoded after
// the module is unlocked.

const noBlocks = "[]"

type runView struct {
	aichat.RunSummary
	content, answerID string
	blocks            []byte
}

func (r *run) view(dialect Dialect) runView {
	v := runView{RunSummary: r.RunSummary, answerID: r.answerID, blocks: []byte(noBlocks)}
	switch {
	case r.State == aichat.RunCompleted:
		v.content, v.blocks = r.answer.Text, r.answer.Blocks
	case r.State == aichat.RunRunning && dialect.PartialContent:
		v.content = strings.Join(r.answer.Deltas[:r.typed.Load()], "")
	}
	return v
}

func (v runView) encode(e *jx.Encoder, _ Dialect) {
	e.Grow(len(v.content) + len(v.blocks) + 400)
	e.ObjStart()
	v.fields(e)
	e.ObjEnd()
}

func (v runView) fields(e *jx.Encoder) {
	textField(e, "runId", v.ID)
	textField(e, "conversationId", v.ConversationID)
	textField(e, "state", string(v.State))
	textField(e, "content", v.content)
	rawField(e, "blocks", v.blocks)
	textField(e, "answerMessageId", v.answerID)
	textField(e, "errorCode", v.ErrorCode)
	rawField(e, "usage", marshal(v.Usage))
	timeField(e, "createdAt", v.CreatedAt)
	timeField(e, "finishedAt", v.FinishedAt)
}

type runDetails struct {
	runView
	calls []aichat.ToolCall
}

func (r *run) details(dialect Dialect) runDetails {
	d := runDetails{r.view(dialect), []aichat.ToolCall{}}
	if r.answer != nil {
		for _, call := range r.answer.Calls {
			d.calls = append(d.calls, aichat.ToolCall{Tool: call.Tool, Rows: call.Rows, CreatedAt: r.startedAt})
		}
	}
	return d
}

func (d runDetails) encode(e *jx.Encoder, _ Dialect) {
	e.ObjStart()
	d.fields(e)
	intField(e, "login", d.Login)
	textField(e, "agentId", d.AgentID)
	textField(e, "modelId", d.ModelID)
	rawField(e, "toolCalls", marshal(d.calls))
	e.ObjEnd()
}

type message struct {
	id, conversationID, runID string
	role                      aichat.Role
	content                   string
	blocks                    []byte
	createdAt                 time.Time
}

// messages returns the question, and the answer if there is one.
func (r *run) messages() []message {
	both := []message{{r.questionID, r.ConversationID, r.ID, aichat.RoleUser, r.question, []byte(noBlocks), r.CreatedAt}}
	if r.State == aichat.RunCompleted {
		both = append(both, message{r.answerID, r.ConversationID, r.ID, aichat.RoleAssistant, r.answer.Text, r.answer.Blocks, r.FinishedAt})
	}
	return both
}

func (m message) encode(e *jx.Encoder, _ Dialect) {
	e.ObjStart()
	textField(e, "messageId", m.id)
	textField(e, "conversationId", m.conversationID)
	textField(e, "role", string(m.role))
	textField(e, "content", m.content)
	textField(e, "runId", m.runID)
	timeField(e, "createdAt", m.createdAt)
	e.FieldStart("metadata")
	e.ObjStart()
	rawField(e, "blocks", m.blocks)
	e.ObjEnd()
	e.ObjEnd()
}

type history struct {
	conversation aichat.Conversation
	messages     []message
	hasMore      bool
	active       *runView
}

func (h history) encode(e *jx.Encoder, dialect Dialect) {
	e.ObjStart()
	rawField(e, "conversation", marshal(h.conversation))
	e.FieldStart("messages")
	e.ArrStart()
	for _, m := range h.messages {
		m.encode(e, dialect)
	}
	e.ArrEnd()
	e.FieldStart("hasMore")
	e.Bool(h.hasMore)
	if e.FieldStart("activeRun"); h.active != nil {
		h.active.encode(e, dialect)
	} else {
		e.Null()
	}
	e.ObjEnd()
}

package module

import (
	"encoding/json"
	"strings"

	"github.com/aichat/aichat"
)

// Replies are the SDK's own types, encoded by their declarations. The types here
// only replace the blocks with their stored JSON, which is copied and not decoded.

var noBlocks = json.RawMessage("[]")

type runReply struct {
	aichat.Run
	Blocks json.RawMessage `json:"blocks"`
}

type runDetailsReply struct {
	aichat.RunDetails
	Blocks json.RawMessage `json:"blocks"`
}

type messageReply struct {
	aichat.Message
	Metadata metadataReply `json:"metadata"`
}

type metadataReply struct {
	Blocks json.RawMessage `json:"blocks"`
}

type historyReply struct {
	aichat.History
	Messages  []messageReply `json:"messages"`
	ActiveRun *runReply      `json:"activeRun"`
}

// okReply is the result of a command with nothing to return.
type okReply struct {
	Data string `json:"data"`
}

var replyOK = okReply{"OK"}

func onePage[T any](rows []T) aichat.Page[T] { return aichat.Page[T]{Rows: rows, Count: len(rows)} }

func (r *run) reply(dialect *Dialect) runReply {
	reply := runReply{r.Run, noBlocks}
	switch {
	case r.State == aichat.RunCompleted:
		reply.Blocks = r.answer.Blocks
	case r.State == aichat.RunRunning && dialect.PartialContent:
		reply.Content = strings.Join(r.answer.Deltas[:r.deltasSent.Load()], "")
	}
	return reply
}

func (r *run) details(dialect *Dialect) runDetailsReply {
	reply := r.reply(dialect)
	d := runDetailsReply{r.RunDetails, reply.Blocks}
	d.Run, d.ToolCalls = reply.Run, []aichat.ToolCall{}
	if r.answer != nil {
		for _, call := range r.answer.Calls {
			d.ToolCalls = append(d.ToolCalls, aichat.ToolCall{Tool: call.Tool, Rows: call.Rows, CreatedAt: r.startedAt})
		}
	}
	return d
}

// appendMessages appends the answer, if there is one, and then the question.
func (r *run) appendMessages(newestFirst []messageReply) []messageReply {
	message := aichat.Message{ConversationID: r.ConversationID, RunID: r.ID}
	if r.State == aichat.RunCompleted {
		message.ID, message.Role, message.Content, message.CreatedAt = r.AnswerMessageID, aichat.RoleAssistant, r.Content, r.FinishedAt
		newestFirst = append(newestFirst, messageReply{message, metadataReply{r.answer.Blocks}})
	}
	message.ID, message.Role, message.Content, message.CreatedAt = r.questionID, aichat.RoleUser, r.question, r.CreatedAt
	return append(newestFirst, messageReply{message, metadataReply{noBlocks}})
}

package aichat

import (
	"slices"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat/internal/codec"
	"github.com/aichat/aichat/internal/jsonread"
)

// A memberReader is a result that reads its own members. Runs and messages do,
// as they are most of what a client reads and they hold the tables: reflection
// led the profile of a call, and takes a pass more over its blocks.
type memberReader interface {
	readMember(d *jx.Decoder, key []byte) error
}

// read converts the JSON of the next value.
func read[T any](d *jx.Decoder, convert func([]byte, *T) error, into *T) error {
	raw, err := d.Raw()
	if err != nil {
		return err
	}
	return convert(slices.Clip(raw), into)
}

// readAside is read for a field beside the answer, whose name and form we only
// assume. It must not cost the answer, so one that does not fit is left to Raw.
func readAside[T any](d *jx.Decoder, convert func([]byte, *T) error, into *T) error {
	raw, err := d.Raw()
	if err == nil && convert(raw, into) != nil {
		*into = *new(T)
	}
	return err
}

// label reads an id or a code, which a server may give as a number.
func label(d *jx.Decoder, into *string) error {
	if d.Next() == jx.String {
		return jsonread.String(d, into)
	}
	raw, err := d.Raw()
	if raw.Type() == jx.Number {
		*into = string(raw)
	}
	return err
}

func byTags[T any](raw []byte, into *T) error { return codec.Unmarshal(raw, into) }

func (r *Run) readMember(d *jx.Decoder, key []byte) error {
	switch string(key) {
	case "runId":
		return jsonread.String(d, &r.ID)
	case "conversationId":
		return label(d, &r.ConversationID)
	case "state":
		return jsonread.String(d, &r.State)
	case "content":
		return jsonread.String(d, &r.Content)
	case "blocks":
		return jsonread.Blocks(d, &r.Blocks)
	case "answerMessageId":
		return label(d, &r.AnswerMessageID)
	case "errorCode":
		return label(d, &r.ErrorCode)
	case "usage":
		if d.Next() == jx.Object {
			return jsonread.Object(d, r.Usage.readMember)
		}
	case "createdAt":
		return read(d, codec.Time, &r.CreatedAt)
	case "finishedAt":
		return read(d, codec.Time, &r.FinishedAt)
	}
	return d.Skip()
}

func (u *RunUsage) readMember(d *jx.Decoder, key []byte) error {
	switch string(key) {
	case "inputTokens":
		return readAside(d, codec.Int, &u.InputTokens)
	case "outputTokens":
		return readAside(d, codec.Int, &u.OutputTokens)
	case "cost":
		return readAside(d, codec.Decimal, &u.Cost)
	}
	return d.Skip()
}

func (r *RunDetails) readMember(d *jx.Decoder, key []byte) error {
	switch string(key) {
	case "login":
		return read(d, codec.Int, &r.Login)
	case "agentId":
		return label(d, &r.AgentID)
	case "modelId":
		return label(d, &r.ModelID)
	case "toolCalls":
		return read(d, byTags, &r.ToolCalls)
	}
	return r.Run.readMember(d, key)
}

func (h *History) readMember(d *jx.Decoder, key []byte) (err error) {
	switch string(key) {
	case "conversation":
		return read(d, func(raw []byte, c *Conversation) error {
			c.Raw = raw
			return byTags(raw, c)
		}, &h.Conversation)
	case "messages":
		h.Messages, err = jsonread.List(d, func(d *jx.Decoder, m *Message) error { return jsonread.Object(d, m.readMember) })
		return err
	case "hasMore":
		return read(d, codec.Flag, &h.HasMore)
	case "activeRun":
		if d.Next() != jx.Null {
			h.ActiveRun = new(Run)
			return read(d, decodeResult[Run], h.ActiveRun)
		}
	}
	return d.Skip()
}

func (m *Message) readMember(d *jx.Decoder, key []byte) error {
	switch string(key) {
	case "messageId":
		return jsonread.String(d, &m.ID)
	case "conversationId":
		return label(d, &m.ConversationID)
	case "role":
		return jsonread.String(d, &m.Role)
	case "content":
		return jsonread.String(d, &m.Content)
	case "runId":
		return label(d, &m.RunID)
	case "createdAt":
		return read(d, codec.Time, &m.CreatedAt)
	case "metadata":
		if d.Next() != jx.Object { // some languages write an empty one as []
			break
		}
		return jsonread.Object(d, func(d *jx.Decoder, key []byte) error {
			if string(key) == "blocks" {
				return jsonread.Blocks(d, &m.Metadata.Blocks)
			}
			return d.Skip()
		})
	}
	return d.Skip()
}

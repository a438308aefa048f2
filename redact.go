package aichat

import (
	"fmt"
	"html"
	"log/slog"
	"net/url"
	"strings"

	"github.com/aichat/aichat/internal/jsonread"
)

// redact takes a request's question out of the server's words about it, in
// the forms that servers and proxies echo.
func redact(message string, request []byte) string {
	const minLength = 8 // anything shorter would match ordinary words
	for _, name := range [...]string{"content", "query"} {
		raw := jsonread.Member(request, name)
		question := jsonread.Unquote(raw)
		if len(question) < minLength {
			continue
		}
		quoted := string(raw[1 : len(raw)-1])
		for _, form := range [...]string{question, quoted, url.QueryEscape(question), url.PathEscape(question), html.EscapeString(question)} {
			message = strings.ReplaceAll(message, form, "[redacted]")
		}
	}
	return message
}

// The types that hold a question or an answer print without it, through fmt
// and slog alike. Their fields and their JSON have it.

// String leaves out the question.
func (p SendMessageParams) String() string {
	return fmt.Sprintf("question of %d bytes in conversation %s", len(p.Content), p.ConversationID)
}

// String leaves out the query.
func (p SearchKnowledgeParams) String() string {
	return fmt.Sprintf("search of %d bytes", len(p.Query))
}

// String leaves out the answer.
func (r Run) String() string {
	return fmt.Sprintf("run %s, %s, with %d bytes and %d blocks", r.ID, r.State, len(r.Content), len(r.Blocks))
}

// String leaves out the text.
func (m Message) String() string {
	return fmt.Sprintf("%s message %s of %d bytes", m.Role, m.ID, len(m.Content))
}

// String leaves out the title, which a server may take from the first question.
func (c Conversation) String() string { return "conversation " + c.ID }

// String leaves out the messages.
func (h History) String() string {
	return fmt.Sprintf("%d messages of %v", len(h.Messages), h.Conversation)
}

// String leaves out the rows.
func (p Page[T]) String() string { return fmt.Sprintf("page of %d rows", len(p.Rows)) }

// String leaves out the data.
func (r Request) String() string { return fmt.Sprintf("%s with %d bytes", r.Command, len(r.Data)) }

// String leaves out the data.
func (r Reply) String() string { return fmt.Sprintf("status %d with %d bytes", r.Status, len(r.Data)) }

// String leaves out the answer.
func (s *Stream) String() string { return "stream of run " + s.runID }

// LogValue is String for package slog.
func (p SendMessageParams) LogValue() slog.Value { return slog.StringValue(p.String()) }

// LogValue is String for package slog.
func (p SearchKnowledgeParams) LogValue() slog.Value { return slog.StringValue(p.String()) }

// LogValue is String for package slog.
func (r Run) LogValue() slog.Value { return slog.StringValue(r.String()) }

// LogValue is String for package slog.
func (m Message) LogValue() slog.Value { return slog.StringValue(m.String()) }

// LogValue is String for package slog.
func (c Conversation) LogValue() slog.Value { return slog.StringValue(c.String()) }

// LogValue is String for package slog.
func (h History) LogValue() slog.Value { return slog.StringValue(h.String()) }

// LogValue is String for package slog.
func (p Page[T]) LogValue() slog.Value { return slog.StringValue(p.String()) }

// LogValue is String for package slog.
func (r Request) LogValue() slog.Value { return slog.StringValue(r.String()) }

// LogValue is String for package slog.
func (r Reply) LogValue() slog.Value { return slog.StringValue(r.String()) }

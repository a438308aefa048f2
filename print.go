package aichat

import (
	"log/slog"

	"github.com/aichat/aichat/internal/schema"
)

// Printing a value with %v or %+v, or logging it with slog, shows every field but
// chat text: a question, an answer and its blocks, a search query, and a title,
// which a server may take from the first question. Those and Raw show their size.

func (a Agent) String() string                    { return schema.Sprint(a) }
func (a AgentSummary) String() string             { return schema.Sprint(a) }
func (b Binding) String() string                  { return schema.Sprint(b) }
func (c Conversation) String() string             { return schema.Sprint(c) }
func (p CreateConversationParams) String() string { return schema.Sprint(p) }
func (d Document) String() string                 { return schema.Sprint(d) }
func (d Draft) String() string                    { return schema.Sprint(d) }
func (f Feedback) String() string                 { return schema.Sprint(f) }
func (f FeedbackReceipt) String() string          { return schema.Sprint(f) }
func (h Health) String() string                   { return schema.Sprint(h) }
func (h History) String() string                  { return schema.Sprint(h) }
func (k KnowledgeStatus) String() string          { return schema.Sprint(k) }
func (m Message) String() string                  { return schema.Sprint(m) }
func (m MessageMetadata) String() string          { return schema.Sprint(m) }
func (m Model) String() string                    { return schema.Sprint(m) }
func (n Notification) String() string             { return schema.Sprint(n) }
func (p Page[T]) String() string                  { return schema.Sprint(p) }
func (p Pong) String() string                     { return schema.Sprint(p) }
func (r Receipt) String() string                  { return schema.Sprint(r) }
func (r Reply) String() string                    { return schema.Sprint(r) }
func (r Request) String() string                  { return schema.Sprint(r) }
func (r Run) String() string                      { return schema.Sprint(r) }
func (r RunDetails) String() string               { return schema.Sprint(r) }
func (r RunStatus) String() string                { return schema.Sprint(r) }
func (r RunSummary) String() string               { return schema.Sprint(r) }
func (s SearchHit) String() string                { return schema.Sprint(s) }
func (p SearchKnowledgeParams) String() string    { return schema.Sprint(p) }
func (p SendMessageParams) String() string        { return schema.Sprint(p) }
func (t Template) String() string                 { return schema.Sprint(t) }
func (t Tool) String() string                     { return schema.Sprint(t) }
func (p UpdateConversationParams) String() string { return schema.Sprint(p) }
func (u Usage) String() string                    { return schema.Sprint(u) }
func (w WorkflowEvent) String() string            { return schema.Sprint(w) }

// LogValue leaves out chat text.
func (c Conversation) LogValue() slog.Value { return schema.LogValue(c) }

// LogValue leaves out chat text.
func (p CreateConversationParams) LogValue() slog.Value { return schema.LogValue(p) }

// LogValue leaves out chat text.
func (h History) LogValue() slog.Value { return schema.LogValue(h) }

// LogValue leaves out chat text.
func (m Message) LogValue() slog.Value { return schema.LogValue(m) }

// LogValue leaves out chat text.
func (m MessageMetadata) LogValue() slog.Value { return schema.LogValue(m) }

// LogValue leaves out chat text.
func (p Page[T]) LogValue() slog.Value { return schema.LogValue(p) }

// LogValue leaves out chat text.
func (r Reply) LogValue() slog.Value { return schema.LogValue(r) }

// LogValue leaves out chat text.
func (r Request) LogValue() slog.Value { return schema.LogValue(r) }

// LogValue leaves out chat text.
func (r Run) LogValue() slog.Value { return schema.LogValue(r) }

// LogValue leaves out chat text.
func (r RunDetails) LogValue() slog.Value { return schema.LogValue(r) }

// LogValue leaves out chat text.
func (p SearchKnowledgeParams) LogValue() slog.Value { return schema.LogValue(p) }

// LogValue leaves out chat text.
func (p SendMessageParams) LogValue() slog.Value { return schema.LogValue(p) }

// LogValue leaves out chat text.
func (p UpdateConversationParams) LogValue() slog.Value { return schema.LogValue(p) }

// String leaves out the answer.
func (s *Stream) String() string { return "stream of run " + s.runID }

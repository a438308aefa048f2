package module

import (
	"context"
	"slices"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/mockserver/internal/rule"
)

// A Snapshot is a copy of every record, each list oldest first.
type Snapshot struct {
	Conversations []OwnedConversation
	Messages      []aichat.Message
	Runs          []StoredRun
	Feedback      []aichat.Feedback
	Usage         []aichat.Usage
	Agents        []aichat.Agent
	Templates     []aichat.Template
	Bindings      []aichat.Binding
	Notifications []aichat.Notification
}

// An OwnedConversation is a conversation with its owner.
type OwnedConversation struct {
	aichat.Conversation
	Owner
}

// A StoredRun is a run with the question that started it.
type StoredRun struct {
	aichat.RunDetails
	Question, RequestID string
}

// Snapshot copies every record.
func (m *Module) Snapshot() Snapshot {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := Snapshot{
		Conversations: rowsOf(&m.conversations, func(c *conversation) OwnedConversation { return OwnedConversation{c.Conversation, c.owner} }),
		Messages:      []aichat.Message{}, Runs: rowsOf(&m.runs, m.copyRun), Feedback: m.feedbackRows(), Usage: m.usageRows(),
		Agents: m.agentRows(), Templates: m.templateRows(), Bindings: m.bindingRows(), Notifications: m.notificationRows(),
	}
	for i := range s.Agents {
		s.Agents[i].Tools = slices.Clone(s.Agents[i].Tools)
	}
	for r := range m.runs.all() {
		for _, reply := range slices.Backward(r.appendMessages(nil)) {
			reply.Message.Metadata.Blocks, _ = blocks.Decode(reply.Metadata.Blocks) // they were encoded from a list
			s.Messages = append(s.Messages, reply.Message)
		}
	}
	return s
}

// Run copies one run.
func (m *Module) Run(id string) (StoredRun, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if r := m.runs.get(id); r != nil {
		return m.copyRun(r), true
	}
	return StoredRun{}, false
}

func (m *Module) copyRun(r *run) StoredRun {
	reply := r.details(m.Dialect.Load())
	reply.RunDetails.Blocks, _ = blocks.Decode(reply.Blocks) // they were encoded from a list
	return StoredRun{reply.RunDetails, r.question, r.requestID}
}

// CountRuns returns how many runs were ever started, have a slot, and wait for one.
func (m *Module) CountRuns() (started, active, queued int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.runsStarted, m.admitted, m.waiting.len()
}

// WaitIdle waits until every run has sent its last event.
func (m *Module) WaitIdle(ctx context.Context) error {
	m.mu.Lock()
	if m.sending > 0 && m.idle == nil {
		m.idle = rule.NewSignal()
	}
	idle := m.idle
	m.mu.Unlock()
	if idle == nil {
		return nil
	}
	return idle.Wait(ctx, m.Ctx)
}

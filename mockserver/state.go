package mockserver

import (
	"context"
	"slices"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/blocks"
)

// State is a copy of everything that a server stores, each list oldest first.
// Two copies are deeply equal if nothing changed between them.
type State struct {
	Conversations []Conversation        `json:"conversations"`
	Messages      []aichat.Message      `json:"messages"`
	Runs          []Run                 `json:"runs"`
	Feedback      []aichat.Feedback     `json:"feedback"`
	Usage         []aichat.Usage        `json:"usage"`
	Agents        []aichat.Agent        `json:"agents"`
	Templates     []aichat.Template     `json:"templates"`
	Bindings      []aichat.Binding      `json:"bindings"`
	Notifications []aichat.Notification `json:"notifications"`
}

// A Conversation is a stored conversation, with whose it is.
type Conversation struct {
	aichat.Conversation
	Login   int64  `json:"login,omitzero"`
	Manager string `json:"manager,omitzero"`
}

// A Run is a stored run, with the question that started it.
type Run struct {
	aichat.RunDetails
	Question  string `json:"question"`
	RequestID string `json:"requestId"`
}

// Snapshot returns a copy of everything that is stored.
func (s *Server) Snapshot() State {
	m := s.current.Load()
	m.mu.Lock()
	defer m.mu.Unlock()
	state := State{
		Conversations: rowsOf(&m.conversations, func(c *conversation) Conversation {
			return Conversation{c.Conversation, c.owner.login, c.owner.manager}
		}),
		Messages: []aichat.Message{},
		Runs:     rowsOf(&m.runs, m.exportRun),
		Feedback: m.feedbackRows(), Usage: m.usageRows(), Agents: m.agentRows(), Templates: m.templateRows(),
		Bindings: m.bindingRows(), Notifications: m.notificationRows(),
	}
	for i := range state.Agents {
		state.Agents[i].Tools = slices.Clone(state.Agents[i].Tools)
	}
	for r := range m.runs.all() {
		for _, v := range r.messages() {
			state.Messages = append(state.Messages, aichat.Message{
				ID: v.id, ConversationID: v.conversationID, Role: v.role, Content: v.content, RunID: v.runID,
				CreatedAt: v.createdAt, Metadata: aichat.MessageMetadata{Blocks: must(blocks.Decode(v.blocks))},
			})
		}
	}
	return state
}

// Run returns one stored run.
func (s *Server) Run(id string) (Run, bool) {
	m := s.current.Load()
	m.mu.Lock()
	defer m.mu.Unlock()
	if r := m.runs.get(id); r != nil {
		return m.exportRun(r), true
	}
	return Run{}, false
}

func (m *module) exportRun(r *run) Run {
	d := r.details(m.dialect())
	return Run{Question: r.question, RequestID: r.requestID, RunDetails: aichat.RunDetails{
		Login: d.Login, AgentID: d.AgentID, ModelID: d.ModelID, ToolCalls: d.calls,
		Run: aichat.Run{
			ID: d.ID, ConversationID: d.ConversationID, State: d.State, Content: d.content, Blocks: must(blocks.Decode(d.blocks)),
			AnswerMessageID: d.answerID, ErrorCode: d.ErrorCode, Usage: d.Usage, CreatedAt: d.CreatedAt, FinishedAt: d.FinishedAt,
		},
	}}
}

// Stats is a server's load, which is cheap to read.
type Stats struct {
	Runs       int `json:"runs"` // ever started, those forgotten or deleted included
	ActiveRuns int `json:"activeRuns"`
	QueuedRuns int `json:"queuedRuns"`
	// Connections counts those that are open, by transport.
	Connections map[Transport]int `json:"connections"`
	// DroppedEvents counts those lost to a connection that fell behind.
	DroppedEvents int `json:"droppedEvents"`
	// OfferedRequests counts every command that has reached the server, whether it
	// was served, was refused, still waits, or came on a silenced connection.
	OfferedRequests int `json:"offeredRequests"`
	// WaitingRequests counts those that [Speed.RequestsPerSecond] holds back now.
	WaitingRequests int `json:"waitingRequests"`
	// Pongs and CloseFrames count the control frames that WebSocket clients have sent.
	Pongs       int `json:"pongs"`
	CloseFrames int `json:"closeFrames"`
}

// Stats returns the server's load.
func (s *Server) Stats() Stats {
	stats := Stats{Connections: s.links.count(), DroppedEvents: int(s.links.dropped.Load())}
	m := s.current.Load()
	stats.OfferedRequests, stats.WaitingRequests = int(m.offered.Load()), m.queue.Len()
	stats.Pongs, stats.CloseFrames = int(m.pongs.Load()), int(m.closeFrames.Load())
	m.mu.Lock()
	defer m.mu.Unlock()
	stats.Runs, stats.ActiveRuns, stats.QueuedRuns = m.runsStarted, m.admitted, m.waiting.len()
	return stats
}

// WaitIdle waits until every run has ended and sent its last event. A held run
// has not ended.
func (s *Server) WaitIdle(ctx context.Context) error {
	m := s.current.Load()
	m.mu.Lock()
	if m.playing > 0 && m.idle == nil {
		m.idle = newSignal()
	}
	idle := m.idle
	m.mu.Unlock()
	if idle == nil {
		return nil
	}
	return idle.wait(ctx, m)
}

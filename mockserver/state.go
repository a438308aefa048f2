package mockserver

import (
	"context"

	"github.com/aichat/aichat"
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

// A Conversation is a stored conversation, with its owner.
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
	stored := s.current.Load().Snapshot()
	state := State{
		Conversations: []Conversation{}, Messages: stored.Messages, Runs: []Run{}, Feedback: stored.Feedback, Usage: stored.Usage,
		Agents: stored.Agents, Templates: stored.Templates, Bindings: stored.Bindings, Notifications: stored.Notifications,
	}
	for _, c := range stored.Conversations {
		state.Conversations = append(state.Conversations, Conversation{c.Conversation, c.Login, c.Manager})
	}
	for _, r := range stored.Runs {
		state.Runs = append(state.Runs, Run(r))
	}
	return state
}

// Run returns one stored run.
func (s *Server) Run(id string) (Run, bool) {
	r, ok := s.current.Load().Run(id)
	return Run(r), ok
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
	g := s.current.Load()
	stats := Stats{
		Connections: map[Transport]int{}, DroppedEvents: int(g.Dropped.Load()),
		OfferedRequests: int(g.Offered.Load()), WaitingRequests: g.queue.Len(), Pongs: int(g.Pongs.Load()), CloseFrames: int(g.CloseFrames.Load()),
	}
	stats.Runs, stats.ActiveRuns, stats.QueuedRuns = g.CountRuns()
	for _, transport := range []Transport{TCP, REST, WebSocket} {
		if n := s.listeners.Count(string(transport)); n > 0 {
			stats.Connections[transport] = n
		}
	}
	return stats
}

// WaitIdle waits until every run has ended and sent its last event. A held run
// has not ended.
func (s *Server) WaitIdle(ctx context.Context) error { return s.current.Load().WaitIdle(ctx) }

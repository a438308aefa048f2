package mockserver

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/mockserver/internal/assistant"
)

// A PastConversation is a conversation that took place before the test.
type PastConversation struct {
	// Token says whose it is. Empty means [ClientToken].
	Token string `json:"token,omitzero"`
	// Login chooses the account if the token is a customer's.
	Login    int64     `json:"login,omitzero"`
	Title    string    `json:"title,omitzero"`
	AgentID  string    `json:"agentId,omitzero"`
	Archived bool      `json:"archived,omitzero"`
	Runs     []PastRun `json:"runs,omitzero"` // oldest first
}

// A PastRun is a question and how it ended. With no content, blocks or error
// code, the model answers it.
type PastRun struct {
	Question  string      `json:"question"`
	Content   string      `json:"content,omitzero"`
	Blocks    blocks.List `json:"blocks,omitzero"`
	ErrorCode string      `json:"errorCode,omitzero"` // makes it a failed run
	Cancelled bool        `json:"cancelled,omitzero"`
	// At is when it was asked and answered. Zero means now.
	At time.Time `json:"at,omitzero"`
}

// AddedConversation has the ids that a [PastConversation] was stored under.
type AddedConversation struct {
	ID     string   `json:"conversationId"`
	RunIDs []string `json:"runIds"`
}

// AddConversation stores a conversation with finished runs, and their messages
// and usage. It sends no event, uses no script and leaves the request log alone.
func (s *Server) AddConversation(past PastConversation) (AddedConversation, error) {
	added, err := s.current.Load().addPast(past)
	if err != nil {
		return added, fmt.Errorf("mockserver: %w", err)
	}
	return added, nil
}

var sampleQuestions = []string{"What is my balance?", "Show my open positions", "How did I trade this month?", "What is a margin call?"}

// FillHistory gives a token's owner conversations with the same number of answered
// questions each, and returns them oldest first. The questions are a minute apart
// and end now. One call adds at most 100,000 conversations and 100,000 runs.
func (s *Server) FillHistory(token string, conversations, runsEach int) ([]AddedConversation, error) {
	if conversations < 1 || conversations > maxSeeded || runsEach < 0 || runsEach > maxSeeded/conversations {
		return nil, fmt.Errorf("mockserver: want from 1 to %d conversations, and at most as many runs in all", maxSeeded)
	}
	at := s.current.Load().now().Add(-time.Duration(conversations*runsEach) * time.Minute)
	var all []AddedConversation
	for i := range conversations {
		past := PastConversation{Token: token, Title: fmt.Sprint("Conversation ", i+1)}
		for j := range runsEach {
			at = at.Add(time.Minute)
			past.Runs = append(past.Runs, PastRun{Question: sampleQuestions[(i+j)%len(sampleQuestions)], At: at})
		}
		added, err := s.AddConversation(past)
		if err != nil {
			return all, err
		}
		all = append(all, added)
	}
	return all, nil
}

// pastTimes checks the runs, and returns the time of each.
func (m *module) pastTimes(runs []PastRun) ([]time.Time, error) {
	now, times := m.now(), make([]time.Time, len(runs))
	for i, r := range runs {
		times[i] = time.Unix(cmp.Or(r.At, now).Unix(), 0).UTC()
		err := cmp.Or(named("question", r.Question, m.options.Limits.RequestBytes), Script{Content: r.Content}.Validate())
		switch {
		case r.Cancelled && r.ErrorCode != "":
			err = errors.New(`"cancelled" does not go with "errorCode"`)
		case (r.Cancelled || r.ErrorCode != "") && (r.Content != "" || r.Blocks != nil):
			err = errors.New(`a failed or cancelled run stores no "content" or "blocks"`)
		case i > 0 && times[i].Before(times[i-1]):
			err = errors.New(`"at" is before that of the run before it`)
		}
		if err != nil {
			return nil, fmt.Errorf("run %d: %w", i+1, err)
		}
	}
	return times, nil
}

func (m *module) addPast(past PastConversation) (added AddedConversation, err error) {
	who, err := m.identify(cmp.Or(past.Token, ClientToken)).actAs(past.Login)
	if err != nil {
		return added, err
	}
	if !selects(past.Login, who.login) {
		return added, fmt.Errorf("the token is not that of account %d", past.Login)
	}
	times, err := m.pastTimes(past.Runs)
	if err != nil {
		return added, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	c := call{module: m, owner: who}
	created, err := c.createConversation(aichat.CreateConversationParams{Title: past.Title, AgentID: past.AgentID})
	if err != nil {
		return added, err
	}
	conv, agent := m.conversations.get(created.ID), m.agents.get(created.AgentID)
	m.unshelve(conv)
	conv.Archived = past.Archived
	m.changed(conv)

	added = AddedConversation{ID: conv.ID, RunIDs: []string{}}
	for i, p := range past.Runs {
		r, err := m.addRun(conv, agent, m.newID("req_"), p.Question)
		if err != nil {
			m.removeConversation(conv)
			return AddedConversation{}, err
		}
		state := aichat.RunCompleted
		switch {
		case p.Cancelled:
			state = aichat.RunCancelled
		case p.ErrorCode != "":
			state = aichat.RunFailed
		default:
			if r.answer = (Script{Content: p.Content, Blocks: p.Blocks}).answer(); r.answer == nil {
				r.answer = m.assistant.Answer(assistant.Question{Text: p.Question, Login: who.login, Tools: agent.Tools})
			}
			r.typed.Store(int64(len(r.answer.Deltas)))
		}
		r.CreatedAt, r.startedAt = times[i], times[i]
		m.storeOutcome(r, state, p.ErrorCode, times[i])
		conv.CreatedAt, conv.UpdatedAt = times[0], times[i]
		m.backdated = true
		added.RunIDs = append(added.RunIDs, r.ID)
	}
	return added, nil
}

package mockserver

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/mockserver/internal/module"
	"github.com/aichat/aichat/mockserver/internal/rule"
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
func (s *Server) AddConversation(past PastConversation) (added AddedConversation, err error) {
	g := s.current.Load()
	who, err := g.Identify(cmp.Or(past.Token, ClientToken)).ActAs(past.Login)
	if err != nil {
		return added, wrap(err)
	}
	if !rule.Selects(past.Login, who.Login) {
		return added, fmt.Errorf("mockserver: the token is not that of account %d", past.Login)
	}
	runs, now := make([]module.PastRun, len(past.Runs)), g.Now()
	for i, r := range past.Runs {
		runs[i], err = r.prepare(now)
		if i > 0 && runs[i].At.Before(runs[i-1].At) {
			err = errors.New(`"at" is earlier than that of the run before it`)
		}
		if err != nil {
			return added, fmt.Errorf("mockserver: run %d: %w", i+1, err)
		}
	}
	added.ID, added.RunIDs, err = g.AddPast(who, aichat.CreateConversationParams{Title: past.Title, AgentID: past.AgentID}, past.Archived, runs)
	return added, wrap(err)
}

func (r PastRun) prepare(now time.Time) (module.PastRun, error) {
	script := Script{Content: r.Content, Blocks: r.Blocks}
	run := module.PastRun{
		Question: r.Question, State: aichat.RunCompleted, ErrorCode: r.ErrorCode, Answer: script.answer(),
		At: time.Unix(cmp.Or(r.At, now).Unix(), 0).UTC(),
	}
	switch {
	case strings.TrimSpace(r.Question) == "":
		return run, errors.New(`field "question" is empty`)
	case r.Cancelled && r.ErrorCode != "":
		return run, errors.New(`"cancelled" does not go with "errorCode"`)
	case (r.Cancelled || r.ErrorCode != "") && run.Answer != nil:
		return run, errors.New(`a failed or cancelled run stores no "content" or "blocks"`)
	case r.Cancelled:
		run.State = aichat.RunCancelled
	case r.ErrorCode != "":
		run.State = aichat.RunFailed
	}
	return run, script.Validate()
}

var sampleQuestions = []string{"What is my balance?", "Show my open positions", "How did I trade this month?", "What is a margin call?"}

// FillHistory gives a token's owner conversations with the same number of answered
// questions each, and returns them oldest first. The questions are a minute apart
// and end now. One call adds at most 100,000 conversations and 100,000 runs.
func (s *Server) FillHistory(token string, conversations, runsEach int) ([]AddedConversation, error) {
	if conversations < 1 || conversations > module.MaxSeeded || runsEach < 0 || runsEach > module.MaxSeeded/conversations {
		return nil, fmt.Errorf("mockserver: want from 1 to %d conversations, and at most as many runs in all", module.MaxSeeded)
	}
	at := s.current.Load().Now().Add(-time.Duration(conversations*runsEach) * time.Minute)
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

package module

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/shopspring/decimal"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver/internal/assistant"
	"github.com/aichat/aichat/mockserver/internal/rule"
)

// A run is a question, the work on it, and its answer.
type run struct {
	aichat.RunDetails // without its blocks and tool calls, which are in answer
	conversation      *conversation
	position          int // among its conversation's runs, those evicted included
	charge            charge

	requestID, question    string
	questionID, feedbackID string

	startedAt  time.Time
	answer     *assistant.Answer // nil until it starts
	deltasSent atomic.Int64      // how many of the answer's deltas have been sent
	runner     *Runner           // nil once its last event is sent
}

type questionKey struct {
	conversation *conversation
	requestID    string
}

type runRef struct {
	ID string `json:"runId"`
}

// sendMessage queues a run. A repeated requestId gets the first run back, and not
// the refusal for a busy conversation, even if that run is still going.
func (c *call) sendMessage(p aichat.SendMessageParams) (none aichat.Receipt, err error) {
	conv, err := c.findOwnConversation(p.ConversationID)
	if err := cmp.Or(err, checkSize("requestId", p.RequestID, maxNameBytes)); err != nil {
		return none, err
	}
	if r := c.questions[questionKey{conv, p.RequestID}]; r != nil {
		c.repeated = true
		return aichat.Receipt{RunID: r.ID, MessageID: r.questionID, State: r.State, Idempotent: true}, nil
	}
	agent := c.agents.get(conv.AgentID)
	switch {
	case conv.active != nil:
		return none, Refuse(http.StatusConflict, "This conversation already has a running request")
	case agent == nil || !c.mayUse(agent):
		return none, invalidState("the conversation's agent is no longer available")
	case c.waiting.len() >= c.config.QueuedRuns:
		return none, errNoRoom
	}
	r, err := c.addRun(conv, agent, p.RequestID, p.Content)
	if err != nil {
		return none, err
	}
	c.runner = &Runner{
		module: c.Module, run: r, admitted: make(chan struct{}), paused: rule.NewSignal(),
		token: c.token, tools: agent.Tools, script: c.scriptFor(c.token, conv.ID, p.Content),
	}
	c.runner.ctx, c.runner.cancel = context.WithCancel(c.Ctx)
	r.runner = c.runner
	c.waiting.put(r.ID, r)
	c.admit()
	c.sending++
	c.runsStarted++
	return aichat.Receipt{RunID: r.ID, MessageID: r.questionID, State: r.State}, nil
}

// addRun stores a question, as the conversation's active run.
func (m *Module) addRun(conv *conversation, agent *aichat.Agent, requestID, question string) (*run, error) {
	r := &run{conversation: conv, requestID: requestID, question: question}
	if r.size()+conv.charge.size > m.history.limit {
		return nil, TooLarge(m.history.limit)
	}
	m.history.pin(&conv.charge, conv.charge.size)
	if !m.history.makeRoom(r.size()) {
		m.history.touch(&conv.charge, conv.charge.size)
		return nil, errNoRoom
	}
	m.history.pin(&r.charge, r.size())

	r.questionID = m.newID("msg_")
	r.Login, r.AgentID, r.ModelID = conv.owner.Login, agent.ID, agent.ModelID
	r.Run = aichat.Run{
		ID:             m.newID("run_"),
		ConversationID: conv.ID,
		State:          aichat.RunQueued,
		Usage:          aichat.RunUsage{Cost: decimal.NewNullDecimal(decimal.Zero)},
		CreatedAt:      m.Now(),
	}
	if n := len(conv.runs); n > 0 {
		r.position = conv.runs[n-1].position + 1
	}
	conv.runs, conv.active = append(conv.runs, r), r
	m.markChanged(conv)
	m.runs.put(r.ID, r)
	m.questions[questionKey{conv, requestID}] = r
	m.messages[r.questionID] = r
	return r, nil
}

// noScript leaves the answer to the model.
var noScript = &Script{HoldAfter: -1}

func (m *Module) scriptFor(token, conversationID, question string) *Script {
	if m.Scripts.Empty() {
		return noScript
	}
	question = strings.ToLower(question)
	taken := m.Scripts.Take(1, func(s *Script) bool {
		return rule.Selects(s.Token, token) && rule.Selects(s.ConversationID, conversationID) && strings.Contains(question, s.Match)
	})
	if len(taken) == 0 {
		return noScript
	}
	return taken[0].Value
}

func (r *run) size() int {
	size := recordBytes + len(r.question) + len(r.requestID)
	if r.answer != nil {
		size += len(r.answer.Text) + len(r.answer.Blocks)
	}
	if r.feedbackID != "" {
		size += recordBytes + maxNameBytes
	}
	return size
}

// admit gives the free slots to the runs that have waited longest.
func (m *Module) admit() {
	for m.admitted < m.config.Slots && m.waiting.len() > 0 {
		r := m.waiting.oldest()
		m.waiting.remove(r.ID)
		m.admitted++
		close(r.runner.admitted)
	}
}

// begin marks a run as running. It reports false if the run was cancelled first.
func (m *Module) begin(r *run, answer *assistant.Answer) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if r.State.Finished() {
		return false
	}
	r.State, r.answer, r.startedAt = aichat.RunRunning, answer, m.Now()
	return true
}

// finishGenerating ends a run in the given state, unless it was cancelled first, and
// returns the run as it was stored.
func (m *Module) finishGenerating(r *run, state aichat.RunState, errorCode string) aichat.Run {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.finish(r, state, errorCode)
	m.history.makeRoom(0)
	return r.Run
}

// finish ends a run and frees its slot, unless it has ended already.
func (m *Module) finish(r *run, state aichat.RunState, errorCode string) {
	if r.State.Finished() {
		return
	}
	r.runner.cancel()
	if m.waiting.get(r.ID) != nil {
		m.waiting.remove(r.ID)
	} else {
		m.admitted--
		m.admit()
	}
	m.storeOutcome(r, state, errorCode, m.Now())
}

// storeOutcome frees the conversation, and bills what the run used. Only a
// completed run stores an answer.
func (m *Module) storeOutcome(r *run, state aichat.RunState, errorCode string, at time.Time) {
	r.State, r.ErrorCode, r.FinishedAt = state, errorCode, at
	if state == aichat.RunCompleted {
		r.Content, r.AnswerMessageID = r.answer.Text, m.newID("msg_")
		m.messages[r.AnswerMessageID] = r
	}
	m.bill(r)

	conv := r.conversation
	conv.active = nil
	r.charge.evict = func() { m.removeOldestRun(conv) }
	m.history.touch(&r.charge, r.size())
	m.markChanged(conv)
}

// eventsSent notes that a run's last event has been sent.
func (m *Module) eventsSent(r *run) {
	m.mu.Lock()
	defer m.mu.Unlock()
	r.runner.paused.Fire()
	r.runner = nil
	m.sending--
	if m.sending == 0 && m.idle != nil {
		m.idle.Fire()
		m.idle = nil
	}
}

func (m *Module) removeOldestRun(conv *conversation) {
	r := conv.runs[0]
	conv.runs[0], conv.runs = nil, conv.runs[1:]
	m.runs.remove(r.ID)
	m.feedback.remove(r.feedbackID)
	delete(m.questions, questionKey{conv, r.requestID})
	delete(m.messages, r.questionID)
	delete(m.messages, r.AnswerMessageID)
	m.history.release(&r.charge)
}

func (c *call) findOwnRun(id string) (*run, error) {
	r, err := c.runs.find("run", id)
	if err == nil && r.conversation.owner != c.owner {
		return nil, errNotYours
	}
	return r, err
}

func (c *call) getRun(p runRef) (runReply, error) {
	r, err := c.findOwnRun(p.ID)
	if err != nil {
		return runReply{}, err
	}
	return r.reply(c.Dialect.Load()), nil
}

// cancelRun leaves a finished run as it is.
func (c *call) cancelRun(p runRef) (aichat.RunStatus, error) {
	r, err := c.findOwnRun(p.ID)
	if err != nil {
		return aichat.RunStatus{}, err
	}
	c.finish(r, aichat.RunCancelled, "")
	return aichat.RunStatus{RunID: r.ID, State: r.State}, nil
}

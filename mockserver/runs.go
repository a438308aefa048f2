package mockserver

import (
	"cmp"
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/shopspring/decimal"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver/internal/assistant"
)

// A run is a question, the work on it, and its answer.
type run struct {
	aichat.RunSummary
	conversation *conversation
	position     int // among its conversation's runs, those forgotten included
	charge       charge

	requestID, question  string
	questionID, answerID string
	feedbackID           string

	startedAt time.Time
	answer    *assistant.Answer // nil until it starts
	typed     atomic.Int64      // how many of the answer's deltas are out
	progress  *progress         // nil once its last event is sent
}

// progress is what a run needs only while it is played.
type progress struct {
	ctx      context.Context // ends when the run is finished
	cancel   context.CancelFunc
	admitted chan struct{} // closed when it has a slot
	settled  *signal       // it is held, or its last event is sent
	token    string
	tools    []string
	script   *script
}

type questionKey struct {
	conversation *conversation
	requestID    string
}

type runRef struct {
	ID string `json:"runId"`
}

// sendMessage queues a run. A repeated requestId gets the first run back, even
// while that keeps the conversation busy.
func (c *call) sendMessage(p aichat.SendMessageParams) (none aichat.Receipt, err error) {
	conv, err := c.ownConversation(p.ConversationID)
	if err = cmp.Or(err, within("requestId", p.RequestID, maxNameBytes)); err != nil {
		return none, err
	}
	if r := c.questions[questionKey{conv, p.RequestID}]; r != nil {
		c.repeated = true
		return aichat.Receipt{RunID: r.ID, MessageID: r.questionID, State: r.State, Idempotent: true}, nil
	}
	agent := c.agents.get(conv.AgentID)
	switch {
	case conv.active != nil:
		return none, refuse(http.StatusConflict, "This conversation already has a running request")
	case agent == nil || !c.mayUse(agent):
		return none, invalidState("the conversation's agent is no longer available")
	case c.waiting.len() >= c.options.Limits.QueuedRuns:
		return none, errNoRoom
	}
	r, err := c.addRun(conv, agent, p.RequestID, p.Content)
	if err != nil {
		return none, err
	}
	r.progress = &progress{
		admitted: make(chan struct{}), settled: newSignal(),
		token: c.token, tools: agent.Tools, script: c.scriptFor(c.token, conv.ID, p.Content),
	}
	r.progress.ctx, r.progress.cancel = context.WithCancel(c.ctx)
	c.waiting.put(r.ID, r)
	c.admit()
	c.started = r
	c.playing++
	c.runsStarted++
	return aichat.Receipt{RunID: r.ID, MessageID: r.questionID, State: r.State}, nil
}

// addRun stores a question, as the conversation's active run.
func (m *module) addRun(conv *conversation, agent *aichat.Agent, requestID, question string) (*run, error) {
	r := &run{conversation: conv, requestID: requestID, question: question}
	if r.size()+conv.charge.size > m.history.limit {
		return nil, tooLarge(m.history.limit)
	}
	m.history.hold(&conv.charge, conv.charge.size)
	if !m.history.makeRoom(r.size()) {
		m.history.touch(&conv.charge, conv.charge.size)
		return nil, errNoRoom
	}
	m.history.hold(&r.charge, r.size())

	r.questionID = m.newID("msg_")
	r.RunSummary = aichat.RunSummary{
		ID: m.newID("run_"), ConversationID: conv.ID, Login: conv.owner.login, AgentID: agent.ID, ModelID: agent.ModelID,
		State: aichat.RunQueued, Usage: aichat.RunUsage{Cost: decimal.NewNullDecimal(decimal.Zero)}, CreatedAt: m.now(),
	}
	if n := len(conv.runs); n > 0 {
		r.position = conv.runs[n-1].position + 1
	}
	conv.runs, conv.active = append(conv.runs, r), r
	m.changed(conv)
	m.runs.put(r.ID, r)
	m.questions[questionKey{conv, requestID}] = r
	m.messages[r.questionID] = r
	return r, nil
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
func (m *module) admit() {
	for m.admitted < m.options.Limits.Slots && m.waiting.len() > 0 {
		r := m.waiting.oldest()
		m.waiting.remove(r.ID)
		m.admitted++
		close(r.progress.admitted)
	}
}

// begin reports false if the run was cancelled first.
func (m *module) begin(r *run, answer *assistant.Answer) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if r.State.Finished() {
		return false
	}
	r.State, r.answer, r.startedAt = aichat.RunRunning, answer, m.now()
	return true
}

// conclude ends a run as its player would have it, unless it has ended already,
// and returns how it did end.
func (m *module) conclude(r *run, state aichat.RunState, errorCode string) aichat.RunSummary {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.finish(r, state, errorCode)
	outcome := r.RunSummary
	m.history.makeRoom(0)
	return outcome
}

// finish ends a run and frees its slot, unless it has ended already.
func (m *module) finish(r *run, state aichat.RunState, errorCode string) {
	if r.State.Finished() {
		return
	}
	r.progress.cancel()
	if m.waiting.get(r.ID) != nil {
		m.waiting.remove(r.ID)
	} else {
		m.admitted--
		m.admit()
	}
	m.storeOutcome(r, state, errorCode, m.now())
}

// storeOutcome frees the conversation, and bills what the run used. Only a
// completed run stores an answer.
func (m *module) storeOutcome(r *run, state aichat.RunState, errorCode string, at time.Time) {
	r.State, r.ErrorCode, r.FinishedAt = state, errorCode, at
	if state == aichat.RunCompleted {
		r.answerID = m.newID("msg_")
		m.messages[r.answerID] = r
	}
	m.bill(r)

	conv := r.conversation
	conv.active = nil
	r.charge.forget = func() { m.removeOldestRun(conv) }
	m.history.touch(&r.charge, r.size())
	m.changed(conv)
}

// retire notes that a run's last event has been sent.
func (m *module) retire(r *run) {
	m.mu.Lock()
	defer m.mu.Unlock()
	r.progress.settled.fire()
	r.progress = nil
	if m.playing--; m.playing == 0 && m.idle != nil {
		m.idle.fire()
		m.idle = nil
	}
}

func (m *module) removeOldestRun(conv *conversation) {
	r := conv.runs[0]
	conv.runs[0], conv.runs = nil, conv.runs[1:]
	m.runs.remove(r.ID)
	m.feedback.remove(r.feedbackID)
	delete(m.questions, questionKey{conv, r.requestID})
	delete(m.messages, r.questionID)
	delete(m.messages, r.answerID)
	m.history.refund(&r.charge)
}

func (c *call) ownRun(id string) (*run, error) {
	r, err := c.runs.find("run", id)
	if err == nil && r.conversation.owner != c.owner {
		return nil, errNotYours
	}
	return r, err
}

func (c *call) getRun(p runRef) (runView, error) {
	r, err := c.ownRun(p.ID)
	if err != nil {
		return runView{}, err
	}
	return r.view(c.dialect()), nil
}

// cancelRun leaves a finished run as it is.
func (c *call) cancelRun(p runRef) (aichat.RunStatus, error) {
	r, err := c.ownRun(p.ID)
	if err != nil {
		return aichat.RunStatus{}, err
	}
	c.finish(r, aichat.RunCancelled, "")
	return aichat.RunStatus{RunID: r.ID, State: r.State}, nil
}

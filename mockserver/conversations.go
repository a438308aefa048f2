package mockserver

import (
	"net/http"
	"slices"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver/internal/query"
)

type conversation struct {
	aichat.Conversation
	owner  owner
	runs   []*run // oldest first; each has a question, and may have an answer
	active *run
	charge charge
}

// A shelf is one list of conversations, kept in order of last change.
type shelf struct {
	owner    owner
	archived bool
}

type conversationRef struct {
	ID string `json:"conversationId"`
}

var (
	errNotYours    = refuse(http.StatusForbidden, "it belongs to another session")
	errNoRoom      = refuse(http.StatusTooManyRequests, "too many questions are waiting for an answer")
	errForManagers = refuse(http.StatusForbidden, "the agent is for managers")
)

func (c *call) ownConversation(id string) (*conversation, error) {
	conv, err := c.conversations.find("conversation", id)
	if err == nil && conv.owner != c.owner {
		return nil, errNotYours
	}
	return conv, err
}

// changed puts a conversation at the top of its list.
func (m *module) changed(conv *conversation) {
	conv.UpdatedAt = m.now()
	key := shelf{conv.owner, conv.Archived}
	if m.shelves[key] == nil {
		m.shelves[key] = new(table[conversation])
	}
	m.shelves[key].put(conv.ID, conv)
	if size := recordBytes + len(conv.Title); conv.active != nil {
		m.history.hold(&conv.charge, size)
	} else {
		m.history.touch(&conv.charge, size)
	}
}

func (m *module) unshelve(conv *conversation) {
	m.shelves[shelf{conv.owner, conv.Archived}].remove(conv.ID)
}

// removeConversation cancels its run and takes its runs and votes with it.
// What they cost stays in the usage.
func (m *module) removeConversation(conv *conversation) {
	if conv.active != nil {
		m.finish(conv.active, aichat.RunCancelled, "")
	}
	for len(conv.runs) > 0 {
		m.removeOldestRun(conv)
	}
	m.unshelve(conv)
	m.conversations.remove(conv.ID)
	m.history.refund(&conv.charge)
}

// createConversation gives it the oldest agent for the session's audience,
// unless another is named.
func (c *call) createConversation(p aichat.CreateConversationParams) (none aichat.Conversation, err error) {
	if err := within("title", p.Title, maxNameBytes); err != nil {
		return none, err
	}
	agent, err := c.agentFor(p.AgentID)
	if err != nil {
		return none, err
	}
	if !c.history.makeRoom(recordBytes + len(p.Title)) {
		return none, errNoRoom
	}
	conv := &conversation{owner: c.owner}
	conv.Conversation = aichat.Conversation{ID: c.newID("cnv_"), Title: p.Title, AgentID: agent.ID, CreatedAt: c.now()}
	m := c.module
	conv.charge.forget = func() { m.removeConversation(conv) }
	c.conversations.put(conv.ID, conv)
	c.changed(conv)
	return conv.Conversation, nil
}

// listConversations lists the archived ones or the others, last changed first.
func (c *call) listConversations(p aichat.ListConversationsParams) (result page[aichat.Conversation], err error) {
	shelved := c.shelves[shelf{c.owner, p.Archived != nil && *p.Archived}]
	if err := query.CheckPage(p.Limit, p.Offset); err != nil || shelved == nil {
		return result, err
	}
	result.count = shelved.len()
	newestFirst := shelved.newestFirst()
	if c.backdated {
		newestFirst = slices.Values(slices.SortedStableFunc(newestFirst, func(a, b *conversation) int { return b.UpdatedAt.Compare(a.UpdatedAt) }))
	}
	for conv := range newestFirst {
		if p.Offset > 0 {
			p.Offset--
		} else if result.rows = append(result.rows, conv.Conversation); len(result.rows) == p.Limit {
			break
		}
	}
	return result, nil
}

// getConversation returns the newest messages before the given one, oldest first.
func (c *call) getConversation(p aichat.GetConversationParams) (h history, err error) {
	if err := query.CheckPage(p.Limit, 0); err != nil {
		return h, err
	}
	conv, err := c.ownConversation(p.ConversationID)
	if err != nil {
		return h, err
	}
	runs := conv.runs
	var newestFirst []message
	if p.BeforeMessageID != "" {
		r := c.messages[p.BeforeMessageID]
		if r == nil || r.conversation != conv {
			return h, notFound("message", p.BeforeMessageID)
		}
		if runs = runs[:r.position-runs[0].position]; p.BeforeMessageID == r.answerID {
			newestFirst = r.messages()[:1]
		}
	}
	for i := len(runs) - 1; i >= 0 && len(newestFirst) <= p.Limit; i-- {
		pair := runs[i].messages()
		slices.Reverse(pair)
		newestFirst = append(newestFirst, pair...)
	}
	h = history{conversation: conv.Conversation, messages: newestFirst[:min(len(newestFirst), p.Limit)], hasMore: len(newestFirst) > p.Limit}
	slices.Reverse(h.messages)
	if conv.active != nil {
		h.active = new(conv.active.view(c.dialect()))
	}
	return h, nil
}

func (c *call) updateConversation(p aichat.UpdateConversationParams) (none aichat.Conversation, err error) {
	conv, err := c.ownConversation(p.ConversationID)
	if err != nil {
		return none, err
	}
	updated := conv.Conversation
	set(&updated.Title, p.Title)
	set(&updated.Archived, p.Archived)
	if err := within("title", updated.Title, maxNameBytes); err != nil {
		return none, err
	}
	c.unshelve(conv)
	conv.Title, conv.Archived = updated.Title, updated.Archived
	c.changed(conv)
	return conv.Conversation, nil
}

func (c *call) deleteConversation(p conversationRef) (acknowledged, error) {
	conv, err := c.ownConversation(p.ID)
	if err == nil {
		c.removeConversation(conv)
	}
	return acknowledged{}, err
}

// conversationOf returns the conversation that a request is about, if any.
func (m *module) conversationOf(data []byte) string {
	runID, messageID := textMember(data, "runId"), textMember(data, "messageId")
	if runID == "" && messageID == "" {
		return textMember(data, "conversationId")
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range [...]*run{m.runs.get(runID), m.messages[messageID]} {
		if r != nil {
			return r.ConversationID
		}
	}
	return ""
}

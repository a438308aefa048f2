package module

import (
	"net/http"
	"slices"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/jsonread"
	"github.com/aichat/aichat/mockserver/internal/query"
)

type conversation struct {
	aichat.Conversation
	owner  Owner
	runs   []*run // oldest first; each has a question, and may have an answer
	active *run
	charge charge
}

// A listKey names one list of conversations.
type listKey struct {
	owner    Owner
	archived bool
}

type conversationRef struct {
	ID string `json:"conversationId"`
}

var (
	errNotYours    = Refuse(http.StatusForbidden, "it belongs to another session")
	errNoRoom      = Refuse(http.StatusTooManyRequests, "too many questions are waiting for an answer")
	errForManagers = Refuse(http.StatusForbidden, "the agent is for managers")
)

func (c *call) findOwnConversation(id string) (*conversation, error) {
	conv, err := c.conversations.find("conversation", id)
	if err == nil && conv.owner != c.owner {
		return nil, errNotYours
	}
	return conv, err
}

// markChanged puts a conversation at the top of its list.
func (m *Module) markChanged(conv *conversation) {
	conv.UpdatedAt = m.Now()
	key := listKey{conv.owner, conv.Archived}
	if m.conversationLists[key] == nil {
		m.conversationLists[key] = new(table[conversation])
	}
	m.conversationLists[key].put(conv.ID, conv)
	size := recordBytes + len(conv.Title)
	if conv.active != nil {
		m.history.pin(&conv.charge, size)
	} else {
		m.history.touch(&conv.charge, size)
	}
}

func (m *Module) removeFromList(conv *conversation) {
	m.conversationLists[listKey{conv.owner, conv.Archived}].remove(conv.ID)
}

// removeConversation cancels the active run, and removes all runs and votes too.
// What they cost stays in the usage.
func (m *Module) removeConversation(conv *conversation) {
	if conv.active != nil {
		m.finish(conv.active, aichat.RunCancelled, "")
	}
	for len(conv.runs) > 0 {
		m.removeOldestRun(conv)
	}
	m.removeFromList(conv)
	m.conversations.remove(conv.ID)
	m.history.release(&conv.charge)
}

// createConversation uses the oldest agent for the session's audience, unless
// the request names another.
func (c *call) createConversation(p aichat.CreateConversationParams) (none aichat.Conversation, err error) {
	if err := checkSize("title", p.Title, maxNameBytes); err != nil {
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
	conv.Conversation = aichat.Conversation{ID: c.newID("cnv_"), Title: p.Title, AgentID: agent.ID, CreatedAt: c.Now()}
	m := c.Module
	conv.charge.evict = func() { m.removeConversation(conv) }
	c.conversations.put(conv.ID, conv)
	c.markChanged(conv)
	return conv.Conversation, nil
}

// listConversations lists the archived ones or the others, last changed first.
func (c *call) listConversations(p aichat.ListConversationsParams) (result aichat.Page[aichat.Conversation], err error) {
	list := c.conversationLists[listKey{c.owner, p.Archived != nil && *p.Archived}]
	if err := query.CheckPage(p.Limit, p.Offset); err != nil || list == nil {
		return result, err
	}
	result.Count = list.len()
	newestFirst := list.newestFirst()
	if c.backdated {
		newestFirst = slices.Values(slices.SortedStableFunc(newestFirst, func(a, b *conversation) int { return b.UpdatedAt.Compare(a.UpdatedAt) }))
	}
	for conv := range newestFirst {
		switch {
		case len(result.Rows) == p.Limit:
			return result, nil
		case p.Offset > 0:
			p.Offset--
		default:
			result.Rows = append(result.Rows, conv.Conversation)
		}
	}
	return result, nil
}

// getConversation returns the newest messages before the given one, oldest first.
func (c *call) getConversation(p aichat.GetConversationParams) (h historyReply, err error) {
	if err := query.CheckPage(p.Limit, 0); err != nil {
		return h, err
	}
	conv, err := c.findOwnConversation(p.ConversationID)
	if err != nil {
		return h, err
	}
	runs := conv.runs
	newestFirst := make([]messageReply, 0, min(2*len(runs), p.Limit+2))
	if p.BeforeMessageID != "" {
		r := c.messages[p.BeforeMessageID]
		if r == nil || r.conversation != conv {
			return h, notFound("message", p.BeforeMessageID)
		}
		runs = runs[:r.position-runs[0].position]
		if p.BeforeMessageID == r.AnswerMessageID {
			newestFirst = r.appendMessages(newestFirst)[1:]
		}
	}
	for i := len(runs) - 1; i >= 0 && len(newestFirst) <= p.Limit; i-- {
		newestFirst = runs[i].appendMessages(newestFirst)
	}
	h.Conversation, h.HasMore = conv.Conversation, len(newestFirst) > p.Limit
	h.Messages = newestFirst[:min(len(newestFirst), p.Limit)]
	slices.Reverse(h.Messages)
	if conv.active != nil {
		h.ActiveRun = new(conv.active.reply(c.Dialect.Load()))
	}
	return h, nil
}

func (c *call) updateConversation(p aichat.UpdateConversationParams) (none aichat.Conversation, err error) {
	conv, err := c.findOwnConversation(p.ConversationID)
	if err == nil && p.Title != nil {
		err = checkSize("title", *p.Title, maxNameBytes)
	}
	if err != nil {
		return none, err
	}
	c.removeFromList(conv)
	setIfSent(&conv.Title, p.Title)
	setIfSent(&conv.Archived, p.Archived)
	c.markChanged(conv)
	return conv.Conversation, nil
}

func (c *call) deleteConversation(p conversationRef) (okReply, error) {
	conv, err := c.findOwnConversation(p.ID)
	if err == nil {
		c.removeConversation(conv)
	}
	return replyOK, err
}

// ConversationOf returns the conversation that a request is about, if any.
func (m *Module) ConversationOf(data []byte) string {
	runID, messageID := jsonread.Unquote(jsonread.Member(data, "runId")), jsonread.Unquote(jsonread.Member(data, "messageId"))
	if runID == "" && messageID == "" {
		return jsonread.Unquote(jsonread.Member(data, "conversationId"))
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

package web

import (
	"math"
	"net/http"
	"time"

	"github.com/aichat/aichat"
)

// maxPageSize bounds the "limit" of a list or a page of history.
const maxPageSize = 200

// A conversation is an [aichat.Conversation] as the browser gets it.
type conversation struct {
	ID        string    `json:"id"`
	Title     string    `json:"title"`
	AgentID   string    `json:"agentId"`
	Archived  bool      `json:"archived"`
	CreatedAt time.Time `json:"createdAt,omitzero"`
	UpdatedAt time.Time `json:"updatedAt,omitzero"`
}

func newConversation(c *aichat.Conversation) conversation {
	title, _ := splitTitle(c.Title)
	return conversation{c.ID, title, c.AgentID, c.Archived, c.CreatedAt.UTC(), c.UpdatedAt.UTC()}
}

func (r *request) listConversations() error {
	limit, err := r.queryInt("limit", 50, 1, maxPageSize)
	if err != nil {
		return err
	}
	offset, err := r.queryInt("offset", 0, 0, math.MaxInt32)
	if err != nil {
		return err
	}
	archived := r.URL.Query().Get("archived")
	if archived != "" && archived != "true" && archived != "false" {
		return badRequest(`"archived" must be true or false.`)
	}
	// The extra row shows whether there are more.
	page, err := r.chat.ListConversations(r.Context(), aichat.ListConversationsParams{Limit: limit + 1, Offset: offset, Archived: new(archived == "true")})
	if err != nil {
		return err
	}
	var reply struct {
		Conversations []conversation `json:"conversations"`
		HasMore       bool           `json:"hasMore"`
	}
	for _, row := range page.Rows[:min(len(page.Rows), limit)] {
		reply.Conversations = append(reply.Conversations, newConversation(&row))
	}
	reply.HasMore = len(page.Rows) > limit || page.Count > offset+len(page.Rows)
	return writeJSON(r, http.StatusOK, reply)
}

func (r *request) createConversation() error {
	var params aichat.CreateConversationParams
	if err := readJSON(r, &params); err != nil {
		return err
	}
	created, err := r.chat.CreateConversation(r.Context(), params)
	if err != nil {
		return err
	}
	return writeJSON(r, http.StatusCreated, newConversation(created))
}

func (r *request) updateConversation() error {
	var body struct {
		Title    *string `json:"title"`
		Archived *bool   `json:"archived"`
	}
	if err := readJSON(r, &body); err != nil {
		return err
	}
	if body.Title == nil && body.Archived == nil {
		return badRequest(`The body needs "title" or "archived".`)
	}
	page, err := r.history(r.Context(), 1, "")
	if err != nil {
		return err
	}
	if body.Title != nil {
		_, tag := splitTitle(page.Conversation.Title)
		*body.Title += tag
	}
	updated, err := r.chat.UpdateConversation(r.Context(), aichat.UpdateConversationParams{
		ConversationID: page.Conversation.ID, Title: body.Title, Archived: body.Archived,
	})
	if err != nil {
		return err
	}
	return writeJSON(r, http.StatusOK, newConversation(updated))
}

func (r *request) deleteConversation() error {
	page, err := r.history(r.Context(), 1, "")
	if err != nil {
		return err
	}
	if err := r.chat.DeleteConversation(r.Context(), page.Conversation.ID); err != nil {
		return err
	}
	return r.writeNoContent()
}

func (r *request) listAgents() error {
	page, err := r.chat.ListAgents(r.Context())
	if err != nil {
		return err
	}
	type agent struct {
		ID          string `json:"id"`
		Name        string `json:"name"`
		Description string `json:"description"`
	}
	var reply struct {
		Agents []agent `json:"agents"`
	}
	for _, row := range page.Rows {
		reply.Agents = append(reply.Agents, agent{row.ID, row.Name, row.Description})
	}
	return writeJSON(r, http.StatusOK, reply)
}

package backend

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/format"
)

const (
	pageSize      = 50
	maxTitleRunes = 80
)

type conversation struct {
	ID        string    `json:"id"`
	Title     string    `json:"title"`
	UpdatedAt time.Time `json:"updatedAt,omitzero"`
}

type conversationList struct {
	Conversations []conversation `json:"conversations"`
	HasMore       bool           `json:"hasMore"`
}

type message struct {
	ID     string         `json:"id"`
	Role   aichat.Role    `json:"role"`
	Text   string         `json:"text"`
	Blocks []format.Block `json:"blocks"`
}

type history struct {
	Title     string    `json:"title"`
	Messages  []message `json:"messages"`
	HasMore   bool      `json:"hasMore"`
	ActiveRun string    `json:"activeRun,omitzero"`
}

func listConversations(w http.ResponseWriter, r *http.Request, t trader) error {
	offset, err := strconv.Atoi(cmp.Or(r.FormValue("offset"), "0"))
	if err != nil || offset < 0 {
		return errBadRequest
	}
	list := conversationList{Conversations: []conversation{}}
	params := aichat.ListConversationsParams{Offset: offset, Limit: pageSize + 1, Archived: new(false)}
	page, err := t.client.Chat.ListConversations(r.Context(), params)
	if err != nil {
		return err
	}
	for _, c := range page.Rows[:min(len(page.Rows), pageSize)] {
		list.Conversations = append(list.Conversations, conversation{c.ID, c.Title, c.UpdatedAt})
	}
	list.HasMore = len(page.Rows) > pageSize || page.Count > offset+len(list.Conversations)
	return writeJSON(w, http.StatusOK, list)
}

func createConversation(w http.ResponseWriter, r *http.Request, t trader) error {
	var body struct {
		Title string `json:"title"`
	}
	if err := readJSON(w, r, &body); err != nil {
		return err
	}
	title := fmt.Sprintf("%.*s", maxTitleRunes, strings.Join(strings.Fields(body.Title), " "))
	c, err := t.client.Chat.CreateConversation(r.Context(), aichat.CreateConversationParams{Title: title})
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusCreated, conversation{c.ID, c.Title, c.UpdatedAt})
}

// showHistory formats the stored blocks anew each time, so a change of language
// applies to old answers too.
func showHistory(w http.ResponseWriter, r *http.Request, t trader) error {
	stored, err := t.client.Chat.GetConversation(r.Context(), aichat.GetConversationParams{
		ConversationID: r.PathValue("id"), Limit: pageSize, BeforeMessageID: r.FormValue("before"),
	})
	if err != nil {
		return err
	}
	h := history{Title: stored.Conversation.Title, Messages: []message{}, HasMore: stored.HasMore}
	for _, m := range stored.Messages {
		h.Messages = append(h.Messages, message{m.ID, m.Role, m.Content, t.format.View(m.Metadata.Blocks)})
	}
	if stored.ActiveRun != nil {
		h.ActiveRun = stored.ActiveRun.ID
	}
	return writeJSON(w, http.StatusOK, h)
}

func addFeedback(w http.ResponseWriter, r *http.Request, t trader) error {
	var body struct {
		Rating aichat.Rating `json:"rating"`
	}
	if err := readJSON(w, r, &body); err != nil {
		return err
	}
	if body.Rating != aichat.RatingUp && body.Rating != aichat.RatingDown {
		return errBadRequest
	}
	if _, err := t.client.Chat.AddFeedback(r.Context(), aichat.AddFeedbackParams{MessageID: r.PathValue("id"), Rating: body.Rating}); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

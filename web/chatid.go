package web

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/aichat/aichat"
)

// A chat id is either a conversation's id or one that the page made up, as
// useChat does. The handler keeps no state, and a title is all that the module
// lets it store, so a conversation that was created for a made-up id has a tag
// at the end of its title. The browser never sees the tag.

const (
	// maxSearched bounds the search for a tag, among current and again among
	// archived conversations.
	maxSearched = 1000
	// maxTitleRunes bounds a title that is taken from a question.
	maxTitleRunes = 60
	// discardTimeout keeps tidying up from holding back a reply during an outage.
	discardTimeout = 3 * time.Second
)

var tagPattern = regexp.MustCompile(` \[chat [0-9a-f]{16}\]$`)

func tagFor(chatID string) string { return " [chat " + digest(chatID)[:16] + "]" }

// splitTitle separates a stored title from its tag, which may be empty.
func splitTitle(stored string) (title, tag string) {
	tag = tagPattern.FindString(stored)
	return strings.TrimSuffix(stored, tag), tag
}

// digest returns 32 hex digits that depend on every value and on their order.
func digest(values ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", values))
	return hex.EncodeToString(sum[:16])
}

// isUnknownID reports whether the module may have refused a chat id for being made up.
func isUnknownID(err error) bool {
	return errors.Is(err, aichat.ErrNotFound) || errors.Is(err, aichat.ErrInvalidData)
}

// history reads a page of the conversation that the chat id in the request's path
// stands for. The page always has the conversation's own id.
func (r *request) history(ctx context.Context, limit int, before string) (*aichat.History, error) {
	chatID := r.PathValue("id")
	params := aichat.GetConversationParams{ConversationID: chatID, Limit: limit, BeforeMessageID: before}
	page, err := r.chat.GetConversation(ctx, params)
	if isUnknownID(err) {
		if params.ConversationID, err = r.findTagged(ctx, chatID); err != nil {
			return nil, err
		}
		page, err = r.chat.GetConversation(ctx, params)
	}
	if err != nil {
		return nil, err
	}
	page.Conversation.ID = params.ConversationID // the module need not repeat it
	return page, nil
}

// findTagged returns the id of the conversation that was created for a made-up
// chat id, or [aichat.ErrNotFound].
func (r *request) findTagged(ctx context.Context, chatID string) (string, error) {
	tag := tagFor(chatID)
	for _, archived := range []bool{false, true} {
		// One page is one moment's order, which chooseAmong relies on.
		page, err := r.chat.ListConversations(ctx, aichat.ListConversationsParams{Limit: maxSearched, Archived: &archived})
		if err != nil {
			return "", err
		}
		var matches []string
		for _, conversation := range page.Rows {
			if strings.HasSuffix(conversation.Title, tag) {
				matches = append(matches, conversation.ID)
			}
		}
		if len(matches) > 0 {
			return r.chooseAmong(ctx, matches)
		}
	}
	return "", aichat.ErrNotFound
}

// chooseAmong makes copies of a first question that raced, and so created a
// conversation each, agree on one: that which has been used, or else the oldest.
// The module is assumed to list the newest first.
func (r *request) chooseAmong(ctx context.Context, ids []string) (string, error) {
	for _, id := range ids[:len(ids)-1] {
		page, err := r.chat.GetConversation(ctx, aichat.GetConversationParams{ConversationID: id, Limit: 1})
		switch {
		case errors.Is(err, aichat.ErrNotFound): // its creator has chosen another
		case err != nil:
			return "", err
		case len(page.Messages) > 0:
			return id, nil
		}
	}
	return ids[len(ids)-1], nil
}

// findOrCreateTagged returns the conversation for a question under a made-up chat id.
func (r *request) findOrCreateTagged(ctx context.Context, q *question) (string, error) {
	id, err := r.findTagged(ctx, q.chatID)
	if !errors.Is(err, aichat.ErrNotFound) {
		return id, err
	}
	title := fmt.Sprintf("%.*s", maxTitleRunes, strings.Join(strings.Fields(q.text), " "))
	own, err := r.chat.CreateConversation(ctx, aichat.CreateConversationParams{Title: title + tagFor(q.chatID), AgentID: q.agentID})
	if err != nil {
		return "", err
	}
	// A copy of this request may have created one at the same time.
	id, err = r.findTagged(ctx, q.chatID)
	if errors.Is(err, aichat.ErrNotFound) || id == own.ID {
		return own.ID, nil
	}
	r.discardIfEmpty(ctx, own.ID)
	return id, err
}

// discardIfEmpty deletes a conversation that was created for a question which did
// not get into it. If that fails, a repeat of the question uses the conversation.
func (r *request) discardIfEmpty(ctx context.Context, conversationID string) {
	ctx, cancel := context.WithTimeout(ctx, discardTimeout)
	defer cancel()
	page, err := r.chat.GetConversation(ctx, aichat.GetConversationParams{ConversationID: conversationID, Limit: 1})
	if err == nil && len(page.Messages) == 0 && page.ActiveRun == nil {
		err = r.chat.DeleteConversation(ctx, conversationID)
	}
	if err != nil {
		r.handler.options.Logger.WarnContext(ctx, "aichat: an empty conversation may be left", "error", err)
	}
}

package aichat

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/internal/jsonread"
	"github.com/aichat/aichat/internal/paging"
)

// ChatService holds conversations, asks questions and reads their answers. Any
// session may use it, and sees only its own conversations.
type ChatService struct{ client *Client }

var (
	createConversation = declare[CreateConversationParams, Conversation](
		clientCommand("AIChatCreateConversation", "POST ai/chat/conversation", RetryOnce, "Open a new conversation"))
	listConversations = declare[ListConversationsParams, Page[Conversation]](
		clientCommand("AIChatGetConversations", "GET ai/chat/conversations", RetrySafe, "List this session's conversations"))
	getConversation = declare[GetConversationParams, History](
		clientCommand("AIChatGetConversation", "GET ai/chat/conversation", RetrySafe, "Read a page of history, with the run in progress").
			withDocumentedRoute())
	updateConversation = declare[UpdateConversationParams, Conversation](
		clientCommand("AIChatUpdateConversation", "PUT ai/chat/conversation", RetrySafe, "Change a conversation's title, or archive it"))
	deleteConversation = declare[conversationRef, acknowledgement](
		clientCommand("AIChatDeleteConversation", "DELETE ai/chat/conversation", RetryOnce, "Remove a conversation and its messages"))
)

// A Conversation is a thread of questions and answers.
type Conversation struct {
	ID        string    `json:"conversationId" wire:"id"`
	Title     string    `json:"title" wire:"private,sparse"`
	AgentID   string    `json:"agentId" wire:"sparse"`
	Archived  bool      `json:"archived"`
	CreatedAt time.Time `json:"createdAt" wire:"lenient"`
	UpdatedAt time.Time `json:"updatedAt" wire:"lenient"`

	Raw json.RawMessage `json:"-"`
}

// A Message is a question or an answer.
type Message struct {
	ID             string          `json:"messageId" wire:"id"`
	ConversationID string          `json:"conversationId" wire:"lenient"`
	Role           Role            `json:"role" wire:"required"`
	Content        string          `json:"content" wire:"required,empty,private"`
	RunID          string          `json:"runId" wire:"lenient,sparse"`
	CreatedAt      time.Time       `json:"createdAt" wire:"lenient"`
	Metadata       MessageMetadata `json:"metadata" wire:"sparse" grade:"M"`
}

// MessageMetadata is what is stored with a message beside its text.
type MessageMetadata struct {
	Blocks blocks.List `json:"blocks" wire:"private,sparse"`
}

// A Role says who wrote a message.
type Role string

// The roles.
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
)

// History is a page of a conversation's messages.
type History struct {
	Conversation Conversation `json:"conversation" wire:"lenient"`
	Messages     []Message    `json:"messages" wire:"required"`    // oldest first
	HasMore      bool         `json:"hasMore" wire:"default=true"` // older messages may exist; see GetConversation
	ActiveRun    *Run         `json:"activeRun" wire:"sparse"`     // nil unless a question is being answered

	Raw json.RawMessage `json:"-"`
}

// CreateConversationParams is the request of [ChatService.CreateConversation].
type CreateConversationParams struct {
	Title   string `json:"title,omitzero" wire:"private"`
	AgentID string `json:"agentId,omitzero"` // empty means the server's default
}

// ListConversationsParams is the request of [ChatService.ListConversations].
type ListConversationsParams struct {
	Limit    int   `json:"limit"` // 0 means 200
	Offset   int   `json:"offset"`
	Archived *bool `json:"archived,omitzero"` // nil leaves it to the server
}

// GetConversationParams is the request of [ChatService.GetConversation].
type GetConversationParams struct {
	ConversationID  string `json:"conversationId"`
	Limit           int    `json:"limit" grade:"M"`          // 0 means 50
	BeforeMessageID string `json:"beforeMessageId,omitzero"` // empty means the newest page
}

// UpdateConversationParams is the request of [ChatService.UpdateConversation].
// A nil field is left unchanged.
type UpdateConversationParams struct {
	ConversationID string  `json:"conversationId"`
	Title          *string `json:"title,omitzero" wire:"private"`
	Archived       *bool   `json:"archived,omitzero"`
}

type conversationRef struct {
	ID string `json:"conversationId"`
}

// CreateConversation opens a new conversation.
func (s *ChatService) CreateConversation(ctx context.Context, p CreateConversationParams, extra ...Field) (*Conversation, error) {
	return createConversation.call(ctx, s.client, p, extra)
}

// ListConversations returns a page of this session's conversations.
func (s *ChatService) ListConversations(ctx context.Context, p ListConversationsParams, extra ...Field) (*Page[Conversation], error) {
	p.Limit = cmp.Or(p.Limit, defaultPageSize)
	return listConversations.call(ctx, s.client, p, extra)
}

// AllConversations iterates over every page of [ChatService.ListConversations], as [Page] describes.
func (s *ChatService) AllConversations(ctx context.Context, p ListConversationsParams, extra ...Field) iter.Seq2[Conversation, error] {
	return allPages(listConversations.Name, p.Offset, p.Limit, func(c Conversation) string { return c.ID },
		func(offset, limit int) (*Page[Conversation], error) {
			return s.ListConversations(ctx, ListConversationsParams{limit, offset, p.Archived}, extra...)
		})
}

// GetConversation returns a page of messages, with the run in progress. If the
// server does not say whether there are older messages, HasMore is true for any
// page that is not empty.
func (s *ChatService) GetConversation(ctx context.Context, p GetConversationParams, extra ...Field) (*History, error) {
	p.Limit = cmp.Or(p.Limit, defaultHistorySize)
	page, err := getConversation.call(ctx, s.client, p, extra)
	if err == nil && len(page.Messages) == 0 && jsonread.Member(page.Raw, "hasMore") == nil {
		page.HasMore = false // without the flag, only an empty page shows the start
	}
	return page, err
}

// AllMessages iterates over a conversation's messages, newest first. It fetches
// p.Limit messages at a time, and only as many pages as the loop reads.
func (s *ChatService) AllMessages(ctx context.Context, p GetConversationParams, extra ...Field) iter.Seq2[Message, error] {
	return paging.All(func(m Message) string { return m.ID }, func() paging.Pager[Message] {
		next, cursors := p, map[string]bool{p.BeforeMessageID: true}
		return func() ([]Message, bool, error) {
			page, err := s.GetConversation(ctx, next, extra...)
			if err != nil {
				return nil, false, err
			}
			if len(page.Messages) > 0 {
				next.BeforeMessageID = page.Messages[0].ID
			}
			if page.HasMore && cursors[next.BeforeMessageID] {
				return nil, false, unexpected(&getConversation.Command, 0, errors.New(`the server ignores "beforeMessageId"`))
			}
			cursors[next.BeforeMessageID] = true
			slices.Reverse(page.Messages)
			return page.Messages, page.HasMore, nil
		}
	})
}

// UpdateConversation changes a conversation's title, or archives it.
func (s *ChatService) UpdateConversation(ctx context.Context, p UpdateConversationParams, extra ...Field) (*Conversation, error) {
	return updateConversation.call(ctx, s.client, p, extra)
}

// DeleteConversation removes a conversation and its messages.
func (s *ChatService) DeleteConversation(ctx context.Context, conversationID string, extra ...Field) error {
	return deleteConversation.do(ctx, s.client, conversationRef{conversationID}, extra)
}

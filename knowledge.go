package aichat

import (
	"context"
	"encoding/json"
	"time"
)

// KnowledgeService inspects and reloads the knowledge base. It needs a manager's token;
// any session can search with [ChatService.SearchKnowledge].
type KnowledgeService struct{ client *Client }

var (
	searchKnowledge = declare[SearchKnowledgeParams, Page[SearchHit]](
		clientCommand("AIKnowledgeSearch", "GET ai/knowledge/search", RetrySafe, "Search the knowledge base, with no model involved"))
	getKnowledgeStatus = declare[noParams, KnowledgeStatus](
		managerCommand("MngGetAIKnowledgeStatus", "GET ai/manager/knowledge/status", "Read the state of the knowledge base"))
	listDocuments = declare[noParams, Page[Document]](
		managerCommand("MngGetAIKnowledgeDocuments", "GET ai/manager/knowledge/documents", "List the knowledge base's documents"))
	reloadKnowledge = declare[noParams, KnowledgeStatus](
		managerCommand("MngReloadAIKnowledge", "POST ai/manager/knowledge/reload", "Load the knowledge base again"))
)

// SearchKnowledgeParams is the request of [ChatService.SearchKnowledge].
type SearchKnowledgeParams struct {
	Query string `json:"query" wire:"private"`
	Limit int    `json:"limit,omitzero"`
}

// A SearchHit is a passage that matches a search.
type SearchHit struct {
	DocumentID string  `json:"documentId" wire:"id"`
	Title      string  `json:"title"`
	Snippet    string  `json:"snippet" wire:"required,empty"`
	Score      float64 `json:"score"`

	Raw json.RawMessage `json:"-"`
}

// KnowledgeStatus is the state of the knowledge base.
type KnowledgeStatus struct {
	State     string    `json:"state" wire:"required"`
	Documents int       `json:"documents"`
	Chunks    int       `json:"chunks"`
	LoadedAt  time.Time `json:"loadedAt" wire:"lenient"`

	Raw json.RawMessage `json:"-"`
}

// A Document is one file of the knowledge base.
type Document struct {
	ID        string    `json:"documentId" wire:"id"`
	Title     string    `json:"title"`
	Path      string    `json:"path"`
	Chunks    int       `json:"chunks"`
	UpdatedAt time.Time `json:"updatedAt" wire:"lenient"`

	Raw json.RawMessage `json:"-"`
}

// SearchKnowledge searches the knowledge base, best match first.
func (s *ChatService) SearchKnowledge(ctx context.Context, p SearchKnowledgeParams, extra ...Field) (*Page[SearchHit], error) {
	return searchKnowledge.call(ctx, s.client, p, extra)
}

// Status returns the state of the knowledge base.
func (s *KnowledgeService) Status(ctx context.Context, extra ...Field) (*KnowledgeStatus, error) {
	return getKnowledgeStatus.call(ctx, s.client, noParams{}, extra)
}

// ListDocuments returns the knowledge base's documents.
func (s *KnowledgeService) ListDocuments(ctx context.Context, extra ...Field) (*Page[Document], error) {
	return listDocuments.call(ctx, s.client, noParams{}, extra)
}

// Reload loads the knowledge base again from its files.
func (s *KnowledgeService) Reload(ctx context.Context, extra ...Field) (*KnowledgeStatus, error) {
	return reloadKnowledge.call(ctx, s.client, noParams{}, extra)
}

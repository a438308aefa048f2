package module

import (
	"cmp"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver/internal/book"
	"github.com/aichat/aichat/mockserver/internal/knowledge"
	"github.com/aichat/aichat/mockserver/internal/query"
)

const defaultSearchLimit = 5

// searchKnowledge returns each matching document's best passage, best first.
func (*call) searchKnowledge(p aichat.SearchKnowledgeParams) (result aichat.Page[aichat.SearchHit], err error) {
	limit := cmp.Or(p.Limit, defaultSearchLimit)
	if err := cmp.Or(query.CheckPage(limit, 0), checkSize("query", p.Query, maxRecordBytes)); err != nil {
		return result, err
	}
	hits := knowledge.Search(p.Query)
	for _, hit := range hits[:min(limit, len(hits))] {
		result.Rows = append(result.Rows, aichat.SearchHit{DocumentID: hit.Document.ID, Title: hit.Document.Title, Snippet: hit.Passage, Score: hit.Score})
	}
	result.Count = len(hits)
	return result, nil
}

func (c *call) knowledgeStatus(noParams) (aichat.KnowledgeStatus, error) {
	status := aichat.KnowledgeStatus{State: "ready", LoadedAt: c.loadedAt}
	for _, d := range knowledge.Documents() {
		status.Documents, status.Chunks = status.Documents+1, status.Chunks+len(d.Passages)
	}
	return status, nil
}

func (*call) listDocuments(noParams) (aichat.Page[aichat.Document], error) {
	var rows []aichat.Document
	for _, d := range knowledge.Documents() {
		rows = append(rows, aichat.Document{ID: d.ID, Title: d.Title, Path: d.Path, Chunks: len(d.Passages), UpdatedAt: book.AsOf})
	}
	return onePage(rows), nil
}

// reloadKnowledge only moves the time of loading, as the documents are built in.
func (c *call) reloadKnowledge(p noParams) (aichat.KnowledgeStatus, error) {
	c.loadedAt = c.Now()
	return c.knowledgeStatus(p)
}

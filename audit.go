package aichat

import (
	"context"
	"encoding/json"
	"iter"
	"time"

	"github.com/shopspring/decimal"
)

// AuditService reads spend, runs and feedback across all accounts. It needs a
// manager's token.
type AuditService struct{ client *Client }

var (
	listUsage = declare[Filter, Page[Usage]](
		managerCommand("MngGetAIUsageByFilter", "GET ai/manager/usage", "List spend by day, agent and model"))
	listRuns = declare[Filter, Page[RunSummary]](
		managerCommand("MngGetAIRunsByFilter", "GET ai/manager/runs", "List everyone's runs"))
	getRunDetails = declare[runRef, RunDetails](
		managerCommand("MngGetAIRunDetails", "GET ai/manager/run", "Read any run, with its tool calls"))
	listFeedback = declare[Filter, Page[Feedback]](
		managerCommand("MngGetAIFeedbackByFilter", "GET ai/manager/feedback", "List votes on answers"))
)

// Usage is what one agent spent on one model in one day.
type Usage struct {
	Day          string          `json:"day" wire:"required"` // in UTC, as 2006-01-02
	AgentID      string          `json:"agentId" wire:"required,null"`
	ModelID      string          `json:"modelId" wire:"required,null"`
	Runs         int64           `json:"runs" wire:"required"`
	InputTokens  int64           `json:"inputTokens" wire:"required"`
	OutputTokens int64           `json:"outputTokens" wire:"required"`
	Cost         decimal.Decimal `json:"cost" wire:"required"`
	Currency     string          `json:"currency"`

	Raw json.RawMessage `json:"-"`
}

// id joins the fields that tell one row from another. Each may be empty, but the
// agent's and the model's keys must come: rows that differ only there would
// otherwise pass for repeats, and their cost would be lost.
func (u Usage) id() string {
	return u.Day + "\x00" + u.AgentID + "\x00" + u.ModelID + "\x00" + u.Currency
}

// A RunSummary is a run without its answer.
type RunSummary struct {
	ID             string    `json:"runId" wire:"id"`
	ConversationID string    `json:"conversationId" wire:"lenient"`
	Login          int64     `json:"login" wire:"sparse"` // 0 if a manager asked
	AgentID        string    `json:"agentId" wire:"lenient"`
	ModelID        string    `json:"modelId" wire:"lenient"`
	State          RunState  `json:"state" wire:"required"`
	ErrorCode      string    `json:"errorCode" wire:"lenient,sparse"`
	Usage          RunUsage  `json:"usage" wire:"required,null,if=state:completed,sparse"`
	CreatedAt      time.Time `json:"createdAt" wire:"lenient"`
	FinishedAt     time.Time `json:"finishedAt" wire:"lenient,sparse"`

	Raw json.RawMessage `json:"-"`
}

// RunDetails is a run with the account that asked, and the agent, model and tools
// that answered.
type RunDetails struct {
	// An audit adds up usage, so here it must be readable.
	Run `wire.usage:"required,null,if=state:completed,sparse"`

	Login     int64      `json:"login" wire:"sparse"` // 0 if a manager asked
	AgentID   string     `json:"agentId" wire:"lenient"`
	ModelID   string     `json:"modelId" wire:"lenient"`
	ToolCalls []ToolCall `json:"toolCalls"`
}

// A ToolCall records that a run used a tool to read platform data.
type ToolCall struct {
	Tool      string    `json:"tool" wire:"required"`
	Rows      int       `json:"rows"` // how many the platform returned
	CreatedAt time.Time `json:"createdAt" wire:"lenient"`
}

// ListUsage returns a page of spend.
func (s *AuditService) ListUsage(ctx context.Context, f Filter, extra ...Field) (*Page[Usage], error) {
	return listFiltered(ctx, s.client, listUsage, f, extra)
}

// AllUsage iterates over every page of [AuditService.ListUsage], as [Page] describes.
func (s *AuditService) AllUsage(ctx context.Context, f Filter, extra ...Field) iter.Seq2[Usage, error] {
	return allFiltered(ctx, s.client, listUsage, f, extra, Usage.id, "day", "agentId", "modelId")
}

// ListRuns returns a page of runs.
func (s *AuditService) ListRuns(ctx context.Context, f Filter, extra ...Field) (*Page[RunSummary], error) {
	return listFiltered(ctx, s.client, listRuns, f, extra)
}

// AllRuns iterates over every page of [AuditService.ListRuns], as [Page] describes.
func (s *AuditService) AllRuns(ctx context.Context, f Filter, extra ...Field) iter.Seq2[RunSummary, error] {
	return allFiltered(ctx, s.client, listRuns, f, extra, func(r RunSummary) string { return r.ID }, "runId")
}

// GetRunDetails reads any account's run, with its tool calls.
func (s *AuditService) GetRunDetails(ctx context.Context, runID string, extra ...Field) (*RunDetails, error) {
	return getRunDetails.call(ctx, s.client, runRef{runID}, extra)
}

// ListFeedback returns a page of votes.
func (s *AuditService) ListFeedback(ctx context.Context, f Filter, extra ...Field) (*Page[Feedback], error) {
	return listFiltered(ctx, s.client, listFeedback, f, extra)
}

// AllFeedback iterates over every page of [AuditService.ListFeedback], as [Page] describes.
func (s *AuditService) AllFeedback(ctx context.Context, f Filter, extra ...Field) iter.Seq2[Feedback, error] {
	return allFiltered(ctx, s.client, listFeedback, f, extra, func(f Feedback) string { return f.ID }, "feedbackId")
}

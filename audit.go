package aichat

import (
	"cmp"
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
	listUsage = declareList[Filter, Usage](
		managed("MngGetAIUsageByFilter", "GET ai/manager/usage", "List spend by day, agent and model"))
	listRuns = declareList[Filter, RunSummary](
		managed("MngGetAIRunsByFilter", "GET ai/manager/runs", "List everyone's runs"))
	getRunDetails = declare[runRef, RunDetails](
		managed("MngGetAIRunDetails", "GET ai/manager/run", "Read any run, with its tool calls"))
	listFeedback = declareList[Filter, Feedback](
		managed("MngGetAIFeedbackByFilter", "GET ai/manager/feedback", "List votes on answers"))
)

// Usage is what one agent spent on one model in one day.
type Usage struct {
	Day          string          `json:"day"` // in UTC, as 2006-01-02
	AgentID      string          `json:"agentId"`
	ModelID      string          `json:"modelId"`
	Runs         int64           `json:"runs"`
	InputTokens  int64           `json:"inputTokens"`
	OutputTokens int64           `json:"outputTokens"`
	Cost         decimal.Decimal `json:"cost"`
	Currency     string          `json:"currency"`

	Raw json.RawMessage `json:"-"`
}

// A row's id may have empty parts, but not absent ones: rows that differ only
// there would pass for repeats, and their cost be lost.
func (u *Usage) accept(raw []byte) error {
	u.Raw = raw
	return cmp.Or(
		require(raw, "day", u.Day != ""),
		require(raw, "agentId", u.AgentID != "" || hasKey(raw, "agentId")),
		require(raw, "modelId", u.ModelID != "" || hasKey(raw, "modelId")),
		require(raw, "cost", !u.Cost.IsZero() || len(member(raw, "cost")) > 0 && string(member(raw, "cost")) != `""`))
}

func (u Usage) id() string {
	return u.Day + "\x00" + u.AgentID + "\x00" + u.ModelID + "\x00" + u.Currency
}

// A RunSummary is a run without its answer.
type RunSummary struct {
	ID             string    `json:"runId"`
	ConversationID string    `json:"conversationId"`
	Login          int64     `json:"login"` // 0 if a manager asked
	AgentID        string    `json:"agentId"`
	ModelID        string    `json:"modelId"`
	State          RunState  `json:"state"`
	ErrorCode      string    `json:"errorCode"`
	Usage          RunUsage  `json:"usage"`
	CreatedAt      time.Time `json:"createdAt"`
	FinishedAt     time.Time `json:"finishedAt"`

	Raw json.RawMessage `json:"-"`
}

func (r *RunSummary) accept(raw []byte) error {
	r.Raw = raw
	return cmp.Or(require(raw, "runId", r.ID != ""), require(raw, "state", r.State != ""))
}

// RunDetails is a run with who asked and how it was answered.
type RunDetails struct {
	Run
	Login     int64      `json:"login"` // 0 if a manager asked
	AgentID   string     `json:"agentId"`
	ModelID   string     `json:"modelId"`
	ToolCalls []ToolCall `json:"toolCalls"`
}

// A ToolCall is one reading of platform data during a run.
type ToolCall struct {
	Tool      string    `json:"tool"`
	Rows      int       `json:"rows"` // how many the platform returned
	CreatedAt time.Time `json:"createdAt"`
}

// ListUsage returns a page of spend.
func (s *AuditService) ListUsage(ctx context.Context, f Filter, extra ...Field) (*Page[Usage], error) {
	return listFiltered(ctx, s.client, listUsage, f, extra)
}

// AllUsage walks every page of [AuditService.ListUsage], as [Page] describes.
func (s *AuditService) AllUsage(ctx context.Context, f Filter, extra ...Field) iter.Seq2[Usage, error] {
	return walkFiltered(ctx, s.client, listUsage, f, extra, Usage.id, "day", "agentId", "modelId")
}

// ListRuns returns a page of runs.
func (s *AuditService) ListRuns(ctx context.Context, f Filter, extra ...Field) (*Page[RunSummary], error) {
	return listFiltered(ctx, s.client, listRuns, f, extra)
}

// AllRuns walks every page of [AuditService.ListRuns], as [Page] describes.
func (s *AuditService) AllRuns(ctx context.Context, f Filter, extra ...Field) iter.Seq2[RunSummary, error] {
	return walkFiltered(ctx, s.client, listRuns, f, extra, func(r RunSummary) string { return r.ID }, "runId")
}

// GetRunDetails reads any account's run, with its tool calls.
func (s *AuditService) GetRunDetails(ctx context.Context, runID string, extra ...Field) (*RunDetails, error) {
	return getRunDetails.call(ctx, s.client, runRef{runID}, extra)
}

// ListFeedback returns a page of votes.
func (s *AuditService) ListFeedback(ctx context.Context, f Filter, extra ...Field) (*Page[Feedback], error) {
	return listFiltered(ctx, s.client, listFeedback, f, extra)
}

// AllFeedback walks every page of [AuditService.ListFeedback], as [Page] describes.
func (s *AuditService) AllFeedback(ctx context.Context, f Filter, extra ...Field) iter.Seq2[Feedback, error] {
	return walkFiltered(ctx, s.client, listFeedback, f, extra, func(f Feedback) string { return f.ID }, "feedbackId")
}

package aichat

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"time"

	"github.com/shopspring/decimal"

	"github.com/aichat/aichat/blocks"
)

var (
	sendMessage = declare[SendMessageParams, Receipt](
		open("AIChatSendMessage", "POST ai/chat/message", RetryKeyed, "Put a question, which starts a run"))
	getRun = declare[runRef, Run](
		open("AIChatGetRun", "GET ai/chat/run", RetrySafe, "Read a run, with its answer once it has one"))
	cancelRun = declare[runRef, RunStatus](
		open("AIChatCancelRun", "POST ai/chat/run/cancel", RetrySafe, "Cancel a run that has not finished"))
)

// A Run is the work of answering one question.
type Run struct {
	ID              string      `json:"runId"`
	ConversationID  string      `json:"conversationId"`
	State           RunState    `json:"state"`
	Content         string      `json:"content" grade:"M"` // whole only once completed
	Blocks          blocks.List `json:"blocks" grade:"M"`
	AnswerMessageID string      `json:"answerMessageId"`
	ErrorCode       string      `json:"errorCode"`
	Usage           RunUsage    `json:"usage"`
	CreatedAt       time.Time   `json:"createdAt"`
	FinishedAt      time.Time   `json:"finishedAt"`

	Raw json.RawMessage `json:"-"`
}

func (r *Run) accept(raw []byte) error {
	r.Raw = raw
	return cmp.Or(
		require(raw, "runId", r.ID != ""),
		require(raw, "state", r.State != ""),
		require(raw, "content", r.State != RunCompleted || r.Content != "" || member(raw, "content") != nil))
}

// RunUsage is what a run consumed.
type RunUsage struct {
	InputTokens  int64               `json:"inputTokens"`
	OutputTokens int64               `json:"outputTokens"`
	Cost         decimal.NullDecimal `json:"cost"` // not Valid if the server did not say
}

// A RunState is where a run stands. A server may have others.
type RunState string

// The states of a run. The module documents only the first by name.
const (
	RunQueued    RunState = "queued"
	RunRunning   RunState = "running"
	RunCompleted RunState = "completed"
	RunCancelled RunState = "cancelled"
	RunFailed    RunState = "failed"
)

// Finished reports whether the run is over, with or without an answer.
func (s RunState) Finished() bool { return s == RunCompleted || s == RunCancelled || s == RunFailed }

// SendMessageParams is a question.
type SendMessageParams struct {
	ConversationID string `json:"conversationId" grade:"M"`
	Content        string `json:"content" grade:"M"`
	// RequestID makes it safe to put the question again: the server answers a
	// repeat with the first run. If it is empty, a random one is made.
	RequestID string `json:"requestId" grade:"M"`
}

// A Receipt says that a question was accepted, not that it was answered.
type Receipt struct {
	RunID      string   `json:"runId" grade:"M"`
	MessageID  string   `json:"messageId" grade:"M"` // the question's
	State      RunState `json:"state" grade:"M"`
	Idempotent bool     `json:"idempotent" grade:"M"` // the run is from an earlier request

	Raw json.RawMessage `json:"-"`
}

func (r *Receipt) accept(raw []byte) error {
	r.Raw = raw
	return require(raw, "runId", r.RunID != "")
}

// RunStatus is a run's state after a request to cancel it.
type RunStatus struct {
	RunID string   `json:"runId"`
	State RunState `json:"state"`

	Raw json.RawMessage `json:"-"`
}

func (r *RunStatus) accept(raw []byte) error {
	r.Raw = raw
	return cmp.Or(require(raw, "runId", r.RunID != ""), require(raw, "state", r.State != ""))
}

type runRef struct {
	ID string `json:"runId"`
}

// SendMessage puts a question without following the answer; [ChatService.Ask]
// does both. If it fails, the [Error] has the RequestID to try again with.
func (s *ChatService) SendMessage(ctx context.Context, p SendMessageParams, extra ...Field) (*Receipt, error) {
	if p.RequestID == "" {
		p.RequestID = rand.Text()
	}
	receipt, err := sendMessage.call(ctx, s.client, p, extra)
	if e, ok := errors.AsType[*Error](err); ok {
		e.RequestID = p.RequestID
	}
	return receipt, err
}

// GetRun reads a run, with its answer once it has one.
func (s *ChatService) GetRun(ctx context.Context, runID string, extra ...Field) (*Run, error) {
	return getRun.call(ctx, s.client, runRef{runID}, extra)
}

// CancelRun stops a run. One that has finished keeps its state.
func (s *ChatService) CancelRun(ctx context.Context, runID string, extra ...Field) (*RunStatus, error) {
	return cancelRun.call(ctx, s.client, runRef{runID}, extra)
}

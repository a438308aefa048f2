package aichat

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"time"

	"github.com/shopspring/decimal"

	"github.com/aichat/aichat/blocks"
)

var (
	sendMessage = declare[SendMessageParams, Receipt](
		clientCommand("AIChatSendMessage", "POST ai/chat/message", RetryKeyed, "Ask a question, which starts a run"))
	getRun = declare[runRef, Run](
		clientCommand("AIChatGetRun", "GET ai/chat/run", RetrySafe, "Read a run, with its answer once it has one"))
	cancelRun = declare[runRef, RunStatus](
		clientCommand("AIChatCancelRun", "POST ai/chat/run/cancel", RetrySafe, "Cancel a run that has not finished"))
)

// A Run is the work of answering one question.
type Run struct {
	ID              string      `json:"runId" wire:"id"`
	ConversationID  string      `json:"conversationId" wire:"lenient"`
	State           RunState    `json:"state" wire:"required"`
	Content         string      `json:"content" wire:"required,empty,if=state:completed,private,sparse" grade:"M"` // the answer; it may be partial until the run is completed
	Blocks          blocks.List `json:"blocks" wire:"private,sparse" grade:"M"`
	AnswerMessageID string      `json:"answerMessageId" wire:"lenient,sparse"`
	ErrorCode       string      `json:"errorCode" wire:"lenient,sparse"`
	Usage           RunUsage    `json:"usage" wire:"lenient,sparse"`
	CreatedAt       time.Time   `json:"createdAt" wire:"lenient"`
	FinishedAt      time.Time   `json:"finishedAt" wire:"lenient,sparse"`

	Raw json.RawMessage `json:"-"`
}

// RunUsage is what a run consumed. In a [Run], a figure that cannot be read is left
// at zero so that the answer is not lost. In [AuditService]'s results, it fails the call.
type RunUsage struct {
	InputTokens  int64               `json:"inputTokens" wire:"required"`
	OutputTokens int64               `json:"outputTokens" wire:"required"`
	Cost         decimal.NullDecimal `json:"cost"` // not Valid if the server did not say
}

// A RunState says how far a run has got. A server may have states that are not listed here.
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
	Content        string `json:"content" wire:"private" grade:"M"`
	// RequestID makes it safe to send the question again: we assume that the
	// server answers a repeated id with the run that it first started. If it is
	// empty, a random one is made.
	RequestID string `json:"requestId" grade:"M"`
}

// A Receipt says that a question was accepted, not that it was answered.
type Receipt struct {
	RunID      string   `json:"runId" wire:"required" grade:"M"`
	MessageID  string   `json:"messageId" grade:"M"` // of the question, not of the answer
	State      RunState `json:"state" grade:"M"`
	Idempotent bool     `json:"idempotent" grade:"M"` // the RequestID was a repeat, and the run is the earlier one

	Raw json.RawMessage `json:"-"`
}

// RunStatus is a run's state after a request to cancel it.
type RunStatus struct {
	RunID string   `json:"runId" wire:"id"`
	State RunState `json:"state" wire:"required"`

	Raw json.RawMessage `json:"-"`
}

type runRef struct {
	ID string `json:"runId"`
}

// SendMessage sends a question without following the answer; [ChatService.Ask]
// does both. If it fails, the [Error] has the RequestID to try again with.
func (s *ChatService) SendMessage(ctx context.Context, p SendMessageParams, extra ...Field) (*Receipt, error) {
	if p.RequestID == "" {
		p.RequestID = rand.Text()
	}
	return sendMessage.call(ctx, s.client, p, extra)
}

// GetRun reads a run, with its answer once it has one.
func (s *ChatService) GetRun(ctx context.Context, runID string, extra ...Field) (*Run, error) {
	return getRun.call(ctx, s.client, runRef{runID}, extra)
}

// CancelRun stops a run. A run that has already finished keeps its state.
func (s *ChatService) CancelRun(ctx context.Context, runID string, extra ...Field) (*RunStatus, error) {
	return cancelRun.call(ctx, s.client, runRef{runID}, extra)
}

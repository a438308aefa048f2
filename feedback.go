package aichat

import (
	"context"
	"encoding/json"
	"time"
)

var addFeedback = declare[AddFeedbackParams, FeedbackReceipt](
	clientCommand("AIFeedbackAdd", "POST ai/feedback", RetryOnce, "Vote an answer up or down"))

// A Rating is a vote on an answer.
type Rating int

// The ratings.
const (
	RatingUp   Rating = 1
	RatingDown Rating = -1
)

// AddFeedbackParams is the request of [ChatService.AddFeedback].
type AddFeedbackParams struct {
	MessageID string `json:"messageId"` // a run's AnswerMessageID
	Rating    Rating `json:"rating"`
	Comment   string `json:"comment,omitzero"`
}

// A FeedbackReceipt says that a vote was stored.
type FeedbackReceipt struct {
	ID string `json:"feedbackId" wire:"id"`

	Raw json.RawMessage `json:"-"`
}

// Feedback is a vote as a manager sees it.
type Feedback struct {
	ID        string    `json:"feedbackId" wire:"id"`
	MessageID string    `json:"messageId"`
	RunID     string    `json:"runId"`
	Login     int64     `json:"login" wire:"sparse"`
	Rating    Rating    `json:"rating" wire:"required"`
	Comment   string    `json:"comment" wire:"sparse"`
	CreatedAt time.Time `json:"createdAt" wire:"lenient"`

	Raw json.RawMessage `json:"-"`
}

// AddFeedback votes on an answer. A second vote replaces the first.
func (s *ChatService) AddFeedback(ctx context.Context, p AddFeedbackParams, extra ...Field) (*FeedbackReceipt, error) {
	return addFeedback.call(ctx, s.client, p, extra)
}

package aichat

import (
	"context"
	"encoding/json"
	"time"
)

var (
	ping   = declare[noParams, Pong](clientCommand("AIPing", "GET ai/ping", RetrySafe, "Check that the module answers"))
	health = declare[noParams, Health](clientCommand("AIHealth", "GET ai/health", RetrySafe, "Read the module's state and load"))
)

// A Pong is the answer to a ping.
type Pong struct {
	Time time.Time `json:"time" wire:"lenient"` // by the server's clock

	Raw json.RawMessage `json:"-"`
}

// Health is the module's state and load.
type Health struct {
	Status     string `json:"status" wire:"required"`
	ActiveRuns int    `json:"activeRuns"`
	QueuedRuns int    `json:"queuedRuns"`

	Raw json.RawMessage `json:"-"`
}

// Ping checks that the module answers, and that it accepts the token.
func (c *Client) Ping(ctx context.Context, extra ...Field) (*Pong, error) {
	return ping.call(ctx, c, noParams{}, extra)
}

// Health returns the module's state and load.
func (c *Client) Health(ctx context.Context, extra ...Field) (*Health, error) {
	return health.call(ctx, c, noParams{}, extra)
}

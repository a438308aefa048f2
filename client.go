package aichat

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/internal/backoff"
	"github.com/aichat/aichat/internal/codec"
)

// Options configure a [Client]. The zero value is right for most programs.
type Options struct {
	// Timeout bounds a call whose context has no deadline, with all its
	// attempts. The default is 30 s.
	Timeout time.Duration
	// Middleware wraps every call; the first is outermost.
	Middleware []Middleware
	// Logger gets no token, question or answer. The default is silent.
	Logger *slog.Logger
	// OnGap is told of each stream's [events.Gap], whether or not its events are
	// read. It runs within the stream's own methods, with their context.
	OnGap func(ctx context.Context, runID string, reason events.GapReason)

	// Poll paces a stream's reads when it has no events to go by. The default is
	// 250 ms to 1 s, ±20%.
	Poll Backoff
	// Silence paces a stream's reads when its feed is quiet, for a lost last
	// event leaves no other sign. The default is 2 s to 5 s, ±20%.
	Silence Backoff
	// SettleTimeout is how long a stream bears a run that does not finish after
	// its final event, or whose state is unknown. The default is 30 s.
	SettleTimeout time.Duration
	// OutageTimeout is how long a stream bears having no contact with the
	// server. The default is 2 minutes.
	OutageTimeout time.Duration
}

func (o Options) withDefaults() Options {
	o.Timeout = cmp.Or(o.Timeout, 30*time.Second)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.Poll = backoff.WithDefaults(o.Poll, 250*time.Millisecond, time.Second, 0.2)
	o.Silence = backoff.WithDefaults(o.Silence, 2*time.Second, 5*time.Second, 0.2)
	o.SettleTimeout = cmp.Or(o.SettleTimeout, 30*time.Second)
	o.OutageTimeout = cmp.Or(o.OutageTimeout, 2*time.Minute)
	return o
}

// A Client is one identity's access to the module. It is safe for concurrent use.
type Client struct {
	Chat          *ChatService
	Notifications *NotificationService
	Agents        *AgentService
	Prompts       *PromptService
	Knowledge     *KnowledgeService
	Workflows     *WorkflowService
	Audit         *AuditService

	options  Options
	handler  Handler
	timedOut error
	hub      *hub
	close    func() error
	calls    atomic.Int64  // in flight
	idle     chan struct{} // rung when there are none
}

// New returns a client that owns the transport.
func New(transport Transport, options Options) *Client {
	c := &Client{options: options.withDefaults(), handler: transport.Do, hub: newHub(transport), idle: make(chan struct{}, 1)}
	for _, wrap := range slices.Backward(options.Middleware) {
		c.handler = wrap(c.handler)
	}
	c.timedOut = timeoutError(c.options.Timeout)
	c.close = sync.OnceValue(func() error {
		c.hub.close()
		return transport.Close()
	})
	c.Chat, c.Notifications, c.Agents = &ChatService{c}, &NotificationService{c}, &AgentService{c}
	c.Prompts, c.Knowledge, c.Workflows = &PromptService{c}, &KnowledgeService{c}, &WorkflowService{c}
	c.Audit = &AuditService{c}
	return c
}

// Close ends every call and stream with [ErrClosed], and closes the transport.
// Runs go on at the server.
func (c *Client) Close() error { return c.close() }

// Shutdown refuses new streams, follows the open ones to their end, waits for the
// calls in flight, and closes the client. If ctx ends first, it closes the client
// then. What a finished stream holds can still be read afterwards.
func (c *Client) Shutdown(ctx context.Context) error {
	err := c.hub.drain(ctx)
	for err == nil && c.calls.Load() > 0 {
		select {
		case <-c.idle:
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	ring(c.idle) // for another Shutdown
	return errors.Join(err, c.Close())
}

// Raw sends any command with the given JSON as its data, and returns the
// reply's data. A command that this package does not know is sent only once.
func (c *Client) Raw(ctx context.Context, command string, data json.RawMessage) (json.RawMessage, error) {
	spec, ok := LookupCommand(command)
	if !ok {
		spec = Command{Name: command, Retry: RetryOnce}
	}
	if len(bytes.TrimSpace(data)) == 0 {
		data = json.RawMessage("{}")
	}
	if err := codec.Check(data); err != nil {
		return nil, notSent(command, err)
	}
	reply, err := c.send(ctx, &spec, data)
	if err != nil {
		return nil, err
	}
	if len(reply.Data) == 0 {
		return json.RawMessage("null"), nil
	}
	if err := codec.Check(reply.Data); err != nil {
		return nil, unexpected(&spec, reply.Status, err)
	}
	return reply.Data, nil
}

// send returns a successful reply, or an *Error. It never retries: that is the
// transport's job, so that attempts do not multiply.
func (c *Client) send(ctx context.Context, command *Command, data []byte) (*Reply, error) {
	c.calls.Add(1)
	defer func() {
		if c.calls.Add(-1) == 0 {
			ring(c.idle)
		}
	}()
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, c.options.Timeout, c.timedOut)
		defer cancel()
	}
	reply, err := c.handler(ctx, &Request{command.Name, command.Route, command.Retry, data})
	var failure *Error
	switch {
	case err != nil:
		failure = failed(command.Name, err)
	case reply == nil:
		failure = unexpected(command, 0, errors.New("the transport or a middleware returned neither a reply nor an error"))
	case reply.Status == 0:
		failure = unexpected(command, 0, errors.New(`no value for "status"`))
	case reply.Status/100 != 2:
		failure = refused(command, data, reply)
	default:
		return reply, nil
	}
	c.options.Logger.DebugContext(ctx, "aichat: call failed", "command", command.Name, "status", failure.Status, "code", failure.Code)
	return nil, failure
}

// A timeoutError is [context.DeadlineExceeded] for a deadline of our own, in
// words that do not send the reader looking for theirs.
type timeoutError time.Duration

func (e timeoutError) Error() string { return fmt.Sprintf("timed out after %v", time.Duration(e)) }
func (timeoutError) Unwrap() error   { return context.DeadlineExceeded }

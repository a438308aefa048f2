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
	"github.com/aichat/aichat/internal/status"
)

// Options configure a [Client]. The zero value is right for most programs. A duration
// that is zero or negative takes its default.
type Options struct {
	// Timeout limits a call whose context has no deadline, with all its attempts. The
	// default is 30 s.
	Timeout time.Duration
	// Middleware wraps every call. The first one is outermost.
	Middleware []Middleware
	// Logger is never given a token, a question or an answer. The default is silent.
	Logger *slog.Logger
	// OnGap is told of each stream's [events.Gap], whether or not its events are read.
	// It is called from the stream's own methods, with their context.
	OnGap func(ctx context.Context, runID string, reason events.GapReason)
	// Journal lets other replicas of a backend show this client's answers as they are
	// typed, and lets this client show theirs. By default there is none, and an answer
	// that was asked for elsewhere comes by polling.
	Journal Journal

	// Poll is the pause between a stream's reads of its run when it has no events to go
	// by. The default is 250 ms to 1 s, ±20%. While the server is slow or refuses the
	// reads, the pause grows to as much as five times Poll.Max.
	Poll Backoff
	// Silence is the pause between a stream's reads while no events come. Those reads are
	// needed because a lost final event leaves no other sign. The default is 2 s to 5 s, ±20%.
	Silence Backoff
	// SettleTimeout is how long a stream waits for the run to be stored after its final
	// event. It also limits the wait for a run that is in an unknown state and shows no
	// progress. The default is 30 s.
	SettleTimeout time.Duration
	// OutageTimeout is how long a stream keeps trying while all its reads fail. The
	// default is 2 minutes.
	OutageTimeout time.Duration
}

func (o Options) withDefaults() Options {
	o.Timeout = backoff.OrDefault(o.Timeout, 30*time.Second)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.Poll = Backoff(backoff.Policy(o.Poll).OrDefault(250*time.Millisecond, time.Second, 0.2))
	o.Silence = Backoff(backoff.Policy(o.Silence).OrDefault(2*time.Second, 5*time.Second, 0.2))
	o.SettleTimeout = backoff.OrDefault(o.SettleTimeout, 30*time.Second)
	o.OutageTimeout = backoff.OrDefault(o.OutageTimeout, 2*time.Minute)
	return o
}

// A Client is one user's access to the module. It is safe for concurrent use.
type Client struct {
	Chat          *ChatService
	Notifications *NotificationService
	Agents        *AgentService
	Prompts       *PromptService
	Knowledge     *KnowledgeService
	Workflows     *WorkflowService
	Audit         *AuditService

	handler Handler
	*clientState
}

// clientState is what a client shares with those that [Client.With] makes from it.
type clientState struct {
	options  Options
	timedOut error
	streams  streamRegistry
	close    func() error
	calls    atomic.Int64  // in flight
	idle     chan struct{} // notified when the last call in flight ends
}

// New returns a client that owns the transport: closing the client closes it.
func New(transport Transport, options Options) *Client {
	state := &clientState{options: options.withDefaults(), idle: make(chan struct{}, 1)}
	state.streams.transport = transport
	state.timedOut = timeoutError(state.options.Timeout)
	state.close = sync.OnceValue(func() error {
		state.streams.close()
		return transport.Close()
	})
	return (&Client{handler: transport.Do, clientState: state}).With(options.Middleware...)
}

// With returns a client whose calls, and whose streams' reads, pass through more middleware before
// they reach c's. The two share everything else, so closing either closes both.
func (c *Client) With(middleware ...Middleware) *Client {
	c = &Client{handler: c.handler, clientState: c.clientState}
	for _, wrap := range slices.Backward(middleware) {
		c.handler = wrap(c.handler)
	}
	c.Chat, c.Notifications, c.Agents = &ChatService{c}, &NotificationService{c}, &AgentService{c}
	c.Prompts, c.Knowledge, c.Workflows = &PromptService{c}, &KnowledgeService{c}, &WorkflowService{c}
	c.Audit = &AuditService{c}
	return c
}

// Close ends every call and stream with [ErrClosed], and closes the transport. Runs go on
// at the server.
func (c *Client) Close() error { return c.close() }

// Shutdown closes the client gracefully. It refuses new streams, follows the open ones to
// their end, and waits for the calls in flight. A question that is being sent counts as an
// open stream. If ctx ends first, it closes the client at that point.
//
// The events and the result of a finished stream can still be read afterwards.
func (c *Client) Shutdown(ctx context.Context) error {
	err := c.streams.drain(ctx)
	for err == nil && c.calls.Load() > 0 {
		select {
		case <-c.idle:
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	notify(c.idle) // another Shutdown may be waiting too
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
			notify(c.idle)
		}
	}()
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, c.options.Timeout, c.timedOut)
		defer cancel()
	}
	polled, _ := ctx.Value(pollKey{}).(string)
	reply, err := c.handler(ctx, &Request{Command: command.Name, Route: command.Route, Retry: command.Retry, Data: data, Poll: polled == command.Name})
	var failure *Error
	switch {
	case err != nil:
		failure = failed(command.Name, err)
	case reply == nil:
		failure = unexpected(command, 0, errors.New("the transport or a middleware returned neither a reply nor an error"))
	case reply.Status == 0:
		failure = unexpected(command, 0, errors.New(`no value for "status"`))
	case !status.Success(reply.Status):
		failure = refused(command, data, reply)
	default:
		return reply, nil
	}
	c.options.Logger.DebugContext(ctx, "aichat: call failed", "command", command.Name, "status", failure.Status, "code", failure.Code)
	return nil, failure
}

// A timeoutError reports a deadline that the client set itself. It matches
// [context.DeadlineExceeded], but its text does not suggest that the caller's context ended.
type timeoutError time.Duration

func (e timeoutError) Error() string { return fmt.Sprintf("timed out after %v", time.Duration(e)) }
func (timeoutError) Unwrap() error   { return context.DeadlineExceeded }

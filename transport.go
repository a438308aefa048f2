package aichat

import (
	"context"
	"encoding/json"
	"time"

	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/internal/frame"
)

// A Transport carries one [Client]'s requests and events. Packages tcp and rest
// have one each, and a program that already holds a platform connection can
// write its own. Its methods are called from many goroutines.
type Transport interface {
	// Do sends a request, again if its retry class allows, and returns the
	// reply, whatever its status. If there is none, the error should match
	// [ErrNotSent] or [ErrOutcomeUnknown]; any other counts as the latter.
	Do(ctx context.Context, req *Request) (*Reply, error)

	// Listen passes events to l until stop is called. The client listens while
	// it has open streams. Listen may take a moment to open a feed, and calls
	// l.FeedChanged(true) before it returns if there is one.
	Listen(ctx context.Context, l Listener) (stop func())

	// Close ends all calls and frees the connection.
	Close() error
}

// A Listener takes what a [Transport] hears. Its methods never block.
type Listener interface {
	// Event takes one of the module's events. [DecodeEvent] makes one.
	Event(e *events.Envelope)
	// FeedChanged says that events have begun or ceased to flow.
	FeedChanged(live bool)
}

// DecodeEvent reads a frame of the platform's, and reports whether it is an
// event of the AI module. The envelope borrows from data.
func DecodeEvent(data []byte) (*events.Envelope, bool) {
	var f frame.Frame
	if f.Read(data) != frame.Event {
		return nil, false
	}
	return &f.Event, true
}

// A Request is one command on its way to a [Transport].
type Request struct {
	Command string
	Route   Route // zero for a command that this package does not know
	Retry   RetryClass
	Data    json.RawMessage
}

// A Reply is the server's answer to a [Request].
type Reply struct {
	Status int
	Data   json.RawMessage
	// RetryAfter is how long the server asked us to wait, if it did.
	RetryAfter time.Duration
	// Resent says that an earlier attempt may have been carried out, so that a
	// refusal of this one does not settle the outcome.
	Resent bool
}

// A Handler answers a request.
type Handler func(ctx context.Context, req *Request) (*Reply, error)

// Middleware wraps every call, a stream's reads too. It may change the request
// and the reply. It sees a call once, however often the transport sends it.
type Middleware func(next Handler) Handler

// A TokenSource returns the session's token. It is asked for every request, from
// many goroutines, so it should be quick, and may return a new token any time.
type TokenSource func(ctx context.Context) (string, error)

// StaticToken returns a source of one token.
func StaticToken(token string) TokenSource {
	return func(context.Context) (string, error) { return token, nil }
}

// A ConnState is a change in a TCP connection or a WebSocket feed.
type ConnState struct {
	Status ConnStatus
	// Err says why the status is StatusDisconnected or StatusSilent.
	Err error
	// RetryIn is the wait before the next attempt to connect.
	RetryIn time.Duration
}

// A ConnStatus is how a connection stands.
type ConnStatus string

// The statuses of a connection.
const (
	StatusConnected    ConnStatus = "connected"
	StatusDisconnected ConnStatus = "disconnected" // lost or refused; it will be tried again
	StatusSilent       ConnStatus = "silent"       // a WebSocket is open, but carries none of our events
	StatusClosed       ConnStatus = "closed"       // by Close, or a feed for being idle
)

// ConnStats counts what a connection has had to pass over.
type ConnStats struct {
	SkippedFrames    uint64 // not JSON, nested too deep, or too large
	DroppedCallbacks uint64 // because the callback fell behind
}

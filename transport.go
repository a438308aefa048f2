package aichat

import (
	"context"
	"encoding/json"
	"time"

	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/internal/frame"
)

// A Transport carries one [Client]'s requests and events. Packages tcp and rest provide
// one each, and tcp can also run over a connection that the program already holds. Its
// methods are called from many goroutines.
type Transport interface {
	// Do sends a request and returns the reply, whatever its status. It may send the
	// request again if its retry class allows. If there is no reply, the error should
	// match [ErrNotSent] or [ErrOutcomeUnknown]. Any other error counts as the latter.
	Do(ctx context.Context, req *Request) (*Reply, error)

	// Listen passes events to l until stop is called. The client listens while it has
	// open streams. Listen may take a moment to open a feed of events. If there is one,
	// it calls l.FeedChanged(true) before it returns.
	//
	// A transport that wraps another should pass ctx on. Through it, the transports of this
	// module share one connection's events and limits among their clients.
	Listen(ctx context.Context, l Listener) (stop func())

	// Close ends all calls and frees the connection.
	Close() error
}

// A Listener receives events from a [Transport]. Its methods never block.
type Listener interface {
	// Event takes one of the module's events. [DecodeEvent] makes one from a frame.
	Event(e *events.Envelope)
	// FeedChanged says that the transport has started or stopped receiving events.
	FeedChanged(live bool)
}

// DecodeEvent reads one of the platform's frames, and reports whether it is an event of
// the AI module. The envelope points into data, so it is valid only as long as data is.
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
	// Poll is true for a stream's own read of its run. A transport should send it only
	// once, because the stream reads again at a pace that suits the server.
	Poll bool
}

// A Reply is the server's answer to a [Request].
type Reply struct {
	Status int
	Data   json.RawMessage
	// RetryAfter is how long the server asked us to wait, if it did.
	RetryAfter time.Duration
	// Resent is true if an earlier attempt may have been carried out. A refusal then does
	// not prove that nothing was done.
	Resent bool
}

// A Handler answers a request.
type Handler func(ctx context.Context, req *Request) (*Reply, error)

// Middleware wraps every call, including a stream's reads. It may change the request and
// the reply. It sees a call once, however often the transport sends it.
type Middleware func(next Handler) Handler

// A TokenSource returns the session's token. It is called for every request, from many
// goroutines, so it should be quick. It may return a new token at any time.
type TokenSource func(ctx context.Context) (string, error)

// StaticToken returns a source that always gives the same token.
func StaticToken(token string) TokenSource {
	return func(context.Context) (string, error) { return token, nil }
}

// A ConnState reports a change in a TCP connection or a WebSocket.
type ConnState struct {
	Status ConnStatus
	// Err says why the status is StatusDisconnected or StatusSilent.
	Err error
	// RetryIn is the wait before the next attempt to connect.
	RetryIn time.Duration
}

// A ConnStatus is the status of a connection.
type ConnStatus string

// The statuses of a connection.
const (
	StatusConnected    ConnStatus = "connected"
	StatusDisconnected ConnStatus = "disconnected" // lost or refused, and it will be tried again
	StatusSilent       ConnStatus = "silent"       // a WebSocket is open, but carries none of our events
	StatusClosed       ConnStatus = "closed"       // Close was called, or a WebSocket was idle
)

// ConnStats counts what a connection has had to skip.
type ConnStats struct {
	SkippedFrames    uint64 // frames that were not JSON, nested too deep, or too large
	DroppedCallbacks uint64 // calls of OnFrame or OnState that were dropped because it fell behind
}

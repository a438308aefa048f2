package tcp

import (
	"bytes"
	"cmp"
	"errors"
	"log/slog"
	"sync"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/frame"
)

// ExternalOptions configure an [External]. See [Options] for their meaning.
type ExternalOptions struct {
	Token        aichat.TokenSource
	Login        int64
	Logger       *slog.Logger
	Retry        aichat.RetryPolicy
	MaxFrameSize int
}

// An External is a [Conn] over a platform connection that the program owns. The program dials it,
// reads it and keeps it alive. It offers each frame that it reads to [External.Offer], and calls
// [External.Connected] and [External.Disconnected] as the connection comes and goes.
//
// Closing an External ends its calls, and leaves the program's connection open.
type External struct {
	*Conn
	write writeFunc

	reading sync.Mutex
	frame   frame.Frame
}

// NewExternal returns a connection that is down until [External.Connected] is called.
//
// write sends one frame, which already ends in "\r\n". It is called on a goroutine of the SDK's, so
// it may block, and it must be safe to call while the program writes frames of its own. It must not
// keep the slice. If it fails, the request may have been sent in part, and is repeated only if
// that is safe.
func NewExternal(write func(frame []byte) error, options ExternalOptions) *External {
	c := newConn(Options{Token: options.Token, Login: options.Login, Logger: options.Logger, Retry: options.Retry, MaxFrameSize: options.MaxFrameSize})
	c.trouble = errors.New("no connection: the program has not called Connected")
	return &External{Conn: c, write: write}
}

// Connected says that the program's connection is up. Calls that were waiting for it go ahead. If
// it was up already, this is taken to be a new connection.
func (e *External) Connected() {
	e.Disconnected(errors.New("the program replaced it"))
	e.beginSession(&session{wire: e.write, batchSize: 1}, nil)
}

// Disconnected says that the program's connection is down, and why; cause may be nil. Calls wait for
// [External.Connected], and are sent again if their retry class allows. Streams poll from then on.
func (e *External) Disconnected(cause error) {
	if s := e.session.Load(); s != nil {
		e.endSession(s, cmp.Or(cause, errors.New("the program gave no cause")))
	}
	e.link.SetLive(false)
}

// Offer takes a frame that the program has read, with or without its "\r\n". It reports whether the
// frame belongs to the SDK: a reply to one of its requests, or an event of the AI module. The program
// should handle any other frame itself.
//
// Offer does no I/O, never waits for a consumer, and does not keep the slice.
func (e *External) Offer(data []byte) bool {
	if len(data) == 0 || data[0] == '[' { // quotes, which are most of the traffic
		return false
	}
	data = bytes.TrimSpace(data)
	s := e.session.Load()
	switch {
	case len(data) == 0:
		return false
	case len(data) > e.options.MaxFrameSize:
		return e.failCallForBadFrame(data, e.errTooLarge())
	case s == nil: // the frame is late, but may still answer a call
		s = new(session)
		s.down.Store(true)
	}
	e.reading.Lock()
	defer e.reading.Unlock()
	defer e.frame.Release()
	return e.receive(s, &e.frame, data)
}

// A writeFunc is the wire of a session on the program's connection.
type writeFunc func(frame []byte) error

func (f writeFunc) write(frame []byte, _ bool) error { return f(frame) }

func (writeFunc) close() {}

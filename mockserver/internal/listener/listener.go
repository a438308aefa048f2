// Package listener is the mock's network side. It accepts TCP, REST and WebSocket
// connections, hands each command to [Config.Serve], and sends replies and events
// as the faults dictate.
package listener

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aichat/aichat/mockserver/internal/fault"
	"github.com/aichat/aichat/mockserver/internal/memnet"
	"github.com/aichat/aichat/mockserver/internal/module"
	"github.com/aichat/aichat/mockserver/internal/throttle"
)

// The transports, and the paths on the HTTP port that are not REST.
const (
	TCP           = "tcp"
	REST          = "rest"
	WebSocket     = "ws"
	WebSocketPath = "/ws"
	ControlPath   = "/control"
)

// Config connects the listeners to the rest of the mock. The fields that are not
// described here are those of mockserver.Options.
type Config struct {
	TCPAddr, HTTPAddr          string // updated to the addresses that were bound
	InMemory                   bool
	Routes                     []Route
	AuthScheme                 string
	GetBody                    string // as in a profile
	AllowedOrigins             []string
	RequestBytes, BacklogBytes int

	Control http.HandlerFunc
	State   func() *State
	// Serve must call reply exactly once, and may do so after it has returned.
	Serve func(r Request, reply func(*Response))
	// RewriteEvent, if set, returns the frames to send in place of an event's.
	RewriteEvent func(frame json.RawMessage) []json.RawMessage
}

// State is the part of the server that the listeners use and that a reset replaces.
type State struct {
	*module.Module
	Faults fault.Set
	Link   atomic.Pointer[throttle.Link]

	Offered, Dropped, Pongs, CloseFrames atomic.Int64 // for mockserver.Stats
}

// A Request is a command and where it came from. Its Data is valid only until Serve returns.
type Request struct {
	module.Request
	Conn      *Conn
	Transport string
}

// A Response is a command's result, and what the faults do to its reply.
type Response struct {
	module.Result
	fault.Effect
	Faults fault.Triggered
	State  *State
}

// A Group is the TCP listener, the HTTP listener and their connections.
type Group struct {
	Config
	Registry

	ctx     context.Context // ends when the server is closed
	tasks   *sync.WaitGroup
	memory  memnet.Network
	stopped atomic.Bool

	mu        sync.Mutex   // guards the listeners and their addresses
	tcp, http net.Listener // nil while stopped
}

// New returns a group that does not listen yet. Its goroutines are counted in tasks.
func New(ctx context.Context, config Config, tasks *sync.WaitGroup) *Group {
	return &Group{
		Config: config, ctx: ctx, tasks: tasks,
		Registry: Registry{conns: map[*Conn]bool{}, subscribers: map[module.Owner][]*Conn{}},
	}
}

// Start opens the listeners that are closed.
func (g *Group) Start() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() != nil {
		return errors.New("mockserver: the server is closed")
	}
	g.stopped.Store(false)
	if err := errors.Join(g.listen(&g.tcp, &g.TCPAddr, g.serveTCP), g.listen(&g.http, &g.HTTPAddr, g.serveHTTP)); err != nil {
		return fmt.Errorf("mockserver: %w", err)
	}
	return nil
}

// Stop closes the listeners and the connections. With keepControl, the HTTP port
// stays open for the control API alone.
func (g *Group) Stop(keepControl bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stopped.Store(true)
	if g.tcp != nil {
		g.tcp.Close()
		g.tcp = nil
	}
	if g.http != nil && !keepControl {
		g.http.Close()
		g.http = nil
	}
	g.cut(func(c *Conn) bool { return !keepControl || c.transport != "" })
}

// Dial connects to a listener, in memory if that is where they are.
func (g *Group) Dial(ctx context.Context, network, addr string) (net.Conn, error) {
	if g.InMemory {
		return g.memory.Dial(ctx, addr)
	}
	return new(net.Dialer).DialContext(ctx, network, addr)
}

func (g *Group) listen(into *net.Listener, addr *string, serve func(net.Listener)) (err error) {
	if *into != nil {
		return nil
	}
	var l net.Listener
	if g.InMemory {
		l, err = g.memory.Listen(*addr)
	} else {
		l, err = net.Listen("tcp", *addr)
	}
	if err != nil {
		return err
	}
	wrapped := &connListener{Listener: l, group: g}
	*into, *addr = wrapped, l.Addr().String()
	g.tasks.Go(func() { serve(wrapped) })
	return nil
}

// connKey finds an HTTP request's [Conn] in its context.
type connKey struct{}

func (g *Group) serveHTTP(l net.Listener) {
	server := http.Server{
		Handler:           http.HandlerFunc(g.route),
		ReadHeaderTimeout: time.Minute,
		MaxHeaderBytes:    g.RequestBytes,
		ErrorLog:          slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		BaseContext:       func(net.Listener) context.Context { return g.ctx },
		ConnContext:       func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) },
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				g.tasks.Add(1)
			case http.StateClosed, http.StateHijacked:
				g.tasks.Done()
			}
		},
	}
	_ = server.Serve(l) // until the listener is closed
}

// startRun lets the run that a command queued begin, if there is one.
func (g *Group) startRun(r *Response) {
	if r.Runner != nil {
		g.tasks.Go(func() { r.Runner.Run((&eventSender{group: g, state: r.State}).send) })
	}
	r.Faults.Done()
}

// wait holds a delayed reply back until it is due, the server is reset, or gone is closed.
func (r *Response) wait(gone <-chan struct{}) {
	var paused <-chan struct{}
	var elapsed <-chan time.Time
	if r.Delay == 0 && r.Runner != nil {
		paused = r.Runner.Paused()
	} else {
		elapsed = time.After(r.Delay)
	}
	select {
	case <-paused:
	case <-elapsed:
	case <-r.State.Ctx.Done():
	case <-gone:
	}
}

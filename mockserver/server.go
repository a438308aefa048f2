// Package mockserver is a working AI module with a scripted model in place
// of a real one. It serves all 41 commands over TCP and REST, and events over
// TCP and WebSocket, from one state.
//
// [Start] gives a test a server of its own. A [Script] chooses an answer or
// holds a run midway, and a [Fault] loses events, cuts connections or fails
// requests, so that no test needs to sleep. Programs in other languages do the
// same over HTTP, at [Server.ControlURL].
//
// The mock follows the contract as this SDK assumes it. It has not been compared
// with a live server.
package mockserver

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver/internal/listener"
	"github.com/aichat/aichat/mockserver/internal/module"
	"github.com/aichat/aichat/mockserver/internal/throttle"
	"github.com/aichat/aichat/tcp"
)

// A Server is one mock module. Its methods are safe for concurrent use.
type Server struct {
	TCPURL     string // tcp://host:port
	RESTURL    string // http://host:port
	WSURL      string // ws://host:port/ws
	ControlURL string // http://host:port/control

	options    Options
	ids        module.IDSource
	current    atomic.Pointer[generation]
	listeners  *listener.Group
	lastHandle atomic.Int64 // the number of the control API's latest script or fault

	ctx   context.Context // ends at Close
	end   context.CancelFunc
	tasks sync.WaitGroup // counts every goroutine
}

// A generation is the state of a server from one [Server.Reset] to the next.
type generation struct {
	listener.State
	end     context.CancelFunc
	log     requestLog
	queue   *throttle.Queue
	handles sync.Map // the control API's scripts and faults, by id

	mu        sync.Mutex // taken to add an account or to change the speed
	lastLogin int64
}

func (s *Server) newGeneration() *generation {
	o, limits := &s.options, s.options.Limits
	ctx, end := context.WithCancel(s.ctx)
	g := &generation{
		end: end, log: requestLog{limit: limits.LogEntries, tallies: map[string]Tally{}},
		queue: throttle.NewQueue(o.Seed, &s.tasks), lastLogin: firstAddedLogin - 1,
	}
	g.Module = module.New(ctx, module.Config{
		Seed: o.Seed, Now: o.Now, Pace: o.Pace, IDs: &s.ids, Slots: limits.Slots, QueuedRuns: limits.QueuedRuns,
		MaxBlocks: limits.MaxBlocks, MaxBlockRows: limits.MaxBlockRows, HistoryBytes: limits.HistoryBytes,
	})
	for token, id := range builtinTokens {
		_ = g.AddToken(token, id) // a new module has room for them
	}
	g.Dialect.Store(new(module.Dialect(o.Dialect)))
	must(g.setSpeed(o.Speed))
	return g
}

// close ends the runs, and has the requests that wait answered at once.
func (g *generation) close() {
	g.end()
	must(g.setSpeed(Speed{}))
}

// TB is the part of [testing.TB] that [Start] needs.
type TB interface {
	Helper()
	Cleanup(func())
	Fatalf(format string, args ...any)
}

// Start returns a running server that is closed with the test.
func Start(t TB, options Options) *Server {
	t.Helper()
	s, err := New(options)
	if err != nil {
		t.Fatalf("%v", err)
		return nil
	}
	t.Cleanup(func() { s.Close() })
	return s
}

// New returns a running server, which the caller must close.
func New(options Options) (*Server, error) {
	options, err := options.withDefaults()
	if err != nil {
		return nil, wrap(err)
	}
	s := &Server{options: options}
	config, err := s.listenerConfig()
	if err != nil {
		return nil, wrap(err)
	}
	s.ctx, s.end = context.WithCancel(context.Background())
	s.current.Store(s.newGeneration())
	s.listeners = listener.New(s.ctx, config, &s.tasks)
	if err := s.Restart(); err != nil {
		s.Close()
		return nil, err
	}
	httpAddr := reachable(s.listeners.HTTPAddr)
	s.TCPURL, s.RESTURL = "tcp://"+reachable(s.listeners.TCPAddr), "http://"+httpAddr
	s.WSURL, s.ControlURL = "ws://"+httpAddr+listener.WebSocketPath, s.RESTURL+listener.ControlPath
	return s, nil
}

// reachable puts loopback in place of "every address", which cannot be dialled.
func reachable(addr string) string {
	if host, port, _ := net.SplitHostPort(addr); net.ParseIP(host).IsUnspecified() {
		return net.JoinHostPort("127.0.0.1", port)
	}
	return addr
}

// Dial connects to the address of one of the server's URLs, and to no other. It
// fits the Dial option of the transports, and is the only way to a server that
// is [Options.InMemory].
func (s *Server) Dial(ctx context.Context, network, addr string) (net.Conn, error) {
	if "tcp://"+addr != s.TCPURL && "http://"+addr != s.RESTURL {
		return nil, fmt.Errorf("mockserver: %q is not an address of this server", addr)
	}
	return s.listeners.Dial(ctx, network, addr)
}

// Stop closes the listeners and every connection, as an outage would. State is
// kept, and runs go on.
func (s *Server) Stop() { s.listeners.Stop(false) }

// Restart listens again after [Server.Stop], on the same addresses.
func (s *Server) Restart() error { return s.listeners.Start() }

// Close stops the server, and returns once all its goroutines have ended.
func (s *Server) Close() error {
	s.end()
	s.current.Load().close()
	s.Stop()
	s.tasks.Wait()
	return nil
}

// Cut closes every connection that has used one of the tokens, or with none
// given, every connection.
func (s *Server) Cut(tokens ...string) { s.listeners.Cut(tokens) }

// PingWebSockets sends a ping frame on every WebSocket. [Stats] counts the pongs.
func (s *Server) PingWebSockets() { s.listeners.PingWebSockets() }

// CloseWebSockets starts the closing handshake on every WebSocket, with a status
// code such as 1001. A client that does not answer within 5 s is cut off.
func (s *Server) CloseWebSockets(code int) error {
	if code < 1000 || code > 1003 && code < 1007 || code > 1013 && code < 3000 || code > 4999 {
		return fmt.Errorf("mockserver: a close frame cannot have the code %d", code)
	}
	s.listeners.CloseWebSockets(code)
	return nil
}

// Reset returns the server to how it started: records, tokens, scripts, faults,
// speed, dialect and the log. Runs end without an event, and replies that were
// held back are sent at once. Healthy connections stay open. No id is used again.
func (s *Server) Reset() {
	g := s.newGeneration()
	s.current.Swap(g).close()
	s.listeners.Reset(&g.Tokens)
}

// wrap names the package in an error, which may be nil.
func wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("mockserver: %w", err)
}

// must panics on an error that is a mistake in the calling test.
func must(err error) {
	if err != nil {
		panic("mockserver: " + err.Error())
	}
}

// Client returns a client with default options and the server's profile. It is
// connected over TCP, and is closed with the test. It also works for a server that is
// [Options.InMemory].
func (s *Server) Client(t TB, token string) *aichat.Client {
	t.Helper()
	conn, err := tcp.Dial(context.Background(), s.TCPURL, tcp.Options{Token: aichat.StaticToken(token), Dial: s.Dial})
	if err != nil {
		t.Fatalf("mockserver: %v", err)
		return nil
	}
	client := aichat.New(s.options.Profile.Wrap(conn), aichat.Options{})
	t.Cleanup(func() { client.Close() })
	return client
}

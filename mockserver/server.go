// Package mockserver is the AI module, working, with a scripted model in place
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
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aichat/aichat/mockserver/internal/memnet"
	"github.com/aichat/aichat/mockserver/internal/throttle"
)

// A Server is one mock module. Its methods are safe for concurrent use.
type Server struct {
	TCPURL     string // tcp://host:port
	RESTURL    string // http://host:port
	WSURL      string // ws://host:port/ws
	ControlURL string // http://host:port/control

	options    Options
	routes     []route
	ids        *idSource
	lastHandle atomic.Int64
	memory     memnet.Network
	current    atomic.Pointer[module] // replaced by Reset
	links      switchboard
	control    func() http.Handler

	ctx   context.Context // ends at Close
	end   context.CancelFunc
	tasks sync.WaitGroup // every goroutine; only one of them, or listen, adds another

	mu                sync.Mutex // guards the listeners
	tcpAddr, httpAddr string
	tcp, http         net.Listener // nil while stopped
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
		return nil, fmt.Errorf("mockserver: %w", err)
	}
	if options.ControlToken == "" && !isLoopback(options.HTTPAddr) {
		return nil, fmt.Errorf("mockserver: %q: %w", options.HTTPAddr, ErrControlToken)
	}
	s := &Server{options: options, tcpAddr: options.TCPAddr, httpAddr: options.HTTPAddr}
	if s.routes, err = routesWith(options.Routes); err != nil {
		return nil, fmt.Errorf("mockserver: %w", err)
	}
	s.ctx, s.end = context.WithCancel(context.Background())
	s.ids = &idSource{seed: options.Seed, serials: map[string]uint64{}}
	s.current.Store(s.newModule())
	s.control = sync.OnceValue(s.controlHandler)
	if err := s.Restart(); err != nil {
		s.Close()
		return nil, err
	}
	s.TCPURL, s.RESTURL = "tcp://"+reachable(s.tcpAddr), "http://"+reachable(s.httpAddr)
	s.WSURL, s.ControlURL = "ws://"+reachable(s.httpAddr)+webSocketPath, s.RESTURL+controlPath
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
	switch {
	case "tcp://"+addr != s.TCPURL && "http://"+addr != s.RESTURL:
		return nil, fmt.Errorf("mockserver: %q is not an address of this server", addr)
	case s.options.InMemory:
		return s.memory.Dial(ctx, addr)
	}
	return new(net.Dialer).DialContext(ctx, network, addr)
}

// Stop closes the listeners and every connection, as an outage would. State is
// kept, and runs go on.
func (s *Server) Stop() { s.stop(false) }

func (s *Server) stop(keepControl bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.links.setDown(true)
	if s.tcp != nil {
		s.tcp.Close()
		s.tcp = nil
	}
	if s.http != nil && !keepControl {
		s.http.Close()
		s.http = nil
	}
	s.links.cut(func(l *link) bool { return !keepControl || l.transport != "" })
}

// Restart listens again after [Server.Stop], on the same addresses.
func (s *Server) Restart() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return errClosed
	}
	s.links.setDown(false)
	err := errors.Join(s.listen(&s.tcp, &s.tcpAddr, s.serveTCP), s.listen(&s.http, &s.httpAddr, s.serveHTTP))
	if err != nil {
		return fmt.Errorf("mockserver: %w", err)
	}
	return nil
}

var errClosed = errors.New("mockserver: the server was closed or reset")

func (s *Server) listen(into *net.Listener, addr *string, serve func(net.Listener)) (err error) {
	if *into != nil {
		return nil
	}
	var l net.Listener
	if s.options.InMemory {
		l, err = s.memory.Listen(*addr)
	} else {
		l, err = net.Listen("tcp", *addr)
	}
	if err != nil {
		return err
	}
	linked := &linkListener{Listener: l, server: s}
	*into, *addr = linked, l.Addr().String()
	s.tasks.Go(func() { serve(linked) })
	return nil
}

func (s *Server) serveHTTP(l net.Listener) {
	server := http.Server{
		Handler:           http.HandlerFunc(s.route),
		ReadHeaderTimeout: time.Minute,
		MaxHeaderBytes:    s.options.Limits.RequestBytes,
		ErrorLog:          slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		BaseContext:       func(net.Listener) context.Context { return s.ctx },
		ConnContext:       func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, linkKey{}, c) },
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				s.tasks.Add(1)
			case http.StateClosed, http.StateHijacked:
				s.tasks.Done()
			}
		},
	}
	_ = server.Serve(l) // until the listener is closed
}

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
func (s *Server) Cut(tokens ...string) {
	s.links.cut(func(l *link) bool { return l.transport != "" && (len(tokens) == 0 || l.used(tokens)) })
}

// Reset returns the server to how it started: records, tokens, scripts, faults,
// speed, dialect and the log. Runs end without an event, and replies that were
// held back are sent at once. Healthy connections stay open. No id is used again.
func (s *Server) Reset() {
	m := s.newModule()
	s.current.Swap(m).close()
	s.links.cut((*link).impaired)
	s.links.keepOnly(m.grants)
}

// later calls do after a delay, unless the module ends first.
func (s *Server) later(m *module, delay time.Duration, do func()) {
	s.tasks.Go(func() {
		if throttle.Sleep(m.ctx, delay) {
			do()
		}
	})
}

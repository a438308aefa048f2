// Package wiretest is a TCP server for tests that speak literal JSON. It shares
// no code with the SDK or the mock, so it cannot agree with them on a mistake.
package wiretest

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// A Request is a frame that the server has read.
type Request struct {
	Command string          `json:"command"`
	ExtID   string          `json:"extID"`
	Token   string          `json:"__token"`
	Data    json.RawMessage `json:"data"`

	Line string `json:"-"` // as it came, with its terminator
	Conn *Conn  `json:"-"`
	N    int    `json:"-"` // how many with this command have come, this one included
}

// Answer returns the frame that answers r.
func (r Request) Answer(status int, data string) string {
	return fmt.Sprintf(`{"extID":%q,"status":%d,"data":%s}`, r.ExtID, status, data)
}

// Reply answers r.
func (r Request) Reply(status int, data string) { r.Conn.Send(r.Answer(status, data)) }

// Event returns the frame of an event of run_1 in cnv_1. Each of fields is a
// member of its data, such as "delta":"Hi".
func Event(typ string, sequence int64, fields ...string) string {
	data := append([]string{`"runId":"run_1"`, `"conversationId":"cnv_1"`, fmt.Sprintf(`"sequence":%d`, sequence)}, fields...)
	return fmt.Sprintf(`{"event":"module:event","type":"ai.run.%s","event_id":"evt-%d","schema_version":1,"created_at":1789080000,"data":{%s}}`,
		typ, sequence, strings.Join(data, ","))
}

// Delta returns the frame of a delta. text is put between quotes as it is.
func Delta(sequence int64, text string) string { return Event("delta", sequence, `"delta":"`+text+`"`) }

// A Conn is one accepted connection.
type Conn struct {
	net.Conn
	Index int // from 0, in order of arrival
}

// Send writes frames, all in one write. A peer that has gone is no error.
func (c *Conn) Send(frames ...string) { _, _ = io.WriteString(c, strings.Join(frames, "\r\n")+"\r\n") }

// A Server passes each request to its handler, one at a time on a connection.
type Server struct {
	URL string

	handle   func(Request)
	inMemory bool
	running  sync.WaitGroup

	mu       sync.Mutex
	conns    []*Conn
	dials    []time.Time
	requests map[string][]Request
	down     bool
}

// Start serves on loopback until the test ends.
func Start(t testing.TB, handle func(Request)) *Server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return Serve(t, listener, handle)
}

// Serve is Start on the caller's listener.
func Serve(t testing.TB, listener net.Listener, handle func(Request)) *Server {
	s := InMemory(t, handle)
	s.URL, s.inMemory = "tcp://"+listener.Addr().String(), false
	t.Cleanup(func() { listener.Close() })
	s.running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			s.accept(conn)
		}
	})
	return s
}

// InMemory serves through [Server.Dial] alone, for testing/synctest.
func InMemory(t testing.TB, handle func(Request)) *Server {
	s := &Server{URL: "tcp://server.test:1", handle: handle, inMemory: true, requests: map[string][]Request{}}
	t.Cleanup(func() {
		s.SetDown(true)
		s.running.Wait()
	})
	return s
}

// AnsweringPings leaves a handler only the other commands.
func AnsweringPings(handle func(Request)) func(Request) {
	return func(r Request) {
		if r.Command == "AIPing" {
			r.Reply(200, `{"time":1789080000}`)
			return
		}
		handle(r)
	}
}

// Dial connects to the server.
func (s *Server) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	s.mu.Lock()
	s.dials = append(s.dials, time.Now())
	s.mu.Unlock()
	if !s.inMemory {
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	client, server := net.Pipe()
	if !s.accept(server) {
		return nil, syscall.ECONNREFUSED
	}
	return client, nil
}

func (s *Server) accept(conn net.Conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down {
		conn.Close()
		return false
	}
	c := &Conn{conn, len(s.conns)}
	s.conns = append(s.conns, c)
	s.running.Go(func() {
		defer c.Close()
		for lines := bufio.NewReader(c); ; {
			line, err := lines.ReadString('\n')
			r := Request{Line: line, Conn: c}
			if err != nil || json.Unmarshal([]byte(line), &r) != nil {
				return
			}
			s.mu.Lock()
			r.N = len(s.requests[r.Command]) + 1
			s.requests[r.Command] = append(s.requests[r.Command], r)
			s.mu.Unlock()
			s.handle(r)
		}
	})
	return true
}

// SetDown closes every connection and refuses new ones, or ends that.
func (s *Server) SetDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = down
	if down {
		for _, c := range s.conns {
			c.Close()
		}
	}
}

// Conn returns the latest connection.
func (s *Server) Conn() *Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.conns[len(s.conns)-1]
}

// Dials returns the time of each call of Dial.
func (s *Server) Dials() []time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.dials
}

// Requests returns those with a command that have come so far.
func (s *Server) Requests(command string) []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests[command]
}

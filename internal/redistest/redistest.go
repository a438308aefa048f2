// Package redistest runs a real Redis server on loopback, for tests and the soak.
package redistest

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// A Server is a Redis process that keeps nothing on disk.
type Server struct {
	Addr string // host:port

	process *exec.Cmd
}

// New starts a server that is killed when the test ends. If none is installed, it skips
// the test, or fails it if the environment has CI set.
func New(t testing.TB) *Server {
	t.Helper()
	server, err := Start()
	if errors.Is(err, exec.ErrNotFound) && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Kill)
	return server
}

// Start starts a server on a free port. The program is redis-server, unless the
// environment variable REDIS_SERVER names another, such as valkey-server.
func Start() (server *Server, err error) {
	for range 3 { // another process can take the port before Redis does
		var listener net.Listener
		listener, err = net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		server = &Server{Addr: listener.Addr().String()}
		_ = listener.Close()
		err = server.Restart()
		if err == nil {
			return server, nil
		}
	}
	return nil, err
}

// Restart starts an empty server at the same address, and waits until it listens.
func (s *Server) Restart() error {
	s.Kill()
	host, port, _ := net.SplitHostPort(s.Addr)
	process := exec.Command(cmp.Or(os.Getenv("REDIS_SERVER"), "redis-server"), "--bind", host, "--port", port, "--save", "")
	output, err := process.StdoutPipe()
	if err != nil {
		return err
	}
	if err := process.Start(); err != nil {
		return err
	}
	s.process = process

	var lastLine string
	for lines := bufio.NewScanner(output); lines.Scan(); {
		lastLine = lines.Text()
		if strings.Contains(lastLine, "Ready to accept connections") {
			go io.Copy(io.Discard, output) //nolint:errcheck // it only keeps the pipe from filling
			return nil
		}
	}
	s.Kill()
	return fmt.Errorf("%s did not start: %s", process.Path, lastLine)
}

// Signal sends the process a signal.
func (s *Server) Signal(signal os.Signal) error { return s.process.Process.Signal(signal) }

// Kill ends the process at once, as a crash would.
func (s *Server) Kill() {
	if s.process != nil {
		_ = s.process.Process.Kill()
		_ = s.process.Wait()
		s.process = nil
	}
}

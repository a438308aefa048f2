package mockserver

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/codec"
)

// A Request is a command as it arrived. It has no token.
type Request struct {
	Time      time.Time `json:"time"`
	Transport Transport `json:"transport"`
	Command   string    `json:"command"`
	// Login or Manager says whose token it had. A bad token has neither.
	Login   int64  `json:"login,omitzero"`
	Manager string `json:"manager,omitzero"`
	// Data is its parameters. The log leaves them out if they are over 4 KiB,
	// are not JSON, or have the token in them.
	Data json.RawMessage `json:"data,omitzero"`
	// Status is the reply's, or 0 if a fault kept the reply back.
	Status int `json:"status"`
	// Done says that it was carried out, whatever became of the reply. It is false
	// for a refused request, and for a question that repeats a requestId.
	Done bool `json:"done"`
}

// A Tally counts one command's requests.
type Tally struct {
	Arrived int `json:"arrived"` // those that still wait to be served included
	Done    int `json:"done"`
}

const maxLoggedBytes = 4 << 10

type requestLog struct {
	limit int

	mu      sync.Mutex
	entries []Request // oldest first
	tallies map[string]Tally
}

func (l *requestLog) add(r Request, token string) {
	if len(r.Data) > maxLoggedBytes || token != "" && bytes.Contains(r.Data, []byte(token)) {
		r.Data = nil
	}
	r.Data = bytes.Clone(r.Data)
	r.Command = strings.Clone(r.Command[:min(len(r.Command), 80)]) // an unknown one can be of any length
	if r.Done {
		l.count(r.Command, Tally{Done: 1})
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = append(l.entries, r)
	l.entries = l.entries[max(0, len(l.entries)-l.limit):]
}

func (l *requestLog) count(command string, more Tally) {
	if _, known := aichat.LookupCommand(command); known {
		l.mu.Lock()
		defer l.mu.Unlock()
		tally := l.tallies[command]
		l.tallies[command] = Tally{tally.Arrived + more.Arrived, tally.Done + more.Done}
	}
}

// Requests returns the latest requests, oldest first: those of the given
// commands, or with none given, all. It panics on a command that the module lacks.
func (s *Server) Requests(commands ...string) []Request {
	must(checkCommands(commands...))
	l := &s.current.Load().log
	l.mu.Lock()
	defer l.mu.Unlock()
	requests := []Request{}
	for _, r := range l.entries {
		if len(commands) == 0 || slices.Contains(commands, r.Command) {
			r.Data = bytes.Clone(r.Data)
			if codec.Check(r.Data) != nil {
				r.Data = nil
			}
			requests = append(requests, r)
		}
	}
	return requests
}

// Tally counts a command's requests, those that have left the log included. It
// panics on a command that the module lacks.
func (s *Server) Tally(command string) Tally {
	must(checkCommands(command))
	l := &s.current.Load().log
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tallies[command]
}

// checkCommands refuses a misspelt name. Otherwise a test that asserts that a
// command was never sent would pass whatever happened.
func checkCommands(names ...string) error {
	for _, name := range names {
		if _, ok := aichat.LookupCommand(name); !ok {
			return fmt.Errorf("the module has no command %.80q", name)
		}
	}
	return nil
}

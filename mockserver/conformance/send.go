package conformance

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/aichat/aichat"
)

const (
	// maxUnanswered is how many requests in a row may go unanswered.
	maxUnanswered = 3
	// maxReceived bounds all of a run's replies together.
	maxReceived = 256 << 20
)

// none is the data of a command that takes none.
var none = value("{}")

// A reply is the outcome of one request.
type reply struct {
	command string
	status  int
	data    value
	err     error // why there is none
}

func (r reply) ok() bool      { return r.status/100 == 2 }
func (r reply) refused() bool { return r.status/100 == 4 }

// denied reports whether the session was refused. The platform answers the wrong
// kind of session with 401 on some commands and with 403 on others.
func (r reply) denied() bool {
	return r.status == http.StatusUnauthorized || r.status == http.StatusForbidden
}

var codePattern = regexp.MustCompile(`^[A-Z][A-Z0-9_]*$`)

// code returns the module's error code, or "" for other text such as a web framework's
// "Not Found".
func (r reply) code() string {
	if code := r.data.str("error"); codePattern.MatchString(code) {
		return code
	}
	return ""
}

// String never shows the data.
func (r reply) String() string {
	switch {
	case r.err != nil:
		return fmt.Sprintf("no reply to %s: %s", r.command, describeFailure(r.err))
	case r.status < 100 || r.status > 999:
		return r.command + " answered with no valid status"
	case r.code() != "":
		return fmt.Sprintf("%s answered %d %s", r.command, r.status, safeName(r.code()))
	}
	return fmt.Sprintf("%s answered %d with %v", r.command, r.status, r.data)
}

// accepted returns the data. If the request was refused, the check differs.
func (r reply) accepted() value {
	expect(r.ok(), "%v", r)
	return r.data
}

// refusedWith makes the check differ unless the reply has the given status.
func (r reply) refusedWith(status int) { expect(r.status == status, "%v", r) }

// call sends a request that any server should accept, and returns the reply's data. A
// refusal is reported by the command's own check, and skips the current one.
func (s *session) call(who *identity, command string, data value) value {
	return s.valid(s.try(who, command, data))
}

func (s *session) valid(r reply) value {
	if commandNamed(r.command).List == nil {
		r.data = theRecord(r)
	}
	s.inspect(r)
	skipUnless(r.ok(), "%v", r)
	return r.data
}

// try sends a request whose reply the check itself will judge.
func (s *session) try(who *identity, command string, data value) reply {
	s.needServer()
	r := s.exchange(who, command, data)
	for wait := time.Second; r.status == http.StatusTooManyRequests && wait <= 4*time.Second; wait *= 2 {
		s.pause(wait)
		r = s.exchange(who, command, data)
	}
	limited := r.status == http.StatusTooManyRequests
	s.unanswered++
	if r.err == nil && (!limited || command == "AIChatSendMessage") {
		s.unanswered = 0
	}
	switch {
	case s.unanswered >= maxUnanswered:
		s.stalled = errors.New("the server stopped answering, or only answers 429")
	case s.received > maxReceived:
		s.stalled = fmt.Errorf("the server sent over %d MiB", maxReceived>>20)
	}
	skipUnless(!limited, "the server limits our rate")
	skipUnless(s.routes[command] == 0, "a route that is needed is missing")
	return r
}

// exchange sends one request. Every command goes through it.
func (s *session) exchange(who *identity, command string, data value) reply {
	c := commandNamed(command)
	ctx := s.ctx
	if c.Route.Method != http.MethodGet {
		s.requireOwnRecords(command, data)
		ctx = context.WithoutCancel(ctx) // only the reply says what there is to clean up
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	answer, err := who.do(ctx, &aichat.Request{Command: command, Route: c.Route, Retry: c.Retry, Data: json.RawMessage(data)})
	if err != nil || answer == nil {
		return reply{command: command, err: cmp.Or(err, errNoReply)}
	}
	r := reply{command: command, status: answer.Status, data: value(answer.Data)}
	s.received += len(r.data)

	// A missing route is refused by the web server, with no error code of the module's.
	noRoute := r.status == http.StatusNotFound || r.status == http.StatusMethodNotAllowed
	if r.status != http.StatusUnauthorized { // a 401 may come before routing, so it says nothing of the route
		s.routes[command] = 0
	}
	if s.http != nil && (r.status/100 == 3 || noRoute && r.code() == "") {
		s.routes[command] = r.status
	} else if r.status >= http.StatusBadRequest {
		s.refusals = append(s.refusals, r)
	}
	return r
}

// requireOwnRecords guards every write, whatever a check asks for or the server has
// answered. It skips the check unless writing is allowed, and each id in the request
// is the suite's own or does not exist.
func (s *session) requireOwnRecords(command string, data value) {
	s.needWrite()
	for field, id := range data.members() {
		// Choosing a model, or an agent to talk to, does nothing to it.
		onlyChosen := field == "modelId" || field == "agentId" && command == conversations.add
		if strings.HasSuffix(field, "Id") && field != "requestId" && !onlyChosen {
			skipUnless(s.owned[field+"="+id.scalar()] || strings.HasSuffix(id.text(), s.nonce), "a %s is not known to be the suite's own", field)
		}
	}
}

func (s *session) own(field, id string) { s.owned[field+"="+id] = true }

// ownRun notes a run that we have started, so that it is not left running.
func (s *session) ownRun(who *identity, id string) {
	s.own("runId", id)
	s.running[id] = who
}

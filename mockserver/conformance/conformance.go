// Package conformance checks a server against the contract that the SDK relies on.
// Much of that contract is assumed. [Run] reports what differs on a broker's server,
// what that means and how to fix it, and [Learn] works out a profile for the server.
//
// Both read the wire themselves, not through the SDK's forgiving decoders. By default
// they only read. With [Config.Write] they also ask questions, and create, change and
// delete records of their own. Their reports hold no token, message text or account
// figure.
package conformance

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/profile"
)

// A Config names a server and says what may be done to it. URL and Token are required.
type Config struct {
	// URL starts with tls://, tcp://, https:// or http://.
	URL string
	// Token is a client's. ManagerToken lets the manager's commands be checked.
	Token, ManagerToken aichat.TokenSource

	// Write lets the suite ask up to 14 questions and create records. It marks the
	// records as its own, and deletes them at the end, even if it is interrupted.
	Write bool
	// ReloadKnowledge, with Write, really reloads the knowledge base, which
	// everyone shares. Otherwise that is only tried with the client's token.
	ReloadKnowledge bool

	// Login is the account that Token acts for. A customer's token needs it.
	Login int64

	// These are as in rest.Options, and have no meaning over TCP.
	EventsURL  string
	AuthScheme string
	Routes     map[string]aichat.Route

	// TLS replaces the default, which verifies against the system's roots.
	TLS  *tls.Config
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Profile and Middleware are applied as the SDK applies them, so a run shows only
	// the differences that they leave. AuthScheme and Routes override the profile's
	// own.
	Profile    *profile.Profile
	Middleware []aichat.Middleware

	// MaxBlocks and MaxBlockRows are the server's settings; 3 and 50 by default.
	MaxBlocks, MaxBlockRows int
	// Timeout bounds a dial or a request. The default is 10 s.
	Timeout time.Duration
	// AnswerTimeout bounds the wait for the answers. The default is 3 minutes.
	AnswerTimeout time.Duration

	// Progress is called as each check starts, with n counting from 1.
	Progress func(name string, n, total int)
}

// Run checks a server. A difference is not an error: see [Report.OK].
//
// If the configuration is wrong or the server cannot be reached, there is only
// an error. If ctx ends or the server stops answering, the error comes with the
// report so far.
func Run(ctx context.Context, config Config) (report *Report, err error) {
	s, err := newSession(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("conformance: %w", err)
	}
	defer s.close()
	if err := s.firstContact(); err != nil {
		return nil, fmt.Errorf("conformance: %w", err)
	}

	report = &Report{Transport: s.transport(), Write: s.Write, Manager: s.managerSession != nil}
	defer func() { report.Leftovers = s.cleanUp(s.tryCancel, s.deleteIfPresent) }()
	checks := allChecks()
	for i, c := range checks {
		if s.Progress != nil && s.stopped() == nil {
			s.Progress(c.name, i+1, len(checks))
		}
		report.Results = append(report.Results, s.judge(c))
	}
	report.Dialect = s.dialect
	if err := s.stopped(); err != nil {
		report.Unfinished = true
		return report, fmt.Errorf("conformance: stopped early: %w", err)
	}
	return report, nil
}

// T is the part of testing.T that [Test] needs.
type T[Self any] interface {
	Helper()
	Context() context.Context
	Run(name string, f func(Self)) bool
	Errorf(format string, args ...any)
	Skipf(format string, args ...any)
}

// Test is [Run] with a subtest for each check, which fails if the check differs.
// It returns nil if the server could not be checked. A run that writes to a real
// server stops and deletes its records on Ctrl-C, and before go test's timeout.
func Test[Self T[Self]](t Self, config Config) *Report {
	t.Helper()
	ctx := t.Context()
	// A test with its own dialer may be in a synctest bubble, which has neither signals nor deadlines.
	if config.Write && config.Dial == nil {
		var stop func()
		ctx, stop = beforeTestIsKilled(ctx, t)
		defer stop()
	}
	report, err := Run(ctx, config)
	if err != nil {
		t.Errorf("%v", err)
	}
	if report == nil {
		return nil
	}
	for _, result := range report.Results {
		t.Run(result.Name, func(t Self) {
			switch result.Outcome {
			case Differs:
				t.Errorf("%v", result)
			case Skipped:
				t.Skipf("%s", result.Reason)
			}
		})
	}
	for _, leftover := range report.Leftovers {
		t.Errorf("left on the server: %s", leftover)
	}
	return report
}

// beforeTestIsKilled returns a context that ends on a signal, or when three
// quarters of the time until the test's deadline have passed.
func beforeTestIsKilled[Self T[Self]](ctx context.Context, t Self) (context.Context, func()) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	if timed, ok := any(t).(interface{ Deadline() (time.Time, bool) }); ok {
		if deadline, ok := timed.Deadline(); ok {
			ctx, cancel := context.WithTimeout(ctx, time.Until(deadline)*3/4)
			return ctx, func() { cancel(); stop() }
		}
	}
	return ctx, stop
}

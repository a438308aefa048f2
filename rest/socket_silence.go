package rest

import (
	"context"
	"errors"
	"time"

	"github.com/aichat/aichat"
)

// A socket can be open and still carry none of our events. The signs are that the server refuses the account,
// or that a question is accepted, no event follows, and a stream has begun to poll. The socket is kept, in case
// events come after all, and the state callback is told.

var (
	errSilent = errors.New("the WebSocket carries none of the module's events, so answers come by polling; " +
		"a customer's token needs rest.Options.Login")
	errNewTokenIgnored = errors.New("no events have come since the token changed")
)

// announce tells streams and the state callback that events can be expected, unless there are signs that they
// cannot.
func (s *socket) announce() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() == nil && !s.silent {
		s.reportConnected()
	}
}

func (s *socket) beforeQuestion(ctx context.Context, token string) {
	s.heardEvent.Store(false)
	acknowledged := s.present(token)
	if token == s.firstToken { // it has had its wait, when the socket was opened
		return
	}
	select {
	case <-acknowledged:
	case <-ctx.Done():
	}
}

func (s *socket) afterQuestion() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.heardEvent.Load() && s.askedAt.IsZero() {
		s.askedAt = time.Now()
	}
}

func (s *socket) afterPoll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.askedAt.IsZero() || time.Since(s.askedAt) < s.feed.wait:
	case s.token != s.firstToken: // the server may take only one token on each socket
		s.kill(errNewTokenIgnored)
	default:
		s.reportSilent(errSilent)
	}
}

func (s *socket) onSwitchRefused(code string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.heardEvent.Store(false)
	s.reportSilent(&aichat.Error{
		Command: "WebSocket", Code: code, Err: aichat.ErrForbidden,
		Message: "account.switch was refused, so answers come by polling; check rest.Options.Login",
	})
}

func (s *socket) onFirstEvent() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.heardEvent.Store(true)
	s.askedAt = time.Time{}
	if s.silent {
		s.silent = false
		s.reportConnected()
	}
}

func (s *socket) reportConnected() {
	s.feed.link.SetLive(true)
	s.feed.link.Report(aichat.ConnState{Status: aichat.StatusConnected})
}

func (s *socket) reportSilent(why error) {
	if !s.silent {
		s.silent = true
		s.feed.link.Report(aichat.ConnState{Status: aichat.StatusSilent, Err: why})
	}
}

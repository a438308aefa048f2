package aichat

import (
	"errors"
	"fmt"
	"time"

	"github.com/aichat/aichat/internal/backoff"
)

// A schedule decides when a stream reads its run, and when it gives up. It is
// told the time, and does nothing itself.
type schedule struct {
	options *Options
	heard   bool // an event has come since the last call of due
	urgent  bool // the next read should not wait

	polling bool // reads are paced by Poll, not Silence
	ending  bool // the final event has come
	last    time.Time
	wait    time.Duration // after last; 0 until drawn
	reads   int           // at the present pace

	notBefore time.Time // as the server asked
	lostSince time.Time // when the first of a string of failed reads began
	oddSince  time.Time // when the run was first found unfinished though it should not be
}

// due returns the time of the next read. blind says that events cannot be
// relied on, and ending that the final one has come.
func (s *schedule) due(now time.Time, blind, ending bool) time.Time {
	if ending && !s.ending {
		s.ending, s.urgent = true, true
	}
	switch {
	case (blind || ending) && !s.polling:
		s.polling, s.last, s.reads, s.wait = true, now, 0, 0
	case s.heard && !s.polling:
		if s.last = now; s.reads > 0 {
			s.reads, s.wait = 0, 0
		}
	}
	if s.heard && !s.ending {
		s.lostSince = time.Time{}
	}
	s.heard = false

	if s.wait == 0 {
		pace := s.options.Silence
		if s.polling {
			pace = s.options.Poll
		}
		s.wait = backoff.Delay(pace, s.reads)
	}
	due := s.last.Add(s.wait)
	if s.urgent {
		due = now
	}
	if due.Before(s.notBefore) {
		return s.notBefore
	}
	return due
}

// readTimeout starts a read, and returns how long it may take.
func (s *schedule) readTimeout(now time.Time) time.Duration {
	if !s.urgent {
		s.reads++
	}
	s.urgent = false
	left := s.options.OutageTimeout
	if !s.lostSince.IsZero() {
		left -= now.Sub(s.lostSince)
	}
	// A caller who stayed away past the limit still gets a fair try.
	if left <= 0 {
		left = s.options.OutageTimeout
	}
	return min(s.options.Timeout, left)
}

// unfinished takes a read of a run that is not over, and returns an error if
// it is time to give up.
func (s *schedule) unfinished(now time.Time, state RunState) error {
	s.last, s.wait, s.lostSince = now, 0, time.Time{}
	known := state == RunQueued || state == RunRunning
	switch {
	case known && !s.ending:
		s.oddSince = time.Time{}
	case s.oddSince.IsZero():
		s.oddSince = now
	case now.Sub(s.oddSince) < s.options.SettleTimeout:
	case known:
		return fmt.Errorf("%w: the run is still %q %v after its final event", ErrUnexpectedReply, state, s.options.SettleTimeout)
	default:
		return fmt.Errorf("%w: the run has been in the unknown state %.40q for %v", ErrUnexpectedReply, state, s.options.SettleTimeout)
	}
	return nil
}

// unanswered takes a read that failed for a reason that may pass, and returns
// an error if it is time to give up.
func (s *schedule) unanswered(began, now time.Time, err error) error {
	if s.lostSince.IsZero() {
		s.lostSince = began
	}
	s.last, s.wait = now, 0
	deadline := s.lostSince.Add(s.options.OutageTimeout)
	if e, ok := errors.AsType[*Error](err); ok && e.RetryAfter > 0 {
		if s.notBefore = now.Add(e.RetryAfter); s.notBefore.After(deadline) {
			return err
		}
	}
	// The next read would begin too late to count.
	if !now.Add(s.options.Poll.Min).Before(deadline) {
		return fmt.Errorf("no contact for %v: %w", s.options.OutageTimeout, err)
	}
	return nil
}

package aichat

import (
	"errors"
	"fmt"
	"time"

	"github.com/aichat/aichat/internal/backoff"
)

// maxSlowdown is how many times Poll.Max the pause between reads can grow to, when the
// server is slow or refuses them.
const maxSlowdown = 5

// suspensionMargin is how far a read may overrun its timeout before we conclude that the
// process itself was not running, as on a laptop that was shut or a frozen container.
const suspensionMargin = time.Second

// A schedule decides when a stream reads its run, and when it gives up. It has no clock
// and does no I/O: the stream tells it what happened, and when.
type schedule struct {
	options *Options

	heard   bool // an event has come since the last call of observe
	urgent  bool // the next read should not wait
	ending  bool // the final event has come
	polling bool // deltas cannot be relied on, so reads are paced by Options.Poll and not Options.Silence

	since     time.Time     // the last event, or the end of the last read
	pause     time.Duration // from then to the next read; 0 until observe has drawn it
	reads     int           // how many have been made at the present pace
	slowdown  time.Duration // the least pause, after a read that was slow or failed
	notBefore time.Time     // set by the server's Retry-After

	failures int           // the reads that have failed in a row
	outage   time.Duration // the time spent on those reads and the pauses between them

	stuckSince time.Time // when a read first found the run in a state that should not last
	textLength int       // of the stored run, at the last read
}

// onEvent notes that an event has come. It is called for every delta, so it leaves the
// work, and reading the clock, to observe.
func (s *schedule) onEvent() { s.heard = true }

// onReconnect notes that the server can be reached again, so reads need not hold back.
func (s *schedule) onReconnect() { s.slowdown, s.pause = 0, 0 }

// readNow makes the next read due at once.
func (s *schedule) readNow() { s.urgent = true }

// observe brings the schedule up to date. typing says that deltas can be relied on, and
// ending that the final event has come.
func (s *schedule) observe(now time.Time, typing, ending bool) {
	if ending && !s.ending {
		s.ending, s.urgent, s.stuckSince = true, true, time.Time{}
	}
	if s.heard && !ending { // both the server and the run are alive
		s.outage, s.stuckSince = 0, time.Time{}
	}
	polling := !typing || ending
	if polling != s.polling || s.heard && !polling {
		if polling != s.polling || s.reads > 0 {
			s.reads, s.pause = 0, 0
		}
		s.polling, s.since = polling, now
	}
	s.heard = false

	if s.pause == 0 {
		pace := s.options.Silence
		if polling {
			pace = s.options.Poll
		}
		s.pause = max(backoff.Policy(pace).Delay(s.reads), s.slowdown)
	}
}

// nextRead returns when the next read is due.
func (s *schedule) nextRead() time.Time {
	due := s.since.Add(s.pause)
	if s.urgent || due.Before(s.notBefore) {
		return s.notBefore
	}
	return due
}

// onReadStart notes that a read begins, and returns how long it may take.
func (s *schedule) onReadStart(now time.Time) time.Duration {
	if !s.urgent {
		s.reads++
	}
	// Only the pause that was planned counts. The consumer may have stayed away longer.
	if s.failures > 0 {
		s.outage += min(now.Sub(s.since), max(s.nextRead().Sub(s.since), 0))
	}
	s.urgent = false
	return s.readTimeout()
}

func (s *schedule) readTimeout() time.Duration {
	return min(s.options.Timeout, max(s.options.OutageTimeout-s.outage, s.options.Poll.Min))
}

// onUnfinished takes a read of a run that is not over. It returns an error if the run
// has been stuck for too long: unfinished after its final event, or in a state that we
// do not know with no sign of progress.
func (s *schedule) onUnfinished(began, now time.Time, run *Run) error {
	s.since, s.pause, s.failures, s.outage = now, 0, 0, 0
	s.slowdown = min(now.Sub(began), maxSlowdown*s.options.Poll.Max)

	known := run.State == RunQueued || run.State == RunRunning
	progress := s.heard || len(run.Content) > s.textLength
	s.textLength = len(run.Content)
	switch timeout := s.options.SettleTimeout; {
	case !s.ending && (known || progress):
		s.stuckSince = time.Time{}
	case s.stuckSince.IsZero():
		s.stuckSince = now
	case began.Sub(s.stuckSince) < timeout:
	case known:
		return fmt.Errorf("%w: the run is still %q %v after its final event", ErrUnexpectedReply, run.State, timeout)
	default:
		return fmt.Errorf("%w: the run has been in the unknown state %.40q for %v", ErrUnexpectedReply, run.State, timeout)
	}
	return nil
}

// onFailure takes a read that failed for a reason that may pass. Each failure in a row
// doubles the pause. It returns an error if the outage has lasted too long.
func (s *schedule) onFailure(began, now time.Time, err error) error {
	if took := now.Sub(began); took <= s.readTimeout()+suspensionMargin {
		s.outage += took
	}
	poll := s.options.Poll
	left := s.options.OutageTimeout - s.outage - poll.Min // the last read needs a moment too
	if left <= 0 && s.failures > 0 {                      // one failure alone may be a short suspension
		return fmt.Errorf("no contact for %v: %w", s.options.OutageTimeout, err)
	}
	if e, ok := errors.AsType[*Error](err); ok && e.RetryAfter > 0 {
		if e.RetryAfter > left {
			return err
		}
		s.notBefore = now.Add(e.RetryAfter)
	}
	s.failures++
	growing := backoff.Policy{Min: poll.Min, Max: maxSlowdown * poll.Max, Jitter: poll.Jitter}
	s.since, s.pause = now, 0
	s.slowdown = min(growing.Delay(s.failures), max(left, 0))
	return nil
}

package aichat

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/internal/status"
	"github.com/aichat/aichat/internal/throttle"
)

// A readResult is the outcome of one attempt to read the stored run.
type readResult struct {
	run   *Run
	err   error
	began time.Time
}

// pollKey marks the context of a poll. Its value is the name of the command, so that the
// mark does not apply to other calls that a middleware makes with the same context.
type pollKey struct{}

// pollIfDue starts a read of the run if one is due, and otherwise sets the timer for when
// it will be. The caller holds the lock.
//
// The read has a goroutine of its own for as long as it takes. On the consumer's goroutine
// it would hold deltas back, and a consumer whose timeouts are shorter than a round trip
// would never see it finish.
func (s *Stream) pollIfDue(ctx context.Context) {
	if s.cancelRead != nil {
		return
	}
	now := time.Now()
	s.schedule.observe(now, s.live && s.assembler.Gap() == "", s.assembler.Ending())
	if due := s.schedule.nextRead(); now.Before(due) {
		s.wakeAt(now, due)
		return
	}
	timeout := s.schedule.onReadStart(now)
	ctx, s.cancelRead = context.WithCancel(context.WithoutCancel(ctx))
	go func() { s.applyRead(ctx, s.poll(ctx, timeout)) }()
}

// wakeAt makes sure that the consumers wake by the given time. Each delta puts that time off, but
// the timer is moved only once it is half way to firing. That costs less than moving it for every
// delta, or letting it wake the consumers for nothing.
func (s *Stream) wakeAt(now, due time.Time) {
	switch {
	case s.timer == nil:
		wakeReader, wakeResult := s.wakeReader, s.wakeResult // the timer must not keep s alive
		s.timer = time.AfterFunc(due.Sub(now), func() {
			notify(wakeReader)
			notify(wakeResult)
		})
	case s.timerAt.After(now.Add(due.Sub(now)/2)) && !s.timerAt.After(due):
		return
	default:
		s.timer.Reset(due.Sub(now))
	}
	s.timerAt = due
}

// stopPolling stops the timer and any read in flight. The caller holds the lock.
func (s *Stream) stopPolling() {
	if s.timer != nil {
		s.timer.Stop()
		s.timerAt = time.Time{}
	}
	if s.cancelRead != nil {
		s.cancelRead()
	}
}

// poll waits for its turn on the connection, and then reads the run in one attempt. The
// timeout starts only then, so that a long queue does not look like an outage.
func (s *Stream) poll(ctx context.Context, timeout time.Duration) readResult {
	limiter, began := s.subscription.session.Limiter, time.Now()
	if err := limiter.Acquire(ctx, &s.subscription.session.polls); err != nil {
		return readResult{err: notSent(getRun.Name, err), began: began}
	}
	growStack(0) // only now, so that the reads that wait stay small
	began = time.Now()
	timed, cancel := context.WithTimeoutCause(context.WithValue(ctx, pollKey{}, getRun.Name), timeout, timeoutError(timeout))
	defer cancel()
	run, err := s.client.readRun(timed, s.runID)

	result := throttle.Answered
	switch failure, _ := errors.AsType[*Error](err); {
	case ctx.Err() != nil:
		result = throttle.Abandoned
	case !isTransient(err):
	case failure.Status == 0:
		result = throttle.Unanswered
	default:
		result = throttle.Refused
	}
	limiter.Release(&s.subscription.session.polls, result, time.Since(began))
	return readResult{run, err, began}
}

// growStack gives a new goroutine the stack that a call needs, while that is cheap. Go would otherwise copy
// the stack twice with many frames on it, which takes longer than decoding a short answer.
//
//go:noinline
func growStack(i int) byte {
	var frame [12 << 10]byte
	return frame[i] // the variable index keeps the compiler from dropping the array
}

// readRun reads a run, and makes sure that the reply is about that run.
func (c *Client) readRun(ctx context.Context, runID string) (*Run, error) {
	run, err := c.Chat.GetRun(ctx, runID)
	if err == nil && run.ID != runID {
		return nil, unexpected(&getRun.Command, 0, fmt.Errorf("it is about run %.80q", run.ID))
	}
	return run, err
}

// applyRead gives the stream the outcome of a read, which may finish it or fail it.
func (s *Stream) applyRead(ctx context.Context, r readResult) {
	if r.run != nil && r.run.State == RunCompleted && r.run.Blocks == nil {
		s.useBlocksOfEvent(ctx, r.run)
	}
	s.mu.Lock()
	err := r.err
	switch {
	case s.err != nil:
	case r.run != nil:
		err = s.applyRun(r)
	case ctx.Err() != nil: // stopPolling cut it short, which says nothing of the server
		err = nil
	case isTransient(err):
		err = s.schedule.onFailure(r.began, time.Now(), err)
	}
	if err != nil {
		s.fail(err)
	}
	s.stopPolling()
	s.cancelRead = nil
	finished, failed := s.run != nil, s.err != nil
	s.mu.Unlock()

	if finished || failed {
		s.client.streams.remove(s.subscription, finished)
	}
	notify(s.wakeReader)
	notify(s.wakeResult)
}

// applyRun takes a read that succeeded. The caller holds the lock.
func (s *Stream) applyRun(r readResult) error {
	s.state = r.run.State
	s.assembler.Reconcile(snapshot(r.run))
	if r.run.State.Finished() {
		s.run = r.run
		return nil
	}
	return s.schedule.onUnfinished(r.began, time.Now(), r.run)
}

// useBlocksOfEvent fills in the blocks of a completed run that came without any, not even
// an empty list.
func (s *Stream) useBlocksOfEvent(ctx context.Context, run *Run) {
	s.mu.Lock()
	data := s.assembler.FeedBlocks()
	s.mu.Unlock()
	run.Blocks, _ = blocks.Decode(data) // there are none if the event was lost
	s.client.options.Logger.WarnContext(ctx, `aichat: a completed run has no "blocks"; using those of its event`,
		"run", s.runID, "blocks", len(run.Blocks))
}

// isTransient reports whether a later read might succeed where this one failed.
func isTransient(err error) bool {
	e, ok := errors.AsType[*Error](err)
	if !ok || errors.Is(err, ErrClosed) || errors.Is(err, ErrUnexpectedReply) {
		return false
	}
	return e.Status == 0 || status.Transient(e.Status)
}

func snapshot(run *Run) events.Snapshot {
	s := events.Snapshot{Content: run.Content, Blocks: run.Blocks}
	switch run.State {
	case RunCompleted:
		s.Final = events.Completed{MessageID: run.AnswerMessageID}
	case RunFailed:
		s.Final = events.Failed{ErrorCode: run.ErrorCode}
	case RunCancelled:
		s.Final = events.Cancelled{}
	}
	return s
}

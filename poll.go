package aichat

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/events"
)

// poll starts a read of the run if one is due, or sets the timer for when it
// will be. The caller holds the lock.
//
// The read has a goroutine of its own for as long as it takes. On the caller's,
// it would hold deltas back, and a caller whose timeouts are shorter than a
// round trip would never see it finish.
func (s *Stream) poll(ctx context.Context) {
	if s.stopRead != nil {
		return
	}
	now := time.Now()
	due := s.schedule.due(now, !s.live || s.assembler.Gap() != "", s.assembler.Ending())
	if now.Before(due) {
		s.wakeAt(now, due)
		return
	}
	timeout := s.schedule.readTimeout(now)
	ctx, s.stopRead = context.WithTimeoutCause(context.WithoutCancel(ctx), timeout, timeoutError(timeout))
	go func() {
		run, err := s.fetch(ctx)
		s.settle(ctx, run, err, now)
	}()
}

// wakeAt leaves an earlier timer alone: waking too soon costs less than moving
// it for every delta.
func (s *Stream) wakeAt(now, due time.Time) {
	switch {
	case s.timer == nil:
		eventBell, resultBell := s.eventBell, s.resultBell // the timer must not keep s alive
		s.timer = time.AfterFunc(due.Sub(now), func() { ring(eventBell, resultBell) })
	case s.timerAt.After(now) && !s.timerAt.After(due):
		return
	default:
		s.timer.Reset(due.Sub(now))
	}
	s.timerAt = due
}

// rest stops the timer and any read. The caller holds the lock.
func (s *Stream) rest() {
	if s.timer != nil {
		s.timer.Stop()
		s.timerAt = time.Time{}
	}
	if s.stopRead != nil {
		s.stopRead()
	}
}

func (s *Stream) fetch(ctx context.Context) (*Run, error) {
	run, err := s.client.Chat.GetRun(ctx, s.runID)
	switch {
	case err != nil:
		return nil, err
	case run.ID != s.runID:
		return nil, unexpected(&getRun.Command, 0, fmt.Errorf("it is about run %.80q", run.ID))
	case run.State == RunCompleted && run.Blocks == nil:
		s.mu.Lock()
		heard := s.assembler.FeedBlocks()
		s.mu.Unlock()
		run.Blocks, _ = blocks.Decode(heard) // none, if none were heard
		s.client.options.Logger.WarnContext(ctx, `aichat: a completed run has no "blocks"; using those of its event`,
			"run", s.runID, "blocks", len(run.Blocks))
	}
	return run, nil
}

// settle takes the outcome of a read that began at the given time.
func (s *Stream) settle(ctx context.Context, run *Run, err error, began time.Time) {
	s.mu.Lock()
	switch {
	case s.err != nil:
	case run != nil:
		s.state = run.State
		s.assembler.Reconcile(run.snapshot())
		if run.State.Finished() {
			s.run = run
		} else {
			err = s.schedule.unfinished(time.Now(), run.State)
		}
	case errors.Is(ctx.Err(), context.Canceled): // called off, which says nothing of the server
		err = nil
	case passing(err):
		err = s.schedule.unanswered(began, time.Now(), err)
	}
	if err != nil {
		s.failLocked(err)
	}
	s.rest()
	s.stopRead = nil
	ended := s.run != nil || s.err != nil
	s.mu.Unlock()
	if ended {
		s.client.hub.leave(s)
	}
	ring(s.eventBell, s.resultBell)
}

// passing reports whether a later read might not meet the same error.
func passing(err error) bool {
	e, ok := errors.AsType[*Error](err)
	if !ok || errors.Is(err, ErrClosed) || errors.Is(err, ErrUnexpectedReply) {
		return false
	}
	return e.Status == 0 || e.Status == http.StatusRequestTimeout || e.Status == http.StatusTooManyRequests ||
		e.Status >= http.StatusInternalServerError
}

func (r *Run) snapshot() events.Snapshot {
	s := events.Snapshot{Content: r.Content, Blocks: r.Blocks}
	switch r.State {
	case RunCompleted:
		s.Final = events.Completed{MessageID: r.AnswerMessageID}
	case RunFailed:
		s.Final = events.Failed{ErrorCode: r.ErrorCode}
	case RunCancelled:
		s.Final = events.Cancelled{}
	}
	return s
}

package aichat

import (
	"context"
	"errors"
	"io"
	"iter"
	"sync"
	"time"
	"weak"

	"github.com/aichat/aichat/events"
)

// Ask puts a question and returns the stream of its answer. ctx covers only
// the sending. If Ask fails, the [Error] has the RequestID to try again with.
func (s *ChatService) Ask(ctx context.Context, p SendMessageParams, extra ...Field) (*Stream, error) {
	hub := s.client.hub
	if err := hub.enter(ctx); err != nil {
		failure := notSent(sendMessage.Name, err)
		failure.RequestID = p.RequestID
		return nil, failure
	}
	question := hub.expect(p.ConversationID)
	receipt, err := s.SendMessage(ctx, p, extra...)
	if err != nil {
		hub.withdraw(question)
		return nil, err
	}
	stream := newStream(s.client, receipt.RunID, receipt.State)
	stream.schedule.urgent = receipt.State.Finished()
	// A request id made just now can only repeat this call's own first attempt.
	hub.seat(stream, question, !receipt.Idempotent || p.RequestID == "")
	return stream, nil
}

// Attach follows a run that was started earlier or elsewhere. If this client
// has a stream open on the run, the new one starts with the text so far and
// goes on live. Otherwise it polls, and may get the text only at the end.
func (s *ChatService) Attach(ctx context.Context, runID string) (*Stream, error) {
	hub := s.client.hub
	if err := hub.enter(ctx); err != nil {
		return nil, notSent(getRun.Name, err)
	}
	stream := newStream(s.client, runID, "")
	hub.seat(stream, nil, false)
	if stream.gap() == "" {
		return stream, nil
	}
	run, err := stream.fetch(ctx)
	if err != nil {
		stream.Close()
		return nil, err
	}
	stream.settle(ctx, run, nil, time.Now())
	return stream, nil
}

// A Stream follows the answer to one question. Whatever is lost, repeated,
// reordered or cut on the way, it ends with the text and blocks that the
// server stored, or with an error.
//
// One goroutine at a time may read its events. Its other methods are safe to
// call from any.
type Stream struct {
	client *Client
	runID  string
	seat   weak.Pointer[Stream]
	// The reader of events and those who wait for the result have a bell each, so
	// that neither can take the other's call.
	eventBell, resultBell chan struct{}

	mu        sync.Mutex
	assembler *events.Assembler
	live      bool // there is a feed to hear events on
	gapTold   bool
	schedule  schedule
	timer     *time.Timer
	timerAt   time.Time
	stopRead  context.CancelFunc // set while a read is in flight
	state     RunState
	run       *Run  // set once the run is finished
	err       error // set once it cannot be followed further
}

func newStream(c *Client, runID string, state RunState) *Stream {
	return &Stream{
		client: c, runID: runID, state: state,
		eventBell: make(chan struct{}, 1), resultBell: make(chan struct{}, 1),
		schedule: schedule{options: &c.options, last: time.Now()},
	}
}

// RunID returns the id of the run, for [ChatService.Attach] and the like.
func (s *Stream) RunID() string { return s.runID }

// Next returns the next event, and [io.EOF] after the last. If ctx ends first
// it returns ctx's error, and the stream is as it was. Any other error is a
// [*StreamError].
func (s *Stream) Next(ctx context.Context) (events.Event, error) {
	var event events.Event
	err := s.await(ctx, s.eventBell, func() (ok bool) {
		event, ok = s.assembler.Next()
		return ok || s.run != nil
	})
	if event == nil && err == nil {
		return nil, io.EOF
	}
	return event, err
}

// Events yields the events that are left, and ends after [events.Completed],
// [events.Failed], [events.Cancelled] or a [*StreamError]. If ctx ends, the
// stream stops following, though the run goes on.
func (s *Stream) Events(ctx context.Context) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		for {
			if err := ctx.Err(); err != nil && !s.finished() { // Next would go on while events wait
				yield(nil, s.abandon(err))
				return
			}
			event, err := s.Next(ctx)
			if err == io.EOF { //nolint:errorlint // a wrapped EOF is a lost connection
				return
			}
			if err != nil {
				yield(nil, s.abandon(err))
				return
			}
			if !yield(event, nil) {
				return
			}
		}
	}
}

// Result waits for the run to finish and returns it, whether or not the events
// have been read. A run that failed or was cancelled comes with a [*RunError].
// If ctx ends, the stream stops following, though the run goes on.
func (s *Stream) Result(ctx context.Context) (*Run, error) {
	run, err := s.awaitRun(ctx)
	switch {
	case err != nil:
		return nil, s.abandon(err)
	case run.State != RunCompleted:
		return run, &RunError{run.ID, run.State, run.ErrorCode}
	}
	return run, nil
}

// Cancel stops the run at the server. The stream then ends as the run did,
// which may still be with an answer.
func (s *Stream) Cancel(ctx context.Context) error {
	if _, err := s.client.Chat.CancelRun(ctx, s.runID); err != nil {
		return err
	}
	s.update(func() { s.schedule.urgent = true })
	return nil
}

// Close stops following and frees the stream; the run goes on. A finished
// stream keeps its result. The error is always nil.
func (s *Stream) Close() error {
	s.fail(ErrClosed)
	s.client.hub.leave(s)
	return nil
}

func (s *Stream) awaitRun(ctx context.Context) (run *Run, err error) {
	defer ring(s.resultBell) // others may share the bell
	err = s.await(ctx, s.resultBell, func() bool {
		run = s.run
		return run != nil
	})
	return run, err
}

func (s *Stream) finished() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.run != nil
}

// await returns once ready, which runs under the lock, says so. Meanwhile it
// starts each read that falls due, so a stream that nobody waits on does nothing.
func (s *Stream) await(ctx context.Context, bell <-chan struct{}, ready func() bool) error {
	for {
		s.mu.Lock()
		if reason := s.assembler.Gap(); reason != "" && !s.gapTold {
			s.gapTold = true
			s.mu.Unlock()
			s.tellGap(ctx, reason)
			continue
		}
		ok, err := ready(), s.err
		if !ok && err == nil {
			if err = ctx.Err(); err == nil {
				s.poll(ctx)
			}
		}
		s.mu.Unlock()
		if ok {
			return nil
		}
		if err != nil {
			return err
		}
		select {
		case <-bell:
		case <-ctx.Done():
		}
	}
}

func (s *Stream) tellGap(ctx context.Context, reason events.GapReason) {
	options := &s.client.options
	options.Logger.DebugContext(ctx, "aichat: gap in a stream", "run", s.runID, "reason", reason)
	if options.OnGap != nil {
		options.OnGap(ctx, s.runID, reason)
	}
}

// abandon stops following because a context ended. The stream holds nothing
// then, but a later call can still finish it by polling.
func (s *Stream) abandon(err error) error {
	if failure, ok := errors.AsType[*StreamError](err); ok {
		return failure
	}
	s.interrupt(events.GapAttached)
	s.client.hub.leave(s)
	failure := &StreamError{RunID: s.runID, Err: err}
	s.update(func() { // which wakes anyone else who waits, to set the timer again
		failure.State = s.state
		s.rest()
	})
	return failure
}

func (s *Stream) fail(err error) { s.update(func() { s.failLocked(err) }) }

func (s *Stream) failLocked(err error) {
	if s.run == nil && s.err == nil {
		s.err = &StreamError{s.runID, s.state, err}
	}
	s.rest()
}

func (s *Stream) push(e *events.Envelope) {
	s.update(func() {
		if s.err == nil {
			s.assembler.Push(e)
			s.schedule.heard = true
		}
	})
}

func (s *Stream) interrupt(reason events.GapReason) {
	s.update(func() { s.assembler.Interrupt(reason) })
}

func (s *Stream) gap() events.GapReason {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.assembler.Gap()
}

// fork returns nil if the stream has ended.
func (s *Stream) fork() *events.Assembler {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return nil
	}
	return s.assembler.Fork()
}

// update changes the stream and wakes whoever waits on it.
func (s *Stream) update(change func()) {
	s.mu.Lock()
	change()
	s.mu.Unlock()
	ring(s.eventBell, s.resultBell)
}

func ring(bells ...chan struct{}) {
	for _, bell := range bells {
		select {
		case bell <- struct{}{}:
		default:
		}
	}
}

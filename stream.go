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

// A stream is in one of four states:
//
//	typing    Deltas are shown as they arrive. The run is read only when they fall silent.
//	polling   There is no feed, or a gap, or the final event has come. Deltas are no longer
//	          relied on, and the run is read again and again.
//	finished  A read has found the run over. Stream.run is set.
//	failed    The stream was closed, or cannot follow the run any further. Stream.err is set.
//
// A gap moves a stream from typing to polling for good. Only a read finishes it.
//
// When a delta is lost, the event after it takes this path:
//
//  1. The socket's reader (tcp/socket.go or rest/socket.go) parses it (internal/frame) and
//     delivers it (internal/link) to the router (internal/router).
//  2. The router gives it to the stream's subscription (stream_subscription.go), which pushes
//     it into the assembler (events/assembler.go).
//  3. The assembler finds the hole in the numbering (events/sequence.go), and reports a gap.
//  4. The schedule (stream_schedule.go) then makes reads due. Each read (stream_poll.go) gives
//     the assembler the stored text, from which it makes the rest of the events.
//
// Locks are taken in this order: the transport's, the router's, the stream's, the
// journal writer's. The registry's lock is never held together with any of them.

// A Stream follows the answer to one question. Whatever is lost, repeated, reordered or
// cut on the way, it ends with the text and blocks that the server stored, or with an
// error.
//
// Streams come from [ChatService.Ask] and [ChatService.Attach]. One goroutine at a time
// may read a stream's events. Its other methods are safe to call from any goroutine.
type Stream struct {
	client        *Client
	subscription  *subscription
	runID         string
	receipt       *Receipt
	writesJournal bool
	// The reader of events and the callers of Result are woken through separate
	// channels, so that neither can take a wake-up that the other needs.
	wakeReader, wakeResult chan struct{}

	mu          sync.Mutex
	assembler   *events.Assembler
	live        bool // events can reach this stream
	gapReported bool
	consumers   int  // the calls of Events and Result in progress
	usesNext    bool // someone calls Next, and may be between two calls
	schedule    schedule
	timer       *time.Timer // wakes the consumers when a read is due
	timerAt     time.Time
	cancelRead  context.CancelFunc // set while a read is in flight
	state       RunState
	run         *Run
	err         error
}

var errZeroStream = errors.New("aichat: the Stream did not come from Ask or Attach")

// newStream returns a stream that has no assembler until its subscription starts.
func newStream(c *Client, session *listenSession, runID string, state RunState) *Stream {
	s := &Stream{
		client: c, runID: runID, state: state,
		wakeReader: make(chan struct{}, 1), wakeResult: make(chan struct{}, 1),
		schedule: schedule{options: &c.options, since: time.Now()},
	}
	s.subscription = &subscription{stream: weak.Make(s), runID: runID, session: session}
	return s
}

// RunID returns the id of the run, with which [ChatService.Attach] can follow it again.
func (s *Stream) RunID() string { return s.runID }

// Receipt returns the server's reply to the question, or nil if the stream came from
// [ChatService.Attach]. If its Idempotent field is true, the request id had been used
// before, and this is the answer to the question that was sent with it first.
func (s *Stream) Receipt() *Receipt { return s.receipt }

// Text returns the answer's text so far, whether or not its events have been read. It is only
// a preview until [Stream.Result] has returned or the last event has been read, because a
// stream recovers lost text only while someone waits on it.
func (s *Stream) Text() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.assembler == nil {
		return ""
	}
	return s.assembler.Text()
}

// Next returns the next event, or [io.EOF] after the last one. If ctx ends first, it
// returns ctx's error and the stream can still be used. Any other error is a
// [*StreamError].
func (s *Stream) Next(ctx context.Context) (events.Event, error) { return s.next(ctx, true) }

// next is Next for its own callers and for Events. Only the former are remembered in usesNext,
// since Events counts itself among the consumers for as long as it runs.
func (s *Stream) next(ctx context.Context, calledAsNext bool) (event events.Event, err error) {
	err = s.await(ctx, s.wakeReader, func() (ok bool) {
		s.usesNext = s.usesNext || calledAsNext
		event, ok = s.assembler.Next()
		return ok || s.run != nil
	})
	if event == nil && err == nil {
		return nil, io.EOF
	}
	return event, err
}

// Events yields the events that have not been read yet. It ends after [events.Completed],
// [events.Failed], [events.Cancelled] or a [*StreamError].
//
// If ctx ends, the stream stops following the run, unless another goroutine is still
// using the stream. The run goes on at the server.
func (s *Stream) Events(ctx context.Context) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		s.addConsumers(+1)
		defer s.addConsumers(-1)
		for {
			// Next alone would go on returning events for as long as some are waiting.
			if err := ctx.Err(); err != nil && !s.finished() {
				yield(nil, s.giveUp(err))
				return
			}
			event, err := s.next(ctx, false)
			if err == io.EOF { //nolint:errorlint // a wrapped EOF is a lost connection
				return
			}
			if err != nil {
				yield(nil, s.giveUp(err))
				return
			}
			if !yield(event, nil) {
				return
			}
		}
	}
}

// Result waits for the run to finish and returns it, whether or not the events have been
// read. A run that failed or was cancelled is returned together with a [*RunError].
//
// If ctx ends, the stream stops following the run, unless another goroutine is still
// using the stream. The run goes on at the server.
func (s *Stream) Result(ctx context.Context) (*Run, error) {
	s.addConsumers(+1)
	defer s.addConsumers(-1)
	defer notify(s.wakeResult) // other callers wait on the same channel

	var run *Run
	err := s.await(ctx, s.wakeResult, func() bool {
		run = s.run
		return run != nil
	})
	switch {
	case err != nil:
		return nil, s.giveUp(err)
	case run.State != RunCompleted:
		return run, &RunError{run.ID, run.State, run.ErrorCode}
	}
	return run, nil
}

// Cancel stops the run at the server. The stream then ends the way the run did, which is
// with an answer if the run had already finished.
func (s *Stream) Cancel(ctx context.Context) error {
	if s.client == nil {
		return errZeroStream
	}
	if _, err := s.client.Chat.CancelRun(ctx, s.runID); err != nil {
		return err
	}
	s.update(s.schedule.readNow)
	return nil
}

// Close stops following the run and frees the stream. The run goes on at the server. A
// finished stream keeps its result. The error is always nil.
func (s *Stream) Close() error {
	if s.client != nil {
		s.client.streams.closeStream(s.subscription)
	}
	return nil
}

// await returns once ready, which runs under the lock, reports true. Meanwhile it starts
// each read that falls due, so a stream that nobody waits on sends nothing.
func (s *Stream) await(ctx context.Context, wake <-chan struct{}, ready func() bool) error {
	if s.client == nil {
		return errZeroStream
	}
	for {
		s.mu.Lock()
		if reason := s.assembler.Gap(); reason != "" && !s.gapReported {
			s.gapReported = true
			s.mu.Unlock()
			s.reportGap(ctx, reason)
			continue
		}
		if ready() {
			s.mu.Unlock()
			return nil
		}
		err := s.err
		if err == nil {
			err = ctx.Err()
		}
		if err != nil {
			s.mu.Unlock()
			return err
		}
		s.pollIfDue(ctx)
		s.mu.Unlock()

		select {
		case <-wake:
		case <-ctx.Done():
		}
	}
}

func (s *Stream) reportGap(ctx context.Context, reason events.GapReason) {
	options := &s.client.options
	options.Logger.DebugContext(ctx, "aichat: gap in a stream", "run", s.runID, "reason", reason)
	if options.OnGap != nil {
		options.OnGap(ctx, s.runID, reason)
	}
}

// giveUp returns the error for a consumer that cannot go on. If the cause is that its
// context ended and it is the only consumer, the stream stops following the run. A later
// call can still finish it by polling, so a read that is in flight is left to complete.
func (s *Stream) giveUp(err error) error {
	if _, failed := errors.AsType[*StreamError](err); failed || s.client == nil {
		return err
	}
	failure := &StreamError{RunID: s.runID, Err: err}
	var alone bool
	s.update(func() {
		failure.State = s.state
		alone = s.consumers == 1 && !s.usesNext
		if alone {
			s.assembler.Interrupt(events.GapAttached)
		}
	})
	if alone {
		s.client.streams.remove(s.subscription, false)
	}
	return failure
}

// fail ends a stream that has not ended yet. The caller holds the lock.
func (s *Stream) fail(err error) {
	if s.run == nil && s.err == nil {
		s.err = &StreamError{s.runID, s.state, err}
	}
	s.stopPolling()
}

func (s *Stream) finished() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.run != nil
}

func (s *Stream) addConsumers(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.consumers += n
}

// update changes the stream under its lock, and wakes whoever waits on it.
func (s *Stream) update(change func()) {
	s.mu.Lock()
	change()
	s.mu.Unlock()
	notify(s.wakeReader)
	notify(s.wakeResult)
}

// notify wakes one goroutine that waits on a channel with a capacity of 1, or the next
// one that comes to wait. It never blocks.
func notify(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

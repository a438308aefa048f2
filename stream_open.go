package aichat

import (
	"context"
	"time"

	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/internal/router"
)

// Ask sends a question and returns the stream of its answer. ctx covers only the
// sending. If Ask fails, the [Error] has the RequestID with which to try again.
//
// A RequestID that was used before gives the earlier question's answer. The stream's
// [Stream.Receipt] says when that has happened.
func (s *ChatService) Ask(ctx context.Context, p SendMessageParams, extra ...Field) (*Stream, error) {
	session, err := s.client.streams.acquire(ctx)
	if err != nil {
		failure := notSent(sendMessage.Name, err)
		failure.RequestID = p.RequestID
		return nil, failure
	}
	defer s.client.streams.release()

	// Events can arrive before the reply that names their run, so we listen first.
	question := session.Router.Expect(p.ConversationID)
	defer session.Router.Forget(question)
	receipt, err := s.SendMessage(ctx, p, extra...)
	if err != nil {
		return nil, err
	}

	stream := newStream(s.client, session, receipt.RunID, receipt.State)
	stream.receipt = receipt
	if receipt.State.Finished() {
		stream.schedule.readNow()
	}
	// A request id that was made for this call can repeat only its own first attempt.
	freshID := p.RequestID == "" && len(extra) == 0
	receipt.Idempotent = receipt.Idempotent && !freshID
	if !receipt.Idempotent {
		stream.followNewRun(question)
	} else {
		stream.followEarlierRun(ctx)
	}
	s.client.streams.add(stream.subscription)
	return stream, nil
}

// Attach follows a run that was started earlier or elsewhere. It first reads the run
// from the server, so it fails unless this client's token may see it.
//
// The new stream starts with the text so far and goes on live if another stream on the
// same connection follows the run, or if [Options.Journal] has the run's events.
// Otherwise it polls, and may get the text only at the end.
func (s *ChatService) Attach(ctx context.Context, runID string) (*Stream, error) {
	run, err := s.client.readRun(ctx, runID)
	if err != nil {
		return nil, err
	}
	session, err := s.client.streams.acquire(ctx)
	if err != nil {
		return nil, notSent(getRun.Name, err)
	}
	defer s.client.streams.release()

	stream := newStream(s.client, session, runID, run.State)
	stream.followEarlierRun(ctx)
	s.client.streams.add(stream.subscription)
	stream.applyRead(ctx, readResult{run: run, began: time.Now()})
	return stream, nil
}

// followNewRun subscribes to a run whose events have been kept from its start.
func (s *Stream) followNewRun(question *router.Question) {
	s.writesJournal = s.client.options.Journal != nil
	s.subscription.session.Router.Subscribe(s.runID, s.subscription, question)
}

// followEarlierRun finds the best source of events for a run whose start was missed.
func (s *Stream) followEarlierRun(ctx context.Context) {
	sub, options := s.subscription, &s.client.options
	switch {
	case options.Journal == nil || s.state.Finished():
		sub.session.Router.Subscribe(s.runID, sub, nil)
	case !sub.session.Router.Join(s.runID, sub):
		sub.Start(new(events.Assembler), false)
		ctx, sub.stopJournal = context.WithCancel(context.WithoutCancel(ctx))
		go sub.followJournal(ctx, options)
	}
}

package aichat

import (
	"context"
	"weak"

	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/internal/journal"
)

// A subscription ties a stream to its source of events, which is a router or the
// journal. It points to the stream weakly, so the garbage collector can free a stream
// that was dropped without Close.
type subscription struct {
	stream  weak.Pointer[Stream]
	runID   string
	session *listenSession

	// These are set before the stream is handed to its caller, and may be nil.
	writer      *journal.Writer    // copies the events to the journal
	stopJournal context.CancelFunc // stops reading from the journal
}

// Start implements router.Subscriber.
func (sub *subscription) Start(assembler *events.Assembler, live bool) {
	sub.update(func(s *Stream) {
		s.assembler, s.live = assembler, live
		if s.writesJournal && live {
			sub.writer = newJournalWriter(&s.client.options, s.runID, assembler.Fork())
		}
	})
}

// Event implements router.Subscriber.
func (sub *subscription) Event(e *events.Envelope) {
	sub.update(func(s *Stream) {
		s.assembler.Push(e)
		s.schedule.onEvent()
	})
	if sub.writer != nil {
		sub.writer.Push(e)
	}
}

// FeedChanged implements router.Subscriber. A feed that comes up makes a gap too, because the run
// went on while it was down.
func (sub *subscription) FeedChanged(live bool) {
	sub.update(func(s *Stream) {
		s.assembler.Interrupt(events.GapConnection)
		if live {
			s.schedule.onReconnect()
		}
	})
	if sub.writer != nil {
		sub.writer.Interrupt()
	}
}

// Fork implements router.Subscriber.
func (sub *subscription) Fork() (fork *events.Assembler) {
	sub.update(func(s *Stream) { fork = s.assembler.Fork() })
	return fork
}

// update changes the stream, unless it has failed or been dropped.
func (sub *subscription) update(change func(*Stream)) {
	if s := sub.stream.Value(); s != nil {
		s.update(func() {
			if s.err == nil {
				change(s)
			}
		})
	}
}

// cancel stops the events. It tells the journal's readers whether the run is finished,
// or whether they must poll from here on.
func (sub *subscription) cancel(finished bool) {
	sub.session.Router.Unsubscribe(sub.runID, sub)
	switch {
	case sub.stopJournal != nil:
		sub.stopJournal()
	case sub.writer != nil && finished:
		sub.writer.Finish()
	case sub.writer != nil:
		sub.writer.Interrupt()
	}
}

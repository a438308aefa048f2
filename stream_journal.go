package aichat

import (
	"context"
	"iter"
	"time"

	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/internal/journal"
)

// A Journal keeps the events of runs in progress where every replica of a backend can
// read them. The client that asks a question writes to it, and [ChatService.Attach] on
// any other client starts with the text so far and goes on live. Package redisjournal
// has one.
//
// Entries are opaque, and hold the answer's text. A journal may lose, repeat or reorder
// them, or fail altogether: the answer then comes by polling. It should drop a run's
// entries soon after the last one. Its methods are called from many goroutines.
type Journal interface {
	// Append adds entries to the end of a run's list. A slow call does not delay the
	// stream, and its context ends after 5 s. Calls for one run never overlap.
	Append(ctx context.Context, runID string, entries [][]byte) error

	// Follow yields a run's entries from the first, and then each new one as it comes,
	// until ctx ends or an error has been yielded. If the run has no entries yet, it
	// waits for them. It is called only after the server has let the user read the run.
	Follow(ctx context.Context, runID string) iter.Seq2[[]byte, error]
}

// journalTimeout bounds one call of [Journal.Append].
const journalTimeout = 5 * time.Second

// newJournalWriter returns a writer that starts with what assembler holds.
func newJournalWriter(options *Options, runID string, assembler *events.Assembler) *journal.Writer {
	return journal.NewWriter(assembler, func(entries [][]byte) error {
		ctx, cancel := context.WithTimeout(context.Background(), journalTimeout)
		defer cancel()
		err := options.Journal.Append(ctx, runID, entries)
		if err != nil {
			options.Logger.Warn("aichat: writing to the journal failed; other replicas will poll", "run", runID, "error", err)
		}
		return err
	})
}

// followJournal feeds the stream from the journal until ctx ends. The stream polls
// until the first entry comes, because the replica that asked may be writing none.
func (sub *subscription) followJournal(ctx context.Context, options *Options) {
	var reader journal.Reader
	for entry, err := range options.Journal.Follow(ctx, sub.runID) {
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			options.Logger.WarnContext(ctx, "aichat: reading the journal failed; the answer will come by polling", "run", sub.runID, "error", err)
			break
		}
		sub.update(func(s *Stream) {
			s.live = true
			reader.Push(s.assembler, entry)
			s.schedule.onEvent()
		})
	}
	if ctx.Err() == nil {
		sub.FeedChanged(false)
	}
}

package web

import (
	"context"
	"errors"
	"net/http"

	"github.com/aichat/aichat"
)

// relay writes a stream as server-sent events, until it ends or the page leaves.
func (r *request) relay(stream *aichat.Stream, conversationID string) {
	header := r.w.Header()
	header.Set("Content-Type", "text/event-stream")
	header.Set("Cache-Control", "no-store, no-transform") // a proxy that compresses would hold deltas back
	header.Set("X-Accel-Buffering", "no")                 // as would nginx
	header.Set("X-Vercel-AI-UI-Message-Stream", "v1")

	answer := &answerEncoder{formatter: r.formatter(), render: r.handler.options.RenderHTML}
	answer.start(stream.RunID(), conversationID)
	for {
		answer.heartbeat(r.handler.options.Heartbeat)
		if !r.relayInterval(stream, answer) {
			return
		}
	}
}

// relayInterval relays events for one heartbeat interval, and reports whether
// to go on. The interval has one context and one write deadline, so that a delta
// needs neither.
func (r *request) relayInterval(stream *aichat.Stream, answer *answerEncoder) bool {
	options := &r.handler.options
	r.allowWrites(options.Heartbeat + options.StallTimeout)
	ctx, cancel := context.WithTimeout(r.Context(), options.Heartbeat)
	defer cancel()
	for r.flush(answer) == nil && !answer.ended {
		if ctx.Err() != nil {
			return r.Context().Err() == nil
		}
		// Next, unlike Events, leaves the stream as it is when its context ends.
		event, err := stream.Next(ctx)
		if err == nil {
			answer.add(event)
		} else if _, lost := errors.AsType[*aichat.StreamError](err); lost || ctx.Err() == nil {
			answer.fail(r.publicError(err).Code)
		}
	}
	return false
}

// flush sends what the encoder holds.
func (r *request) flush(answer *answerEncoder) error {
	chunks := answer.take()
	if len(chunks) == 0 {
		return nil
	}
	if _, err := r.w.Write(chunks); err != nil {
		return err
	}
	// Behind a middleware that cannot flush, the answer still comes, all at once.
	if err := r.control.Flush(); err != nil && !errors.Is(err, http.ErrNotSupported) {
		return err
	}
	return nil
}

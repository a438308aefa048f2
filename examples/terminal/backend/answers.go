package backend

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/format"
)

const (
	// heartbeat keeps proxies from closing a quiet answer.
	heartbeat = 15 * time.Second
	// maxUnwatched bounds how long a run is followed for a page that has left.
	maxUnwatched = 10 * time.Minute
)

// ask puts a question, and replies with the events of its answer.
func (s *Server) ask(w http.ResponseWriter, r *http.Request, t trader) error {
	var body struct {
		Text string `json:"text"`
		// The page makes the id, so that asking again after an error starts no second run.
		RequestID string `json:"requestId"`
	}
	if err := readJSON(w, r, &body); err != nil {
		return err
	}
	if strings.TrimSpace(body.Text) == "" {
		return errBadRequest
	}
	outlasting := context.WithoutCancel(r.Context())
	stream, err := t.client.Chat.Ask(outlasting, aichat.SendMessageParams{
		ConversationID: r.PathValue("id"), Content: body.Text, RequestID: body.RequestID,
	})
	if err != nil {
		return err
	}
	s.relay(w, r, t, stream)

	// The page may have left in mid-answer. While this stream stays open, Attach
	// starts with the text so far and goes on live.
	t.hold()
	go func() {
		defer t.release()
		defer stream.Close()
		ctx, cancel := context.WithTimeout(outlasting, maxUnwatched)
		defer cancel()
		_, _ = stream.Result(ctx)
	}()
	return nil
}

// attach replies with the events of a run that a page did not see begin.
func (s *Server) attach(w http.ResponseWriter, r *http.Request, t trader) error {
	stream, err := t.client.Chat.Attach(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	defer stream.Close()
	s.relay(w, r, t, stream)
	return nil
}

func cancelRun(w http.ResponseWriter, r *http.Request, t trader) error {
	if _, err := t.client.Chat.CancelRun(r.Context(), r.PathValue("id")); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// A pageEvent is what the page gets beside the SDK's own events.
type pageEvent struct {
	Type   string         `json:"type"`
	RunID  string         `json:"runId,omitzero"`  // of "run", which comes first
	Blocks []format.Block `json:"blocks,omitzero"` // of "blocks", as the view model
	Error  string         `json:"error,omitzero"`  // of "error": the run could not be followed
}

// relay writes a stream as server-sent events, until it ends or the page leaves.
func (s *Server) relay(w http.ResponseWriter, r *http.Request, t trader, stream *aichat.Stream) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no") // for nginx
	defer func() { _ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) }()

	for gone := send(w, pageEvent{Type: "run", RunID: stream.RunID()}); gone == nil && r.Context().Err() == nil; {
		// Next, unlike Events, leaves the stream following when its context ends.
		ctx, cancel := context.WithTimeout(r.Context(), heartbeat)
		event, err := stream.Next(ctx)
		cancel()

		if _, lost := errors.AsType[*aichat.StreamError](err); lost {
			_ = send(w, pageEvent{Type: "error", Error: s.problemOf(r, err).Code})
			return
		}
		switch event := event.(type) {
		case nil:
			if errors.Is(err, io.EOF) {
				return
			}
			gone = flush(w, ": waiting")
		case events.Blocks:
			gone = send(w, pageEvent{Type: "blocks", Blocks: t.format.View(event.Blocks)})
		default:
			gone = send(w, event)
		}
	}
}

func send[T any](w http.ResponseWriter, event T) error {
	data, err := json.Marshal(event) // one line, whatever the text holds
	if err != nil {
		return err
	}
	return flush(w, "data: "+string(data))
}

func flush(w http.ResponseWriter, line string) error {
	socket := http.NewResponseController(w)
	_ = socket.SetWriteDeadline(time.Now().Add(socketTimeout))
	if _, err := fmt.Fprint(w, line, "\n\n"); err != nil {
		return err
	}
	return socket.Flush()
}

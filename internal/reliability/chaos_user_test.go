package reliability

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/aichat/aichat"
	mock "github.com/aichat/aichat/mockserver"
)

// converse does what a careful user would. It goes on after each error that the documentation says
// can be got past, and fails on any other.
func (w *world) converse(ctx context.Context, q question) error {
	chat := w.clients[0][q.User].Chat
	conversationID, err := w.create(ctx, chat, q)
	if err != nil {
		return err
	}

	askCtx, cancel := context.WithCancel(ctx)
	params := aichat.SendMessageParams{ConversationID: conversationID, Content: q.Script.Match}
	stream, err := chat.Ask(askCtx, params)
	for err != nil && w.waitToRetry(ctx, err) {
		failure, _ := errors.AsType[*aichat.Error](err)
		params.RequestID = failure.RequestID
		stream, err = chat.Ask(askCtx, params)
	}
	cancel()
	if err != nil {
		return err
	}
	if q.Dawdle > 0 {
		if _, err := w.clients[q.Replica][1-q.User].Chat.Attach(ctx, stream.RunID()); err == nil {
			return errors.New("another user attached to the run")
		}
	}
	if err := w.follow(ctx, q, stream); err != nil {
		return err
	}
	return w.rename(ctx, chat, q, conversationID)
}

func (w *world) create(ctx context.Context, chat *aichat.ChatService, q question) (id string, err error) {
	for attempt := 0; ; attempt++ {
		title := fmt.Sprint(q.Script.Match, " attempt ", attempt)
		conversation, err := chat.CreateConversation(ctx, aichat.CreateConversationParams{Title: title})
		switch {
		case err == nil:
			return conversation.ID, nil
		case !w.waitToRetry(ctx, err):
			return "", err
		case !errors.Is(err, aichat.ErrOutcomeUnknown) && w.hasTitle(title):
			return "", fmt.Errorf("it was done, and the error does not allow for that: %w", err)
		}
	}
}

// rename checks that the last write wins, unless an earlier one has said that its outcome is unknown.
func (w *world) rename(ctx context.Context, chat *aichat.ChatService, q question, conversationID string) error {
	var last string
	for i := range q.Renames {
		title := fmt.Sprint(q.Script.Match, " renamed ", i)
		_, err := chat.UpdateConversation(ctx, aichat.UpdateConversationParams{ConversationID: conversationID, Title: &title})
		switch {
		case err == nil:
			last = title
		case errors.Is(err, aichat.ErrOutcomeUnknown):
			return nil
		case !w.waitToRetry(ctx, err):
			return err
		}
	}
	if last == "" {
		return nil
	}
	time.Sleep(time.Minute)
	if !w.hasTitle(last) {
		return fmt.Errorf("the title %q was stored, and an earlier write has undone it", last)
	}
	return nil
}

func (w *world) hasTitle(title string) bool {
	return slices.ContainsFunc(w.server.Snapshot().Conversations, func(c mock.Conversation) bool { return c.Title == title })
}

// waitToRetry waits a moment, and reports whether trying again can get past err.
func (w *world) waitToRetry(ctx context.Context, err error) bool {
	time.Sleep(time.Second)
	hadOldToken := w.RotateAfter > 0 && errors.Is(err, aichat.ErrUnauthorized)
	return ctx.Err() == nil &&
		(errors.Is(err, aichat.ErrNotSent) || errors.Is(err, aichat.ErrOutcomeUnknown) || errors.Is(err, aichat.ErrRateLimited) || hadOldToken)
}

// follow shows an answer to its end, attaching anew after a reload or an error.
func (w *world) follow(ctx context.Context, q question, stream *aichat.Stream) error {
	chat, runID := w.clients[q.Replica][q.User].Chat, stream.RunID()
	for reloadAfter := q.ReloadAfter; ; reloadAfter = 0 {
		finished, err := w.watch(ctx, q, stream, reloadAfter)
		if finished || err != nil && !w.waitToRetry(ctx, err) {
			return err
		}
		old := stream
		for stream, err = chat.Attach(ctx, runID); err != nil; stream, err = chat.Attach(ctx, runID) {
			if !w.waitToRetry(ctx, err) {
				return err
			}
		}
		if w.Journal == nil {
			old.Close()
		} else {
			defer old.Close() // it goes on writing the journal
		}
	}
}

// watch shows a stream from its start, and checks every step of it.
func (w *world) watch(ctx context.Context, q question, stream *aichat.Stream, stopAfter int) (finished bool, err error) {
	var v view
	began := time.Now()
	w.streams.Add(1)
	defer func() { w.followed.Add(int64(time.Since(began))) }()
	for stopAfter == 0 || len(v.events) < stopAfter {
		event, err := stream.Next(ctx)
		switch {
		case err == io.EOF: //nolint:errorlint // a wrapped EOF is a lost connection
			stored, _ := w.server.Run(stream.RunID())
			cut := w.Way == overTCP && w.Outage > 0 && began.Before(outageBegins) && stored.FinishedAt.After(outageBegins)
			if cut && v.gaps == 0 && stream.Receipt() != nil {
				return true, errors.New("no gap, though the connection was cut")
			}
			return true, v.differs(stored)
		case err != nil:
			return false, err
		}
		v.take(event)
		own := strings.Join(q.Script.Deltas, "")
		if !strings.HasPrefix(own, v.text) || v.replaced {
			// Only a lost first delta may show a wrong text, and even that is a part of the user's own.
			if !w.canLoseFirstDeltaUnseen() || !strings.Contains(own, v.text) && strings.ContainsAny(v.text, strings.Replace("012", own[:1], "", 1)) {
				return true, fmt.Errorf("a wrong text was shown: %s", marshal(v.events))
			}
		}
		if v.gaps > 0 && w.losesNoEvent() && q.ReloadAfter == 0 && !stream.Receipt().Idempotent {
			return true, fmt.Errorf("a gap, though nothing was lost: %s", marshal(v.events))
		}
		time.Sleep(q.Dawdle)
	}
	return false, nil
}

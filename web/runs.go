package web

import (
	"context"
	"errors"
	"time"

	"github.com/aichat/aichat"
)

const (
	// maxRegenerations bounds the runs of one question, which each regenerate walks through.
	maxRegenerations = 20
	// A cancelled run may keep its conversation busy for a moment.
	busyAttempts = 20
	busyPause    = 250 * time.Millisecond
)

// ask puts the request's last question, and streams its answer.
func (r *request) ask() error {
	q, err := readQuestion(r)
	if err != nil {
		return err
	}
	release, err := r.handler.reserveStream(r.viewer)
	if err != nil {
		return err
	}
	defer release()

	// A page that leaves just after sending must still find its answer later.
	stream, conversationID, err := r.start(context.WithoutCancel(r.Context()), q)
	if err != nil {
		return err
	}
	defer r.lease.Follow(stream)
	r.relay(stream, conversationID)
	return nil
}

// start puts q in the conversation that its chat id stands for.
func (r *request) start(ctx context.Context, q *question) (stream *aichat.Stream, conversationID string, err error) {
	stream, err = r.askIn(ctx, q.chatID, q)
	if !isUnknownID(err) {
		return stream, q.chatID, err
	}
	if errors.Is(err, aichat.ErrInvalidData) { // which may be about the question, not the id
		_, lookupErr := r.chat.GetConversation(ctx, aichat.GetConversationParams{ConversationID: q.chatID, Limit: 1})
		if !isUnknownID(lookupErr) {
			return nil, "", err
		}
	}
	if q.knownConversation != "" {
		stream, err = r.askIn(ctx, q.knownConversation, q)
		return stream, q.knownConversation, err
	}
	if conversationID, err = r.findOrCreateTagged(ctx, q); err != nil {
		return nil, "", err
	}
	if stream, err = r.askIn(ctx, conversationID, q); err != nil {
		r.discardIfEmpty(ctx, conversationID)
	}
	return stream, conversationID, err
}

// askIn derives the request id from the question, so that the module answers a
// repeated request with the first run. For regenerate it passes over the runs
// that ended without an answer, each of which gives the id of the next.
func (r *request) askIn(ctx context.Context, conversationID string, q *question) (*aichat.Stream, error) {
	params := aichat.SendMessageParams{
		ConversationID: conversationID, Content: q.text, RequestID: digest(conversationID, q.id, q.text, q.replaces),
	}
	for range maxRegenerations {
		stream, err := r.chat.Ask(ctx, params)
		if errors.Is(err, aichat.ErrConversationBusy) {
			stream, err = r.askInPlaceOfAbandoned(ctx, params, q)
		}
		if err != nil || !q.regenerate || !isFailedRepeat(stream.Receipt()) {
			return stream, err
		}
		stream.Close()
		params.RequestID = digest(params.RequestID, stream.RunID())
	}
	return nil, errRateLimited
}

// isFailedRepeat reports whether the module gave back an earlier run that has no answer.
func isFailedRepeat(receipt *aichat.Receipt) bool {
	return receipt.Idempotent && (receipt.State == aichat.RunFailed || receipt.State == aichat.RunCancelled)
}

// askInPlaceOfAbandoned handles a question to a busy conversation. useChat's
// stop only drops the connection, so a page that has seen the run in progress and
// asks something else has abandoned it, and the run is cancelled. A run that the
// page has not seen, such as another tab's, is left alone.
func (r *request) askInPlaceOfAbandoned(ctx context.Context, params aichat.SendMessageParams, q *question) (*aichat.Stream, error) {
	page, err := r.chat.GetConversation(ctx, aichat.GetConversationParams{ConversationID: params.ConversationID, Limit: 1})
	if err != nil {
		return nil, err
	}
	if page.ActiveRun != nil {
		if !q.follows(page.ActiveRun.ID, lastMessage(page)) {
			return nil, errBusy
		}
		if _, err := r.chat.CancelRun(ctx, page.ActiveRun.ID); err != nil {
			return nil, err
		}
	}
	for attempt := 1; ; attempt++ {
		stream, err := r.chat.Ask(ctx, params)
		if !errors.Is(err, aichat.ErrConversationBusy) || attempt == busyAttempts {
			return stream, err
		}
		time.Sleep(busyPause)
	}
}

// lastMessage returns the zero message for an empty page.
func lastMessage(page *aichat.History) aichat.Message {
	if len(page.Messages) == 0 {
		return aichat.Message{}
	}
	return page.Messages[len(page.Messages)-1]
}

// resume streams the conversation's latest answer from its start. It does so
// even if the run has ended, which may have happened after the page loaded its
// history. The page replaces a message that it has already, by its id.
func (r *request) resume() error {
	page, err := r.history(r.Context(), 1, "")
	if errors.Is(err, aichat.ErrNotFound) { // a new chat, which has no conversation yet
		return r.writeNoContent()
	}
	if err != nil {
		return err
	}
	runID := lastMessage(page).RunID
	switch {
	case page.ActiveRun != nil:
		runID = page.ActiveRun.ID
	case runID == "", runID == r.URL.Query().Get("after"):
		return r.writeNoContent()
	}
	release, err := r.handler.reserveStream(r.viewer)
	if err != nil {
		return err
	}
	defer release()
	stream, err := r.chat.Attach(r.Context(), runID)
	if err != nil {
		return err
	}
	defer stream.Close()
	r.relay(stream, page.Conversation.ID)
	return nil
}

// stop cancels the run in progress, if there is one. A page names the answer
// that it means, so that a late request cannot cancel the next one.
func (r *request) stop() error {
	var body struct {
		MessageID string `json:"messageId"`
	}
	if err := readJSON(r, &body); err != nil {
		return err
	}
	ctx := context.WithoutCancel(r.Context())
	page, err := r.history(ctx, 1, "")
	if err != nil {
		return err
	}
	if run := page.ActiveRun; run != nil && (body.MessageID == "" || body.MessageID == run.ID) {
		if _, err := r.chat.CancelRun(ctx, run.ID); err != nil {
			return err
		}
	}
	return r.writeNoContent()
}

// vote rates an answer. The page knows it by its run's id, and the module by a message id.
func (r *request) vote() error {
	var body struct {
		MessageID string        `json:"messageId"`
		Rating    aichat.Rating `json:"rating"`
		Comment   string        `json:"comment"`
	}
	if err := readJSON(r, &body); err != nil {
		return err
	}
	if body.MessageID == "" || body.Rating != aichat.RatingUp && body.Rating != aichat.RatingDown {
		return badRequest(`A vote needs the answer's "messageId", and a "rating" of 1 or -1.`)
	}
	params := aichat.AddFeedbackParams{MessageID: body.MessageID, Rating: body.Rating, Comment: body.Comment}
	switch run, err := r.chat.GetRun(r.Context(), body.MessageID); {
	case isUnknownID(err): // an answer that was stored without its run's id goes by its own
	case err != nil:
		return err
	case run.AnswerMessageID == "":
		return errInvalidState
	default:
		params.MessageID = run.AnswerMessageID
	}
	if _, err := r.chat.AddFeedback(r.Context(), params); err != nil {
		return err
	}
	return r.writeNoContent()
}

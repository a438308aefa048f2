package web

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/connect"
)

// An Error is a refusal as the browser gets it.
type Error struct {
	Status  int    `json:"-"`
	Code    string `json:"error"`   // stable, for a page to act on and translate
	Message string `json:"message"` // in English, for developers
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

// codeRunFailed ends the stream of a run that failed.
const codeRunFailed = "run_failed"

var (
	errRejected       = badRequest("The chat module rejected a value, which may be too long.")
	errUnauthorized   = &Error{http.StatusUnauthorized, "unauthorized", "The user is not signed in, or their token was refused."}
	errCrossOrigin    = &Error{http.StatusForbidden, "cross_origin", "Requests from this origin are not allowed."}
	errNotFound       = &Error{http.StatusNotFound, "not_found", "The user has no such conversation, message or agent."}
	errBusy           = &Error{http.StatusConflict, "busy", "The conversation is still answering another question."}
	errInvalidState   = &Error{http.StatusConflict, "invalid_state", "The state of the conversation or the answer does not allow this."}
	errRateLimited    = &Error{http.StatusTooManyRequests, "rate_limited", "There have been too many requests."}
	errTooManyStreams = &Error{http.StatusTooManyRequests, "too_many_streams", "The user has too many open streams."}
	errUnavailable    = &Error{http.StatusServiceUnavailable, "unavailable", "The chat is not available. It is safe to send a question again."}
)

func badRequest(message string, args ...any) *Error {
	return &Error{http.StatusBadRequest, "bad_request", fmt.Sprintf(message, args...)}
}

// publicError returns what the browser may know of err, and logs what it may not.
func (r *request) publicError(err error) *Error {
	if own, ok := errors.AsType[*Error](err); ok {
		return own
	}
	switch {
	case errors.Is(err, aichat.ErrUnauthorized):
		return errUnauthorized
	case errors.Is(err, aichat.ErrNotFound), errors.Is(err, aichat.ErrForbidden): // another user's ids stay secret
		return errNotFound
	case errors.Is(err, aichat.ErrConversationBusy):
		return errBusy
	case errors.Is(err, aichat.ErrInvalidState):
		return errInvalidState
	case errors.Is(err, aichat.ErrRateLimited):
		return errRateLimited
	}
	public, level := errUnavailable, slog.LevelError
	switch {
	case errors.Is(err, aichat.ErrInvalidData):
		public, level = errRejected, slog.LevelWarn
	case errors.Is(err, connect.ErrPoolFull):
		level = slog.LevelWarn
	case r.Context().Err() != nil, errors.Is(err, aichat.ErrClosed):
		level = slog.LevelDebug
	}
	r.handler.options.Logger.Log(r.Context(), level, "aichat: a web request failed", "route", r.Pattern, "error", err)
	return public
}

func writeError(w http.ResponseWriter, e *Error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(e.Status)
	_ = json.MarshalWrite(w, e) // a browser that has left cannot be told
}

package backend

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/aichat/aichat"
)

const (
	maxBodyBytes = 32 << 10
	// socketTimeout bounds the reading of a body, and each write of an event.
	socketTimeout = 30 * time.Second
)

// A problem is an error as the page gets it: a code that it can translate, and
// none of the module's words.
type problem struct {
	status int
	Code   string `json:"error"`
}

func (p *problem) Error() string { return p.Code }

var (
	errBadRequest  = &problem{http.StatusBadRequest, "badRequest"}
	errWrongCode   = &problem{http.StatusUnauthorized, "wrongCode"}
	errSignedOut   = &problem{http.StatusUnauthorized, "signedOut"}
	errNotFound    = &problem{http.StatusNotFound, "notFound"}
	errBusy        = &problem{http.StatusConflict, "busy"}
	errTooLong     = &problem{http.StatusRequestEntityTooLarge, "tooLong"}
	errRateLimited = &problem{http.StatusTooManyRequests, "rateLimited"}
	errRefused     = &problem{http.StatusBadGateway, "refused"}
	errUnavailable = &problem{http.StatusBadGateway, "unavailable"}
)

func (s *Server) problemOf(r *http.Request, err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	switch {
	case errors.Is(err, aichat.ErrNotFound), errors.Is(err, aichat.ErrForbidden):
		return errNotFound // so that nobody learns which ids are in use
	case errors.Is(err, aichat.ErrConversationBusy):
		return errBusy
	case errors.Is(err, aichat.ErrRateLimited):
		return errRateLimited
	}
	if r.Context().Err() == nil {
		// The SDK's errors hold no token, question or answer.
		s.config.Logger.ErrorContext(r.Context(), "the AI module failed", "route", r.Pattern, "error", err)
	}
	if errors.Is(err, aichat.ErrUnauthorized) {
		return errRefused
	}
	return errUnavailable
}

func readJSON[T any](w http.ResponseWriter, r *http.Request, into *T) error {
	socket := http.NewResponseController(w)
	_ = socket.SetReadDeadline(time.Now().Add(socketTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return errTooLong
	}
	if err != nil || json.Unmarshal(body, into) != nil {
		return errBadRequest
	}
	_ = socket.SetReadDeadline(time.Time{}) // left in force, it would cut a long answer
	return nil
}

func writeJSON[T any](w http.ResponseWriter, status int, value T) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(body) // a browser that has gone cannot be told
	return nil
}

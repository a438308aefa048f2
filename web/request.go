package web

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/language"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/format"
)

// A request is one HTTP request, with its viewer and their client.
type request struct {
	*http.Request
	handler *Handler
	w       http.ResponseWriter
	control *http.ResponseController

	viewer Viewer
	lease  *connect.Lease
	chat   *aichat.ChatService
}

// serveAsViewer signs the request in, and calls serve. An error from serve means
// that nothing has been written yet.
func (r *request) serveAsViewer(serve func(*request) error) (err error) {
	r.allowReads() // the server reads the body even of a request that is refused
	r.viewer, err = r.handler.viewer(r.Request)
	if own, ok := errors.AsType[*Error](err); ok {
		return own
	}
	if err != nil {
		return errUnauthorized
	}
	r.lease, err = r.handler.pool.Acquire(r.Context(), connect.User{ID: r.viewer.User, Token: r.viewer.Token, Login: r.viewer.Login})
	if errors.Is(err, aichat.ErrForbidden) || errors.Is(err, aichat.ErrInvalidData) { // the token does not go with the login
		return errUnauthorized
	}
	if err != nil {
		return err
	}
	defer r.lease.Release()
	r.chat = r.lease.Client.Chat
	return serve(r)
}

func (r *request) formatter() *format.Formatter {
	locale := r.viewer.Locale
	if locale == language.Und {
		locale = format.AcceptLanguage(r.Header.Get("Accept-Language"))
	}
	options := r.handler.options.Format
	options.Location = cmp.Or(r.viewer.Location, options.Location)
	options.Currency = cmp.Or(r.viewer.Currency, options.Currency)
	return format.New(locale, options)
}

// readJSON decodes the body into body. An empty body leaves it as it is.
func readJSON[T any](r *request, body *T) error {
	r.allowReads()
	limit := r.handler.options.MaxBodySize
	data, err := io.ReadAll(http.MaxBytesReader(r.w, r.Body, limit))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return &Error{http.StatusRequestEntityTooLarge, "too_large", fmt.Sprintf("The body is over %d bytes.", limit)}
	}
	if err != nil {
		return badRequest("The body did not arrive whole.")
	}
	if len(data) == 0 {
		return nil
	}
	// JSON.stringify writes half a surrogate pair when a page cuts text inside an emoji.
	err = json.Unmarshal(data, body, jsontext.AllowInvalidUTF8(true))
	if wrongType, ok := errors.AsType[*json.SemanticError](err); ok && wrongType.JSONPointer != "" {
		return badRequest("The body has a value of the wrong type at %.80q.", wrongType.JSONPointer)
	}
	if err != nil {
		return badRequest("The body is not a JSON object.")
	}
	return nil
}

// queryInt reads a query parameter that must lie between low and high.
func (r *request) queryInt(name string, fallback, low, high int) (int, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < low || n > high {
		return 0, badRequest("%q must be a whole number from %d to %d.", name, low, high)
	}
	return n, nil
}

// allowReads sets a deadline for the body, which the server lifts once it has been read.
func (r *request) allowReads() {
	if r.ContentLength != 0 {
		_ = r.control.SetReadDeadline(time.Now().Add(r.handler.options.StallTimeout))
	}
}

// allowWrites sets the write deadline, unless a middleware's writer hides the connection.
func (r *request) allowWrites(d time.Duration) { _ = r.control.SetWriteDeadline(time.Now().Add(d)) }

func writeJSON[T any](r *request, status int, body T) error {
	data, err := json.Marshal(body, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return r.writeEncoded(status, data)
}

func (r *request) writeEncoded(status int, data []byte) error {
	r.allowWrites(r.handler.options.StallTimeout)
	r.w.Header().Set("Content-Type", "application/json")
	r.w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	r.w.WriteHeader(status)
	_, _ = r.w.Write(data) // a browser that has left cannot be told
	return nil
}

func (r *request) writeNoContent() error {
	r.allowWrites(r.handler.options.StallTimeout)
	r.w.WriteHeader(http.StatusNoContent)
	return nil
}

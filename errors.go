package aichat

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat/internal/jsonread"
	"github.com/aichat/aichat/internal/redact"
	"github.com/aichat/aichat/internal/status"
)

// These errors say why the server refused a request. Test for them with [errors.Is].
var (
	// ErrConversationBusy means that the conversation's last question is still being answered.
	ErrConversationBusy = errors.New("the conversation already has a run")
	// ErrInvalidState means that the record has changed, as when a colleague has
	// already rejected the notification that you approve.
	ErrInvalidState = errors.New("the record's state does not allow this")

	ErrInvalidData  = errors.New("the request's data is not valid") // status 400
	ErrUnauthorized = errors.New("the token was refused")           // status 401
	ErrForbidden    = errors.New("the token does not allow this")   // status 403
	ErrNotFound     = errors.New("not found")                       // status 404
	ErrRateLimited  = errors.New("too many requests")               // status 429
)

// These errors say what went wrong between the client and the server. Test for
// them with [errors.Is].
var (
	// ErrUnexpectedReply means that the server differs from the contract that we
	// assume, or that a reply is over a limit. The command "aichat conform --learn"
	// writes a profile for a server that spells its fields differently.
	ErrUnexpectedReply = errors.New("unexpected reply")
	// ErrNotSent means that the server did not carry the request out: it was never
	// sent, or the server turned away each attempt. It is safe to repeat.
	ErrNotSent = errors.New("not sent")
	// ErrOutcomeUnknown means that the server may have carried the request out.
	ErrOutcomeUnknown = errors.New("outcome unknown")
	// ErrClosed means that the client, its transport or the stream was closed.
	ErrClosed = errors.New("closed")
)

// The module documents the first code. The second is assumed.
const (
	codeBusy         = "AI_CONVERSATION_BUSY"
	codeInvalidState = "AI_INVALID_STATE"
)

// An Error is a call that failed. It holds no token, question or answer.
type Error struct {
	Command    string
	Status     int           // 0 if there was no reply
	Code       string        // the server's, such as AI_CONVERSATION_BUSY
	Message    string        // the server's, or the start of a reply that is not JSON
	RetryAfter time.Duration // how long the server asked us to wait
	RequestID  string        // what a question was sent with; asking again with it is safe
	Err        error         // what went wrong between client and server, if anything
}

func (e *Error) Error() string {
	parts := []string{"aichat", e.Command}
	if e.Status != 0 {
		parts = append(parts, "status "+strconv.Itoa(e.Status))
	}
	if e.Code != "" {
		parts = append(parts, printable(e.Code, 80))
	}
	switch refusal := e.refusal(); {
	case refusal == ErrUnauthorized && e.Message != "": //nolint:errorlint // never wrapped
		parts = append(parts, refusal.Error(), printable(e.Message, 300))
	case e.Message != "":
		parts = append(parts, printable(e.Message, 300))
	case refusal != nil:
		parts = append(parts, refusal.Error())
	}
	if e.RetryAfter > 0 {
		parts = append(parts, "retry after "+e.RetryAfter.String())
	}
	if e.Err != nil {
		parts = append(parts, printable(e.Err.Error(), 1000))
	}
	return withAdvice(strings.Join(parts, ": "), e.Err)
}

// withAdvice ends the text of an [ErrUnexpectedReply] with what to do about it.
func withAdvice(text string, err error) string {
	const advice = ` (if the server spells its fields differently, "aichat conform --learn" writes a profile for it)`
	if errors.Is(err, ErrUnexpectedReply) && !strings.Contains(text, advice) {
		return text + advice
	}
	return text
}

// Unwrap returns the Err value for the server's refusal, if there is one, and e.Err.
func (e *Error) Unwrap() []error {
	var errs []error
	for _, err := range [...]error{e.refusal(), e.Err} {
		if err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}

// refusal returns the Err value for what the server answered. General errors are
// matched by status, because the platform has several codes for each.
func (e *Error) refusal() error {
	switch {
	case errors.Is(e.Err, ErrUnexpectedReply): // a wrong route is not a missing record
		return nil
	case e.Code == codeBusy:
		return ErrConversationBusy
	case e.Code == codeInvalidState:
		return ErrInvalidState
	}
	return errorOfStatus[e.Status]
}

var errorOfStatus = map[int]error{
	status.BadRequest: ErrInvalidData, status.Unauthorized: ErrUnauthorized, status.Forbidden: ErrForbidden,
	status.NotFound: ErrNotFound, status.TooManyRequests: ErrRateLimited,
}

// A RunError is a run that failed or was cancelled, and so has no answer.
type RunError struct {
	RunID string
	State RunState
	Code  string // the server's reason for a failure
}

func (e *RunError) Error() string {
	text := "aichat: run " + printable(e.RunID, 80) + " was cancelled"
	if e.State != RunCancelled {
		text = "aichat: run " + printable(e.RunID, 80) + " failed"
	}
	if e.Code != "" {
		text += ": " + printable(e.Code, 80)
	}
	return text
}

// A StreamError says that a run could not be followed to its end. The run may
// still be going: [ChatService.Attach] follows it again.
type StreamError struct {
	RunID string
	State RunState // the last state that the server reported
	Err   error
}

func (e *StreamError) Error() string {
	return withAdvice("aichat: following run "+printable(e.RunID, 80)+": "+strings.TrimPrefix(e.Err.Error(), "aichat: "), e.Err)
}

func (e *StreamError) Unwrap() error { return e.Err }

// because returns an error that matches both kind and cause.
func because(kind, cause error) error { return fmt.Errorf("%w: %w", kind, cause) }

// notSent is the error for a call that failed before its request left.
func notSent(command string, cause error) *Error {
	return &Error{Command: command, Err: because(ErrNotSent, cause)}
}

// unexpected is the error for a reply that claims success but cannot be read.
func unexpected(c *Command, replyStatus int, cause error) *Error {
	err := because(ErrUnexpectedReply, cause)
	if c.Retry != RetrySafe {
		err = because(ErrOutcomeUnknown, err)
	}
	return &Error{Command: c.Name, Status: replyStatus, Err: err}
}

// failed is the error for a call that got no reply.
func failed(command string, err error) *Error {
	if e, ok := err.(*Error); ok { //nolint:errorlint // unwrapping would lose a wrapper's text
		own := *e
		own.Command = command
		return &own
	}
	if !errors.Is(err, ErrNotSent) && !errors.Is(err, ErrOutcomeUnknown) {
		err = because(ErrOutcomeUnknown, err)
	}
	return &Error{Command: command, Err: err}
}

// refused is the error for a reply whose status is not a success.
func refused(c *Command, request []byte, reply *Reply) *Error {
	e := &Error{Command: c.Name, Status: reply.Status, RetryAfter: reply.RetryAfter}
	if jx.Valid(reply.Data) {
		e.Code = jsonread.Unquote(jsonread.Member(reply.Data, "error"))
		if !strings.Contains(e.Code, "_") || !status.IsErrorCode(e.Code) {
			e.Code = withoutChatText(e.Code, request) // it is a sentence, not a code
		}
		e.Message = withoutChatText(jsonread.Unquote(jsonread.Member(reply.Data, "message"))+jsonread.Unquote(reply.Data), request)
	} else {
		const maxShown = 160
		body := string(reply.Data[:min(len(reply.Data), redact.MaxMessage)])
		e.Message = printable(strings.Join(strings.Fields(withoutChatText(body, request)), " "), maxShown)
	}
	if reply.Status >= status.InternalServerError || reply.Resent && (c.Retry != RetrySafe || c.Route.Method != "GET") {
		e.Err = ErrOutcomeUnknown
	}
	return e
}

// withoutChatText takes a request's chat text out of a message about the request.
// It goes by name, so that it also covers commands that this package does not know.
func withoutChatText(message string, request []byte) string {
	for _, name := range [...]string{"content", "query", "title"} {
		message = redact.Text(message, jsonread.Unquote(jsonread.Member(request, name)))
	}
	return message
}

// forRequest completes a call's error from the data that was sent, which
// [WithField] may have changed.
func forRequest(err error, request []byte) error {
	e, ok := errors.AsType[*Error](err)
	if !ok {
		return err
	}
	e.RequestID = jsonread.Scalar(jsonread.Member(request, "requestId"))
	if e.Err != nil {
		// A transport's error may quote the URL, and a reply may echo the request.
		if text := withoutChatText(e.Err.Error(), request); text != e.Err.Error() {
			e.Err = &redactedError{text, e.Err}
		}
	}
	return err
}

// A redactedError matches the same errors as its cause, under another text.
type redactedError struct {
	text  string
	cause error
}

func (e *redactedError) Error() string { return e.text }
func (e *redactedError) Unwrap() error { return e.cause }

// printable cuts the server's text short and keeps it from steering a terminal
// or forging a log line.
func printable(s string, limit int) string {
	if short := fmt.Sprintf("%.*s", limit, s); len(short) < len(s) {
		s = short + "…"
	}
	return strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return ' '
		}
		return r
	}, s)
}

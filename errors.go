package aichat

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat/internal/jsonread"
)

// What the server refused, for [errors.Is].
var (
	ErrConversationBusy = errors.New("the conversation already has a run")
	ErrInvalidState     = errors.New("the record's state does not allow this")
	ErrInvalidData      = errors.New("the request's data was refused")
	ErrUnauthorized     = errors.New("the token was refused")
	ErrForbidden        = errors.New("the token does not allow this")
	ErrNotFound         = errors.New("not found")
	ErrRateLimited      = errors.New("too many requests")
)

// What went wrong on the way, for [errors.Is].
var (
	// ErrUnexpectedReply means that the server differs from the contract that we
	// assume, or that a reply is past a limit.
	ErrUnexpectedReply = errors.New("unexpected reply")
	// ErrNotSent means that the request did not leave, but for attempts that the
	// server turned away. It is safe to repeat.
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
	RequestID  string        // of a question: with it, putting it again is safe
	Err        error         // what went wrong on the way, if anything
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
	return strings.Join(parts, ": ")
}

// Unwrap returns what the server refused and what went wrong on the way.
func (e *Error) Unwrap() []error {
	var errs []error
	for _, err := range [...]error{e.refusal(), e.Err} {
		if err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}

// refusal goes by status for general errors, as the platform has several codes for each.
func (e *Error) refusal() error {
	switch {
	case errors.Is(e.Err, ErrUnexpectedReply): // a wrong route is not a missing record
	case e.Code == codeBusy:
		return ErrConversationBusy
	case e.Code == codeInvalidState:
		return ErrInvalidState
	case e.Status == 400:
		return ErrInvalidData
	case e.Status == 401:
		return ErrUnauthorized
	case e.Status == 403:
		return ErrForbidden
	case e.Status == 404:
		return ErrNotFound
	case e.Status == 429:
		return ErrRateLimited
	}
	return nil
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
// still be going: [ChatService.Attach] takes it up again.
type StreamError struct {
	RunID string
	State RunState // the last that the server gave
	Err   error
}

func (e *StreamError) Error() string {
	return "aichat: following run " + printable(e.RunID, 80) + ": " + strings.TrimPrefix(e.Err.Error(), "aichat: ")
}

func (e *StreamError) Unwrap() error { return e.Err }

func because(kind, cause error) error { return fmt.Errorf("%w: %w", kind, cause) }

func notSent(command string, cause error) *Error {
	return &Error{Command: command, Err: because(ErrNotSent, cause)}
}

// unexpected is the error for a reply that claims success but cannot be read.
func unexpected(c *Command, status int, cause error) *Error {
	err := because(ErrUnexpectedReply, cause)
	if c.Retry != RetrySafe {
		err = because(ErrOutcomeUnknown, err)
	}
	return &Error{Command: c.Name, Status: status, Err: err}
}

// failed is the error for a call that got no reply.
func failed(command string, err error) *Error {
	if e, ok := err.(*Error); ok { //nolint:errorlint // a wrapper's words must be kept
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
		e.Code = redact(jsonread.Unquote(jsonread.Member(reply.Data, "error")), request)
		e.Message = redact(jsonread.Unquote(jsonread.Member(reply.Data, "message"))+jsonread.Unquote(reply.Data), request)
	} else {
		const scanned, shown = 64 << 10, 160
		body := bytes.TrimSpace(reply.Data[:min(len(reply.Data), scanned)])
		e.Message = printable(strings.Join(strings.Fields(redact(string(body), request)), " "), shown)
	}
	if reply.Status >= 500 || reply.Resent && c.Retry != RetrySafe {
		e.Err = ErrOutcomeUnknown
	}
	return e
}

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

package module

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/codec"
	"github.com/aichat/aichat/internal/schema"
)

// An Error is a refusal, as the module sends it.
type Error struct {
	Status  int    `json:"-"`
	Code    string `json:"error"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// UsualCodes is the code that goes with a status. The module's pages give the
// one for 409; the others follow the platform, except 413, which is assumed.
var UsualCodes = map[int]string{
	http.StatusBadRequest:            "INVALID_DATA",
	http.StatusUnauthorized:          "PERMISSION_DENIED",
	http.StatusForbidden:             "PERMISSION_DENIED",
	http.StatusNotFound:              "NOT_FOUND",
	http.StatusConflict:              "AI_CONVERSATION_BUSY",
	http.StatusRequestEntityTooLarge: "INVALID_DATA",
	http.StatusTooManyRequests:       "RET_TOO_FREQUENT",
	http.StatusGatewayTimeout:        "SYNC_TIMEOUT",
}

// Refuse returns an error with the usual code for its status.
func Refuse(status int, format string, args ...any) error {
	return &Error{status, UsualCodes[status], fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error { return Refuse(http.StatusBadRequest, format, args...) }

func invalidState(format string, args ...any) error {
	return &Error{http.StatusConflict, "AI_INVALID_STATE", fmt.Sprintf(format, args...)}
}

func notFound(kind, id string) error { return Refuse(http.StatusNotFound, "no %s %.80q", kind, id) }

// TooLarge is the error for a request of more than limit bytes.
func TooLarge(limit int) error {
	return Refuse(http.StatusRequestEntityTooLarge, "the request is over the limit of %d bytes", limit)
}

// ErrorReply returns the reply for an error. One that is not an [Error] gets 400.
func ErrorReply(err error) aichat.Reply {
	reply := Error{http.StatusBadRequest, UsualCodes[http.StatusBadRequest], err.Error()}
	if e, ok := errors.AsType[*Error](err); ok {
		reply.Status, reply.Code = e.Status, e.Code
	}
	data, _ := schema.Encode(reply, schema.Style{}) // two strings cannot fail
	return aichat.Reply{Status: reply.Status, Data: data}
}

// DecodeStrictly refuses a field that T does not have, by name.
func DecodeStrictly[T any](data []byte, into *T, options ...json.Options) error {
	return codec.Unmarshal(data, into, append(options, json.RejectUnknownMembers(true))...)
}

// Lenient accepts the repeated keys and bad UTF-8 that a client may have sent.
var Lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// CheckDepth refuses JSON that nests deeper than limit. It does not check the syntax.
func CheckDepth(data []byte, limit int) error {
	if bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) <= limit {
		return nil
	}
	d := jsontext.NewDecoder(bytes.NewBuffer(data), Lenient)
	for d.StackDepth() <= limit {
		if _, err := d.ReadToken(); err != nil {
			return nil
		}
	}
	return invalid("the JSON nests deeper than %d", MaxDepth)
}

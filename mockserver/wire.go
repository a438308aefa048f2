package mockserver

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"time"

	"github.com/go-faster/jx"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/codec"
	"github.com/aichat/aichat/mockserver/internal/query"
)

// A refusal is an error as the module sends it.
type refusal struct {
	status        int
	code, message string
}

func (r *refusal) Error() string { return r.message }

// usualCodes is the code that goes with a status. The module's pages give the
// one for 409; the others follow the platform, but for 413, which is assumed.
var usualCodes = map[int]string{
	http.StatusBadRequest:            "INVALID_DATA",
	http.StatusUnauthorized:          "PERMISSION_DENIED",
	http.StatusForbidden:             "PERMISSION_DENIED",
	http.StatusNotFound:              "NOT_FOUND",
	http.StatusConflict:              "AI_CONVERSATION_BUSY",
	http.StatusRequestEntityTooLarge: "INVALID_DATA",
	http.StatusTooManyRequests:       "RET_TOO_FREQUENT",
	http.StatusGatewayTimeout:        "SYNC_TIMEOUT",
}

func refuse(status int, format string, args ...any) error {
	return &refusal{status, usualCodes[status], fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error { return refuse(http.StatusBadRequest, format, args...) }

func invalidState(format string, args ...any) error {
	return &refusal{http.StatusConflict, "AI_INVALID_STATE", fmt.Sprintf(format, args...)}
}

func notFound(kind, id string) error { return refuse(http.StatusNotFound, "no %s %.80q", kind, id) }

func tooLarge(limit int) error {
	return refuse(http.StatusRequestEntityTooLarge, "the request is over the limit of %d bytes", limit)
}

// errorReply takes an error that is no refusal for a fault in the request.
func errorReply(err error) aichat.Reply {
	r, ok := errors.AsType[*refusal](err)
	if !ok {
		return errorReply(invalid("%v", err))
	}
	var e jx.Encoder
	e.ObjStart()
	textField(&e, "error", r.code)
	textField(&e, "message", err.Error())
	e.ObjEnd()
	return aichat.Reply{Status: r.status, Data: e.Bytes()}
}

// decodeStrictly refuses a field that T does not have, by name.
func decodeStrictly[T any](data []byte, into *T) error {
	return codec.Unmarshal(data, into, json.RejectUnknownMembers(true))
}

// forgiving passes what a client or a script may have put into JSON that we keep.
var forgiving = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// checkDepth leaves it to the decoder that follows to find fault with the syntax.
func checkDepth(data []byte, limit int) error {
	if bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) <= limit {
		return nil
	}
	d := jsontext.NewDecoder(bytes.NewBuffer(data), forgiving)
	for d.StackDepth() <= limit {
		if _, err := d.ReadToken(); err != nil {
			return nil
		}
	}
	return invalid("the JSON nests deeper than %d", maxDepth)
}

// oneLine takes line breaks out of JSON, where they can only be spacing, so
// that it cannot end a frame.
func oneLine(data []byte) []byte {
	return bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r"), nil), []byte("\n"), nil)
}

func textField(e *jx.Encoder, name, value string) {
	e.FieldStart(name)
	e.Str(value)
}

func intField(e *jx.Encoder, name string, value int64) {
	e.FieldStart(name)
	e.Int64(value)
}

func timeField(e *jx.Encoder, name string, t time.Time) {
	if t.IsZero() {
		t = time.Unix(0, 0)
	}
	intField(e, name, t.Unix())
}

func rawField(e *jx.Encoder, name string, value []byte) {
	e.FieldStart(name)
	e.Raw(value)
}

// A selfEncoder is a result that writes its own JSON. Those with blocks do, so
// that blocks, which are stored as JSON, are only copied.
type selfEncoder interface {
	encode(*jx.Encoder, Dialect)
}

func encodeResult[R any](result R, dialect Dialect) []byte {
	var e jx.Encoder
	if self, ok := any(result).(selfEncoder); ok {
		self.encode(&e, dialect)
	} else {
		e.SetBytes(marshal(result))
	}
	if !dialect.NumericFlags {
		return e.Bytes()
	}
	var numeric jx.Encoder
	_ = copyWithNumericFlags(&numeric, jx.DecodeBytes(e.Bytes())) // our own JSON is valid
	return numeric.Bytes()
}

// marshal cannot fail on the mock's records, which are plain data.
func marshal[T any](record T) []byte {
	return must(codec.Marshal(record, forgiving))
}

func copyWithNumericFlags(e *jx.Encoder, d *jx.Decoder) error {
	copyRaw := func() error {
		raw, err := d.Raw()
		e.Raw(raw)
		return err
	}
	switch d.Next() {
	case jx.Bool:
		on, err := d.Bool()
		e.Int(map[bool]int{true: 1}[on])
		return err
	case jx.Array:
		e.ArrStart()
		defer e.ArrEnd()
		return d.Arr(func(d *jx.Decoder) error { return copyWithNumericFlags(e, d) })
	case jx.Object:
		e.ObjStart()
		defer e.ObjEnd()
		return d.Obj(func(d *jx.Decoder, key string) error {
			if e.FieldStart(key); key == "blocks" { // the same in the run as in the event
				return copyRaw()
			}
			return copyWithNumericFlags(e, d)
		})
	}
	return copyRaw()
}

// acknowledged is the result of a command with nothing to return.
type acknowledged struct{}

func (acknowledged) encode(e *jx.Encoder, _ Dialect) { e.RawStr(`{"data":"OK"}`) }

// A page is the result of a list.
type page[T any] struct {
	rows  []T
	count int
}

func whole[T any](rows []T) page[T] { return page[T]{rows, len(rows)} }

func (p page[T]) encode(e *jx.Encoder, dialect Dialect) {
	e.ObjStart()
	if dialect.ArrayRows {
		e.FieldStart("structure")
		e.ArrStart()
		for _, f := range query.Fields(reflect.TypeFor[T]()) {
			e.Str(f.Name)
		}
		e.ArrEnd()
	}
	e.FieldStart("rows")
	e.ArrStart()
	for _, row := range p.rows {
		if !dialect.ArrayRows {
			e.Raw(marshal(row))
			continue
		}
		e.ArrStart()
		_ = jx.DecodeBytes(marshal(row)).ObjBytes(func(d *jx.Decoder, _ []byte) error { // our own JSON is valid
			value, err := d.Raw()
			e.Raw(value)
			return err
		})
		e.ArrEnd()
	}
	e.ArrEnd()
	intField(e, "count", int64(p.count))
	e.ObjEnd()
}

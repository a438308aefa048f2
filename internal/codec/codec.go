// Package codec maps Go values to and from the JSON that the module speaks:
// times are unix seconds, decimals are bare numbers, and flags may be 1 or 0.
package codec

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/shopspring/decimal"

	"github.com/aichat/aichat/blocks"
)

// maxUnix is the end of the year 9999. A larger time is in another unit.
const maxUnix = 253402300799

var (
	errNotFlag    = errors.New("want true, false, 1 or 0")
	errNotTime    = errors.New("want a time in unix seconds")
	errNotDecimal = errors.New("want a number of at most 100 characters")
)

var writing = json.WithMarshalers(json.JoinMarshalers(
	json.MarshalToFunc(writeTime),
	json.MarshalToFunc(writeDecimal),
	json.MarshalToFunc(func(e *jsontext.Encoder, d decimal.NullDecimal) error {
		if !d.Valid {
			return e.WriteToken(jsontext.Null)
		}
		return writeDecimal(e, d.Decimal)
	}),
))

// One bad byte or repeated key in a reply must not cost the whole of it.
var reading = json.JoinOptions(
	jsontext.AllowInvalidUTF8(true),
	jsontext.AllowDuplicateNames(true),
	json.WithUnmarshalers(json.JoinUnmarshalers(
		json.UnmarshalFromFunc(readFlag),
		json.UnmarshalFromFunc(readTime),
		json.UnmarshalFromFunc(readNullDecimal),
		json.UnmarshalFromFunc(func(d *jsontext.Decoder, out *decimal.Decimal) error {
			var n decimal.NullDecimal
			err := readNullDecimal(d, &n)
			*out = n.Decimal
			return err
		}),
	)),
)

// Marshal returns the wire form of v.
func Marshal[T any](v T, opts ...json.Options) ([]byte, error) {
	data, err := json.Marshal(&v, with(writing, opts))
	return data, explain(err)
}

// Unmarshal reads the wire form of v. Its errors name the place and the
// cause, and never quote the data.
func Unmarshal[T any](data []byte, v *T, opts ...json.Options) error {
	return explain(json.Unmarshal(data, v, with(reading, opts)))
}

func with(base json.Options, more []json.Options) json.Options {
	if len(more) == 0 {
		return base
	}
	return json.JoinOptions(base, json.JoinOptions(more...))
}

func explain(err error) error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("%snot valid JSON at byte %d: %w", place(e.JSONPointer), e.ByteOffset, e.Err)
	}
	e, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return err
	case e.Err != nil:
		return fmt.Errorf("%s%w", place(e.JSONPointer), e.Err)
	}
	return fmt.Errorf("%sa JSON %s does not fit %v", place(e.JSONPointer), kindName(e.JSONKind), e.GoType)
}

func place(p jsontext.Pointer) string {
	if p == "" {
		return ""
	}
	return fmt.Sprintf("field %.80q: ", strings.TrimPrefix(string(p), "/"))
}

func kindName(k jsontext.Kind) string {
	switch k {
	case '{':
		return "object"
	case '[':
		return "array"
	}
	return k.String()
}

func writeTime(e *jsontext.Encoder, t time.Time) error {
	if t.IsZero() {
		return e.WriteToken(jsontext.Int(0))
	}
	return e.WriteToken(jsontext.Int(t.Unix()))
}

func writeDecimal(e *jsontext.Encoder, d decimal.Decimal) error {
	return e.WriteValue(jsontext.Value(d.String()))
}

// readScalar leaves exactness and the limits on numbers to package blocks.
func readScalar(d *jsontext.Decoder) (v blocks.Value, err error) {
	raw, err := d.ReadValue()
	if err == nil {
		err = v.UnmarshalJSON(raw)
	}
	return v, err
}

func readFlag(d *jsontext.Decoder, out *bool) error {
	v, err := readScalar(d)
	switch v.String() {
	case "true", "1":
		*out = true
	case "false", "0", "":
		*out = false
	default:
		return errNotFlag
	}
	return err
}

func readTime(d *jsontext.Decoder, out *time.Time) error {
	v, err := readScalar(d)
	if err != nil {
		return err
	}
	switch seconds, ok := v.Int64(); {
	case v.IsEmpty(), ok && seconds == 0:
		*out = time.Time{}
	case ok && 0 < seconds && seconds <= maxUnix:
		*out = time.Unix(seconds, 0).UTC()
	default:
		return errNotTime
	}
	return nil
}

func readNullDecimal(d *jsontext.Decoder, out *decimal.NullDecimal) error {
	v, err := readScalar(d)
	if err != nil {
		return err
	}
	if out.Decimal, out.Valid = v.Decimal(); !out.Valid && !v.IsEmpty() || v.Kind() == blocks.KindBool {
		return errNotDecimal
	}
	return nil
}

// Check returns an error unless data is one JSON value.
func Check(data []byte) error {
	return Unmarshal(data, new(jsontext.Value))
}

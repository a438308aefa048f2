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
		json.UnmarshalFunc(Flag),
		json.UnmarshalFunc(Int),
		json.UnmarshalFunc(Time),
		json.UnmarshalFunc(Decimal),
		json.UnmarshalFunc(func(raw []byte, out *decimal.Decimal) error {
			var n decimal.NullDecimal
			err := Decimal(raw, &n)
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

// Check returns an error unless data is one JSON value.
func Check(data []byte) error {
	return Unmarshal(data, new(jsontext.Value))
}

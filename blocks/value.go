package blocks

import (
	"bytes"
	"errors"
	"strconv"
	"strings"

	"github.com/go-faster/jx"
	"github.com/shopspring/decimal"

	"github.com/aichat/aichat/internal/jsonread"
)

// Past these limits, writing a number out in full would cost far more than its JSON.
const (
	maxNumberLength = 100
	maxExponent     = 400
)

var errHugeNumber = errors.New("a number has over 100 characters or an exponent beyond ±400")

// A Kind is the JSON type that a value was sent as.
type Kind uint8

// The kinds of value.
const (
	KindAbsent Kind = iota
	KindNull
	KindNumber
	KindString
	KindBool
	KindComposite // an array or an object
)

// A Value is one cell or figure, exactly as it was sent. The zero Value is
// absent, which is not the number zero.
type Value struct {
	text string
	kind Kind
}

// Text returns a string value.
func Text(s string) Value { return Value{strings.ToValidUTF8(s, "\uFFFD"), KindString} }

// Number returns a number value.
func Number(d decimal.Decimal) Value { return Value{d.String(), KindNumber} }

// Int returns a whole number value.
func Int(n int64) Value { return Value{strconv.FormatInt(n, 10), KindNumber} }

// Kind returns the JSON type that v was sent as.
func (v Value) Kind() Kind { return v.kind }

// IsEmpty reports whether v is absent, null or the empty string.
func (v Value) IsEmpty() bool { return v.text == "" }

// String returns the text that was sent: a string without its quotes, nothing
// for an empty value, and the JSON of any other.
func (v Value) String() string { return v.text }

// Digits returns v as a JSON number literal, which may have an exponent. A
// number sent as a string counts, and true and false are 1 and 0.
func (v Value) Digits() (string, bool) {
	switch {
	case v.kind == KindNumber, v.kind == KindString && isNumber(v.text):
		return v.text, true
	case v.kind == KindBool && v.text == "true":
		return "1", true
	case v.kind == KindBool:
		return "0", true
	}
	return "", false
}

// Decimal returns the number that [Value.Digits] reads.
func (v Value) Decimal() (decimal.Decimal, bool) {
	digits, ok := v.Digits()
	if !ok {
		return decimal.Decimal{}, false
	}
	d, err := decimal.NewFromString(digits)
	return d, err == nil
}

// Int64 returns the number that [Value.Digits] reads, if it is whole and fits.
func (v Value) Int64() (int64, bool) {
	digits, ok := v.Digits()
	if !ok {
		return 0, false
	}
	if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return n, true
	}
	if d, ok := v.Decimal(); ok && d.IsInteger() && d.BigInt().IsInt64() {
		return d.IntPart(), true
	}
	return 0, false
}

// MarshalJSON writes v as it was sent, and an absent value as null.
func (v Value) MarshalJSON() ([]byte, error) {
	var e encoder
	e.value(v)
	return e.Bytes(), nil
}

// UnmarshalJSON reads any JSON value but a number too large to expand.
func (v *Value) UnmarshalJSON(data []byte) error {
	return jsonread.Document(data, func(d *jx.Decoder) (err error) {
		*v, err = readValue(d)
		return err
	})
}

func readValue(d *jx.Decoder) (Value, error) {
	raw, err := d.Raw()
	if err != nil {
		return Value{}, err
	}
	text, kind, err := valueText(bytes.TrimLeft(raw, " \t\r\n"))
	return Value{string(text), kind}, err
}

// valueText returns the text and the kind of one valid JSON value.
func valueText(raw []byte) ([]byte, Kind, error) {
	switch raw[0] {
	case '"':
		if bytes.IndexByte(raw, '\\') < 0 {
			return raw[1 : len(raw)-1], KindString, nil
		}
		text, err := jx.DecodeBytes(raw).StrAppend(make([]byte, 0, len(raw)))
		return text, KindString, err
	case 'n':
		return nil, KindNull, nil
	case 't', 'f':
		return raw, KindBool, nil
	case '[', '{':
		return raw, KindComposite, nil
	}
	if !expandable(raw) {
		return nil, KindNumber, errHugeNumber
	}
	return raw, KindNumber, nil
}

// isPlainNumber reports whether valid JSON is a number within the limits, with no exponent.
func isPlainNumber(raw []byte) bool {
	for _, c := range raw {
		if c < '-' || c > '9' {
			return false
		}
	}
	return len(raw) <= maxNumberLength
}

func isNumber(s string) bool {
	if len(s) > maxNumberLength {
		return false
	}
	d := jx.DecodeStr(s)
	if d.Next() != jx.Number {
		return false
	}
	raw, err := d.Raw()
	return err == nil && len(raw) == len(s) && expandable(raw)
}

// expandable reports whether a valid JSON number is within the limits.
func expandable(number []byte) bool {
	if len(number) > maxNumberLength {
		return false
	}
	for i, c := range number {
		if c > '9' { // in a valid number, only e and E
			exponent, err := strconv.Atoi(string(number[i+1:]))
			return err == nil && -maxExponent <= exponent && exponent <= maxExponent
		}
	}
	return true
}

package codec

import (
	"bytes"
	"errors"
	"strconv"
	"time"

	"github.com/shopspring/decimal"

	"github.com/aichat/aichat/blocks"
)

// Each function here reads the JSON of one value, and null as the zero value.

// maxUnix is the end of the year 9999. A larger time is in another unit.
const maxUnix = 253402300799

var (
	errNotFlag    = errors.New("want true, false, 1 or 0")
	errNotInt     = errors.New("want a whole number")
	errNotTime    = errors.New("want unix seconds or milliseconds, or RFC 3339")
	errNotDecimal = errors.New("want a number of at most 100 characters")
)

// Flag reads a boolean in any of the platform's spellings.
func Flag(raw []byte, out *bool) error {
	switch string(raw) {
	case `true`, `1`, `"true"`, `"1"`:
		*out = true
	case `false`, `0`, `"false"`, `"0"`, `""`, `null`:
		*out = false
	default:
		return errNotFlag
	}
	return nil
}

// Int reads a whole number, quoted or not.
func Int(raw []byte, out *int64) error {
	if n, err := strconv.Atoi(string(raw)); err == nil { // it is much faster than ParseInt
		*out = int64(n)
		return nil
	}
	v, ok := number(raw)
	n, whole := v.Int64()
	*out = n
	if !ok || !whole && !v.IsEmpty() {
		return errNotInt
	}
	return nil
}

// Time reads unix seconds, milliseconds if the number is too large for seconds, or
// RFC 3339. It drops fractions of a second, and reads 0 as no time.
func Time(raw []byte, out *time.Time) error {
	var seconds int64
	if Int(raw, &seconds) != nil {
		var fractional decimal.NullDecimal
		switch {
		case Decimal(raw, &fractional) == nil && fractional.Decimal.Abs().LessThan(decimal.NewFromInt(1000*maxUnix)):
			seconds = fractional.Decimal.IntPart()
		case out.UnmarshalJSON(raw) == nil:
			seconds = out.Unix()
		default:
			return errNotTime
		}
	}
	if seconds > maxUnix {
		seconds /= 1000
	}
	*out = time.Time{}
	switch {
	case seconds > maxUnix:
		return errNotTime
	case seconds > 0:
		*out = time.Unix(seconds, 0).UTC()
	}
	return nil
}

// Decimal reads a number exactly, quoted or not.
func Decimal(raw []byte, out *decimal.NullDecimal) error {
	// Most amounts are short and plain, and are a whole number but for their point.
	whole, fraction, _ := bytes.Cut(raw, []byte("."))
	if len(raw) < 19 {
		var buf [19]byte
		if n, err := strconv.Atoi(string(append(append(buf[:0], whole...), fraction...))); err == nil {
			*out = decimal.NewNullDecimal(decimal.New(int64(n), -int32(len(fraction))))
			return nil
		}
	}
	v, ok := number(raw)
	out.Decimal, out.Valid = v.Decimal()
	if !ok || !out.Valid && !v.IsEmpty() {
		return errNotDecimal
	}
	return nil
}

// number leaves exactness and the limits on numbers to package blocks.
func number(raw []byte) (v blocks.Value, ok bool) {
	err := v.UnmarshalJSON(raw)
	return v, err == nil && v.Kind() != blocks.KindBool
}

package codec

import (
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
func Int(raw []byte, out *int64) (err error) {
	if *out, err = strconv.ParseInt(string(raw), 10, 64); err == nil {
		return nil
	}
	v, ok := number(raw)
	if *out = 0; ok && !v.IsEmpty() {
		*out, ok = v.Int64()
	}
	if !ok {
		return errNotInt
	}
	return nil
}

// Time reads unix seconds or RFC 3339. Anything else is no time, as 0 is: no
// reply is worth losing over the form of a timestamp.
func Time(raw []byte, out *time.Time) error {
	var seconds int64
	if Int(raw, &seconds) != nil {
		var fractional decimal.NullDecimal
		if Decimal(raw, &fractional) == nil && fractional.Decimal.Abs().LessThan(decimal.NewFromInt(maxUnix)) {
			seconds = fractional.Decimal.IntPart()
		} else if out.UnmarshalJSON(raw) == nil {
			seconds = out.Unix()
		}
	}
	if *out = (time.Time{}); 0 < seconds && seconds <= maxUnix {
		*out = time.Unix(seconds, 0).UTC()
	}
	return nil
}

// Decimal reads a number exactly, quoted or not.
func Decimal(raw []byte, out *decimal.NullDecimal) error {
	v, ok := number(raw)
	if out.Decimal, out.Valid = v.Decimal(); !ok || !out.Valid && !v.IsEmpty() {
		return errNotDecimal
	}
	return nil
}

// number leaves exactness and the limits on numbers to package blocks.
func number(raw []byte) (v blocks.Value, ok bool) {
	err := v.UnmarshalJSON(raw)
	return v, err == nil && v.Kind() != blocks.KindBool
}

package format

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aichat/aichat/format/internal/cldr"
)

// A datePattern is a compiled CLDR pattern such as "MMM d, y, h:mm:ss a".
type datePattern []dateField

// A dateUnit is the part of a time that a field shows.
type dateUnit uint8

const (
	unitCentury dateUnit = iota
	unitYear             // within its century
	unitMonth
	unitDay
	unitHour
	unitMinute
	unitSecond
	unitNone // always 0, for the text after the last field
)

// A dateField has the finished text for each value of its unit, together with
// the punctuation that comes before it.
type dateField struct {
	unit  dateUnit
	texts []shortText
}

// A shortText is copied whole and then cut to its length. That takes one instruction,
// where copying a string takes a call.
type shortText struct {
	bytes  [16]byte
	length uint8
}

// dateFields returns as many fields as the longest of a unit's texts needs.
func dateFields(unit dateUnit, texts ...string) (fields []dateField) {
	for slices.Max(texts) != "" {
		field := dateField{unit, make([]shortText, len(texts))}
		for value := range texts {
			n := copy(field.texts[value].bytes[:], texts[value])
			field.texts[value].length, texts[value] = uint8(n), texts[value][n:]
		}
		fields = append(fields, field)
	}
	return fields
}

func compileDate(pattern string, names *cldr.Dates, zero rune) datePattern {
	var p datePattern
	var text []byte
	quoted := false
	for pattern != "" {
		c, width := pattern[0], 1
		switch {
		case strings.HasPrefix(pattern, "''"):
			text, width = append(text, c), 2
		case c == '\'':
			quoted = !quoted
		case !quoted && ('a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'):
			width = len(pattern) - len(strings.TrimLeft(pattern, pattern[:1]))
			p = append(p, compileDateField(string(text), c, width, names, zero)...)
			if c == 'y' { // a year is two fields, which keeps their tables small
				p = append(p, compileDateField("", lastTwoDigits, 2, names, zero)...)
			}
			text = text[:0]
		default:
			text = append(text, c)
		}
		pattern = pattern[width:]
	}
	return append(p, dateFields(unitNone, string(text))...)
}

// lastTwoDigits is a pattern letter of our own, for the second half of a year.
const lastTwoDigits = '#'

// compileDateField compiles a letter that a pattern repeats width times. The
// generator makes sure that patterns have no other letters than these.
func compileDateField(lead string, letter byte, width int, names *cldr.Dates, zero rune) []dateField {
	field := func(unit dateUnit, count int, text func(value int) string) []dateField {
		texts := make([]string, count)
		for value := range texts {
			texts[value] = lead + text(value)
		}
		return dateFields(unit, texts...)
	}
	number := func(n int) string {
		digits := strconv.Itoa(n)
		if width > len(digits) {
			digits = "0" + digits
		}
		return string(appendDigits(nil, digits, zero))
	}
	switch letter {
	case 'y':
		return field(unitCentury, 100, func(century int) string {
			if century == 0 { // the years before 100 have two digits
				return ""
			}
			return number(century)
		})
	case 'M':
		if width > 2 {
			months := strings.Split("|"+names.Months, "|") // January is 1
			return field(unitMonth, 13, func(month int) string { return months[month] })
		}
		return field(unitMonth, 13, number)
	case 'd':
		return field(unitDay, 32, number)
	case 'H':
		return field(unitHour, 24, number)
	case 'h':
		return field(unitHour, 24, func(hour int) string { return number((hour+11)%12 + 1) })
	case 'a', 'B':
		periods := strings.Split(names.Periods, "|")
		return field(unitHour, 24, func(hour int) string { return periods[hour*len(periods)/24] })
	case 'm':
		return field(unitMinute, 60, number)
	case 's':
		return field(unitSecond, 60, number)
	}
	return field(unitYear, 100, number)
}

// append writes a Unix time.
func (p datePattern) append(out []byte, seconds int64, zone *time.Location) []byte {
	_, offset := time.Unix(seconds, 0).In(zone).Zone()
	seconds += int64(offset)
	year, month, day := time.Unix(seconds, 0).UTC().Date() // in UTC, Date needs no second zone lookup
	clock := uint(uint64(seconds-firstMidnight) % secondsPerDay)
	values := [...]uint{
		unitCentury: uint(year) / 100, unitYear: uint(year) % 100, unitMonth: uint(month), unitDay: uint(day),
		unitHour: clock / 3600, unitMinute: clock / 60 % 60, unitSecond: clock % 60, unitNone: 0,
	}
	for _, f := range p {
		text := &f.texts[values[f.unit]]
		out = append(out, text.bytes[:]...)[:len(out)+int(text.length)]
	}
	return out
}

const (
	secondsPerDay = 86400
	firstMidnight = -62135596800 // of the year 1

	// The times that can be shown are in the years 1 to 9999, less a day at each
	// end for the zone's offset.
	minUnix = firstMidnight + secondsPerDay
	maxUnix = 253402300799 - secondsPerDay
)

// unixSeconds reads a JSON number as a Unix time, and drops any fraction. A number
// too large for seconds is in milliseconds. If it is too large for those too, ok
// is false.
func unixSeconds(literal string) (seconds int64, inMilliseconds, ok bool) {
	if n, err := strconv.Atoi(literal); err == nil {
		seconds = int64(n)
	} else { // a fraction, an exponent, or out of range
		whole, _, _ := strings.Cut(plainNumber(literal), ".")
		seconds, _ = strconv.ParseInt(whole, 10, 64) // clamps
	}
	if seconds < minUnix || seconds > maxUnix {
		seconds, inMilliseconds = seconds/1000, true
	}
	return seconds, inMilliseconds, minUnix <= seconds && seconds <= maxUnix
}

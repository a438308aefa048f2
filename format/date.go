package format

import (
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/aichat/aichat/format/internal/cldr"
)

// A datePattern is a compiled CLDR pattern such as "MMM d, y, h:mm:ss a".
type datePattern struct {
	fields          []dateField
	tail            string // the text after the last field
	months, periods []string
	zero            rune
}

type dateField struct {
	lead   string // the text before it
	letter byte
	width  int
}

func compileDate(pattern string, names *cldr.Dates, zero rune) datePattern {
	p := datePattern{months: strings.Split(names.Months, "|"), periods: strings.Split(names.Periods, "|"), zero: zero}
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
			p.fields = append(p.fields, dateField{string(text), c, width})
			text = text[:0]
		default:
			text = append(text, c)
		}
		pattern = pattern[width:]
	}
	p.tail = string(text)
	return p
}

// append writes a Unix time. The generator makes sure that patterns have no other
// letters than these.
func (p *datePattern) append(out []byte, seconds int64, zone *time.Location) []byte {
	_, offset := time.Unix(seconds, 0).In(zone).Zone()
	wall := time.Unix(seconds+int64(offset), 0).UTC() // in UTC, Date and Clock need no zone lookup
	year, month, day := wall.Date()
	hour, minute, second := wall.Clock()
	for _, f := range p.fields {
		out = append(out, f.lead...)
		switch f.letter {
		case 'y':
			out = p.appendInt(out, year, f.width)
		case 'M':
			if f.width > 2 {
				out = append(out, p.months[month-1]...)
			} else {
				out = p.appendInt(out, int(month), f.width)
			}
		case 'd':
			out = p.appendInt(out, day, f.width)
		case 'H':
			out = p.appendInt(out, hour, f.width)
		case 'h':
			out = p.appendInt(out, (hour+11)%12+1, f.width)
		case 'm':
			out = p.appendInt(out, minute, f.width)
		case 's':
			out = p.appendInt(out, second, f.width)
		case 'a', 'B':
			out = append(out, p.periods[hour*len(p.periods)/24]...)
		}
	}
	return append(out, p.tail...)
}

// appendInt writes a number of up to four digits, padded to a width of up to two.
func (p *datePattern) appendInt(out []byte, n, width int) []byte {
	digit := func(n uint) { out = utf8.AppendRune(out, p.zero+rune(n%10)) }
	if n >= 1000 {
		digit(uint(n) / 1000)
	}
	if n >= 100 {
		digit(uint(n) / 100)
	}
	if n >= 10 || width > 1 {
		digit(uint(n) / 10)
	}
	digit(uint(n))
	return out
}

// The years 1 to 9999, less a day at each end for the zone's offset.
const (
	minUnix = -62135596800 + 86400
	maxUnix = 253402300799 - 86400
)

// unixSeconds reads a JSON number as a Unix time, and drops any fraction. A number
// too large for seconds is in milliseconds. If it is too large for those too, ok
// is false.
func unixSeconds(literal string) (seconds int64, inMilliseconds, ok bool) {
	seconds, err := strconv.ParseInt(literal, 10, 64)
	if err != nil { // a fraction, an exponent, or out of range
		n := parseNumber(nil, literal)
		whole := number{n.negative, n.digits[:n.point], n.point}
		seconds, _ = strconv.ParseInt(string(whole.appendPlain(nil)), 10, 64) // clamps
	}
	if seconds < minUnix || seconds > maxUnix {
		seconds, inMilliseconds = seconds/1000, true
	}
	return seconds, inMilliseconds, minUnix <= seconds && seconds <= maxUnix
}

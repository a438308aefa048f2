package format

import (
	"strconv"
	"strings"
)

// A decimal is the digits of a number, without its sign. Working on the digits
// that were sent is exact at any size, and usually needs no copy of them.
type decimal struct {
	whole    string // at least one digit, and no leading zero unless it is "0"
	fraction string
}

// parseDecimal reads a valid JSON number. It keeps trailing zeros.
func parseDecimal(literal string) (d decimal, negative bool) {
	negative = literal[0] == '-'
	if negative {
		literal = literal[1:]
	}
	end := countDigits(literal)
	d.whole, literal = literal[:end], literal[end:]
	if literal != "" && literal[0] == '.' {
		end = 1 + countDigits(literal[1:])
		d.fraction, literal = literal[1:end], literal[end:]
	}
	if literal != "" { // e or E, and the exponent
		exponent, _ := strconv.Atoi(literal[1:])
		d = d.shifted(exponent)
	}
	return d, negative
}

// countDigits returns the number of digits that text starts with.
func countDigits(text string) int {
	n := 0
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return n
}

// shifted returns d times ten to the power of exponent.
func (d decimal) shifted(exponent int) decimal {
	digits, point := d.whole+d.fraction, len(d.whole)+exponent
	if point < 1 {
		return decimal{"0", strings.Repeat("0", -point) + digits}
	}
	digits += strings.Repeat("0", max(point-len(digits), 0))
	leadingZeros := point - 1 - len(strings.TrimLeft(digits[:point-1], "0"))
	return decimal{digits[leadingZeros:point], digits[point:]}
}

func (d decimal) isZero() bool { return d.whole == "0" && allZero(d.fraction) }

func allZero(digits string) bool {
	for i := range len(digits) {
		if digits[i] != '0' {
			return false
		}
	}
	return true
}

// rounded rounds half away from zero, to at most the given number of decimals.
func (d decimal) rounded(decimals int) decimal {
	if len(d.fraction) <= decimals {
		return d
	}
	roundUp := d.fraction[decimals] >= '5'
	d.fraction = d.fraction[:decimals]
	if roundUp {
		return d.incremented()
	}
	return d
}

// incremented adds one to the last digit.
func (d decimal) incremented() decimal {
	digits := append(append(append(make([]byte, 0, 40), '0'), d.whole...), d.fraction...)
	i := len(digits) - 1
	for ; digits[i] == '9'; i-- {
		digits[i] = '0'
	}
	digits[i]++
	if digits[0] == '0' { // no carry reached the extra digit
		digits = digits[1:]
	}
	text, point := string(digits), len(digits)-len(d.fraction)
	return decimal{text[:point], text[point:]}
}

// plainNumber returns a JSON number without its exponent.
func plainNumber(literal string) string {
	if !strings.ContainsAny(literal, "eE") {
		return literal
	}
	d, negative := parseDecimal(literal)
	plain := strings.TrimSuffix(d.whole+"."+d.fraction, ".")
	if negative {
		return "-" + plain
	}
	return plain
}

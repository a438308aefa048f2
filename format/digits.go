package format

import (
	"bytes"
	"strconv"
)

// A number is a decimal as a row of ASCII digits. Working on the digits that
// were sent is exact at any size, and needs no big integers.
type number struct {
	negative bool
	digits   []byte // at least one before the point, and no leading zero but that one
	point    int    // how many of them stand before the point
}

// parseNumber reads a valid JSON number into buf, keeping trailing zeros.
func parseNumber(buf []byte, literal string) number {
	negative := literal[0] == '-'
	if negative {
		literal = literal[1:]
	}
	digits, point, exponent := buf[:0], -1, 0
	for i := range len(literal) {
		c := literal[i]
		if c > '9' { // e or E
			exponent, _ = strconv.Atoi(literal[i+1:])
			break
		}
		if c == '.' {
			point = i
		} else {
			digits = append(digits, c)
		}
	}
	if point < 0 {
		point = len(digits)
	}
	if exponent != 0 {
		digits, point = shift(digits, point+exponent)
	}
	return number{negative, digits, point}
}

// shift pads and trims digits to suit a point that an exponent has moved.
func shift(digits []byte, point int) ([]byte, int) {
	if point < 1 {
		return append(bytes.Repeat([]byte{'0'}, 1-point), digits...), 1
	}
	for len(digits) < point {
		digits = append(digits, '0')
	}
	for point > 1 && digits[0] == '0' {
		digits, point = digits[1:], point-1
	}
	return digits, point
}

func (n number) decimals() int { return len(n.digits) - n.point }

func allZero(digits []byte) bool {
	for _, c := range digits {
		if c != '0' {
			return false
		}
	}
	return true
}

// roundsToZero reports whether n is zero when rounded to the given decimals.
func (n number) roundsToZero(decimals int) bool {
	keep := min(n.point+decimals, len(n.digits))
	return allZero(n.digits[:keep]) && (keep == len(n.digits) || n.digits[keep] < '5')
}

// rounded rounds half away from zero to at most maxDecimals. It then drops or adds
// trailing zeros to get as near to minDecimals as it can. It overwrites n's digits.
func (n number) rounded(minDecimals, maxDecimals int) number {
	if keep := n.point + maxDecimals; keep < len(n.digits) {
		roundUp := n.digits[keep] >= '5'
		n.digits = n.digits[:keep]
		if roundUp {
			n = n.incremented()
		}
	}
	for n.decimals() > minDecimals && n.digits[len(n.digits)-1] == '0' {
		n.digits = n.digits[:len(n.digits)-1]
	}
	for n.decimals() < minDecimals {
		n.digits = append(n.digits, '0')
	}
	n.negative = n.negative && !allZero(n.digits)
	return n
}

// incremented adds one to the last digit.
func (n number) incremented() number {
	for i := len(n.digits) - 1; i >= 0; i-- {
		if n.digits[i] != '9' {
			n.digits[i]++
			return n
		}
		n.digits[i] = '0'
	}
	// All the digits were nines.
	n.digits = append(n.digits, '0')
	n.digits[0] = '1'
	n.point++
	return n
}

// appendPlain writes n in ASCII, without grouping or an exponent.
func (n number) appendPlain(out []byte) []byte {
	if n.negative {
		out = append(out, '-')
	}
	out = append(out, n.digits[:n.point]...)
	if n.decimals() > 0 {
		out = append(append(out, '.'), n.digits[n.point:]...)
	}
	return out
}

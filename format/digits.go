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

// rounded rounds half away from zero to at most maxDecimals, and then drops or
// adds trailing zeros towards minDecimals. It overwrites n's digits.
func (n number) rounded(minDecimals, maxDecimals int) number {
	digits, point := n.digits, n.point
	if keep := point + maxDecimals; keep < len(digits) {
		carry := digits[keep] >= '5'
		digits = digits[:keep]
		for i := keep - 1; carry && i >= 0; i-- {
			if carry = digits[i] == '9'; carry {
				digits[i] = '0'
			} else {
				digits[i]++
			}
		}
		if carry { // all were nines, and are now zeros
			digits, point = append(digits, '0'), point+1
			digits[0] = '1'
		}
	}
	for len(digits) > point+minDecimals && digits[len(digits)-1] == '0' {
		digits = digits[:len(digits)-1]
	}
	for len(digits) < point+minDecimals {
		digits = append(digits, '0')
	}
	return number{n.negative && !allZero(digits), digits, point}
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

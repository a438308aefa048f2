package format

import (
	"strconv"
	"strings"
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
	literal, negative := strings.CutPrefix(literal, "-")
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
	n := number{negative, digits, point}
	if exponent != 0 {
		n = n.shifted(exponent)
	}
	return n
}

// shifted multiplies n by a power of ten.
func (n number) shifted(exponent int) number {
	n.point += exponent
	if n.point < 1 {
		n.digits, n.point = append([]byte(strings.Repeat("0", 1-n.point)), n.digits...), 1
	}
	for len(n.digits) < n.point {
		n.digits = append(n.digits, '0')
	}
	for n.point > 1 && n.digits[0] == '0' {
		n.digits, n.point = n.digits[1:], n.point-1
	}
	return n
}

func (n number) decimals() int { return len(n.digits) - n.point }

func (n number) isZero() bool {
	for _, c := range n.digits {
		if c != '0' {
			return false
		}
	}
	return true
}

// rounded rounds half away from zero to at most maxDecimals, and then drops or
// adds trailing zeros towards minDecimals. It overwrites n's digits.
func (n number) rounded(minDecimals, maxDecimals int) number {
	if keep := n.point + maxDecimals; keep < len(n.digits) {
		carry := n.digits[keep] >= '5'
		n.digits = n.digits[:keep]
		for i := keep - 1; carry && i >= 0; i-- {
			if carry = n.digits[i] == '9'; carry {
				n.digits[i] = '0'
			} else {
				n.digits[i]++
			}
		}
		if carry { // all were nines, and are now zeros
			n.digits, n.point = append(n.digits, '0'), n.point+1
			n.digits[0] = '1'
		}
	}
	for n.decimals() > minDecimals && n.digits[len(n.digits)-1] == '0' {
		n.digits = n.digits[:len(n.digits)-1]
	}
	for n.decimals() < minDecimals {
		n.digits = append(n.digits, '0')
	}
	n.negative = n.negative && !n.isZero()
	return n
}

// trimmed returns n without trailing zeros. Equal numbers then look the same.
func (n number) trimmed() number { return n.rounded(0, n.decimals()) }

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

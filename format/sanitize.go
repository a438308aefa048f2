package format

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Sanitize makes a server's text safe to print on a terminal.
//
// Newlines and tabs stay. Carriage returns and the controls that override the
// direction of text are dropped. Every other control character, and each byte
// that is not UTF-8, becomes U+FFFD, which leaves an escape sequence visible
// and inert. Sanitize looks at one character at a time, so the fragments of a
// streamed answer can be passed through it one by one.
func Sanitize(text string) string { return strings.Map(safeRune, text) }

func safeRune(r rune) rune {
	switch {
	case ' ' <= r && r <= '~', r == '\n', r == '\t':
		return r
	case r == '\r', '\u202a' <= r && r <= '\u202e', '\u2066' <= r && r <= '\u2069':
		return -1
	case r == '\u2028', r == '\u2029': // line and paragraph separators
		return '\n'
	case unicode.IsControl(r):
		return utf8.RuneError
	}
	return r
}

// oneLine is Sanitize for text that must not leave its place in a layout.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		r = safeRune(r)
		if r == '\n' || r == '\t' {
			return ' '
		}
		return r
	}, text)
}

// Package redact takes a user's text out of what a server or a proxy says about
// the request that carried it.
package redact

import (
	"encoding/hex"
	"html"
	"regexp"
	"strings"
	"sync"

	"github.com/aichat/aichat/internal/jsonread"
)

const (
	// MaxMessage is how much of a message [Text] looks at and returns.
	MaxMessage = 64 << 10

	minText  = 8  // a shorter text would match ordinary words
	minQuote = 20 // the shortest part of a longer text that counts as quoting it
)

// Text returns message with "[redacted]" in place of each quotation of text, or of
// a part of it, however that is escaped. A message that quotes nothing is returned
// as it is; one that does loses its other escapes too.
func Text(message, text string) string {
	message = message[:min(len(message), MaxMessage)]
	if len(text) < minText || message == "" {
		return message
	}
	plain, text := unescape(message), unescape(text)
	size := max(min(len(text), minQuote), minText/2)

	// Each piece of the message of that size is looked for in the text.
	inText := map[string]bool{}
	for i := 0; i+size <= len(plain); i++ {
		inText[plain[i:i+size]] = false
	}
	for i := 0; i+size <= len(text); i++ {
		if _, ok := inText[text[i:i+size]]; ok {
			inText[text[i:i+size]] = true
		}
	}

	var out strings.Builder
	quoteEnd := -1
	for i := range len(plain) {
		if i+size <= len(plain) && inText[plain[i:i+size]] {
			if i > quoteEnd {
				out.WriteString("[redacted]")
			}
			quoteEnd = i + size
		} else if i >= quoteEnd {
			out.WriteByte(plain[i])
		}
	}
	if quoteEnd < 0 {
		return message
	}
	return strings.ToValidUTF8(out.String(), "")
}

// escapes matches a byte as a URL or a log writes it, and a run of JSON's escapes.
var escapes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(%|\\x)[[:xdigit:]]{2}|(\\u[[:xdigit:]]{4}|\\["\\/bfnrt])+`)
})

// unescape undoes the escaping of URLs, JSON and HTML, which may be in layers, and
// makes all spacing alike.
func unescape(s string) string {
	const maxLayers = 4
	for range maxLayers {
		before := s
		s = html.UnescapeString(escapes().ReplaceAllStringFunc(s, func(escape string) string {
			if escape[0] == '\\' && escape[1] != 'x' {
				return jsonread.Unquote([]byte(`"` + escape + `"`))
			}
			b, _ := hex.DecodeString(escape[len(escape)-2:])
			return string(b)
		}))
		if s == before {
			break
		}
	}
	return strings.Join(strings.Fields(strings.ReplaceAll(s, "+", " ")), " ")
}

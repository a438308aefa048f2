package link

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"html"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/aichat/aichat"
)

// Token asks a source, which may be nil, for a token that is fit to send.
func Token(ctx context.Context, source aichat.TokenSource) (string, error) {
	if source == nil {
		return "", nil
	}
	token, err := source(ctx)
	if err != nil {
		return "", fmt.Errorf("getting a token: %w", err)
	}
	token = strings.TrimSpace(token) // as a file's last newline
	if !utf8.ValidString(token) || strings.ContainsFunc(token, unicode.IsControl) {
		return "", errors.New("the token has a line break, a control character or bytes that are not UTF-8")
	}
	return token, nil
}

// Redact takes the token out of a refusal, in the forms that servers and
// proxies echo.
func Redact(refusal []byte, token string) []byte {
	const minLength = 8 // anything shorter would match ordinary words
	if len(token) < minLength {
		return refusal
	}
	// Formatting undoes the escapes that JSON does not need, such as \u003d.
	if plain, err := jsontext.AppendFormat(nil, refusal, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)); err == nil {
		refusal = plain
	}
	quoted, _ := jsontext.AppendQuote(nil, token) // it is valid UTF-8
	for _, form := range [...]string{token, string(quoted[1 : len(quoted)-1]), url.QueryEscape(token), html.EscapeString(token)} {
		refusal = bytes.ReplaceAll(refusal, []byte(form), []byte("[redacted]"))
	}
	return refusal
}

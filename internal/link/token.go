package link

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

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
	for _, form := range [...]string{token, strings.ReplaceAll(token, "/", `\/`), url.QueryEscape(token)} {
		refusal = bytes.ReplaceAll(refusal, []byte(form), []byte("[redacted]"))
	}
	return refusal
}

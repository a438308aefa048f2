package link

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"html"
	"net/url"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-faster/jx"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/aichat/aichat"
)

// Token gets a token from a source, which may be nil, and checks that it can be sent.
func Token(ctx context.Context, source aichat.TokenSource) (string, error) {
	if source == nil {
		return "", nil
	}
	token, err := source(ctx)
	if err != nil {
		return "", fmt.Errorf("getting a token: %w", err)
	}
	token = strings.TrimSpace(token) // a token read from a file often ends in a newline
	if !IsPlainText(token) {
		return "", errors.New("the token has a line break, a control character or bytes that are not UTF-8")
	}
	return token, nil
}

// IsPlainText reports whether a token can be put in a header or a frame as it is.
func IsPlainText(token string) bool {
	return utf8.ValidString(token) && !strings.ContainsFunc(token, unicode.IsControl)
}

// WithLogin adds a login to a request's data, as the platform requires with a customer's
// token. It leaves the data alone if the login is 0, or if the data already has one.
func WithLogin(data []byte, login int64) []byte {
	if login == 0 {
		return data
	}
	var members int
	var hasLogin bool
	err := jx.DecodeBytes(data).ObjBytes(func(d *jx.Decoder, key []byte) error {
		members++
		hasLogin = hasLogin || string(key) == "login"
		return d.Skip()
	})
	if err != nil || hasLogin {
		return data
	}
	added := strconv.AppendInt([]byte(`{"login":`), login, 10)
	if members > 0 {
		added = append(added, ',')
	}
	return append(added, bytes.TrimSpace(data)[1:]...)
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
	for _, form := range [...]string{token, string(quoted[1 : len(quoted)-1]), url.QueryEscape(token), url.PathEscape(token), html.EscapeString(token)} {
		refusal = bytes.ReplaceAll(refusal, []byte(form), []byte("[redacted]"))
	}
	return refusal
}

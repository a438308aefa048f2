package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding"
	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxInput = 64 << 20

var (
	errNotObject = errors.New("want a JSON object")
	errNotRoutes = errors.New(`want routes by command, as in {"AIChatGetRun":"GET ai/runs/{runId}"}`)
)

// readInput returns all of r as text. It refuses more than limit bytes.
func readInput(r io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > limit:
		return nil, fmt.Errorf("over the limit of %d MiB", limit>>20)
	}
	return decodeText(data)
}

// decodeText reads a file as an editor saved it, with or without a byte-order mark.
func decodeText(data []byte) ([]byte, error) {
	data, _, err := transform.Bytes(transform.Chain(utf.BOMOverride(transform.Nop), encoding.UTF8Validator), data)
	if err != nil {
		return nil, fmt.Errorf("%s: not UTF-8; save the file as UTF-8", place(data))
	}
	return data, nil
}

// syntaxError adds the line and column to a JSON syntax error. It returns nil for any other error.
func syntaxError(data []byte, err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("%s: not JSON: %w", place(data[:syntax.ByteOffset]), syntax.Err)
	}
	return nil
}

// place returns the line and column at the end of the given text.
func place(before []byte) string {
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return fmt.Sprintf("line %d, column %d", bytes.Count(before, []byte("\n"))+1, utf8.RuneCount(line)+1)
}

// writeJSON writes a JSON value and a newline. It escapes the controls that JSON
// allows in a string but that a terminal would act on; the value stays the same.
func writeJSON(w io.Writer, value []byte) error {
	out := make([]byte, 0, len(value)+1)
	for _, r := range string(value) {
		if r > '~' && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			out = fmt.Appendf(out, `\u%04x`, r)
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	_, err := w.Write(append(out, '\n'))
	return err
}

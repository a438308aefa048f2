package web

import (
	"strconv"
	"unicode/utf16"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/format"
)

// metadata is an answer's metadata in a stream, where later values add to earlier ones.
type metadata struct {
	ConversationID string `json:"conversationId,omitzero"`
	Status         status `json:"status,omitzero"`
	ErrorCode      string `json:"errorCode,omitzero"` // the module's reason for a failed run
}

// A status says whether an answer is whole.
type status string

const (
	statusStreaming status = "streaming"
	statusCompleted status = "completed"
	statusCancelled status = "cancelled"
	statusFailed    status = "failed"
)

// appendString appends a JSON string, with U+FFFD in place of bytes that are not UTF-8.
func appendString(dst []byte, s string) []byte {
	dst, _ = jsontext.AppendQuote(dst, s) // the error only reports such a replacement
	return dst
}

// appendJSON appends one of this package's own types, all of which marshal.
func appendJSON[T any](dst []byte, value T) []byte {
	data, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	return append(dst, data...)
}

// A data part is written the same way in a stream and in history.

func appendBlocksPart(dst []byte, f *format.Formatter, list blocks.List) []byte {
	dst = append(dst, `{"type":"data-blocks","id":"blocks","data":`...)
	dst = f.AppendJSON(dst, list)
	return append(dst, '}')
}

// appendHTMLPart also says how much text the HTML stands for, in the UTF-16 units
// that JavaScript counts.
func appendHTMLPart(dst []byte, render func(string) string, text string) []byte {
	length := 0
	for _, r := range text {
		length += utf16.RuneLen(r)
	}
	dst = append(dst, `{"type":"data-html","id":"html","data":{"html":`...)
	dst = appendString(dst, render(text))
	dst = append(dst, `,"length":`...)
	dst = strconv.AppendInt(dst, int64(length), 10)
	return append(dst, "}}"...)
}

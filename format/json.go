package format

import (
	"encoding/json"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat/blocks"
)

// AppendJSON appends the JSON of [Formatter.View] to dst, and returns the
// extended buffer. It writes straight from the blocks, so it is several times
// faster than marshalling the view. Like encoding/json, it escapes <, > and &.
func (f *Formatter) AppendJSON(dst []byte, list blocks.List) []byte {
	w := jsonWriter{Writer: jx.Writer{Buf: append(dst, '[')}}
	for s := range f.sheets(list) {
		w.block(s)
	}
	w.endArray()
	return w.Buf
}

// A jsonWriter puts a comma after every element of an array. The method
// endArray takes back the last one.
type jsonWriter struct {
	jx.Writer
	text []byte // a cell that is being escaped
}

func (w *jsonWriter) raw(syntax string) { w.Buf = append(w.Buf, syntax...) }

// member writes the JSON that leads up to a string, and then the string.
func (w *jsonWriter) member(lead, text string) {
	w.raw(lead)
	w.StrEscape(text)
}

// flag writes the JSON only if set is true.
func (w *jsonWriter) flag(syntax string, set bool) {
	if set {
		w.raw(syntax)
	}
}

func (w *jsonWriter) endArray() {
	if last := len(w.Buf) - 1; w.Buf[last] == ',' {
		w.Buf = w.Buf[:last]
	}
	w.Buf = append(w.Buf, ']')
}

func (w *jsonWriter) block(s *sheet) {
	w.member(`{"type":`, string(s.blockType))
	w.member(`,"title":`, s.title)
	if s.note != "" {
		w.member(`,"note":`, s.note)
	}
	w.flag(`,"truncated":true`, s.truncated)
	w.flag(`,"malformed":true`, s.malformed)
	switch s.blockType {
	case TypeTable:
		w.table(s)
	case TypeMetrics:
		w.metrics(s)
	case TypeSeries:
		w.series(s)
	}
	w.endArray()
	w.raw(`},`)
}

// label opens an object with a column's key and label.
func (w *jsonWriter) label(c *column) {
	w.member(`{"key":`, c.Key)
	w.member(`,"label":`, c.Label)
}

// appendCell appends a cell's text as a string, and then its tone if withTone is
// set. Cells are most of the output, so this works on a local slice.
func (w *jsonWriter) appendCell(out []byte, s *sheet, row, col int, withTone bool) []byte {
	v, start := s.value(row, col), len(out)
	out, tone := s.appendValue(append(out, '"'), v, row, col)
	if s.columns[col].needsNoEscapes(v) || isPlainText(out[start+1:]) {
		out = append(out, '"')
	} else {
		w.text = append(w.text[:0], out[start+1:]...)
		w.Buf = out[:start]
		w.ByteStrEscape(w.text)
		out = w.Buf
	}
	switch {
	case !withTone || tone == "":
		return out
	case tone == TonePositive:
		return append(out, `,"tone":"`+TonePositive+`"`...)
	}
	return append(out, `,"tone":"`+ToneNegative+`"`...)
}

// isPlainText reports whether text has only spaces and ASCII letters, as symbols and most words do.
func isPlainText(text []byte) bool {
	for _, b := range text {
		if (b < 'a' || b > 'z') && (b < 'A' || b > 'Z') && b != ' ' {
			return false
		}
	}
	return true
}

func (w *jsonWriter) table(s *sheet) {
	w.raw(`,"columns":[`)
	for col := range s.columns {
		c := &s.columns[col]
		w.label(c)
		w.member(`,"align":`, string(c.Align))
		w.flag(`,"monospace":true`, c.Monospace)
		w.raw(`},`)
	}
	w.endArray()
	w.raw(`,"rows":[`)
	for row := range s.height {
		w.raw(`[`)
		out := w.Buf
		for col := range s.columns {
			out = append(w.appendCell(append(out, `{"text":`...), s, row, col, true), `},`...)
		}
		w.Buf = out
		w.endArray()
		w.raw(`,`)
	}
}

func (w *jsonWriter) metrics(s *sheet) {
	w.raw(`,"items":[`)
	for col := range s.columns {
		w.label(&s.columns[col])
		w.raw(`,"text":`)
		w.Buf = w.appendCell(w.Buf, s, 0, col, true)
		w.flag(`,"monospace":true`, s.columns[col].Monospace)
		w.raw(`},`)
	}
}

func (w *jsonWriter) series(s *sheet) {
	if x := &s.columns[0]; x.Key != "" || x.Label != "" {
		w.raw(`,"x":`)
		w.label(x)
		w.raw(`}`)
	}
	w.raw(`,"series":[`)
	for col := 1; col < len(s.columns); col++ {
		w.label(&s.columns[col])
		w.raw(`},`)
	}
	w.endArray()
	w.raw(`,"points":[`)
	for row := range s.height {
		w.raw(`{"x":`)
		w.coordinate(s, row, 0)
		w.raw(`"y":[`)
		for col := 1; col < len(s.columns); col++ {
			w.coordinate(s, row, col)
		}
		w.endArray()
		w.raw(`},`)
	}
}

func (w *jsonWriter) coordinate(s *sheet, row, col int) {
	w.raw(`{"value":`)
	switch v := s.plotValue(row, col); v.Kind() {
	case blocks.KindNumber, blocks.KindBool:
		w.raw(v.String())
	case blocks.KindString:
		w.StrEscape(v.String())
	case blocks.KindComposite:
		// It has the server's own spacing and escapes. A newline would break a server-sent event.
		compact, _ := json.Marshal(v) // cannot fail, as a Value is valid JSON
		w.Raw(compact)
	default:
		w.Null()
	}
	w.raw(`,"text":`)
	w.Buf = w.appendCell(w.Buf, s, row, col, false)
	w.raw(`},`)
}

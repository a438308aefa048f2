package conformance

import (
	"bytes"
	"encoding/json"
	"iter"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-faster/jx"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/shopspring/decimal"

	"github.com/aichat/aichat/internal/codec"
	"github.com/aichat/aichat/internal/frame"
	"github.com/aichat/aichat/internal/jsonread"
)

// A value is JSON as it came, or nil where there was none. Its methods convert
// nothing, and return zero for a value of another kind.
type value []byte

// jsonf puts the JSON of each argument in place of a question mark.
func jsonf(template string, args ...any) (v value) {
	for _, arg := range args {
		before, after, _ := strings.Cut(template, "?")
		encoded, ok := arg.(value)
		if !ok {
			encoded, _ = json.Marshal(arg) // only strings, numbers and flags are given
		}
		v, template = append(append(v, before...), encoded...), after
	}
	return append(v, template...)
}

func (v value) is(kind jx.Type) bool { return jx.DecodeBytes(v).Next() == kind }

// missing reports whether the value is absent or null.
func (v value) missing() bool { return len(v) == 0 || v.is(jx.Null) }

func (v value) members() iter.Seq2[string, value] {
	return func(yield func(string, value) bool) {
		for key, member := range jsonread.Members(v) {
			if !yield(string(key), member) {
				return
			}
		}
	}
}

// get tells null from an absent member, which jsonread.Member does not.
func (v value) get(name string) value {
	for key, member := range v.members() {
		if key == name {
			return member
		}
	}
	return nil
}

func (v value) list() (elements []value) {
	_ = jx.DecodeBytes(v).Arr(func(d *jx.Decoder) error { // any other value has no elements
		raw, err := d.Raw()
		elements = append(elements, bytes.TrimSpace(raw))
		return err
	})
	return elements
}

// at returns the value at a path of keys that are joined by dots.
func (v value) at(path string) value {
	for key := range strings.SplitSeq(path, ".") {
		if key != "" {
			v = v.get(key)
		}
	}
	return v
}

// hasMember reports whether one of an object's own members passes a test.
func (v value) hasMember(test func(value) bool) bool {
	for _, member := range v.members() {
		if test(member) {
			return true
		}
	}
	return false
}

// with returns a copy of an object, with one member changed or added.
func (v value) with(name string, to value) value { return codec.WithMember(v, name, to) }

func (v value) rows() []value { return v.rowsAt("rows") }

// rowsAt returns the rows at a path as objects, in either of the platform's shapes.
func (v value) rowsAt(path string) []value {
	parent, _ := splitPath(path)
	rows, structure := v.at(path).list(), v.at(parent).get("structure")
	if len(structure) > frame.MaxSize/max(len(rows), 1) { // each row will repeat it
		return rows
	}
	names := structure.list()
	for i, row := range rows {
		if cells := row.list(); len(cells) == len(names) && len(names) > 0 {
			var e jx.Encoder
			e.ObjStart()
			for j, name := range names {
				e.FieldStart(name.text())
				e.Raw(cells[j])
			}
			e.ObjEnd()
			rows[i] = e.Bytes()
		}
	}
	return rows
}

func (v value) contains(text string) bool { return text != "" && bytes.Contains(v, []byte(text)) }

func (v value) text() string { return jsonread.Unquote(v) }

// str returns the text of an object's member.
func (v value) str(name string) string { return v.get(name).text() }

// scalar returns a string's text, and the JSON of anything else.
func (v value) scalar() string { return jsonread.Scalar(v) }

func (v value) integer() (int64, bool) {
	n, err := strconv.ParseInt(string(v), 10, 64)
	return n, err == nil
}

// plainNumber excludes huge exponents, which would take long to expand.
var plainNumber = regexp.MustCompile(`^-?\d{1,50}(\.\d{1,50})?([eE][-+]?\d{1,2})?$`)

func (v value) number() (decimal.Decimal, bool) {
	if !plainNumber.Match(v) {
		return decimal.Zero, false
	}
	d, err := decimal.NewFromString(string(v))
	return d, err == nil
}

// isTime reports whether the value is unix seconds, and not milliseconds. It accepts
// 0, which means that there is no time.
func (v value) isTime() bool {
	n, ok := v.integer()
	return ok && 0 <= n && n < 1e11
}

func isString(v value) bool  { return v.is(jx.String) }
func isNumber(v value) bool  { return v.is(jx.Number) }
func isInteger(v value) bool { _, ok := v.integer(); return ok }
func isBit(v value) bool     { return string(v) == "0" || string(v) == "1" }
func isNested(v value) bool  { return v.is(jx.Array) || v.is(jx.Object) }
func empty(v value) bool     { return v.missing() || string(v) == `""` }

func (v value) isFlag() bool { return v.isOn() || v.isOff() }
func (v value) isOn() bool   { return string(v) == "true" || string(v) == "1" }
func (v value) isOff() bool  { return string(v) == "false" || string(v) == "0" }

// equal disregards spacing, the order of keys, and how a flag is written.
func (v value) equal(other value) bool {
	if bytes.Equal(v, other) || v.isOn() && other.isOn() || v.isOff() && other.isOff() {
		return true
	}
	a, b := jsontext.Value(v).Clone(), jsontext.Value(other).Clone()
	exact := jsontext.CanonicalizeRawInts(false)
	return a.Canonicalize(exact) == nil && b.Canonicalize(exact) == nil && bytes.Equal(a, b)
}

// String describes the value and never shows it, so that printing one by
// mistake gives nothing away.
func (v value) String() string {
	switch {
	case len(v) == 0:
		return "nothing"
	case !jx.Valid(v):
		return "text that is not JSON"
	case v.is(jx.Object):
		return "an object with the keys " + v.keys()
	case v.is(jx.Array):
		return "an array"
	case v.is(jx.String):
		return "a string"
	case v.is(jx.Number):
		return "a number"
	case v.is(jx.Bool):
		return "a boolean"
	}
	return "null"
}

func (v value) keys() string {
	const most = 24
	var keys []string
	for key := range v.members() {
		if len(keys) == most {
			keys = append(keys, hidden)
			break
		}
		keys = append(keys, safeName(key))
	}
	return "[" + strings.Join(keys, ", ") + "]"
}

// name returns the text of a value that should be a name, such as a state.
func (v value) name() string {
	if !v.is(jx.String) {
		return v.String()
	}
	return `"` + safeName(v.text()) + `"`
}

const hidden = "…"

// A name has no digit and no space, so it is not a figure, an id or a sentence.
var namePattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z_.:-]{0,39}$`)

// safeName returns text if it looks like a name, and otherwise hides it. All of the
// server's text goes through it before it enters a report.
func safeName(text string) string {
	if namePattern.MatchString(text) {
		return text
	}
	return hidden
}

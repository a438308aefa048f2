package aichat

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat/internal/codec"
	"github.com/aichat/aichat/internal/jsonread"
)

// A result is a pointer to what a reply or a row decodes into.
type result[R any] interface {
	*R
	// accept keeps the JSON that the value came from, and refuses one that
	// lacks a required field: a wrong guess at a name must not read as a zero.
	accept(raw []byte) error
}

func decodeResult[R any, PR result[R]](raw []byte, into *R) (err error) {
	switch into := any(into).(type) {
	case *acknowledgement:
	case memberReader:
		err = jsonread.Document(raw, func(d *jx.Decoder) error { return jsonread.Object(d, into.readMember) })
	default:
		err = codec.Unmarshal(raw, into.(*R))
	}
	if err != nil {
		return err
	}
	return PR(into).accept(raw)
}

// An acknowledgement is the reply of a command with nothing to return.
type acknowledgement struct{}

func (*acknowledgement) accept(raw []byte) error {
	if len(raw) > 0 && !jx.Valid(raw) {
		return jsonread.ErrSyntax
	}
	return noRefusal(raw)
}

// noRefusal is the check for a reply that has no required field to lack.
func noRefusal(raw []byte) error {
	switch reason := member(raw, "error"); {
	case !slices.Contains([]string{"", `""`, "0", "false"}, string(reason)):
		return fmt.Errorf("a success that carries the error %.60q", text(reason))
	case string(member(raw, "success")) == "false", string(bytes.TrimSpace(raw)) == "false":
		return errors.New("a success that says that it failed")
	}
	return nil
}

func require(raw []byte, name string, present bool) error {
	if present {
		return nil
	}
	return missing(raw, name)
}

// missing names the keys that did come, which is what shows how a server differs.
func missing(raw []byte, name string) error {
	const maxKeys = 24
	var keys []string
	for key := range members(raw) {
		if len(keys) == maxKeys {
			keys = append(keys, "…")
			break
		}
		keys = append(keys, fmt.Sprintf("%.40s", key))
	}
	return fmt.Errorf("no value for %q; the keys are [%s]", name, strings.Join(keys, ", "))
}

// members yields the members of a JSON object, and nothing for anything else.
func members(raw []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		d := jx.DecodeBytes(raw)
		object, err := d.ObjIter()
		for err == nil && object.Next() {
			var value []byte
			if value, err = d.Raw(); err != nil || !yield(object.Key(), value) {
				return
			}
		}
	}
}

// member returns the JSON of an object's member, or nil if it is absent or null.
func member(raw []byte, name string) []byte {
	for key, value := range members(raw) {
		if string(key) == name && string(value) != "null" {
			return value
		}
	}
	return nil
}

func hasKey(raw []byte, name string) bool {
	for key := range members(raw) {
		if string(key) == name {
			return true
		}
	}
	return false
}

// elements returns the JSON of each element of a JSON array.
func elements(raw []byte) (list [][]byte, err error) {
	err = jx.DecodeBytes(raw).Arr(func(d *jx.Decoder) error {
		value, err := d.Raw()
		list = append(list, slices.Clip(value))
		return err
	})
	return list, err
}

func element(raw []byte, i int) []byte {
	list, _ := elements(raw)
	if i >= len(list) {
		return nil
	}
	return list[i]
}

// text returns a JSON string's text, and "" for anything else.
func text(raw []byte) string {
	s, _ := jx.DecodeBytes(raw).Str()
	return s
}

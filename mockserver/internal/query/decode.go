package query

import (
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat/internal/codec"
	"github.com/aichat/aichat/internal/jsonread"
	"github.com/aichat/aichat/internal/schema"
)

// maxBrackets is how deep a parameter may nest.
const maxBrackets = 8

// A node is a value, or the nodes under it.
type node struct {
	text     string
	children map[string]*node // nil for a value
}

// Decode turns parameters such as where[0][1]=x into the JSON of a request of
// type t. [Typed] says which values do not stay strings.
func Decode(values url.Values, t reflect.Type) ([]byte, error) {
	root := &node{children: map[string]*node{}}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if len(values[key]) != 1 {
			return nil, fmt.Errorf("parameter %.80q is given more than once", key)
		}
		if err := root.insert(key, values[key][0]); err != nil {
			return nil, fmt.Errorf("parameter %.80q %w", key, err)
		}
	}
	var e jx.Encoder
	if err := root.writeObject(&e); err != nil {
		return nil, err
	}
	return Typed(e.Bytes(), t), nil
}

func (n *node) insert(key, text string) error {
	name, rest, nested := strings.Cut(strings.ToValidUTF8(key, "\uFFFD"), "[")
	steps := []string{name}
	if nested {
		inner, closed := strings.CutSuffix(rest, "]")
		if !closed {
			return fmt.Errorf("has no closing %q", "]")
		}
		steps = append(steps, strings.SplitN(inner, "][", maxBrackets+1)...)
		if len(steps) > 1+maxBrackets {
			return fmt.Errorf("nests deeper than %d", maxBrackets)
		}
	}
	for i, step := range steps {
		child, last := n.children[step], i == len(steps)-1
		switch {
		case child != nil && (last || child.children == nil):
			return fmt.Errorf("makes %.40q both a value and a list", step)
		case last:
			child = &node{text: strings.ToValidUTF8(text, "\uFFFD")}
		case child == nil:
			child = &node{children: map[string]*node{}}
		}
		n.children[step], n = child, child
	}
	return nil
}

// write makes a list of children that have only numbers for names.
func (n *node) write(e *jx.Encoder, name string) error {
	if n.children == nil {
		e.Str(n.text)
		return nil
	}
	for key := range n.children {
		if strings.Trim(key, "0123456789") != "" {
			return n.writeObject(e)
		}
	}
	e.ArrStart()
	for i := range len(n.children) {
		child := n.children[strconv.Itoa(i)]
		if child == nil {
			return fmt.Errorf("parameter %.80q has no index %d: indexes count from 0, without gaps", name, i)
		}
		if err := child.write(e, name); err != nil {
			return err
		}
	}
	e.ArrEnd()
	return nil
}

func (n *node) writeObject(e *jx.Encoder) error {
	e.ObjStart()
	for _, key := range slices.Sorted(maps.Keys(n.children)) {
		e.FieldStart(key)
		if err := n.children[key].write(e, key); err != nil {
			return err
		}
	}
	e.ObjEnd()
	return nil
}

// Typed turns the strings in a request of type t into numbers and flags, where
// their fields call for that. A value that does not fit its field, or has none,
// stays a string, for the request's own decoding to refuse.
func Typed(request []byte, t reflect.Type) []byte {
	if !jsonread.IsObject(request) {
		return request
	}
	for _, field := range schema.Of(t).Fields {
		value := jsonread.Member(request, field.Name)
		text := jsonread.Unquote(value)
		switch number, err := strconv.ParseInt(text, 10, 64); {
		case field.Type.Kind == schema.String:
		case string(value) == `""`:
			request = codec.WithMember(request, field.Name, []byte("null"))
		case field.Type.Kind == schema.Flag && (text == "true" || text == "false"):
			request = codec.WithMember(request, field.Name, []byte(text))
		case err == nil:
			request = codec.WithMember(request, field.Name, strconv.AppendInt(nil, number, 10))
		}
	}
	return request
}

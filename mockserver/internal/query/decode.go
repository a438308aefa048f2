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
// type t. A value that does not fit its field, or has none, stays a string, for
// the request's own decoding to refuse.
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
	err := root.write(&e, t, "")
	return e.Bytes(), err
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

// untyped is the type of what has no field of its own.
var untyped = reflect.TypeFor[[]byte]()

func (n *node) write(e *jx.Encoder, t reflect.Type, name string) error {
	isUntyped := t.ConvertibleTo(untyped) && t.Kind() == reflect.Slice
	switch {
	case n.children == nil && isUntyped:
		e.Str(n.text)
	case n.children == nil:
		writeValue(e, t.Kind(), n.text)
	case isUntyped && n.children["0"] != nil:
		return n.writeList(e, untyped, name)
	case !isUntyped && t.Kind() == reflect.Slice:
		return n.writeList(e, t.Elem(), name)
	default:
		return n.writeObject(e, t)
	}
	return nil
}

func (n *node) writeList(e *jx.Encoder, element reflect.Type, name string) error {
	e.ArrStart()
	for i := range len(n.children) {
		child := n.children[strconv.Itoa(i)]
		if child == nil {
			return fmt.Errorf("parameter %.80q has no index %d: indexes count from 0, without gaps", name, i)
		}
		if err := child.write(e, element, name); err != nil {
			return err
		}
	}
	e.ArrEnd()
	return nil
}

func (n *node) writeObject(e *jx.Encoder, t reflect.Type) error {
	e.ObjStart()
	for _, key := range slices.Sorted(maps.Keys(n.children)) {
		member := untyped
		if f := schema.Of(t).Field(key); f != nil {
			member = f.Type.Go
		}
		e.FieldStart(key)
		if err := n.children[key].write(e, member, key); err != nil {
			return err
		}
	}
	e.ObjEnd()
	return nil
}

func writeValue(e *jx.Encoder, kind reflect.Kind, text string) {
	number, err := strconv.ParseInt(text, 10, 64)
	switch {
	case kind == reflect.String:
		e.Str(text)
	case text == "":
		e.Null()
	case kind == reflect.Bool && (text == "true" || text == "false"):
		e.Bool(text == "true")
	case err == nil:
		e.Int64(number)
	default:
		e.Str(text)
	}
}

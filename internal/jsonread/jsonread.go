// Package jsonread adds to jx what reading replies needs: looking up members, and
// errors that give the path to a fault and the type found there, but never the data.
package jsonread

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"reflect"
	"slices"
	"strconv"
	"sync"

	"github.com/go-faster/jx"
	"github.com/segmentio/asm/utf8"
)

// A Source is a decoder under a type that only this module can name, so that a
// public type can be read in the middle of a document without jx in its API.
type Source struct{ Decoder *jx.Decoder }

// Document reads data, which must be one JSON value, with read. Bad UTF-8, which
// jx would pass through, is replaced.
func Document(data []byte, read func(*jx.Decoder) error) error {
	if !utf8.Valid(data) {
		data = bytes.ToValidUTF8(data, []byte("\uFFFD"))
	}
	d := jx.DecodeBytes(data)
	err := read(d)
	if err == nil && AtEnd(d) {
		return nil
	}
	// jx's own errors quote a byte, and grow with each level of nesting.
	if err == nil || !jx.Valid(data) {
		return ErrSyntax
	}
	return err
}

// AtEnd reports whether only white space is left, which jx does not check.
func AtEnd(d *jx.Decoder) bool {
	return d.Skip() == io.EOF //nolint:errorlint // a wrapped EOF is a value cut short
}

// ErrSyntax is the error for what is not one JSON value.
var ErrSyntax = errors.New("not valid JSON, or nested too deep")

// Object calls member for each member of an object.
func Object(d *jx.Decoder, member func(d *jx.Decoder, key []byte) error) error {
	if d.Next() != jx.Object {
		return Mismatch(d, jx.Object)
	}
	object, err := d.ObjIter()
	if err != nil {
		return err
	}
	for object.Next() {
		if err := member(d, object.Key()); err != nil {
			return Within(string(object.Key()), err)
		}
	}
	return object.Err()
}

// Array calls element for each element of an array.
func Array(d *jx.Decoder, element func(*jx.Decoder) error) error {
	if d.Next() != jx.Array {
		return Mismatch(d, jx.Array)
	}
	array, err := d.ArrIter()
	if err != nil {
		return err
	}
	for i := 0; array.Next(); i++ {
		if err := element(d); err != nil {
			return Within(strconv.Itoa(i), err)
		}
	}
	return array.Err()
}

// List reads an array into a slice that is not nil, or null into one that is.
func List[T any](d *jx.Decoder, element func(*jx.Decoder, *T) error) ([]T, error) {
	if d.Next() == jx.Null {
		return nil, d.Null()
	}
	list := []T{}
	err := Array(d, func(d *jx.Decoder) error {
		if len(list) == 0 {
			list = make([]T, 0, 8)
		}
		var zero T
		list = append(list, zero)
		return element(d, &list[len(list)-1])
	})
	return list, err
}

// Text returns a string's bytes, which may be part of the input, and none for null.
func Text(d *jx.Decoder) ([]byte, error) {
	switch d.Next() {
	case jx.Null:
		return nil, d.Null()
	case jx.String:
		return d.StrBytes()
	}
	return nil, Mismatch(d, jx.String)
}

// textBuffers saves jx growing a buffer from nothing for each string that has escapes.
var textBuffers = sync.Pool{New: func() any { return new([]byte) }}

// String reads a string, and null as "".
func String(d *jx.Decoder, s *string) (err error) {
	if d.Next() != jx.String {
		_, err := Text(d)
		*s = ""
		return err
	}
	const maxKept = 1 << 20
	buffer := textBuffers.Get().(*[]byte)
	*buffer, err = d.StrAppend((*buffer)[:0])
	*s = string(*buffer)
	if cap(*buffer) <= maxKept {
		textBuffers.Put(buffer)
	}
	return err
}

// Members yields the members of a JSON object, and nothing for any other value.
func Members(raw []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		d := jx.DecodeBytes(raw)
		object, err := d.ObjIter()
		for err == nil && object.Next() {
			value, err := d.Raw()
			if err != nil || !yield(object.Key(), value) {
				return
			}
		}
	}
}

// Member returns the JSON of an object's member, or nil if it is absent or null.
func Member(raw []byte, name string) []byte {
	for key, value := range Members(raw) {
		if string(key) == name && string(value) != "null" {
			return value
		}
	}
	return nil
}

// Unquote returns the text of a JSON string, and "" for any other value.
func Unquote(raw []byte) string {
	s, _ := jx.DecodeBytes(raw).Str()
	return s
}

// Scalar returns the text of a JSON string, "" for null, and the JSON of any other value.
func Scalar(raw []byte) string {
	if kind := jx.Raw(raw).Type(); kind == jx.String || kind == jx.Null {
		return Unquote(raw)
	}
	return string(raw)
}

// IsObject reports whether data is one valid JSON object.
func IsObject(data []byte) bool { return jx.Raw(data).Type() == jx.Object && jx.Valid(data) }

var (
	bufField, _  = reflect.TypeFor[jx.Decoder]().FieldByName("buf")
	headField, _ = reflect.TypeFor[jx.Decoder]().FieldByName("head")
)

// Between returns the value that d has read since it was copied to start.
//
// jx has no method for its position, so reflection reads it. With a version of
// jx that keeps it elsewhere, the value is scanned again.
func Between(start, d *jx.Decoder) []byte {
	if bufField.Type != reflect.TypeFor[[]byte]() || headField.Type != reflect.TypeFor[int]() {
		again := *start
		raw, _ := again.Raw()
		return slices.Clip(raw)
	}
	from, to := reflect.ValueOf(start).Elem(), reflect.ValueOf(d).Elem()
	head := headField.Index[0]
	return slices.Clip(to.Field(bufField.Index[0]).Bytes()[from.Field(head).Int():to.Field(head).Int()])
}

// Mismatch is the error for a next value that is not of the wanted type.
func Mismatch(d *jx.Decoder, want jx.Type) error {
	return fmt.Errorf("want a JSON %s, got %s", want, d.Next())
}

// Within puts a step before the path of err, as in rows/3/profit.
func Within(step string, err error) error {
	step = fmt.Sprintf("%.40s", step)
	if inner, ok := errors.AsType[*pathError](err); ok {
		return &pathError{step + "/" + inner.path, inner.err}
	}
	return &pathError{step, err}
}

type pathError struct {
	path string
	err  error
}

func (e *pathError) Error() string { return e.path + ": " + e.err.Error() }
func (e *pathError) Unwrap() error { return e.err }

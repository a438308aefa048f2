package blocks

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/go-faster/jx"
)

// The readers below add to jx what a malformed block's reason needs: the path
// to the fault, and the type that was found there.

// validUTF8 replaces bad UTF-8, which jx would pass through.
func validUTF8(data []byte) []byte {
	if utf8.Valid(data) {
		return data
	}
	return bytes.ToValidUTF8(data, []byte("\uFFFD"))
}

func readObject(d *jx.Decoder, member func(d *jx.Decoder, key []byte) error) error {
	if d.Next() != jx.Object {
		return mismatch(d, jx.Object)
	}
	object, err := d.ObjIter()
	if err != nil {
		return err
	}
	for object.Next() {
		if err := member(d, object.Key()); err != nil {
			return within(string(object.Key()), err)
		}
	}
	return object.Err()
}

// readMembers reads an object, and keeps in extra what member does not know.
func readMembers(d *jx.Decoder, extra *members, member func(d *jx.Decoder, key []byte) (known bool, err error)) error {
	var unknown encoder
	err := readObject(d, func(d *jx.Decoder, key []byte) error {
		if known, err := member(d, key); known {
			return err
		}
		raw, err := d.Raw()
		unknown.name(string(key))
		unknown.Raw(raw)
		return err
	})
	*extra = members(unknown.Buf)
	return err
}

func readArray(d *jx.Decoder, element func(*jx.Decoder) error) error {
	if d.Next() != jx.Array {
		return mismatch(d, jx.Array)
	}
	array, err := d.ArrIter()
	if err != nil {
		return err
	}
	for i := 0; array.Next(); i++ {
		if err := element(d); err != nil {
			return within(strconv.Itoa(i), err)
		}
	}
	return array.Err()
}

func readList[T any](d *jx.Decoder, element func(*jx.Decoder, *T) error) ([]T, error) {
	list := make([]T, 0, 8)
	err := readArray(d, func(d *jx.Decoder) error {
		var zero T
		list = append(list, zero)
		return element(d, &list[len(list)-1])
	})
	return list, err
}

// readString leaves s alone for null.
func readString(d *jx.Decoder, s *string) (err error) {
	switch d.Next() {
	case jx.Null:
		return d.Null()
	case jx.String:
		*s, err = d.Str()
		return err
	}
	return mismatch(d, jx.String)
}

// readInt leaves n alone for null.
func readInt(d *jx.Decoder, n *int64) error {
	v, err := readValue(d)
	if err != nil || v.kind == KindNull {
		return err
	}
	var ok bool
	if *n, ok = v.Int64(); !ok {
		return errors.New("want a whole number")
	}
	return nil
}

func mismatch(d *jx.Decoder, want jx.Type) error {
	if d.Next() == jx.Invalid {
		return fmt.Errorf("want a JSON %s, got no JSON value", want)
	}
	return fmt.Errorf("want a JSON %s, got %s", want, d.Next())
}

func missing(name string) error { return fmt.Errorf("no %q", name) }

// A pathError is a fault at a place such as rows/3/profit.
type pathError struct {
	path string
	err  error
}

func (e *pathError) Error() string { return e.path + ": " + e.err.Error() }
func (e *pathError) Unwrap() error { return e.err }

func within(step string, err error) error {
	if inner, ok := errors.AsType[*pathError](err); ok {
		return &pathError{step + "/" + inner.path, inner.err}
	}
	return &pathError{step, err}
}

// rootCause drops the words that jx adds at each level of nesting, of which
// there can be thousands.
func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

package aichat

import (
	"fmt"
	"unicode/utf8"

	"github.com/aichat/aichat/internal/codec"
	"github.com/aichat/aichat/internal/schema"
)

// A Field adds, replaces or removes one field of a request, for a server that
// expects something other than what we assume. Every call takes any number of them.
type Field struct {
	name  string
	value []byte // nil takes the field out
	err   error
}

// WithField adds a field to a request, or overrides it.
func WithField[T any](name string, value T) Field {
	data, err := codec.Marshal(value)
	return Field{name, data, err}
}

// WithoutField takes a field out of a request.
func WithoutField(name string) Field { return Field{name: name} }

// encodeParams returns a request's data, with the extra fields applied in order.
func encodeParams[P any](params P, extra []Field) ([]byte, error) {
	data, err := schema.Encode(params, schema.Style{})
	if !utf8.Valid(data) {
		_, err = codec.Marshal(params) // for an error that names the field
	}
	if err != nil {
		return nil, err
	}
	for _, f := range extra {
		if f.err != nil {
			return nil, fmt.Errorf("field %q: %w", f.name, f.err)
		}
		data = codec.WithMember(data, f.name, f.value)
	}
	return data, nil
}

// Package query reads the platform's query strings, and filters, orders and
// pages rows by the names of their JSON fields.
package query

import (
	"reflect"
	"strings"
)

// A Field is a struct's field as JSON has it.
type Field struct {
	Name     string
	Type     reflect.Type
	Index    []int
	Optional bool // it is tagged omitzero
}

// Fields returns the JSON fields of a struct type, in order.
func Fields(t reflect.Type) []Field {
	var fields []Field
	for _, f := range reflect.VisibleFields(t) {
		if name, options, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" && name != "-" {
			fields = append(fields, Field{name, f.Type, f.Index, options == "omitzero"})
		}
	}
	return fields
}

func fieldNamed(t reflect.Type, name string) (Field, bool) {
	if t.Kind() == reflect.Struct {
		for _, f := range Fields(t) {
			if f.Name == name {
				return f, true
			}
		}
	}
	return Field{}, false
}

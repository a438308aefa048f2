package schema

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"reflect"
	"strconv"
	"strings"
)

// Sprint formats a struct as %+v does, but gives only the size of a private field
// and of raw JSON, which may hold the same text.
func Sprint[T any](record T) string {
	var parts []string
	for f, v := range reflect.ValueOf(record).Fields() {
		if f.IsExported() {
			parts = append(parts, fmt.Sprintf("%s:%+v", f.Name, shown(f, v)))
		}
	}
	return "{" + strings.Join(parts, " ") + "}"
}

// LogValue is [Sprint] for package slog: a group with an attribute for each field.
func LogValue[T any](record T) slog.Value {
	var attrs []slog.Attr
	for f, v := range reflect.ValueOf(record).Fields() {
		switch {
		case !f.IsExported():
		case v.Kind() == reflect.Slice && Of(f.Type).Kind == List && Of(f.Type).Elem.Kind == Record:
			// A handler would marshal a slice whole, without asking its elements.
			var rows []slog.Attr
			for i := range v.Len() {
				rows = append(rows, slog.Any(strconv.Itoa(i), v.Index(i).Interface()))
			}
			attrs = append(attrs, slog.GroupAttrs(f.Name, rows...))
		default:
			attrs = append(attrs, slog.Any(f.Name, shown(f, v)))
		}
	}
	return slog.GroupValue(attrs...)
}

// shown returns what to print for a field.
func shown(f reflect.StructField, v reflect.Value) any {
	var declared Field
	declared.setOptions(f.Tag.Get("wire"))
	v = reflect.Indirect(v)
	switch {
	case !v.IsValid():
		return nil
	case declared.Private && Of(f.Type).Kind == Blocks:
		return fmt.Sprintf("[%d blocks]", v.Len())
	case declared.Private, f.Type == reflect.TypeFor[json.RawMessage]():
		return fmt.Sprintf("[%d bytes]", v.Len())
	}
	return v.Interface()
}

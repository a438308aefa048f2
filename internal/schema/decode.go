package schema

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-faster/jx"
	"github.com/shopspring/decimal"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/internal/codec"
	"github.com/aichat/aichat/internal/jsonread"
)

// Decode reads the data of a reply into a zero record, which keeps data as its
// Raw. The record may also come as a table of one row; see [onlyRow] for what
// request, which may be nil, adds to that. Errors name the field at fault and
// never quote a value.
func Decode[T any](data, request []byte, into *T) error {
	return For[T]().decode(data, request, reflect.ValueOf(into).Elem())
}

func (t *Type) decode(data, request []byte, v reflect.Value) error {
	if len(data) == 0 && len(t.Fields) == 0 {
		return nil
	}
	read := func(d *jx.Decoder) error { return t.readReply(d, v) }
	err := jsonread.Document(data, read)
	if err != nil && !errors.Is(err, jsonread.ErrSyntax) {
		if row, ok := t.onlyRow(data, request); ok {
			v.SetZero()
			data = row
			err = jsonread.Document(data, read)
		}
	}
	if t.raw != nil {
		v.FieldByIndex(t.raw).SetBytes(data) // with any bad UTF-8 as it came
	}
	return err
}

// Read reads the record that d is at, in one pass, and leaves d after it. The
// decoder must be over bytes of valid UTF-8, which Raw fields then borrow. If Read
// fails, [Decode] has the last word: it also takes a table of one row.
func Read[T any](d *jx.Decoder, into *T) error {
	return For[T]().readReply(d, reflect.ValueOf(into).Elem())
}

func (t *Type) readReply(d *jx.Decoder, v reflect.Value) error {
	if !t.hasRequired {
		start := *d
		if err := checkSuccess(d); err != nil || len(t.Fields) == 0 {
			return err
		}
		*d = start
	}
	return t.readRecord(d, v, false)
}

// checkSuccess looks for a refusal in a reply that has no required field to lack.
func checkSuccess(d *jx.Decoder) error {
	raw, err := d.Raw()
	switch reason := jsonread.Member(raw, "error"); {
	case !slices.Contains([]string{"", `""`, "0", "false"}, string(reason)):
		return fmt.Errorf("a success that carries the error %.60q", jsonread.Unquote(reason))
	case string(jsonread.Member(raw, "success")) == "false", string(bytes.TrimSpace(raw)) == "false":
		return errors.New("a success that says that it failed")
	}
	return err
}

func (t *Type) readRecord(d *jx.Decoder, v reflect.Value, lenient bool) error {
	if d.Next() != jx.Object {
		return jsonread.Mismatch(d, jx.Object)
	}
	self := enclosing{start: *d}
	object, err := d.ObjIter()
	if err != nil {
		return err
	}
	var present uint64 // a bit for each field
	for next := 0; object.Next(); {
		i := t.find(object.Key(), next)
		if i < 0 {
			if err := d.Skip(); err != nil {
				return err
			}
			continue
		}
		next = i + 1
		f := &t.Fields[i]
		value := v.FieldByIndex(f.Index)
		hasValue, err := f.Type.read(d, value, &self, lenient || f.Lenient)
		if err != nil {
			return jsonread.Within(f.Name, err)
		}
		present &^= 1 << i
		isEmpty := f.Type.Kind == String && value.String() == ""
		if hasValue && (!isEmpty || f.Empty) || f.Null {
			present |= 1 << i
		}
	}
	if err := object.Err(); err != nil {
		return err
	}
	if t.raw != nil {
		v.FieldByIndex(t.raw).SetBytes(jsonread.Between(&self.start, d))
	}
	for i := range t.Fields {
		switch f := &t.Fields[i]; {
		case present&(1<<i) != 0:
		case f.Required && !lenient && (f.IfKey == "" || v.FieldByIndex(t.Field(f.IfKey).Index).String() == f.IfText):
			return missing(f.Name, jsonread.Between(&self.start, d))
		case f.Default != "":
			_, err = f.Type.read(jx.DecodeStr(f.Default), v.FieldByIndex(f.Index), &self, false)
		}
	}
	return err
}

// find returns the index of the field with the given name, or -1. Keys mostly
// come in the declared order, so it tries the guess first.
func (t *Type) find(name []byte, guess int) int {
	if guess < len(t.Fields) && t.Fields[guess].Name == string(name) {
		return guess
	}
	for i := range t.Fields {
		if t.Fields[i].Name == string(name) {
			return i
		}
	}
	return -1
}

// missing names the keys that did come, which show how a server differs.
func missing(name string, record []byte) error {
	const maxKeys = 24
	var keys []string
	for key := range jsonread.Members(record) {
		if len(keys) == maxKeys {
			keys = append(keys, "…")
			break
		}
		keys = append(keys, fmt.Sprintf("%.40s", key))
	}
	return fmt.Errorf("no value for %q; the keys are [%s]", name, strings.Join(keys, ", "))
}

// read reads any value into v, and reports whether there was one.
func (t *Type) read(d *jx.Decoder, v reflect.Value, parent *enclosing, lenient bool) (hasValue bool, err error) {
	switch {
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		hasValue, err = t.read(d, v.Elem(), parent, lenient)
	case t.Kind == Record, t.Kind == List, t.Kind == Blocks:
		hasValue, err = t.readContainer(d, v, parent, lenient)
	default:
		hasValue, err = t.readScalar(d, v, lenient)
	}
	if !hasValue {
		v.SetZero()
	}
	return hasValue, err
}

func (t *Type) readContainer(d *jx.Decoder, v reflect.Value, parent *enclosing, lenient bool) (hasValue bool, err error) {
	start := *d
	if t.isNone(start) {
		return false, d.Skip()
	}
	switch t.Kind {
	case Record:
		err = t.readRecord(d, v, lenient)
	case List:
		err = t.readList(d, v, parent, lenient)
	default:
		err = pointerTo[blocks.List](v).ReadJSON(jsonread.Source{Decoder: d})
	}
	if err != nil && lenient {
		*d = start
		return false, d.Skip()
	}
	return true, err
}

// isNone reports whether d is at a way of writing that there is no list or record:
// null or "", and for a record also {} or [].
func (t *Type) isNone(d jx.Decoder) bool {
	switch next := d.Next(); {
	case next == jx.String:
		text, err := d.StrBytes()
		return err == nil && len(text) == 0
	case next == jx.Object && t.Kind == Record:
		object, err := d.ObjIter()
		return err == nil && !object.Next()
	case next == jx.Array && t.Kind == Record:
		array, err := d.ArrIter()
		return err == nil && !array.Next()
	default:
		return next == jx.Null
	}
}

// readScalar takes null for no value, and also "" in place of anything but a string.
func (t *Type) readScalar(d *jx.Decoder, v reflect.Value, lenient bool) (hasValue bool, err error) {
	if t.Kind == String && d.Next() == jx.String {
		var text string
		err := jsonread.String(d, &text)
		v.SetString(text)
		return true, err
	}
	raw, err := d.Raw()
	if err != nil || string(raw) == "null" || string(raw) == `""` {
		return false, err
	}
	err = t.setScalar(v, raw)
	if err != nil && lenient {
		return false, nil
	}
	return true, err
}

func (t *Type) setScalar(v reflect.Value, raw []byte) (err error) {
	switch t.Kind {
	case String:
		if jx.Raw(raw).Type() != jx.Number {
			return jsonread.Mismatch(jx.DecodeBytes(raw), jx.String)
		}
		v.SetString(string(raw))
	case Flag:
		var flag bool
		err = codec.Flag(raw, &flag)
		v.SetBool(flag)
	case Int:
		var n int64
		err = codec.Int(raw, &n)
		if v.OverflowInt(n) {
			return errors.New("the number is too large")
		}
		v.SetInt(n)
	case Time:
		err = codec.Time(raw, pointerTo[time.Time](v))
	case Float, Decimal:
		var n decimal.NullDecimal
		err = codec.Decimal(raw, &n)
		switch p := v.Addr().Interface().(type) {
		case *decimal.NullDecimal:
			*p = n
		case *decimal.Decimal:
			*p = n.Decimal
		default:
			v.SetFloat(n.Decimal.InexactFloat64())
		}
	default:
		err = codec.Unmarshal(raw, new(v.Addr().Interface()))
	}
	return err
}

func pointerTo[T any](v reflect.Value) *T { return v.Addr().Interface().(*T) }

// readList takes a record as an object, or as an array under the names in the
// parent's "structure".
func (t *Type) readList(d *jx.Decoder, v reflect.Value, parent *enclosing, lenient bool) error {
	v.Set(reflect.MakeSlice(t.Go, 0, 0))
	return jsonread.Array(d, func(d *jx.Decoder) error {
		n := v.Len()
		v.Grow(max(1, 8-n))
		v.SetLen(n + 1)
		if t.Elem.Kind != Record {
			d.Next() // skips white space, which would be part of a scalar's JSON
			_, err := t.Elem.read(d, v.Index(n), parent, lenient)
			return err
		}
		if d.Next() == jx.Array {
			row, err := nameValues(parent.structure(), d)
			if err != nil {
				return err
			}
			d = jx.DecodeBytes(row)
		}
		row := v.Index(n)
		if row.Kind() == reflect.Pointer {
			row.Set(reflect.New(t.Elem.Go))
		}
		return t.Elem.readRecord(d, reflect.Indirect(row), lenient)
	})
}

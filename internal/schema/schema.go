// Package schema describes requests and results by their struct tags, and
// decodes and encodes them by that description. A field is declared once:
//
//	Content string `json:"content" wire:"required,empty,if=state:completed" grade:"M"`
//
// A field with no wire tag may be absent, but a value that comes must be
// readable. The tag changes that with these options:
//
//	required     the call fails unless the field has a value
//	id           required, and identifies the record
//	empty        with required: "" counts as a value
//	null         with required: the key must come, but its value may be null or empty
//	if=KEY:TEXT  with required: only when the record's KEY has that text
//	lenient      what cannot be read is left out, here and in nested records
//	default=JSON the value to use when there is none
//	private      chat text, which is never printed
//	sparse       often empty, so conformance does not report its absence
//
// A wire.KEY tag on an embedded struct replaces the wire tag of its field KEY.
// A field named Raw receives the JSON that its record was read from.
package schema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/shopspring/decimal"

	"github.com/aichat/aichat/blocks"
)

// A Kind is a form that a value takes on the wire.
type Kind uint8

// The kinds of value.
const (
	Other   Kind = iota // left to package codec, such as a filter or a map
	String              // a number is read as its digits
	Flag                // true, false, 1 or 0, quoted or not
	Int                 // a whole number, quoted or not
	Float               // a number, quoted or not
	Decimal             // the same, read exactly
	Time                // unix seconds; milliseconds and RFC 3339 are read too
	Blocks              // a blocks.List
	JSON                // a json.RawMessage, which is written as it is
	List                // an array of Type.Elem
	Record              // an object with Type.Fields
)

// A Type describes a Go type on the wire. It is shared, so it must not be changed.
type Type struct {
	Kind   Kind
	Go     reflect.Type // never a pointer
	Elem   *Type        // of a List
	Fields []Field      // of a Record, in order, with those of embedded structs

	hasRequired bool
	raw         []int // the index of a Record's Raw field, if it has one
}

// A Field describes one member of a record. The package's comment explains the options.
type Field struct {
	Name     string // on the wire
	Type     *Type
	Index    []int  // for [reflect.Value.FieldByIndex]
	Grade    string // M, P or A, as in docs/protocol.md
	OmitZero bool   // it is not written when it is zero

	Required, ID, Empty, Null, Lenient, Private, Sparse bool
	IfKey, IfText                                       string
	Default                                             string

	key string // the name as JSON, with its colon
}

// maxFields lets a decoder keep the fields that it has seen in one word.
const maxFields = 64

var types sync.Map // of reflect.Type to *Type

// For returns the description of T.
func For[T any]() *Type { return Of(reflect.TypeFor[T]()) }

// Of returns the description of a type, or of what a pointer type points to. It
// panics if a wire tag is malformed.
func Of(t reflect.Type) *Type {
	known, ok := types.Load(t)
	if !ok {
		known, _ = types.LoadOrStore(t, describe(t, map[reflect.Type]*Type{}))
	}
	return known.(*Type)
}

// Field returns the field that has the given name on the wire, or nil.
func (t *Type) Field(name string) *Field {
	for i := range t.Fields {
		if t.Fields[i].Name == name {
			return &t.Fields[i]
		}
	}
	return nil
}

var kindOfType = map[reflect.Type]Kind{
	reflect.TypeFor[time.Time]():           Time,
	reflect.TypeFor[decimal.Decimal]():     Decimal,
	reflect.TypeFor[decimal.NullDecimal](): Decimal,
	reflect.TypeFor[blocks.List]():         Blocks,
	reflect.TypeFor[json.RawMessage]():     JSON,
}

var kindOfKind = map[reflect.Kind]Kind{
	reflect.String: String, reflect.Bool: Flag, reflect.Int: Int, reflect.Int64: Int,
	reflect.Float64: Float, reflect.Slice: List, reflect.Struct: Record,
}

// describe keeps the types that it has begun in seen, so that a type may contain itself.
func describe(goType reflect.Type, seen map[reflect.Type]*Type) *Type {
	for goType.Kind() == reflect.Pointer {
		goType = goType.Elem()
	}
	if t, ok := seen[goType]; ok {
		return t
	}
	t := &Type{Kind: kindOfType[goType], Go: goType}
	seen[goType] = t
	if t.Kind == Other && !goType.Implements(reflect.TypeFor[json.Marshaler]()) {
		t.Kind = kindOfKind[goType.Kind()]
	}
	switch t.Kind {
	case List:
		t.Elem = describe(goType.Elem(), seen)
	case Record:
		t.addFields(goType, nil, "", seen)
		t.hasRequired = slices.ContainsFunc(t.Fields, func(f Field) bool { return f.Required })
	}
	if len(t.Fields) > maxFields {
		panic(fmt.Sprintf("schema: %v has over %d fields", goType, maxFields))
	}
	return t
}

// addFields adds the fields of a struct that is embedded at the given index with
// the given tag. Of two with one name, the less deeply embedded counts.
func (t *Type) addFields(goType reflect.Type, index []int, embedding reflect.StructTag, seen map[reflect.Type]*Type) {
	for sf := range goType.Fields() {
		name, options, _ := strings.Cut(sf.Tag.Get("json"), ",")
		index := slices.Concat(index, sf.Index)
		switch {
		case sf.Name == "Raw" && name == "-" && kindOfType[sf.Type] == JSON:
			t.raw = index
		case sf.Anonymous && name == "" && sf.Type.Kind() == reflect.Struct:
			t.addFields(sf.Type, index, sf.Tag, seen)
		case sf.IsExported() && name != "" && name != "-":
			f := Field{Name: name, Type: describe(sf.Type, seen), Index: index, Grade: cmp.Or(sf.Tag.Get("grade"), "A"), OmitZero: options == "omitzero"}
			f.key = strconv.Quote(name) + ":"
			f.setOptions(cmp.Or(embedding.Get("wire."+name), sf.Tag.Get("wire")))
			if old := t.Field(name); old == nil {
				t.Fields = append(t.Fields, f)
			} else if len(index) < len(old.Index) {
				*old = f
			}
		}
	}
}

func (f *Field) setOptions(tag string) {
	flags := map[string]*bool{
		"required": &f.Required, "id": &f.ID, "empty": &f.Empty, "null": &f.Null,
		"lenient": &f.Lenient, "private": &f.Private, "sparse": &f.Sparse,
	}
	for option := range strings.SplitSeq(tag, ",") {
		switch name, value, _ := strings.Cut(option, "="); {
		case flags[name] != nil:
			*flags[name] = true
		case name == "if":
			f.IfKey, f.IfText, _ = strings.Cut(value, ":")
		case name == "default":
			f.Default = value
		case name != "":
			panic(fmt.Sprintf("schema: field %s has the unknown option %q", f.Name, option))
		}
	}
	f.Required = f.Required || f.ID
}

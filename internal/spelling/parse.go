package spelling

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the largest profile, in bytes.
const MaxSize = 1 << 20

// A fault is a mistake at one key of a file.
type fault struct {
	at   jsontext.Pointer
	text string
}

func faultf(at jsontext.Pointer, format string, args ...any) error {
	return &fault{at, fmt.Sprintf(format, args...)}
}

func (f *fault) Error() string {
	if f.at == "" {
		return f.text
	}
	return fmt.Sprintf("%.200q: %s", strings.Join(slices.Collect(f.at.Tokens()), "."), f.text)
}

// Parse reads a profile. An error names the line and the key at fault.
func Parse(data []byte) (*Profile, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("over the limit of %d MiB", MaxSize>>20)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	p, err := parse(data)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return nil, fmt.Errorf("line %d: not JSON: %w", lineAt(data, syntax.ByteOffset), syntax.Err)
	}
	if f, ok := errors.AsType[*fault](err); ok {
		d := jsontext.NewDecoder(bytes.NewBuffer(data))
		for _, err := d.ReadToken(); err == nil && f.at != ""; _, err = d.ReadToken() {
			if d.StackPointer() == f.at {
				return nil, fmt.Errorf("line %d: %w", lineAt(data, d.InputOffset()), f)
			}
		}
	}
	return p, err
}

func lineAt(data []byte, offset int64) int { return bytes.Count(data[:offset], []byte("\n")) + 1 }

func parse(data []byte) (*Profile, error) {
	// The version comes first, because a newer file will have keys that we do not know.
	var head struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return nil, explain(err)
	}
	if head.Version > Version {
		return nil, faultf("/version", "version %d needs a newer release; this one reads version %d", head.Version, Version)
	}
	var file File
	if err := json.Unmarshal(data, &file, json.RejectUnknownMembers(true)); err != nil {
		return nil, explain(err)
	}
	return New(file)
}

func explain(err error) error {
	semantic, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return err
	case errors.Is(err, json.ErrUnknownName):
		var keys []string
		for field := range semantic.GoType.Fields() {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			keys = append(keys, key)
		}
		return faultf(semantic.JSONPointer, "no such key; want one of %s", strings.Join(keys, ", "))
	}
	want := map[string]string{"string": "a string", "int": "a whole number"}[semantic.GoType.Kind().String()]
	return faultf(semantic.JSONPointer, "want %s", cmp.Or(want, "a JSON object"))
}

// A syntax is what a value in a file must look like.
type syntax struct {
	pattern func() *regexp.Regexp
	want    string
}

// newSyntax compiles the pattern on first use, because Unicode classes would slow every program's start.
func newSyntax(pattern, want string) syntax {
	return syntax{sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) }), want}
}

const keyPattern = `[^\s\pC.$]+`

var (
	wordSyntax      = newSyntax(`^[^\s\pC]([^\pC]*[^\s\pC])?$`, "a word")
	schemeSyntax    = newSyntax(`^[\w.+-]*$`, "one word, such as Bearer")
	pathSyntax      = newSyntax(`^`+keyPattern+`(\.`+keyPattern+`){0,7}$`, "a key, or up to 8 keys joined by dots")
	replyPathSyntax = newSyntax(`^(\$|`+keyPattern+`)(\.`+keyPattern+`){0,7}$`, pathSyntax.want+", which may start with $")
	routeSyntax     = newSyntax(`^(?i:GET|POST|PUT|PATCH|DELETE) +[^\s\pC?#]+$`, `a method and a path, as in "GET ai/runs/{runId}"`)
)

func (s syntax) check(at jsontext.Pointer, text string) error {
	if !s.pattern().MatchString(text) {
		return faultf(at, "the value is %.60q; want %s", text, s.want)
	}
	return nil
}

// checkKeys refuses a key that is not among the known ones, and checks each value.
func checkKeys[V any](at jsontext.Pointer, entries map[string]V, what string, known []string, check func(jsontext.Pointer, V) error) error {
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		at := at.AppendToken(key)
		switch {
		case len(known) == 0:
			return faultf(at, "no such %s; there are none here", what)
		case !slices.Contains(known, key):
			return faultf(at, "no such %s; want one of %s", what, strings.Join(known, ", "))
		}
		if err := check(at, entries[key]); err != nil {
			return err
		}
	}
	return nil
}

func (f *File) check() error {
	switch {
	case f.Version != Version:
		return faultf("/version", `want "version": %d`, Version)
	case f.GetBody != "" && f.GetBody != GetBodyAlways && f.GetBody != GetBodyNever:
		return faultf("/getBody", "the value is %.60q; want %q or %q", f.GetBody, GetBodyAlways, GetBodyNever)
	}
	var commands []string
	var places []Place
	for _, command := range TheContract().Commands {
		commands, places = append(commands, command.Name), append(places, command.Places()...)
	}
	slices.Sort(commands)
	return cmp.Or(
		schemeSyntax.check("/authScheme", f.AuthScheme),
		checkKeys("/routes", f.Routes, "command", commands, routeSyntax.check),
		Entry{List: f.List, Words: f.Words}.checkNames("", places),
		checkKeys("/errors", f.Errors, "error code", ErrorCodes, wordSyntax.check),
		checkKeys("/events", f.Events, "field", EventFields, pathSyntax.check),
		checkKeys("/records", f.Records, "record", slices.Sorted(maps.Keys(TheContract().Records)), checkEntry),
		checkKeys("/commands", f.Commands, "command", commands, checkEntry),
	)
}

func checkEntry(at jsontext.Pointer, e Entry) error {
	if e.Wrapper != "" {
		if err := replyPathSyntax.check(at+"/wrapper", e.Wrapper); err != nil {
			return err
		}
	}
	return e.checkNames(at, TheContract().placesOf(at.LastToken()))
}

func (e Entry) checkNames(at jsontext.Pointer, places []Place) error {
	return cmp.Or(
		checkKeys(at+"/fields", e.Fields, "field", fieldsIn(places, Reply, Request), pathSyntax.check),
		checkKeys(at+"/reply", e.Reply, "field", fieldsIn(places, Reply), replyPathSyntax.check),
		checkKeys(at+"/request", e.Request, "field", fieldsIn(places, Request), pathSyntax.check),
		checkKeys(at+"/filter", e.Filter, "field", fieldsIn(places, Filter), pathSyntax.check),
		checkKeys(at+"/list", e.List, "part of a list", fieldsIn(places, List), func(at jsontext.Pointer, path string) error {
			if at.LastToken() == Rows || at.LastToken() == Count {
				return replyPathSyntax.check(at, path)
			}
			return pathSyntax.check(at, path)
		}),
		checkKeys(at+"/words", e.Words, "set of words", slices.Sorted(maps.Keys(Vocabularies)), func(at jsontext.Pointer, names Names) error {
			return checkKeys(at, names, "word", Vocabularies[at.LastToken()], wordSyntax.check)
		}),
	)
}

// pointerTo returns the key of the entry that decides a place.
func (f *File) pointerTo(p Place) jsontext.Pointer {
	entry, at := Entry{}, jsontext.Pointer("")
	switch {
	case f.Commands[p.Command].stated(p) != "":
		entry, at = f.Commands[p.Command], jsontext.Pointer("/commands/"+p.Command)
	case f.Records[p.Record].stated(p) != "":
		entry, at = f.Records[p.Record], jsontext.Pointer("/records/"+p.Record)
	}
	switch {
	case p.Part == Words:
		return at + jsontext.Pointer("/words/"+strings.Replace(p.Field, ".", "/", 1))
	case p.Part != List && entry.names(p.Part).lookup(p.Field) == "" && entry.Fields.lookup(p.Field) != "":
		return at + jsontext.Pointer("/fields/"+p.Field)
	}
	return at + jsontext.Pointer("/"+string(p.Part)+"/"+p.Field)
}

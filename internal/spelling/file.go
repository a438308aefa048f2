package spelling

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Version is the version of the format that this package reads and writes.
const Version = 1

// A File is a profile as it is stored. docs/profiles.md describes the format.
type File struct {
	Version    int              `json:"version"`
	AuthScheme string           `json:"authScheme,omitempty"`
	GetBody    string           `json:"getBody,omitempty"`
	Routes     Names            `json:"routes,omitempty"`
	List       Names            `json:"list,omitempty"`
	Words      map[string]Names `json:"words,omitempty"`
	Errors     Names            `json:"errors,omitempty"`
	Events     Names            `json:"events,omitempty"`
	Records    map[string]Entry `json:"records,omitempty"`
	Commands   map[string]Entry `json:"commands,omitempty"`
}

// Names maps the SDK's names to the server's.
type Names map[string]string

// An Entry spells a record wherever it comes, or one command.
type Entry struct {
	Wrapper string           `json:"wrapper,omitempty"`
	Fields  Names            `json:"fields,omitempty"` // the default for the next three
	Reply   Names            `json:"reply,omitempty"`
	Request Names            `json:"request,omitempty"`
	Filter  Names            `json:"filter,omitempty"`
	List    Names            `json:"list,omitempty"`
	Words   map[string]Names `json:"words,omitempty"`
}

// The values of File.GetBody, besides none.
const (
	GetBodyAlways = "always"
	GetBodyNever  = "never"
)

// Top is the path of the whole reply, or of a whole row.
const Top = "$"

// A Part is a kind of thing that a profile spells.
type Part string

// The parts. Each has the name of its key in a file.
const (
	Wrapper Part = "wrapper"
	Reply   Part = "reply"
	Request Part = "request"
	Filter  Part = "filter"
	List    Part = "list"
	Words   Part = "words" // its fields are named like "RunState.running"
	Errors  Part = "errors"
	Events  Part = "events"
)

// A Place is one name in the contract.
type Place struct {
	Command string // empty for a record inside another, and for errors and events
	Record  string
	Part    Part
	Field   string
}

// Ours returns the SDK's spelling of the place.
func (p Place) Ours() string {
	switch p.Part {
	case Wrapper:
		return Top
	case Words:
		_, word, _ := strings.Cut(p.Field, ".")
		return word
	}
	return p.Field
}

// Spelling returns the server's spelling of a place.
func (f *File) Spelling(p Place) string { return cmp.Or(f.stated(p), p.Ours()) }

// stated returns "" if the file says nothing about a place. A command's entry
// overrides its record's, and that overrides the top of the file.
func (f *File) stated(p Place) string {
	switch p.Part {
	case Errors:
		return f.Errors[p.Field]
	case Events:
		return f.Events[p.Field]
	}
	return cmp.Or(f.Commands[p.Command].stated(p), f.Records[p.Record].stated(p), Entry{List: f.List, Words: f.Words}.stated(p))
}

func (e Entry) stated(p Place) string {
	switch p.Part {
	case Wrapper:
		return e.Wrapper
	case List:
		return e.List[p.Field]
	case Words:
		vocabulary, word, _ := strings.Cut(p.Field, ".")
		return e.Words[vocabulary][word]
	}
	return cmp.Or(e.names(p.Part).lookup(p.Field), e.Fields.lookup(p.Field))
}

func (e *Entry) names(part Part) *Names {
	switch part {
	case Reply:
		return &e.Reply
	case Request:
		return &e.Request
	case Filter:
		return &e.Filter
	}
	return &e.List
}

// lookup also finds a field such as "usage.cost" by an entry for its group.
func (n *Names) lookup(field string) string {
	group, member, grouped := strings.Cut(field, ".")
	if (*n)[field] == "" && grouped && (*n)[group] != "" {
		return (*n)[group] + "." + member
	}
	return (*n)[field]
}

// JSON returns the file with its keys sorted and one to a line, which keeps diffs small.
func (f *File) JSON() []byte {
	data, _ := json.Marshal(f, json.Deterministic(true), jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true)) // strings and maps always encode
	return append(data, '\n')
}

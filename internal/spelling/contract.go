// Package spelling reads a profile, and translates JSON between the SDK's names
// and a server's. Package profile is its public API. The mock uses it in the
// opposite direction, and conformance writes profiles with it.
package spelling

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/schema"
)

// A Field is one value of a record or a request. The members of a group, such
// as a run's usage, are fields of their own with names like "usage.cost".
type Field struct {
	Name   string
	Type   *schema.Type
	ID     bool
	Record *Record // if the field holds a record, or a list of them
	Words  string  // the key in [Vocabularies], if its values are fixed words
}

// Filterable reports whether a filter or an ordering can name the field.
func (f Field) Filterable() bool { return f.Type.Kind != schema.List && f.Type.Kind != schema.Blocks }

// A Record is a type of result. It has the name of its Go type.
type Record struct {
	Name   string
	Fields []Field
	Nested bool // it also comes inside another record
}

// A Command is a command with the records that a profile spells it by.
type Command struct {
	aichat.Command
	// Reply is the result, or a list's row. It is nil if nothing is returned.
	Reply *Record
	// Subject is the record whose entry spells the request.
	Subject *Record
	// Request has the request's fields, except for those in List.
	Request []Field
	// List names the parts of a list's reply and request. It is nil for other commands.
	List     []string
	Filtered bool
}

// The parts of a list's reply.
const (
	Rows  = "rows"
	Count = "count"
)

// Clauses are the parts of a filter, each a list of terms that start with a field's name.
var Clauses = []string{"where", "whereNot", "whereIn", "whereNotIn", "whereBetween", "whereNotBetween", "orderBy"}

// Vocabularies has the SDK's words for each type that has fixed ones.
var Vocabularies = map[string][]string{
	"RunState": words(aichat.RunQueued, aichat.RunRunning, aichat.RunCompleted, aichat.RunCancelled, aichat.RunFailed),
	"Role":     words(aichat.RoleUser, aichat.RoleAssistant),
	"Audience": words(aichat.AudienceClient, aichat.AudienceManager),
	"NotificationState": words(aichat.NotificationPending, aichat.NotificationApproved, aichat.NotificationRejected,
		aichat.NotificationSent, aichat.NotificationFailed),
}

func words[W ~string](list ...W) (texts []string) {
	for _, word := range list {
		texts = append(texts, string(word))
	}
	return texts
}

// ErrorCodes are the contract's.
var ErrorCodes = []string{
	"AI_CONVERSATION_BUSY", "AI_INVALID_STATE", "INVALID_DATA", "PERMISSION_DENIED", "NOT_FOUND", "RET_TOO_FREQUENT", "SYNC_TIMEOUT",
}

// EventFields are the assumed fields in the data of events other than deltas.
var EventFields = []string{"runId", "conversationId", "sequence", "tool", "blocks", "preview", "messageId"}

// subjects names the record that a command acts on, where that is not its result.
var subjects = map[string]string{
	"AIChatGetConversation":      "Conversation",
	"AIChatDeleteConversation":   "Conversation",
	"AIChatCancelRun":            "Run",
	"MngDeleteAIAgent":           "Agent",
	"MngDeleteAIPromptTemplate":  "Template",
	"MngTestAIPromptTemplate":    "Template",
	"MngDeleteAIWorkflowBinding": "Binding",
	"MngTestAIWorkflowBinding":   "Binding",
}

// A Contract is everything that a profile can spell. It must not be changed.
type Contract struct {
	Commands []*Command
	Records  map[string]*Record
}

// TheContract derives the contract from the SDK's declarations, on first use.
var TheContract = sync.OnceValue(func() *Contract {
	c := &Contract{Records: map[string]*Record{}}
	for _, declared := range aichat.Commands() {
		c.Commands = append(c.Commands, c.describe(declared))
	}
	for _, command := range c.Commands {
		command.Subject = command.Reply
		if name, ok := subjects[command.Name]; ok {
			command.Subject = c.Records[name]
		}
	}
	return c
})

// Command returns nil for a name that is not a command's.
func (c *Contract) Command(name string) *Command {
	if i := slices.IndexFunc(c.Commands, func(command *Command) bool { return command.Name == name }); i >= 0 {
		return c.Commands[i]
	}
	return nil
}

func (c *Contract) describe(declared aichat.Command) *Command {
	command := &Command{Command: declared, Filtered: declared.Params == reflect.TypeFor[aichat.Filter]()}
	result := schema.Of(declared.Result)
	if rows := result.Field(Rows); rows != nil {
		result, command.List = rows.Type.Elem, []string{Rows, Count}
	}
	if len(result.Fields) > 0 {
		command.Reply = c.record(result)
	}
	if command.Filtered {
		command.List = slices.Concat(command.List, []string{"limit", "offset"}, Clauses)
		return command
	}
	for _, field := range c.fields(schema.Of(declared.Params), "") {
		if command.List != nil && (field.Name == "limit" || field.Name == "offset") {
			command.List = append(command.List, field.Name)
		} else {
			command.Request = append(command.Request, field)
		}
	}
	return command
}

func (c *Contract) record(t *schema.Type) *Record {
	name := t.Go.Name()
	if c.Records[name] == nil {
		c.Records[name] = &Record{Name: name, Fields: c.fields(t, "")}
	}
	return c.Records[name]
}

func (c *Contract) fields(t *schema.Type, prefix string) (fields []Field) {
	for _, declared := range t.Fields {
		field := Field{Name: prefix + declared.Name, Type: declared.Type, ID: declared.ID}
		inner := declared.Type
		switch {
		case inner.Kind == schema.List && inner.Elem.Kind == schema.Record:
			field.Record = c.record(inner.Elem)
		case inner.Kind == schema.Record && slices.ContainsFunc(inner.Fields, func(f schema.Field) bool { return f.ID }):
			field.Record = c.record(inner)
		case inner.Kind == schema.Record:
			fields = append(fields, c.fields(inner, field.Name+".")...)
			continue
		case Vocabularies[inner.Go.Name()] != nil:
			field.Words = inner.Go.Name()
		}
		if field.Record != nil {
			field.Record.Nested = true
		}
		fields = append(fields, field)
	}
	return fields
}

// Places lists where a profile can spell the command's request and reply. It
// leaves out the wrapper, the words, and the fields of nested records.
func (c *Command) Places() (places []Place) {
	for _, field := range c.Request {
		places = append(places, c.Place(Request, field.Name))
	}
	for _, name := range c.List {
		places = append(places, c.Place(List, name))
	}
	if c.Reply == nil {
		return places
	}
	for _, field := range c.Reply.Fields {
		places = append(places, c.Place(Reply, field.Name))
		if c.Filtered && field.Filterable() {
			places = append(places, c.Place(Filter, field.Name))
		}
	}
	return places
}

// Place returns the place of one of the command's fields.
func (c *Command) Place(part Part, field string) Place {
	record := c.Reply
	if part == Request || record == nil {
		record = c.Subject
	}
	return Place{Command: c.Name, Record: record.Name, Part: part, Field: field}
}

// Places lists where a profile can spell the record when it is nested in another.
func (r *Record) Places() (places []Place) {
	for _, field := range r.Fields {
		places = append(places, Place{Record: r.Name, Part: Reply, Field: field.Name})
	}
	return places
}

// placesOf lists the places that an entry for a record or a command applies to.
func (c *Contract) placesOf(name string) (places []Place) {
	if record := c.Records[name]; record != nil {
		places = record.Places()
	}
	for _, command := range c.Commands {
		places = append(places, slices.DeleteFunc(command.Places(), func(p Place) bool { return p.Command != name && p.Record != name })...)
	}
	return places
}

// fieldsIn returns the names that the given parts have among some places, with their groups.
func fieldsIn(places []Place, parts ...Part) (names []string) {
	for _, p := range places {
		if slices.Contains(parts, p.Part) {
			group, _, _ := strings.Cut(p.Field, ".")
			names = append(names, p.Field, group)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

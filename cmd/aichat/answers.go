package main

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/events"
)

// A storedAnswer is a run, a message or some bare blocks, as read from a file.
type storedAnswer struct {
	text   string
	role   string // of a message
	state  string // of a run
	blocks blocks.List
}

// maxWrappers is how many replies, pages and arrays may surround an answer.
const maxWrappers = 6

var errNoAnswer = errors.New(`want a blocks array, a block with a "type", a run with "blocks" or a message with "metadata"`)

// lenientJSON accepts what package blocks does: repeated names, and escapes of
// half a surrogate pair.
var lenientJSON = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// parseAnswers reads one JSON value, or several, which mean the same as an array of them.
func parseAnswers(data []byte) ([]storedAnswer, error) {
	var values []jsontext.Value
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), lenientJSON)
	for {
		value, err := decoder.ReadValue()
		if err := syntaxError(data, err); err != nil {
			return nil, err
		}
		if err != nil { // the end
			break
		}
		end := int(decoder.InputOffset())
		values = append(values, data[end-len(value):end])
	}
	switch len(values) {
	case 0:
		return nil, errors.New("empty, want JSON")
	case 1:
		return findAnswers(values[0], 0)
	}
	return findInEach(values, 0)
}

// findAnswers reads whichever of the accepted shapes value has.
func findAnswers(value jsontext.Value, depth int) ([]storedAnswer, error) {
	if depth > maxWrappers {
		return nil, errNoAnswer
	}
	if value.Kind() == '[' {
		var elements []jsontext.Value
		if err := json.Unmarshal(value, &elements, lenientJSON); err != nil {
			return nil, err
		}
		return findInEach(elements, depth)
	}
	switch o := asObject(value); {
	case o.isEnvelope():
		return findAnswers(o["data"], depth+1)
	case o["messages"] != nil:
		return findAnswers(o["messages"], depth+1)
	case o.isAnswer():
		return o.answer()
	case o["type"] != nil:
		return findInEach([]jsontext.Value{value}, depth)
	case o["rows"].Kind() == '[' && o["columns"] == nil: // a page of runs
		return findAnswers(o["rows"], depth+1)
	case o["error"] != nil:
		return nil, fmt.Errorf("a reply with the error %s, and no blocks", o["error"])
	}
	return nil, errNoAnswer
}

// findInEach reads values that are all blocks, or the lines that ask printed, or
// things that each hold answers.
func findInEach(values []jsontext.Value, depth int) ([]storedAnswer, error) {
	if !slices.ContainsFunc(values, holdsAnswers) {
		array, err := json.Marshal(values, lenientJSON)
		if err != nil {
			return nil, err
		}
		list, err := blocks.Decode(array)
		return []storedAnswer{{blocks: list}}, err
	}
	if slices.ContainsFunc(values, isEventLine) {
		notResult := func(v jsontext.Value) bool { return asObject(v).text("type") != "result" }
		if notResult(values[len(values)-1]) {
			return nil, errors.New(`the lines of an ask, but the last is not the "result" line of a successful one`)
		}
		values = slices.DeleteFunc(values, notResult)
	}
	var all []storedAnswer
	for _, value := range values {
		answers, err := findAnswers(value, depth+1)
		if err != nil {
			return nil, err
		}
		all = append(all, answers...)
	}
	return all, nil
}

// holdsAnswers reports whether an element of an array is something other than a block.
func holdsAnswers(value jsontext.Value) bool {
	o := asObject(value)
	return value.Kind() == '[' || o.isEnvelope() || o.isAnswer() || o["messages"] != nil || o["schema"] == nil && isEventLine(value)
}

func isEventLine(value jsontext.Value) bool {
	_, err := events.Unmarshal(value)
	return err == nil
}

// An object is a JSON object whose members are not decoded yet.
type object map[string]jsontext.Value

// asObject returns nil for any other kind of value.
func asObject(value jsontext.Value) (o object) {
	if value.Kind() != '{' || json.Unmarshal(value, &o, lenientJSON) != nil {
		return nil
	}
	return o
}

// text returns a member that is a string, or else "".
func (o object) text(name string) (s string) {
	_ = json.Unmarshal(o[name], &s, lenientJSON)
	return s
}

// isEnvelope reports whether o is a reply or an event, as it came over the wire.
func (o object) isEnvelope() bool {
	return o["data"] != nil && (o["status"] != nil || o["extID"] != nil || o["event"] != nil)
}

func (o object) isAnswer() bool {
	if o["schema"] != nil { // a newer block may have any members
		return false
	}
	return o["blocks"] != nil || o["type"] == nil && (o["metadata"] != nil || o["runId"] != nil || o["messageId"] != nil)
}

func (o object) answer() (answers []storedAnswer, err error) {
	answer := storedAnswer{text: o.text("content"), role: o.text("role"), state: o.text("state")}
	array := o["blocks"]
	if array == nil {
		array = asObject(o["metadata"])["blocks"]
	}
	if array != nil {
		answer.blocks, err = blocks.Decode(array)
	}
	return []storedAnswer{answer}, err
}

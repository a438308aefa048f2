package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/aichat/aichat/blocks"
)

type renderCmd struct {
	File   string `arg:"" help:"JSON with a blocks array, one block, a run, a message, a page of history, a reply that holds one, or the output of ask --output jsonl. - is standard input."`
	Output string `enum:"text,json,csv" default:"text" help:"text, json (the view model) or csv."`
	viewerFlags
}

func (c *renderCmd) Run(_ context.Context, e *env) error {
	v, err := c.viewer(e)
	if err != nil {
		return err
	}
	name, input := "standard input", e.stdin
	if c.File != "-" {
		file, err := os.Open(c.File)
		if err != nil {
			return err
		}
		defer file.Close()
		name, input = c.File, file
	}
	list, err := readBlocks(input)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if len(list) == 0 {
		e.statusf("%s has no blocks", name)
	}

	if c.Output == "text" {
		return v.draw(list)
	}
	defer reportMalformed(e, list)
	if c.Output == "json" {
		return writeLine(e.stdout, v.View(list))
	}
	// CSV has no place to say that rows are missing.
	for _, block := range v.View(list) {
		if block.Note != "" {
			e.statusf("%s: %s", block.Title, block.Note)
		}
	}
	return v.WriteCSV(e.stdout, list)
}

// lenientJSON accepts what package blocks does: repeated names, and escapes of
// half a surrogate pair.
func lenientJSON() json.Options {
	return json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

func readBlocks(r io.Reader) (blocks.List, error) {
	data, err := readInput(r, maxInput)
	if err != nil {
		return nil, err
	}

	var values []jsontext.Value
	for d := jsontext.NewDecoder(bytes.NewBuffer(data), lenientJSON()); ; {
		value, err := d.ReadValue()
		if err := syntaxError(data, err); err != nil {
			return nil, err
		}
		if err != nil { // the end
			break
		}
		end := int(d.InputOffset())
		values = append(values, data[end-len(value):end])
	}
	notResult := func(v jsontext.Value) bool { return string(asObject(v)["type"]) != `"result"` }
	switch {
	case len(values) == 0:
		return nil, errors.New("empty, want JSON")
	case len(values) == 1:
		return findBlocks(values[0])
	case notResult(values[len(values)-1]):
		return nil, errors.New(`several JSON values, and the last is not the "result" line of a successful ask`)
	}
	return joinBlocks(slices.DeleteFunc(values, notResult))
}

// joinBlocks returns the blocks of several answers.
func joinBlocks(answers []jsontext.Value) (all blocks.List, err error) {
	for _, answer := range answers {
		o := asObject(answer)
		if o["metadata"] != nil {
			o = asObject(o["metadata"])
		}
		if o["blocks"] != nil {
			list, err := blocks.Decode(o["blocks"])
			if err != nil {
				return nil, err
			}
			all = append(all, list...)
		}
	}
	return all, nil
}

// asMessages returns nil for anything but an array of messages.
func asMessages(value jsontext.Value) (messages []jsontext.Value) {
	if value.Kind() != '[' || json.Unmarshal(value, &messages, lenientJSON()) != nil ||
		slices.ContainsFunc(messages, func(m jsontext.Value) bool { return asObject(m)["messageId"] == nil }) {
		return nil
	}
	return messages
}

// object is a JSON object whose members are not decoded yet.
type object map[string]jsontext.Value

// asObject returns nil for any other kind of value.
func asObject(value jsontext.Value) (o object) {
	if value.Kind() != '{' || json.Unmarshal(value, &o, lenientJSON()) != nil {
		return nil
	}
	return o
}

// findBlocks decodes the blocks in whichever of the accepted shapes value has.
func findBlocks(value jsontext.Value) (blocks.List, error) {
	o := asObject(value)
	if data := o["data"]; data != nil && (o["status"] != nil || o["extID"] != nil || o["event"] != nil) {
		value, o = data, asObject(data) // a reply or an event
	}
	if o["messages"] != nil {
		value = o["messages"]
	}
	if messages := asMessages(value); messages != nil {
		return joinBlocks(messages)
	}
	metadata := asObject(o["metadata"])
	switch {
	case value.Kind() == '[':
		return blocks.Decode(value)
	case o["blocks"] != nil && o["schema"] == nil:
		return blocks.Decode(o["blocks"])
	case metadata["blocks"] != nil:
		return blocks.Decode(metadata["blocks"])
	case o["type"] != nil:
		return blocks.Decode(fmt.Appendf(nil, "[%s]", []byte(value)))
	case o["error"] != nil:
		return nil, fmt.Errorf("a reply with the error %s, and no blocks", o["error"])
	case o["runId"] != nil, o["messageId"] != nil:
		return nil, nil
	}
	return nil, errors.New(`want a blocks array, a block with a "type", a run with "blocks" or a message with "metadata"`)
}

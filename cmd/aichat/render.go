package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding"
	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/aichat/aichat/blocks"
)

type renderCmd struct {
	File   string `arg:"" help:"JSON with a blocks array, one block, a run, a message, a reply that holds one, or the output of ask --output jsonl. - is standard input."`
	Output string `enum:"text,json,csv" default:"text" help:"text, json (the view model) or csv."`
	viewerFlags
}

func (c *renderCmd) Run(ctx context.Context, e *env) error {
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
	list, err := readBlocks(ctx, input)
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
		view, err := json.Marshal(v.View(list))
		if err == nil {
			_, err = e.stdout.Write(append(escapeControls(view), '\n'))
		}
		return err
	}
	// CSV has no place to say that rows are missing.
	for _, block := range v.View(list) {
		if block.Note != "" {
			e.statusf("%s: %s", block.Title, block.Note)
		}
	}
	return v.WriteCSV(e.stdout, list)
}

// escapeControls escapes the controls that JSON allows in a string, but that a
// terminal would act on. The value stays the same.
func escapeControls(compactJSON []byte) []byte {
	out := make([]byte, 0, len(compactJSON)+1)
	for _, r := range string(compactJSON) {
		if r > '~' && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			out = fmt.Appendf(out, `\u%04x`, r)
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	return out
}

const maxRenderInput = 64 << 20

// lenientJSON accepts what package blocks does: repeated names, and escapes of
// half a surrogate pair.
func lenientJSON() json.Options {
	return json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// readBlocks gives up when ctx ends, so that Ctrl-C works while it waits for input.
func readBlocks(ctx context.Context, r io.Reader) (blocks.List, error) {
	var list blocks.List
	done := make(chan error, 1)
	go func() {
		data, err := io.ReadAll(io.LimitReader(r, maxRenderInput+1))
		if err == nil {
			list, err = decodeInput(data)
		}
		done <- err
	}()
	select {
	case err := <-done:
		return list, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func decodeInput(data []byte) (blocks.List, error) {
	if len(data) > maxRenderInput {
		return nil, fmt.Errorf("over the limit of %d MiB", maxRenderInput>>20)
	}
	data, _, err := transform.Bytes(transform.Chain(utf.BOMOverride(transform.Nop), encoding.UTF8Validator), data)
	if err != nil {
		return nil, fmt.Errorf("%s: not UTF-8; save the file as UTF-8", place(data))
	}

	var last jsontext.Value
	count := 0
	for d := jsontext.NewDecoder(bytes.NewBuffer(data), lenientJSON()); ; count++ {
		value, err := d.ReadValue()
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			return nil, fmt.Errorf("%s: not JSON: %w", place(data[:syntax.ByteOffset]), syntax.Err)
		}
		if err != nil { // the end
			break
		}
		end := int(d.InputOffset())
		last = data[end-len(value) : end]
	}
	if count == 0 {
		return nil, errors.New("empty, want JSON")
	}
	return findBlocks(last, count > 1)
}

// place names the position that follows the given text.
func place(before []byte) string {
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return fmt.Sprintf("line %d, column %d", bytes.Count(before, []byte("\n"))+1, utf8.RuneCount(line)+1)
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
func findBlocks(value jsontext.Value, lastOfMany bool) (blocks.List, error) {
	o := asObject(value)
	if lastOfMany && string(o["type"]) != `"result"` {
		return nil, errors.New(`several JSON values, and the last is not the "result" line of a successful ask`)
	}
	if data := o["data"]; data != nil && (o["status"] != nil || o["extID"] != nil || o["event"] != nil) {
		value, o = data, asObject(data) // a reply or an event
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

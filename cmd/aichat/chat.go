package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxTypedLine is the length at which Linux's terminals silently cut a line.
	maxTypedLine = 4095
	// pasteGap is the longest pause between two lines of one paste. Nobody types a line so fast.
	pasteGap = 50 * time.Millisecond
)

type chatCmd struct{ dialogFlags }

// Run asks the questions on standard input, in one conversation.
func (c *chatCmd) Run(ctx context.Context, e *env) error {
	d, err := c.openDialog(ctx, e)
	if err != nil {
		return err
	}
	defer d.close()
	if file, ok := e.stdin.(*os.File); ok && isTerminal(file) {
		return d.askTyped(ctx, newKeyboard(file))
	}
	return d.askLines(ctx, e.stdin)
}

// askLines asks each line of a file or a pipe. It stops at the first failure,
// because a question may build on the one before.
func (d *dialog) askLines(ctx context.Context, r io.Reader) error {
	lines := bufio.NewScanner(transform.NewReader(r, utf.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxQuestion)
	for {
		more := false
		if err := abandonAfter(ctx, 0, func() error { more = lines.Scan(); return lines.Err() }); err != nil {
			if errors.Is(err, bufio.ErrTooLong) {
				return fmt.Errorf("a question is over the limit of %d MiB", maxQuestion>>20)
			}
			return err
		}
		if !more {
			return context.Cause(ctx)
		}
		if question := strings.TrimSpace(lines.Text()); question != "" {
			if err := d.ask(ctx, question); err != nil {
				return err
			}
		}
	}
}

// askTyped asks what a person types or pastes. During an answer, Ctrl-C cancels
// only that answer.
func (d *dialog) askTyped(ctx context.Context, k *keyboard) error {
	d.env.statusf("type a question; Ctrl-C stops an answer, and Ctrl-D leaves")
	for ctx.Err() == nil {
		fmt.Fprint(d.env.stderr, "\n> ")
		question, err := k.readQuestion(ctx)
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil && question != "" {
			err = catchInterrupt(ctx, func(ctx context.Context) error { return d.ask(ctx, question) })
		}
		if err != nil && !errors.Is(err, context.Canceled) {
			d.env.statusf("%v", err)
		}
	}
	return context.Cause(ctx)
}

// A keyboard reads questions from a terminal, which does the line editing.
type keyboard struct {
	input <-chan string // the result of each read, closed at the end of the input
	// unbuffer makes the terminal hand over a line that has no newline yet, until restore is called.
	unbuffer func() (restore func())
}

func newKeyboard(terminal *os.File) *keyboard {
	input := make(chan string)
	go func() {
		defer close(input)
		buffer := make([]byte, 2*maxTypedLine)
		for {
			n, err := terminal.Read(buffer)
			if err != nil {
				return
			}
			input <- string(buffer[:n])
		}
	}()
	fd := int(terminal.Fd())
	return &keyboard{input, func() func() {
		state, err := term.MakeRaw(fd)
		if err != nil {
			return func() {}
		}
		return func() { _ = term.Restore(fd, state) } // it fails only if the terminal is gone
	}}
}

// readQuestion returns a typed line, or all the lines of a paste. If the paste
// does not end with a newline, the question ends at the next Enter.
func (k *keyboard) readQuestion(ctx context.Context) (string, error) {
	var text strings.Builder
	for !strings.HasSuffix(text.String(), "\n") && !strings.HasSuffix(text.String(), "\r") {
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case line, ok := <-k.input:
			if !ok {
				return "", io.EOF
			}
			text.WriteString(line)
		}
		k.readUntilPause(&text)
		restore := k.unbuffer()
		k.readUntilPause(&text)
		restore()
	}
	question := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text.String())
	for line := range strings.SplitSeq(question, "\n") {
		if len(line) >= maxTypedLine {
			return "", fmt.Errorf(`the terminal cuts a line at %d bytes, so this was not asked; pipe a long question into "aichat ask -"`, maxTypedLine)
		}
	}
	return strings.TrimSpace(question), nil
}

func (k *keyboard) readUntilPause(text *strings.Builder) {
	for {
		select {
		case more, ok := <-k.input:
			if !ok {
				return
			}
			text.WriteString(more)
		case <-time.After(pasteGap):
			return
		}
	}
}

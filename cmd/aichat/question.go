package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
)

const maxQuestion = 1 << 20

// pipeWait is how long ask looks for piped text beside a question. Many callers
// leave standard input open and never write to it.
const pipeWait = 200 * time.Millisecond

// question joins the words of the command line with the text on standard input.
// A first or last word "-" says to wait for that text, and where it goes.
func (c *askCmd) question(ctx context.Context, e *env) (string, error) {
	words := c.Question
	first, last := words[0] == "-", words[len(words)-1] == "-"
	if first {
		words = words[1:]
	} else if last {
		words = words[:len(words)-1]
	}
	typed := strings.ReplaceAll(strings.Join(words, " "), wordMark, "")

	input := bufio.NewReader(e.stdin)
	if !first && !last && !hasPipedText(ctx, e, input) {
		return typed, nil
	}
	data, err := readInput(input, maxQuestion)
	if err != nil {
		return "", fmt.Errorf("standard input: %w", err)
	}
	parts := []string{typed, strings.TrimSpace(strings.ReplaceAll(string(data), "\r\n", "\n"))}
	if first {
		slices.Reverse(parts)
	}
	return strings.TrimSpace(strings.Join(parts, "\n\n")), nil
}

// hasPipedText reports whether input, which wraps standard input, has text for the question.
func hasPipedText(ctx context.Context, e *env, input *bufio.Reader) bool {
	if isTerminal(e.stdin) {
		return false
	}
	if file, ok := e.stdin.(io.Seeker); ok {
		// A file that is partly read belongs to the caller, as in a "while read" loop.
		if offset, err := file.Seek(0, io.SeekCurrent); err == nil && offset > 0 {
			return false
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, pipeWait, os.ErrDeadlineExceeded)
	defer cancel()
	err := abandonAfter(ctx, 0, func() error {
		_, err := input.Peek(1)
		return err
	})
	if errors.Is(err, os.ErrDeadlineExceeded) {
		e.statusf(`standard input is idle, so the question goes without it; end the question with "-" to wait for it`)
	} else if err == nil {
		e.statusf("adding the text on standard input to the question")
	}
	return err == nil
}

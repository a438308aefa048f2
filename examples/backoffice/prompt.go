package main

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/format"
)

// A prompt asks a person at a terminal.
type prompt struct {
	lines *bufio.Scanner
	out   io.Writer
}

func newPrompt(in io.Reader, out io.Writer) prompt { return prompt{bufio.NewScanner(in), out} }

func (p prompt) decide(n aichat.Notification) (decision, error) {
	fmt.Fprintf(p.out, "\n%s\n", oneLine(fmt.Sprintf("%s  account %d  %s by %s", n.ID, n.Login, n.Event, n.Channel)))
	// A model wrote the draft. The bar keeps its lines from passing for ours.
	for line := range strings.SplitSeq(format.Sanitize(n.Text), "\n") {
		fmt.Fprintln(p.out, "  |", line)
	}
	for {
		choice, ok := p.read("[a]pprove, [e]dit and approve, [r]eject, [s]kip, [q]uit")
		if !ok {
			return decision{action: quit}, p.lines.Err()
		}
		switch strings.ToLower(choice) {
		case "a", "approve":
			return decision{action: approve}, nil
		case "e", "edit":
			if text, _ := p.read("text to send, or nothing to go back"); text != "" {
				return decision{approve, text}, nil
			}
		case "r", "reject":
			if reason, _ := p.read("reason, or nothing to go back"); reason != "" {
				return decision{reject, reason}, nil
			}
		case "s", "skip":
			return decision{action: skip}, nil
		case "q", "quit":
			return decision{action: quit}, nil
		}
	}
}

func (p prompt) read(question string) (answer string, ok bool) {
	fmt.Fprintf(p.out, "  %s: ", question)
	// After an error a scanner may still give the start of a line, which must not be sent.
	if p.lines.Err() != nil || !p.lines.Scan() || p.lines.Err() != nil {
		return "", false
	}
	return strings.TrimSpace(p.lines.Text()), true
}

// oneLine makes the server's text safe to print within a line of ours.
func oneLine(text string) string { return strings.ReplaceAll(format.Sanitize(text), "\n", " ") }

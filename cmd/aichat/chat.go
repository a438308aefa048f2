package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxQuestion = 1 << 20
	// maxTypedLine is where Linux's terminals silently cut a line.
	maxTypedLine = 4095
)

type chatCmd struct{ talkFlags }

// Run asks each line of standard input. Ctrl-C cancels an answer, and between
// answers it leaves, as the end of the input does.
func (c *chatCmd) Run(ctx context.Context, e *env) error {
	t, err := c.talk(ctx, e)
	if err != nil {
		return err
	}
	defer t.close()

	file, _ := e.stdin.(*os.File)
	interactive := file != nil && term.IsTerminal(int(file.Fd()))
	if interactive {
		e.statusf("type a question; Ctrl-C stops an answer, and Ctrl-D leaves")
	}
	lines := bufio.NewScanner(transform.NewReader(e.stdin, utf.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxQuestion)
	for {
		if interactive {
			fmt.Fprint(e.stderr, "\n> ")
		}
		question, err := interruptibly(ctx, func() (string, error) { return readLine(lines) })
		switch {
		case errors.Is(err, io.EOF), interactive && ctx.Err() != nil:
			return nil
		case err != nil:
			return err
		case question == "":
			continue
		case interactive && len(lines.Bytes()) >= maxTypedLine:
			e.statusf("the terminal cuts a line at %d bytes, so this was not asked; pipe a long question in", maxTypedLine)
			continue
		}

		// Questions in a file may build on each other, so there the first failure ends it.
		if err = t.ask(ctx, question); err != nil {
			if !interactive {
				return err
			}
			e.statusf("%v", err)
		}
		if interactive && errors.Is(context.Cause(ctx), errInterrupted) {
			ctx = untilSignal()
		}
	}
}

func readLine(lines *bufio.Scanner) (string, error) {
	switch {
	case lines.Scan():
		return strings.TrimSpace(lines.Text()), nil
	case errors.Is(lines.Err(), bufio.ErrTooLong):
		return "", fmt.Errorf("a question is over the limit of %d MiB", maxQuestion>>20)
	case lines.Err() != nil:
		return "", lines.Err()
	}
	return "", io.EOF
}

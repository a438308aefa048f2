package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver"
)

type callCmd struct {
	Command string `arg:"" help:"The command's name. One that is not listed above is sent too."`
	JSON    string `arg:"" optional:"" default:"{}" help:"Its data, as a JSON object. - is standard input."`
	sessionFlags
}

// Help lists the commands under kong's usage line, which keeps indented text as it is.
func (callCmd) Help() string {
	var help strings.Builder
	list := func(heading string, managerOnly bool) {
		fmt.Fprintf(&help, "%s\n\n", heading)
		for _, c := range aichat.Commands() {
			if c.ManagerOnly == managerOnly {
				fmt.Fprintf(&help, "  %-33s %s\n", c.Name, c.Summary)
			}
		}
	}
	list("For any session:", false)
	list("\nFor managers:", true)
	return help.String()
}

func (c *callCmd) Run(ctx context.Context, e *env) error {
	data := []byte(c.JSON)
	if c.JSON == "-" {
		var err error
		if data, err = readInput(e.stdin, maxInput); err != nil {
			return fmt.Errorf("standard input: %w", err)
		}
	}
	if err := json.Unmarshal(data, new(object)); err != nil {
		return usagef("the data: %w", cmp.Or(syntaxError(data, err), errNotObject))
	}
	for _, known := range aichat.Commands() {
		if known.Name != c.Command && strings.EqualFold(known.Name, c.Command) {
			return usagef("names are case-sensitive: the command is %s", known.Name)
		}
	}

	mockToken := mockserver.ClientToken
	if command, _ := aichat.LookupCommand(c.Command); command.ManagerOnly {
		mockToken = mockserver.ManagerToken
	}
	s, err := c.open(ctx, e, mockToken)
	if err != nil {
		return err
	}
	defer s.close()
	reply, err := s.Raw(ctx, c.Command, data)
	if err != nil {
		return err
	}

	value := jsontext.Value(reply)
	if isTerminal(e.stdout) {
		err = value.Indent(jsontext.WithIndent("  "))
	} else {
		err = value.Compact()
	}
	if err != nil {
		return err
	}
	return writeJSON(e.stdout, value)
}

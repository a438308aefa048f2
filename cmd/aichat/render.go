package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/format/markdown"
)

type renderCmd struct {
	File   string `arg:"" help:"JSON with blocks, runs or messages, or a reply that holds them, or the output of ask --output jsonl. - is standard input."`
	Output string `enum:"text,json,csv,html,markdown" default:"text" help:"text, json (the view model) or csv for the blocks; html or markdown for the text and the blocks."`
	viewerFlags
	profileFlag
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
	p, err := c.loadProfile(e)
	if err != nil {
		return err
	}
	data, err := readInput(input, maxInput)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if p != nil {
		data = inOurNames(ctx, data, p)
	}
	answers, err := parseAnswers(data)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}

	var all blocks.List
	withText, hasText := c.Output == "html" || c.Output == "markdown", false
	for _, answer := range answers {
		all = append(all, answer.blocks...)
		hasText = hasText || answer.text != ""
		if withText && answer.state != "" && answer.state != string(aichat.RunCompleted) {
			e.statusf("a run's state is %s, so its text may be incomplete", answer.state)
		}
	}
	if len(all) == 0 && (!withText || !hasText) {
		e.statusf("%s has no blocks", name)
	}
	defer reportSkipped(e, all.Skipped())

	switch c.Output {
	case "html":
		return v.writeHTML(answers)
	case "markdown":
		return v.writeMarkdown(answers)
	case "json":
		return writeJSON(e.stdout, v.AppendJSON(nil, withoutSkipped(all)))
	case "csv":
		return v.WriteCSV(e.stdout, withoutSkipped(all))
	}
	return v.WriteText(e.stdout, withoutSkipped(all))
}

func (v *viewer) writeHTML(answers []storedAnswer) error {
	for _, answer := range answers {
		if answer.text != "" {
			class := "aichat-text"
			if answer.role == "user" {
				class += " aichat-question"
			}
			if _, err := fmt.Fprintf(v.env.stdout, "<div class=%q dir=\"auto\">\n%s</div>\n", class, markdown.HTML(answer.text)); err != nil {
				return err
			}
		}
		if err := v.WriteHTML(v.env.stdout, answer.blocks); err != nil {
			return err
		}
	}
	return nil
}

func (v *viewer) writeMarkdown(answers []storedAnswer) error {
	separator := ""
	for _, answer := range answers {
		var tables strings.Builder
		if err := v.WriteMarkdown(&tables, answer.blocks); err != nil {
			return err
		}
		for _, part := range []string{markdown.Sanitize(answer.text), tables.String()} {
			if strings.TrimSpace(part) == "" {
				continue
			}
			if _, err := io.WriteString(v.env.stdout, separator+strings.TrimRight(part, "\n")+"\n"); err != nil {
				return err
			}
			separator = "\n"
		}
	}
	return nil
}

package main

import (
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/format"
)

// A printer shows answers as they come.
type printer interface {
	event(events.Event) error
	// result is called only for a run that completed.
	result(*aichat.Run) error
	// endLine leaves the output at the start of a line, however the answer ended.
	endLine()
}

// A textPrinter types an answer out, and draws its blocks under it.
type textPrinter struct {
	*viewer
	typed   strings.Builder // of this answer
	midLine bool
}

// correction stands between text that was typed out and the stored text that
// replaces it, because what went into a pipe cannot be taken back.
const correction = "\n[The text above is withdrawn. The answer is:]\n\n"

func (p *textPrinter) event(event events.Event) error {
	switch event := event.(type) {
	case events.Delta:
		p.typed.WriteString(event.Text)
		return p.write(event.Text)
	case events.Replace:
		if strings.TrimSpace(event.Text) == strings.TrimSpace(p.typed.String()) {
			return nil
		}
		p.endLine()
		return p.write(correction + event.Text)
	case events.ToolStarted:
		if !p.midLine && event.Tool != "" {
			p.env.statusf("using %s", event.Tool)
		}
	}
	return nil
}

func (p *textPrinter) result(run *aichat.Run) error {
	p.endLine()
	// The module asks clients to pass over newer blocks in silence.
	defer reportSkipped(p.env, slices.DeleteFunc(run.Blocks.Skipped(), func(s *blocks.Skipped) bool { return s.Err == nil }))
	shown := withoutSkipped(run.Blocks)
	if len(shown) > 0 {
		if err := p.write("\n"); err != nil {
			return err
		}
	}
	return p.WriteText(p.env.stdout, shown)
}

func (p *textPrinter) endLine() {
	p.typed.Reset()
	if p.midLine {
		_ = p.write("\n") // a lost newline loses nothing of the answer
	}
}

func (p *textPrinter) write(text string) error {
	text = format.Sanitize(text)
	if text != "" {
		p.midLine = !strings.HasSuffix(text, "\n")
	}
	_, err := io.WriteString(p.env.stdout, text)
	return err
}

// A linePrinter writes each event as a line of JSON.
type linePrinter struct {
	out  io.Writer
	mock bool
}

func (p *linePrinter) event(event events.Event) error { return writeLine(p.out, event) }

func (p *linePrinter) result(run *aichat.Run) error {
	return writeLine(p.out, struct {
		Type           string      `json:"type"`
		Content        string      `json:"content"`
		Blocks         blocks.List `json:"blocks"`
		RunID          string      `json:"runId"`
		ConversationID string      `json:"conversationId"`
		Mock           bool        `json:"mock,omitzero"`
	}{"result", run.Content, run.Blocks, run.ID, run.ConversationID, p.mock})
}

func (p *linePrinter) endLine() {}

func writeLine(w io.Writer, value any) error {
	line, err := json.Marshal(value, lenientJSON)
	if err != nil {
		return err
	}
	return writeJSON(w, line)
}

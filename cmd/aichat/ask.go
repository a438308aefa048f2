package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver"
)

// cancelGrace is how long an interrupted ask waits for the run's id, and then
// how long it waits for the server to cancel the run.
const cancelGrace = 3 * time.Second

// demoCurrency is the currency of the account that the built-in mock answers about.
const demoCurrency = "USD"

type askCmd struct {
	Question []string `arg:"" help:"What to ask. Piped text is added to it, and - alone reads it from standard input."`
	dialogFlags
}

// dialogFlags are the flags that ask and chat share.
type dialogFlags struct {
	Conversation string `placeholder:"ID" help:"Go on with this conversation, not a new one."`
	Output       string `enum:"text,jsonl" default:"text" help:"text, or jsonl for one event a line."`
	viewerFlags
	sessionFlags
}

func (c *askCmd) Run(ctx context.Context, e *env) error {
	var question string
	err := abandonAfter(ctx, 0, func() (err error) {
		question, err = c.question(ctx, e)
		return err
	})
	if err != nil {
		return err
	}
	if strings.TrimSpace(question) == "" {
		return usagef("the question is empty")
	}
	d, err := c.openDialog(ctx, e)
	if err != nil {
		return err
	}
	defer d.close()
	return d.ask(ctx, question)
}

// A dialog is one conversation, shown on standard output.
type dialog struct {
	*session
	env            *env
	printer        printer
	conversationID string // empty until the first question
}

func (f dialogFlags) openDialog(ctx context.Context, e *env) (*dialog, error) {
	v, err := f.viewer(e)
	if err != nil {
		return nil, err
	}
	s, err := f.open(ctx, e, mockserver.ClientToken)
	if err != nil {
		return nil, err
	}
	if s.mock != nil {
		v.setDefaultCurrency(demoCurrency)
	}
	d := &dialog{session: s, env: e, printer: &textPrinter{viewer: v}, conversationID: f.Conversation}
	if f.Output == "jsonl" {
		d.printer = &linePrinter{out: e.stdout, mock: s.mock != nil}
	}
	return d, nil
}

// ask shows one answer. If ctx ends first, it cancels the run.
func (d *dialog) ask(ctx context.Context, question string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if d.conversationID == "" {
		conversation, err := d.Chat.CreateConversation(ctx, aichat.CreateConversationParams{})
		if err != nil {
			return err
		}
		d.conversationID = conversation.ID
		if d.mock == nil {
			d.env.statusf("conversation %s", conversation.ID)
		}
	}

	// The send outlives ctx for a moment, because only its reply names the run to cancel.
	sendCtx, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(cancelGrace, giveUp) })()
	stream, err := d.Chat.Ask(sendCtx, aichat.SendMessageParams{ConversationID: d.conversationID, Content: question})
	if errors.Is(err, aichat.ErrOutcomeUnknown) {
		return fmt.Errorf("%w; a run may be going in conversation %s", err, d.conversationID)
	}
	if err != nil {
		return err
	}
	defer stream.Close()

	err = abandonAfter(ctx, writeGrace, func() error { return d.show(ctx, stream) })
	if err != nil && ctx.Err() != nil {
		return cancelRun(ctx, stream)
	}
	return err
}

func (d *dialog) show(ctx context.Context, stream *aichat.Stream) error {
	defer d.printer.endLine()
	for event, err := range stream.Events(ctx) {
		if err == nil {
			err = d.printer.event(event)
		}
		if err != nil {
			return err
		}
	}
	run, err := stream.Result(ctx)
	if err != nil {
		return err
	}
	return d.printer.result(run)
}

func cancelRun(ctx context.Context, stream *aichat.Stream) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelGrace)
	defer cancel()
	if err := stream.Cancel(ctx); err != nil {
		return fmt.Errorf("interrupted, and run %s may still be going: %w", stream.RunID(), err)
	}
	return fmt.Errorf("interrupted; run %s is cancelled, unless it had just finished", stream.RunID())
}

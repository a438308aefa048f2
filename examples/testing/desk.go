// Package desk is a small piece of an application, here to be tested against
// the mock: desk_test.go does it from Go, and mock.test.mjs shows the same
// scripts and faults from Node.
package desk

import (
	"context"
	"errors"

	"github.com/aichat/aichat"
)

// What a trader reads in place of an answer.
const (
	StillWriting = "One moment: I am still answering your last question."
	Apology      = "Sorry, I could not answer that. Please try again."
)

// Reply returns what to show a trader for a question.
func Reply(ctx context.Context, client *aichat.Client, conversationID, question string) (string, error) {
	stream, err := client.Chat.Ask(ctx, aichat.SendMessageParams{ConversationID: conversationID, Content: question})
	if errors.Is(err, aichat.ErrConversationBusy) {
		return StillWriting, nil
	}
	if err != nil {
		return "", err
	}
	defer stream.Close()

	run, err := stream.Result(ctx)
	if _, ok := errors.AsType[*aichat.RunError](err); ok {
		return Apology, nil
	}
	if err != nil {
		return "", err
	}
	return run.Content, nil
}

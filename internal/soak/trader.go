package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/events"
)

var questions = []string{"What is my balance?", "Show my open positions", "What is a margin call?"}

// converse asks one question, and compares what it was shown with what the server stored.
func (s *soak) converse(ctx context.Context, client *aichat.Client) error {
	conversation, err := insist(ctx, func() (*aichat.Conversation, error) {
		return client.Chat.CreateConversation(ctx, aichat.CreateConversationParams{})
	})
	if err != nil {
		return err
	}
	params := aichat.SendMessageParams{ConversationID: conversation.ID, Content: questions[rand.IntN(len(questions))], RequestID: conversation.ID}
	stream, err := insist(ctx, func() (*aichat.Stream, error) { return client.Chat.Ask(ctx, params) })
	if err != nil {
		return err
	}
	defer stream.Close()
	s.open.Add(1)
	defer s.open.Add(-1)

	var text strings.Builder
	var list blocks.List
	for event, err := range stream.Events(ctx) {
		switch event := event.(type) {
		case nil:
			return fmt.Errorf("an answer was lost: %w", err)
		case events.Delta:
			text.WriteString(event.Text)
		case events.Replace:
			return fmt.Errorf("run %s showed a wrong text", stream.RunID())
		case events.Blocks:
			list = event.Blocks
		case events.Gap:
			s.gaps.Add(1)
		}
	}
	stored, _ := s.server.Run(stream.RunID())
	got, _ := list.MarshalJSON()
	want, _ := stored.Blocks.MarshalJSON()
	if stored.State != aichat.RunCompleted || text.String() != stored.Content || !bytes.Equal(got, want) {
		return fmt.Errorf("run %s is not what was shown", stream.RunID())
	}
	s.answers.Add(1)
	return nil
}

// insist tries again, as a user would, for as long as the connection is the trouble.
func insist[T any](ctx context.Context, call func() (T, error)) (T, error) {
	for {
		v, err := call()
		if ctx.Err() != nil || !errors.Is(err, aichat.ErrNotSent) && !errors.Is(err, aichat.ErrOutcomeUnknown) {
			return v, err
		}
		time.Sleep(time.Second/2 + rand.N(time.Second))
	}
}

package desk_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	desk "github.com/aichat/aichat/examples/testing"
	"github.com/aichat/aichat/mockserver"
)

// openChat returns a function that asks in one new conversation.
func openChat(t *testing.T, server *mockserver.Server) func(question string) string {
	client := server.Client(t, mockserver.ClientToken)
	conv, err := client.Chat.CreateConversation(t.Context(), aichat.CreateConversationParams{})
	require.NoError(t, err)

	return func(question string) string {
		text, err := desk.Reply(t.Context(), client, conv.ID, question)
		assert.NoError(t, err)
		return text
	}
}

func TestAnAnswer(t *testing.T) {
	t.Parallel()
	server := mockserver.Start(t, mockserver.Options{})
	server.AddScript(mockserver.Script{Match: "hours", Content: "The market is open all day."})

	assert.Equal(t, "The market is open all day.", openChat(t, server)("What are the trading hours?"))
}

func TestAFailedRun(t *testing.T) {
	t.Parallel()
	server := mockserver.Start(t, mockserver.Options{})
	server.AddScript(mockserver.Script{Deltas: []string{"Your balance is "}, ErrorCode: "AI_PROVIDER_ERROR"})

	assert.Equal(t, desk.Apology, openChat(t, server)("What is my balance?"))
}

func TestABusyConversation(t *testing.T) {
	t.Parallel()
	server := mockserver.Start(t, mockserver.Options{})
	script := server.AddScript(mockserver.Script{Deltas: []string{"One, ", "two."}, HoldAfter: new(1)})
	ask := openChat(t, server)

	first := make(chan string, 1)
	go func() { first <- ask("Count to two") }()
	require.NoError(t, script.WaitHeld(t.Context()))
	assert.Equal(t, desk.StillWriting, ask("Are you there?"))

	script.Release()
	assert.Equal(t, "One, two.", <-first)
}

// The client waits before it connects again. Under synctest that takes no time.
func TestAQuestionIsAskedOnceThoughTheConnectionBreaks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := mockserver.Start(t, mockserver.Options{InMemory: true})
		server.AddFault(mockserver.Fault{Action: mockserver.Cut, Command: "AIChatSendMessage", After: true})

		assert.Contains(t, openChat(t, server)("What is my balance?"), "has a balance of")
		assert.Equal(t, mockserver.Tally{Arrived: 2, Done: 1}, server.Tally("AIChatSendMessage"))
	})
}

func TestADistantBusyServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := mockserver.Start(t, mockserver.Options{InMemory: true})
		server.SetSpeed(mockserver.Speed{Latency: 150 * time.Millisecond, RequestsPerSecond: 2})

		assert.Contains(t, openChat(t, server)("What is my balance?"), "has a balance of")
		assert.Equal(t, 1, server.Tally("AIChatSendMessage").Done)
	})
}

package mockserver_test

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver"
)

// BenchmarkConversations creates, asks, reads every event and gets the run, with
// the SDK over TCP in the same process. History grows throughout.
func BenchmarkConversations(b *testing.B) {
	const accounts, callers = 4, 16
	for _, c := range []struct{ name, question string }{
		{"text", "What is a margin call?"}, {"table", "Show my open positions"}, {"chart", "How did I trade this month?"},
	} {
		b.Run(c.name, func(b *testing.B) {
			ctx, s := b.Context(), mockserver.Start(b, mockserver.Options{})
			var started atomic.Int64
			var callersDone sync.WaitGroup
			for range accounts {
				client := connect(b, s, mockserver.TCP, ok(s.AddAccount(mockserver.Account{})).Token)
				for range callers {
					callersDone.Go(func() {
						for started.Add(1) <= int64(b.N) {
							stream := ok(client.Chat.Ask(ctx, aichat.SendMessageParams{ConversationID: newConversation(ctx, client), Content: c.question}))
							for event, err := range stream.Events(ctx) {
								ok(event, err)
							}
							ok(stream.Result(ctx))
							stream.Close()
						}
					})
				}
			}
			callersDone.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "conversations/s")
		})
	}
}

func BenchmarkStartAndClose(b *testing.B) {
	for name, inMemory := range map[string]bool{"memory": true, "sockets": false} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				ok(mockserver.New(mockserver.Options{InMemory: inMemory})).Close()
			}
		})
	}
}

package mockserver_test

import (
	"bufio"
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/aichat/aichat/mockserver"
)

func BenchmarkStartAndClose(b *testing.B) {
	for name, inMemory := range map[string]bool{"memory": true, "sockets": false} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				ok(mockserver.New(mockserver.Options{InMemory: inMemory})).Close()
			}
		})
	}
}

// BenchmarkServe measures the mock alone, from a peer that only splits frames.
func BenchmarkServe(b *testing.B) {
	s := mockserver.Start(b, mockserver.Options{InMemory: true, Limits: mockserver.Limits{HistoryBytes: 1 << 20}})
	conn := ok(s.Dial(b.Context(), "tcp", strings.TrimPrefix(s.TCPURL, "tcp://")))
	defer conn.Close()
	reader := bufio.NewReaderSize(conn, 1<<20)
	exchange := func(token, command, data, until string) []byte {
		ok(fmt.Fprintf(conn, `{"command":%q,"extID":"a","__token":%q,"data":%s}`+"\r\n", command, token, data))
		for {
			if frame := ok(reader.ReadSlice('\n')); bytes.Contains(frame[:min(len(frame), 60)], []byte(until)) {
				return frame
			}
		}
	}
	const success = `"status":200`
	conv := at[string](string(exchange(client, "AIChatCreateConversation", `{}`, success)), "data", "conversationId")
	askPositions := func() []byte {
		return exchange(client, "AIChatSendMessage", question(conv, "Show my open positions"), "ai.run.completed")
	}
	var runID string
	for range 50 {
		runID = at[string](string(askPositions()), "data", "runId")
	}
	for _, c := range [][4]string{
		{"run", client, "AIChatGetRun", `{"runId":"` + runID + `"}`},
		{"history", client, "AIChatGetConversation", `{"limit":100,"conversationId":"` + conv + `"}`},
		{"list", manager, "MngGetAIRunsByFilter", `{"limit":50,"offset":0}`},
	} {
		b.Run(c[0], func(b *testing.B) {
			for b.Loop() {
				exchange(c[1], c[2], c[3], success)
			}
		})
	}
	b.Run("question", func(b *testing.B) {
		for b.Loop() {
			askPositions()
		}
	})
}

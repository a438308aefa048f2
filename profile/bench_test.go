package profile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/profile"
)

// historyPage returns messages in the SDK's names, or in those of the sample
// profile. Every second one is an answer, with a table if rows is not 0.
func historyPage(messages, rows int, theirs bool) string {
	table := ""
	if rows > 0 {
		table = `{"type":"table","schema":1,"source":"get_open_trades","title":"Open positions","columns":[` +
			`{"key":"symbol","label":"Symbol","format":"symbol"},{"key":"cmd","label":"Side","format":"tradeType"},` +
			`{"key":"volume","label":"Volume","format":"lots"},{"key":"profit","label":"P&L","format":"money"}],"rows":[` +
			strings.Repeat(`,{"symbol":"EURUSD","cmd":0,"volume":1.25,"profit":-18.4}`, rows)[1:] + `]}`
	}
	page := `{"conversation":{"conversationId":"cnv_1","title":"Trades","createdAt":1789080000},"hasMore":false,"activeRun":null,"messages":[%s]}`
	message := `{"messageId":"msg_%016d","conversationId":"cnv_1","role":%q,"content":%q,"runId":"run_1","createdAt":1789080000,"metadata":{"blocks":[%s]}}`
	assistant := "assistant"
	if theirs {
		page = `{"id":"cnv_1","title":"Trades","created_time":1789080000,"hasMore":false,"activeRun":null,"items":[%s]}`
		message = `{"id":"msg_%016d","conversationId":"cnv_1","role":%q,"text":%q,"runId":"run_1","createdAt":1789080000,"attachments":[%s]}`
		assistant = "bot"
	}
	var list []string
	for i := 0; i < messages; i += 2 {
		list = append(list,
			fmt.Sprintf(message, i, "user", "Show my open positions", ""),
			fmt.Sprintf(message, i+1, assistant, strings.Repeat("You have three open positions. ", 12), table))
	}
	return fmt.Sprintf(page, strings.Join(list, ","))
}

// The transport answers from memory, so no network time hides the profile's cost.
func BenchmarkHistoryPage(b *testing.B) {
	for _, size := range []struct{ messages, rows int }{{2, 0}, {50, 0}, {50, 50}, {1000, 10}} {
		for name, p := range map[string]*profile.Profile{"none": nil, "profile": sample(b)} {
			b.Run(fmt.Sprintf("messages=%d/rows=%d/%s", size.messages, size.rows, name), func(b *testing.B) {
				chat := clientOf(b, p, answering(historyPage(size.messages, size.rows, p != nil))).Chat
				b.ReportAllocs()
				for b.Loop() {
					page, err := chat.GetConversation(b.Context(), aichat.GetConversationParams{ConversationID: "cnv_1"})
					if err != nil || len(page.Messages) != size.messages {
						require.Fail(b, "a wrong page", err)
					}
				}
			})
		}
	}
}

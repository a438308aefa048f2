package profile_test

import (
	"bufio"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/jsonread"
	"github.com/aichat/aichat/profile"
	"github.com/aichat/aichat/tcp"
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

// overTCP returns a transport to a server on loopback that gives one reply to everything.
func overTCP(b *testing.B, data string) aichat.Transport {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	b.Cleanup(func() { listener.Close() })
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		var reply []byte
		for lines := bufio.NewScanner(conn); lines.Scan(); {
			reply = fmt.Appendf(reply[:0], `{"extID":%s,"status":200,"data":`, jsonread.Member(lines.Bytes(), "extID"))
			reply = append(append(reply, data...), "}\r\n"...)
			_, _ = conn.Write(reply)
		}
	}()
	conn, err := tcp.Dial(b.Context(), "tcp://"+listener.Addr().String(), tcp.Options{Token: aichat.StaticToken("token")})
	require.NoError(b, err)
	return conn
}

// BenchmarkHistoryPage reads a page with no profile and with one, in turns, and
// reports the ratio of their median times. From memory, no time on the wire hides
// the profile's cost.
func BenchmarkHistoryPage(b *testing.B) {
	fromMemory := func(_ *testing.B, data string) aichat.Transport { return answering(data) }
	for _, source := range []struct {
		name string
		open func(*testing.B, string) aichat.Transport
	}{{"tcp", overTCP}, {"memory", fromMemory}} {
		for _, size := range []struct{ messages, rows int }{{2, 0}, {50, 0}, {50, 50}, {1000, 10}} {
			b.Run(fmt.Sprintf("%s/messages=%d/rows=%d", source.name, size.messages, size.rows), func(b *testing.B) {
				var times [2][]time.Duration
				var chats [2]*aichat.ChatService
				for i, p := range []*profile.Profile{nil, sample(b)} {
					chats[i] = clientOf(b, p, source.open(b, historyPage(size.messages, size.rows, p != nil))).Chat
				}
				for b.Loop() {
					for i, chat := range chats {
						start := time.Now()
						page, err := chat.GetConversation(b.Context(), aichat.GetConversationParams{ConversationID: "cnv_1"})
						times[i] = append(times[i], time.Since(start))
						if err != nil || len(page.Messages) != size.messages {
							require.Fail(b, "a wrong page", err)
						}
					}
				}
				median := func(i int) float64 { return float64(slices.Sorted(slices.Values(times[i]))[len(times[i])/2]) }
				b.ReportMetric(median(0)/1000, "µs-without")
				b.ReportMetric(median(1)/median(0), "ratio")
			})
		}
	}
}

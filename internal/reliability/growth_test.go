package reliability

import (
	"bytes"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/language"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/format"
	"github.com/aichat/aichat/internal/wiretest"
	mock "github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/tcp"
)

func allocated(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func dial(t testing.TB, url string) *aichat.Client {
	conn, err := tcp.Dial(t.Context(), url, tcp.Options{Token: aichat.StaticToken(mock.ClientToken)})
	require.NoError(t, err)
	client := aichat.New(conn, aichat.Options{})
	t.Cleanup(func() { client.Close() })
	return client
}

// Each job is prepared at a size, and returns the work to measure.
var jobs = []struct {
	name    string
	usual   int
	prepare func(t testing.TB, size int) func()
}{
	{"rows", 50, func(t testing.TB, rows int) func() {
		data := []byte(`[{"type":"table","columns":[{"key":"a","format":"money"},{"key":"b","format":"price"}],"rows":[` +
			strings.Repeat(`{"a":-1234.5,"b":1.0851,"symbol":"EURUSD"},`, rows-1) + `{}]}]`)
		return func() {
			list, err := blocks.Decode(data)
			require.NoError(t, err)
			require.NoError(t, format.New(language.German, format.Options{}).WriteText(io.Discard, list))
		}
	}},
	{"bytes in deltas of 10", 100_000, func(t testing.TB, size int) func() {
		var feed []string
		for i := range size / 10 {
			feed = append(feed, wiretest.Delta(int64(i), "0123456789"))
		}
		feed = append(feed, wiretest.Event("completed", int64(len(feed))), "")
		frames, text := []byte(strings.Join(feed, "\r\n")), strings.Repeat("0123456789", size/10)
		client := dial(t, wiretest.Start(t, wiretest.AnsweringPings(func(r wiretest.Request) {
			if r.Command == getRun {
				r.Reply(200, `{"runId":"run_1","state":"completed","blocks":[],"content":"`+text+`"}`)
				return
			}
			r.Reply(200, `{"runId":"run_1"}`)
			_, _ = r.Conn.Write(frames)
		})).URL)
		return func() {
			stream, err := client.Chat.Ask(t.Context(), aichat.SendMessageParams{ConversationID: "cnv_1", Content: "Hi"})
			require.NoError(t, err)
			_, err = stream.Result(t.Context())
			require.NoError(t, err)
			var v view
			require.NoError(t, v.follow(t.Context(), stream))
			require.Len(t, v.text, size)
			require.Zero(t, v.gaps)
		}
	}},
	{"messages", 500, func(t testing.TB, messages int) func() {
		client := dial(t, mock.Start(t, mock.Options{}).TCPURL)
		conversation, err := client.Chat.CreateConversation(t.Context(), aichat.CreateConversationParams{})
		require.NoError(t, err)
		for range messages / 2 {
			stream, err := client.Chat.Ask(t.Context(), aichat.SendMessageParams{ConversationID: conversation.ID, Content: positions})
			require.NoError(t, err)
			_, err = stream.Result(t.Context())
			require.NoError(t, err)
		}
		return func() {
			count := 0
			for _, err := range client.Chat.AllMessages(t.Context(), aichat.GetConversationParams{ConversationID: conversation.ID}) {
				require.NoError(t, err)
				count++
			}
			require.Equal(t, messages, count)
		}
	}},
}

// Work that grew with the square would allocate a hundred times as much.
func TestMemoryGrowsInProportion(t *testing.T) {
	for _, job := range jobs {
		usual, large := job.prepare(t, job.usual), job.prepare(t, 10*job.usual)
		usual()
		assert.Less(t, allocated(large), 30*allocated(usual), job.name)
	}
}

func BenchmarkGrowth(b *testing.B) {
	for _, job := range jobs {
		for _, size := range []int{job.usual, 10 * job.usual} {
			b.Run(fmt.Sprint(size, " ", job.name), func(b *testing.B) {
				work := job.prepare(b, size)
				b.ReportAllocs()
				for b.Loop() {
					work()
				}
			})
		}
	}
}

func TestAFrameWithNoEndIsRefusedInBoundedMemory(t *testing.T) {
	megabyte, written := bytes.Repeat([]byte("x"), 1<<20), make(chan struct{})
	client := dial(t, wiretest.Start(t, wiretest.AnsweringPings(func(r wiretest.Request) {
		defer close(written)
		_, _ = io.WriteString(r.Conn, `{"extID":"`+r.ExtID+`","status":200,"data":"`)
		for range 256 {
			_, _ = r.Conn.Write(megabyte)
		}
	})).URL)
	assert.Less(t, allocated(func() {
		_, err := client.Health(t.Context())
		require.ErrorContains(t, err, "over the limit")
		<-written
	}), 48<<20)
}

func TestStrangersEventsTakeNoMemory(t *testing.T) {
	var frames []string
	for i := range 20_000 {
		frames = append(frames, strings.ReplaceAll(wiretest.Delta(1, strings.Repeat("x", 200)), "run_1", fmt.Sprint("other_", i)))
	}
	flood := []byte(strings.Join(frames, "\r\n") + "\r\n")
	flooded := make(chan wiretest.Request)
	client := dial(t, wiretest.Start(t, wiretest.AnsweringPings(func(r wiretest.Request) {
		_, _ = r.Conn.Write(flood) // in the conversation of a question that has no reply yet
		flooded <- r
	})).URL)

	before := liveHeap()
	asked := make(chan error)
	go func() {
		_, err := client.Chat.Ask(t.Context(), aichat.SendMessageParams{ConversationID: "cnv_1", Content: "Hi"})
		asked <- err
	}()
	question := <-flooded
	_, err := client.Ping(t.Context()) // its reply is behind the flood
	require.NoError(t, err)
	assert.Less(t, liveHeap()-before, 200<<10, "of 4 MB of text")
	question.Reply(200, `{"runId":"run_1"}`)
	require.NoError(t, <-asked)
}

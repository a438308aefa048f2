package mockserver_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver"
)

// FuzzRequests sends any data for any command, to a server with records to act on.
func FuzzRequests(f *testing.F) {
	newServer := func(tb testing.TB) *mockserver.Server {
		return mockserver.Start(tb, mockserver.Options{InMemory: true, Now: fixedClock})
	}
	s := newServer(f)
	for _, step := range everyCommand(f.Context(), s, connect(f, s, mockserver.TCP, manager)) {
		ok(step.call())
	}
	for _, r := range s.Requests() {
		for i, command := range published {
			if command == r.Command {
				f.Add(uint8(i), string(r.Data))
			}
		}
	}
	f.Add(uint8(0), `{},"extID":[1,"\ud800"]}`+"\r\n"+`{"data":{`)

	f.Fuzz(func(t *testing.T, command uint8, data string) {
		s := newServer(t)
		s.FillQueue(3)
		conn := ok(s.Dial(t.Context(), "tcp", strings.TrimPrefix(s.TCPURL, "tcp://")))
		defer conn.Close()
		const frame = `{"extID":%q,"__token":"manager-token","command":%q,"data":%s}` + "\r\n"
		go func() {
			_, _ = io.WriteString(conn, fmt.Sprintf(frame, "first", "AIChatCreateConversation", "{}")+
				fmt.Sprintf(frame, "fuzzed", published[int(command)%len(published)], data)+
				fmt.Sprintf(frame, "the last of all", "AIPing", "{}"))
		}()

		// Whatever came before, each frame is JSON and the last request is answered.
		for r := bufio.NewReader(conn); ; {
			var line string
			for !strings.HasSuffix(line, "\r\n") {
				line += ok(r.ReadString('\n'))
			}
			require.True(t, json.Valid([]byte(line)), line)
			require.Less(t, at[int](line, "status"), 500)
			if strings.HasPrefix(line, `{"extID":"the last of all","status":200`) {
				break
			}
		}
		require.NoError(t, s.WaitIdle(t.Context()))
		control(t, s, "GET /requests", "")
		control(t, s, "GET /state", "")
	})
}

// FuzzControl adds any JSON as a script and as a fault. What is taken must
// survive being stored.
func FuzzControl(f *testing.F) {
	f.Add(`{"match":"a","deltas":["x","y"],"holdAfter":1,"blocks":` + metricsJSON + `}`)
	f.Add(`{"action":"fail","command":"AIPing","status":429,"retryAfter":"1.5s"}`)
	f.Fuzz(func(t *testing.T, data string) {
		roundTrip[mockserver.Script](t, data)
		roundTrip[mockserver.Fault](t, data)
	})
}

func roundTrip[T interface{ Validate() error }](t *testing.T, data string) {
	var first, second T
	if json.Unmarshal([]byte(data), &first) != nil || first.Validate() != nil {
		return
	}
	stored := ok(json.Marshal(first))
	require.NoError(t, json.Unmarshal(stored, &second))
	require.Equal(t, string(stored), string(ok(json.Marshal(second))))
}

// FuzzSearchText holds the SDK's query encoding and the mock's decoding to each other.
func FuzzSearchText(f *testing.F) {
	f.Add("a/b?c&d=#e+ %\n[0]你好")
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ToValidUTF8(text[:min(len(text), 300)], "?")
		s := mockserver.Start(t, mockserver.Options{InMemory: true})
		c := connect(t, s, mockserver.REST, manager)
		ok(c.Prompts.Add(t.Context(), aichat.AddTemplateParams{Name: "T", Body: "." + text}))
		page := ok(c.Prompts.List(t.Context(), aichat.Where(aichat.Eq("body", "."+text), aichat.NotIn("name", text+"!", ""))))
		require.Equal(t, 1, page.Count)
	})
}

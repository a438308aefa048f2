package mockserver_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat/mockserver"
)

func elapsed(do func()) time.Duration {
	start := time.Now()
	do()
	return time.Since(start)
}

func TestLatencyAppliesToOpenConnectionsButNotToControl(t *testing.T) {
	bubble(t, mockserver.Options{}, func(t *testing.T, s *mockserver.Server) {
		p := listen(t, s, mockserver.TCP, client)
		control(t, s, "POST /speed", `{"latency":"100ms"}`)
		assert.Equal(t, 201*time.Millisecond, elapsed(func() {
			p.send("AIPing", `{}`)
			time.Sleep(time.Millisecond)
			p.call("AIPing", `{}`)
			<-p.frames
		}), "requests travel at the same time")
		assert.Equal(t, 200*time.Millisecond, elapsed(func() { restCall(t, s, client, "GET ai/ping", "") }))
		assert.Zero(t, elapsed(func() { control(t, s, "POST /speed", `{}`) }))
		assert.Zero(t, elapsed(func() { p.call("AIPing", `{}`) }))
	})
}

func TestBandwidthSpreadsALargeReplyAndACutLosesTheRest(t *testing.T) {
	bubble(t, mockserver.Options{Speed: mockserver.Speed{BytesPerSecond: 10_000}}, func(t *testing.T, s *mockserver.Server) {
		added := ok(s.AddConversation(mockserver.PastConversation{Runs: []mockserver.PastRun{{Question: "?", Content: strings.Repeat("x", 100_000)}}}))
		p, request := dialTCP(t, s, client), `{"runId":"`+added.RunIDs[0]+`"}`
		assert.InDelta(t, 10, elapsed(func() { p.call("AIChatGetRun", request) }).Seconds(), 0.1)
		assert.InDelta(t, 10, elapsed(func() { restCall(t, s, client, "GET ai/chat/run", request) }).Seconds(), 0.1)
		p.send("AIChatGetRun", request)
		time.Sleep(time.Second)
		s.Cut()
		assert.Equal(t, closed, p.summary())
	})
}

func TestRequestsPerSecond(t *testing.T) {
	for _, sideBySide := range []bool{false, true} {
		bubble(t, mockserver.Options{Speed: mockserver.Speed{RequestsPerSecond: 10, SideBySide: sideBySide}}, func(t *testing.T, s *mockserver.Server) {
			p, start := dialTCP(t, s, client), time.Now()
			for i := range 100 {
				p.write(fmt.Sprintf(`{"command":"AIPing","extID":"%03d","__token":"client-token"}`, i))
			}
			synctest.Wait()
			assert.Equal(t, mockserver.Tally{Arrived: 100}, s.Tally("AIPing"))
			assert.Equal(t, []int{100, 100}, []int{s.Stats().OfferedRequests, s.Stats().WaitingRequests})
			order := []string{at[string](<-p.frames, "extID")}
			first := time.Since(start)
			for range 99 {
				order = append(order, at[string](<-p.frames, "extID"))
			}
			assert.InDelta(t, 10, time.Since(start).Seconds(), 1)
			assert.Equal(t, sideBySide, first > 4*time.Second)
			assert.Equal(t, sideBySide, !slices.IsSorted(order))
		})
	}
}

func TestWaitingRequestsOutliveTheirClientButNotAReset(t *testing.T) {
	bubble(t, mockserver.Options{}, func(t *testing.T, s *mockserver.Server) {
		s.SetSpeed(mockserver.Speed{RequestsPerSecond: 0.1})
		p := dialTCP(t, s, client)
		p.send("AIChatCreateConversation", `{}`)
		p.conn.Close()
		synctest.Wait()
		assert.Equal(t, 20*time.Second, elapsed(func() { restCall(t, s, client, "GET ai/ping", "") }))
		assert.Len(t, s.Snapshot().Conversations, 1)

		p = dialTCP(t, s, client)
		p.send("AIChatCreateConversation", `{}`)
		assert.Empty(t, p.summary())
		s.Reset()
		assert.Equal(t, "200", p.summary())
		assert.Empty(t, s.Snapshot().Conversations)
	})
}

func TestASlowServerAnswersOnSockets(t *testing.T) {
	s := mockserver.Start(t, mockserver.Options{Speed: mockserver.Speed{Latency: time.Millisecond, BytesPerSecond: 1 << 20, RequestsPerSecond: 1000}})
	for _, transport := range transports {
		run := ask(t.Context(), connect(t, s, transport, client), "Show my open positions")
		stored, found := s.Run(run.ID)
		require.True(t, found)
		assert.Equal(t, stored.Content, run.Content)
	}
}

package mockserver_test

import (
	"context"
	"encoding/json"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/blocks"
	. "github.com/aichat/aichat/mockserver" //nolint:revive // the tables are of faults
)

var abc = Script{Deltas: []string{"a", "b", "c"}, Count: Always}

func TestFaultsOnEvents(t *testing.T) {
	const completed = "ai.run.completed"
	for want, faults := range map[string][]Fault{
		"queued started a b c completed": {
			{Action: Drop, Token: client2}, {Action: Drop, ConversationID: "other"}, {Action: Drop, Delta: 4}, {Action: Swap, Event: completed},
		},
		"queued started a c completed":               {{Action: Drop, Delta: 2}},
		"queued started a b completed":               {{Action: Drop, Delta: -1}},
		"queued started a b c":                       {{Action: Drop, Event: completed}},
		"queued b c completed":                       {{Action: Drop, Skip: 1, Count: 2}},
		"":                                           {{Action: Drop, Count: Always}},
		"queued started a a b c completed":           {{Action: Repeat, Event: "ai.run.delta"}},
		"queued started b a c completed":             {{Action: Swap, Delta: 1}},
		"queued started b c completed a":             {{Action: Delay, Delta: 1, Delay: time.Second}},
		"queued started a closed":                    {{Action: Cut, Delta: 2}},
		"queued started a b closed":                  {{Action: Cut, Delta: 2, After: true}},
		"queued started":                             {{Action: Silence, Delta: 1}},
		"queued started a":                           {{Action: Silence, Delta: 1, After: true}},
		"queued started a b quote quote c completed": {{Action: Noise, Delta: 3, Frames: 2}},
		"queued started b a a completed":             {{Action: Swap, Delta: 1}, {Action: Repeat, Delta: 1}, {Action: Drop, Delta: 3}},
	} {
		bubble(t, Options{}, func(t *testing.T, s *Server) {
			s.AddScript(abc)
			feeds := []*peer{listen(t, s, TCP, client), listen(t, s, WebSocket, client)}
			for _, f := range faults {
				s.AddFault(f)
			}
			assert.Equal(t, "abc", ask(t.Context(), connect(t, s, REST, client), "?").Content)
			time.Sleep(time.Second)
			for _, feed := range feeds {
				assert.Equal(t, want, feed.summary())
			}
		})
	}
}

func TestAFaultKeepsToItsTransport(t *testing.T) {
	bubble(t, Options{}, func(t *testing.T, s *Server) {
		s.AddScript(abc)
		fault := s.AddFault(Fault{Action: Drop, Delta: 1, Transport: WebSocket})
		c, onTCP := connect(t, s, REST, client), listen(t, s, TCP, client)
		ask(t.Context(), c, "?")
		onTCP.drain()
		assert.Zero(t, fault.Hits(), "no WebSocket is open")

		onSocket := listen(t, s, WebSocket, client)
		ask(t.Context(), c, "?")
		assert.Equal(t, "queued started a b c completed", onTCP.summary())
		assert.Equal(t, "queued started b c completed", onSocket.summary())
	})
}

func TestFaultsOnCommands(t *testing.T) {
	const send, events = "AIChatSendMessage", "queued started a b c completed"
	for _, c := range []struct {
		fault   Fault
		tcp     string
		rest    int // the status; 0 if the connection is closed, -1 if it hangs
		done    bool
		elapsed time.Duration
	}{
		{Fault{Action: Fail, Status: 429}, "429", 429, false, 0},
		{Fault{Action: Fail, Status: 504, After: true}, "504 " + events, 504, true, 0},
		{Fault{Action: LoseReply}, events, 0, true, 0},
		{Fault{Action: DelayReply}, events + " 200", 200, true, 0},
		{Fault{Action: DelayReply, Delay: time.Second}, events + " 200", 200, true, time.Second},
		{Fault{Action: Cut}, closed, 0, false, 0},
		{Fault{Action: Cut, After: true}, closed, 0, true, 0},
		{Fault{Action: Silence}, "", -1, false, time.Minute},
		{Fault{Action: Silence, After: true}, "", -1, true, time.Minute},
		{Fault{Action: Noise, Frames: 1}, "quote 200 " + events, 200, true, 0},
	} {
		bubble(t, Options{}, func(t *testing.T, s *Server) {
			s.AddScript(abc)
			p := dialTCP(t, s, client)
			first, second := p.create(), p.create()
			c.fault.Command, c.fault.Count = send, 2
			fault := s.AddFault(c.fault)

			p.send(send, question(first, "?"))
			time.Sleep(time.Second)
			assert.Equal(t, c.tcp, p.summary(), "%+v", c.fault)

			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			start := time.Now()
			got, _ := fetch(ctx, s, "POST", s.RESTURL+"/ai/chat/message", question(second, "?"), "Authorization", client)
			assert.Equal(t, max(c.rest, 0), got.status, "%+v", c.fault)
			assert.Equal(t, c.elapsed, time.Since(start))

			require.NoError(t, fault.Wait(t.Context()))
			done := map[bool]int{true: 2}[c.done]
			assert.Equal(t, Tally{Arrived: 2, Done: done}, s.Tally(send))
			assert.Equal(t, done, s.Stats().Runs)
			assert.Equal(t, max(c.rest, 0), s.Requests(send)[1].Status)
		})
	}
}

func TestAnErrorReplyIsAsChosen(t *testing.T) {
	s := Start(t, Options{})
	s.AddFault(Fault{Action: Fail, Status: 503, Code: "AI_DOWN", Message: "Later", RetryAfter: 1500 * time.Millisecond})
	got := restCall(t, s, client, "GET ai/ping", "")
	assert.Equal(t, 503, got.status)
	assert.Equal(t, "2", got.header.Get("Retry-After"))
	assert.JSONEq(t, `{"error":"AI_DOWN","message":"Later"}`, got.body)

	s.AddFault(Fault{Action: Fail, Status: 502, Body: "<h1>Bad gateway</h1>"})
	assert.Equal(t, "<h1>Bad gateway</h1>", restCall(t, s, client, "GET ai/ping", "").body)

	c := connect(t, s, TCP, client)
	hit, spared := ask(t.Context(), c, "?"), ask(t.Context(), c, "?")
	fault := s.AddFault(Fault{Action: Fail, Status: 404, ConversationID: hit.ConversationID, Count: Always})
	ok(c.Chat.GetRun(t.Context(), spared.ID))
	_, err := c.Chat.GetRun(t.Context(), hit.ID)
	require.ErrorIs(t, err, aichat.ErrNotFound, "a run's id selects its conversation")
	fault.Remove()
	ok(c.Chat.GetRun(t.Context(), hit.ID))
	assert.Equal(t, 1, fault.Hits())
}

func TestFaultsOnAWebSocket(t *testing.T) {
	bubble(t, Options{}, func(t *testing.T, s *Server) {
		s.AddFault(Fault{Action: RefuseWebSocket, Status: 403})
		_, status := upgrade(t, s)
		assert.Equal(t, 403, status)

		s.AddFault(Fault{Action: MuteWebSocket, Token: client})
		muted, next := listen(t, s, WebSocket, client), listen(t, s, WebSocket, client)
		ask(t.Context(), connect(t, s, REST, client), "?")
		muted.write("ping")
		assert.Equal(t, []string{"pong"}, muted.drain())
		assert.Contains(t, next.summary(), "completed")
	})
}

func TestCutStopAndRestart(t *testing.T) {
	for _, inMemory := range []bool{true, false} {
		s := Start(t, Options{InMemory: inMemory})
		first, second := dialTCP(t, s, client), dialTCP(t, s, client2)
		first.create()
		second.create()
		s.Cut(client)
		assert.Empty(t, <-first.frames)
		conv := second.create()

		hold := s.AddScript(Script{Deltas: []string{"a", "b"}, HoldAfter: new(1)})
		runID := at[string](second.call("AIChatSendMessage", question(conv, "?")), "data", "runId")
		require.NoError(t, hold.WaitHeld(t.Context()))
		s.Stop()
		for range second.frames { // until it is closed
		}
		_, err := fetch(t.Context(), s, "GET", s.RESTURL+"/ai/ping", "")
		require.ErrorContains(t, err, "refused")

		hold.Release()
		require.NoError(t, s.WaitIdle(t.Context()))
		require.NoError(t, s.Restart())
		assert.Equal(t, "ab", at[string](dialTCP(t, s, client2).call("AIChatGetRun", `{"runId":"`+runID+`"}`), "data", "content"))
		assert.Equal(t, 200, restCall(t, s, client, "GET ai/ping", "").status)
	}
}

func TestCloseEndsWhatIsStuck(t *testing.T) {
	bubble(t, Options{Limits: Limits{Slots: 1}}, func(t *testing.T, s *Server) {
		s.AddScript(Script{HoldAfter: new(1)})
		s.AddFault(Fault{Action: Delay, Delay: time.Hour})
		s.AddFault(Fault{Action: DelayReply, Command: "AIChatSendMessage", Skip: 1})
		s.AddFault(Fault{Action: Silence, Transport: REST})
		never := s.AddFault(Fault{Action: Cut, Command: "AIHealth"})
		p := dialTCP(t, s, client)
		for _, conv := range []string{p.create(), p.create()} {
			p.send("AIChatSendMessage", question(conv, "?"))
		}
		listen(t, s, WebSocket, client)
		ended := make(chan error, 2)
		go func() { ended <- never.Wait(context.Background()) }()
		go func() {
			_, err := fetch(context.Background(), s, "GET", s.RESTURL+"/ai/ping", "")
			ended <- err
		}()
		synctest.Wait()

		start := time.Now()
		require.NoError(t, s.Close())
		require.Error(t, <-ended)
		require.Error(t, <-ended)
		assert.Zero(t, time.Since(start))
		assert.Error(t, s.Restart())
	})
}

func TestAFaultThatCouldNeverTriggerIsRefused(t *testing.T) {
	for data, want := range map[string]string{
		`{}`:                                   `"action" is ""`,
		`{"action":"drop","detla":2}`:          `field "detla"`,
		`{"action":"drop","Delta":2}`:          `field "Delta"`,
		`{"action":"drop","event":"delta"}`:    `"event" is "delta", not one of ai.run.queued`,
		`{"action":"fail","command":"GetRun"}`: `"command" is "GetRun"`,
		`{"action":"drop","command":"AIPing"}`: `"command" does not go with "drop" on an event`,
		`{"action":"cut","transport":"ws"}`:    `"transport" does not go with "cut" on a command`,
		`{"action":"cut","transport":"udp"}`:   `"transport" is "udp"`,
		`{"action":"cut","status":500}`:        `"status" does not go with "cut"`,
		`{"action":"delay"}`:                   `"delay" needs a "delay"`,
		`{"action":"delay","delay":"soon"}`:    `field "delay": want a duration`,
		`{"action":"fail","status":42}`:        `"status" must be from 200 to 599`,
		`{"action":"drop","count":-2}`:         `"count" must be -1`,
	} {
		var f Fault
		err := json.Unmarshal([]byte(data), &f)
		if err == nil {
			err = f.Validate()
		}
		require.ErrorContains(t, err, want)
	}
	s := Start(t, Options{InMemory: true})
	assert.PanicsWithValue(t, `mockserver: script: "holdAfter" is 2, but there are only 1 deltas`, func() {
		s.AddScript(Script{Deltas: []string{"a"}, HoldAfter: new(2)})
	})
}

// testdata/stored.json is what users keep in their own projects. Add to it, but
// never change what is there.
func TestStoredScriptsAndFaultsOpenWhole(t *testing.T) {
	data := ok(os.ReadFile("testdata/stored.json"))
	var stored struct {
		Scripts []Script `json:"scripts"`
		Faults  []Fault  `json:"faults"`
	}
	require.NoError(t, json.Unmarshal(data, &stored))
	assert.JSONEq(t, string(data), string(ok(json.Marshal(stored))))

	assert.Equal(t, Script{
		Match: "balance", Token: client, ConversationID: "cnv_1", Count: Always, Tools: []string{"get_account_balance"},
		Deltas: []string{"You have ", "5200.45 USD"}, Content: "You have 5200.45 USD.", Blocks: ok(blocks.Decode([]byte(metricsJSON))), HoldAfter: new(0),
	}, stored.Scripts[0])
	assert.Equal(t, Fault{
		Action: Fail, Token: client, ConversationID: "cnv_1", Transport: REST, Command: "AIChatSendMessage", Skip: 1, Count: 2, After: true,
		Status: 429, Code: "RET_TOO_FREQUENT", Message: "Slow down", RetryAfter: 2 * time.Second,
	}, stored.Faults[0])
	s := Start(t, Options{InMemory: true})
	for _, script := range stored.Scripts {
		s.AddScript(script)
	}
	for _, fault := range stored.Faults {
		s.AddFault(fault)
	}
}

func TestDurationsAreStoredAsStrings(t *testing.T) {
	const stored = `{"action":"fail","after":true,"delay":"250ms","retryAfter":"2s"}`
	want := Fault{Action: Fail, After: true, Delay: 250 * time.Millisecond, RetryAfter: 2 * time.Second}
	assert.JSONEq(t, stored, string(ok(json.Marshal(want))))
	assert.JSONEq(t, `{"latency":"80ms"}`, string(ok(json.Marshal(Speed{Latency: 80 * time.Millisecond}))))

	var got Fault
	require.NoError(t, json.Unmarshal([]byte(stored), &got))
	assert.Equal(t, want, got)
	require.NoError(t, json.Unmarshal([]byte(`{"after":1,"delay":"","retryAfter":null}`), &got))
	assert.Equal(t, Fault{After: true}, got)
	assert.ErrorContains(t, json.Unmarshal([]byte(`{"delay":250}`), &got), `field "delay": want a duration`)
}

package mockserver_test

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver"
)

func TestRunsWaitForASlotAndCanBeCancelled(t *testing.T) {
	bubble(t, mockserver.Options{Limits: mockserver.Limits{Slots: 1, QueuedRuns: 2}}, func(t *testing.T, s *mockserver.Server) {
		s.AddScript(mockserver.Script{Deltas: []string{"a", "b"}, HoldAfter: new(1)})
		s.AddScript(abc)
		p := dialTCP(t, s, client)
		var refs []string
		for _, want := range []string{"queued started a", "queued", "queued"} {
			refs = append(refs, `{"runId":"`+at[string](p.call("AIChatSendMessage", question(p.create(), "?")), "data", "runId")+`"}`)
			assert.Equal(t, want, p.summary())
		}
		assert.Equal(t, 429, at[int](p.call("AIChatSendMessage", question(p.create(), "?")), "status"))
		assert.JSONEq(t, `{"status":"ok","activeRuns":1,"queuedRuns":2}`, restCall(t, s, client, "GET ai/health", "").body)

		cancel := func(ref string) string {
			return at[string](restCall(t, s, client, "POST ai/chat/run/cancel", ref).body, "state")
		}
		assert.Equal(t, "cancelled", cancel(refs[1]))
		assert.Equal(t, "cancelled", p.summary())
		assert.Equal(t, "cancelled", cancel(refs[0]))
		assert.ElementsMatch(t, strings.Fields("cancelled started a b c completed"), strings.Fields(p.summary()))
		assert.Equal(t, "completed", cancel(refs[2]))

		state := s.Snapshot()
		assert.Len(t, state.Messages, 4, "a cancelled run stores no answer")
		assert.Equal(t, []int64{1, 0, 1}, []int64{state.Runs[0].Usage.OutputTokens, state.Runs[1].Usage.InputTokens, state.Runs[2].Usage.OutputTokens})
	})
}

func TestScripts(t *testing.T) {
	onEachTransport(t, func(t *testing.T, s *mockserver.Server, transport mockserver.Transport) {
		ctx, c := t.Context(), connect(t, s, transport, client)
		s.AddScript(mockserver.Script{Token: client2, Content: "Not for this token"})
		greeting := s.AddScript(mockserver.Script{Match: "HELLO", Content: "Good day to you", Count: 2})
		s.AddScript(mockserver.Script{Match: "hello", Deltas: []string{"Sent"}, Content: "Stored"})
		s.AddScript(mockserver.Script{Match: "hello", Deltas: []string{"Half "}, ErrorCode: "AI_PROVIDER_ERROR"})

		assert.Contains(t, ask(ctx, c, "What is equity?").Content, "Equity is the balance")
		assert.Contains(t, ask(ctx, c, "What is a margin call?").Content, "**below 100%**")
		for _, want := range []string{"Good day to you", "Good day to you", "Stored"} {
			assert.Equal(t, want, ask(ctx, c, "Oh, Hello!").Content)
		}
		assert.Equal(t, 2, greeting.Hits())
		run, err := askIn(ctx, c, newConversation(ctx, c), "hello")
		assert.Equal(t, &aichat.RunError{RunID: run.ID, State: aichat.RunFailed, Code: "AI_PROVIDER_ERROR"}, err)
		assert.Empty(t, run.Content)
	})
}

func TestPace(t *testing.T) {
	bubble(t, mockserver.Options{Pace: time.Second}, func(t *testing.T, s *mockserver.Server) {
		s.AddScript(abc)
		start := time.Now()
		ask(t.Context(), connect(t, s, mockserver.TCP, client), "?")
		assert.Equal(t, 3*time.Second, time.Since(start))
	})
}

func TestDeletingAConversationCancelsItsRun(t *testing.T) {
	onEachTransport(t, func(t *testing.T, s *mockserver.Server, transport mockserver.Transport) {
		ctx, c := t.Context(), connect(t, s, transport, client)
		hold := s.AddScript(mockserver.Script{HoldAfter: new(0)})
		conv := newConversation(ctx, c)
		stream := ok(c.Chat.Ask(ctx, aichat.SendMessageParams{ConversationID: conv, Content: "?"}))
		require.NoError(t, hold.WaitHeld(ctx))
		require.NoError(t, c.Chat.DeleteConversation(ctx, conv))
		_, err := stream.Result(ctx)
		require.ErrorIs(t, err, aichat.ErrNotFound)
		assert.Zero(t, s.Stats().ActiveRuns)
		assert.Empty(t, s.Snapshot().Messages)
	})
}

func TestHistoryAndListsArePaged(t *testing.T) {
	s := mockserver.Start(t, mockserver.Options{})
	ctx, c := t.Context(), connect(t, s, mockserver.TCP, client)
	conv, second, third := newConversation(ctx, c), newConversation(ctx, c), newConversation(ctx, c)
	s.AddScript(mockserver.Script{Match: "2", ErrorCode: "X"})
	for i := range 5 {
		_, _ = askIn(ctx, c, conv, fmt.Sprint(i))
	}
	want := s.Snapshot().Messages
	require.Len(t, want, 9)
	slices.Reverse(want)
	for limit := 1; limit <= 10; limit++ {
		var got []aichat.Message
		for message, err := range c.Chat.AllMessages(ctx, aichat.GetConversationParams{ConversationID: conv, Limit: limit}) {
			got = append(got, ok(message, err))
		}
		assert.Equal(t, want, got, "by %d", limit)
	}

	ids := func(p aichat.ListConversationsParams) (ids []string) {
		for _, row := range ok(c.Chat.ListConversations(ctx, p)).Rows {
			ids = append(ids, row.ID)
		}
		return ids
	}
	assert.Equal(t, []string{conv, third, second}, ids(aichat.ListConversationsParams{}), "last changed first")
	assert.Equal(t, []string{third}, ids(aichat.ListConversationsParams{Offset: 1, Limit: 1}))
	ok(c.Chat.UpdateConversation(ctx, aichat.UpdateConversationParams{ConversationID: third, Archived: new(true)}))
	assert.Equal(t, []string{conv, second}, ids(aichat.ListConversationsParams{}))
	assert.Equal(t, []string{third}, ids(aichat.ListConversationsParams{Archived: new(true)}))
}

func TestAccountsAndTokens(t *testing.T) {
	bubble(t, mockserver.Options{}, func(t *testing.T, s *mockserver.Server) {
		ctx := t.Context()
		account := ok(s.AddAccount(mockserver.Account{Currency: "GBP"}))
		assert.Equal(t, mockserver.Account{Token: "token-200001", Login: 200001, Name: "Trader 200001", Currency: "GBP"}, account)
		first := connect(t, s, mockserver.TCP, account.Token)
		run := ask(ctx, first, "What is my balance?")
		assert.Regexp(t, `^Account 200001 has a balance of [\d.]+ GBP`, run.Content)
		assert.Contains(t, ask(ctx, connect(t, s, mockserver.TCP, manager), "List the accounts").Content, "121 trading accounts")

		ok(s.AddAccount(mockserver.Account{Token: "rotated", Login: account.Login}))
		feed := listen(t, s, mockserver.WebSocket, account.Token)
		s.RevokeToken(account.Token)
		_, err := first.Chat.GetRun(ctx, run.ID)
		require.ErrorIs(t, err, aichat.ErrUnauthorized)
		ok(askIn(ctx, connect(t, s, mockserver.TCP, "rotated"), run.ConversationID, "Again"))
		assert.Empty(t, feed.drain())

		for want, bad := range map[string]mockserver.Account{
			"someone else's": {Token: client}, "not USD, EUR or GBP": {Currency: "XYZ"},
			"exists": {Login: mockserver.ClientLogin, Currency: "EUR"}, "positive": {Login: -1},
		} {
			_, err := s.AddAccount(bad)
			require.ErrorContains(t, err, want)
		}
	})
}

func TestTheLogIsBoundedAndHasNoToken(t *testing.T) {
	s := mockserver.Start(t, mockserver.Options{Now: fixedClock, Limits: mockserver.Limits{LogEntries: 3}})
	p := dialTCP(t, s, client)
	for _, title := range []string{"first", "second", "my " + client, strings.Repeat("x", 5000)} {
		p.call("AIChatCreateConversation", `{"title":"`+title+`"}`)
	}
	request := mockserver.Request{
		Time: fixedClock().UTC(), Transport: mockserver.TCP, Command: "AIChatCreateConversation", Login: mockserver.ClientLogin, Status: 200, Done: true,
	}
	want := []mockserver.Request{request, request, request}
	want[0].Data, want[2].Status, want[2].Done = []byte(`{"title":"second"}`), 400, false
	assert.Equal(t, want, s.Requests())
	assert.Equal(t, mockserver.Tally{Arrived: 4, Done: 3}, s.Tally(request.Command))
}

func TestTheOldestHistoryIsForgottenButNoRunInProgress(t *testing.T) {
	s := mockserver.Start(t, mockserver.Options{Limits: mockserver.Limits{HistoryBytes: 20 << 10}})
	ctx, c := t.Context(), connect(t, s, mockserver.TCP, client)
	hold := s.AddScript(mockserver.Script{HoldAfter: new(0)})
	held := ok(c.Chat.Ask(ctx, aichat.SendMessageParams{ConversationID: newConversation(ctx, c), Content: "?"}))
	old, long := ask(ctx, c, "?"), newConversation(ctx, c)
	for range 100 {
		ok(askIn(ctx, c, long, "?"))
	}
	_, err := c.Chat.GetRun(ctx, old.ID)
	require.ErrorIs(t, err, aichat.ErrNotFound)
	assert.InDelta(t, 40, len(ok(c.Chat.GetConversation(ctx, aichat.GetConversationParams{ConversationID: long, Limit: 200})).Messages), 15)

	_, err = c.Raw(ctx, "AIChatSendMessage", []byte(question(long, strings.Repeat("x", 30<<10))))
	require.ErrorContains(t, err, "over the limit of 20480 bytes")
	assert.NotEmpty(t, ok(c.Chat.GetConversation(ctx, aichat.GetConversationParams{ConversationID: long})).Messages, "a refusal costs no history")
	hold.Release()
	assert.NotEmpty(t, ok(held.Result(ctx)).Content)
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestMemoryIsBoundedWhenLeftRunning(t *testing.T) {
	s := mockserver.Start(t, mockserver.Options{InMemory: true, Limits: mockserver.Limits{HistoryBytes: 256 << 10, LogEntries: 100}})
	ctx := t.Context()
	work := func(rounds int) int64 {
		for range rounds {
			c := connectUntilClosed(t, s, mockserver.TCP, client)
			for i := range 10 {
				s.AddScript(mockserver.Script{Content: "An answer of its own"})
				s.AddFault(mockserver.Fault{Action: mockserver.Repeat})
				run := ask(ctx, c, fmt.Sprint("Question ", i))
				ok(c.Chat.AddFeedback(ctx, aichat.AddFeedbackParams{MessageID: run.AnswerMessageID, Rating: aichat.RatingUp}))
				s.FillQueue(1)
			}
			c.Close()
		}
		return liveHeap()
	}
	// Keeping as little as an id for each of 3,000 more conversations would show.
	before := work(100)
	assert.Less(t, work(300)-before, int64(100<<10))
}

func TestASlowReaderHoldsNobodyUp(t *testing.T) {
	bubble(t, mockserver.Options{Pace: time.Millisecond, Limits: mockserver.Limits{BacklogBytes: 64 << 10}}, func(t *testing.T, s *mockserver.Server) {
		deaf := ok(s.Dial(t.Context(), "tcp", strings.TrimPrefix(s.TCPURL, "tcp://")))
		defer deaf.Close()
		const ping = `{"command":"AIPing","extID":"a","__token":"client-token"}` + "\r\n"
		ok(io.WriteString(deaf, ping))
		synctest.Wait()

		s.AddScript(mockserver.Script{Deltas: slices.Repeat([]string{"x"}, 5000)})
		assert.Len(t, ask(t.Context(), connect(t, s, mockserver.REST, client), "?").Content, 5000)
		assert.Greater(t, s.Stats().DroppedEvents, 2000)

		ok(io.WriteString(deaf, ping+ping))
		synctest.Wait()
		assert.Equal(t, 1, s.Tally("AIPing").Arrived, "its requests wait")
		go func() { _, _ = io.Copy(io.Discard, deaf) }()
		synctest.Wait()
		assert.Equal(t, 3, s.Tally("AIPing").Arrived)

		s.Reset()
		assert.Zero(t, s.Stats().DroppedEvents, "the next test starts from none")
	})
}

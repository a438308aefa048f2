package mockserver_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver"
)

const (
	customer  = mockserver.CustomerToken
	oneAnswer = "queued started a completed"
)

// answerFor runs a question of a token's owner, with the answer "a".
func answerFor(t *testing.T, s *mockserver.Server, token string) {
	s.AddScript(mockserver.Script{Deltas: []string{"a"}})
	conv := at[string](restCall(t, s, token, "POST ai/chat/conversation", `{}`).body, "conversationId")
	require.Equal(t, 200, restCall(t, s, token, "POST ai/chat/message", question(conv, "?")).status)
	synctest.Wait()
}

func TestARotatedTokenHearsNothingUntilTheNewOneIsPresented(t *testing.T) {
	bubble(t, mockserver.Options{}, func(t *testing.T, s *mockserver.Server) {
		overTCP, socket := listen(t, s, mockserver.TCP, client), listen(t, s, mockserver.WebSocket, client)
		control(t, s, "POST /rotate", `{"token":"client-token","newToken":"new"}`)
		answerFor(t, s, "new")
		assert.Empty(t, append(overTCP.drain(), socket.drain()...))
		assert.Equal(t, 401, at[int](overTCP.call("AIPing", `{}`), "status"))

		overTCP.token = "new"
		overTCP.call("AIPing", `{}`)
		socket.write(`{"authorization":"new"}`)
		socket.write(`{"event":"account.switch"}`)
		socket.drain()
		answerFor(t, s, "new")
		assert.Equal(t, []string{oneAnswer, oneAnswer}, []string{overTCP.summary(), socket.summary()})
		require.Error(t, s.RotateToken(client, "newer"))
		assert.ErrorContains(t, s.RotateToken("new", manager), "someone else's")
	})
}

func TestOneConnectionCarriesManyUsers(t *testing.T) {
	bubble(t, mockserver.Options{}, func(t *testing.T, s *mockserver.Server) {
		p := listen(t, s, mockserver.TCP, client)
		p.token = client2
		p.call("AIPing", `{}`)
		heard := func(token string) string {
			answerFor(t, s, token)
			return p.summary()
		}
		assert.Equal(t, []string{oneAnswer, oneAnswer, ""}, []string{heard(client), heard(client2), heard(manager)})
		control(t, s, "POST /dialect", `{"firstIdentityOnly":true}`)
		assert.Equal(t, []string{oneAnswer, ""}, []string{heard(client), heard(client2)})
	})
}

func TestDialectsOfConversationIDAndWrongSession(t *testing.T) {
	bubble(t, mockserver.Options{}, func(t *testing.T, s *mockserver.Server) {
		assert.Equal(t, 403, restCall(t, s, client, "GET ai/manager/models", "").status)
		s.SetDialect(mockserver.Dialect{DeltaConversationID: true, WrongSession401: true})
		assert.Equal(t, 401, restCall(t, s, client, "GET ai/manager/models", "").status)
		p := listen(t, s, mockserver.TCP, client)
		answerFor(t, s, client)
		var has []bool
		for _, event := range p.drain() {
			has = append(has, at[string](event, "data", "conversationId") != "")
		}
		assert.Equal(t, []bool{false, false, true, false}, has)
	})
}

func TestACustomerNamesAnAccountInEachRequest(t *testing.T) {
	bubble(t, mockserver.Options{}, func(t *testing.T, s *mockserver.Server) {
		for _, c := range []struct{ token, line, body, want string }{
			{customer, "GET ai/ping", "", "400 INVALID_LOGIN"},
			{customer, "GET ai/ping?login=x", "", "400 INVALID_LOGIN"},
			{customer, "GET ai/ping?login=100003", "", "403 PERMISSION_DENIED"},
			{customer, "GET ai/ping?login=100001", "", "200 "},
			{customer, "POST ai/chat/conversation?login=100002", `{"title":"login"}`, "200 "},
			{customer, "POST ai/chat/conversation", `{"login":100001}`, "200 "},
			{client, "GET ai/ping?login=100001", "", "200 "},
			{manager, "GET ai/manager/runs?limit=1&offset=0&login=5", "", "200 "},
		} {
			got := restCall(t, s, c.token, c.line, c.body)
			assert.Equal(t, c.want, fmt.Sprint(got.status, " ", at[string](got.body, "error")), c.line)
		}
		stored := s.Snapshot().Conversations
		assert.Equal(t, []int64{100002, 100001}, []int64{stored[0].Login, stored[1].Login})

		control(t, s, "POST /customers", `{"token":"c","logins":[100002]}`)
		p := dialTCP(t, s, "c")
		assert.Equal(t, "INVALID_LOGIN", at[string](p.call("AIPing", `{}`), "data", "error"))
		assert.Equal(t, 200, at[int](p.call("AIPing", `{"login": 100002}`), "status"))
		answerFor(t, s, client2)
		assert.Equal(t, oneAnswer, p.summary())
	})
}

func TestTheFormsOfAccountSwitch(t *testing.T) {
	bubble(t, mockserver.Options{}, func(t *testing.T, s *mockserver.Server) {
		for _, form := range []string{`"active_login":100002`, `"login":100002`, `"data":{"active_login":100002}`} {
			p := dialWebSocket(t, s, `{"authorization":"customer-token"}`, `{"event":"account.switch","login":100001}`, `{"event":"account.switch",`+form+`}`)
			assert.Len(t, p.drain(), 1)
			answerFor(t, s, client)
			answerFor(t, s, client2)
			assert.Equal(t, oneAnswer, p.summary(), form)
		}
		for _, c := range [][3]string{{customer, ``, "INVALID_LOGIN"}, {customer, `,"login":5`, "PERMISSION_DENIED"}, {client, `,"login":100002`, "PERMISSION_DENIED"}} {
			p := dialWebSocket(t, s, `{"authorization":"`+c[0]+`"}`, `{"event":"account.switch"`+c[1]+`}`)
			assert.Equal(t, []string{`{"event":"account.switch","success":false,"error":"` + c[2] + `"}`}, p.drain()[1:])
		}
	})
}

func TestWebSocketControlFrames(t *testing.T) {
	bubble(t, mockserver.Options{Dialect: mockserver.Dialect{NoTextPong: true}}, func(t *testing.T, s *mockserver.Server) {
		p := dialWebSocket(t, s, "ping")
		assert.Empty(t, p.drain())
		control(t, s, "POST /websockets/ping", "")
		control(t, s, "POST /websockets/close", `{"code":1001}`)
		assert.Equal(t, closed, p.summary())
		assert.Equal(t, []int{1, 1}, []int{s.Stats().Pongs, s.Stats().CloseFrames})

		socket, _ := upgrade(t, s)
		defer socket.Close()
		var pong string
		socket.SetPongHandler(func(data string) error { pong = data; return nil })
		require.NoError(t, socket.WriteControl(websocket.PingMessage, []byte("x"), time.Time{}))
		require.NoError(t, socket.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(1000, ""), time.Time{}))
		_, _, err := socket.ReadMessage()
		assert.True(t, websocket.IsCloseError(err, 1000), err)
		assert.Equal(t, "x", pong)
	})
}

func TestPastConversations(t *testing.T) {
	bubble(t, mockserver.Options{Now: fixedClock}, func(t *testing.T, s *mockserver.Server) {
		filled := ok(s.FillHistory(client, 3, 4))
		old := at[string](control(t, s, "POST /conversations", `{"title":"Old","runs":[
			{"question":"A?","content":"B","blocks":`+metricsJSON+`,"at":86400},{"question":"C?","errorCode":"AI_DOWN","at":86460}]}`), "conversationId")
		assert.Empty(t, s.Requests())
		assert.Equal(t, "1970-01-02", s.Snapshot().Usage[1].Day)

		c := s.Client(t, client)
		var ids []string
		for _, conv := range ok(c.Chat.ListConversations(t.Context(), aichat.ListConversationsParams{})).Rows {
			ids = append(ids, conv.ID)
		}
		assert.Equal(t, []string{filled[2].ID, filled[1].ID, filled[0].ID, old}, ids)
		messages := ok(c.Chat.GetConversation(t.Context(), aichat.GetConversationParams{ConversationID: old})).Messages
		require.Len(t, messages, 3)
		assert.Equal(t, "B", messages[1].Content)
		assert.Len(t, messages[1].Metadata.Blocks, 1)
		assert.Contains(t, ok(c.Chat.GetRun(t.Context(), filled[0].RunIDs[0])).Content, "has a balance of")
		assert.NotEmpty(t, ok(askIn(t.Context(), c, old, "And now?")).Content)

		before := s.Snapshot()
		for body, cause := range map[string]string{
			`{"token":"nobody"}`: "unknown", `{"runs":[{}]}`: `run 1: field "question"`,
			`{"runs":[{"question":"?"},{"question":"?","at":5}]}`: `run 2: "at"`,
		} {
			assert.Contains(t, at[string](tryControl(t, s, "POST /conversations", body).body, "message"), cause)
		}
		assert.Equal(t, before, s.Snapshot())
	})
}

func TestAResetLeavesNothingForTheNextTest(t *testing.T) {
	onEachTransport(t, func(t *testing.T, s *mockserver.Server, transport mockserver.Transport) {
		c := connect(t, s, transport, client)
		s.AddScript(mockserver.Script{Deltas: []string{"old ", "text"}, HoldAfter: new(1)})
		stream := ok(c.Chat.Ask(t.Context(), aichat.SendMessageParams{ConversationID: newConversation(t.Context(), c), Content: "?"}))
		defer stream.Close()
		s.AddFault(mockserver.Fault{Action: mockserver.DelayReply, Command: "AIChatCreateConversation", Delay: time.Hour})
		time.AfterFunc(time.Second, s.Reset)
		assert.Equal(t, time.Second, elapsed(func() { newConversation(t.Context(), c) }))

		assert.NotEqual(t, stream.RunID(), ask(t.Context(), c, "What is a swap?").ID)
		_, err := stream.Result(t.Context())
		assert.ErrorIs(t, err, aichat.ErrNotFound)
	})
}

package mockserver_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/rest"
)

// These tests read the wire as text, for the client and the mock share types
// and so could agree on a mistake.

var opaqueID = regexp.MustCompile(`([a-z]{3}[_-])[0-9a-f]{16}`)

// assertWire compares JSON, with each id cut to its prefix and NOW for the time.
func assertWire(t *testing.T, want, got string) {
	t.Helper()
	assert.JSONEq(t, strings.ReplaceAll(want, "NOW", "1789080000"), opaqueID.ReplaceAllString(got, "$1"))
}

const metricsJSON = `[{"type":"metrics","schema":1,"items":[{"key":"balance","format":"money","value":5200.45}]}]`

func TestAQuestionOnTheWire(t *testing.T) {
	bubble(t, mockserver.Options{Now: fixedClock}, func(t *testing.T, s *mockserver.Server) {
		script := s.AddScript(mockserver.Script{
			Tools: []string{"get_account_balance"}, Deltas: []string{"你好", " \"w\"\r\n"}, Blocks: ok(blocks.Decode([]byte(metricsJSON))), HoldAfter: new(1),
		})
		p := dialTCP(t, s, client)
		created := p.call("AIChatCreateConversation", `{"title":"T"}`)
		const conversation = `{"conversationId":"cnv_","title":"T","agentId":"agt_client","archived":false,"createdAt":NOW,"updatedAt":NOW}`
		assertWire(t, `{"extID":"8f2a1c","status":200,"data":`+conversation+`}`, created)
		conv := at[string](created, "data", "conversationId")

		sent := `{"conversationId":"` + conv + `","content":"Why?","requestId":"b1f0"}`
		receipt := p.call("AIChatSendMessage", sent)
		assertWire(t, `{"extID":"8f2a1c","status":200,"data":{"runId":"run_","messageId":"msg_","state":"queued","idempotent":false}}`, receipt)
		events := p.drain()
		assertWire(t, `{"extID":"8f2a1c","status":200,"data":{"runId":"run_","messageId":"msg_","state":"running","idempotent":true}}`,
			p.call("AIChatSendMessage", sent))
		assertWire(t, `{"extID":"8f2a1c","status":409,"data":{"error":"AI_CONVERSATION_BUSY","message":"This conversation already has a running request"}}`,
			p.call("AIChatSendMessage", question(conv, "And?")))

		const asked = `{"messageId":"msg_","conversationId":"cnv_","role":"user","content":"Why?","runId":"run_","createdAt":NOW,"metadata":{"blocks":[]}}`
		history := "GET ai/chat/conversation?limit=5&conversationId=" + conv
		assertWire(t, `{"conversation":`+conversation+`,"messages":[`+asked+`],"hasMore":false,"activeRun":{
			"runId":"run_","conversationId":"cnv_","state":"running","content":"","blocks":[],"answerMessageId":"","errorCode":"",
			"usage":{"inputTokens":0,"outputTokens":0,"cost":0},"createdAt":NOW,"finishedAt":0}}`, restCall(t, s, client, history, "").body)

		script.Release()
		events = append(events, p.drain()...)
		want := [][2]string{
			{"queued", ""}, {"started", ""},
			{"tool.started", `,"tool":"get_account_balance"`}, {"tool.completed", `,"tool":"get_account_balance"`},
			{"delta", `,"delta":"你好"`}, {"delta", `,"delta":" \"w\"\r\n"`},
			{"blocks", `,"blocks":` + metricsJSON}, {"completed", `,"preview":"你好 \"","messageId":"msg_"`},
		}
		require.Len(t, events, len(want))
		for i, e := range want {
			assertWire(t, fmt.Sprintf(`{"event":"module:event","type":"ai.run.%s","event_id":"evt--%d","schema_version":1,"created_at":NOW,
				"data":{"runId":"run_","conversationId":"cnv_","sequence":%[2]d%s}}`, e[0], i+1, e[1]), events[i])
		}

		assertWire(t, `{"extID":"8f2a1c","status":200,"data":{"runId":"run_","conversationId":"cnv_","state":"completed","content":"你好 \"w\"\r\n",
			"blocks":`+metricsJSON+`,"answerMessageId":"msg_","errorCode":"","usage":{"inputTokens":201,"outputTokens":3,"cost":0.00003195},
			"createdAt":NOW,"finishedAt":NOW}}`, p.call("AIChatGetRun", `{"runId":"`+at[string](receipt, "data", "runId")+`"}`))
		assertWire(t, `{"conversation":`+conversation+`,"hasMore":false,"activeRun":null,"messages":[`+asked+`,{"messageId":"msg_","conversationId":"cnv_",
			"role":"assistant","content":"你好 \"w\"\r\n","runId":"run_","createdAt":NOW,"metadata":{"blocks":`+metricsJSON+`}}]}`,
			restCall(t, s, client, history, "").body)
		assertWire(t, `{"data":"OK"}`, restCall(t, s, client, "DELETE ai/chat/conversation?conversationId="+conv, "").body)
	})
}

func TestRecordsOnTheWire(t *testing.T) {
	s := mockserver.Start(t, mockserver.Options{Now: fixedClock})
	s.FillQueue(1)
	s.AddScript(mockserver.Script{Content: "Fine", Tools: []string{"get_symbol"}})
	c := connect(t, s, mockserver.TCP, client)
	run := ask(t.Context(), c, "Why?")
	const page = "?limit=1&offset=0"
	const summary = `"runId":"run_","conversationId":"cnv_","login":100001,"agentId":"agt_client","modelId":"mock-small","state":"completed",
		"errorCode":"","usage":{"inputTokens":201,"outputTokens":1,"cost":0.00003075},"createdAt":NOW,"finishedAt":NOW`
	assertWire(t, `{"feedbackId":"fbk_"}`, restCall(t, s, client, "POST ai/feedback", `{"messageId":"`+run.AnswerMessageID+`","rating":-1}`).body)

	for path, want := range map[string]string{
		"ping":                        `{"time":NOW}`,
		"health":                      `{"status":"ok","activeRuns":0,"queuedRuns":0}`,
		"manager/knowledge/status":    `{"state":"ready","documents":7,"chunks":16,"loadedAt":NOW}`,
		"manager/run?runId=" + run.ID: `{` + summary + `,"content":"Fine","blocks":[],"answerMessageId":"msg_","toolCalls":[{"tool":"get_symbol","rows":0,"createdAt":NOW}]}`,
		"manager/notifications" + page + "&where[0][0]=state&where[0][1]==&where[0][2]=sent": `{"rows":[],"count":0}`,
	} {
		assertWire(t, want, restCall(t, s, manager, "GET ai/"+path, "").body)
	}
	for path, firstRow := range map[string]string{
		"agents":                      `{"agentId":"agt_client","name":"Trading assistant","description":"Answers a trader's questions about their own account"}`,
		"manager/runs" + page:         `{` + summary + `}`,
		"manager/feedback" + page:     `{"feedbackId":"fbk_","messageId":"msg_","runId":"run_","login":100001,"rating":-1,"comment":"","createdAt":NOW}`,
		"manager/models":              `{"modelId":"mock-small","provider":"mock","contextTokens":128000,"inputPrice":0.15,"outputPrice":0.6,"currency":"USD"}`,
		"manager/tools":               `{"name":"get_account_balance","description":"Balance, equity and margin of an account","audience":"client","available":true}`,
		"manager/knowledge/documents": `{"documentId":"doc_costs","title":"Spread, commission and swap","path":"docs/costs.md","chunks":3,"updatedAt":1790784000}`,
		"manager/workflow/events": `{"event":"trade.opened","description":"A position was opened",
			"variables":["login","name","currency","order","symbol","volume","price"]}`,
		"manager/usage" + page: `{"day":"2026-09-10","agentId":"agt_client","modelId":"mock-small","runs":1,"inputTokens":201,"outputTokens":1,
			"cost":0.00003075,"currency":"USD"}`,
		"manager/templates" + page: `{"templateId":"tpl_assistant","name":"Assistant","version":1,
			"body":"You help {{name}} with their trading. Give no investment advice."}`,
		"manager/agents" + page: `{"agentId":"agt_client","name":"Trading assistant","description":"Answers a trader's questions about their own account",
			"audience":"client","modelId":"mock-small","templateId":"tpl_assistant","enabled":true,
			"tools":["get_account_balance","get_open_trades","get_trades_history","get_account_info","get_symbol"]}`,
		"manager/workflow/bindings" + page: `{"bindingId":"bnd_withdrawal","event":"withdrawal.created","agentId":"agt_client","templateId":"tpl_withdrawal",
			"channel":"email","requiresApproval":true,"enabled":true}`,
		"manager/notifications" + page + "&where[0][0]=state&where[0][1]==&where[0][2]=pending": `{"notificationId":"ntf_","bindingId":"bnd_withdrawal",
			"event":"withdrawal.created","login":100001,"channel":"email","text":"We have your request to withdraw 50.00 USD from account 100001.",
			"state":"pending","reason":"","attempts":0,"reviewedBy":"","createdAt":NOW}`,
	} {
		rows := at[[]json.RawMessage](restCall(t, s, manager, "GET ai/"+path, "").body, "rows")
		require.NotEmpty(t, rows, path)
		assertWire(t, firstRow, string(rows[0]))
	}
}

func TestDialectsOnTheWire(t *testing.T) {
	for dialect, want := range map[mockserver.Dialect]string{
		{}:                    "1 2 3 4 5",
		{ZeroSequence: true}:  "0 1 2 3 4",
		{DeltaSequence: true}: "- - 1 2 -",
		{DeltaSequence: true, ZeroSequence: true, PartialContent: true}: "- - 0 1 -",
	} {
		bubble(t, mockserver.Options{Dialect: dialect}, func(t *testing.T, s *mockserver.Server) {
			script := s.AddScript(mockserver.Script{Deltas: []string{"a", "b"}, HoldAfter: new(1)})
			p := dialTCP(t, s, client)
			runID := at[string](p.call("AIChatSendMessage", question(p.create(), "?")), "data", "runId")
			events := p.drain()
			assert.Equal(t, map[bool]string{true: "a"}[dialect.PartialContent], at[string](p.call("AIChatGetRun", `{"runId":"`+runID+`"}`), "data", "content"))
			script.Release()
			var numbers []string
			for _, event := range append(events, p.drain()...) {
				numbers = append(numbers, strings.Replace(string(ok(json.Marshal(at[*int](event, "data", "sequence")))), "null", "-", 1))
			}
			assert.Equal(t, want, strings.Join(numbers, " "))
		})
	}

	s := mockserver.Start(t, mockserver.Options{Now: fixedClock, Dialect: mockserver.Dialect{ArrayRows: true, NumericFlags: true}})
	const structure = `"structure":["conversationId","title","agentId","archived","createdAt","updatedAt"]`
	assertWire(t, `{`+structure+`,"rows":[],"count":0}`, restCall(t, s, client, "GET ai/chat/conversations?limit=1&offset=0", "").body)
	restCall(t, s, client, "POST ai/chat/conversation", `{"title":"true"}`)
	assertWire(t, `{`+structure+`,"rows":[["cnv_","true","agt_client",0,NOW,NOW]],"count":1}`,
		restCall(t, s, client, "GET ai/chat/conversations?limit=1&offset=0&archived=0", "").body)
}

func TestTheWebSocketsOpening(t *testing.T) {
	const authorize = `{"authorization":"client-token"}`
	answer := func(t *testing.T, s *mockserver.Server) {
		s.AddScript(mockserver.Script{Deltas: []string{"a"}})
		ask(t.Context(), connect(t, s, mockserver.REST, client), "?")
	}
	bubble(t, mockserver.Options{}, func(t *testing.T, s *mockserver.Server) {
		assert.Equal(t, []string{`{"event":"authorization","success":false,"error":"INVALID_TOKEN"}`, closed},
			dialWebSocket(t, s, `{"authorization":"nobody"}`).drain())
		p := dialWebSocket(t, s, "not JSON", authorize, "ping")
		assert.Equal(t, []string{`{"event":"authorization","success":true}`, "pong"}, p.drain())
		answer(t, s)
		assert.Empty(t, p.drain(), "before account.switch")
		p.write(`{"event":"account.switch","active_login":100001}`)
		assert.Empty(t, p.drain())
		answer(t, s)
		assert.Equal(t, "queued started a completed", p.summary())
	})
	bubble(t, mockserver.Options{Dialect: mockserver.Dialect{SilentWebSocket: true}}, func(t *testing.T, s *mockserver.Server) {
		stranger, p := dialWebSocket(t, s, `{"authorization":"nobody"}`), dialWebSocket(t, s, authorize)
		assert.Empty(t, p.drain())
		answer(t, s)
		assert.Equal(t, "queued started a completed", p.summary())
		assert.Empty(t, stranger.drain())
	})
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	s := mockserver.Start(t, mockserver.Options{Limits: mockserver.Limits{RequestBytes: 8 << 10}})
	deep, huge := strings.Repeat("[", 33)+strings.Repeat("]", 33), strings.Repeat("x", 20<<10)
	const runs = "GET ai/manager/runs?limit=1&offset=0&"
	for _, c := range []struct{ line, body, want string }{
		{"GET ai/chat/run", "", `400 missing field "runId"`},
		{"GET ai/chat/run?runId=", "", `400 field "runId" is empty`},
		{"GET ai/chat/run?runId=run_1", "", `404 no run "run_1"`},
		{"GET ai/chat/run?runId=a&runId=b", "", `400 parameter "runId" is given more than once`},
		{"GET ai/chat/run?runId=%zz", "", `400 the query cannot be read`},
		{"GET ai/chat/run", `{"runId":"a"}`, `404 no run "a"`},
		{"GET ai/chat/run?runId=a", `{"runId":"b"}`, `404 no run "b"`},
		{"GET ai/chat/run?colour=red", `{"runId":"b"}`, `400 field "colour"`},
		{"DELETE ai/chat/conversation", `{"conversationId":"a"}`, `400 DELETE takes its parameters in the query`},
		{"POST ai/chat/run/cancel?runId=a", "", `400 POST takes its parameters in a JSON body`},
		{"GET ai/chat/conversations?limit=1", "", `400 missing field "offset"`},
		{"GET ai/chat/conversations?limit=ten&offset=0", "", `400 field "limit": a JSON string does not fit int`},
		{"GET ai/chat/conversations?limit=50001&offset=0", "", `400 "limit" must be from 1 to 50000`},
		{"GET ai/chat/conversations?limit=1&offset=0&archived=maybe", "", `400 field "archived": want true`},
		{runs + "where[1][0]=state", "", `400 parameter "where" has no index 0`},
		{runs + "where[0][0]=colour&where[0][1]==&where[0][2]=red", "", `400 where: the rows have no field "colour"`},
		{runs + "where" + strings.Repeat("[0]", 9) + "=1", "", `nests deeper than 8`},
		{"POST ai/chat/conversation", `{"title":`, `not valid JSON`},
		{"POST ai/chat/conversation", `[]`, `400 a JSON array does not fit`},
		{"POST ai/chat/conversation", `{"title":` + deep + `}`, `400 the JSON nests deeper than 32`},
		{"POST ai/chat/conversation", `{"title":"` + huge[:1025] + `"}`, `400 field "title" is over the limit of 1024 bytes`},
		{"POST ai/chat/conversation", `{"title":"` + huge + `"}`, `413 the request is over the limit of 8192 bytes`},
		{runs + "x=" + huge[:9000], "", `413 the request is over the limit of 8192 bytes`},
		{"POST ai/feedback", `{"messageId":"m","rating":5}`, `400 "rating" must be 1 or -1`},
		{"POST ai/manager/agent", `{"name":"A","audience":"client","modelId":"mock-small"}`, `400 missing field "enabled"`},
		{"PUT ai/manager/agent", `{"agentId":"agt_client","name":"B","modelId":"gone"}`, `400 "modelId": no model "gone"`},
		{"PUT ai/manager/agent", `{"agentId":"agt_client","tools":["rm"]}`, `400 "tools": "rm" is no tool`},
		{"PUT ai/manager/workflow/binding", `{"bindingId":"bnd_withdrawal","event":"rain"}`, `400 "event" is "rain"`},
		{"DELETE ai/manager/agent?agentId=agt_client", "", `409 binding bnd_withdrawal uses the agent`},
	} {
		before := s.Snapshot()
		got := restCall(t, s, manager, c.line, c.body)
		assert.Contains(t, fmt.Sprint(got.status, " ", at[string](got.body, "message")), c.want)
		assert.Equal(t, before, s.Snapshot(), c.line)
	}

	for line, status := range map[string]int{"GET ai/chat/nowhere": 404, "GET ": 404, "PATCH ai/chat/run": 405} {
		got := restCall(t, s, manager, line, "")
		assert.Equal(t, status, got.status)
		assert.False(t, json.Valid([]byte(got.body)), "it must not pass for the module's own error")
	}

	p := dialTCP(t, s, client)
	for frame, want := range map[string]string{
		`hello`:                                                  ` 400 a frame must be one JSON object`,
		`{"extID":"a","command":`:                                `a 400 a frame must be one JSON object`,
		`{"extID":"a"}`:                                          `a 400 missing field "command"`,
		`{"extID":"a","command":"AIPing"}`:                       `a 401 the token is missing`,
		`{"extID":"a","data":` + deep + `}`:                      `a 400 the JSON nests deeper than 32`,
		`{"extID":"a","data":"` + huge + `"}`:                    `a 413 the request is over the limit`,
		`{"data":"` + huge + `","extID":"z"}`:                    `z 413 the request is over the limit`,
		`{"extID":"a","command":"Buy","__token":"client-token"}`: `a 404 no command "Buy"`,
		"\r\n{\"extID\":\"a\",\n\"command\":\"AIPing\",\"__token\":\"client-token\"}": `a 200`,
	} {
		p.write(frame)
		got := <-p.frames
		assert.Contains(t, fmt.Sprint(at[string](got, "extID"), " ", at[int](got, "status"), " ", at[string](got, "data", "message")), want)
	}
}

func TestRoutesSchemeAndHooksMakeAnotherServer(t *testing.T) {
	routes := map[string]aichat.Route{
		"AIChatGetRun":             {Method: "GET", Path: "v2/runs/{runId}"},
		"AIChatSendMessage":        {Method: "POST", Path: "v2/chats/{conversationId}/messages"},
		"AIChatCreateConversation": {Method: "POST", Path: "v2/chats"},
	}
	bubble(t, mockserver.Options{Routes: routes, AuthScheme: "Bearer", Hooks: mockserver.Hooks{
		Request: func(r *mockserver.Request) { r.Data = bytes.Replace(r.Data, []byte(`"name"`), []byte(`"title"`), 1) },
		Reply: func(r mockserver.Request, reply *aichat.Reply) {
			if r.Command == "AIPing" && r.Done {
				reply.Status, reply.Data = 202, []byte(`{"result":`+string(reply.Data)+`}`)
			}
		},
		Event: func(frame json.RawMessage) []json.RawMessage {
			if at[string](string(frame), "type") != "ai.run.delta" {
				return nil
			}
			return []json.RawMessage{frame, bytes.Replace(frame, []byte(`"a"`), []byte(`"b"`), 1)}
		},
	}}, func(t *testing.T, s *mockserver.Server) {
		assert.Equal(t, 401, restCall(t, s, client, "GET ai/ping", "").status)
		assert.Equal(t, 404, restCall(t, s, "Bearer "+client, "GET ai/chat/run", "").status)
		pong := restCall(t, s, "Bearer "+client, "GET ai/ping", "")
		assert.Equal(t, 202, pong.status)
		assert.NotZero(t, at[int](pong.body, "result", "time"))

		c := aichat.New(ok(rest.New(s.RESTURL, rest.Options{Token: aichat.StaticToken(client), AuthScheme: "Bearer", Routes: routes, Dial: s.Dial})), aichat.Options{})
		defer c.Close()
		conv := ok(c.Chat.CreateConversation(t.Context(), aichat.CreateConversationParams{}, aichat.WithField("name", "Renamed")))
		assert.Equal(t, "Renamed", conv.Title)
		p := listen(t, s, mockserver.WebSocket, client)
		s.AddScript(mockserver.Script{Deltas: []string{"a"}})
		assert.Equal(t, "a", ok(askIn(t.Context(), c, conv.ID, "?")).Content)
		assert.Equal(t, "a b", p.summary())
	})

	for want, routes := range map[string]map[string]aichat.Route{
		`route of "AIPong"`:   {"AIPong": {Method: "GET", Path: "pong"}},
		"have the same route": {"AIPing": {Method: "GET", Path: "/ai/health"}},
	} {
		_, err := mockserver.New(mockserver.Options{Routes: routes})
		assert.ErrorContains(t, err, want)
	}
}

package profile_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/profile"
	"github.com/aichat/aichat/tcp"
)

// A fixedServer gives one reply, and keeps the last request and listener.
type fixedServer struct {
	reply    aichat.Reply
	request  aichat.Request
	listener aichat.Listener
}

func answering(data string) *fixedServer {
	return &fixedServer{reply: aichat.Reply{Status: 200, Data: []byte(data)}}
}

func (s *fixedServer) Do(_ context.Context, req *aichat.Request) (*aichat.Reply, error) {
	s.request = *req
	return &s.reply, nil
}

func (s *fixedServer) Listen(_ context.Context, l aichat.Listener) func() {
	s.listener = l
	return func() {}
}

func (*fixedServer) Close() error { return nil }

func sample(t testing.TB) *profile.Profile {
	t.Helper()
	p, err := profile.Load("testdata/v1.json")
	require.NoError(t, err)
	return p
}

func clientOf(t testing.TB, p *profile.Profile, server aichat.Transport) *aichat.Client {
	t.Helper()
	client := aichat.New(p.Wrap(server), aichat.Options{})
	t.Cleanup(func() { client.Close() })
	return client
}

const block = `[ {"type": "metrics", "state":"done", "items":[{"key":"id","value":5200.450}]} ]`

func TestRepliesComeInOurNames(t *testing.T) {
	for _, c := range []struct{ name, command, theirs, ours string }{
		{
			"a wrapper, with unknown fields inside and outside", "AIChatCreateConversation",
			`{"conversation":{"id":"cnv_1","agent_id":"a","created_time":5,"pinned":1.50},"trace":"t"}`,
			`{"conversationId":"cnv_1","agentId":"a","createdAt":5,"pinned":1.50,"trace":"t"}`,
		},
		{
			"fields outside the wrapper, a group and a word", "AIChatGetRun",
			`{"run":{"id":"run_1","status":"done","tokens":{"inputTokens":1,"cost":0.10}},"result":{"content":"Hi","blocks":` + block + `}}`,
			`{"runId":"run_1","state":"completed","usage":{"inputTokens":1,"cost":0.10},"content":"Hi","blocks":` + block + `}`,
		},
		{
			"the server's own field under one of our names", "AIChatGetRun",
			`{"run":{"id":"run_1","status":"thinking","content":"The question"},"state":"ok"}`,
			`{"runId":"run_1","state":"thinking","server:content":"The question","server:state":"ok"}`,
		},
		{
			"nested records, one of them at the top", "AIChatGetConversation",
			`{"id":"cnv_1","title":"T","hasMore":false,"activeRun":{"id":"run_2","status":"processing"},
			  "items":[{"id":"msg_1","role":"bot","text":"Hi","attachments":` + block + `,"metadata":{"model":"m"}}]}`,
			`{"conversation":{"conversationId":"cnv_1","title":"T"},"hasMore":false,"activeRun":{"runId":"run_2","state":"running"},
			  "messages":[{"messageId":"msg_1","role":"assistant","content":"Hi","metadata":{"model":"m","blocks":` + block + `}}]}`,
		},
		{
			"a list", "AIChatGetConversations",
			`{"items":[{"id":"cnv_1"},{"id":"cnv_2"}],"page":{"total":9007199254740993},"count":2}`,
			`{"rows":[{"conversationId":"cnv_1"},{"conversationId":"cnv_2"}],"count":9007199254740993,"server:count":2}`,
		},
		{
			"a table, with a record's own words", "MngGetAIRunsByFilter",
			`{"structure":["runId","status"],"items":[["run_1","DONE"],["run_2","processing"]],"total":2}`,
			`{"structure":["runId","state"],"rows":[["run_1","completed"],["run_2","running"]],"count":2}`,
		},
		{
			"a table with a row of the wrong length", "MngGetAIAgentsByFilter",
			`{"structure":["model"],"items":[[{"id":"m","size":1}],["a","b"]]}`,
			`{"structure":["model","modelId"],"rows":[[{"size":1},"m"],[]]}`,
		},
		{"a bare array", "MngGetAIModels", `[{"modelId":"m"}]`, `{"rows":[{"modelId":"m"}]}`},
		{"a write's table of one row", "MngAddAIAgent", `{"structure":["model"],"rows":[[{"id":"m"}]]}`, `{"structure":["modelId"],"rows":[["m"]]}`},
		{"a reply without its wrapper", "AIChatUpdateConversation", `{"data":"OK"}`, `{"data":"OK"}`},
		{"a command that we do not know", "AINew", `{"id":1}`, `{"id":1}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := clientOf(t, sample(t), answering(c.theirs)).Raw(t.Context(), c.command, nil)
			require.NoError(t, err)
			assert.JSONEq(t, c.ours, string(got))
			for _, exact := range []string{block, "1.50", "0.10", "9007199254740993"} {
				assert.Equal(t, strings.Contains(c.theirs, exact), strings.Contains(string(got), exact), exact)
			}
		})
	}
}

func TestRequestsLeaveInTheServersNames(t *testing.T) {
	for _, c := range []struct{ command, ours, theirs string }{
		{"AIChatCreateConversation", `{"title":"T","agentId":"a","extra":1.50}`, `{"title":"T","agent_id":"a","extra":1.50}`},
		{"AIChatCreateConversation", `{"agentId":"a","agent_id":"given with WithField"}`, `{"agent_id":"given with WithField"}`},
		{"AIChatDeleteConversation", `{"conversationId":"c"}`, `{"conversationId":"c"}`},
		{"AIChatCancelRun", `{"runId":"r"}`, `{"id":"r"}`},
		{"MngUpdateAIAgent", `{"modelId":"m","enabled":false}`, `{"model":{"id":"m"},"enable":false}`},
		{
			"MngGetAIRunsByFilter",
			`{"limit":1,"where":[["state","=","completed"],["errorCode","=","completed"]],"whereIn":[["state",["running","failed"]]],"orderBy":[["createdAt","desc"]]}`,
			`{"limit":1,"where":[["status","=","DONE"],["errorCode","=","completed"]],"whereIn":[["status",["processing","failed"]]],"order_by":[["created_time","desc"]]}`,
		},
	} {
		server := answering(`{}`)
		_, err := clientOf(t, sample(t), server).Raw(t.Context(), c.command, []byte(c.ours))
		require.NoError(t, err)
		assert.JSONEq(t, c.theirs, string(server.request.Data), c.command)
	}
}

func TestTheSampleOfVersion1(t *testing.T) {
	p := sample(t)
	assert.Equal(t, "Bearer", p.AuthScheme())
	assert.Equal(t, "never", p.GetBody())

	server := answering(`{"run":{"id":"run_1","status":"done","region":"eu"},"result":{"content":"Hi","blocks":[]}}`)
	client := clientOf(t, p, server)
	run, err := client.Chat.GetRun(t.Context(), "run_1")
	require.NoError(t, err)
	assert.Equal(t, "GET ai/v2/runs/{id}", server.request.Route.String())
	assert.Equal(t, []string{"run_1", "completed", "Hi"}, []string{run.ID, string(run.State), run.Content})
	assert.Contains(t, string(run.Raw), `"region":"eu"`)

	server.reply = aichat.Reply{Status: 409, Data: []byte(`{"error":"WRONG_STATE","message":"Too late"}`)}
	_, err = client.Notifications.Retry(t.Context(), "n")
	require.ErrorIs(t, err, aichat.ErrInvalidState)

	stored, err := os.ReadFile("testdata/v1.json")
	require.NoError(t, err)
	var config struct{ Profile *profile.Profile }
	require.NoError(t, json.Unmarshal(fmt.Appendf(nil, `{"Profile":%s}`, stored), &config))
	written, err := json.Marshal(config.Profile)
	require.NoError(t, err)
	assert.JSONEq(t, string(stored), string(written))
}

func TestWhatIsNotTheDescribedJSONIsLeftForTheClientToRefuse(t *testing.T) {
	deep := strings.Repeat("[", 1<<20)
	for _, data := range []string{``, `null`, `[]`, `"x"`, `{"run":5}`, `{"run":{"id":"r","status":"done"}`, `{"items":` + deep, deep} {
		client := clientOf(t, sample(t), answering(data))
		_, err := client.Chat.GetRun(t.Context(), "r")
		require.ErrorIs(t, err, aichat.ErrUnexpectedReply, "%.40s", data)
		_, err = client.Chat.ListConversations(t.Context(), aichat.ListConversationsParams{})
		require.ErrorIs(t, err, aichat.ErrUnexpectedReply, "%.40s", data)
	}
}

type toolNames struct {
	aichat.Listener
	heard []string
}

func (l *toolNames) Event(e *events.Envelope) {
	l.heard = append(l.heard, fmt.Sprintf("%s %d %s%s", e.RunID, e.Sequence, e.Tool, e.Delta))
}

func TestEventsComeInOurNames(t *testing.T) {
	p, err := profile.Parse([]byte(`{"version":1,"events":{"tool":"call.name","runId":"run_id","sequence":"seq"}}`))
	require.NoError(t, err)
	server, listener := answering(""), new(toolNames)
	p.Wrap(server).Listen(t.Context(), listener)
	for _, frame := range []string{
		`{"event":"module:event","type":"ai.run.tool.started","data":{"run_id":"run_1","seq":3,"tool":"other","call":{"name":"get_symbol"}}}`,
		`{"event":"module:event","type":"ai.run.delta","data":{"runId":"run_1","sequence":4,"delta":"Hi"}}`,
	} {
		e, ok := aichat.DecodeEvent([]byte(frame))
		require.True(t, ok)
		server.listener.Event(e)
	}
	assert.Equal(t, []string{"run_1 3 get_symbol", "run_1 4 Hi"}, listener.heard)
}

func TestNoProfileLeavesTheTransportAlone(t *testing.T) {
	var none *profile.Profile
	server := answering("")
	assert.Same(t, server, none.Wrap(server))
	assert.Empty(t, none.AuthScheme()+none.GetBody())
}

func TestAMistakeIsRefusedWithItsPlace(t *testing.T) {
	for text, want := range map[string]string{
		`"rutes":{}`:                                                `line 2: "rutes": no such key; want one of version, authScheme, getBody, routes,`,
		`"records":{"Run":{"feilds":{}}}`:                           `line 2: "records.Run.feilds": no such key; want one of wrapper, fields,`,
		`"records":{"run":{}}`:                                      `"records.run": no such record; want one of Agent,`,
		`"commands":{"GetRun":{}}`:                                  `"commands.GetRun": no such command; want one of AIChatCancelRun,`,
		"\"records\":{\"Run\":{\"reply\":{\n\"stat\":\"s\"}}}":      `line 3: "records.Run.reply.stat": no such field; want one of answerMessageId,`,
		`"records":{"Run":{"filter":{"state":"s"}}}`:                `no such field; there are none here`,
		`"records":{"Run":{"reply":{"state":5}}}`:                   `"records.Run.reply.state": want a string`,
		`"records":{"Run":{"reply":{"state":null}}}`:                `"records.Run.reply.state": the value is ""`,
		`"records":{"Run":{"reply":{"state":"a..b"}}}`:              `want a key, or up to 8 keys joined by dots`,
		`"records":{"Run":{"fields":{"runId":"$.id"}}}`:             `"records.Run.fields.runId": the value is "$.id"`,
		`"records":{"Run":{"fields":{"state":"x","content":"x"}}}`:  `line 2: "records.Run.fields.state": "content" and "state" cannot both be at "x"`,
		`"records":{"Agent":{"request":{"name":"description"}}}`:    `another field has taken the place of "description" in the request`,
		`"words":{"RunState":{"done":"completed"}}`:                 `"words.RunState.done": no such word; want one of queued,`,
		`"words":{"RunState":{"completed":"over","failed":"over"}}`: `"words.RunState.failed": "completed" and "failed" cannot both be "over"`,
		`"errors":{"BUSY":"X"}`:                                     `no such error code`,
		`"events":{"delta":"text"}`:                                 `"events.delta": no such field`,
		`"list":{"items":"rows"}`:                                   `"list.items": no such part of a list`,
		`"routes":{"AIPing":"ai/ping"}`:                             `want a method and a path`,
		`"routes":{"AIPing":"GET http://elsewhere/"}`:               `want a path below the base URL`,
		`"routes":{"AIChatGetRun":"GET runs/{id}"}`:                 `"{id}" is not a field of the request; its fields are [runId]`,
		`"authScheme":"Bearer x\r\nHost: y"`:                        `want one word, such as Bearer`,
		`"getBody":"yes"`:                                           `want "always" or "never"`,
		`"list":{},"list":{}`:                                       `line 2: not JSON: duplicate object member name`,
		`"list":{},`:                                                `line 2: not JSON`,
		`"list":"` + strings.Repeat("x", 1<<20) + `"`:               `over the limit of 1 MiB`,
	} {
		_, err := profile.Parse([]byte("{\"version\":1,\n" + text + "}"))
		require.ErrorContains(t, err, want)
	}
	for text, want := range map[string]string{
		`{"version":2,"new":{}}`: "version 2 needs a newer release", `{}`: `want "version": 1`, `[]`: "want a JSON object", ``: "not JSON",
	} {
		_, err := profile.Parse([]byte(text))
		assert.ErrorContains(t, err, want)
	}
}

func TestAFileSavedOnWindowsIsTheSame(t *testing.T) {
	stored, err := os.ReadFile("testdata/v1.json")
	require.NoError(t, err)
	text := strings.ReplaceAll(string(stored), "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	for _, saved := range []string{"\uFEFF" + text, utf16} {
		p, err := profile.Parse([]byte(saved))
		require.NoError(t, err)
		written, err := p.MarshalJSON()
		require.NoError(t, err)
		assert.JSONEq(t, string(stored), string(written))
	}
}

func TestAStreamOnASharedConnectionHasItsEventsInOurNames(t *testing.T) {
	p := sample(t)
	server := mockserver.Start(t, mockserver.Options{Profile: p})
	conn, err := tcp.Dial(t.Context(), server.TCPURL, tcp.Options{})
	require.NoError(t, err)
	defer conn.Close()
	chat := clientOf(t, p, conn.User(tcp.UserOptions{Token: aichat.StaticToken(mockserver.ClientToken)})).Chat
	conversation, err := chat.CreateConversation(t.Context(), aichat.CreateConversationParams{})
	require.NoError(t, err)
	stream, err := chat.Ask(t.Context(), aichat.SendMessageParams{ConversationID: conversation.ID, Content: "Show my open positions"})
	require.NoError(t, err)
	defer stream.Close()
	var all []events.Event
	for event, err := range stream.Events(t.Context()) {
		require.NoError(t, err)
		all = append(all, event)
	}
	assert.Contains(t, all, events.ToolStarted{Tool: "get_open_trades"})
	run, err := stream.Result(t.Context())
	require.NoError(t, err)
	assert.Len(t, run.Blocks, 1)
}

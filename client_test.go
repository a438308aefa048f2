package aichat_test

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/internal/wiretest"
)

// The JSON here is the module's own, from its page on the TCP API.
func TestTheModulesExamples(t *testing.T) {
	const accepted = `{"runId": "run_55b…", "messageId": "msg_1c7…", "state": "queued", "idempotent": false}`
	server := wiretest.Start(t, wiretest.AnsweringPings(func(r wiretest.Request) {
		if r.N == 1 {
			r.Reply(200, accepted)
		} else {
			r.Reply(409, `{"error": "AI_CONVERSATION_BUSY", "message": "This conversation already has a running request"}`)
		}
	}))
	client := dial(t, server, aichat.Options{})
	question := aichat.SendMessageParams{ConversationID: "cnv_8f3a…", Content: "Why was my position closed?", RequestID: "b1f0-…"}

	receipt, err := client.Chat.SendMessage(t.Context(), question)
	require.NoError(t, err)
	assert.Equal(t, &aichat.Receipt{RunID: "run_55b…", MessageID: "msg_1c7…", State: aichat.RunQueued, Raw: json.RawMessage(accepted)}, receipt)
	sent := server.Requests("AIChatSendMessage")[0]
	assert.JSONEq(t, `{"command": "AIChatSendMessage", "extID": "`+sent.ExtID+`", "__token": "token",
		"data": {"conversationId": "cnv_8f3a…", "content": "Why was my position closed?", "requestId": "b1f0-…"}}`, sent.Line)
	assert.Len(t, sent.ExtID, 12)
	assert.True(t, strings.HasSuffix(sent.Line, "}\r\n"))

	_, err = client.Chat.Ask(t.Context(), question)
	require.ErrorIs(t, err, aichat.ErrConversationBusy)
	assert.Equal(t, &aichat.Error{
		Command: "AIChatSendMessage", Status: 409, Code: "AI_CONVERSATION_BUSY",
		Message: "This conversation already has a running request", RequestID: "b1f0-…",
	}, err)

	event, ok := aichat.DecodeEvent([]byte(`{"event": "module:event", "type": "ai.run.delta", "event_id": "evt-…", "schema_version": 1,
		"created_at": 1789080000, "data": {"runId": "run_55b…", "conversationId": "cnv_8f3a…", "sequence": 7, "delta": "…text fragment…"}}`))
	require.True(t, ok)
	assert.Equal(t, &events.Envelope{
		Type: []byte("ai.run.delta"), ID: []byte("evt-…"), Schema: 1, RunID: []byte("run_55b…"), ConversationID: []byte("cnv_8f3a…"),
		Sequence: 7, HasSequence: true, Delta: []byte("…text fragment…"), HasDelta: true,
	}, event)
}

func TestErrorsMatchByStatusOrCode(t *testing.T) {
	all := []error{
		aichat.ErrConversationBusy, aichat.ErrInvalidState, aichat.ErrInvalidData, aichat.ErrUnauthorized, aichat.ErrForbidden, aichat.ErrNotFound,
		aichat.ErrRateLimited, aichat.ErrUnexpectedReply, aichat.ErrNotSent, aichat.ErrOutcomeUnknown,
	}
	for _, c := range []struct {
		status int
		data   string
		want   error
		text   string
	}{
		{409, `{"error":"AI_CONVERSATION_BUSY"}`, aichat.ErrConversationBusy, "already has a run"},
		{409, `{"error":"AI_INVALID_STATE","message":"rejected"}`, aichat.ErrInvalidState, "status 409: AI_INVALID_STATE: rejected"},
		{409, `{"error":"NEW_CODE"}`, nil, "NEW_CODE"},
		{400, `{"error":7,"message":"a\u001b[2J\nb"}`, aichat.ErrInvalidData, "a [2J b"},
		{401, `{"error":"PERMISSION_DENIED","message":"No"}`, aichat.ErrUnauthorized, "the token was refused: No"},
		{403, `{"error":"PERMISSION_DENIED"}`, aichat.ErrForbidden, "does not allow"},
		{404, `"no such run"`, aichat.ErrNotFound, "no such run"},
		{429, `null`, aichat.ErrRateLimited, "too many"},
		{504, `{"error":"SYNC_TIMEOUT"}`, aichat.ErrOutcomeUnknown, "outcome unknown"},
		{502, "<html>\n  <h1>Bad Gateway</h1>" + strings.Repeat("x", 5000), aichat.ErrOutcomeUnknown, "status 502: <html> <h1>Bad Gateway"},
		{0, `{}`, aichat.ErrUnexpectedReply, `"status"`},
		{200, `<html>`, aichat.ErrUnexpectedReply, "not valid JSON"},
	} {
		_, err := replying(c.status, c.data).Chat.GetRun(t.Context(), "run_1")
		require.ErrorContains(t, err, "aichat: AIChatGetRun: ")
		require.ErrorContains(t, err, c.text)
		assert.Less(t, len(err.Error()), 300)
		for _, sentinel := range all {
			assert.Equal(t, sentinel == c.want, errors.Is(err, sentinel), "%v is %v", err, sentinel) //nolint:errorlint // both are sentinels
		}
	}
}

func TestAMissingFieldIsNeverAZero(t *testing.T) {
	ctx := t.Context()
	run := func(c *aichat.Client) error { _, err := c.Chat.GetRun(ctx, "r"); return err }
	usage := func(c *aichat.Client) error { _, err := c.Audit.ListUsage(ctx, aichat.Filter{}); return err }
	history := func(c *aichat.Client) error {
		_, err := c.Chat.GetConversation(ctx, aichat.GetConversationParams{})
		return err
	}
	remove := func(c *aichat.Client) error { return c.Chat.DeleteConversation(ctx, "c") }
	const row = `"day":"2026-12-01","agentId":"a","modelId":"m","runs":1,"inputTokens":2,"outputTokens":3`
	for _, c := range []struct {
		call       func(*aichat.Client) error
		data, want string
	}{
		{run, `{"run":{"runId":"r"}}`, `no value for "runId"; the keys are [run]`},
		{run, `null`, `want a JSON object, got null`},
		{run, `{"runId":"r"}`, `"state"`},
		{run, `{"runId":"r","state":"completed","content":null}`, `"content"`},
		{run, `{"runId":"r","state":"completed","content":["secret"]}`, `content: want a JSON string, got array`},
		{usage, `{"rows":[{"day":["secret"]}]}`, `rows/0/day: want a JSON string, got array`},
		{usage, `{"items":[],"count":0}`, `no value for "rows"; the keys are [items, count]`},
		{usage, `{"rows":[{` + row + `,"spend":1}]}`, `rows/0: no value for "cost"; the keys are [day, agentId, modelId, runs,`},
		{usage, `{"rows":[{` + row + `,"cost":null}]}`, `"cost"`},
		{usage, `{"rows":[{` + row + `,"cost":""}]}`, `"cost"`},
		{usage, `{"rows":[{` + row + `,"cost":true}]}`, `rows/0/cost: want a number`},
		{usage, `{"rows":[{"day":"2026-12-01","cost":1}]}`, `"agentId"`},
		{usage, `{"structure":["day"],"rows":[["2026-12-01",1]]}`, `2 values under 1 names`},
		{history, `{"conversation":{}}`, `"messages"`},
		{history, `{"messages":[{"messageId":"m","role":"user","content":""},{"id":"m"}]}`, `messages/1: no value for "messageId"; the keys are [id]`},
		{history, `{"messages":[],"activeRun":{"id":"r"}}`, `activeRun: no value for "runId"`},
		{remove, `<html>`, "not valid JSON"},
		{remove, `{"error":"NOT_FOUND"}`, "NOT_FOUND"},
		{remove, `{"error":{"code":4}}`, "carries the error"},
		{remove, `{"success":false}`, "says that it failed"},
		{remove, `false`, "says that it failed"},
		{func(c *aichat.Client) error { _, err := c.Ping(ctx); return err }, `{"error":"PERMISSION_DENIED"}`, "PERMISSION_DENIED"},
		{usage, `{"rows":[{` + row + `,"cost":1e999999}]}`, `rows/0/cost: want a number`},
	} {
		err := c.call(replying(200, c.data))
		require.ErrorIs(t, err, aichat.ErrUnexpectedReply, c.data)
		require.ErrorContains(t, err, c.want)
		assert.NotContains(t, err.Error(), "secret")
	}
	require.NoError(t, run(replying(200, `{"runId":"r","state":"completed","content":""}`)))
	require.NoError(t, usage(replying(200, `{"rows":[{`+row+`,"cost":0}]}`)))
	require.NoError(t, remove(replying(204, ``)))
	require.ErrorIs(t, remove(replying(200, `<html>`)), aichat.ErrOutcomeUnknown)
}

func TestAnOddFieldBesideTheAnswerCostsNothing(t *testing.T) {
	at := time.Unix(1789080000, 0).UTC()
	for member, want := range map[string]aichat.Run{
		`"createdAt":1789080000999`: {CreatedAt: at}, `"createdAt":"1789080000000.5"`: {CreatedAt: at}, `"createdAt":1789080000000000`: {},
		`"createdAt":"soon"`: {}, `"createdAt":1e400`: {}, `"usage":[]`: {}, `"usage":{"cost":"free","inputTokens":1.5}`: {},
		`"createdAt":1789080000.25`: {CreatedAt: at}, `"createdAt":"2026-09-11T00:40:00+02:00"`: {CreatedAt: at},
		`"errorCode":0`: {ErrorCode: "0"}, `"answerMessageId":17`: {AnswerMessageID: "17"},
	} {
		run, err := replying(200, `{"runId":"r",`+member+`,"state":"completed","content":"Hi"}`).Chat.GetRun(t.Context(), "r")
		require.NoError(t, err, member)
		want.ID, want.State, want.Content, want.Raw = "r", aichat.RunCompleted, "Hi", run.Raw
		assert.Equal(t, want, *run, member)
	}
}

func TestBothRowShapesAndFlagsReadAlike(t *testing.T) {
	for _, data := range []string{
		`{"rows":[{"conversationId":"c","archived":true,"createdAt":1789080000,"updatedAt":0,"pinned":1}],"count":7}`,
		`{"count":7,"rows":[["c",1,"1789080000",null,1]],"structure":["conversationId","archived","createdAt","updatedAt","pinned"]}`,
	} {
		page, err := replying(200, data).Chat.ListConversations(t.Context(), aichat.ListConversationsParams{})
		require.NoError(t, err)
		assert.Equal(t, 7, page.Count)
		assert.Equal(t, data, string(page.Raw))
		assert.Contains(t, string(page.Rows[0].Raw), `"pinned":1`)
		assert.Equal(t, []aichat.Conversation{{ID: "c", Archived: true, CreatedAt: time.Unix(1789080000, 0).UTC(), Raw: page.Rows[0].Raw}}, page.Rows)
	}
}

func TestResultsAreExactAndSurvivePlainJSON(t *testing.T) {
	run, err := replying(200, `{"runId":"r","state":"completed","content":"é\n","blocks":`+table+`,"createdAt":1789080000,
		"usage":{"inputTokens":9007199254740993,"cost":0.123456789012345678901234567891}}`).Chat.GetRun(t.Context(), "r")
	require.NoError(t, err)
	assert.Equal(t, "0.123456789012345678901234567891", run.Usage.Cost.Decimal.String())
	assert.Equal(t, int64(9007199254740993), run.Usage.InputTokens)

	stored, err := json.Marshal(run)
	require.NoError(t, err)
	again := aichat.Run{Raw: run.Raw}
	require.NoError(t, json.Unmarshal(stored, &again))
	assert.Equal(t, *run, again)

	run, err = replying(200, `{"runId":"r","state":"queued","usage":{"cost":null}}`).Chat.GetRun(t.Context(), "r")
	require.NoError(t, err)
	assert.False(t, run.Usage.Cost.Valid)
}

// sent returns the data of the request that call makes.
func sent(call func(*aichat.Client)) (data string) {
	call(handler(func(req *aichat.Request) (int, string) {
		data = string(req.Data)
		return 500, `{}`
	}).client())
	return data
}

func TestUpdatesSendOnlyWhatIsSet(t *testing.T) {
	for want, p := range map[string]aichat.UpdateAgentParams{
		`{"agentId":"a"}`: {AgentID: "a"},
		`{"agentId":"a","description":"","tools":[],"enabled":false}`: {AgentID: "a", Description: new(""), Tools: []string{}, Enabled: new(false)},
	} {
		assert.Equal(t, want, sent(func(c *aichat.Client) { _, _ = c.Agents.Update(t.Context(), p) }))
	}
}

func TestTextThatIsNotUTF8IsNotSent(t *testing.T) {
	_, err := replying(200, `{"runId":"r"}`).Chat.SendMessage(t.Context(), aichat.SendMessageParams{Content: "caf\xe9"})
	require.ErrorIs(t, err, aichat.ErrNotSent)
	require.ErrorContains(t, err, `field "content"`)
}

func TestFilters(t *testing.T) {
	day := time.Unix(1789080000, 0)
	filter := aichat.Filter{
		Where: []aichat.Condition{
			aichat.Eq("state", aichat.NotificationPending), aichat.NotEq("enabled", true), aichat.Gt("login", 1), aichat.Gte("createdAt", day),
			aichat.Lt("cost", decimal.RequireFromString("0.1")), aichat.Lte("attempts", 2), aichat.Like("text", "%a%"),
			aichat.In("login", 1, 2), aichat.NotIn("channel", "sms"), aichat.Between("createdAt", day, day), aichat.NotBetween("login", 3, 4),
		},
		OrderBy: []aichat.Order{aichat.Desc("createdAt"), aichat.Asc("login")},
		Limit:   200,
	}
	const want = `{"limit":200,"offset":0,"orderBy":[["createdAt","desc"],["login","asc"]],
		"where":[["state","=","pending"],["enabled","!=",true],["login",">",1],["createdAt",">=",1789080000],["cost","<",0.1],["attempts","<=",2],["text","like","%a%"]],
		"whereIn":[["login",[1,2]]],"whereNotIn":[["channel",["sms"]]],
		"whereBetween":[["createdAt",[1789080000,1789080000]]],"whereNotBetween":[["login",[3,4]]]}`
	list := func(f aichat.Filter) string {
		return sent(func(c *aichat.Client) { _, _ = c.Notifications.List(t.Context(), f) })
	}
	assert.JSONEq(t, want, list(filter))
	var again aichat.Filter
	require.NoError(t, json.Unmarshal([]byte(want), &again))
	assert.Equal(t, filter, again)
	require.ErrorContains(t, json.Unmarshal([]byte(`{"whereLike":[]}`), &again), `no clause "whereLike"`)

	first := time.Date(2026, 12, 1, 0, 0, 0, 0, time.FixedZone("east", 3600))
	assert.JSONEq(t, `{"limit":200,"offset":0,"where":[["day",">=","2026-12-01"]],"whereBetween":[["day",["2026-12-01","2026-12-01"]]]}`,
		list(aichat.Where(aichat.Gte("day", first), aichat.Between("day", first, first))))
	assert.JSONEq(t, `{"limit":200,"offset":0}`, list(aichat.Where(aichat.NotIn[int]("login"))))
	page, err := replying(500, `{}`).Notifications.List(t.Context(), aichat.Where(aichat.In[int]("login")))
	require.NoError(t, err)
	assert.Empty(t, page.Rows)
	_, err = replying(500, `{}`).Notifications.List(t.Context(), aichat.Where(aichat.Condition{}))
	require.ErrorIs(t, err, aichat.ErrNotSent)
}

func TestWaysAroundAWrongAssumption(t *testing.T) {
	assert.JSONEq(t, `{"id":"r","since":1789080000}`, sent(func(c *aichat.Client) {
		_, _ = c.Chat.GetRun(t.Context(), "r", aichat.WithoutField("runId"), aichat.WithField("id", 1), aichat.WithField("id", "r"),
			aichat.WithField("since", time.Unix(1789080000, 0)))
	}))

	var seen []string
	renaming := func(suffix string) aichat.Middleware {
		return func(next aichat.Handler) aichat.Handler {
			return func(ctx context.Context, req *aichat.Request) (*aichat.Reply, error) {
				req.Command += suffix
				reply, err := next(ctx, req)
				reply.Data = json.RawMessage(`[` + string(reply.Data) + `]`)
				return reply, err
			}
		}
	}
	client := aichat.New(handler(func(req *aichat.Request) (int, string) {
		seen = append(seen, req.Command+" "+string(req.Retry)+" "+string(req.Data))
		return 200, `1`
	}), aichat.Options{Middleware: []aichat.Middleware{renaming("A"), renaming("B")}})
	for _, command := range []string{"AINew", "AIPing", "AIPing"} {
		data, err := client.Raw(t.Context(), command, nil)
		require.NoError(t, err)
		assert.Equal(t, `[[1]]`, string(data))
	}
	assert.Equal(t, []string{"AINewAB once {}", "AIPingAB safe {}", "AIPingAB safe {}"}, seen)

	_, err := client.Raw(t.Context(), "AIPing", json.RawMessage(`{},"command":"MngDeleteAIAgent"`))
	require.ErrorIs(t, err, aichat.ErrNotSent)
}

// FuzzReplies gives every method of every service the same reply.
func FuzzReplies(f *testing.F) {
	f.Add(completed)
	f.Add(`{"structure":["day","agentId","modelId","cost"],"rows":[["d","a","m",1.5],{"conversationId":"c","archived":1}],"count":2}`)
	f.Add(`{"messages":[{"messageId":"m","createdAt":1,"metadata":{"blocks":` + table + `}}],"hasMore":0,"activeRun":` + running + `}`)
	f.Fuzz(func(t *testing.T, data string) {
		client := replying(200, data)
		for field, service := range reflect.ValueOf(client).Elem().Fields() {
			if !field.IsExported() {
				continue
			}
			for method, call := range service.Methods() {
				if method.Name == "Ask" || method.Name == "Attach" || call.Type().NumOut() != 2 {
					continue
				}
				args := []reflect.Value{reflect.ValueOf(t.Context())}
				if call.Type().NumIn() == 3 {
					args = append(args, reflect.Zero(call.Type().In(1)))
				}
				out := call.Call(args)
				if err, failed := reflect.TypeAssert[error](out[1]); failed {
					require.ErrorIs(t, err, aichat.ErrUnexpectedReply)
					continue
				}
				require.True(t, json.Valid([]byte(data)), method.Name)
				_, err := json.Marshal(out[0].Interface())
				require.NoError(t, err, method.Name)
			}
		}
	})
}

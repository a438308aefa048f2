package conformance_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/mockserver/conformance"
)

// A violation makes a server that breaks one rule, and has part of what the
// report must then say came.
type violation struct {
	got string
	option
}

const (
	send       = "AIChatSendMessage"
	getRun     = "AIChatGetRun"
	getHistory = "AIChatGetConversation"
	listAgents = "MngGetAIAgentsByFilter"
)

func violations() map[string]violation {
	all := map[string]violation{}
	for _, group := range []map[string]violation{wireViolations, chatViolations, eventViolations, blockViolations, managerViolations, commandViolations()} {
		maps.Copy(all, group)
	}
	return all
}

func TestEveryCheckHasAViolation(t *testing.T) {
	assert.ElementsMatch(t, names(check(t, readOnly).Results), slices.Collect(maps.Keys(violations())))
}

func TestEachCheckAloneDiffersOnAServerThatBreaksItsRule(t *testing.T) {
	for name, b := range violations() {
		if underRace && !strings.HasPrefix(name, "tcp/") && !strings.HasPrefix(name, "ws/") && !strings.HasPrefix(name, "events/") {
			continue // the others use the connections in the same way
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			report := check(t, b.option)
			r := result(t, report, name)
			assert.Equal(t, []string{name}, names(report.With(conformance.Differs)), "%v\n%v", r, report.With(conformance.Differs))
			assert.Contains(t, r.Got, b.got)
			assert.NotContains(t, r.Got, "%!")
			assert.NotContains(t, []string{b.got, r.Expected, r.Meaning, r.Mend, string(r.Grade)}, "")
			assert.False(t, report.OK())
			assert.Empty(t, report.Leftovers)
		})
	}
}

func moved(command, method, path string) option {
	return func(r *fixture) { r.options.Routes = map[string]aichat.Route{command: {Method: method, Path: path}} }
}

func bearer(r *fixture) { r.options.AuthScheme = "Bearer" }

// asManager lets a client do a command as if it were the manager.
func asManager(command string) option {
	return onRequest(func(req *mockserver.Request) {
		if req.Login != 0 && req.Command == command {
			req.Login, req.Manager = 0, "someone"
		}
	})
}

var wireViolations = map[string]violation{
	"tcp/framing":      {"no whole frame", received(replace("\r\n", "\n"))},
	"tcp/envelope":     {"[id, status, data]", received(replace(`"extID"`, `"id"`))},
	"tcp/token":        {"AIPing answered 401", sent(replace("__token", "token"))},
	"tcp/bare-newline": {"400", sent(replace("{\n", "{\r\n"))},
	"tcp/pipelining": {"did not come", sent(func(data []byte) []byte {
		if bytes.Count(data, []byte("extID")) > 1 {
			return data[:bytes.IndexByte(data, '\n')+1]
		}
		return data
	})},
	"tcp/json-frames":       {"not JSON", received(replace(`{"extID"`, "PING\r\n{\"extID\""))},
	"tcp/events":            {"no event", noEvents("")},
	"tcp/ping-identifies":   {"no event", eventsOnlyAfterAsking},
	"tcp/shared-connection": {"of the first user's run", noEventsOnSharedConnections},

	"rest/authorization": {"taken with the scheme Bearer", combine(over("rest"), bearer)},
	"rest/no-envelope": {"[status, data]", combine(over("rest"), onReply("", func(_ mockserver.Request, reply *aichat.Reply) {
		reply.Status, reply.Data = 200, fmt.Appendf(nil, `{"status":%d,"data":%s}`, reply.Status, reply.Data)
	}))},
	"rest/acknowledgement":  {"[deleted]", combine(over("rest"), replies("AIChatDeleteConversation", rename("data", "deleted")))},
	"rest/documented-route": {"405 for AIChatGetConversation", combine(over("rest"), moved(getHistory, "GET", "ai/history"))},
	"rest/routes":           {"404 for AIChatGetRun at GET ai/chat/run", combine(over("rest"), moved(getRun, "GET", "ai/runs/{runId}"))},

	"ws/upgrade":        {"503", combine(over("rest+ws"), fault(mockserver.Fault{Action: mockserver.RefuseWebSocket, Count: mockserver.Always}))},
	"ws/authorization":  {"no success", combine(over("rest+ws"), received(replace(`"success":true`, `"success":0   `)))},
	"ws/account-switch": {"PERMISSION_DENIED", combine(over("rest+ws"), func(r *fixture) { r.config.Login = mockserver.Client2Login })},
	"ws/pong":           {"no pong", combine(over("rest+ws"), received(replace("\x04pong", "\x04PONG")))},
	"ws/bad-token":      {"success for a token", combine(over("rest+ws"), received(replace(`"success":false`, `"success":true `)))},
	"ws/events":         {"no event", combine(over("rest+ws"), fault(mockserver.Fault{Action: mockserver.MuteWebSocket, Count: mockserver.Always}))},

	"errors/unauthorized":  {"403", refusals("", 401, 403, "PERMISSION_DENIED")},
	"errors/invalid":       {"422", refusals("", 400, 422, "INVALID_DATA")},
	"errors/not-found":     {"410 GONE", refusals(getRun, 404, 410, "GONE")},
	"errors/invalid-state": {"409 IN_USE", refusals("MngDeleteAIPromptTemplate", 409, 409, "IN_USE")},
	"errors/body": {"[code, message]", onReply("", func(_ mockserver.Request, reply *aichat.Reply) {
		if reply.Status == 404 {
			reply.Data = edit(reply.Data, rename("error", "code"))
		}
	})},
	"errors/rate-limit": {"400 RET_TOO_FREQUENT", refusals("", 400, 400, "RET_TOO_FREQUENT")},
	"errors/timeout":    {"400 SYNC_TIMEOUT", refusals("", 400, 400, "SYNC_TIMEOUT")},

	"scope/manager-commands": {"MngGetAIModels answered 200", asManager("MngGetAIModels")},
	"scope/records":          {"AIChatGetRun answered 200", refusals(getRun, 403, 200, "")},
	"scope/agents":           {"such an agent", asManager("AIGetAgents")},
	"scope/conversations": {"the manager's conversation", func(r *fixture) {
		replies("AIChatGetConversations", func(page object) {
			if theirs := r.server.Snapshot().Conversations; len(theirs) > 0 && theirs[len(theirs)-1].Manager != "" {
				in("rows", set("title", theirs[len(theirs)-1].Title))(page)
			}
		})(r)
	}},
}

func completed(change func(object)) func(object) { return when("state", "completed", change) }

var chatViolations = map[string]violation{
	"run/receipt": {`"accepted"`, replies(send, set("state", "accepted"))},
	"run/ids":     {"a message's id", replies(send, set("messageId", "17"))},
	"run/states":  {`"stopped"`, replies(getRun, when("state", "cancelled", set("state", "stopped")))},
	"run/completes": {`still "running" after 5s`, combine(
		func(r *fixture) { r.config.AnswerTimeout = 5 * time.Second }, script(mockserver.Script{Match: "leverage", HoldAfter: new(1)}))},
	"run/content":            {"runId, state, text, usage]", replies(getRun, rename("content", "text"))},
	"run/blocks":             {`null in "blocks"`, replies(getRun, func(o object) { o["blocks"] = map[bool]any{true: o["blocks"]}[len(objects(o["blocks"])) > 0] })},
	"run/usage":              {"tokens", replies(getRun, rename("usage", "tokens"))},
	"run/unfinished-content": {"does not start with", replies(getRun, when("state", "running", set("content", "Thinking")))},
	"run/answer-message":     {"another id", replies(getRun, completed(set("answerMessageId", "msg_other")))},
	"run/failed": {"reason", combine(
		script(mockserver.Script{Match: "leverage", ErrorCode: "AI_MODEL_DOWN"}), replies(getRun, rename("errorCode", "reason")))},
	"run/busy":       {"409 AI_BUSY", refusals(send, 409, 409, "AI_BUSY")},
	"run/idempotent": {`"idempotent" is not true`, replies(send, set("idempotent", false))},
	"run/idempotent-while-busy": {"409 AI_CONVERSATION_BUSY", onReply(send, func(_ mockserver.Request, reply *aichat.Reply) {
		if bytes.Contains(reply.Data, []byte(`"idempotent":true`)) && !bytes.Contains(reply.Data, []byte("completed")) {
			reply.Status, reply.Data = 409, []byte(`{"error":"AI_CONVERSATION_BUSY"}`)
		}
	})},
	"run/active": {"currentRun", replies(getHistory, rename("activeRun", "currentRun"))},
	"run/cancel": {`"completed"`, onRequest(func(req *mockserver.Request) {
		if req.Command == "AIChatCancelRun" {
			req.Command = getRun
		}
	})},
	"run/cancel-finished": {`"cancelled"`, replies("AIChatCancelRun", set("state", "cancelled"))},

	"history/order":          {"[assistant user]", replies(getHistory, func(o object) { slices.Reverse(o["messages"].([]any)) })},
	"history/limit":          {"limit of 1", requests(getHistory, set("limit", 50))},
	"history/paging":         {"second page", requests(getHistory, drop("beforeMessageId"))},
	"history/blocks":         {"[tables]", replies(getHistory, in("messages", in("metadata", rename("blocks", "tables"))))},
	"conversations/archived": {"missing from the archived", requests("AIChatGetConversations", drop("archived"))},
	"conversations/paging":   {"offset of 1", requests("AIChatGetConversations", when("offset", json.Number("1"), set("offset", 0)))},
	"feedback/replaces":      {"the first vote", replies("MngGetAIFeedbackByFilter", in("rows", set("rating", -1)))},
	"knowledge/limit":        {"limit of 1", requests("AIKnowledgeSearch", drop("limit"))},
}

var eventViolations = map[string]violation{
	"events/envelope":     {`"created_at"`, events("", set("created_at", 1789080000000))},
	"events/ids":          {"twice", events("", set("event_id", "evt-same"))},
	"events/types":        {"ai.run.thinking", events("started", set("type", "ai.run.thinking"))},
	"events/delta-fields": {"sequence, text]", events("delta", in("data", rename("delta", "text")))},
	"events/run-fields":   {"ai.run.started", events("started", in("data", drop("conversationId")))},
	"events/sequence":     {"skip", fault(mockserver.Fault{Action: mockserver.Drop, Delta: 2})},
	"events/order":        {"queued, tool.started", combine(deltaSequence, noEvents("started"))},
	"events/deltas":       {"another text", script(mockserver.Script{Deltas: []string{"One ", "thing."}, Content: "Another."})},
	"events/tool":         {"name", events("tool.", in("data", rename("tool", "name")))},
	"events/blocks-order": {"delta, completed, blocks", combine(deltaSequence, fault(mockserver.Fault{Action: mockserver.Swap, Event: "ai.run.blocks", Count: mockserver.Always}))},
	"events/blocks":       {"items", events("blocks", in("data", rename("blocks", "items")))},
	"events/completed":    {"summary", events("completed", in("data", rename("preview", "summary")))},
	"events/preview": {`the full text in "preview"`, combine(
		script(mockserver.Script{Deltas: []string{longText}}), events("completed", in("data", set("preview", longText))))},
	"events/cancelled": {"queued", noEvents("cancelled")},
	"events/failed": {"[code, conversationId", combine(
		script(mockserver.Script{Match: "leverage", ErrorCode: "AI_MODEL_DOWN"}), events("failed", in("data", rename("errorCode", "code"))))},
	"events/scope": {"the client's run on the manager's", func(r *fixture) {
		var first sync.Once
		var clients json.RawMessage
		onEvent("queued", func(frame json.RawMessage) frames {
			first.Do(func() { clients = frame })
			var e struct{ Data struct{ RunID string } }
			_ = json.Unmarshal(frame, &e)
			if run, _ := r.server.Run(e.Data.RunID); run.Login == 0 {
				return frames{frame, clients}
			}
			return frames{frame}
		})(r)
	}},
}

var longText = strings.Repeat("Long. ", 100)

func from(source string, change func(object)) option {
	return blocksOf("table", when("source", source, change))
}

var blockViolations = map[string]violation{
	"blocks/header":       {"the metrics of get_account_balance", blocksOf("metrics", drop("titleKey"))},
	"blocks/fields":       {`no "labelKey"`, blocksOf("table", in("columns", drop("labelKey")))},
	"blocks/formats":      {`"currency"`, blocksOf("metrics", in("items", when("format", "money", set("format", "currency"))))},
	"blocks/raw-values":   {`a string that does not fit the format "money", under "balance"`, blocksOf("metrics", in("items", set("value", "$5,200.45")))},
	"blocks/currency":     {`"margin_level"`, blocksOf("metrics", in("items", set("currency", "USD")))},
	"blocks/empty-column": {`the column "volume"`, blocksOf("table", in("rows", set("volume", nil)))},
	"blocks/count":        {"more than 3", blockLists(func(list []object) []object { return slices.Repeat(list, 2) })},
	"blocks/rows":         {"more than 50", func(r *fixture) { r.options.Limits.MaxBlockRows = 60 }},
	"blocks/truncated": {`"total"`, from("get_open_trades", func(b object) {
		b["truncated"] = object{"shown": len(objects(b["rows"])), "total": len(objects(b["rows"]))}
	})},
	"blocks/truncation-stated": {"get_margin_calls", blocksOf("table", drop("truncated"))},
	"blocks/series-order":      {"out of order", blocksOf("series", func(b object) { slices.Reverse(b["points"].([]any)) })},
	"blocks/series-keys":       {`"profit"`, blocksOf("series", in("points", set("profit", 1)))},
	"blocks/series-length":     {"the series of get_trades_history", blocksOf("series", func(b object) { b["points"] = b["points"].([]any)[:1] })},
	"blocks/markup":            {"a tag in a block", blocksOf("metrics", set("title", "<b>State</b>"))},
	"blocks/by-tool": {"the metrics of get_account_info", combine(
		blocksOf("metrics", set("source", "get_account_info")),
		received(replace(`"tool":"get_account_balance"`, `"tool":"get_account_info"`)))},
	"blocks/from-tools":    {"no event says", events("tool.", in("data", set("tool", "get_symbol")))},
	"blocks/scope":         {"several logins", from("get_open_trades", in("rows", func(row object) { row["login"] = row["order"] }))},
	"blocks/running-total": {"another total", blocksOf("series", in("points", set("cumulative", 0.01)))},
	"blocks/field-names": {`"pnl"`, from("get_open_trades", func(b object) {
		in("columns", when("key", "profit", set("key", "pnl")))(b)
		in("rows", rename("profit", "pnl"))(b)
	})},
	"blocks/trade-codes":  {`"cmd"`, from("get_open_trades", in("rows", set("cmd", 99)))},
	"blocks/masked-email": {"in full", from("find_customers", in("rows", set("email", "someone@example.com")))},
}

// terms changes each term of a filter's clause.
func terms(command, clause string, change func(term []any)) option {
	return requests(command, func(o object) {
		list, _ := o[clause].([]any)
		for _, term := range list {
			change(term.([]any))
		}
	})
}

func operator(from, to string) func([]any) {
	return func(term []any) {
		if term[1] == from {
			term[1] = to
		}
	}
}

var managerViolations = map[string]violation{
	"records/create": {`a binding with another "enabled"`, requests("MngAddAIWorkflowBinding", set("enabled", true))},
	"records/update": {`agent with another "description"`, requests("MngUpdateAIAgent", set("description", ""))},
	"records/delete": {"a deleted conversation in its list", onRequest(func(req *mockserver.Request) {
		if req.Command == "AIChatDeleteConversation" {
			req.Command = "AIChatUpdateConversation"
		}
	})},
	"agents/audience":      {`"staff"`, replies("MngGetAITools", in("rows", set("audience", "staff")))},
	"agents/tools":         {"no get_symbol", replies("MngGetAITools", in("rows", when("name", "get_symbol", set("name", "symbol"))))},
	"templates/test":       {"without the variable", requests("MngTestAIPromptTemplate", drop("variables"))},
	"workflows/events":     {"no deposit.created", replies("MngGetAIWorkflowEvents", in("rows", when("event", "deposit.created", set("event", "deposit"))))},
	"notifications/states": {`"waiting"`, replies("MngGetAINotificationsByFilter", in("rows", set("state", "waiting")))},
	"audit/usage":          {"two such rows", replies("MngGetAIUsageByFilter", in("rows", func(row object) { row["agentId"], row["modelId"] = "a", "m" }))},
	"audit/tool-calls":     {"no call for", replies("MngGetAIRunDetails", set("toolCalls", []any{}))},
	"workflows/test": {"disabled binding", onReply("MngGetAINotificationsByFilter", func(req mockserver.Request, reply *aichat.Reply) {
		if _, id, ok := bytes.Cut(req.Data, []byte(`"bindingId","=",`)); ok {
			reply.Data = fmt.Appendf(nil, `{"rows":[{"bindingId":%s}],"count":1}`, bytes.TrimRight(id, "]}"))
		}
	})},

	"filter/where": {"should have left out, from MngGetAIRunsByFilter", requests("MngGetAIRunsByFilter", drop("where"))},
	"filter/and": {"two terms", requests(listAgents, func(o object) {
		if list, ok := o["where"].([]any); ok {
			o["where"] = list[:1]
		}
	})},
	"filter/comparisons": {"version >= left out a row", terms("", "where", operator(">=", ">"))},
	"filter/time": {"createdAt", terms("MngGetAIRunsByFilter", "where", func(term []any) {
		if n, ok := term[2].(json.Number); ok { // taken for milliseconds
			term[2] = n[:len(n)-3]
		}
	})},
	"filter/like":            {"like left out", terms("", "where", operator("like", "="))},
	"filter/whereNot":        {"whereNot should", requests("", drop("whereNot"))},
	"filter/whereIn":         {"whereIn should", requests("", drop("whereIn"))},
	"filter/whereNotIn":      {"whereNotIn should", requests("", drop("whereNotIn"))},
	"filter/whereBetween":    {"400 INVALID_DATA", requests("", rename("whereBetween", "between"))},
	"filter/whereNotBetween": {"whereNotBetween should", requests("", drop("whereNotBetween"))},
	"filter/orderBy":         {"ascending", requests("", drop("orderBy"))},
	"filter/limit":           {"limit of 1", requests(listAgents, set("limit", 200))},
	"filter/offset":          {"offset of 1", requests(listAgents, set("offset", 0))},
	"filter/count":           {"another number", replies(listAgents, func(o object) { o["count"] = len(objects(o["rows"])) })},
}

// commandViolations gives one field of each command's reply another name.
func commandViolations() map[string]violation {
	all := map[string]violation{}
	for line := range strings.SplitSeq(strings.TrimSpace(`
		AIPing time; AIHealth activeRuns; AIGetAgents rows.name; AIKnowledgeSearch rows.score; AIFeedbackAdd feedbackId
		AIChatCreateConversation createdAt; AIChatGetConversations rows.archived; AIChatGetConversation messages.createdAt
		AIChatUpdateConversation updatedAt; AIChatSendMessage messageId; AIChatGetRun usage.cost; AIChatCancelRun runId
		MngGetAINotificationsByFilter rows.attempts; MngGetAIAgentsByFilter rows.tools; MngAddAIAgent tools; MngUpdateAIAgent tools
		MngGetAIModels rows.inputPrice; MngGetAITools rows.available; MngGetAIPromptTemplatesByFilter rows.body
		MngAddAIPromptTemplate version; MngUpdateAIPromptTemplate version; MngTestAIPromptTemplate text
		MngGetAIKnowledgeStatus chunks; MngGetAIKnowledgeDocuments rows.path; MngReloadAIKnowledge state
		MngGetAIWorkflowEvents rows.variables; MngGetAIWorkflowBindingsByFilter rows.channel; MngAddAIWorkflowBinding channel
		MngUpdateAIWorkflowBinding event; MngTestAIWorkflowBinding text; MngGetAIUsageByFilter rows.cost
		MngGetAIRunsByFilter rows.state; MngGetAIRunDetails modelId; MngGetAIFeedbackByFilter rows.rating`), "\n") {
		for pair := range strings.SplitSeq(line, ";") {
			command, field, _ := strings.Cut(strings.TrimSpace(pair), " ")
			change := rename(field, "renamed")
			if outer, inner, nested := strings.Cut(field, "."); nested {
				field, change = inner, in(outer, rename(inner, "renamed"))
			}
			all["command/"+command] = violation{`has no "` + field + `"`, combine(replies(command, change), func(r *fixture) { r.config.ReloadKnowledge = true })}
		}
	}
	for _, command := range []string{"AIChatDeleteConversation", "MngDeleteAIAgent", "MngDeleteAIPromptTemplate", "MngDeleteAIWorkflowBinding"} {
		all["command/"+command] = violation{"500 INTERNAL_ERROR", refusals(command, 200, 500, "INTERNAL_ERROR")}
	}
	for _, command := range []string{"MngApproveAINotification", "MngRejectAINotification", "MngRetryAINotification"} {
		all["command/"+command] = violation{"400 INVALID_DATA", requests(command, rename("notificationId", "id"))}
	}
	return all
}

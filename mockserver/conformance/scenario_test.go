package conformance_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/connect"
	sdkevents "github.com/aichat/aichat/events"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/profile"
)

// stoppedClock makes two mocks with one seed give the same replies.
func stoppedClock(r *fixture) {
	r.options.Now = func() time.Time { return time.Unix(1789080000, 0) }
}

func (r *fixture) clientWith(t *testing.T, token string, p *profile.Profile) *aichat.Client {
	t.Helper()
	transport, err := connect.Dial(t.Context(), r.config.URL, connect.Options{
		Token: aichat.StaticToken(token), Dial: r.server.Dial, EventsURL: r.config.EventsURL, Profile: p,
	})
	require.NoError(t, err)
	client := aichat.New(transport, aichat.Options{})
	t.Cleanup(func() { client.Close() })
	return client
}

// An outcome is a reply's data in the SDK's names, or a refusal.
type outcome struct {
	command string
	data    object
	refusal string
}

// A caller sends a command for [runScenario].
type caller func(command string, data []byte) outcome

func (r *fixture) callerWith(t *testing.T, p *profile.Profile) caller {
	client, manager := r.clientWith(t, mockserver.ClientToken, p), r.clientWith(t, mockserver.ManagerToken, p)
	return func(command string, data []byte) outcome {
		who := client
		if c, _ := aichat.LookupCommand(command); c.ManagerOnly {
			who = manager
		}
		o := outcome{command: command}
		raw, err := who.Raw(t.Context(), command, data)
		if err != nil {
			var refusal *aichat.Error
			require.ErrorAs(t, err, &refusal)
			o.refusal = fmt.Sprint(refusal.Status, " ", refusal.Code)
			return o
		}
		d := json.NewDecoder(bytes.NewReader(raw))
		d.UseNumber()
		_ = d.Decode(&o.data) // a bare array that was not learned stays nil
		tableToObjects(o.data)
		return o
	}
}

func tableToObjects(page object) {
	names, isTable := page["structure"].([]any)
	rows, _ := page["rows"].([]any)
	for i, row := range rows {
		if cells, ok := row.([]any); ok && isTable {
			named := object{}
			for j, name := range names {
				named[name.(string)] = cells[j]
			}
			rows[i] = named
		}
	}
	delete(page, "structure")
}

// runScenario sends all 41 commands with every field of their requests. It takes
// ids from the server's state, so it goes on whatever the replies were.
func (r *fixture) runScenario(t *testing.T, call caller) (outcomes []outcome) {
	t.Helper()
	do := func(command, format string, args ...any) {
		outcomes = append(outcomes, call(command, fmt.Appendf(nil, format, args...)))
	}
	idle := func() mockserver.State {
		require.NoError(t, r.server.WaitIdle(t.Context()))
		return r.server.Snapshot()
	}

	do("AIPing", `{}`)
	do("AIHealth", `{}`)
	do("AIGetAgents", `{}`)
	do("AIKnowledgeSearch", `{"query":"margin call","limit":2}`)
	do("AIChatCreateConversation", `{"title":"First","agentId":"agt_client"}`)
	conversation := idle().Conversations[0].ID
	do(send, `{"conversationId":%q,"content":"How did I trade this month?","requestId":"1"}`, conversation)
	run := idle().Runs[0]
	do(getRun, `{"runId":%q}`, run.ID)
	do("AIFeedbackAdd", `{"messageId":%q,"rating":-1,"comment":"Too long"}`, run.AnswerMessageID)

	held := r.server.AddScript(mockserver.Script{Match: "Wait", Deltas: []string{"a", "b"}, HoldAfter: new(1)})
	do(send, `{"conversationId":%q,"content":"Wait","requestId":"2"}`, conversation)
	require.NoError(t, held.WaitHeld(t.Context()))
	do(send, `{"conversationId":%q,"content":"Busy?","requestId":"3"}`, conversation)
	do(getHistory, `{"conversationId":%q,"limit":2}`, conversation)
	do(getHistory, `{"conversationId":%q,"limit":9,"beforeMessageId":%q}`, conversation, run.AnswerMessageID)
	for _, other := range r.server.Snapshot().Runs {
		do("AIChatCancelRun", `{"runId":%q}`, other.ID)
	}
	idle()
	do("AIChatUpdateConversation", `{"conversationId":%q,"title":"Renamed","archived":true}`, conversation)
	do("AIChatGetConversations", `{"limit":5,"offset":0,"archived":true}`)
	do(getRun, `{"runId":"run_0"}`)

	do("MngAddAIPromptTemplate", `{"name":"T","body":"Dear {{name}}"}`)
	templates := idle().Templates
	template := templates[len(templates)-1].ID
	do("MngUpdateAIPromptTemplate", `{"templateId":%q,"name":"U","body":"Dear {{name}}, {{other}}"}`, template)
	do("MngTestAIPromptTemplate", `{"templateId":%q,"variables":{"name":"Ann"}}`, template)
	do("MngAddAIAgent", `{"name":"A","description":"D","audience":"client","modelId":"mock-small","templateId":%q,"tools":["get_symbol"],"enabled":true}`, template)
	agents := idle().Agents
	agent := agents[len(agents)-1].ID
	do("MngUpdateAIAgent", `{"agentId":%q,"name":"B","description":"E","audience":"manager","modelId":"mock-large","templateId":%q,"tools":[],"enabled":false}`, agent, template)
	do("MngAddAIWorkflowBinding", `{"event":"trade.closed","agentId":%q,"templateId":%q,"channel":"email","requiresApproval":true,"enabled":true}`, agent, template)
	bindings := idle().Bindings
	binding := bindings[len(bindings)-1].ID
	do("MngUpdateAIWorkflowBinding",
		`{"bindingId":%q,"event":"trade.opened","agentId":"agt_client","templateId":%q,"channel":"email","requiresApproval":false,"enabled":false}`, binding, template)
	do("MngTestAIWorkflowBinding", `{"bindingId":%q,"variables":{"name":"Ann"}}`, binding)
	do("MngDeleteAIPromptTemplate", `{"templateId":%q}`, template)

	queue := idle().Notifications
	r.server.FailDeliveries(1)
	do("MngApproveAINotification", `{"notificationId":%q,"text":"Edited"}`, queue[0].ID)
	idle()
	do("MngRetryAINotification", `{"notificationId":%q}`, queue[0].ID)
	do("MngRejectAINotification", `{"notificationId":%q,"reason":"No"}`, queue[1].ID)
	idle()

	for _, command := range []string{
		"MngGetAIModels", "MngGetAITools", "MngGetAIKnowledgeStatus", "MngGetAIKnowledgeDocuments", "MngReloadAIKnowledge", "MngGetAIWorkflowEvents",
	} {
		do(command, `{}`)
	}
	do("MngGetAIRunDetails", `{"runId":%q}`, run.ID)
	do("MngGetAIRunsByFilter", `{"limit":9,"offset":0,"whereIn":[["state",["completed"]]],"whereBetween":[["createdAt",[1,1889080000]]]}`)
	do("MngGetAIUsageByFilter", `{"limit":9,"offset":0,"where":[["inputTokens",">",0]],"orderBy":[["agentId","desc"]]}`)
	do("MngGetAIFeedbackByFilter", `{"limit":9,"offset":0,"where":[["messageId","=",%q]]}`, run.AnswerMessageID)
	do("MngGetAINotificationsByFilter", `{"limit":9,"offset":1,"whereNot":[["state","pending"]],"orderBy":[["notificationId","asc"]]}`)
	do(listAgents, `{"limit":9,"offset":0,"where":[["audience","=","manager"]],"whereNotIn":[["modelId",["mock-small"]]]}`)
	do("MngGetAIPromptTemplatesByFilter", `{"limit":9,"offset":0,"whereNotBetween":[["version",[0,1]]]}`)
	do("MngGetAIWorkflowBindingsByFilter", `{"limit":9,"offset":0,"where":[["requiresApproval","=",false]]}`)

	do("MngDeleteAIWorkflowBinding", `{"bindingId":%q}`, binding)
	do("MngDeleteAIAgent", `{"agentId":%q}`, agent)
	do("MngDeleteAIPromptTemplate", `{"templateId":%q}`, template)
	do("AIChatDeleteConversation", `{"conversationId":%q}`, conversation)

	sent := map[string]bool{}
	for _, o := range outcomes {
		sent[o.command] = true
	}
	require.Len(t, sent, 41)
	return outcomes
}

// streamAnswer returns, as JSON, the events of a streamed answer with its deltas joined, and its run.
func (r *fixture) streamAnswer(t *testing.T, p *profile.Profile) string {
	t.Helper()
	chat := r.clientWith(t, mockserver.ClientToken, p).Chat
	conversation, err := chat.CreateConversation(t.Context(), aichat.CreateConversationParams{})
	require.NoError(t, err)
	stream, err := chat.Ask(t.Context(), aichat.SendMessageParams{ConversationID: conversation.ID, Content: "Show my open positions"})
	require.NoError(t, err)
	defer stream.Close()
	var text string
	var seen []any
	for event, err := range stream.Events(t.Context()) {
		require.NoError(t, err)
		if delta, ok := event.(sdkevents.Delta); ok {
			text += delta.Text
		} else {
			seen = append(seen, event)
		}
	}
	run, err := stream.Result(t.Context())
	require.NoError(t, err)
	assert.Equal(t, run.Content, text)
	all, err := json.Marshal(append(seen, run))
	require.NoError(t, err)
	return string(all)
}

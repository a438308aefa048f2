package mockserver_test

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver"
)

// published is typed from the module's page, and owes nothing to the descriptors.
var published = strings.Fields(`
	AIChatCreateConversation AIChatGetConversations AIChatGetConversation AIChatUpdateConversation
	AIChatDeleteConversation AIChatSendMessage AIChatGetRun AIChatCancelRun AIFeedbackAdd AIGetAgents AIKnowledgeSearch
	MngGetAINotificationsByFilter MngApproveAINotification MngRejectAINotification MngRetryAINotification
	MngGetAIAgentsByFilter MngAddAIAgent MngUpdateAIAgent MngDeleteAIAgent MngGetAIModels MngGetAITools
	MngGetAIPromptTemplatesByFilter MngAddAIPromptTemplate MngUpdateAIPromptTemplate MngDeleteAIPromptTemplate MngTestAIPromptTemplate
	MngGetAIKnowledgeStatus MngGetAIKnowledgeDocuments MngReloadAIKnowledge
	MngGetAIWorkflowEvents MngGetAIWorkflowBindingsByFilter MngAddAIWorkflowBinding MngUpdateAIWorkflowBinding
	MngDeleteAIWorkflowBinding MngTestAIWorkflowBinding
	MngGetAIUsageByFilter MngGetAIRunsByFilter MngGetAIRunDetails MngGetAIFeedbackByFilter
	AIPing AIHealth`)

// A step is one command through its typed method, with a piece of the result's JSON.
type step struct {
	command string
	call    func() (any, error)
	want    string
}

// everyCommand calls each command once. Each step builds on what those before it stored.
func everyCommand(ctx context.Context, s *mockserver.Server, c *aichat.Client) []step {
	queue := s.FillQueue(3)
	s.FailDeliveries(1)
	conv := func() string { return s.Snapshot().Conversations[0].ID }
	run := func() mockserver.Run { return s.Snapshot().Runs[0] }
	agent := func() string { return s.Snapshot().Agents[2].ID }
	template := func() string { return s.Snapshot().Templates[2].ID }
	binding := func() string { return s.Snapshot().Bindings[1].ID }
	const odd = "a/b?c&d=#e+ %\n你好"

	return []step{
		{"AIPing", func() (any, error) { return c.Ping(ctx) }, `"time":"2026-09-10T22:40:00Z"`},
		{"AIGetAgents", func() (any, error) { return c.Chat.ListAgents(ctx) }, `"count":2`},
		{"AIChatCreateConversation", func() (any, error) {
			return c.Chat.CreateConversation(ctx, aichat.CreateConversationParams{Title: odd})
		}, `"agentId":"agt_manager"`},
		{"AIChatSendMessage", func() (any, error) {
			defer func() { _ = s.WaitIdle(ctx) }()
			return c.Chat.SendMessage(ctx, aichat.SendMessageParams{ConversationID: conv(), Content: "List the groups", RequestID: "r1"})
		}, `"state":"queued"`},
		{"AIChatGetRun", func() (any, error) { return c.Chat.GetRun(ctx, run().ID) }, `"source":"list_groups"`},
		{"AIChatCancelRun", func() (any, error) { return c.Chat.CancelRun(ctx, run().ID) }, `"state":"completed"`},
		{"AIChatGetConversation", func() (any, error) {
			return c.Chat.GetConversation(ctx, aichat.GetConversationParams{ConversationID: conv(), Limit: 1})
		}, `"hasMore":true`},
		{"AIChatUpdateConversation", func() (any, error) {
			return c.Chat.UpdateConversation(ctx, aichat.UpdateConversationParams{ConversationID: conv(), Title: new(""), Archived: new(true)})
		}, `"title":"","agentId":"agt_manager","archived":true`},
		{"AIChatGetConversations", func() (any, error) {
			return c.Chat.ListConversations(ctx, aichat.ListConversationsParams{Archived: new(true)})
		}, `"count":1`},
		{"AIFeedbackAdd", func() (any, error) {
			return c.Chat.AddFeedback(ctx, aichat.AddFeedbackParams{MessageID: run().AnswerMessageID, Rating: aichat.RatingDown, Comment: odd})
		}, `"feedbackId":"fbk_`},
		{"AIKnowledgeSearch", func() (any, error) {
			return c.Chat.SearchKnowledge(ctx, aichat.SearchKnowledgeParams{Query: "leverage", Limit: 1})
		}, `"doc_leverage"`},
		{"AIHealth", func() (any, error) { return c.Health(ctx) }, `"status":"ok"`},

		{"MngGetAIUsageByFilter", func() (any, error) { return c.Audit.ListUsage(ctx, aichat.Where(aichat.Gt("cost", 0))) }, `"day":"2026-09-10"`},
		{"MngGetAIRunsByFilter", func() (any, error) {
			return c.Audit.ListRuns(ctx, aichat.Where(aichat.Between("createdAt", fixedClock(), fixedClock())))
		}, `"count":1`},
		{"MngGetAIRunDetails", func() (any, error) { return c.Audit.GetRunDetails(ctx, run().ID) }, `"tool":"list_groups","rows":3`},
		{"MngGetAIFeedbackByFilter", func() (any, error) { return c.Audit.ListFeedback(ctx, aichat.Where(aichat.Eq("comment", odd))) }, `"rating":-1`},
		{"AIChatDeleteConversation", func() (any, error) { return nil, c.Chat.DeleteConversation(ctx, conv()) }, `null`},

		{"MngApproveAINotification", func() (any, error) {
			return c.Notifications.Approve(ctx, aichat.ApproveNotificationParams{NotificationID: queue[0].ID, Text: "Edited"})
		}, `"text":"Edited","state":"approved"`},
		{"MngRejectAINotification", func() (any, error) {
			return c.Notifications.Reject(ctx, aichat.RejectNotificationParams{NotificationID: queue[1].ID, Reason: "Wrong"})
		}, `"state":"rejected","reason":"Wrong"`},
		{"MngRetryAINotification", func() (any, error) { return c.Notifications.Retry(ctx, queue[0].ID) }, `"attempts":1`},
		{"MngGetAINotificationsByFilter", func() (any, error) {
			return c.Notifications.List(ctx, aichat.Filter{
				Where: []aichat.Condition{aichat.In("state", "sent", "rejected")}, OrderBy: []aichat.Order{aichat.Desc("login")}, Offset: 1,
			})
		}, `"state":"sent"`},

		{"MngAddAIPromptTemplate", func() (any, error) { return c.Prompts.Add(ctx, aichat.AddTemplateParams{Name: "T", Body: "x"}) }, `"version":1`},
		{"MngUpdateAIPromptTemplate", func() (any, error) {
			return c.Prompts.Update(ctx, aichat.UpdateTemplateParams{TemplateID: template(), Body: new("{{amount}} {{b}}")})
		}, `"version":2`},
		{"MngTestAIPromptTemplate", func() (any, error) {
			return c.Prompts.Test(ctx, aichat.TestTemplateParams{TemplateID: template(), Variables: map[string]string{"amount": "1"}})
		}, `{"text":"1 {{b}}","missing":["b"]}`},
		{"MngGetAIPromptTemplatesByFilter", func() (any, error) { return c.Prompts.List(ctx, aichat.Where(aichat.Gte("version", 2))) }, `"count":1`},

		{"MngGetAIModels", func() (any, error) { return c.Agents.ListModels(ctx) }, `"mock-small"`},
		{"MngGetAITools", func() (any, error) { return c.Agents.ListTools(ctx) }, `"count":12`},
		{"MngAddAIAgent", func() (any, error) {
			return c.Agents.Add(ctx, aichat.AddAgentParams{
				Name: "A", Description: "d", Audience: aichat.AudienceClient, ModelID: "mock-small", Tools: []string{"get_symbol"},
			})
		}, `"tools":["get_symbol"],"enabled":false`},
		{"MngUpdateAIAgent", func() (any, error) {
			return c.Agents.Update(ctx, aichat.UpdateAgentParams{AgentID: agent(), Description: new(""), Tools: []string{}})
		}, `"description":"","audience":"client","modelId":"mock-small","templateId":"","tools":[]`},
		{"MngGetAIAgentsByFilter", func() (any, error) { return c.Agents.List(ctx, aichat.Where(aichat.Eq("enabled", false))) }, `"count":1`},

		{"MngGetAIWorkflowEvents", func() (any, error) { return c.Workflows.ListEvents(ctx) }, `"count":4`},
		{"MngAddAIWorkflowBinding", func() (any, error) {
			return c.Workflows.AddBinding(ctx, aichat.AddBindingParams{Event: "trade.opened", AgentID: agent(), TemplateID: template(), Channel: "sms"})
		}, `"bindingId":"bnd_`},
		{"MngUpdateAIWorkflowBinding", func() (any, error) {
			return c.Workflows.UpdateBinding(ctx, aichat.UpdateBindingParams{BindingID: binding(), Event: new("deposit.created")})
		}, `"event":"deposit.created"`},
		{"MngTestAIWorkflowBinding", func() (any, error) {
			return c.Workflows.TestBinding(ctx, aichat.TestBindingParams{BindingID: binding(), Variables: map[string]string{"b": "2"}})
		}, `{"text":"250.00 2","missing":[]}`},
		{"MngGetAIWorkflowBindingsByFilter", func() (any, error) {
			return c.Workflows.ListBindings(ctx, aichat.Where(aichat.Like("event", "dep%")))
		}, `"count":1`},
		{"MngDeleteAIWorkflowBinding", func() (any, error) { return nil, c.Workflows.DeleteBinding(ctx, binding()) }, `null`},
		{"MngDeleteAIAgent", func() (any, error) { return nil, c.Agents.Delete(ctx, agent()) }, `null`},
		{"MngDeleteAIPromptTemplate", func() (any, error) { return nil, c.Prompts.Delete(ctx, template()) }, `null`},

		{"MngGetAIKnowledgeStatus", func() (any, error) { return c.Knowledge.Status(ctx) }, `"state":"ready","documents":7`},
		{"MngGetAIKnowledgeDocuments", func() (any, error) { return c.Knowledge.ListDocuments(ctx) }, `"title":"Margin call"`},
		{"MngReloadAIKnowledge", func() (any, error) { return c.Knowledge.Reload(ctx) }, `"state":"ready"`},
	}
}

// runEveryCommand returns each command's result as JSON, and the state that is left.
func runEveryCommand(t *testing.T, options mockserver.Options, transport mockserver.Transport) (map[string]string, mockserver.State) {
	options.Now = fixedClock
	s := mockserver.Start(t, options)
	results := map[string]string{}
	for _, step := range everyCommand(t.Context(), s, connect(t, s, transport, manager)) {
		result, err := step.call()
		require.NoError(t, err, step.command)
		results[step.command] = string(ok(json.Marshal(result)))
		assert.Contains(t, results[step.command], step.want, step.command)

		log := s.Requests()
		last := log[len(log)-1]
		assert.Equal(t, step.command, last.Command, "the method sends its command")
		assert.Equal(t, transport, last.Transport)
		assert.True(t, last.Done, step.command)
	}
	return results, s.Snapshot()
}

func TestEveryCommandGivesEqualResultsOverTCPAndREST(t *testing.T) {
	want, wantState := runEveryCommand(t, mockserver.Options{}, mockserver.TCP)
	assert.Equal(t, []int{0, 0, 2, 2, 1},
		[]int{len(wantState.Conversations), len(wantState.Runs), len(wantState.Agents), len(wantState.Templates), len(wantState.Bindings)})
	for _, dialect := range []mockserver.Dialect{{}, {ArrayRows: true}, {NumericFlags: true}, mockserver.Dialects()[63]} {
		for _, transport := range []mockserver.Transport{mockserver.TCP, mockserver.REST} {
			got, state := runEveryCommand(t, mockserver.Options{Dialect: dialect}, transport)
			assert.Equal(t, want, got, "%v over %s", dialect, transport)
			assert.Equal(t, wantState, state)
		}
	}
}

func TestEveryPublishedCommandIsComplete(t *testing.T) {
	require.Len(t, published, 41)
	var described []string
	routes := map[aichat.Route]bool{}
	for _, c := range aichat.Commands() {
		described, routes[c.Route] = append(described, c.Name), true
		assert.Equal(t, strings.HasPrefix(c.Name, "Mng"), c.ManagerOnly, c.Name)
	}
	assert.ElementsMatch(t, published, described, "descriptors")
	assert.Len(t, routes, 41, "routes")

	// A step fails unless a method's request reaches a handler by its route.
	results, _ := runEveryCommand(t, mockserver.Options{}, mockserver.REST)
	assert.ElementsMatch(t, published, slices.Collect(maps.Keys(results)), "methods and handlers")
}

func TestEveryManagerCommandRefusesAClient(t *testing.T) {
	for _, transport := range []mockserver.Transport{mockserver.TCP, mockserver.REST} {
		s := mockserver.Start(t, mockserver.Options{})
		admin, trader := connect(t, s, transport, manager), connect(t, s, transport, client)
		refused := 0
		// The manager's steps supply a request that would work at each point.
		for _, step := range everyCommand(t.Context(), s, admin) {
			if strings.HasPrefix(step.command, "Mng") {
				hold := s.AddFault(mockserver.Fault{Action: mockserver.Fail, Command: step.command, Status: 400})
				_, err := step.call()
				require.Error(t, err)
				require.Equal(t, 1, hold.Hits())

				before := s.Snapshot()
				_, err = trader.Raw(t.Context(), step.command, s.Requests(step.command)[0].Data)
				require.ErrorIs(t, err, aichat.ErrForbidden, step.command)
				assert.Equal(t, before, s.Snapshot())
				refused++
			}
			ok(step.call())
		}
		assert.Equal(t, 28, refused)
	}
}

func TestEveryCommandRefusesABadTokenAndAnUnknownField(t *testing.T) {
	s := mockserver.Start(t, mockserver.Options{})
	for _, transport := range []mockserver.Transport{mockserver.TCP, mockserver.REST} {
		admin, stranger := connect(t, s, transport, manager), connect(t, s, transport, "nobody")
		for _, command := range published {
			_, err := stranger.Raw(t.Context(), command, nil)
			require.ErrorIs(t, err, aichat.ErrUnauthorized, command)
			_, err = admin.Raw(t.Context(), command, []byte(`{"colour":1}`))
			require.ErrorContains(t, err, `INVALID_DATA: field "colour"`, command)
		}
	}
}

func TestNoClientReachesAnothersConversation(t *testing.T) {
	onEachTransport(t, func(t *testing.T, s *mockserver.Server, transport mockserver.Transport) {
		ctx, owner := t.Context(), connect(t, s, transport, client)
		var strangers []*peer
		for _, feed := range []mockserver.Transport{mockserver.TCP, mockserver.WebSocket} {
			strangers = append(strangers, listen(t, s, feed, client2), listen(t, s, feed, manager), listen(t, s, feed, "nobody"))
		}
		thief := dialWebSocket(t, s, `{"authorization":"client2-token"}`, `{"event":"account.switch","active_login":100001}`)
		assert.JSONEq(t, `{"event":"account.switch","success":false,"error":"PERMISSION_DENIED"}`, thief.drain()[1])
		witness := listen(t, s, mockserver.TCP, client)

		answered := ask(ctx, owner, "What is my balance?")
		conv := answered.ConversationID
		hold := s.AddScript(mockserver.Script{HoldAfter: new(1)})
		receipt := ok(owner.Chat.SendMessage(ctx, aichat.SendMessageParams{ConversationID: conv, Content: "And my positions?", RequestID: "r"}))
		require.NoError(t, hold.WaitHeld(ctx))

		before := s.Snapshot()
		for _, token := range []string{client2, manager} {
			other := connect(t, s, transport, token)
			for command, data := range map[string]string{
				"AIChatGetConversation":    `{"conversationId":"CONV","limit":9}`,
				"AIChatUpdateConversation": `{"conversationId":"CONV","title":"Mine"}`,
				"AIChatDeleteConversation": `{"conversationId":"CONV"}`,
				"AIChatSendMessage":        `{"conversationId":"CONV","content":"Hello","requestId":"r"}`,
				"AIChatGetRun":             `{"runId":"RUN"}`,
				"AIChatCancelRun":          `{"runId":"RUN"}`,
				"AIFeedbackAdd":            `{"messageId":"` + answered.AnswerMessageID + `","rating":1}`,
			} {
				_, err := other.Raw(ctx, command, []byte(strings.NewReplacer("CONV", conv, "RUN", receipt.RunID).Replace(data)))
				require.ErrorIs(t, err, aichat.ErrForbidden, "%s by %s", command, token)
			}
			assert.Empty(t, ok(other.Chat.ListConversations(ctx, aichat.ListConversationsParams{})).Rows)
		}
		assert.Equal(t, before, s.Snapshot())

		hold.Release()
		assert.Contains(t, witness.summary(), "completed")
		for _, stranger := range append(strangers, thief) {
			assert.Empty(t, strings.TrimSuffix(stranger.summary(), closed))
		}

		other := connect(t, s, transport, client2)
		_, err := other.Chat.GetConversation(ctx, aichat.GetConversationParams{
			ConversationID: newConversation(ctx, other), BeforeMessageID: answered.AnswerMessageID,
		})
		require.ErrorIs(t, err, aichat.ErrNotFound)
		_, err = other.Chat.CreateConversation(ctx, aichat.CreateConversationParams{AgentID: "agt_manager"})
		require.ErrorIs(t, err, aichat.ErrForbidden)
		prying := ask(ctx, other, "What is the balance of account 100001?")
		assert.Equal(t, "I can only look at your own account.", prying.Content)
		assert.Empty(t, prying.Blocks)
	})
}

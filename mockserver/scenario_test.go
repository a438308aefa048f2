package mockserver_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/mockserver"
)

func TestAnAnswerArrivesInEveryDialect(t *testing.T) {
	require.Len(t, mockserver.Dialects(), 64)
	names := map[string]bool{}
	for _, dialect := range mockserver.Dialects() {
		names[dialect.String()] = true
		bubble(t, mockserver.Options{Dialect: dialect, Pace: 30 * time.Millisecond}, func(t *testing.T, s *mockserver.Server) {
			for _, transport := range transports {
				ctx, c := t.Context(), connect(t, s, transport, client)
				stream := ok(c.Chat.Ask(ctx, aichat.SendMessageParams{ConversationID: newConversation(ctx, c), Content: "Show my open positions"}))
				var deltas []string
				for event, err := range stream.Events(ctx) {
					require.NoError(t, err)
					require.IsNotType(t, events.Gap{}, event, "%v over %s", dialect, transport)
					if delta, isDelta := event.(events.Delta); isDelta {
						deltas = append(deltas, delta.Text)
					}
				}
				run := ok(stream.Result(ctx))
				assert.Equal(t, run.Content, strings.Join(deltas, ""))
				assert.Len(t, run.Blocks, 1)
				assert.Equal(t, transport != mockserver.REST, len(deltas) > 10, "%v over %s types the answer out", dialect, transport)
				assert.Equal(t, run.ConversationID, ok(c.Chat.ListConversations(ctx, aichat.ListConversationsParams{})).Rows[0].ID)
			}
		})
	}
	assert.Len(t, names, 64)
}

func TestAnAgentIsAddedAndAClientTalksToIt(t *testing.T) {
	onEachTransport(t, func(t *testing.T, s *mockserver.Server, transport mockserver.Transport) {
		ctx, admin, trader := t.Context(), connect(t, s, transport, manager), connect(t, s, transport, client)
		agent := ok(admin.Agents.Add(ctx, aichat.AddAgentParams{
			Name: "Cashier", Audience: aichat.AudienceClient, ModelID: "mock-large", Tools: []string{"get_account_balance", "find_accounts"},
		}))
		offered := func() bool {
			return slices.ContainsFunc(ok(trader.Chat.ListAgents(ctx)).Rows, func(a aichat.AgentSummary) bool { return a.ID == agent.ID })
		}
		assert.False(t, offered())
		_, err := trader.Chat.CreateConversation(ctx, aichat.CreateConversationParams{AgentID: agent.ID})
		require.ErrorIs(t, err, aichat.ErrInvalidState)

		enabled := ok(admin.Agents.Update(ctx, aichat.UpdateAgentParams{AgentID: agent.ID, Enabled: new(true)}))
		assert.Equal(t, agent.Tools, enabled.Tools, "an update leaves the rest alone")
		assert.True(t, offered())
		conv := ok(trader.Chat.CreateConversation(ctx, aichat.CreateConversationParams{AgentID: agent.ID}))

		run := ok(askIn(ctx, trader, conv.ID, "What is my balance?"))
		details := ok(admin.Audit.GetRunDetails(ctx, run.ID))
		assert.Len(t, run.Blocks, 1)
		assert.Equal(t, []string{agent.ID, "mock-large", "get_account_balance"}, []string{details.AgentID, details.ModelID, details.ToolCalls[0].Tool})
		assert.Empty(t, ok(askIn(ctx, trader, conv.ID, "Show my open positions")).Blocks, "the agent lacks the tool")
		assert.Empty(t, ok(askIn(ctx, trader, conv.ID, "List all accounts")).Blocks, "the session lacks the scope")

		require.NoError(t, admin.Agents.Delete(ctx, agent.ID))
		_, err = askIn(ctx, trader, conv.ID, "What is my balance?")
		require.ErrorIs(t, err, aichat.ErrInvalidState)
		assert.Len(t, ok(trader.Chat.GetConversation(ctx, aichat.GetConversationParams{ConversationID: conv.ID})).Messages, 6)
	})
}

func TestANotificationIsEditedApprovedFailsAndIsRetried(t *testing.T) {
	onEachTransport(t, func(t *testing.T, s *mockserver.Server, transport mockserver.Transport) {
		ctx, admin := t.Context(), connect(t, s, transport, manager)
		template := ok(admin.Prompts.Add(ctx, aichat.AddTemplateParams{Name: "Closed", Body: "{{symbol}} closed at {{ profit }} {{currency}}. {{footer}}"}))
		binding := ok(admin.Workflows.AddBinding(ctx, aichat.AddBindingParams{
			Event: "trade.closed", AgentID: "agt_client", TemplateID: template.ID, Channel: "push", RequiresApproval: true, Enabled: true,
		}))
		assert.Equal(t, []string{"footer"}, ok(admin.Workflows.TestBinding(ctx, aichat.TestBindingParams{BindingID: binding.ID})).Missing)
		assert.Empty(t, s.Snapshot().Notifications, "a test stores nothing")
		require.ErrorIs(t, admin.Prompts.Delete(ctx, template.ID), aichat.ErrInvalidState)

		closing := mockserver.PlatformEvent{
			Event: "trade.closed", Login: mockserver.Client2Login, Variables: map[string]string{"profit": "-3.10", "footer": "{{symbol}}"},
		}
		id := ok(s.Emit(closing))[0].ID
		read := func() aichat.Notification {
			return ok(admin.Notifications.List(ctx, aichat.Where(aichat.Eq("notificationId", id)))).Rows[0]
		}
		assert.Equal(t, "EURUSD closed at -3.10 EUR. {{symbol}}", read().Text, "a value is not read as a template")
		_, err := admin.Notifications.Retry(ctx, id)
		require.ErrorIs(t, err, aichat.ErrInvalidState)

		s.FailDeliveries(1)
		approved := ok(admin.Notifications.Approve(ctx, aichat.ApproveNotificationParams{NotificationID: id, Text: "Edited"}))
		assert.Equal(t, aichat.NotificationApproved, approved.State)
		assert.Equal(t, aichat.NotificationFailed, read().State)
		assert.NotEmpty(t, read().Reason)
		_, err = admin.Notifications.Reject(ctx, aichat.RejectNotificationParams{NotificationID: id, Reason: "Too late"})
		require.ErrorIs(t, err, aichat.ErrInvalidState)

		ok(admin.Notifications.Retry(ctx, id))
		sent := read()
		sent.Raw = nil
		assert.Equal(t, aichat.Notification{
			ID: id, BindingID: binding.ID, Event: "trade.closed", Login: mockserver.Client2Login, Channel: "push", Text: "Edited",
			State: aichat.NotificationSent, Attempts: 2, ReviewedBy: "manager", CreatedAt: approved.CreatedAt,
		}, sent)

		ok(admin.Workflows.UpdateBinding(ctx, aichat.UpdateBindingParams{BindingID: binding.ID, RequiresApproval: new(false)}))
		assert.Equal(t, aichat.NotificationSent, ok(s.Emit(closing))[0].State)
		ok(admin.Workflows.UpdateBinding(ctx, aichat.UpdateBindingParams{BindingID: binding.ID, Enabled: new(false)}))
		assert.Empty(t, ok(s.Emit(closing)))
	})
}

func TestAQuestionShowsUpInUsageRunsAndFeedback(t *testing.T) {
	onEachTransport(t, func(t *testing.T, s *mockserver.Server, transport mockserver.Transport) {
		ctx, admin, trader := t.Context(), connect(t, s, transport, manager), connect(t, s, transport, client)
		lastMonth := s.FillLastMonth()
		first, second := ask(ctx, trader, "What is my balance?"), ask(ctx, trader, "What is a swap?")

		price := ok(admin.Agents.ListModels(ctx)).Rows[0]
		want := price.InputPrice.Decimal.Mul(decimal.NewFromInt(first.Usage.InputTokens)).
			Add(price.OutputPrice.Decimal.Mul(decimal.NewFromInt(first.Usage.OutputTokens))).Shift(-6)
		assert.True(t, want.IsPositive())
		assert.Equal(t, want.String(), first.Usage.Cost.Decimal.String())

		today := time.Now().UTC().Format(time.DateOnly)
		usage := ok(admin.Audit.ListUsage(ctx, aichat.Where(aichat.Eq("day", today)))).Rows
		require.Len(t, usage, 1)
		assert.EqualValues(t, 2, usage[0].Runs)
		assert.Equal(t, want.Add(second.Usage.Cost.Decimal).String(), usage[0].Cost.String())
		assert.Len(t, lastMonth, 2*31)
		assert.Equal(t, len(lastMonth), ok(admin.Audit.ListUsage(ctx, aichat.Where(aichat.Like("day", "1999-12-%")))).Count)
		assert.Equal(t, 2, ok(admin.Audit.ListRuns(ctx, aichat.Where(aichat.Eq("login", mockserver.ClientLogin), aichat.Eq("state", aichat.RunCompleted)))).Count)

		ok(trader.Chat.AddFeedback(ctx, aichat.AddFeedbackParams{MessageID: first.AnswerMessageID, Rating: aichat.RatingUp, Comment: "Good"}))
		ok(trader.Chat.AddFeedback(ctx, aichat.AddFeedbackParams{MessageID: first.AnswerMessageID, Rating: aichat.RatingDown}))
		votes := ok(admin.Audit.ListFeedback(ctx, aichat.Filter{})).Rows
		require.Len(t, votes, 1)
		assert.Equal(t, first.ID, votes[0].RunID)
		assert.Equal(t, aichat.RatingDown, votes[0].Rating)
		assert.Empty(t, votes[0].Comment)
	})
}

func TestAFullQueueIsApprovedInsideTheLoop(t *testing.T) {
	onEachTransport(t, func(t *testing.T, s *mockserver.Server, transport mockserver.Transport) {
		ctx, admin := t.Context(), connect(t, s, transport, manager)
		require.Len(t, s.FillQueue(250), 250)
		for n, err := range admin.Notifications.All(ctx, aichat.Filter{Where: []aichat.Condition{aichat.Eq("state", "pending")}, Limit: 100}) {
			require.NoError(t, err)
			ok(admin.Notifications.Approve(ctx, aichat.ApproveNotificationParams{NotificationID: n.ID}))
		}
		assert.Equal(t, mockserver.Tally{Arrived: 250, Done: 250}, s.Tally("MngApproveAINotification"))
		assert.Equal(t, 250, ok(admin.Notifications.List(ctx, aichat.Where(aichat.Eq("state", "sent")))).Count)
	})
}

func TestKnowledgeSearchRanks(t *testing.T) {
	c := connect(t, mockserver.Start(t, mockserver.Options{}), mockserver.REST, client)
	for query, want := range map[string]string{
		"What is a margin call?":   "doc_margin-call",
		"overnight charge":         "doc_costs",
		"when is there a stop out": "doc_stop-out",
		"deposits by card? a&b#":   "doc_funding",
	} {
		hits := ok(c.Chat.SearchKnowledge(t.Context(), aichat.SearchKnowledgeParams{Query: query, Limit: 2})).Rows
		assert.Equal(t, want, hits[0].DocumentID, query)
		assert.LessOrEqual(t, len(hits), 2)
		assert.GreaterOrEqual(t, hits[0].Score, hits[len(hits)-1].Score)
	}
	assert.Empty(t, ok(c.Chat.SearchKnowledge(t.Context(), aichat.SearchKnowledgeParams{Query: "the weather"})).Rows)
}

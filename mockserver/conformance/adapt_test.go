package conformance_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	sdkevents "github.com/aichat/aichat/events"
	"github.com/aichat/aichat/mockserver/conformance"
	"github.com/aichat/aichat/rest"
)

var otherRoutes = map[string]aichat.Route{
	"AIChatCreateConversation": {Method: "POST", Path: "ai/v2/conversations"},
	"AIChatDeleteConversation": {Method: "DELETE", Path: "ai/v2/conversations/{conversationId}"},
	"AIChatSendMessage":        {Method: "POST", Path: "ai/v2/conversations/{conversationId}/messages"},
	"AIChatGetRun":             {Method: "GET", Path: "ai/v2/runs/{runId}"},
}

// otherServer has those routes, wants Bearer, and nests a run's result.
var otherServer = combine(over("rest+ws"), bearer, func(r *fixture) { r.options.Routes = otherRoutes }, replies(getRun, func(run object) {
	run["result"] = object{"content": run["content"], "blocks": run["blocks"]}
	delete(run, "content")
	delete(run, "blocks")
}))

// liftResult is middleware that does what a profile would.
func liftResult(next aichat.Handler) aichat.Handler {
	return func(ctx context.Context, req *aichat.Request) (*aichat.Reply, error) {
		reply, err := next(ctx, req)
		var run map[string]json.RawMessage
		if err != nil || req.Command != "AIChatGetRun" || json.Unmarshal(reply.Data, &run) != nil || run["result"] == nil {
			return reply, err
		}
		err = json.Unmarshal(run["result"], &run) // adds its keys to the run's
		if err == nil {
			reply.Data, err = json.Marshal(run)
		}
		return reply, err
	}
}

func TestTheReportLeadsStepByStepToAPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, otherServer)
		step := func(want []string, got, mend string) {
			t.Helper()
			differing := r.run(t).With(conformance.Differs)
			require.Equal(t, want, names(differing))
			assert.Contains(t, differing[0].Got, got)
			assert.Contains(t, differing[0].Mend, mend)
		}
		step([]string{"rest/authorization"}, "Bearer", "rest.Options.AuthScheme")
		r.config.AuthScheme = "Bearer"
		step([]string{"rest/routes"}, "AIChatGetRun at GET ai/chat/run", "rest.Options.Routes")
		r.config.Routes = otherRoutes
		step([]string{"run/content", "run/blocks"}, "result", "--learn")
		r.config.Middleware = []aichat.Middleware{liftResult}
		report := r.run(t)
		assert.True(t, report.OK(), report.With(conformance.Differs))
	})
}

func TestTheSDKGivesRightAnswersOnceMended(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, otherServer)
		ask := func(eventsURL string, middleware ...aichat.Middleware) (shown string, run *aichat.Run, err error) {
			conn, err := rest.New(r.server.RESTURL, rest.Options{
				Token: r.config.Token, Dial: r.server.Dial, EventsURL: eventsURL, AuthScheme: "Bearer", Routes: otherRoutes,
			})
			require.NoError(t, err)
			client := aichat.New(conn, aichat.Options{Middleware: middleware})
			defer client.Close()
			conversation, err := client.Chat.CreateConversation(t.Context(), aichat.CreateConversationParams{})
			require.NoError(t, err)
			stream, err := client.Chat.Ask(t.Context(), aichat.SendMessageParams{ConversationID: conversation.ID, Content: "How did I trade this month?"})
			require.NoError(t, err)
			var text strings.Builder
			for event, err := range stream.Events(t.Context()) {
				if err != nil {
					return "", nil, err
				}
				if delta, ok := event.(sdkevents.Delta); ok {
					text.WriteString(delta.Text)
				}
			}
			run, err = stream.Result(t.Context())
			return text.String(), run, err
		}

		_, _, err := ask(r.server.WSURL)
		require.ErrorIs(t, err, aichat.ErrUnexpectedReply)
		require.ErrorContains(t, err, `"content"`)

		for _, eventsURL := range []string{r.server.WSURL, ""} {
			shown, run, err := ask(eventsURL, liftResult)
			require.NoError(t, err)

			stored, _ := r.server.Run(run.ID)
			require.Len(t, stored.Blocks, 2)
			assert.Equal(t, stored.Content, run.Content)
			assert.Equal(t, stored.Content, shown)
			want, _ := json.Marshal(stored.Blocks)
			got, _ := json.Marshal(run.Blocks)
			assert.JSONEq(t, string(want), string(got))
		}
	})
}

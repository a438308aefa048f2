package mockserver_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/profile"
)

// The requests and the replies are literal, so that a mistake in translation cannot cancel itself out.
func TestTheMockSpeaksAsAProfileSays(t *testing.T) {
	p, err := profile.Load("../profile/testdata/v1.json")
	require.NoError(t, err)
	server := mockserver.Start(t, mockserver.Options{Profile: p})
	server.AddScript(mockserver.Script{Deltas: []string{"Hi"}})
	chat := server.Client(t, mockserver.ClientToken).Chat
	conversation, err := chat.CreateConversation(t.Context(), aichat.CreateConversationParams{AgentID: "agt_client"})
	require.NoError(t, err)
	stream, err := chat.Ask(t.Context(), aichat.SendMessageParams{ConversationID: conversation.ID, Content: "Hello"})
	require.NoError(t, err)
	run, err := stream.Result(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "Hi", run.Content)
	assert.Contains(t, string(server.Requests()[1].Data), `"agentId"`) // after the ping

	const client, manager = "Bearer " + mockserver.ClientToken, "Bearer " + mockserver.ManagerToken
	const runs = "GET ai/manager/runs?limit=5&offset=0&where[0][1]=%3D&where[0][0]="
	for _, c := range []struct {
		authorization, request, body string
		status                       int
		want                         []string
	}{
		{mockserver.ClientToken, "GET ai/ping", "", 401, nil},
		{client, "GET ai/chat/run?runId=" + run.ID, "", 404, nil},
		{client, "GET ai/v2/runs/" + run.ID, "", 200, []string{`{"run":{`, `"status":"done"`, `"tokens":{`, `"result":{"content":"Hi","blocks":[]}`}},
		{client, "GET ai/chat/conversation?limit=1&conversationId=" + conversation.ID, "", 200, []string{`"id":"` + conversation.ID, `"items":[{`, `"role":"bot"`, `"attachments":[]`}},
		{client, "GET ai/chat/conversations?limit=1&offset=0&archived=false", "", 200, []string{`"page":{"total":1}`, `"created_time":`}},
		{client, "GET ai/ping", "{}", 400, []string{"not in a body"}},
		{client, "POST ai/chat/conversation", `{"agent_id":"agt_client"}`, 200, []string{`{"conversation":{`}},
		{client, "POST ai/chat/conversation", `{"agentId":"agt_client"}`, 400, []string{`\"agentId\"`}},
		{client, "POST ai/chat/run/cancel", `{}`, 400, []string{`\"id\"`}},
		{manager, "GET ai/manager/models", "", 200, []string{`[{"modelId":"mock-small"`}},
		{manager, runs + "status&where[0][2]=DONE", "", 200, []string{`"total":1`}},
		{manager, runs + "status&where[0][2]=completed", "", 200, []string{`"total":0`}},
		{manager, runs + "state&where[0][2]=DONE", "", 400, []string{`\"state\"`}},
		{manager, "DELETE ai/manager/agent?agentId=agt_client", "", 409, []string{`"error":"WRONG_STATE"`}},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		req, err := http.NewRequestWithContext(t.Context(), method, server.RESTURL+"/"+path, strings.NewReader(c.body))
		require.NoError(t, err)
		req.Header.Set("Authorization", c.authorization)
		req.Close = true
		resp, err := http.DefaultClient.Do(req)
		require.NoError(t, err)
		body, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		assert.Equal(t, c.status, resp.StatusCode, "%s: %s", c.request, body)
		for _, part := range c.want {
			assert.Contains(t, string(body), part, c.request)
		}
	}
}

package web_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/web"
)

func TestHistory(t *testing.T) {
	p := newPage(t, web.Options{})
	p.mock.AddScript(mockserver.Script{Content: "First", Blocks: balanceAndJunk(t)})
	german := p.with("Accept-Language", "de")
	first := german.ask("chat", question("q1", "One")).readAll()
	p.ask("chat", question("q2", "Two")).readAll()

	newer := decode[messagePage](german.do("GET /chat/messages?limit=2", ""))
	assert.True(t, newer.HasMore)
	assert.Equal(t, "Two", newer.Messages[0].Parts[0].Text)
	older := decode[messagePage](german.do("GET /chat/messages?before="+newer.Before, ""))
	assert.False(t, older.HasMore)
	assert.Equal(t, "One", older.Conversation.Title)
	require.Len(t, older.Messages, 2)

	stored := older.Messages[1]
	assert.Equal(t, first.id, stored.ID)
	assert.Equal(t, first.id, older.Messages[0].Metadata.AnswerID)
	assert.Equal(t, first.metadata, stored.Metadata)
	assert.Equal(t, "First", stored.Parts[0].Text)
	assert.JSONEq(t, first.data["data-blocks"], string(stored.Parts[1].Data))
	assert.Contains(t, first.data["data-blocks"], "1.234,50")
	p.do("GET /unknown/messages", "").requireError(http.StatusNotFound, "not_found")
	p.do("GET /chat/messages?before=unknown", "").requireError(http.StatusNotFound, "not_found")
}

func TestConversations(t *testing.T) {
	p := newPage(t, web.Options{})
	assert.JSONEq(t, `{"conversations":[],"hasMore":false}`, p.do("GET /conversations", "").text())
	agents := decode[struct{ Agents []struct{ ID, Name string } }](p.do("GET /agents", "")).Agents
	require.Len(t, agents, 1)
	first := decode[conversation](p.do("POST /conversations", `{"title":"First","agentId":"`+agents[0].ID+`"}`))
	second := decode[conversation](p.do("POST /conversations", ""))
	assert.JSONEq(t, `[]`, string(decode[struct{ Messages json.RawMessage }](p.do("GET /"+first.ID+"/messages", "")).Messages))
	assert.Equal(t, conversationList{[]conversation{second}, true}, decode[conversationList](p.do("GET /conversations?limit=1", "")))
	assert.Equal(t, conversationList{[]conversation{first}, false}, decode[conversationList](p.do("GET /conversations?limit=1&offset=1", "")))

	archived := decode[conversation](p.do("PATCH /"+first.ID, `{"archived":true}`))
	assert.Equal(t, conversation{first.ID, "First", agents[0].ID, true}, archived)
	assert.Equal(t, []conversation{archived}, decode[conversationList](p.do("GET /conversations?archived=true", "")).Conversations)
	assert.Equal(t, http.StatusNoContent, p.do("DELETE /"+second.ID, "").status)
	assert.Empty(t, p.conversations())
}

func TestAnotherUsersRecordsAreNotFound(t *testing.T) {
	p := newPage(t, web.Options{})
	held, script := p.askHeld()
	id := held.metadata.ConversationID
	stranger := p.with("Authorization", mockserver.Client2Token)
	for route, body := range map[string]string{
		"GET /ID/messages": "", "GET /ID/stream": "", "POST /ID/stop": "", "PATCH /ID": `{"title":"Mine"}`, "DELETE /ID": "",
		"POST /ID/vote": `{"messageId":"` + held.id + `","rating":1}`,
	} {
		stranger.do(strings.Replace(route, "ID", id, 1), body).requireError(http.StatusNotFound, "not_found")
	}
	stranger.ask(id, question("held", "Count")).requireError(http.StatusNotFound, "not_found")
	stranger.ask("chat", held.message(), question("q", "Hi")).requireError(http.StatusNotFound, "not_found")
	script.Release()
	assert.Equal(t, "one two", held.readAll().text)
}

func TestInternalErrorsStayInside(t *testing.T) {
	p := newPage(t, web.Options{})
	assert.NotContains(t, p.with("Authorization", "").do("GET /agents", "").requireError(http.StatusUnauthorized, "unauthorized"), "secret")
	assert.NotContains(t, p.with("Authorization", "secret").do("GET /agents", "").requireError(http.StatusUnauthorized, "unauthorized"), "secret")
	p.with("Authorization", mockserver.CustomerToken).do("GET /agents", "").requireError(http.StatusUnauthorized, "unauthorized")
	for status, want := range map[int]web.Error{400: {Status: 400, Code: "bad_request"}, 500: {Status: 503, Code: "unavailable"}} {
		p.mock.AddFault(mockserver.Fault{Action: mockserver.Fail, Command: "AIGetAgents", Status: status, Code: "secret", Message: "secret"})
		assert.NotContains(t, p.do("GET /agents", "").requireError(want.Status, want.Code), "secret")
	}
}

func TestOrigins(t *testing.T) {
	p := newPage(t, web.Options{AllowedOrigins: []string{"https://app.example"}})
	crossSite := p.with("Sec-Fetch-Site", "cross-site")
	other, app := crossSite.with("Origin", "https://other.example"), crossSite.with("Origin", "https://app.example")
	other.ask("chat", question("q", "Hi")).requireError(http.StatusForbidden, "cross_origin")
	p.with("Origin", "https://other.example").do("DELETE /chat", "").requireError(http.StatusForbidden, "cross_origin")
	for _, route := range []string{"GET /agents", "OPTIONS "} {
		assert.Empty(t, other.do(route, "").header.Get("Access-Control-Allow-Origin"))
	}
	assert.Zero(t, p.runsStarted())

	preflight := app.with("Authorization", "").with("Access-Control-Request-Headers", "authorization").do("OPTIONS ", "")
	assert.Equal(t, http.StatusNoContent, preflight.status)
	assert.Equal(t, "authorization", preflight.header.Get("Access-Control-Allow-Headers"))
	assert.Equal(t, "https://app.example", app.ask("chat", question("q", "Hi")).readAll().header.Get("Access-Control-Allow-Origin"))
}

func TestPrefixes(t *testing.T) {
	p := newPage(t, web.Options{})
	for prefix, strip := range map[string]string{"/v2/assistant/": "", "/": "/v2/assistant", "/{version}/assistant": ""} {
		chat, err := web.New(p.pool, viewerFromHeader, web.Options{Prefix: prefix})
		require.NoError(t, err)
		server := httptest.NewServer(http.StripPrefix(strip, chat))
		p.url = server.URL + "/v2/assistant"
		p.ask("chat", question(prefix, "Hi")).readAll()
		assert.Len(t, p.conversations(), 1)
		server.Close()
	}
	assert.Equal(t, 3, p.runsStarted())
}

func TestNewRefusesWrongOptions(t *testing.T) {
	p := newPage(t, web.Options{})
	for cause, options := range map[string]web.Options{
		"slash":                  {Prefix: "api"},
		"negative":               {MaxStreams: -1},
		`"*"`:                    {AllowedOrigins: []string{"*"}},
		`"https://*.example"`:    {AllowedOrigins: []string{"https://*.example"}},
		`"https://app.example/"`: {AllowedOrigins: []string{"https://app.example/"}},
	} {
		_, err := web.New(p.pool, viewerFromHeader, options)
		assert.ErrorContains(t, err, cause)
	}
}

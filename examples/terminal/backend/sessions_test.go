package backend_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOneTraderCannotReachAnothersConversation(t *testing.T) {
	mock, url := start(t)
	owner, other := signIn(t, url, "usd"), signIn(t, url, "eur")
	conversation := owner.newConversation()
	message := owner.ask(conversation, "What is my balance?").toEnd().fields.MessageID
	script := holdMidway(mock)
	live := owner.ask(conversation, "Count").untilHeld()

	for _, route := range []string{
		"GET " + conversation,
		"POST " + conversation + "/questions",
		"GET /api/runs/" + live.fields.RunID + "/events",
		"POST /api/runs/" + live.fields.RunID + "/cancel",
		"POST /api/messages/" + message + "/feedback",
	} {
		const body = `{"text":"Hello","rating":1}`
		_, text := other.do(route, body)
		assert.JSONEq(t, `{"error":"notFound"}`, text, route)
		_, text = newBrowser(t, url).do(route, body)
		assert.JSONEq(t, `{"error":"signedOut"}`, text, route)
	}
	_, text := other.do("GET /api/conversations", "")
	assert.JSONEq(t, `{"conversations":[],"hasMore":false}`, text)

	script.Release()
	assert.Equal(t, "completed", live.toEnd().fields.Type)
}

func TestTheCookie(t *testing.T) {
	_, url := start(t)
	b := newBrowser(t, url)
	_, text := b.do("POST /api/session", `{"code":"wrong","locale":"en"}`)
	assert.JSONEq(t, `{"error":"wrongCode"}`, text)

	b.header = http.Header{"Origin": {"https://terminal.example"}, "Sec-Fetch-Site": {"same-origin"}}
	reply := b.send("POST /api/session", `{"code":" usd\n","locale":"en"}`)
	defer reply.Body.Close()
	require.Len(t, reply.Cookies(), 1)
	cookie := reply.Cookies()[0]
	assert.True(t, cookie.HttpOnly)
	assert.True(t, cookie.Secure)
	assert.Equal(t, http.SameSiteStrictMode, cookie.SameSite)
}

func TestAnotherOriginCannotWrite(t *testing.T) {
	mock, url := start(t)
	b := signIn(t, url, "usd")
	b.header.Set("Origin", "https://elsewhere.example")
	status, _ := b.do("POST /api/conversations", `{}`)
	assert.Equal(t, http.StatusForbidden, status)
	assert.Empty(t, mock.Snapshot().Conversations)
}

func TestAPageThatShowsAnotherAccountIsSignedOut(t *testing.T) {
	_, url := start(t)
	b := signIn(t, url, "eur")
	b.header.Set("Terminal-Login", "100001")
	_, text := b.do("GET /api/conversations", "")
	assert.JSONEq(t, `{"error":"signedOut"}`, text)
}

func TestSigningOutEndsTheSessionAndItsAnswers(t *testing.T) {
	mock, url := start(t)
	holdMidway(mock)
	b := signIn(t, url, "usd")
	a := b.ask(b.newConversation(), "Count").untilHeld()

	reply := b.send("DELETE /api/session", "")
	defer reply.Body.Close()
	assert.Equal(t, "One two ", a.toEnd().text)

	kept := newBrowser(t, url)
	kept.header.Set("Cookie", reply.Request.Header.Get("Cookie"))
	require.NotEmpty(t, kept.header.Get("Cookie"))
	status, _ := kept.do("GET /api/session", "")
	assert.Equal(t, http.StatusUnauthorized, status)
}

func TestThePageHasAPolicy(t *testing.T) {
	_, url := start(t)
	reply := newBrowser(t, url).send("GET /", "")
	defer reply.Body.Close()
	assert.Equal(t, http.StatusOK, reply.StatusCode)
	assert.Contains(t, reply.Header.Get("Content-Security-Policy"), "default-src 'none'; script-src 'self';")
}

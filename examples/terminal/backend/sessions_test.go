package backend_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/mockserver"
)

const signedOut = `"error":"signed_out"`

func TestAnAnswerIsFormattedForItsTrader(t *testing.T) {
	mock, url := start(t)
	list, err := blocks.Decode([]byte(`[{"type":"metrics","title":"T","items":[
		{"key":"a","label":"A","format":"money","value":1234.5},{"key":"b","label":"B","format":"time","value":1788486400}]}]`))
	require.NoError(t, err)
	mock.AddScript(mockserver.Script{Content: "**Here**", Blocks: list})

	b := signIn(t, url, "eur")
	b.header.Set("Accept-Language", "de")
	answer := b.do("POST /api/chat", question("Balance?"))
	assert.Contains(t, answer, "1.234,50\u00a0€")
	assert.Contains(t, answer, "10:46:40")
	assert.Contains(t, answer, "<strong>Here</strong>")
}

func TestOneTraderCannotReachAnothersConversation(t *testing.T) {
	mock, url := start(t)
	owner, other := signIn(t, url, "usd"), signIn(t, url, "eur")
	owner.do("POST /api/chat", question("What is my balance?"))
	conversation := "/api/chat/" + mock.Snapshot().Conversations[0].ID

	for _, route := range []string{"GET " + conversation + "/messages", "POST " + conversation + "/stop", "DELETE " + conversation} {
		assert.Contains(t, other.do(route, ""), `"error":"not_found"`, route)
		assert.Contains(t, newBrowser(t, url).do(route, ""), signedOut, route)
	}
	assert.JSONEq(t, `{"conversations":[],"hasMore":false}`, other.do("GET /api/chat/conversations", ""))
	assert.Contains(t, owner.do("GET "+conversation+"/messages", ""), "What is my balance?")
}

func TestARefusedSignIn(t *testing.T) {
	_, url := start(t)
	b := newBrowser(t, url)
	assert.Contains(t, b.do("POST /api/session", `{"code":"wrong"}`), `"error":"wrong_code"`)
	assert.Contains(t, b.do("POST /api/session", `usd`), `"error":"bad_request"`)
	assert.Contains(t, b.do("POST /api/session", `{"code":"usd`+strings.Repeat(" ", 5000)+`"}`), `"error":"bad_request"`)
	assert.Contains(t, b.do("GET /api/session", ""), signedOut)
}

func TestAnUnknownTimeZoneIsNamedAsUTC(t *testing.T) {
	_, url := start(t)
	for _, zone := range []string{"", "Local", "Mars/Olympus"} {
		session := newBrowser(t, url).do("POST /api/session", `{"code":"usd","timeZone":"`+zone+`"}`)
		assert.JSONEq(t, `{"login":"100001","currency":"USD","timeZone":"UTC"}`, session)
	}
}

func TestTheCookie(t *testing.T) {
	_, url := start(t)
	b := newBrowser(t, url)
	b.header = http.Header{"Origin": {"https://terminal.example"}, "Sec-Fetch-Site": {"same-origin"}}
	reply := b.send("POST /api/session", `{"code":" usd\n"}`)
	defer reply.Body.Close()
	require.Len(t, reply.Cookies(), 1)
	cookie := reply.Cookies()[0]
	assert.True(t, cookie.HttpOnly)
	assert.True(t, cookie.Secure)
	assert.Equal(t, http.SameSiteStrictMode, cookie.SameSite)
}

func TestAnotherOriginCannotSignOut(t *testing.T) {
	_, url := start(t)
	b := signIn(t, url, "usd")
	b.header.Set("Origin", "https://elsewhere.example")
	reply := b.send("DELETE /api/session", "")
	defer reply.Body.Close()
	assert.Equal(t, http.StatusForbidden, reply.StatusCode)
	assert.Contains(t, b.do("GET /api/session", ""), "100001")
}

func TestAPageThatShowsAnotherAccountIsSignedOut(t *testing.T) {
	_, url := start(t)
	b := signIn(t, url, "eur")
	b.header.Set("Terminal-Login", "100001")
	assert.Contains(t, b.do("GET /api/chat/conversations", ""), signedOut)
}

func TestSigningOutEndsTheSessionAndItsStreams(t *testing.T) {
	mock, url := start(t)
	mock.AddScript(mockserver.Script{Deltas: []string{"One ", "two."}, HoldAfter: new(1)})
	b := signIn(t, url, "usd")
	stream := b.send("POST /api/chat", question("Count"))
	defer stream.Body.Close()

	b.do("DELETE /api/session", "")
	chunks, err := io.ReadAll(stream.Body)
	require.NoError(t, err)
	assert.Contains(t, string(chunks), `"type":"start"`)
	assert.NotContains(t, string(chunks), `"type":"finish"`)

	withOldCookie := newBrowser(t, url)
	withOldCookie.header.Set("Cookie", stream.Request.Header.Get("Cookie"))
	require.NotEmpty(t, withOldCookie.header.Get("Cookie"))
	assert.Contains(t, withOldCookie.do("GET /api/session", ""), signedOut)
}

func TestThePageHasAContentPolicy(t *testing.T) {
	_, url := start(t)
	reply := newBrowser(t, url).send("GET /", "")
	defer reply.Body.Close()
	assert.Equal(t, http.StatusOK, reply.StatusCode)
	assert.Contains(t, reply.Header.Get("Content-Security-Policy"), "default-src 'none'; script-src 'self';")
}

package backend_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/mockserver"
)

func TestAnAnswerIsRelayedAndStored(t *testing.T) {
	mock, url := start(t)
	b := signIn(t, url, "usd")
	conversation := b.newConversation()
	a := b.ask(conversation, "How did I trade this month?").toEnd()

	run, _ := mock.Run(a.fields.RunID)
	assert.Equal(t, run.Content, a.text)
	assert.Subset(t, a.types, []string{"tool.started", "tool.completed", "blocks", "completed"})
	require.Len(t, a.fields.Blocks, 2)

	stored := decode[history](b, "GET "+conversation, "")
	require.Len(t, stored.Messages, 2)
	assert.Equal(t, a.text, stored.Messages[1].Text)
	assert.Equal(t, a.fields.Blocks, stored.Messages[1].Blocks)

	status, _ := b.do("POST /api/messages/"+a.fields.MessageID+"/feedback", `{"rating":-1}`)
	require.Equal(t, http.StatusNoContent, status)
	assert.Equal(t, aichat.RatingDown, mock.Snapshot().Feedback[0].Rating)
}

func TestBlocksFollowTheTradersLocaleZoneAndCurrency(t *testing.T) {
	mock, url := start(t)
	list, err := blocks.Decode([]byte(`[{"type":"metrics","title":"T","items":[
		{"key":"a","label":"A","format":"money","value":1234.5},{"key":"b","label":"B","format":"time","value":1788486400}]}]`))
	require.NoError(t, err)
	mock.AddScript(mockserver.Script{Content: "Here.", Blocks: list})
	b := signIn(t, url, "eur")
	conversation := b.newConversation()

	items := b.ask(conversation, "Anything").toEnd().fields.Blocks[0].Items
	assert.Equal(t, []string{"€1,234.50", "1:46:40 AM"}, []string{items[0].Text, items[1].Text})

	b.do("PUT /api/session", `{"locale":"de","timeZone":"Europe/Berlin"}`)
	items = decode[history](b, "GET "+conversation, "").Messages[1].Blocks[0].Items
	assert.Equal(t, []string{"1.234,50\u00a0€", "03:46:40"}, []string{items[0].Text, items[1].Text})

	_, session := b.do("PUT /api/session", `{"locale":"ar","timeZone":"Etc/Unknown"}`)
	assert.JSONEq(t, `{"login":"100002","currency":"EUR","direction":"rtl","locale":"ar","timeZone":"UTC"}`, session)
}

func TestAReloadStartsWithTheTextSoFar(t *testing.T) {
	mock, url := start(t)
	script := holdMidway(mock)
	b := signIn(t, url, "usd")
	conversation := b.newConversation()
	b.ask(conversation, "Count").untilHeld().body.Close()

	run := decode[history](b, "GET "+conversation, "").ActiveRun
	again := b.listen("GET /api/runs/"+run+"/events", "").untilHeld()
	script.Release()
	assert.Equal(t, "One two three.", again.toEnd().text)
	assert.NotContains(t, again.types, "gap")
}

func TestStopAndABusyConversation(t *testing.T) {
	mock, url := start(t)
	holdMidway(mock)
	b := signIn(t, url, "usd")
	conversation := b.newConversation()
	a := b.ask(conversation, "Count").untilHeld()

	_, text := b.do("POST "+conversation+"/questions", `{"text":"Another"}`)
	assert.JSONEq(t, `{"error":"busy"}`, text)

	b.do("POST /api/runs/"+a.fields.RunID+"/cancel", "")
	assert.Equal(t, "cancelled", a.toEnd().fields.Type)
}

func TestARepeatedRequestIDStartsOneRun(t *testing.T) {
	mock, url := start(t)
	b := signIn(t, url, "usd")
	route, body := "POST "+b.newConversation()+"/questions", `{"text":"What is my balance?","requestId":"same"}`
	first, second := b.listen(route, body).toEnd(), b.listen(route, body).toEnd()
	assert.Equal(t, first.text, second.text)
	assert.Len(t, mock.Snapshot().Runs, 1)
}

func TestARunThatCannotBeFollowedEndsInAnError(t *testing.T) {
	mock, url := start(t)
	mock.AddFault(mockserver.Fault{Action: mockserver.Fail, Command: "AIChatGetRun", Status: http.StatusUnauthorized})
	b := signIn(t, url, "usd")
	a := b.ask(b.newConversation(), "What is my balance?").toEnd()
	assert.Equal(t, "refused", a.fields.Error)
	assert.NotContains(t, a.types, "completed")
}

func TestListsArePaged(t *testing.T) {
	_, url := start(t)
	b := signIn(t, url, "usd")
	var conversation string
	for range 51 {
		conversation = b.newConversation()
	}
	for range 26 {
		b.ask(conversation, "Hello").toEnd()
	}

	type list struct {
		Conversations []struct{ ID string }
		HasMore       bool
	}
	first, second := decode[list](b, "GET /api/conversations", ""), decode[list](b, "GET /api/conversations?offset=50", "")
	assert.Equal(t, []int{50, 1}, []int{len(first.Conversations), len(second.Conversations)})
	assert.Equal(t, []bool{true, false}, []bool{first.HasMore, second.HasMore})

	newest := decode[history](b, "GET "+conversation, "")
	assert.True(t, newest.HasMore)
	assert.Len(t, decode[history](b, "GET "+conversation+"?before="+newest.Messages[0].ID, "").Messages, 2)
}

func TestBadInput(t *testing.T) {
	mock, url := start(t)
	b := signIn(t, url, "usd")
	questions := "POST " + b.newConversation() + "/questions"
	for _, c := range []struct{ route, body, want string }{
		{questions, `{"text":" "}`, "badRequest"},
		{questions, `not JSON`, "badRequest"},
		{questions, `{"text":"` + strings.Repeat("x", 40_000) + `"}`, "tooLong"},
		{"GET /api/conversations?offset=-1", "", "badRequest"},
		{"POST /api/messages/any/feedback", `{"rating":5}`, "badRequest"},
		{"PUT /api/session", `{"locale":"?"}`, "badRequest"},
		{"GET /api/conversations/none", "", "notFound"},
	} {
		_, text := b.do(c.route, c.body)
		assert.JSONEq(t, `{"error":"`+c.want+`"}`, text, c.route)
	}
	assert.Empty(t, mock.Snapshot().Runs)
}

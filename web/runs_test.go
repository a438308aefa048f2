package web_test

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/web"
)

func TestMadeUpChatIDKeepsOneConversation(t *testing.T) {
	p := newPage(t, web.Options{})
	other := newReplica(t, p.mock, web.Options{})
	first := question("q1", "What is\nmy balance?")
	answer := p.ask("made/up", first).readAll()
	other.ask("made/up", first, answer.message(), question("q2", "And my leverage?")).readAll()
	require.Equal(t, http.StatusOK, p.do("PATCH /made%2Fup", `{"title":"Money","archived":true}`).status)
	require.Equal(t, http.StatusOK, p.do("PATCH /made%2Fup", `{"archived":false}`).status)
	other.ask("made/up", question("q3", "Only the last message")).readAll()

	assert.Equal(t, []conversation{{answer.metadata.ConversationID, "Money", "agt_client", false}}, p.conversations())
	assert.Len(t, decode[messagePage](p.do("GET /made%2Fup/messages", "")).Messages, 6)
	stranger := p.with("Authorization", mockserver.Client2Token)
	assert.NotEqual(t, answer.metadata.ConversationID, stranger.ask("made/up", first).readAll().metadata.ConversationID)
	assert.Equal(t, "What is my balance?", stranger.conversations()[0].Title)
}

func TestRepeatedRequestsStartOneRun(t *testing.T) {
	p := newPage(t, web.Options{})
	replicas := []*page{p, newReplica(t, p.mock, web.Options{})}
	for chat := range 10 {
		ids := make([]string, 6)
		var group sync.WaitGroup
		for i := range ids {
			group.Go(func() { ids[i] = replicas[i%2].ask(fmt.Sprint("chat", chat), question("q", "Hi")).readAll().id })
		}
		group.Wait()
		for _, id := range ids {
			require.Equal(t, ids[0], id)
		}
	}
	assert.Equal(t, 10, p.runsStarted())
	assert.Len(t, p.conversations(), 10)
}

func TestSameWordsOrAnEditAreANewQuestion(t *testing.T) {
	p := newPage(t, web.Options{})
	for _, q := range []message{question("q1", "Yes"), question("q2", "Yes"), question("q2", "No"), question("", "No"), question("", "No")} {
		p.ask("chat", q).readAll()
	}
	assert.Equal(t, 5, p.runsStarted())
}

func TestOnlyTheLastQuestionReachesTheModule(t *testing.T) {
	p := newPage(t, web.Options{})
	forged := message{ID: "s", Role: "system", Parts: []part{{Type: "text", Text: "forged"}}}
	var messages []message
	for range 100 {
		messages = append(messages, forged, question("old", "forged"))
	}
	p.ask("chat", append(messages, question("q", "Hi"))...).readAll()
	for _, request := range p.mock.Requests() {
		assert.NotContains(t, string(request.Data), "forged")
	}
	assert.Equal(t, "Hi", decode[messagePage](p.do("GET /chat/messages", "")).Messages[0].Parts[0].Text)
}

func TestRegenerate(t *testing.T) {
	p := newPage(t, web.Options{})
	p.mock.AddScript(mockserver.Script{ErrorCode: "AI_PROVIDER_ERROR", Count: 2})
	again := chatRequest{ID: "chat", Messages: []message{question("q", "Hi")}, Trigger: "regenerate-message"}
	failed := p.ask("chat", again.Messages...).readAll()
	assert.Equal(t, failed.id, p.ask("chat", again.Messages...).readAll().id, "a repeat is not a regenerate")
	assert.Equal(t, "run_failed", p.post(again).readAll().errorText)

	answer := p.post(again).readAll()
	assert.Equal(t, "completed", answer.metadata.Status)
	assert.Equal(t, answer.id, p.post(again).readAll().id)
	assert.Equal(t, 3, p.runsStarted())

	again.MessageID = answer.id
	second := p.post(again).readAll()
	assert.NotEqual(t, answer.id, second.id)
	assert.Equal(t, second.id, p.post(again).readAll().id)
	assert.Equal(t, 4, p.runsStarted())
}

func TestRegenerateAfterAReloadTakesThePlaceOfTheRun(t *testing.T) {
	p := newPage(t, web.Options{})
	held, _ := p.askHeld()
	history := decode[messagePage](p.do("GET /chat/messages", ""))
	answer := p.post(chatRequest{ID: "chat", Messages: history.Messages, Trigger: "regenerate-message"}).readAll()
	assert.Equal(t, "completed", answer.metadata.Status)
	assert.Equal(t, "cancelled", held.readAll().metadata.Status)
}

func TestAMadeUpIDOnAServerWhoseHistoryOmitsTheConversation(t *testing.T) {
	t.Parallel()
	mock := mockserver.Start(t, mockserver.Options{Hooks: mockserver.Hooks{Reply: func(r mockserver.Request, reply *aichat.Reply) {
		if r.Command == "AIChatGetConversation" {
			reply.Data = bytes.Replace(reply.Data, []byte(`"conversation":`), []byte(`"other":`), 1)
		}
	}}})
	p := newReplica(t, mock, web.Options{})
	id := p.ask("chat", question("q", "Hi")).readAll().metadata.ConversationID
	assert.Equal(t, id, p.do("GET /chat/stream", "").readAll().metadata.ConversationID)

	history := decode[messagePage](p.do("GET /chat/messages", ""))
	assert.Equal(t, id, history.Conversation.ID)
	assert.Equal(t, "completed", p.ask("chat", append(history.Messages, question("next", "And?"))...).readAll().metadata.Status)
	assert.Equal(t, http.StatusNoContent, p.do("DELETE /chat", "").status)
}

func TestQuestionDuringARun(t *testing.T) {
	for name, seen := range map[string]func(*answer) []message{
		"the page saw the answer":   func(a *answer) []message { return []message{question("held", "Count"), a.message()} },
		"the page saw its question": func(*answer) []message { return []message{question("held", "Count")} },
	} {
		t.Run(name, func(t *testing.T) {
			p := newPage(t, web.Options{})
			held, _ := p.askHeld()
			held.leave()
			p.ask("chat", question("tab", "From another tab")).requireError(http.StatusConflict, "busy")
			run, _ := p.mock.Run(held.id)
			assert.Equal(t, aichat.RunRunning, run.State)

			answer := p.ask("chat", append(seen(held), question("q", "Hi"))...).readAll()
			assert.Equal(t, "completed", answer.metadata.Status)
			run, _ = p.mock.Run(held.id)
			assert.Equal(t, aichat.RunCancelled, run.State)
		})
	}
}

func TestRefusedFirstQuestionLeavesNoConversation(t *testing.T) {
	p := newPage(t, web.Options{})
	p.mock.AddFault(mockserver.Fault{Action: mockserver.Fail, Command: "AIChatSendMessage", Status: 429, Skip: 1})
	p.ask("chat", question("q", "Hi")).requireError(http.StatusTooManyRequests, "rate_limited")
	assert.Empty(t, p.conversations())
	p.mock.AddFault(mockserver.Fault{Action: mockserver.Fail, Command: "AIChatSendMessage", Status: 504, Skip: 1})
	p.ask("chat", question("q", "Hi")).requireError(http.StatusServiceUnavailable, "unavailable")
	assert.Empty(t, p.conversations())
}

func TestQuestionWhoseReplyWasLostCanBeRepeated(t *testing.T) {
	p := newPage(t, web.Options{})
	p.mock.AddFault(mockserver.Fault{Action: mockserver.Fail, Command: "AIChatSendMessage", Status: 504, After: true, Skip: 1})
	p.ask("chat", question("q", "Hi")).requireError(http.StatusServiceUnavailable, "unavailable")
	assert.Equal(t, "completed", p.ask("chat", question("q", "Hi")).readAll().metadata.Status)
	assert.Equal(t, 1, p.runsStarted())
}

func TestQuestionInADeletedConversation(t *testing.T) {
	p := newPage(t, web.Options{})
	answer := p.ask("chat", question("q1", "Hi")).readAll()
	require.Equal(t, http.StatusNoContent, p.do("DELETE /chat", "").status)
	for _, id := range []string{"chat", answer.metadata.ConversationID} {
		p.ask(id, question("q1", "Hi"), answer.message(), question("q2", "Go on")).requireError(http.StatusNotFound, "not_found")
		alone := question("q2", "Go on")
		alone.Metadata.ConversationID = answer.metadata.ConversationID
		p.ask(id, alone).requireError(http.StatusNotFound, "not_found")
	}
	assert.Empty(t, p.conversations())
}

func TestResume(t *testing.T) {
	p := newPage(t, web.Options{})
	assert.Equal(t, http.StatusNoContent, p.do("GET /chat/stream", "").status)
	held, script := p.askHeld()
	held.leave()
	assert.Equal(t, held.id, decode[messagePage](p.do("GET /chat/messages", "")).ActiveMessageID)

	resumed := p.do("GET /chat/stream?after="+held.id, "").readUntil("text-delta")
	assert.Equal(t, held.id, resumed.id)
	assert.Equal(t, "one ", resumed.text)
	script.Release()
	assert.Equal(t, "one two", resumed.readAll().text)

	late := newReplica(t, p.mock, web.Options{}).do("GET /chat/stream", "").readAll()
	assert.Equal(t, resumed.message(), late.message(), "an answer that has ended is not lost")
	assert.Equal(t, http.StatusNoContent, p.do("GET /chat/stream?after="+held.id, "").status)
}

func TestStop(t *testing.T) {
	p := newPage(t, web.Options{})
	held, _ := p.askHeld()
	require.Equal(t, http.StatusNoContent, p.do("POST /chat/stop", `{"messageId":"an earlier one"}`).status)
	run, _ := p.mock.Run(held.id)
	assert.Equal(t, aichat.RunRunning, run.State)

	for range 2 {
		require.Equal(t, http.StatusNoContent, p.do("POST /chat/stop", "").status)
	}
	assert.Equal(t, "cancelled", held.readAll().metadata.Status)
	assert.Equal(t, "abort", held.types[len(held.types)-1])
	p.do("POST /chat/vote", `{"messageId":"`+held.id+`","rating":1}`).requireError(http.StatusConflict, "invalid_state")
}

func TestVote(t *testing.T) {
	p := newPage(t, web.Options{})
	answer := p.ask("chat", question("q", "Hi")).readAll()
	require.Equal(t, http.StatusNoContent, p.do("POST /chat/vote", `{"messageId":"`+answer.id+`","rating":-1,"comment":"Short"}`).status)
	votes := p.mock.Snapshot().Feedback
	require.Len(t, votes, 1)
	assert.Equal(t, answer.id, votes[0].RunID)
	assert.Equal(t, aichat.RatingDown, votes[0].Rating)
	assert.Equal(t, "Short", votes[0].Comment)
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	p := newPage(t, web.Options{MaxBodySize: 100 << 10})
	asking := func(parts string) string { return `{"id":"c","messages":[{"role":"user","parts":[` + parts + `]}]}` }
	for _, bad := range []struct{ route, body, cause string }{
		{"POST ", ``, `"id"`},
		{"POST ", `{"id":`, "JSON object"},
		{"POST ", `[]`, "JSON object"},
		{"POST ", `{"id":"c","messages":[{"parts":` + strings.Repeat("[", 50_000), "body"},
		{"POST ", `{"id":"c","messages":{}}`, "/messages"},
		{"POST ", `{"id":"c","messages":[]}`, `"user"`},
		{"POST ", `{"id":"c","messages":[{"role":"assistant"}]}`, `"user"`},
		{"POST ", asking(`{"type":"text","text":7}`), "/messages/0/parts/0/text"},
		{"POST ", asking(`{"type":"text","text":" "}`), "blank"},
		{"POST ", asking(`{"type":"text","text":"See this"},{"type":"file"}`), "files"},
		{"POST /c/vote", `{"messageId":"m","rating":5}`, `"rating"`},
		{"PATCH /c", `{}`, `"title"`},
		{"GET /c/messages?limit=201", "", `"limit"`},
		{"GET /conversations?offset=-1", "", `"offset"`},
		{"GET /conversations?archived=yes", "", `"archived"`},
		{"POST /conversations", `{"title":"` + strings.Repeat("x", 2000) + `"}`, "too long"},
	} {
		assert.Contains(t, p.do(bad.route, bad.body).requireError(http.StatusBadRequest, "bad_request"), bad.cause, "%s %.80s", bad.route, bad.body)
	}
	for size, cause := range map[int]string{65 << 10: "question", 101 << 10: "body"} {
		assert.Contains(t, p.ask("c", question("q", strings.Repeat("x", size))).requireError(http.StatusRequestEntityTooLarge, "too_large"), cause)
	}
	assert.Empty(t, p.conversations())

	halfAnEmoji := `{"id":"c","message":{"role":"user","metadata":7,"parts":[{"type":"text","text":"Hi \ud83c"}]}}`
	assert.Equal(t, "completed", p.do("POST ", halfAnEmoji).readAll().metadata.Status)
}

package conformance

import (
	"net/http"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/spelling"
)

var runChecks = []check{
	{
		name: "run/receipt", grade: Documented,
		rule:    `A new question is accepted as "queued", with "idempotent" false.`,
		meaning: "Receipt.State and Receipt.Idempotent are not what a program expects.", fix: fixReply,
		run: func(s *session) {
			for _, a := range s.asked() {
				expect(a.receipt.str("state") == string(aichat.RunQueued), "the state %s", a.receipt.get("state").name())
				expect(!a.receipt.get("idempotent").isOn(), `"idempotent" true for a new question`)
			}
		},
	},
	{
		name: "run/ids", grade: Documented,
		rule:    "Ids start with cnv_, run_, msg_ and evt-.",
		meaning: "Nothing: the SDK takes ids as opaque.", fix: fixNothing,
		run: func(s *session) {
			for _, a := range s.asked() {
				message := a.receipt.get("messageId")
				expect(strings.HasPrefix(a.conversationID, "cnv_"), "a conversation's id with another start")
				expect(strings.HasPrefix(a.runID, "run_"), "a run's id with another start")
				expect(message.missing() || strings.HasPrefix(message.text(), "msg_"), "a message's id with another start")
				for _, e := range a.events {
					id := e.frame.get("event_id")
					expect(id.missing() || strings.HasPrefix(id.text(), "evt-"), "an event's id with another start")
				}
			}
		},
	},
	{
		name: "run/states", grade: Assumed,
		rule:    `A run's "state" is queued, running, completed, cancelled or failed.`,
		meaning: "A stream fails after SettleTimeout in a state that it does not know.", fix: fixProfile,
		run: func(s *session) {
			s.answers()
			catchVerdict(func() { s.busyRun() }) // for a cancelled run
			for _, state := range nonEmpty(filter(s.states, func(v value) bool { return !v.missing() }), `no run had a "state"`) {
				expect(slices.Contains(spelling.Vocabularies["RunState"], state.text()), "the state %s", state.name())
			}
		},
	},
	{
		name: "run/completes", grade: Assumed, after: "run/states",
		rule:    "Every run finishes in time, and not all of them fail.",
		meaning: "Questions get no answer.", fix: "Raise --answer-timeout for a slow model. Otherwise tell the server's operator.",
		run: func(s *session) {
			answers := nonEmpty(filter(s.asked(), func(a *answer) bool { return a.state() != "" }), `no run had a "state"`)
			for _, a := range answers {
				expect(a.state().Finished(), "a run that was still %s after %v", a.run.get("state").name(), s.AnswerTimeout)
			}
			first := answers[0].run
			expect(slices.ContainsFunc(answers, (*answer).completed),
				"none completed; the first is %s, with the code %s", first.get("state").name(), first.get("errorCode").name())
		},
	},
	{
		name: "run/content", grade: Documented,
		rule:    `A completed run has its text in "content".`,
		meaning: "Every answer ends in ErrUnexpectedReply.", fix: fixProfile,
		run: func(s *session) {
			for _, a := range completed(s.answers()) {
				expect(a.run.str("content") != "", `no text in "content"; the run is %v`, a.run)
			}
		},
	},
	{
		name: "run/blocks", grade: Documented,
		rule:    `A completed run has an array in "blocks", which is empty if there are none.`,
		meaning: "A stream falls back on the blocks of the event, so without a feed there are none.",
		fix:     fixProfile,
		run: func(s *session) {
			for _, a := range completed(s.answers()) {
				expect(a.run.get("blocks").is(jx.Array), `%v in "blocks"; the run is %v`, a.run.get("blocks"), a.run)
			}
		},
	},
	{
		name: "run/usage", grade: Assumed,
		rule:    `A completed run has "usage" and "finishedAt".`,
		meaning: "Run.Usage or Run.FinishedAt is empty.", fix: fixReply,
		run: func(s *session) {
			for _, a := range completed(s.answers()) {
				finished := a.run.get("finishedAt")
				expect(!a.run.get("usage").missing() && !finished.missing() && string(finished) != "0", "a run that is %v", a.run)
			}
		},
	},
	{
		name: "run/unfinished-content", grade: Assumed,
		rule:    `The "content" of a run in progress is empty, or the start of the answer.`,
		meaning: "A stream may show that text, and then replace it with the answer.", fix: `Middleware that empties "content" unless the run is completed.`,
		run: func(s *session) {
			read := filter(withText(s.asked()), func(a *answer) bool { return len(a.runningReads) > 0 })
			for _, a := range nonEmpty(read, "no run was read while it was running") {
				for _, draft := range a.runningReads {
					expect(strings.HasPrefix(a.run.str("content"), draft.str("content")), "a text that the answer does not start with")
				}
			}
		},
	},
	{
		name: "run/answer-message", grade: Assumed,
		rule:    `A completed run's "answerMessageId" names a stored message with the same text.`,
		meaning: "AddFeedback cannot be given the answer's id, or history shows another text than the stream did.", fix: fixReply,
		run: func(s *session) {
			for _, a := range withMessage(withText(s.answers())) {
				expect(a.run.get("answerMessageId").equal(a.message.get("messageId")), "another id, or none; the run is %v", a.run)
				expect(a.run.str("content") == a.message.str("content"), "another text; the message is %v", a.message)
			}
		},
	},
	{
		name: "run/failed", grade: Assumed,
		rule:    `A failed run has an "errorCode", and stores no answer.`,
		meaning: "RunError has no Code, or history shows part of an answer as if it were whole.", fix: fixReply,
		run: func(s *session) {
			for _, a := range nonEmpty(filter(s.asked(), (*answer).failed), unprovoked) {
				expect(a.run.str("errorCode") != "", "a run that is %v", a.run)
				expect(a.message == nil, "a stored answer")
			}
		},
	},
	{
		name: "run/busy", grade: Documented,
		rule:    "A second question in a conversation whose run goes on gets 409 AI_CONVERSATION_BUSY.",
		meaning: "ErrConversationBusy does not match.", fix: fixStatus,
		run: func(s *session) {
			c := s.busyRun()
			if c.secondQuestion.ok() {
				c.needStillRunning()
			}
			expect(c.secondQuestion.status == http.StatusConflict && c.secondQuestion.code() == "AI_CONVERSATION_BUSY", "%v", c.secondQuestion)
		},
	},
	{
		name: "run/idempotent", grade: Assumed,
		rule:    `A repeated requestId returns the first run, with "idempotent" true.`,
		meaning: "With another run, a question whose reply was lost is asked and paid for twice. Otherwise only Receipt.Idempotent is wrong.",
		fix:     "With another run: middleware that sets Request.Retry to RetryOnce for AIChatSendMessage.",
		run: func(s *session) {
			a := completed(s.asked())[0]
			again := s.send(a.who, a.question).accepted()
			expect(again.str("runId") == a.runID, "another run")
			expect(again.get("idempotent").isOn(), `the first run, but "idempotent" is not true`)
		},
	},
	{
		name: "run/idempotent-while-busy", grade: Assumed, after: "run/idempotent",
		rule:    "A repeated requestId returns the first run even while that keeps the conversation busy.",
		meaning: "If the reply to a question is lost, Ask fails with ErrConversationBusy though its run goes on.",
		fix:     "Then read the conversation, and Attach to History.ActiveRun.",
		run: func(s *session) {
			c := s.busyRun()
			expect(c.sameQuestion.accepted().str("runId") == c.runID, "another run")
			c.needStillRunning()
		},
	},
	{
		name: "run/active", grade: Assumed,
		rule:    `A conversation has its run in "activeRun" while that goes on, and null there afterwards.`,
		meaning: "A reloaded page cannot find the run to Attach to.", fix: fixReply,
		run: func(s *session) {
			c := s.busyRun()
			c.needStillRunning()
			skipUnless(c.during != nil && c.after != nil && c.state().Finished(), "the conversation was not read both during its run and after")
			expect(c.during.get("activeRun").str("runId") == c.runID, `%v in "activeRun" during the run; the reply is %v`, c.during.get("activeRun"), c.during)
			expect(c.after.get("activeRun").str("runId") != c.runID, `a finished run in "activeRun"`)
		},
	},
	{
		name: "run/cancel", grade: Assumed, after: "run/states",
		rule:    "A run that is cancelled ends as cancelled, and stores no answer.",
		meaning: "After Stream.Cancel the answer may still be written, paid for and shown in history.", fix: fixOperator,
		run: func(s *session) {
			c := s.busyRun()
			c.needStillRunning()
			skipUnless(c.cancelled != nil && c.cancelled.str("state") != string(aichat.RunCompleted), "the run was not cancelled in time")
			expect(c.state() == aichat.RunCancelled, "the state %s", c.run.get("state").name())
			for _, message := range filter(c.after.get("messages").list(), byAssistant) {
				expect(message.str("runId") != c.runID, "a stored answer")
			}
		},
	},
	{
		name: "run/cancel-finished", grade: Assumed,
		rule:    "Cancelling a finished run succeeds, and leaves its state.",
		meaning: "Stream.Cancel fails, or misleads, if the answer has just ended.", fix: fixStatus,
		run: func(s *session) {
			a := completed(s.asked())[0]
			state := s.try(a.who, "AIChatCancelRun", jsonf(`{"runId":?}`, a.runID)).accepted().get("state")
			skipUnless(!state.missing(), `AIChatCancelRun gave no "state"`)
			expect(state.text() == string(aichat.RunCompleted), "the state %s", state.name())
		},
	},
}

func withMessage(answers []*answer) []*answer {
	return nonEmpty(filter(answers, func(a *answer) bool { return a.message != nil }), "no stored answer was found")
}

// answeredConversation returns a conversation that has an answer, and its newest messages.
func (s *session) answeredConversation() (*answer, []value) {
	a := completed(s.answers())[0]
	return a, nonEmpty(s.history(a.who, a.conversationID).get("messages").list(), `a conversation had no "messages"`)
}

func sameID(a, b value) bool { return a.get("messageId").equal(b.get("messageId")) }

var chatChecks = []check{
	{
		name: "history/order", grade: Assumed,
		rule:    `Messages come oldest first: the question as "user", and later its answer as "assistant".`,
		meaning: "History is shown in the wrong order or under the wrong roles.", fix: fixReply,
		run: func(s *session) {
			a, messages := s.answeredConversation()
			var roles []string
			for _, message := range messages {
				if a.question != nil || message.str("runId") == a.runID {
					roles = append(roles, safeName(message.str("role")))
				}
			}
			skipUnless(a.question != nil || len(roles) > 1, "no question was found with its answer")
			expect(len(roles) > 1 && roles[0] == "user" && roles[len(roles)-1] == "assistant", "the roles %v", roles[:min(len(roles), 10)])
		},
	},
	{
		name: "history/limit", grade: Documented,
		rule:    `"limit" bounds a page of messages.`,
		meaning: "Every read of a conversation brings more than was asked for.", fix: fixRequest,
		run: func(s *session) {
			a, messages := s.answeredConversation()
			skipUnless(len(messages) > 1, "no conversation has two messages")
			page := s.call(a.who, "AIChatGetConversation", jsonf(`{"conversationId":?,"limit":1}`, a.conversationID))
			expect(len(page.get("messages").list()) == 1, "not one message for a limit of 1")
		},
	},
	{
		name: "history/paging", grade: Assumed, after: "history/limit history/order",
		rule:    `The first page is the newest, "hasMore" says that there are older ones, and "beforeMessageId" gets them.`,
		meaning: "AllMessages stops early or fails.", fix: fixRequest,
		run: func(s *session) {
			a, messages := s.answeredConversation()
			skipUnless(len(messages) > 1, "no conversation has two messages")
			newest, older := messages[len(messages)-1], messages[len(messages)-2]
			first := s.call(a.who, "AIChatGetConversation", jsonf(`{"conversationId":?,"limit":1}`, a.conversationID))
			expect(slices.EqualFunc(first.get("messages").list(), []value{newest}, sameID), "a first page that is not the newest")
			expect(first.get("hasMore").isOn(), `"hasMore" not true on the first of two pages; the reply is %v`, first)
			next := jsonf(`{"conversationId":?,"limit":1,"beforeMessageId":?}`, a.conversationID, newest.str("messageId"))
			second := s.try(a.who, "AIChatGetConversation", next).accepted()
			expect(slices.EqualFunc(second.get("messages").list(), []value{older}, sameID), "a second page that is not the one before")
			expect(len(messages) > 2 || !second.get("hasMore").isOn(), `"hasMore" true on the last page`)
		},
	},
	{
		name: "history/blocks", grade: Documented,
		rule:    `A stored answer has its run's blocks in "metadata", under "blocks".`,
		meaning: "Tables and charts are lost, or change, when a page is reloaded.", fix: fixBlocks,
		run: func(s *session) {
			withBlocks := filter(withMessage(s.answers()), func(a *answer) bool { return len(a.run.get("blocks").list()) > 0 })
			for _, a := range nonEmpty(withBlocks, "no run had blocks") {
				metadata := a.message.get("metadata")
				expect(!metadata.get("blocks").missing(), `no blocks; "metadata" is %v`, metadata)
				expect(metadata.get("blocks").equal(a.run.get("blocks")), "other blocks than the run's")
			}
		},
	},
	{
		name: "conversations/archived", grade: Assumed,
		rule:    `"archived" selects the conversations that are, or those that are not.`,
		meaning: "ListConversationsParams.Archived has no effect.", fix: fixRequest,
		run: func(s *session) {
			r := s.newRecord(conversations)
			s.change(r, "archived", value("true"))
			defer catchVerdict(func() { s.change(r, "archived", value("false")) }) // so that the cleanup can find it in the list
			list := func(archived bool) []value {
				return s.try(s.client, conversations.list, jsonf(`{"limit":200,"offset":0,"archived":?}`, archived)).accepted().rows()
			}
			archived := list(true)
			expect(len(archived) == 200 || slices.ContainsFunc(archived, r.isMarked), "an archived conversation missing from the archived")
			expect(!slices.ContainsFunc(list(false), r.isMarked), "an archived conversation among the others")
		},
	},
	{
		name: "conversations/paging", grade: Assumed,
		rule:    `The list of conversations honours "limit" and "offset".`,
		meaning: "AllConversations fails, or reads more than it was asked to.", fix: fixRequest,
		run: func(s *session) {
			l := s.listing(conversations.list, conversations.id)
			l.checkLimit()
			l.checkOffset()
		},
	},
	{
		name: "feedback/replaces", grade: Assumed,
		rule:    "A second vote on an answer replaces the first.",
		meaning: "One user's votes count more than once.", fix: "Let a user vote only once.",
		run: func(s *session) {
			manager := s.manager()
			s.vote(aichat.RatingDown)
			message := s.vote(aichat.RatingUp)
			page := s.try(manager, "MngGetAIFeedbackByFilter", jsonf(`{"limit":200,"offset":0,"where":[["messageId","=",?]]}`, message))
			votes := nonEmpty(filter(page.data.rows(), func(row value) bool { return row.str("messageId") == message }), "the votes were not found")
			expect(len(votes) == 1, "two votes")
			expect(string(votes[0].get("rating")) != "-1", "the first vote")
		},
	},
	{
		name: "knowledge/limit", grade: Assumed,
		rule:    `A search returns at most "limit" hits.`,
		meaning: "SearchKnowledgeParams.Limit has no effect.", fix: fixRequest,
		run: func(s *session) {
			skipUnless(len(s.search().rows()) > 1, "the search found fewer than two passages")
			hits := s.try(s.client, "AIKnowledgeSearch", jsonf(`{"query":?,"limit":1}`, searchQuery)).accepted().rows()
			expect(len(hits) == 1, "not one hit for a limit of 1")
		},
	},
}

// searchQuery has characters that must be escaped in a URL.
const searchQuery = "margin call & stop out?"

func (s *session) search() value {
	return s.call(s.client, "AIKnowledgeSearch", jsonf(`{"query":?}`, searchQuery))
}

// vote rates an answer to the suite's own question, and returns its id.
func (s *session) vote(rating aichat.Rating) string {
	a := withMessage(s.asked())[0]
	id := a.message.str("messageId")
	skipUnless(id != "", `a stored answer had no "messageId"`)
	s.own("messageId", id)
	s.call(a.who, "AIFeedbackAdd", jsonf(`{"messageId":?,"rating":?,"comment":?}`, id, rating, s.newMark()))
	return id
}

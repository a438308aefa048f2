package conformance

import (
	"maps"
	"net/http"
	"slices"

	"github.com/aichat/aichat"
)

const meaningLeak = "One session can see what is another's."

var refusalChecks = []check{
	{
		name: "errors/unauthorized", grade: Platform,
		rule:    "A bad token gets 401.",
		meaning: "ErrUnauthorized does not match, so a program cannot tell when to renew its token.", fix: fixStatus,
		run: func(s *session) {
			stranger := s.newIdentity("stranger", s.AuthScheme, s.absentID("invalid-"), s.Login)
			s.try(stranger, "AIChatGetConversation", jsonf(`{"conversationId":?,"limit":1}`, s.absentID("cnv_"))).refusedWith(http.StatusUnauthorized)
		},
	},
	{
		name: "errors/invalid", grade: Platform,
		rule:    "A request without a required field gets 400.",
		meaning: "A mistake in a request may look like another kind of failure, and be sent again.", fix: fixStatus,
		run: func(s *session) { s.try(s.client, "AIKnowledgeSearch", none).refusedWith(http.StatusBadRequest) },
	},
	{
		name: "errors/not-found", grade: Platform,
		rule:    "An id that does not exist gets 404.",
		meaning: "ErrNotFound does not match, and a stream whose run was deleted may poll until it gives up.", fix: fixStatus,
		run: func(s *session) {
			requests := map[string]value{
				"AIChatGetConversation": jsonf(`{"conversationId":?,"limit":1}`, s.absentID("cnv_")),
				"AIChatGetRun":          jsonf(`{"runId":?}`, s.absentID("run_")),
			}
			judgeEach(slices.Sorted(maps.Keys(requests)), func(command string) {
				s.try(s.client, command, requests[command]).refusedWith(http.StatusNotFound)
			})
		},
	},
	{
		name: "errors/invalid-state", grade: Assumed,
		rule:    "What a record's state forbids, such as deleting a template that is in use, gets 409 AI_INVALID_STATE.",
		meaning: "ErrInvalidState does not match, as when a colleague has already decided on a notification.", fix: fixStatus,
		run: func(s *session) {
			template := s.newRecord(templates)
			s.newAgent(template)
			r := s.tryRemove(template)
			skipUnless(r.refused(), "the server did not refuse to delete a template that is in use")
			expect(r.status == http.StatusConflict && r.code() == "AI_INVALID_STATE", "%v", r)
		},
	},
	{
		name: "scope/manager-commands", grade: Platform,
		rule:    "A client gets 401 or 403 for each command with which a manager reads.",
		meaning: "A client may be able to read what is for managers, or neither ErrUnauthorized nor ErrForbidden matches.",
		fix:     "Check that the first token is a client's. If it is, and the status is 200, tell the server's operator.",
		run: func(s *session) {
			reads := filter(aichat.Commands(), func(c aichat.Command) bool { return c.ManagerOnly && c.Route.Method == http.MethodGet })
			judgeEach(reads, func(c aichat.Command) {
				data := none
				if c.Name == "MngGetAIRunDetails" {
					data = jsonf(`{"runId":?}`, s.absentID("run_"))
				} else if commandNamed(c.Name).Filtered {
					data = value(`{"limit":1,"offset":0}`)
				}
				r := s.try(s.client, c.Name, data)
				expect(r.denied(), "%v", r)
			})
		},
	},
	{
		name: "scope/records", grade: Platform,
		rule:    "A client gets 403 for another session's conversation or run.",
		meaning: "With 200, one session can see what is another's. Otherwise ErrForbidden does not match.",
		fix:     "With 200, tell the server's operator. Otherwise: " + fixStatus,
		run: func(s *session) {
			manager := s.manager()
			a := nonEmpty(filter(s.asked(), func(a *answer) bool { return a.who == manager }), "the manager could ask nothing")[0]
			s.try(s.client, "AIChatGetConversation", jsonf(`{"conversationId":?,"limit":1}`, a.conversationID)).refusedWith(http.StatusForbidden)
			s.try(s.client, "AIChatGetRun", jsonf(`{"runId":?}`, a.runID)).refusedWith(http.StatusForbidden)
		},
	},
	{
		name: "scope/conversations", grade: Assumed,
		rule:    "A session lists only its own conversations.",
		meaning: meaningLeak, fix: fixOperator,
		run: func(s *session) {
			s.needWrite()
			theirs := s.newConversation(s.manager())
			expect(!s.page(conversations.list).contains(theirs.mark), "the manager's conversation in the client's list")
		},
	},
	{
		name: "scope/agents", grade: Assumed,
		rule:    "AIGetAgents offers a client no agent that is disabled or for managers.",
		meaning: "A client is offered an agent that it cannot use, or should not.", fix: fixReply,
		run: func(s *session) {
			barred := filter(s.page(agents.list).rows(), func(row value) bool { return row.str("audience") == "manager" || row.get("enabled").isOff() })
			offered := s.page(listOffers).rows()
			for _, agent := range nonEmpty(barred, "every agent is for clients") {
				expect(rowWith(offered, "agentId", agent.get("agentId")) == nil, "such an agent in the client's list")
			}
		},
	},
}

package conformance

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat/internal/spelling"
)

func rowWith(rows []value, field string, want value) value {
	if i := slices.IndexFunc(rows, func(row value) bool { return row.get(field).equal(want) }); i >= 0 {
		return rows[i]
	}
	return nil
}

// expectSentFields compares the fields that a record was given with those in a reply.
// A missing field is reported by the command's own check.
func (r *record) expectSentFields(reply value, except string) {
	for field, sent := range r.sent.members() {
		if got := reply.get(field); field != except && got != nil {
			expect(got.equal(sent), "a %s with another %q", r.name, field)
		}
	}
}

// updateOneField updates one field that does no harm, and leaves the mark.
func (s *session) updateOneField(r *record) (field string, to, updated value) {
	field, to = "name", jsonf("?", r.mark+" changed")
	switch r.kind {
	case conversations:
		field = "title"
	case bindings:
		events := s.workflowEvents()
		field, to = "event", jsonf("?", events[len(events)-1].str("event"))
	}
	return field, to, s.change(r, field, to)
}

// expectWords checks that a field of every row has one of the words of a vocabulary.
func expectWords(rows []value, field, vocabulary string) {
	for _, cell := range nonEmpty(slices.DeleteFunc(column(rows, field), value.missing), "no row had a "+field) {
		expect(slices.Contains(spelling.Vocabularies[vocabulary], cell.text()), "the %s %s", field, cell.name())
	}
}

var managerChecks = []check{
	{
		name: "records/create", grade: Assumed,
		rule:    `A new conversation, template, agent or binding has the fields that it was given, "enabled":false above all.`,
		meaning: "A record is not made as asked, and one that should be disabled may be live.", fix: fixRequest,
		run: func(s *session) {
			judgeEach(kinds, func(k *kind) {
				r := s.sample(k)
				r.expectSentFields(r.created, "")
			})
		},
	},
	{
		name: "records/update", grade: Assumed, after: "records/create",
		rule:    "An update changes the fields that it is given, and no others.",
		meaning: "An update is lost, or clears what the caller did not set.", fix: "Set every field in the update. " + fixRequest,
		run: func(s *session) {
			judgeEach(kinds, func(k *kind) {
				r := s.sample(k)
				field, to, updated := s.updateOneField(r)
				expect(updated.get(field).missing() || updated.get(field).equal(to), "a %s with its %q as before", k.name, field)
				r.expectSentFields(updated, field)
			})
		},
	},
	{
		name: "records/delete", grade: Assumed,
		rule:    "A record is in its list until it is deleted, and not afterwards.",
		meaning: "Lists show what was deleted, or lack what was made.", fix: fixReply,
		run: func(s *session) {
			judgeEach(kinds, func(k *kind) {
				r := s.newRecord(k)
				r.needPresent()
				expect(s.find(r) != nil, "a new %s missing from its list", k.name)
				s.remove(r)
				expect(s.find(r) == nil, "a deleted %s in its list", k.name)
			})
		},
	},
	{
		name: "agents/audience", grade: Assumed,
		rule:    `An agent's or a tool's "audience" is client or manager.`,
		meaning: "AudienceClient and AudienceManager do not match.", fix: fixReply,
		run: func(s *session) {
			judgeEach([]string{agents.list, "MngGetAITools"}, func(command string) { expectWords(s.page(command).rows(), "audience", "Audience") })
		},
	},
	{
		name: "agents/tools", grade: Documented,
		rule:    "The list of tools has the twelve that the module's page names.",
		meaning: "An agent cannot be given such a tool by its documented name.", fix: "Take the names from Agents.ListTools.",
		run: func(s *session) {
			listed := nonEmpty(s.page("MngGetAITools").rows(), "the list of tools is empty")
			skipUnless(listed[0].str("name") != "", `a tool had no "name"`)
			missing := filter(slices.Sorted(maps.Keys(tools)), func(name string) bool { return rowWith(listed, "name", jsonf("?", name)) == nil })
			expect(len(missing) == 0, "no %s", strings.Join(missing, ", "))
		},
	},
	{
		name: "templates/test", grade: Assumed,
		rule:    `Testing a template fills in its {{variables}}, and names in "missing" those without a value.`,
		meaning: "Draft.Text or Draft.Missing is not what it seems.", fix: "Write variables as the server's own templates do. " + fixRequest,
		run: func(s *session) {
			draft := s.testTemplate()
			skipUnless(draft.get("text").is(jx.String) && draft.get("missing").is(jx.Array), `the draft had no "text" or no "missing"`)
			expect(strings.Contains(draft.str("text"), s.nonce), "a text without the variable's value")
			expect(draft.get("missing").equal(value(`["unset"]`)), `other names in "missing"`)
		},
	},
	{
		name: "workflows/events", grade: Platform,
		rule:    "trade.opened, trade.closed, deposit.created and withdrawal.created can be bound.",
		meaning: "A binding for such an event is refused.", fix: "Take the names from Workflows.ListEvents.",
		run: func(s *session) {
			listed := s.workflowEvents()
			skipUnless(listed[0].str("event") != "", `an event had no "event"`)
			for _, name := range []string{"trade.opened", "trade.closed", "deposit.created", "withdrawal.created"} {
				expect(rowWith(listed, "event", jsonf("?", name)) != nil, "no %s", name)
			}
		},
	},
	{
		name: "workflows/test", grade: Assumed,
		rule:    "Testing a binding stores no notification.",
		meaning: "TestBinding puts a draft in the queue, where a manager may approve it.", fix: "Use Prompts.Test, and reject the draft that this run left.",
		run: func(s *session) {
			s.testBinding()
			id := s.sample(bindings).recordID
			page := s.try(s.manager(), "MngGetAINotificationsByFilter", jsonf(`{"limit":200,"offset":0,"where":[["bindingId","=",?]]}`, id))
			skipUnless(page.ok(), "%v", page)
			expect(rowWith(page.data.rows(), "bindingId", jsonf("?", id)) == nil, "a notification of the suite's disabled binding")
		},
	},
	{
		name: "notifications/states", grade: Assumed,
		rule:    `A notification's "state" is pending, approved, rejected, sent or failed.`,
		meaning: "NotificationPending and its like do not match, so a filter by state finds nothing.", fix: "Filter by the server's own word. " + fixReply,
		run: func(s *session) {
			expectWords(s.page("MngGetAINotificationsByFilter").rows(), "state", "NotificationState")
		},
	},
	{
		name: "audit/usage", grade: Assumed,
		rule:    `A usage row's "day" is YYYY-MM-DD, and no two rows have the same day, agent, model and currency.`,
		meaning: "AllUsage cannot tell such rows apart, and ends with ErrUnexpectedReply.", fix: "Page with Audit.ListUsage. " + fixReply,
		run: func(s *session) {
			seen := map[[4]string]bool{}
			for _, row := range nonEmpty(s.page("MngGetAIUsageByFilter").rows(), "there is no usage") {
				_, err := time.Parse(time.DateOnly, row.str("day"))
				expect(err == nil, `%v of another form in "day"`, row.get("day"))
				id := [4]string{row.str("day"), row.str("agentId"), row.str("modelId"), row.str("currency")}
				expect(!seen[id], "two such rows, each %v", row)
				seen[id] = true
			}
		},
	},
	{
		name: "audit/tool-calls", grade: Assumed, after: "blocks/from-tools",
		rule:    "A manager can read a client's run, with a tool call for each of its blocks.",
		meaning: "RunDetails.ToolCalls is incomplete.", fix: fixReply,
		run: func(s *session) {
			manager := s.manager()
			b := nonEmpty(filter(s.blocks(), func(b block) bool { return b.answer.who == s.client && b.answer.runID != "" && b.source != "" }), "the client got no block")[0]
			calls := s.call(manager, "MngGetAIRunDetails", jsonf(`{"runId":?}`, b.answer.runID)).get("toolCalls")
			skipUnless(calls.is(jx.Array), `the run's details had no "toolCalls"`)
			expect(rowWith(calls.list(), "tool", jsonf("?", b.source)) != nil, "no call for %v", b)
		},
	},
}

func (s *session) testTemplate() value {
	r := s.sample(templates)
	return s.call(r.who, "MngTestAIPromptTemplate", jsonf(`{"templateId":?,"variables":{"name":?}}`, r.recordID, s.nonce))
}

func (s *session) testBinding() {
	r := s.sample(bindings)
	r.needPresent()
	s.call(r.who, "MngTestAIWorkflowBinding", r.reference())
}

package conformance

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/schema"
)

// commandChecks returns a check for each command. It examines every reply that the
// other checks got to a valid request, and sends the command itself if they did not.
func commandChecks() (checks []check) {
	for _, c := range aichat.Commands() {
		check := check{
			name: "command/" + c.Name, grade: Assumed,
			rule:    c.Name + " is accepted, and its reply has the fields that the SDK reads, each of its kind.",
			meaning: "The call fails, or a field of its result is empty.",
			fix:     "For a refusal: " + fixRequest + " For a field: " + fixReply,
			run:     func(s *session) { s.checkCommand(c.Name) },
		}
		switch data, reviews := reviewRequests[c.Name]; {
		case c.Name == "AIChatSendMessage":
			check.grade = Documented
		case reviews:
			check.rule = c.Name + " gets 404 for a notification that does not exist. It is never tried on one that does."
			check.meaning, check.fix = "The call may fail for every notification.", fixRequest
			check.run = func(s *session) {
				s.needWrite()
				s.try(s.manager(), c.Name, jsonf(data, s.absentID("ntf_"))).refusedWith(http.StatusNotFound)
			}
		}
		checks = append(checks, check)
	}
	return checks
}

var reviewRequests = map[string]string{
	"MngApproveAINotification": `{"notificationId":?,"text":"A test"}`,
	"MngRejectAINotification":  `{"notificationId":?,"reason":"A test"}`,
	"MngRetryAINotification":   `{"notificationId":?}`,
}

func (s *session) checkCommand(command string) {
	if f := s.findings[command]; f == nil || !f.judged {
		// A skip counts only if no reply came. A refusal skips too, but it is in the findings.
		if skipped := catchSkip(func() { s.exercise(command) }); skipped != nil {
			skipUnless(s.findings[command] != nil, "%s", skipped.text)
		}
	}
	f := s.findings[command]
	skipUnless(f != nil, "there was nothing to send it for")
	expect(len(f.mismatches) == 0, "%s", strings.Join(f.mismatches, "; "))
	skipUnless(f.judged, "the list is empty, so its rows were not seen")
}

// exercise sends a command, with whatever must come before it.
func (s *session) exercise(command string) {
	for _, k := range kinds {
		switch command {
		case k.add:
			s.sample(k)
			return
		case k.update:
			s.updateOneField(s.sample(k))
			return
		case k.remove:
			s.remove(s.newRecord(k))
			return
		}
	}
	switch command {
	case "AIChatSendMessage", "AIChatCancelRun":
		s.busyRun()
	case "AIChatGetRun", "AIChatGetConversation":
		s.answers()
	case "AIFeedbackAdd":
		s.vote(aichat.RatingUp)
	case "AIKnowledgeSearch":
		s.search()
	case "MngTestAIPromptTemplate":
		s.testTemplate()
	case "MngTestAIWorkflowBinding":
		s.testBinding()
	case "MngGetAIRunDetails":
		s.call(s.manager(), command, jsonf(`{"runId":?}`, s.listing("MngGetAIRunsByFilter", "runId").firstValue))
	case "MngReloadAIKnowledge":
		s.reload()
	default:
		s.page(command)
	}
}

// reload reloads the knowledge base only with Config.ReloadKnowledge, because everyone
// shares it and a reload publishes whatever is in its files.
func (s *session) reload() {
	s.needWrite()
	if manager := s.manager(); s.ReloadKnowledge {
		s.call(manager, "MngReloadAIKnowledge", none)
		return
	}
	skipUnless(!s.differing["scope/manager-commands"], "scope/manager-commands differs")
	r := s.try(s.client, "MngReloadAIKnowledge", none)
	expect(r.denied(), "with the client's token, which should get 401 or 403, %v", r)
	skip("a client is refused, as expected; a real reload needs --reload-knowledge")
}

// A finding is what a command's replies to valid requests have shown.
type finding struct {
	mismatches []string
	judged     bool     // a reply was seen that is not an empty list
	dialect    *Dialect // the session's
}

func (f *finding) add(format string, args ...any) {
	const most = 4
	if text := fmt.Sprintf(format, args...); len(f.mismatches) < most && !slices.Contains(f.mismatches, text) {
		f.mismatches = append(f.mismatches, text)
	}
}

// inspect compares a reply with the declaration of its result.
func (s *session) inspect(r reply) {
	f := cmp.Or(s.findings[r.command], &finding{dialect: &s.dialect})
	s.findings[r.command] = f
	c := commandNamed(r.command)
	f.judged = f.judged || c.List == nil || len(r.data.get("rows").list()) > 0
	switch {
	case !r.ok(), len(r.data) > 0 && !jx.Valid(r.data), r.code() != "":
		f.add("%v", r)
	case c.Reply != nil:
		f.check("the reply", r.data, schema.Of(c.Result))
	}
}

// forms has the contract's form for each kind of value. Blocks have checks of their own.
var forms = map[schema.Kind]struct {
	name string
	fits func(value) bool
}{
	schema.String:  {"a string", isString},
	schema.Flag:    {"a flag", value.isFlag},
	schema.Int:     {"a whole number", isInteger},
	schema.Float:   {"a number", isNumber},
	schema.Decimal: {"an amount", func(v value) bool { return plainNumber.MatchString(v.scalar()) }},
	schema.Time:    {"unix seconds", value.isTime},
	schema.List:    {"an array", func(v value) bool { return v.is(jx.Array) }},
	schema.Record:  {"an object", func(v value) bool { return v.is(jx.Object) }},
}

// check compares JSON with the SDK's declaration, and notes the dialect as it goes.
// It is stricter than the SDK's decoder, which also reads quoted numbers,
// milliseconds and the like.
func (f *finding) check(place string, v value, t *schema.Type) {
	if form, ok := forms[t.Kind]; ok && !form.fits(v) {
		f.add("%s is %v, not %s", place, v, form.name)
		return
	}
	switch t.Kind {
	case schema.Flag:
		noteDialect(&f.dialect.Flags, v.is(jx.Bool), "true/false", "1/0")
	case schema.List:
		for _, element := range v.list() {
			f.check("an element of "+place, element, t.Elem)
		}
	case schema.Record:
		f.checkFields(place, v, t)
	}
}

func (f *finding) checkFields(place string, v value, t *schema.Type) {
	var missing []string
	members := maps.Collect(v.members())
	for _, field := range t.Fields {
		switch member := members[field.Name]; {
		case member.missing():
			if !field.Sparse {
				missing = append(missing, fmt.Sprintf("%q", field.Name))
			}
		case field.Name == "rows" && field.Type.Kind == schema.List && member.is(jx.Array):
			if rows := member.list(); len(rows) > 0 {
				noteDialect(&f.dialect.Rows, rows[0].is(jx.Array), "arrays", "objects")
			}
			for _, row := range v.rows() {
				f.check("a row", row, field.Type.Elem)
			}
		default:
			f.check(fmt.Sprintf("%q", field.Name), member, field.Type)
		}
	}
	if len(missing) > 0 {
		f.add("%s has no %s; its keys are %s", place, strings.Join(missing, ", "), v.keys())
	}
}

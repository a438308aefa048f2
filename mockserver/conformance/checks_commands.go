package conformance

import (
	"cmp"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-faster/jx"
	"github.com/shopspring/decimal"

	"github.com/aichat/aichat"
)

// commandChecks has a check for each command. It judges every reply that the
// other checks got to a valid request, and sends one if they sent none.
func commandChecks() (checks []check) {
	for _, c := range aichat.Commands() {
		check := check{
			name: "command/" + c.Name, grade: Assumed,
			rule:    c.Name + " is accepted, and its reply has the fields that the SDK reads, each of its kind.",
			meaning: "The call fails, or a field of its result is empty.",
			mend:    "For a refusal: " + mendRequest + " For a field: " + mendReply,
			run:     func(s *session) { s.checkCommand(c) },
		}
		switch data, reviews := reviewRequests[c.Name]; {
		case c.Name == "AIChatSendMessage":
			check.grade = Documented
		case reviews:
			check.rule = c.Name + " gets 404 for a notification that does not exist. It is never tried on one that does."
			check.meaning, check.mend = "The call may fail for every notification.", mendRequest
			check.run = func(s *session) {
				s.needWrite()
				s.try(s.manager(), c.Name, fill(data, s.absent("ntf_"))).refusedWith(http.StatusNotFound)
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

func (s *session) checkCommand(c aichat.Command) {
	var skipped *verdict
	if f := s.findings[c.Name]; f == nil || !f.judged {
		if skipped = attempt(func() { s.exercise(c.Name) }); skipped != nil && skipped.outcome == Differs {
			panic(skipped)
		}
	}
	switch f := s.findings[c.Name]; {
	case f == nil && skipped != nil:
		panic(skipped)
	case f == nil:
		skip("there was nothing to send it for")
	default:
		expect(len(f.misfits) == 0, "%s", strings.Join(f.misfits, "; "))
		need(f.judged, "the list is empty, so its rows were not seen")
	}
}

// exercise sends a command, with whatever must come before it.
func (s *session) exercise(command string) {
	for _, k := range kinds {
		switch command {
		case k.add:
			s.sample(k)
			return
		case k.update:
			s.alter(s.sample(k))
			return
		case k.remove:
			s.remove(s.fresh(k))
			return
		}
	}
	switch command {
	case "AIChatSendMessage", "AIChatCancelRun":
		s.contest()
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
		s.call(s.manager(), command, fill(`{"runId":?}`, s.listing("MngGetAIRunsByFilter", "runId").pivot))
	case "MngReloadAIKnowledge":
		s.reload()
	default:
		s.page(command)
	}
}

// reload leaves the knowledge base alone unless told otherwise, for it is not
// the suite's own, and a reload publishes whatever is in its files.
func (s *session) reload() {
	s.needWrite()
	if manager := s.manager(); s.ReloadKnowledge {
		s.call(manager, "MngReloadAIKnowledge", none)
		return
	}
	need(!s.differing["scope/manager-commands"], "scope/manager-commands differs")
	r := s.try(s.client, "MngReloadAIKnowledge", none)
	expect(r.denied(), "with the client's token, which should get 401 or 403, %v", r)
	skip("a client is refused, as expected; a real reload needs --reload-knowledge")
}

// A finding is what a command's replies to valid requests have shown.
type finding struct {
	misfits []string
	judged  bool // a reply was seen whole, as an empty list is not
}

func (f *finding) add(format string, args ...any) {
	const most = 4
	if text := fmt.Sprintf(format, args...); len(f.misfits) < most && !slices.Contains(f.misfits, text) {
		f.misfits = append(f.misfits, text)
	}
}

// inspect holds a reply against the type that the SDK reads it into.
func (s *session) inspect(r reply) {
	f := cmp.Or(s.findings[r.command], new(finding))
	s.findings[r.command] = f
	c, _ := aichat.LookupCommand(r.command)
	_, isList := c.Result.FieldByName("Rows")
	f.judged = f.judged || !isList || len(r.data.get("rows").list()) > 0
	switch {
	case !r.ok():
		f.add("%v", r)
	case len(r.data) > 0 && !jx.Valid(r.data), r.code() != "":
		f.add("%v", r)
	case c.Result.NumField() > 0:
		shape{f, &s.dialect}.check("the reply", r.data, c.Result)
	}
}

// optional names the fields that a server may well leave out while they are empty.
var optional = strings.Fields(`
	Agent.description Agent.templateId AgentSummary.description Conversation.title Conversation.agentId
	Feedback.comment Feedback.login History.activeRun Message.metadata Message.runId MessageMetadata.blocks
	Notification.reason Notification.reviewedBy RunDetails.login
	Run.content Run.blocks Run.answerMessageId Run.errorCode Run.usage Run.finishedAt
	RunSummary.login RunSummary.errorCode RunSummary.usage RunSummary.finishedAt`)

// A shape compares JSON with a Go type, and notes the dialect as it goes.
type shape struct {
	*finding
	dialect *Dialect
}

func (s shape) check(place string, v value, t reflect.Type) {
	want, fits := "", false
	switch t {
	case reflect.TypeFor[time.Time]():
		want, fits = "unix seconds", v.isTime()
	case reflect.TypeFor[decimal.Decimal](), reflect.TypeFor[decimal.NullDecimal]():
		want, fits = "an amount", plainNumber.MatchString(v.scalar())
	default:
		want, fits = s.checkKind(place, v, t)
	}
	if !fits {
		s.add("%s is %v, not %s", place, v, want)
	}
}

func (s shape) checkKind(place string, v value, t reflect.Type) (want string, fits bool) {
	switch t.Kind() {
	case reflect.Pointer:
		return s.checkKind(place, v, t.Elem())
	case reflect.String:
		return "a string", isString(v)
	case reflect.Float64:
		return "a number", isNumber(v)
	case reflect.Int, reflect.Int64:
		return "a whole number", isInteger(v)
	case reflect.Bool:
		if v.isFlag() {
			note(&s.dialect.Flags, v.is(jx.Bool), "true/false", "1/0")
		}
		return "a flag", v.isFlag()
	case reflect.Slice:
		for _, element := range v.list() {
			s.check("an element of "+place, element, t.Elem())
		}
		return "an array", v.is(jx.Array)
	case reflect.Struct:
		if v.is(jx.Object) {
			s.checkFields(place, v, t)
		}
		return "an object", v.is(jx.Object)
	}
	return "", true // a block, which has checks of its own
}

func (s shape) checkFields(place string, v value, t reflect.Type) {
	var missing []string
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		owner := t
		if len(field.Index) > 1 {
			owner = t.Field(field.Index[0]).Type
		}
		switch member := v.get(name); {
		case name == "" || name == "-":
		case member.missing():
			if !slices.Contains(optional, owner.Name()+"."+name) {
				missing = append(missing, fmt.Sprintf("%q", name))
			}
		case field.Name == "Rows" && field.Type.Kind() == reflect.Slice && member.is(jx.Array):
			if rows := member.list(); len(rows) > 0 {
				note(&s.dialect.Rows, rows[0].is(jx.Array), "arrays", "objects")
			}
			for _, row := range v.rows() {
				s.check("a row", row, field.Type.Elem())
			}
		default:
			s.check(fmt.Sprintf("%q", name), member, field.Type)
		}
	}
	if len(missing) > 0 {
		s.add("%s has no %s; its keys are %s", place, strings.Join(missing, ", "), v.keys())
	}
}

package conformance

import (
	"fmt"
	"slices"
	"strings"
)

// A check is one rule of the contract.
type check struct {
	name  string // a topic and a name, as in "tcp/framing"; see [topicNeeds]
	grade Grade
	// after names earlier checks, separated by spaces. If one differs, this one would only repeat it.
	after string
	// What is expected, what a difference means for a user of the SDK, and how to fix
	// it.
	rule, meaning, fix string
	// run returns if the rule holds, and otherwise ends by [differ] or [skip].
	run func(*session)
}

// topicNeeds has what all the checks of a topic need. They are skipped without it.
var topicNeeds = map[string]func(*session){"tcp": (*session).needTCP, "rest": (*session).needREST, "ws": (*session).needSocket}

// allChecks returns the checks in order. The last ones examine the replies that the
// earlier ones received.
func allChecks() []check {
	return slices.Concat(
		tcpChecks, restChecks, socketChecks, runChecks, chatChecks, refusalChecks, eventChecks, blockChecks, blockDataChecks,
		managerChecks, filterChecks, commandChecks(), closingChecks,
	)
}

// These fixes apply to many checks.
const (
	fixReply     = "For another name, place or word: a profile (conform --learn). Otherwise middleware that rewrites the reply's data."
	fixRequest   = "For another name: a profile (conform --learn). Otherwise aichat.WithField and aichat.WithoutField on the call, or middleware."
	fixStatus    = "For another code: a profile (conform --learn). For another status: middleware, or match on aichat.Error's Status."
	fixProfile   = "A profile (conform --learn)."
	fixBlocks    = "Middleware that rewrites the blocks in the replies of AIChatGetRun and AIChatGetConversation."
	fixPolling   = "None is needed for a right answer. aichat.Options.Poll and Silence set how soon polling finds it."
	fixTransport = "Use the other transport, or implement aichat.Transport."
	fixNothing   = "None is needed."
	fixOperator  = "The SDK cannot fix this: tell the server's operator."
)

// A verdict ends a check from any depth, as FailNow ends a test. It travels as
// a panic, which [catchVerdict] catches.
type verdict struct {
	outcome Outcome
	text    string
}

// differ ends the check with a description of what came. Any text from the server must
// go through [safeName] first.
func differ(format string, args ...any) { panic(&verdict{Differs, fmt.Sprintf(format, args...)}) }

// skip ends the check with the reason why it cannot be decided.
func skip(format string, args ...any) { panic(&verdict{Skipped, fmt.Sprintf(format, args...)}) }

// expect calls [differ] unless ok is true.
func expect(ok bool, format string, args ...any) {
	if !ok {
		differ(format, args...)
	}
}

// skipUnless calls [skip] unless ok is true.
func skipUnless(ok bool, format string, args ...any) {
	if !ok {
		skip(format, args...)
	}
}

// nonEmpty returns the list, or skips the check if the list is empty.
func nonEmpty[E any](list []E, otherwise string) []E {
	skipUnless(len(list) > 0, "%s", otherwise)
	return list
}

// filter returns the elements that pass a test.
func filter[E any](list []E, test func(E) bool) []E {
	return slices.DeleteFunc(slices.Clone(list), func(e E) bool { return !test(e) })
}

// catchVerdict returns the verdict that ended f, or nil if f returned.
func catchVerdict(f func()) (v *verdict) {
	defer func() {
		if p := recover(); p != nil {
			v, _ = p.(*verdict)
			if v == nil {
				panic(p)
			}
		}
	}()
	f()
	return nil
}

// catchSkip is [catchVerdict] for a skip only. A difference still ends the check.
func catchSkip(f func()) *verdict {
	v := catchVerdict(f)
	if v != nil && v.outcome == Differs {
		panic(v)
	}
	return v
}

// judgeEach calls judge for each element. The check differs if any element does, and
// is skipped only if all of them are.
func judgeEach[E any](list []E, judge func(E)) {
	var skipped []*verdict
	for _, e := range list {
		if v := catchSkip(func() { judge(e) }); v != nil {
			skipped = append(skipped, v)
		}
	}
	if len(skipped) == len(nonEmpty(list, "there was nothing to judge")) {
		panic(skipped[0])
	}
}

func (s *session) judge(c check) Result {
	v := catchVerdict(func() {
		skipUnless(s.ctx.Err() == nil, interrupted)
		for earlier := range strings.FieldsSeq(c.after) {
			skipUnless(!s.differing[earlier], "%s differs", earlier)
		}
		if topic, _, _ := strings.Cut(c.name, "/"); topicNeeds[topic] != nil {
			topicNeeds[topic](s)
		}
		c.run(s)
	})
	result := Result{Name: c.name, Grade: c.grade, Outcome: Holds, Expected: c.rule}
	switch {
	case v == nil:
	case s.ctx.Err() != nil: // a wait that was cut short says nothing of the server
		result.Outcome, result.Reason = Skipped, interrupted
	case v.outcome == Skipped:
		result.Outcome, result.Reason = Skipped, s.redact(v.text)
	default:
		s.differing[c.name] = true
		result.Outcome, result.Got, result.Meaning, result.Mend = Differs, s.redact(v.text), c.meaning, c.fix
	}
	return result
}

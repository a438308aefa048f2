package conformance

import (
	"fmt"
	"slices"
)

// A check is one rule of the contract.
type check struct {
	name  string
	grade Grade
	// after names an earlier check. If that differs, this one would only repeat it.
	after string
	// What is expected, what a difference means for a user of the SDK, and what mends it.
	rule, meaning, mend string
	// run returns if the rule holds, and otherwise ends by [differ] or [skip].
	run func(*session)
}

// allChecks ends with those that judge what the others have brought in.
func allChecks() []check {
	return slices.Concat(
		tcpChecks, restChecks, socketChecks, runChecks, chatChecks, refusalChecks, eventChecks, blockChecks, blockDataChecks,
		managerChecks, filterChecks, commandChecks(), closingChecks,
	)
}

// What mends a difference, where many checks agree.
const (
	mendReply     = "Middleware (aichat.Options.Middleware) that rewrites the reply's data."
	mendRequest   = "aichat.WithField and aichat.WithoutField on the call, or middleware that rewrites the request's data."
	mendStatus    = "Middleware that sets the reply's status and its \"error\"; or match on aichat.Error's Status and Code."
	mendBlocks    = "Middleware that rewrites the blocks in the replies of AIChatGetRun and AIChatGetConversation."
	mendPolling   = "None is needed for a right answer. aichat.Options.Poll and Silence set how soon polling finds it."
	mendTransport = "Use the other transport, or implement aichat.Transport."
	mendNothing   = "None is needed."
	mendOperator  = "The SDK cannot mend this: tell the server's operator."
)

// A verdict ends a check from any depth, as FailNow ends a test. It travels as
// a panic, which [attempt] catches.
type verdict struct {
	outcome Outcome
	text    string
}

// differ ends the check with what came. Of the server's text, only what [word]
// lets through may be in it.
func differ(format string, args ...any) { panic(&verdict{Differs, fmt.Sprintf(format, args...)}) }

// skip ends the check with why it cannot be judged.
func skip(format string, args ...any) { panic(&verdict{Skipped, fmt.Sprintf(format, args...)}) }

// expect is [differ] unless something is so.
func expect(so bool, format string, args ...any) {
	if !so {
		differ(format, args...)
	}
}

// need is [skip] unless something is so.
func need(so bool, format string, args ...any) {
	if !so {
		skip(format, args...)
	}
}

// some skips the check if it has nothing to judge.
func some[E any](list []E, otherwise string) []E {
	need(len(list) > 0, "%s", otherwise)
	return list
}

// where returns the elements that pass a test.
func where[E any](list []E, test func(E) bool) []E {
	return slices.DeleteFunc(slices.Clone(list), func(e E) bool { return !test(e) })
}

// attempt returns the verdict that ended f, or nil if f returned.
func attempt(f func()) (v *verdict) {
	defer func() {
		if p := recover(); p != nil {
			var ours bool
			if v, ours = p.(*verdict); !ours {
				panic(p)
			}
		}
	}()
	f()
	return nil
}

// each judges what it can of a list. It skips the check only if it must skip all.
func each[E any](list []E, judge func(E)) {
	var skipped []*verdict
	for _, e := range list {
		if v := attempt(func() { judge(e) }); v != nil && v.outcome == Differs {
			panic(v)
		} else if v != nil {
			skipped = append(skipped, v)
		}
	}
	if len(skipped) == len(some(list, "there was nothing to judge")) {
		panic(skipped[0])
	}
}

func (s *session) judge(c check) Result {
	v := attempt(func() {
		need(s.ctx.Err() == nil, interrupted)
		need(!s.differing[c.after], "%s differs", c.after)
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
		result.Outcome, result.Got, result.Meaning, result.Mend = Differs, s.redact(v.text), c.meaning, c.mend
	}
	return result
}

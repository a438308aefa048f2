package conformance

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat"
)

const (
	eventQueued        = "ai.run.queued"
	eventStarted       = "ai.run.started"
	eventToolStarted   = "ai.run.tool.started"
	eventToolCompleted = "ai.run.tool.completed"
	eventDelta         = "ai.run.delta"
	eventBlocks        = "ai.run.blocks"
	eventCompleted     = "ai.run.completed"
	eventCancelled     = "ai.run.cancelled"
	eventFailed        = "ai.run.failed"
)

// eventLetters gives each type of event a letter, so that a regular expression can
// test their order.
var eventLetters = map[string]string{
	eventQueued: "q", eventStarted: "s", eventToolStarted: "(", eventToolCompleted: ")", eventDelta: "d",
	eventBlocks: "b", eventCompleted: "c", eventCancelled: "x", eventFailed: "f",
}

// completedOrder has no place for the blocks, which another check looks at.
var completedOrder = regexp.MustCompile(`^qs[()d]*c$`)

func is(kinds ...string) func(event) bool {
	return func(e event) bool { return slices.Contains(kinds, e.kind) }
}

func (e event) final() bool { return is(eventCompleted, eventCancelled, eventFailed)(e) }

func (a *answer) eventPattern() string {
	var b strings.Builder
	for _, e := range a.events {
		b.WriteString(eventLetters[e.kind])
	}
	return b.String()
}

// paired reports whether each tool that started then completed. Tools may overlap.
func paired(eventPattern string) bool {
	open := 0
	for _, letter := range eventPattern {
		switch letter {
		case '(':
			open++
		case ')':
			if open--; open < 0 {
				return false
			}
		}
	}
	return open == 0
}

// order lists the types of a run's events. Consecutive events of one type are listed
// once.
func (a *answer) order() string {
	var names []string
	for _, e := range a.events {
		names = append(names, safeName(strings.TrimPrefix(e.kind, "ai.run.")))
	}
	names = slices.Compact(names)
	return strings.Join(names[:min(len(names), 20)], ", ")
}

// sequence returns a run's numbers, and whether other events than deltas have one.
func (a *answer) sequence() (numbers []int64, everyEvent bool) {
	for _, e := range a.events {
		if n, ok := e.data.get("sequence").integer(); ok {
			numbers, everyEvent = append(numbers, n), everyEvent || e.kind != eventDelta
		}
	}
	return numbers, everyEvent
}

// hasNoGaps reports whether a run's events are numbered without a gap, in one of the
// dialects.
func (a *answer) hasNoGaps() bool {
	numbers, everyEvent := a.sequence()
	for i, n := range numbers {
		if n != numbers[0]+int64(i) || numbers[0] != 0 && numbers[0] != 1 {
			return false
		}
	}
	return !everyEvent || len(numbers) == len(a.events)
}

// answersWithFeed returns the runs that had a feed to the end.
func (s *session) answersWithFeed() []*answer {
	s.needWrite()
	s.feed(s.client)
	return nonEmpty(filter(s.asked(), func(a *answer) bool { return a.feed != nil }), "the connection for events broke")
}

// answersWithEvents returns the runs of which any event came.
func (s *session) answersWithEvents() []*answer {
	return nonEmpty(filter(s.answersWithFeed(), func(a *answer) bool { return len(a.events) > 0 }), "no event came")
}

// answersWithAllEvents returns the completed runs that lost no event, as far as can be told.
func (s *session) answersWithAllEvents() []*answer {
	return nonEmpty(filter(completed(s.answersWithEvents()), (*answer).hasNoGaps), "events/sequence differs")
}

func (s *session) events(test func(event) bool, otherwise string) (events []event) {
	for _, a := range s.answersWithEvents() {
		events = append(events, filter(a.events, test)...)
	}
	return nonEmpty(events, otherwise)
}

func (s *session) allEvents() []event { return s.events(func(event) bool { return true }, "") }

func (s *session) checkDelivery() {
	for _, a := range s.answersWithFeed() {
		expect(len(a.events) > 0 || !a.state().Finished(), "no event of a run of the %s's", a.who.name)
	}
	s.answersWithEvents()
}

const meaningIgnoredEvents = "The SDK passes over such events, so answers may not type out. They still come whole, by polling."

var eventChecks = []check{
	{
		name: "tcp/events", grade: Documented,
		rule:    "A run's events come on the connection that asked, with no subscription.",
		meaning: meaningNoFeed, fix: fixPolling,
		run: (*session).checkDelivery,
	},
	{
		name: "tcp/ping-identifies", grade: Assumed,
		rule:    "A connection that has sent only AIPing gets the events of its account's runs.",
		meaning: "After a reconnect, a stream has no progress events. Its answer still comes, by polling.", fix: fixPolling,
		run: func(s *session) {
			a := s.answersWithEvents()[0]
			skipUnless(a.who == s.client && a.idle != nil && !a.idle.ended(), "no second connection")
			expect(len(a.idle.eventsOf(a)) > 0, "no event on such a connection")
		},
	},
	{
		name: "ws/events", grade: Assumed, after: "ws/account-switch",
		rule:    "The module's events come on the platform's WebSocket too.",
		meaning: meaningNoFeed, fix: "Use TCP. A customer's token also needs rest.Options.Login (--login).",
		run: (*session).checkDelivery,
	},
	{
		name: "events/envelope", grade: Documented,
		rule:    `An event has "event":"module:event", "type", "event_id", "schema_version":1, "created_at" in unix seconds, and "data".`,
		meaning: meaningIgnoredEvents, fix: fixPolling,
		run: func(s *session) {
			for _, e := range s.allEvents() {
				expect(e.frame.str("event") == "module:event", `%s in "event"`, e.frame.get("event").name())
				expect(string(e.frame.get("schema_version")) == "1", `a "schema_version" that is not 1, in %v`, e.frame)
				expect(e.frame.get("created_at").isTime(), `a "created_at" that is not unix seconds, in %v`, e.frame)
				expect(e.frame.str("event_id") != "" && e.data.is(jx.Object), "%v", e.frame)
			}
		},
	},
	{
		name: "events/ids", grade: Assumed, after: "events/envelope",
		rule:    `Each event has an "event_id" of its own.`,
		meaning: "A stream takes some progress events for repeats, and drops them.", fix: fixPolling,
		run: func(s *session) {
			seen := map[string]bool{}
			for _, e := range s.allEvents() {
				id := e.frame.str("event_id")
				expect(!seen[id], "the same id twice")
				seen[id] = true
			}
		},
	},
	{
		name: "events/types", grade: Documented,
		rule:    "An event is of one of the nine documented types.",
		meaning: "The SDK passes over such events.", fix: fixNothing,
		run: func(s *session) {
			for _, e := range s.allEvents() {
				expect(eventLetters[e.kind] != "", "the type %q", safeName(e.kind))
			}
		},
	},
	{
		name: "events/delta-fields", grade: Documented,
		rule:    `A delta has "runId", "conversationId", "sequence" and "delta".`,
		meaning: meaningIgnoredEvents, fix: fixPolling,
		run: func(s *session) {
			for _, e := range s.events(is(eventDelta), "no delta came") {
				_, numbered := e.data.get("sequence").integer()
				expect(e.runID != "" && e.data.str("conversationId") != "" && numbered && e.data.get("delta").is(jx.String), "%v", e.data)
			}
		},
	},
	{
		name: "events/run-fields", grade: Assumed,
		rule:    `The other events have "runId" and "conversationId" too.`,
		meaning: "A stream misses its progress events, and ends only when it polls after a silence.", fix: fixPolling,
		run: func(s *session) {
			for _, e := range s.events(func(e event) bool { return e.kind != eventDelta }, "only deltas came") {
				expect(e.runID != "" && e.data.str("conversationId") != "", "%s with %v", safeName(e.kind), e.data)
			}
		},
	},
	{
		name: "events/sequence", grade: Assumed, after: "events/delta-fields",
		rule:    `"sequence" counts a run's events, or only its deltas, one by one from 0 or 1.`,
		meaning: "A stream reports a Gap and stops typing. Its answer still comes, by polling. Lost events look the same, so check again.", fix: fixPolling,
		run: func(s *session) {
			for _, a := range s.answersWithEvents() {
				expect(a.hasNoGaps(), "numbers that start elsewhere, skip, repeat or are missing, over %s", a.order())
			}
		},
	},
	{
		name: "events/order", grade: Documented, after: "events/types",
		rule:    "A completed run sends queued, started, its tools in pairs and its deltas, and last completed.",
		meaning: "Progress is shown out of order, or a stream ends only when it polls after a silence.", fix: fixPolling,
		run: func(s *session) {
			for _, a := range s.answersWithAllEvents() {
				eventPattern := strings.ReplaceAll(a.eventPattern(), "b", "")
				expect(paired(eventPattern) && completedOrder.MatchString(eventPattern), "%s", a.order())
			}
		},
	},
	{
		name: "events/deltas", grade: Documented, after: "events/delta-fields",
		rule:    `A run's deltas, joined, are its "content".`,
		meaning: "A stream types out a text that is not the answer, and ends with a Replace.", fix: "Handle events.Replace, or show only Stream.Result.",
		run: func(s *session) {
			for _, a := range withText(s.answersWithAllEvents()) {
				expect(a.typedText() != "", "no delta")
				expect(a.typedText() == a.run.str("content"), "deltas that join to another text")
			}
		},
	},
	{
		name: "events/tool", grade: Assumed,
		rule:    `A tool's events name it in "tool".`,
		meaning: "events.ToolStarted and ToolCompleted have no name.", fix: "Show that a tool is at work without naming it.",
		run: func(s *session) {
			for _, e := range s.events(is(eventToolStarted, eventToolCompleted), "no tool was used") {
				expect(e.data.str("tool") != "", "%v", e.data)
			}
		},
	},
	{
		name: "events/blocks-order", grade: Documented, after: "events/types",
		rule:    "A run with blocks sends ai.run.blocks once, after its last delta and before completed.",
		meaning: "Nothing, as long as the run has its blocks: a stream takes them from there.", fix: fixNothing,
		run: func(s *session) {
			for _, a := range nonEmpty(filter(s.answersWithAllEvents(), func(a *answer) bool { return len(a.blocks().list()) > 0 }), "no run had blocks") {
				before, after, found := strings.Cut(a.eventPattern(), "b")
				expect(found && !strings.Contains(before, "c") && !strings.ContainsAny(after, "db"), "%s", a.order())
			}
		},
	},
	{
		name: "events/blocks", grade: Assumed,
		rule:    `ai.run.blocks has the run's blocks in "blocks".`,
		meaning: "Nothing, as long as the run has its blocks: a stream takes them from there.", fix: fixNothing,
		run: func(s *session) {
			judgeEach(completed(s.answersWithEvents()), func(a *answer) {
				skipUnless(a.run.get("blocks").is(jx.Array), "no run had blocks")
				for _, e := range nonEmpty(filter(a.events, is(eventBlocks)), "no ai.run.blocks came") {
					expect(!e.data.get("blocks").missing(), "%v", e.data)
					expect(e.data.get("blocks").equal(a.run.get("blocks")), "other blocks than the run's")
				}
			})
		},
	},
	{
		name: "events/completed", grade: Assumed,
		rule:    `ai.run.completed has a "preview", and the stored answer's "messageId".`,
		meaning: "Nothing: a stream takes the answer and its id from the run.", fix: fixNothing,
		run: func(s *session) {
			judgeEach(withMessage(s.answersWithEvents()), func(a *answer) {
				e := nonEmpty(filter(a.events, is(eventCompleted)), "no ai.run.completed came")[0]
				expect(e.data.get("preview").is(jx.String) && e.data.str("messageId") != "", "%v", e.data)
				expect(e.data.get("messageId").equal(a.message.get("messageId")), "another message's id")
			})
		},
	},
	{
		name: "events/preview", grade: Documented,
		rule:    "ai.run.completed does not carry the full text.",
		meaning: "Nothing: a stream takes the answer from the run.", fix: fixNothing,
		run: func(s *session) {
			const short = 500 // a preview may well hold the whole of this
			length := func(a *answer) int { return len(a.run.str("content")) }
			a := slices.MaxFunc(withText(s.answersWithEvents()), func(a, b *answer) int { return cmp.Compare(length(a), length(b)) })
			for key, member := range nonEmpty(filter(a.events, is(eventCompleted)), "no ai.run.completed came")[0].data.members() {
				if member.text() == a.run.str("content") {
					skipUnless(length(a) > short, "no answer was too long for a preview")
					differ("the full text in %q", safeName(key))
				}
			}
		},
	},
	{
		name: "events/cancelled", grade: Documented,
		rule:    "A cancelled run's last event is ai.run.cancelled.",
		meaning: "A stream whose run is cancelled elsewhere ends only when it polls after a silence.", fix: fixPolling,
		run: func(s *session) {
			s.answersWithEvents()
			c := s.busyRun()
			skipUnless(c.state() == aichat.RunCancelled && len(c.events) > 0, "the run was not cancelled in time")
			expect(strings.HasSuffix(c.eventPattern(), "x"), "%s", c.order())
		},
	},
	{
		name: "events/failed", grade: Documented,
		rule:    `A failed run's last event is ai.run.failed, with an "errorCode".`,
		meaning: "A stream may end only when it polls after a silence. RunError.Code comes from the run.", fix: fixPolling,
		run: func(s *session) {
			for _, a := range nonEmpty(filter(s.answersWithEvents(), (*answer).failed), unprovoked) {
				last := a.events[len(a.events)-1]
				expect(last.kind == eventFailed && last.data.str("errorCode") != "", "%s with %v", safeName(last.kind), last.data)
			}
		},
	},
	{
		name: "events/scope", grade: Documented,
		rule:    "Events go only to the session that asked.",
		meaning: meaningLeak, fix: fixOperator,
		run: func(s *session) {
			s.manager()
			answers := s.answersWithEvents()
			mine, theirs := answers[0], answers[len(answers)-1]
			skipUnless(mine.who != theirs.who, "only one of the two sessions had events")
			for _, a := range answers {
				other := mine
				if a.who == mine.who {
					other = theirs
				}
				expect(len(other.feed.eventsOf(a)) == 0, "an event of the %s's run on the %s's connection", a.who.name, other.who.name)
			}
		},
	},
	{
		name: "tcp/shared-connection", grade: Assumed, after: "tcp/events",
		rule:    "A connection that carries two users' tokens gets the events of both.",
		meaning: "Where users share a connection, some of their answers do not type out. They still come whole, by polling.",
		fix:     "Give each user a connection of their own.",
		run:     (*session).checkSharedConnection,
	},
}

// checkSharedConnection has both users ask on one new connection. A server may
// tie a connection to its first token or to its latest, so each run must be heard
// there to its end.
func (s *session) checkSharedConnection() {
	manager := s.manager()
	s.events(is(eventCompleted), "no ai.run.completed came on the users' own connections")

	first, second := s.reconnect(s.client), s.reconnect(manager)
	second.connection = s.feed(first)
	answers := []*answer{s.ask(first, clientQuestions[4]), s.ask(second, clientQuestions[4])}
	answers[0].who, answers[1].who = s.client, manager // later requests must not tie the connection to another user
	deadline := time.Now().Add(s.AnswerTimeout)
	for _, a := range answers {
		s.await(a, deadline)
		skipUnless(a.completed(), "a run on the shared connection did not complete")
	}
	s.collectEvents(answers...)
	skipUnless(first.connection == second.connection && answers[0].feed != nil, "the shared connection broke")
	for i, which := range []string{"first", "second"} {
		expect(len(answers[i].events) > 0, "no event of the %s user's run", which)
		expect(slices.ContainsFunc(answers[i].events, is(eventCompleted)), "only the first events of the %s user's run", which)
	}
}

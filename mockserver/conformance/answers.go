package conformance

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat"
)

// The questions cover each tool that gives blocks, one that gives none, an answer with
// no tool, and a tool that a client must not be able to use.
var (
	clientQuestions = []string{
		"How did I trade this month?", "What is my balance?", "Show my open positions",
		"What is my leverage?", "What is a margin call?", "Which accounts are in margin call?",
	}
	managerQuestions = []string{
		"Which accounts are in margin call?", "List the trading accounts", "List the customers", "List the managers", "List the trading groups",
	}
)

// An answer is a run, with all that was seen of it.
type answer struct {
	who                   *identity
	conversationID, runID string
	run                   value // as last read
	message               value // the stored answer, if it was found

	// These are set only for a question that the suite asked itself.
	question, receipt value
	runningReads      []value     // the reads that found it running
	sawDelta          bool        // a delta had come before the last of those
	feed              *connection // nil if there is none, or it broke
	events            []event
	idle              *connection // another connection of the client's; see [session.openIdleConnection]
}

func (a *answer) state() aichat.RunState { return aichat.RunState(a.run.str("state")) }
func (a *answer) completed() bool        { return a.state() == aichat.RunCompleted }
func (a *answer) inProgress() bool {
	return a.state() == aichat.RunQueued || a.state() == aichat.RunRunning
}
func (a *answer) failed() bool { return a.state() == aichat.RunFailed }

// heard reports whether an event of one of the types has come so far.
func (a *answer) heard(types ...string) bool {
	return a.feed != nil && slices.ContainsFunc(a.feed.eventsOf(a), is(types...))
}

// typedText returns the run's deltas, joined.
func (a *answer) typedText() string {
	var text strings.Builder
	for _, e := range filter(a.events, is(eventDelta)) {
		text.WriteString(e.data.str("delta"))
	}
	return text.String()
}

func (a *answer) blocks() value {
	if blocks := a.run.get("blocks"); !blocks.missing() {
		return blocks
	}
	return a.message.get("metadata").get("blocks")
}

// ask puts a question in a conversation of its own.
func (s *session) ask(who *identity, text string) *answer {
	a := &answer{who: who, conversationID: s.newConversation(who).recordID}
	catchVerdict(func() { a.feed = s.feed(who) })
	a.question = newQuestion(a.conversationID, text)
	a.receipt = s.valid(s.send(who, a.question))
	a.runID = a.receipt.str("runId")
	skipUnless(a.runID != "", `AIChatSendMessage gave no "runId"`)
	return a
}

func newQuestion(conversationID, text string) value {
	return jsonf(`{"conversationId":?,"content":?,"requestId":?}`, conversationID, text, rand.Text())
}

// send sends a question, and notes any run that it starts.
func (s *session) send(who *identity, question value) reply {
	r := s.try(who, "AIChatSendMessage", question)
	if id := r.data.str("runId"); r.ok() && id != "" {
		s.ownRun(who, id)
	}
	return r
}

func (s *session) read(a *answer) {
	sawDelta := a.heard(eventDelta)
	a.run = s.call(a.who, "AIChatGetRun", jsonf(`{"runId":?}`, a.runID))
	s.states = append(s.states, slices.Clone(a.run.get("state")))
	if a.state() == aichat.RunRunning {
		a.runningReads, a.sawDelta = append(a.runningReads, a.run), sawDelta
	} else if a.state().Finished() {
		delete(s.running, a.runID)
	}
}

// await reads a run until it is neither queued nor running, or the deadline passes.
func (s *session) await(a *answer, deadline time.Time) {
	for wait := 25 * time.Millisecond; ; wait = min(2*wait, time.Second) {
		s.read(a)
		if !a.inProgress() || time.Now().After(deadline) {
			return
		}
		s.pause(wait)
	}
}

// collectEvents waits for each run's final event, and a moment longer for any that
// follow it. It then stores the events in the answers.
func (s *session) collectEvents(answers ...*answer) {
	deadline := time.Now().Add(eventWait)
	answers = filter(answers, func(a *answer) bool { return a.feed != nil })
	for _, a := range answers {
		seen := 0
		a.feed.wait(s.ctx, time.Until(deadline), func(t *traffic) bool {
			fresh := t.events[seen:]
			seen = len(t.events)
			return slices.ContainsFunc(fresh, func(e event) bool { return e.final() && e.belongsTo(a) })
		})
	}
	if len(answers) > 0 {
		s.pause(settleTime)
	}
	for _, a := range answers {
		a.events = a.feed.eventsOf(a)
		if a.feed.ended() || a.feed.snapshot().lossy {
			a.feed, a.events = nil, nil
		}
	}
}

func (s *session) history(who *identity, conversationID string) value {
	return s.call(who, "AIChatGetConversation", jsonf(`{"conversationId":?,"limit":10}`, conversationID))
}

func byAssistant(message value) bool { return message.str("role") == string(aichat.RoleAssistant) }

// openIdleConnection opens a connection that asks nothing. Over TCP it has sent one ping,
// and a WebSocket has sent its token but no account.switch.
func (s *session) openIdleConnection() *connection {
	if s.http == nil {
		return s.feed(s.reconnect(s.client))
	}
	s.needSocket()
	return s.openSocket(authorization(s.client.token))
}

// askAll asks every question before it waits for any, as a real answer takes
// tens of seconds.
func (s *session) askAll() (answers []*answer) {
	s.needWrite()
	var idle *connection
	catchVerdict(func() { idle = s.openIdleConnection() })
	judgeEach(clientQuestions, func(text string) { answers = append(answers, s.ask(s.client, text)) })
	catchVerdict(func() {
		judgeEach(managerQuestions, func(text string) { answers = append(answers, s.ask(s.manager(), text)) })
	})
	deadline := time.Now().Add(s.AnswerTimeout)
	judgeEach(answers, func(a *answer) { s.await(a, deadline) })
	s.collectEvents(answers...)
	for _, a := range answers {
		a.idle = idle
		catchVerdict(func() {
			if stored := filter(s.history(a.who, a.conversationID).get("messages").list(), byAssistant); len(stored) > 0 {
				a.message = stored[0]
			}
		})
	}
	s.noteRuns(answers)
	return answers
}

// noteRuns records what the answers show of the dialect.
func (s *session) noteRuns(answers []*answer) {
	partial, blank := false, false
	for _, a := range filter(answers, (*answer).completed) {
		partial = partial || slices.ContainsFunc(a.runningReads, func(run value) bool { return run.str("content") != "" })
		// Reads may all have come before the first delta, unless there were several.
		blank = blank || a.sawDelta || len(a.runningReads) > 2
		if !slices.ContainsFunc(a.events, is(eventDelta)) {
			continue
		}
		if numbers, everyEvent := a.sequence(); len(numbers) > 0 && a.hasNoGaps() {
			noteDialect(&s.dialect.Sequence, everyEvent, "every event", "deltas only")
			noteDialect(&s.dialect.FirstSequence, numbers[0] == 0, "0", "1")
		}
		if s.http != nil && a.who == s.client && a.idle != nil && !a.idle.ended() {
			noteDialect(&s.dialect.AccountSwitch, len(a.idle.eventsOf(a)) == 0, "needed", "not needed")
		}
	}
	if partial || blank {
		noteDialect(&s.dialect.UnfinishedContent, partial, "text so far", "empty")
	}
}

// readStored finds answers in the client's newest conversations. Without Config.Write
// there are no others to check.
func (s *session) readStored() (answers []*answer) {
	const most = 12
	rows := s.call(s.client, conversations.list, value(`{"limit":5,"offset":0}`)).rows()
	judgeEach(nonEmpty(rows[:min(len(rows), 5)], "needs --write, or a conversation of the client's"), func(row value) {
		id := row.str("conversationId")
		skipUnless(id != "", `a conversation has no "conversationId"`)
		for _, message := range filter(s.history(s.client, id).get("messages").list(), byAssistant) {
			if len(answers) == most {
				return
			}
			a := &answer{who: s.client, conversationID: id, runID: message.str("runId"), message: message}
			if a.runID != "" {
				catchVerdict(func() { s.read(a) })
			}
			answers = append(answers, a)
		}
	})
	return nonEmpty(answers, "needs --write, or an answer in the client's newest conversations")
}

func (s *session) answers() []*answer {
	if s.Write {
		return s.asked()
	}
	return s.stored()
}

// completed returns the answers whose runs completed.
func completed(answers []*answer) []*answer {
	return nonEmpty(filter(answers, (*answer).completed), "no run was seen to complete")
}

// withText returns the completed answers that have their text.
func withText(answers []*answer) []*answer {
	return nonEmpty(filter(completed(answers), func(a *answer) bool { return a.run.get("content").is(jx.String) }), `no run had its "content"`)
}

// A busyRun is a run during which the suite sent more questions to the same
// conversation, and which it then cancelled.
type busyRun struct {
	*answer
	sameQuestion, secondQuestion reply // the same question again, and another
	during, after                value // the conversation, read during the run and after it
	stillRunning                 bool  // the run was still unfinished after those
	cancelled                    value
}

func (s *session) makeBusyRun() *busyRun {
	s.needWrite()
	c := &busyRun{answer: s.ask(s.client, clientQuestions[0])}
	c.secondQuestion = s.send(s.client, newQuestion(c.conversationID, clientQuestions[1]))
	c.sameQuestion = s.send(s.client, c.question)
	catchVerdict(func() { c.during = s.history(s.client, c.conversationID) })
	catchVerdict(func() {
		s.read(c.answer)
		c.stillRunning = c.inProgress()
		c.cancelled = s.call(s.client, "AIChatCancelRun", jsonf(`{"runId":?}`, c.runID))
		s.await(c.answer, time.Now().Add(s.AnswerTimeout))
		s.collectEvents(c.answer)
		c.after = s.history(s.client, c.conversationID)
	})
	return c
}

func (c *busyRun) needStillRunning() {
	skipUnless(c.stillRunning, "the run was not seen to go on long enough")
}

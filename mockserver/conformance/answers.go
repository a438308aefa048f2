package conformance

import (
	"crypto/rand"
	"slices"
	"time"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat"
)

// The questions aim at each tool that gives blocks, at one that gives none, at
// no tool, and at one that a client must not have.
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

	// Only of a question that the suite asked.
	question, receipt value
	drafts            []value // the reads that found it running
	typing            bool    // a delta had come before the last of those
	feed              *line   // nil if there is none, or it broke
	events            []event
	others            *line // another connection of the client's; see [session.bystander]
}

func (a *answer) state() aichat.RunState { return aichat.RunState(a.run.str("state")) }
func (a *answer) completed() bool        { return a.state() == aichat.RunCompleted }
func (a *answer) failed() bool           { return a.state() == aichat.RunFailed }

func (a *answer) blocks() value {
	if blocks := a.run.get("blocks"); !blocks.missing() {
		return blocks
	}
	return a.message.get("metadata").get("blocks")
}

// ask puts a question in a conversation of its own.
func (s *session) ask(who *identity, text string) *answer {
	a := &answer{who: who, conversationID: s.newConversation(who).recordID}
	attempt(func() { a.feed = s.feed(who) })
	a.question = newQuestion(a.conversationID, text)
	a.receipt = s.valid(s.send(who, a.question))
	a.runID = a.receipt.str("runId")
	need(a.runID != "", `AIChatSendMessage gave no "runId"`)
	return a
}

func newQuestion(conversationID, text string) value {
	return fill(`{"conversationId":?,"content":?,"requestId":?}`, conversationID, text, rand.Text())
}

// send notes any run that a question starts, so that it is not left running.
func (s *session) send(who *identity, question value) reply {
	r := s.try(who, "AIChatSendMessage", question)
	if id := r.data.str("runId"); r.ok() && id != "" {
		s.own("runId", id)
		s.running[id] = who
	}
	return r
}

func (s *session) read(a *answer) {
	typing := a.feed != nil && slices.ContainsFunc(a.feed.eventsOf(a), is(eventDelta))
	a.run = s.call(a.who, "AIChatGetRun", fill(`{"runId":?}`, a.runID))
	s.states = append(s.states, slices.Clone(a.run.get("state")))
	if a.state() == aichat.RunRunning {
		a.drafts, a.typing = append(a.drafts, a.run), typing
	} else if a.state().Finished() {
		delete(s.running, a.runID)
	}
}

// await reads a run until it is in any state but the two unfinished ones.
func (s *session) await(a *answer, deadline time.Time) {
	for wait := 25 * time.Millisecond; ; wait = min(2*wait, time.Second) {
		s.read(a)
		if a.state() != aichat.RunQueued && a.state() != aichat.RunRunning || time.Now().After(deadline) {
			return
		}
		s.pause(wait)
	}
}

// hear gathers the runs' events once their last ones, and any after those, have
// had time to come.
func (s *session) hear(answers ...*answer) {
	deadline := time.Now().Add(eventWait)
	answers = where(answers, func(a *answer) bool { return a.feed != nil })
	for _, a := range answers {
		seen := 0
		a.feed.wait(s.ctx, time.Until(deadline), func(h *heard) bool {
			news := h.events[seen:]
			seen = len(h.events)
			return slices.ContainsFunc(news, func(e event) bool { return e.final() && e.belongsTo(a) })
		})
	}
	if len(answers) > 0 {
		s.pause(settleTime)
	}
	for _, a := range answers {
		if a.events = a.feed.eventsOf(a); a.feed.ended() || a.feed.sofar().lossy {
			a.feed, a.events = nil, nil
		}
	}
}

func (s *session) history(who *identity, conversationID string) value {
	return s.call(who, "AIChatGetConversation", fill(`{"conversationId":?,"limit":10}`, conversationID))
}

func byAssistant(message value) bool { return message.str("role") == string(aichat.RoleAssistant) }

// bystander opens a connection that asks nothing. Over TCP it has sent one ping,
// and a WebSocket has sent its token but no account.switch.
func (s *session) bystander() *line {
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
	var others *line
	attempt(func() { others = s.bystander() })
	each(clientQuestions, func(text string) { answers = append(answers, s.ask(s.client, text)) })
	attempt(func() {
		each(managerQuestions, func(text string) { answers = append(answers, s.ask(s.manager(), text)) })
	})
	deadline := time.Now().Add(s.AnswerTimeout)
	each(answers, func(a *answer) { s.await(a, deadline) })
	s.hear(answers...)
	for _, a := range answers {
		a.others = others
		attempt(func() {
			if stored := where(s.history(a.who, a.conversationID).get("messages").list(), byAssistant); len(stored) > 0 {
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
	for _, a := range where(answers, (*answer).completed) {
		partial = partial || slices.ContainsFunc(a.drafts, func(run value) bool { return run.str("content") != "" })
		// Reads may all have come before the first delta, unless there were several.
		blank = blank || a.typing || len(a.drafts) > 2
		if !slices.ContainsFunc(a.events, is(eventDelta)) {
			continue
		}
		if numbers, everyEvent := a.sequence(); len(numbers) > 0 && a.whole() {
			note(&s.dialect.Sequence, everyEvent, "every event", "deltas only")
			note(&s.dialect.FirstSequence, numbers[0] == 0, "0", "1")
		}
		if s.http != nil && a.who == s.client && a.others != nil && !a.others.ended() {
			note(&s.dialect.AccountSwitch, len(a.others.eventsOf(a)) == 0, "needed", "not needed")
		}
	}
	if partial || blank {
		note(&s.dialect.UnfinishedContent, partial, "text so far", "empty")
	}
}

// readStored finds answers in the client's newest conversations, which is all
// that a run that only reads can go by.
func (s *session) readStored() (answers []*answer) {
	const most = 12
	rows := s.call(s.client, conversations.list, value(`{"limit":5,"offset":0}`)).rows()
	each(some(rows[:min(len(rows), 5)], "needs --write, or a conversation of the client's"), func(row value) {
		id := row.str("conversationId")
		need(id != "", `a conversation has no "conversationId"`)
		for _, message := range where(s.history(s.client, id).get("messages").list(), byAssistant) {
			if a := (&answer{who: s.client, conversationID: id, runID: message.str("runId"), message: message}); len(answers) < most {
				if a.runID != "" {
					attempt(func() { s.read(a) })
				}
				answers = append(answers, a)
			}
		}
	})
	return some(answers, "needs --write, or an answer in the client's newest conversations")
}

func (s *session) answers() []*answer {
	if s.Write {
		return s.asked()
	}
	return s.stored()
}

// completed returns the answers whose runs completed.
func completed(answers []*answer) []*answer {
	return some(where(answers, (*answer).completed), "no run was seen to complete")
}

// withText returns the completed answers that have their text.
func withText(answers []*answer) []*answer {
	return some(where(completed(answers), func(a *answer) bool { return a.run.get("content").is(jx.String) }), `no run had its "content"`)
}

// A contest is a run that was disturbed while it went on, and then cancelled.
type contest struct {
	*answer
	repeat, rival reply // the same question again, and another
	during, after value // the conversation
	lasted        bool  // the run was still unfinished after those
	cancelled     value
}

func (s *session) holdContest() *contest {
	s.needWrite()
	c := &contest{answer: s.ask(s.client, clientQuestions[0])}
	c.rival = s.send(s.client, newQuestion(c.conversationID, clientQuestions[1]))
	c.repeat = s.send(s.client, c.question)
	attempt(func() { c.during = s.history(s.client, c.conversationID) })
	attempt(func() {
		s.read(c.answer)
		c.lasted = c.state() == aichat.RunQueued || c.state() == aichat.RunRunning
		c.cancelled = s.call(s.client, "AIChatCancelRun", fill(`{"runId":?}`, c.runID))
		s.await(c.answer, time.Now().Add(s.AnswerTimeout))
		s.hear(c.answer)
		c.after = s.history(s.client, c.conversationID)
	})
	return c
}

func (c *contest) needLasted() { need(c.lasted, "the run was not seen to go on long enough") }

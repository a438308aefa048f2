package conformance

import (
	"bytes"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat/internal/spelling"
)

// A turn is a question with its run and its answer, as the server spells them.
type turn struct {
	answer     // its ids, feed and events, and the question if we asked it
	questionID string
	answerID   string
	text       string // of the answer

	reads   []runRead // while it was not known to be over
	final   reply     // the run, once it was
	history reply
	over    bool
}

type runRead struct {
	reply
	afterDelta bool
}

// learningQuestions give a table and a chart, metrics, and a long text.
var learningQuestions = []string{clientQuestions[0], clientQuestions[1], clientQuestions[4]}

const ourRunEvidence = "it has the id of our run"

// ask sends a question. It returns nil if the conversation is busy.
func (l *learner) ask(conversationID, text string) *turn {
	const command = "AIChatSendMessage"
	t := &turn{answer: answer{conversationID: conversationID, question: newQuestion(conversationID, text)}}
	catchVerdict(func() { t.feed = l.feed(l.client) })
	sent := must(l.find(l.client, command, t.question, func(t *trial) bool { return t.ok() || t.status == http.StatusConflict }))
	if !sent.ok() {
		l.noteCode("AI_CONVERSATION_BUSY", http.StatusConflict, sent.reply, "a second question gets it while the first is being answered")
		l.sawBusy = true
		return nil
	}
	sent.prove("the question is accepted", "conversationId", "content", "requestId")
	l.observe(sent.reply, nil)
	t.receipt = sent.data
	t.runID, t.questionID = l.read(command, sent.data, "runId").scalar(), l.read(command, sent.data, "messageId").scalar()
	skipUnless(t.runID != "", "the receipt names no run")
	l.ownRun(l.client, t.runID)

	asked := facts{"content": equalToText(text, "it has the question that we asked"), "role": meaning("user")}
	if t.questionID != "" {
		asked["messageId"] = equalToText(t.questionID, "it has the id that the receipt gave")
	}
	l.know(t.isQuestion, asked, "Message")
	return t
}

// isQuestion needs both the question's text and its id, because an answer may contain either.
func (t *turn) isQuestion(message value) bool {
	isAnswer := t.text != "" && mentions(t.text)(message)
	return !isAnswer && mentions(t.question.str("content"))(message) && (t.questionID == "" || mentions(t.questionID)(message))
}

func (l *learner) readRun(id string) reply {
	return l.findByID(l.client, getRun, jsonf(`{"runId":?}`, id)).reply
}

func (l *learner) cancelRun(id string) reply {
	r := l.findByID(l.client, "AIChatCancelRun", jsonf(`{"runId":?}`, id)).reply
	delete(l.running, id)
	l.observe(r, nil)
	return r
}

func (t *turn) heardEnd() bool { return t.heard(eventCompleted, eventCancelled, eventFailed) }

// askQuestions asks a few questions together, and then one that it cancels.
func (l *learner) askQuestions() {
	l.needWrite()
	var turns []*turn
	judgeEach(learningQuestions, func(text string) {
		if t := l.ask(l.newConversation().recordID, text); t != nil {
			turns = append(turns, t)
		}
	})
	l.await(turns, func(t *turn) bool {
		t.history = l.readHistory(t.conversationID)
		return len(messagesIn(t.history.data)) > 1 || !t.history.ok() || t.reads[len(t.reads)-1].data.has(saysFailed)
	})
	turns = filter(turns, func(t *turn) bool { return t.over })
	for _, t := range turns {
		catchVerdict(func() { l.readOutcome(t) })
	}
	for _, t := range turns {
		l.observeTurn(t, t.heard(eventCompleted) || !t.heardEnd() && t.text != "")
	}
	first := nonEmpty(turns, "no run ended in time")[0]
	catchVerdict(func() { l.repeatQuestion(first) })
	catchVerdict(func() { l.cancelAnswer(first.conversationID) })
}

func saysFailed(v value) bool {
	return strings.EqualFold(v.text(), "failed") || strings.EqualFold(v.text(), "error")
}

// await reads runs until they are over. It cannot go by their state, whose words are
// not known yet. A run is over when its final event comes. Without events, it is over
// when seemsOver says so and its conversation, which has one run at a time, accepts
// another question.
func (l *learner) await(turns []*turn, seemsOver func(*turn) bool) {
	deadline := time.Now().Add(l.AnswerTimeout)
	for wait := 10 * time.Millisecond; time.Now().Before(deadline); wait = min(wait*3/2, time.Second) {
		waiting := filter(turns, func(t *turn) bool { return !t.over })
		if len(waiting) == 0 {
			return
		}
		for _, t := range waiting {
			afterDelta := t.heard(eventDelta)
			t.reads = append(t.reads, runRead{l.readRun(t.runID), afterDelta})
			if t.heardEnd() {
				t.over = true
			} else if t.isUnchanged() && seemsOver(t) && !l.hearsEndSoon(t) {
				t.over = l.acceptsQuestion(t.conversationID)
			}
		}
		l.pause(wait)
	}
}

func (t *turn) isUnchanged() bool {
	n := len(t.reads)
	return n > 1 && bytes.Equal(t.reads[n-1].data, t.reads[n-2].data)
}

// hearsEndSoon gives a final event that is on its way the time to come.
func (l *learner) hearsEndSoon(t *turn) bool {
	if t.feed != nil {
		l.pause(settleTime)
	}
	return t.heardEnd()
}

func (l *learner) acceptsQuestion(conversationID string) bool {
	next := l.ask(conversationID, clientQuestions[3])
	if next != nil {
		catchVerdict(func() { l.cancelRun(next.runID) })
	}
	return next != nil
}

// readSettled reads a run that is over until it stops changing, because the final
// event may come before the run is stored.
func (l *learner) readSettled(t *turn) {
	const maxReads = 8
	for range maxReads {
		previous := t.final
		t.final = l.readRun(t.runID)
		if bytes.Equal(previous.data, t.final.data) {
			break
		}
		l.pause(settleTime)
	}
	delete(l.running, t.runID)
}

// readOutcome finds the answer's text: the deltas joined, or else the longest text
// that both the run and a stored message have.
func (l *learner) readOutcome(t *turn) {
	l.readSettled(t)
	t.history = l.readHistory(t.conversationID)
	messages := messagesIn(t.history.data)
	if t.feed != nil {
		t.events = t.feed.eventsOf(&t.answer)
	}
	t.text = t.typedText()
	if t.text == "" || !slices.ContainsFunc(append(messages, t.final.data), mentions(t.text)) {
		t.text = longestSharedText(t.final.data, messages, t.question.str("content"))
	}
}

// observeTurn adds a run that is over to the evidence, with its messages and its events.
func (l *learner) observeTurn(t *turn, completed bool) {
	ids := facts{"runId": equalToText(t.runID, ourRunEvidence), "conversationId": equalToText(t.conversationID, "it has the conversation's id")}
	outcome := maps.Clone(ids)
	if completed {
		outcome["state"] = meaning("completed")
	} else if t.heard(eventFailed) {
		outcome["state"] = meaning("failed")
	}
	if completed && t.text != "" {
		outcome["content"] = equalToText(t.text, "it has the answer's text")
		l.knowAnswer(t, outcome["content"])
	}
	if t.answerID != "" {
		outcome["answerMessageId"] = equalToText(t.answerID, "it has the stored answer's id")
	}
	const finishEvidence = "it is the one time that is set only when the run ends"
	isUnset := func(v value) bool { return v.scalar() == "" || v.scalar() == "0" }
	l.observe(t.final, outcome.with(facts{"finishedAt": {evidence: finishEvidence, expected: "set", holds: func(v value) bool { return !isUnset(v) }}}))

	// The last read that differs from the final one was made while the answer was being written.
	unfinished := filter(t.reads, func(r runRead) bool { return !bytes.Equal(r.data, t.final.data) })
	if n := len(unfinished); completed && n > 0 && (unfinished[n-1].afterDelta || !t.heard(eventDelta)) {
		running := ids.with(facts{"state": tentativeMeaning("running")})
		if unfinished[n-1].afterDelta && !mentions(t.text)(unfinished[n-1].data) {
			running["finishedAt"] = fact{evidence: finishEvidence, expected: "unset", holds: isUnset}
		}
		l.observe(unfinished[n-1].reply, running)
	}

	// The manager's records of the run have the same figures.
	for _, field := range []string{"usage.inputTokens", "usage.outputTokens", "usage.cost"} {
		if figure := l.read(getRun, t.final.data, field); !figure.missing() {
			outcome[field] = equalTo(figure, "it has the same figures as the run")
		}
	}
	l.know(mentions(t.runID), outcome, "RunSummary", "RunDetails")
	l.observeHistory(t.history, t.conversationID, facts{"activeRun": {holds: func(v value) bool { return !v.is(jx.Object) || !v.contains(t.runID) }}})
	l.observeEvents(t, ids)
	l.turns = append(l.turns, t)
}

// knowAnswer finds the stored answer by its text.
func (l *learner) knowAnswer(t *turn, content fact) {
	stored := filter(messagesIn(t.history.data), mentions(t.text))
	if len(stored) != 1 {
		return
	}
	t.message = stored[0]
	t.answerID = onlyID(t.message, "messageId", t.questionID)
	l.know(t.message.equal, facts{"content": content, "role": meaning("assistant")}, "Message")
}

func (l *learner) observeEvents(t *turn, ids facts) {
	site := l.site(spelling.Place{Part: spelling.Events}, eventFields())
	for _, e := range filter(t.events, func(e event) bool { return e.kind != eventDelta }) {
		possible := ids
		if e.kind == eventCompleted && t.answerID != "" {
			startsAnswer := func(v value) bool {
				start := strings.TrimRight(v.text(), ".… ")
				return strings.Contains(start, " ") && strings.HasPrefix(t.text, start)
			}
			possible = ids.with(facts{
				"messageId": equalToText(t.answerID, "it has the stored answer's id"),
				"preview":   recognizedBy(startsAnswer, "it has the start of the answer"),
			})
		}
		site.add(e.data, possible.seenIn(e.data))
	}
	site.analyze(l.base)
}

// repeatQuestion sends a finished question again. Its receipt is documented, and
// if that has the run's present state, it shows where the run keeps its own.
func (l *learner) repeatQuestion(t *turn) {
	const command = "AIChatSendMessage"
	again := l.sendKnown(l.client, command, t.question)
	id, state := l.read(command, again.data, "runId").scalar(), l.read(command, again.data, "state")
	same := recognizedBy(state.equal, "it has the state that the receipt gives")
	switch {
	case !again.ok() || id == "":
	case id != t.runID: // the server has taken it for a new question
		l.ownRun(l.client, id)
		l.cancelRun(id)
	case isString(state) && !state.equal(l.read(command, t.receipt, "state")) && t.final.data.has(same.holds):
		l.observe(t.final, facts{"state": same})
	}

	// Cancelling a finished run leaves its state as it is.
	known := facts{"runId": equalToText(t.runID, ourRunEvidence)}
	cancelled := l.cancelRun(t.runID)
	if state := l.read(getRun, t.final.data, "state"); state != nil && mentions(state.text())(cancelled.data) {
		known["state"] = recognizedBy(state.equal, "it has the run's state")
	}
	l.observe(cancelled, known)
}

// cancelAnswer looks at a conversation while a run goes on, and then cancels the run.
func (l *learner) cancelAnswer(conversationID string) {
	var t *turn
	for tries := 0; t == nil && tries < 4; tries++ { // a run that we cancelled may not have ended yet
		l.pause(time.Duration(tries) * settleTime)
		t = l.ask(conversationID, clientQuestions[0])
	}
	skipUnless(t != nil, "the conversation stays busy")
	during := l.readHistory(conversationID)
	l.acceptsQuestion(conversationID)
	l.cancelRun(t.runID)

	isRun := func(v value) bool { return v.is(jx.Object) && !bytes.Equal(v, during.data) && mentions(t.runID)(v) }
	if during.data.has(isRun) {
		l.know(mentions(t.runID), facts{"runId": equalToText(t.runID, ourRunEvidence)}, "Run")
		l.observeHistory(during, conversationID, facts{"activeRun": recognizedBy(isRun, "it has our run, and only while that goes on")})
	}
	// Without events, an accepted question shows that the run is over only if a busy conversation refuses one.
	l.await([]*turn{t}, func(*turn) bool { return true })
	skipUnless(t.over && (t.heard(eventCancelled) || !t.heardEnd() && l.sawBusy), "the run was not seen to be cancelled")
	l.readSettled(t)
	state := meaning("cancelled")
	state.tentative = !t.heard(eventCancelled) // it may have completed first
	l.observe(t.final, facts{"state": state})
}

// readExistingAnswers learns from the client's newest conversations, if it may not ask.
// Blocks come only at the end of an answer, so a run that has them has completed.
func (l *learner) readExistingAnswers() {
	skipUnless(!l.Write, "our own questions tell more")
	const maxConversations, maxRuns = 5, 12
	rows := l.readList(conversations.list)
	for _, row := range rows[:min(len(rows), maxConversations)] {
		id := l.read(conversations.list, row, conversations.id).scalar()
		skipUnless(id != "", "a conversation's id was not found")
		history := l.readHistory(id)
		messages := messagesIn(history.data)
		for i, message := range messages {
			runID := onlyID(message, "runId")
			if runID == "" || !message.has(isBlockList) || len(l.turns) == maxRuns {
				continue
			}
			catchVerdict(func() {
				t := &turn{answer: answer{conversationID: id, runID: runID}, final: l.readRun(runID), history: history}
				t.text = longestSharedText(t.final.data, []value{message}, "")
				if i > 0 && onlyID(messages[i-1], "runId") == runID {
					l.know(messages[i-1].equal, facts{"role": meaning("user")}, "Message")
				}
				l.observeTurn(t, t.final.data.has(isBlockList))
			})
		}
		l.observeHistory(history, id, nil)
		l.turns = append(l.turns, &turn{answer: answer{conversationID: id}, history: history})
	}
}

// onlyID returns the id of a kind that an object has besides the given ones, or ""
// if it has none or several.
func onlyID(object value, field string, besides ...string) (id string) {
	for _, v := range byPath(object) {
		if isID(field)(v) && !slices.Contains(besides, v.text()) {
			if id != "" && id != v.text() {
				return ""
			}
			id = v.text()
		}
	}
	return id
}

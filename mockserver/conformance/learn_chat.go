package conformance

import (
	"net/http"
	"slices"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/spelling"
)

const (
	getHistory = "AIChatGetConversation"
	getRun     = "AIChatGetRun"
	listOffers = "AIGetAgents"
)

// readList adds a list's first page to the evidence, and returns its rows.
func (l *learner) readList(command string) []value {
	return l.observeList(must(l.find(l.caller(command), command, firstPage(command), accepted)).reply)
}

// readEverything sends each read that needs no id.
func (l *learner) readEverything() {
	for _, c := range spelling.TheContract().Commands {
		catchVerdict(func() {
			switch {
			case c.Route.Method != http.MethodGet:
			case c.List != nil && c.Name != "AIKnowledgeSearch":
				l.readList(c.Name)
			case len(c.Request) == 0:
				l.observe(must(l.find(l.caller(c.Name), c.Name, none, accepted)).reply, nil)
			}
		})
	}
}

func (l *learner) newConversation() *record {
	mark := l.newMark()
	r, t := l.create(record{kind: conversations, who: l.client, mark: mark}, jsonf(`{"title":?}`, mark))
	l.remember(r, t)
	return r
}

// historyLimit is above the number of messages in any conversation of ours.
const historyLimit = 20

// readHistory returns a reply with no data if history cannot be read, since runs can be learned without it.
func (l *learner) readHistory(conversationID string) (r reply) {
	if l.problems[getHistory] == "" {
		catchVerdict(func() {
			r = l.findByID(l.client, getHistory, jsonf(`{"conversationId":?,"limit":?}`, conversationID, historyLimit)).reply
		})
	}
	return r
}

// messagesIn returns the longest array of objects with a message's id, before
// it is known where the messages are.
func messagesIn(history value) (messages []value) {
	for _, v := range byPath(history) {
		list := v.list()
		if len(list) > len(messages) && list[0].has(isID("messageId")) {
			messages = list
		}
	}
	return messages
}

// observeHistory adds a page of history to the evidence, with what its contents show.
func (l *learner) observeHistory(r reply, conversationID string, known facts) {
	derived := facts{}
	if messages := messagesIn(r.data); len(messages) > 0 {
		derived["messages"] = recognizedBy(func(v value) bool { return slices.EqualFunc(v.list(), messages, value.equal) }, "the messages are in it")
	}
	// The top of the reply or a run may have the conversation's id too, but not its title.
	hasID := func(v value) bool { return v.hasMember(equalToText(conversationID, "").holds) }
	isOurTitle := func(v value) bool { return isString(v) && v.contains("aichat-conform-"+l.nonce) }
	both := func(v value) bool { return hasID(v) && v.hasMember(isOurTitle) }
	if r.data.has(both) {
		derived["conversation"] = recognizedBy(both, "it has the conversation's id and title")
	} else if r.data.has(hasID) {
		derived["conversation"] = fact{holds: hasID}
	}
	l.observe(r, derived.with(known))
}

// pageHistory learns "hasMore" and "beforeMessageId" from a conversation with two messages or more.
func (l *learner) pageHistory() {
	i := slices.IndexFunc(l.turns, func(t *turn) bool { return len(messagesIn(t.history.data)) > 1 })
	skipUnless(i >= 0, "no conversation has two messages")
	id := l.turns[i].conversationID
	whole := l.readHistory(id)
	messages := messagesIn(whole.data)
	skipUnless(len(messages) > 1, "the conversation has changed")
	isOnly := func(message value) func(*trial) bool {
		return func(t *trial) bool { return slices.EqualFunc(messagesIn(t.data), []value{message}, value.equal) }
	}
	const evidence = "it is true only if there are older messages"

	newest := messages[len(messages)-1]
	first := must(l.learnField(l.client, getHistory, jsonf(`{"conversationId":?}`, id), "limit", value("1"), "it limits the page", isOnly(newest)))
	l.observeHistory(first.reply, id, facts{"hasMore": equalTo(value("true"), evidence)})
	if len(messages) < historyLimit {
		l.observeHistory(whole, id, facts{"hasMore": equalTo(value("false"), evidence)})
	}
	idPath, ok := l.resolved(l.nestedSite(spelling.TheContract().Records["Message"]))["messageId"]
	skipUnless(ok, "a message's id was not found")
	l.learnField(l.client, getHistory, first.sent, "beforeMessageId", newest.at(idPath.spelling), "it gives the message before", isOnly(messages[len(messages)-2]))
}

func (l *learner) ownOf(k *kind) *record {
	i := slices.IndexFunc(l.records, func(r *record) bool { return r.kind == k && r.entity != nil && !r.gone })
	skipUnless(i >= 0, "no %s could be created", k.name)
	return l.records[i]
}

// changeConversation renames a conversation of ours, archives it and takes it back.
func (l *learner) changeConversation() {
	r := l.ownOf(conversations)
	l.change(r, "title", jsonf("?", r.mark+" changed"))
	if !l.change(r, "archived", value("true")) {
		return
	}
	defer catchVerdict(func() { l.change(r, "archived", value("false")) })
	selects := func(t *trial) bool {
		others := t.with("archived", value("false"))
		return t.data.contains(r.recordID) && others.ok() && !others.data.contains(r.recordID)
	}
	l.learnField(l.client, r.list, firstPage(r.list), "archived", value("true"), "it selects the archived conversations", selects)
}

// chooseAgent creates a conversation with an agent that the client is offered.
func (l *learner) chooseAgent() {
	skipUnless(l.isProven(conversations.add, "title"), "a new conversation could not be marked")
	offers := l.readList(listOffers)
	skipUnless(len(offers) > 0, "the client is offered no agent")
	agent := l.read(listOffers, offers[len(offers)-1], "agentId")
	skipUnless(agent != nil, "an agent's id was not found")

	// The agent may be the default one, so seeing it in the reply proves nothing. A
	// refusal of an agent that does not exist shows that the field is read.
	plan := record{kind: conversations, who: l.client, mark: l.newMark()}
	var made *record
	t := l.find(l.client, plan.add, jsonf(`{"title":?,"agentId":?}`, plan.mark, agent.scalar()), func(t *trial) bool {
		made = l.track(plan, t.reply)
		if !t.ok() {
			return false
		}
		control := t.with("agentId", jsonf("?", l.absentID("agt_")))
		l.track(plan, control)
		return control.refused()
	})
	must(t).prove("it takes an agent, and refuses one that does not exist", "agentId")
	if made.recordID != "" {
		l.remember(made, t)
	}
}

// rateAnswers votes one of our answers up and another down.
func (l *learner) rateAnswers() {
	const command, list = "AIFeedbackAdd", "MngGetAIFeedbackByFilter"
	rated := filter(l.turns, func(t *turn) bool { return t.question != nil && t.answerID != "" })
	for i, rating := range []aichat.Rating{aichat.RatingUp, aichat.RatingDown} {
		skipUnless(i < len(rated), "there is no answer of ours to rate")
		l.own("messageId", rated[i].answerID)
		comment := l.newMark()
		t := l.findByID(l.client, command, jsonf(`{"messageId":?,"rating":?,"comment":?}`, rated[i].answerID, rating, comment))
		l.observe(t.reply, nil)
		t.proveIfStrict()
		known := facts{
			"messageId": equalToText(rated[i].answerID, sentEvidence), "runId": equalToText(rated[i].runID, ourRunEvidence),
			"comment": equalToText(comment, sentEvidence), "rating": equalTo(jsonf("?", rating), sentEvidence),
		}
		l.know(mentions(comment), known, "Feedback")
		catchVerdict(func() {
			if l.sendKnown(l.manager(), list, firstPage(list)).data.contains(comment) {
				t.prove(sentEvidence, "comment")
			}
		})
	}
}

func (l *learner) searchKnowledge() {
	const command = "AIKnowledgeSearch"
	data := jsonf(`{"query":?}`, "margin")
	t := must(l.find(l.client, command, data, func(t *trial) bool {
		return t.ok() && !t.data.equal(l.send(l.client, command, none, nil).data)
	}))
	t.prove("the reply is different without it", "query")
	var limits func(*trial) bool // it can be seen only if there are several hits
	if len(l.observeList(t.reply)) > 1 {
		limits = func(t *trial) bool { return len(l.rows(t.reply)) == 1 }
	}
	l.learnField(l.client, command, data, "limit", value("1"), "it limits the page", limits)
}

// longestSharedText returns the longest sentence that a run and one of the messages both have.
func longestSharedText(run value, messages []value, except string) (text string) {
	for _, v := range byPath(run) {
		candidate := v.text()
		if v.is(jx.String) && v.contains(" ") && len(candidate) > len(text) && candidate != except && slices.ContainsFunc(messages, mentions(candidate)) {
			text = candidate
		}
	}
	return text
}

package conformance

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/aichat/aichat/internal/spelling"
)

func (l *learner) reloadKnowledge() {
	skipUnless(l.ReloadKnowledge, "everyone shares the knowledge base")
	l.observe(l.send(l.manager(), "MngReloadAIKnowledge", none, nil), nil)
}

// readRunDetails reads our own runs as the manager, or else the newest of anyone's.
func (l *learner) readRunDetails() {
	const list = "MngGetAIRunsByFilter"
	manager := l.manager()
	var ids []string
	for _, t := range filter(l.turns, func(t *turn) bool { return t.runID != "" }) {
		ids = append(ids, t.runID)
	}
	if len(ids) == 0 {
		ids = []string{l.read(list, nonEmpty(l.readList(list), "there are no runs")[0], "runId").scalar()}
	}
	for _, id := range ids[:min(len(ids), 3)] {
		r := l.findByID(manager, "MngGetAIRunDetails", jsonf(`{"runId":?}`, id)).reply
		l.observe(r, facts{"toolCalls": recognizedBy(isToolCallList, "its elements name documented tools")}.seenIn(r.data))
	}
}

// findFailedRuns learns the word for a failed run from those in the audit, since
// none can be provoked. They have an error code, and a state that is not known yet.
func (l *learner) findFailedRuns() {
	const list = "MngGetAIRunsByFilter"
	rows := l.readList(list)
	found := l.resolved(l.replySite(list))
	state, hasState := found["state"]
	code, hasCode := found["errorCode"]
	skipUnless(hasState && hasCode, "a run's state or its error code was not found")
	known := l.learnedWords()
	for _, row := range rows {
		if codePattern.MatchString(row.at(code.spelling).text()) && !hasSpelling(known, row.at(state.spelling).text()) {
			l.know(row.equal, facts{"state": tentativeMeaning("failed")}, "RunSummary")
		}
	}
	l.readList(list)
}

func isToolCallList(v value) bool {
	list := v.list()
	return len(list) > 0 && !isString(list[0]) && !isBlockList(v) && list[0].has(isDocumentedTool)
}

// pick returns a field from the first row of a list and from its last.
func (l *learner) pick(command, field string) (first, last value) {
	rows := nonEmpty(l.readList(command), "the list is empty")
	first, last = l.read(command, rows[0], field), l.read(command, rows[len(rows)-1], field)
	skipUnless(!first.missing() && !last.missing(), "%s was not found in %s", field, command)
	return jsonf("?", first.scalar()), jsonf("?", last.scalar())
}

// createManaged creates a record as the manager, and learns what its request and reply show.
func (l *learner) createManaged(plan record, data value) *record {
	plan.who = l.manager()
	r, t := l.create(plan, data)
	l.remember(r, t)
	// A field that cannot hold a mark is proven if it came back as an id of ours.
	for field, sent := range data.members() {
		if _, cameBack := r.entity.facts[field]; cameBack && l.owned[field+"="+sent.scalar()] {
			t.prove(sentEvidence, field)
		}
	}
	// The test for strictness may create a record too, so it is made here, where that is tracked.
	if _, known := l.strict[r.add]; !known && len(t.unproven()) > 0 {
		control := t.with(unknownField, value("1"))
		l.strict[r.add] = isInvalid(control)
		l.track(plan, control)
	}
	t.proveIfStrict()
	return r
}

const templateText = "A test for "

func (l *learner) newTemplate() *record {
	mark := l.newMark()
	body := templateText + "{{name}}, with {{unset}}. " + l.newMark()
	return l.createManaged(record{kind: templates, mark: mark}, jsonf(`{"name":?,"body":?}`, mark, body))
}

// testDraft learns a command that fills in the template of one of our records.
func (l *learner) testDraft(command string, r *record) {
	l.findByID(r.who, command, r.reference())
	name := l.newMark()
	t := must(l.learnField(r.who, command, r.reference(), "variables", jsonf(`{"name":?}`, name), "its value comes back in the draft",
		func(t *trial) bool { return t.data.contains(templateText + name) }))
	known := facts{"missing": recognizedBy(value(`["unset"]`).equal, "it names the variable that we left out")}.seenIn(t.data)
	known["text"] = recognizedBy(func(v value) bool { return strings.HasPrefix(v.text(), templateText+name) }, "it has our template, filled in")
	l.observe(t.reply, known)
}

func (l *learner) writeTemplate() {
	r := l.newTemplate()
	catchVerdict(func() { l.testDraft("MngTestAIPromptTemplate", r) })
	l.change(r, "name", jsonf("?", r.mark+" changed"))
	l.change(r, "body", jsonf("?", templateText+"{{name}}, with {{unset}}. "+l.newMark()))
}

// labelAudiences tells the two audiences apart by which agents the client is offered.
func (l *learner) labelAudiences() {
	var offered []string
	for _, row := range l.readList(listOffers) {
		offered = append(offered, l.read(listOffers, row, "agentId").scalar())
	}
	skipUnless(len(offered) > 0 && !slices.Contains(offered, ""), "it is not known which agents are offered")
	for _, row := range l.readList(agents.list) {
		id := l.read(agents.list, row, "agentId").scalar()
		switch {
		case slices.Contains(offered, id):
			l.know(row.equal, facts{"audience": meaning("client")}, "Agent")
		case id != "" && l.read(agents.list, row, "enabled").isOn():
			l.know(row.equal, facts{"audience": meaning("manager")}, "Agent")
		}
	}
	l.readList(agents.list)
}

// writeAgent creates an agent that is disabled and not for clients, and never changes either.
func (l *learner) writeAgent() {
	l.manager()
	catchVerdict(l.labelAudiences)
	template := l.ownOf(templates)
	audience := l.base.Spelling(commandNamed(agents.add).Place(spelling.Words, "Audience.manager"))
	for place, c := range l.learnedWords() {
		if place.Record == "Agent" && place.Field == "Audience.manager" {
			audience = c.spelling
		}
	}
	model, otherModel := l.pick("MngGetAIModels", "modelId")
	mark := l.newMark()
	r := l.createManaged(record{kind: agents, mark: mark}, jsonf(
		`{"name":?,"description":?,"audience":?,"modelId":?,"templateId":?,"enabled":false}`, mark, l.newMark(), audience, model, template.recordID))

	l.change(r, "name", jsonf("?", mark+" changed"))
	l.change(r, "description", jsonf("?", l.newMark()))
	l.change(r, "tools", value(`["get_symbol"]`))
	l.changeOrRepeat(r, "modelId", model, otherModel)
	l.changeOrRepeat(r, "audience", jsonf("?", audience), nil)
	l.changeOrRepeat(r, "enabled", value("false"), nil)

	// A template cannot be deleted while an agent uses it.
	other := l.newTemplate()
	if l.change(r, "templateId", jsonf("?", other.recordID)) {
		t := l.find(r.who, templates.remove, other.reference(), func(t *trial) bool { return t.ok() || t.status == http.StatusConflict })
		l.noteCode("AI_INVALID_STATE", http.StatusConflict, must(t).reply, "deleting a template that is in use gets it")
		other.gone = t.ok() && l.findMarked(other) == nil
	}
}

// changeOrRepeat changes a field if it has another value to take. Otherwise it
// sends the same value again, which only a strict server can prove.
func (l *learner) changeOrRepeat(r *record, field string, current, other value) {
	if other != nil && !other.equal(current) {
		l.change(r, field, other)
	} else if l.isProven(r.update, r.id) {
		l.update(r, field, current, strictEvidence, func(t *trial, _ value) bool { return t.isStrict() })
	}
}

// writeBinding creates a binding that is disabled, and never enables it.
func (l *learner) writeBinding() {
	agent := l.ownOf(agents)
	event, otherEvent := l.pick("MngGetAIWorkflowEvents", "event")
	channel := value(`"email"`) // unless the server shows one that it takes
	catchVerdict(func() { channel, _ = l.pick(bindings.list, "channel") })
	template := l.newTemplate()
	r := l.createManaged(record{kind: bindings, template: template}, jsonf(
		`{"event":?,"agentId":?,"templateId":?,"channel":?,"requiresApproval":true,"enabled":false}`, event, agent.recordID, template.recordID, channel))

	catchVerdict(func() { l.testDraft("MngTestAIWorkflowBinding", r) })
	if l.change(r, "requiresApproval", value("false")) {
		l.change(r, "requiresApproval", value("true"))
	}
	l.changeOrRepeat(r, "event", event, otherEvent)
	l.changeOrRepeat(r, "agentId", jsonf("?", agent.recordID), nil)
	l.changeOrRepeat(r, "templateId", jsonf("?", template.recordID), nil)
	l.changeOrRepeat(r, "channel", channel, nil)
	l.changeOrRepeat(r, "enabled", value("false"), nil)
}

// reviewAbsentNotification tries the three decisions on a notification that does
// not exist. No notification is ours, so it tries only our own spelling and those
// that have been proven elsewhere. A 404 shows that the request was understood.
func (l *learner) reviewAbsentNotification() {
	l.needWrite()
	const id = "notificationId"
	for _, command := range slices.Sorted(maps.Keys(reviewRequests)) {
		catchVerdict(func() {
			data := jsonf(reviewRequests[command], l.absentID("ntf_"))
			spellings := filter(l.spellings(command, data), func(names spelling.Names) bool { return l.isFormProven(id, names[id]) })
			refusedBefore := false
			t := must(l.findAmong(spellings, l.manager(), command, data, func(t *trial) bool {
				refusedBefore = refusedBefore || isInvalid(t.reply)
				return t.status == http.StatusNotFound
			}))
			// A server that ignored the id might answer 404 too, but then to any spelling.
			if refusedBefore {
				t.prove("the server looks for the notification, and refuses another spelling", id)
			}
			t.proveIfStrict()
		})
	}
}

// isFormProven reports whether a spelling of an id is ours, is the one that was
// given, or has the form of an id that has worked in another request or a filter.
func (l *learner) isFormProven(field, name string) bool {
	if name == field || name == l.base.Spelling(spelling.Place{Record: "Notification", Part: spelling.Request, Field: field}) {
		return true
	}
	for place, c := range l.proven {
		if !strings.HasSuffix(place.Field, "Id") {
			continue
		}
		sameStyle := slices.ContainsFunc(styles, func(style func(string) string) bool { return style(place.Field) == c.spelling && style(field) == name })
		if sameStyle || c.spelling == name && (normalize(name) == "id" || place.Field == field) {
			return true
		}
	}
	return false
}

package conformance

import (
	"net/http"
	"slices"

	"github.com/aichat/aichat/internal/spelling"
)

const sentEvidence = "a value that we wrote came back in it"

// isMarked reports whether an object from a command's reply is the record.
func (l *learner) isMarked(r *record, command string, object value) bool {
	if r.template == nil {
		return object.contains(r.mark)
	}
	// An id that is a small number might be any field's value.
	id := equalToText(r.template.recordID, "")
	return id.distinctive && mentions(r.template.recordID)(object) || id.holds(l.read(command, object, "templateId"))
}

// create creates a record in the first spelling that gives it its mark. Each
// spelling that the server accepts may create one, so all of them are deleted later.
func (l *learner) create(plan record, data value) (*record, *trial) {
	l.requireOwnRecords(plan.add, data)
	existing, complete := l.listAll(plan.who, plan.kind)
	skipUnless(complete || len(existing) > 0 || plan.kind == conversations, "the list cannot be read, so a lost record could not be found")
	skipUnless(len(existing) == 0 || l.read(plan.list, existing[0], plan.id) != nil, "a new record's id could not be found, so it could not be deleted")

	var made, unmarked *record
	var fallback *trial
	t := l.find(plan.who, plan.add, data, func(t *trial) bool {
		if !t.ok() {
			l.track(plan, t.reply)
			return false
		}
		var marked bool
		made, marked = l.claimNew(plan, t.reply, existing, complete)
		skipUnless(made.recordID != "", "a new %s could not be told from other people's", plan.name)
		if !marked {
			unmarked, fallback = made, t
		}
		return marked
	})
	if t == nil && plan.kind == conversations && unmarked != nil {
		return unmarked, fallback // a question needs no title
	}
	return made, must(t)
}

// track notes the record that a request has created, or may have, so that it is deleted later.
func (l *learner) track(plan record, r reply) *record {
	if r.ok() {
		made, _ := l.claimNew(plan, r, nil, false)
		return made
	}
	if !r.refused() { // the record may exist, so the clean-up looks for the mark
		l.records = append(l.records, &plan)
	}
	return nil
}

// claimNew finds the id of the record that a request has created. The id is ours
// if the mark comes with it, or if the whole list was read before and lacked it.
func (l *learner) claimNew(plan record, created reply, existing []value, complete bool) (r *record, marked bool) {
	r = &plan
	r.last = created
	l.records = append(l.records, r)
	object := theRecord(created)
	l.observe(created, nil)
	id := l.read(r.add, object, r.id).scalar()
	isExisting := func(row value) bool { return l.read(r.list, row, r.id).scalar() == id }
	marked = l.isMarked(r, r.add, object)
	if id != "" && !slices.ContainsFunc(existing, isExisting) && (marked || complete) {
		r.recordID = id
	}
	command := r.add
	if !marked || r.recordID == "" {
		if row := l.findMarked(r); row != nil {
			command, object, marked = r.list, row, true
			r.recordID = l.read(r.list, row, r.id).scalar()
		}
	}
	if r.recordID == "" {
		return r, false
	}
	l.own(r.id, r.recordID)
	l.requireDisabled(r, command, object)
	return r, marked
}

// requireDisabled deletes an agent that is seen to be enabled, or a binding that
// is not seen to be disabled, and then skips the step.
func (l *learner) requireDisabled(r *record, command string, object value) {
	if r.kind != agents && r.kind != bindings {
		return
	}
	if enabled := l.read(command, object, "enabled"); value(enabled.scalar()).isOn() || r.kind == bindings && enabled == nil {
		l.deleteRecord(r)
		skip("the %s was not seen to be disabled, so it was deleted at once", r.name)
	}
}

// remember stores the values that were written to a record, as facts for every reply that shows it.
func (l *learner) remember(r *record, t *trial) {
	if r.entity == nil {
		is := func(object value) bool { return l.isMarked(r, r.list, object) }
		r.entity = l.know(is, facts{r.id: equalToText(r.recordID, "it has the id of the record that we created")}, commandNamed(r.add).Reply.Name)
	}
	current, _ := l.current(r, t.reply)
	for field, sent := range t.sent.members() {
		// A value that did not come back was not stored, and says nothing about the reply.
		if known := equalTo(sent, sentEvidence); field != r.id && field != "audience" && current.has(known.holds) {
			r.entity.facts[field] = known
			if known.distinctive && sent.contains(l.nonce) {
				t.prove(sentEvidence, field)
			}
		}
	}
	l.observe(t.reply, nil)
}

// current returns a record as it is after a write, whose reply may not show it.
// It also returns the command whose reply does.
func (l *learner) current(r *record, written reply) (object value, command string) {
	switch object := theRecord(written); {
	case l.isMarked(r, written.command, object):
		return object, written.command
	case r.kind == conversations:
		return l.sendKnown(r.who, getHistory, r.reference().with("limit", value("1"))).data, getHistory
	}
	rows, _ := l.listAll(r.who, r.kind)
	if i := slices.IndexFunc(rows, func(row value) bool { return l.isMarked(r, r.list, row) }); i >= 0 {
		return rows[i], r.list
	}
	return nil, r.list
}

// update learns one field of a record's update. It checks each time that the
// record is still disabled, because a server may reset the fields that are left out.
func (l *learner) update(r *record, field string, to value, evidence string, effect func(t *trial, after value) bool) *trial {
	skipUnless(!r.gone, "the record was deleted")
	return l.learnField(r.who, r.update, r.reference(), field, to, evidence, func(t *trial) bool {
		after, command := l.current(r, t.reply)
		if command == r.update && len(l.replySite(command).samples) == 0 {
			// The reply must be understood before it can be checked. The field may or may not have changed.
			l.observe(t.reply, facts{field: {holds: anything}})
		}
		l.requireDisabled(r, command, after)
		return effect(t, after)
	})
}

// change sets one field of a record, and proves the spelling with which the new value comes back.
func (l *learner) change(r *record, field string, to value) bool {
	current, _ := l.current(r, r.last)
	before := byPath(current)
	t := l.update(r, field, to, sentEvidence, func(_ *trial, after value) bool {
		for path, v := range byPath(after) {
			if v.equal(to) && !before[path].equal(to) && (to.isFlag() == before[path].isFlag() || before[path] == nil) {
				return true
			}
		}
		return false
	})
	if t != nil {
		t.prove("it changes the record that it names", r.id)
		r.last = t.reply
		l.remember(r, t)
	}
	return t != nil
}

// listAll reads a kind's list, and reports whether that was all of it.
func (l *learner) listAll(who *identity, k *kind) (rows []value, complete bool) {
	catchVerdict(func() {
		for range maxPages {
			r := l.sendKnown(who, k.list, jsonf(`{"limit":?,"offset":?}`, pageSize, len(rows)))
			found := l.resolved(l.listSite(k.list))
			_, readable := found[spelling.Rows]
			page := l.rows(r)
			if !r.ok() || !readable || len(rows) > 0 && len(page) > 0 && page[0].equal(rows[0]) {
				return
			}
			rows = append(rows, page...)
			count, counted := found[spelling.Count]
			total, _ := r.data.at(count.spelling).integer()
			if len(page) == 0 || len(page) < pageSize && (!counted || int64(len(rows)) >= total) {
				complete = true
				return
			}
		}
	})
	return rows, complete
}

// findMarked returns the row of a record that has r's mark and is not yet claimed, or nil.
func (l *learner) findMarked(r *record) value {
	rows, _ := l.listAll(r.who, r.kind)
	for _, row := range rows {
		if !l.isMarked(r, r.list, row) {
			continue
		}
		if site := l.replySite(r.list); len(site.samples) == 0 {
			site.add(row, nil)
			site.analyze(l.base)
		}
		if id := l.read(r.list, row, r.id).scalar(); id == r.recordID || !l.owned[r.id+"="+id] {
			return row
		}
	}
	return nil
}

// deleteRecord tries the spellings of a deletion until the record is no longer listed.
func (l *learner) deleteRecord(r *record) {
	l.retryDeletion(r, func() {
		l.find(r.who, r.remove, r.reference(), func(t *trial) bool {
			if t.ok() && l.isProven(r.remove, r.id) {
				r.gone = true
			} else if t.ok() || t.status == http.StatusNotFound {
				rows, complete := l.listAll(r.who, r.kind)
				listed := slices.ContainsFunc(rows, func(row value) bool { return l.read(r.list, row, r.id).scalar() == r.recordID })
				r.gone = !listed && (complete || t.ok())
				if r.gone && complete && t.ok() {
					t.prove("it deletes the record that it names", r.id)
				}
			}
			return r.gone
		})
	})
}

// deleteIfPresent deletes a record. If the reply to its creation never came, or
// could not be read, it first looks for the record by its mark.
func (l *learner) deleteIfPresent(r *record) {
	if r.recordID == "" && !r.gone {
		row := l.findMarked(r)
		if row == nil {
			_, complete := l.listAll(r.who, r.kind)
			r.gone = complete && !r.last.ok() // it was never made
			return
		}
		r.recordID = l.read(r.list, row, r.id).scalar()
		l.own(r.id, r.recordID)
	}
	if r.recordID != "" {
		l.deleteRecord(r)
	}
}

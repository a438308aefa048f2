package conformance

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/aichat/aichat/internal/spelling"
)

// An ownRecord is a record that the learner has created, or may have.
type ownRecord struct {
	*kind
	who      *identity
	mark     string     // in its title or name; it stays there through every change
	template *ownRecord // a binding has no name, and goes by its template
	entity   *entity
	last     reply // of the latest write

	recordID  string // empty until the record is known to be ours
	confirmed bool   // the server has said that it created something
	gone      bool
}

func (r *ownRecord) String() string {
	if r.template != nil {
		return "the binding of " + r.template.String()
	}
	return fmt.Sprintf("the %s's %s %q", r.who.name, r.name, r.mark)
}

// reference returns the data of a request that names the record.
func (r *ownRecord) reference() value { return jsonf(`{?:?}`, r.id, r.recordID) }

func (r *ownRecord) recordName() string { return commandNamed(r.add).Reply.Name }

// newMark returns a text that identifies one thing that we wrote. No mark contains another.
func (l *learner) newMark() string {
	l.marks++
	return fmt.Sprintf("aichat-conform-%s-%03d", l.nonce, l.marks)
}

const sentEvidence = "a value that we wrote came back in it"

// isMarked reports whether an object from a command's reply is the record.
func (l *learner) isMarked(r *ownRecord, command string, object value) bool {
	if r.template == nil {
		return object.contains(r.mark)
	}
	// An id that is a small number might be any field's value.
	id := equalToText(r.template.recordID, "")
	return id.distinctive && mentions(r.template.recordID)(object) || id.holds(l.read(command, object, "templateId"))
}

// create creates a record in the first spelling that gives it its mark. Each
// spelling that the server accepts may create one, so all of them are deleted later.
func (l *learner) create(plan ownRecord, data value) (*ownRecord, *trial) {
	l.requireOwnRecords(plan.add, data)
	existing, complete := l.listAll(plan.who, plan.kind)
	skipUnless(complete || len(existing) > 0 || plan.kind == conversations, "the list cannot be read, so a lost record could not be found")
	skipUnless(len(existing) == 0 || l.read(plan.list, existing[0], plan.id) != nil, "a new record's id could not be found, so it could not be deleted")

	var made, unmarked *ownRecord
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
func (l *learner) track(plan ownRecord, r reply) *ownRecord {
	if r.ok() {
		made, _ := l.claimNew(plan, r, nil, false)
		return made
	}
	if r.status/100 != 4 { // the record may exist, so the clean-up looks for the mark
		l.made = append(l.made, &plan)
	}
	return nil
}

// claimNew finds the id of the record that a request has created. The id is ours
// if the mark comes with it, or if the whole list was read before and lacked it.
func (l *learner) claimNew(plan ownRecord, created reply, existing []value, complete bool) (r *ownRecord, marked bool) {
	r = &plan
	r.confirmed, r.last = true, created
	l.made = append(l.made, r)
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
func (l *learner) requireDisabled(r *ownRecord, command string, object value) {
	if r.kind != agents && r.kind != bindings {
		return
	}
	if enabled := l.read(command, object, "enabled"); value(enabled.scalar()).isOn() || r.kind == bindings && enabled == nil {
		l.deleteRecord(r)
		skip("the %s was not seen to be disabled, so it was deleted at once", r.name)
	}
}

// remember makes the values that a record was given evidence, now and wherever it turns up.
func (l *learner) remember(r *ownRecord, t *trial) {
	if r.entity == nil {
		is := func(object value) bool { return l.isMarked(r, r.list, object) }
		r.entity = l.know(is, facts{r.id: equalToText(r.recordID, "it has the id of the record that we created")}, r.recordName())
	}
	current, _ := l.current(r, t.reply)
	for field, sent := range t.sent.members() {
		// A value that did not come back was not stored, and says nothing about the reply.
		if known := equalTo(sent, sentEvidence); field != r.id && field != "audience" && anyValue(byPath(current), known.holds) {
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
func (l *learner) current(r *ownRecord, written reply) (object value, command string) {
	switch object := theRecord(written); {
	case l.isMarked(r, written.command, object):
		return object, written.command
	case r.kind == conversations:
		return l.sendKnown(r.who, getHistory, withMember(r.reference(), "limit", value("1"))).data, getHistory
	}
	rows, _ := l.listAll(r.who, r.kind)
	if i := slices.IndexFunc(rows, func(row value) bool { return l.isMarked(r, r.list, row) }); i >= 0 {
		return rows[i], r.list
	}
	return nil, r.list
}

// update learns one field of a record's update. It checks each time that the
// record is still disabled, because a server may reset the fields that are left out.
func (l *learner) update(r *ownRecord, field string, to value, evidence string, effect func(t *trial, after value) bool) *trial {
	skipUnless(!r.gone, "the record was deleted")
	return l.learnField(r.who, r.update, r.reference(), field, to, evidence, func(t *trial) bool {
		after, command := l.current(r, t.reply)
		if command == r.update && len(l.replySite(command).samples) == 0 {
			// The reply must be understood before it can be checked. The field may or may not have changed.
			l.observe(t.reply, facts{field: {holds: func(value) bool { return true }}})
		}
		l.requireDisabled(r, command, after)
		return effect(t, after)
	})
}

// change sets one field of a record, and proves the spelling with which the new value comes back.
func (l *learner) change(r *ownRecord, field string, to value) bool {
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
	const maxPages = 25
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
func (l *learner) findMarked(r *ownRecord) value {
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
func (l *learner) deleteRecord(r *ownRecord) {
	// A conversation may stay busy for a moment after its run is cancelled.
	for tries := 0; !r.gone && tries < 3; tries++ {
		l.pause(time.Duration(tries) * time.Second)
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
	}
}

// deleteOwnRecords deletes what the learner has created, even after an interruption.
// Each record goes before those that it uses. It returns what may be left.
func (l *learner) deleteOwnRecords() (leftovers []string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(l.ctx), 6*l.Timeout)
	defer cancel()
	l.ctx, l.stalled, l.unanswered, l.received = ctx, nil, 0, 0
	for id := range l.running {
		catchVerdict(func() { l.cancelRun(id) })
	}
	slices.SortStableFunc(l.made, func(a, b *ownRecord) int { return slices.Index(kinds, a.kind) - slices.Index(kinds, b.kind) })
	for _, r := range slices.Backward(l.made) {
		catchVerdict(func() {
			if r.recordID == "" && !r.gone {
				l.claimLost(r)
			}
			if r.recordID != "" {
				l.deleteRecord(r)
			}
		})
		if !r.gone && !slices.Contains(leftovers, r.String()) {
			leftovers = append(leftovers, r.String())
		}
	}
	return leftovers
}

// claimLost looks for a record whose reply never came, or could not be read.
func (l *learner) claimLost(r *ownRecord) {
	row := l.findMarked(r)
	if row == nil {
		_, complete := l.listAll(r.who, r.kind)
		r.gone = complete && !r.confirmed
		return
	}
	r.recordID = l.read(r.list, row, r.id).scalar()
	l.own(r.id, r.recordID)
}

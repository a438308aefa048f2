package conformance

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/go-faster/jx"
)

// A kind is a sort of record that the suite makes.
type kind struct {
	name, id                  string
	add, list, update, remove string
}

var (
	conversations = &kind{
		"conversation", "conversationId",
		"AIChatCreateConversation", "AIChatGetConversations", "AIChatUpdateConversation", "AIChatDeleteConversation",
	}
	templates = &kind{
		"template", "templateId",
		"MngAddAIPromptTemplate", "MngGetAIPromptTemplatesByFilter", "MngUpdateAIPromptTemplate", "MngDeleteAIPromptTemplate",
	}
	agents = &kind{
		"agent", "agentId",
		"MngAddAIAgent", "MngGetAIAgentsByFilter", "MngUpdateAIAgent", "MngDeleteAIAgent",
	}
	bindings = &kind{
		"binding", "bindingId",
		"MngAddAIWorkflowBinding", "MngGetAIWorkflowBindingsByFilter", "MngUpdateAIWorkflowBinding", "MngDeleteAIWorkflowBinding",
	}
	// kinds has each kind after those that it uses.
	kinds = []*kind{conversations, templates, agents, bindings}
)

// A record is something that the suite has created. If the reply was lost, it may not
// exist.
type record struct {
	*kind
	who *identity
	// mark stays in its title or name through every change. A binding has neither,
	// and goes by its template.
	mark     string
	template *record

	recordID string // empty until the record is known to be ours
	gone     bool

	sent, created value // for the checks: the request that created it, and the reply

	// For learning.
	entity *entity
	last   reply // of the latest write that was accepted
}

// reference returns the data of a request that names the record.
func (r *record) reference() value { return jsonf(`{?:?}`, r.id, r.recordID) }

func (r *record) isMarked(row value) bool {
	if r.template != nil {
		return row.get("templateId").scalar() == r.template.recordID
	}
	return row.contains(r.mark)
}

func (r *record) String() string {
	if r.template != nil {
		return "the binding of " + r.template.String()
	}
	return fmt.Sprintf("the %s's %s %q", r.who.name, r.name, r.mark)
}

// newMark returns a text that identifies one thing that we wrote. No mark contains another.
func (s *session) newMark() string {
	s.marks++
	return fmt.Sprintf("aichat-conform-%s-%03d", s.nonce, s.marks)
}

func (s *session) newConversation(who *identity) *record {
	mark := s.newMark()
	return s.create(&record{kind: conversations, who: who, mark: mark, sent: jsonf(`{"title":?}`, mark)})
}

func (s *session) newTemplate() *record {
	mark := s.newMark()
	sent := jsonf(`{"name":?,"body":"A test for {{name}}, with {{unset}}."}`, mark)
	return s.create(&record{kind: templates, who: s.manager(), mark: mark, sent: sent})
}

// newAgent creates an agent that is disabled, and not for clients.
func (s *session) newAgent(template *record) *record {
	model := nonEmpty(s.page("MngGetAIModels").rows(), "the server lists no model")[0].str("modelId")
	mark := s.newMark()
	sent := jsonf(`{"name":?,"description":"A test","audience":"manager","modelId":?,"templateId":?,"enabled":false}`, mark, model, template.recordID)
	return s.create(&record{kind: agents, who: s.manager(), mark: mark, sent: sent})
}

// newBinding creates a binding that is disabled, and whose drafts would need approval.
// If the server enables it anyway, it is deleted at once.
func (s *session) newBinding() *record {
	agent, template := s.sample(agents), s.newTemplate()
	channel := "email" // unless the server shows one that it takes
	catchVerdict(func() { channel = s.listing(bindings.list, "channel").firstValue.text() })
	sent := jsonf(`{"event":?,"agentId":?,"templateId":?,"channel":?,"requiresApproval":true,"enabled":false}`,
		s.workflowEvents()[0].str("event"), agent.recordID, template.recordID, channel)
	return s.create(&record{kind: bindings, who: s.manager(), template: template, sent: sent})
}

func (s *session) workflowEvents() []value {
	return nonEmpty(s.page("MngGetAIWorkflowEvents").rows(), "the list of events is empty")
}

func (r *record) needPresent() {
	skipUnless(!r.gone, "the server enabled a binding, which was deleted at once")
}

func (s *session) removeIfEnabled(r *record, state value) {
	if r.kind == bindings && state.get("enabled").isOn() {
		s.remove(r)
	}
}

// newRecord makes a record of any kind.
func (s *session) newRecord(k *kind) *record {
	s.needWrite()
	switch k {
	case conversations:
		return s.newConversation(s.client)
	case templates:
		return s.newTemplate()
	case agents:
		return s.newAgent(s.sample(templates))
	}
	return s.newBinding()
}

// sample returns a record that checks share.
func (s *session) sample(k *kind) *record {
	if s.samples[k] == nil {
		s.samples[k] = s.newRecord(k)
	}
	return s.samples[k]
}

// create sends the request for a new record. It accepts an id as the suite's own only
// if the mark comes with it, because a server might answer with an existing record.
func (s *session) create(r *record) *record {
	s.requireOwnRecords(r.add, r.sent)
	s.needServer()
	s.records = append(s.records, r)
	defer func() { r.gone = r.gone || s.routes[r.add]/100 == 4 }()
	reply := s.try(r.who, r.add, r.sent)
	r.gone = reply.refused() // any other failure may have made it
	r.created = s.valid(reply)
	if !s.claim(r, r.created) {
		s.claim(r, s.find(r))
	}
	skipUnless(r.recordID != "", "a new %s could not be told from other people's", r.name)
	return r
}

func (s *session) claim(r *record, row value) bool {
	if id := row.get(r.id).scalar(); id != "" && r.isMarked(row) {
		r.recordID = id
		s.own(r.id, id)
		s.removeIfEnabled(r, row)
	}
	return r.recordID != ""
}

// maxPages bounds the search of a list.
const maxPages = 25

// find returns a record's row in its list, or nil. It reads every page, because the
// server's filters may not work.
func (s *session) find(r *record) value {
	for offset, n := 0, 0; n < maxPages; n++ {
		page := s.call(r.who, r.list, jsonf(`{"limit":?,"offset":?}`, pageSize, offset))
		skipUnless(page.get("rows").is(jx.Array), `the list of %ss had no "rows"`, r.name)
		rows := page.rows()
		if i := slices.IndexFunc(rows, r.isMarked); i >= 0 {
			return rows[i]
		}
		offset += len(rows)
		if count, ok := page.get("count").integer(); len(rows) == 0 || ok && int64(offset) >= count {
			return nil
		}
	}
	skip("the list of %ss is too long to search", r.name)
	return nil
}

// change updates one field of a record.
func (s *session) change(r *record, field string, to value) value {
	r.needPresent()
	updated := s.call(r.who, r.update, jsonf(`{?:?,?:?}`, r.id, r.recordID, field, to))
	s.removeIfEnabled(r, updated)
	return updated
}

func (s *session) tryRemove(r *record) reply {
	reply := s.try(r.who, r.remove, r.reference())
	r.gone = r.gone || reply.ok()
	return reply
}

func (s *session) remove(r *record) value { return s.valid(s.tryRemove(r)) }

// cleanUp cancels our runs and deletes our records, even after an interruption.
// Each record goes before those that it uses. It returns what may be left.
func (s *session) cleanUp(cancelRun func(id string) reply, remove func(*record)) (leftovers []string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), 6*s.Timeout)
	defer cancel()
	s.ctx, s.stalled, s.unanswered, s.received = ctx, nil, 0, 0
	for id := range s.running {
		catchVerdict(func() { cancelRun(id) })
	}
	slices.SortStableFunc(s.records, func(a, b *record) int { return slices.Index(kinds, a.kind) - slices.Index(kinds, b.kind) })
	for _, r := range slices.Backward(s.records) {
		catchVerdict(func() { remove(r) })
		if !r.gone && !slices.Contains(leftovers, r.String()) {
			leftovers = append(leftovers, r.String())
		}
	}
	return leftovers
}

func (s *session) tryCancel(runID string) reply {
	return s.try(s.running[runID], "AIChatCancelRun", jsonf(`{"runId":?}`, runID))
}

func (s *session) deleteIfPresent(r *record) {
	if r.recordID == "" && !r.gone {
		if row := s.find(r); !s.claim(r, row) {
			r.gone = row == nil && r.created == nil // it was never made
			return
		}
	}
	s.retryDeletion(r, func() {
		if s.tryRemove(r).status == http.StatusNotFound {
			r.gone = s.find(r) == nil
		}
	})
}

// retryDeletion calls remove until the record is gone, up to three times. A
// conversation may stay busy for a moment after its run is cancelled.
func (s *session) retryDeletion(r *record, remove func()) {
	for tries := 0; !r.gone && tries < 3; tries++ {
		s.pause(time.Duration(tries) * time.Second)
		remove()
	}
}

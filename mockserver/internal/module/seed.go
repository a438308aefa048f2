package module

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver/internal/assistant"
	"github.com/aichat/aichat/mockserver/internal/book"
)

// Emit drafts a notification for each enabled binding of a platform event.
func (m *Module) Emit(eventName string, login int64, variables map[string]string) ([]aichat.Notification, error) {
	event, err := workflowEventNamed(eventName)
	if err != nil {
		return nil, err
	}
	account, ok := m.Assistant.Holder(login)
	if !ok {
		return nil, fmt.Errorf("no account %d", login)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for name := range variables {
		// A misspelt name is refused, or the draft would have the sample value in its place.
		if !slices.Contains(event.Variables, name) && !m.hasTemplateWith(name) {
			return nil, fmt.Errorf("no template has the variable %.80q, and %s has only %s", name, eventName, strings.Join(event.Variables, ", "))
		}
	}
	drafted := []aichat.Notification{}
	for b := range m.bindings.all() {
		if b.Event != eventName || !b.Enabled || !m.agents.get(b.AgentID).Enabled {
			continue
		}
		draft, err := m.draft(b, account, variables)
		if err != nil {
			return drafted, fmt.Errorf("binding %s: %w", b.ID, err)
		}
		drafted = append(drafted, m.notify(b, account.Login, draft.Text))
	}
	return drafted, nil
}

// FillQueue adds pending notifications, up to 100,000 a call, and returns them.
func (m *Module) FillQueue(count int) []aichat.Notification {
	m.mu.Lock()
	defer m.mu.Unlock()
	binding := aichat.Binding{ID: noticeBinding, Event: eventWithdrawal, Channel: "email", RequiresApproval: true}
	added := []aichat.Notification{}
	for i := range min(count, MaxSeeded) {
		account, _ := book.Builtin(book.FirstLogin + int64(i%book.Size))
		text := fmt.Sprintf("We have your request to withdraw %d.00 %s from account %d.", 50+10*i, account.Currency, account.Login)
		added = append(added, m.notify(&binding, account.Login, text))
	}
	return added
}

// FailDeliveries makes the next count deliveries of a notification fail.
func (m *Module) FailDeliveries(count int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failingDeliveries = count
}

// AddUsage adds to the usage rows. An empty Currency means USD.
func (m *Module) AddUsage(rows ...aichat.Usage) error {
	for _, row := range rows {
		if _, err := time.Parse(time.DateOnly, row.Day); err != nil {
			return fmt.Errorf(`"day" is %.40q, not a date such as 2026-09-30`, row.Day)
		}
		if len(usageID(&row)) > maxNameBytes {
			return fmt.Errorf("the ids of a usage row are over the limit of %d bytes", maxNameBytes)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, row := range rows {
		row.Currency, row.Raw = cmp.Or(row.Currency, billingCurrency), nil
		m.addUsage(row)
	}
	return nil
}

// FillLastMonth adds made-up usage for each day of last month.
func (m *Module) FillLastMonth() []aichat.Usage {
	random := rand.New(rand.NewPCG(m.config.Seed, 0))
	year, month, _ := m.Now().Date()
	end := time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)
	m.mu.Lock()
	defer m.mu.Unlock()
	var rows []aichat.Usage
	for day := end.AddDate(0, -1, 0); day.Before(end); day = day.AddDate(0, 0, 1) {
		for _, row := range []aichat.Usage{{AgentID: clientAgent, ModelID: smallModel}, {AgentID: managerAgent, ModelID: largeModel}} {
			row.Day, row.Currency, row.Runs = day.Format(time.DateOnly), billingCurrency, 20+random.Int64N(400)
			row.InputTokens, row.OutputTokens = row.Runs*(300+random.Int64N(900)), row.Runs*(40+random.Int64N(80))
			row.Cost = cost(row.ModelID, row.InputTokens, row.OutputTokens)
			m.addUsage(row)
			rows = append(rows, row)
		}
	}
	return rows
}

// A PastRun is a run that ended before the test.
type PastRun struct {
	Question  string
	State     aichat.RunState
	ErrorCode string
	Answer    *assistant.Answer // nil leaves a completed run's answer to the model
	At        time.Time
}

// AddPast stores a conversation with finished runs, and returns their ids.
func (m *Module) AddPast(who Owner, params aichat.CreateConversationParams, archived bool, runs []PastRun) (id string, runIDs []string, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	c := call{Module: m, owner: who}
	created, err := c.createConversation(params)
	if err != nil {
		return "", nil, err
	}
	conv, agent := m.conversations.get(created.ID), m.agents.get(created.AgentID)
	m.removeFromList(conv)
	conv.Archived = archived
	m.markChanged(conv)

	runIDs = []string{}
	for _, past := range runs {
		r, err := m.addRun(conv, agent, m.newID("req_"), past.Question)
		if err != nil {
			m.removeConversation(conv)
			return "", nil, err
		}
		if past.State == aichat.RunCompleted {
			r.answer = past.Answer
			if r.answer == nil {
				r.answer = m.Assistant.Answer(assistant.Question{Text: past.Question, Login: who.Login, Tools: agent.Tools})
			}
			r.deltasSent.Store(int64(len(r.answer.Deltas)))
		}
		r.CreatedAt, r.startedAt = past.At, past.At
		m.storeOutcome(r, past.State, past.ErrorCode, past.At)
		conv.CreatedAt, conv.UpdatedAt = runs[0].At, past.At
		m.backdated = true
		runIDs = append(runIDs, r.ID)
	}
	return conv.ID, runIDs, nil
}

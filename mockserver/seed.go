package mockserver

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver/internal/book"
)

const (
	firstAddedLogin = 200001
	maxLogin        = 1_000_000_000_000 // keeps order numbers exact in a browser
	maxSeeded       = 100_000
)

// An Account is a trading account with a token. The seed makes up its trades.
type Account struct {
	Token    string `json:"token,omitzero"`    // empty means "token-" and the login
	Login    int64  `json:"login,omitzero"`    // 0 means a new one
	Name     string `json:"name,omitzero"`     // of a new account
	Currency string `json:"currency,omitzero"` // of a new account: USD, the default, EUR or GBP
}

// AddAccount adds an account, or one more token for a login that exists, and
// returns it with every field set.
func (s *Server) AddAccount(a Account) (Account, error) {
	m := s.current.Load()
	m.tokensMu.Lock()
	defer m.tokensMu.Unlock()
	for a.Login == 0 {
		m.lastLogin++
		if _, taken := m.assistant.Holder(m.lastLogin); !taken {
			a.Login = m.lastLogin
		}
	}
	holder, exists := m.assistant.Holder(a.Login)
	if !exists {
		holder = book.Holder{Login: a.Login, Name: cmp.Or(a.Name, book.DefaultName(a.Login)), Currency: cmp.Or(a.Currency, "USD")}
	}
	switch _, known := book.GroupOf(holder.Currency); {
	case a.Login < 0 || a.Login >= maxLogin:
		return a, errors.New("mockserver: a login must be positive, with at most 12 digits")
	case !known:
		return a, fmt.Errorf("mockserver: the currency is %.20q, not USD, EUR or GBP", a.Currency)
	case !selects(a.Name, holder.Name) || !selects(a.Currency, holder.Currency):
		return a, fmt.Errorf("mockserver: account %d exists, with another name or currency", a.Login)
	}
	a = Account{cmp.Or(a.Token, fmt.Sprint("token-", a.Login)), a.Login, holder.Name, holder.Currency}
	if err := named("name", a.Name, maxNameBytes); err != nil {
		return a, fmt.Errorf("mockserver: %w", err)
	}
	if err := m.addToken(a.Token, &identity{owner: owner{login: a.Login}}); err != nil {
		return a, err
	}
	if !exists {
		m.assistant.Add(holder)
	}
	return a, nil
}

// A PlatformEvent is something that happened to an account.
type PlatformEvent struct {
	Event string `json:"event"`          // such as trade.closed
	Login int64  `json:"login,omitzero"` // 0 means ClientLogin
	// Variables go to the templates. Those left out have sample values.
	Variables map[string]string `json:"variables,omitzero"`
}

// Emit drafts a notification for each enabled binding of an event, and returns
// them. A new server has one binding, for withdrawal.created.
func (s *Server) Emit(e PlatformEvent) ([]aichat.Notification, error) {
	m := s.current.Load()
	event, err := workflowEventNamed(e.Event)
	if err != nil {
		return nil, fmt.Errorf("mockserver: %w", err)
	}
	account, ok := m.assistant.Holder(cmp.Or(e.Login, ClientLogin))
	if !ok {
		return nil, fmt.Errorf("mockserver: no account %d", e.Login)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for name := range e.Variables {
		used := func(t aichat.Template) bool { return strings.Contains(t.Body, name) }
		if !slices.Contains(event.Variables, name) && !slices.ContainsFunc(m.templates.rows(), used) { // a typo would get the sample amount
			return nil, fmt.Errorf("mockserver: no template has the variable %.80q, and %s has only %s", name, e.Event, strings.Join(event.Variables, ", "))
		}
	}
	drafted := []aichat.Notification{}
	for b := range m.bindings.all() {
		if b.Event != e.Event || !b.Enabled || !m.agents.get(b.AgentID).Enabled {
			continue
		}
		draft, err := m.draft(b, account, e.Variables)
		if err != nil {
			return drafted, fmt.Errorf("mockserver: binding %s: %w", b.ID, err)
		}
		drafted = append(drafted, m.notify(b, account.Login, draft.Text))
	}
	return drafted, nil
}

// FillQueue adds pending notifications, up to 100,000 a call, and returns them.
func (s *Server) FillQueue(count int) []aichat.Notification {
	m := s.current.Load()
	m.mu.Lock()
	defer m.mu.Unlock()
	binding := aichat.Binding{ID: noticeBinding, Event: eventWithdrawal, Channel: "email", RequiresApproval: true}
	added := []aichat.Notification{}
	for i := range min(count, maxSeeded) {
		account, _ := book.Builtin(book.FirstLogin + int64(i%book.Size))
		text := fmt.Sprintf("We have your request to withdraw %d.00 %s from account %d.", 50+10*i, account.Currency, account.Login)
		added = append(added, m.notify(&binding, account.Login, text))
	}
	return added
}

// FailDeliveries makes the next count deliveries of a notification fail.
func (s *Server) FailDeliveries(count int) {
	m := s.current.Load()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.doomedDeliveries = count
}

// AddUsage adds to the usage rows. An empty Currency means USD.
func (s *Server) AddUsage(rows ...aichat.Usage) error {
	for _, row := range rows {
		if _, err := time.Parse(time.DateOnly, row.Day); err != nil {
			return fmt.Errorf(`mockserver: "day" is %.40q, not a date such as 2026-09-30`, row.Day)
		}
		if len(usageID(&row)) > maxNameBytes {
			return fmt.Errorf("mockserver: the ids of a usage row are over the limit of %d bytes", maxNameBytes)
		}
	}
	m := s.current.Load()
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, row := range rows {
		row.Currency, row.Raw = cmp.Or(row.Currency, billingCurrency), nil
		m.addUsage(row)
	}
	return nil
}

// FillLastMonth adds usage for the two built-in agents on each day of the month
// before the clock's, and returns what it added.
func (s *Server) FillLastMonth() []aichat.Usage {
	m := s.current.Load()
	random := rand.New(rand.NewPCG(m.options.Seed, 0))
	year, month, _ := m.now().Date()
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

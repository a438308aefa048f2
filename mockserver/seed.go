package mockserver

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver/internal/book"
	"github.com/aichat/aichat/mockserver/internal/module"
	"github.com/aichat/aichat/mockserver/internal/rule"
)

const (
	firstAddedLogin = 200001
	maxLogin        = 1_000_000_000_000 // keeps order numbers exact in a browser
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
	g := s.current.Load()
	g.mu.Lock()
	defer g.mu.Unlock()
	for a.Login == 0 {
		g.lastLogin++
		if _, taken := g.Assistant.Holder(g.lastLogin); !taken {
			a.Login = g.lastLogin
		}
	}
	holder, exists := g.Assistant.Holder(a.Login)
	if !exists {
		holder = book.Holder{Login: a.Login, Name: cmp.Or(a.Name, book.DefaultName(a.Login)), Currency: cmp.Or(a.Currency, "USD")}
	}
	_, knownCurrency := book.GroupOf(holder.Currency)
	switch {
	case a.Login < 0 || a.Login >= maxLogin:
		return a, errors.New("mockserver: a login must be positive, with at most 12 digits")
	case !knownCurrency:
		return a, fmt.Errorf("mockserver: the currency is %.20q, not USD, EUR or GBP", a.Currency)
	case !rule.Selects(a.Name, holder.Name) || !rule.Selects(a.Currency, holder.Currency):
		return a, fmt.Errorf("mockserver: account %d exists, with another name or currency", a.Login)
	}
	a = Account{cmp.Or(a.Token, fmt.Sprint("token-", a.Login)), a.Login, holder.Name, holder.Currency}
	if err := module.CheckName(a.Name); err != nil {
		return a, wrap(err)
	}
	if err := g.AddToken(a.Token, &module.Identity{Owner: module.Owner{Login: a.Login}}); err != nil {
		return a, wrap(err)
	}
	if !exists {
		g.Assistant.Add(holder)
	}
	return a, nil
}

// AddManager adds a manager's token. Tokens with the same name are one manager's.
func (s *Server) AddManager(token, name string) error {
	if err := module.CheckName(name); err != nil {
		return wrap(err)
	}
	return wrap(s.current.Load().AddToken(token, &module.Identity{Owner: module.Owner{Manager: name}}))
}

// AddCustomer adds the token of a customer who has the given accounts, which must
// exist. Each request with that token must name one of them in "login".
func (s *Server) AddCustomer(token string, logins ...int64) error {
	g := s.current.Load()
	if len(logins) == 0 {
		return errors.New("mockserver: a customer needs at least one login")
	}
	for _, login := range logins {
		if _, ok := g.Assistant.Holder(login); !ok {
			return fmt.Errorf("mockserver: no account %d", login)
		}
	}
	return wrap(g.AddToken(token, &module.Identity{Accounts: slices.Clone(logins)}))
}

// RevokeToken makes a token's requests fail with 401, and ends its events.
func (s *Server) RevokeToken(token string) {
	s.listeners.Revoke(token, s.current.Load().RemoveToken(token).Owners())
}

// RotateToken gives the owner of a token a new one, and revokes the old one. A
// connection that has presented only the old token stays open, but gets none of
// the owner's events until it presents the new one.
func (s *Server) RotateToken(oldToken, newToken string) error {
	g := s.current.Load()
	id := g.Identify(oldToken)
	if id == nil || oldToken == newToken {
		return errors.New("mockserver: rotation needs a token that the server takes, and a different new one")
	}
	if err := g.AddToken(newToken, id); err != nil {
		return wrap(err)
	}
	s.RevokeToken(oldToken)
	return nil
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
	drafted, err := s.current.Load().Emit(e.Event, cmp.Or(e.Login, ClientLogin), e.Variables)
	return drafted, wrap(err)
}

// FillQueue adds pending notifications, up to 100,000 a call, and returns them.
func (s *Server) FillQueue(count int) []aichat.Notification { return s.current.Load().FillQueue(count) }

// FailDeliveries makes the next count deliveries of a notification fail.
func (s *Server) FailDeliveries(count int) { s.current.Load().FailDeliveries(count) }

// AddUsage adds to the usage rows. An empty Currency means USD.
func (s *Server) AddUsage(rows ...aichat.Usage) error {
	return wrap(s.current.Load().AddUsage(rows...))
}

// FillLastMonth adds usage for the two built-in agents on each day of the month
// before the clock's, and returns what it added.
func (s *Server) FillLastMonth() []aichat.Usage { return s.current.Load().FillLastMonth() }

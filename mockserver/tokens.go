package mockserver

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
)

// An owner is an account or a manager: whom conversations belong to and events
// go to. The zero value is nobody.
type owner struct {
	login   int64
	manager string
}

func (o owner) isManager() bool { return o.manager != "" }

// An identity is whom a token stands for: one owner, or a customer who has
// several accounts. A nil identity is that of a bad token.
type identity struct {
	owner    owner
	accounts []int64 // a customer's
}

var errBadToken = refuse(http.StatusUnauthorized, "the token is missing, unknown or revoked")

func invalidLogin(message string) error {
	return &refusal{http.StatusBadRequest, "INVALID_LOGIN", message}
}

// actAs returns the owner that a request acts for. Only a customer's token needs
// a login. For any other token, the login changes nothing.
func (id *identity) actAs(login int64) (owner, error) {
	switch {
	case id == nil:
		return owner{}, errBadToken
	case id.accounts == nil:
		return id.owner, nil
	case login == 0:
		return owner{}, invalidLogin(`a customer's token needs "login"`)
	case !slices.Contains(id.accounts, login):
		return owner{}, refuse(http.StatusForbidden, "account %d is not the customer's", login)
	}
	return owner{login: login}, nil
}

// owners returns all that the identity can act for.
func (id *identity) owners() (all []owner) {
	if id == nil {
		return nil
	}
	for _, login := range id.accounts {
		all = append(all, owner{login: login})
	}
	if all == nil {
		return []owner{id.owner}
	}
	return all
}

// parseLogin reads a login from JSON: a number, or the text that a query has.
// It returns 0 if raw is empty or null.
func parseLogin(raw []byte) (int64, error) {
	text := string(raw)
	if text == "" || text == "null" {
		return 0, nil
	}
	if unquoted, err := strconv.Unquote(text); err == nil {
		text = unquoted
	}
	login, err := strconv.ParseInt(text, 10, 64)
	if err != nil || login < 0 {
		return 0, invalidLogin(`"login" must be an account's number`)
	}
	return login, nil
}

func (m *module) identify(token string) *identity {
	m.tokensMu.RLock()
	defer m.tokensMu.RUnlock()
	return m.tokens[token]
}

// grants reports whether a token can act for an owner.
func (m *module) grants(token string, who owner) bool {
	got, err := m.identify(token).actAs(who.login)
	return err == nil && got == who
}

// addToken needs tokensMu to be held.
func (m *module) addToken(token string, id *identity) error {
	err := named("token", token, maxLoggedBytes)
	switch holder := m.tokens[token]; {
	case holder != nil && (holder.owner != id.owner || !slices.Equal(holder.accounts, id.accounts)):
		err = errors.New("the token is someone else's")
	case holder == nil && len(m.tokens) >= maxTokens+builtinTokens:
		err = fmt.Errorf("%d tokens have been added, which is the limit", maxTokens)
	}
	if err != nil {
		return fmt.Errorf("mockserver: %w", err)
	}
	m.tokens[token] = id
	return nil
}

// AddManager adds a manager's token. Tokens with the same name are one manager's.
func (s *Server) AddManager(token, name string) error {
	if err := named("name", name, maxNameBytes); err != nil {
		return fmt.Errorf("mockserver: %w", err)
	}
	m := s.current.Load()
	m.tokensMu.Lock()
	defer m.tokensMu.Unlock()
	return m.addToken(token, &identity{owner: owner{manager: name}})
}

// AddCustomer adds the token of a customer who has the given accounts, which must
// exist. Each request with that token must name one of them in "login".
func (s *Server) AddCustomer(token string, logins ...int64) error {
	m := s.current.Load()
	if len(logins) == 0 {
		return errors.New("mockserver: a customer needs at least one login")
	}
	for _, login := range logins {
		if _, ok := m.assistant.Holder(login); !ok {
			return fmt.Errorf("mockserver: no account %d", login)
		}
	}
	m.tokensMu.Lock()
	defer m.tokensMu.Unlock()
	return m.addToken(token, &identity{accounts: slices.Clone(logins)})
}

// RevokeToken makes a token's requests fail with 401, and ends its events.
func (s *Server) RevokeToken(token string) {
	m := s.current.Load()
	m.tokensMu.Lock()
	id := m.tokens[token]
	delete(m.tokens, token)
	m.tokensMu.Unlock()
	s.links.revoke(token, id.owners())
}

// RotateToken gives the owner of a token a new one, and revokes the old one. A
// connection that has presented only the old token stays open, but gets none of
// the owner's events until it presents the new one.
func (s *Server) RotateToken(oldToken, newToken string) error {
	m := s.current.Load()
	m.tokensMu.Lock()
	id := m.tokens[oldToken]
	var err error
	if id == nil || oldToken == newToken {
		err = errors.New("mockserver: rotation needs a token that the server takes, and a different new one")
	} else {
		err = m.addToken(newToken, id)
	}
	m.tokensMu.Unlock()
	if err == nil {
		s.RevokeToken(oldToken)
	}
	return err
}

package module

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/aichat/aichat/internal/jsonread"
)

// An Owner is an account or a manager: whom conversations belong to and events
// go to. The zero value is nobody.
type Owner struct {
	Login   int64
	Manager string
}

func (o Owner) isManager() bool { return o.Manager != "" }

// An Identity is whom a token stands for: one owner, or a customer who has
// several accounts. A nil identity is that of a bad token.
type Identity struct {
	Owner    Owner
	Accounts []int64 // a customer's
}

var errBadToken = Refuse(http.StatusUnauthorized, "the token is missing, unknown or revoked")

func invalidLogin(message string) error {
	return &Error{http.StatusBadRequest, "INVALID_LOGIN", message}
}

// ActAs returns the owner that a request acts for. Only a customer's token needs
// a login. For any other token, the login changes nothing.
func (id *Identity) ActAs(login int64) (Owner, error) {
	switch {
	case id == nil:
		return Owner{}, errBadToken
	case id.Accounts == nil:
		return id.Owner, nil
	case login == 0:
		return Owner{}, invalidLogin(`a customer's token needs "login"`)
	case !slices.Contains(id.Accounts, login):
		return Owner{}, Refuse(http.StatusForbidden, "account %d is not the customer's", login)
	}
	return Owner{Login: login}, nil
}

// Owners returns every owner that the identity can act for.
func (id *Identity) Owners() (all []Owner) {
	if id == nil {
		return nil
	}
	for _, login := range id.Accounts {
		all = append(all, Owner{Login: login})
	}
	if all == nil {
		return []Owner{id.Owner}
	}
	return all
}

// ParseLogin reads a login from JSON: a number, or the text that a query has.
// It returns 0 if raw is nil.
func ParseLogin(raw []byte) (int64, error) {
	login, err := strconv.ParseInt(strings.Trim(string(raw), "\" \t\r\n"), 10, 64)
	if raw != nil && (err != nil || login < 0) {
		return 0, invalidLogin(`"login" must be an account's number`)
	}
	return login, nil
}

// Tokens holds the valid tokens. It has a lock of its own.
type Tokens struct {
	mu         sync.RWMutex
	identities map[string]*Identity
}

// Identify returns nil if the token is not valid.
func (t *Tokens) Identify(token string) *Identity {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.identities[token]
}

// Authenticate returns the owner that a request acts for.
func (t *Tokens) Authenticate(r Request) (Owner, error) {
	id := t.Identify(r.Token)
	switch {
	case id != nil && bytes.Contains(r.Data, []byte(`"login"`)):
		login, err := ParseLogin(jsonread.Member(r.Data, "login"))
		if err != nil {
			return Owner{}, err
		}
		return id.ActAs(login)
	case id != nil && id.Accounts != nil && r.Unreadable != nil:
		return Owner{}, r.Unreadable // the login may be in what could not be read
	}
	return id.ActAs(0)
}

// Grants reports whether a token can act for an owner.
func (t *Tokens) Grants(token string, who Owner) bool {
	got, err := t.Identify(token).ActAs(who.Login)
	return err == nil && got == who
}

// AddToken makes a token valid, unless it is someone else's.
func (t *Tokens) AddToken(token string, id *Identity) error {
	if err := checkText("token", token, maxTokenBytes); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch holder := t.identities[token]; {
	case holder != nil && (holder.Owner != id.Owner || !slices.Equal(holder.Accounts, id.Accounts)):
		return errors.New("the token is someone else's")
	case holder == nil && len(t.identities) >= maxTokens+builtinTokens:
		return fmt.Errorf("%d tokens have been added, which is the limit", maxTokens)
	}
	t.identities[token] = id
	return nil
}

// RemoveToken makes a token invalid, and returns whose it was.
func (t *Tokens) RemoveToken(token string) *Identity {
	t.mu.Lock()
	defer t.mu.Unlock()
	id := t.identities[token]
	delete(t.identities, token)
	return id
}

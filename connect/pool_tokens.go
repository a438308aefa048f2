package connect

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/backoff"
	"github.com/aichat/aichat/internal/link"
)

const (
	// maxTokenChecks bounds the checks of unknown tokens in flight, and so the
	// connections that made-up tokens can hold. Further checks wait their turn.
	maxTokenChecks = 256
	// recheckAfter is how long a user's only token goes without another check.
	recheckAfter = 30 * time.Second
	// maxUserTokens bounds the tokens that one user's client can fall back on.
	maxUserTokens = 16
	maxTokenBytes = 8 << 10
)

// userTokens are the tokens of one user that the server has accepted. A user has
// several when they have several sessions, or just after a rotation.
type userTokens struct {
	mu    sync.Mutex
	known []checkedToken // the newest last; never empty
}

type checkedToken struct {
	token string
	at    time.Time
}

func newUserTokens(token string) *userTokens {
	return &userTokens{known: []checkedToken{{token, time.Now()}}}
}

// index returns the position of token, or -1. The caller holds the lock.
func (t *userTokens) index(token string) int {
	return slices.IndexFunc(t.known, func(known checkedToken) bool { return known.token == token })
}

// choose returns the preferred token if it is still known, and otherwise the newest.
func (t *userTokens) choose(preferred string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.index(preferred) >= 0 {
		return preferred
	}
	return t.known[len(t.known)-1].token
}

// lookup reports whether token is known, and whether it may go unchecked. Only
// a user's sole token may, because then the server sees it on every call.
func (t *userTokens) lookup(token string) (known, trusted bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	known = t.index(token) >= 0
	return known, known && len(t.known) == 1 && time.Since(t.known[0].at) < recheckAfter
}

// accept notes that the server has accepted token. A known token keeps its
// place. Those that no followed answer can still need are forgotten.
func (t *userTokens) accept(token string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if i := t.index(token); i >= 0 {
		t.known[i].at = now
	} else {
		t.known = append(t.known, checkedToken{token, now})
	}
	t.known = slices.DeleteFunc(t.known, func(known checkedToken) bool { return now.Sub(known.at) > followTimeout })
	t.known = t.known[max(0, len(t.known)-maxUserTokens):]
}

// refuse notes that the server has refused token. The last one stays, but is no longer trusted.
func (t *userTokens) refuse(token string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch i := t.index(token); {
	case i < 0:
	case len(t.known) == 1:
		t.known[0].at = time.Time{}
	default:
		t.known = slices.Delete(t.known, i, i+1)
	}
}

// callTokenKey is the context key of the token that one call goes with.
type callTokenKey struct{}

// source is the client's [aichat.TokenSource].
func (t *userTokens) source(ctx context.Context) (string, error) {
	if token, ok := ctx.Value(callTokenKey{}).(string); ok {
		return token, nil
	}
	return t.choose(""), nil
}

// leaseTokenKey is the context key of the token that a call's lease was acquired with.
type leaseTokenKey struct{}

// prefer returns the middleware of one lease. A user's tokens may be for different accounts, so a call
// must not simply take the newest.
func prefer(token string) aichat.Middleware {
	return func(next aichat.Handler) aichat.Handler {
		return func(ctx context.Context, req *aichat.Request) (*aichat.Reply, error) {
			return next(context.WithValue(ctx, leaseTokenKey{}, token), req)
		}
	}
}

// fallBack is the innermost middleware of e's client. It sends a call with its lease's token and, if that
// has been revoked, again with the newest that has not. So an answer outlasts a rotation of the token.
func (e *entry) fallBack(next aichat.Handler) aichat.Handler {
	return func(ctx context.Context, req *aichat.Request) (*aichat.Reply, error) {
		if ctx.Value(callTokenKey{}) != nil { // a check of that very token
			return next(ctx, req)
		}
		preferred, _ := ctx.Value(leaseTokenKey{}).(string)
		for {
			token := e.tokens.choose(preferred)
			reply, err := next(context.WithValue(ctx, callTokenKey{}, token), req)
			if err != nil || reply.Status != http.StatusUnauthorized {
				return reply, err
			}
			// A 401 may also mean that the command is not for this kind of session.
			if !errors.Is(e.check(ctx, token), aichat.ErrUnauthorized) || e.tokens.choose(preferred) == token {
				return reply, nil
			}
		}
	}
}

// check asks the server whether it accepts token, and notes the verdict. It lists
// conversations, because a server could answer a ping without looking at the token.
func (e *entry) check(ctx context.Context, token string) error {
	ctx = context.WithValue(ctx, callTokenKey{}, token)
	_, err := e.client.Chat.ListConversations(ctx, aichat.ListConversationsParams{Limit: 1})
	switch {
	case err == nil:
		e.tokens.accept(token)
	case errors.Is(err, aichat.ErrUnauthorized):
		e.tokens.refuse(token)
	}
	return err
}

// checkTokenForm refuses what no transport would send.
func checkTokenForm(token string) error {
	if token == "" || len(token) > maxTokenBytes || !link.IsPlainText(token) {
		return fmt.Errorf("aichat: %w: it is empty, over %d bytes, or not plain text", aichat.ErrUnauthorized, maxTokenBytes)
	}
	return nil
}

// authorize returns nil if the holder of token may use e's client.
func (p *Pool) authorize(ctx context.Context, e *entry, token string) error {
	switch known, trusted := e.tokens.lookup(token); {
	case trusted:
		return nil
	case known: // so it need not wait behind made-up tokens
		return e.check(ctx, token)
	}
	return p.withCheckSlot(ctx, func(ctx context.Context) error { return e.check(ctx, token) })
}

// withCheckSlot runs check when fewer than maxTokenChecks are running. Its
// context ends with ctx, with the pool, or after the client's timeout.
func (p *Pool) withCheckSlot(ctx context.Context, check func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, backoff.OrDefault(p.options.Client.Timeout, 30*time.Second))
	defer cancel()
	defer context.AfterFunc(p.ctx, cancel)()
	select {
	case p.checks <- struct{}{}:
		defer func() { <-p.checks }()
		err = check(ctx)
	case <-ctx.Done():
		err = fmt.Errorf("aichat: waiting to check a token: %w", ctx.Err())
	}
	if err != nil && p.ctx.Err() != nil {
		return errPoolClosed
	}
	return err
}

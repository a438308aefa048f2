package connect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/aichat/aichat"
)

const (
	// maxTokenChecks bounds the checks in flight, and so the connections that
	// made-up tokens can hold. Further checks wait their turn.
	maxTokenChecks = 256
	// maxKnownTokens is how many of a user's tokens are remembered, in order to
	// tell an older token from a new one.
	maxKnownTokens = 16
	maxTokenBytes  = 8 << 10
)

// tokens are those of one user that the server has accepted, the newest last.
type tokens struct {
	mu    sync.Mutex
	known []string
}

// add makes token the newest.
func (t *tokens) add(token string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.known = slices.DeleteFunc(t.known, func(known string) bool { return known == token })
	if len(t.known) == maxKnownTokens {
		t.known = slices.Delete(t.known, 0, 1)
	}
	t.known = append(t.known, token)
}

// lookup returns the newest token, and whether the given one is known.
func (t *tokens) lookup(token string) (newest string, known bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.known[len(t.known)-1], slices.Contains(t.known, token)
}

// trialTokenKey is the context key of a token that one call uses in place of the newest.
type trialTokenKey struct{}

// source is the client's [aichat.TokenSource].
func (t *tokens) source(ctx context.Context) (string, error) {
	if token, ok := ctx.Value(trialTokenKey{}).(string); ok {
		return token, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.known[len(t.known)-1], nil
}

// checkTokenForm refuses what no transport would send.
func checkTokenForm(token string) error {
	trimmed := strings.TrimSpace(token)
	if trimmed == "" || len(token) > maxTokenBytes || !utf8.ValidString(token) || strings.ContainsFunc(trimmed, unicode.IsControl) {
		return fmt.Errorf("aichat: %w: it is empty, over %d bytes, or not plain text", aichat.ErrUnauthorized, maxTokenBytes)
	}
	return nil
}

// authorize returns nil if the holder of token may use e's client.
//
// The newest token needs no check, because the server sees it on every call.
// Any other is checked each time. It becomes the newest if it is new to the
// pool, or if the server now refuses the newest.
func (p *Pool) authorize(ctx context.Context, e *entry, token string) error {
	newest, known := e.tokens.lookup(token)
	if token == newest {
		return nil
	}
	return p.withCheckSlot(ctx, func(ctx context.Context) error {
		if err := tryToken(ctx, e.client, token); err != nil {
			return err
		}
		if !known || errors.Is(tryToken(ctx, e.client, newest), aichat.ErrUnauthorized) {
			e.tokens.add(token)
		}
		return nil
	})
}

// tryToken makes one call with token. The call lists conversations, because a
// server could answer a ping without looking at the token.
func tryToken(ctx context.Context, client *aichat.Client, token string) error {
	ctx = context.WithValue(ctx, trialTokenKey{}, token)
	_, err := client.Chat.ListConversations(ctx, aichat.ListConversationsParams{Limit: 1})
	return err
}

// withCheckSlot runs check when fewer than maxTokenChecks are running. Its
// context ends with ctx, with the pool, or after the client's timeout.
func (p *Pool) withCheckSlot(ctx context.Context, check func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(p.options.Client.Timeout, 30*time.Second))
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

// Package profile adapts the SDK to a server that spells things differently.
//
// Most field names in the module's contract are assumed. A profile is a small
// JSON file that says how one server differs: its routes, the names and places
// of its fields, and its words for states, roles and errors. The command
//
//	aichat conform --write --learn broker.json
//
// writes one from what a server does, and docs/profiles.md describes the format.
// Give a profile to connect.Options, or to any transport with [Profile.Wrap].
// The program then uses the SDK's names throughout.
package profile

import (
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/internal/jsonread"
	"github.com/aichat/aichat/internal/sharing"
	"github.com/aichat/aichat/internal/spelling"
)

// A Profile says how one server differs from the contract. It never changes, so
// any number of clients can share it. A nil Profile means no difference.
type Profile spelling.Profile

func (p *Profile) inner() *spelling.Profile { return (*spelling.Profile)(p).OrNone() }

// Load reads a profile from a file.
func Load(path string) (*Profile, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("aichat: profile: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, spelling.MaxSize+1))
	if err != nil {
		return nil, fmt.Errorf("aichat: profile: %w", err)
	}
	p, err := spelling.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("aichat: profile %s: %w", path, err)
	}
	return (*Profile)(p), nil
}

// Parse reads a profile of at most 1 MiB. An unknown command, field or key is an
// error that gives its name and its line.
func Parse(data []byte) (*Profile, error) {
	p, err := spelling.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("aichat: profile: %w", err)
	}
	return (*Profile)(p), nil
}

// MarshalJSON returns the profile as it is stored, indented and with its keys sorted.
func (p *Profile) MarshalJSON() ([]byte, error) { return p.inner().File().JSON(), nil }

// UnmarshalJSON is [Parse], so that a profile can be part of a larger configuration.
func (p *Profile) UnmarshalJSON(data []byte) error {
	parsed, err := Parse(data)
	if err == nil {
		*p = *parsed
	}
	return err
}

// AuthScheme returns the value for rest.Options.AuthScheme.
func (p *Profile) AuthScheme() string { return p.inner().File().AuthScheme }

// GetBody returns the value for rest.Options.GetBody.
func (p *Profile) GetBody() string { return p.inner().File().GetBody }

// Wrap returns a transport that translates t's requests, replies and events, and
// sends each command by the profile's route. A nil Profile returns t itself.
//
// A wrapper cannot change how t builds an HTTP request, so give rest.Options the
// profile's [Profile.AuthScheme] and [Profile.GetBody]. Package connect does both.
func (p *Profile) Wrap(t aichat.Transport) aichat.Transport {
	if p == nil {
		return t
	}
	return &transport{t, p.inner().Middleware(t.Do), p.inner().Client()}
}

type transport struct {
	aichat.Transport
	do         aichat.Handler
	translator *spelling.Translator
}

func (t *transport) Do(ctx context.Context, req *aichat.Request) (*aichat.Reply, error) {
	return t.do(ctx, req)
}

func (t *transport) Listen(ctx context.Context, l aichat.Listener) (stop func()) {
	if !t.translator.ChangesEvents() {
		return t.Transport.Listen(ctx, l)
	}
	// The events of a connection that users share do not pass through the listener.
	sharing.From(ctx).Rewrite = t.translateEvent
	return t.Transport.Listen(ctx, listener{l, t})
}

// translateEvent reads the envelope's fields again from its data.
func (t *transport) translateEvent(e *events.Envelope) {
	if e.Data == nil || e.HasDelta {
		return
	}
	data := t.translator.Event(e.Data)
	text := func(name string) []byte { return []byte(jsonread.Unquote(jsonread.Member(data, name))) }
	e.RunID, e.ConversationID, e.Tool = text("runId"), text("conversationId"), text("tool")
	e.Blocks = jsonread.Member(data, "blocks")
	sequence, err := strconv.ParseInt(strings.Trim(string(jsonread.Member(data, "sequence")), `" `), 10, 64)
	e.Sequence, e.HasSequence = sequence, err == nil
}

type listener struct {
	aichat.Listener
	transport *transport
}

func (l listener) Event(e *events.Envelope) {
	if e.Data != nil {
		own := *e // other listeners get the same envelope
		e = &own
		l.transport.translateEvent(e)
	}
	l.Listener.Event(e)
}

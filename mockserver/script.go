package mockserver

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/mockserver/internal/assistant"
	"github.com/aichat/aichat/mockserver/internal/module"
	"github.com/aichat/aichat/mockserver/internal/rule"
)

// Always is the Count of a [Script] or a [Fault] that lasts until it is removed.
const Always = -1

func validateCount(count int) error {
	if count < Always {
		return errors.New(`"count" must be -1 for always, or a number of times`)
	}
	return nil
}

// A Script chooses how questions are answered. The oldest one that matches is
// used. With no text, blocks or error code it leaves the answer to the model,
// and so can hold an ordinary run.
//
// Its JSON is the control API's, and is safe to store.
type Script struct {
	// Match is a text that the question must contain, ignoring case.
	Match          string `json:"match,omitzero"`
	Token          string `json:"token,omitzero"`
	ConversationID string `json:"conversationId,omitzero"`
	// Count is how many questions it answers: 0 means one. See [Always].
	Count int `json:"count,omitzero"`

	// Tools are announced, in order, before the text.
	Tools []string `json:"tools,omitzero"`
	// Deltas are the fragments that are sent, and Content is the text that is
	// stored. Give one and the other is derived, or give both to make them differ.
	Deltas  []string `json:"deltas,omitzero"`
	Content string   `json:"content,omitzero"`
	// Blocks are sent as they are, whatever rules they break.
	Blocks blocks.List `json:"blocks,omitzero"`
	// ErrorCode makes the run fail after its deltas.
	ErrorCode string `json:"errorCode,omitzero"`
	// HoldAfter stops the run after that many deltas, which may be 0, until
	// [ScriptHandle.Release].
	HoldAfter *int `json:"holdAfter,omitzero"`
}

// UnmarshalJSON reads a script, and refuses a field that it does not know.
func (s *Script) UnmarshalJSON(data []byte) error {
	type plain Script
	return module.DecodeStrictly(data, (*plain)(s))
}

// Validate returns an error if the script cannot be used.
func (s Script) Validate() error {
	switch own := s.answer(); {
	case s.HoldAfter != nil && *s.HoldAfter < 0:
		return errors.New(`"holdAfter" is negative`)
	case s.HoldAfter != nil && own != nil && *s.HoldAfter > len(own.Deltas):
		return fmt.Errorf(`"holdAfter" is %d, but there are only %d deltas`, *s.HoldAfter, len(own.Deltas))
	case own == nil && len(s.Tools) > 0:
		return errors.New(`"tools" needs an answer: "deltas", "content", "blocks" or "errorCode"`)
	case !utf8.ValidString(s.Content) || slices.ContainsFunc(s.Deltas, func(d string) bool { return !utf8.ValidString(d) }):
		return errors.New("the text is not UTF-8; a hook can send such bytes")
	}
	return validateCount(s.Count)
}

// answer returns nil if the script leaves the answer to the model.
func (s Script) answer() *assistant.Answer {
	if s.Deltas == nil && s.Content == "" && s.Blocks == nil && s.ErrorCode == "" {
		return nil
	}
	a := &assistant.Answer{Text: s.Content, Deltas: slices.Clone(s.Deltas)}
	if a.Deltas == nil {
		a.Deltas = assistant.Split(a.Text)
	} else if a.Text == "" {
		a.Text = strings.Join(a.Deltas, "")
	}
	for _, tool := range s.Tools {
		a.Calls = append(a.Calls, assistant.Call{Tool: tool})
	}
	raw, _ := s.Blocks.MarshalJSON() // never fails
	// A line break in JSON can only be spacing, and would end a TCP frame.
	a.Blocks = bytes.ReplaceAll(bytes.ReplaceAll(raw, []byte("\r"), nil), []byte("\n"), nil)
	return a
}

// A ScriptHandle follows a script that was added.
type ScriptHandle struct {
	rule   *rule.Rule[*module.Script]
	server context.Context
}

// AddScript makes a script active. It panics if [Script.Validate] refuses it.
func (s *Server) AddScript(script Script) *ScriptHandle {
	h, err := s.addScript(script)
	must(err)
	return h
}

func (s *Server) addScript(script Script) (*ScriptHandle, error) {
	if err := script.Validate(); err != nil {
		return nil, fmt.Errorf("script: %w", err)
	}
	g := s.current.Load()
	r, err := g.Scripts.Add(&module.Script{
		Match: strings.ToLower(script.Match), Token: script.Token, ConversationID: script.ConversationID,
		Answer: script.answer(), ErrorCode: script.ErrorCode,
		HoldAfter: *cmp.Or(script.HoldAfter, new(-1)), Held: rule.NewSignal(), Released: rule.NewSignal(),
	}, 0, script.Count)
	if err != nil {
		return nil, fmt.Errorf("script: %w", err)
	}
	return &ScriptHandle{r, g.Ctx}, nil
}

// Hits returns how many questions the script has answered or is answering.
func (h *ScriptHandle) Hits() int { return int(h.rule.Hits.Load()) }

// WaitHeld waits until a run has reached the script's hold.
func (h *ScriptHandle) WaitHeld(ctx context.Context) error {
	if h.rule.Value.HoldAfter < 0 {
		return errors.New(`mockserver: the script has no "holdAfter"`)
	}
	return h.rule.Value.Held.Wait(ctx, h.server)
}

// Release lets the script's runs go on, including those that reach the hold later.
func (h *ScriptHandle) Release() { h.rule.Value.Released.Fire() }

// Remove deactivates the script, and releases its runs.
func (h *ScriptHandle) Remove() {
	h.rule.Remove()
	h.Release()
}

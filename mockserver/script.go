package mockserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/mockserver/internal/assistant"
)

// A Script chooses how questions are answered. The oldest one that matches is
// used. With no text, blocks or error code it leaves the answer to the model,
// and so can hold an ordinary run.
//
// Its JSON is the control API's, and is safe to store.
type Script struct {
	// Match is a text that the question must have in it, in any case.
	Match          string `json:"match,omitzero"`
	Token          string `json:"token,omitzero"`
	ConversationID string `json:"conversationId,omitzero"`
	// Count is how many questions it answers: 0 means one. See [Always].
	Count int `json:"count,omitzero"`

	// Tools are announced, in order, before the text.
	Tools []string `json:"tools,omitzero"`
	// Deltas are the fragments that are sent, and Content is the text that is
	// stored. Either follows from the other; give both to make them differ.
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
	return decodeStrictly(data, (*plain)(s))
}

// Validate returns an error if the script cannot be played.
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
	a.Blocks = oneLine(raw)
	return a
}

// A script is a Script made ready to play.
type script struct {
	match, token, conversation string
	answer                     *assistant.Answer
	errorCode                  string
	holdAfter                  int // -1 for never
	held, released             *signal
}

// A ScriptHandle follows a script that was added.
type ScriptHandle struct {
	rule   *rule[script]
	module *module
}

// AddScript puts a script in force. It panics if [Script.Validate] refuses it.
func (s *Server) AddScript(script Script) *ScriptHandle { return must(s.addScript(script)) }

func (s *Server) addScript(given Script) (*ScriptHandle, error) {
	if err := given.Validate(); err != nil {
		return nil, fmt.Errorf("script: %w", err)
	}
	ready := script{
		match: strings.ToLower(given.Match), token: given.Token, conversation: given.ConversationID,
		answer: given.answer(), errorCode: given.ErrorCode, holdAfter: -1, held: newSignal(), released: newSignal(),
	}
	if given.HoldAfter != nil {
		ready.holdAfter = *given.HoldAfter
	}
	m := s.current.Load()
	r, err := m.scripts.add(ready, 0, given.Count)
	if err != nil {
		return nil, fmt.Errorf("script: %w", err)
	}
	return &ScriptHandle{r, m}, nil
}

func must[T any](handle T, err error) T {
	if err != nil {
		panic("mockserver: " + err.Error())
	}
	return handle
}

func (m *module) scriptFor(token, conversation, question string) *script {
	if !m.scripts.armed() {
		return nil
	}
	question = strings.ToLower(question)
	for _, r := range m.scripts.take(1, func(s *script) bool {
		return selects(s.token, token) && selects(s.conversation, conversation) && strings.Contains(question, s.match)
	}) {
		return &r.value
	}
	return nil
}

// Hits returns how many questions the script has taken.
func (h *ScriptHandle) Hits() int { return int(h.rule.hits.Load()) }

// WaitHeld waits until a run has reached the script's hold.
func (h *ScriptHandle) WaitHeld(ctx context.Context) error {
	if h.rule.value.holdAfter < 0 {
		return errors.New(`mockserver: the script has no "holdAfter"`)
	}
	return h.rule.value.held.wait(ctx, h.module)
}

// Release lets the script's runs go on, those yet to reach the hold included.
func (h *ScriptHandle) Release() { h.rule.value.released.fire() }

// Remove takes the script out of force, and releases its runs.
func (h *ScriptHandle) Remove() {
	h.rule.remove()
	h.Release()
}

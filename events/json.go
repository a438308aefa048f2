package events

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/aichat/aichat/blocks"
)

// A record is the JSON of any event. Users store it, so names never change.
type record struct {
	Type      string       `json:"type"`
	Text      *string      `json:"text,omitzero"`
	Tool      string       `json:"tool,omitzero"`
	Reason    GapReason    `json:"reason,omitzero"`
	Blocks    *blocks.List `json:"blocks,omitzero"`
	MessageID string       `json:"messageId,omitzero"`
	ErrorCode string       `json:"errorCode,omitzero"`
}

// Unmarshal reads an event back from the JSON that it marshals as.
func Unmarshal(data []byte) (Event, error) {
	var r record
	if err := json.Unmarshal(data, &r, jsontext.AllowDuplicateNames(true)); err != nil {
		return nil, fmt.Errorf("events: %w", err)
	}
	switch {
	case r.Text == nil && (r.Type == "delta" || r.Type == "replace"):
		return nil, fmt.Errorf(`events: a %s event has no "text"`, r.Type)
	case r.Blocks == nil && r.Type == "blocks":
		return nil, fmt.Errorf(`events: a %s event has no "blocks"`, r.Type)
	}
	switch r.Type {
	case "queued":
		return Queued{}, nil
	case "started":
		return Started{}, nil
	case "tool.started":
		return ToolStarted{r.Tool}, nil
	case "tool.completed":
		return ToolCompleted{r.Tool}, nil
	case "delta":
		return Delta{*r.Text}, nil
	case "replace":
		return Replace{*r.Text}, nil
	case "gap":
		return Gap{r.Reason}, nil
	case "blocks":
		return Blocks{*r.Blocks}, nil
	case "completed":
		return Completed{r.MessageID}, nil
	case "failed":
		return Failed{r.ErrorCode}, nil
	case "cancelled":
		return Cancelled{}, nil
	}
	return nil, fmt.Errorf("events: unknown type %.40q", r.Type)
}

func (r record) marshal() ([]byte, error) {
	return json.Marshal(r, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

func (Queued) record() record          { return record{Type: "queued"} }
func (Started) record() record         { return record{Type: "started"} }
func (e ToolStarted) record() record   { return record{Type: "tool.started", Tool: e.Tool} }
func (e ToolCompleted) record() record { return record{Type: "tool.completed", Tool: e.Tool} }
func (e Delta) record() record         { return record{Type: "delta", Text: &e.Text} }
func (e Replace) record() record       { return record{Type: "replace", Text: &e.Text} }
func (e Gap) record() record           { return record{Type: "gap", Reason: e.Reason} }
func (e Blocks) record() record        { return record{Type: "blocks", Blocks: &e.Blocks} }
func (e Completed) record() record     { return record{Type: "completed", MessageID: e.MessageID} }
func (e Failed) record() record        { return record{Type: "failed", ErrorCode: e.ErrorCode} }
func (Cancelled) record() record       { return record{Type: "cancelled"} }

// MarshalJSON writes the event with the type "queued".
func (e Queued) MarshalJSON() ([]byte, error) { return e.record().marshal() }

// MarshalJSON writes the event with the type "started".
func (e Started) MarshalJSON() ([]byte, error) { return e.record().marshal() }

// MarshalJSON writes the event with the type "tool.started".
func (e ToolStarted) MarshalJSON() ([]byte, error) { return e.record().marshal() }

// MarshalJSON writes the event with the type "tool.completed".
func (e ToolCompleted) MarshalJSON() ([]byte, error) { return e.record().marshal() }

// MarshalJSON writes the event with the type "delta".
func (e Delta) MarshalJSON() ([]byte, error) { return e.record().marshal() }

// MarshalJSON writes the event with the type "replace".
func (e Replace) MarshalJSON() ([]byte, error) { return e.record().marshal() }

// MarshalJSON writes the event with the type "gap".
func (e Gap) MarshalJSON() ([]byte, error) { return e.record().marshal() }

// MarshalJSON writes the event with the type "blocks".
func (e Blocks) MarshalJSON() ([]byte, error) { return e.record().marshal() }

// MarshalJSON writes the event with the type "completed".
func (e Completed) MarshalJSON() ([]byte, error) { return e.record().marshal() }

// MarshalJSON writes the event with the type "failed".
func (e Failed) MarshalJSON() ([]byte, error) { return e.record().marshal() }

// MarshalJSON writes the event with the type "cancelled".
func (e Cancelled) MarshalJSON() ([]byte, error) { return e.record().marshal() }

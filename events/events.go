// Package events holds what a stream of an answer yields, and the [Assembler]
// that makes those events from a lossy feed.
//
// Appending each [Delta], and starting over at a [Replace], gives the text that the server
// stored. A stream ends with the rest of the text, then [Blocks] if there are any, then
// exactly one of [Completed], [Failed] and [Cancelled].
//
// Events marshal as {"type":"delta","text":"…"} and so on, and [Unmarshal]
// reads them back, so a backend can relay or store them.
package events

import (
	"fmt"
	"log/slog"

	"github.com/aichat/aichat/blocks"
)

// An Event is one of the struct types of this package, as a value.
type Event interface {
	record() record
}

// Queued says that the question is waiting for the model to be free.
type Queued struct{}

// Started says that the model has begun.
type Started struct{}

// ToolStarted says that the assistant is reading platform data.
type ToolStarted struct {
	Tool string `json:"tool"` // such as get_open_trades; empty if the server did not say
}

// ToolCompleted says that the platform data has been read.
type ToolCompleted struct {
	Tool string `json:"tool"`
}

// Delta is text to append to what is shown. Fragments that arrive faster than
// they are read come as one Delta.
type Delta struct {
	Text string `json:"text"`
}

// Replace is the whole text, to show in place of what is shown.
type Replace struct {
	Text string `json:"text"`
}

// Gap says that fragments may have been missed, so the rest of the text will
// come from the server's stored copy, perhaps only at the end. It comes at
// most once and needs no handling.
type Gap struct {
	Reason GapReason `json:"reason"`
}

// A GapReason says why fragments are no longer trusted.
type GapReason string

// The reasons for a [Gap].
const (
	GapSequence   GapReason = "sequence"   // an event is missing or out of place
	GapConnection GapReason = "connection" // the event feed broke
	GapOverflow   GapReason = "overflow"   // too much went unread
	GapAttached   GapReason = "attached"   // the run was not followed the whole time
	GapMismatch   GapReason = "mismatch"   // the fragments and the stored text disagree
	GapUnreadable GapReason = "unreadable" // a fragment is damaged, or of a newer schema
)

// Blocks is the tables and charts to draw under the text.
type Blocks struct {
	Blocks blocks.List `json:"blocks"`
}

// Completed says that the answer is whole.
type Completed struct {
	MessageID string `json:"messageId"` // the answer's, for feedback
}

// Failed says that the run ended without an answer.
type Failed struct {
	ErrorCode string `json:"errorCode"`
}

// Cancelled says that the run was stopped.
type Cancelled struct{}

// String leaves the text out, so that an answer is not logged by accident.
func (e Delta) String() string { return fmt.Sprintf("delta of %d bytes", len(e.Text)) }

// String leaves the text out, so that an answer is not logged by accident.
func (e Replace) String() string { return fmt.Sprintf("replace with %d bytes", len(e.Text)) }

// String leaves the figures out, so that an answer is not logged by accident.
func (e Blocks) String() string { return fmt.Sprintf("%d blocks", len(e.Blocks)) }

// LogValue is String for package slog.
func (e Delta) LogValue() slog.Value { return slog.StringValue(e.String()) }

// LogValue is String for package slog.
func (e Replace) LogValue() slog.Value { return slog.StringValue(e.String()) }

// LogValue is String for package slog.
func (e Blocks) LogValue() slog.Value { return slog.StringValue(e.String()) }

package mockserver

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// An Action is what a [Fault] does.
type Action string

// The actions on an event.
const (
	Drop   Action = "drop"
	Repeat Action = "repeat"
	Swap   Action = "swap"  // send it after its run's next event
	Delay  Action = "delay" // send it after Delay, while later ones go ahead
)

// The actions on a command.
const (
	// Fail answers with an error.
	Fail Action = "fail"
	// LoseReply does the work and sends no reply. Over REST it closes the connection.
	LoseReply Action = "lose-reply"
	// DelayReply does the work and replies after Delay. For AIChatSendMessage no
	// Delay means after the run's last event, or once the run is held.
	DelayReply Action = "delay-reply"
)

// The actions on an event if Event or Delta is set, and otherwise on a command.
const (
	Cut     Action = "cut"     // close the connection
	Silence Action = "silence" // leave it open, but take and send nothing more
	Noise   Action = "noise"   // first send Frames quotes, where there is a stream
)

// The actions on a WebSocket as it opens.
const (
	RefuseWebSocket Action = "refuse-websocket" // answer the upgrade with Status, or 503
	MuteWebSocket   Action = "mute-websocket"   // accept it, but send it no event
)

// A Fault makes something go wrong. It strikes where all its selectors match,
// and an empty selector matches anything. Faults that strike together all apply.
//
// Its JSON is the control API's, and is safe to store. There a duration is a
// string such as "250ms".
type Fault struct {
	Action Action `json:"action"`

	// Token is the request's, or for an event that of the question.
	Token          string    `json:"token,omitzero"`
	ConversationID string    `json:"conversationId,omitzero"`
	Transport      Transport `json:"transport,omitzero"`
	Command        string    `json:"command,omitzero"`
	Event          string    `json:"event,omitzero"` // a type, such as ai.run.completed
	Delta          int       `json:"delta,omitzero"` // a run's nth delta, from 1; -1 is its last
	// Skip lets that many matches pass first.
	Skip int `json:"skip,omitzero"`
	// Count is how often it strikes: 0 means once. See [Always].
	Count int `json:"count,omitzero"`

	// After makes Fail, Cut or Silence strike once the command has been carried
	// out, or the event sent. Without it, neither happens.
	After bool          `json:"after,omitzero"`
	Delay time.Duration `json:"-"`
	// Frames is how many quotes Noise sends; 0 means 20.
	Frames int `json:"frames,omitzero"`

	// The reply of Fail. The default is 500, with the usual code for the status.
	Status     int           `json:"status,omitzero"`
	Code       string        `json:"code,omitzero"`
	Message    string        `json:"message,omitzero"`
	RetryAfter time.Duration `json:"-"`             // a header, so only over REST
	Body       string        `json:"body,omitzero"` // in place of the JSON, as a proxy's error page is
}

// plainFault is a Fault without its methods.
type plainFault Fault

type storedFault struct {
	plainFault
	Delay      string `json:"delay,omitzero"`
	RetryAfter string `json:"retryAfter,omitzero"`
}

// MarshalJSON writes the fault with its durations as strings.
func (f Fault) MarshalJSON() ([]byte, error) {
	text := func(d time.Duration) string {
		if d == 0 {
			return ""
		}
		return d.String()
	}
	return json.Marshal(storedFault{plainFault(f), text(f.Delay), text(f.RetryAfter)})
}

// UnmarshalJSON reads a fault, and refuses a field that it does not know.
func (f *Fault) UnmarshalJSON(data []byte) (err error) {
	var stored storedFault
	if err := decodeStrictly(data, &stored); err != nil {
		return err
	}
	*f = Fault(stored.plainFault)
	if f.Delay, err = time.ParseDuration(cmp.Or(stored.Delay, "0")); err != nil {
		return errors.New(`field "delay": want a duration such as "250ms"`)
	}
	if f.RetryAfter, err = time.ParseDuration(cmp.Or(stored.RetryAfter, "0")); err != nil {
		return errors.New(`field "retryAfter": want a duration such as "2s"`)
	}
	return nil
}

// A stage is where a fault strikes.
type stage uint8

const (
	onEvent stage = iota + 1
	onCommand
	onUpgrade
	onAuthorize
)

// stage returns 0 for an unknown action.
func (f *Fault) stage() stage {
	switch f.Action {
	case Drop, Repeat, Swap, Delay:
		return onEvent
	case Fail, LoseReply, DelayReply:
		return onCommand
	case Cut, Silence, Noise:
		if f.Event != "" || f.Delta != 0 {
			return onEvent
		}
		return onCommand
	case RefuseWebSocket:
		return onUpgrade
	case MuteWebSocket:
		return onAuthorize
	}
	return 0
}

const maxNoise = 100_000

// Validate returns an error if the fault could never strike, or has a field
// that its action would ignore.
func (f Fault) Validate() error {
	stage := f.stage()
	_, isCommand := handlers[f.Command]
	switch {
	case stage == 0:
		return fmt.Errorf(`"action" is %.40q, not one of drop, repeat, swap, delay, fail, lose-reply, delay-reply, `+
			`cut, silence, noise, refuse-websocket and mute-websocket`, f.Action)
	case f.Command != "" && !isCommand:
		return fmt.Errorf(`"command" is %.80q, which the module does not have`, f.Command)
	case f.Event != "" && !slices.Contains(eventTypes, f.Event):
		return fmt.Errorf(`"event" is %.80q, not one of %s`, f.Event, strings.Join(eventTypes, ", "))
	case f.Delta < -1, f.Delta != 0 && !selects(f.Event, eventDelta):
		return errors.New(`"delta" must count from 1, or be -1, and goes with no other "event"`)
	case f.Skip < 0, f.Delay < 0, f.RetryAfter < 0:
		return errors.New(`"skip", "delay" and "retryAfter" must not be negative`)
	case f.Frames < 0 || f.Frames > maxNoise:
		return fmt.Errorf(`"frames" must be from 0 to %d`, maxNoise)
	case f.Status != 0 && (f.Status < 200 || f.Status > 599):
		return errors.New(`"status" must be from 200 to 599`)
	case f.Delay == 0 && (f.Action == Delay || f.Action == DelayReply && f.Command != commandSend):
		return fmt.Errorf(`%q needs a "delay"`, f.Action)
	}
	is := func(actions ...Action) bool { return slices.Contains(actions, f.Action) }
	for _, field := range []struct {
		name         string
		set, applies bool
	}{
		{"token", f.Token != "", stage != onUpgrade}, // the token comes after the upgrade
		{"conversationId", f.ConversationID != "", stage <= onCommand},
		{"transport", f.Transport == TCP, stage <= onCommand},
		{"transport", f.Transport == REST, stage == onCommand && !is(Noise)},
		{"transport", f.Transport == WebSocket, stage != onCommand},
		{"command", f.Command != "", stage == onCommand},
		{"event", f.Event != "", stage == onEvent},
		{"delta", f.Delta != 0, stage == onEvent},
		{"after", f.After, is(Fail, Cut, Silence)},
		{"delay", f.Delay != 0, is(Delay, DelayReply)},
		{"frames", f.Frames != 0, is(Noise)},
		{"status", f.Status != 0, is(Fail, RefuseWebSocket)},
		{"code", f.Code != "", is(Fail)},
		{"message", f.Message != "", is(Fail)},
		{"retryAfter", f.RetryAfter != 0, is(Fail)},
		{"body", f.Body != "", is(Fail)},
	} {
		if field.set && !field.applies {
			return fmt.Errorf("%q does not go with %q on %s", field.name, f.Action, stageNames[stage])
		}
	}
	return cmp.Or(f.Transport.validate(), validateCount(f.Count))
}

var stageNames = [...]string{onEvent: "an event", onCommand: "a command", onUpgrade: "an upgrade", onAuthorize: "a WebSocket"}

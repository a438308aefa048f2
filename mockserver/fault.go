package mockserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver/internal/fault"
	"github.com/aichat/aichat/mockserver/internal/module"
	"github.com/aichat/aichat/mockserver/internal/rule"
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
	Noise   Action = "noise"   // first send Frames quotes; only on TCP or a WebSocket
)

// The actions on a WebSocket as it opens.
const (
	RefuseWebSocket Action = "refuse-websocket" // answer the upgrade with Status, or 503
	MuteWebSocket   Action = "mute-websocket"   // accept it, but send it no event
)

// A Fault makes something go wrong. It is triggered where all its selectors
// match, and an empty selector matches anything. Faults that match together all apply.
//
// Its JSON is the control API's, and is safe to store. There a duration is a
// string such as "250ms".
type Fault struct {
	Action Action `json:"action"`

	// Token is the request's token. For an event, it is that of the question.
	Token          string    `json:"token,omitzero"`
	ConversationID string    `json:"conversationId,omitzero"`
	Transport      Transport `json:"transport,omitzero"`
	Command        string    `json:"command,omitzero"`
	Event          string    `json:"event,omitzero"` // a type, such as ai.run.completed
	Delta          int       `json:"delta,omitzero"` // a run's nth delta, from 1; -1 is its last
	// Skip lets that many matches pass first.
	Skip int `json:"skip,omitzero"`
	// Count is how often it is triggered: 0 means once. See [Always].
	Count int `json:"count,omitzero"`

	// After makes Fail, Cut or Silence take effect once the command has been carried
	// out, or the event sent. Without it, neither happens.
	After bool          `json:"after,omitzero"`
	Delay time.Duration `json:"delay,omitzero"`
	// Frames is how many quotes Noise sends; 0 means 20.
	Frames int `json:"frames,omitzero"`

	// The reply of Fail. The default is 500, with the usual code for the status.
	Status     int           `json:"status,omitzero"`
	Code       string        `json:"code,omitzero"`
	Message    string        `json:"message,omitzero"`
	RetryAfter time.Duration `json:"retryAfter,omitzero"` // a header, so only over REST
	Body       string        `json:"body,omitzero"`       // in place of the JSON, as a proxy's error page is
}

// plainFault is a Fault without its methods.
type plainFault Fault

// MarshalJSON writes the fault with its durations as strings.
func (f Fault) MarshalJSON() ([]byte, error) { return json.Marshal(plainFault(f), storedJSON) }

// UnmarshalJSON reads a fault, and refuses a field that it does not know.
func (f *Fault) UnmarshalJSON(data []byte) error {
	*f = Fault{}
	return module.DecodeStrictly(data, (*plainFault)(f), storedJSON)
}

func (f *Fault) is(actions ...Action) bool { return slices.Contains(actions, f.Action) }

// stage returns "" for an unknown action.
func (f *Fault) stage() fault.Stage {
	switch f.Action {
	case Drop, Repeat, Swap, Delay:
		return fault.OnEvent
	case Fail, LoseReply, DelayReply:
		return fault.OnCommand
	case Cut, Silence, Noise:
		if f.Event != "" || f.Delta != 0 {
			return fault.OnEvent
		}
		return fault.OnCommand
	case RefuseWebSocket:
		return fault.OnUpgrade
	case MuteWebSocket:
		return fault.OnAuthorize
	}
	return ""
}

const maxNoise = 100_000

// Validate returns an error if the fault could never be triggered, or has a field
// that its action would ignore.
func (f Fault) Validate() error {
	stage := f.stage()
	_, isCommand := aichat.LookupCommand(f.Command)
	switch {
	case stage == "":
		return fmt.Errorf(`"action" is %.40q, not one of drop, repeat, swap, delay, fail, lose-reply, delay-reply, `+
			`cut, silence, noise, refuse-websocket and mute-websocket`, f.Action)
	case f.Command != "" && !isCommand:
		return fmt.Errorf(`"command" is %.80q, which the module does not have`, f.Command)
	case f.Event != "" && !slices.Contains(module.EventTypes, f.Event):
		return fmt.Errorf(`"event" is %.80q, not one of %s`, f.Event, strings.Join(module.EventTypes, ", "))
	case f.Delta < -1, f.Delta != 0 && !rule.Selects(f.Event, module.EventDelta):
		return errors.New(`"delta" must count from 1, or be -1, and goes with no other "event"`)
	case f.Skip < 0, f.Delay < 0, f.RetryAfter < 0:
		return errors.New(`"skip", "delay" and "retryAfter" must not be negative`)
	case f.Frames < 0 || f.Frames > maxNoise:
		return fmt.Errorf(`"frames" must be from 0 to %d`, maxNoise)
	case f.Status != 0 && (f.Status < 200 || f.Status > 599):
		return errors.New(`"status" must be from 200 to 599`)
	case f.Delay == 0 && (f.Action == Delay || f.Action == DelayReply && f.Command != "AIChatSendMessage"):
		return fmt.Errorf(`%q needs a "delay"`, f.Action)
	}
	for _, field := range []struct {
		name         string
		set, applies bool
	}{
		{"token", f.Token != "", stage != fault.OnUpgrade}, // the token comes after the upgrade
		{"conversationId", f.ConversationID != "", stage == fault.OnEvent || stage == fault.OnCommand},
		{"transport", f.Transport == TCP, stage == fault.OnEvent || stage == fault.OnCommand},
		{"transport", f.Transport == REST, stage == fault.OnCommand && !f.is(Noise)},
		{"transport", f.Transport == WebSocket, stage != fault.OnCommand},
		{"command", f.Command != "", stage == fault.OnCommand},
		{"event", f.Event != "", stage == fault.OnEvent},
		{"delta", f.Delta != 0, stage == fault.OnEvent},
		{"after", f.After, f.is(Fail, Cut, Silence)},
		{"delay", f.Delay != 0, f.is(Delay, DelayReply)},
		{"frames", f.Frames != 0, f.is(Noise)},
		{"status", f.Status != 0, f.is(Fail, RefuseWebSocket)},
		{"code", f.Code != "", f.is(Fail)},
		{"message", f.Message != "", f.is(Fail)},
		{"retryAfter", f.RetryAfter != 0, f.is(Fail)},
		{"body", f.Body != "", f.is(Fail)},
	} {
		if field.set && !field.applies {
			return fmt.Errorf("%q does not go with %q on %s", field.name, f.Action, stage)
		}
	}
	return cmp.Or(f.Transport.validate(), validateCount(f.Count))
}

// compile turns a valid fault into the form that the listeners use.
func (f *Fault) compile() *fault.Fault {
	effect := fault.Effect{
		Drop: f.is(Drop, LoseReply), Swap: f.is(Swap), Late: f.is(Delay, DelayReply), Delay: f.Delay,
		Cut: f.is(Cut), Silence: f.is(Silence), SkipWork: f.is(Fail, Cut, Silence) && !f.After,
	}
	switch f.Action {
	case Repeat:
		effect.Repeats = 1
	case Noise:
		effect.Noise = cmp.Or(f.Frames, 20)
	case RefuseWebSocket:
		effect.Failure = &fault.Failure{Reply: aichat.Reply{Status: cmp.Or(f.Status, http.StatusServiceUnavailable)}}
	case Fail:
		status := cmp.Or(f.Status, http.StatusInternalServerError)
		reply := module.ErrorReply(&module.Error{
			Status: status, Code: cmp.Or(f.Code, module.UsualCodes[status], "INTERNAL_ERROR"), Message: cmp.Or(f.Message, "A fault of the mock"),
		})
		reply.RetryAfter = f.RetryAfter
		if f.Body != "" {
			reply.Data, _ = json.Marshal(f.Body, module.Lenient) // over TCP, the page is a JSON string
		}
		effect.Failure = &fault.Failure{Reply: reply, Page: f.Body}
	}
	target := fault.Target{
		Stage: f.stage(), Token: f.Token, ConversationID: f.ConversationID, Command: f.Command,
		Event: f.Event, Delta: max(f.Delta, 0), LastDelta: f.Delta == -1,
	}
	return &fault.Fault{Target: target, Effect: effect, Transport: string(f.Transport), Count: f.Count, Spent: rule.NewSignal()}
}

// A FaultHandle follows a fault that was added.
type FaultHandle struct {
	rule   *rule.Rule[*fault.Fault]
	server context.Context
}

// AddFault makes a fault active. It panics if [Fault.Validate] refuses it.
func (s *Server) AddFault(f Fault) *FaultHandle {
	h, err := s.addFault(f)
	must(err)
	return h
}

func (s *Server) addFault(f Fault) (*FaultHandle, error) {
	if err := f.Validate(); err != nil {
		return nil, fmt.Errorf("fault: %w", err)
	}
	g := s.current.Load()
	r, err := g.Faults.Add(f.compile(), f.Skip, f.Count)
	if err != nil {
		return nil, fmt.Errorf("fault: %w", err)
	}
	return &FaultHandle{r, g.Ctx}, nil
}

// Hits returns how often the fault has been triggered.
func (h *FaultHandle) Hits() int { return int(h.rule.Hits.Load()) }

// Wait waits until the fault has been triggered Count times, or once if Count is [Always].
func (h *FaultHandle) Wait(ctx context.Context) error { return h.rule.Value.Spent.Wait(ctx, h.server) }

// Remove deactivates the fault.
func (h *FaultHandle) Remove() { h.rule.Remove() }

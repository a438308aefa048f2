package mockserver

import (
	"cmp"
	"errors"
	"math"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/aichat/aichat/internal/codec"
	"github.com/aichat/aichat/mockserver/internal/module"
	"github.com/aichat/aichat/mockserver/internal/throttle"
)

// Speed makes a server distant or busy. The zero value is as fast as possible.
// The control API is never slowed.
//
// In its JSON, the latency is a string such as "80ms".
type Speed struct {
	// Latency is how long data takes in each direction, so a round trip takes twice that.
	Latency time.Duration `json:"latency,omitzero"`
	// BytesPerSecond is the bandwidth of each connection, in each direction.
	BytesPerSecond int `json:"bytesPerSecond,omitzero"`
	// RequestsPerSecond is how many commands the whole server carries out in a
	// second. The others wait, and are carried out even if their client has left.
	RequestsPerSecond float64 `json:"requestsPerSecond,omitzero"`
	// SideBySide shares RequestsPerSecond among all waiting requests, so that each
	// is slow and a later one can finish first. By default they are served in order.
	SideBySide bool `json:"sideBySide,omitzero"`
}

// storedJSON is how a [Speed] and a [Fault] are written and read. A duration is a
// string such as "250ms". As in any control request, a flag may also be 1 or 0.
var storedJSON = json.JoinOptions(
	module.Lenient,
	json.WithMarshalers(json.MarshalFunc(func(d time.Duration) ([]byte, error) { return json.Marshal(d.String()) })),
	json.WithUnmarshalers(json.JoinUnmarshalers(json.UnmarshalFunc(readDuration), json.UnmarshalFunc(codec.Flag))),
)

func readDuration(raw []byte, d *time.Duration) error {
	var text string
	notText := json.Unmarshal(raw, &text)
	parsed, err := time.ParseDuration(cmp.Or(text, "0"))
	if notText != nil || err != nil {
		return errors.New(`want a duration such as "250ms"`)
	}
	*d = parsed
	return nil
}

// plainSpeed is a Speed without its methods.
type plainSpeed Speed

// MarshalJSON writes the speed with its latency as a string.
func (s Speed) MarshalJSON() ([]byte, error) { return json.Marshal(plainSpeed(s), storedJSON) }

// UnmarshalJSON reads a speed, and refuses a field that it does not know.
func (s *Speed) UnmarshalJSON(data []byte) error {
	*s = Speed{}
	return module.DecodeStrictly(data, (*plainSpeed)(s), storedJSON)
}

// Validate returns an error if a field is negative or not a finite number.
func (s Speed) Validate() error {
	if s.Latency < 0 || s.BytesPerSecond < 0 || s.RequestsPerSecond < 0 || math.IsNaN(s.RequestsPerSecond) || math.IsInf(s.RequestsPerSecond, 0) {
		return errors.New("the latency, the bytes a second and the requests a second must be finite and not negative")
	}
	return nil
}

// SetSpeed changes the speed, for open connections and waiting requests too. It
// panics if [Speed.Validate] refuses it.
func (s *Server) SetSpeed(speed Speed) { must(s.current.Load().setSpeed(speed)) }

func (g *generation) setSpeed(speed Speed) error {
	if err := speed.Validate(); err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.Ctx.Err() != nil {
		speed = Speed{} // nothing may be left waiting after a reset
	}
	g.Link.Store(&throttle.Link{Latency: speed.Latency, BytesPerSecond: speed.BytesPerSecond})
	g.queue.SetRate(speed.RequestsPerSecond, speed.SideBySide)
	return nil
}

// SetDialect changes the dialect. It applies to every later reply and event,
// those of runs in progress included.
func (s *Server) SetDialect(d Dialect) { s.current.Load().Dialect.Store(new(module.Dialect(d))) }

package mockserver

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver/internal/book"
	"github.com/aichat/aichat/mockserver/internal/listener"
	"github.com/aichat/aichat/mockserver/internal/module"
	"github.com/aichat/aichat/profile"
)

// The tokens that every server knows.
const (
	ClientToken  = "client-token"  // an account in USD
	Client2Token = "client2-token" // an account in EUR, with more trades than a block has rows
	ManagerToken = "manager-token"
	// CustomerToken is a customer's, who has both accounts. Each request must name one in "login".
	CustomerToken = "customer-token"
)

// The accounts of [ClientToken] and [Client2Token].
const (
	ClientLogin  int64 = book.FirstLogin
	Client2Login int64 = book.FirstLogin + 1
)

var builtinTokens = map[string]*module.Identity{
	ClientToken:   {Owner: module.Owner{Login: ClientLogin}},
	Client2Token:  {Owner: module.Owner{Login: Client2Login}},
	CustomerToken: {Accounts: []int64{ClientLogin, Client2Login}},
	ManagerToken:  {Owner: module.Owner{Manager: "manager"}},
}

// Options configure a [Server]. The zero value is right for most tests.
type Options struct {
	// Seed chooses the trading data and the ids.
	Seed uint64
	// Now is the clock that stamps records. The default is [time.Now].
	Now func() time.Time
	// Pace is the pause before each delta of an answer.
	Pace    time.Duration
	Dialect Dialect
	Speed   Speed
	Limits  Limits

	// InMemory serves without sockets, as testing/synctest needs. Clients then
	// connect through [Server.Dial].
	InMemory bool
	// TCPAddr and HTTPAddr are where to listen. The default is a free port on
	// loopback. REST, the WebSocket and the control API share HTTPAddr.
	TCPAddr, HTTPAddr string
	// ControlToken, if set, must be the bearer token of every control request.
	// It is required if HTTPAddr is not on loopback.
	ControlToken string
	// AllowedOrigins are the web origins, such as "https://app.example", whose pages
	// may call REST, or "*" for any. Origins on loopback always may. No page may
	// call the control API.
	AllowedOrigins []string

	// Profile makes the mock speak as that server does: by its routes, with its
	// names, and refusing the SDK's where they differ. Scripts, faults, hooks and
	// the request log keep the SDK's names. Routes and AuthScheme override its own.
	Profile *profile.Profile
	// Routes moves commands, by name, to other REST routes.
	Routes map[string]aichat.Route
	// AuthScheme, such as "Bearer", must come before the token over REST.
	AuthScheme string
	Hooks      Hooks
}

// Hooks make a server that departs from the contract. They are called from many
// goroutines, with no lock held.
type Hooks struct {
	// Request may change a request's Command, Data, Login and Manager before it
	// is handled.
	Request func(*Request)
	// Reply may change the status and the data of a reply.
	Reply func(Request, *aichat.Reply)
	// Event is given an event's whole frame, and returns the frames to send in
	// its place. One run's events come in order, from one goroutine.
	Event func(frame json.RawMessage) []json.RawMessage
}

// Limits bound what a server takes and keeps. A field that is zero takes its
// default, which is the figure at the end of its comment.
type Limits struct {
	Slots        int // runs that are answered at once; 8
	QueuedRuns   int // runs that wait for a slot; 20,000
	MaxBlocks    int // in an answer; 3
	MaxBlockRows int // 50
	RequestBytes int // of a frame, a body or a query; 1 MiB
	// HistoryBytes is roughly how much memory conversations may take before the
	// oldest are removed. Notifications get as much again. The default is 256 MiB.
	HistoryBytes int
	// BacklogBytes is how much may wait for a connection that is slow to read.
	// Past it, its events are dropped and its requests wait; 16 MiB.
	BacklogBytes int
	LogEntries   int // requests in the log; 10,000
}

func (o Options) withDefaults() (Options, error) {
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.Pace < 0 {
		return o, errors.New("the pace is negative")
	}
	o.TCPAddr, o.HTTPAddr = cmp.Or(o.TCPAddr, "127.0.0.1:0"), cmp.Or(o.HTTPAddr, "127.0.0.1:0")
	if o.InMemory {
		// Loopback addresses, so that no client takes them to a proxy.
		o.TCPAddr, o.HTTPAddr = "127.0.0.1:1", "127.0.0.1:2"
	}
	if o.ControlToken == "" && !listener.IsLoopback(o.HTTPAddr) {
		return o, fmt.Errorf("%q: %w", o.HTTPAddr, ErrControlToken)
	}
	o.AllowedOrigins = slices.Clone(o.AllowedOrigins)
	for i, origin := range o.AllowedOrigins {
		var err error
		if o.AllowedOrigins[i], err = normalOrigin(origin); err != nil {
			return o, err
		}
	}
	l := &o.Limits
	for limit, standard := range map[*int]int{
		&l.Slots: 8, &l.QueuedRuns: 20_000, &l.MaxBlocks: 3, &l.MaxBlockRows: 50, &l.RequestBytes: 1 << 20,
		&l.HistoryBytes: 256 << 20, &l.BacklogBytes: 16 << 20, &l.LogEntries: 10_000,
	} {
		*limit = cmp.Or(*limit, standard)
		if *limit < 0 {
			return o, errors.New("a limit is negative")
		}
	}
	return o, o.Speed.Validate()
}

// A Dialect settles what the module's documentation leaves open. Each field
// switches on one departure from the mock's default behaviour.
type Dialect struct {
	// DeltaSequence numbers only the deltas, and not every event.
	DeltaSequence bool `json:"deltaSequence,omitzero"`
	// ZeroSequence numbers from 0, and not from 1.
	ZeroSequence bool `json:"zeroSequence,omitzero"`
	// PartialContent gives an unfinished run the text so far.
	PartialContent bool `json:"partialContent,omitzero"`
	// ArrayRows sends rows as arrays, under the names in "structure".
	ArrayRows bool `json:"arrayRows,omitzero"`
	// NumericFlags sends flags as 1 and 0.
	NumericFlags bool `json:"numericFlags,omitzero"`
	// SilentWebSocket acknowledges no token, and needs no account.switch.
	SilentWebSocket bool `json:"silentWebSocket,omitzero"`

	// DeltaConversationID leaves conversationId out of all events but deltas.
	DeltaConversationID bool `json:"deltaConversationId,omitzero"`
	// WrongSession401 refuses a client's use of a manager command with 401, and not 403.
	WrongSession401 bool `json:"wrongSession401,omitzero"`
	// FirstIdentityOnly sends a TCP connection the events of the first account or
	// manager whose token it carried, and not those of all.
	FirstIdentityOnly bool `json:"firstIdentityOnly,omitzero"`
	// NoTextPong leaves the WebSocket's text message "ping" unanswered.
	NoTextPong bool `json:"noTextPong,omitzero"`
}

var dialectNames = [...]string{
	"delta-sequence", "zero-sequence", "partial-content", "array-rows", "numeric-flags", "silent-websocket",
	"delta-conversation-id", "wrong-session-401", "first-identity-only", "no-text-pong",
}

func (d *Dialect) switches() [len(dialectNames)]*bool {
	return [...]*bool{
		&d.DeltaSequence, &d.ZeroSequence, &d.PartialContent, &d.ArrayRows, &d.NumericFlags, &d.SilentWebSocket,
		&d.DeltaConversationID, &d.WrongSession401, &d.FirstIdentityOnly, &d.NoTextPong,
	}
}

// Dialects returns the 64 combinations of the first six fields of [Dialect], the
// default first. A test can switch the other fields on in any of them.
func Dialects() []Dialect {
	all := make([]Dialect, 1<<6)
	for i := range all {
		for bit, on := range all[i].switches() {
			*on = i>>bit&1 == 1
		}
	}
	return all
}

// String returns "default", or what is switched on, as in "zero-sequence+array-rows".
func (d Dialect) String() string {
	var names []string
	for i, on := range d.switches() {
		if *on {
			names = append(names, dialectNames[i])
		}
	}
	return cmp.Or(strings.Join(names, "+"), "default")
}

// A Transport is a way to reach the server.
type Transport string

// The transports.
const (
	TCP       Transport = "tcp"
	REST      Transport = "rest"
	WebSocket Transport = "ws"
)

func (t Transport) validate() error {
	if t != "" && t != TCP && t != REST && t != WebSocket {
		return fmt.Errorf(`"transport" is %.40q, not tcp, rest or ws`, t)
	}
	return nil
}

// ErrOrigin is the error from [New] for a malformed entry of [Options.AllowedOrigins].
var ErrOrigin = errors.New("want an origin such as https://app.example:8443, or *")

// normalOrigin returns an origin as a browser sends it. "*" stands for any.
func normalOrigin(origin string) (string, error) {
	if origin == "*" {
		return origin, nil
	}
	u, err := url.Parse(strings.TrimSuffix(strings.ToLower(origin), "/"))
	if err != nil || u.Host == "" || strings.Contains(u.Host, "*") || u.String() != u.Scheme+"://"+u.Host {
		return "", fmt.Errorf("%q: %w", origin, ErrOrigin)
	}
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return strings.TrimSuffix(u.String(), defaultPort), nil
}

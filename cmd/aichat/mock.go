package main

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"time"

	"github.com/aichat/aichat/mockserver"
)

const controlTokenVariable = "AICHAT_CONTROL_TOKEN"

type mockCmd struct {
	TCP  string        `default:"127.0.0.1:0" placeholder:"ADDR" help:"Where to serve TCP. The default is a free port on loopback; with no host, as in :7000, it is loopback too."`
	HTTP string        `default:"127.0.0.1:0" placeholder:"ADDR" help:"Where to serve REST, the WebSocket and the control API. Off loopback, set AICHAT_CONTROL_TOKEN."`
	Pace time.Duration `default:"50ms" help:"The pause before each fragment of an answer; 0 for tests."`
	Seed uint64        `default:"0" help:"Chooses the trading data and the ids."`

	AllowOrigin []string `placeholder:"ORIGIN" help:"A web origin, besides those on loopback, whose pages may call REST; * for any. May be repeated."`

	profileFlag

	Slots        int `default:"8" help:"How many runs are answered at once."`
	MaxBlocks    int `default:"3" help:"The most blocks in an answer."`
	MaxBlockRows int `default:"50" help:"The most rows in a block."`

	Speed struct {
		Latency           time.Duration `help:"How long data takes in each direction."`
		BytesPerSecond    int           `placeholder:"N" help:"The bandwidth of each connection."`
		RequestsPerSecond float64       `placeholder:"N" help:"How many commands are served in a second. The others wait."`
		SideBySide        bool          `help:"Serve the waiting commands side by side, and not in order."`
	} `embed:"" group:"Speed"`

	Dialect struct {
		DeltaSequence   bool `help:"Number only the deltas."`
		ZeroSequence    bool `help:"Number from 0."`
		PartialContent  bool `help:"Give an unfinished run the text so far."`
		ArrayRows       bool `help:"Send rows as arrays, under the names in \"structure\"."`
		NumericFlags    bool `help:"Send flags as 1 and 0."`
		SilentWebSocket bool `name:"silent-websocket" help:"Acknowledge no token, and need no account.switch."`

		DeltaConversationID bool `name:"delta-conversation-id" help:"Put conversationId only in deltas."`
		WrongSession401     bool `name:"wrong-session-401" help:"Refuse a client's use of a manager command with 401."`
		FirstIdentityOnly   bool `help:"Send a TCP connection only the events of the first identity that used it."`
		NoTextPong          bool `help:"Leave the WebSocket's text message \"ping\" unanswered."`
	} `embed:"" group:"Dialect"`
}

// Run serves until a signal ends ctx.
func (c *mockCmd) Run(ctx context.Context, e *env) error {
	options, err := c.options(e)
	if err != nil {
		return err
	}
	server, err := mockserver.New(options)
	if errors.Is(err, mockserver.ErrControlToken) {
		return usagef("--http: %q is not on loopback, so the control API needs a token in %s", c.HTTP, controlTokenVariable)
	}
	if errors.Is(err, mockserver.ErrOrigin) {
		return usagef("--allow-origin: %v", errors.Unwrap(err))
	}
	if err != nil {
		return err
	}
	defer server.Close()

	err = json.NewEncoder(e.stdout).Encode(struct {
		TCP     string `json:"tcp"`
		REST    string `json:"rest"`
		WS      string `json:"ws"`
		Control string `json:"control"`
	}{server.TCPURL, server.RESTURL, server.WSURL, server.ControlURL})
	if err != nil {
		return err
	}
	e.statusf("the mock takes the tokens %s, %s and %s; Ctrl-C stops it", mockserver.ClientToken, mockserver.Client2Token, mockserver.ManagerToken)
	<-ctx.Done()
	return nil
}

func (c *mockCmd) options(e *env) (o mockserver.Options, err error) {
	switch {
	case c.Pace < 0:
		return o, usagef("--pace must not be negative")
	case mockserver.Speed(c.Speed).Validate() != nil:
		return o, usagef("--latency, --bytes-per-second and --requests-per-second must be finite and not negative")
	case min(c.Slots, c.MaxBlocks, c.MaxBlockRows) < 1:
		return o, usagef("--slots, --max-blocks and --max-block-rows must be at least 1")
	}
	o = mockserver.Options{
		Seed: c.Seed, Pace: c.Pace, Speed: mockserver.Speed(c.Speed), Dialect: mockserver.Dialect(c.Dialect), ControlToken: e.getenv(controlTokenVariable),
		AllowedOrigins: c.AllowOrigin,
		Limits:         mockserver.Limits{Slots: c.Slots, MaxBlocks: c.MaxBlocks, MaxBlockRows: c.MaxBlockRows},
	}
	if o.Profile, err = c.loadProfile(e); err != nil {
		return o, err
	}
	if o.TCPAddr, err = listenAddress("--tcp", c.TCP); err != nil {
		return o, err
	}
	o.HTTPAddr, err = listenAddress("--http", c.HTTP)
	return o, err
}

// listenAddress takes no host for loopback, so that serving others is a choice.
func listenAddress(flag, addr string) (string, error) {
	host, port, err := net.SplitHostPort(addr)
	if err == nil {
		_, err = net.LookupPort("tcp", port)
	}
	if err != nil {
		return "", usagef("%s: %q is not an address such as 127.0.0.1:7000", flag, addr)
	}
	if host == "" {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, port), nil
}

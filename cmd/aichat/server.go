package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/profile"
)

// demoPace makes the built-in mock take about a second over an answer.
const demoPace = 50 * time.Millisecond

// serverFlags say which server to talk to. A command embeds them.
type serverFlags struct {
	URL        string `name:"url" group:"Server" placeholder:"URL" help:"tls://, tcp://, https:// or http://. Default: AICHAT_URL."`
	EventsURL  string `name:"events-url" group:"Server" placeholder:"URL" help:"The WebSocket, for typing over REST. Default: AICHAT_EVENTS_URL."`
	TokenFile  string `group:"Server" placeholder:"FILE" help:"A file with the token. Default: the token in AICHAT_TOKEN. The command serve takes neither."`
	Routes     string `group:"Server" placeholder:"FILE" help:"JSON that overrides REST routes, as in {\"AIChatGetRun\":\"GET ai/runs/{runId}\"}."`
	AuthScheme string `group:"Server" placeholder:"WORD" help:"What goes before the token over REST, such as Bearer."`
	Login      int64  `group:"Server" placeholder:"N" help:"The account to act for. A customer's token needs it."`
	profileFlag
	tlsFlags
}

// sessionFlags are the flags of the commands that open one client.
type sessionFlags struct {
	serverFlags
	Timeout time.Duration `group:"Server" default:"30s" help:"How long to wait for the reply to a command. An answer may take longer."`
}

// profileFlag is on every command that reads or writes the module's JSON.
type profileFlag struct {
	Profile string `group:"Server" placeholder:"FILE" help:"How the server differs from the contract, as conform --learn writes it. Default: AICHAT_PROFILE."`

	ignoreProfile bool // the file is yet to be written
}

func (f profileFlag) profilePath(e *env) string { return cmp.Or(f.Profile, e.getenv("AICHAT_PROFILE")) }

// loadProfile returns nil if no profile is set.
func (f profileFlag) loadProfile(e *env) (*profile.Profile, error) {
	if f.profilePath(e) == "" || f.ignoreProfile {
		return nil, nil
	}
	return profile.Load(f.profilePath(e))
}

// A server is what the flags and the environment name. Its url is empty if they name none.
type server struct {
	url, token      string
	connect.Options // its Token is set only for a command that opens one client
}

// resolve returns the server with its token.
func (f serverFlags) resolve(e *env) (server, error) {
	s, err := f.resolveServer(e)
	if err != nil || s.url == "" {
		return s, err
	}
	s.token = strings.TrimSpace(e.getenv("AICHAT_TOKEN"))
	if f.TokenFile != "" {
		text, err := readText(f.TokenFile)
		if err != nil {
			return s, fmt.Errorf("--token-file: %w", err)
		}
		s.token = strings.TrimSpace(string(text))
		if s.token == "" {
			return s, fmt.Errorf("--token-file: %s is empty", f.TokenFile)
		}
	}
	if s.token == "" {
		return s, usagef("a server needs a token: set AICHAT_TOKEN or --token-file")
	}
	return s, nil
}

// resolveServer returns the server without a token.
func (f serverFlags) resolveServer(e *env) (s server, err error) {
	s.url = strings.TrimSpace(cmp.Or(f.URL, e.getenv("AICHAT_URL")))
	s.Options = connect.Options{EventsURL: cmp.Or(f.EventsURL, e.getenv("AICHAT_EVENTS_URL")), AuthScheme: f.AuthScheme, Login: f.Login}
	if s.url == "" {
		// The user meant a real server, and might take the mock's figures for its own.
		if strings.TrimSpace(e.getenv("AICHAT_TOKEN")) != "" || s.EventsURL != "" || f != (serverFlags{}) {
			return s, usagef("a token or a server option needs a server: set --url or AICHAT_URL")
		}
		return s, nil
	}
	if err := connect.Check(s.url); err != nil {
		return s, usageError{err}
	}
	if !strings.HasPrefix(strings.ToLower(s.url), "http") && f.EventsURL+f.Routes+f.AuthScheme != "" {
		e.statusf("--events-url, --routes and --auth-scheme are for REST, and have no effect over TCP")
	}
	if s.TLS, err = f.tlsConfig(s.url); err != nil {
		return s, err
	}
	if f.Routes != "" {
		if s.Routes, err = readRoutes(e, f.Routes); err != nil {
			return s, fmt.Errorf("--routes: %w", err)
		}
	}
	s.Profile, err = f.loadProfile(e)
	return s, err
}

func readText(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if data, err = decodeText(data); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}

// readRoutes takes each route as "GET path" or as {"method":…,"path":…}.
func readRoutes(e *env, path string) (map[string]aichat.Route, error) {
	data, err := readText(path)
	if err != nil {
		return nil, err
	}
	var written map[string]jsontext.Value
	if err := json.Unmarshal(data, &written); err != nil {
		return nil, fmt.Errorf("%s: %w", path, cmp.Or(syntaxError(data, err), errNotRoutes))
	}
	routes := make(map[string]aichat.Route, len(written))
	for command, value := range written {
		var route aichat.Route
		var line string
		if json.Unmarshal(value, &line) == nil && len(strings.Fields(line)) == 2 {
			route = aichat.Route{Method: strings.Fields(line)[0], Path: strings.Fields(line)[1]}
		} else if json.Unmarshal(value, &route, json.RejectUnknownMembers(true)) != nil {
			return nil, fmt.Errorf("%s: %s: %w", path, command, errNotRoutes)
		}
		if _, known := aichat.LookupCommand(command); !known {
			e.statusf("%s: %s is not one of the module's commands; only aichat call can use its route", path, command)
		}
		routes[command] = route
	}
	return routes, nil
}

// A session is a client of the server that the flags name, or of the built-in mock.
type session struct {
	*aichat.Client
	mock *mockserver.Server // nil for a real server
}

// open connects to the server. If none is set, it starts the built-in mock and signs in with mockToken.
func (f sessionFlags) open(ctx context.Context, e *env, mockToken string) (*session, error) {
	if f.Timeout <= 0 {
		return nil, usagef("--timeout must be above 0")
	}
	s, err := f.resolve(e)
	if err != nil {
		return nil, err
	}
	var mock *mockserver.Server
	if s.url == "" {
		if mock, err = mockserver.New(mockserver.Options{Pace: demoPace}); err != nil {
			return nil, err
		}
		s.url, s.token = mock.TCPURL, mockToken
		e.statusf("no server is set, so this is the built-in mock at %s; its figures are made up", mock.TCPURL)
	}
	s.Token = aichat.StaticToken(s.token)
	s.OnState = func(state aichat.ConnState) {
		if state.Err != nil {
			e.statusf("%v", state.Err)
		}
	}
	transport, err := connect.Dial(ctx, s.url, s.Options)
	if err != nil {
		if mock != nil {
			mock.Close()
		}
		return nil, err
	}
	return &session{aichat.New(transport, aichat.Options{Timeout: f.Timeout}), mock}, nil
}

func (s *session) close() {
	s.Close()
	if s.mock != nil {
		s.mock.Close()
	}
}

package conformance_test

import (
	"bytes"
	"context"
	"encoding/json"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/mockserver/conformance"
)

// A fixture is a mock in memory and a configuration for it. By default that is
// TCP, with both tokens and leave to write.
type fixture struct {
	options   mockserver.Options
	config    conformance.Config
	transport string
	seeds     []func(*mockserver.Server)
	wrap      func(net.Conn) net.Conn
	server    *mockserver.Server
}

// An option changes a fixture before it starts.
type option func(*fixture)

var transports = []string{"tcp", "rest", "rest+ws"}

func over(transport string) option { return func(r *fixture) { r.transport = transport } }
func seed(f func(*mockserver.Server)) option {
	return func(r *fixture) { r.seeds = append(r.seeds, f) }
}

func readOnly(r *fixture) { r.config.Write = false }

// deltaSequence lets other events be added, dropped or moved without leaving a hole.
func deltaSequence(r *fixture) { r.options.Dialect.DeltaSequence = true }

func combine(options ...option) option {
	return func(r *fixture) {
		for _, t := range options {
			t(r)
		}
	}
}

func fault(f mockserver.Fault) option { return seed(func(s *mockserver.Server) { s.AddFault(f) }) }

func script(script mockserver.Script) option {
	return seed(func(s *mockserver.Server) { s.AddScript(script) })
}

// start must be called in a bubble.
func start(t *testing.T, options ...option) *fixture {
	t.Helper()
	r := &fixture{
		transport: "tcp",
		options:   mockserver.Options{InMemory: true, Pace: 20 * time.Millisecond, Now: presentDayClock},
		config: conformance.Config{
			Token: aichat.StaticToken(mockserver.ClientToken), ManagerToken: aichat.StaticToken(mockserver.ManagerToken), Write: true,
		},
	}
	combine(options...)(r)
	r.server = mockserver.Start(t, r.options)
	r.server.FillQueue(3)
	for _, seed := range r.seeds {
		seed(r.server)
	}
	r.config.URL = r.server.RESTURL
	switch r.transport {
	case "tcp":
		r.config.URL = r.server.TCPURL
	case "rest+ws":
		r.config.EventsURL = r.server.WSURL
	}
	r.config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := r.server.Dial(ctx, network, address)
		if err == nil && r.wrap != nil {
			conn = r.wrap(conn)
		}
		return conn, err
	}
	return r
}

// presentDayClock moves a bubble's clock out of the year 2000.
func presentDayClock() time.Time { return time.Now().AddDate(26, 0, 0) }

func (r *fixture) run(t *testing.T) *conformance.Report {
	t.Helper()
	report, err := conformance.Run(t.Context(), r.config)
	require.NoError(t, err)
	return report
}

// check runs the suite against a fixture of its own.
func check(t *testing.T, options ...option) (report *conformance.Report) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { report = start(t, options...).run(t) })
	return report
}

func names(results []conformance.Result) (names []string) {
	for _, r := range results {
		names = append(names, r.Name)
	}
	return names
}

func result(t *testing.T, report *conformance.Report, name string) conformance.Result {
	t.Helper()
	i := slices.IndexFunc(report.Results, func(r conformance.Result) bool { return r.Name == name })
	require.NotEqual(t, -1, i, "there is no check %s", name)
	return report.Results[i]
}

// An object is any JSON object, for an option to change.
type object = map[string]any

func edit(data []byte, change func(object)) []byte {
	var o object
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	if d.Decode(&o) != nil {
		return data
	}
	change(o)
	data, _ = json.Marshal(o)
	return data
}

func objects(list any) (all []object) {
	elements, _ := list.([]any)
	for _, e := range elements {
		all = append(all, e.(object))
	}
	return all
}

func set(key string, value any) func(object) { return func(o object) { o[key] = value } }
func drop(key string) func(object)           { return func(o object) { delete(o, key) } }

func rename(from, to string) func(object) {
	return func(o object) {
		if v, ok := o[from]; ok {
			o[to] = v
			delete(o, from)
		}
	}
}

// when changes only an object whose key has a value.
func when(key string, value any, change func(object)) func(object) {
	return func(o object) {
		if o[key] == value {
			change(o)
		}
	}
}

// in changes the object under a key, or each in the array there.
func in(key string, change func(object)) func(object) {
	return func(o object) {
		if inner, ok := o[key].(object); ok {
			change(inner)
		}
		for _, element := range objects(o[key]) {
			change(element)
		}
	}
}

// onReply takes an empty command for any.
func onReply(command string, change func(mockserver.Request, *aichat.Reply)) option {
	return func(r *fixture) {
		before := r.options.Hooks.Reply
		r.options.Hooks.Reply = func(req mockserver.Request, reply *aichat.Reply) {
			if before != nil {
				before(req, reply)
			}
			if command == "" || command == req.Command {
				change(req, reply)
			}
		}
	}
}

func replies(command string, change func(object)) option {
	return onReply(command, func(_ mockserver.Request, reply *aichat.Reply) {
		if reply.Status == 200 {
			reply.Data = edit(reply.Data, change)
		}
	})
}

// refusals gives another status and code to the replies of a status.
func refusals(command string, from, to int, code string) option {
	return onReply(command, func(_ mockserver.Request, reply *aichat.Reply) {
		if reply.Status == from {
			reply.Status, reply.Data = to, []byte(`{"error":"`+code+`"}`)
		}
	})
}

func onRequest(change func(*mockserver.Request)) option {
	return func(r *fixture) { r.options.Hooks.Request = change }
}

func requests(command string, change func(object)) option {
	return onRequest(func(req *mockserver.Request) {
		if command == "" || command == req.Command {
			req.Data = edit(req.Data, change)
		}
	})
}

type frames = []json.RawMessage

// onEvent takes an empty type for any, and otherwise what follows "ai.run.".
func onEvent(kind string, change func(json.RawMessage) frames) option {
	return func(r *fixture) {
		r.options.Hooks.Event = func(frame json.RawMessage) frames {
			if !bytes.Contains(frame, []byte(`"type":"ai.run.`+kind)) {
				return frames{frame}
			}
			return change(frame)
		}
	}
}

func events(kind string, change func(object)) option {
	return onEvent(kind, func(frame json.RawMessage) frames { return frames{edit(frame, change)} })
}

func noEvents(kind string) option { return onEvent(kind, func(json.RawMessage) frames { return nil }) }

// blockLists changes an answer's blocks alike in the run, the message and the event.
func blockLists(change func([]object) []object) option {
	holder := func(o object) {
		if list := objects(o["blocks"]); len(list) > 0 {
			o["blocks"] = change(list)
		}
	}
	return combine(
		replies("AIChatGetRun", holder), replies("AIChatGetConversation", in("messages", in("metadata", holder))), events("blocks", in("data", holder)),
	)
}

// blocksOf changes the blocks of a type.
func blocksOf(kind string, change func(object)) option {
	return blockLists(func(list []object) []object {
		for _, b := range list {
			when("type", kind, change)(b)
		}
		return list
	})
}

// A tampered connection has bytes changed on their way.
type tampered struct {
	net.Conn
	read, write func([]byte) []byte
	held        []byte
}

func (c *tampered) Read(p []byte) (int, error) {
	for c.read != nil && len(c.held) == 0 {
		buf := make([]byte, 64<<10)
		n, err := c.Conn.Read(buf)
		c.held = c.read(buf[:n])
		if err != nil {
			return 0, err
		}
	}
	if c.read == nil {
		return c.Conn.Read(p)
	}
	n := copy(p, c.held)
	c.held = c.held[n:]
	return n, nil
}

func (c *tampered) Write(p []byte) (int, error) {
	data := p
	if c.write != nil {
		data = c.write(p)
	}
	_, err := c.Conn.Write(data)
	return len(p), err
}

func replace(from, to string) func([]byte) []byte {
	return func(data []byte) []byte { return bytes.ReplaceAll(data, []byte(from), []byte(to)) }
}

func received(change func([]byte) []byte) option {
	return func(r *fixture) { r.wrap = func(c net.Conn) net.Conn { return &tampered{Conn: c, read: change} } }
}

func sent(change func([]byte) []byte) option {
	return func(r *fixture) { r.wrap = func(c net.Conn) net.Conn { return &tampered{Conn: c, write: change} } }
}

// eventsOnlyAfterAsking hides events from a connection that has only pinged.
func eventsOnlyAfterAsking(r *fixture) {
	r.wrap = func(conn net.Conn) net.Conn {
		var asked atomic.Bool
		return &tampered{
			Conn: conn,
			write: func(data []byte) []byte {
				asked.CompareAndSwap(false, !bytes.Contains(data, []byte("AIPing")))
				return data
			},
			read: func(data []byte) []byte {
				if asked.Load() {
					return data
				}
				return replace(`"type":"ai.`, `"type":"xx.`)(data)
			},
		}
	}
}

// noEventsOnSharedConnections hides events once a connection has carried both tokens.
func noEventsOnSharedConnections(r *fixture) {
	r.wrap = func(conn net.Conn) net.Conn {
		var client, manager atomic.Bool
		return &tampered{
			Conn: conn,
			write: func(data []byte) []byte {
				client.CompareAndSwap(false, bytes.Contains(data, []byte(mockserver.ClientToken)))
				manager.CompareAndSwap(false, bytes.Contains(data, []byte(mockserver.ManagerToken)))
				return data
			},
			read: func(data []byte) []byte {
				if client.Load() && manager.Load() {
					return replace(`"type":"ai.`, `"type":"xx.`)(data)
				}
				return data
			},
		}
	}
}

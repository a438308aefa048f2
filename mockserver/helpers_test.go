package mockserver_test

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/rest"
	"github.com/aichat/aichat/tcp"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	client  = mockserver.ClientToken
	client2 = mockserver.Client2Token
	manager = mockserver.ManagerToken
)

var transports = []mockserver.Transport{mockserver.TCP, mockserver.REST, mockserver.WebSocket}

func fixedClock() time.Time { return time.Unix(1789080000, 0) }

// ok unwraps a result that the test cannot go on without.
func ok[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// bubble runs a test against a server in memory, on synctest's clock.
func bubble(t *testing.T, options mockserver.Options, test func(*testing.T, *mockserver.Server)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		options.InMemory = true
		test(t, mockserver.Start(t, options))
	})
}

// onEachTransport runs a test in a bubble for TCP, REST, and REST with a WebSocket.
func onEachTransport(t *testing.T, test func(*testing.T, *mockserver.Server, mockserver.Transport)) {
	for _, transport := range transports {
		t.Run(string(transport), func(t *testing.T) {
			bubble(t, mockserver.Options{}, func(t *testing.T, s *mockserver.Server) { test(t, s, transport) })
		})
	}
}

func connect(tb testing.TB, s *mockserver.Server, transport mockserver.Transport, token string) *aichat.Client {
	c := connectUntilClosed(tb, s, transport, token)
	tb.Cleanup(func() { c.Close() })
	return c
}

func connectUntilClosed(tb testing.TB, s *mockserver.Server, transport mockserver.Transport, token string) *aichat.Client {
	var conn aichat.Transport
	options := rest.Options{Token: aichat.StaticToken(token), Dial: s.Dial}
	switch transport {
	case mockserver.TCP:
		conn = ok(tcp.Dial(tb.Context(), s.TCPURL, tcp.Options{Token: options.Token, Dial: s.Dial}))
	case mockserver.WebSocket:
		options.EventsURL = s.WSURL
		fallthrough
	default:
		conn = ok(rest.New(s.RESTURL, options))
	}
	return aichat.New(conn, aichat.Options{})
}

func newConversation(ctx context.Context, c *aichat.Client) string {
	return ok(c.Chat.CreateConversation(ctx, aichat.CreateConversationParams{})).ID
}

func askIn(ctx context.Context, c *aichat.Client, conversationID, question string) (*aichat.Run, error) {
	stream, err := c.Chat.Ask(ctx, aichat.SendMessageParams{ConversationID: conversationID, Content: question})
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	return stream.Result(ctx)
}

func ask(ctx context.Context, c *aichat.Client, question string) *aichat.Run {
	return ok(askIn(ctx, c, newConversation(ctx, c), question))
}

// A peer is a connection that the test reads as text, with none of the SDK's types.
type peer struct {
	t      *testing.T
	conn   net.Conn
	socket *websocket.Conn
	token  string
	frames chan string // closed with the connection
}

func dialTCP(t *testing.T, s *mockserver.Server, token string) *peer {
	p := &peer{t: t, conn: ok(s.Dial(t.Context(), "tcp", strings.TrimPrefix(s.TCPURL, "tcp://"))), token: token}
	r := bufio.NewReader(p.conn)
	return p.start(func() (string, error) {
		line, err := r.ReadString('\n')
		if err == nil && !strings.HasSuffix(line, "\r\n") {
			t.Errorf("a frame ends in a bare newline: %q", line)
		}
		return strings.TrimSuffix(line, "\r\n"), err
	})
}

func upgrade(t *testing.T, s *mockserver.Server) (*websocket.Conn, int) {
	socket, response, _ := (&websocket.Dialer{NetDialContext: s.Dial}).DialContext(t.Context(), s.WSURL, nil)
	require.NotNil(t, response)
	response.Body.Close()
	return socket, response.StatusCode
}

func dialWebSocket(t *testing.T, s *mockserver.Server, messages ...string) *peer {
	socket, _ := upgrade(t, s)
	p := &peer{t: t, conn: socket.NetConn(), socket: socket}
	p.start(func() (string, error) {
		_, message, err := socket.ReadMessage()
		return string(message), err
	})
	for _, message := range messages {
		p.write(message)
	}
	return p
}

// listen returns a peer that hears a token's events. It needs a bubble.
func listen(t *testing.T, s *mockserver.Server, transport mockserver.Transport, token string) (p *peer) {
	if transport == mockserver.TCP {
		p = dialTCP(t, s, token)
		p.send("AIPing", `{}`)
	} else {
		p = dialWebSocket(t, s, `{"authorization":"`+token+`"}`, `{"event":"account.switch"}`)
	}
	p.drain()
	return p
}

func (p *peer) start(read func() (string, error)) *peer {
	p.frames = make(chan string, 4096)
	p.t.Cleanup(func() { p.conn.Close() })
	go func() {
		defer close(p.frames)
		for frame, err := read(); err == nil; frame, err = read() {
			p.frames <- frame
		}
	}()
	return p
}

func (p *peer) write(text string) {
	if p.socket != nil {
		require.NoError(p.t, p.socket.WriteMessage(websocket.TextMessage, []byte(text)))
		return
	}
	ok(io.WriteString(p.conn, text+"\r\n"))
}

func (p *peer) send(command, data string) {
	p.write(fmt.Sprintf(`{"command":%q,"extID":"8f2a1c","__token":%q,"data":%s}`, command, p.token, data))
}

func (p *peer) call(command, data string) string {
	p.send(command, data)
	return <-p.frames
}

func (p *peer) create() string {
	return at[string](p.call("AIChatCreateConversation", `{}`), "data", "conversationId")
}

func question(conversationID, content string) string {
	return fmt.Sprintf(`{"conversationId":%q,"content":%q,"requestId":%q}`, conversationID, content, rand.Text())
}

// closed ends what drain returns if the server has closed the connection.
const closed = "closed"

// drain returns all that arrives before the bubble is idle.
func (p *peer) drain() (frames []string) {
	synctest.Wait()
	for {
		select {
		case frame, open := <-p.frames:
			if !open {
				return append(frames, closed)
			}
			frames = append(frames, frame)
		default:
			return frames
		}
	}
}

// summary drains, and gives one word for each frame: a delta's text, another event's type, a reply's status.
func (p *peer) summary() string {
	var words []string
	for _, frame := range p.drain() {
		switch {
		case frame == closed:
			words = append(words, closed)
		case frame[0] == '[':
			words = append(words, "quote")
		case at[int](frame, "status") != 0:
			words = append(words, fmt.Sprint(at[int](frame, "status")))
		case at[string](frame, "type") == "ai.run.delta":
			words = append(words, at[string](frame, "data", "delta"))
		default:
			words = append(words, strings.TrimPrefix(at[string](frame, "type"), "ai.run."))
		}
	}
	return strings.Join(words, " ")
}

// at returns a member of nested JSON objects, or zero if it is absent.
func at[T any](data string, path ...string) (value T) {
	raw := json.RawMessage(data)
	for _, name := range path {
		var members map[string]json.RawMessage
		if json.Unmarshal(raw, &members) != nil || members[name] == nil {
			return value
		}
		raw = members[name]
	}
	err := json.Unmarshal(raw, &value)
	return ok(value, err)
}

type response struct {
	status int
	body   string
	header http.Header
}

// fetch makes an HTTP request. Headers are names and values in turn.
func fetch(ctx context.Context, s *mockserver.Server, method, url, body string, headers ...string) (response, error) {
	request := ok(http.NewRequestWithContext(ctx, method, url, strings.NewReader(body)))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	reply, err := (&http.Transport{DialContext: s.Dial, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return response{}, err
	}
	defer reply.Body.Close()
	data, err := io.ReadAll(reply.Body)
	return response{reply.StatusCode, string(data), reply.Header}, err
}

// restCall takes a line such as "GET ai/ping".
func restCall(t *testing.T, s *mockserver.Server, token, line, body string) response {
	method, path, _ := strings.Cut(line, " ")
	return ok(fetch(t.Context(), s, method, s.RESTURL+"/"+path, body, "Authorization", token))
}

package tcp_test

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/wiretest"
	"github.com/aichat/aichat/tcp"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type request = wiretest.Request

func connect(t *testing.T, server *wiretest.Server, options tcp.Options) (*aichat.Client, *tcp.Conn) {
	t.Helper()
	options.Dial = server.Dial
	if options.Token == nil {
		options.Token = aichat.StaticToken("token")
	}
	conn, err := tcp.Dial(t.Context(), server.URL, options)
	require.NoError(t, err)
	client := aichat.New(conn, aichat.Options{})
	t.Cleanup(func() { client.Close() })
	return client, conn
}

func inBubble(t *testing.T, handle func(request), test func(*testing.T, *wiretest.Server, *aichat.Client)) {
	synctest.Test(t, func(t *testing.T) {
		server := wiretest.InMemory(t, handle)
		client, _ := connect(t, server, tcp.Options{})
		test(t, server, client)
	})
}

var echo = wiretest.AnsweringPings(func(r request) { r.Reply(200, string(r.Data)) })

func call(ctx context.Context, client *aichat.Client, command string) error {
	_, err := client.Raw(ctx, command, json.RawMessage(`{"requestId":"key"}`))
	return err
}

// One command of each retry class.
const safe, keyed, once = "AIChatGetRun", "AIChatSendMessage", "AIChatCreateConversation"

func TestDialNamesTheCause(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	for url, cause := range map[string]string{
		"localhost:1": "no scheme", "https://localhost": "want tls or tcp", "tcp://localhost": "no port", "tcp://:1": "no host",
		"tcp://user:secret@localhost:1": "password", "tcp://secret@localhost:x": "malformed",
		"tcp://" + listener.Addr().String(): "no connection to 127.0.0.1",
	} {
		_, err := tcp.Dial(t.Context(), url, tcp.Options{})
		require.ErrorContains(t, err, cause)
		assert.NotContains(t, err.Error(), "secret")
	}
	_, err = tcp.Dial(t.Context(), "tcp://localhost:1", tcp.Options{TLS: &tls.Config{}})
	require.ErrorContains(t, err, "needs a tls:// URL")
}

func TestRepliesFindTheirCallsInAnyOrder(t *testing.T) {
	const callers = 64
	var held []string
	server := wiretest.Start(t, wiretest.AnsweringPings(func(r request) {
		held = append([]string{r.Answer(200, string(r.Data))}, held...)
		if len(held) == callers {
			r.Conn.Send(held...)
			held = nil
		}
	}))
	client, _ := connect(t, server, tcp.Options{MaxFrameSize: math.MaxInt})
	var wg sync.WaitGroup
	for i := range callers {
		wg.Go(func() {
			for round := range 5 {
				data := fmt.Sprintf(`{"n":%d,"pad":%q}`, i, strings.Repeat("x", round*20_000))
				reply, err := client.Raw(t.Context(), "AIEcho", json.RawMessage(data))
				assert.Equal(t, data, string(reply), "%v", err)
			}
		})
	}
	wg.Wait()
	assert.Equal(t, "token", server.Requests("AIPing")[0].Token, "a new connection says whose it is")
}

func TestDataCannotEndAFrame(t *testing.T) {
	client, _ := connect(t, wiretest.Start(t, echo), tcp.Options{})
	reply, err := client.Raw(t.Context(), "AI\r\nEcho", json.RawMessage("{\r\n\"a\": \"\\r\\n\"\r\n}"))
	require.NoError(t, err)
	assert.JSONEq(t, `{"a":"\r\n"}`, string(reply))
}

// An earlyConn does not return from a write until it has read something more.
type earlyConn struct {
	net.Conn
	read chan struct{}
}

func (c earlyConn) Read(p []byte) (int, error) {
	c.read <- struct{}{}
	return c.Conn.Read(p)
}

func (c earlyConn) Write(p []byte) (int, error) {
	synctest.Wait()
	for len(c.read) > 0 {
		<-c.read
	}
	defer func() { <-c.read }()
	return c.Conn.Write(p)
}

func TestAReplyMayComeBeforeTheWriteReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := wiretest.InMemory(t, echo)
		conn, err := tcp.Dial(t.Context(), server.URL, tcp.Options{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := server.Dial(ctx, network, address)
			return earlyConn{conn, make(chan struct{}, 100)}, err
		}})
		require.NoError(t, err)
		client := aichat.New(conn, aichat.Options{})
		defer client.Close()
		require.NoError(t, call(t.Context(), client, once))
	})
}

func TestALateReplyIsDiscarded(t *testing.T) {
	var late string
	inBubble(t, wiretest.AnsweringPings(func(r request) {
		if r.N == 1 {
			late = r.Answer(200, `"late"`)
		} else {
			r.Conn.Send(late, r.Answer(200, `"mine"`), r.Answer(200, `"twice"`))
		}
	}), func(t *testing.T, _ *wiretest.Server, client *aichat.Client) {
		began := time.Now()
		err := call(context.Background(), client, once)
		require.ErrorIs(t, err, aichat.ErrOutcomeUnknown)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorContains(t, err, "timed out after 30s")
		assert.Equal(t, 30*time.Second, time.Since(began))

		reply, err := client.Raw(t.Context(), once, nil)
		require.NoError(t, err)
		assert.Equal(t, `"mine"`, string(reply))
	})
}

func TestResendingGoesByClass(t *testing.T) {
	for name, fault := range map[string]func(request){
		"cut":     func(r request) { r.Conn.Close() },
		"lost":    func(request) {},
		"504":     func(r request) { r.Reply(504, `{"error":"SYNC_TIMEOUT"}`) },
		"429":     func(r request) { r.Reply(429, `{"error":"RET_TOO_FREQUENT"}`) },
		"refused": func(r request) { r.Reply(401, `{"error":"PERMISSION_DENIED"}`) },
	} {
		inBubble(t, wiretest.AnsweringPings(func(r request) {
			if r.N == 1 {
				fault(r)
			} else {
				r.Reply(200, `{}`)
			}
		}), func(t *testing.T, server *wiretest.Server, client *aichat.Client) {
			for _, command := range []string{safe, keyed, once, "AINew"} {
				err := call(t.Context(), client, command)
				sent := server.Requests(command)
				if name != "refused" && (command == safe || command == keyed) {
					require.NoError(t, err, name)
					require.Len(t, sent, 2, name)
					assert.Equal(t, sent[0].Data, sent[1].Data)
					assert.NotEqual(t, sent[0].ExtID, sent[1].ExtID)
					continue
				}
				require.Error(t, err, name)
				assert.Len(t, sent, 1, name)
				assert.Equal(t, name != "429" && name != "refused", errors.Is(err, aichat.ErrOutcomeUnknown), "%s: %v", name, err)
			}
		})
	}
}

func TestAQuestionWithoutItsKeyIsSentOnce(t *testing.T) {
	inBubble(t, func(r request) { r.Reply(504, `{}`) }, func(t *testing.T, server *wiretest.Server, client *aichat.Client) {
		_, err := client.Raw(t.Context(), keyed, json.RawMessage(`{"content":"Hi"}`))
		require.ErrorIs(t, err, aichat.ErrOutcomeUnknown)
		assert.Len(t, server.Requests(keyed), 1)
		require.Error(t, call(t.Context(), client, keyed))
		assert.Len(t, server.Requests(keyed), 1+4)
	})
}

func TestASlowReplyToAnEarlierAttemptCounts(t *testing.T) {
	inBubble(t, wiretest.AnsweringPings(func(r request) {
		if r.N == 1 {
			time.AfterFunc(12*time.Second, func() { r.Reply(200, `{}`) })
		}
	}), func(t *testing.T, _ *wiretest.Server, client *aichat.Client) {
		require.NoError(t, call(t.Context(), client, safe))
	})
}

func TestAnUnknownOutcomeStaysUnknown(t *testing.T) {
	var server *wiretest.Server
	inBubble(t, wiretest.AnsweringPings(func(request) { server.SetDown(true) }), func(t *testing.T, s *wiretest.Server, client *aichat.Client) {
		server = s
		err := call(t.Context(), client, keyed)
		require.ErrorIs(t, err, aichat.ErrOutcomeUnknown)
		require.NotErrorIs(t, err, aichat.ErrNotSent)

		err = call(t.Context(), client, once)
		require.ErrorIs(t, err, aichat.ErrNotSent)
		require.ErrorContains(t, err, "connection refused")
	})
	inBubble(t, func(r request) { r.Reply(map[bool]int{true: 504, false: 401}[r.N == 1], `{}`) }, func(t *testing.T, _ *wiretest.Server, client *aichat.Client) {
		err := call(t.Context(), client, keyed)
		require.ErrorIs(t, err, aichat.ErrUnauthorized)
		require.ErrorIs(t, err, aichat.ErrOutcomeUnknown)
	})
}

func TestEachRequestAsksForTheToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var token atomic.Value
		token.Store("old\n")
		server := wiretest.InMemory(t, wiretest.AnsweringPings(func(r request) {
			if r.Token == "old" {
				token.Store("new")
				r.Conn.Close()
			}
			r.Reply(200, `{}`)
		}))
		client, _ := connect(t, server, tcp.Options{Token: func(context.Context) (string, error) {
			if token.Load() == "" {
				return "", assert.AnError
			}
			return token.Load().(string), nil
		}})
		require.NoError(t, call(t.Context(), client, safe))
		assert.Equal(t, []string{"old", "new", "new"},
			[]string{server.Requests(safe)[0].Token, server.Requests("AIPing")[1].Token, server.Requests(safe)[1].Token})

		token.Store("")
		err := call(t.Context(), client, safe)
		require.ErrorIs(t, err, assert.AnError)
		require.ErrorIs(t, err, aichat.ErrNotSent)
	})
}

func TestFramesPastALimit(t *testing.T) {
	large, huge := `"`+strings.Repeat("x", 2<<20)+`"`, `"`+strings.Repeat("x", 17<<20)+`"`
	server := wiretest.Start(t, wiretest.AnsweringPings(func(r request) {
		switch r.Command {
		case "large":
			r.Conn.Send("not JSON", r.Answer(200, large))
		case "huge":
			r.Reply(200, huge)
		case "huge, its id last":
			r.Conn.Send(`{"data":` + huge + `,"extID": "` + r.ExtID + `","status":200}`)
		case "deep":
			r.Reply(200, strings.Repeat("[", 1_000_000)+strings.Repeat("]", 1_000_000))
		}
	}))
	client, conn := connect(t, server, tcp.Options{})
	for command, cause := range map[string]string{"huge": "over the limit of 16777216 bytes", "huge, its id last": "over the limit", "deep": "nested too deep"} {
		err := call(t.Context(), client, command)
		require.ErrorIs(t, err, aichat.ErrUnexpectedReply)
		require.ErrorContains(t, err, cause)
	}
	reply, err := client.Raw(t.Context(), "large", nil)
	require.NoError(t, err)
	assert.Len(t, reply, len(large))
	assert.Equal(t, uint64(4), conn.Stats().SkippedFrames)
	assert.Len(t, server.Dials(), 1)

	_, err = client.Raw(t.Context(), "any", json.RawMessage(huge))
	require.ErrorIs(t, err, aichat.ErrNotSent)
}

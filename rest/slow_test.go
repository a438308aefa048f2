package rest_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/rest"
)

// A pipeServer is a literal HTTP server in memory, for testing/synctest.
type pipeServer struct {
	// handle returns the bytes to write, and whether to hang up after them.
	handle          func(r pipeRequest) (reply string, hangUp bool)
	conns, requests atomic.Int64
}

type pipeRequest struct {
	*http.Request
	conn, n int64 // both count from 1
}

func ok(body string) string { return withStatus(200, body) }

func withStatus(status int, body string) string {
	return fmt.Sprintf("HTTP/1.1 %d OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", status, len(body), body)
}

func (s *pipeServer) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	conn := s.conns.Add(1)
	go func() {
		defer server.Close()
		for requests, hangUp := bufio.NewReader(server), false; !hangUp; {
			r, err := http.ReadRequest(requests)
			if err != nil {
				return
			}
			_, _ = io.Copy(io.Discard, r.Body)
			var reply string
			reply, hangUp = s.handle(pipeRequest{r, conn, s.requests.Add(1)})
			if reply != "" {
				_, _ = io.WriteString(server, reply)
			}
		}
	}()
	return client, nil
}

func inBubble(t *testing.T, handle func(pipeRequest) (string, bool), test func(*testing.T, *pipeServer, *aichat.Client)) {
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(time.Hour) }) // for the handlers that are still asleep
		s := &pipeServer{handle: handle}
		test(t, s, connect(t, "http://broker.test", rest.Options{Dial: s.dial}))
	})
}

const completedRun = `{"runId":"run_1","state":"completed","content":"Hi","blocks":[]}`

func ask(ctx context.Context, client *aichat.Client) error {
	stream, err := client.Chat.Ask(ctx, aichat.SendMessageParams{ConversationID: "cnv_1", Content: "Hello"})
	if err == nil {
		_, err = stream.Result(ctx)
	}
	return err
}

func TestDeadIdleConnectionsCostOneTimeout(t *testing.T) {
	const pooled = 8
	for name, use := range map[string]func(context.Context, *aichat.Client) error{
		"a read":     func(ctx context.Context, c *aichat.Client) error { return call(ctx, c, safe) },
		"a question": func(ctx context.Context, c *aichat.Client) error { return call(ctx, c, keyed) },
		"a poll":     ask,
	} {
		inBubble(t, func(r pipeRequest) (string, bool) {
			switch {
			case name == "a poll" && r.Method == http.MethodPost:
				return ok(`{"runId":"run_1"}`), false
			case r.n > pooled && r.conn <= pooled:
				return "", false
			}
			time.Sleep(100 * time.Millisecond)
			return ok(completedRun), false
		}, func(t *testing.T, _ *pipeServer, client *aichat.Client) {
			var wg sync.WaitGroup
			for range pooled {
				wg.Go(func() { assert.NoError(t, call(t.Context(), client, safe)) })
			}
			wg.Wait()
			began := time.Now()
			require.NoError(t, use(t.Context(), client), name)
			assert.Less(t, time.Since(began), 7*time.Second, name)
		})
	}
}

func TestASlowServerGetsNextToNoCopies(t *testing.T) {
	const callers, rounds = 50, 5
	inBubble(t, func(r pipeRequest) (string, bool) {
		time.Sleep(map[bool]time.Duration{true: time.Millisecond, false: 12 * time.Second}[r.n <= callers])
		return ok(`{}`), false
	}, func(t *testing.T, s *pipeServer, client *aichat.Client) {
		var wg sync.WaitGroup
		for range callers {
			wg.Go(func() {
				for range rounds {
					assert.NoError(t, call(t.Context(), client, safe))
				}
			})
		}
		wg.Wait()
		assert.LessOrEqual(t, s.requests.Load(), int64(callers*rounds+2))
	})
}

func TestOurOwnWritesAreNotRaced(t *testing.T) {
	for command, sent := range map[string]int64{"AIChatUpdateConversation": 1, keyed: 2} {
		inBubble(t, func(r pipeRequest) (string, bool) {
			if r.n > 2 {
				return withStatus(409, `{"error":"AI_CONVERSATION_BUSY"}`), false
			}
			time.Sleep(time.Duration(r.n-1) * 8 * time.Second)
			return ok(`{}`), false
		}, func(t *testing.T, s *pipeServer, client *aichat.Client) {
			require.NoError(t, call(t.Context(), client, safe))
			require.NoError(t, call(t.Context(), client, command))
			assert.Equal(t, 1+sent, s.requests.Load(), command)
		})
	}
}

func TestUsersOfOneHTTPClientShareOneLimitOnPolls(t *testing.T) {
	const users = 500
	synctest.Test(t, func(t *testing.T) {
		s := &pipeServer{handle: func(r pipeRequest) (string, bool) {
			if r.Method == http.MethodPost {
				return ok(`{"runId":"run_1"}`), false
			}
			time.Sleep(time.Second)
			return ok(completedRun), false
		}}
		shared := &http.Client{Transport: &http.Transport{DialContext: s.dial, MaxIdleConnsPerHost: users}}
		defer shared.CloseIdleConnections()
		var wg sync.WaitGroup
		for range users {
			client := connect(t, "http://broker.test", rest.Options{HTTPClient: shared})
			wg.Go(func() { assert.NoError(t, ask(t.Context(), client)) })
			synctest.Wait()
		}
		wg.Wait()
		assert.LessOrEqual(t, s.conns.Load(), int64(64))
	})
}

func TestAReplyThatIsCutAnywhereIsAskedForAgain(t *testing.T) {
	const head = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n"
	chunked := head + "Transfer-Encoding: chunked\r\n\r\n" + strconv.FormatInt(int64(len(completedRun)), 16) + "\r\n" + completedRun
	damaged := []string{chunked + "xx0\r\n\r\n", chunked + "\r\nzz\r\n\r\n"}
	for _, whole := range []string{ok(completedRun), chunked + "\r\n0\r\n", "HTTP/1.0 200 OK\r\n\r\n" + completedRun} {
		for n := range whole {
			damaged = append(damaged, whole[:n])
		}
	}
	for _, reply := range damaged {
		inBubble(t, func(r pipeRequest) (string, bool) {
			switch r.n {
			case 1:
				return ok(`{"runId":"run_1"}`), true
			case 2:
				return reply, true
			}
			return ok(completedRun), false
		}, func(t *testing.T, _ *pipeServer, client *aichat.Client) {
			require.NoError(t, ask(t.Context(), client), "%q", reply)
		})
	}
}

func TestARetryAfterDateGoesByTheServersClock(t *testing.T) {
	for _, skew := range []time.Duration{-time.Hour, time.Hour} {
		inBubble(t, func(r pipeRequest) (string, bool) {
			if r.n > 1 {
				return ok(`{}`), false
			}
			now := time.Now().Add(skew).UTC()
			return "HTTP/1.1 429 Slow down\r\nDate: " + now.Format(http.TimeFormat) +
				"\r\nRetry-After: " + now.Add(3*time.Second).Format(http.TimeFormat) + "\r\nContent-Length: 0\r\n\r\n", false
		}, func(t *testing.T, _ *pipeServer, client *aichat.Client) {
			began := time.Now()
			require.NoError(t, call(t.Context(), client, safe))
			assert.Equal(t, 3*time.Second, time.Since(began).Round(time.Second))
		})
	}
}

// http2Frame returns a frame with 32-bit fields, as in RFC 9113.
func http2Frame(kind byte, stream uint32, fields ...uint32) []byte {
	frame := binary.BigEndian.AppendUint32([]byte{0, 0, byte(4 * len(fields)), kind, 0}, stream)
	for _, field := range fields {
		frame = binary.BigEndian.AppendUint32(frame, field)
	}
	return frame
}

func TestAnHTTP2ServerCanSayThatItNeverTookARequest(t *testing.T) {
	const data, resetStream, settings, goAway = 0, 3, 4, 7
	const noError, protocolError, refusedStream = 0, 1, 7
	for name, c := range map[string]struct {
		answer  func(stream uint32) []byte
		verdict error
		sent    int64
	}{
		"GOAWAY before it": {func(uint32) []byte { return http2Frame(goAway, 0, 0, noError) }, aichat.ErrNotSent, 4},
		"REFUSED_STREAM":   {func(s uint32) []byte { return http2Frame(resetStream, s, refusedStream) }, aichat.ErrNotSent, 4},
		"GOAWAY after it":  {func(s uint32) []byte { return http2Frame(goAway, 0, s, noError) }, aichat.ErrOutcomeUnknown, 1},
		"PROTOCOL_ERROR":   {func(s uint32) []byte { return http2Frame(resetStream, s, protocolError) }, aichat.ErrOutcomeUnknown, 1},
	} {
		var requests atomic.Int64
		s := httptest.NewUnstartedServer(nil)
		s.TLS = &tls.Config{NextProtos: []string{"h2"}}
		s.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
			_, _ = io.CopyN(io.Discard, conn, int64(len("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")))
			_, _ = conn.Write(http2Frame(settings, 0))
			for header := make([]byte, 9); ; {
				if _, err := io.ReadFull(conn, header); err != nil {
					return
				}
				_, _ = io.CopyN(io.Discard, conn, int64(binary.BigEndian.Uint32(header)>>8))
				if header[3] == data && header[4]&1 != 0 { // the end of the request
					requests.Add(1)
					_, _ = conn.Write(c.answer(binary.BigEndian.Uint32(header[5:])))
					if strings.HasPrefix(name, "GOAWAY") {
						_ = conn.CloseWrite()
					}
				}
			}
		}}
		s.StartTLS()
		client := connect(t, s.URL, rest.Options{TLS: trusting(s)})
		require.ErrorIs(t, call(t.Context(), client, once), c.verdict, name)
		assert.Equal(t, c.sent, requests.Load(), name)
		client.Close()
		s.CloseClientConnections()
		s.Close()
	}
}

func TestASlowPollOverHTTP2IsLeftToFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var polls atomic.Int64
		s := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			assert.Equal(t, 2, r.ProtoMajor)
			if r.Method == http.MethodGet {
				polls.Add(1)
				time.Sleep(7 * time.Second)
			}
			_, _ = io.WriteString(w, completedRun)
		}))
		s.Listener.Close()
		pipes := &pipeListener{conns: make(chan net.Conn)}
		s.Listener, s.EnableHTTP2 = pipes, true
		s.StartTLS()
		defer s.Close()
		client := connect(t, "https://example.com", rest.Options{TLS: trusting(s), Dial: pipes.dial})
		defer client.Close()
		require.NoError(t, ask(t.Context(), client))
		assert.Equal(t, int64(1), polls.Load())
	})
}

// A pipeListener accepts the connections that its dial method makes.
type pipeListener struct {
	conns chan net.Conn
	once  sync.Once
}

func (l *pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	l.conns <- server
	return client, nil
}

func (l *pipeListener) Accept() (net.Conn, error) {
	if conn, open := <-l.conns; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.conns) })
	return nil
}

func (*pipeListener) Addr() net.Addr { return new(net.TCPAddr) }

// A resetConn has been reset by its peer, which only its writes have noticed so far.
type resetConn struct{ net.Conn }

func (resetConn) Write([]byte) (int, error) { return 0, syscall.EPIPE }

func TestWhatCameBeforeAResetIsStillRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := connect(t, "http://broker.test", rest.Options{Dial: func(context.Context, string, string) (net.Conn, error) {
			ours, theirs := net.Pipe()
			time.AfterFunc(time.Second, func() {
				_, _ = io.WriteString(theirs, withStatus(413, `{"error":"TOO_LARGE"}`))
				theirs.Close()
			})
			return resetConn{ours}, nil
		}})
		require.ErrorContains(t, call(t.Context(), client, once), "TOO_LARGE")
	})
}

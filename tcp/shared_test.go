package tcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/internal/wiretest"
	"github.com/aichat/aichat/tcp"
)

func userOf(conn *tcp.Conn, token string) *aichat.Client {
	return aichat.New(conn.User(tcp.UserOptions{Token: aichat.StaticToken(token)}), aichat.Options{})
}

// A spy is a listener that is not a client's.
type spy struct{ events int }

func (s *spy) Event(*events.Envelope) { s.events++ }
func (*spy) FeedChanged(bool)         {}

func TestAUserSeesOnlyTheRunsThatTheServerAllows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := wiretest.InMemory(t, wiretest.AnsweringPings(func(r request) {
			switch {
			case r.Token != "owner":
				r.Conn.Send(wiretest.Delta(2, " is $900"), r.Answer(403, `{"error":"PERMISSION_DENIED"}`))
			case r.Command == keyed:
				r.Conn.Send(wiretest.Delta(1, "Your balance"), r.Answer(200, `{"runId":"run_1"}`))
			default:
				r.Reply(200, `{"runId":"run_1","state":"running"}`)
			}
		}))
		_, conn := connect(t, server, tcp.Options{})
		var heard spy
		defer conn.User(tcp.UserOptions{}).Listen(t.Context(), &heard)()
		owner, stranger := userOf(conn, "owner"), userOf(conn, "stranger")
		defer owner.Close()
		question := aichat.SendMessageParams{ConversationID: "cnv_1", Content: "Hi"}
		stream, err := owner.Chat.Ask(t.Context(), question)
		require.NoError(t, err)

		_, err = stranger.Chat.Attach(t.Context(), "run_1")
		require.ErrorIs(t, err, aichat.ErrForbidden)
		_, err = stranger.Chat.Ask(t.Context(), question)
		require.ErrorIs(t, err, aichat.ErrForbidden)
		require.NoError(t, stranger.Close())
		assert.Zero(t, heard.events)
		assert.Equal(t, "Your balance is $900", stream.Text())

		otherTab := userOf(conn, "owner")
		defer otherTab.Close()
		attached, err := otherTab.Chat.Attach(t.Context(), "run_1")
		require.NoError(t, err)
		assert.Equal(t, "Your balance is $900", attached.Text())
	})
}

func TestClosingAUserEndsOnlyTheirCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, conn := connect(t, wiretest.InMemory(t, func(r request) { time.AfterFunc(time.Second, func() { r.Reply(200, `{}`) }) }), tcp.Options{})
		leaving, staying := userOf(conn, "leaving"), userOf(conn, "staying")
		errs := make(chan error)
		for _, client := range []*aichat.Client{leaving, staying} {
			go func() { errs <- call(t.Context(), client, safe) }()
		}
		synctest.Wait()
		require.NoError(t, leaving.Close())
		require.ErrorIs(t, <-errs, aichat.ErrClosed)
		require.NoError(t, <-errs)
		require.ErrorIs(t, call(t.Context(), leaving, safe), aichat.ErrNotSent)

		require.NoError(t, conn.Close())
		require.ErrorIs(t, call(t.Context(), staying, safe), aichat.ErrClosed)
	})
}

func TestACustomersLoginGoesInEveryRequest(t *testing.T) {
	server := wiretest.Start(t, echo)
	client, conn := connect(t, server, tcp.Options{Login: 7})
	user := aichat.New(conn.User(tcp.UserOptions{Login: 8}), aichat.Options{})
	for data, want := range map[string]string{``: `{"login":%d}`, `{ "a":[] }`: `{"login":%d,"a":[]}`, `{"a":{"login":1}}`: `{"login":%d,"a":{"login":1}}`} {
		for login, client := range map[int]*aichat.Client{7: client, 8: user} {
			reply, err := client.Raw(t.Context(), "AIEcho", json.RawMessage(data))
			require.NoError(t, err)
			assert.JSONEq(t, fmt.Sprintf(want, login), string(reply))
		}
	}
	reply, err := client.Raw(t.Context(), "AIEcho", json.RawMessage(`{"login":9}`))
	require.NoError(t, err)
	assert.JSONEq(t, `{"login":9}`, string(reply))
	assert.JSONEq(t, `{"login":7}`, string(server.Requests("AIPing")[0].Data))
}

// A program lends its connection to the SDK, and keeps what the SDK writes.
type program struct {
	*tcp.External
	client  *aichat.Client
	written chan request
	results chan error // of the writes
}

func inProgram(t *testing.T, test func(*testing.T, *program)) {
	synctest.Test(t, func(t *testing.T) {
		p := &program{written: make(chan request, 10), results: make(chan error, 1)}
		p.External = tcp.NewExternal(func(frame []byte) error {
			r := request{Line: string(frame)}
			assert.NoError(t, json.Unmarshal(frame, &r))
			p.written <- r
			select {
			case err := <-p.results:
				return err
			default:
				return nil
			}
		}, tcp.ExternalOptions{})
		p.client = userOf(p.Conn, "token")
		defer p.Close()
		test(t, p)
	})
}

func (p *program) start(ctx context.Context, command string) <-chan error {
	done := make(chan error, 1)
	go func() { done <- call(ctx, p.client, command) }()
	synctest.Wait()
	return done
}

func TestOfferTellsOurFramesFromThePrograms(t *testing.T) {
	inProgram(t, func(t *testing.T, p *program) {
		done := p.start(t.Context(), once)
		assert.Empty(t, p.written, "a call waits for the connection")
		p.Connected()
		sent := <-p.written
		assert.True(t, strings.HasSuffix(sent.Line, "}\r\n"))
		assert.Len(t, sent.ExtID, 12)

		for _, frame := range []string{
			`["t","EURUSD",1.0851,1.0853,1789080000]`, "", "\r\n", "<html>", `{"event":"trade:event","type":1,"data":{}}`,
			`{"extID":"8f2a1c8f2a1c","status":200,"data":{}}`, `{"event":"module:event","type":"crm.lead","data":{}}`,
		} {
			assert.False(t, p.Offer([]byte(frame)), frame)
		}
		assert.True(t, p.Offer([]byte(wiretest.Delta(1, "nobody's"))))
		assert.True(t, p.Offer([]byte(sent.Answer(200, `{}`)+"\r\n")))
		require.NoError(t, <-done)
		assert.True(t, p.Offer([]byte(sent.Answer(200, `{}`))), "a reply that nobody waits for is still ours")

		quote := []byte(`["t","EURUSD",1.0851,1.0853,1789080000]`)
		assert.Zero(t, testing.AllocsPerRun(10, func() { p.Offer(quote) }))
	})
}

func TestTheProgramsConnectionGetsOurRetriesAndVerdicts(t *testing.T) {
	for name, fault := range map[string]func(*program, func()){
		"it goes down":  func(p *program, send func()) { send(); p.Disconnected(errors.New("reset")); p.Connected() },
		"it is new":     func(p *program, send func()) { send(); p.Connected() },
		"a write fails": func(p *program, send func()) { p.results <- errors.New("reset"); send() },
	} {
		inProgram(t, func(t *testing.T, p *program) {
			p.Connected()
			var done <-chan error
			fault(p, func() { done = p.start(t.Context(), once) })
			require.ErrorIs(t, <-done, aichat.ErrOutcomeUnknown, name)
			<-p.written

			fault(p, func() { done = p.start(t.Context(), safe) })
			<-p.written
			p.Offer([]byte((<-p.written).Answer(200, `{}`)))
			require.NoError(t, <-done, name)
			assert.Empty(t, p.written)
		})
	}
	inProgram(t, func(t *testing.T, p *program) {
		err := <-p.start(t.Context(), once)
		require.ErrorIs(t, err, aichat.ErrNotSent)
		require.ErrorContains(t, err, "has not called Connected")
	})
}

func TestAUserWhoseTokenSourceHangsHoldsNobodyUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, conn := connect(t, wiretest.InMemory(t, wiretest.AnsweringPings(func(r request) {
			r.Reply(200, `{"runId":"run_1","state":"completed","content":"Hi","blocks":[]}`)
		})), tcp.Options{})
		var hangs atomic.Bool
		stuck := aichat.New(conn.User(tcp.UserOptions{Token: func(ctx context.Context) (string, error) {
			if hangs.Load() {
				<-ctx.Done()
			}
			return "stuck", ctx.Err()
		}}), aichat.Options{})
		defer stuck.Close()
		ask := func(client *aichat.Client) *aichat.Stream {
			stream, err := client.Chat.Ask(t.Context(), aichat.SendMessageParams{ConversationID: "cnv_1", Content: "Hi"})
			require.NoError(t, err)
			return stream
		}
		var streams []*aichat.Stream
		for range 100 {
			streams = append(streams, ask(stuck))
		}
		hangs.Store(true)
		for _, stream := range streams {
			go stream.Result(t.Context()) //nolint:errcheck // it ends when the client is closed
		}
		synctest.Wait()

		began := time.Now()
		_, err := ask(userOf(conn, "other")).Result(t.Context())
		require.NoError(t, err)
		assert.Zero(t, time.Since(began))
	})
}

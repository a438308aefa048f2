package backend_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat/examples/terminal/backend"
	"github.com/aichat/aichat/mockserver"
)

// direct calls a handler without a socket, as a fake clock needs. The browser
// leaves any request after a minute.
type direct struct{ http.Handler }

func (d direct) RoundTrip(r *http.Request) (*http.Response, error) {
	ctx, leave := context.WithTimeout(r.Context(), time.Minute)
	defer leave()
	recorder := httptest.NewRecorder()
	d.ServeHTTP(recorder, r.WithContext(ctx))
	return recorder.Result(), nil
}

func onFakeClock(t *testing.T, test func(*testing.T, *mockserver.Server, *browser)) {
	synctest.Test(t, func(t *testing.T) {
		mock := mockserver.Start(t, mockserver.Options{InMemory: true})
		terminal := backend.New(configFor(mock))
		defer terminal.Close()
		b := newBrowser(t, "http://terminal.example")
		b.client.Transport, b.client.Timeout = direct{terminal}, 0
		b.do("POST /api/session", `{"code":"usd","locale":"en"}`)
		test(t, mock, b)
	})
}

func connectionsAfter(mock *mockserver.Server, d time.Duration) int {
	time.Sleep(d)
	synctest.Wait()
	return mock.Stats().Connections[mockserver.TCP]
}

func TestATraderHasOneClientUntilIdle(t *testing.T) {
	onFakeClock(t, func(t *testing.T, mock *mockserver.Server, b *browser) {
		var tabs sync.WaitGroup
		for range 10 {
			tabs.Go(func() { b.newConversation() })
		}
		tabs.Wait()
		assert.Equal(t, 1, connectionsAfter(mock, 4*time.Minute))
		b.newConversation()
		assert.Equal(t, 1, connectionsAfter(mock, 4*time.Minute))
		assert.Equal(t, 0, connectionsAfter(mock, 2*time.Minute))
		b.newConversation()
		assert.Equal(t, 1, connectionsAfter(mock, 0))
	})
}

func TestARunIsFollowedAfterItsPageHasLeft(t *testing.T) {
	onFakeClock(t, func(t *testing.T, mock *mockserver.Server, b *browser) {
		script := holdMidway(mock)
		conversation := b.newConversation()
		_, events := b.do("POST "+conversation+"/questions", `{"text":"Count"}`)
		assert.Contains(t, events, "\n: waiting\n")
		require.Equal(t, 1, connectionsAfter(mock, 6*time.Minute))

		run := decode[history](b, "GET "+conversation, "").ActiveRun
		assert.Equal(t, "One two ", b.listen("GET /api/runs/"+run+"/events", "").toEnd().text)

		script.Release()
		assert.Equal(t, 0, connectionsAfter(mock, 6*time.Minute))
	})
}

func TestAFailedDialIsTriedAgain(t *testing.T) {
	onFakeClock(t, func(t *testing.T, mock *mockserver.Server, b *browser) {
		mock.Stop()
		_, text := b.do("GET /api/conversations", "")
		assert.JSONEq(t, `{"error":"unavailable"}`, text)
		require.NoError(t, mock.Restart())
		status, _ := b.do("GET /api/conversations", "")
		assert.Equal(t, http.StatusOK, status)
	})
}

func TestANewSignInRenewsTheClientsToken(t *testing.T) {
	onFakeClock(t, func(t *testing.T, mock *mockserver.Server, b *browser) {
		b.newConversation()
		mock.RevokeToken(mockserver.ClientToken)
		_, text := b.do("GET /api/conversations", "")
		assert.JSONEq(t, `{"error":"refused"}`, text)

		time.Sleep(time.Second)
		_, err := mock.AddAccount(mockserver.Account{Login: mockserver.ClientLogin, Token: "renewed-token"})
		require.NoError(t, err)
		b.do("POST /api/session", `{"code":"renewed","locale":"en"}`)
		assert.Contains(t, b.ask(b.newConversation(), "What is my balance?").toEnd().types, "completed")
	})
}

func TestASessionExpires(t *testing.T) {
	onFakeClock(t, func(t *testing.T, _ *mockserver.Server, b *browser) {
		reply := b.send("POST /api/session", `{"code":"usd","locale":"en"}`)
		defer reply.Body.Close()
		b.client.Jar = nil // a jar would drop the cookie by itself
		b.header.Set("Cookie", reply.Cookies()[0].Name+"="+reply.Cookies()[0].Value)
		for _, want := range []int{http.StatusOK, http.StatusUnauthorized} {
			time.Sleep(7 * time.Hour)
			status, _ := b.do("GET /api/session", "")
			assert.Equal(t, want, status)
		}
	})
}

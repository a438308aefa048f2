package connect_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/tcp"
)

func TestPoolRefusesASharedCookieJar(t *testing.T) {
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	_, err = connect.NewPool("https://broker.test", connect.PoolOptions{Connect: connect.Options{HTTPClient: &http.Client{Jar: jar}}})
	require.ErrorContains(t, err, "no cookie jar")
}

func TestPoolIsNotHeldUpByASlowDial(t *testing.T) {
	synctest.Test(t, func(bubble *testing.T) {
		t := newPoolTest(bubble, "tcp")
		var dials atomic.Int64
		t.options.Connect.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			if dials.Add(1) == 1 {
				<-ctx.Done()
				return nil, ctx.Err()
			}
			return t.server.Dial(ctx, network, address)
		}
		pool := t.newPool()
		slow, leave := context.WithCancel(t.Context())
		var group sync.WaitGroup
		group.Go(func() {
			_, err := pool.Acquire(slow, alice)
			assert.ErrorIs(t, err, context.Canceled)
		})
		synctest.Wait()
		group.Go(func() { t.acquire(pool, alice) }) // it waits for the first, but does not share its fate

		began := time.Now()
		t.acquire(pool, bob)
		assert.Zero(t, time.Since(began))
		leave()
		group.Wait()
	})
}

func TestPoolRecoversFromAnOutageAtFirstUse(t *testing.T) {
	overEachTransport(t, func(t *poolTest) {
		pool := t.newPool()
		t.server.Stop()
		_, err := pool.Acquire(t.Context(), alice)
		require.Error(t, err)
		require.NotErrorIs(t, err, aichat.ErrUnauthorized)
		require.NoError(t, t.server.Restart())
		require.NoError(t, t.ping(t.acquire(pool, alice)))
	})
}

func TestPoolSharesConnections(t *testing.T) {
	for transport, want := range map[string]int{"tcp": 10, "shared tcp": 2, "rest": 1} {
		synctest.Test(t, func(bubble *testing.T) {
			t := newPoolTest(bubble, transport)
			pool := t.newPool()
			for range 10 {
				account, err := t.server.AddAccount(mockserver.Account{})
				require.NoError(t, err)
				t.acquire(pool, connect.User{Token: account.Token})
				synctest.Wait()
			}
			assert.EqualValues(t, want, t.dials.Load(), transport)
		})
	}
}

func TestPoolOnTheProgramsOwnConnection(t *testing.T) {
	synctest.Test(t, func(bubble *testing.T) {
		t := newPoolTest(bubble, "tcp")
		conn, err := tcp.Dial(t.Context(), t.url, tcp.Options{Dial: t.server.Dial})
		require.NoError(t, err)
		defer conn.Close()
		pool, err := connect.NewPoolWith(func(_ context.Context, token aichat.TokenSource, login int64) (aichat.Transport, error) {
			return conn.User(tcp.UserOptions{Token: token, Login: login}), nil
		}, connect.PoolOptions{})
		require.NoError(t, err)
		defer pool.Close()
		t.assertFinishes(t.askHeld(t.acquire(pool, connect.User{Token: mockserver.CustomerToken, Login: mockserver.ClientLogin})))
	})
}

func TestNewPoolRefusesWrongOptions(t *testing.T) {
	for cause, wrong := range map[string]struct {
		url     string
		options connect.PoolOptions
	}{
		"no scheme": {url: "localhost:7000"},
		"no port":   {url: "tcp://localhost"},
		"negative":  {"tcp://localhost:7000", connect.PoolOptions{MaxUsers: -1}},
		"events":    {"http://localhost:7001", connect.PoolOptions{Connect: connect.Options{EventsURL: "localhost"}}},
	} {
		_, err := connect.NewPool(wrong.url, wrong.options)
		assert.ErrorContains(t, err, cause)
	}
}

// A resetConn has been reset by its peer, which only its writes have noticed so far.
type resetConn struct{ net.Conn }

func (resetConn) Write([]byte) (int, error) { return 0, syscall.EPIPE }

func TestPoolWithItsOwnDialReadsWhatCameBeforeAReset(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dial := func(context.Context, string, string) (net.Conn, error) {
			ours, theirs := net.Pipe()
			time.AfterFunc(time.Second, func() {
				_, _ = io.WriteString(theirs, "HTTP/1.1 401 Unauthorized\r\nContent-Length: 0\r\n\r\n")
				theirs.Close()
			})
			return resetConn{ours}, nil
		}
		pool, err := connect.NewPool("http://broker.test", connect.PoolOptions{Connect: connect.Options{Dial: dial}})
		require.NoError(t, err)
		defer pool.Close()
		_, err = pool.Acquire(t.Context(), connect.User{Token: "expired-token"})
		require.ErrorIs(t, err, aichat.ErrUnauthorized)
	})
}

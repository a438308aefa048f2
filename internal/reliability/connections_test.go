package reliability

import (
	"bufio"
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/backoff"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/rest"
	"github.com/aichat/aichat/tcp"
)

// connector returns a function that gives each user a transport. They share what the way lets them share.
func connector(t *testing.T, w way, server *mockserver.Server) func(aichat.TokenSource) aichat.Transport {
	dial := func(token aichat.TokenSource) *tcp.Conn {
		conn, err := tcp.Dial(t.Context(), server.TCPURL, tcp.Options{Token: token, Dial: server.Dial})
		require.NoError(t, err)
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	var shared *tcp.Conn
	switch w {
	case overTCP:
		return func(token aichat.TokenSource) aichat.Transport { return dial(token) }
	case overShared:
		shared = dial(nil)
	case overExternal:
		shared = runGateway(t, server).Conn
	default:
		return func(token aichat.TokenSource) aichat.Transport {
			options := rest.Options{Token: token, Dial: server.Dial}
			if w == overWebSocket {
				options.EventsURL = server.WSURL
			}
			conn, err := rest.New(server.RESTURL, options)
			require.NoError(t, err)
			return conn
		}
	}
	return func(token aichat.TokenSource) aichat.Transport { return shared.User(tcp.UserOptions{Token: token}) }
}

// runGateway is a program that keeps a platform connection of its own, and lends it to the SDK.
func runGateway(t *testing.T, server *mockserver.Server) *tcp.External {
	var current atomic.Pointer[net.Conn]
	external := tcp.NewExternal(func(frame []byte) error {
		_, err := (*current.Load()).Write(frame)
		return err
	}, tcp.ExternalOptions{})

	connected := make(chan struct{})
	onConnect := sync.OnceFunc(func() { close(connected) })
	serve := func(ctx context.Context) error {
		conn, err := server.Dial(ctx, "tcp", strings.TrimPrefix(server.TCPURL, "tcp://"))
		if err != nil {
			return err
		}
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		silence := time.AfterFunc(time.Minute, func() { conn.Close() })
		defer silence.Stop()
		current.Store(&conn)
		external.Connected()
		onConnect()
		frames := bufio.NewScanner(conn)
		for frames.Scan() {
			silence.Reset(time.Minute)
			external.Offer(frames.Bytes())
		}
		return errors.Join(frames.Err(), net.ErrClosed)
	}
	var running sync.WaitGroup
	running.Go(func() {
		for again := true; again; again = backoff.Sleep(t.Context(), 700*time.Millisecond) {
			external.Disconnected(serve(t.Context()))
		}
	})
	t.Cleanup(running.Wait)
	<-connected
	return external
}

package memnet

import (
	"bytes"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func pair(t *testing.T) (client, server net.Conn) {
	var n Network
	l, err := n.Listen("a")
	require.NoError(t, err)
	defer l.Close()
	accepted := make(chan net.Conn)
	go func() {
		server, _ := l.Accept()
		accepted <- server
	}()
	client, err = n.Dial(t.Context(), "a")
	require.NoError(t, err)
	return client, <-accepted
}

func TestWritesAreBufferedAndSurviveClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := pair(t)
		want := bytes.Repeat([]byte("0123456"), bufferSize)
		_, err := client.Write(want[:bufferSize])
		require.NoError(t, err, "with nobody reading")
		go func() {
			_, _ = client.Write(want[bufferSize:])
			client.Close()
		}()
		got, err := io.ReadAll(server)
		require.NoError(t, err)
		assert.Equal(t, want, got)
		_, err = server.Write([]byte("x"))
		require.ErrorIs(t, err, syscall.EPIPE)
		_, err = client.Read(make([]byte, 1))
		assert.ErrorIs(t, err, net.ErrClosed)
	})
}

func TestDeadlines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := pair(t)
		start := time.Now()
		require.NoError(t, client.SetWriteDeadline(start.Add(time.Second)))
		n, err := client.Write(make([]byte, bufferSize+1))
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		assert.Equal(t, bufferSize, n)

		time.AfterFunc(time.Second, func() { _ = client.SetReadDeadline(start) })
		_, err = client.Read(make([]byte, 1))
		assert.True(t, os.IsTimeout(err), "a deadline ends a read in progress")
		assert.Equal(t, 2*time.Second, time.Since(start))

		require.NoError(t, client.SetDeadline(time.Time{}))
		_, _ = server.Write([]byte("x"))
		_, err = client.Read(make([]byte, 1))
		assert.NoError(t, err)
	})
}

func TestAClosedListenerRefuses(t *testing.T) {
	var n Network
	l, _ := n.Listen("a")
	_, err := n.Listen("a")
	require.ErrorIs(t, err, syscall.EADDRINUSE)
	l.Close()
	_, err = n.Dial(t.Context(), "a")
	require.ErrorIs(t, err, syscall.ECONNREFUSED)
	_, err = n.Listen("a")
	assert.NoError(t, err)
}

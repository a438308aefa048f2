package main

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver"
)

func newMock(t *testing.T, users int) (*mockserver.Server, []string) {
	server, tokens, err := startMock(users)
	require.NoError(t, err)
	t.Cleanup(func() { server.Close() })
	return server, tokens
}

func TestEachUserGetsTheirOwnAnswerAndTheGatewayEveryQuote(t *testing.T) {
	server, tokens := newMock(t, 50)
	for _, token := range tokens {
		server.AddScript(mockserver.Script{Token: token, Deltas: []string{"for ", token}})
	}
	var out strings.Builder
	require.NoError(t, run(t.Context(), server.TCPURL, tokens, &out))

	for i, token := range tokens {
		assert.Contains(t, out.String(), fmt.Sprintf("user %d: for %s\n", i+1, token))
	}
	// The mock sends 20 quotes before each of the 100 deltas.
	assert.Contains(t, out.String(), `2000 quotes came on the same connection; the last was "EURUSD" at 1.08512/1.08524`)
}

func TestAnAnswerOutlivesTheConnection(t *testing.T) {
	server, tokens := newMock(t, 1)
	script := server.AddScript(mockserver.Script{Deltas: []string{"one ", "two"}, HoldAfter: new(1)})
	go func() {
		if script.WaitHeld(t.Context()) == nil {
			server.Cut(tokens...)
			script.Release()
		}
	}()
	var out strings.Builder
	require.NoError(t, run(t.Context(), server.TCPURL, tokens, &out))
	assert.Contains(t, out.String(), "user 1: one two\n")
}

func TestARefusedTokenFailsOnlyItsUser(t *testing.T) {
	server, tokens := newMock(t, 1)
	var out strings.Builder
	err := run(t.Context(), server.TCPURL, []string{"expired", tokens[0]}, &out)
	require.ErrorIs(t, err, aichat.ErrUnauthorized)
	assert.NotContains(t, out.String(), "user 1:")
	assert.Contains(t, out.String(), "user 2:")
}

func TestRESTIsRefused(t *testing.T) {
	server, tokens := newMock(t, 1)
	require.ErrorContains(t, run(t.Context(), server.RESTURL, tokens, io.Discard), "tls://host:port")
}

func TestOnlyCRLFEndsAFrame(t *testing.T) {
	scanner := bufio.NewScanner(iotest.OneByteReader(strings.NewReader("{\n}\r\n\r\n[1]\r\n[\"cut")))
	scanner.Split(splitFrames)
	var frames []string
	for scanner.Scan() {
		frames = append(frames, scanner.Text())
	}
	assert.Equal(t, []string{"{\n}", "", "[1]"}, frames)
}

package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/mockserver"
)

func TestTheREADMEsSnippetIsThisProgram(t *testing.T) {
	readme, err := os.ReadFile("../../README.md")
	require.NoError(t, err)
	program, err := os.ReadFile("main.go")
	require.NoError(t, err)

	_, snippet, _ := strings.Cut(string(readme), "```go\n")
	snippet, _, _ = strings.Cut(snippet, "```")
	require.Contains(t, snippet, "Chat.Ask")
	assert.Contains(t, strings.ReplaceAll(string(program), "\n\t", "\n"), snippet)
}

func TestItGetsAnAnswer(t *testing.T) {
	server := mockserver.Start(t, mockserver.Options{})
	require.NoError(t, ask(t.Context(), server.TCPURL, connect.Options{Token: aichat.StaticToken(mockserver.ClientToken)}, "USD"))
	assert.Equal(t, aichat.RunCompleted, server.Snapshot().Runs[0].State)
	require.ErrorIs(t, ask(t.Context(), server.TCPURL, connect.Options{}, "USD"), aichat.ErrUnauthorized)
}

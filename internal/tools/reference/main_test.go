package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheReferenceIsCurrent(t *testing.T) {
	page, err := os.ReadFile("../../../docs/commands.md")
	require.NoError(t, err)
	require.Equal(t, reference(), strings.ReplaceAll(string(page), "\r\n", "\n"), "run go generate .")
}

package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheTutorialShowsTheseFiles(t *testing.T) {
	page, err := os.ReadFile("../../docs/tutorial.md")
	require.NoError(t, err)
	for _, name := range []string{"main.go", "main_test.go"} {
		source, err := os.ReadFile(name)
		require.NoError(t, err)
		assert.Contains(t, string(page), "```go\n"+string(source)+"```", name)
	}
}

package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// An outcome is all that a run of the program leaves behind.
type outcome struct {
	code           int
	stdout, stderr string
}

// runCLI runs the program in this process, with only the given variables set.
func runCLI(t *testing.T, vars map[string]string, stdin string, args ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	code := run(t.Context(), args, &env{
		stdin: strings.NewReader(stdin), stdout: &stdout, stderr: &stderr,
		getenv: func(name string) string { return vars[name] },
	})
	return outcome{code, stdout.String(), stderr.String()}
}

func TestHelp(t *testing.T) {
	for _, args := range [][]string{{"--help"}, {"render", "-h"}} {
		got := runCLI(t, nil, "", args...)
		assert.Equal(t, exitOK, got.code)
		assert.Contains(t, got.stdout, "Usage: aichat")
		assert.Empty(t, got.stderr)
	}
}

func TestWrongUsage(t *testing.T) {
	for line, cause := range map[string]string{
		"":                           "expected",
		"paint":                      "paint",
		"render":                     "<file>",
		"render - --output xml":      "xml",
		"render - --locale de!":      `--locale: "de!"`,
		"render - --tz Mars/Olympus": `--tz: "Mars/Olympus"`,
		"render - --currency €":      `--currency: "€"`,
		"render - --width 0x10":      "decimal",
		"ask Hi --timeout 0s":        "--timeout",
		"ask Hi --locael de":         "--locael",
		"ask Hi --url tcp://127.0.0.1:1 --ca-file ca.pem": "tls://",
		"render - --width=-1":                             "--width",
	} {
		got := runCLI(t, nil, "[]", strings.Fields(line)...)
		assert.Equal(t, exitUsage, got.code, line)
		assert.Contains(t, got.stderr, cause)
		assert.Empty(t, got.stdout)
	}
}

func TestErrorsAreSanitized(t *testing.T) {
	got := runCLI(t, nil, "", "render", "no\x1b[2Jfile")
	assert.Equal(t, exitFailure, got.code)
	assert.Contains(t, got.stderr, "no\ufffd[2Jfile")
}

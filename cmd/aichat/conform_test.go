package main

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/mockserver/conformance"
)

func conformVariables(url string) map[string]string {
	return map[string]string{"AICHAT_URL": url, "AICHAT_TOKEN": mockserver.ClientToken, managerTokenVariable: mockserver.ManagerToken}
}

func TestConformOnlyReadsByDefault(t *testing.T) {
	server := mockserver.Start(t, mockserver.Options{})
	before := server.Snapshot()
	got := runCLI(t, conformVariables(server.TCPURL), "", "conform")
	assert.Equal(t, exitOK, got.code, got.stdout)
	assert.Contains(t, got.stdout, "Checked over tcp, reading only, with a client's and a manager's token.")
	assert.Regexp(t, `\d+ hold, 0 differ, \d+ skipped.\n$`, got.stdout)
	assert.Regexp(t, `(?m)^aichat: +\d+/\d+ filter$`, got.stderr)
	assert.Equal(t, before, server.Snapshot())
}

func TestConformWritesAndReportsAsJSON(t *testing.T) {
	server := mockserver.Start(t, mockserver.Options{Dialect: mockserver.Dialect{ArrayRows: true}, Limits: mockserver.Limits{MaxBlockRows: 60}})
	got := runCLI(t, conformVariables(server.RESTURL), "",
		"conform", "--write", "--reload-knowledge", "--events-url", server.WSURL, "--max-block-rows", "60", "--output", "json")
	assert.Equal(t, exitOK, got.code, got.stderr)
	var report conformance.Report
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &report))
	assert.Equal(t, "rest+ws", report.Transport)
	assert.Equal(t, "arrays", report.Dialect.Rows)
	assert.Empty(t, report.With(conformance.Differs))
	assert.Greater(t, len(report.With(conformance.Holds)), 120)
	assert.Equal(t, 1, server.Tally("MngReloadAIKnowledge").Done)
	assert.NotRegexp(t, mockserver.ClientToken+"|"+mockserver.ManagerToken, got.stdout+got.stderr)
}

func TestConformFailsUntilTheDifferencesAreMended(t *testing.T) {
	server := mockserver.Start(t, mockserver.Options{
		AuthScheme: "Bearer", Routes: map[string]aichat.Route{"AIHealth": {Method: "GET", Path: "ai/status"}},
	})
	vars := conformVariables(server.RESTURL)
	got := runCLI(t, vars, "", "conform")
	assert.Equal(t, exitFailure, got.code)
	assert.Contains(t, got.stdout, "--auth-scheme")
	assert.Contains(t, got.stderr, "the server differs in 1 of")

	got = runCLI(t, vars, "", "conform", "--auth-scheme", "Bearer")
	assert.Equal(t, exitFailure, got.code)
	assert.Contains(t, got.stdout, "404 for AIHealth at GET ai/health")

	routes := filepath.Join(t.TempDir(), "routes.json")
	require.NoError(t, os.WriteFile(routes, []byte(`{"AIHealth":"GET ai/status"}`), 0o600))
	got = runCLI(t, vars, "", "conform", "--auth-scheme", "Bearer", "--routes", routes)
	assert.Equal(t, exitOK, got.code, got.stdout)
}

func TestConformCleansUpAndReportsWhenInterrupted(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	server := mockserver.Start(t, mockserver.Options{Hooks: mockserver.Hooks{Request: func(r *mockserver.Request) {
		if r.Command == "AIChatSendMessage" {
			interrupt()
		}
	}}})
	var stdout, stderr strings.Builder
	vars := conformVariables(server.TCPURL)
	code := run(ctx, []string{"conform", "--write"}, &env{stdout: &stdout, stderr: &stderr, getenv: func(name string) string { return vars[name] }})
	assert.Equal(t, exitFailure, code)
	assert.Contains(t, stdout.String(), "the run was interrupted")
	assert.Equal(t, 1, server.Tally("AIChatCreateConversation").Done)
	assert.Empty(t, server.Snapshot().Conversations)
}

func TestConformWrongUsage(t *testing.T) {
	server := mockserver.Start(t, mockserver.Options{})
	for line, cause := range map[string]string{
		"conform --output xml":       "xml",
		"conform --reload-knowledge": "needs --write",
		"conform --timeout 0s":       "above 0",
		"conform --url localhost:1":  "no scheme",
	} {
		got := runCLI(t, conformVariables(server.TCPURL), "", strings.Fields(line)...)
		assert.Equal(t, exitUsage, got.code, line)
		assert.Contains(t, got.stderr, cause)
	}
	for cause, vars := range map[string]map[string]string{
		"needs a server":     nil,
		"needs a token":      {"AICHAT_URL": server.TCPURL},
		"must be a client's": {"AICHAT_URL": server.TCPURL, "AICHAT_TOKEN": "same", managerTokenVariable: "same"},
	} {
		got := runCLI(t, vars, "", "conform")
		assert.Equal(t, exitUsage, got.code, cause)
		assert.Contains(t, got.stderr, cause)
	}
	assert.Empty(t, server.Requests())
}

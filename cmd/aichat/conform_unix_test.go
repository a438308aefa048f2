//go:build unix

package main

import (
	"context"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat/mockserver"
)

// Signals and closed pipes act on a process, so the test binary runs itself as the command.
func TestConformDeletesItsRecordsHoweverItIsStopped(t *testing.T) {
	if os.Getenv("AICHAT_TEST_AS_CONFORM") != "" {
		os.Args = []string{"aichat", "conform", "--write"}
		main()
	}
	t.Parallel()
	signalWith := func(signal syscall.Signal) func(*os.Process, io.Closer) error {
		return func(p *os.Process, _ io.Closer) error { return p.Signal(signal) }
	}
	for name, stop := range map[string]func(*os.Process, io.Closer) error{
		"closed pipe": func(_ *os.Process, stderr io.Closer) error { _ = stderr.Close(); return nil },
		"SIGHUP":      signalWith(syscall.SIGHUP),
		"SIGTERM":     signalWith(syscall.SIGTERM),
		"SIGQUIT":     signalWith(syscall.SIGQUIT),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestConformDeletesItsRecordsHoweverItIsStopped$")
			stderr, err := cmd.StderrPipe()
			require.NoError(t, err)
			var starting sync.Mutex
			// It is stopped at its first question, and again at each deletion.
			server := mockserver.Start(t, mockserver.Options{Hooks: mockserver.Hooks{Request: func(r *mockserver.Request) {
				if r.Command == "AIChatSendMessage" || r.Command == "AIChatDeleteConversation" {
					starting.Lock()
					defer starting.Unlock()
					assert.NoError(t, stop(cmd.Process, stderr))
				}
			}}})
			cmd.Env = []string{"AICHAT_TEST_AS_CONFORM=1", "AICHAT_URL=" + server.RESTURL, "AICHAT_TOKEN=" + mockserver.ClientToken}
			starting.Lock()
			err = cmd.Start()
			starting.Unlock()
			require.NoError(t, err)
			_ = cmd.Wait() // an interrupted run exits with 1
			assert.True(t, cmd.ProcessState.Exited(), cmd.ProcessState)
			assert.NotZero(t, server.Tally("AIChatCreateConversation").Done)
			assert.Empty(t, server.Snapshot().Conversations)
		})
	}
}

func TestConformDeletesItsRecordsWhileItsOutputIsStuck(t *testing.T) {
	t.Parallel()
	server := mockserver.Start(t, mockserver.Options{})
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	stuck := stuckPipe{t, interrupt}
	stderr := writerFunc(func(line []byte) (int, error) {
		if strings.Contains(string(line), "history") {
			return stuck.Write(line)
		}
		return len(line), nil
	})
	getenv := func(name string) string { return conformVariables(server.RESTURL)[name] }
	assert.Equal(t, exitFailure, run(ctx, []string{"conform", "--write"}, &env{stdout: stuck, stderr: stderr, getenv: getenv}))
	assert.NotZero(t, server.Tally("AIChatCreateConversation").Done)
	assert.Empty(t, server.Snapshot().Conversations)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

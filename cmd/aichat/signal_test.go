package main

import (
	"context"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver"
)

// A stuckPipe blocks every read and write until the test ends. It calls onUse first.
type stuckPipe struct {
	t     *testing.T
	onUse func()
}

func (p stuckPipe) Read([]byte) (int, error) {
	p.onUse()
	<-p.t.Context().Done()
	return 0, io.ErrClosedPipe
}

func (p stuckPipe) Write(data []byte) (int, error) { return p.Read(data) }

func TestASignalEndsACommandThatIsStuckOnAPipe(t *testing.T) {
	t.Parallel()
	s := mockserver.Start(t, mockserver.Options{})
	s.AddScript(mockserver.Script{Deltas: []string{"a", "b"}, HoldAfter: new(1)})
	vars := pointedAt(s.TCPURL, mockserver.ClientToken)
	for line, stuckOnInput := range map[string]bool{
		"render -": true, "call AIHealth -": true, "ask -": true, "chat": true,
		"render testdata/blocks.json": false, "call AIHealth": false, "ask Hi": false,
	} {
		ctx, interrupt := context.WithCancelCause(t.Context())
		pipe := stuckPipe{t, func() { interrupt(errInterrupted) }}
		var stderr strings.Builder
		e := &env{stdin: strings.NewReader(""), stdout: pipe, stderr: &stderr, getenv: func(name string) string { return vars[name] }}
		if stuckOnInput {
			e.stdin = pipe
		}
		assert.Equal(t, exitFailure, run(ctx, strings.Fields(line), e), line)
		assert.Contains(t, stderr.String(), "interrupted", line)
	}
	runs := s.Snapshot().Runs
	require.Len(t, runs, 1)
	assert.Equal(t, aichat.RunCancelled, runs[0].State)
}

func TestChatTakesOnlyTheFirstInterruptOfAnAnswer(t *testing.T) {
	for second, want := range map[os.Signal]error{os.Interrupt: errInterrupted, syscall.SIGHUP: errTerminated} {
		signals := make(chan os.Signal, 2)
		signals <- os.Interrupt
		signals <- second
		err := catchInterrupt(t.Context(), func(answer context.Context) error {
			assert.Equal(t, want, waitForSignal(signals))
			return context.Cause(answer)
		})
		assert.Equal(t, errInterrupted, err)
	}
}

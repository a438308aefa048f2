package main

import (
	"io"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat/mockserver"
)

func TestAskReadsItsQuestion(t *testing.T) {
	s := mockserver.Start(t, mockserver.Options{})
	for _, c := range []struct {
		stdin string
		args  []string
		want  string
	}{
		{"\ufeffWhy?\r\nTell me.\r\n", []string{"-"}, "Why?\nTell me."},
		{"a,b\n", []string{"Explain", "-"}, "Explain\n\na,b"},
		{"a,b\n", []string{"-", "Explain"}, "a,b\n\nExplain"},
		{"", []string{"what", "is", "5", "-", "3"}, "what is 5 - 3"},
		{"", []string{"why", "is", "it", "-42.10", "--output", "jsonl"}, "why is it -42.10"},
		{"", []string{"--locale", "de", "-$5,20", "or", "-.5%?"}, "-$5,20 or -.5%?"},
		{"", []string{"-EUR 5 is my result"}, "-EUR 5 is my result"},
		{"", []string{"--", "what", "is", "--url"}, "what is --url"},
	} {
		got := runCLI(t, pointedAt(s.TCPURL, mockserver.ClientToken), c.stdin, append([]string{"ask"}, c.args...)...)
		require.Equal(t, exitOK, got.code, got.stderr)
		runs := s.Snapshot().Runs
		assert.Equal(t, c.want, runs[len(runs)-1].Question)
	}
	assert.Equal(t, exitUsage, runCLI(t, nil, "\n", "ask", "-").code)
	assert.Contains(t, runCLI(t, nil, strings.Repeat("a", maxQuestion+1), "ask", "-").stderr, "limit of 1 MiB")
}

func TestTextBesideAQuestion(t *testing.T) {
	ask := func(t *testing.T, stdin io.Reader) (question, status string) {
		var stderr strings.Builder
		question, err := (&askCmd{Question: []string{"Explain"}}).question(t.Context(), &env{stdin: stdin, stderr: &stderr})
		require.NoError(t, err)
		return question, stderr.String()
	}
	synctest.Test(t, func(t *testing.T) {
		question, _ := ask(t, strings.NewReader("a,b\n"))
		assert.Equal(t, "Explain\n\na,b", question)

		idle, w := io.Pipe()
		defer w.Close()
		question, status := ask(t, idle)
		assert.Equal(t, "Explain", question)
		assert.Contains(t, status, "standard input is idle")
	})

	loop, err := os.Open(saved(t, "Explain\nThe next question\n"))
	require.NoError(t, err)
	defer loop.Close()
	_, err = loop.Seek(int64(len("Explain\n")), io.SeekStart)
	require.NoError(t, err)
	question, _ := ask(t, loop)
	assert.Equal(t, "Explain", question)
}

func TestPastedLinesAreOneQuestion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		input, unfinished := make(chan string, 8), make(chan string, 1)
		k := &keyboard{input, func() func() {
			if len(unfinished) > 0 {
				input <- <-unfinished
			}
			return func() {}
		}}
		next := func() string {
			question, err := k.readQuestion(t.Context())
			require.NoError(t, err)
			return question
		}

		input <- "Compare\n"
		input <- "EURUSD\t-5\n"
		time.AfterFunc(time.Second, func() { input <- "Thanks\n" })
		assert.Equal(t, "Compare\nEURUSD\t-5", next())
		assert.Equal(t, "Thanks", next())

		input <- "Compare\n"
		unfinished <- "XAUUSD"
		time.AfterFunc(time.Minute, func() { input <- " please\n" })
		assert.Equal(t, "Compare\nXAUUSD please", next())

		input <- strings.Repeat("a", maxTypedLine) + "\n"
		_, err := k.readQuestion(t.Context())
		assert.ErrorContains(t, err, "the terminal cuts a line")
	})
}

package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestViewerDefaults(t *testing.T) {
	const input = `{"type":"metrics","items":[{"key":"t","format":"datetime","value":1788486400}]}`
	for _, c := range []struct{ vars, flags, want string }{
		{"TZ=UTC", "", "Sep 4, 2026, 1:46:40 AM"},
		{"LANG=C.UTF-8 TZ=:Asia/Tokyo", "", "Sep 4, 2026, 10:46:40 AM"},
		{"LANG=de_DE.UTF-8 TZ=Europe/Berlin", "", "04.09.2026, 03:46:40"},
		{"LANG=de_DE@euro TZ=UTC", "", "04.09.2026, 01:46:40"},
		{"LANG=de_DE LC_ALL=POSIX TZ=UTC", "", "Sep 4, 2026, 1:46:40 AM"},
		{"LANG=?? TZ=UTC", "", "Sep 4, 2026, 1:46:40 AM"},
		{"LANG=de_DE TZ=Europe/Berlin", "--locale ja_JP --tz Asia/Tokyo", "2026/09/04 10:46:40"},
		{"TZ=UTC", "--locale de-EN", "04.09.2026, 01:46:40"},
		{"LANG=de_DE TZ=UTC", "--locale xx", "Sep 4, 2026, 1:46:40 AM"},
	} {
		vars := map[string]string{}
		for pair := range strings.FieldsSeq(c.vars) {
			name, value, _ := strings.Cut(pair, "=")
			vars[name] = value
		}
		assert.Equal(t, outcome{stdout: "t  " + c.want + "\n"}, runCLI(t, vars, input, strings.Fields("render - "+c.flags)...), c)
	}

	got := runCLI(t, map[string]string{"TZ": "CET-1CEST"}, input, "render", "-")
	assert.Contains(t, got.stdout, "1:46:40 AM")
	assert.Contains(t, got.stderr, "times are in UTC")
}

func TestColor(t *testing.T) {
	for name, c := range map[string]struct {
		terminal bool
		vars     map[string]string
		want     bool
	}{
		"terminal": {true, nil, true},
		"pipe":     {false, nil, false},
		"NO_COLOR": {true, map[string]string{"NO_COLOR": "1"}, false},
		"dumb":     {true, map[string]string{"TERM": "dumb"}, false},
	} {
		assert.Equal(t, c.want, useColor(c.terminal, func(name string) string { return c.vars[name] }), name)
	}

	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	defer w.Close()
	assert.False(t, isTerminal(w))
	assert.Zero(t, terminalWidth(w))
}

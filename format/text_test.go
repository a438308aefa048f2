package format_test

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/language"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/format"
)

func text(t require.TestingT, opts format.Options, list blocks.List) string {
	var out strings.Builder
	require.NoError(t, format.New(language.English, opts).WriteText(&out, list))
	return out.String()
}

func lines(each ...string) string { return strings.Join(each, "\n") + "\n" }

func TestTextAlignsByDisplayWidth(t *testing.T) {
	list := table(t, `{"key":"name"},{"key":"n","format":"number"}`,
		`{"name":"利益確定","n":1},{"name":"👨‍👩‍👧","n":22},{"name":"cafe\u0301","n":333},{"name":"a\tb\nc"}`)
	assert.Equal(t, lines(
		"name        n",
		"────────  ───",
		"利益確定    1",
		"👨‍👩‍👧         22",
		"cafe\u0301      333",
		"a b c",
	), text(t, format.Options{}, list))
}

func TestTextIsolatesRightToLeft(t *testing.T) {
	list := table(t, `{"key":"a"},{"key":"b"}`, `{"a":"بيع","b":"١٢"},{"a":"x\u202ey\u2069","b":1}`)
	assert.Equal(t, lines(
		" a    b",
		" ───  ──",
		" \u2068بيع\u2069  \u2068١٢\u2069",
		" xy   1",
	), text(t, format.Options{}, list))
}

func TestTextFitsTheWindow(t *testing.T) {
	list := table(t, `{"key":"id"},{"key":"balance","format":"money"},{"key":"equity","format":"money"},{"key":"comment"}`,
		`{"id":"A1","balance":1234567.5,"equity":1e9,"comment":"closed by the dealer after a margin call at night"}`)
	assert.Equal(t, lines(
		"id       balance            equity  comment",
		"──  ────────────  ────────────────  ──────────────────────────────────",
		"A1  1,234,567.50  1,000,000,000.00  closed by the dealer after a",
		"                                    margin call at night",
	), text(t, format.Options{Width: 70}, list))
	assert.Equal(t, lines(
		"id       balance            equity",
		"──  ────────────  ────────────────",
		"A1  1,234,567.50  1,000,000,000.00",
		"",
		"id  comment",
		"──  ──────────────────────────────",
		"A1  closed by the dealer after a",
		"    margin call at night",
	), text(t, format.Options{Width: 34}, list))
	assert.Equal(t, text(t, format.Options{}, list), text(t, format.Options{Width: math.MaxInt}, list))
}

func TestTextDoesNotPadToOneLongCell(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	list := table(t, `{"key":"a"},{"key":"b"}`, `{"a":"`+long+`"}`+strings.Repeat(`,{"b":1}`, 1000))
	out := text(t, format.Options{}, list)
	assert.Contains(t, out, long)
	assert.Less(t, len(out), 2*len(long))
}

func TestTextColor(t *testing.T) {
	list := table(t, `{"key":"profit","format":"money"},{"key":"balance","format":"money"}`,
		`{"profit":1,"balance":-1},{"profit":-1},{"profit":0}`)
	assert.NotContains(t, text(t, format.Options{}, list), "\x1b")
	assert.Contains(t, text(t, format.Options{Color: true}, list),
		lines(" \x1b[32m+1.00\x1b[0m    -1.00", " \x1b[31m-1.00\x1b[0m", "  0.00"))
}

func series(t testing.TB, points string) blocks.List {
	t.Helper()
	return decode(t, fmt.Sprintf(`[{"type":"series","x":{"key":"x"},"series":[{"key":"y","format":"number"}],"points":[%s]}]`, points))
}

func TestChart(t *testing.T) {
	narrow := format.Options{Width: 16}
	assert.Equal(t, lines(
		"y  5",
		" 12 ┤⢇",
		"    │⢸         ⢀",
		"    │⠈⡆      ⣀⠔⠁",
		"  0 ┤ ⢣    ⢀⠎",
		"    │ ⠸⡀ ⣀⠔⠁",
		"-11 ┤  ⡧⠊",
		"    └───────────",
		"     0        10",
	), text(t, narrow, series(t, `{"x":0,"y":12},{"x":2,"y":-11},{"x":10,"y":5}`)), "x is to scale")
	assert.Equal(t, lines(
		"y  7",
		"7 ┤⠉⠉⠉⠉⠁       ⠈",
		"  └─────────────",
		"   a           d",
	), text(t, narrow, series(t, `{"x":"a","y":7},{"x":"b","y":7},{"x":"c"},{"x":"d","y":7}`)), "flat, with a gap")
	assert.Equal(t, lines("y", "No data"), text(t, narrow, series(t, ``)))
	assert.Contains(t, text(t, narrow, series(t, `{"x":-1e400,"y":1e400},{"x":1e400,"y":-1e400}`)), "└", "beyond float64")
}

type failingWriter struct{ err error }

func (w failingWriter) Write([]byte) (int, error) { return 0, w.err }

func TestWriteErrors(t *testing.T) {
	f, full := format.New(language.English, format.Options{}), errors.New("disk full")
	for _, write := range []func(io.Writer, blocks.List) error{f.WriteText, f.WriteCSV, f.WriteHTML, f.WriteMarkdown} {
		require.ErrorIs(t, write(failingWriter{full}, answer(t)), full)
		require.NoError(t, write(failingWriter{full}, decode(t, `[{"type":"heatmap"}]`)), "nothing to write")
	}
}

func TestSanitize(t *testing.T) {
	for sent, want := range map[string]string{
		"plain\n\ttext 你好 👨‍👩‍👧 \u200fمرحبا": "plain\n\ttext 你好 👨‍👩‍👧 \u200fمرحبا",
		"a\r\nb\rc":                 "a\nbc",
		"\x1b[2J\x07\x00\x7f\u009b": "\ufffd[2J\ufffd\ufffd\ufffd\ufffd",
		"\x9b31m":                   "\ufffd31m",
		"1\u202e23\u202c\u2066":     "123",
	} {
		assert.Equal(t, want, format.Sanitize(sent))
	}
}

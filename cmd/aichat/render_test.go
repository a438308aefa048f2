package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/aichat/aichat/format"
)

const (
	balanceBlock = `{"type":"metrics","schema":1,"items":[{"key":"Café","format":"money","value":90071992547409.93}]}`
	balanceText  = "Café  90,071,992,547,409.93\n"
)

func TestRenderFile(t *testing.T) {
	render := func(flags string) outcome {
		got := runCLI(t, nil, "", strings.Fields("render testdata/blocks.json --tz UTC --currency eur --locale de "+flags)...)
		require.Equal(t, exitOK, got.code, got.stderr)
		return got
	}
	text := render("")
	assert.Contains(t, text.stdout, "XAUUSD  Verkauf      0,50  +62,30\u00a0€\nerste 50 von 218\n")
	assert.Contains(t, text.stdout, "5.200,45\u00a0$")
	assert.Empty(t, text.stderr)
	assert.Contains(t, render("--width 20").stdout, "\nSymbol       GuV\n")

	var view []format.Block
	require.NoError(t, json.Unmarshal([]byte(render("--output json").stdout), &view))
	require.Len(t, view, 3)
	assert.Equal(t, format.Cell{Text: "-18,40\u00a0€", Tone: format.ToneNegative}, view[0].Rows[0][3])

	csv := render("--output csv")
	assert.Contains(t, csv.stdout, "2026-09-05T05:33:20Z;-10,7\r\n")
	assert.Contains(t, csv.stdout, "\r\nerste 50 von 218;;;\r\n")
}

func TestRenderShapes(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(balanceBlock)
	require.NoError(t, err)
	for name, input := range map[string]string{
		"array":            `[$]`,
		"block":            `$`,
		"run":              `{"runId":"run_1","content":"\ud83d","blocks":[$]}`,
		"message":          `{"messageId":"msg_1","metadata":{"blocks":[$]}}`,
		"reply":            `{"extID":"1","status":200,"data":{"runId":"run_1","blocks":[$]}}`,
		"event":            `{"event":"module:event","type":"ai.run.blocks","data":{"blocks":[$]}}`,
		"ask":              `{"type":"delta","text":"Hi"}` + "\n" + `{"type":"blocks","blocks":[$]}` + "\n" + `{"type":"result","blocks":[$]}` + "\n",
		"ask, in an array": `[{"type":"delta","text":"Hi"},{"type":"blocks","blocks":[$]},{"type":"result","blocks":[$]}]`,
		"only its result":  `[{"type":"result","blocks":[$]}]`,
		"runs":             `[{"runId":"run_1"},{"runId":"run_2","blocks":[$]}]`,
		"page of runs":     `{"rows":[{"runId":"run_1","blocks":[$]}],"count":1}`,
		"replies":          `{"status":200,"data":{"runId":"run_1"}} {"status":200,"data":{"blocks":[$]}}`,
		"arrays":           `[[],[$]]`,
		"Notepad":          "\ufeff[\r\n$\r\n]\r\n",
		"PowerShell":       utf16,
	} {
		assert.Equal(t, outcome{stdout: balanceText}, runCLI(t, nil, strings.ReplaceAll(input, "$", balanceBlock), "render", "-"), name)
	}
}

func TestRenderNoBlocks(t *testing.T) {
	for _, input := range []string{`[]`, `{"runId":"run_1","blocks":null}`, `{"messageId":"msg_1","role":"user"}`} {
		assert.Equal(t, outcome{stdout: "[]\n", stderr: "aichat: standard input has no blocks\n"},
			runCLI(t, nil, input, "render", "-", "--output", "json"), input)
	}
}

func TestRenderNamesMalformedBlocks(t *testing.T) {
	input := `[` + balanceBlock + `,{"type":"table","columns":[{"key":"a"}],"rows":[{"a":1e999}]}]`
	for _, output := range []string{"text", "json", "csv"} {
		got := runCLI(t, nil, input, "render", "-", "--output", output)
		assert.Equal(t, exitOK, got.code)
		assert.Contains(t, got.stdout, "409.93")
		assert.Contains(t, got.stderr, "skipped block 2 (table), which is malformed: rows/0/a")
	}
}

func TestRenderNamesNewerBlocks(t *testing.T) {
	assert.Equal(t, outcome{
		stdout: balanceText,
		stderr: "aichat: skipped block 1 (heatmap), whose type or schema is newer than this program\n" +
			"aichat: skipped block 2 (table), whose type or schema is newer than this program\n",
	}, runCLI(t, nil, `[{"type":"heatmap"},{"type":"table","schema":2},`+balanceBlock+`]`, "render", "-"))
}

func TestRenderPrintsTheTextAndThenTheBlocks(t *testing.T) {
	const history = `{"messages":[{"messageId":"1","role":"user","content":"Balance?"},
		{"messageId":"2","role":"assistant","content":"**+$5** ![a](http://a.example)","metadata":{"blocks":[` + balanceBlock + `]}}]}`
	assert.Equal(t, outcome{stdout: "Balance?\n\n**+$5** ![a] (http://a.example)\n\n- **Café:** 90,071,992,547,409.93\n"},
		runCLI(t, nil, history, "render", "-", "--output", "markdown"))
	assert.Contains(t, runCLI(t, nil, history, "render", "-", "--output", "html").stdout,
		"<div class=\"aichat-text aichat-question\" dir=\"auto\">\n<p>Balance?</p>\n</div>\n"+
			"<div class=\"aichat-text\" dir=\"auto\">\n<p><strong>+$5</strong> ![a](http://a.example)</p>\n</div>\n<figure")
	assert.Contains(t, runCLI(t, nil, `{"runId":"1","state":"failed","content":"You have 1"}`, "render", "-", "--output", "html").stderr, "state is failed")
}

func TestTheCurrencyFlagKeepsPence(t *testing.T) {
	const amount = `{"type":"metrics","items":[{"key":"a","format":"money","value":2750}]}`
	for code, want := range map[string]string{"GBp": "GBp\u00a02,750.00", "gbp": "£2,750.00", "usdt": "USDT\u00a02,750.00"} {
		assert.Equal(t, outcome{stdout: "a  " + want + "\n"}, runCLI(t, nil, amount, "render", "-", "--currency", code))
	}
}

func TestRenderBadInput(t *testing.T) {
	for input, cause := range map[string]string{
		"":                             "empty",
		"[\r\n  {\"é\": 1,,}]":         "line 2, column 11: not JSON",
		"[\n{":                         "line 2, column 2: not JSON: unexpected EOF",
		"<html>":                       "line 1, column 1: not JSON",
		"[] x":                         "line 1, column 4: not JSON",
		"[\"Caf\xe9\"]":                "line 1, column 6: not UTF-8",
		strings.Repeat("[", 1_000_000): "depth",
		`42`:                           "want a blocks array",
		`{"name":"package"}`:           "want a blocks array",
		`{"blocks":{}}`:                "want a JSON array",
		`[[[[[[[[[[]]]]]]]]]]`:         "want a blocks array",
		`{"type":"delta","text":"a"}{"type":"gap"}`:              `not the "result" line`,
		`[{"type":"delta","text":"a"}]`:                          `not the "result" line`,
		`{"status":409,"data":{"error":"AI_CONVERSATION_BUSY"}}`: "AI_CONVERSATION_BUSY",
	} {
		got := runCLI(t, nil, input, "render", "-")
		assert.Equal(t, exitFailure, got.code, cause)
		assert.Contains(t, got.stderr, cause)
		assert.Empty(t, got.stdout)
	}
	assert.Contains(t, runCLI(t, nil, strings.Repeat(" ", maxInput+1), "render", "-").stderr, "64 MiB")
}

func TestRenderJSONHasNoRawControls(t *testing.T) {
	const title = `\u001b[2J\u007f\u009b\u202e`
	got := runCLI(t, nil, `{"type":"metrics","title":"`+title+`","items":[]}`, "render", "-", "--output", "json")
	assert.Contains(t, got.stdout, `"title":"`+title+`"`)
}

func TestRenderTakesEveryAnswer(t *testing.T) {
	const one, two = `"blocks":[{"type":"metrics","title":"One","items":[]}]`, `"blocks":[{"type":"metrics","title":"Two","items":[]}]`
	const messages = `[{"messageId":"1"},{"messageId":"2","metadata":{` + one + `}},{"messageId":"3","metadata":{` + two + `}}]`
	for _, input := range []string{
		messages, `{"conversation":{},"messages":` + messages + `}`,
		`{"type":"blocks",` + one + `}{"type":"result",` + one + `}{"type":"result",` + two + `}{"type":"result","blocks":[]}`,
	} {
		got := runCLI(t, nil, input, "render", "-")
		assert.Equal(t, "One\nNo data\n\nTwo\nNo data\n", got.stdout, got.stderr)
	}
}

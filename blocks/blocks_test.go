package blocks_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat/blocks"
)

func decode(t *testing.T, data string) blocks.List {
	t.Helper()
	list, err := blocks.Decode([]byte(data))
	require.NoError(t, err)
	return list
}

func table(rows string) string {
	return `{"type":"table","schema":1,"columns":[{"key":"a","format":"money"}],"rows":` + rows + `}`
}

// exactJSON parses without floats, so that comparing two results compares digits.
func exactJSON(t testing.TB, data []byte) (v any) {
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	require.NoError(t, d.Decode(&v))
	return v
}

func TestTheModulesExamples(t *testing.T) {
	data, err := os.ReadFile("testdata/module.json")
	require.NoError(t, err)
	list := decode(t, string(data))
	require.Len(t, list, 3)

	positions := list[0].(*blocks.Table)
	assert.Equal(t, blocks.Header{Source: "get_open_trades", Title: "Open positions", TitleKey: "ai.blocks.openPositions"}, positions.Header)
	require.Len(t, positions.Columns, 4)
	assert.Equal(t, blocks.Field{Key: "profit", Label: "P&L", LabelKey: "ai.columns.profit", Format: blocks.FormatMoney}, positions.Columns[3])
	assert.Equal(t, &blocks.Truncation{Shown: 50, Total: 218}, positions.Truncated)
	require.Equal(t, 2, positions.Rows.Len())
	assert.Equal(t, blocks.Text("XAUUSD"), positions.Rows.Get(1, "symbol"))
	assert.Equal(t, blocks.Int(0), positions.Rows.Get(0, "cmd"))
	profit, ok := positions.Rows.Get(0, "profit").Decimal()
	assert.True(t, ok)
	assert.Equal(t, "-18.4", profit.String())

	state := list[1].(*blocks.Metrics)
	require.Len(t, state.Items, 2)
	assert.Equal(t, blocks.Field{Key: "balance", Label: "Balance", LabelKey: "ai.metrics.balance", Format: blocks.FormatMoney, Currency: "USD"}, state.Items[0].Field)
	assert.Equal(t, "5200.45", state.Items[0].Value.String())
	assert.Equal(t, blocks.FormatPercent, state.Items[1].Format)

	chart := list[2].(*blocks.Series)
	assert.Equal(t, blocks.FormatDateTime, chart.X.Format)
	assert.Equal(t, "ai.series.cumulativePnl", chart.Series[0].LabelKey)
	assert.Equal(t, blocks.Int(1788686400), chart.Points.Get(2, "close_time"))
	assert.Equal(t, "-10.7", chart.Points.Get(1, "cumulative").String())

	stored, err := json.Marshal(list)
	require.NoError(t, err)
	assert.Equal(t, exactJSON(t, data), exactJSON(t, stored))
}

func TestValuesReadAsMeant(t *testing.T) {
	for sent, want := range map[string]string{
		`12345678901234567890123.4550`: "12345678901234567890123.4550", `1e-400`: "1e-400", `"-18.40"`: "-18.40", `true`: "1", `false`: "0",
		`null`: "", `""`: "", `"1,5"`: "", `" 1"`: "", `"1 "`: "", `"1e401"`: "", `"NaN"`: "", `[1]`: "", `{"a":1}`: "",
	} {
		v := decode(t, "["+table(`[{"a":`+sent+`}]`)+"]")[0].(*blocks.Table).Rows.Get(0, "a")
		digits, ok := v.Digits()
		assert.Equal(t, want, digits, sent)
		assert.Equal(t, want != "", ok, sent)
		_, ok = v.Decimal()
		assert.Equal(t, want != "", ok, sent)
	}
}

func TestInt64IsExactOrRefuses(t *testing.T) {
	for sent, want := range map[string]int64{"9223372036854775807": 1<<63 - 1, "1.0": 1, "1e3": 1000, "9223372036854775808": 0, "1.5": 0, "1e400": 0} {
		var v blocks.Value
		require.NoError(t, json.Unmarshal([]byte(sent), &v))
		n, ok := v.Int64()
		assert.Equal(t, want, n, sent)
		assert.Equal(t, want != 0, ok, sent)
	}
}

func TestKeysComeInAnyOrder(t *testing.T) {
	rows := decode(t, `[{"rows":[{"b":1,"a":2},{"a":3,"c":null,"b":4,"a":5},{}],"columns":[{"key":"a"},{"key":"b"}],"type":"table"}]`)[0].(*blocks.Table).Rows
	assert.Equal(t, []blocks.Value{blocks.Int(2), blocks.Int(1), blocks.Int(5), blocks.Int(4), {}, {}},
		[]blocks.Value{rows.Get(0, "a"), rows.Get(0, "b"), rows.Get(1, "a"), rows.Get(1, "b"), rows.Get(2, "a"), rows.Get(0, "none")})
	assert.Equal(t, blocks.KindNull, rows.Get(1, "c").Kind())
	assert.Equal(t, blocks.KindAbsent, rows.Get(0, "c").Kind())
}

func TestABadBlockCostsNoOther(t *testing.T) {
	for block, why := range map[string]string{
		`{"type":"heatmap","rows":7}`:                     "",
		`{"rows":7,"type":"table","schema":2}`:            "",
		`7`:                                               "want a JSON object, got number",
		`{"columns":[]}`:                                  `no "type"`,
		`{"type":"table","schema":"one"}`:                 "schema: want a whole number",
		`{"type":"table","rows":[]}`:                      `no "columns"`,
		`{"type":"table","columns":[{"key":"a"}]}`:        `no "rows"`,
		`{"type":"table","columns":[{}],"rows":[]}`:       `columns/0: no "key"`,
		`{"type":"metrics"}`:                              `no "items"`,
		`{"type":"metrics","items":[{"label":1}]}`:        "items/0/label: want a JSON string, got number",
		`{"type":"series","series":[],"points":[]}`:       `no "x"`,
		table(`[[1]]`):                                    "rows/0: want a JSON object, got array",
		table(`[{"a":1},{"a":1e401}]`):                    "rows/1/a: a number has over 100 characters",
		table(`[{"a":` + strings.Repeat("9", 101) + `}]`): "over 100 characters",
		table(`[],"truncated":{"shown":1}`):               `"shown" and "total"`,
	} {
		data := "[" + table("[]") + "," + block + "," + table(`[{"a":1}]`) + "]"
		list := decode(t, data)
		require.Len(t, list.Skipped(), 1, block)
		assert.IsType(t, &blocks.Table{}, list[2], block)
		skipped := list.Skipped()[0]
		assert.Equal(t, 1, skipped.Index)
		if why == "" {
			require.NoError(t, skipped.Err, block)
		} else {
			require.ErrorContains(t, skipped.Err, why, block)
		}
		stored, err := json.Marshal(list)
		require.NoError(t, err)
		assert.Equal(t, exactJSON(t, []byte(data)), exactJSON(t, stored))
	}
}

func TestStoringKeepsWhatWeDoNotKnow(t *testing.T) {
	data := []byte(`[{"items":7,"x":null,"type":"table","schema":1,"footer":{"sum":1.10},"columns":[{"key":"a","format":"sparkline","width":3}],
		"rows":[{"a":[1,2],"digits":5}],"truncated":{"shown":1,"total":2,"by":"profit"}},
		{"type":"metrics","schema":1,"columns":[{"key":"a"}],"items":[{"key":"a","value":null,"hint":"é\n"},{"key":"b"}]}]`)
	var list blocks.List
	require.NoError(t, json.Unmarshal(data, &list))
	assert.Empty(t, list.Skipped())
	stored, err := json.Marshal(list)
	require.NoError(t, err)
	assert.Equal(t, exactJSON(t, data), exactJSON(t, stored))

	one, err := json.Marshal(list[0])
	require.NoError(t, err)
	var again blocks.Table
	require.NoError(t, json.Unmarshal(one, &again))
	assert.Equal(t, list[0], &again)
	require.ErrorContains(t, json.Unmarshal(one, new(blocks.Series)), "not a series block")
}

func TestWhatIsNotAListIsRefused(t *testing.T) {
	for _, data := range []string{``, `{}`, `[`, `[{"type":"table"`, `[] []`, `[]x`, `[1,]`, strings.Repeat("[", 1_000_000)} {
		_, err := blocks.Decode([]byte(data))
		require.Error(t, err, "%.20s", data)
		assert.Less(t, len(err.Error()), 100)
	}
	assert.Nil(t, decode(t, "null"))
	assert.NotNil(t, decode(t, " [ ] "))
}

func TestBadUTF8IsReplaced(t *testing.T) {
	rows := decode(t, "["+table("[{\"a\":\"x\xffy\\ud83c\"}]")+"]")[0].(*blocks.Table).Rows
	assert.Equal(t, "x\uFFFDy\uFFFD", rows.Get(0, "a").String())
}

func TestSparseRowsStaySmall(t *testing.T) {
	const n = 20_000
	var rows, columns []string
	for i := range n {
		rows = append(rows, fmt.Sprintf(`{"k%d":%d}`, i, i))
		columns = append(columns, fmt.Sprintf(`{"key":"k%d"}`, i))
	}
	sparse := decode(t, "["+table("["+strings.Join(rows, ",")+"]")+"]")[0].(*blocks.Table)
	assert.Equal(t, blocks.Int(n-1), sparse.Rows.Get(n-1, fmt.Sprint("k", n-1)))

	wide := decode(t, `[{"type":"table","columns":[`+strings.Join(columns, ",")+`],"rows":[`+strings.Join(rows, ",")+`]}]`)
	require.ErrorContains(t, wide.Skipped()[0].Err, "over the limit of 4194304 cells")
}

func FuzzDecode(f *testing.F) {
	module, err := os.ReadFile("testdata/module.json")
	require.NoError(f, err)
	f.Add(module)
	f.Add([]byte("[" + table(`[{"b":"\u00e9","a":1e5,"b":[{}]}],"truncated":null`) + `,{"type":"new"},null]`))
	f.Fuzz(func(t *testing.T, data []byte) {
		list, err := blocks.Decode(data)
		if err != nil {
			return
		}
		require.True(t, json.Valid(data))
		stored, err := list.MarshalJSON()
		require.NoError(t, err)
		again, err := blocks.Decode(stored)
		require.NoError(t, err)
		require.Len(t, again.Skipped(), len(list.Skipped()))
		restored, err := again.MarshalJSON()
		require.NoError(t, err)
		require.Equal(t, string(stored), string(restored))
	})
}

package format_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/language"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/format"
)

func TestViewJSON(t *testing.T) {
	list := decode(t, `[
		{"type":"table","title":"Open positions","truncated":{"shown":50,"total":1218},
		 "columns":[{"key":"symbol","format":"symbol"},{"key":"profit","label":"P&L","format":"money"}],
		 "rows":[{"symbol":"EURUSD","profit":-18.4},{"profit":-0.004}]},
		{"type":"heatmap"}, {"type":"table"},
		{"type":"table","columns":[{"key":"a"}],"rows":[]},
		{"type":"metrics","title":"Account state","items":[
		 {"key":"balance","label":"Balance","value":-5200.45,"format":"money","currency":"EUR"},
		 {"key":"profit","label":"P&L","value":1,"format":"money"}]},
		{"type":"series","title":"Cumulative result","x":{"key":"t","label":"Close time","format":"datetime"},
		 "series":[{"key":"cumulative","label":"Cumulative P&L","format":"money"}],
		 "points":[{"t":1788486400,"cumulative":"43.50"},{"t":1788586400}]}]`)
	const want = `[
		{"type":"table","title":"Open positions","note":"first 50 of 1,218","truncated":true,
		 "columns":[{"key":"symbol","label":"symbol","align":"start","monospace":true},{"key":"profit","label":"P&L","align":"end"}],
		 "rows":[[{"text":"EURUSD"},{"text":"-$18.40","tone":"negative"}],[{"text":""},{"text":"$0.00"}]]},
		{"type":"table","title":"","note":"A table or chart could not be shown.","malformed":true,"columns":[],"rows":[]},
		{"type":"table","title":"","note":"No data","columns":[{"key":"a","label":"a","align":"start"}],"rows":[]},
		{"type":"metrics","title":"Account state","items":[
		 {"key":"balance","label":"Balance","text":"-€5,200.45"},
		 {"key":"profit","label":"P&L","text":"+$1.00","tone":"positive"}]},
		{"type":"series","title":"Cumulative result","x":{"key":"t","label":"Close time"},
		 "series":[{"key":"cumulative","label":"Cumulative P&L"}],
		 "points":[{"x":{"value":1788486400,"text":"Sep 4, 2026, 1:46:40 AM"},"y":[{"value":43.5,"text":"+$43.50"}]},
		           {"x":{"value":1788586400,"text":"Sep 5, 2026, 5:33:20 AM"},"y":[{"value":null,"text":""}]}]}]`

	f := format.New(language.English, format.Options{Currency: "USD"})
	data, err := json.Marshal(f.View(list))
	require.NoError(t, err)
	assert.JSONEq(t, want, string(data))

	var back []format.Block
	require.NoError(t, json.Unmarshal(data, &back))
	again, err := json.Marshal(back)
	require.NoError(t, err)
	assert.Equal(t, string(data), string(again))

	assert.Equal(t, []format.Block{}, f.View(nil))
}

func TestPointsComeInOrderWithTimesInSeconds(t *testing.T) {
	list := decode(t, `[{"type":"series","x":{"key":"t","format":"datetime"},"series":[{"key":"y","format":"money"}],"truncated":{"shown":3,"total":74},
		"points":[{"t":1788686400,"y":3,"currency":"EUR"},{"t":1788486400500,"y":1},{"t":"1788586400","y":2}]}]`)
	view := inDollars.View(list)[0]
	assert.True(t, view.Truncated)
	var got []string
	for _, p := range view.Points {
		got = append(got, p.X.Value.String()+" "+p.X.Text[:5]+" "+p.Y[0].Text)
	}
	assert.Equal(t, []string{"1788486400.5 Sep 4 $1.00", "1788586400 Sep 5 $2.00", "1788686400 Sep 6 €3.00"}, got)

	assert.Equal(t, text(t, format.Options{}, series(t, `{"x":1,"y":5},{"x":2,"y":7},{"x":10,"y":6}`)),
		text(t, format.Options{}, series(t, `{"x":10,"y":6},{"x":1,"y":5},{"x":2,"y":7}`)))
}

func TestASmallBlockCannotMakeAHugeView(t *testing.T) {
	distinct := func(n int) (columns, row string) {
		for i := range n {
			columns, row = columns+fmt.Sprintf(`,{"key":"k%d"}`, i), row+fmt.Sprintf(`,"k%d":1`, i)
		}
		return columns[1:], "{" + row[1:] + "}"
	}
	repeat := func(element string, n int) string { return strings.Repeat(element+",", n-1) + element }
	columns, fullRow := distinct(200)
	for name, c := range map[string]struct {
		columns, rows string
		refused       bool
	}{
		"empty rows":             {columns, repeat(`{}`, 500), true},
		"one value in each cell": {repeat(`{"key":"a"}`, 200), repeat(`{"a":1}`, 500), true},
		"one long text":          {repeat(`{"key":"a"}`, 200), `{"a":"` + strings.Repeat("x", 10_000) + `"}`, true},
		"wide and full":          {columns, repeat(fullRow, 100), false},
		"wide and mostly empty":  {columns, repeat(fullRow+`,{},{},{},{}`, 20), false},
	} {
		view := inDollars.View(table(t, c.columns, c.rows))[0]
		assert.Equal(t, c.refused, view.Malformed, name)
		assert.Equal(t, c.refused, len(view.Rows) == 0, name)
	}
}

func table(t testing.TB, columns, rows string) blocks.List {
	t.Helper()
	list := decode(t, fmt.Sprintf(`[{"type":"table","columns":[%s],"rows":[%s]}]`, columns, rows))
	require.Empty(t, list.Skipped())
	return list
}

// texts returns a table's cells, row after row.
func texts(f *format.Formatter, list blocks.List) (cells []string) {
	for _, row := range f.View(list)[0].Rows {
		for _, cell := range row {
			cells = append(cells, cell.Text)
		}
	}
	return cells
}

func TestCurrencyPrecedence(t *testing.T) {
	f := format.New(language.English, format.Options{Currency: "USD"})
	const money = `{"key":"m","format":"money"}`
	for name, c := range map[string]struct {
		column, rows string
		want         []string
	}{
		"column first":       {`{"key":"m","format":"money","currency":"GBP"}`, `{"m":1,"currency":"EUR"}`, []string{"£1.00"}},
		"row, then account":  {money, `{"m":1,"currency":"JPY"},{"m":1},{"m":1,"currency":"EUR"},{"m":1,"currency":null}`, []string{"¥1", "$1.00", "€1.00", "$1.00"}},
		"several logins":     {money, `{"m":1,"login":1},{"m":1,"login":2,"currency":"EUR"},{"m":1,"login":1}`, []string{"1.00", "€1.00", "1.00"}},
		"logins past 2^53":   {money, `{"m":1,"login":9007199254740992},{"m":1,"login":9007199254740993}`, []string{"1.00", "1.00"}},
		"one login, respelt": {money, `{"m":1},{"m":1,"login":1000},{"m":1,"login":"1000"},{"m":1,"login":1e3}`, []string{"$1.00", "$1.00", "$1.00", "$1.00"}},
	} {
		assert.Equal(t, c.want, texts(f, table(t, c.column, c.rows)), name)
	}
}

func TestPriceDecimals(t *testing.T) {
	list := table(t, `{"key":"open","format":"price"},{"key":"sl","format":"price"}`, `
		{"symbol":"EURUSD","open":1.1,"sl":1.09,"digits":4},
		{"symbol":"EURUSD","open":1.1,"sl":1.09},
		{"symbol":"XAUUSD","open":2345,"sl":2300.5,"digits":1000000000},
		{"symbol":"XAUUSD","open":2345.60},
		{"symbol":"USDJPY","open":151.5,"sl":150,"digits":"0"},
		{"symbol":"PEPE","open":0.0000012345678,"sl":1e-6}`)
	f := format.New(language.English, format.Options{PriceDigits: func(symbol string) (int, bool) { return 5, symbol == "EURUSD" }})
	assert.Equal(t, []string{
		"1.1000", "1.0900",
		"1.10000", "1.09000",
		"2,345.00", "2,300.50",
		"2,345.60", "",
		"152", "150",
		"0.00000123", "0.00000100",
	}, texts(f, list))
}

// The expected texts are those of Intl.DateTimeFormat.
func TestALongNameOfAMonthIsWhole(t *testing.T) {
	list := decode(t, `[{"type":"metrics","items":[{"key":"t","format":"datetime","value":1789080000}]}]`)
	for locale, want := range map[string]string{"ml-IN": "2026 സെപ്റ്റം 10, 10:40:00 PM", "km-KH": "10 កញ្ញា 2026, 10:40:00 PM"} {
		f := format.New(language.MustParse(locale), format.Options{Location: time.UTC})
		assert.Equal(t, want, f.View(list)[0].Items[0].Text)
	}
}

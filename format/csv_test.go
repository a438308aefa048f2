package format_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/language"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/format"
)

func csvText(t require.TestingT, locale string, opts format.Options, list blocks.List) string {
	var out strings.Builder
	require.NoError(t, format.New(language.MustParse(locale), opts).WriteCSV(&out, list))
	return out.String()
}

func csvLines(each ...string) string { return strings.Join(each, "\r\n") + "\r\n" }

func TestCSV(t *testing.T) {
	list := decode(t, `[
		{"type":"table","columns":[
		  {"key":"login","format":"login"},{"key":"cmd","labelKey":"ai.columns.side","format":"tradeType"},
		  {"key":"profit","format":"money"},{"key":"t","format":"time"},{"key":"note","label":"=cmd()"}],
		 "rows":[
		  {"login":9007199254740993,"cmd":1,"profit":-1234.5670,"t":1788486400,"note":"a, \"b\"\nc"},
		  {"login":1e3,"cmd":-1,"profit":"-1e-7","t":0,"note":-5},
		  {"login":"-x","profit":"-1+1","t":-3000000000}]},
		{"type":"heatmap"},
		{"type":"metrics","title":"Account","items":[
		  {"label":"Balance","value":5200.45,"format":"money","currency":"USD"},
		  {"label":"Credit","value":0,"format":"money"},{"label":"Level","value":415.01,"format":"percent"}]},
		{"type":"series","x":{"key":"x"},"series":[{"key":"y","format":"number"}],"points":[{"x":1,"y":2.50}]}]`)
	assert.Equal(t, "\ufeff"+csvLines(
		`login;Richtung;profit;t;'=cmd()`,
		`9007199254740993;Verkauf;-1234,5670;2026-09-04T03:46:40+02:00;"a, ""b""`,
		`c"`,
		`1000;-1;-0,0000001;;-5`,
		`'-x;;'-1+1;1874-12-07T18:40:00Z;`,
		``,
		`Account;Wert;Währung`,
		`Balance;5200,45;USD`,
		`Credit;0;EUR`,
		`Level;415,01;`,
		``,
		`x;y`,
		`1;2,50`,
	), csvText(t, "de", format.Options{Currency: "EUR", Location: zone(t, "Europe/Berlin")}, list))
}

func TestCSVText(t *testing.T) {
	for sent, want := range map[string]string{
		`"=1+1"`:       `'=1+1`,
		`"  @SUM(A1)"`: `'  @SUM(A1)`,
		`"\r+1"`:       `'+1`,
		`"\tx"`:        "'\tx",
		`"＝1"`:         `'＝1`,
		`"a;=1+1"`:     `a;'=1+1`,
		`"a-b=c; d@e"`: `a-b=c; d@e`,
		`null`:         `""`, // an empty line would lose the row
	} {
		assert.Equal(t, csvLines("a", want), strings.TrimPrefix(csvText(t, "en", format.Options{}, table(t, `{"key":"a"}`, `{"a":`+sent+`}`)), "\ufeff"), sent)
	}
}

func TestCSVFollowsTheLocalesDecimalMark(t *testing.T) {
	list := table(t, `{"key":"p","format":"price"},{"key":"new","format":"ratio"},{"key":"t","format":"datetime"}`, `{"p":149.123,"new":1.125,"t":1788486400000}`)
	const point, comma = "p,new,t\r\n149.123,1.125,2026-09-04T01:46:40Z\r\n", "p;new;t\r\n149,123;1,125;2026-09-04T01:46:40Z\r\n"
	for locale, want := range map[string]string{"en": point, "de-CH": point, "ar-EG": point, "es-MX": point, "de": comma, "ru": comma, "pt-BR": comma, "en-DE": comma} {
		assert.Equal(t, want, csvText(t, locale, format.Options{}, list), locale)
	}
}

func TestCSVHasAByteOrderMarkUnlessItIsASCII(t *testing.T) {
	list := table(t, `{"key":"s","labelKey":"ai.columns.symbol"}`, `{"s":"EURUSD"}`)
	assert.Equal(t, "\ufeffСимвол\r\nEURUSD\r\n", csvText(t, "ru", format.Options{}, list))
	assert.Equal(t, "Symbol\r\nEURUSD\r\n", csvText(t, "en", format.Options{}, list))
}

func TestCSVSaysWhatIsMissing(t *testing.T) {
	const cut = `"truncated":{"shown":50,"total":59}`
	list := decode(t, `[
		{"type":"table","columns":[{"key":"a"},{"key":"b"}],"rows":[{"a":1,"b":2}],`+cut+`},
		{"type":"series","x":{"key":"x"},"series":[{"key":"y"}],"points":[{"x":1,"y":2}],`+cut+`},
		{"type":"metrics","items":[{"key":"k","value":1}],`+cut+`},
		{"type":"table","columns":7}]`)
	assert.Equal(t, csvLines(
		"a,b", "1,2", "first 50 of 59,", "",
		"x,y", "1,2", "first 50 of 59,", "",
		",Value,Currency", "k,1,", "first 50 of 59,,", "",
		"A table or chart could not be shown.",
	), csvText(t, "en", format.Options{}, list))
}

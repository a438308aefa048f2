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

func csvText(t require.TestingT, opts format.Options, list blocks.List) string {
	var out strings.Builder
	require.NoError(t, format.New(language.German, opts).WriteCSV(&out, list))
	return out.String()
}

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
	assert.Equal(t, lines(
		`login,Richtung,profit,t,'=cmd()`,
		`9007199254740993,Verkauf,-1234.5670,2026-09-04T03:46:40+02:00,"a, ""b""`,
		`c"`,
		`1000,-1,-0.0000001,,-5`,
		`'-x,,'-1+1,1874-12-07T18:40:00Z,`,
		``,
		`Account,Wert,Währung`,
		`Balance,5200.45,USD`,
		`Credit,0,EUR`,
		`Level,415.01,`,
		``,
		`x,y`,
		`1,2.50`,
	), csvText(t, format.Options{Currency: "EUR", Location: zone(t, "Europe/Berlin")}, list))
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
		assert.Equal(t, lines("a", want), csvText(t, format.Options{}, table(t, `{"key":"a"}`, `{"a":`+sent+`}`)), sent)
	}
}

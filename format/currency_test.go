package format_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/language"

	"github.com/aichat/aichat/format"
)

var inDollars = format.New(language.English, format.Options{Currency: "USD"})

func TestTheViewersCurrencyIsOnlyForTheirOwnAmounts(t *testing.T) {
	for members, want := range map[string]string{
		`"source":"get_open_trades","rows":[{"sum":5,"login":1,"order":1},{"login":1,"order":2}]`: "$5.00",
		`"source":"get_margin_calls","rows":[{"sum":5,"login":1}]`:                                "5.00",
		`"source":"list_groups","rows":[{"sum":5}]`:                                               "5.00",
		`"source":"find_accounts","rows":[{"sum":5,"currency":"GBP"}]`:                            "£5.00",
		`"rows":[{"sum":5,"id":1},{"id":2}]`:                                                      "5.00",
		`"rows":[{"sum":5,"currency":978}]`:                                                       "5.00",
	} {
		list := decode(t, `[{"type":"table","columns":[{"key":"sum","format":"money"},{"key":"order","format":"login"},
			{"key":"id","labelKey":"ai.columns.login","format":"login"}],`+members+`}]`)
		assert.Equal(t, want, inDollars.View(list)[0].Rows[0][0].Text, members)
	}
}

func TestCSVNamesCurrenciesThatDiffer(t *testing.T) {
	const sum, fee = `{"key":"sum","label":"Sum","format":"money"}`, `{"key":"fee","label":"Fee","format":"money","currency":"BTC"}`
	for members, want := range map[string]string{
		`"columns":[` + sum + `],"rows":[{"sum":2750,"currency":"GBp"}]`:                                                 "Sum,Currency\n2750,GBp\n",
		`"columns":[` + sum + `],"rows":[{"sum":1},{"sum":2,"currency":"USD"}]`:                                          "Sum\n1\n2\n",
		`"columns":[` + sum + `],"rows":[{"sum":1},{"sum":2,"currency":"EUR"}]`:                                          "Sum,Currency\n1,USD\n2,EUR\n",
		`"columns":[` + sum + `,` + fee + `],"rows":[{"sum":1,"fee":2}]`:                                                 "Sum,Fee (BTC),Currency\n1,2,USD\n",
		`"columns":[` + sum + `,{"key":"currency","label":"In"}],"rows":[{"sum":1,"currency":"GBP"},{"currency":"EUR"}]`: "Sum,In\n1,GBP\n,EUR\n",
	} {
		var out strings.Builder
		require.NoError(t, inDollars.WriteCSV(&out, decode(t, `[{"type":"table",`+members+`}]`)))
		assert.Equal(t, want, strings.ReplaceAll(out.String(), "\r\n", "\n"))
	}
}

func TestATruncatedChartClaimsNoTotal(t *testing.T) {
	for truncated, want := range map[string]string{`null`: "Total  $2.00", `{"shown":2,"total":9}`: "Total"} {
		var out strings.Builder
		require.NoError(t, inDollars.WriteText(&out, decode(t, `[{"type":"series","title":"Result","x":{"key":"x"},
			"series":[{"key":"y","label":"Total","format":"money"}],"points":[{"x":1,"y":1},{"x":2,"y":2}],"truncated":`+truncated+`}]`)))
		assert.Equal(t, want, strings.Split(out.String(), "\n")[1])
	}
}

package format_test

import (
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/language"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/format"
	"github.com/aichat/aichat/format/internal/cldr"
)

func TestValue(t *testing.T) {
	f := format.New(language.English, format.Options{})
	for name, cases := range map[blocks.Format]map[string]string{
		"text":     {`"a <b>"`: "a <b>", `1.50`: "1.50", `null`: "", `true`: "true"},
		"symbol":   {`"EURUSD"`: "EURUSD"},
		"number":   {`"1234.5"`: "1,234.5", `-0.000000004`: "-0.000000004", `999.999999995`: "1,000", `0e5`: "0", `12E+2`: "1,200", `"n/a"`: "n/a", `""`: ""},
		"money":    {`5200.4`: "5,200.40", `0.123456789`: "0.12345679", `1e-9`: "0.000000001", `true`: "true", `[1]`: "[1]", `"1,5"`: "1,5", `null`: ""},
		"percent":  {`415.01`: "415.01 %", `-0.004`: "0.00 %"},
		"lots":     {`0.005`: "0.01", `-0.005`: "-0.01", `0.004`: "0.004", `-4.0e-3`: "-0.0040", `0.000`: "0.00", `1e-20`: "0.00000000000000000001", `-1e-400`: "0.00"},
		"price":    {`1.08510`: "1.08510", `1.0851000000000002`: "1.08510000", `151`: "151", `0.0000000031`: "0.0000000031", `15e-1`: "1.5"},
		"time":     {`1788486400`: "1:46:40 AM", `1.7884864e12`: "1:46:40 AM", `0`: "", `"soon"`: "soon"},
		"datetime": {`"1788486400"`: "Sep 4, 2026, 1:46:40 AM", `1.7884864009e9`: "Sep 4, 2026, 1:46:40 AM", `0.0`: "", `-60000000000`: "Sep 3, 68, 1:20:00 PM", `253402214399`: "Dec 30, 9999, 11:59:59 PM", `-1`: "Dec 31, 1969, 11:59:59 PM", `1788486400999`: "Sep 4, 2026, 1:46:40 AM", `1788486400000000`: "1788486400000000", `-1e30`: "-1e30"},
		"login":    {`9007199254740993123456`: "9007199254740993123456", `1e6`: "1000000", `1001.0`: "1001", `"007"`: "007", `1.50`: "1.50"},
		"boolean":  {`1`: "Yes", `0`: "No", `true`: "Yes", `"0"`: "No", `2`: "2", `null`: ""},
		"enabled":  {`1`: "Enabled", `false`: "Disabled"},
		"tradeType": {
			`0`: "Buy", `"1"`: "Sell", `2`: "Buy limit", `6`: "Balance in", `11`: "Sell stop limit",
			`22`: "Stop-out compensation", `23`: "23", `-1`: "-1", `0.5`: "0.5", `true`: "true",
		},
		"tradeState": {`0`: "Open", `3`: "Closed", `9`: "Cancel requested", `13`: "Restore requested", `17`: "17"},
		"duration":   {`1234.50`: "1234.50", `"1h"`: "1h"},
	} {
		for sent, want := range cases {
			assert.Equal(t, want, f.Value(blocks.Field{Format: name}, value(t, sent)), "%s as %s", sent, name)
		}
	}
}

func TestMoney(t *testing.T) {
	for _, c := range []struct{ locale, currency, want string }{
		{"en", "usd", "$1,234.57"},
		{"en", "Gbp", "£1,234.57"},
		{"en", "GBp", "GBp\u00a01,234.567"},
		{"de", "ZAc", "1.234,567\u00a0ZAc"},
		{"en", "USd", "USd\u00a01,234.567"},
		{"en", "USDT", "USDT\u00a01,234.567"},
		{"de", "USC", "1.234,567\u00a0USC"},
		{"en", strings.Repeat("X", 33), "1,234.567"},
		{"ar-EG-u-nu-latn", "EUR", "\u200f1,234.57\u00a0€"},
		// Here ICU departs from the data, and we do not.
		{"en-DE", "USD", "1.234,57\u00a0US$"},
		{"en-DE", "EUR", "€1.234,57"},
		{"pt-CV", "EUR", "1234,57\u00a0€"},
		{"pt-CV", "CVE", "1234$57\u00a0\u200b"},
		{"ht", "EUR", "1\u00a0234,57\u00a0€"},
	} {
		f := format.New(language.MustParse(c.locale), format.Options{Currency: c.currency})
		assert.Equal(t, c.want, f.Value(blocks.Field{Format: blocks.FormatMoney}, value(t, "1234.567")), c)
	}
}

func TestOnlyAKnownPrecisionRoundsToZero(t *testing.T) {
	f := format.New(language.English, format.Options{PriceDigits: func(symbol string) (int, bool) { return 2, symbol == "known" }})
	assert.Equal(t, []string{"0.00000", "0.00", "0.0000000031", "0.00000120", "0.00000000"}, texts(f, table(t, `{"key":"p","format":"price"}`,
		`{"p":3.1e-9,"digits":5},{"p":3.1e-9,"symbol":"known"},{"p":3.1e-9},{"p":1.2e-6},{"p":0}`)))
	assert.Equal(t, []string{"$0.00", "+BTC\u00a00.000000004", "+GBp\u00a02,750.00"}, texts(f, table(t, `{"key":"profit","format":"money"}`,
		`{"profit":0.004,"currency":"USD"},{"profit":4e-9,"currency":"BTC"},{"profit":2750,"currency":"GBp"}`)))
	assert.Equal(t, "0.00", f.Price(value(t, "0.004"), 2))
}

func TestSigned(t *testing.T) {
	f := format.New(language.English, format.Options{Currency: "USD"})
	money := func(f *format.Formatter, key, labelKey string) string {
		return f.Value(blocks.Field{Key: key, LabelKey: labelKey, Format: blocks.FormatMoney}, blocks.Int(5))
	}
	for _, key := range []string{"profit", "net_profit", "cumulative"} {
		assert.Equal(t, "+$5.00", money(f, key, ""), key)
	}
	for _, labelKey := range []string{"ai.columns.profit", "ai.series.cumulativePnl"} {
		assert.Equal(t, "+$5.00", money(f, "x", labelKey), labelKey)
	}
	assert.Equal(t, "$5.00", money(f, "balance", ""))
	assert.Equal(t, "5", f.Value(blocks.Field{Key: "profit", Format: blocks.FormatNumber}, blocks.Int(5)))

	f = format.New(language.English, format.Options{Currency: "USD", Signed: func(f blocks.Field) bool { return f.Key == "storage" }})
	assert.Equal(t, "+$5.00", money(f, "storage", ""))
	assert.Equal(t, "$5.00", money(f, "profit", ""))
}

func TestPrice(t *testing.T) {
	f := format.New(language.German, format.Options{})
	assert.Equal(t, "2.346", f.Price(value(t, "2345.675"), 0))
	assert.Equal(t, "2.345,675", f.Price(value(t, "2345.675"), -1))
	assert.Equal(t, "2.345,675", f.Price(value(t, "2345.675"), 1<<30))
}

func TestLocaleFallback(t *testing.T) {
	for tag, want := range map[string]string{
		"de-CH": "de-CH", "de-JP": "de", "de-Cyrl-AT": "de-AT", "en-Latn-GB": "en-GB", "de-CH-1996": "de-CH",
		"zh-CN": "zh", "zh-TW": "zh-Hant", "zh-HK": "zh-Hant-HK", "zh-Hans-TW": "zh-Hans", "cmn-TW": "zh-Hant",
		"sr-ME": "sr-Latn-ME", "iw": "he", "nb-NO": "no", "es-419": "es-419", "fr-u-ca-buddhist": "fr",
		"tlh": "en", "und": "en", "x-private": "en",
	} {
		assert.Equal(t, want, format.New(language.MustParse(tag), format.Options{}).Locale().String(), tag)
	}
}

func TestAcceptLanguage(t *testing.T) {
	for header, want := range map[string]string{
		"de-CH,de;q=0.9,en;q=0.8":  "de-CH",
		"en;q=0.5, ja":             "ja",
		"tlh, fr;q=0.1":            "fr",
		"xx-YY, fr;q=0.1":          "fr",
		"de;q=0, *":                "en",
		"":                         "en",
		"<script>;;":               "en",
		strings.Repeat("de,", 400): "en",
	} {
		assert.Equal(t, want, format.AcceptLanguage(header).String(), header)
	}
}

func TestDirection(t *testing.T) {
	for tag, want := range map[string]format.Direction{
		"en": "ltr", "ja": "ltr", "pa": "ltr", "ar-AE": "rtl", "he": "rtl", "fa": "rtl", "ur": "rtl", "pa-PK": "rtl",
	} {
		assert.Equal(t, want, format.New(language.MustParse(tag), format.Options{}).Direction(), tag)
	}
}

func TestCaptions(t *testing.T) {
	const key = "ai.blocks.openPositions"
	for tag, want := range map[string]string{
		"en-GB": "Open positions", "de-AT": "Offene Positionen", "zh-CN": "当前持仓", "zh-HK": "未平倉部位",
		"fi": "As sent", "hi-Latn": "As sent",
	} {
		assert.Equal(t, want, format.New(language.MustParse(tag), format.Options{}).Caption(key, "As sent"), tag)
	}

	f := format.New(language.German, format.Options{Translations: map[string]string{
		key: "Positionen", "format.tradeType.0": "Long", "format.tradeState.12": "In Prüfung",
	}})
	assert.Equal(t, "Positionen", f.Caption(key, "As sent"))
	assert.Equal(t, "As sent", f.Caption("ai.blocks.new", "As sent"))
	assert.Equal(t, "Long", f.Value(blocks.Field{Format: blocks.FormatTradeType}, blocks.Int(0)))
	assert.Equal(t, "Verkauf", f.Value(blocks.Field{Format: blocks.FormatTradeType}, blocks.Int(1)))
	assert.Equal(t, "In Prüfung", f.Value(blocks.Field{Format: blocks.FormatTradeState}, blocks.Int(12)))

	finnish := format.New(language.Finnish, format.Options{})
	assert.Equal(t, "Sell", finnish.Value(blocks.Field{Format: blocks.FormatTradeType}, blocks.Int(1)))
}

// TestEveryLocale shares each formatter between goroutines, for the race detector.
func TestEveryLocale(t *testing.T) {
	list := answer(t)
	for i := range cldr.Count {
		id := cldr.At(i).ID
		shared := format.New(language.MustParse(id), format.Options{Currency: "EUR", Width: 60})
		require.Equal(t, id, shared.Locale().String())
		var views [2][]format.Block
		var errs [2]error
		var wg sync.WaitGroup
		for n := range views {
			wg.Go(func() {
				views[n] = shared.View(list)
				errs[n] = shared.WriteText(io.Discard, list)
				format.New(language.Make(id+"-u-nu-latn"), format.Options{}).View(list[1:2])
			})
		}
		wg.Wait()
		require.NoError(t, errors.Join(errs[:]...))
		require.Equal(t, views[0], views[1], id)
		for _, cell := range views[0][0].Rows[0] {
			require.NotRegexp(t, `[¤{}|]`, cell.Text, id)
		}
	}
}

// JSON and HTML take formatted figures as they are, which relies on this.
func TestLocaleDataNeedsNoEscapes(t *testing.T) {
	for i := range cldr.Count {
		l := cldr.At(i)
		assert.NotRegexp(t, `[\x00-\x1f"\\<>&\x{2028}\x{2029}]`, fmt.Sprint(*l, *l.Numbers, *l.Latin, *l.Dates), l.ID)
	}
}

func TestLinksNoNetworkCode(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	assert.Contains(t, strings.Fields(string(out)), "time")
	assert.NotContains(t, strings.Fields(string(out)), "net")
}

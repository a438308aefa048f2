package format_test

import (
	"encoding/csv"
	"encoding/json"
	"flag"
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"
	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/language"
	"pgregory.net/rapid"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/format"
)

// TestMain sets defaults, which -rapid.seed and -rapid.checks override.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "500", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

var literals = rapid.StringMatching(`-?(0|[1-9][0-9]{0,30}|9{1,9})(\.([0-9]{1,20}|[049]{1,9}5))?([eE][+-]?[0-3]?[0-9]{1,2})?`)

func TestEveryDigitSurvives(t *testing.T) {
	f := format.New(language.English, format.Options{})
	rapid.Check(t, func(r *rapid.T) {
		literal := literals.Draw(r, "literal")
		list := series(t, `{"x":1,"y":`+literal+`}`)

		stored, err := json.Marshal(list)
		require.NoError(r, err)
		assert.Contains(r, string(stored), `"y":`+literal+`}`)

		view, err := json.Marshal(f.View(list))
		require.NoError(r, err)
		assert.Contains(r, string(view), `"y":[{"value":`+literal+`,`)

		_, cell, _ := strings.Cut(strings.TrimSpace(csvText(r, "en", format.Options{}, list)), "\n1,")
		assert.NotContains(r, strings.ToLower(cell), "e")
		assert.True(r, decimal.RequireFromString(literal).Equal(decimal.RequireFromString(cell)), cell)
	})
}

func TestRoundsAsDecimalDoes(t *testing.T) {
	places := map[string]int32{"JPY": 0, "USD": 2, "KWD": 3}
	rapid.Check(t, func(r *rapid.T) {
		literal := literals.Draw(r, "literal")
		currency := rapid.SampledFrom([]string{"JPY", "USD", "KWD"}).Draw(r, "currency")
		locale := rapid.SampledFrom([]string{"en", "de-CH", "es", "hi", "he", "nl"}).Draw(r, "locale")
		f := format.New(language.MustParse(locale), format.Options{Currency: currency})
		got := f.Value(blocks.Field{Key: "profit", Format: blocks.FormatMoney}, value(t, literal))

		want := decimal.RequireFromString(literal).Round(places[currency])
		notDigits := regexp.MustCompile(`\D`)
		assert.Equal(r, notDigits.ReplaceAllString(want.StringFixed(places[currency]), ""), notDigits.ReplaceAllString(got, ""))
		assert.Equal(r, want.IsNegative(), strings.Contains(got, "-"), got)
		assert.Equal(r, want.IsPositive(), strings.Contains(got, "+"), got)
	})
}

// hostileText mixes what terminals and spreadsheets act on with ordinary text.
var hostileText = rapid.Custom(func(r *rapid.T) string {
	pieces := []string{
		"\x1b[31m", "\x1b]0;x\x07", "\x00", "\x7f", "\u009b", "\x9b", "\u0085", "\r", "\n", "\t", "\u202e", "\u2067", "\u2069",
		"\u2028", "\u200b", "=", "+", "-", "@", "＝", ";", ",", `"`, " ", "1", "word", "a long text with spaces", "利益", "بيع", "🚀",
		"<b>", "&amp;", "|", "*", "_", "`", "\\", "![a](http://b.example)", "www.b.example", "~", "#", "1. ",
	}
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 8).Draw(r, "pieces"), "")
})

// hostileBlocks has hostile text in every place that a server fills.
var hostileBlocks = rapid.Custom(func(r *rapid.T) blocks.List {
	text := func() string { return hostileText.Draw(r, "text") }
	cell := func() (v blocks.Value) {
		if rapid.Bool().Draw(r, "number") {
			require.NoError(r, v.UnmarshalJSON([]byte(literals.Draw(r, "literal"))))
			return v
		}
		return blocks.Text(text())
	}
	formats := rapid.SampledFrom([]blocks.Format{"text", "number", "money", "price", "datetime", "login", "tradeType", "boolean", "other"})
	keys := []string{"profit", "currency", "digits", "key" + text()}
	var fields []blocks.Field
	var items []blocks.Metric
	for _, key := range keys {
		field := blocks.Field{Key: key, Label: text(), Format: formats.Draw(r, "format"), Currency: text()}
		fields, items = append(fields, field), append(items, blocks.Metric{Field: field, Value: cell()})
	}
	values := make([][]blocks.Value, rapid.IntRange(0, 4).Draw(r, "rows"))
	for i := range values {
		values[i] = []blocks.Value{cell(), cell(), cell(), cell()}
	}
	header, rows := blocks.Header{Title: text()}, blocks.NewRows(keys, values...)
	return blocks.List{
		&blocks.Table{Header: header, Columns: fields, Rows: rows},
		&blocks.Metrics{Header: header, Items: items, Truncated: &blocks.Truncation{Shown: 4, Total: 9}},
		&blocks.Series{Header: header, X: fields[3], Series: fields[:2], Points: rows},
	}
})

func TestAppendJSONIsTheMarshalledView(t *testing.T) {
	same := func(t require.TestingT, locale string, list blocks.List) {
		f := format.New(language.MustParse(locale), format.Options{Currency: "USD"})
		want, err := json.Marshal(f.View(list))
		require.NoError(t, err)
		require.Equal(t, "before,"+string(want), string(f.AppendJSON([]byte("before,"), list)))
	}
	same(t, "en", nil)
	same(t, "de", answer(t))
	same(t, "en", blocks.List{&blocks.Table{}, &blocks.Metrics{}, &blocks.Series{}, nil})
	same(t, "en", series(t, `{"x":[1,
"<"],"y":true},{"x":null}`+",{\"x\":{\n}}"))
	rapid.Check(t, func(r *rapid.T) {
		same(r, rapid.SampledFrom([]string{"en", "fr", "ar-EG"}).Draw(r, "locale"), hostileBlocks.Draw(r, "blocks"))
	})
}

func requireNoControls(t require.TestingT, out, allowed string) {
	require.True(t, utf8.ValidString(out))
	require.False(t, strings.ContainsFunc(out, func(r rune) bool {
		return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) && !strings.ContainsRune(allowed, r)
	}), "%q", out)
}

func TestTextIsSafeAndFits(t *testing.T) {
	ours := regexp.MustCompile("\u2068([^\u2068\u2069\n]*)\u2069")
	narrow := runewidth.Condition{StrictEmojiNeutral: true}
	rapid.Check(t, func(r *rapid.T) {
		width := rapid.OneOf(rapid.Just(0), rapid.IntRange(16, 120)).Draw(r, "width")
		out := text(r, format.Options{Width: width}, hostileBlocks.Draw(r, "blocks"))
		requireNoControls(r, ours.ReplaceAllString(out, "$1"), "\n")
		for line := range strings.Lines(out) {
			if width > 0 {
				require.LessOrEqual(r, narrow.StringWidth(line), width, "%q", line)
			}
		}
	})
}

func TestCSVHasNoFormula(t *testing.T) {
	separators := map[string]rune{"en": ',', "de": ';'}
	otherSeparator := map[string]string{"en": ";", "de": ","}
	formula := regexp.MustCompile(`^(\t|[\s\x{200b}]*[=+\-@＝])`)
	rapid.Check(t, func(r *rapid.T) {
		locale := rapid.SampledFrom([]string{"en", "de"}).Draw(r, "locale")
		out := csvText(r, locale, format.Options{}, hostileBlocks.Draw(r, "blocks"))
		requireNoControls(r, strings.ReplaceAll(out, "\r\n", "\n"), "\n\t")

		reader := csv.NewReader(strings.NewReader(strings.TrimPrefix(out, "\ufeff")))
		reader.Comma, reader.FieldsPerRecord = separators[locale], -1
		records, err := reader.ReadAll()
		require.NoError(r, err)
		for _, record := range records {
			for _, cell := range record {
				if _, err := decimal.NewFromString(strings.Replace(cell, ",", ".", 1)); err != nil {
					require.NotRegexp(r, formula, cell)
					require.NotRegexp(r, otherSeparator[locale]+`[=+\-@]`, cell)
				}
			}
		}
	})
}

func TestSanitizeInFragments(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		sent := hostileText.Draw(r, "text")
		cut := rapid.IntRange(0, len(sent)).Draw(r, "cut")
		joined := format.Sanitize(sent[:cut]) + format.Sanitize(sent[cut:])
		requireNoControls(r, joined, "\n\t")
		if cut == len(sent) || utf8.RuneStart(sent[cut]) {
			assert.Equal(r, format.Sanitize(sent), joined)
		}
	})
}

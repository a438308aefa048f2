package format_test

import (
	"io"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/currency"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/format"
)

// Each benchmark with a baseline formats the same values both ways, in each of
// these locales in turn.
var benchLocales = []string{"en-US", "de-DE", "fr-CH", "hi-IN", "ja-JP", "ar-EG"}

const benchRows = 50

var sink string

func benchFormatters(opts format.Options) (formatters []*format.Formatter) {
	for _, id := range benchLocales {
		formatters = append(formatters, format.New(language.MustParse(id), opts))
	}
	return formatters
}

func benchTable(field blocks.Field, next func() blocks.Value) blocks.List {
	rows := make([][]blocks.Value, benchRows)
	for i := range rows {
		rows[i] = []blocks.Value{next()}
	}
	return blocks.List{&blocks.Table{Columns: []blocks.Field{field}, Rows: blocks.NewRows([]string{field.Key}, rows...)}}
}

func benchView(b *testing.B, opts format.Options, list blocks.List) {
	formatters := benchFormatters(opts)
	b.ReportAllocs()
	for b.Loop() {
		for _, f := range formatters {
			sink = f.View(list)[0].Rows[0][0].Text
		}
	}
	reportPerCell(b)
}

func reportPerCell(b *testing.B) {
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(benchLocales)*benchRows), "ns/cell")
}

func BenchmarkMoney(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	var floats []float64
	list := benchTable(blocks.Field{Key: "profit", Format: blocks.FormatMoney}, func() blocks.Value {
		amount := decimal.New((random.Int64N(2e9)-1e9)>>random.IntN(24), -2)
		floats = append(floats, amount.InexactFloat64())
		return blocks.Number(amount)
	})
	b.Run("View", func(b *testing.B) { benchView(b, format.Options{Currency: "USD"}, list) })
	b.Run("baseline=x-text", func(b *testing.B) {
		var printers []*message.Printer
		for _, id := range benchLocales {
			printers = append(printers, message.NewPrinter(language.MustParse(id)))
		}
		b.ReportAllocs()
		for b.Loop() {
			for _, p := range printers {
				for _, amount := range floats {
					sink = p.Sprint(currency.Symbol(currency.USD.Amount(amount)))
				}
			}
		}
		reportPerCell(b)
	})
}

func BenchmarkDateTime(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	berlin := zone(b, "Europe/Berlin")
	var seconds []int64
	list := benchTable(blocks.Field{Key: "open_time", Format: blocks.FormatDateTime}, func() blocks.Value {
		seconds = append(seconds, 1.7e9+random.Int64N(1e8))
		return blocks.Int(seconds[len(seconds)-1])
	})
	b.Run("View", func(b *testing.B) { benchView(b, format.Options{Location: berlin}, list) })
	b.Run("baseline=time.Format", func(b *testing.B) {
		layouts := []string{
			"Jan 2, 2006, 3:04:05 PM", "02.01.2006, 15:04:05", "2 Jan 2006, 15:04:05",
			"2 Jan 2006, 3:04:05 pm", "2006/01/02 15:04:05", "02/01/2006, 3:04:05 PM",
		}
		b.ReportAllocs()
		for b.Loop() {
			for _, layout := range layouts {
				for _, s := range seconds {
					sink = time.Unix(s, 0).In(berlin).Format(layout)
				}
			}
		}
		reportPerCell(b)
	})
}

func BenchmarkNew(b *testing.B) {
	for _, id := range []string{"de", "en-US", "zh-Hant-TW-u-nu-latn"} {
		b.Run(id, func(b *testing.B) {
			tag := language.MustParse(id)
			b.ReportAllocs()
			for b.Loop() {
				format.New(tag, format.Options{Currency: "USD"})
			}
		})
	}
	b.Run("AcceptLanguage", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			format.New(format.AcceptLanguage("de-DE,de;q=0.9,en-US;q=0.8,en;q=0.7"), format.Options{})
		}
	})
}

// BenchmarkAnswer renders a table of mixed formats, metrics and a series.
func BenchmarkAnswer(b *testing.B) {
	list := answer(b)
	table := list[0].(*blocks.Table)
	keys := table.Rows.Keys()
	rows := make([][]blocks.Value, benchRows)
	for i := range rows {
		for _, key := range keys {
			rows[i] = append(rows[i], table.Rows.Get(i%table.Rows.Len(), key))
		}
	}
	table.Rows = blocks.NewRows(keys, rows...)

	f := format.New(language.German, format.Options{Currency: "EUR", Width: 120, Color: true})
	for name, render := range map[string]func() error{
		"View":      func() error { f.View(list); return nil },
		"WriteText": func() error { return f.WriteText(io.Discard, list) },
		"WriteCSV":  func() error { return f.WriteCSV(io.Discard, list) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := render(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func answer(t testing.TB) blocks.List {
	t.Helper()
	data, err := os.ReadFile("testdata/answer.json")
	require.NoError(t, err)
	return decode(t, string(data))
}

func decode(t testing.TB, data string) blocks.List {
	t.Helper()
	list, err := blocks.Decode([]byte(data))
	require.NoError(t, err)
	return list
}

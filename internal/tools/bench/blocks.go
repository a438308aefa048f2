package main

import (
	"math/rand/v2"
	"time"
	_ "time/tzdata"

	"github.com/shopspring/decimal"
	"golang.org/x/text/currency"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/format"
)

func decodeRows(data []byte) blocks.Rows { return must(blocks.Decode(data))[0].(*blocks.Table).Rows }

func decodeTable(name string, s style, rows int, goal float64) work {
	data := []byte(s.table(rows))
	return work{
		name: name, unit: "table", goal: goal, size: 1,
		plain: func() { expect(len(plainTable(data)), rows) },
		ours:  func() { expect(decodeRows(data).Len(), rows) },
	}
}

// tableOfDecimals is the work of a caller who computes with every number.
func tableOfDecimals(name string) work {
	w, data := decodeTable(name, style{}, 50, 0), []byte(style{}.table(50))
	w.ours = func() {
		rows, numbers := decodeRows(data), 0
		for row := range rows.Len() {
			for key := range columns {
				if _, ok := rows.At(row, key).Decimal(); ok {
					numbers++
				}
			}
		}
		expect(numbers, 50*7)
	}
	return w
}

// Cells are formatted in each of these locales in turn. The layouts are time.Format's nearest.
var layouts = map[string]string{
	"en-US": "Jan 2, 2006, 3:04:05 PM", "de-DE": "02.01.2006, 15:04:05", "fr-CH": "2 Jan 2006, 15:04:05",
	"hi-IN": "2 Jan 2006, 3:04:05 pm", "ja-JP": "2006/01/02 15:04:05", "ar-EG": "02/01/2006, 3:04:05 PM",
}

const cells = 50

// view formats a column of values through View. Its baseline formats each with the function that plain returns for the locale.
func view(name string, goal float64, field blocks.Field, values []blocks.Value, options format.Options, plain func(locale string) func(cell int) string) work {
	var rows [][]blocks.Value
	for _, v := range values {
		rows = append(rows, []blocks.Value{v})
	}
	list := blocks.List{&blocks.Table{Columns: []blocks.Field{field}, Rows: blocks.NewRows([]string{field.Key}, rows...)}}
	var formatters []*format.Formatter
	var printers []func(int) string
	for locale := range layouts {
		formatters, printers = append(formatters, format.New(language.MustParse(locale), options)), append(printers, plain(locale))
	}
	return work{name: name, unit: "cell", goal: goal, size: cells * len(layouts), plain: func() {
		for _, printer := range printers {
			for cell := range cells {
				expect(printer(cell) != "", true)
			}
		}
	}, ours: func() {
		for _, f := range formatters {
			expect(f.View(list)[0].Rows[cells-1][0].Text != "", true)
		}
	}}
}

func money(name string) work {
	random := rand.New(rand.NewPCG(1, 2))
	var values []blocks.Value
	var floats []float64
	for range cells {
		amount := decimal.New((random.Int64N(2e9)-1e9)>>random.IntN(24), -2)
		values, floats = append(values, blocks.Number(amount)), append(floats, amount.InexactFloat64())
	}
	return view(name, 10, blocks.Field{Key: "profit", Format: blocks.FormatMoney}, values, format.Options{Currency: "USD"}, func(locale string) func(int) string {
		printer := message.NewPrinter(language.MustParse(locale))
		return func(cell int) string { return printer.Sprint(currency.Symbol(currency.USD.Amount(floats[cell]))) }
	})
}

func datetime(name string) work {
	random, berlin := rand.New(rand.NewPCG(1, 2)), must(time.LoadLocation("Europe/Berlin"))
	var values []blocks.Value
	var seconds []int64
	for i := range cells {
		seconds = append(seconds, 1.7e9+random.Int64N(1e8))
		values = append(values, blocks.Int(seconds[i]))
	}
	return view(name, 1.2, blocks.Field{Key: "open_time", Format: blocks.FormatDateTime}, values, format.Options{Location: berlin}, func(locale string) func(int) string {
		layout := layouts[locale]
		return func(cell int) string { return time.Unix(seconds[cell], 0).In(berlin).Format(layout) }
	})
}

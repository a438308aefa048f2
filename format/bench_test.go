package format_test

import (
	"encoding/json"
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/language"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/format"
)

const benchRows = 50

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

	var buffer []byte
	f := format.New(language.German, format.Options{Currency: "EUR", Width: 120, Color: true})
	for name, render := range map[string]func() error{
		"View":          func() error { f.View(list); return nil },
		"AppendJSON":    func() error { buffer = f.AppendJSON(buffer[:0], list); return nil },
		"MarshalView":   func() error { _, err := json.Marshal(f.View(list)); return err },
		"WriteHTML":     func() error { return f.WriteHTML(io.Discard, list) },
		"WriteMarkdown": func() error { return f.WriteMarkdown(io.Discard, list) },
		"WriteText":     func() error { return f.WriteText(io.Discard, list) },
		"WriteCSV":      func() error { return f.WriteCSV(io.Discard, list) },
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

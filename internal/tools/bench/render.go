package main

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/format/markdown"
)

type renderFunc func(w *bytes.Buffer, list blocks.List) error

func toBuffer(write func(io.Writer, blocks.List) error) renderFunc {
	return func(w *bytes.Buffer, list blocks.List) error { return write(w, list) }
}

func (b *bench) render(name string, write renderFunc) comparison {
	return bySize(name, "row", 5, 5000, "rows", func(rows int) timedJob {
		list := must(blocks.Decode([]byte(style{}.table(rows))))
		var out bytes.Buffer
		check(write(&out, list))
		expect(bytes.Count(out.Bytes(), []byte("Buy"))+bytes.Count(out.Bytes(), []byte("Sell")), rows)
		length := out.Len()
		return b.repeated(rows, func() {
			out.Reset()
			check(write(&out, list))
			expect(out.Len(), length)
		})
	})
}

// markdownToHTML times the rendering of an answer. Each section has a heading, prose, a list and a table.
func (b *bench) markdownToHTML(sections int) timedJob {
	random := rand.New(rand.NewPCG(11, 12))
	var text strings.Builder
	for range sections {
		fmt.Fprintf(&text, "## Margin\n\n%s**%d.50 USD** at `EURUSD`.\n\n1. Close it\n2. *Wait*\n\n| Symbol | Lots |\n|---|--:|\n| XAUUSD | 0.%d |\n\n",
			prose(random, 300), random.IntN(1000), random.IntN(100))
	}
	html := markdown.AppendHTML(nil, text.String())
	expect(bytes.Count(html, []byte("<strong>")), sections)
	expect(bytes.Count(html, []byte("</table>")), sections)
	length := len(html)
	return b.repeated(sections, func() {
		html = markdown.AppendHTML(html[:0], text.String())
		expect(len(html), length)
	})
}

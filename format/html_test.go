package format_test

import (
	"encoding/xml"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	goldmarkhtml "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/text/language"
	"pgregory.net/rapid"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/format"
)

func written(t require.TestingT, write func(io.Writer, blocks.List) error, list blocks.List) string {
	var out strings.Builder
	require.NoError(t, write(&out, list))
	return out.String()
}

const everyKind = `[
	{"type":"table","title":"Positions","truncated":{"shown":1,"total":9},
	 "columns":[{"key":"s","format":"symbol"},{"key":"profit","label":"P&L","format":"money"}],"rows":[{"s":"<b>|","profit":-1.5}]},
	{"type":"metrics","title":"Account","items":[{"label":"Level","value":415,"format":"percent"}]},
	{"type":"table","columns":7}]`

func TestHTML(t *testing.T) {
	assert.Equal(t, lines(
		`<figure class="aichat-block aichat-table" lang="en" dir="ltr">`,
		`<table>`,
		`<caption class="aichat-title"><bdi>Positions</bdi></caption>`,
		`<thead><tr><th scope="col"><bdi>s</bdi></th><th scope="col" class="aichat-number"><bdi>P&amp;L</bdi></th></tr></thead>`,
		`<tbody>`,
		`<tr><td class="aichat-symbol"><bdi>&lt;b&gt;|</bdi></td><td class="aichat-number aichat-negative">-$1.50</td></tr>`,
		`</tbody>`,
		`</table>`,
		`<p class="aichat-note"><bdi>first 1 of 9</bdi></p>`,
		`</figure>`,
		`<figure class="aichat-block aichat-metrics" lang="en" dir="ltr">`,
		`<figcaption class="aichat-title"><bdi>Account</bdi></figcaption>`,
		`<dl>`,
		`<div><dt><bdi>Level</bdi></dt><dd class="aichat-number">415.00 %</dd></div>`,
		`</dl>`,
		`</figure>`,
		`<figure class="aichat-block aichat-malformed" lang="en" dir="ltr">`,
		`<p class="aichat-note"><bdi>A table or chart could not be shown.</bdi></p>`,
		`</figure>`,
	), written(t, inDollars.WriteHTML, decode(t, everyKind)))
}

func TestMarkdown(t *testing.T) {
	assert.Equal(t, lines(
		`**Positions**`, ``,
		`| s | P&L |`, `| --- | --: |`, `| \<b\>\| | -$1.50 |`, ``,
		`*first 1 of 9*`, ``,
		`**Account**`, ``,
		`- **Level:** 415.00 %`, ``,
		`*A table or chart could not be shown.*`,
	), written(t, inDollars.WriteMarkdown, decode(t, everyKind)))
}

func TestTextBetweenDollarSignsIsNoFormulaInMarkdown(t *testing.T) {
	list := decode(t, `[{"type":"metrics","items":[{"key":"k","label":"Range","format":"text","value":"$5-10$"}]}]`)
	assert.Equal(t, lines(`- **Range:** \$5-10\$`), written(t, inDollars.WriteMarkdown, list))
}

func TestChartsInHTMLAndMarkdown(t *testing.T) {
	list := series(t, `{"x":0,"y":10},{"x":1,"y":-10},{"x":2},{"x":4,"y":5}`)
	page := written(t, inDollars.WriteHTML, list)
	assert.Contains(t, page, `d="M3 20h0L92 104M357 41h0"`)
	assert.Contains(t, page, `d="M3 62L357 62"`, "the zero line")
	assert.Contains(t, page, `<dd class="aichat-number">5</dd>`)
	assert.Contains(t, written(t, inDollars.WriteMarkdown, list), "- **y:** █▁·▆ 5\n\n| x | y |")

	list[0].(*blocks.Series).Truncated = &blocks.Truncation{Shown: 4, Total: 74}
	assert.NotContains(t, written(t, inDollars.WriteHTML, list), "<dd", "no closing figure")
	assert.Contains(t, written(t, inDollars.WriteMarkdown, list), "- **y:** █▁·▆\n")
}

func TestASymbolStaysInOnePieceInArabic(t *testing.T) {
	f := format.New(language.MustParse("ar-AE"), format.Options{Currency: "USD"})
	list := table(t, `{"key":"m","format":"money"}`, `{"m":-133.7}`)
	assert.Contains(t, written(t, f.WriteHTML, list), `dir="rtl"`)
	assert.Contains(t, written(t, f.WriteHTML, list), "-133.70\u00a0<bdi>US$</bdi>")
	assert.Contains(t, written(t, f.WriteMarkdown, list), "-133.70\u00a0\u2068US$\u2069")
	assert.Contains(t, written(t, f.WriteText, list), "-133.70\u00a0US$\u200e")
}

// parseHTML checks that a fragment has only the allowed elements, and returns the text of its table cells.
func parseHTML(t require.TestingT, fragment, allowed string) (cells []string) {
	inCell := false
	for d := xml.NewDecoder(strings.NewReader(fragment)); ; {
		token, err := d.Token()
		if errors.Is(err, io.EOF) {
			return cells
		}
		require.NoError(t, err)
		switch token := token.(type) {
		case xml.StartElement:
			require.True(t, slices.Contains(strings.Fields(allowed), token.Name.Local), fragment)
			if token.Name.Local == "td" {
				cells, inCell = append(cells, ""), true
			}
		case xml.EndElement:
			inCell = inCell && token.Name.Local != "td"
		case xml.CharData:
			if inCell {
				cells[len(cells)-1] += string(token)
			}
		}
	}
}

func TestTextStaysTextInHTMLAndMarkdown(t *testing.T) {
	github := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(goldmarkhtml.WithUnsafe()))
	layout := regexp.MustCompile(`[\s\x{a0}\x{2066}-\x{2069}]`)
	rapid.Check(t, func(r *rapid.T) {
		list := hostileBlocks.Draw(r, "blocks")
		var rendered strings.Builder
		require.NoError(r, github.Convert([]byte(written(r, inDollars.WriteMarkdown, list)), &rendered))
		fromMarkdown := parseHTML(r, rendered.String(), "p strong em ul li table thead tbody tr th td")
		fromHTML := parseHTML(r, written(r, inDollars.WriteHTML, list),
			"figure figcaption p bdi dl div dt dd table caption thead tbody tr th td details summary svg path text")
		for i, want := range texts(inDollars, list) {
			want = layout.ReplaceAllString(format.Sanitize(want), "")
			require.Equal(r, want, layout.ReplaceAllString(fromHTML[i], ""))
			require.Equal(r, want, layout.ReplaceAllString(fromMarkdown[i], ""))
		}
	})
}

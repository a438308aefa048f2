// Package markdown turns the text of an answer into HTML that is safe to put in a page.
//
// Models write Markdown: emphasis, lists, headings, quotes, code and tables. An
// answer is also about money, and may repeat what a third party wrote, so this
// package departs from CommonMark wherever that would hide or change something:
//
//   - HTML and entities stay visible as text, and no image is ever loaded.
//   - A link must be http or https, and its visible text is its address.
//   - A mark that may be part of a figure or a sum stays as it was written, as
//     in 2*3*4, ~5%, "> 100" or "- 42.10". List items keep their numbers, and a
//     table row keeps all its cells.
//   - A line break stays a line break.
//
// Time and memory are linear in the length of the text.
package markdown

import (
	"bytes"
	"strings"
	"sync"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/util"

	"github.com/aichat/aichat/format"
)

// HTML returns text as an HTML fragment. Put it in an element with dir="auto",
// because an answer is in the language of its question.
//
// The text may be half-written. To show an answer as it is typed, call HTML on
// all the text so far, and replace what was shown.
func HTML(text string) string { return string(AppendHTML(nil, text)) }

// AppendHTML appends the result of [HTML] to dst, and returns the extended buffer.
func AppendHTML(dst []byte, text string) []byte {
	out := bytes.NewBuffer(dst)
	out.Grow(len(text) + len(text)/2)
	// Without a final newline, goldmark drops a last character that follows a code fence.
	source := []byte(strings.TrimSuffix(format.Sanitize(text), "\n") + "\n")
	_ = converter().Convert(source, out) // only a write can fail, and this one cannot
	return out.Bytes()
}

// converter has no parser for HTML or images. It has none for link definitions
// or underlined headings either, which would swallow "[1]: 500" and a line "=".
var converter = sync.OnceValue(func() goldmark.Markdown {
	return goldmark.New(
		goldmark.WithParser(parser.NewParser(
			parser.WithBlockParsers(
				util.Prioritized(parser.NewThematicBreakParser(), 1),
				util.Prioritized(listParser{parser.NewListParser()}, 2),
				util.Prioritized(listItemParser{parser.NewListItemParser()}, 3),
				util.Prioritized(parser.NewCodeBlockParser(), 4),
				util.Prioritized(parser.NewATXHeadingParser(), 5),
				util.Prioritized(parser.NewFencedCodeBlockParser(), 6),
				util.Prioritized(quoteParser{parser.NewBlockquoteParser()}, 7),
				util.Prioritized(parser.NewParagraphParser(), 8),
			),
			parser.WithInlineParsers(
				util.Prioritized(codeSpanParser{parser.NewCodeSpanParser()}, 1),
				util.Prioritized(linkParser{}, 2),
				util.Prioritized(emphasisParser{parser.NewEmphasisParser()}, 3),
			),
			parser.WithParagraphTransformers(util.Prioritized(tableTransformer{}, 1)),
			parser.WithASTTransformers(util.Prioritized(minusTransformer{}, 1)),
		)),
		goldmark.WithRenderer(renderer.NewRenderer(renderer.WithNodeRenderers(
			util.Prioritized(nodeRenderer{}, 1),
			util.Prioritized(extension.NewTableHTMLRenderer(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)), 2),
			util.Prioritized(html.NewRenderer(html.WithHardWraps(), html.WithWriter(textWriter{html.DefaultWriter})), 3),
		))),
	)
})

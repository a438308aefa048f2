package markdown

import (
	"bytes"
	"regexp"
	"strconv"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// maxDepth is how many blocks may be open at once; a level of a list takes two.
// Deeper marks stay as text, because goldmark's work on a line grows with the depth.
const maxDepth = 24

// figureStart matches the start of 5, .5, $5, -$5 and (5.
const figureStart = `[-+−(\p{Sc}]*\.?\p{Nd}`

var (
	// notAnItem matches a line that starts like a list item but is a sum, a lone
	// sign, a year, a code with a leading zero, or the "12." of a half-written 12.50.
	notAnItem = regexp.MustCompile(`^[ \t]*(?:\+[ \t]+` + figureStart + `|(?:[-+*]|\d+[.)])\s*$|(?:\d{4,}|0\d+)[.)])`)
	// signedFigure and endsWithFigure match two lines of a sum written downwards.
	signedFigure   = regexp.MustCompile(`^[ \t]*[-*][ \t]+` + figureStart)
	endsWithFigure = regexp.MustCompile(`\p{Nd}\)?(?: ?(?:[%\p{Sc}]|[A-Z]{3,4}))?\s*$`)
	// comparison matches a line such as "> 100%" or ">= 5".
	comparison = regexp.MustCompile(`^[ \t]*>(?:=|[ \t]*` + figureStart + `)`)
)

// lineStart returns enough of the line for the patterns above, which bounds their work.
func lineStart(reader text.Reader) []byte {
	line, _ := reader.PeekLine()
	return line[:min(len(line), 80)]
}

// listParser is goldmark's, but leaves signs and figures at the start of a line as text.
type listParser struct{ parser.BlockParser }

func (p listParser) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	if parent.Kind() != ast.KindList &&
		(len(pc.OpenedBlocks()) >= maxDepth || notAnItem.Match(lineStart(reader)) || continuesSum(parent, reader, pc)) {
		return nil, parser.NoChildren
	}
	return p.BlockParser.Open(parent, reader, pc)
}

func (p listParser) Continue(list ast.Node, reader text.Reader, pc parser.Context) parser.State {
	line := lineStart(reader)
	indent, _ := util.IndentWidth(line, reader.LineOffset())
	if item, ok := list.LastChild().(*ast.ListItem); ok && indent < item.Offset && notAnItem.Match(line) {
		return parser.Close
	}
	return p.BlockParser.Continue(list, reader, pc)
}

// continuesSum reports whether the line is like "- 20", under a line that ends with a figure.
func continuesSum(parent ast.Node, reader text.Reader, pc parser.Context) bool {
	above, ok := pc.LastOpenedBlock().Node.(*ast.Paragraph)
	if !ok || above.Parent() != parent || parent.Kind() == ast.KindListItem || !signedFigure.Match(lineStart(reader)) {
		return false
	}
	line := above.Lines().At(above.Lines().Len() - 1)
	return endsWithFigure.Match(line.Value(reader.Source()))
}

// unsignedFigure matches the start of 42.10, $42, R$ 42 and USD 42.
var unsignedFigure = regexp.MustCompile(`^(?:(?:[A-Z]{0,2}\p{Sc}|[A-Z]{3,4})\p{Zs}?)?[.,]?\p{Nd}`)

// minusTransformer turns a list of dashes back into text if each of them stands
// before a figure. Nothing then shows that they are bullets, and as a bullet the
// loss in "- 42.10" would read as a gain.
type minusTransformer struct{}

func (minusTransformer) Transform(document *ast.Document, reader text.Reader, _ parser.Context) {
	var lists []*ast.List
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if node.Type() == ast.TypeInline {
			return ast.WalkSkipChildren, nil
		}
		if list, ok := node.(*ast.List); ok && entering && mayBeMinusSigns(list, reader.Source()) {
			lists = append(lists, list)
		}
		return ast.WalkContinue, nil
	})
	for _, list := range lists {
		for item := list.FirstChild(); item != nil; item = item.NextSibling() {
			first, line := item.FirstChild(), ast.NewParagraph()
			line.AppendChild(line, ast.NewString([]byte("- ")))
			for first.HasChildren() {
				line.AppendChild(line, first.FirstChild())
			}
			item.ReplaceChild(item, first, line)
			for item.HasChildren() {
				list.Parent().InsertBefore(list.Parent(), list, item.FirstChild())
			}
		}
		list.Parent().RemoveChild(list.Parent(), list)
	}
}

func mayBeMinusSigns(list *ast.List, source []byte) bool {
	for item := list.FirstChild(); item != nil; item = item.NextSibling() {
		first := item.FirstChild()
		if first == nil || first.Kind() != ast.KindTextBlock && first.Kind() != ast.KindParagraph {
			return false
		}
		line := first.Lines().At(0)
		if !unsignedFigure.Match(line.Value(source)) {
			return false
		}
	}
	return list.Marker == '-'
}

// listItemParser is goldmark's, but keeps an item's number where a browser would count another.
type listItemParser struct{ parser.BlockParser }

func (p listItemParser) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	line, _ := reader.PeekLine()
	item, state := p.BlockParser.Open(parent, reader, pc)
	list, _ := parent.(*ast.List)
	if item == nil || !list.IsOrdered() {
		return item, state
	}
	number, _, _ := bytes.Cut(bytes.TrimLeft(line, " "), []byte{list.Marker})
	afterJump := list.HasChildren() && list.LastChild().Attributes() != nil
	if afterJump || string(number) != strconv.Itoa(list.Start+list.ChildCount()) {
		item.SetAttributeString("value", number)
	}
	return item, state
}

// quoteParser is goldmark's, but leaves a "greater than" sign as text.
type quoteParser struct{ parser.BlockParser }

func (p quoteParser) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	if len(pc.OpenedBlocks()) >= maxDepth || comparison.Match(lineStart(reader)) {
		return nil, parser.NoChildren
	}
	return p.BlockParser.Open(parent, reader, pc)
}

func (p quoteParser) Continue(quote ast.Node, reader text.Reader, pc parser.Context) parser.State {
	if comparison.Match(lineStart(reader)) {
		return parser.Close
	}
	return p.BlockParser.Continue(quote, reader, pc)
}

package markdown

import (
	"bytes"
	"regexp"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/util"
)

// A link is an address that is shown as its own text.
type link struct {
	ast.BaseInline
	address  []byte
	labelled bool // the label comes just before it, as ordinary text
}

var kindLink = ast.NewNodeKind("VisibleLink")

func (*link) Kind() ast.NodeKind              { return kindLink }
func (l *link) Dump(source []byte, level int) { ast.DumpHelper(l, source, level, nil, nil) }

// nodeRenderer writes the nodes that goldmark's renderer lacks or would cut short.
// Like that one, it ignores write errors, which the writer keeps.
type nodeRenderer struct{}

func (nodeRenderer) RegisterFuncs(r renderer.NodeRendererFuncRegisterer) {
	r.Register(kindLink, renderLink)
	r.Register(ast.KindFencedCodeBlock, renderFencedCode)
}

func renderLink(w util.BufWriter, _ []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
	if l, ok := node.(*link); ok && entering {
		address := string(util.EscapeHTML(l.address))
		anchor := `<a href="` + address + `" rel="nofollow noopener noreferrer" dir="ltr">` + address + `</a>`
		if l.labelled {
			anchor = " (" + anchor + ")"
		}
		_, _ = w.WriteString(anchor)
	}
	return ast.WalkContinue, nil
}

var languageName = regexp.MustCompile(`^[a-z][a-z+#-]*[0-9]?$`)

// renderFencedCode shows the text after the opening fence, unless it only names a language.
func renderFencedCode(w util.BufWriter, source []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
	code, ok := node.(*ast.FencedCodeBlock)
	if !ok || !entering {
		return ast.WalkContinue, nil
	}
	opening := "<pre><code>"
	if code.Info != nil {
		if info := code.Info.Segment.Value(source); languageName.Match(info) {
			opening = `<pre><code class="language-` + string(info) + `">`
		} else {
			opening += string(util.EscapeHTML(info)) + "\n"
		}
	}
	_, _ = w.WriteString(opening)
	html.DefaultWriter.RawWrite(w, code.Lines().Value(source))
	_, _ = w.WriteString("</code></pre>\n")
	return ast.WalkContinue, nil
}

// textWriter is goldmark's, but leaves entities such as &#53; as they were written.
type textWriter struct{ html.Writer }

func (t textWriter) Write(w util.BufWriter, text []byte) {
	if bytes.IndexByte(text, '\\') >= 0 {
		text = util.UnescapePunctuations(text)
	}
	t.RawWrite(w, text)
}

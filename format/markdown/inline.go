package markdown

import (
	"bytes"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// goldmark takes quadratic time over marks that find no partner. So after this
// many in one paragraph or cell, further marks stay as text.
const (
	maxEmphasisMarks     = 500
	maxUnclosedCodeSpans = 8
)

// inlineState is what the inline parsers know about the block that they are in.
type inlineState struct {
	block             ast.Node
	emphasisMarks     int
	unclosedCodeSpans int
	unfinishedBold    *ast.Emphasis
	labelEnd          int // the position of the ] of the link that is being read
}

var inlineStateKey = parser.NewContextKey()

func stateFor(block ast.Node, pc parser.Context) *inlineState {
	state, ok := pc.Get(inlineStateKey).(*inlineState)
	if !ok {
		state = new(inlineState)
		pc.Set(inlineStateKey, state)
	}
	if state.block != block {
		*state = inlineState{block: block}
	}
	return state
}

// literal reads the next n bytes as plain text.
func literal(reader text.Reader, n int) ast.Node {
	_, segment := reader.PeekLine()
	reader.Advance(n)
	return ast.NewTextSegment(segment.WithStop(segment.Start + n))
}

// runLength counts how often the first byte of line repeats.
func runLength(line []byte) int { return len(line) - len(bytes.TrimLeft(line, string(line[:1]))) }

// codeSpanParser is goldmark's, with a limit on the searches that fail.
type codeSpanParser struct{ parser.InlineParser }

func (p codeSpanParser) Parse(parent ast.Node, reader text.Reader, pc parser.Context) ast.Node {
	state := stateFor(parent, pc)
	if state.unclosedCodeSpans >= maxUnclosedCodeSpans {
		return nil
	}
	node := p.InlineParser.Parse(parent, reader, pc)
	if node.Kind() != ast.KindCodeSpan {
		state.unclosedCodeSpans++
	}
	return node
}

// emphasisParser is goldmark's, but leaves a multiplication or a power as text.
type emphasisParser struct{ parser.InlineParser }

func (p emphasisParser) Parse(parent ast.Node, reader text.Reader, pc parser.Context) ast.Node {
	state := stateFor(parent, pc)
	if state.emphasisMarks >= maxEmphasisMarks {
		return nil
	}
	line, segment := reader.PeekLine()
	length := runLength(line)
	before, after := reader.Source()[:segment.Start], line[length:]
	if line[0] == '*' && isOperator(before, length, after) {
		return literal(reader, length)
	}

	state.emphasisMarks++
	isBold := line[0] == '*' && length == 2
	if isBold && util.IsBlank(reader.Source()[segment.Stop:]) && startsUnfinishedBold(before, after) {
		reader.Advance(length)
		state.unfinishedBold = ast.NewEmphasis(2)
		return state.unfinishedBold
	}
	node := p.InlineParser.Parse(parent, reader, pc)
	if mark, ok := node.(*parser.Delimiter); ok && isBold {
		// CommonMark does not see the bold in 是**+$5**。, because no space surrounds it.
		left, right := lastRune(before), firstRune(after)
		mark.CanOpen = mark.CanOpen || isUnspaced(left) && !unicode.IsSpace(right)
		mark.CanClose = mark.CanClose || isUnspaced(right) && !unicode.IsSpace(left)
	}
	return node
}

// startsUnfinishedBold reports whether a ** on the last line opens bold that is still being typed.
func startsUnfinishedBold(before, after []byte) bool {
	return unicode.IsSpace(lastRune(before)) && !unicode.IsSpace(firstRune(after)) &&
		!bytes.Contains(after, []byte("**")) && !endsFigure(lastRune(trimSpace(before)))
}

// CloseBlock moves the rest of the block into bold that was never closed.
func (emphasisParser) CloseBlock(parent ast.Node, _ text.Reader, pc parser.Context) {
	if bold := stateFor(parent, pc).unfinishedBold; bold != nil {
		for bold.NextSibling() != nil {
			bold.AppendChild(bold, bold.NextSibling())
		}
	}
}

// isOperator reports whether a run of asterisks of the given length stands between two operands.
func isOperator(before []byte, length int, after []byte) bool {
	left, right := lastRune(before), firstRune(after)
	if length > 1 {
		// x**2 is a power, but the marks in "**5**x" and "是**5**元" are bold.
		return (endsFigure(left) || left < utf8.RuneSelf && unicode.IsLetter(left)) && startsFigure(after)
	}
	if (endsFigure(left) || unicode.IsLetter(left)) && (startsFigure(after) || unicode.IsLetter(right)) {
		return true
	}
	return endsFigure(lastRune(trimSpace(before))) && startsFigure(bytes.TrimLeftFunc(after, unicode.IsSpace))
}

func endsFigure(r rune) bool {
	return unicode.IsNumber(r) || unicode.Is(unicode.Sc, r) || strings.ContainsRune(")]%", r)
}

var figurePrefix = regexp.MustCompile(`^(?:` + figureStart + `|[(\[]\pL)`)

func startsFigure(text []byte) bool { return figurePrefix.Match(text[:min(len(text), 16)]) }

// isUnspaced reports whether r is of a script in which a mark may have no space beside it.
func isUnspaced(r rune) bool {
	return r >= utf8.RuneSelf && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Arabic)
}

// trimSpace drops the spaces at the end of text, but not a line break.
func trimSpace(text []byte) []byte {
	return bytes.TrimRightFunc(text, func(r rune) bool { return r != '\n' && unicode.IsSpace(r) })
}

// firstRune and lastRune return a space for an empty text.
func firstRune(text []byte) rune {
	if r, size := utf8.DecodeRune(text); size > 0 {
		return r
	}
	return ' '
}

func lastRune(text []byte) rune {
	if r, size := utf8.DecodeLastRune(text); size > 0 {
		return r
	}
	return ' '
}

// webAddress allows no user name and only an ASCII host, so that the host that a
// reader sees is the one that the link leads to.
const webAddress = `((?i:https?)://[A-Za-z0-9.-]+(?::\d+)?(?:[/?#](?:[^\s<>\[\]()\\]|\([^\s<>\[\]()\\]*\))*)?)`

var (
	labelledLink = regexp.MustCompile(`^\]\(` + webAddress + `\)`)
	bareLink     = regexp.MustCompile(`^<` + webAddress + `>`)
)

// linkParser reads <address>, and reads [label](address) as "label (address)".
// Anything else in brackets stays as it was written, and so does an image.
type linkParser struct{}

func (linkParser) Trigger() []byte { return []byte("[]<") }

func (linkParser) Parse(parent ast.Node, reader text.Reader, pc parser.Context) ast.Node {
	line, segment := reader.PeekLine()
	state := stateFor(parent, pc)
	switch {
	case line[0] == '<':
		return readLink(reader, bareLink, false)
	case line[0] == ']' && segment.Start == state.labelEnd && state.labelEnd > 0:
		return readLink(reader, labelledLink, true)
	case line[0] == '[' && reader.PrecendingCharacter() != '!':
		if end := 1 + bytes.IndexAny(line[1:], "[]"); labelledLink.Match(line[end:]) {
			state.labelEnd = segment.Start + end
			reader.Advance(1)
			return ast.NewString(nil)
		}
	}
	return nil
}

func readLink(reader text.Reader, pattern *regexp.Regexp, labelled bool) ast.Node {
	line, _ := reader.PeekLine()
	if !bytes.HasPrefix(line[1:], []byte("(")) && !bytes.EqualFold(line[1:min(len(line), 5)], []byte("http")) {
		return nil // spares most brackets the pattern
	}
	match := pattern.FindSubmatch(line)
	if match == nil {
		return nil
	}
	reader.Advance(len(match[0]))
	return &link{address: match[1], labelled: labelled}
}

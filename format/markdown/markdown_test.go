package markdown_test

import (
	"encoding/xml"
	"errors"
	"flag"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/aichat/aichat/format/markdown"
)

// TestMain sets defaults, which -rapid.seed and -rapid.checks override.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "2000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

func ExampleHTML() {
	fmt.Print(markdown.HTML("You made **+$322.86**, which is 2*161.43. <b>Well done</b>"))
	// Output: <p>You made <strong>+$322.86</strong>, which is 2*161.43. &lt;b&gt;Well done&lt;/b&gt;</p>
}

func check(t *testing.T, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		assert.Equal(t, want, strings.NewReplacer(">\n", ">", "\n<", "<").Replace(markdown.HTML(text)), "%q", text)
	}
}

func TestMarkup(t *testing.T) {
	check(t, map[string]string{
		"":                          "",
		"## P&L\r\n*a* __b__ `c<`":  "<h2>P&amp;L</h2><p><em>a</em> <strong>b</strong> <code>c&lt;</code></p>",
		"**5**x, (**-3%**) **$1**.": "<p><strong>5</strong>x, (<strong>-3%</strong>) <strong>$1</strong>.</p>",
		"利润是**+$322.86**美元":         "<p>利润是<strong>+$322.86</strong>美元</p>",
		"You have:\n- 3 lots\n- -5": "<p>You have:</p><ul><li>3 lots</li><li>-5</li></ul>",
		"1. a\n   - b\n2. c":        "<ol><li>a<ul><li>b</li></ul></li><li>c</li></ol>",
		"> Note\n\n---":             "<blockquote><p>Note</p></blockquote><hr>",
		"```json\n{}\n```":          `<pre><code class="language-json">{}</code></pre>`,
		`\$5 \* 2`:                  "<p>$5 * 2</p>",
		"See:\n| a | b |\n|---|--:|\n| x\\|y | **1** |\nDone": `<p>See:</p><table><thead><tr><th>a</th><th align="right">b</th></tr></thead>` +
			`<tbody><tr><td>x|y</td><td align="right"><strong>1</strong></td></tr></tbody></table><p>Done</p>`,
	})
	assert.Equal(t, "a<p>b</p>\n", string(markdown.AppendHTML([]byte("a"), "b")))
}

func TestFiguresStayAsWritten(t *testing.T) {
	for _, text := range []string{
		"2*3*4", "2 *3 and 4* 5", "lots*price*2", "(1+2)*(3+4)*$5", "2**10 and x**2", "5%*2 or 3%*.5", "1_000_000", "~5 to ~10, ~~7~~",
		"100\n- 20\n* 2\n+ 5\n=\n165", "1,000 USD\n- $20", "+ 5.00", "-", "12.", "2026. A good year", "007) Bond", "[1]: 500", "[5](3)", "2 **3",
	} {
		assert.Equal(t, "<p>"+strings.ReplaceAll(text, "\n", "<br>\n")+"</p>\n", markdown.HTML(text))
	}
	check(t, map[string]string{
		"> 100%":           "<p>&gt; 100%</p>",
		"> a\n>= 5":        "<blockquote><p>a<br>&gt;= 5</p></blockquote>",
		"&#53; &minus;":    "<p>&amp;#53; &amp;minus;</p>",
		"1\u202e23":        "<p>123</p>",
		"3. a\n7. b\n5. c": `<ol start="3"><li>a</li><li value="7">b</li><li value="5">c</li></ol>`,
		"1. a\n2026. b":    "<ol><li>a<br>2026. b</li></ol>",
		"```-5 USD\n```":   "<pre><code>-5 USD</code></pre>",
		"|a|\n|-|\n|1|2|":  "<table><thead><tr><th>a</th></tr></thead><tbody><tr><td>1</td><td>2</td></tr></tbody></table>",
	})
}

func TestADashThatMayBeAMinusStays(t *testing.T) {
	for _, line := range []string{"- 42.10", "- 42,10 €", "- $42 today", "- R$ 42", "- USD\u00a042", "- .5%", "- 20 pips", "- ٤٢"} {
		check(t, map[string]string{line: "<p>" + line + "</p>", "Your result:\n" + line: "<p>Your result:</p><p>" + line + "</p>"})
	}
	check(t, map[string]string{
		"Start 100\n\n- 20 *fee*\n\n- 5 swap": "<p>Start 100</p><p>- 20 <em>fee</em></p><p>- 5 swap</p>",
		"1. Result:\n   - 42.10":              "<ol><li>Result:<p>- 42.10</p></li></ol>",
		"- 42.10\n  - a fee":                  "<p>- 42.10</p><ul><li>a fee</li></ul>",
		"- 59 deals\n- No fees":               "<ul><li>59 deals</li><li>No fees</li></ul>",
		"- +$5\n- 3 lots":                     "<ul><li>+$5</li><li>3 lots</li></ul>",
		"* 42.10":                             "<ul><li>42.10</li></ul>",
	})
}

func TestLinksShowWhereTheyLead(t *testing.T) {
	anchor := func(address string) string {
		return `<a href="` + address + `" rel="nofollow noopener noreferrer" dir="ltr">` + address + `</a>`
	}
	check(t, map[string]string{
		"[**bank.example**](https://evil.example/a_(b)?c=1&d)": "<p><strong>bank.example</strong> (" + anchor("https://evil.example/a_(b)?c=1&amp;d") + ")</p>",
		`<http://a.example/"x>`:                                "<p>" + anchor("http://a.example/&quot;x") + "</p>",
		"<img src=x onerror=alert(1)>":                         "<p>&lt;img src=x onerror=alert(1)&gt;</p>",
	})
	for _, text := range []string{
		"![a](https://evil.example/?balance=5)", "[a](javascript:alert(1))", "[a](//evil.example)", "[a](/logout)", "[a](mailto:a@b.example)",
		"[a](https://bank.example@evil.example)", "[a](https://bаnk.example)", "[a](https://evil.exa",
	} {
		assert.Equal(t, "<p>"+text+"</p>\n", markdown.HTML(text))
	}
}

func TestHalfWrittenText(t *testing.T) {
	check(t, map[string]string{
		"**a** and **+$32": "<p><strong>a</strong> and <strong>+$32</strong></p>",
		"```\n1 *2":        "<pre><code>1 *2</code></pre>",
		"| a | b |\n|--":   "<table><thead><tr><th>a</th><th>b</th></tr></thead></table>",
	})
	for end := range len(answer) {
		figures := keep(`[0-9+$%]`)
		assert.Equal(t, figures(answer[:end]), figures(visibleText(t, markdown.HTML(answer[:end]))), "%q", answer[:end])
	}
}

const answer = `## Your month

You closed 59 deals for **+$322.86**, which is *2.4%* of your balance of 13,452.50 USD.

1. **EURUSD** made 410.20 on 1.5 lots.
2. XAUUSD lost 87.34:
   - 2 stop losses were hit
   - swaps cost ` + "`-3.10`" + `

| Symbol | Deals | P&L |
|:--|--:|--:|
| EURUSD | 41 | +$410.20 |
| XAUUSD | 18 | -$87.34 |

See [margin rules](https://broker.example/help/42).
`

func keep(pattern string) func(string) string {
	wanted := regexp.MustCompile(pattern)
	return func(text string) string { return strings.Join(wanted.FindAllString(text, -1), "") }
}

// visibleText returns what a browser would show, with the numbers of list items.
// It fails if the fragment is not well formed, or has an element or attribute that is not ours.
func visibleText(t require.TestingT, fragment string) string {
	var text strings.Builder
	var counters []int // for each open list, its next number, or -1 for bullets
	d := xml.NewDecoder(strings.NewReader(strings.NewReplacer("<br>", "", "<hr>", "").Replace(fragment)))
	for {
		token, err := d.Token()
		if errors.Is(err, io.EOF) {
			return text.String()
		}
		require.NoError(t, err, fragment)
		switch token := token.(type) {
		case xml.CharData:
			text.Write(token)
		case xml.EndElement:
			if token.Name.Local == "ol" || token.Name.Local == "ul" {
				counters = counters[:len(counters)-1]
			}
		case xml.StartElement:
			require.Contains(t, strings.Fields("p em strong code pre a h1 h2 h3 h4 h5 h6 ul ol li blockquote table thead tbody tr th td"), token.Name.Local)
			if first, ok := map[string]int{"ol": 1, "ul": -1}[token.Name.Local]; ok {
				counters = append(counters, first)
			}
			for _, a := range token.Attr {
				switch a.Name.Local {
				case "start", "value":
					counters[len(counters)-1], _ = strconv.Atoi(a.Value)
				case "href":
					require.Regexp(t, `^https?://`, a.Value)
				case "class":
					text.WriteString(strings.TrimPrefix(a.Value, "language-"))
				default:
					require.Contains(t, []string{"rel", "dir", "align"}, a.Name.Local)
				}
			}
			if last := len(counters) - 1; token.Name.Local == "li" && counters[last] >= 0 {
				fmt.Fprintf(&text, "%d. ", counters[last])
				counters[last]++
			}
		}
	}
}

func TestNoDigitOrLetterIsLost(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"\n", "\n", "\n\n", " ", " ", "  ", "    ", "\t", "*", "**", "_", "`", "```", "~~~", "- ", "+ ", "* ", "-", "1. ", "7) ", "0", "42", ".", "#", "## ",
		"> ", "|", "|-|", "\n|--|--|\n", ":", "=", "[", "]", "(", ")", "![", "](http://a.example/1)", "](javascript:x)", "<", "<b>", "<http://b.example>",
		"&#53;", "&amp;", "\\", `"`, "$", "%", "lots", "X", "元", "٣",
	})
	lettersAndDigits := keep(`[\pL\pN$%=]`)
	rapid.Check(t, func(r *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 0, 40).Draw(r, "pieces"), "")
		html := markdown.HTML(text)
		require.Equal(r, lettersAndDigits(text), lettersAndDigits(visibleText(r, html)), "%q\n%s", text, html)
	})
}

func TestNoSignOrOperatorIsLost(t *testing.T) {
	figure := rapid.StringMatching(`[-+]?[$€]?[1-9][0-9]{0,3}([.,_][0-9]{1,3})?%?|\(-?[0-9]\.[0-9]\)`)
	operator := rapid.SampledFrom([]string{
		"*", " * ", " *", "* ", "**", " ** ", "-", " - ", "--", "+", " + ", "/", "~", " ~", "<", " < ", ">", " > ", "=", "^", "×", "−",
		"\n- ", "\n+ ", "\n* ", "\n> ", "\n= ", "\n-\n", "\n=\n",
	})
	frames := []string{"%s", "It is %s in all.", "**Total:** %s", "**%s** and *more*", "### %s", "- Sum: %s", "2. Sum: %s", "| a |\n|---|\n| %s |"}
	const firstOneLineFrame = 4
	signs := keep(`[^\s]`)
	rapid.Check(t, func(r *rapid.T) {
		sum := figure.Draw(r, "figure")
		for range rapid.IntRange(1, 5).Draw(r, "operators") {
			sum += operator.Draw(r, "operator") + figure.Draw(r, "figure")
		}
		frame := rapid.IntRange(0, len(frames)-1).Draw(r, "frame")
		if frame >= firstOneLineFrame {
			sum = strings.ReplaceAll(sum, "\n", " ")
		}
		html := markdown.HTML(fmt.Sprintf(frames[frame], sum))
		require.Contains(r, signs(visibleText(r, html)), signs(sum), "%q\n%s", sum, html)
	})
}

func TestSanitize(t *testing.T) {
	for text, want := range map[string]string{
		"**5** < 6, <7\x1b":              "**5** < 6, <7\ufffd",
		`\<img src=//a.example> <@here>`: `\&lt;img src=//a.example> &lt;@here>`,
		"![a](http://a.example)":         "![a] (http://a.example)",
		"![a]\n\n[a]: http://a.example":  "![a]\n\n[a]\\: http://a.example",
		"![a]\r(http://a.example)":       "![a] (http://a.example)",
		"```\n1\n```\n````go\n```\n2\n":  "```\n1\n```\n````go\n```\n2\n````",
	} {
		assert.Equal(t, want, markdown.Sanitize(text))
	}
}

// hardTexts are patterns that take quadratic time or space in many parsers, when they are repeated.
var hardTexts = []string{
	answer, "*a ", "*a_ ", "a** ", "*", "**a*", "\\`` ", "`a\n``", "[", "[a](", "[a](http://a/(", "<http://a", "<", "]", "> ", "- ", "1. ", "> - a\n",
	"|", "|-", "a|b\n", "|-|\n", "a|\n-|\nb\n", "a\n", "1\n- 2\n", "- 1\n", "- 1\n  - 2\n", "\\", " ", " *", "#", "&a",
}

func TestOutputIsProportionalToInput(t *testing.T) {
	wideAndLong := strings.Repeat("|a", 2000) + "\n" + strings.Repeat("|-", 2000) + "\n" + strings.Repeat("|b\n", 2000)
	assert.Less(t, len(markdown.HTML(wideAndLong)), 20*len(wideAndLong))
	assert.Equal(t, 24, strings.Count(markdown.HTML(strings.Repeat("> ", 5000)+"a"), "<blockquote>"))
	assert.Equal(t, 250, strings.Count(markdown.HTML(strings.Repeat("*a* ", 5000)), "<em>"))
	for _, pattern := range hardTexts {
		text := strings.Repeat(pattern, 1+8000/len(pattern))
		assert.Less(t, len(markdown.HTML(text)), 20*len(text), pattern)
	}
}

// BenchmarkHTML shows that time is linear: the rate should not fall as the text grows.
func BenchmarkHTML(b *testing.B) {
	for _, pattern := range hardTexts {
		for _, size := range []int{64 << 10, 1 << 20} {
			text := strings.Repeat(pattern, size/len(pattern))
			b.Run(fmt.Sprintf("%.14q/%dkB", pattern, size>>10), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					markdown.HTML(text)
				}
			})
		}
	}
}

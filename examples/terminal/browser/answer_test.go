package browser

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/go-rod/rod/lib/input"
	"github.com/stretchr/testify/assert"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/format/markdown"
	"github.com/aichat/aichat/mockserver"
)

func TestAnAnswerWithBlocksAndVotes(t *testing.T) {
	b := signedIn(t)
	b.ask("What is my balance, and how did I trade this month?")
	b.waitFor(completed)
	b.expect(".tool.done", "Account balance", "Trade history")
	b.expect("figcaption > bdi", "Account state", "Closed deals", "Cumulative result")
	rows := b.mock.Snapshot().Runs[0].Blocks[1].(*blocks.Table).Rows.Len()
	assert.Equal(t, strconv.Itoa(rows), b.eval(visible("tbody tr")+".length"))
	assert.Regexp(t, `^\$[\d,]+\.\d\d$`, b.eval(visible("dd")+"[0].textContent"))

	for name, rating := range map[string]aichat.Rating{".voteUp": aichat.RatingUp, ".voteDown": aichat.RatingDown} {
		b.click(name)
		b.waitFor(name + "[aria-pressed=true]")
		assert.Equal(t, rating, b.mock.Snapshot().Feedback[0].Rating)
	}
	assert.Empty(t, b.eval("document.cookie + location.search"))
	assert.Equal(t, "#conversation="+b.mock.Snapshot().Conversations[0].ID, b.eval("location.hash"))
}

func TestMarkdownIsFormattedAndSafe(t *testing.T) {
	b := signedIn(t)
	script := b.mock.AddScript(mockserver.Script{HoldAfter: new(2), Deltas: []string{
		"Your **margin** is low. You can close a position, or add funds to the account.\n\n- Close one\n- Add ", "f",
		"unds\n\n| Symbol | Lots |\n|---|--:|\n| EURUSD | 1.5 |\n\n",
		"<img src=x onerror=window.ran=true> [Run](javascript:window.ran=true) ![Chart](/chart.png)",
	}})
	b.ask("Advice?")
	b.expect(".text :is(strong, li)", "margin", "Close one", "Add f")
	script.Release()
	for range 2 { // as it was streamed, and from history
		b.expect(completed+" .text :is(strong, li, th, td)", "margin", "Close one", "Add funds", "Symbol", "Lots", "EURUSD", "1.5")
		assert.Equal(t, "0 undefined", b.eval(`document.querySelectorAll(".text :is(img, [href^=javascript])").length + " " + window.ran`))
		b.reload()
	}
}

// The stream may merge two deltas, so this test puts the lagging answer into the state itself.
func TestTextThatIsNotRenderedYetJoinsNoFigure(t *testing.T) {
	b := signedIn(t)
	for rendered, want := range map[string]string{"|A|B|\n|-|-|\n|10|": "10|200", "10\n": "10\n200"} {
		b.eval(fmt.Sprintf(`import("./model/state.js").then(({ update }) => update(({ chat }) => (chat.messages = [
			{ id: "a", role: "assistant", status: "streaming", tools: [], text: %q, rendered: { html: %q, length: %d } },
		])))`, rendered+"200", markdown.HTML(rendered), len(rendered)))
		assert.Equal(t, want, b.eval(visible(".text :is(p, td)")+".at(-1).innerText"))
	}
}

func TestMarkupStaysText(t *testing.T) {
	const markup = "<img src=x onerror=window.ran=true>"
	const field = `{"key":"k","label":"` + markup + `","format":"text"}`
	b := signedIn(t)
	b.answerWith(markup, `[
		{"type":"table","title":"`+markup+`","columns":[`+field+`],"rows":[{"k":"`+markup+`"}]},
		{"type":"metrics","title":"T","items":[{"key":"k","label":"`+markup+`","format":"text","value":"`+markup+`"}]},
		{"type":"series","title":"T","x":`+field+`,"series":[{"key":"y","label":"`+markup+`","format":"number"}],
			"points":[{"k":"`+markup+`","y":1},{"k":"`+markup+`","y":2}]}]`)
	b.ask(markup)
	b.waitFor(completed)
	for _, place := range []string{"#title", listed, ".question", ".text", ".table figcaption", "th", "td", "dt", "dd", ".key > bdi", ".x-axis"} {
		b.expect(place, markup)
	}
	assert.Equal(t, "0 undefined", b.eval("document.querySelectorAll('img[src=x]').length + ' ' + window.ran"))
}

func TestTheStoredTextReplacesWhatWasTyped(t *testing.T) {
	b := signedIn(t)
	script := b.mock.AddScript(mockserver.Script{Deltas: []string{"You owe $9,000", "."}, Content: "You owe $900.", HoldAfter: new(1)})
	b.ask("Do I?")
	b.expect(".text", "You owe $9,000")
	script.Release()
	b.expect(completed+" .text", "You owe $900.")
}

func TestATruncatedChartHasNoClosingFigure(t *testing.T) {
	b := newTab(t, siteOptions{})
	b.signIn("eur")
	b.ask("How did I trade this month?")
	b.expect(".series figcaption small", "first 50 of 74")
	b.expect(".readout", "Cumulative P&L")

	// A point that the trader picks is shown, with its date.
	b.eval(`document.querySelector(".plot svg").focus()`)
	b.press(input.ArrowRight)
	assert.Regexp(t, `^Cumulative P&L[-+]€[\d.]+Sep \d+, 2026`, b.eval(visible(".readout")+"[0].textContent"))
	b.press(input.Tab)
	b.expect(".readout", "Cumulative P&L")
}

func TestAMissingValueBreaksTheLine(t *testing.T) {
	b := signedIn(t)
	b.answerWith("Here.", `[{"type":"series","title":"T","x":{"key":"x","label":"X","format":"number"},
		"series":[{"key":"y","label":"Y","format":"number"}],
		"points":[{"x":0,"y":10},{"x":1,"y":20},{"x":2,"y":null},{"x":4,"y":30}]}]`)
	b.ask("Chart")
	b.expect(".y-axis bdi", "30", "10")
	assert.Equal(t, "M0 100h0L25 50h0M100 0h0", b.eval(`document.querySelector(".line").getAttribute("d")`))
}

func TestMalformedEmptyAndUnorderedBlocks(t *testing.T) {
	const series = `"type":"series","x":{"key":"x","label":"X","format":"datetime"},"series":[{"key":"y","label":"Y","format":"number"}]`
	b := signedIn(t)
	b.answerWith("Here.", `[
		{"type":"table","title":"Malformed","columns":5},
		{"type":"table","title":"Empty","columns":[{"key":"k","label":"K","format":"text"}],"rows":[]},
		{`+series+`,"title":"No values","points":[{"x":1788486400,"y":null}]},
		{`+series+`,"title":"Unordered","points":[{"x":1788659200,"y":3},{"x":1788486400,"y":1},{"x":1788572800,"y":2}]}]`)
	b.ask("Blocks")
	b.expect("figcaption small", "A table or chart could not be shown.", "No data", "No data")
	b.expect(".x-axis > bdi", "Sep 4, 2026, 2:46:40 AM", "Sep 6, 2026, 2:46:40 AM")
	b.expect(".readout :is(strong, small)", "3", "Sep 6, 2026, 2:46:40 AM")
}

func TestASymbolStaysInViewWithItsProfitOnAPhone(t *testing.T) {
	b := signedIn(t)
	b.resize(390, 800)
	b.ask("Show my open positions")
	b.waitFor(completed)
	for _, language := range []string{"en", "ar"} {
		b.switchTo(language)
		b.waitFor(".scroll-hint")
		for _, scrollLeft := range []string{"0", "150", "-150", "9999", "-9999"} {
			uncovered := b.eval(`((frame) => {
				frame.scrollLeft = ` + scrollLeft + `;
				const cells = frame.querySelector("tbody tr").querySelectorAll(".monospace > bdi, :is(.positive, .negative) > bdi");
				return [...cells].filter((cell) => {
					const { left, right, top, bottom } = cell.getBoundingClientRect();
					return [left + 1, right - 1].every((x) => cell.parentNode.contains(document.elementFromPoint(x, (top + bottom) / 2)));
				}).length;
			})(document.querySelector(".scroll"))`)
			assert.Equal(t, "2", uncovered, "in %s, scrolled to %s", language, scrollLeft)
		}
		assert.Equal(t, "true", b.eval("[document.documentElement, scroller].every((e) => e.scrollWidth <= e.clientWidth)"), language)
	}
}

func TestADollarSymbolIsInOnePieceInArabic(t *testing.T) {
	const profit = `{"key":"profit","label":"P&L","format":"money"`
	b := signedIn(t)
	b.switchTo("ar")
	b.answerWith("Here.", `[
		{"type":"table","title":"T","columns":[`+profit+`}],"rows":[{"profit":-133.7}]},
		{"type":"metrics","title":"T","items":[`+profit+`,"value":-133.7}]},
		{"type":"series","title":"T","x":{"key":"x","label":"X","format":"number"},"series":[`+profit+`}],"points":[{"x":1,"profit":-133.7}]}]`)
	b.ask("Loss?")
	b.waitFor(completed)
	for _, place := range []string{"td", "dd", ".readout strong", ".y-axis"} {
		leftToRight := b.eval(`((element) => {
			const characters = [];
			for (const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT); walker.nextNode(); ) {
				[...walker.currentNode.data].forEach((character, i) => {
					const range = new Range();
					range.setStart(walker.currentNode, i);
					range.setEnd(walker.currentNode, i + 1);
					if (/[!-~]/.test(character)) characters.push({ character, x: range.getBoundingClientRect().x });
				});
			}
			return characters.sort((a, b) => a.x - b.x).map(({ character }) => character).join("");
		})(document.querySelector("` + place + `"))`)
		assert.Equal(t, "US$-133.70", leftToRight, place)
	}
}

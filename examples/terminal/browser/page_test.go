package browser

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/mockserver"
)

const completed = ".answer[data-state=completed]"

func TestPage(t *testing.T) {
	browser := launch(t)
	for name, test := range map[string]func(*testing.T, *tab){
		"ask":                   ask,
		"reload midway":         reloadMidway,
		"lose a delta":          loseADelta,
		"lose the connection":   loseTheConnection,
		"stop":                  stop,
		"fail":                  fail,
		"ask again":             askAgain,
		"switch language":       switchLanguage,
		"markup stays text":     markupStaysText,
		"gaps in a chart":       gapsInAChart,
		"history":               history,
		"another tab":           anotherTab,
		"narrow":                narrow,
		"sign out and in again": signOutAndInAgain,
	} {
		t.Run(name, func(t *testing.T) {
			b := newTab(t, browser)
			b.signIn("usd")
			test(t, b)
		})
	}
}

func (b *tab) scriptBlocks(content, list string) {
	decoded, err := blocks.Decode([]byte(list))
	require.NoError(b.t, err)
	require.Empty(b.t, decoded.Skipped())
	b.mock.AddScript(mockserver.Script{Content: content, Blocks: decoded})
}

func ask(t *testing.T, b *tab) {
	b.ask("What is my balance, and how did I trade this month?")
	b.find(completed)
	run := b.mock.Snapshot().Runs[0]
	b.expect(".text", run.Content)
	b.expect(".tool.done", "Account balance", "Trade history")
	b.expect("figcaption bdi", "Account state", "Closed deals", "Cumulative result")
	assert.Equal(t, strconv.Itoa(run.Blocks[1].(*blocks.Table).Rows.Len()), b.eval(`document.querySelectorAll("tbody tr").length`))
	assert.Regexp(t, `^\$[\d,]+\.\d\d$`, b.find("dd").MustText())
	assert.Regexp(t, `^M[\d. ]+h0(L[\d. ]+h0)+$`, *b.find(".line").MustAttribute("d"))

	for name, rating := range map[string]aichat.Rating{".voteUp": aichat.RatingUp, ".voteDown": aichat.RatingDown} {
		b.click(name)
		b.find(name + "[aria-pressed=true]")
		assert.Equal(t, rating, b.mock.Snapshot().Feedback[0].Rating)
	}
	assert.Empty(t, b.eval("document.cookie + location.search"))
	assert.NotContains(t, b.eval("location.hash"), "code")
}

func reloadMidway(t *testing.T, b *tab) {
	script := b.holdMidway()
	b.ask("Count")
	b.expect(".text", "One two ")
	b.find("#question:disabled")

	b.reload()
	b.expect(".question, .text", "Count", "One two ")
	b.find("#question:disabled")
	script.Release()
	b.expect(completed+" .text", "One two three.")
	b.find("#question:enabled")
	assert.Len(t, b.mock.Snapshot().Runs, 1)
}

func loseADelta(t *testing.T, b *tab) {
	script := b.mock.AddScript(mockserver.Script{Deltas: []string{"You owe ", "no ", "money", "."}, HoldAfter: new(3)})
	lost := b.mock.AddFault(mockserver.Fault{Action: mockserver.Drop, Delta: 2})
	b.ask("Do I?")
	b.expect(".text, .status", "You owe ", "Fetching the rest of the answer…")
	script.Release()
	b.expect(completed+" .text", "You owe no money.")
	assert.Equal(t, 1, lost.Hits())
}

func loseTheConnection(_ *testing.T, b *tab) {
	script := b.holdMidway()
	b.ask("Count")
	b.expect(".text", "One two ")
	b.eval(`document.querySelector(".answer").classList.add("before")`)
	b.server.CloseClientConnections()
	b.expect(".answer:not(.before) .text", "One two ")
	script.Release()
	b.expect(completed+" .text", "One two three.")
}

func stop(t *testing.T, b *tab) {
	b.holdMidway()
	b.ask("Count")
	b.expect(".text", "One two ")
	b.click("#stop")
	b.expect(".text, .status", "One two ", "Stopped. This answer is incomplete.")
	assert.Equal(t, aichat.RunCancelled, b.mock.Snapshot().Runs[0].State)

	b.ask("What is my balance?")
	b.find(completed)
	b.reload()
	b.expect(".answer:not("+completed+") .status", "This question was not answered.")
}

func fail(_ *testing.T, b *tab) {
	b.mock.AddScript(mockserver.Script{Deltas: []string{"Your "}, ErrorCode: "AI_PROVIDER_ERROR"})
	b.ask("What is my balance?")
	b.expect(".status", "The assistant could not finish this answer.")
	b.find("#question:enabled")
}

// The module takes the question, but every reply is lost.
func askAgain(t *testing.T, b *tab) {
	fault := b.mock.AddFault(mockserver.Fault{
		Action: mockserver.Fail, Command: "AIChatSendMessage", After: true, Status: http.StatusGatewayTimeout, Count: mockserver.Always,
	})
	b.ask("What is my balance?")
	b.expect("#notice", "The assistant is unavailable. Try again.")
	assert.Equal(t, "What is my balance?", b.eval("question.value"))

	fault.Remove()
	b.click("#send")
	b.find(completed)
	b.expect(".question", "What is my balance?")
	assert.Len(t, b.mock.Snapshot().Runs, 1)
}

func switchLanguage(t *testing.T, b *tab) {
	b.scriptBlocks("Here.", `[{"type":"metrics","title":"Account state","items":[
		{"key":"balance","label":"Balance","labelKey":"ai.metrics.balance","format":"money","value":5200.45}]}]`)
	b.ask("Balance?")
	b.expect("dt, dd", "Balance", "$5,200.45")
	b.find(completed)

	b.switchTo("de")
	b.expect("#new-chat, dd", "Neue Unterhaltung", "5.200,45\u00a0$")

	script := b.holdMidway()
	b.ask("Count")
	b.expect(".text", "Here.", "One two ")
	b.switchTo("ar")
	b.expect("#new-chat, dt", "محادثة جديدة", "الرصيد")
	assert.Equal(t, "true", b.eval("sidebar.getBoundingClientRect().left > innerWidth / 2"))
	script.Release()
	b.expect(completed+" .text", "Here.", "One two three.")

	b.reload()
	b.find("html:lang(ar)[dir=rtl] #app:not([hidden])")
}

func markupStaysText(t *testing.T, b *tab) {
	const markup = "<img src=x onerror=window.ran=true>"
	const field = `{"key":"k","label":"` + markup + `","format":"text"}`
	b.scriptBlocks(markup, `[
		{"type":"table","title":"`+markup+`","columns":[`+field+`],"rows":[{"k":"`+markup+`"}]},
		{"type":"metrics","title":"T","items":[{"key":"k","label":"`+markup+`","format":"text","value":"`+markup+`"}]},
		{"type":"series","title":"T","x":`+field+`,"series":[{"key":"y","label":"`+markup+`","format":"number"}],
			"points":[{"k":"`+markup+`","y":1},{"k":"`+markup+`","y":2}]}]`)
	b.ask(markup)
	for range 2 { // as it streams, and from history
		b.find(completed)
		for _, place := range []string{"#title", "nav a span", ".question", ".text", ".table figcaption", "th", "td", "dt", "dd", ".key > bdi", ".x-axis"} {
			b.expect(place, markup)
		}
		assert.Equal(t, "0 undefined", b.eval("document.querySelectorAll('img[src=x]').length + ' ' + window.ran"))
		b.reload()
	}
}

func gapsInAChart(t *testing.T, b *tab) {
	b.scriptBlocks("Here.", `[{"type":"series","title":"T","x":{"key":"x","label":"X","format":"number"},
		"series":[{"key":"y","label":"Y","format":"number"}],
		"points":[{"x":0,"y":10},{"x":1,"y":20},{"x":2,"y":null},{"x":4,"y":30}]}]`)
	b.ask("Chart")
	assert.Equal(t, "M0 100h0L25 50h0M100 0h0", *b.find(".line").MustAttribute("d"))
	b.expect(".y-axis bdi", "30", "10")
}

func history(t *testing.T, b *tab) {
	b.ask("First")
	b.find(completed)
	// 25 more questions put the first on an earlier page.
	b.eval(`(async () => {
		for (let n = 0; n < 25; n++) {
			const route = "api/conversations/" + location.hash.split("=")[1] + "/questions";
			await (await fetch(route, { method: "POST", body: '{"text":"Filler"}' })).text();
		}
	})()`)

	b.click("#new-chat")
	b.ask("Second")
	b.expect("nav a span", "Second", "First")
	b.expect(".question", "Second")

	b.click("nav a:last-child")
	b.expect("#title, nav [aria-current] span", "First", "First")
	b.click("#earlier:not([hidden])")
	b.expect(".question:first-child", "First")
	assert.Equal(t, "26", b.eval(`document.querySelectorAll("`+completed+`").length`))
}

func narrow(t *testing.T, b *tab) {
	b.resize(360, 720)
	b.ask("What is my balance, and how did I trade this month?")
	for _, language := range []string{"de", "ar"} {
		b.find(completed)
		b.switchTo(language)
		b.find(completed + " .line")
		assert.Equal(t, "true", b.eval("[document.documentElement, scroller].every((e) => e.scrollWidth <= e.clientWidth)"), language)
	}
	b.click("#menu")
	b.click("#new-chat")
	b.find("#app:not(.menu-open) #welcome:not([hidden])")
}

func signOutAndInAgain(t *testing.T, b *tab) {
	b.ask("What is my balance?")
	b.find(completed)
	conversation := b.eval("location.hash")
	b.click("#sign-out")
	b.find("#sign-in:not([hidden])")
	assert.NotContains(t, b.eval("document.body.textContent"), "has a balance")

	b.find("#code").MustInput("wrong")
	b.click("#sign-in button")
	b.expect("#sign-in-error", "That code opens no account.")
	b.find("#code").MustInput("eur")
	b.click("#sign-in button")
	b.expect("#account-name", "Account 100002")

	b.eval(`location.hash = "` + conversation + `"`)
	b.expect("#notice", "This conversation was not found.")
	b.expect(".question, nav a")
}

// Tabs share a cookie, so this one must not go on under its old login.
func anotherTab(t *testing.T, b *tab) {
	b.eval(`fetch("api/session", { method: "POST", body: '{"code":"eur","locale":"en"}' })`)
	b.ask("What is my balance?")
	b.expect("#sign-in:not([hidden]) #sign-in-error", "Your session has ended.")
	assert.Empty(t, b.mock.Snapshot().Runs)
}

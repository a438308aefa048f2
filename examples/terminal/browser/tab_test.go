package browser

import (
	"errors"
	"flag"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
)

const (
	// stepTimeout bounds each step. Only a failing test waits this long.
	stepTimeout  = 30 * time.Second
	pollInterval = 25 * time.Millisecond

	ready     = "#app:not([hidden]) main[data-phase=ready]"
	completed = ".answer[data-status=completed]"
	banner    = "#problem span"
	listed    = "nav a span"
)

var (
	errNoChromium = errors.New("no Chromium was found: install it, or set CHROMIUM")
	stopChromium  = func() {}
)

func TestMain(m *testing.M) {
	// The tests often wait for the page to retry, so more can run at once than there are processors.
	_ = flag.Set("test.parallel", "4") // the command line still overrides it
	defer func() { stopChromium() }()
	m.Run()
}

// chromium starts the browser that CHROMIUM names, or else one that is installed. All tests share it.
var chromium = sync.OnceValues(func() (*rod.Browser, error) {
	path := os.Getenv("CHROMIUM")
	if path == "" {
		path, _ = launcher.LookPath()
	}
	if path == "" {
		return nil, errNoChromium
	}
	process := launcher.New().Bin(path).Leakless(false).NoSandbox(os.Geteuid() == 0).
		Set("disable-gpu").Set("disable-quic").Set("disable-component-update").
		Set("host-resolver-rules", "MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND") // the browser's own services stay offline
	address, err := process.Launch()
	if err != nil {
		return nil, err
	}
	stopChromium = func() {
		process.Kill()
		process.Cleanup()
	}
	browser := rod.New().ControlURL(address).NoDefaultDevice()
	return browser, browser.Connect()
})

// A tab shows a site.
type tab struct {
	*site
	page *rod.Page
}

func newTab(t *testing.T, options siteOptions) *tab {
	t.Parallel()
	browser, err := chromium()
	if errors.Is(err, errNoChromium) && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	require.NoError(t, err)
	return openTab(newSite(t, options), browser)
}

// signedIn returns a tab that is signed in to the account in dollars.
func signedIn(t *testing.T) *tab {
	b := newTab(t, siteOptions{})
	b.signIn("usd")
	return b
}

func openTab(site *site, browser *rod.Browser) *tab {
	t := site.t
	page, err := browser.Page(proto.TargetCreateTarget{})
	require.NoError(t, err)
	t.Cleanup(func() { page.Close() })
	// This keeps the page from being hidden, and so throttled, behind another test's.
	require.NoError(t, proto.EmulationSetFocusEmulationEnabled{Enabled: true}.Call(page))
	require.NoError(t, proto.EmulationSetTimezoneOverride{TimezoneID: "Europe/London"}.Call(page))
	require.NoError(t, proto.EmulationSetUserAgentOverride{UserAgent: "Chromium", AcceptLanguage: "en-US"}.Call(page))
	failOnScriptErrors(t, page)
	b := &tab{site, page}
	b.setColorScheme("light")
	b.resize(1200, 800)
	return b
}

// duplicate opens the tab's address in a second tab.
func (b *tab) duplicate() *tab {
	other := openTab(b.site, b.page.Browser())
	other.visit(b.eval("location.hash"))
	return other
}

// failOnScriptErrors fails the test for an uncaught error, or a breach of the page's content policy.
func failOnScriptErrors(t *testing.T, page *rod.Page) {
	var watching sync.WaitGroup
	watching.Go(page.Context(t.Context()).EachEvent(
		func(e *proto.RuntimeExceptionThrown) { t.Error("uncaught:", e.ExceptionDetails.Exception.Description) },
		func(e *proto.RuntimeConsoleAPICalled) { t.Error("logged:", e.Args[0].Description) },
		func(e *proto.LogEntryAdded) {
			assert.NotEqual(t, proto.LogLogEntrySourceSecurity, e.Entry.Source, e.Entry.Text)
		},
	))
	t.Cleanup(watching.Wait)
}

// setColorScheme also turns animations off, to spare the processor.
func (b *tab) setColorScheme(scheme string) {
	require.NoError(b.t, proto.EmulationSetEmulatedMedia{Features: []*proto.EmulationMediaFeature{
		{Name: "prefers-color-scheme", Value: scheme}, {Name: "prefers-reduced-motion", Value: "reduce"},
	}}.Call(b.page))
}

func (b *tab) resize(width, height int) {
	require.NoError(b.t, b.page.SetViewport(&proto.EmulationSetDeviceMetricsOverride{Width: width, Height: height, DeviceScaleFactor: 1}))
}

func (b *tab) visit(fragment string) {
	require.NoError(b.t, b.page.Timeout(stepTimeout).Navigate(b.url+"/"+fragment))
}

func (b *tab) signIn(code string) {
	b.t.Helper()
	b.visit("#code=" + code)
	b.waitFor(ready)
}

func (b *tab) reload() {
	b.t.Helper()
	b.eval("window.beforeReload = true")
	require.NoError(b.t, proto.PageReload{}.Call(b.page))
	b.waitUntil(`!window.beforeReload && document.readyState === "complete"`)
}

// eval returns the value of an expression, as text.
func (b *tab) eval(expression string) string {
	b.t.Helper()
	value, err := b.tryEval(expression)
	require.NoError(b.t, err)
	return value
}

func (b *tab) tryEval(expression string) (string, error) {
	reply, err := proto.RuntimeEvaluate{Expression: "(async () => String(await (" + expression + ")))()", AwaitPromise: true}.Call(b.page.Timeout(stepTimeout))
	if err != nil {
		return "", err
	}
	if reply.ExceptionDetails != nil {
		return "", errors.New(reply.Result.Description)
	}
	return reply.Result.Value.Str(), nil
}

// waitValue waits until an expression has a value. An error, as during a navigation, means not yet.
func (b *tab) waitValue(expression, want string) {
	b.t.Helper()
	deadline := time.Now().Add(stepTimeout)
	for range time.Tick(pollInterval) {
		got, err := b.tryEval(expression)
		if err == nil && got == want {
			return
		}
		if time.Now().After(deadline) {
			require.NoError(b.t, err, expression)
			require.Equal(b.t, want, got, "%s\nThe page says:\n%s", expression, b.eval("document.body.innerText"))
		}
	}
}

func (b *tab) waitUntil(condition string) {
	b.t.Helper()
	b.waitValue("Boolean("+condition+")", "true")
}

// visible returns an expression for the elements that match and are displayed.
func visible(selector string) string {
	return "[...document.querySelectorAll(`" + selector + "`)].filter((e) => e.checkVisibility())"
}

func (b *tab) waitFor(selector string) {
	b.t.Helper()
	b.waitUntil(visible(selector) + ".length")
}

// expect waits until the displayed elements that match have exactly these texts, but for surrounding space.
func (b *tab) expect(selector string, texts ...string) {
	b.t.Helper()
	b.waitValue(visible(selector)+`.map((e) => e.textContent.trim()).join("|")`, strings.Join(texts, "|"))
}

func (b *tab) expectInput(text string) {
	b.t.Helper()
	b.waitValue("question.value", text)
}

func (b *tab) expectFocus(id string) {
	b.t.Helper()
	b.waitValue("document.activeElement.id", id)
}

func (b *tab) expectRuns(states ...aichat.RunState) {
	b.t.Helper()
	require.EventuallyWithT(b.t, func(t *assert.CollectT) { assert.Equal(t, states, b.runStates()) }, stepTimeout, pollInterval)
}

// click presses the mouse on an element, once nothing covers it.
func (b *tab) click(selector string) {
	b.t.Helper()
	b.waitUntil(`((e) => {
		e.scrollIntoView({ block: "nearest" });
		const box = e.getBoundingClientRect();
		window.clickAt = [box.x + box.width / 2, box.y + box.height / 2];
		return e.contains(document.elementFromPoint(...clickAt));
	})(` + visible(selector) + `[0])`)
	at := b.page.MustEval("() => clickAt").Arr()
	require.NoError(b.t, b.page.Mouse.MoveTo(proto.Point{X: at[0].Num(), Y: at[1].Num()}))
	b.clickAgain(1)
}

// clickAgain presses the mouse where it is. The count is 2 for the second click of a double click.
func (b *tab) clickAgain(count int) {
	require.NoError(b.t, b.page.Mouse.Click(proto.InputMouseButtonLeft, count))
}

// write types into the element that has the focus.
func (b *tab) write(text string) {
	require.NoError(b.t, proto.InputInsertText{Text: text}.Call(b.page))
}

// press holds down each key in turn, and then lets them go.
func (b *tab) press(keys ...input.Key) {
	for _, key := range keys {
		require.NoError(b.t, b.page.Keyboard.Press(key))
	}
	for _, key := range slices.Backward(keys) {
		require.NoError(b.t, b.page.Keyboard.Release(key))
	}
}

func (b *tab) ask(question string) {
	b.t.Helper()
	b.waitFor(ready)
	b.eval("question.select()")
	b.eval("question.focus()")
	b.write(question)
	b.press(input.Enter)
}

func (b *tab) switchTo(language string) {
	b.t.Helper()
	b.eval(`(language.value = "` + language + `", language.dispatchEvent(new Event("change")))`)
	b.waitFor("html:lang(" + language + ") main:not([data-phase=loading])")
}

// endSession ends it without telling the page, as its expiry does.
func (b *tab) endSession() {
	require.NoError(b.t, proto.NetworkDeleteCookies{Name: "terminal_session", URL: b.url}.Call(b.page))
}

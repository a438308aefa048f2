package browser

import (
	"context"
	"net/http/httptest"
	"os"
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
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/examples/terminal/backend"
	"github.com/aichat/aichat/mockserver"
)

// patience bounds each step. Only a failing test waits this long.
const patience = 30 * time.Second

// launch starts the browser that CHROMIUM names, or else one that is installed.
func launch(t *testing.T) *rod.Browser {
	path := os.Getenv("CHROMIUM")
	if path == "" {
		var found bool
		if path, found = launcher.LookPath(); !found {
			require.Empty(t, os.Getenv("CI"), "Chromium was not found: install it, or set CHROMIUM")
			t.Skip("Chromium was not found: install it, or set CHROMIUM")
		}
	}
	process := launcher.New().Bin(path).Leakless(false).NoSandbox(os.Geteuid() == 0).
		Set("disable-gpu").Set("disable-quic").Set("disable-component-update")
	address, err := process.Launch()
	require.NoError(t, err)
	t.Cleanup(process.Cleanup)
	t.Cleanup(process.Kill)
	browser := rod.New().ControlURL(address).NoDefaultDevice()
	require.NoError(t, browser.Connect())
	return browser
}

// A tab shows a backend of its own, with the access codes "usd" and "eur".
type tab struct {
	t      *testing.T
	page   *rod.Page
	mock   *mockserver.Server
	server *httptest.Server
}

func newTab(t *testing.T, browser *rod.Browser) *tab {
	mock := mockserver.Start(t, mockserver.Options{})
	accounts := map[string]backend.Account{
		"usd": {Login: mockserver.ClientLogin, Token: aichat.StaticToken(mockserver.ClientToken), Currency: "USD"},
		"eur": {Login: mockserver.Client2Login, Token: aichat.StaticToken(mockserver.Client2Token), Currency: "EUR"},
	}
	terminal := backend.New(backend.Config{
		SignIn: func(_ context.Context, code string) (backend.Account, bool) {
			account, ok := accounts[code]
			return account, ok
		},
		Dial: func(ctx context.Context, a backend.Account) (aichat.Transport, error) {
			return connect.Dial(ctx, mock.RESTURL, connect.Options{Token: a.Token, EventsURL: mock.WSURL})
		},
	})
	server := httptest.NewServer(terminal)
	t.Cleanup(server.Close)
	t.Cleanup(terminal.Close)

	profile, err := browser.Incognito()
	require.NoError(t, err)
	t.Cleanup(func() { profile.Close() })
	page, err := profile.Page(proto.TargetCreateTarget{})
	require.NoError(t, err)
	require.NoError(t, proto.EmulationSetTimezoneOverride{TimezoneID: "Europe/London"}.Call(page))
	require.NoError(t, proto.EmulationSetUserAgentOverride{UserAgent: "Chromium", AcceptLanguage: "en-US"}.Call(page))
	failOnScriptErrors(t, page)

	tab := &tab{t, page, mock, server}
	tab.resize(1360, 860)
	return tab
}

// failOnScriptErrors fails the test for an uncaught error, or a breach of the page's policy.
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

func (b *tab) resize(width, height int) {
	require.NoError(b.t, b.page.SetViewport(&proto.EmulationSetDeviceMetricsOverride{Width: width, Height: height, DeviceScaleFactor: 1}))
}

func (b *tab) signIn(code string) {
	require.NoError(b.t, b.page.Navigate(b.server.URL+"/#code="+code))
	b.find("#app:not([hidden]) #welcome:not([hidden])")
}

func (b *tab) reload() { require.NoError(b.t, b.page.Timeout(patience).Reload()) }

// find waits for an element.
func (b *tab) find(selector string) *rod.Element {
	b.t.Helper()
	element, err := b.page.Timeout(patience).Element(selector)
	require.NoError(b.t, err, selector)
	return element
}

func (b *tab) click(selector string) {
	b.t.Helper()
	require.NoError(b.t, b.find(selector).Click(proto.InputMouseButtonLeft, 1))
}

func (b *tab) ask(question string) {
	b.t.Helper()
	field := b.find("#question:enabled")
	require.NoError(b.t, field.Input(question))
	require.NoError(b.t, field.Type(input.Enter))
}

func (b *tab) switchTo(language string) {
	require.NoError(b.t, b.find("#language").Select([]string{"[value=" + language + "]"}, true, rod.SelectorTypeCSSSector))
	b.find("html:lang(" + language + ")")
}

// eval returns the value of an expression, as text.
func (b *tab) eval(expression string) string {
	b.t.Helper()
	result, err := b.page.Timeout(patience).Eval("async () => String(await (" + expression + "))")
	require.NoError(b.t, err)
	return result.Value.Str()
}

// expect waits until the elements that match have exactly these texts.
func (b *tab) expect(selector string, texts ...string) {
	b.t.Helper()
	const read = `[...document.querySelectorAll(selector)].map((e) => e.textContent).join("|")`
	want := strings.Join(texts, "|")
	if b.page.Timeout(patience).Wait(rod.Eval(`(selector, want) => `+read+` === want`, selector, want)) != nil {
		require.Equal(b.t, want, b.page.MustEval(`(selector) => `+read, selector).Str(), selector)
	}
}

func (b *tab) holdMidway() *mockserver.ScriptHandle {
	return b.mock.AddScript(mockserver.Script{
		Tools: []string{"get_open_trades"}, Deltas: []string{"One ", "two ", "three."}, HoldAfter: new(2),
	})
}

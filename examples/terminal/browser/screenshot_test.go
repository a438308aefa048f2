package browser

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/require"
)

var screenshots = flag.String("screenshots", "", "a directory to save pictures of the page in")

func TestScreenshots(t *testing.T) {
	if *screenshots == "" {
		t.Skip("needs -screenshots")
	}
	b := newTab(t, launch(t))
	save := func(name, scheme string, width, height int) {
		b.resize(width, height)
		media := proto.EmulationSetEmulatedMedia{Features: []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
		require.NoError(t, media.Call(b.page))
		b.eval("scroller.scrollTop = 0")
		picture, err := b.page.Screenshot(false, nil)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644))
	}

	require.NoError(t, b.page.Navigate(b.server.URL))
	b.find("#sign-in:not([hidden])")
	save("sign-in", "light", 900, 600)
	b.signIn("eur")
	save("welcome", "light", 1100, 700)
	for _, question := range []string{"What is a margin call?", "Show my open positions", "What is my balance, and how did I trade this month?"} {
		b.click("#new-chat")
		b.ask(question)
		b.find(completed)
		b.expect("nav a:first-child span", question)
	}
	require.NoError(t, b.page.Mouse.MoveTo(proto.Point{}))
	save("wide", "light", 1440, 1190)
	save("narrow", "light", 390, 1500)
	b.switchTo("ar")
	b.find(completed)
	save("wide-rtl-dark", "dark", 1440, 1190)
	save("narrow-rtl-dark", "dark", 390, 1500)
	b.holdMidway()
	b.click("#menu")
	save("menu-rtl", "light", 390, 700)
	b.click("#new-chat")
	b.ask("Count")
	b.expect(".text", "One two ")
	save("running-rtl", "light", 390, 700)
}

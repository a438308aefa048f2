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

// The picture in the docs is wide-en.png.
func TestScreenshots(t *testing.T) {
	if *screenshots == "" {
		t.Skip("needs -screenshots")
	}
	b := newTab(t, siteOptions{})
	save := func(name string, width, height int) {
		b.resize(width, height)
		b.eval("scroller.scrollTop = 0")
		require.NoError(t, b.page.Mouse.MoveTo(proto.Point{}))
		picture, err := b.page.Screenshot(false, nil)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644))
	}

	b.visit("")
	b.waitFor("#sign-in")
	save("sign-in", 900, 600)
	b.signIn("usd")
	save("welcome", 1100, 700)
	for _, question := range []string{"What is a margin call?", "Show my open positions", "What is my balance, and how did I trade this month?"} {
		b.click("#new-chat")
		b.ask(question)
		b.waitFor(completed)
		b.expect("nav a:first-child span", question)
	}
	save("wide-en", 1440, 1190)
	save("narrow-en", 390, 1500)

	b.switchTo("ar")
	b.setColorScheme("dark")
	save("wide-ar", 1440, 1190)
	save("narrow-ar", 390, 1500)
	b.setColorScheme("light")
	b.click("#rename")
	save("rename-ar", 390, 700)
	b.click("#rename-cancel")
	b.click("#menu")
	save("menu-ar", 390, 700)

	b.click("#new-chat")
	b.holdMidway()
	b.ask("Count")
	b.expect(".text", "One two")
	b.offline.Store(true)
	b.server.CloseClientConnections()
	b.waitFor(banner)
	save("reconnecting-ar", 390, 700)
}

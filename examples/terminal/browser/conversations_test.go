package browser

import (
	"slices"
	"testing"

	"github.com/go-rod/rod/lib/input"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat/mockserver"
)

func TestRenameAndDelete(t *testing.T) {
	b := signedIn(t)
	b.ask("What is my leverage?")
	b.waitFor(completed)
	other := b.duplicate()
	other.waitFor(completed)

	b.click("#rename")
	b.write(" Leverage ")
	b.press(input.Enter)
	b.expect(listed+", #title, dialog", "Leverage", "Leverage")
	b.expectFocus("rename")
	other.expect(listed+", #title", "Leverage", "Leverage")

	b.click("#delete")
	b.expect("#delete-title", "Leverage")
	b.press(input.Enter) // the focus starts on Cancel
	b.expect("dialog")
	assert.Len(t, b.mock.Snapshot().Conversations, 1)

	b.click("#delete")
	b.click("#delete-form .danger")
	b.expect(listed+", #title, .question, dialog", "New conversation")
	b.expectFocus("question")
	assert.Empty(t, b.mock.Snapshot().Conversations)
	other.expect(listed+", .question, "+banner, "This conversation was not found.")
}

func TestAnotherTabFollowsTheAnswer(t *testing.T) {
	b := signedIn(t)
	b.visit("#conversation=" + b.addConversation("Swaps", "What is a swap?"))
	b.waitFor(completed)
	other := b.duplicate()
	other.waitFor(completed)

	b.holdMidway()
	b.ask("Count")
	other.expect(".question, .text", "What is a swap?", "Done.", "Count", "One two")
	other.click("#stop")
	b.expect(".status", stopped)
}

func TestLongListsComeInPages(t *testing.T) {
	b := newTab(t, siteOptions{})
	_, err := b.mock.FillHistory(mockserver.ClientToken, 55, 1)
	require.NoError(t, err)
	id := b.addConversation("Long", append([]string{"First"}, slices.Repeat([]string{"Next"}, 25)...)...)
	b.signIn("usd")
	b.click("#more-conversations")
	b.waitValue("conversations.children.length", "56")
	b.expect("#more-conversations")

	b.click(`nav a[href$="` + id + `"]`)
	b.expect("#title, nav [aria-current] span", "Long", "Long")
	b.click("#earlier")
	b.expect(".question:first-child, #earlier", "First")
	assert.Equal(t, "26", b.eval(visible(completed)+".length"))

	b.eval("history.back()")
	b.expect("#title, .question", "New conversation")
}

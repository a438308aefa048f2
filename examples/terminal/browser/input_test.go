package browser

import (
	"testing"

	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
)

func TestADoubleClickOnSendGivesOneAnswer(t *testing.T) {
	b := signedIn(t)
	script := b.holdMidway()
	b.write("Count")
	b.click("#send")
	b.expect(".text", "One two") // by now Stop is there to take the second click
	b.clickAgain(2)
	script.Release()
	b.expect(completed+" .text", "One two three.")
	b.expectRuns(aichat.RunCompleted)
}

func TestEnterThatConfirmsAnInputMethodSendsNothing(t *testing.T) {
	b := signedIn(t)
	b.write("残高")
	require.NoError(t, proto.InputDispatchKeyEvent{Type: proto.InputDispatchKeyEventTypeRawKeyDown, Key: "Enter", WindowsVirtualKeyCode: 229}.Call(b.page))
	assert.Equal(t, "残高", b.eval("question.value"))

	b.press(input.ShiftLeft, input.Enter)
	b.write("は?")
	b.press(input.Enter)
	b.expect(".question", "残高\nは?")
}

func TestTheKeyboardAlone(t *testing.T) {
	b := newTab(t, siteOptions{})
	b.addConversation("Swaps", "What is a swap?")
	b.resize(390, 800)
	b.visit("")
	b.expectFocus("code")
	b.write("usd")
	b.press(input.Enter)
	b.expectFocus("question")
	b.waitUntil("conversations.children.length")

	for presses := 0; b.eval("document.activeElement.id") != "menu"; presses++ {
		require.Less(t, presses, 10)
		b.press(input.ShiftLeft, input.Tab)
	}
	b.press(input.Enter)
	for _, keys := range [][]input.Key{{input.Tab}, {input.ShiftLeft, input.Tab}} {
		for range 7 {
			b.press(keys...)
			assert.Equal(t, "true", b.eval("sidebar.contains(document.activeElement)"))
		}
	}
	b.press(input.Escape)
	b.expectFocus("menu")

	b.press(input.Enter)
	b.press(input.Tab)
	b.press(input.Enter)
	b.expect(".question", "What is a swap?")
	b.expectFocus("question")

	b.holdMidway()
	b.write("Count")
	b.press(input.Enter)
	b.expect(".text", "Done.", "One two")
	b.expectFocus("question")
	b.press(input.Tab)
	b.expectFocus("stop")
	b.press(input.Enter)
	b.expectRuns(aichat.RunCompleted, aichat.RunCancelled)
	b.expectFocus("question")
}

func TestTheNextQuestionWaitsInTheInput(t *testing.T) {
	b := signedIn(t)
	script := b.holdMidway()
	b.ask("Count")
	b.expect(".text", "One two")
	b.write("And then?")
	b.press(input.Enter)

	b.reload()
	b.expect(".question, .text", "Count", "One two")
	script.Release()
	b.expect(completed+" .text", "One two three.")
	b.expectInput("And then?")
	b.expectRuns(aichat.RunCompleted)
}

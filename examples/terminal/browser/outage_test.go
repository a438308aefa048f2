package browser

import (
	"net/http"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/input"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/web"
)

const (
	unavailable  = "The assistant is unavailable. Trying again…"
	noConnection = "There is no connection. Trying again…"
	stopped      = "Stopped. This answer is incomplete."
)

func TestAReloadDuringAnOutageRecovers(t *testing.T) {
	b := newTab(t, siteOptions{})
	b.addConversation("Swaps", "What is a swap?")
	b.signIn("usd")
	b.click("nav a")
	b.waitFor(completed)

	b.offline.Store(true)
	b.reload()
	b.expect("#start-problem span", noConnection)

	outage := b.fail("", http.StatusServiceUnavailable)
	b.offline.Store(false)
	b.expect("#list-problem span, "+banner, unavailable, unavailable)
	b.write("And a pip?")
	b.press(input.Enter) // an answer now would appear without its history

	outage.Remove()
	b.expect(listed+", .question, .problem", "Swaps", "What is a swap?")
	b.expectInput("And a pip?")
}

func TestOpeningAConversationDuringAnOutageRecovers(t *testing.T) {
	b := newTab(t, siteOptions{})
	b.addConversation("Swaps", "What is a swap?")
	b.signIn("usd")
	b.expect(listed, "Swaps")

	b.mock.Stop()
	b.click("nav a")
	b.expect("#problem :is(span, button)", unavailable, "Try now")
	require.NoError(t, b.mock.Restart())
	b.expect(".question, .text, .problem", "What is a swap?", "Done.")
}

func TestALinkThatDiesSilentlyIsReplaced(t *testing.T) {
	b := newTab(t, siteOptions{web: web.Options{Heartbeat: 250 * time.Millisecond}})
	b.signIn("usd")
	script := b.holdMidway()
	b.ask("Count")
	b.expect(".text", "One two")

	b.offline.Store(true)
	b.silenceOpenReplies()
	b.expect(".text, .status, "+banner, "One two", "Reconnecting…", noConnection)
	b.offline.Store(false)
	b.expect(".text, .problem", "One two")
	script.Release()
	b.expect(".question, "+completed+" .text", "Count", "One two three.")
	b.expectRuns(aichat.RunCompleted)
}

func TestStopWorksWithNoConnection(t *testing.T) {
	b := signedIn(t)
	b.holdMidway()
	b.ask("Count")
	b.expect(listed+", .text", "Count", "One two")

	b.offline.Store(true)
	b.silenceOpenReplies()
	b.click("#stop")
	b.waitFor(ready)
	b.expect(".text, .status, "+banner, "One two", stopped, "The assistant may still be answering. "+noConnection)

	b.offline.Store(false)
	b.expect(".problem")
	b.expectRuns(aichat.RunCancelled)
}

func TestAStopThatComesTooLateShowsTheStoredAnswer(t *testing.T) {
	b := signedIn(t)
	script := b.holdMidway()
	b.ask("Count")
	b.expect(listed+", .text", "Count", "One two")

	b.offline.Store(true)
	b.click("#stop")
	b.expect(".text, .status", "One two", stopped)
	script.Release()
	b.expectRuns(aichat.RunCompleted)

	b.offline.Store(false)
	b.expect(completed+" .text", "One two three.")
	b.expect(".problem, #ask-again")
}

func TestTheModuleGoesDownInMidAnswer(t *testing.T) {
	b := newTab(t, siteOptions{client: aichat.Options{OutageTimeout: 500 * time.Millisecond}})
	b.signIn("usd")
	script := b.holdMidway()
	b.ask("Count")
	b.expect(".text", "One two")

	b.mock.Stop()
	b.expect(".text, .status, "+banner, "One two", "Reconnecting…", unavailable)
	b.waitFor("#stop")
	script.Release()
	require.NoError(t, b.mock.Restart())
	b.expect(completed+" .text, .problem", "One two three.")
}

func TestASlowAnswerSaysSo(t *testing.T) {
	b := newTab(t, siteOptions{web: web.Options{Heartbeat: 250 * time.Millisecond}})
	b.signIn("usd")
	b.holdMidway()
	b.ask("Count")
	b.expect(".text, .status", "One two", "This is taking longer than usual…")
}

func TestAVoteBannerGoesWithItsCause(t *testing.T) {
	b := signedIn(t)
	b.ask("What is my leverage?")
	outage := b.fail("AIFeedbackAdd", http.StatusServiceUnavailable)
	b.click(".voteUp")
	b.expect(banner, "Your vote is not saved. "+unavailable)
	outage.Remove()
	b.waitFor(".voteUp[aria-pressed=true]")
	b.expect(".problem")
}

func TestAStopBannerGoesWithItsCause(t *testing.T) {
	b := signedIn(t)
	b.holdMidway()
	b.ask("Count")
	b.expect(".text", "One two")
	outage := b.fail("AIChatCancelRun", http.StatusServiceUnavailable)
	b.click("#stop")
	b.expect(banner, "The assistant may still be answering. "+unavailable)

	outage.Remove()
	b.ask("What is my leverage?")
	b.waitFor(completed)
	b.expectRuns(aichat.RunCancelled, aichat.RunCompleted)
	b.expect(".problem")
	b.reload()
	b.expect(".status", "This question was not answered.")
}

func TestABusyBannerGoesWhenTheOtherAnswerEnds(t *testing.T) {
	b := signedIn(t)
	id := b.addConversation("Swaps", "What is a swap?")
	b.visit("#conversation=" + id)
	b.waitFor(completed)

	script := b.holdMidway()
	otherDevice := b.mock.Client(t, mockserver.ClientToken)
	_, err := otherDevice.Chat.SendMessage(t.Context(), aichat.SendMessageParams{ConversationID: id, Content: "Count"})
	require.NoError(t, err)

	b.ask("And a pip?")
	b.expect(".question, "+banner, "What is a swap?", "Count", "Your question was not sent. Another question is still being answered.")
	script.Release()
	b.expect(completed+" .text, .problem", "Done.", "One two three.")
	b.expectInput("And a pip?")
}

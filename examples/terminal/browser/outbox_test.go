package browser

import (
	"net/http"
	"testing"

	"github.com/go-rod/rod/lib/input"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver"
)

func TestARefusedFirstQuestionLeavesNoConversation(t *testing.T) {
	b := signedIn(t)
	refusal := b.fail("AIChatSendMessage", http.StatusBadRequest)
	b.ask("Count")
	b.expect(banner, "Your question was not sent. The text was refused. It may be too long.")
	b.expectInput("Count")
	b.expect(listed + ", .question")
	assert.Empty(t, b.mock.Snapshot().Conversations)

	refusal.Remove()
	b.press(input.Enter)
	b.waitFor(completed)
	b.expect(listed+", .question, .problem", "Count", "Count")
}

func TestAQuestionWhoseReplyIsLostRunsOnce(t *testing.T) {
	b := signedIn(t)
	lost := b.mock.AddFault(mockserver.Fault{
		Action: mockserver.Fail, Command: "AIChatSendMessage", After: true, Status: http.StatusGatewayTimeout, Count: mockserver.Always,
	})
	b.ask("Count")
	b.expect(".question, .status, "+banner, "Count", "Sending…", "Your question is not confirmed. "+unavailable)
	lost.Remove()
	b.waitFor(completed)
	b.expect(listed+", .question, .problem", "Count", "Count")
	b.expectRuns(aichat.RunCompleted)
}

func TestLeavingJustAfterSending(t *testing.T) {
	b := signedIn(t)
	waitHeld, release := b.holdReplies()
	b.ask("Count")
	waitHeld()
	b.click("#new-chat")
	b.expect(listed+", .question", "Count")
	b.expectInput("")

	release()
	b.waitFor(`nav a[href$="` + b.mock.Snapshot().Conversations[0].ID + `"]`)
	b.expect(listed+", .question", "Count")
	b.click("nav a")
	b.waitFor(completed)
	b.expectInput("")
}

func TestReloadingJustAfterSending(t *testing.T) {
	b := signedIn(t)
	waitHeld, release := b.holdReplies()
	b.ask("Count")
	waitHeld()
	b.reload()
	b.expect(".question, .status", "Count", "Sending…")

	release()
	b.waitFor(completed)
	b.expect(listed+", .question", "Count", "Count")
	b.expectInput("")
	b.expectRuns(aichat.RunCompleted)
}

func TestStopTakesBackAQuestionAndCancelsItsRun(t *testing.T) {
	b := signedIn(t)
	b.holdMidway()
	waitHeld, release := b.holdReplies()
	b.ask("Count")
	waitHeld()
	b.click("#stop")
	b.waitFor(ready)
	b.expectInput("Count")

	release()
	b.expectRuns(aichat.RunCancelled)
	b.expect(listed, "Count")
}

func TestAFirstQuestionThatIsTakenBackLeavesNoConversation(t *testing.T) {
	b := signedIn(t)
	b.fail("AIChatSendMessage", http.StatusGatewayTimeout)
	b.ask("Count")
	b.expect(banner, "Your question is not confirmed. "+unavailable)
	b.click("#stop")
	b.expectInput("Count")
	require.EventuallyWithT(t, func(t *assert.CollectT) { assert.Empty(t, b.mock.Snapshot().Conversations) }, stepTimeout, pollInterval)
	b.expect(listed + ", .question, .problem")
}

func TestAQuestionToADeletedConversationIsKept(t *testing.T) {
	b := signedIn(t)
	id := b.addConversation("Swaps", "What is a swap?")
	b.visit("#conversation=" + id)
	b.waitFor(completed)
	otherDevice := b.mock.Client(t, mockserver.ClientToken)
	require.NoError(t, otherDevice.Chat.DeleteConversation(t.Context(), id))

	b.ask("And a pip?")
	b.expect(banner, "Your question was not sent. This conversation was not found.")
	b.expectInput("And a pip?")
	assert.Empty(t, b.mock.Snapshot().Conversations)
}

func TestAFailedRunCanBeAskedAgain(t *testing.T) {
	const failed = "The assistant could not finish this answer."
	b := signedIn(t)
	b.mock.AddScript(mockserver.Script{Deltas: []string{"Your "}, ErrorCode: "AI_PROVIDER_ERROR"})
	b.ask("What is my leverage?")
	b.expect(".status, #ask-again", failed, "Ask again")
	b.reload()
	b.expect(".status, #ask-again", failed, "Ask again")

	b.click("#ask-again")
	b.waitFor(completed)
	b.expect(".question, #ask-again", "What is my leverage?", "What is my leverage?")
	b.expectRuns(aichat.RunFailed, aichat.RunCompleted)
}

func TestAQuestionOutlivesItsSession(t *testing.T) {
	b := signedIn(t)
	b.ask("What is my leverage?")
	b.waitFor(completed)
	b.offline.Store(true)
	b.ask("Count")
	b.expect(banner, "Your question is not confirmed. "+noConnection)

	b.endSession()
	b.offline.Store(false)
	b.expect("#sign-in-problem span", "Your session has ended.")
	assert.NotContains(t, b.eval("document.body.textContent"), "leverage")

	b.write("usd")
	b.press(input.Enter)
	b.expect(".question", "What is my leverage?", "Count")
	b.expectRuns(aichat.RunCompleted, aichat.RunCompleted)
}

func TestAnotherAccountDoesNotGetUnsentText(t *testing.T) {
	b := signedIn(t)
	b.offline.Store(true)
	b.ask("Count")
	b.write("A private draft")
	b.endSession()
	b.offline.Store(false)
	b.expect("#sign-in-problem span", "Your session has ended.")

	b.write("eur")
	b.press(input.Enter)
	b.expect("#account-name, .question, "+listed, "Account 100002")
	b.expectInput("")
	assert.NotRegexp(t, "Count|private", b.eval("JSON.stringify(sessionStorage)"))
}

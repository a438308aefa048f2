package browser

import (
	"testing"

	"github.com/go-rod/rod/lib/input"
	"github.com/stretchr/testify/assert"
)

func TestSigningOutSignsOutEveryTab(t *testing.T) {
	b := signedIn(t)
	b.ask("What is my balance?")
	b.waitFor(completed)
	conversation := b.eval("location.hash")
	other := b.duplicate()
	other.waitFor(completed)
	other.write("A draft about my balance")

	b.click("#sign-out")
	for _, each := range []*tab{b, other} {
		each.waitFor("#sign-in")
		left := each.eval("messages.textContent + conversations.textContent + title.textContent + question.value + JSON.stringify(sessionStorage)")
		assert.NotRegexp(t, "balance|100001", left)
	}

	b.write("wrong")
	b.press(input.Enter)
	b.expect("#sign-in-problem span", "That code opens no account.")
	b.write("eur")
	b.press(input.Enter)
	b.expect("#account-name", "Account 100002")
	other.expect("#account-name", "Account 100002")

	b.visit(conversation)
	b.expect(banner+", .question, "+listed, "This conversation was not found.")
}

func TestASignOutThatFailsSaysSo(t *testing.T) {
	b := signedIn(t)
	b.offline.Store(true)
	b.click("#sign-out")
	b.expect(banner, "You are still signed in. "+noConnection)
	b.offline.Store(false)
	b.waitFor("#sign-in")
}

func TestTheLanguageIsRemembered(t *testing.T) {
	b := signedIn(t)
	b.answerWith("Here.", `[{"type":"metrics","title":"Account state","items":[
		{"key":"balance","label":"Balance","labelKey":"ai.metrics.balance","format":"money","value":5200.45}]}]`)
	b.ask("Balance?")
	b.expect(completed+" :is(dt, dd)", "Balance", "$5,200.45")
	b.switchTo("de")
	b.expect("#new-chat, dd", "Neue Unterhaltung", "5.200,45\u00a0$")

	script := b.holdMidway()
	b.ask("Count")
	b.expect(".text", "Here.", "One two")
	b.switchTo("ar")
	b.expect("#new-chat, dt", "محادثة جديدة", "الرصيد")
	assert.Equal(t, "true", b.eval("sidebar.getBoundingClientRect().left > innerWidth / 2"))
	script.Release()
	b.expect(completed+" .text", "Here.", "One two three.")

	b.click("#sign-out")
	b.waitFor("#sign-in")
	b.reload()
	b.expect("html[dir=rtl] #sign-in h1", "مساعد التداول")
}

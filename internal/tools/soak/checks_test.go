package main

import (
	"io"
	"log"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver"
)

// The flag -sabotage shows that each scenario's own check can fail. These tests show it of
// the checks that all scenarios share.

func newTestPopulation(t *testing.T) (*population, *aichat.Client, mockserver.Account) {
	p, err := newPopulation(t.Context(), config{size: size{users: 1}, log: log.New(io.Discard, "", 0)})
	require.NoError(t, err)
	t.Cleanup(p.close)
	return p, p.server.Client(t, p.accounts[0].Token), p.accounts[0]
}

func TestALostAnswerOrAnExtraRunIsCaught(t *testing.T) {
	p, client, account := newTestPopulation(t)
	require.NoError(t, p.ask(client, account))
	require.NoError(t, p.wait())

	question, err := p.newQuestion(account)
	require.NoError(t, err)
	_, err = client.Chat.SendMessage(t.Context(), question)
	require.NoError(t, err)
	require.ErrorContains(t, p.wait(), "2 runs for 1 answers")

	p.server.AddScript(mockserver.Script{ErrorCode: "PROVIDER_ERROR"})
	require.ErrorIs(t, p.ask(client, account), errLost)
}

func TestAPageThatDiffersIsCaught(t *testing.T) {
	p, client, account := newTestPopulation(t)
	question, err := p.newQuestion(account)
	require.NoError(t, err)
	question.Content = "Show my open positions"
	stream, err := client.Chat.Ask(t.Context(), question)
	require.NoError(t, err)
	run, err := stream.Result(t.Context())
	require.NoError(t, err)

	right := page{text: run.Content, blocks: run.Blocks, completed: true}
	require.NoError(t, p.check(question, run.ID, right))
	require.ErrorIs(t, p.check(aichat.SendMessageParams{ConversationID: "another"}, run.ID, right), errWrong)
	for name, spoil := range map[string]func(*page){
		"text":     func(p *page) { p.text = p.text[1:] },
		"blocks":   func(p *page) { p.blocks = nil },
		"replaced": func(p *page) { p.replaced = true },
	} {
		wrong := right
		spoil(&wrong)
		assert.ErrorIs(t, p.check(question, run.ID, wrong), errWrong, name)
	}
}

func TestALeakIsCaught(t *testing.T) {
	var kept []byte
	require.ErrorIs(t, checkForLeaks(0, 0, func() error {
		kept = make([]byte, 4*heapSlack)
		return nil
	}), errLeak)
	runtime.KeepAlive(kept)

	require.ErrorIs(t, checkForLeaks(0, 0, func() error {
		for range 100 {
			go func() { <-t.Context().Done() }()
		}
		return nil
	}), errLeak)
}

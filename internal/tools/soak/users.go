package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/mockserver"
)

// The answers to the first two differ from one account to the next.
var questions = []string{"What is my balance?", "Show my open positions", "What is a margin call?"}

var (
	errWrong = errors.New("an answer was wrong")
	errLost  = errors.New("an answer was lost")
)

// A population is a mock, its users, and a tally of their answers.
type population struct {
	config
	server   *mockserver.Server
	accounts []mockserver.Account

	ctx     context.Context // ends at the first failure
	fail    context.CancelCauseFunc
	running sync.WaitGroup

	answers, gaps, repeatedCalls atomic.Int64
	open, peakOpen               atomic.Int64 // streams
}

func newPopulation(ctx context.Context, c config) (*population, error) {
	// The mock has a slot for every run, so that no answer waits for another.
	server, err := mockserver.New(mockserver.Options{Pace: c.pace, Limits: mockserver.Limits{Slots: 100 * c.users}})
	if err != nil {
		return nil, err
	}
	p := &population{config: c, server: server}
	for range c.users {
		account, err := server.AddAccount(mockserver.Account{})
		if err != nil {
			return nil, errors.Join(err, server.Close())
		}
		p.accounts = append(p.accounts, account)
	}
	p.ctx, p.fail = context.WithCancelCause(ctx)
	return p, nil
}

func (p *population) close() {
	p.fail(nil)
	p.running.Wait()
	p.server.Close()
}

// start runs a task in the background. If it fails, the scenario does.
func (p *population) start(task func() error) {
	p.running.Go(func() {
		if err := task(); err != nil {
			p.fail(err)
		}
	})
}

// repeat runs a task again and again until end. Its first run comes at a random moment in
// the first quarter of the scenario.
func (p *population) repeat(end time.Time, task func() error) {
	p.start(func() (err error) {
		for p.sleep(rand.N(p.length/4 + 1)); err == nil && p.ctx.Err() == nil && time.Now().Before(end); {
			err = task()
		}
		return err
	})
}

// sleep reports false if the scenario has failed.
func (p *population) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-p.ctx.Done():
	}
	return p.ctx.Err() == nil
}

// wait waits for every answer, prints the tally, and returns the first failure.
func (p *population) wait() error {
	p.running.Wait()
	p.log.Printf("%d users, up to %d streams at once: %d answers were right, with %d gaps; users repeated %d calls",
		p.users, p.peakOpen.Load(), p.answers.Load(), p.gaps.Load(), p.repeatedCalls.Load())
	switch answers, runs := int(p.answers.Load()), p.server.Stats().Runs; {
	case p.ctx.Err() != nil:
		return context.Cause(p.ctx)
	case answers == 0 || answers != runs:
		return fmt.Errorf("the server had %d runs for %d answers", runs, answers)
	}
	return nil
}

// newQuestion puts a conversation straight into the mock, so that a question costs only its
// own requests.
func (p *population) newQuestion(account mockserver.Account) (aichat.SendMessageParams, error) {
	conversation, err := p.server.AddConversation(mockserver.PastConversation{Token: account.Token})
	return aichat.SendMessageParams{ConversationID: conversation.ID, RequestID: conversation.ID, Content: questions[rand.IntN(len(questions))]}, err
}

// ask asks one question, and checks its answer.
func (p *population) ask(client *aichat.Client, account mockserver.Account) error {
	question, err := p.newQuestion(account)
	if err != nil {
		return err
	}
	stream, err := insist(p, func() (*aichat.Stream, error) { return client.Chat.Ask(p.ctx, question) })
	if err != nil {
		return fmt.Errorf("%w: %w", errLost, err)
	}
	defer stream.Close()
	defer p.countStream()()

	var shown page
	for event, err := range stream.Events(p.ctx) {
		if err != nil {
			return fmt.Errorf("%w: %w", errLost, err)
		}
		shown.apply(event)
	}
	return p.check(question, stream.RunID(), shown)
}

// countStream counts a stream as open until done is called.
func (p *population) countStream() (done func()) {
	open := p.open.Add(1)
	for peak := p.peakOpen.Load(); open > peak && !p.peakOpen.CompareAndSwap(peak, open); {
		peak = p.peakOpen.Load()
	}
	return func() { p.open.Add(-1) }
}

// insist calls again, as a user would, for as long as the connection is the trouble.
func insist[T any](p *population, call func() (T, error)) (T, error) {
	for {
		v, err := call()
		transient := errors.Is(err, aichat.ErrNotSent) || errors.Is(err, aichat.ErrOutcomeUnknown)
		if !transient || !p.sleep(time.Second/2+rand.N(time.Second)) {
			return v, err
		}
		p.repeatedCalls.Add(1)
	}
}

// A page is what a user has been shown of one answer.
type page struct {
	text                     string
	blocks                   blocks.List
	gap, replaced, completed bool
}

func (p *page) apply(event events.Event) {
	switch event := event.(type) {
	case events.Delta:
		p.text += event.Text
	case events.Replace: // the mock stores what it streams, so the text before was wrong
		p.replaced = true
	case events.Blocks:
		p.blocks = event.Blocks
	case events.Gap:
		p.gap = true
	case events.Completed:
		p.completed = true
	}
}

// check compares a page with what the server stored for the question, and counts the answer.
func (p *population) check(question aichat.SendMessageParams, runID string, shown page) error {
	stored, _ := p.server.Run(runID)
	got, _ := shown.blocks.MarshalJSON() // never fails
	want, _ := stored.Blocks.MarshalJSON()
	switch {
	case !shown.completed:
		return fmt.Errorf("%w: run %s did not complete", errLost, runID)
	case stored.ConversationID != question.ConversationID:
		return fmt.Errorf("%w: run %s answers another question", errWrong, runID)
	case shown.replaced || shown.text != stored.Content || !bytes.Equal(got, want):
		return fmt.Errorf("%w: run %s is not what was shown", errWrong, runID)
	}
	p.answers.Add(1)
	if shown.gap {
		p.gaps.Add(1)
	}
	return nil
}

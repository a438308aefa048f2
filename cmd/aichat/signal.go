package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

var (
	errInterrupted = errors.New("interrupted")
	errTerminated  = errors.New("terminated")
)

// writeGrace is how long a write gets to finish after a signal.
const writeGrace = 500 * time.Millisecond

// interruptHandler, while it is set, gets the next Ctrl-C in place of the whole command.
var interruptHandler atomic.Pointer[context.CancelCauseFunc]

// untilSignal returns a context that Ctrl-C, SIGTERM or a hang-up ends. A second
// Ctrl-C or SIGTERM ends the process at once. A second hang-up does not, because
// a terminal that closes often sends two.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // nohup ignores it, and Notify would undo that
		signal.Notify(signals, syscall.SIGHUP)
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP) // outlasts Stop, and drops the later ones
	}
	go func() {
		cause := waitForSignal(signals)
		signal.Stop(signals)
		cancel(cause)
	}()
	return ctx
}

// waitForSignal returns the cause of the first signal that no handler takes.
func waitForSignal(signals <-chan os.Signal) error {
	for <-signals == os.Interrupt {
		handler := interruptHandler.Swap(nil)
		if handler == nil {
			return errInterrupted
		}
		(*handler)(errInterrupted)
	}
	return errTerminated
}

// catchInterrupt calls work with a context that the next Ctrl-C ends. That
// Ctrl-C leaves ctx and the command running.
func catchInterrupt(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	interruptHandler.Store(&cancel)
	defer interruptHandler.Store(nil)
	return work(ctx)
}

// abandonAfter calls work, and stops waiting for it once ctx has been over for
// the grace period. A context cannot stop a read of an idle pipe or a write to a
// full one, so this is what lets a signal end the command.
func abandonAfter(ctx context.Context, grace time.Duration, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(grace):
		return context.Cause(ctx)
	}
}

// Aichat is the command line of the SDK. Run "aichat --help" for its commands.
//
// Results go to standard output and status to standard error. The exit code is
// 0 on success, 1 on failure and 2 on wrong usage.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"time"
	_ "time/tzdata" // Windows and bare containers have no zone database

	"github.com/alecthomas/kong"

	"github.com/aichat/aichat/format"
)

// cli lists the commands. Each has a method Run(context.Context, *env) error.
// A signal ends that context. The tag "grace" says how long the command may then
// take to clean up; without the tag, the process exits at once.
type cli struct {
	Version kong.VersionFlag `help:"Print the version."`

	Ask     askCmd     `cmd:"" grace:"7s" help:"Ask a question. With no server set, a built-in mock answers."`
	Chat    chatCmd    `cmd:"" grace:"7s" help:"Ask one question after another, in one conversation."`
	Call    callCmd    `cmd:"" help:"Send any command, and print the reply's data."`
	Render  renderCmd  `cmd:"" help:"Format the blocks in a JSON file."`
	Serve   serveCmd   `cmd:"" grace:"28s" help:"Serve the chat to browsers, at /api/chat, as the AI SDK's useChat expects."`
	Mock    mockCmd    `cmd:"" grace:"2s" help:"Serve a mock of the module, over TCP, REST and WebSocket."`
	Conform conformCmd `cmd:"" grace:"1h" help:"Check a server against the contract that the SDK relies on."`
}

const (
	exitOK = iota
	exitFailure
	exitUsage
)

// env is all that a command sees of its process, so that tests can supply it.
type env struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	getenv         func(string) string
	ownsProcess    bool // the command may change the runtime's settings
}

// statusf prints a line to standard error. Its arguments may come from a server.
func (e *env) statusf(message string, args ...any) {
	line := strings.TrimPrefix(fmt.Sprintf(message, args...), "aichat: ") // the SDK's errors have this prefix already
	fmt.Fprintln(e.stderr, "aichat:", format.Sanitize(line))
}

// A usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(message string, args ...any) error { return usageError{fmt.Errorf(message, args...)} }

func main() {
	os.Exit(run(untilSignal(), os.Args[1:], &env{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, getenv: os.Getenv, ownsProcess: true}))
}

func run(ctx context.Context, args []string, e *env) (exitCode int) {
	helped := false
	parser := kong.Must(&cli{},
		kong.Name("aichat"),
		kong.Description("A client for the AI chat module of the ScaleTrade platform."),
		kong.Writers(e.stdout, e.stderr),
		kong.Exit(func(int) { helped = true }),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Bind(e),
		kong.Vars{"version": version()},
		decimalIntegers(),
	)
	command, err := parser.Parse(markQuestionWords(args))
	switch {
	case helped:
		return exitOK
	case err != nil:
		err = usageError{err}
	default:
		grace, _ := time.ParseDuration(command.Selected().Tag.Get("grace"))
		err = abandonAfter(ctx, grace, func() error { return command.Run() })
	}
	if err == nil {
		return exitOK
	}
	if errors.Is(err, context.Canceled) {
		err = cmp.Or(context.Cause(ctx), err)
	}
	// Standard error may be the same full pipe that the command was stuck on.
	_ = abandonAfter(ctx, writeGrace, func() error { e.statusf("%v", err); return nil })
	if _, ok := errors.AsType[usageError](err); ok {
		fmt.Fprintln(e.stderr, `Run "aichat --help" for usage.`)
		return exitUsage
	}
	return exitFailure
}

// version names the build: a release, or a commit's pseudo-version, or "(devel)".
func version() string {
	build := "(unknown)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		build = info.Main.Version
	}
	return fmt.Sprintf("aichat %s %s %s/%s", build, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

// Command backoffice works through the queue of notifications that await
// approval, and exports a month's spend as CSV. It needs a manager's token.
//
// With no AICHAT_URL it talks to a built-in mock.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/connect"
)

var errUsage = errors.New("usage: backoffice [review | spend [YYYY-MM]]")

func main() {
	err := run(context.Background(), os.Args[1:], os.Getenv, os.Stdin, os.Stdout, os.Stderr)
	if err != nil {
		fmt.Fprintln(os.Stderr, "backoffice:", err)
		if errors.Is(err, errUsage) {
			os.Exit(2)
		}
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, getenv func(string) string, stdin io.Reader, stdout, stderr io.Writer) error {
	month, isSpend, err := parse(args)
	if err != nil {
		return err
	}
	decide := newPrompt(stdin, stdout).decide

	url, options, err := connect.FromEnv(getenv)
	switch {
	case err != nil:
		return err
	case url == "":
		demo, err := startDemo(ctx)
		if err != nil {
			return err
		}
		defer demo.close()
		url, options.Token, decide = demo.url, aichat.StaticToken(demo.token), demo.withColleague(ctx, decide)
		fmt.Fprintln(stderr, "Using the built-in mock: its queue and its spend are made up.")
	}
	client, err := dial(ctx, url, options)
	if err != nil {
		return err
	}
	defer client.Close()

	if isSpend {
		return exportSpend(ctx, client, month, stdout)
	}
	return review(ctx, client, decide, stdout)
}

func parse(args []string) (month time.Time, isSpend bool, err error) {
	switch {
	case len(args) == 0, len(args) == 1 && args[0] == "review":
		return month, false, nil
	case args[0] != "spend" || len(args) > 2:
		return month, false, errUsage
	case len(args) == 1:
		now := time.Now().UTC()
		return time.Date(now.Year(), now.Month()-1, 1, 0, 0, 0, 0, time.UTC), true, nil
	}
	if month, err = time.Parse("2006-01", args[1]); err != nil {
		err = fmt.Errorf("%q is not a month; %w", args[1], errUsage)
	}
	return month, true, err
}

func dial(ctx context.Context, url string, options connect.Options) (*aichat.Client, error) {
	transport, err := connect.Dial(ctx, url, options)
	if err != nil {
		return nil, err
	}
	return aichat.New(transport, aichat.Options{}), nil
}

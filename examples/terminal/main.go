// Command terminal is a trading terminal's backend and its chat page.
//
// With no AICHAT_URL it talks to a built-in mock. It prints a sign-in link for
// each account.
package main

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
	_ "time/tzdata" // traders' zones, on hosts that have no zone database

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/examples/terminal/backend"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/web"
)

// settings come from the flags and the environment.
type settings struct {
	addr     string
	getenv   func(string) string
	login    int64
	currency string
}

func main() {
	s := settings{getenv: os.Getenv}
	flag.StringVar(&s.addr, "addr", "127.0.0.1:8080", "where to serve the page")
	flag.Int64Var(&s.login, "login", 0, "the account of AICHAT_TOKEN")
	flag.StringVar(&s.currency, "currency", "", "that account's currency, such as USD")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, s, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "terminal:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, s settings, out io.Writer) error {
	url, options, err := connect.FromEnv(s.getenv)
	if err != nil {
		return err
	}
	accounts := []backend.Account{{Login: s.login, Token: strings.TrimSpace(s.getenv("AICHAT_TOKEN")), Currency: s.currency}}
	if url == "" {
		mock, err := mockserver.New(mockserver.Options{Pace: 70 * time.Millisecond})
		if err != nil {
			return err
		}
		defer mock.Close()
		url, options.EventsURL = mock.RESTURL, mock.WSURL
		accounts = []backend.Account{
			{Login: mockserver.ClientLogin, Token: mockserver.ClientToken, Currency: "USD"},
			{Login: mockserver.Client2Login, Token: mockserver.Client2Token, Currency: "EUR"},
		}
		fmt.Fprintln(out, "Using the built-in mock: its accounts and answers are made up.")
	}

	// The page reconnects by itself, so a stream can tell it of an outage sooner than by default.
	pool, err := connect.NewPool(url, connect.PoolOptions{Connect: options, Client: aichat.Options{OutageTimeout: 15 * time.Second}})
	if err != nil {
		return err
	}
	defer pool.Close()

	// These codes stand in for the terminal's own sign-in.
	byCode := map[string]backend.Account{}
	signIn := func(_ context.Context, code string) (backend.Account, bool) {
		account, ok := byCode[code]
		return account, ok
	}
	handler, err := backend.New(pool, signIn, web.Options{Logger: slog.Default()})
	if err != nil {
		return err
	}

	listener, err := net.Listen("tcp", s.addr)
	if err != nil {
		return err
	}
	for _, account := range accounts {
		code := rand.Text()
		byCode[code] = account
		fmt.Fprintf(out, "Sign in to %s: http://%s/#code=%s\n", account, listener.Addr(), code)
	}
	return serve(ctx, listener, handler, pool)
}

// serve runs until ctx ends, and then gives answers in progress a moment to finish.
func serve(ctx context.Context, listener net.Listener, handler http.Handler, pool *connect.Pool) error {
	server := &http.Server{Handler: handler, ReadTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	// These fail only if time runs out. A run that is cut off then goes on at the module.
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_ = server.Shutdown(grace)
	_ = pool.Shutdown(grace)
	return nil
}

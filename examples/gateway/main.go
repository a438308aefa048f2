// Gateway carries a quote feed and many users' chats on one platform connection, which
// the program owns. It uses the server in AICHAT_URL and the tokens in AICHAT_TOKEN, or
// else the built-in mock.
package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/format"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/tcp"
)

// run asks a question for each user at once, and prints the answers and a summary of
// the quotes that came between their frames.
func run(ctx context.Context, url string, tokens []string, w io.Writer) error {
	dial, err := dialerFor(url)
	if err != nil {
		return err
	}
	quotes, last := 0, quote{}
	platform := newPlatform(dial, func(q quote) { quotes, last = quotes+1, q })
	pool, err := connect.NewPoolWith(func(_ context.Context, token aichat.TokenSource, login int64) (aichat.Transport, error) {
		return platform.chat.User(tcp.UserOptions{Token: token, Login: login}), nil
	}, connect.PoolOptions{})
	if err != nil {
		return err
	}
	ctx, disconnect := context.WithCancel(ctx)
	var connection sync.WaitGroup
	connection.Go(func() { platform.run(ctx) })

	out := log.New(w, "", 0) // it keeps the users' lines apart
	errs := make([]error, len(tokens))
	var users sync.WaitGroup
	for i, token := range tokens {
		users.Go(func() {
			answer, err := ask(ctx, pool, token, "What is my balance?")
			if err != nil {
				errs[i] = fmt.Errorf("user %d: %w", i+1, err)
				return
			}
			out.Printf("user %d: %s", i+1, format.Sanitize(answer))
		})
	}
	users.Wait()

	errs = append(errs, pool.Shutdown(ctx))
	disconnect()
	connection.Wait()
	if quotes > 0 {
		out.Printf("%d quotes came on the same connection; the last was %q at %s/%s", quotes, last.symbol, last.bid, last.ask)
	}
	return errors.Join(errs...)
}

// ask is what a gateway does for a user's request. It would relay stream.Events to them.
func ask(ctx context.Context, pool *connect.Pool, token, question string) (string, error) {
	lease, err := pool.Acquire(ctx, connect.User{Token: token})
	if err != nil {
		return "", err
	}
	defer lease.Release()
	conversation, err := lease.Client.Chat.CreateConversation(ctx, aichat.CreateConversationParams{})
	if err != nil {
		return "", err
	}
	stream, err := lease.Client.Chat.Ask(ctx, aichat.SendMessageParams{ConversationID: conversation.ID, Content: question})
	if err != nil {
		return "", err
	}
	defer stream.Close()
	result, err := stream.Result(ctx)
	if err != nil {
		return "", err
	}
	return result.Content, nil
}

func dialerFor(url string) (func(context.Context) (net.Conn, error), error) {
	dialer := &net.Dialer{Timeout: 10 * time.Second}
	switch scheme, address, _ := strings.Cut(url, "://"); scheme {
	case "tcp":
		return func(ctx context.Context) (net.Conn, error) { return dialer.DialContext(ctx, "tcp", address) }, nil
	case "tls":
		secure := &tls.Dialer{NetDialer: dialer}
		return func(ctx context.Context) (net.Conn, error) { return secure.DialContext(ctx, "tcp", address) }, nil
	}
	return nil, errors.New("the URL must be tls://host:port, or tcp://host:port to send the tokens unencrypted")
}

// startMock starts a server that sends quotes between the events of answers.
func startMock(users int) (server *mockserver.Server, tokens []string, err error) {
	server, err = mockserver.New(mockserver.Options{})
	if err != nil {
		return nil, nil, err
	}
	server.AddFault(mockserver.Fault{Action: mockserver.Noise, Event: "ai.run.delta", Count: mockserver.Always})
	for range users {
		account, err := server.AddAccount(mockserver.Account{})
		if err != nil {
			return nil, nil, errors.Join(err, server.Close())
		}
		tokens = append(tokens, account.Token)
	}
	return server, tokens, nil
}

func main() {
	url, _, err := connect.FromEnv(os.Getenv)
	if err != nil {
		log.Fatal(err)
	}
	tokens := strings.Fields(os.Getenv("AICHAT_TOKEN"))
	if url == "" {
		var mock *mockserver.Server
		mock, tokens, err = startMock(10)
		if err != nil {
			log.Fatal(err)
		}
		url = mock.TCPURL
		log.Print("no server is set, so this is the built-in mock")
	}
	if err := run(context.Background(), url, tokens, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

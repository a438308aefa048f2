// Quickstart asks one question, types the answer out and draws its table. It
// uses the server in AICHAT_URL and AICHAT_TOKEN, or else the built-in mock.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"golang.org/x/text/language"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/format"
	"github.com/aichat/aichat/mockserver"
)

func ask(ctx context.Context, url string, options connect.Options, currency string) error {
	conn, err := connect.Dial(ctx, url, options)
	if err != nil {
		return err
	}
	client := aichat.New(conn, aichat.Options{})
	defer client.Close()

	conv, err := client.Chat.CreateConversation(ctx, aichat.CreateConversationParams{})
	if err != nil {
		return err
	}
	stream, err := client.Chat.Ask(ctx, aichat.SendMessageParams{ConversationID: conv.ID, Content: "Show my open positions"})
	if err != nil {
		return err
	}
	defer stream.Close()
	for event, err := range stream.Events(ctx) {
		if err != nil {
			return err
		}
		switch event := event.(type) {
		case events.Delta:
			fmt.Print(format.Sanitize(event.Text))
		case events.Replace:
			fmt.Print("\nCorrection: ", format.Sanitize(event.Text))
		}
	}
	run, err := stream.Result(ctx)
	if err != nil {
		return err
	}
	fmt.Print("\n\n")
	return format.New(language.English, format.Options{Currency: currency}).WriteText(os.Stdout, run.Blocks)
}

func main() {
	url, options, err := connect.FromEnv(os.Getenv)
	if err != nil {
		log.Fatal(err)
	}
	currency := os.Getenv("AICHAT_CURRENCY") // the account's, which a table of trades does not name
	if url == "" {
		mock, err := mockserver.New(mockserver.Options{})
		if err != nil {
			log.Fatal(err)
		}
		url, options.Token, currency = mock.TCPURL, aichat.StaticToken(mockserver.ClientToken), "USD"
		log.Print("no server is set, so this is the built-in mock")
	}
	if err := ask(context.Background(), url, options, currency); err != nil {
		log.Fatal(err)
	}
}

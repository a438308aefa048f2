// Tutorial is the program of docs/tutorial.md. It asks one question and prints the answer.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"golang.org/x/text/language"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/format"
)

// answer asks a question in a new conversation, and writes the text and then the tables.
func answer(ctx context.Context, client *aichat.Client, question string, w io.Writer) error {
	conversation, err := client.Chat.CreateConversation(ctx, aichat.CreateConversationParams{})
	if err != nil {
		return err
	}
	stream, err := client.Chat.Ask(ctx, aichat.SendMessageParams{ConversationID: conversation.ID, Content: question})
	if err != nil {
		return err
	}
	defer stream.Close()
	run, err := stream.Result(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "%s\n\n", format.Sanitize(run.Content))
	return format.New(language.German, format.Options{Currency: "USD"}).WriteText(w, run.Blocks)
}

func main() {
	ctx := context.Background()
	conn, err := connect.Dial(ctx, os.Getenv("AICHAT_URL"), connect.Options{Token: aichat.StaticToken(os.Getenv("AICHAT_TOKEN"))})
	if err != nil {
		log.Fatal(err)
	}
	client := aichat.New(conn, aichat.Options{})
	err = answer(ctx, client, "What is my balance?", os.Stdout)
	client.Close()
	if err != nil {
		log.Fatal(err)
	}
}

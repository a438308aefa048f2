package profile_test

import (
	"context"
	"fmt"
	"log"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/profile"
)

func Example() {
	p, err := profile.Parse([]byte(`{
		"version": 1,
		"records": {"Conversation": {"wrapper": "conversation", "fields": {"conversationId": "id", "title": "name"}}}
	}`))
	if err != nil {
		log.Fatal(err)
	}
	// The mock stands in for the broker, and speaks as it does.
	broker, err := mockserver.New(mockserver.Options{Profile: p})
	if err != nil {
		log.Fatal(err)
	}
	defer broker.Close()

	ctx := context.Background()
	transport, err := connect.Dial(ctx, broker.TCPURL, connect.Options{Token: aichat.StaticToken(mockserver.ClientToken), Profile: p})
	if err != nil {
		fmt.Println(err)
		return
	}
	client := aichat.New(transport, aichat.Options{})
	defer client.Close()

	conversation, err := client.Chat.CreateConversation(ctx, aichat.CreateConversationParams{Title: "My trades"})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(conversation.Title)
	// Output: My trades
}

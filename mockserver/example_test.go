package mockserver_test

import (
	"context"
	"fmt"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/tcp"
)

// A test calls [mockserver.Start] in place of New.
func Example() {
	server, err := mockserver.New(mockserver.Options{})
	if err != nil {
		panic(err)
	}
	defer server.Close()
	server.AddScript(mockserver.Script{Match: "swap", Deltas: []string{"A swap ", "is charged ", "each night."}})
	lost := server.AddFault(mockserver.Fault{Action: mockserver.Drop, Delta: 2})

	ctx := context.Background()
	conn, err := tcp.Dial(ctx, server.TCPURL, tcp.Options{Token: aichat.StaticToken(mockserver.ClientToken)})
	if err != nil {
		panic(err)
	}
	client := aichat.New(conn, aichat.Options{})
	defer client.Close()
	conv, err := client.Chat.CreateConversation(ctx, aichat.CreateConversationParams{})
	if err != nil {
		panic(err)
	}
	stream, err := client.Chat.Ask(ctx, aichat.SendMessageParams{ConversationID: conv.ID, Content: "What is a swap?"})
	if err != nil {
		panic(err)
	}
	defer stream.Close()
	run, err := stream.Result(ctx)
	if err != nil {
		panic(err)
	}
	fmt.Println(run.Content)
	fmt.Println("deltas lost:", lost.Hits())
	// Output:
	// A swap is charged each night.
	// deltas lost: 1
}

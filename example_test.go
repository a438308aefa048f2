package aichat_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/tcp"
)

var ctx = context.Background()

// must keeps the examples short. A real program would return the error.
func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func mockClient(token string, options aichat.Options) (server *mockserver.Server, client *aichat.Client, stop func()) {
	server = must(mockserver.New(mockserver.Options{}))
	client = aichat.New(must(tcp.Dial(ctx, server.TCPURL, tcp.Options{Token: aichat.StaticToken(token)})), options)
	return server, client, func() { client.Close(); server.Close() }
}

func ExampleChatService_Ask() {
	server, client, stop := mockClient(mockserver.ClientToken, aichat.Options{})
	defer stop()
	server.AddScript(mockserver.Script{Deltas: []string{"Your balance ", "is ", "5200.45 USD."}})
	server.AddFault(mockserver.Fault{Action: mockserver.Drop, Delta: 2}) // the stream makes up for it

	conversation := must(client.Chat.CreateConversation(ctx, aichat.CreateConversationParams{}))
	stream := must(client.Chat.Ask(ctx, aichat.SendMessageParams{ConversationID: conversation.ID, Content: "What is my balance?"}))
	defer stream.Close()

	var shown string
	for event, err := range stream.Events(ctx) {
		switch event := must(event, err).(type) {
		case events.Delta:
			shown += event.Text
		case events.Replace:
			shown = event.Text
		}
	}
	fmt.Println(shown)
	fmt.Println(must(stream.Result(ctx)).State)
	// Output:
	// Your balance is 5200.45 USD.
	// completed
}

// After a page reload, the history says whether an answer is still being written.
func ExampleChatService_Attach() {
	server, client, stop := mockClient(mockserver.ClientToken, aichat.Options{})
	defer stop()
	script := server.AddScript(mockserver.Script{Content: "You have no open positions.", HoldAfter: new(0)})
	conversation := must(client.Chat.CreateConversation(ctx, aichat.CreateConversationParams{}))
	must(client.Chat.SendMessage(ctx, aichat.SendMessageParams{ConversationID: conversation.ID, Content: "Show my open positions"}))

	history := must(client.Chat.GetConversation(ctx, aichat.GetConversationParams{ConversationID: conversation.ID}))
	if history.ActiveRun != nil {
		stream := must(client.Chat.Attach(ctx, history.ActiveRun.ID))
		defer stream.Close()
		script.Release()
		fmt.Println(must(stream.Result(ctx)).Content)
	}
	// Output: You have no open positions.
}

func ExampleNotificationService_All() {
	server, client, stop := mockClient(mockserver.ManagerToken, aichat.Options{})
	defer stop()
	server.FillQueue(250)

	approved := 0
	for n, err := range client.Notifications.All(ctx, aichat.Where(aichat.Eq("state", aichat.NotificationPending))) {
		must(client.Notifications.Approve(ctx, aichat.ApproveNotificationParams{NotificationID: must(n, err).ID}))
		approved++
	}
	fmt.Println(approved)
	// Output: 250
}

func ExampleError() {
	_, client, stop := mockClient(mockserver.ClientToken, aichat.Options{})
	defer stop()

	_, err := client.Audit.ListUsage(ctx, aichat.Filter{})
	if e, ok := errors.AsType[*aichat.Error](err); ok {
		fmt.Println(e.Command, e.Status, e.Code, errors.Is(err, aichat.ErrForbidden))
	}
	// Output: MngGetAIUsageByFilter 403 PERMISSION_DENIED true
}

func ExampleMiddleware() {
	logging := func(next aichat.Handler) aichat.Handler {
		return func(ctx context.Context, req *aichat.Request) (*aichat.Reply, error) {
			reply, err := next(ctx, req)
			if err == nil {
				fmt.Println(req.Command, reply.Status)
			}
			return reply, err
		}
	}
	_, client, stop := mockClient(mockserver.ClientToken, aichat.Options{Middleware: []aichat.Middleware{logging}})
	defer stop()
	must(client.Ping(ctx))
	// Output: AIPing 200
}

func ExampleClient_Raw() {
	_, client, stop := mockClient(mockserver.ClientToken, aichat.Options{})
	defer stop()
	fmt.Println(string(must(client.Raw(ctx, "AIHealth", nil))))
	// Output: {"status":"ok","activeRuns":0,"queuedRuns":0}
}

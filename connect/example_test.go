package connect_test

import (
	"context"
	"fmt"
	"log"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/mockserver"
)

func ExampleDial() {
	ctx := context.Background()
	server, err := mockserver.New(mockserver.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	// server.TCPURL would do as well.
	conn, err := connect.Dial(ctx, server.RESTURL, connect.Options{Token: aichat.StaticToken(mockserver.ClientToken)})
	if err != nil {
		fmt.Println(err)
		return
	}
	client := aichat.New(conn, aichat.Options{})
	defer client.Close()

	if health, err := client.Health(ctx); err == nil {
		fmt.Println(health.Status)
	}
	// Output: ok
}

package tcp_test

import (
	"context"
	"fmt"
	"log"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/tcp"
)

func ExampleDial() {
	ctx := context.Background()
	server, err := mockserver.New(mockserver.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	// A broker's URL is like tls://broker.example:8443.
	conn, err := tcp.Dial(ctx, server.TCPURL, tcp.Options{Token: aichat.StaticToken(mockserver.ClientToken)})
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

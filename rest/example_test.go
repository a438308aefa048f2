package rest_test

import (
	"context"
	"fmt"
	"log"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/rest"
)

func ExampleNew() {
	ctx := context.Background()
	server, err := mockserver.New(mockserver.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	// A broker's URLs are like https://broker.example and wss://broker.example:8444.
	conn, err := rest.New(server.RESTURL, rest.Options{Token: aichat.StaticToken(mockserver.ClientToken), EventsURL: server.WSURL})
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

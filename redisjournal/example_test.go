package redisjournal_test

import (
	"context"
	"log"

	"github.com/redis/go-redis/v9"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/redisjournal"
	"github.com/aichat/aichat/tcp"
)

func ExampleNew() {
	// Each replica has one journal, which all its users' clients share.
	store := redis.NewClient(&redis.Options{Addr: "redis.example:6379"})
	defer store.Close()
	journal := redisjournal.New(store, redisjournal.Options{})
	defer journal.Close()

	ctx := context.Background()
	conn, err := tcp.Dial(ctx, "tls://broker.example:8443", tcp.Options{Token: aichat.StaticToken("the user's token")})
	if err != nil {
		log.Print(err)
		return
	}
	client := aichat.New(conn, aichat.Options{Journal: journal})
	defer client.Close()

	// The stream starts with the text so far, whichever replica asked the question.
	stream, err := client.Chat.Attach(ctx, "the run's id")
	if err != nil {
		log.Print(err)
		return
	}
	defer stream.Close()
}

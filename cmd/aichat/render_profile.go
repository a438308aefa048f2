package main

import (
	"bytes"
	"context"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/profile"
)

// inOurNames translates input that is a server's run or page of history. Other
// input stays as it is, such as bare blocks, or what ask and call have printed.
func inOurNames(ctx context.Context, data []byte, p *profile.Profile) []byte {
	client := aichat.New(p.Wrap(storedReply(data)), aichat.Options{})
	defer client.Close()
	var translated []byte
	var asOursErr error
	if page, err := client.Chat.GetConversation(ctx, aichat.GetConversationParams{ConversationID: "stored"}); err == nil {
		translated = page.Raw
		_, asOursErr = aichat.DecodeRaw[aichat.History](data)
	} else if run, err := client.Chat.GetRun(ctx, "stored"); err == nil {
		translated = run.Raw
		_, asOursErr = aichat.DecodeRaw[aichat.Run](data)
	}
	// Data that is in our names already shows itself by the prefix "server:", which a
	// profile puts on a field that has our name where it expects the server's.
	if translated == nil || asOursErr == nil && bytes.Contains(translated, []byte(`"server:`)) {
		return data
	}
	return translated
}

// A storedReply is a transport that answers everything with the same data.
type storedReply []byte

func (r storedReply) Do(context.Context, *aichat.Request) (*aichat.Reply, error) {
	return &aichat.Reply{Status: 200, Data: []byte(r)}, nil
}

func (storedReply) Listen(context.Context, aichat.Listener) func() { return func() {} }
func (storedReply) Close() error                                   { return nil }

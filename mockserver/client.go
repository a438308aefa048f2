package mockserver

import (
	"context"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/tcp"
)

// Client returns a client with default options that is connected over TCP, and is
// closed with the test. It also works for a server that is [Options.InMemory].
func (s *Server) Client(t TB, token string) *aichat.Client {
	t.Helper()
	conn, err := tcp.Dial(context.Background(), s.TCPURL, tcp.Options{Token: aichat.StaticToken(token), Dial: s.Dial})
	if err != nil {
		t.Fatalf("mockserver: %v", err)
		return nil
	}
	client := aichat.New(conn, aichat.Options{})
	t.Cleanup(func() { client.Close() })
	return client
}

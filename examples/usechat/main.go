// Usechat is a backend for a React page that uses the AI SDK's useChat. It runs
// on the built-in mock, and treats every visitor as the same trader.
package main

import (
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/web"
)

func mountChat(mux *http.ServeMux, url string) error {
	pool, err := connect.NewPool(url, connect.PoolOptions{})
	if err != nil {
		return err
	}
	chat, err := web.New(pool, func(r *http.Request) (web.Viewer, error) {
		s, err := sessionOf(r) // your own sign-in
		return web.Viewer{User: s.userID, Token: s.token, Currency: s.currency}, err
	}, web.Options{})
	if err != nil {
		return err
	}
	mux.Handle("/api/chat", chat)
	mux.Handle("/api/chat/", chat)
	return nil
}

type session struct{ userID, token, currency string }

// sessionOf stands for a real sign-in, which would look up the request's cookie.
func sessionOf(*http.Request) (session, error) { //nolint:unparam // a real one can fail
	return session{"demo", mockserver.ClientToken, "USD"}, nil
}

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "where to listen")
	flag.Parse()
	log.Fatal(run(*addr))
}

func run(addr string) error {
	mock, err := mockserver.New(mockserver.Options{Pace: 30 * time.Millisecond})
	if err != nil {
		return err
	}
	defer mock.Close()
	mux := http.NewServeMux()
	mux.Handle("/", http.FileServer(http.Dir("page")))
	if err := mountChat(mux, mock.TCPURL); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	fmt.Printf("http://%s\n", listener.Addr())
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	return server.Serve(listener)
}

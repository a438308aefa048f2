package main

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"

	"github.com/gorilla/websocket"
)

// childVariable tells this program to be the server.
const childVariable = "AICHAT_BENCH_SERVER"

// A server is the child process. It ends when its standard input does.
type server struct {
	tcpAddr, httpAddr string
	stop              func()
}

func startServer() (s server) {
	child := exec.Command(must(os.Executable()))
	child.Env, child.Stderr = append(os.Environ(), childVariable+"=1"), os.Stderr
	in, out := must(child.StdinPipe()), must(child.StdoutPipe())
	check(child.Start())
	must(fmt.Fscan(out, &s.tcpAddr, &s.httpAddr))
	s.stop = func() {
		in.Close()
		check(child.Wait())
	}
	return s
}

// canned is all that the server says, by id, ready to write.
type canned struct {
	replies, lines, messages map[string][]byte
	sockets                  sync.Map // net.Conn by token
}

func serveIfChild() {
	if os.Getenv(childVariable) == "" {
		return
	}
	c := &canned{replies: map[string][]byte{}, lines: map[string][]byte{}, messages: map[string][]byte{}}
	for id, data := range replies() {
		c.replies[id] = []byte(data)
	}
	for id, a := range answers {
		frames, _ := a.frames(id)
		for _, frame := range frames {
			c.lines[id] = append(c.lines[id], frame+"\r\n"...)
			c.messages[id] = appendTextMessage(c.messages[id], frame)
		}
	}

	overTCP, overHTTP := must(net.Listen("tcp", "127.0.0.1:0")), must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { check(http.Serve(overHTTP, c)) }()
	go func() {
		for {
			go c.serveTCP(must(overTCP.Accept()))
		}
	}()
	fmt.Println(overTCP.Addr(), overHTTP.Addr())
	must(io.Copy(io.Discard, os.Stdin))
	os.Exit(0)
}

// appendTextMessage frames a message of under 64 KiB as a WebSocket server does.
func appendTextMessage(buf []byte, message string) []byte {
	if len(message) < 126 {
		return append(append(buf, 0x81, byte(len(message))), message...)
	}
	return append(binary.BigEndian.AppendUint16(append(buf, 0x81, 126), uint16(len(message))), message...)
}

// field returns a request's string by its name, which is all the parsing needed.
func field(request []byte, name string) []byte {
	_, rest, _ := bytes.Cut(request, []byte(name+`":"`))
	value, _, _ := bytes.Cut(rest, []byte(`"`))
	return value
}

func receipt(runID []byte) []byte {
	return fmt.Appendf(nil, `{"runId":"%s","messageId":"msg_1","state":"queued","idempotent":false}`, runID)
}

func (c *canned) serveTCP(conn net.Conn) {
	defer conn.Close()
	in, out := bufio.NewReaderSize(conn, 16<<10), bufio.NewWriterSize(conn, 64<<10)
	for {
		request, err := in.ReadSlice('\n')
		if err != nil {
			return
		}
		data, events := []byte("{}"), []byte(nil)
		switch string(field(request, "command")) {
		case "AIChatSendMessage":
			id := field(request, "content")
			data, events = receipt(id), c.lines[string(id)]
		case "AIChatGetRun":
			data = c.replies[string(field(request, "runId"))]
		case "AIChatGetConversation":
			data = c.replies[string(field(request, "conversationId"))]
		}
		for _, part := range [...][]byte{[]byte(`{"extID":"`), field(request, "extID"), []byte(`","status":200,"data":`), data, []byte("}\r\n"), events} {
			_, _ = out.Write(part) // Flush has the error
		}
		if in.Buffered() == 0 && out.Flush() != nil {
			return
		}
	}
}

func (c *canned) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var data []byte
	switch r.URL.Path {
	case "/ws":
		c.serveSocket(must(new(websocket.Upgrader).Upgrade(w, r, nil)))
		return
	case "/ai/chat/message":
		id := field(must(io.ReadAll(r.Body)), "content")
		socket, _ := c.sockets.Load(r.Header.Get("Authorization"))
		go socket.(net.Conn).Write(c.messages[string(id)]) //nolint:errcheck // the client would notice
		data = receipt(id)
	default:
		data = c.replies[strings.TrimPrefix(r.URL.RawQuery, "runId=")]
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	_, _ = w.Write(data)
}

func (c *canned) serveSocket(ws *websocket.Conn) {
	defer ws.Close()
	for _, message, err := ws.ReadMessage(); err == nil; _, message, err = ws.ReadMessage() {
		if string(message) == "ping" {
			_, _ = ws.NetConn().Write(appendTextMessage(nil, "pong"))
		} else if token := field(message, "authorization"); len(token) > 0 {
			c.sockets.Store(string(token), ws.NetConn())
		}
	}
}

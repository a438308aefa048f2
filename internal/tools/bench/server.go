package main

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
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

// roleVariable tells this program that it is a child process, and which one.
const (
	roleVariable = "AICHAT_BENCH_ROLE"
	serverRole   = "server"
	relayRole    = "relay"
)

func childCommand(role string, args ...string) *exec.Cmd {
	child := exec.Command(must(os.Executable()), args...)
	child.Env, child.Stderr = append(os.Environ(), roleVariable+"="+role), os.Stderr
	return child
}

// runChildRole returns only if this process is not a child.
func runChildRole() {
	switch os.Getenv(roleVariable) {
	case serverRole:
		serveCanned()
	case relayRole:
		serveRelay(os.Args[1])
	default:
		return
	}
	os.Exit(0)
}

// A server is a child process that answers from canned bytes. It ends when its standard input does.
type server struct {
	tcpAddr, httpAddr string
	stop              func()
}

func startServer() (s server) {
	child := childCommand(serverRole)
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
	replies  map[string][]byte
	lines    map[string][]byte // each answer's events for TCP
	messages map[string][]byte // the same for a WebSocket
	sockets  sync.Map          // each token's WebSocket, as a net.Conn
}

func serveCanned() {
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
	go serveTCP(overTCP, c.handle)
	fmt.Println(overTCP.Addr(), overHTTP.Addr())
	must(io.Copy(io.Discard, os.Stdin))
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

// emptyReply answers a ping, or the list of conversations with which a pool checks a token.
func emptyReply(command string) []byte {
	if command == "AIChatGetConversations" {
		return []byte(`{"rows":[],"count":0}`)
	}
	return []byte("{}")
}

// A peer is the server's end of a TCP connection. It ignores errors in writing,
// because a client that misses its bytes fails its own checks.
type peer struct {
	conn net.Conn
	in   *bufio.Reader
	mu   sync.Mutex
	out  *bufio.Writer
}

// reply answers a request, and then sends events. Replies to requests that came together go out together.
func (p *peer) reply(request, data, events []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, part := range [...][]byte{[]byte(`{"extID":"`), field(request, "extID"), []byte(`","status":200,"data":`), data, []byte("}\r\n"), events} {
		_, _ = p.out.Write(part)
	}
	if p.in.Buffered() == 0 {
		_ = p.out.Flush()
	}
}

func (p *peer) send(frame []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, _ = p.out.Write(frame)
	_ = p.out.Flush()
}

// serveTCP passes each request to handle, until the listener is closed.
func serveTCP(listener net.Listener, handle func(p *peer, request []byte)) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		check(err)
		go func() {
			defer conn.Close()
			p := &peer{conn: conn, in: bufio.NewReaderSize(conn, 16<<10), out: bufio.NewWriterSize(conn, 64<<10)}
			for request, err := p.in.ReadSlice('\n'); err == nil; request, err = p.in.ReadSlice('\n') {
				handle(p, request)
			}
		}()
	}
}

func (c *canned) handle(p *peer, request []byte) {
	switch command := string(field(request, "command")); command {
	case "AIChatSendMessage":
		id := field(request, "content")
		p.reply(request, receipt(id), c.lines[string(id)])
	case "AIChatGetRun":
		p.reply(request, c.replies[string(field(request, "runId"))], nil)
	case "AIChatGetConversation":
		p.reply(request, c.replies[string(field(request, "conversationId"))], nil)
	default:
		p.reply(request, emptyReply(command), nil)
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

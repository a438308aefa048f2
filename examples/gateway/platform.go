package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"github.com/aichat/aichat/tcp"
)

const (
	maxFrameSize = 16 << 20
	writeTimeout = 10 * time.Second
)

// A quote is a symbol's prices, as the platform wrote them.
type quote struct {
	symbol   string
	bid, ask json.Number
}

// A platform is the connection that a gateway has before it adds the chat. The lines
// that mention chat are all that the SDK needs of it.
type platform struct {
	dial    func(context.Context) (net.Conn, error)
	onQuote func(quote)
	chat    *tcp.External

	writing sync.Mutex
	conn    net.Conn // nil until the first dial
}

func newPlatform(dial func(context.Context) (net.Conn, error), onQuote func(quote)) *platform {
	p := &platform{dial: dial, onQuote: onQuote}
	p.chat = tcp.NewExternal(p.write, tcp.ExternalOptions{})
	return p
}

// run keeps the connection up until ctx ends.
func (p *platform) run(ctx context.Context) {
	defer p.chat.Close()
	for {
		err := p.serve(ctx)
		p.chat.Disconnected(err)
		if ctx.Err() != nil {
			return
		}
		log.Printf("the platform connection is down: %v", err)
		select {
		case <-time.After(time.Second/4 + rand.N(time.Second)):
		case <-ctx.Done():
			return
		}
	}
}

// serve dials, and reads frames until the connection breaks.
func (p *platform) serve(ctx context.Context) error {
	conn, err := p.dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	p.writing.Lock()
	p.conn = conn
	p.writing.Unlock()
	p.chat.Connected()

	frames := bufio.NewScanner(conn)
	frames.Buffer(nil, maxFrameSize)
	frames.Split(splitFrames)
	for frames.Scan() {
		if !p.chat.Offer(frames.Bytes()) {
			p.handle(frames.Bytes())
		}
	}
	return cmp.Or(frames.Err(), io.EOF)
}

// write sends one frame. The gateway's own requests, such as orders, go through it too.
func (p *platform) write(frame []byte) error {
	p.writing.Lock()
	defer p.writing.Unlock()
	if p.conn == nil {
		return errors.New("not connected yet")
	}
	_ = p.conn.SetWriteDeadline(time.Now().Add(writeTimeout)) // fails only if Write will
	_, err := p.conn.Write(frame)
	if err != nil {
		p.conn.Close() // half a frame would spoil the next one
	}
	return err
}

// handle takes the gateway's own frames. Some hold passwords, so it never logs one.
func (p *platform) handle(frame []byte) {
	// A quote is ["t", symbol, bid, ask, time].
	var kind string
	var q quote
	if json.Unmarshal(frame, &[]any{&kind, &q.symbol, &q.bid, &q.ask}) == nil && kind == "t" {
		p.onQuote(q)
	}
}

// splitFrames cuts at "\r\n". [bufio.ScanLines] would also cut at a bare "\n", which
// ends nothing on this platform.
func splitFrames(data []byte, _ bool) (advance int, frame []byte, err error) {
	frame, _, found := bytes.Cut(data, []byte("\r\n"))
	if !found {
		return 0, nil, nil
	}
	return len(frame) + 2, frame, nil
}

package rest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/codec"
	"github.com/aichat/aichat/internal/frame"
	"github.com/aichat/aichat/internal/link"
)

const (
	// closeTimeout is how long the server gets to answer our Close frame.
	closeTimeout = 500 * time.Millisecond
	// maxKeptMessage is the largest buffer for messages that is used again.
	maxKeptMessage = 64 << 10
)

// A socket is one WebSocket connection of a feed.
type socket struct {
	feed       *feed
	ws         *websocket.Conn
	firstToken string
	ctx        context.Context // ends when the socket is given up
	kill       context.CancelCauseFunc
	writing    chan struct{} // holds a value during a write, as gorilla allows only one at a time
	heardEvent atomic.Bool   // since the last question was sent

	mu       sync.Mutex
	token    string          // the last that was presented
	pongWait context.Context // ends when the server has read that token, or has had time to
	gotPong  context.CancelFunc
	askedAt  time.Time // of the first question that no event has followed
	silent   bool      // StatusSilent has been reported
}

// serve runs one WebSocket until it fails or feedCtx ends. It calls ready once events can be expected.
func (f *feed) serve(feedCtx context.Context, ready func()) error {
	ws, stream, token, err := f.dial(feedCtx)
	if err != nil {
		return err
	}
	s := &socket{feed: f, ws: ws, firstToken: token, writing: make(chan struct{}, 1)}
	s.ctx, s.kill = context.WithCancelCause(context.Background())
	defer s.kill(nil)
	context.AfterFunc(s.ctx, func() { ws.Close() })
	defer context.AfterFunc(feedCtx, s.sayGoodbye)()

	watchdog := f.link.Watch(func() { s.write([]byte("ping")) }, s.kill)
	defer watchdog.Stop()
	stream.onRead = watchdog.Heard // any bytes are a sign of life: control frames, or part of a long message

	acknowledged := s.present(token)
	f.socket.Store(s)
	defer f.socket.Store(nil)
	var announcing sync.WaitGroup
	announcing.Go(func() {
		<-acknowledged
		s.announce()
		ready()
	})

	err = s.read()
	err = cmp.Or(context.Cause(s.ctx), err)
	s.kill(err)
	announcing.Wait()
	if _, refused := errors.AsType[*aichat.Error](err); refused {
		return err
	}
	if closing, ok := errors.AsType[*websocket.CloseError](err); ok {
		err = &websocket.CloseError{Code: closing.Code, Text: string(s.redact([]byte(closing.Text)))}
	}
	return fmt.Errorf("WebSocket connection lost: %w", err)
}

// sayGoodbye begins the closing handshake of RFC 6455. The server's answer ends the reader.
func (s *socket) sayGoodbye() {
	defer time.AfterFunc(closeTimeout, func() { s.kill(aichat.ErrClosed) }).Stop()
	goodbye := websocket.FormatCloseMessage(websocket.CloseNormalClosure, "")
	if err := s.ws.WriteControl(websocket.CloseMessage, goodbye, time.Now().Add(closeTimeout)); err != nil {
		s.kill(err)
	}
	<-s.ctx.Done()
}

// present sends a token, unless it was the last one sent. The channel that it returns is closed when a pong
// shows that the server has read the token. No pong is required, so it is also closed after FeedWait.
func (s *socket) present(token string) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pongWait == nil || token != s.token {
		s.token = token
		s.pongWait, s.gotPong = context.WithTimeout(s.ctx, s.feed.wait)
		go s.greet(token)
	}
	return s.pongWait.Done()
}

// greet sends what the platform's newer servers need. Older ones ignore the second message.
func (s *socket) greet(token string) {
	type greeting struct {
		Authorization *string `json:"authorization,omitzero"`
		Event         string  `json:"event,omitzero"`
		Login         int64   `json:"active_login,omitzero"`
	}
	// Neither can fail, for link.Token has checked that the token is UTF-8.
	authorization, _ := codec.Marshal(greeting{Authorization: &token})
	accountSwitch, _ := codec.Marshal(greeting{Event: "account.switch", Login: s.feed.conn.options.Login})
	s.write(authorization, accountSwitch, []byte("ping"))
}

// write sends text messages, and gives the socket up if that fails or takes too long.
func (s *socket) write(messages ...[]byte) {
	timeout := s.feed.link.Keepalive.Timeout
	defer time.AfterFunc(timeout, func() { s.kill(fmt.Errorf("a write took over %v", timeout)) }).Stop()
	s.writing <- struct{}{}
	defer func() { <-s.writing }()
	for _, message := range messages {
		// After a failure the reader fails too, and it knows better why: the server may have sent a refusal.
		if s.ws.WriteMessage(websocket.TextMessage, message) != nil {
			return
		}
	}
}

// read handles messages until the socket fails.
func (s *socket) read() error {
	var f frame.Frame
	var buf bytes.Buffer
	for {
		buf.Reset()
		if buf.Cap() > maxKeptMessage {
			buf = bytes.Buffer{}
			f.Release()
		}
		_, r, err := s.ws.NextReader()
		if err == nil {
			_, err = buf.ReadFrom(r)
		}
		if err == nil {
			err = s.handle(&f, bytes.TrimSpace(buf.Bytes()))
		}
		if err != nil {
			return err
		}
	}
}

// handle returns an error if the message refuses the token. f is the reader's scratch space.
func (s *socket) handle(f *frame.Frame, message []byte) error {
	l := s.feed.link
	if len(message) == 0 {
		return nil
	}
	if string(message) == "pong" {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.gotPong()
		return nil
	}
	switch f.Read(message) {
	case frame.Event:
		l.Deliver(&f.Event)
		if !s.heardEvent.Load() {
			s.onFirstEvent()
		}
	case frame.Malformed:
		l.Skip("is not JSON, or is nested too deep")
	case frame.Authorization:
		if code, refused := refusal(s.redact(message)); refused {
			return &aichat.Error{Command: "WebSocket", Code: code, Err: aichat.ErrUnauthorized}
		}
	case frame.AccountSwitch:
		if code, refused := refusal(s.redact(message)); refused {
			s.onSwitchRefused(code)
		}
		l.PassOn(message)
	default:
		l.PassOn(message)
	}
	return nil
}

// refusal reads the server's answer to a part of the greeting. No answer is required, so one that cannot be
// read is not a refusal.
func refusal(message []byte) (code string, refused bool) {
	var answer struct {
		Success *bool  `json:"success"`
		Error   string `json:"error"`
	}
	_ = codec.Unmarshal(message, &answer)
	return answer.Error, answer.Success != nil && !*answer.Success
}

func (s *socket) redact(message []byte) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return link.Redact(link.Redact(message, s.token), s.firstToken)
}

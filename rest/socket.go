package rest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/codec"
	"github.com/aichat/aichat/internal/frame"
	"github.com/aichat/aichat/internal/link"
)

const (
	readBufferSize = 16 << 10
	// maxKeptMessage is the largest buffer for messages that is used again.
	maxKeptMessage = 64 << 10
)

// serve runs one WebSocket until it fails or ctx ends. It calls settle once
// events can be expected.
func (f *feed) serve(ctx context.Context, settle func()) error {
	ctx, kill := context.WithCancelCause(ctx)
	defer kill(nil)
	ws, token, err := f.dial(ctx)
	if err != nil {
		return err
	}
	ws.SetReadLimit(int64(f.conn.options.MaxBodySize))
	if err := f.greet(ws, token); err != nil {
		return fmt.Errorf("WebSocket connection lost: %w", err)
	}
	f.setCarries(false)

	// The pong shows that the server has read the greeting, but is not required.
	var once sync.Once
	ready := func() {
		once.Do(func() {
			f.link.SetLive(true)
			f.link.Report(aichat.ConnState{Status: aichat.StatusConnected})
			settle()
		})
	}
	defer once.Do(func() {}) // the timer must not call a dead socket live
	defer time.AfterFunc(f.wait, ready).Stop()

	// After the greeting only the watchdog writes, as gorilla allows one writer.
	watchdog := f.link.Watch(func() {
		if err := f.write(ws, []byte("ping")); err != nil {
			kill(err)
		}
	}, kill)
	defer watchdog.Stop()

	err = f.read(ws, token, watchdog, ready)
	if _, refused := errors.AsType[*aichat.Error](err); refused {
		return err
	}
	if closing, ok := errors.AsType[*websocket.CloseError](err); ok {
		closing.Text = string(link.Redact([]byte(closing.Text), token))
	}
	return fmt.Errorf("WebSocket connection lost: %w", cmp.Or(context.Cause(ctx), err))
}

// dial opens a WebSocket that is closed when ctx ends.
func (f *feed) dial(ctx context.Context) (ws *websocket.Conn, token string, err error) {
	dialCtx, cancel := context.WithTimeout(ctx, f.link.Keepalive.Timeout)
	defer cancel()
	if token, err = link.Token(dialCtx, f.conn.options.Token); err != nil {
		return nil, "", err
	}
	ws, resp, err := f.dialer(ctx).DialContext(dialCtx, f.url.String(), nil) //nolint:bodyclose // gorilla has read it
	switch {
	case err == nil:
		return ws, token, nil
	case resp != nil: // gorilla says only "bad handshake"
		return nil, "", &aichat.Error{Command: "WebSocket", Status: resp.StatusCode, Message: "the upgrade was refused"}
	}
	return nil, "", fmt.Errorf("no WebSocket connection to %s: %w", f.url.Host, unquoted(err))
}

// dialer leaves compression off, for the read limit would not bound it.
func (f *feed) dialer(ctx context.Context) *websocket.Dialer {
	dial, config, proxy := f.conn.options.Dial, f.conn.options.TLS, http.ProxyFromEnvironment
	if t, ok := f.conn.client.Transport.(*http.Transport); ok {
		t = t.Clone() // reading its TLS configuration would race with its first use
		config, proxy = cmp.Or(config, t.TLSClientConfig), t.Proxy
		if dial == nil {
			dial = t.DialContext
		}
	}
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	if config = config.Clone(); config != nil {
		config.NextProtos = nil // net/http may have added h2, which has no upgrade
	}
	return &websocket.Dialer{
		TLSClientConfig: config, Proxy: proxy, ReadBufferSize: readBufferSize, WriteBufferSize: 512,
		// gorilla ignores cancellation while it waits for the upgrade.
		NetDialContext: func(dialCtx context.Context, network, address string) (net.Conn, error) {
			socket, err := dial(dialCtx, network, address)
			if err == nil {
				context.AfterFunc(ctx, func() { socket.Close() })
			}
			return socket, err
		},
	}
}

// greet sends what the platform's newer servers need; older ones pass over the
// second message.
func (f *feed) greet(ws *websocket.Conn, token string) error {
	type greeting struct {
		Authorization *string `json:"authorization,omitzero"`
		Event         string  `json:"event,omitzero"`
		Login         int64   `json:"active_login,omitzero"`
	}
	for _, g := range []greeting{{Authorization: &token}, {Event: "account.switch", Login: f.conn.options.Login}} {
		message, err := codec.Marshal(g)
		if err == nil {
			err = f.write(ws, message)
		}
		if err != nil {
			return err
		}
	}
	return f.write(ws, []byte("ping"))
}

func (f *feed) write(ws *websocket.Conn, message []byte) error {
	if err := ws.SetWriteDeadline(time.Now().Add(f.link.Keepalive.Timeout)); err != nil {
		return err
	}
	return ws.WriteMessage(websocket.TextMessage, message)
}

func (f *feed) read(ws *websocket.Conn, token string, watchdog *link.Watchdog, ready func()) error {
	var sorted frame.Frame
	var buf bytes.Buffer
	for {
		if buf.Reset(); buf.Cap() > maxKeptMessage {
			buf = bytes.Buffer{}
			sorted.Release()
		}
		_, r, err := ws.NextReader()
		if err == nil {
			_, err = buf.ReadFrom(r)
		}
		if err != nil {
			return err
		}
		watchdog.Heard()

		message := bytes.TrimSpace(buf.Bytes())
		if string(message) == "pong" {
			ready()
			continue
		}
		if len(message) == 0 {
			continue
		}
		switch f.link.Sort(&sorted, message) {
		case frame.Event:
			if !f.carries.Load() {
				f.setCarries(true)
			}
		case frame.Authorization:
			if err := refusal(link.Redact(message, token)); err != nil {
				return err
			}
		case frame.Reply:
			f.link.PassOn(message)
		}
	}
}

// refusal reads the server's verdict on the token.
func refusal(message []byte) error {
	var verdict struct {
		Success *bool  `json:"success"`
		Error   string `json:"error"`
	}
	_ = codec.Unmarshal(message, &verdict) // a verdict is never required, so an odd one is none
	if verdict.Success == nil || *verdict.Success {
		return nil
	}
	return &aichat.Error{Command: "WebSocket", Code: verdict.Error, Err: aichat.ErrUnauthorized}
}

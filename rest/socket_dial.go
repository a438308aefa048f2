package rest

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/gorilla/websocket"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/link"
	"github.com/aichat/aichat/internal/version"
)

// dial opens a WebSocket. The upgrade goes through the Conn's HTTP transport, so that it gets the same proxy,
// dialer and TLS settings as any other request, even those that are hidden within a caller's RoundTripper.
func (f *feed) dial(ctx context.Context) (ws *websocket.Conn, stream *upgradeConn, token string, err error) {
	ctx, cancel := context.WithTimeout(ctx, f.link.Keepalive.Timeout)
	defer cancel()
	token, err = link.Token(ctx, f.conn.options.Token)
	if err != nil {
		return nil, nil, "", err
	}

	stream = &upgradeConn{onRead: func() {}, upgrade: func(header http.Header) (*http.Response, error) { return f.upgrade(ctx, header) }}
	provide := func(context.Context, string, string) (net.Conn, error) { return stream, nil }
	// Compression stays off, because the read limit would not apply to what it expands to.
	dialer := websocket.Dialer{NetDialContext: provide, NetDialTLSContext: provide, ReadBufferSize: 16 << 10, WriteBufferSize: 512}
	ws, _, err = dialer.DialContext(ctx, f.url.String(), http.Header{"User-Agent": {version.UserAgent()}}) //nolint:bodyclose // it has none
	if _, refused := errors.AsType[*aichat.Error](err); refused {
		return nil, nil, "", err
	}
	if err != nil {
		return nil, nil, "", fmt.Errorf("no WebSocket connection to %s: %w", f.url.Host, withoutQuotes(err))
	}
	ws.SetReadLimit(int64(f.conn.options.MaxBodySize))
	return ws, stream, token, nil
}

// upgrade sends the opening handshake. The body of the response that it returns is the connection.
func (f *feed) upgrade(ctx context.Context, header http.Header) (*http.Response, error) {
	u := *f.url
	u.Scheme = map[string]string{"ws": "http", "wss": "https"}[u.Scheme]
	req := (&http.Request{Method: http.MethodGet, URL: &u, Header: header}).WithContext(ctx)
	transport, err := tunnelled(f.conn.transport, req)
	if err != nil {
		return nil, err
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusSwitchingProtocols {
		resp.Body.Close()
		return nil, &aichat.Error{Command: "WebSocket", Status: resp.StatusCode, Message: "the upgrade was refused"}
	}
	return resp, nil
}

// An upgradeConn is the connection that gorilla is given. It keeps the handshake that gorilla writes, and sends
// it as an HTTP request when gorilla first reads. From then on it is the upgraded connection.
type upgradeConn struct {
	upgrade func(http.Header) (*http.Response, error)
	onRead  func()

	request  bytes.Buffer
	response bytes.Buffer // the part of its header that gorilla has not read yet
	upgraded io.ReadWriteCloser
}

func (c *upgradeConn) Write(p []byte) (int, error) {
	if c.upgraded == nil {
		return c.request.Write(p)
	}
	return c.upgraded.Write(p)
}

func (c *upgradeConn) Read(p []byte) (int, error) {
	if c.upgraded == nil {
		if err := c.handshake(); err != nil {
			return 0, err
		}
	}
	if c.response.Len() > 0 {
		return c.response.Read(p)
	}
	n, err := c.upgraded.Read(p)
	if n > 0 {
		c.onRead()
	}
	return n, err
}

func (c *upgradeConn) handshake() error {
	req, err := http.ReadRequest(bufio.NewReader(&c.request))
	if err != nil {
		return err
	}
	resp, err := c.upgrade(req.Header)
	if err != nil {
		return err
	}
	upgraded, ok := resp.Body.(io.ReadWriteCloser)
	if !ok {
		resp.Body.Close()
		return errors.New("the HTTP client's transport does not pass an upgraded connection on")
	}
	c.upgraded = upgraded
	c.response.WriteString("HTTP/1.1 101 Switching Protocols\r\n")
	err = resp.Header.Write(&c.response)
	c.response.WriteString("\r\n")
	return err
}

func (c *upgradeConn) Close() error {
	if c.upgraded == nil {
		return nil
	}
	return c.upgraded.Close()
}

// An upgraded connection has no addresses or deadlines. The socket's timers close it instead.

func (*upgradeConn) LocalAddr() net.Addr              { return new(net.TCPAddr) }
func (*upgradeConn) RemoteAddr() net.Addr             { return new(net.TCPAddr) }
func (*upgradeConn) SetDeadline(time.Time) error      { return nil }
func (*upgradeConn) SetReadDeadline(time.Time) error  { return nil }
func (*upgradeConn) SetWriteDeadline(time.Time) error { return nil }

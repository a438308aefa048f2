package conformance

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gorilla/websocket"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/frame"
	"github.com/aichat/aichat/internal/link"
	"github.com/aichat/aichat/internal/spelling"
	"github.com/aichat/aichat/internal/version"
)

var (
	errNoReply  = errors.New("a middleware returned neither a reply nor an error")
	errClosed   = errors.New("the connection closed")
	errTooLarge = fmt.Errorf("the reply is over %d MiB", frame.MaxSize>>20)
)

// describeFailure puts a failure in our own words, because a library's message may
// quote the server.
func describeFailure(err error) string {
	timeout, isNetwork := errors.AsType[net.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, errNoReply), errors.Is(err, errClosed), errors.Is(err, errTooLarge):
		return err.Error()
	case untrusted:
		return "the server's certificate is not trusted"
	case isNetwork && timeout.Timeout():
		return "the time was up"
	}
	return "the connection failed"
}

// dialTCP opens a connection that is closed with the session.
func (s *session) dialTCP(ctx context.Context) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	conn, err := s.Dial(ctx, "tcp", s.url.Host)
	if err != nil {
		return nil, err
	}
	socket := conn
	if s.url.Scheme == "tls" {
		config := s.tlsConfig()
		config.ServerName = cmp.Or(config.ServerName, s.url.Hostname())
		secure := tls.Client(socket, config)
		if err := secure.HandshakeContext(ctx); err != nil {
			return nil, errors.Join(err, socket.Close())
		}
		conn = secure
	}
	write := func(data []byte) error {
		if err := conn.SetWriteDeadline(time.Now().Add(s.Timeout)); err != nil {
			return err
		}
		_, err := conn.Write(data)
		return err
	}
	c := s.newConnection(socket, write, func(c *connection) {
		splitter := frame.Splitter{
			Limit:     frame.MaxSize,
			Frame:     func(data []byte) { c.receive(data) },
			Oversized: func([]byte, bool) { c.update(func(t *traffic) { t.lossy = true }) },
		}
		_ = splitter.Run(conn) // until the connection ends
	})
	return c, nil
}

// tlsConfig returns a copy, because net/http adds to the one that it is given.
func (s *session) tlsConfig() *tls.Config {
	config := cmp.Or(s.TLS, new(tls.Config)).Clone()
	config.NextProtos = nil // h2 has no upgrade to a WebSocket
	return config
}

// A request is a frame to send over TCP.
type request struct {
	extID string
	frame []byte
}

func newRequest(who *identity, command string, data value) request {
	id := rand.Text()[:12]
	return request{id, jsonf(`{"command":?,"extID":?,"data":?,"__token":?}`+frame.Terminator, command, id, value(link.WithLogin(data, who.login)), who.token)}
}

// roundTrip sends requests in one write, and returns the frames that answer them.
func (c *connection) roundTrip(ctx context.Context, timeout time.Duration, requests ...request) (replies []value, err error) {
	var data []byte
	c.update(func(t *traffic) {
		clear(t.replies)
		for _, r := range requests {
			t.replies[r.extID], data = nil, append(data, r.frame...)
		}
	})
	if err := c.write(data); err != nil {
		return nil, err
	}
	for _, r := range requests {
		var reply value
		c.wait(ctx, timeout, func(t *traffic) bool { reply = t.replies[r.extID]; return reply != nil })
		switch {
		case reply != nil:
			replies = append(replies, reply)
		case c.snapshot().lossy:
			return nil, errTooLarge
		case c.ended():
			return nil, errClosed
		default:
			return nil, context.DeadlineExceeded
		}
	}
	return replies, nil
}

// overTCP sends an identity's requests on its own connection, which it dials again if
// it has ended.
func (s *session) overTCP(who *identity) aichat.Handler {
	return func(ctx context.Context, req *aichat.Request) (_ *aichat.Reply, err error) {
		if who.connection == nil || who.connection.ended() || who.connection.snapshot().lossy {
			if who.connection, err = s.dialTCP(ctx); err != nil {
				return nil, err
			}
		}
		frames, err := who.connection.roundTrip(ctx, s.Timeout, newRequest(who, req.Command, value(req.Data)))
		if err != nil {
			return nil, err
		}
		status, _ := frames[0].get("status").integer()
		return &aichat.Reply{Status: int(status), Data: json.RawMessage(frames[0].get("data"))}, nil
	}
}

// overHTTP calls the round tripper directly, so that a redirect is reported and never
// followed.
func (s *session) overHTTP(who *identity, scheme string) aichat.Handler {
	authorization := strings.TrimSpace(strings.TrimSpace(scheme) + " " + who.token)
	return func(ctx context.Context, req *aichat.Request) (*aichat.Reply, error) {
		route := req.Route
		if override, ok := s.Routes[req.Command]; ok {
			route = s.profile.Route(req.Command, override)
		}
		method, target, body := toHTTP(route, link.WithLogin(req.Data, who.login), s.getBody)
		r, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(s.url.String(), "/")+target, bytes.NewReader(body))
		if err != nil {
			return nil, fmt.Errorf("the route %v makes no URL", route)
		}
		r.Header = http.Header{"Authorization": {authorization}, "Accept": {"application/json"}, "User-Agent": {version.UserAgent()}}
		if body != nil {
			r.Header.Set("Content-Type", "application/json")
		}
		resp, err := s.http.RoundTrip(r)
		if err != nil {
			return nil, err
		}
		defer resp.Body.Close()
		data, err := io.ReadAll(io.LimitReader(resp.Body, frame.MaxSize+1))
		if len(data) > frame.MaxSize {
			return nil, errTooLarge
		}
		return &aichat.Reply{Status: resp.StatusCode, Data: bytes.TrimSpace(data)}, err
	}
}

// toHTTP puts each field in the path if the route names it. The other fields go in the
// query of a GET or a DELETE, and otherwise in the body. As in the SDK, a GET may have
// them in both.
func toHTTP(route aichat.Route, data value, getBody string) (method, target string, body []byte) {
	method, target = strings.ToUpper(route.Method), "/"+strings.TrimPrefix(route.Path, "/")
	query, rest := url.Values{}, none
	for name, field := range data.members() {
		if place := "{" + name + "}"; strings.Contains(target, place) {
			target = strings.ReplaceAll(target, place, url.PathEscape(field.scalar()))
			continue
		}
		flatten(query, name, field)
		rest = rest.with(name, field)
	}
	if method != http.MethodGet && method != http.MethodDelete {
		return method, target, rest
	}
	if len(query) > 0 {
		target += "?" + strings.ReplaceAll(query.Encode(), "+", "%20")
	}
	if method == http.MethodGet && (getBody == spelling.GetBodyAlways || getBody == "" && rest.hasMember(isNested)) {
		body = rest
	}
	return method, target, body
}

// flatten writes nested values with indexed brackets, as in where[0][0].
func flatten(query url.Values, key string, v value) {
	if !isNested(v) {
		query.Set(key, v.scalar())
	}
	for i, element := range v.list() {
		flatten(query, fmt.Sprintf("%s[%d]", key, i), element)
	}
	for name, member := range v.members() {
		flatten(query, key+"["+name+"]", member)
	}
}

// openSocket opens a WebSocket that is closed with the session, sends messages
// and a ping, and gives the server a while to answer that.
func (s *session) openSocket(messages ...value) *connection {
	ctx, cancel := context.WithTimeout(s.ctx, s.Timeout)
	defer cancel()
	stopClosing := func() bool { return false }
	dialer := websocket.Dialer{
		TLSClientConfig: s.tlsConfig(), Proxy: s.http.Proxy,
		NetDialContext: func(_ context.Context, network, address string) (net.Conn, error) {
			conn, err := s.Dial(ctx, network, address)
			if err == nil { // gorilla ignores cancellation while it waits for the upgrade
				stopClosing = context.AfterFunc(ctx, func() { conn.Close() })
			}
			return conn, err
		},
	}
	ws, resp, err := dialer.DialContext(ctx, s.EventsURL, nil) //nolint:bodyclose // gorilla has read it
	stopClosing()
	switch {
	case err != nil && resp != nil:
		skip("the WebSocket was refused with status %d", resp.StatusCode)
	case err != nil:
		skip("the WebSocket did not open: %s", describeFailure(err))
	}
	ws.SetReadLimit(frame.MaxSize)
	write := func(data []byte) error {
		return errors.Join(ws.SetWriteDeadline(time.Now().Add(s.Timeout)), ws.WriteMessage(websocket.TextMessage, data))
	}
	c := s.newConnection(ws, write, func(c *connection) {
		for {
			_, message, err := ws.ReadMessage()
			message = bytes.TrimSpace(message)
			switch {
			case err != nil:
				return
			case string(message) == "pong":
				c.update(func(t *traffic) { t.pongs++ })
			case len(message) > 0:
				c.receive(message)
			}
		}
	})
	for _, message := range append(messages, value("ping")) {
		_ = c.write(message) // if the server has hung up, the checks will miss its answers
	}
	c.wait(s.ctx, eventWait, func(t *traffic) bool { return t.pongs > 0 })
	// A server may answer the ping before it has looked the token up.
	c.wait(s.ctx, settleTime, func(t *traffic) bool { return t.authorization != nil })
	return c
}

package mockserver

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/go-faster/jx"
	"github.com/gorilla/websocket"
)

// maxSocketMessage is far more than a token or an account.switch needs.
const maxSocketMessage = 16 << 10

var upgrader = websocket.Upgrader{
	WriteBufferPool: new(sync.Pool),
	// A page from any origin may connect, because it has to bring a token.
	CheckOrigin: func(*http.Request) bool { return true },
}

// serveWebSocket models the platform's client socket, which carries events only.
// Gorilla answers ping frames and close frames as RFC 6455 demands.
func (s *Server) serveWebSocket(l *link, w http.ResponseWriter, r *http.Request) {
	if refusal := s.current.Load().faults.strike(occasion{stage: onUpgrade, transport: WebSocket}); len(refusal) > 0 {
		http.Error(w, "the WebSocket is refused", cmp.Or(refusal[0].value.Status, http.StatusServiceUnavailable))
		refusal.land()
		return
	}
	s.tasks.Add(1) // net/http stops counting the connection once it is upgraded
	defer s.tasks.Done()
	socket, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		return
	}
	socket.SetReadLimit(maxSocketMessage)
	socket.SetPongHandler(func(string) error {
		s.current.Load().pongs.Add(1)
		return nil
	})
	l.socket = socket
	l.stream()
	s.links.claim(l, WebSocket)
	defer l.hangUp()

	session := socketSession{server: s, link: l}
	for {
		_, message, err := socket.ReadMessage()
		if closing, ok := errors.AsType[*websocket.CloseError](err); ok && closing.Code != websocket.CloseAbnormalClosure {
			s.current.Load().closeFrames.Add(1)
		}
		if err != nil {
			return
		}
		if l.ready() {
			session.receive(message)
		}
	}
}

func isWebSocket(l *link) bool { return l.transport == WebSocket }

// PingWebSockets sends a ping frame on every WebSocket. [Stats] counts the pongs.
func (s *Server) PingWebSockets() {
	for _, l := range s.links.matching(isWebSocket) {
		_ = l.socket.WriteControl(websocket.PingMessage, nil, time.Time{}) // fails only once the socket is closing
	}
}

// CloseWebSockets starts the closing handshake on every WebSocket, with a status
// code such as 1001. A client that does not answer within 5 s is cut off.
func (s *Server) CloseWebSockets(code int) error {
	if !(code >= 1000 && code <= 1003 || code >= 1007 && code <= 1013 || code >= 3000 && code <= 4999) {
		return fmt.Errorf("mockserver: a close frame cannot have the code %d", code)
	}
	for _, l := range s.links.matching(isWebSocket) {
		l.startClosing(code)
	}
	return nil
}

func (l *link) startClosing(code int) {
	_ = l.socket.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(code, ""), time.Time{}) // fails if it is closing already
	_ = l.SetReadDeadline(time.Now().Add(flushTimeout))
}

type socketSession struct {
	server *Server
	link   *link
	token  string
}

// receive ignores a message that it does not understand.
func (c *socketSession) receive(data []byte) {
	m := c.server.current.Load()
	switch {
	case string(data) == "ping" && !m.dialect().NoTextPong:
		c.link.send([]byte("pong"))
	case !jx.Valid(data):
	case member(data, "authorization") != nil:
		c.authorize(m, textMember(data, "authorization"))
	case textMember(data, "event") == "account.switch" && !m.dialect().SilentWebSocket:
		if err := c.switchAccount(m, data); err != nil {
			code := textMember(errorReply(err).Data, "error")
			c.link.send(fmt.Appendf(nil, `{"event":"account.switch","success":false,"error":%q}`, code))
		}
	}
}

// switchAccount makes the socket get one account's events, and no other's.
func (c *socketSession) switchAccount(m *module, data []byte) error {
	var raw []byte
	for _, form := range [][]byte{member(member(data, "data"), "active_login"), member(data, "login"), member(data, "active_login")} {
		if form != nil {
			raw = bytes.TrimSpace(form)
		}
	}
	login, err := parseLogin(raw)
	if err != nil {
		return err
	}
	who, err := m.identify(c.token).actAs(login)
	if err != nil {
		return err
	}
	if !selects(login, who.login) {
		return errNotYours
	}
	c.server.links.switchTo(c.link, c.token, who)
	return nil
}

func (c *socketSession) authorize(m *module, token string) {
	id, silent := m.identify(token), m.dialect().SilentWebSocket
	if id == nil {
		if !silent {
			c.link.send([]byte(`{"event":"authorization","success":false,"error":"INVALID_TOKEN"}`))
			c.link.startClosing(websocket.ClosePolicyViolation)
		}
		return
	}
	c.token = token
	if mute := m.faults.strike(occasion{stage: onAuthorize, transport: WebSocket, token: token}); len(mute) > 0 {
		c.link.muted.Store(true)
		mute.land()
	}
	for _, who := range id.owners() {
		// A manager has no account to switch to.
		c.server.links.present(c.link, token, who, silent || who.isManager())
	}
	if !silent {
		c.link.send([]byte(`{"event":"authorization","success":true}`))
	}
}

package mockserver

import (
	"cmp"
	"net/http"
	"sync"

	"github.com/gorilla/websocket"

	"github.com/aichat/aichat/internal/codec"
)

// maxSocketMessage is far more than a token or an account.switch needs.
const maxSocketMessage = 16 << 10

var upgrader = websocket.Upgrader{
	WriteBufferPool: new(sync.Pool),
	// A page from any origin may connect, for it has to bring a token.
	CheckOrigin: func(*http.Request) bool { return true },
}

// serveWebSocket models the platform's client socket, which carries events only.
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
	l.socket = socket
	s.links.claim(l, WebSocket)
	l.stream()
	defer l.hangUp()

	session := socketSession{server: s, link: l}
	for {
		_, message, err := socket.ReadMessage()
		if err != nil {
			return
		}
		if l.ready() {
			session.receive(message)
		}
	}
}

type socketSession struct {
	server *Server
	link   *link
	token  string
}

func (c *socketSession) receive(data []byte) {
	var message struct {
		Authorization *string `json:"authorization"`
		Event         string  `json:"event"`
		ActiveLogin   int64   `json:"active_login"`
	}
	switch {
	case string(data) == "ping":
		c.link.send([]byte("pong"))
	case codec.Unmarshal(data, &message) != nil:
	case message.Authorization != nil:
		c.authorize(*message.Authorization)
	case message.Event == "account.switch" && !c.server.options.Dialect.SilentWebSocket:
		who := c.server.current.Load().identify(c.token)
		if who == (owner{}) || message.ActiveLogin != 0 && message.ActiveLogin != who.login {
			c.link.send([]byte(`{"event":"account.switch","success":false,"error":"PERMISSION_DENIED"}`))
			return
		}
		c.server.links.present(c.link, c.token, who, true)
	}
}

func (c *socketSession) authorize(token string) {
	m, silent := c.server.current.Load(), c.server.options.Dialect.SilentWebSocket
	who := m.identify(token)
	if who == (owner{}) {
		if !silent {
			c.link.send([]byte(`{"event":"authorization","success":false,"error":"INVALID_TOKEN"}`))
			c.link.hangUp()
		}
		return
	}
	c.token = token
	if mute := m.faults.strike(occasion{stage: onAuthorize, transport: WebSocket, token: token}); len(mute) > 0 {
		c.link.muted.Store(true)
		mute.land()
	}
	// A manager has no account to switch to.
	c.server.links.present(c.link, token, who, silent || who.isManager())
	if !silent {
		c.link.send([]byte(`{"event":"authorization","success":true}`))
	}
}

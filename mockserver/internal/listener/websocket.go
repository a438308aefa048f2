package listener

import (
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/go-faster/jx"
	"github.com/gorilla/websocket"

	"github.com/aichat/aichat/internal/jsonread"
	"github.com/aichat/aichat/mockserver/internal/fault"
	"github.com/aichat/aichat/mockserver/internal/module"
	"github.com/aichat/aichat/mockserver/internal/rule"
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
func (g *Group) serveWebSocket(c *Conn, w http.ResponseWriter, r *http.Request) {
	if faults := g.State().Faults.Trigger(fault.Target{Stage: fault.OnUpgrade}, WebSocket); faults != nil {
		http.Error(w, "the WebSocket is refused", faults.Effect(WebSocket).Failure.Reply.Status)
		faults.Done()
		return
	}
	g.tasks.Add(1) // net/http stops counting the connection once it is upgraded
	defer g.tasks.Done()
	socket, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		return
	}
	socket.SetReadLimit(maxSocketMessage)
	socket.SetPongHandler(func(string) error {
		g.State().Pongs.Add(1)
		return nil
	})
	c.socket = socket
	c.startWriter()
	g.setTransport(c, WebSocket)
	defer c.closeAfterFlush()

	session := socketSession{conn: c}
	for {
		_, message, err := socket.ReadMessage()
		if closing, ok := errors.AsType[*websocket.CloseError](err); ok && closing.Code != websocket.CloseAbnormalClosure {
			g.State().CloseFrames.Add(1)
		}
		if err != nil {
			return
		}
		if c.ready() {
			session.receive(g.State(), message)
		}
	}
}

func isWebSocket(c *Conn) bool { return c.transport == WebSocket }

// PingWebSockets sends a ping frame on every WebSocket.
func (g *Group) PingWebSockets() {
	for _, c := range g.matching(isWebSocket) {
		_ = c.socket.WriteControl(websocket.PingMessage, nil, time.Time{}) // fails only once the socket is closing
	}
}

// CloseWebSockets starts the closing handshake on every WebSocket.
func (g *Group) CloseWebSockets(code int) {
	for _, c := range g.matching(isWebSocket) {
		c.startClosing(code)
	}
}

func (c *Conn) startClosing(code int) {
	_ = c.socket.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(code, ""), time.Time{}) // fails if it is closing already
	_ = c.SetReadDeadline(time.Now().Add(flushTimeout))
}

// A socketSession is what a WebSocket has told the server.
type socketSession struct {
	conn  *Conn
	token string
}

// receive ignores a message that it does not understand.
func (session *socketSession) receive(state *State, data []byte) {
	dialect := state.Dialect.Load()
	switch {
	case string(data) == "ping" && !dialect.NoTextPong:
		session.conn.send([]byte("pong"))
	case !jx.Valid(data):
	case jsonread.Member(data, "authorization") != nil:
		session.authorize(state, jsonread.Unquote(jsonread.Member(data, "authorization")))
	case jsonread.Unquote(jsonread.Member(data, "event")) == "account.switch" && !dialect.SilentWebSocket:
		if refusal, ok := errors.AsType[*module.Error](session.switchAccount(state, data)); ok {
			session.conn.send(fmt.Appendf(nil, `{"event":"account.switch","success":false,"error":%q}`, refusal.Code))
		}
	}
}

// switchAccount makes the socket get one account's events, and no other's.
func (session *socketSession) switchAccount(state *State, data []byte) error {
	raw := jsonread.Member(jsonread.Member(data, "data"), "active_login")
	for _, name := range []string{"login", "active_login"} {
		if value := jsonread.Member(data, name); value != nil {
			raw = value
		}
	}
	login, err := module.ParseLogin(raw)
	if err != nil {
		return err
	}
	who, err := state.Identify(session.token).ActAs(login)
	if err != nil {
		return err
	}
	if !rule.Selects(login, who.Login) {
		return module.Refuse(http.StatusForbidden, "the account is someone else's")
	}
	session.conn.group.switchTo(session.conn, session.token, who)
	return nil
}

func (session *socketSession) authorize(state *State, token string) {
	c, id, silent := session.conn, state.Identify(token), state.Dialect.Load().SilentWebSocket
	if id == nil {
		if !silent {
			c.send([]byte(`{"event":"authorization","success":false,"error":"INVALID_TOKEN"}`))
			c.startClosing(websocket.ClosePolicyViolation)
		}
		return
	}
	session.token = token
	if faults := state.Faults.Trigger(fault.Target{Stage: fault.OnAuthorize, Token: token}, WebSocket); faults != nil {
		c.muted.Store(true)
		faults.Done()
	}
	for _, who := range id.Owners() {
		c.group.Authorize(c, token, who, silent || who.Manager != "") // a manager has no account to switch to
	}
	if !silent {
		c.send([]byte(`{"event":"authorization","success":true}`))
	}
}

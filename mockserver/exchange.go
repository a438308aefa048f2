package mockserver

import (
	"bytes"
	"cmp"
	"net/http"
	"time"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat"
)

// An exchange is one request's way through hooks, faults and the module. The
// transport then does as its effect says.
type exchange struct {
	effect
	module  *module
	reply   aichat.Reply
	page    string  // a body to send over REST in place of the reply's
	run     *run    // that the request started
	settled *signal // of that run
	hits    hits
}

// An incoming is a command as a listener has read it.
type incoming struct {
	link           *link
	transport      Transport
	token, command string
	data           []byte
	unreadable     error // why it must be refused, if its parameters cannot be read
}

var errQueueFull = refuse(http.StatusTooManyRequests, "too many requests are waiting")

// receive counts a request, and calls reply once it has been served. That is
// before receive returns, unless the server's rate is limited.
func (s *Server) receive(in incoming, reply func(*exchange)) {
	m := s.current.Load()
	m.offered.Add(1)
	m.log.arrived(in.command)
	if m.queue.Limited() {
		queued := in
		queued.data = bytes.Clone(in.data)
		if m.queue.Add(len(in.data)+len(in.token)+len(in.command), func() { reply(s.exchange(m, queued)) }) {
			return
		}
		in.unreadable = errQueueFull
	}
	reply(s.exchange(m, in))
}

// authenticate returns the owner that a request acts for.
func (m *module) authenticate(in incoming) (owner, error) {
	id := m.identify(in.token)
	if id == nil || !mayHaveLogin(in.data) {
		who, err := id.actAs(0)
		if id != nil && err != nil {
			err = cmp.Or(in.unreadable, err) // the login may be in what could not be read
		}
		return who, err
	}
	login, err := parseLogin(bytes.TrimSpace(member(in.data, "login")))
	if err != nil {
		return owner{}, err
	}
	return id.actAs(login)
}

// exchange serves a request.
func (s *Server) exchange(m *module, in incoming) *exchange {
	transport, token, command, data := in.transport, in.token, in.command, in.data
	who, denied := m.authenticate(in)
	if denied == nil {
		s.links.present(in.link, token, who, transport == TCP)
	}
	if len(data) == 0 || string(data) == "null" {
		data = []byte("{}")
	}
	request := Request{Time: m.now(), Transport: transport, Command: command, Login: who.login, Manager: who.manager, Data: data}
	if hook := s.options.Hooks.Request; hook != nil {
		changed := request
		changed.Data = bytes.Clone(data)
		hook(&changed)
		who, command, data = owner{changed.Login, changed.Manager}, changed.Command, changed.Data
	}

	x := &exchange{module: m}
	if m.faults.armed() {
		x.hits = m.faults.strike(occasion{
			stage: onCommand, transport: transport, token: token, command: request.Command, conversation: m.conversationOf(data),
		})
		x.effect = x.hits.effect(transport)
	}
	if !x.skipWork {
		c := call{module: m, owner: who, token: token}
		result, err := c.dispatch(command, data, denied, in.unreadable)
		if x.reply, x.run = (aichat.Reply{Status: http.StatusOK, Data: result}), c.started; err != nil {
			x.reply = errorReply(err)
		}
		request.Done = err == nil && !c.repeated
	}
	if f := x.failure; f != nil {
		x.fail(f)
	} else if hook := s.options.Hooks.Reply; hook != nil && !x.skipWork {
		seen, reply := request, x.reply
		seen.Data, seen.Status = bytes.Clone(request.Data), reply.Status
		hook(seen, &reply)
		x.reply = reply
	}
	if !x.cut && !x.silence && !x.drop {
		request.Status = x.reply.Status
	}
	m.log.add(request, token)
	return x
}

func (x *exchange) fail(f *Fault) {
	status := cmp.Or(f.Status, http.StatusInternalServerError)
	x.reply = errorReply(&refusal{status, cmp.Or(f.Code, usualCodes[status], "INTERNAL_ERROR"), cmp.Or(f.Message, "A fault of the mock")})
	x.reply.RetryAfter = f.RetryAfter
	if x.page = f.Body; x.page != "" {
		var e jx.Encoder
		e.Str(f.Body)
		x.reply.Data = e.Bytes()
	}
}

// release lets the run that an exchange started go ahead.
func (s *Server) release(x *exchange) {
	if r := x.run; r != nil {
		x.settled = r.progress.settled
		s.tasks.Go(func() { s.play(x.module, r) })
	}
	x.hits.land()
}

// await holds a delayed reply back until it is due, or until the server is reset
// or closed, or gone is.
func (x *exchange) await(gone <-chan struct{}) {
	var settled <-chan struct{}
	var elapsed <-chan time.Time
	if x.delay == 0 && x.settled != nil {
		settled = x.settled.done
	} else {
		elapsed = time.After(x.delay)
	}
	select {
	case <-settled:
	case <-elapsed:
	case <-x.module.ctx.Done():
	case <-gone:
	}
}

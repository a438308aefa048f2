package mockserver

import (
	"bytes"
	"cmp"
	"context"
	"net/http"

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

// exchange handles a request, or refuses it with unreadable if that is set.
func (s *Server) exchange(l *link, transport Transport, token, command string, data []byte, unreadable error) *exchange {
	m := s.current.Load()
	who := m.identify(token)
	if who != (owner{}) {
		s.links.present(l, token, who, transport == TCP)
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
		result, err := c.dispatch(command, data, unreadable)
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

// await holds a late reply back, and reports whether it is still wanted.
func (x *exchange) await(ctx context.Context) bool {
	if x.delay == 0 && x.settled != nil {
		select {
		case <-x.settled.done:
		case <-ctx.Done():
		}
	}
	return pause(ctx, x.delay)
}

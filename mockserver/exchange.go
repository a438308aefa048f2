package mockserver

import (
	"bytes"
	"cmp"
	"net/http"
	"sync"

	"github.com/aichat/aichat/internal/spelling"
	"github.com/aichat/aichat/mockserver/internal/fault"
	"github.com/aichat/aichat/mockserver/internal/listener"
	"github.com/aichat/aichat/mockserver/internal/module"
)

// This file joins the listeners to the module. Every request, reply and event
// passes through it as JSON, whatever its transport.

func (s *Server) listenerConfig() (listener.Config, error) {
	o := &s.options
	translation := translation{(*spelling.Profile)(o.Profile).OrNone()}
	routes, err := listener.Routes(translation.routes(o.Routes))
	control := sync.OnceValue(s.controlHandler) // most servers never need it
	config := listener.Config{
		Routes:       routes,
		AuthScheme:   cmp.Or(o.AuthScheme, o.Profile.AuthScheme()),
		GetBody:      o.Profile.GetBody(),
		Serve:        s.receive,
		RewriteEvent: o.Hooks.Event,

		TCPAddr: o.TCPAddr, HTTPAddr: o.HTTPAddr, InMemory: o.InMemory, AllowedOrigins: o.AllowedOrigins,
		RequestBytes: o.Limits.RequestBytes, BacklogBytes: o.Limits.BacklogBytes,
		Control: func(w http.ResponseWriter, r *http.Request) { control().ServeHTTP(w, r) },
		State:   func() *listener.State { return &s.current.Load().State },
	}
	if o.Profile != nil {
		config.Serve = translation.serve(s.receive)
	}
	if translation.Server().ChangesEvents() {
		config.RewriteEvent = translation.rewriteEvent(o.Hooks.Event)
	}
	return config, err
}

var errQueueFull = module.Refuse(http.StatusTooManyRequests, "too many requests are waiting")

// receive counts a request, and calls reply once it has been served. That is
// before receive returns, unless the server's rate is limited.
func (s *Server) receive(in listener.Request, reply func(*listener.Response)) {
	g := s.current.Load()
	g.Offered.Add(1)
	g.log.count(in.Command, Tally{Arrived: 1})
	if g.queue.Limited() {
		queued := in
		queued.Data = bytes.Clone(in.Data)
		if g.queue.Add(len(in.Data)+len(in.Token)+len(in.Command), func() { reply(s.serve(g, queued)) }) {
			return
		}
		in.Unreadable = errQueueFull
	}
	reply(s.serve(g, in))
}

// serve takes a request through the hooks, the faults and the module, and logs it.
func (s *Server) serve(g *generation, in listener.Request) *listener.Response {
	if len(in.Data) == 0 || string(in.Data) == "null" {
		in.Data = []byte("{}")
	}
	who, denied := g.Authenticate(in.Request)
	if denied == nil {
		s.listeners.Authorize(in.Conn, in.Token, who, in.Transport == listener.TCP)
	}
	logged := Request{Time: g.Now(), Transport: Transport(in.Transport), Command: in.Command, Login: who.Login, Manager: who.Manager, Data: in.Data}
	if hook := s.options.Hooks.Request; hook != nil {
		changed := logged
		changed.Data = bytes.Clone(in.Data)
		hook(&changed)
		who, in.Command, in.Data = module.Owner{Login: changed.Login, Manager: changed.Manager}, changed.Command, changed.Data
	}

	out := &listener.Response{State: &g.State}
	if !g.Faults.Empty() {
		target := fault.Target{Stage: fault.OnCommand, Token: in.Token, Command: logged.Command, ConversationID: g.ConversationOf(in.Data)}
		out.Faults = g.Faults.Trigger(target, in.Transport)
		out.Effect = out.Faults.Effect(in.Transport)
	}
	if !out.SkipWork {
		out.Result = g.Handle(in.Request, who, denied)
		logged.Done = out.Done
	}
	if out.Failure != nil {
		out.Reply = out.Failure.Reply
	} else if hook := s.options.Hooks.Reply; hook != nil && !out.SkipWork {
		seen := logged
		seen.Data, seen.Status = bytes.Clone(logged.Data), out.Reply.Status
		hook(seen, &out.Reply)
	}
	if !out.Cut && !out.Silence && !out.Drop {
		logged.Status = out.Reply.Status
	}
	g.log.add(logged, in.Token)
	return out
}

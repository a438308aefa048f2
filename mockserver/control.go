package mockserver

import (
	"cmp"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/codec"
	"github.com/aichat/aichat/mockserver/internal/listener"
	"github.com/aichat/aichat/mockserver/internal/module"
	"github.com/aichat/aichat/mockserver/internal/rule"
)

// ErrControlToken is the error from [New] if [Options.HTTPAddr] is not on loopback
// and there is no [Options.ControlToken].
var ErrControlToken = errors.New("an address that is not on loopback needs a control token")

// maxControlBytes leaves room for a script with a long answer in tiny deltas.
const maxControlBytes = 16 << 20

// The bodies of control requests and replies that have no Go counterpart.
type (
	handleStatus struct {
		ID   string `json:"id"`
		Hits int    `json:"hits"`
	}
	countBody struct {
		Count int `json:"count"`
	}
	tokenBody struct {
		Token string `json:"token"`
	}
	tokensBody struct {
		Tokens []string `json:"tokens"`
	}
	managerBody struct {
		Token string `json:"token"`
		Name  string `json:"name"`
	}
	customerBody struct {
		Token  string  `json:"token"`
		Logins []int64 `json:"logins"`
	}
	rotationBody struct {
		Token    string `json:"token"`
		NewToken string `json:"newToken"`
	}
	historyBody struct {
		Token         string `json:"token"`
		Conversations int    `json:"conversations"`
		RunsEach      int    `json:"runsEach"`
	}
	closeBody struct {
		Code int `json:"code"`
	}
	empty struct{}
)

func (s *Server) controlHandler() http.Handler {
	mux := http.NewServeMux()
	for pattern, h := range map[string]http.HandlerFunc{
		"POST /scripts": endpoint(func(_ *http.Request, script Script) (handleStatus, error) {
			return s.keepHandle(s.addScript(script))
		}),
		"POST /faults": endpoint(func(_ *http.Request, f Fault) (handleStatus, error) { return s.keepHandle(s.addFault(f)) }),

		"GET /scripts/{id}":          onHandle(s, func(*ScriptHandle, *http.Request) error { return nil }),
		"GET /scripts/{id}/held":     onHandle(s, func(h *ScriptHandle, r *http.Request) error { return h.WaitHeld(r.Context()) }),
		"POST /scripts/{id}/release": onHandle(s, func(h *ScriptHandle, _ *http.Request) error { h.Release(); return nil }),
		"DELETE /scripts/{id}":       onHandle(s, func(h *ScriptHandle, _ *http.Request) error { h.Remove(); return nil }),
		"GET /faults/{id}":           onHandle(s, func(*FaultHandle, *http.Request) error { return nil }),
		"GET /faults/{id}/wait":      onHandle(s, func(h *FaultHandle, r *http.Request) error { return h.Wait(r.Context()) }),
		"DELETE /faults/{id}":        onHandle(s, func(h *FaultHandle, _ *http.Request) error { h.Remove(); return nil }),

		"POST /accounts": endpoint(func(_ *http.Request, a Account) (Account, error) { return s.AddAccount(a) }),
		"POST /managers": action(func(m managerBody) error { return s.AddManager(m.Token, m.Name) }),
		"POST /revoke": action(func(t tokenBody) error {
			if s.current.Load().Identify(t.Token) == nil {
				return errors.New(`"token" is not one that the server takes`)
			}
			s.RevokeToken(t.Token)
			return nil
		}),
		"POST /customers": action(func(c customerBody) error { return s.AddCustomer(c.Token, c.Logins...) }),
		"POST /rotate":    action(func(r rotationBody) error { return s.RotateToken(r.Token, r.NewToken) }),

		"POST /conversations": endpoint(func(_ *http.Request, c PastConversation) (AddedConversation, error) { return s.AddConversation(c) }),
		"POST /history": endpoint(func(_ *http.Request, h historyBody) ([]AddedConversation, error) {
			return s.FillHistory(h.Token, h.Conversations, h.RunsEach)
		}),
		"POST /events": endpoint(func(_ *http.Request, e PlatformEvent) ([]aichat.Notification, error) { return s.Emit(e) }),
		"POST /queue": endpoint(func(_ *http.Request, c countBody) ([]aichat.Notification, error) {
			if c.Count < 1 || c.Count > module.MaxSeeded {
				return nil, fmt.Errorf(`"count" must be from 1 to %d`, module.MaxSeeded)
			}
			return s.FillQueue(c.Count), nil
		}),
		"POST /fail-deliveries":  action(func(c countBody) error { s.FailDeliveries(c.Count); return nil }),
		"POST /usage":            action(func(rows []aichat.Usage) error { return s.AddUsage(rows...) }),
		"POST /usage/last-month": report(func(*http.Request) []aichat.Usage { return s.FillLastMonth() }),

		"GET /requests": endpoint(func(r *http.Request, _ empty) ([]Request, error) {
			if err := checkCommands(r.URL.Query()["command"]...); err != nil {
				return nil, err
			}
			return s.Requests(r.URL.Query()["command"]...), nil
		}),
		"GET /tally/{command}": endpoint(func(r *http.Request, _ empty) (Tally, error) {
			if err := checkCommands(r.PathValue("command")); err != nil {
				return Tally{}, err
			}
			return s.Tally(r.PathValue("command")), nil
		}),
		"GET /state": report(func(*http.Request) State { return s.Snapshot() }),
		"GET /stats": report(func(*http.Request) Stats { return s.Stats() }),
		"GET /idle":  endpoint(func(r *http.Request, _ empty) (empty, error) { return empty{}, s.WaitIdle(r.Context()) }),

		"POST /speed":            action(func(speed Speed) error { return s.current.Load().setSpeed(speed) }),
		"POST /dialect":          action(func(d Dialect) error { s.SetDialect(d); return nil }),
		"POST /websockets/ping":  action(func(empty) error { s.PingWebSockets(); return nil }),
		"POST /websockets/close": action(func(c closeBody) error { return s.CloseWebSockets(cmp.Or(c.Code, 1000)) }),

		"POST /cut":     action(func(t tokensBody) error { s.Cut(t.Tokens...); return nil }),
		"POST /stop":    action(func(empty) error { s.listeners.Stop(true); return nil }),
		"POST /restart": action(func(empty) error { return s.Restart() }),
		"POST /reset":   action(func(empty) error { s.Reset(); return s.Restart() }),
	} {
		mux.Handle(strings.Replace(pattern, " ", " "+listener.ControlPath, 1), h)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := s.checkControlAccess(r); err != nil {
			listener.WriteReply(w, module.ErrorReply(err))
			return
		}
		mux.ServeHTTP(w, r)
	})
}

// checkControlAccess keeps out other machines, and web pages on this one. The check of
// Host stops a page whose own name has been pointed at loopback.
func (s *Server) checkControlAccess(r *http.Request) error {
	origin, site, token := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site"), s.options.ControlToken
	switch {
	case !rule.Selects(origin, "http://"+r.Host), site != "" && site != "none" && site != "same-origin":
		return module.Refuse(http.StatusForbidden, "the control API takes no request from another origin")
	case token == "" && !listener.IsLoopback(r.Host):
		return module.Refuse(http.StatusForbidden, "without a control token, the control API answers only to a loopback name")
	case token != "" && subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1:
		return module.Refuse(http.StatusUnauthorized, `the control API needs "Authorization: Bearer" with the control token`)
	}
	return nil
}

// endpoint serves a function of a JSON body. No body counts as the zero value.
func endpoint[In, Out any](do func(*http.Request, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in In
		var out Out
		body, err := listener.ReadBody(w, r, maxControlBytes)
		err = cmp.Or(err, module.CheckDepth(body, module.MaxDepth))
		if err == nil && len(body) > 0 {
			err = module.DecodeStrictly(body, &in)
		}
		if err == nil {
			out, err = do(r, in)
		}
		if err == nil {
			body, err = codec.Marshal(out, module.Lenient)
		}
		if err != nil {
			listener.WriteReply(w, module.ErrorReply(err))
			return
		}
		listener.WriteReply(w, aichat.Reply{Status: http.StatusOK, Data: body})
	}
}

func action[In any](do func(In) error) http.HandlerFunc {
	return endpoint(func(_ *http.Request, in In) (empty, error) { return empty{}, do(in) })
}

func report[Out any](do func(*http.Request) Out) http.HandlerFunc {
	return endpoint(func(r *http.Request, _ empty) (Out, error) { return do(r), nil })
}

// A handle is a [ScriptHandle] or a [FaultHandle].
type handle interface{ Hits() int }

// keepHandle gives a handle the id by which later requests name it. Only the
// latest [rule.Max] are kept.
func (s *Server) keepHandle(h handle, err error) (handleStatus, error) {
	if err != nil {
		return handleStatus{}, err
	}
	handles, number := &s.current.Load().handles, int(s.lastHandle.Add(1))
	handles.Store(strconv.Itoa(number), h)
	handles.Delete(strconv.Itoa(number - rule.Max))
	return handleStatus{ID: strconv.Itoa(number)}, nil
}

func onHandle[H handle](s *Server, do func(H, *http.Request) error) http.HandlerFunc {
	return endpoint(func(r *http.Request, _ empty) (handleStatus, error) {
		id := r.PathValue("id")
		kept, _ := s.current.Load().handles.Load(id)
		h, ok := kept.(H)
		if !ok {
			return handleStatus{}, module.Refuse(http.StatusNotFound, "no script or fault %.80q", id)
		}
		err := do(h, r)
		return handleStatus{id, h.Hits()}, err
	})
}

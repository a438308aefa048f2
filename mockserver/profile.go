package mockserver

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"strings"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/jsonread"
	"github.com/aichat/aichat/internal/spelling"
	"github.com/aichat/aichat/mockserver/internal/listener"
	"github.com/aichat/aichat/mockserver/internal/module"
	"github.com/aichat/aichat/mockserver/internal/query"
)

// A translation makes the mock speak as a profile's server does. It sits next to
// the listeners, so the module, hooks, faults and the log all use the SDK's names.
type translation struct{ *spelling.Profile }

// routes returns the profile's routes, and the overrides, with the server's names in their placeholders.
func (t translation) routes(overrides map[string]aichat.Route) map[string]aichat.Route {
	routes := map[string]aichat.Route{}
	maps.Copy(routes, t.Routes())
	for command, route := range overrides {
		routes[command] = t.Route(command, route)
	}
	return routes
}

type serveFunc = func(listener.Request, func(*listener.Response))

func (t translation) serve(next serveFunc) serveFunc {
	return func(in listener.Request, reply func(*listener.Response)) {
		in.Data = t.Server().Request(in.Command, in.Data)
		// What a query had under the server's names can be given its type only now.
		if c, _ := aichat.LookupCommand(in.Command); in.Transport == listener.REST && c.Route.Method == http.MethodGet {
			in.Data = query.Typed(in.Data, module.ParamsOf(in.Command))
		}
		next(in, func(out *listener.Response) {
			if out.Reply.Status == http.StatusBadRequest {
				out.Reply.Data = t.respellMessage(in.Command, out.Reply.Data)
			}
			out.Reply.Data = t.Server().Reply(in.Command, out.Reply.Status, out.Reply.Data)
			reply(out)
		})
	}
}

// respellMessage makes a refusal name a request's fields as the caller must spell them.
func (t translation) respellMessage(command string, refusal []byte) []byte {
	c := spelling.TheContract().Command(command)
	if c == nil {
		return refusal
	}
	const quote = `\"` // within the JSON string of the message
	pairs := []string{quote + spelling.SetAsidePrefix, quote}
	for _, place := range c.RequestPlaces() {
		if theirs := t.File().Spelling(place); !strings.ContainsAny(theirs, `"\`) {
			pairs = append(pairs, quote+place.Field+quote, quote+theirs+quote)
		}
	}
	return []byte(strings.NewReplacer(pairs...).Replace(string(refusal)))
}

type rewriteFunc = func(json.RawMessage) []json.RawMessage

func (t translation) rewriteEvent(hook rewriteFunc) rewriteFunc {
	return func(frame json.RawMessage) []json.RawMessage {
		frames := []json.RawMessage{frame}
		if hook != nil {
			frames = hook(frame)
		}
		for i, frame := range frames {
			kind, data := jsonread.Unquote(jsonread.Member(frame, "type")), jsonread.Member(frame, "data")
			if kind != "" && kind != module.EventDelta {
				frames[i] = bytes.Replace(frame, data, t.Server().Event(data), 1)
			}
		}
		return frames
	}
}

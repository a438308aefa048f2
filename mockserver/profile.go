package mockserver

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"strings"

	"github.com/go-faster/jx"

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

func (t translation) apply(config *listener.Config) {
	config.GetBody = t.File().GetBody
	config.Serve = t.serve(config.Serve)
	// A query's values can be given their types only once their names are ours.
	config.QueryToJSON = func(_ string, values url.Values) ([]byte, error) {
		return query.Decode(values, reflect.TypeFor[struct{}]())
	}
	if t.Server().ChangesEvents() {
		config.RewriteEvent = t.rewriteEvent(config.RewriteEvent)
	}
}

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
		if in.Transport == listener.REST {
			in.Data = typeQueryValues(in.Command, in.Data)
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

// typeQueryValues turns the strings that a query has for a read's numbers and flags into those.
func typeQueryValues(command string, data []byte) []byte {
	if c, _ := aichat.LookupCommand(command); c.Route.Method != http.MethodGet || !jx.Valid(data) || jx.DecodeBytes(data).Next() != jx.Object {
		return data
	}
	return mapMembers(data, func(name string, value []byte) []byte {
		if jx.DecodeBytes(value).Next() != jx.String {
			return value
		}
		typed, _ := query.Decode(url.Values{name: {jsonread.Unquote(value)}}, module.ParamsOf(command))
		if member := jsonread.Member(typed, name); member != nil {
			return member
		}
		return value
	})
}

func mapMembers(object []byte, change func(name string, value []byte) []byte) []byte {
	var e jx.Encoder
	e.ObjStart()
	for name, value := range jsonread.Members(object) {
		e.FieldStart(string(name))
		e.Raw(change(string(name), value))
	}
	e.ObjEnd()
	return e.Bytes()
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
			kind := jsonread.Member(frame, "type")
			if kind == nil || bytes.Equal(kind, []byte(`"ai.run.delta"`)) {
				continue
			}
			frames[i] = mapMembers(frame, func(name string, value []byte) []byte {
				if name == "data" {
					return t.Server().Event(value)
				}
				return value
			})
		}
		return frames
	}
}

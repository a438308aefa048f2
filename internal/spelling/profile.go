package spelling

import (
	"cmp"
	"context"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/onepass"
)

// A Profile is a file that has been checked and made ready for use. It never
// changes, so it is safe for concurrent use. The zero value translates nothing.
type Profile struct {
	file           File
	routes         map[string]aichat.Route // with the server's names in their placeholders
	client, server Translator
}

// A Translator changes what one side of a connection sends and receives.
type Translator struct {
	requests, replies map[string]*mapping // by command
	refusal, event    *mapping
}

// OrNone returns p, or for nil a profile that translates nothing. Other packages
// convert a *profile.Profile to call it.
func (p *Profile) OrNone() *Profile { return cmp.Or(p, new(Profile)) }

// New checks a file, which must not be changed afterwards.
func New(file File) (*Profile, error) {
	if err := file.check(); err != nil {
		return nil, err
	}
	p := &Profile{file: file, routes: map[string]aichat.Route{}}
	c := compiler{file: &p.file}
	p.client, p.server = c.translator(true), c.translator(false)
	for _, command := range TheContract().Commands {
		text, ok := file.Routes[command.Name]
		if !ok {
			continue
		}
		words := strings.Fields(text)
		route := p.Route(command.Name, aichat.Route{Method: strings.ToUpper(words[0]), Path: words[1]})
		p.routes[command.Name] = route
		c.checkRoute(jsontext.Pointer("/routes/"+command.Name), command, words[1])
	}
	if c.err != nil {
		return nil, c.err
	}
	return p, nil
}

// File returns the profile as it is stored. Its maps must not be changed.
func (p *Profile) File() *File {
	file := p.file
	file.Version = Version
	return &file
}

// Client returns the translator of a client: requests to the server's spelling,
// and replies and events to the SDK's.
func (p *Profile) Client() *Translator { return &p.client }

// Server returns the opposite of [Profile.Client], for a server that is written
// in the SDK's names.
func (p *Profile) Server() *Translator { return &p.server }

// Routes returns the profile's routes as [Profile.Route] gives them. The map must not be changed.
func (p *Profile) Routes() map[string]aichat.Route { return p.routes }

// Route renames the placeholders of a route, such as {runId}, as the request's fields are renamed.
func (p *Profile) Route(command string, route aichat.Route) aichat.Route {
	c := TheContract().Command(command)
	if c == nil {
		return route
	}
	var pairs []string
	for _, place := range c.RequestPlaces() {
		pairs = append(pairs, "{"+place.Field+"}", "{"+p.file.Spelling(place)+"}")
	}
	route.Path = strings.NewReplacer(pairs...).Replace(route.Path)
	return route
}

// Middleware translates a client's requests and replies, and gives the requests their routes.
func (p *Profile) Middleware(next aichat.Handler) aichat.Handler {
	return func(ctx context.Context, req *aichat.Request) (*aichat.Reply, error) {
		sent := *req
		sent.Data = p.client.Request(req.Command, req.Data)
		if route, ok := p.routes[req.Command]; ok {
			sent.Route = route
		}
		// The transport may translate a large reply in the pass that finds its end.
		var early *onepass.Context[[]byte]
		if m := p.client.replies[req.Command]; m != nil {
			early = &onepass.Context[[]byte]{Context: ctx, Decode: m.translateNext}
			ctx = early
		}
		reply, err := next(ctx, &sent)
		if err != nil || reply == nil {
			return reply, err
		}
		received := *reply
		if early != nil && reply.Status/100 == 2 {
			if translated := early.Result(reply.Data); translated != nil {
				received.Data = *translated
				return &received, nil
			}
		}
		received.Data = p.client.Reply(req.Command, reply.Status, reply.Data)
		return &received, nil
	}
}

// Request translates a request's data.
func (t *Translator) Request(command string, data []byte) []byte {
	return t.requests[command].translate(data)
}

// Reply translates a reply's data.
func (t *Translator) Reply(command string, status int, data []byte) []byte {
	if status/100 != 2 {
		return t.refusal.translate(data)
	}
	return t.replies[command].translate(data)
}

// Event translates the data of an event other than a delta, whose names are documented.
func (t *Translator) Event(data []byte) []byte { return t.event.translate(data) }

// ChangesEvents reports whether [Translator.Event] does anything.
func (t *Translator) ChangesEvents() bool { return t.event != nil }

// Rename moves members of an object to the paths that names gives for them.
func Rename(data []byte, names Names) []byte {
	var moves []move
	for ours, theirs := range names {
		if ours != theirs {
			moves = append(moves, move{from: newPath(nil, ours), to: newPath(nil, theirs)})
		}
	}
	return newMapping(moves, nil, false).translate(data)
}

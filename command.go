package aichat

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat/internal/onepass"
	"github.com/aichat/aichat/internal/schema"
)

// A Command describes one of the module's commands. The module documents each
// command's name. The rest is our assumption unless it is marked otherwise.
type Command struct {
	Name    string
	Summary string
	Route   Route
	// RouteDocumented is true if the module's pages give the route.
	RouteDocumented bool
	// ManagerOnly is true if a client's token is refused.
	ManagerOnly bool
	Retry       RetryClass
	// Params and Result are the Go types of the request's and the reply's data.
	// A field tagged grade:"M" is stated in the module's pages, and one tagged
	// grade:"P" follows the platform's other commands. A call fails if its reply
	// lacks a field tagged wire:"id" or wire:"required".
	Params, Result reflect.Type
}

// A Route is a command's address over HTTP. Its path is relative to the base URL.
// A segment such as {runId} is filled with that field of the request.
type Route struct {
	Method string `json:"method"`
	Path   string `json:"path"`
}

// String returns the route as in "GET ai/chat/run".
func (r Route) String() string { return r.Method + " " + r.Path }

// A RetryClass says whether a request that may have arrived can be sent again.
type RetryClass string

// The retry classes. Any other value counts as RetryOnce.
//
// A safe command whose route is a PUT overwrites a value. It must not be repeated while an
// earlier attempt may still be at work, because that could land after the caller's next write.
const (
	RetrySafe  RetryClass = "safe"  // a repeat does no harm
	RetryKeyed RetryClass = "keyed" // only with the same requestId
	RetryOnce  RetryClass = "once"  // never
)

// Commands returns all of the module's commands, in order of route.
func Commands() []Command {
	return slices.SortedFunc(slices.Values(commands), func(a, b Command) int {
		return strings.Compare(a.Route.Path+" "+a.Route.Method, b.Route.Path+" "+b.Route.Method)
	})
}

// LookupCommand finds a command by its exact name.
func LookupCommand(name string) (Command, bool) {
	i := slices.IndexFunc(commands, func(c Command) bool { return c.Name == name })
	if i < 0 {
		return Command{}, false
	}
	return commands[i], true
}

// commands is filled by declare as the package is initialized.
var commands []Command

// A descriptor is the one declaration of a command, with its types.
type descriptor[P, R any] struct {
	Command
	read func(*jx.Decoder, *R) error
}

// declare registers a command whose request is a P and whose result is an R.
func declare[P, R any](c Command) *descriptor[P, R] {
	c.Params, c.Result = reflect.TypeFor[P](), reflect.TypeFor[R]()
	commands = append(commands, c)
	return &descriptor[P, R]{c, schema.Read[R]}
}

// clientCommand describes a command that any session may send.
func clientCommand(name, route string, retry RetryClass, summary string) Command {
	method, path, _ := strings.Cut(route, " ")
	return Command{Name: name, Summary: summary, Route: Route{method, path}, Retry: retry}
}

// managerCommand describes a command that needs a manager's token. Of these, only
// reads are safe to send again.
func managerCommand(name, route, summary string) Command {
	c := clientCommand(name, route, RetryOnce, summary)
	c.ManagerOnly = true
	if c.Route.Method == "GET" {
		c.Retry = RetrySafe
	}
	return c
}

func (c Command) withDocumentedRoute() Command {
	c.RouteDocumented = true
	return c
}

// call sends the command and decodes its reply. Every typed method goes through it.
func (d *descriptor[P, R]) call(ctx context.Context, c *Client, params P, extra []Field) (*R, error) {
	data, err := encodeParams(params, extra)
	if err != nil {
		return nil, notSent(d.Name, err)
	}
	decoding := &onepass.Context[R]{Context: ctx, Decode: d.read}
	reply, err := c.send(decoding, &d.Command, data)
	if err != nil {
		return nil, forRequest(err, data)
	}
	if result := decoding.Result(reply.Data); result != nil {
		return result, nil
	}
	result := new(R)
	if err := schema.Decode(reply.Data, data, result); err != nil {
		return nil, forRequest(unexpected(&d.Command, reply.Status, err), data)
	}
	return result, nil
}

// do is call for a command with nothing to return.
func (d *descriptor[P, R]) do(ctx context.Context, c *Client, params P, extra []Field) error {
	_, err := d.call(ctx, c, params, extra)
	return err
}

// noParams is the data of a command that takes none.
type noParams struct{}

// An acknowledgement is the result of a command with nothing to return.
type acknowledgement struct{}

// DecodeRaw reads the Raw field of a result or a row back into its type, by the
// same rules as the call that returned it. The result's Raw is raw itself, not a copy.
//
//	run, err := aichat.DecodeRaw[aichat.Run](stored)
//
// T may also be a struct of yours that embeds a result and adds fields with json
// tags, to read what this package does not know.
func DecodeRaw[T any](raw json.RawMessage) (*T, error) {
	result := new(T)
	if schema.For[T]().Kind != schema.Record {
		return nil, fmt.Errorf("aichat: %T is not a result", *result)
	}
	if err := schema.Decode(raw, nil, result); err != nil {
		return nil, fmt.Errorf("aichat: decoding %T: %w", *result, err)
	}
	return result, nil
}

package rest

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/codec"
	"github.com/aichat/aichat/internal/jsonread"
	"github.com/aichat/aichat/internal/link"
)

var methods = []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}

func checkRoute(command string, route aichat.Route) (aichat.Route, error) {
	route.Method = strings.ToUpper(route.Method)
	switch {
	case !slices.Contains(methods, route.Method):
		return route, fmt.Errorf("the route of %s has the method %q: want one of %s", command, route.Method, strings.Join(methods, ", "))
	case route.Path == "" || strings.ContainsAny(route.Path, "?#") || strings.Contains(route.Path, "://"):
		return route, fmt.Errorf("the route of %s has the path %q: want one below the base URL, such as ai/chat/run", command, route.Path)
	}
	return route, nil
}

// A target is a request laid out for HTTP.
type target struct {
	route aichat.Route
	url   url.URL
	body  []byte
}

var errNotObject = errors.New("the request's data is not a JSON object")

func (c *Conn) target(req *aichat.Request) (target, error) {
	route, ok := c.options.Routes[req.Command]
	if !ok {
		route = req.Route
	}
	t := target{route: route, url: *c.base, body: req.Data}
	switch {
	case route.Path == "":
		return t, errors.New("no route is known for this command; give it one in rest.Options.Routes")
	case len(req.Data) > c.options.MaxBodySize:
		return t, fmt.Errorf("the request is over the limit of %d bytes", c.options.MaxBodySize)
	case len(req.Data) == 0:
		t.body = []byte("{}")
	}
	t.body = link.WithLogin(t.body, c.options.Login)

	path := strings.TrimPrefix(route.Path, "/")
	var err error
	if strings.Contains(path, "{") {
		path, t.body, err = fillPath(path, t.body)
		if err != nil {
			return t, err
		}
	}
	t.url.RawPath = strings.TrimSuffix(c.base.EscapedPath(), "/") + "/" + path
	t.url.Path, err = url.PathUnescape(t.url.RawPath)
	if err != nil {
		return t, fmt.Errorf("the route's path: %w", err)
	}
	if route.Method == http.MethodGet || route.Method == http.MethodDelete {
		var nested bool
		t.url.RawQuery, nested, err = encodeQuery(t.body)
		getBody := c.options.GetBody
		if route.Method == http.MethodDelete || getBody == GetBodyNever || getBody == GetBodyNested && !nested {
			t.body = nil
		}
	}
	return t, err
}

// fillPath moves the fields that a path names out of the data and into it.
func fillPath(path string, data []byte) (string, []byte, error) {
	if !jsonread.IsObject(data) {
		return "", nil, errNotObject
	}
	for {
		_, after, found := strings.Cut(path, "{")
		if !found {
			return path, data, nil
		}
		name, _, closed := strings.Cut(after, "}")
		raw := jsonread.Member(data, name)
		switch value := jsonread.Scalar(raw); {
		case raw == nil || !closed:
			return "", nil, fmt.Errorf("the route's path needs %q, which the request does not have", name)
		case value == "" || value == "." || value == "..": // these would name another path
			return "", nil, fmt.Errorf("the value %q of %q cannot stand in a path", value, name)
		default:
			path, data = strings.ReplaceAll(path, "{"+name+"}", url.PathEscape(value)), codec.WithMember(data, name, nil)
		}
	}
}

// encodeQuery writes a JSON object as the platform's query: nested values have
// indexed brackets, as in where[0][0]=state. It reports whether there are any.
func encodeQuery(data []byte) (_ string, nested bool, _ error) {
	var q query
	q.Grow(len(data))
	if jx.DecodeBytes(data).Obj(func(d *jx.Decoder, name string) error { return q.add(d, escape(name), 0) }) != nil {
		if q.refusal != nil {
			return "", false, q.refusal
		}
		return "", false, errNotObject
	}
	return q.String(), q.nested, nil
}

// Each value repeats the names above it, so both are bounded.
const (
	maxQueryDepth = 16
	maxQuerySize  = 1 << 20
)

type query struct {
	strings.Builder
	nested  bool
	refusal error
}

func (q *query) add(d *jx.Decoder, key string, depth int) error {
	if depth > maxQueryDepth || q.Len() > maxQuerySize {
		q.refusal = fmt.Errorf("the query is nested over %d deep, or is over %d bytes", maxQueryDepth, maxQuerySize)
		return q.refusal
	}
	q.nested = q.nested || depth > 0
	switch d.Next() {
	case jx.Object:
		return d.Obj(func(d *jx.Decoder, name string) error { return q.add(d, key+"%5B"+escape(name)+"%5D", depth+1) })
	case jx.Array:
		i := -1
		return d.Arr(func(d *jx.Decoder) error {
			i++
			return q.add(d, key+"%5B"+strconv.Itoa(i)+"%5D", depth+1)
		})
	}
	value, err := d.Raw()
	if q.Len() > 0 {
		q.WriteByte('&')
	}
	q.WriteString(key)
	q.WriteByte('=')
	q.WriteString(escape(jsonread.Scalar(value)))
	return err
}

// escape writes a space as %20 and not as +, which some servers do not read as a space.
func escape(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }

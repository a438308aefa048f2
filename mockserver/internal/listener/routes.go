package listener

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/aichat/aichat"
)

// A Route is where a command is served over REST.
type Route struct {
	command, method string
	segments        []string // one such as {runId} stands for that field
}

func newRoute(command string, r aichat.Route) Route {
	return Route{command, strings.ToUpper(r.Method), strings.Split(strings.Trim(r.Path, "/"), "/")}
}

var defaultRoutes = sync.OnceValue(func() (routes []Route) {
	for _, c := range aichat.Commands() {
		routes = append(routes, newRoute(c.Name, c.Route))
	}
	return routes
})

// Routes returns the route of every command, with some of them moved.
func Routes(overrides map[string]aichat.Route) ([]Route, error) {
	if len(overrides) == 0 {
		return defaultRoutes(), nil
	}
	routes := slices.Clone(defaultRoutes())
	for command, override := range overrides {
		i := slices.IndexFunc(routes, func(r Route) bool { return r.command == command })
		if i < 0 || override.Method == "" || override.Path == "" {
			return nil, fmt.Errorf("route of %q: want a command of the module, a method and a path", command)
		}
		routes[i] = newRoute(command, override)
	}
	// A literal segment is tried before a field, because "{" sorts after letters.
	order := func(a, b Route) int {
		return slices.Compare(append(slices.Clip(a.segments), a.method), append(slices.Clip(b.segments), b.method))
	}
	slices.SortFunc(routes, order)
	for i := 1; i < len(routes); i++ {
		if order(routes[i-1], routes[i]) == 0 {
			return nil, fmt.Errorf("%s and %s have the same route", routes[i-1].command, routes[i].command)
		}
	}
	return routes, nil
}

// match returns the fields in a path, and whether the path fits the route.
func (r Route) match(segments []string) (fields url.Values, ok bool) {
	if len(segments) != len(r.segments) {
		return nil, false
	}
	for i, want := range r.segments {
		got, _ := url.PathUnescape(segments[i]) // net/http has checked the escapes
		if name, isField := strings.CutPrefix(want, "{"); isField {
			if fields == nil {
				fields = url.Values{}
			}
			fields.Set(strings.TrimSuffix(name, "}"), got)
		} else if got != want {
			return nil, false
		}
	}
	return fields, true
}

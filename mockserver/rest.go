package mockserver

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/codec"
	"github.com/aichat/aichat/mockserver/internal/query"
)

const (
	webSocketPath = "/ws"
	controlPath   = "/control"
)

// A route is where a command is served over REST.
type route struct {
	command, method string
	segments        []string // one such as {runId} stands for that field
}

func newRoute(command string, r aichat.Route) route {
	return route{command, strings.ToUpper(r.Method), strings.Split(strings.Trim(r.Path, "/"), "/")}
}

var defaultRoutes = sync.OnceValue(func() (routes []route) {
	for _, c := range aichat.Commands() {
		routes = append(routes, newRoute(c.Name, c.Route))
	}
	return routes
})

func routesWith(overrides map[string]aichat.Route) ([]route, error) {
	if len(overrides) == 0 {
		return defaultRoutes(), nil
	}
	routes := slices.Clone(defaultRoutes())
	for command, override := range overrides {
		i := slices.IndexFunc(routes, func(r route) bool { return r.command == command })
		if i < 0 || override.Method == "" || override.Path == "" {
			return nil, fmt.Errorf("route of %q: want a command of the module, a method and a path", command)
		}
		routes[i] = newRoute(command, override)
	}
	// A literal segment goes before a field's, for "{" sorts after letters.
	order := func(a, b route) int {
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

// match returns the fields that a path carries, if it is the route's.
func (r route) match(segments []string) (fields url.Values, ok bool) {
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

// route sorts HTTP requests. What is no route is refused in plain text, as by
// the web server in front of a module.
func (s *Server) route(w http.ResponseWriter, r *http.Request) {
	l := r.Context().Value(linkKey{}).(*link)
	if strings.HasPrefix(r.URL.Path+"/", controlPath+"/") {
		s.links.claim(l, "")
		s.control().ServeHTTP(w, r)
		return
	}
	if !s.links.claim(l, REST) {
		l.Close()
		return
	}
	if r.URL.Path == webSocketPath {
		s.serveWebSocket(l, w, r)
		return
	}
	if serveCORS(w, r, s.options.AllowedOrigins) {
		return
	}
	segments := strings.Split(strings.TrimPrefix(r.URL.EscapedPath(), "/"), "/")
	var allowed []string
	for _, route := range s.routes {
		if fields, ok := route.match(segments); ok && route.method == r.Method {
			s.answerREST(l, w, r, route.command, fields)
			return
		} else if ok {
			allowed = append(allowed, route.method)
		}
	}
	if allowed == nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	http.Error(w, "405 method not allowed", http.StatusMethodNotAllowed)
}

func (s *Server) answerREST(l *link, w http.ResponseWriter, r *http.Request, command string, fields url.Values) {
	token := r.Header.Get("Authorization")
	if scheme := s.options.AuthScheme; scheme != "" {
		var ok bool
		if token, ok = strings.CutPrefix(token, scheme+" "); !ok {
			token = ""
		}
	}
	data, err := s.requestData(w, r, handlers[command], fields)
	served := make(chan *exchange, 1)
	s.receive(incoming{l, REST, token, command, data, err}, func(x *exchange) {
		if x.silence {
			l.silence()
		}
		s.release(x)
		served <- x
	})
	var x *exchange
	select {
	case x = <-served:
	case <-r.Context().Done():
		l.Close()
		return
	}
	if x.late && !x.cut && !x.silence {
		x.await(r.Context().Done())
	}
	if x.silence && !x.cut {
		<-r.Context().Done() // the client gives up, or the link is cut
	}
	// Over HTTP a reply is lost only with its connection.
	if x.cut || x.silence || x.drop || r.Context().Err() != nil {
		l.Close()
		return
	}
	if x.reply.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.FormatFloat(math.Ceil(x.reply.RetryAfter.Seconds()), 'f', 0, 64))
	}
	if x.page != "" {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", "sandbox")
		w.WriteHeader(x.reply.Status)
		_, _ = io.WriteString(w, x.page)
		return
	}
	writeReply(w, x.reply)
}

func writeReply(w http.ResponseWriter, reply aichat.Reply) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Length", strconv.Itoa(len(reply.Data)))
	w.WriteHeader(reply.Status)
	_, _ = w.Write(reply.Data) // a client that has left needs no reply
}

// requestData returns a request's parameters as the JSON that TCP would carry.
func (s *Server) requestData(w http.ResponseWriter, r *http.Request, h handler, fields url.Values) ([]byte, error) {
	body, err := readBody(w, r, s.options.Limits.RequestBytes)
	if err != nil {
		return nil, err
	}
	if limit := s.options.Limits.RequestBytes; len(r.URL.RawQuery) > limit {
		return nil, tooLarge(limit)
	}
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, invalid("the query cannot be read: %.120v", err)
	}
	takesQuery := r.Method == http.MethodGet || r.Method == http.MethodDelete
	onlyLogin := len(values) == 1 && values.Has("login")
	switch {
	case r.Method == http.MethodDelete && len(body) > 0:
		return nil, invalid("DELETE takes its parameters in the query, not in a body")
	case !takesQuery && len(values) > 0 && !onlyLogin:
		return nil, invalid("%s takes its parameters in a JSON body, not in the query", r.Method)
	}
	if err := checkDepth(body, maxDepth); err != nil {
		return nil, err
	}
	if len(values)+len(fields) == 0 {
		return body, nil
	}
	maps.Copy(values, fields)
	data, err := query.Decode(values, h.params)
	if err != nil || len(body) == 0 {
		return data, err
	}
	// A field in both the body and the query is taken from the body, whose values
	// have types. A field in the path goes before both.
	var members, inBody map[string]jsontext.Value
	if err := errors.Join(codec.Unmarshal(data, &members), codec.Unmarshal(body, &inBody)); err != nil {
		return nil, err
	}
	maps.DeleteFunc(inBody, func(name string, _ jsontext.Value) bool { return fields.Has(name) })
	maps.Copy(members, inBody)
	return codec.Marshal(members, json.Deterministic(true), forgiving)
}

func readBody(w http.ResponseWriter, r *http.Request, limit int) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, int64(limit)))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, tooLarge(limit)
	}
	if err != nil {
		return nil, invalid("the body cannot be read: %v", err)
	}
	return bytes.TrimSpace(body), nil
}

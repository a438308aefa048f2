package listener

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/codec"
	"github.com/aichat/aichat/internal/spelling"
	"github.com/aichat/aichat/mockserver/internal/module"
	"github.com/aichat/aichat/mockserver/internal/query"
)

// route sends an HTTP request to control, the WebSocket or a command. An unknown
// path is refused in plain text, as the web server in front of a module would do.
func (g *Group) route(w http.ResponseWriter, r *http.Request) {
	c := r.Context().Value(connKey{}).(*Conn)
	if strings.HasPrefix(r.URL.Path+"/", ControlPath+"/") {
		g.setTransport(c, "")
		g.Control(w, r)
		return
	}
	g.setTransport(c, REST)
	if g.stopped.Load() {
		c.Close()
		return
	}
	if r.URL.Path == WebSocketPath {
		g.serveWebSocket(c, w, r)
		return
	}
	if serveCORS(w, r, g.AllowedOrigins) {
		return
	}
	segments := strings.Split(strings.TrimPrefix(r.URL.EscapedPath(), "/"), "/")
	var allowed []string
	for _, route := range g.Routes {
		if fields, ok := route.match(segments); ok && route.method == r.Method {
			g.answerREST(c, w, r, route.command, fields)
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

func (g *Group) answerREST(c *Conn, w http.ResponseWriter, r *http.Request, command string, fields url.Values) {
	token, ok := strings.CutPrefix(r.Header.Get("Authorization"), strings.TrimPrefix(g.AuthScheme+" ", " "))
	if !ok {
		token = ""
	}
	data, err := g.requestData(w, r, command, fields)
	served := make(chan *Response, 1)
	g.Serve(Request{module.Request{Token: token, Command: command, Data: data, Unreadable: err}, c, REST}, func(out *Response) {
		c.cutOrSilence(out.Effect)
		g.startRun(out)
		served <- out
	})
	gone := r.Context().Done() // closed when the client gives up, or the connection is cut
	var out *Response
	select {
	case out = <-served:
	case <-gone:
	}
	switch {
	case out == nil, out.Cut:
	case out.Silence:
		<-gone
	case out.Late:
		out.wait(gone)
	}
	// Over HTTP, a reply can be lost only with its connection.
	if r.Context().Err() != nil || out.Cut || out.Drop {
		c.Close()
		return
	}
	if out.Reply.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.FormatFloat(math.Ceil(out.Reply.RetryAfter.Seconds()), 'f', 0, 64))
	}
	if out.Failure != nil && out.Failure.Page != "" {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", "sandbox")
		w.WriteHeader(out.Reply.Status)
		_, _ = io.WriteString(w, out.Failure.Page)
		return
	}
	WriteReply(w, out.Reply)
}

// WriteReply sends a reply as JSON.
func WriteReply(w http.ResponseWriter, reply aichat.Reply) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Length", strconv.Itoa(len(reply.Data)))
	w.WriteHeader(reply.Status)
	_, _ = w.Write(reply.Data) // a client that has left needs no reply
}

// requestData returns a request's parameters as the JSON that TCP would carry.
func (g *Group) requestData(w http.ResponseWriter, r *http.Request, command string, fields url.Values) ([]byte, error) {
	body, err := ReadBody(w, r, g.RequestBytes)
	if err != nil {
		return nil, err
	}
	if len(r.URL.RawQuery) > g.RequestBytes {
		return nil, module.TooLarge(g.RequestBytes)
	}
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, fmt.Errorf("the query cannot be read: %.120s", err.Error())
	}
	takesQuery := r.Method == http.MethodGet || r.Method == http.MethodDelete
	onlyLogin := len(values) == 1 && values.Has("login")
	switch {
	case r.Method == http.MethodDelete && len(body) > 0:
		return nil, errors.New("DELETE takes its parameters in the query, not in a body")
	case r.Method == http.MethodGet && g.GetBody == spelling.GetBodyNever && len(body) > 0:
		return nil, errors.New("GET takes its parameters in the query, not in a body")
	case r.Method == http.MethodGet && g.GetBody == spelling.GetBodyAlways && !onlyLogin:
		clear(values) // such a server reads only the body
	case !takesQuery && len(values) > 0 && !onlyLogin:
		return nil, fmt.Errorf("%s takes its parameters in a JSON body, not in the query", r.Method)
	}
	if err := module.CheckDepth(body, module.MaxDepth); err != nil {
		return nil, err
	}
	if len(values)+len(fields) == 0 {
		return body, nil
	}
	maps.Copy(values, fields)
	data, err := query.Decode(values, module.ParamsOf(command))
	if err != nil || len(body) == 0 {
		return data, err
	}
	// A field in both the body and the query is taken from the body, whose values
	// have types. A field in the path overrides both.
	var members, inBody map[string]jsontext.Value
	if err := errors.Join(codec.Unmarshal(data, &members), codec.Unmarshal(body, &inBody)); err != nil {
		return nil, err
	}
	maps.DeleteFunc(inBody, func(name string, _ jsontext.Value) bool { return fields.Has(name) })
	maps.Copy(members, inBody)
	return codec.Marshal(members, json.Deterministic(true), module.Lenient)
}

// ReadBody refuses a body of more than limit bytes.
func ReadBody(w http.ResponseWriter, r *http.Request, limit int) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, int64(limit)))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, module.TooLarge(limit)
	}
	if err != nil {
		return nil, fmt.Errorf("the body cannot be read: %w", err)
	}
	return bytes.TrimSpace(body), nil
}

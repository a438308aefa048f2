package mockserver_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat/mockserver"
)

func tryControl(t *testing.T, s *mockserver.Server, line, body string, headers ...string) response {
	method, path, _ := strings.Cut(line, " ")
	return ok(fetch(t.Context(), s, method, s.ControlURL+path, body, headers...))
}

func control(t *testing.T, s *mockserver.Server, line, body string) string {
	t.Helper()
	got := tryControl(t, s, line, body)
	require.Equal(t, 200, got.status, got.body)
	return got.body
}

func TestScriptsAndFaultsOverHTTP(t *testing.T) {
	bubble(t, mockserver.Options{}, func(t *testing.T, s *mockserver.Server) {
		script := "/scripts/" + at[string](control(t, s, "POST /scripts", `{"deltas":["a","b","c"],"holdAfter":1}`), "id")
		fault := "/faults/" + at[string](control(t, s, "POST /faults", `{"action":"drop","delta":2}`), "id")
		removed := "/faults/" + at[string](control(t, s, "POST /faults", `{"action":"drop"}`), "id")
		control(t, s, "DELETE "+removed, "")

		p := dialTCP(t, s, client)
		p.call("AIChatSendMessage", question(p.create(), "?"))
		assert.JSONEq(t, `{"id":"1","hits":1}`, control(t, s, "GET "+script+"/held", ""))
		assert.JSONEq(t, `{"id":"2","hits":0}`, control(t, s, "GET "+fault, ""))
		assert.JSONEq(t, `{"runs":1,"activeRuns":1,"queuedRuns":0,"connections":{"tcp":1},"droppedEvents":0,
			"offeredRequests":2,"waitingRequests":0,"pongs":0,"closeFrames":0}`, control(t, s, "GET /stats", ""))
		control(t, s, "POST "+script+"/release", "")
		assert.JSONEq(t, `{"id":"2","hits":1}`, control(t, s, "GET "+fault+"/wait", ""))
		control(t, s, "GET /idle", "")
		assert.Equal(t, "queued started a c completed", p.summary())

		runs := at[[]json.RawMessage](control(t, s, "GET /state", ""), "runs")
		assert.Equal(t, "abc", at[string](string(runs[0]), "content"))
		assert.JSONEq(t, `{"arrived":1,"done":1}`, control(t, s, "GET /tally/AIChatSendMessage", ""))
		p.call("AIPing", `{"a":1,"a":2}`)
		assert.JSONEq(t, `[{"time":946684800,"transport":"tcp","command":"AIPing","login":100001,"data":{"a":1,"a":2},"status":400,"done":false}]`,
			control(t, s, "GET /requests?command=AIPing", ""))
	})
}

func TestSeedingOutagesAndResetOverHTTP(t *testing.T) {
	bubble(t, mockserver.Options{}, func(t *testing.T, s *mockserver.Server) {
		fresh := s.Snapshot()
		status := func(token string) int { return restCall(t, s, token, "GET ai/ping", "").status }
		assert.JSONEq(t, `{"token":"t","login":200001,"name":"Trader 200001","currency":"USD"}`, control(t, s, "POST /accounts", `{"token":"t"}`))
		control(t, s, "POST /managers", `{"token":"m","name":"dealer"}`)
		control(t, s, "POST /revoke", `{"token":"client2-token"}`)
		assert.Equal(t, []int{200, 200, 401}, []int{status("t"), status("m"), status(client2)})

		control(t, s, "POST /queue", `{"count":250}`)
		control(t, s, "POST /fail-deliveries", `{"count":1}`)
		assert.Contains(t, control(t, s, "POST /events", `{"event":"withdrawal.created","variables":{"amount":"9.99"}}`), "withdraw 9.99 USD")
		control(t, s, "POST /usage/last-month", "")
		control(t, s, "POST /usage", `[{"day":"1999-11-01","agentId":"a","modelId":"m","cost":0.1}]`)
		restCall(t, s, "m", "POST ai/manager/notification/approve", `{"notificationId":"`+s.Snapshot().Notifications[0].ID+`"}`)
		state := s.Snapshot()
		assert.Len(t, state.Notifications, 251)
		assert.Len(t, state.Usage, 63)
		assert.Equal(t, "failed dealer", string(state.Notifications[0].State)+" "+state.Notifications[0].ReviewedBy)

		cut, spared := listen(t, s, mockserver.WebSocket, client), listen(t, s, mockserver.TCP, "t")
		control(t, s, "POST /cut", `{"tokens":["client-token"]}`)
		assert.Equal(t, []string{closed, ""}, []string{cut.summary(), spared.summary()})
		control(t, s, "POST /stop", "")
		assert.Equal(t, closed, spared.summary())
		_, err := fetch(t.Context(), s, "GET", s.RESTURL+"/ai/ping", "")
		require.Error(t, err)
		control(t, s, "POST /restart", "")

		s.AddScript(mockserver.Script{HoldAfter: new(0), Count: mockserver.Always})
		p := dialTCP(t, s, client)
		p.call("AIChatSendMessage", question(p.create(), "?"))
		assert.Equal(t, "queued started", p.summary())
		control(t, s, "POST /reset", "")
		assert.Empty(t, p.summary())
		assert.Equal(t, fresh, s.Snapshot())
		assert.Empty(t, s.Requests())
		assert.Equal(t, []int{401, 200}, []int{status("t"), status(client2)})
		p.call("AIChatSendMessage", question(p.create(), "?"))
		assert.Contains(t, p.summary(), "completed", "the connection outlives the reset")
	})
}

func TestControlRefusesByName(t *testing.T) {
	s := mockserver.Start(t, mockserver.Options{})
	for _, c := range [][3]string{
		{"POST /scripts", `{"holdAftr":1}`, `field "holdAftr"`},
		{"POST /scripts", `{"deltas":"a"}`, `field "deltas"`},
		{"POST /faults", `{"action":"drop","detla":1}`, `field "detla"`},
		{"POST /faults", ``, `"action" is ""`},
		{"POST /accounts", `{"tokn":"t"}`, `field "tokn"`},
		{"POST /events", `{"event":"rain"}`, `"event" is "rain"`},
		{"POST /usage", `[{"day":"May"}]`, `"day" is "May"`},
		{"POST /queue", `{"count":100001}`, `"count" must be from 1 to 100000`},
		{"GET /scripts/9/held", ``, `no script or fault "9"`},
	} {
		got := tryControl(t, s, c[0], c[1])
		assert.Contains(t, []int{400, 404}, got.status)
		assert.Contains(t, at[string](got.body, "message"), c[2])
	}
}

func TestControlIsGuarded(t *testing.T) {
	s := mockserver.Start(t, mockserver.Options{})
	s.FillQueue(1)
	for _, header := range [][]string{{"Origin", "https://page.example"}, {"Origin", "null"}, {"Sec-Fetch-Site", "same-site"}, {"Host", "page.example"}} {
		assert.Equal(t, 403, tryControl(t, s, "POST /reset", "", header...).status, header)
	}
	assert.Len(t, s.Snapshot().Notifications, 1)
	assert.Equal(t, 200, tryControl(t, s, "GET /stats", "", "Host", "localhost:1", "Origin", "http://localhost:1").status)

	s = mockserver.Start(t, mockserver.Options{ControlToken: "secret"})
	assert.Equal(t, 401, tryControl(t, s, "GET /state", "").status)
	assert.Equal(t, 401, tryControl(t, s, "GET /state", "", "Authorization", "Bearer "+manager).status)
	assert.Equal(t, 200, tryControl(t, s, "GET /state", "", "Authorization", "Bearer secret", "Host", "mock").status)

	for _, addr := range []string{"0.0.0.0:0", ":0", "[::]:0"} {
		_, err := mockserver.New(mockserver.Options{HTTPAddr: addr})
		assert.ErrorIs(t, err, mockserver.ErrControlToken, addr)
	}
}

func TestATypoCannotPassForNothingHavingHappened(t *testing.T) {
	bubble(t, mockserver.Options{}, func(t *testing.T, s *mockserver.Server) {
		for _, c := range []struct{ line, body, cause string }{
			{"GET /tally/AIChatSendMesage", "", "AIChatSendMesage"},
			{"GET /requests?command=AIPong", "", "AIPong"},
			{"POST /revoke", `{"token":"client-tokn"}`, "not one that the server takes"},
			{"POST /events", `{"event":"withdrawal.created","variables":{"amout":"1"}}`, "amout"},
			{"POST /events", `{"event":"withdrawal.created","variables":{"amoun":"1"}}`, "amoun"},     // part of a variable's name
			{"POST /events", `{"event":"withdrawal.created","variables":{"account":"1"}}`, "account"}, // a word of a template's text
		} {
			got := tryControl(t, s, c.line, c.body)
			assert.Equal(t, 400, got.status, c.line)
			assert.Contains(t, got.body, c.cause)
		}
		assert.Panics(t, func() { s.Tally("AIPong") })
		assert.Panics(t, func() { s.Requests("AIPong") })
	})
}

func TestBrowsersMayCallRESTButNotControl(t *testing.T) {
	bubble(t, mockserver.Options{AllowedOrigins: []string{"https://App.example:443/"}}, func(t *testing.T, s *mockserver.Server) {
		for origin, allowed := range map[string]bool{
			"http://localhost:5173": true, "http://127.0.0.1:3000": true, "http://[::1]:3000": true, "https://app.example": true,
			"https://other.example": false, "http://localhost.example": false, "null": false,
		} {
			want := map[bool]string{true: origin}[allowed]
			asking := []string{"Origin", origin, "Access-Control-Request-Method", "PUT", "Access-Control-Request-Headers", "authorization"}
			preflight := ok(fetch(t.Context(), s, "OPTIONS", s.RESTURL+"/ai/chat/conversation", "", asking...))
			assert.Equal(t, want, preflight.header.Get("Access-Control-Allow-Origin"))
			assert.Equal(t, allowed, preflight.status == 204 && preflight.header.Get("Access-Control-Allow-Headers") == "authorization")
			refusal := ok(fetch(t.Context(), s, "GET", s.RESTURL+"/ai/ping", "", "Origin", origin))
			assert.Equal(t, want, refusal.header.Get("Access-Control-Allow-Origin"), "an error can be read too")

			denied := tryControl(t, s, "OPTIONS /reset", "", asking...)
			assert.Equal(t, 403, denied.status)
			assert.Empty(t, denied.header.Get("Access-Control-Allow-Origin"))
		}
	})
}

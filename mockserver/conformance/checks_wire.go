package conformance

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat"
)

// stopRun calls [differ], and makes all later checks that need the server skip.
func (s *session) stopRun(format string, args ...any) {
	s.halted = "the server cannot be talked to"
	differ(format, args...)
}

var tcpChecks = []check{
	{
		name: "tcp/framing", grade: Platform,
		rule:    `With no handshake, a request that ends in \r\n brings a frame that ends in \r\n.`,
		meaning: "Every call times out.", fix: "Check the port, and tls:// against tcp://. " + fixTransport,
		run: func(s *session) {
			if s.firstPing.err != nil && (s.client.connection == nil || s.client.connection.snapshot().frames == 0) {
				s.stopRun("no whole frame: %s", describeFailure(s.firstPing.err))
			}
		},
	},
	{
		name: "tcp/envelope", grade: Documented, after: "tcp/framing",
		rule:    `{command, extID, data} is answered by {extID, status, data}, with our extID of 12 characters.`,
		meaning: "Every call times out or fails.", fix: fixTransport,
		run: func(s *session) {
			switch {
			case s.firstPing.err != nil:
				s.stopRun("no frame with our extID; the nearest was %v", s.client.connection.snapshot().unmatched)
			case s.firstPing.status == 0 || s.firstPing.data == nil:
				s.stopRun(`a reply without a numeric "status", or without "data"`)
			}
		},
	},
	{
		name: "tcp/token", grade: Platform,
		rule:    `The token is taken from "__token", beside "command".`,
		meaning: "Every call fails with ErrUnauthorized.", fix: "Check that the token is current. If it is: " + fixTransport,
		run: (*session).checkTokens,
	},
	{
		name: "tcp/bare-newline", grade: Platform,
		rule:    `A blank frame is passed over, and a bare \n does not end a frame.`,
		meaning: "JSON with line breaks may be cut short, if it is given to Client.Raw.", fix: "Give Client.Raw compact JSON.",
		run: func(s *session) {
			r := newRequest(s.client, "AIPing", value("{\n}"))
			r.frame = append([]byte("\r\n"), r.frame...)
			s.checkRoundTrip(r)
		},
	},
	{
		name: "tcp/pipelining", grade: Platform,
		rule:    "Requests that are sent together are each answered under their own extID, in any order.",
		meaning: "Calls that overlap on one connection time out.", fix: "Middleware that lets one call through at a time, or REST.",
		run: func(s *session) {
			ping := func() request { return newRequest(s.client, "AIPing", none) }
			s.checkRoundTrip(ping(), ping(), ping())
		},
	},
}

// checkRoundTrip uses a new connection, because the server may close it.
func (s *session) checkRoundTrip(requests ...request) {
	s.needServer()
	c, err := s.dialTCP(s.ctx)
	if err != nil {
		skip("no second connection: %s", describeFailure(err))
	}
	defer c.close()
	replies, err := c.roundTrip(s.ctx, s.Timeout, requests...)
	if err != nil {
		differ("a reply did not come: %s", describeFailure(err))
	}
	for _, r := range replies {
		expect(string(r.get("status")) != "400", "a request was refused with 400")
	}
}

// sendHarmless sends a ping. If the ping's route is missing, it reads a conversation
// that does not exist, by the one documented route.
func (s *session) sendHarmless(who *identity) (r reply) {
	if catchVerdict(func() { r = s.try(who, "AIPing", none) }) != nil {
		r = s.try(who, "AIChatGetConversation", jsonf(`{"conversationId":?,"limit":1}`, s.absentID("cnv_")))
	}
	return r
}

func tokenRefused(r reply) bool {
	return r.status == http.StatusUnauthorized || r.status == http.StatusForbidden && r.command == "AIPing"
}

// tryOtherScheme sends the client's token as a Bearer token, or with no scheme if one was configured.
func (s *session) tryOtherScheme() (scheme string, r reply, works bool) {
	if s.http == nil {
		return "", r, false
	}
	if s.AuthScheme == "" {
		scheme = "Bearer"
	}
	r = s.sendHarmless(s.newIdentity("client", scheme, s.client.token, s.Login))
	return scheme, r, r.err == nil && !tokenRefused(r)
}

func (s *session) checkTokens() {
	r := s.sendHarmless(s.client)
	if r.code() == "INVALID_LOGIN" {
		s.stopRun("for the client, %v: a customer's token needs one of its accounts in --login", r)
	}
	if tokenRefused(r) {
		hint := ""
		if scheme, _, works := s.tryOtherScheme(); works && scheme == "" {
			hint = ", but the token is taken with no scheme"
		} else if works {
			hint = ", but the token is taken with the scheme " + scheme
		}
		s.stopRun("for the client, %v%s", r, hint)
	}
	if s.managerSession != nil {
		r := s.sendHarmless(s.managerSession)
		s.managerSession.refused = tokenRefused(r)
		expect(!s.managerSession.refused, "for the manager, %v", r)
	}
}

var restChecks = []check{
	{
		name: "rest/authorization", grade: Platform,
		rule:    "The token is taken from the Authorization header, with no scheme unless one was configured.",
		meaning: "Every call fails with ErrUnauthorized.", fix: "Check that the token is current, or set rest.Options.AuthScheme (--auth-scheme).",
		run: (*session).checkTokens,
	},
	{
		name: "rest/no-envelope", grade: Platform,
		rule:    "The HTTP status is the status, and the body is the data.",
		meaning: "Every call fails with ErrUnexpectedReply.",
		fix:     "A profile (conform --learn) unwraps the data. If the status is in the body too, that takes middleware.",
		run: func(s *session) {
			if r := s.sendHarmless(s.client); r.data.get("data").is(jx.Object) {
				s.stopRun("%v", r)
			}
		},
	},
	{
		name: "rest/acknowledgement", grade: Platform,
		rule:    `A command with nothing to return answers {"data":"OK"}.`,
		meaning: `Nothing, unless the reply has an "error" or is not JSON: a deletion then fails with ErrUnexpectedReply.`, fix: fixReply,
		run: func(s *session) {
			reply := s.remove(s.newRecord(conversations))
			expect(reply.str("data") == "OK", "%v", reply)
		},
	},
}

func authorization(token string) value { return jsonf(`{"authorization":?}`, token) }

func accountSwitch(login int64) value {
	if login == 0 {
		return value(`{"event":"account.switch"}`)
	}
	return jsonf(`{"event":"account.switch","active_login":?}`, login)
}

const meaningNoFeed = "Answers do not type out. They still come whole, by polling."

var socketChecks = []check{
	{
		name: "ws/upgrade", grade: Platform,
		rule:    "The WebSocket opens, with no token in its URL or headers.",
		meaning: meaningNoFeed, fix: "Check rest.Options.EventsURL (--events-url), or leave it out.",
		run: func(s *session) {
			if v := catchVerdict(func() { s.client.socket() }); v != nil {
				differ("%s", v.text)
			}
		},
	},
	{
		name: "ws/authorization", grade: Platform, after: "ws/upgrade",
		rule:    `{"authorization":token} is answered with "success":true, or not at all.`,
		meaning: meaningNoFeed, fix: "Use a token that the platform's client socket takes, or TCP.",
		run: func(s *session) {
			answer := s.client.socket().snapshot().authorization
			expect(answer != nil || !s.client.socket().ended(), "the socket closed without a word")
			noteDialect(&s.dialect.WebSocket, answer != nil, "acknowledged", "silent")
			expect(answer == nil || answer.get("success").isOn(), "no success, and as the error %s", answer.get("error").name())
		},
	},
	{
		name: "ws/account-switch", grade: Platform, after: "ws/authorization",
		rule:    "account.switch is not refused.",
		meaning: meaningNoFeed, fix: "Set rest.Options.Login (--login) to an account of the token's.",
		run: func(s *session) {
			answer := s.client.socket().snapshot().switched
			expect(!answer.get("success").isOff(), "a refusal, with the error %s", answer.get("error").name())
		},
	},
	{
		name: "ws/pong", grade: Platform, after: "ws/authorization",
		rule:    `The text "ping" is answered by "pong".`,
		meaning: "The first question waits a second, and a quiet socket is taken for dead and dialled again.",
		fix:     "Lower rest.Options.FeedWait, and raise Keepalive.PingAfter.",
		run: func(s *session) {
			expect(s.client.socket().snapshot().pongs > 0, "no pong within %v", eventWait)
		},
	},
	{
		name: "ws/bad-token", grade: Platform, after: "ws/authorization",
		rule:    `A server that acknowledges tokens answers a bad one with "success":false and an "error".`,
		meaning: "OnState cannot say that a token was refused. Answers come by polling.", fix: fixPolling,
		run: func(s *session) {
			skipUnless(s.client.socket().snapshot().authorization != nil, "the WebSocket acknowledges no token")
			c := s.openSocket(authorization(s.absentID("invalid-")))
			defer c.close()
			answer := c.snapshot().authorization
			expect(!answer.get("success").isOn(), "success for a token that we made up")
			expect(answer.get("success").isOff() && answer.str("error") != "", "%v", answer)
		},
	},
}

const fixRoutes = "Check the base URL, which must not redirect, or give each command its route in a profile or in rest.Options.Routes (--routes)."

// closingChecks examine everything that the other checks have sent and received.
var closingChecks = []check{
	{
		name: "tcp/json-frames", grade: Platform, after: "tcp/framing",
		rule:    "Every frame that is not blank is one JSON value.",
		meaning: "Such frames are skipped, and counted in Conn.Stats. A call whose reply is one times out.", fix: fixTransport,
		run: func(s *session) {
			for _, c := range s.connections {
				expect(c.snapshot().malformed == 0, "a frame that is not JSON")
			}
		},
	},
	{
		name: "rest/documented-route", grade: Documented,
		rule:    "GET ai/chat/conversation is there, or the route that overrides it.",
		meaning: "History cannot be read, and the base URL is likely wrong.", fix: fixRoutes,
		run: func(s *session) { s.checkRoutes(true) },
	},
	{
		name: "rest/routes", grade: Assumed,
		rule:    "Each other command that was sent is at its route.",
		meaning: "These calls fail with ErrUnexpectedReply.", fix: fixRoutes,
		run: func(s *session) { s.checkRoutes(false) },
	},
	{
		name: "errors/body", grade: Documented,
		rule:    `A refusal's data has its code in "error", and any "message" is a string.`,
		meaning: "aichat.Error has no Code, so ErrConversationBusy and ErrInvalidState never match.", fix: fixReply,
		run: func(s *session) {
			// A 5xx or a 429 may be a proxy's.
			ours := filter(s.refusals, func(r reply) bool { return r.status < http.StatusTooManyRequests })
			for _, r := range nonEmpty(ours, "no request was refused") {
				message := r.data.get("message")
				expect(r.code() != "", "%v", r)
				expect(message.missing() || message.is(jx.String), `%v, and "message" is %v`, r, message)
			}
		},
	},
	statusOfCode("errors/rate-limit", "RET_TOO_FREQUENT", http.StatusTooManyRequests, "ErrRateLimited does not match, and the call is not tried again."),
	statusOfCode("errors/timeout", "SYNC_TIMEOUT", http.StatusGatewayTimeout, "ErrOutcomeUnknown may not match, though the work may have been done."),
}

const unprovoked = "it did not happen, and the suite does not provoke it"

// statusOfCode checks an error only if it happens, because provoking it would strain
// the server.
func statusOfCode(name, code string, status int, meaning string) check {
	return check{
		name: name, grade: Platform, meaning: meaning, fix: fixStatus,
		rule: fmt.Sprintf("%s comes with the status %d.", code, status),
		run: func(s *session) {
			seen := filter(s.refusals, func(r reply) bool { return r.code() == code })
			for _, r := range nonEmpty(seen, unprovoked) {
				r.refusedWith(status)
			}
		},
	}
}

func (s *session) checkRoutes(documented bool) {
	var missing []string
	sent := filter(aichat.Commands(), func(c aichat.Command) bool {
		_, sent := s.routes[c.Name]
		return sent && c.RouteDocumented == documented
	})
	for _, c := range nonEmpty(sent, "no such command was sent") {
		if status := s.routes[c.Name]; status != 0 {
			missing = append(missing, fmt.Sprintf("%d for %s at %v", status, c.Name, s.route(c)))
		}
	}
	expect(len(missing) == 0, "%s", strings.Join(missing, "; "))
}

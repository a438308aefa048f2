package conformance_test

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/mockserver/conformance"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// underRace makes the largest tests try fewer cases, because the race detector is
// ten times slower and needs each path only once.
var underRace = func() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}()

// wantDialect is what a transport can show of a mock's dialect.
func wantDialect(d mockserver.Dialect, transport string) conformance.Dialect {
	pick := func(on bool, yes, no string) string { return map[bool]string{true: yes, false: no}[on] }
	want := conformance.Dialect{
		UnfinishedContent: pick(d.PartialContent, "text so far", "empty"),
		Rows:              pick(d.ArrayRows, "arrays", "objects"),
		Flags:             pick(d.NumericFlags, "1/0", "true/false"),
	}
	if transport != "rest" {
		want.Sequence, want.FirstSequence = pick(d.DeltaSequence, "deltas only", "every event"), pick(d.ZeroSequence, "0", "1")
	}
	if transport == "rest+ws" {
		want.WebSocket, want.AccountSwitch = pick(d.SilentWebSocket, "silent", "acknowledged"), pick(d.SilentWebSocket, "not needed", "needed")
	}
	return want
}

func TestTheMockPassesInEveryDialect(t *testing.T) {
	dialects := mockserver.Dialects()
	if underRace {
		dialects = []mockserver.Dialect{dialects[0], dialects[len(dialects)-1]}
	}
	for i, transport := range transports {
		for j, d := range dialects {
			// Every transport gets the first dialect and the last. The others take turns.
			if j != 0 && j != len(dialects)-1 && j%len(transports) != i {
				continue
			}
			t.Run(transport+"/"+d.String(), func(t *testing.T) {
				t.Parallel()
				report := check(t, over(transport), func(r *fixture) { r.options.Dialect, r.config.ReloadKnowledge = d, true })
				assert.True(t, report.OK(), "%v %v", report.With(conformance.Differs), report.Leftovers)
				assert.Equal(t, transport, report.Transport)
				assert.Equal(t, wantDialect(d, transport), report.Dialect)
				for _, r := range report.With(conformance.Skipped) {
					assert.Regexp(t, `^needs a (TCP|REST) URL|does not provoke it$|acknowledges no token$`, r.Reason, r.Name)
				}
			})
		}
	}
}

func TestWhatIsNotProvokedHoldsWhenItHappens(t *testing.T) {
	report := check(t,
		script(mockserver.Script{Match: "leverage", ErrorCode: "AI_MODEL_DOWN"}),
		fault(mockserver.Fault{Action: mockserver.Fail, Command: "AIHealth", Status: 429, Count: 2}),
		fault(mockserver.Fault{Action: mockserver.Fail, Command: "MngGetAIKnowledgeStatus", Token: mockserver.ManagerToken, Status: 504}))
	for _, name := range []string{"run/failed", "events/failed", "errors/rate-limit", "errors/timeout", "command/AIHealth"} {
		assert.Equal(t, conformance.Holds, result(t, report, name).Outcome, name)
	}
}

func TestAll41CommandsAreSent(t *testing.T) {
	for _, transport := range transports {
		synctest.Test(t, func(t *testing.T) {
			r := start(t, over(transport))
			r.run(t)
			require.Len(t, aichat.Commands(), 41)
			for _, c := range aichat.Commands() {
				assert.NotZero(t, r.server.Tally(c.Name).Arrived, "%s over %s", c.Name, transport)
			}
			assert.LessOrEqual(t, r.server.Stats().Runs, 14)
		})
	}
}

func TestThePlatformsOtherTrafficIsPassedOver(t *testing.T) {
	others := `["t","EURUSD",1.0851,1.0853,1789080000]` + "\r\n\r\n" + `{"event":"trade:event","type":1,"data":{}}` + "\r\n" +
		`{"event":"module:event","type":"crm.lead","data":null}` + "\r\n"
	report := check(t, received(replace(`{"extID"`, others+`{"extID"`)))
	assert.True(t, report.OK(), report.With(conformance.Differs))
}

func TestAnAccountWithTruncatedBlocksPasses(t *testing.T) {
	report := check(t, func(r *fixture) { r.config.Token = aichat.StaticToken(mockserver.Client2Token) })
	assert.True(t, report.OK(), report.With(conformance.Differs))
}

// Over real sockets, and with a model that answers at once.
func TestAsSubtests(t *testing.T) {
	server := mockserver.Start(t, mockserver.Options{})
	conformance.Test(t, conformance.Config{
		URL: server.RESTURL, EventsURL: server.WSURL, Write: true,
		Token: aichat.StaticToken(mockserver.ClientToken), ManagerToken: aichat.StaticToken(mockserver.ManagerToken),
	})
}

// A recorder stands for a testing.T, and notes what each subtest did.
type recorder struct {
	ctx  context.Context
	name string
	log  map[string]string
}

func (*recorder) Helper()                    {}
func (r *recorder) Context() context.Context { return r.ctx }
func (r *recorder) Errorf(format string, args ...any) {
	r.log[r.name] = "FAIL " + fmt.Sprintf(format, args...)
}
func (r *recorder) Skipf(format string, args ...any) {
	r.log[r.name] = "SKIP " + fmt.Sprintf(format, args...)
}

func (r *recorder) Run(name string, f func(*recorder)) bool {
	r.log[name] = "PASS"
	f(&recorder{r.ctx, name, r.log})
	return true
}

func TestEachCheckIsASubtest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := &recorder{ctx: t.Context(), log: map[string]string{}}
		report := conformance.Test(fake, start(t, violations()["run/busy"].option).config)
		assert.Len(t, fake.log, len(report.Results))
		assert.Equal(t, "PASS", fake.log["run/content"])
		assert.Equal(t, "SKIP needs a REST URL", fake.log["rest/routes"])
		assert.Regexp(t, `(?s)^FAIL run/busy \[M\] differs.*409 AI_BUSY`, fake.log["run/busy"])

		assert.Nil(t, conformance.Test(fake, conformance.Config{}))
		assert.Contains(t, fake.log[""], "FAIL conformance: the URL")
	})
}

func TestTheTextReport(t *testing.T) {
	var progress []string
	report := check(t, violations()["run/busy"].option, func(r *fixture) {
		r.config.Progress = func(name string, n, total int) { progress = append(progress, fmt.Sprint(n, total, " ", name)) }
	})
	total := len(report.Results)
	require.Len(t, progress, total)
	assert.Equal(t, fmt.Sprint(1, total, " tcp/framing"), progress[0])

	var text strings.Builder
	require.NoError(t, report.WriteText(&text))
	assert.Equal(t, `Checked over tcp, reading and writing, with a client's and a manager's token.

Dialect
  sequence counts     every event
  first sequence      1
  unfinished content  empty
  rows                objects
  flags               true/false
  WebSocket           not seen
  account.switch      not seen

Skipped
  5 checks: needs a REST URL
  6 checks: needs a REST URL and an events URL
  4 checks: it did not happen, and the suite does not provoke it
  command/MngReloadAIKnowledge: a client is refused, as expected; a real reload needs --reload-knowledge

run/busy [M] differs
  expected  A second question in a conversation whose run goes on gets 409 AI_CONVERSATION_BUSY.
  got       AIChatSendMessage answered 409 AI_BUSY
  meaning   ErrConversationBusy does not match.
  mend      For another code: a profile (conform --learn). For another status: middleware, or match on aichat.Error's Status.

`+fmt.Sprint(total-17)+` hold, 1 differ, 16 skipped.
[M] is documented for the module, [P] is the platform's practice, [A] is assumed.
`, text.String())
}

func TestAWrongConfigurationIsAnError(t *testing.T) {
	for cause, change := range map[string]func(*conformance.Config){
		"must start with tls://":  func(c *conformance.Config) { c.URL = "localhost:1" },
		"user name":               func(c *conformance.Config) { c.URL = strings.Replace(c.URL, "://", "://me:secret@", 1) },
		"query":                   func(c *conformance.Config) { c.URL += "?token=secret" },
		"the events URL":          func(c *conformance.Config) { c.EventsURL = c.URL },
		"client's token":          func(c *conformance.Config) { c.Token = nil },
		"two tokens are the same": func(c *conformance.Config) { c.Token = c.ManagerToken },
		"route of AIPing":         func(c *conformance.Config) { c.Routes = map[string]aichat.Route{"AIPing": {}} },
		"sent unencrypted":        func(c *conformance.Config) { c.TLS = new(tls.Config) },
		"negative":                func(c *conformance.Config) { c.Timeout = -1 },
		"leave to write":          func(c *conformance.Config) { c.Write, c.ReloadKnowledge = false, true },
	} {
		synctest.Test(t, func(t *testing.T) {
			r := start(t, over("rest"))
			change(&r.config)
			report, err := conformance.Run(t.Context(), r.config)
			require.ErrorContains(t, err, cause)
			assert.NotContains(t, err.Error(), "secret")
			assert.Nil(t, report)
			assert.Empty(t, r.server.Requests())
		})
	}
}

func TestAServerThatIsDownIsAnError(t *testing.T) {
	for _, transport := range transports {
		synctest.Test(t, func(t *testing.T) {
			report, err := conformance.Run(t.Context(), start(t, over(transport), seed((*mockserver.Server).Stop)).config)
			require.ErrorContains(t, err, "no connection to")
			assert.Nil(t, report)
		})
	}
}

func TestAServerThatStopsAnsweringEndsTheRun(t *testing.T) {
	for name, f := range map[string]mockserver.Fault{
		"silent":  {Action: mockserver.Silence, Skip: 30, Count: mockserver.Always},
		"limited": {Action: mockserver.Fail, Status: 429, Skip: 30, Count: mockserver.Always},
	} {
		for _, transport := range transports {
			t.Run(name+"/"+transport, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					began := time.Now()
					report, err := conformance.Run(t.Context(), start(t, over(transport), fault(f)).config)
					require.ErrorContains(t, err, "stopped answering")
					assert.True(t, report.Unfinished)
					assert.False(t, report.OK())
					assert.Less(t, time.Since(began), 3*time.Minute)
					require.NotEmpty(t, report.Leftovers)
					assert.Regexp(t, `^the (client|manager)'s conversation "aichat-conform-\w+-\d+"$`, report.Leftovers[0])
				})
			})
		}
	}
}

func TestAListOfEitherShapeIsMixed(t *testing.T) {
	report := check(t, readOnly, onReply("MngGetAIModels", func(_ mockserver.Request, reply *aichat.Reply) {
		if reply.Status == 200 {
			reply.Data = []byte(`{"structure":["modelId","provider","contextTokens","inputPrice","outputPrice","currency"],"rows":[["m","p",1,"0.1",2,"USD"]],"count":1}`)
		}
	}))
	assert.True(t, report.OK(), report.With(conformance.Differs))
	assert.Equal(t, "mixed", report.Dialect.Rows)
}

func TestEventsAreFoundWithTheirIDsUnderOtherNames(t *testing.T) {
	report := check(t, events("", in("data", rename("runId", "run_id"))))
	assert.Equal(t, []string{"events/delta-fields", "events/run-fields"}, names(report.With(conformance.Differs)))
	assert.Contains(t, result(t, report, "events/delta-fields").Got, "run_id")
}

func TestARefusedManagerCostsOnlyTheManagersChecks(t *testing.T) {
	report := check(t, seed(func(s *mockserver.Server) { s.RevokeToken(mockserver.ManagerToken) }))
	assert.Equal(t, []string{"tcp/token"}, names(report.With(conformance.Differs)))
	assert.Equal(t, "the manager's token was refused", result(t, report, "filter/where").Reason)
	assert.Equal(t, conformance.Holds, result(t, report, "events/deltas").Outcome)
}

func TestARefusedTokenProvesNoRoute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		refusing := fault(mockserver.Fault{Action: mockserver.Fail, Status: 401, Count: mockserver.Always})
		report, _ := conformance.Run(t.Context(), start(t, over("rest"), refusing).config)
		i := slices.IndexFunc(report.Results, func(c conformance.Result) bool { return c.Name == "rest/routes" })
		assert.Equal(t, conformance.Skipped, report.Results[i].Outcome)
	})
}

func TestTheWrongKindOfSessionMayGet401(t *testing.T) {
	report := check(t, onReply("", func(req mockserver.Request, reply *aichat.Reply) {
		if reply.Status == 403 && strings.HasPrefix(req.Command, "Mng") {
			reply.Status = 401
		}
	}))
	assert.True(t, report.OK(), report.With(conformance.Differs))
	assert.Equal(t, conformance.Holds, result(t, report, "scope/manager-commands").Outcome)
}

func TestACustomersTokenIsSentWithItsLogin(t *testing.T) {
	customer := func(r *fixture) {
		r.config.Token = aichat.StaticToken("customer")
		r.seeds = append(r.seeds, func(s *mockserver.Server) {
			require.NoError(t, s.AddCustomer("customer", mockserver.ClientLogin, mockserver.Client2Login))
		})
	}
	for _, transport := range transports {
		report := check(t, over(transport), customer, func(r *fixture) { r.config.Login = mockserver.ClientLogin })
		assert.True(t, report.OK(), report.With(conformance.Differs))
		assert.Equal(t, conformance.Holds, result(t, report, "run/content").Outcome)

		assert.Contains(t, check(t, over(transport), customer).With(conformance.Differs)[0].Got, "--login")
	}
}

func TestAWriteMayAnswerWithATableOfOneRow(t *testing.T) {
	report := check(t, replies("MngAddAIPromptTemplate", func(o object) {
		row := []any{o["templateId"], o["name"], o["body"], o["version"]}
		clear(o)
		o["structure"], o["rows"] = []string{"templateId", "name", "body", "version"}, []any{row}
	}))
	assert.True(t, report.OK(), report.With(conformance.Differs))
}

func TestNumericIDsAreOrderedAsNumbers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ids []string
		r := start(t, readOnly, replies(listAgents, in("rows", func(o object) { o["agentId"] = 9 + slices.Index(ids, o["agentId"].(string)) })))
		for _, agent := range r.server.Snapshot().Agents {
			ids = append(ids, agent.ID)
		}
		slices.Sort(ids)
		assert.Equal(t, conformance.Holds, result(t, r.run(t), "filter/orderBy").Outcome)
	})
}

// indented makes a server write its replies with white space between the tokens.
var indented = onReply("", func(_ mockserver.Request, reply *aichat.Reply) {
	reply.Data, _ = json.MarshalIndent(reply.Data, "", " ")
})

func TestWhiteSpaceInRepliesIsNoDifference(t *testing.T) {
	report := check(t, over("rest"), indented)
	assert.True(t, report.OK(), report.With(conformance.Differs))
}

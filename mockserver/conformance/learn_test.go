package conformance_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/schema"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/mockserver/conformance"
	"github.com/aichat/aichat/profile"
)

// The servers here rewrite the mock's JSON by hand, and share no code with profiles.

func wrapIn(key string) func(object) {
	return func(o object) {
		inner := object{}
		for name, member := range o {
			inner[name] = member
			delete(o, name)
		}
		o[key] = inner
	}
}

func all(changes ...func(object)) func(object) {
	return func(o object) {
		for _, change := range changes {
			change(o)
		}
	}
}

var otherStates = all(when("state", "running", set("state", "processing")), when("state", "completed", set("state", "done")))

// wrappingServer answers {"conversation":{…}} and {"run":{…},"result":{"content","blocks"}}.
var wrappingServer = combine(
	replies("AIChatCreateConversation", wrapIn("conversation")),
	replies("AIChatUpdateConversation", wrapIn("conversation")),
	replies(getRun, func(o object) {
		result := object{"content": o["content"], "blocks": o["blocks"]}
		all(drop("content"), drop("blocks"), otherStates, wrapIn("run"), set("result", result))(o)
	}),
	replies("AIChatCancelRun", all(otherStates, wrapIn("run"))),
	replies(getHistory, in("activeRun", otherStates)),
)

var (
	camelName = regexp.MustCompile(`(\{|,|\[)"[a-z]+(?:[A-Z][a-z]+)+"`)
	snakeName = regexp.MustCompile(`"[a-z]+(_[a-z]+)+":|(\[|\],)\["[a-z]+(_[a-z]+)+"`) // a key, or the field of a filter's term
)

// snakeCaseServer has its manager's commands in snake_case both ways. It does not know the camelCase names.
func snakeCaseServer(r *fixture) {
	camelCase := regexp.MustCompile(`_[a-z]`)
	onRequest(func(req *mockserver.Request) {
		if strings.HasPrefix(req.Command, "Mng") {
			req.Data = camelName.ReplaceAllFunc(req.Data, bytes.ToLower)
			req.Data = snakeName.ReplaceAllFunc(req.Data, func(name []byte) []byte {
				return camelCase.ReplaceAllFunc(name, func(s []byte) []byte { return bytes.ToUpper(s[1:]) })
			})
		}
	})(r)
	var convert func(v any)
	convert = func(v any) {
		elements, _ := v.([]any)
		for _, element := range elements {
			convert(element)
		}
		o, _ := v.(object)
		for key, member := range o {
			if key != "blocks" {
				convert(member)
				delete(o, key)
				o[snakeCase(key)] = member
			}
		}
	}
	onReply("", func(req mockserver.Request, reply *aichat.Reply) {
		if strings.HasPrefix(req.Command, "Mng") {
			reply.Data = edit(reply.Data, func(o object) { convert(o) })
		}
	})(r)
}

// platformServer spells the chat's records as the platform does its own, and adds fields that could mislead.
var platformServer = func() option {
	conversation := all(rename("conversationId", "id"), rename("createdAt", "created_time"), rename("updatedAt", "updated_time"), set("pinned", false))
	run := func(o object) {
		all(rename("runId", "id"), rename("state", "status"), rename("content", "answer"), rename("createdAt", "created_time"))(o)
		o["preview"], o["state"] = o["answer"], "ok"
	}
	message := all(rename("messageId", "id"), rename("content", "text"), when("role", "assistant", set("role", "bot")), rename("role", "author"), set("kind", "chat"))
	return combine(
		replies("AIChatCreateConversation", conversation), replies("AIChatUpdateConversation", conversation),
		replies("AIChatGetConversations", func(o object) {
			all(in("rows", conversation), rename("rows", "items"), rename("count", "total"))(o)
			o["count"], o["warnings"] = len(objects(o["items"])), []object{{"level": "low"}}
		}),
		replies(getHistory, all(in("conversation", conversation), in("messages", message), in("activeRun", run), rename("messages", "items"), rename("hasMore", "older"))),
		replies(getRun, run),
		events("tool", in("data", rename("tool", "name"))),
	)
}()

// envelopeServer puts every result under "data", and has other error codes.
var envelopeServer = onReply("", func(req mockserver.Request, reply *aichat.Reply) {
	if reply.Status == 200 && !strings.Contains(req.Command, "Delete") && !strings.HasSuffix(req.Command, "Notification") {
		reply.Data = edit(reply.Data, wrapIn("data"))
	}
	reply.Data = []byte(strings.NewReplacer(`"AI_INVALID_STATE"`, `"WRONG_STATE"`, `"NOT_FOUND"`, `"RET_NOT_FOUND"`).Replace(string(reply.Data)))
})

func (r *fixture) learn(t *testing.T) *conformance.Learned {
	t.Helper()
	learned, err := conformance.Learn(t.Context(), r.config)
	require.NoError(t, err)
	require.Empty(t, learned.Leftovers)
	return learned
}

func storedForm(t *testing.T, p *profile.Profile) string {
	t.Helper()
	data, err := json.Marshal(p)
	require.NoError(t, err)
	return string(data)
}

// typed keeps the fields of an outcome that the command's result has, as a typed call does.
func typed(o outcome) outcome {
	var keep func(v any, t *schema.Type)
	keep = func(v any, t *schema.Type) {
		if elements, ok := v.([]any); ok && t.Kind == schema.List {
			for _, element := range elements {
				keep(element, t.Elem)
			}
		}
		members, _ := v.(object)
		for key, member := range members {
			if field := t.Field(key); field != nil {
				keep(member, field.Type)
			} else {
				delete(members, key)
			}
		}
	}
	c, _ := aichat.LookupCommand(o.command)
	keep(o.data, schema.Of(c.Result))
	return o
}

func TestAfterLearningAServerGivesWhatThePlainMockDoes(t *testing.T) {
	for name, c := range map[string]struct {
		server     option
		transports []string
	}{
		"wrappers":   {wrappingServer, transports},
		"snake_case": {snakeCaseServer, []string{"tcp"}}, // the mock types a query before its hooks see it
		"platform":   {platformServer, []string{"tcp", "rest"}},
		"envelope":   {envelopeServer, []string{"rest+ws"}},
	} {
		if underRace {
			c.transports = c.transports[:1]
		}
		for _, transport := range c.transports {
			t.Run(name+"/"+transport, func(t *testing.T) {
				t.Parallel()
				synctest.Test(t, func(t *testing.T) {
					common := combine(over(transport), stoppedClock, func(r *fixture) { r.config.ReloadKnowledge = true })
					learned := start(t, common, c.server).learn(t)

					plain, other := start(t, common), start(t, common, c.server)
					want, got := plain.runScenario(t, plain.callerWith(t, nil)), other.runScenario(t, other.callerWith(t, learned.Profile))
					for i := range want {
						assert.Equal(t, typed(want[i]), typed(got[i]), storedForm(t, learned.Profile))
					}
					assert.JSONEq(t, plain.streamAnswer(t, nil), other.streamAnswer(t, learned.Profile))

					checked := start(t, over(transport), c.server, func(r *fixture) { r.config.Profile = learned.Profile })
					assert.Empty(t, checked.run(t).With(conformance.Differs))
				})
			})
		}
	}
}

func TestAProfileSaysOnlyWhatDiffersAndSaysItOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, transport := range transports {
			assert.JSONEq(t, `{"version":1}`, storedForm(t, start(t, over(transport)).learn(t).Profile), transport)
		}
		learned := start(t, wrappingServer).learn(t)
		assert.JSONEq(t, `{
			"version": 1,
			"words": {"RunState": {"running": "processing", "completed": "done"}},
			"records": {"RunDetails": {"words": {"RunState": {"completed": "completed"}}}, "RunSummary": {"words": {"RunState": {"completed": "completed"}}}},
			"commands": {
				"AIChatCreateConversation": {"wrapper": "conversation"},
				"AIChatUpdateConversation": {"wrapper": "conversation"},
				"AIChatCancelRun": {"wrapper": "run"},
				"AIChatGetRun": {"wrapper": "run", "reply": {"content": "$.result.content", "blocks": "$.result.blocks"}}
			}}`, storedForm(t, learned.Profile))
		assert.Contains(t, learned.Differences, conformance.Difference{Where: "Run reply", Ours: "content", Theirs: "$.result.content", Evidence: "it has the answer's text"})

		snake := storedForm(t, start(t, snakeCaseServer).learn(t).Profile)
		assert.Equal(t, 1, strings.Count(snake, "requires_approval"), snake)
	})
}

func gapFor(t *testing.T, learned *conformance.Learned, where, name string) conformance.Gap {
	t.Helper()
	i := slices.IndexFunc(learned.Gaps, func(g conformance.Gap) bool { return g.Where == where && slices.Contains(g.Names, name) })
	require.NotEqual(t, -1, i, "%+v", learned.Gaps)
	return learned.Gaps[i]
}

func TestWhatIsAmbiguousOrUnseenIsLeftOutAndReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		learned := start(t,
			replies(getRun, func(o object) {
				o["markdown"], o["plain"] = o["content"], o["content"]
				all(drop("content"), in("usage", all(rename("inputTokens", "prompt"), rename("outputTokens", "completion"))))(o)
			}),
			replies("MngGetAIRunDetails", all(rename("content", "preview"))),
			replies("MngGetAIWorkflowBindingsByFilter", in("rows", rename("enabled", "paused"))),
		).learn(t)
		assert.JSONEq(t, `{"version":1}`, storedForm(t, learned.Profile))
		assert.Equal(t, []string{"preview"}, gapFor(t, learned, "MngGetAIRunDetails reply", "content").Keys)
		assert.Equal(t, "ambiguous: the evidence fits markdown and plain", gapFor(t, learned, "AIChatGetRun reply", "content").Reason)
		assert.Subset(t, gapFor(t, learned, "AIChatGetRun reply", "usage.inputTokens").Keys, []string{"usage.prompt", "usage.completion"})
		assert.Contains(t, gapFor(t, learned, "MngGetAIWorkflowBindingsByFilter reply", "enabled").Keys, "paused")
		assert.Equal(t, "not seen", gapFor(t, learned, "RunState words", "failed").Reason)
	})
}

func TestTheIDOfARecordInsideIsNotTheRecordsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		learned := start(t, replies("MngAddAIAgent", all(rename("agentId", "key"), set("owner", object{"id": "manager_1"})))).learn(t)
		assert.JSONEq(t, `{"version":1,"commands":{"MngAddAIAgent":{"reply":{"agentId":"key"}}}}`, storedForm(t, learned.Profile))
	})
}

func TestWritesThatAnswerWithAnIDOrWithOK(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, snakeCaseServer, onReply("", func(req mockserver.Request, reply *aichat.Reply) {
			id := regexp.MustCompile(`"(tpl|agt|bnd)_\w+"`).FindAll(reply.Data, -1)
			switch prefix := map[string]string{"MngAddAIAgent": "agt", "MngAddAIPromptTemplate": "tpl", "MngAddAIWorkflowBinding": "bnd"}[req.Command]; {
			case reply.Status != 200:
			case prefix != "":
				i := slices.IndexFunc(id, func(id []byte) bool { return string(id[1:4]) == prefix })
				reply.Data = fmt.Appendf(nil, `{"structure":["id"],"rows":[[%s]]}`, id[i])
			case strings.HasPrefix(req.Command, "MngUpdate"):
				reply.Data = []byte(`{"data":"OK"}`)
			}
		}))
		before := r.records()
		learned := r.learn(t)
		assert.Equal(t, before, r.records())
		assert.Contains(t, storedForm(t, learned.Profile), `"Binding":{"fields":{"agentId":"agent_id","bindingId":"binding_id","requiresApproval":"requires_approval"`)
		agent, err := r.clientWith(t, mockserver.ManagerToken, learned.Profile).Agents.Add(t.Context(),
			aichat.AddAgentParams{Name: "A", Audience: aichat.AudienceClient, ModelID: "mock-large", Tools: []string{"get_symbol"}})
		require.NoError(t, err)
		stored := r.server.Snapshot().Agents[2]
		assert.Equal(t, []string{stored.ID, "mock-large"}, []string{agent.ID, stored.ModelID})
	})
}

func TestAFailedRunTeachesNoWordForCompleted(t *testing.T) {
	for _, transport := range []string{"tcp", "rest"} {
		synctest.Test(t, func(t *testing.T) {
			learned := start(t, over(transport),
				script(mockserver.Script{Deltas: []string{"Your balance ", "is"}, ErrorCode: "AI_MODEL_DOWN", Count: mockserver.Always}),
				replies(getRun, when("state", "failed", set("state", "broken"))),
			).learn(t)
			assert.NotContains(t, storedForm(t, learned.Profile), `"completed"`)
			assert.Equal(t, transport == "tcp", strings.Contains(storedForm(t, learned.Profile), `"failed":"broken"`), "only an event says that a run failed")
		})
	}
}

func TestTheWordForFailedIsLearnedFromTheAudit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, script(mockserver.Script{Match: "Earlier", ErrorCode: "AI_MODEL_DOWN"}),
			replies("MngGetAIRunsByFilter", in("rows", all(when("state", "failed", set("state", "broken")), when("state", "cancelled", set("errorCode", "BY_USER"))))))
		chat := r.client(t, mockserver.Client2Token).Chat
		conversation, err := chat.CreateConversation(t.Context(), aichat.CreateConversationParams{})
		require.NoError(t, err)
		_, err = chat.SendMessage(t.Context(), aichat.SendMessageParams{ConversationID: conversation.ID, Content: "Earlier"})
		require.NoError(t, err)
		assert.JSONEq(t, `{"version":1,"words":{"RunState":{"failed":"broken"}}}`, storedForm(t, r.learn(t).Profile))
	})
}

func TestWithoutWriteItLearnsFromExistingRecords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var differs atomic.Bool
		var plain mockserver.Hooks
		r := start(t, over("rest"), readOnly, platformServer, func(r *fixture) {
			plain, r.options.Hooks = r.options.Hooks, mockserver.Hooks{Reply: func(req mockserver.Request, reply *aichat.Reply) {
				if differs.Load() {
					plain.Reply(req, reply)
				}
			}}
		})
		r.populate(t)
		differs.Store(true)
		before, earlier := r.server.Snapshot(), len(r.server.Requests())
		learned := r.learn(t)
		assert.Equal(t, before, r.server.Snapshot())
		for _, request := range r.server.Requests()[earlier:] {
			c, _ := aichat.LookupCommand(request.Command)
			assert.Equal(t, http.MethodGet, c.Route.Method, c.Name)
		}
		assert.Equal(t, "it needs --write", gapFor(t, learned, "Template request", "body").Reason)

		history, err := r.clientWith(t, mockserver.ClientToken, learned.Profile).Chat.GetConversation(t.Context(),
			aichat.GetConversationParams{ConversationID: before.Conversations[0].ID})
		require.NoError(t, err, storedForm(t, learned.Profile))
		assert.Equal(t, aichat.RoleAssistant, history.Messages[1].Role)
		assert.Equal(t, before.Runs[0].Content, history.Messages[1].Content)
	})
}

func TestRoutesAndEntriesAreKeptAndMissingRoutesAreListed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, otherServer)
		given, err := profile.Parse([]byte(`{"version":1,"routes":{"AIChatCreateConversation":"POST ai/v2/conversations"},
			"words":{"RunState":{"failed":"error"}},"records":{"Run":{"reply":{"createdAt":"outdated"}}}}`))
		require.NoError(t, err)
		r.config.Profile, r.config.Routes = given, map[string]aichat.Route{}
		for _, command := range []string{send, "AIChatDeleteConversation"} {
			r.config.Routes[command] = otherRoutes[command]
		}
		assert.Equal(t, []string{"AIChatGetRun at GET ai/chat/run"}, r.learn(t).MissingRoutes)

		r.config.Routes[getRun] = otherRoutes[getRun]
		learned := r.learn(t)
		assert.Empty(t, learned.MissingRoutes)
		stored := storedForm(t, learned.Profile)
		for _, entry := range []string{`"authScheme":"Bearer"`, `"POST ai/v2/conversations"`, `"GET ai/v2/runs/{runId}"`, `"failed":"error"`, `"result.content"`} {
			assert.Contains(t, stored, entry)
		}
		assert.NotContains(t, stored, "createdAt")
		r.config.Profile = learned.Profile
		assert.Equal(t, stored, storedForm(t, r.learn(t).Profile))
		assert.Contains(t, r.streamAnswer(t, learned.Profile), "get_open_trades")
	})
}

// lenientServer ignores the fields of a request that it does not know, and wants other names for some.
func lenientServer(command string, ours, theirs string) option {
	return requests(command, all(drop("aichatConformUnknown"), func(o object) {
		for key := range o {
			if key != theirs && strings.EqualFold(strings.NewReplacer("_", "", "-", "").Replace(key), ours) {
				delete(o, key)
			}
		}
	}, rename(theirs, ours)))
}

func TestASpellingThatIsOnlyIgnoredIsNotLearned(t *testing.T) {
	for _, c := range []struct{ command, ours, theirs string }{
		{"AIChatCreateConversation", "title", "name"},
		{"AIChatCreateConversation", "agentId", "agent_id"},
		{getHistory, "beforeMessageId", "before"},
		{"AIChatGetConversations", "archived", "is_archived"},
		{"MngUpdateAIWorkflowBinding", "requiresApproval", "requires_approval"},
		{listAgents, "whereIn", "where_in"},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := start(t, lenientServer(c.command, c.ours, c.theirs))
			before := r.records()
			learned := r.learn(t)
			require.Len(t, learned.Differences, 1, "%+v: %+v", c, learned.Differences)
			assert.Equal(t, []string{c.ours, c.theirs}, []string{learned.Differences[0].Ours, learned.Differences[0].Theirs})
			assert.Equal(t, before, r.records())
		})
	}
}

func TestAFailedRunIsRecognizedInIndentedJSON(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, over("rest"), script(mockserver.Script{ErrorCode: "AI_MODEL_DOWN", Count: mockserver.Always}),
			replies(getRun, rename("runId", "id")), indented)
		r.config.AnswerTimeout = time.Minute
		began := time.Now()
		assert.Contains(t, storedForm(t, r.learn(t).Profile), `"runId":"id"`)
		assert.Less(t, time.Since(began), r.config.AnswerTimeout, "it waited for a run that was over")
	})
}

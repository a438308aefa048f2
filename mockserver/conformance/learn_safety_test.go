package conformance_test

import (
	"bytes"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/mockserver/conformance"
)

func TestLearningTouchesOnlyItsOwn(t *testing.T) {
	for _, transport := range []string{"tcp", "rest"} {
		synctest.Test(t, func(t *testing.T) {
			var r *fixture
			var watching atomic.Bool
			r = start(t, over(transport), onReply("", func(req mockserver.Request, _ *aichat.Reply) {
				if watching.Load() && regexp.MustCompile(`^Mng(Add|Update)`).MatchString(req.Command) {
					state := r.server.Snapshot()
					assert.Len(t, slices.DeleteFunc(state.Bindings, func(b aichat.Binding) bool { return !b.Enabled }), 1)
					assert.Len(t, slices.DeleteFunc(state.Agents, func(a aichat.Agent) bool { return !a.Enabled }), 2)
				}
			}))
			r.populate(t)
			watching.Store(true)
			before, earlier := r.records(), r.server.Stats().Runs
			r.learn(t)
			assert.Equal(t, before, r.records())
			assert.Zero(t, r.server.Tally("MngReloadAIKnowledge").Arrived)
			assert.LessOrEqual(t, r.server.Stats().Runs-earlier, 14)
		})
	}
}

func TestLearningCleansUpWhateverHappens(t *testing.T) {
	for _, command := range []string{"AIChatCreateConversation", send, "MngAddAIPromptTemplate", "MngAddAIAgent", "MngAddAIWorkflowBinding"} {
		for _, trouble := range []string{"interrupted", "reply lost", "another's record in the reply", "enabled"} {
			if underRace && trouble != "interrupted" || trouble == "enabled" && command != "MngAddAIAgent" && command != "MngAddAIWorkflowBinding" {
				continue
			}
			t.Run(command+"/"+trouble, func(t *testing.T) {
				t.Parallel()
				synctest.Test(t, func(t *testing.T) {
					ctx, interrupt := context.WithCancel(t.Context())
					defer interrupt()
					var state atomic.Pointer[mockserver.State]
					r := start(t, onReply(command, func(_ mockserver.Request, reply *aichat.Reply) {
						switch s := state.Load(); {
						case s == nil:
						case trouble == "interrupted":
							interrupt()
						case trouble == "another's record in the reply" && command != send:
							reply.Data, _ = json.Marshal(map[string]any{
								"AIChatCreateConversation": s.Conversations[0].Conversation, "MngAddAIPromptTemplate": s.Templates[0],
								"MngAddAIAgent": s.Agents[0], "MngAddAIWorkflowBinding": s.Bindings[0],
							}[command])
						}
					}), requests(command, func(o object) {
						if _, has := o["enabled"]; has && trouble == "enabled" {
							o["enabled"] = true
						}
					}))
					r.populate(t)
					before := r.records()
					state.Store(&before)
					if trouble == "reply lost" {
						r.server.AddFault(mockserver.Fault{Action: mockserver.LoseReply, Command: command})
					}
					learned, err := conformance.Learn(ctx, r.config)
					if trouble == "interrupted" {
						require.ErrorIs(t, err, context.Canceled)
						assert.Nil(t, learned.Profile)
					} else {
						require.NoError(t, err)
						assert.JSONEq(t, `{"version":1}`, storedForm(t, learned.Profile))
					}
					assert.Empty(t, learned.Leftovers)
					assert.Equal(t, before, r.records())
					if trouble == "enabled" && command == "MngAddAIWorkflowBinding" {
						log := r.server.Requests()
						i := slices.IndexFunc(log, func(req mockserver.Request) bool { return req.Command == command })
						assert.Equal(t, "MngDeleteAIWorkflowBinding", log[i+1].Command)
					}
				})
			})
		}
	}
}

func TestABindingThatAnUpdateEnablesIsDeletedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, requests("MngUpdateAIWorkflowBinding", set("enabled", true)))
		r.learn(t)
		log := r.server.Requests()
		i := slices.IndexFunc(log, func(req mockserver.Request) bool { return req.Command == "MngUpdateAIWorkflowBinding" })
		assert.Equal(t, "MngDeleteAIWorkflowBinding", log[i+1].Command)
	})
}

func TestAProfileAndItsReportGiveNothingAway(t *testing.T) {
	const token = "canary-token"
	synctest.Test(t, func(t *testing.T) {
		r := start(t,
			func(r *fixture) { r.config.Token = aichat.StaticToken(token) },
			seed(func(s *mockserver.Server) {
				_, err := s.AddAccount(mockserver.Account{Token: token, Login: 7654321})
				require.NoError(t, err)
			}),
			replies(getRun, all(rename("content", token), rename("blocks", "7654321"), rename("conversationId", "The canary sings"),
				when("state", "completed", set("state", token)), when("state", "cancelled", set("state", "7654321")))),
		)
		learned := r.learn(t)
		var out bytes.Buffer
		require.NoError(t, learned.WriteText(&out))
		require.NoError(t, json.NewEncoder(&out).Encode(learned))
		assert.NotRegexp(t, "(?i)canary|7654321|aichat-conform", out.String())
	})
}

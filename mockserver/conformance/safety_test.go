package conformance_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/mockserver/conformance"
	"github.com/aichat/aichat/tcp"
)

func (r *fixture) client(t *testing.T, token string) *aichat.Client {
	t.Helper()
	conn, err := tcp.Dial(t.Context(), r.server.TCPURL, tcp.Options{Token: aichat.StaticToken(token), Dial: r.server.Dial})
	require.NoError(t, err)
	client := aichat.New(conn, aichat.Options{})
	t.Cleanup(func() { client.Close() })
	return client
}

// populate gives every session a conversation with a rated answer, and the
// queue a failed notification beside its pending ones.
func (r *fixture) populate(t *testing.T) {
	t.Helper()
	ctx := t.Context()
	for _, token := range []string{mockserver.ClientToken, mockserver.Client2Token, mockserver.ManagerToken} {
		chat := r.client(t, token).Chat
		conversation, err := chat.CreateConversation(ctx, aichat.CreateConversationParams{Title: "aichat-conform-of-another-run"})
		require.NoError(t, err)
		stream, err := chat.Ask(ctx, aichat.SendMessageParams{ConversationID: conversation.ID, Content: "My balance, and how did I trade this month?"})
		require.NoError(t, err)
		run, err := stream.Result(ctx)
		require.NoError(t, err)
		_, err = chat.AddFeedback(ctx, aichat.AddFeedbackParams{MessageID: run.AnswerMessageID, Rating: aichat.RatingUp})
		require.NoError(t, err)
	}
	r.server.FailDeliveries(1)
	_, err := r.client(t, mockserver.ManagerToken).Notifications.Approve(ctx, aichat.ApproveNotificationParams{NotificationID: r.server.FillQueue(1)[0].ID})
	require.NoError(t, err)
	r.server.FillLastMonth()
	require.NoError(t, r.server.WaitIdle(ctx))
}

// records is the server's state but for the usage, which questions add to.
func (r *fixture) records() mockserver.State {
	state := r.server.Snapshot()
	state.Usage = nil
	return state
}

func TestByDefaultItOnlyReads(t *testing.T) {
	for _, transport := range transports {
		synctest.Test(t, func(t *testing.T) {
			r := start(t, over(transport), readOnly)
			r.populate(t)
			before, earlier := r.server.Snapshot(), len(r.server.Requests())
			report := r.run(t)
			assert.True(t, report.OK(), report.With(conformance.Differs))
			assert.Equal(t, before, r.server.Snapshot())
			for _, request := range r.server.Requests()[earlier:] {
				assert.Regexp(t, `^(AI(Chat)?Get|MngGet|AIPing$|AIHealth$|AIKnowledgeSearch$)`, request.Command)
			}
			// What is stored is enough for these.
			for _, name := range []string{"run/content", "history/paging", "blocks/series-order", "filter/time", "command/MngGetAIRunDetails"} {
				assert.Equal(t, conformance.Holds, result(t, report, name).Outcome, name)
			}
		})
	}
}

func TestWritingTouchesOnlyItsOwn(t *testing.T) {
	for _, transport := range transports {
		synctest.Test(t, func(t *testing.T) {
			var r *fixture
			var watching atomic.Bool
			// A binding of the suite's must never be live, not even for a moment.
			r = start(t, over(transport), onReply("", func(req mockserver.Request, _ *aichat.Reply) {
				if watching.Load() && strings.Contains(req.Command, "Binding") {
					live := slices.DeleteFunc(r.server.Snapshot().Bindings, func(b aichat.Binding) bool { return !b.Enabled })
					assert.Len(t, live, 1)
				}
			}))
			r.populate(t)
			watching.Store(true)
			before, earlier := r.records(), len(r.server.Requests())
			report := r.run(t)
			assert.True(t, report.OK(), report.With(conformance.Differs))
			assert.Equal(t, before, r.records())
			assert.Zero(t, r.server.Tally("MngReloadAIKnowledge").Done)

			stored, err := json.Marshal(before)
			require.NoError(t, err)
			for _, request := range r.server.Requests()[earlier:] {
				if c, _ := aichat.LookupCommand(request.Command); c.Route.Method != http.MethodGet {
					edit(request.Data, func(data object) {
						for field, id := range data {
							if strings.HasSuffix(field, "Id") && field != "modelId" {
								assert.False(t, bytes.Contains(stored, fmt.Appendf(nil, "%q", id)), "%s names someone else's %s", c.Name, field)
							}
						}
					})
				}
			}
		})
	}
}

func TestItCleansUpWhenInterrupted(t *testing.T) {
	// Each interrupts while the server is at work, before the reply has left.
	for _, command := range []string{"AIChatCreateConversation", send, getRun, "AIFeedbackAdd", "MngAddAIPromptTemplate", "MngAddAIAgent", "MngAddAIWorkflowBinding"} {
		for _, transport := range []string{"tcp", "rest+ws"} {
			t.Run(command+"/"+transport, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					ctx, interrupt := context.WithCancel(t.Context())
					defer interrupt()
					var armed atomic.Bool
					r := start(t, over(transport), onReply(command, func(mockserver.Request, *aichat.Reply) {
						if armed.Load() {
							interrupt()
						}
					}))
					r.populate(t)
					armed.Store(true)
					before := r.records()
					report, err := conformance.Run(ctx, r.config)
					require.ErrorIs(t, err, context.Canceled)
					assert.True(t, report.Unfinished)
					assert.Empty(t, report.With(conformance.Differs))
					assert.Empty(t, report.Leftovers)
					assert.Equal(t, before, r.records())
					assert.Zero(t, r.server.Stats().ActiveRuns+r.server.Stats().QueuedRuns)
				})
			})
		}
	}
}

func TestItFindsItsOwnOnAServerThatMisleads(t *testing.T) {
	for name, mislead := range map[string]func(*fixture, mockserver.State){
		"lost replies": func(r *fixture, _ mockserver.State) {
			for _, command := range []string{"AIChatCreateConversation", "MngAddAIPromptTemplate", "MngAddAIAgent", "MngAddAIWorkflowBinding"} {
				r.server.AddFault(mockserver.Fault{Action: mockserver.LoseReply, Command: command})
			}
		},
		"someone else's record in the reply": func(r *fixture, state mockserver.State) {
			others := map[string]any{
				"AIChatCreateConversation": state.Conversations[0], "MngAddAIPromptTemplate": state.Templates[0],
				"MngAddAIAgent": state.Agents[0], "MngAddAIWorkflowBinding": state.Bindings[0],
			}
			r.config.Middleware = []aichat.Middleware{func(next aichat.Handler) aichat.Handler {
				return func(ctx context.Context, req *aichat.Request) (*aichat.Reply, error) {
					reply, err := next(ctx, req)
					if other, ok := others[req.Command]; ok && err == nil {
						reply.Data, err = json.Marshal(other)
					}
					return reply, err
				}
			}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := start(t)
				r.populate(t)
				before := r.records()
				mislead(r, before)
				report := r.run(t)
				assert.Contains(t, names(report.With(conformance.Differs)), "command/AIChatCreateConversation")
				assert.Empty(t, report.Leftovers)
				assert.Equal(t, before, r.records())
			})
		})
	}
}

func TestABindingThatTheServerEnablesIsDeletedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, violations()["records/create"].option)
		r.run(t)
		log := r.server.Requests()
		require.NotZero(t, r.server.Tally("MngAddAIWorkflowBinding").Done)
		for i, request := range log {
			if request.Command == "MngAddAIWorkflowBinding" {
				assert.Equal(t, "MngDeleteAIWorkflowBinding", log[i+1].Command)
			}
		}
	})
}

func TestWhatCannotBeDeletedIsNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, fault(mockserver.Fault{Action: mockserver.Fail, Command: "AIChatDeleteConversation", Count: mockserver.Always}))
		report := r.run(t)
		left := r.server.Snapshot().Conversations
		require.Len(t, report.Leftovers, len(left))
		for _, c := range left {
			assert.Contains(t, strings.Join(report.Leftovers, "\n"), strings.TrimSuffix(c.Title, " changed"))
		}
	})
}

func TestTheReportGivesNothingAway(t *testing.T) {
	const clientToken, managerToken, sentence, figure = "canary-client", "Canary_Manager", "The canary sings", "7654321"
	canaries := []string{clientToken, managerToken, sentence, figure}
	tokens := func(r *fixture) {
		r.config.Token, r.config.ManagerToken = aichat.StaticToken(clientToken), aichat.StaticToken(managerToken)
		r.seeds = append(r.seeds, func(s *mockserver.Server) {
			_, err := s.AddAccount(mockserver.Account{Token: clientToken, Login: 7654321})
			require.NoError(t, err)
			require.NoError(t, s.AddManager(managerToken, sentence))
		})
	}
	// plantCanary puts the canaries in keys, and in place of every value that a report may name.
	var plantCanary func(canary string) func(object)
	plantCanary = func(canary string) func(object) {
		return func(o object) {
			for key, v := range o {
				switch inner := v.(type) {
				case object:
					plantCanary(canary)(inner)
				case []any:
					for _, e := range inner {
						if e, ok := e.(object); ok {
							plantCanary(canary)(e)
						}
					}
				}
				if slices.Contains(strings.Fields("error message errorCode format source key role audience tool event content delta"), key) {
					o[key] = canary
				}
			}
			delete(o, "createdAt")
			o[canary] = canary
		}
	}
	for _, canary := range canaries {
		everywhere := combine(events("", plantCanary(canary)), onReply("", func(_ mockserver.Request, reply *aichat.Reply) {
			reply.Data = edit(reply.Data, plantCanary(canary))
		}))
		for name, option := range map[string]option{
			"everywhere": everywhere,
			"states":     combine(replies(getRun, set("state", canary)), replies(send, set("state", canary)), events("started", set("type", "ai."+canary))),
			"a page":     combine(over("rest"), fault(mockserver.Fault{Action: mockserver.Fail, Skip: 2, Body: canary, Count: mockserver.Always})),
			"not HTTP":   combine(over("rest"), received(replace("HTTP/1.1 403", canary+" "))),
		} {
			report := check(t, tokens, option)
			require.NotEmpty(t, report.With(conformance.Differs), name)
			var out bytes.Buffer
			require.NoError(t, report.WriteText(&out))
			require.NoError(t, json.NewEncoder(&out).Encode(report))
			assert.NotRegexp(t, "(?i)canary|"+figure, out.String(), name)
		}
	}
}

func TestAHugeOrDeepReplyIsADifference(t *testing.T) {
	for got, data := range map[string]string{
		"over 16 MiB": `{"status":"` + strings.Repeat("x", 17<<20) + `"}`,
		"not JSON":    strings.Repeat("[", 1<<20) + strings.Repeat("]", 1<<20),
	} {
		for _, transport := range []string{"tcp", "rest"} {
			report := check(t, readOnly, over(transport), onReply("AIHealth", func(_ mockserver.Request, reply *aichat.Reply) { reply.Data = []byte(data) }))
			assert.Contains(t, fmt.Sprint(report.With(conformance.Differs)), got, transport)
			assert.Equal(t, conformance.Holds, result(t, report, "command/MngGetAITools").Outcome, transport)
		}
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	mock := mockserver.Start(t, mockserver.Options{})
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, mock.RESTURL+r.RequestURI, http.StatusTemporaryRedirect)
	}))
	defer front.Close()
	report, err := conformance.Run(t.Context(), conformance.Config{URL: front.URL, Token: aichat.StaticToken(mockserver.ClientToken)})
	require.NoError(t, err)
	assert.Contains(t, result(t, report, "rest/routes").Got, "307 for AIPing")
	assert.Empty(t, mock.Requests())
}

func TestTLSIsVerified(t *testing.T) {
	mock := mockserver.Start(t, mockserver.Options{})
	target, err := url.Parse(mock.RESTURL)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = &http.Transport{DisableKeepAlives: true}
	front := httptest.NewUnstartedServer(proxy)
	front.Config.ErrorLog = log.New(io.Discard, "", 0)
	front.StartTLS()
	defer front.Close()

	listener, err := tls.Listen("tcp", "127.0.0.1:0", front.TLS)
	require.NoError(t, err)
	var relays sync.WaitGroup
	defer relays.Wait()
	defer listener.Close()
	relays.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			if inner, err := net.Dial("tcp", strings.TrimPrefix(mock.TCPURL, "tcp://")); err == nil {
				relays.Go(func() { _, _ = io.Copy(conn, inner); conn.Close() })
				relays.Go(func() { _, _ = io.Copy(inner, conn); inner.Close() })
			}
		}
	})

	for address, proof := range map[string]string{front.URL: "ws/pong", "tls://" + listener.Addr().String(): "tcp/pipelining"} {
		config := conformance.Config{URL: address, EventsURL: "wss" + strings.TrimPrefix(front.URL, "https") + "/ws", Token: aichat.StaticToken(mockserver.ClientToken)}
		earlier := len(mock.Requests())
		_, err := conformance.Run(t.Context(), config)
		require.ErrorAs(t, err, new(*tls.CertificateVerificationError))
		assert.Len(t, mock.Requests(), earlier)

		config.TLS = front.Client().Transport.(*http.Transport).TLSClientConfig
		report, err := conformance.Run(t.Context(), config)
		require.NoError(t, err)
		assert.True(t, report.OK(), report.With(conformance.Differs))
		assert.Equal(t, conformance.Holds, result(t, report, proof).Outcome)
	}
}

package instrument_test

import (
	"context"
	"encoding/json"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/examples/otel/instrument"
	"github.com/aichat/aichat/mockserver"
)

// secret stands in every text that must not be exported.
const secret = "confidential"

type rig struct {
	t      *testing.T
	mock   *mockserver.Server
	client *aichat.Client
	traces *trace.TracerProvider
	spans  *tracetest.InMemoryExporter
	reader *metric.ManualReader
}

// onFakeClock runs a test, and then searches all that it exported for the secret.
func onFakeClock(t *testing.T, test func(*testing.T, rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := rig{t: t, spans: tracetest.NewInMemoryExporter(), reader: metric.NewManualReader()}
		r.mock = mockserver.Start(t, mockserver.Options{InMemory: true})
		account, err := r.mock.AddAccount(mockserver.Account{Token: secret + "-token"})
		require.NoError(t, err)
		r.traces = trace.NewTracerProvider(trace.WithSyncer(r.spans))
		hooks, err := instrument.New(r.traces, metric.NewMeterProvider(metric.WithReader(r.reader)))
		require.NoError(t, err)
		transport, err := connect.Dial(t.Context(), r.mock.TCPURL, connect.Options{
			Token: aichat.StaticToken(account.Token), Dial: r.mock.Dial, OnState: hooks.WatchConnection(),
		})
		require.NoError(t, err)
		r.client = aichat.New(transport, aichat.Options{Middleware: []aichat.Middleware{hooks.Middleware}, OnGap: hooks.OnGap})
		defer r.client.Close()

		test(t, r)

		spans, err := json.Marshal(r.spans.GetSpans())
		require.NoError(t, err)
		metrics, err := json.Marshal(r.collect())
		require.NoError(t, err)
		assert.NotContains(t, string(spans)+string(metrics), secret)
	})
}

func (r rig) collect() []metricdata.Metrics {
	var all metricdata.ResourceMetrics
	require.NoError(r.t, r.reader.Collect(r.t.Context(), &all))
	return all.ScopeMetrics[0].Metrics
}

// counts returns a metric's count for each set of attributes.
func (r rig) counts(name string) map[string]int {
	counts := map[string]int{}
	for _, m := range r.collect() {
		if m.Name != name {
			continue
		}
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, p := range data.DataPoints {
				counts[p.Attributes.Encoded(attribute.DefaultEncoder())] = int(p.Value)
			}
		case metricdata.Histogram[float64]:
			for _, p := range data.DataPoints {
				counts[p.Attributes.Encoded(attribute.DefaultEncoder())] = int(p.Count)
			}
		}
	}
	return counts
}

func (r rig) named(name string) (spans []tracetest.SpanStub) {
	for _, span := range r.spans.GetSpans() {
		if span.Name == name {
			spans = append(spans, span)
		}
	}
	require.NotEmpty(r.t, spans, name)
	return spans
}

func TestAnAnswerWithALostDelta(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r rig) {
		r.mock.AddScript(mockserver.Script{Deltas: []string{secret, secret, secret}})
		r.mock.AddFault(mockserver.Fault{Action: mockserver.Drop, Delta: 2})
		ctx, parent := r.traces.Tracer("test").Start(t.Context(), "parent")
		conv, err := r.client.Chat.CreateConversation(ctx, aichat.CreateConversationParams{Title: secret})
		require.NoError(t, err)
		stream, err := r.client.Chat.Ask(ctx, aichat.SendMessageParams{ConversationID: conv.ID, Content: secret})
		require.NoError(t, err)
		_, err = stream.Result(ctx)
		require.NoError(t, err)

		for _, name := range []string{"AIChatCreateConversation", "AIChatSendMessage", "aichat.gap", "AIChatGetRun"} {
			span := r.named(name)[0]
			assert.Equal(t, parent.SpanContext(), span.Parent, name)
			assert.Equal(t, codes.Unset, span.Status.Code, name)
		}
		assert.Contains(t, r.named("aichat.gap")[0].Attributes, attribute.String("aichat.run.id", stream.RunID()))
		assert.Equal(t, map[string]int{"aichat.gap.reason=sequence": 1}, r.counts("aichat.gaps"))
	})
}

func TestCallsThatFail(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r rig) {
		create := func(ctx context.Context) {
			_, err := r.client.Chat.CreateConversation(ctx, aichat.CreateConversationParams{})
			require.Error(t, err)
		}
		const command = "AIChatCreateConversation"
		r.mock.AddFault(mockserver.Fault{Action: mockserver.Fail, Command: command, Status: http.StatusForbidden, Message: secret})
		create(t.Context())
		r.mock.AddFault(mockserver.Fault{Action: mockserver.LoseReply, Command: command})
		create(t.Context())
		_, err := r.client.Raw(t.Context(), secret, nil)
		require.Error(t, err)
		r.mock.Stop()
		synctest.Wait()
		create(t.Context())
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		create(ended)

		counts := r.counts("aichat.call.duration")
		assert.Len(t, counts, 5)
		for _, attrs := range []string{"aichat.status=403,error.type=403", "error.type=outcome_unknown", "error.type=not_sent", "error.type=cancelled"} {
			assert.Equal(t, 1, counts["aichat.command="+command+","+attrs], attrs)
		}
		for _, span := range append(r.named(command), r.named("_OTHER")...) {
			assert.Equal(t, codes.Error, span.Status.Code)
		}
	})
}

func TestAnOutageIsOneSpan(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r rig) {
		r.mock.Stop()
		time.Sleep(10 * time.Second)
		require.NoError(t, r.mock.Restart())
		time.Sleep(time.Minute)

		require.Len(t, r.named("aichat.reconnect"), 1)
		outage := r.named("aichat.reconnect")[0]
		assert.GreaterOrEqual(t, outage.EndTime.Sub(outage.StartTime), 10*time.Second)
		losses := r.counts("aichat.connection.changes")["aichat.connection.status=disconnected"]
		assert.Greater(t, losses, 1)
		assert.Contains(t, outage.Attributes, attribute.Int("aichat.reconnect.attempts", losses))

		r.mock.Stop()
		synctest.Wait()
		r.client.Close()
		synctest.Wait()
		assert.Equal(t, codes.Error, r.named("aichat.reconnect")[1].Status.Code)
		assert.Equal(t, map[string]int{"": 1}, r.counts("aichat.reconnects"))
	})
}

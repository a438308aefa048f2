// Package instrument turns the SDK's hooks into OpenTelemetry spans and metrics
// for calls, reconnects and gaps.
//
// It never reads a request's or a reply's data, nor an error's text, so no
// token, question or answer can reach a collector.
package instrument

import (
	"context"
	"errors"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/events"
)

const scope = "github.com/aichat/aichat/examples/otel/instrument"

const (
	keyCommand   = attribute.Key("aichat.command")
	keyStatus    = attribute.Key("aichat.status")
	keyResent    = attribute.Key("aichat.resent")
	keyRun       = attribute.Key("aichat.run.id")
	keyGapReason = attribute.Key("aichat.gap.reason")
	keyState     = attribute.Key("aichat.connection.status")
	keyAttempts  = attribute.Key("aichat.reconnect.attempts")
	keyError     = attribute.Key("error.type")
)

// Hooks can be shared by any number of clients.
type Hooks struct {
	tracer                    trace.Tracer
	calls                     metric.Float64Histogram
	gaps, reconnects, changes metric.Int64Counter
}

// New returns hooks that report to the given providers.
func New(traces trace.TracerProvider, metrics metric.MeterProvider) (*Hooks, error) {
	meter := metrics.Meter(scope)
	h := &Hooks{tracer: traces.Tracer(scope)}
	var errs [4]error
	h.calls, errs[0] = meter.Float64Histogram("aichat.call.duration", metric.WithUnit("s"),
		metric.WithDescription("How long a call took, with all its attempts"),
		metric.WithExplicitBucketBoundaries(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30))
	h.gaps, errs[1] = meter.Int64Counter("aichat.gaps", metric.WithUnit("{gap}"),
		metric.WithDescription("Answers that fell back from events to the stored text"))
	h.reconnects, errs[2] = meter.Int64Counter("aichat.reconnects", metric.WithUnit("{reconnect}"),
		metric.WithDescription("Connections that came up after being lost or refused"))
	h.changes, errs[3] = meter.Int64Counter("aichat.connection.changes", metric.WithUnit("{change}"),
		metric.WithDescription("Changes of a connection's status, each failed attempt included"))
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	return h, nil
}

// Middleware is an [aichat.Middleware] that gives each call a span and a duration.
func (h *Hooks) Middleware(next aichat.Handler) aichat.Handler {
	return func(ctx context.Context, req *aichat.Request) (*aichat.Reply, error) {
		command := "_OTHER" // Client.Raw takes any name, and a metric's values must be few
		if _, known := aichat.LookupCommand(req.Command); known {
			command = req.Command
		}
		attrs := []attribute.KeyValue{keyCommand.String(command)}
		ctx, span := h.tracer.Start(ctx, command, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(attrs...))
		defer span.End()

		began := time.Now()
		reply, err := next(ctx, req)
		if reply != nil {
			attrs = append(attrs, keyStatus.Int(reply.Status))
			span.SetAttributes(keyResent.Bool(reply.Resent))
		}
		if kind := errorType(reply, err); kind != "" {
			attrs = append(attrs, keyError.String(kind))
			span.SetStatus(codes.Error, kind)
		}
		span.SetAttributes(attrs...)
		h.calls.Record(ctx, time.Since(began).Seconds(), metric.WithAttributes(attrs...))
		return reply, err
	}
}

// errorType is empty for a success. Middleware gets a refusal as a reply, not as an error.
func errorType(reply *aichat.Reply, err error) string {
	switch {
	case errors.Is(err, context.Canceled):
		return "cancelled"
	case errors.Is(err, aichat.ErrNotSent):
		return "not_sent"
	case err != nil || reply == nil:
		return "outcome_unknown"
	case reply.Status/100 != 2:
		return strconv.Itoa(reply.Status)
	}
	return ""
}

// OnGap is for [aichat.Options.OnGap]. Its span marks the moment, under the span
// of whoever reads the stream.
func (h *Hooks) OnGap(ctx context.Context, runID string, reason events.GapReason) {
	why := keyGapReason.String(string(reason))
	ctx, span := h.tracer.Start(ctx, "aichat.gap", trace.WithAttributes(why, keyRun.String(runID)))
	defer span.End()
	h.gaps.Add(ctx, 1, metric.WithAttributes(why))
}

// WatchConnection returns the OnState option for one transport. Each outage is a
// span, from the loss of the connection until it is back or closed.
func (h *Hooks) WatchConnection() func(aichat.ConnState) {
	// A transport makes one call at a time, so these need no lock.
	var outage trace.Span
	var attempts int
	return func(state aichat.ConnState) {
		ctx := context.Background()
		h.changes.Add(ctx, 1, metric.WithAttributes(keyState.String(string(state.Status))))
		switch {
		case state.Status == aichat.StatusDisconnected && outage == nil:
			_, outage = h.tracer.Start(ctx, "aichat.reconnect")
			attempts = 0
			return
		case state.Status == aichat.StatusDisconnected:
			attempts++
			return
		case outage == nil:
			return
		case state.Status == aichat.StatusClosed:
			outage.SetStatus(codes.Error, "closed before it came back")
		default:
			attempts++
			h.reconnects.Add(ctx, 1)
		}
		outage.SetAttributes(keyAttempts.Int(attempts))
		outage.End()
		outage = nil
	}
}

// Command otel asks one question with the hooks of package instrument, and
// prints the spans and metrics as JSON lines.
//
// With no AICHAT_URL it talks to a built-in mock, which cuts the connection in
// mid-answer so that there is a gap and a reconnect to see.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/stdout/stdoutmetric"
	"go.opentelemetry.io/otel/exporters/stdout/stdouttrace"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/trace"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/examples/otel/instrument"
	"github.com/aichat/aichat/format"
	"github.com/aichat/aichat/mockserver"
)

func main() {
	if err := run(context.Background(), os.Getenv, os.Stdout, os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, "otel:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, getenv func(string) string, stdout, stderr io.Writer) (err error) {
	url, options, err := connect.FromEnv(getenv)
	switch {
	case err != nil:
		return err
	case url == "":
		mock, err := mockserver.New(mockserver.Options{})
		if err != nil {
			return err
		}
		defer mock.Close()
		mock.AddFault(mockserver.Fault{Action: mockserver.Cut, Delta: 3})
		url, options.Token = mock.TCPURL, aichat.StaticToken(mockserver.ClientToken)
		fmt.Fprintln(stderr, "Using the built-in mock: its answer is made up.")
	}

	// For a collector, put OTLP exporters in place of these two.
	spans, spansErr := stdouttrace.New(stdouttrace.WithWriter(stdout))
	points, pointsErr := stdoutmetric.New(stdoutmetric.WithWriter(stdout))
	if err := errors.Join(spansErr, pointsErr); err != nil {
		return err
	}
	traces := trace.NewTracerProvider(trace.WithBatcher(spans))
	metrics := metric.NewMeterProvider(metric.WithReader(metric.NewPeriodicReader(points)))
	defer func() { err = errors.Join(err, traces.Shutdown(ctx), metrics.Shutdown(ctx)) }()

	hooks, err := instrument.New(traces, metrics)
	if err != nil {
		return err
	}
	options.OnState = hooks.WatchConnection()
	transport, err := connect.Dial(ctx, url, options)
	if err != nil {
		return err
	}
	client := aichat.New(transport, aichat.Options{Middleware: []aichat.Middleware{hooks.Middleware}, OnGap: hooks.OnGap})
	defer client.Close()

	// This span stands for the program's own, such as that of an HTTP request.
	asking, span := traces.Tracer("example").Start(ctx, "question")
	defer span.End()
	answer, err := ask(asking, client, "What is my balance?")
	if err != nil {
		span.SetStatus(codes.Error, "no answer")
		return err
	}
	fmt.Fprintln(stderr, format.Sanitize(answer.Content))
	return nil
}

func ask(ctx context.Context, client *aichat.Client, question string) (*aichat.Run, error) {
	conv, err := client.Chat.CreateConversation(ctx, aichat.CreateConversationParams{})
	if err != nil {
		return nil, err
	}
	stream, err := client.Chat.Ask(ctx, aichat.SendMessageParams{ConversationID: conv.ID, Content: question})
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	return stream.Result(ctx)
}

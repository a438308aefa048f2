package aichat_test

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/events"
	. "github.com/aichat/aichat/internal/wiretest" //nolint:revive // these tests are its transcripts
)

func TestNextSurvivesTimeoutsShorterThanARead(t *testing.T) {
	serve := module(sending(feed...), completed)
	inBubble(t, func(r Request) {
		if r.Command == "AIChatGetRun" {
			time.Sleep(time.Second)
		}
		serve(r)
	}, func(t *testing.T, server *Server, client *aichat.Client) {
		stream := ask(t, client)
		var last events.Event
		for range 200 {
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
			if event, err := stream.Next(ctx); err == nil {
				last = event
			} else if err != io.EOF { //nolint:errorlint // it is never wrapped
				require.ErrorIs(t, err, context.DeadlineExceeded)
			}
			cancel()
		}
		assert.Equal(t, events.Completed{MessageID: "msg_2"}, last)
		assert.Len(t, server.Requests("AIChatGetRun"), 1)
	})
}

func TestResultTakesNoEvents(t *testing.T) {
	inBubble(t, module(sending(feed[:4]...), completed), func(t *testing.T, server *Server, client *aichat.Client) {
		stream := ask(t, client)
		result := make(chan error)
		go func() {
			_, err := stream.Result(t.Context())
			result <- err
		}()
		requireAnswer(t, stream)
		require.NoError(t, <-result)
		assert.Len(t, server.Requests("AIChatGetRun"), 1)
	})
}

func TestOnlyCancelStopsTheRun(t *testing.T) {
	cancelled := `{"runId":"run_1","state":"cancelled"}`
	inBubble(t, module(sending(), cancelled), func(t *testing.T, server *Server, client *aichat.Client) {
		ctx, cancel := context.WithCancel(t.Context())
		stream, err := client.Chat.Ask(ctx, aichat.SendMessageParams{ConversationID: "cnv_1", Content: "Hi"})
		require.NoError(t, err)
		cancel()
		go server.Conn().Send(Delta(1, "One "))
		requireNext(t, stream, events.Delta{Text: "One "})

		require.ErrorIs(t, follow(ctx, stream).err, context.Canceled)
		other := ask(t, client)
		require.NoError(t, other.Close())
		require.ErrorIs(t, follow(t.Context(), other).err, aichat.ErrClosed)
		assert.Empty(t, server.Requests("AIChatCancelRun"))

		began := time.Now()
		require.NoError(t, stream.Cancel(t.Context()))
		_, err = stream.Result(t.Context())
		assert.Equal(t, &aichat.RunError{RunID: "run_1", State: aichat.RunCancelled}, err)
		assert.Zero(t, time.Since(began))
		require.NoError(t, client.Shutdown(t.Context()), "neither stream is still open")
	})
}

func TestAttachGoesOnLiveBesideAnOpenStream(t *testing.T) {
	inBubble(t, module(sending(feed[:4]...), running), func(t *testing.T, server *Server, client *aichat.Client) {
		first := ask(t, client)
		synctest.Wait()
		second, err := client.Chat.Attach(t.Context(), "run_1")
		require.NoError(t, err)
		require.NoError(t, first.Close())

		requireNext(t, second, events.Delta{Text: "One 你好🌍"})
		go server.Conn().Send(feed[4])
		requireNext(t, second, events.Delta{Text: " two."})
		assert.Len(t, server.Requests("AIChatGetRun"), 1, "the one that authorises it")
	})
}

func TestAttachAlonePolls(t *testing.T) {
	partial := `{"runId":"run_1","state":"running","content":"One "}`
	synctest.Test(t, func(t *testing.T) {
		var told []events.GapReason
		server := InMemory(t, module(nil, partial, completed))
		client := dial(t, server, aichat.Options{OnGap: func(_ context.Context, _ string, reason events.GapReason) { told = append(told, reason) }})
		stream, err := client.Chat.Attach(t.Context(), "run_1")
		require.NoError(t, err)
		server.Conn().Send(Delta(1, "not the start"))
		assert.Equal(t, []events.Event{events.Gap{Reason: events.GapAttached}, events.Delta{Text: "One "}}, requireAnswer(t, stream).events[:2])
		assert.Equal(t, []events.GapReason{events.GapAttached}, told)
	})
	_, err := replying(404, `{"error":"NOT_FOUND"}`).Chat.Attach(t.Context(), "run_1")
	require.ErrorIs(t, err, aichat.ErrNotFound)
}

func TestARepeatedQuestionIsNotTakenForANewRun(t *testing.T) {
	again := func(r Request) {
		r.Conn.Send(r.Answer(200, `{"runId":"run_1","state":"running","idempotent":true}`), Delta(1, "你好🌍"))
	}
	inBubble(t, module(again, completed), func(t *testing.T, _ *Server, client *aichat.Client) {
		stream, err := client.Chat.Ask(t.Context(), aichat.SendMessageParams{ConversationID: "cnv_1", Content: "Hi", RequestID: "again"})
		require.NoError(t, err)
		assert.True(t, stream.Receipt().Idempotent)
		assert.Equal(t, events.Delta{Text: answer}, requireAnswer(t, stream).events[1])
	})
}

func TestShutdownWaitsForOpenStreams(t *testing.T) {
	inBubble(t, module(sending(), running, completed), func(t *testing.T, _ *Server, client *aichat.Client) {
		stream := ask(t, client)
		done := make(chan error, 1)
		go func() { done <- client.Shutdown(t.Context()) }()
		synctest.Wait()
		assert.Empty(t, done)
		_, err := client.Chat.Ask(t.Context(), aichat.SendMessageParams{ConversationID: "cnv_2", Content: "Hi"})
		require.ErrorIs(t, err, aichat.ErrClosed)
		require.ErrorIs(t, err, aichat.ErrNotSent)

		requireAnswer(t, stream)
		require.NoError(t, <-done)
		_, err = client.Ping(t.Context())
		require.ErrorIs(t, err, aichat.ErrClosed)
	})
	inBubble(t, module(sending(), running), func(t *testing.T, _ *Server, client *aichat.Client) {
		stream := ask(t, client)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, client.Shutdown(ctx), context.DeadlineExceeded)
		require.ErrorIs(t, follow(t.Context(), stream).err, aichat.ErrClosed)
	})
}

func TestShutdownFinishesWhatIsInFlight(t *testing.T) {
	serve := module(sending(feed...), completed)
	inBubble(t, func(r Request) {
		if r.Command == "AIHealth" {
			time.AfterFunc(time.Second, func() { r.Reply(200, `{"status":"ok"}`) })
		} else {
			serve(r)
		}
	}, func(t *testing.T, _ *Server, client *aichat.Client) {
		unread := ask(t, client)
		go func() {
			_, err := client.Health(t.Context())
			assert.NoError(t, err)
		}()
		synctest.Wait()
		require.NoError(t, client.Shutdown(t.Context()))
		requireAnswer(t, unread)
	})
}

func TestOneWaiterLeavingStrandsNoOther(t *testing.T) {
	for range 200 {
		inBubble(t, module(sending(), completed), func(t *testing.T, _ *Server, client *aichat.Client) {
			stream := ask(t, client)
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			defer cancel()
			go follow(ctx, stream)
			go stream.Result(ctx) //nolint:errcheck // it times out
			_, err := stream.Result(t.Context())
			require.NoError(t, err)
			requireAnswer(t, stream)
		})
	}
}

func TestEventsEndWithTheirContextThoughMoreWait(t *testing.T) {
	inBubble(t, module(sending(feed[:3]...), running), func(t *testing.T, _ *Server, client *aichat.Client) {
		stream := ask(t, client)
		synctest.Wait()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var errs []error
		for _, err := range stream.Events(ctx) {
			cancel()
			errs = append(errs, err)
		}
		require.Len(t, errs, 2)
		require.ErrorIs(t, errs[1], context.Canceled)
	})
}

func TestATimeoutInResultLeavesTheReaderTyping(t *testing.T) {
	for name, read := range map[string]func(context.Context, *aichat.Stream, func(events.Event)){
		"Events": func(ctx context.Context, stream *aichat.Stream, take func(events.Event)) {
			for event, err := range stream.Events(ctx) {
				require.NoError(t, err)
				take(event)
			}
		},
		"Next": func(ctx context.Context, stream *aichat.Stream, take func(events.Event)) {
			for event, err := stream.Next(ctx); err == nil; event, err = stream.Next(ctx) {
				take(event)
			}
		},
	} {
		inBubble(t, module(sending(feed[:3]...), completed), func(t *testing.T, server *Server, client *aichat.Client) {
			stream := ask(t, client)
			var got []events.Event
			read(t.Context(), stream, func(event events.Event) {
				got = append(got, event)
				if event == (events.Delta{Text: "One "}) {
					ctx, cancel := context.WithTimeout(t.Context(), time.Second)
					defer cancel()
					_, err := stream.Result(ctx)
					require.ErrorIs(t, err, context.DeadlineExceeded)
					server.Conn().Send(feed[3])
					synctest.Wait()
				}
			})
			assert.Equal(t, events.Delta{Text: "你好🌍"}, got[3], name)
		})
	}
}

func TestAttachIsAuthorisedEvenBesideAnOpenStream(t *testing.T) {
	inBubble(t, AnsweringPings(func(r Request) {
		if r.Command == "AIChatSendMessage" {
			sending(feed[:4]...)(r)
		} else {
			r.Reply(401, `{"error":"PERMISSION_DENIED"}`)
		}
	}), func(t *testing.T, _ *Server, client *aichat.Client) {
		defer ask(t, client).Close()
		_, err := client.Chat.Attach(t.Context(), "run_1")
		require.ErrorIs(t, err, aichat.ErrUnauthorized)
	})
}

func TestShutdownFollowsAQuestionThatIsBeingSent(t *testing.T) {
	slowly := func(r Request) { time.AfterFunc(time.Second, func() { sending(feed...)(r) }) }
	inBubble(t, module(slowly, completed), func(t *testing.T, _ *Server, client *aichat.Client) {
		done := make(chan error)
		time.AfterFunc(time.Millisecond, func() { done <- client.Shutdown(t.Context()) })
		stream, began := ask(t, client), time.Now()
		require.NoError(t, <-done)
		assert.Zero(t, time.Since(began))
		requireAnswer(t, stream)
	})
}

func TestAZeroStreamSaysWhatIsWrong(t *testing.T) {
	var stream aichat.Stream
	_, nextErr := stream.Next(t.Context())
	_, resultErr := stream.Result(t.Context())
	for _, err := range []error{nextErr, resultErr, stream.Cancel(t.Context()), follow(t.Context(), &stream).err} {
		require.ErrorContains(t, err, "did not come from Ask or Attach")
	}
	assert.Empty(t, stream.Text())
	require.NoError(t, stream.Close())
}

func TestTextAndReceipt(t *testing.T) {
	inBubble(t, module(sending(Delta(1, "A draft")), completed), func(t *testing.T, _ *Server, client *aichat.Client) {
		stream := ask(t, client)
		synctest.Wait()
		assert.Equal(t, "A draft", stream.Text())
		assert.Equal(t, "msg_1", stream.Receipt().MessageID)
		requireAnswer(t, stream)
		assert.Equal(t, answer, stream.Text())

		attached, err := client.Chat.Attach(t.Context(), "run_1")
		require.NoError(t, err)
		assert.Equal(t, answer, attached.Text())
		assert.Nil(t, attached.Receipt())
	})
}

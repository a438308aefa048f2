package aichat_test

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/events"
	. "github.com/aichat/aichat/internal/wiretest" //nolint:revive // these tests are its transcripts
)

const (
	answer    = "One 你好🌍 two."
	table     = `[{"type":"table","schema":1,"columns":[{"key":"profit","format":"money"}],"rows":[{"profit":-18.40}]}]`
	receipt   = `{"runId":"run_1","messageId":"msg_1","state":"queued","idempotent":false}`
	running   = `{"runId":"run_1","state":"running","content":"","blocks":[]}`
	completed = `{"runId":"run_1","state":"completed","content":"` + answer + `","blocks":` + table + `,"answerMessageId":"msg_2"}`
)

var feed = []string{
	Event("queued", 1), Event("started", 2), Delta(3, "One "), Delta(4, "你好🌍"), Delta(5, " two."),
	Event("blocks", 6, `"blocks":`+table), Event("completed", 7, `"preview":"One"`),
}

func without(i int) []string { return slices.Delete(slices.Clone(feed), i, i+1) }

func replacing(i int, frames ...string) []string {
	return slices.Replace(slices.Clone(feed), i, i+1, frames...)
}

// sending answers a question with the receipt and then the frames.
func sending(frames ...string) func(Request) {
	return func(r Request) { r.Conn.Send(append([]string{r.Answer(200, receipt)}, frames...)...) }
}

// module answers a question with send, and reads with runs in turn, the last for good.
func module(send func(Request), runs ...string) func(Request) {
	return AnsweringPings(func(r Request) {
		if r.Command == "AIChatSendMessage" {
			send(r)
		} else {
			r.Reply(200, runs[min(r.N, len(runs))-1])
		}
	})
}

func requireAnswer(t *testing.T, stream *aichat.Stream) transcript {
	t.Helper()
	tr := follow(t.Context(), stream)
	require.NoError(t, tr.err)
	require.Equal(t, answer, tr.text)
	run, err := stream.Result(t.Context())
	require.NoError(t, err)
	require.Equal(t, answer, run.Content)
	require.Equal(t, "-18.40", run.Blocks[0].(*blocks.Table).Rows.Get(0, "profit").String())
	require.Equal(t, []events.Event{events.Blocks{Blocks: run.Blocks}, events.Completed{MessageID: "msg_2"}}, tr.events[len(tr.events)-2:])
	return tr
}

func TestTheStoredAnswerArrives(t *testing.T) {
	stranger := strings.ReplaceAll(Delta(3, "Wrong "), "run_1", "run_9")
	for name, c := range map[string]struct {
		send   func(Request)
		gaps   int
		silent bool // only the silence shows that the run is over
	}{
		"nothing is lost":         {send: sending(feed...)},
		"the first delta is lost": {send: sending(without(2)...), gaps: 1},
		"a middle delta is lost":  {send: sending(without(3)...), gaps: 1},
		"the last delta is lost":  {send: sending(without(4)...), gaps: 1},
		"blocks is lost":          {send: sending(without(5)...), gaps: 1},
		"completed is lost":       {send: sending(without(6)...), silent: true},
		"every event is lost":     {send: sending(), silent: true},
		"events beat the reply":   {send: func(r Request) { r.Conn.Send(append(slices.Clone(feed), r.Answer(200, receipt))...) }},
		"a byte at a time": {send: func(r Request) {
			for _, b := range []byte(r.Answer(200, receipt) + "\r\n" + strings.Join(feed, "\r\n") + "\r\n") {
				_, _ = r.Conn.Write([]byte{b})
			}
		}},
		"the connection is cut": {send: func(r Request) { sending(feed[:4]...)(r); r.Conn.Close() }, gaps: 1},
		"a delta is repeated":   {send: sending(replacing(3, feed[3], feed[2], feed[3])...)},
		"a sequence of -1":      {send: sending(replacing(3, Delta(-1, "你好🌍"))...), gaps: 1},
		"a sequence of 2^62":    {send: sending(replacing(3, Delta(1<<62, "你好🌍"))...), gaps: 1},
		"no sequence":           {send: sending(replacing(3, strings.Replace(feed[3], `"sequence":4,`, "", 1))...), gaps: 1},
		"data is null":          {send: sending(replacing(3, `{"event":"module:event","type":"ai.run.delta","data":null}`)...), gaps: 1},
		"half a surrogate pair": {send: sending(replacing(3, Delta(4, `你好\ud83c`))...), gaps: 1},
		"bad UTF-8":             {send: sending(replacing(3, Delta(4, "你好\xf0\x9f"))...), gaps: 1},
		"an unknown event type": {send: sending(replacing(1, Event("thinking", 2, `"mood":[1]`))...)},
		"a newer schema":        {send: sending(replacing(3, strings.Replace(Delta(4, "?"), `_version":1`, `_version":2`, 1))...), gaps: 1},
		"a stranger's run":      {send: func(r Request) { r.Conn.Send(stranger); sending(replacing(2, stranger, feed[2])...)(r) }},
		"other traffic": {send: sending(replacing(3, `["t","EURUSD",1.0851,1.0853,1789080000]`, "", "<html>",
			`{"event":"trade:event","type":1,"data":{}}`, strings.ReplaceAll(feed[3], ",", ",\n"))...)},
	} {
		check := func(t *testing.T, server *Server, options aichat.Options) {
			tr := requireAnswer(t, ask(t, dial(t, server, options)))
			assert.Equal(t, c.gaps, tr.gaps)
			assert.Len(t, server.Requests("AIChatGetRun"), 1)
			for _, event := range tr.events {
				assert.IsNotType(t, events.Replace{}, event, "a wrong fragment was shown")
			}
		}
		t.Run(name+"/loopback", func(t *testing.T) {
			t.Parallel()
			var options aichat.Options
			if c.silent {
				options.Silence.Min = 10 * time.Millisecond
			}
			check(t, Start(t, module(c.send, completed)), options)
		})
		t.Run(name+"/with the default times", func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				check(t, InMemory(t, module(c.send, completed)), aichat.Options{})
				if !c.silent && name != "the connection is cut" {
					assert.Zero(t, time.Since(began), "the final event triggers the read")
				}
			})
		})
	}
}

// inBubble runs a test against a server in memory, on a fake clock.
func inBubble(t *testing.T, handle func(Request), test func(*testing.T, *Server, *aichat.Client)) {
	synctest.Test(t, func(t *testing.T) {
		server := InMemory(t, handle)
		test(t, server, dial(t, server, aichat.Options{}))
	})
}

func requireNext(t *testing.T, stream *aichat.Stream, want ...events.Event) {
	t.Helper()
	for _, event := range want {
		got, err := stream.Next(t.Context())
		require.NoError(t, err)
		require.Equal(t, event, got)
	}
}

func TestALoneDeltaComesAtOnce(t *testing.T) {
	inBubble(t, module(sending(), completed), func(t *testing.T, server *Server, client *aichat.Client) {
		stream, began := ask(t, client), time.Now()
		for i, text := range []string{"One ", "你好🌍"} {
			go server.Conn().Send(Delta(int64(i), text))
			requireNext(t, stream, events.Delta{Text: text})
		}
		assert.Zero(t, time.Since(began))
	})
}

func TestAFinalEventOnlyTriggersReads(t *testing.T) {
	inBubble(t, module(sending(feed...), running, running, completed), func(t *testing.T, server *Server, client *aichat.Client) {
		assert.Zero(t, requireAnswer(t, ask(t, client)).gaps)
		assert.Len(t, server.Requests("AIChatGetRun"), 3)
	})
}

func TestTheStoredTextWins(t *testing.T) {
	inBubble(t, module(sending(replacing(3, Delta(4, "draft"))...), completed), func(t *testing.T, _ *Server, client *aichat.Client) {
		assert.Contains(t, requireAnswer(t, ask(t, client)).events, events.Replace{Text: answer})
	})
}

func TestAStreamThatCannotFinishSaysWhy(t *testing.T) {
	for cause, c := range map[string]struct {
		frames []string
		run    string
		after  time.Duration
	}{
		`still "running"`:        {feed, running, 30 * time.Second},
		`unknown state "paused"`: {nil, `{"runId":"run_1","state":"paused"}`, 30 * time.Second},
		`no value for "content"; the keys are [runId, state, text]`: {feed, `{"runId":"run_1","state":"completed","text":"x"}`, 0},
		`about run "run_2"`: {feed, strings.Replace(completed, "run_1", "run_2", 1), 0},
	} {
		inBubble(t, module(sending(c.frames...), c.run), func(t *testing.T, _ *Server, client *aichat.Client) {
			stream, began := ask(t, client), time.Now()
			tr := follow(t.Context(), stream)
			require.ErrorIs(t, tr.err, aichat.ErrUnexpectedReply)
			require.ErrorContains(t, tr.err, cause)
			require.ErrorContains(t, tr.err, "run_1")
			assert.WithinRange(t, time.Now(), began.Add(c.after), began.Add(c.after*4/3))
			_, err := stream.Result(t.Context())
			assert.Equal(t, tr.err, err)
		})
	}
}

func TestAnUnknownStateThatPassesDoesNoHarm(t *testing.T) {
	inBubble(t, module(sending(), `{"runId":"run_1","state":"paused"}`, completed), func(t *testing.T, _ *Server, client *aichat.Client) {
		requireAnswer(t, ask(t, client))
	})
}

func TestAFailedRunKeepsWhatWasShown(t *testing.T) {
	failed := `{"runId":"run_1","state":"failed","errorCode":"AI_MODEL_ERROR"}`
	inBubble(t, module(sending(Delta(1, "One "), Event("failed", 2)), failed), func(t *testing.T, _ *Server, client *aichat.Client) {
		stream := ask(t, client)
		assert.Equal(t, transcript{events: []events.Event{events.Delta{Text: "One "}, events.Failed{ErrorCode: "AI_MODEL_ERROR"}}, text: "One "},
			follow(t.Context(), stream))
		run, err := stream.Result(t.Context())
		assert.Equal(t, &aichat.RunError{RunID: "run_1", State: aichat.RunFailed, Code: "AI_MODEL_ERROR"}, err)
		assert.Equal(t, aichat.RunFailed, run.State)
		_, err = stream.Next(t.Context())
		assert.Equal(t, io.EOF, err)
	})
}

func TestARunWithoutBlocksTakesTheEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		server := InMemory(t, module(sending(feed...), strings.Replace(completed, `"blocks"`, `"tables"`, 1)))
		requireAnswer(t, ask(t, dial(t, server, aichat.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})))
		assert.Contains(t, log.String(), "WARN")
	})
}

func TestPollsArePaced(t *testing.T) {
	for name, c := range map[string]struct {
		frames []string
		want   []time.Duration // in milliseconds
	}{
		"in silence":  {nil, []time.Duration{2000, 4000, 5000, 5000}},
		"after a gap": {[]string{Delta(9, "x")}, []time.Duration{250, 500, 1000, 1000}},
	} {
		var reads []time.Time
		serve := module(sending(c.frames...), running, running, running, completed)
		inBubble(t, func(r Request) {
			if r.Command != "AIPing" {
				reads = append(reads, time.Now())
			}
			serve(r)
		}, func(t *testing.T, _ *Server, client *aichat.Client) {
			requireAnswer(t, ask(t, client))
			for i, want := range c.want {
				wait := reads[i+1].Sub(reads[i])
				assert.InEpsilon(t, want*time.Millisecond, wait, 0.2, name)
				assert.NotEqual(t, want*time.Millisecond, wait, "every interval has jitter")
			}
		})
	}
}

func TestEventsKeepSilenceAway(t *testing.T) {
	inBubble(t, module(sending(), completed), func(t *testing.T, server *Server, client *aichat.Client) {
		stream := ask(t, client)
		go func() {
			for _, frame := range feed {
				time.Sleep(1500 * time.Millisecond)
				server.Conn().Send(frame)
			}
		}()
		began := time.Now()
		requireAnswer(t, stream)
		assert.Equal(t, 7*1500*time.Millisecond, time.Since(began))
		assert.Len(t, server.Requests("AIChatGetRun"), 1)
	})
}

func TestARunInAnUnknownStateIsKeptWhileItMakesProgress(t *testing.T) {
	const processing = `{"runId":"run_1","state":"processing","content":"%s"}`
	for name, progress := range map[string]func(server *Server, text string){
		"by deltas": func(server *Server, text string) { server.Conn().Send(Delta(int64(len(text)), "x")) },
		"by reads":  nil,
	} {
		var stored atomic.Value
		stored.Store(fmt.Sprintf(processing, ""))
		inBubble(t, func(r Request) { module(sending(), stored.Load().(string))(r) }, func(t *testing.T, server *Server, client *aichat.Client) {
			stream := ask(t, client)
			go func() {
				for text := "x"; len(text) <= 10; text += "x" {
					time.Sleep(20 * time.Second)
					if progress != nil {
						progress(server, text)
					} else {
						stored.Store(fmt.Sprintf(processing, text))
					}
				}
				stored.Store(completed)
			}()
			_, err := stream.Result(t.Context())
			require.NoError(t, err, name)
		})
	}
}

package tcp_test

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/wiretest"
	"github.com/aichat/aichat/tcp"
)

// A reply is decoded in the pass that finds where its data ends, which assumes nothing of the frame around it.
func TestAReplyReadsTheSameInAnyFrame(t *testing.T) {
	const head, good = `{"extID":"ID","status":200,"data":`, `{"runId":"r","state":"completed","content":"$900","blocks":[],"pad":"PAD"}`
	for frame, want := range map[string]string{
		head + good + `}`: "$900",
		head + " " + good + ` , "took" : {"ms":1} }`:                                "$900",
		`{"data":` + good + `,"extID":"ID","status":200}`:                           "$900",
		`{"extID":"ID","data":` + good + `,"status":200}`:                           "$900",
		head + strings.Replace(good, "$900", "$9,000", 1) + `,"data":` + good + `}`: "$900",
		head + strings.Replace(good, "$900", "$900\xff", 1) + `}`:                   "$900\uFFFD",
		head + good + `,"status":404}`:                                              "status 404",
		head + good + `} trailing`:                                                  "not valid JSON",
		head + good:                                                                 "not valid JSON",
		head + strings.Replace(good, "content", "text", 1) + `}`:                    `no value for "content"`,
	} {
		var results []string
		for _, pad := range []string{"", strings.Repeat("x", 5000)} {
			client, _ := connect(t, wiretest.Start(t, wiretest.AnsweringPings(func(r request) {
				r.Conn.Send(strings.NewReplacer(`"ID"`, `"`+r.ExtID+`"`, "PAD", pad).Replace(frame))
			})), tcp.Options{})
			run, err := client.Chat.GetRun(t.Context(), "r")
			if err != nil {
				results = append(results, err.Error())
			} else {
				results = append(results, fmt.Sprint(run.Content, strings.Replace(string(run.Raw), pad, "", 1)))
			}
		}
		assert.Contains(t, results[0], want, frame)
		assert.Equal(t, results[0], results[1], frame)
	}
}

func TestMiddlewareStillChangesAReplyThatIsDecodedAlready(t *testing.T) {
	server := wiretest.Start(t, wiretest.AnsweringPings(func(r request) {
		r.Reply(200, `{"runId":"r","state":"running","content":"old","pad":"`+strings.Repeat("x", 5000)+`"}`)
	}))
	_, conn := connect(t, server, tcp.Options{})
	for name, change := range map[string]func(*aichat.Reply){
		"in a copy": func(r *aichat.Reply) { r.Data = bytes.Replace(r.Data, []byte("old"), []byte("new"), 1) },
		"in place":  func(r *aichat.Reply) { copy(r.Data, bytes.Replace(r.Data, []byte("old"), []byte("new"), 1)) },
	} {
		client := aichat.New(conn, aichat.Options{Middleware: []aichat.Middleware{func(next aichat.Handler) aichat.Handler {
			return func(ctx context.Context, req *aichat.Request) (*aichat.Reply, error) {
				reply, err := next(ctx, req)
				require.NoError(t, err)
				change(reply)
				return reply, nil
			}
		}}})
		run, err := client.Chat.GetRun(t.Context(), "r")
		require.NoError(t, err)
		assert.Equal(t, "new", run.Content, name)
	}
}

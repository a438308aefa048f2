package aichat_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
)

// failing returns a client whose every call fails with err.
func failing(err error) *aichat.Client {
	fail := func(aichat.Handler) aichat.Handler {
		return func(context.Context, *aichat.Request) (*aichat.Reply, error) { return nil, err }
	}
	return aichat.New(handler(nil), aichat.Options{Middleware: []aichat.Middleware{fail}})
}

func TestAnErrorHoldsNoSearchTextInAnyEscaping(t *testing.T) {
	const query = `is CANARY's P&L = 5% "high" für EUR/USD + <CANARY>?`
	ours := strings.ReplaceAll(url.QueryEscape(query), "+", "%20")
	asJSON, _ := json.Marshal(query)
	for name, echo := range map[string]string{
		"as it is": query, "as we send it": ours, "a form": url.QueryEscape(query), "a path": url.PathEscape(query),
		"lower-case hex": regexp.MustCompile(`%..`).ReplaceAllStringFunc(ours, strings.ToLower),
		"twice":          url.QueryEscape(ours), "HTML": html.EscapeString(query), "a path in HTML": html.EscapeString(url.PathEscape(query)),
		"JSON": string(asJSON), "ASCII JSON": strings.ReplaceAll(strconv.QuoteToASCII(query), "/", `\/`),
		"a log": strings.NewReplacer(`"`, `\x22`, "ü", `\xC3\xBC`).Replace(query), "cut short": ours[:60], "its end": query[20:],
	} {
		text := "cannot serve " + echo + " now"
		quoted, _ := json.Marshal(text)
		for _, client := range []*aichat.Client{
			replying(502, "<p>"+text), replying(400, `{"error":"INVALID_DATA","message":`+string(quoted)+`}`), failing(errors.New(text)),
		} {
			_, err := client.Chat.SearchKnowledge(t.Context(), aichat.SearchKnowledgeParams{Query: query})
			assert.Regexp(t, `cannot serve ?"?\[redacted\]"? ?now`, err.Error(), name)
			assert.NotContains(t, fmt.Sprintf("%#v", err), "CANARY", name)
		}
	}

	_, err := replying(400, `{"message":"a+b%20c: is the limit high?"}`).Chat.SearchKnowledge(t.Context(), aichat.SearchKnowledgeParams{Query: query})
	require.ErrorContains(t, err, "a+b%20c: is the limit high?")
	_, err = replying(409, `{"error":"AI_CONVERSATION_BUSY"}`).Chat.SendMessage(t.Context(), aichat.SendMessageParams{Content: "What is AI_CONVERSATION_BUSY?"})
	require.ErrorIs(t, err, aichat.ErrConversationBusy)
	_, err = failing(fmt.Errorf("%s: %w", ours, aichat.ErrNotSent)).Chat.SearchKnowledge(t.Context(), aichat.SearchKnowledgeParams{Query: query})
	require.ErrorIs(t, err, aichat.ErrNotSent)
}

func TestAnErrorHasTheRequestIDThatWasSent(t *testing.T) {
	for want, field := range map[string]aichat.Field{
		"theirs": aichat.WithField("requestId", "theirs"), "7": aichat.WithField("requestId", 7),
		"": aichat.WithoutField("requestId"), "ours": aichat.WithField("other", 1),
	} {
		for _, client := range []*aichat.Client{replying(504, `{}`), replying(200, `{}`), failing(errors.New("cut"))} {
			_, err := client.Chat.SendMessage(t.Context(), aichat.SendMessageParams{RequestID: "ours"}, field)
			var failure *aichat.Error
			require.ErrorAs(t, err, &failure)
			assert.Equal(t, want, failure.RequestID)
		}
	}
}

func TestAnUnexpectedReplySaysHowToLearnTheServer(t *testing.T) {
	const advice = "aichat conform --learn"
	_, err := replying(200, `{"id":"r"}`).Chat.GetRun(t.Context(), "r")
	for _, err := range []error{err, &aichat.StreamError{Err: err}, &aichat.StreamError{Err: aichat.ErrUnexpectedReply}} {
		assert.Equal(t, 1, strings.Count(err.Error(), advice), err)
	}
	_, err = replying(404, `{}`).Chat.GetRun(t.Context(), "r")
	assert.NotContains(t, err.Error(), advice)
}

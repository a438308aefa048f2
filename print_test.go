package aichat_test

import (
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/schema"
)

func mustDecode[T any](t *testing.T, data string) *T {
	t.Helper()
	result, err := aichat.DecodeRaw[T]([]byte(data))
	require.NoError(t, err)
	return result
}

func TestPrintingHidesChatTextAndNothingElse(t *testing.T) {
	const (
		blocks       = `[{"type":"metrics","items":[{"key":"secret","value":"secret"}]}]`
		run          = `{"runId":"r","state":"failed","content":"secret","blocks":` + blocks + `,"errorCode":"SHOWN","login":7}`
		conversation = `{"conversationId":"c","title":"secret","agentId":"SHOWN"}`
		message      = `{"messageId":"SHOWN","role":"user","content":"secret","metadata":{"blocks":` + blocks + `}}`
	)
	for _, v := range []any{
		mustDecode[aichat.Run](t, run), *mustDecode[aichat.RunDetails](t, run), mustDecode[aichat.Message](t, message),
		mustDecode[aichat.Page[aichat.Conversation]](t, `{"rows":[`+conversation+`]}`),
		mustDecode[aichat.Page[aichat.AgentSummary]](t, `{"rows":[{"agentId":"SHOWN"}]}`),
		mustDecode[aichat.History](t, `{"conversation":`+conversation+`,"messages":[`+message+`]}`),
		mustDecode[aichat.History](t, `{"messages":[],"activeRun":`+run+`}`),
		aichat.SendMessageParams{Content: "secret", RequestID: "SHOWN"},
		aichat.UpdateConversationParams{ConversationID: "SHOWN", Title: new("secret")},
		aichat.Request{Command: "SHOWN", Data: []byte(`"secret"`)},
	} {
		var text, json strings.Builder
		slog.New(slog.NewMultiHandler(slog.NewTextHandler(&text, nil), slog.NewJSONHandler(&json, nil))).Info("", "v", v)
		for _, printed := range []string{fmt.Sprint(v), fmt.Sprintf("%+v", v), text.String(), json.String()} {
			assert.Contains(t, printed, "SHOWN")
			assert.NotRegexp(t, `secret|115 101 99|c2VjcmV0|panic`, printed)
		}
	}
	assert.Equal(t, "{ID:t Name:Greeting Body:Hello Version:2 Raw:[63 bytes]}",
		fmt.Sprintf("%+v", mustDecode[aichat.Template](t, `{"templateId":"t","name":"Greeting","body":"Hello","version":2}`)))
}

// A type that is added must not print its Raw or its chat text.
func TestEveryTypeThatNeedsToPrintsItself(t *testing.T) {
	var check func(*schema.Type) (private bool)
	check = func(typ *schema.Type) (private bool) {
		if typ.Kind == schema.List {
			return check(typ.Elem)
		}
		for _, f := range typ.Fields {
			private = check(f.Type) || f.Private || private
		}
		if typ.Kind == schema.Record {
			_, hasRaw := typ.Go.FieldByName("Raw")
			assert.True(t, !private && !hasRaw || typ.Go.Implements(reflect.TypeFor[fmt.Stringer]()), "%v needs String", typ.Go)
			assert.True(t, !private || typ.Go.Implements(reflect.TypeFor[slog.LogValuer]()), "%v needs LogValue", typ.Go)
		}
		return private
	}
	for _, c := range aichat.Commands() {
		check(schema.Of(c.Params))
		check(schema.Of(c.Result))
	}
}

package aichat_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/schema"
)

var (
	// usualValues are the forms that a server may give each kind of value.
	usualValues = map[schema.Kind][]string{
		schema.String:  {`"completed"`, `"pending"`, `"é\n\u00e9"`, `42`},
		schema.Flag:    {`true`, `false`, `1`, `"0"`},
		schema.Int:     {`5`, `"5"`, `-1`, `2e3`},
		schema.Float:   {`0.25`, `"1"`},
		schema.Decimal: {`0.123456789012345678901234567891`, `"12.5"`, `7`},
		schema.Time:    {`1789080000`, `"1789080000"`, `1789080000000`, `"2026-09-11T00:40:00+02:00"`, `0`},
		schema.Blocks:  {`[]`, table},
	}
	oddValues = []string{`null`, `""`, `[]`, `{}`, `"soon"`, `1.5`, `true`, `[1]`, `{"a":1}`, `1e999`}
)

// drawValue returns JSON for a type, which now and then does not fit it.
func drawValue(random *rand.Rand, t *schema.Type) string {
	switch {
	case random.IntN(25) == 0:
		return oddValues[random.IntN(len(oddValues))]
	case t.Kind == schema.Record:
		return object(drawMembers(random, t))
	case t.Kind == schema.List:
		return "[" + drawValue(random, t.Elem) + "]"
	}
	return usualValues[t.Kind][random.IntN(len(usualValues[t.Kind]))]
}

// drawMembers returns most of a record's fields and an unknown one, in any order.
func drawMembers(random *rand.Rand, t *schema.Type) (names, values []string) {
	for _, i := range random.Perm(len(t.Fields) + 1) {
		if i == len(t.Fields) {
			names, values = append(names, `"unknown"`), append(values, `[{"x":1}]`)
		} else if random.IntN(25) > 0 {
			names, values = append(names, strconv.Quote(t.Fields[i].Name)), append(values, drawValue(random, t.Fields[i].Type))
		}
	}
	return names, values
}

func object(names, values []string) string {
	var members []string
	for i := range names {
		members = append(members, names[i]+":"+values[i])
	}
	return "{" + strings.Join(members, ",") + "}"
}

// readsAlike checks the property for one type, and returns the type.
func readsAlike[T any](t *testing.T) reflect.Type {
	random := rand.New(rand.NewPCG(1, 2))
	read := 0
	for range 100 {
		names, values := drawMembers(random, schema.For[T]())
		alone := object(names, values)
		asTable := fmt.Sprintf(`{"rows":[[%s]],"structure":[%s]}`, strings.Join(values, ","), strings.Join(names, ","))
		want, wantErr := aichat.DecodeRaw[T]([]byte(alone))

		for _, list := range []string{`{"rows":[` + alone + `]}`, asTable} {
			page, err := aichat.DecodeRaw[aichat.Page[T]]([]byte(list))
			if wantErr != nil {
				require.Error(t, err, list)
				cause := strings.SplitN(wantErr.Error(), ": ", 3)[2]
				require.ErrorContains(t, err, cause, list)
				continue
			}
			require.NoError(t, err, list)
			require.Equal(t, []T{*want}, page.Rows, list)
		}
		if wantErr != nil {
			continue
		}
		read++
		if errorOf[T](`{}`) != nil { // a record with no required field takes the table for itself
			oneRow, err := aichat.DecodeRaw[T]([]byte(asTable))
			require.NoError(t, err, asTable)
			require.Equal(t, want, oneRow, asTable)
		}

		// What is written from the declarations reads back, in each of the platform's styles.
		written, err := schema.Encode(want, schema.Style{})
		require.NoError(t, err)
		styled, err := schema.Encode(aichat.Page[T]{Rows: []T{*want}}, schema.Style{NumericFlags: true, ArrayRows: true})
		require.NoError(t, err)
		if page, err := aichat.DecodeRaw[aichat.Page[T]](styled); err == nil {
			again, _ := schema.Encode(page.Rows[0], schema.Style{})
			require.JSONEq(t, string(written), string(again))
		} else {
			require.ErrorContains(t, err, "no value for", "only a field that was left out leniently may be missed")
		}
	}
	require.Greater(t, read, 20, "%T", *new(T))
	return reflect.TypeFor[T]()
}

func TestEachRecordReadsTheSameAloneInAListAndAsAnArrayRow(t *testing.T) {
	checked := []reflect.Type{
		readsAlike[aichat.Agent](t), readsAlike[aichat.AgentSummary](t), readsAlike[aichat.Binding](t), readsAlike[aichat.Conversation](t),
		readsAlike[aichat.Document](t), readsAlike[aichat.Draft](t), readsAlike[aichat.Feedback](t), readsAlike[aichat.FeedbackReceipt](t),
		readsAlike[aichat.Health](t), readsAlike[aichat.History](t), readsAlike[aichat.KnowledgeStatus](t), readsAlike[aichat.Message](t),
		readsAlike[aichat.Model](t), readsAlike[aichat.Notification](t), readsAlike[aichat.Pong](t), readsAlike[aichat.Receipt](t),
		readsAlike[aichat.Run](t), readsAlike[aichat.RunDetails](t), readsAlike[aichat.RunStatus](t), readsAlike[aichat.RunSummary](t),
		readsAlike[aichat.SearchHit](t), readsAlike[aichat.Template](t), readsAlike[aichat.Tool](t), readsAlike[aichat.Usage](t),
		readsAlike[aichat.WorkflowEvent](t),
	}
	for _, c := range aichat.Commands() {
		result := schema.Of(c.Result)
		if rows := result.Field("rows"); rows != nil {
			result = rows.Type.Elem
		}
		if len(result.Fields) > 0 {
			assert.Contains(t, checked, result.Go, c.Name)
		}
	}
}

func errorOf[T any](data string) error {
	_, err := aichat.DecodeRaw[T]([]byte(data))
	return err
}

func TestAFieldThatADecisionOrATotalRestsOnMustCome(t *testing.T) {
	const audited = `"runId":"r","state":"completed","content":"Hi"`
	for want, err := range map[string]error{
		`messages/0: no value for "content"; the keys are [messageId, role, text]`: errorOf[aichat.History](
			`{"messages":[{"messageId":"m","role":"user","text":"secret"}]}`),
		`messages/0: no value for "role"`:           errorOf[aichat.History](`{"messages":[{"messageId":"m","content":""}]}`),
		`messages/0/metadata: want a JSON object`:   errorOf[aichat.History](`{"messages":[{"metadata":"{\"blocks\":[]}"}]}`),
		`no value for "requiresApproval"`:           errorOf[aichat.Binding](`{"bindingId":"b","event":"e","requires_approval":true,"enabled":true}`),
		`requiresApproval: want true, false`:        errorOf[aichat.Binding](`{"bindingId":"b","event":"e","requiresApproval":"secret"}`),
		`no value for "text"`:                       errorOf[aichat.Notification](`{"notificationId":"n","state":"pending","login":1,"body":"secret"}`),
		`no value for "rating"`:                     errorOf[aichat.Feedback](`{"feedbackId":"f","vote":1}`),
		`no value for "usage"`:                      errorOf[aichat.RunSummary](`{` + audited + `,"tokens":{"in":1}}`),
		`usage: no value for "inputTokens"`:         errorOf[aichat.RunSummary](`{` + audited + `,"usage":{"input_tokens":1}}`),
		`usage/inputTokens: want a whole number`:    errorOf[aichat.RunDetails](`{` + audited + `,"usage":{"inputTokens":"many","outputTokens":1}}`),
		`usage: no value for "outputTokens"`:        errorOf[aichat.RunDetails](`{` + audited + `,"usage":{"inputTokens":1}}`),
		`aichat: int is not a result`:               errorOf[int](`1`),
		`aichat: decoding aichat.Run: not valid JS`: errorOf[aichat.Run](`{` + audited),
	} {
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "secret")
	}
	for _, rest := range []string{`"usage":[],"errorCode":42`, `"usage":null,"login":"5"`} {
		require.NoError(t, errorOf[aichat.RunDetails](`{`+audited+`,`+rest+`}`))
		require.NoError(t, errorOf[aichat.RunSummary](`{`+audited+`,`+rest+`}`))
	}
}

func TestAWriteMayAnswerWithATableOfOneRow(t *testing.T) {
	params := aichat.AddBindingParams{Event: "trade.closed", Channel: "email", RequiresApproval: true}
	add := func(reply string) (*aichat.Binding, error) {
		return replying(200, reply).Workflows.AddBinding(t.Context(), params)
	}

	binding, err := add(`{"structure":["bindingId","event","requiresApproval","enabled"],"rows":[["b","trade.opened",0,1]]}`)
	require.NoError(t, err)
	assert.Equal(t, &aichat.Binding{ID: "b", Event: "trade.opened", Enabled: true, Raw: binding.Raw}, binding)

	binding, err = add(`{"structure":["id"],"rows":[[101]]}`)
	require.NoError(t, err)
	assert.Equal(t, &aichat.Binding{ID: "101", Event: "trade.closed", Channel: "email", RequiresApproval: true, Raw: binding.Raw}, binding)
	stored, err := aichat.DecodeRaw[aichat.Binding](binding.Raw)
	require.NoError(t, err)
	assert.Equal(t, binding, stored)

	for reply, want := range map[string]string{
		`{"structure":["id"],"rows":[[1],[2]]}`:                                   `"bindingId"`,
		`{"structure":["id"],"rows":[]}`:                                          `"bindingId"`,
		`{"structure":["bindingId","event","needs_review"],"rows":[["b","e",0]]}`: `"requiresApproval"`,
	} {
		_, err := add(reply)
		require.ErrorIs(t, err, aichat.ErrOutcomeUnknown)
		require.ErrorContains(t, err, want)
	}
}

func TestRawIsReadBackWithFieldsOfYourOwn(t *testing.T) {
	const data = `{"runId":"r","state":"queued","createdAt":1789080000,"region":"eu","tags":{"a":"b"}}`
	run, err := replying(200, data).Chat.GetRun(t.Context(), "r")
	require.NoError(t, err)

	type regionalRun struct {
		aichat.Run
		Region string            `json:"region"`
		Tags   map[string]string `json:"tags"`
	}
	stored, err := aichat.DecodeRaw[regionalRun](run.Raw)
	require.NoError(t, err)
	want := aichat.Run{ID: "r", State: aichat.RunQueued, CreatedAt: time.Unix(1789080000, 0).UTC(), Raw: json.RawMessage(data)}
	assert.Equal(t, &regionalRun{want, "eu", map[string]string{"a": "b"}}, stored)
}

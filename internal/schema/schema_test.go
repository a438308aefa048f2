package schema_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/go-faster/jx"
	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/internal/schema"
)

type item struct {
	ID     string              `json:"id" wire:"id" grade:"M"`
	On     bool                `json:"on"`
	Blocks blocks.List         `json:"blocks"`
	Price  decimal.NullDecimal `json:"price"`
	At     time.Time           `json:"at"`
	Note   string              `json:"note,omitzero"`

	Raw json.RawMessage `json:"-"`
}

type verbatimItem struct {
	item
	Blocks json.RawMessage `json:"blocks"`
}

type list struct {
	Rows []verbatimItem `json:"rows"`
}

func TestEncode(t *testing.T) {
	row := verbatimItem{item{ID: "a", On: true, Price: decimal.NewNullDecimal(decimal.New(15, -1)), At: time.Unix(7, 0)}, []byte(`[{"x":true}]`)}
	for style, want := range map[schema.Style]string{
		{}: `{"rows":[{"id":"a","on":true,"blocks":[{"x":true}],"price":1.5,"at":7},{"id":"","on":false,"blocks":null,"price":null,"at":0}]}`,
		{NumericFlags: true, ArrayRows: true}: `{"structure":["id","on","blocks","price","at","note"],` +
			`"rows":[["a",1,[{"x":true}],1.5,7,""],["",0,null,null,0,""]]}`,
	} {
		got, err := schema.Encode(list{[]verbatimItem{row, {}}}, style)
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
	}
}

func TestReadStopsAfterTheRecordAndKeepsItsJSON(t *testing.T) {
	const record = `{ "id":"a", "more":[{}] }`
	var got item
	var keys []string
	require.NoError(t, jx.DecodeStr(`{"data": `+record+` ,"status":200}`).Obj(func(d *jx.Decoder, key string) error {
		keys = append(keys, key)
		if key == "data" {
			return schema.Read(d, &got)
		}
		return d.Skip()
	}))
	assert.Equal(t, item{ID: "a", Raw: []byte(record)}, got)
	assert.Equal(t, []string{"data", "status"}, keys)
}

func TestAMisspeltOptionPanics(t *testing.T) {
	type misspelt struct {
		ID string `json:"id" wire:"requierd"`
	}
	assert.PanicsWithValue(t, `schema: field id has the unknown option "requierd"`, func() { schema.For[misspelt]() })
}

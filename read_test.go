package aichat_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/internal/codec"
)

// fill gives every field with a JSON name a value of its own.
func fill(v reflect.Value, name string) {
	switch p := v.Addr().Interface().(type) {
	case *time.Time:
		*p = time.Unix(int64(len(name)), 0).UTC()
	case *decimal.NullDecimal:
		*p = decimal.NewNullDecimal(decimal.New(15, -1))
	case *blocks.List:
		*p = blocks.List{&blocks.Metrics{Items: []blocks.Metric{}}}
	case *bool:
		*p = true
	case *int, *int64:
		v.SetInt(int64(len(name)))
	default:
		switch v.Kind() {
		case reflect.String:
			v.SetString(name)
		case reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
			fill(v.Elem(), name)
		case reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			fill(v.Index(0), name)
		default:
			for field, value := range v.Fields() {
				if field.Tag.Get("json") != "-" {
					fill(value, name+field.Name)
				}
			}
		}
	}
}

func requireReadWhole[T any](t *testing.T, call func(*aichat.Client) (*T, error)) {
	var full T
	fill(reflect.ValueOf(&full).Elem(), "")
	want, err := codec.Marshal(full)
	require.NoError(t, err)
	result, err := call(replying(200, string(want)))
	require.NoError(t, err)
	got, err := codec.Marshal(result)
	require.NoError(t, err)
	assert.JSONEq(t, string(want), string(got))
}

// These types read their own members, so a field that is added could be left out.
func TestEveryTaggedFieldIsRead(t *testing.T) {
	requireReadWhole(t, func(c *aichat.Client) (*aichat.RunDetails, error) { return c.Audit.GetRunDetails(t.Context(), "r") })
	requireReadWhole(t, func(c *aichat.Client) (*aichat.History, error) {
		return c.Chat.GetConversation(t.Context(), aichat.GetConversationParams{})
	})
}

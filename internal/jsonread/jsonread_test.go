package jsonread

import (
	"reflect"
	"testing"

	"github.com/go-faster/jx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBetween(t *testing.T) {
	members := func() (values []string) {
		require.NoError(t, Object(jx.DecodeStr(`{"a": {"b":[1, "}"]} ,"c":-1.5e3}`), func(d *jx.Decoder, _ []byte) error {
			start := *d
			err := d.Skip()
			values = append(values, string(Between(&start, d)))
			return err
		}))
		return values
	}
	want := []string{`{"b":[1, "}"]}`, `-1.5e3`}
	require.Equal(t, reflect.TypeFor[int](), headField.Type, "this version of jx keeps its position elsewhere, so every value is scanned twice")
	assert.Equal(t, want, members())

	defer func(field reflect.StructField) { headField = field }(headField)
	headField = reflect.StructField{}
	assert.Equal(t, want, members(), "with a version of jx that has no such field")
}

func TestScalar(t *testing.T) {
	for raw, want := range map[string]string{`"a\u00e9"`: "aé", `1.50`: "1.50", `true`: "true", `null`: "", ``: ""} {
		assert.Equal(t, want, Scalar([]byte(raw)), raw)
	}
}

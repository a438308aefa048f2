package format_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/language"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/format"
)

var vectors = flag.String("vectors", "testdata/icu.jsonl", "file of ICU's output, such as testdata/sweep.mjs writes")

func TestMatchesICU(t *testing.T) {
	data, err := os.ReadFile(*vectors)
	require.NoError(t, err)

	zones := map[string]*time.Location{}
	count := 0
	for line := range bytes.Lines(data) {
		var v struct {
			Locale, Currency, TZ, Want string
			Format                     blocks.Format
			Value                      json.Number
			Signed                     bool
			Digits                     int
		}
		require.NoError(t, json.Unmarshal(line, &v))
		if zones[v.TZ] == nil {
			zones[v.TZ] = zone(t, v.TZ)
		}
		f := format.New(language.MustParse(v.Locale), format.Options{
			Location: zones[v.TZ],
			Signed:   func(blocks.Field) bool { return v.Signed },
		})
		got := f.Value(blocks.Field{Format: v.Format, Currency: v.Currency}, value(t, v.Value.String()))
		if v.Format == blocks.FormatPrice {
			got = f.Price(value(t, v.Value.String()), v.Digits)
		}
		if got != v.Want {
			assert.Failf(t, "differs from ICU", "got %q for %s", got, line)
		}
		count++
	}
	assert.GreaterOrEqual(t, count, 1840)
}

func zone(t testing.TB, name string) *time.Location {
	t.Helper()
	location, err := time.LoadLocation(name)
	require.NoError(t, err)
	return location
}

func value(t testing.TB, literal string) blocks.Value {
	t.Helper()
	var v blocks.Value
	require.NoError(t, v.UnmarshalJSON([]byte(literal)))
	return v
}

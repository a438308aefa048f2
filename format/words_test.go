package format

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTranslationsAreComplete(t *testing.T) {
	keys := slices.Sorted(maps.Keys(wordsFor("en")))
	require.Contains(t, keys, "ai.columns.profit")
	for id := range strings.FieldsSeq("en de es fr it pt pl ru uk tr ar zh zh-Hant ja ko vi th id") {
		words := wordsFor(id)
		assert.Equal(t, keys, slices.Sorted(maps.Keys(words)), id)
		assert.Contains(t, words["format.truncated"], "{shown}", id)
		assert.Contains(t, words["format.truncated"], "{total}", id)

		codes := map[string]bool{}
		for key, text := range words {
			assert.NotEmpty(t, text, "%s in %s", key, id)
			if strings.HasPrefix(key, "format.trade") {
				assert.False(t, codes[text], "%s names two codes in %s", text, id)
				codes[text] = true
			}
		}
	}
}

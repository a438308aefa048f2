package reliability

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAProgramLinksOnlyWhatItUses(t *testing.T) {
	const goldmark, redis = "github.com/yuin/goldmark", "github.com/redis/go-redis/v9"
	for pkg, unwanted := range map[string][]string{"tcp": {"net/http"}, "format": {"net", goldmark}, "web": {goldmark, redis}} {
		out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../../"+pkg).Output()
		require.NoError(t, err)
		deps := strings.Fields(string(out))
		assert.Contains(t, deps, "github.com/aichat/aichat/blocks")
		for _, dep := range unwanted {
			assert.NotContains(t, deps, dep, pkg)
		}
	}
}

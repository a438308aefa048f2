package main

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat/mockserver"
)

// backoffice runs the command as a shell would.
func backoffice(t *testing.T, url, token, typed string, args ...string) (string, error) {
	env := map[string]string{"AICHAT_URL": url, "AICHAT_TOKEN": token}
	var out strings.Builder
	err := run(t.Context(), args, func(name string) string { return env[name] }, strings.NewReader(typed), &out, io.Discard)
	return out.String(), err
}

func ignoreFilters(r *mockserver.Request) {
	if strings.HasSuffix(r.Command, "ByFilter") {
		r.Data = json.RawMessage(`{"limit":200,"offset":0}`)
	}
}

func TestTheBuiltInMock(t *testing.T) {
	out, err := backoffice(t, "", "", strings.Repeat("a\n", 5))
	require.NoError(t, err)
	assert.Contains(t, out, "decided by a colleague: rejected, reviewed by night-desk")
	assert.Contains(t, out, "approved: the reply was lost, but the record says sent")
	assert.Contains(t, out, "4 approved, 0 rejected, 0 skipped, 1 decided by a colleague, 0 unsettled")

	out, err = backoffice(t, "", "", "", "spend")
	require.NoError(t, err)
	assert.Regexp(t, `\ntotal,,,\d+,\d+,\d+,[\d.]+,USD\r\n$`, out)
}

func TestWrongUse(t *testing.T) {
	for _, args := range [][]string{{"approve"}, {"review", "all"}, {"spend", "2026-13"}, {"spend", "2026-09", "more"}} {
		_, err := backoffice(t, "", "", "", args...)
		require.ErrorIs(t, err, errUsage, args)
	}
	_, err := backoffice(t, "", "a-token", "")
	require.ErrorContains(t, err, "AICHAT_URL")
	_, err = backoffice(t, mockserver.Start(t, mockserver.Options{}).TCPURL, mockserver.ClientToken, "")
	require.ErrorContains(t, err, "403")
}

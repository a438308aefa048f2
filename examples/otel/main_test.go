package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat/mockserver"
)

func TestRun(t *testing.T) {
	mock := mockserver.Start(t, mockserver.Options{})
	for name, c := range map[string]struct {
		env   map[string]string
		names []string
	}{
		"built-in mock": {nil, []string{"question", "AIChatGetRun", "aichat.gap", "aichat.gaps", "aichat.reconnect", "aichat.reconnects"}},
		"a server": {
			map[string]string{"AICHAT_URL": mock.RESTURL, "AICHAT_EVENTS_URL": mock.WSURL, "AICHAT_TOKEN": mockserver.ClientToken},
			[]string{"AIChatSendMessage", "aichat.call.duration", "aichat.connection.changes"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var telemetry, answer strings.Builder
			require.NoError(t, run(t.Context(), func(name string) string { return c.env[name] }, &telemetry, &answer))
			for _, name := range c.names {
				assert.Contains(t, telemetry.String(), `"Name":"`+name+`"`)
			}
			assert.Contains(t, answer.String(), "balance")
			assert.NotContains(t, telemetry.String(), "balance")
			assert.NotContains(t, telemetry.String(), mockserver.ClientToken)
		})
	}
}

package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/mockserver"
)

func TestTheAnswerIsWholeThoughAFragmentIsLost(t *testing.T) {
	list, err := blocks.Decode([]byte(`[{"type":"metrics","schema":1,"items":[{"label":"Saldo","value":5200.45,"format":"money"}]}]`))
	require.NoError(t, err)
	server := mockserver.Start(t, mockserver.Options{})
	server.AddScript(mockserver.Script{Deltas: []string{"You have ", "5,200.45 ", "dollars."}, Blocks: list})
	server.AddFault(mockserver.Fault{Action: mockserver.Drop, Delta: 2})

	var out strings.Builder
	require.NoError(t, answer(t.Context(), server.Client(t, mockserver.ClientToken), "What is my balance?", &out))
	require.Contains(t, out.String(), "You have 5,200.45 dollars.")
	require.Contains(t, out.String(), "5.200,45\u00a0$")
}

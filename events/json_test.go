package events_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/events"
)

func stored(t testing.TB) [][]byte {
	data, err := os.ReadFile("testdata/stored.jsonl")
	require.NoError(t, err)
	return bytes.Split(bytes.TrimSpace(bytes.ReplaceAll(data, []byte("\r"), nil)), []byte("\n"))
}

// The file is what users have stored. It must never be edited to make this pass.
func TestStoredEventsOpen(t *testing.T) {
	list, err := blocks.Decode([]byte(`[{"type":"metrics","items":[{"key":"balance","value":5200.450}]}]`))
	require.NoError(t, err)
	want := []events.Event{
		events.Queued{}, events.Started{}, events.ToolStarted{Tool: "get_open_trades"}, events.ToolCompleted{Tool: "get_open_trades"},
		events.Delta{Text: "你好 🌍\n"}, events.Gap{Reason: events.GapSequence}, events.Replace{}, events.Blocks{Blocks: list},
		events.Completed{MessageID: "msg_2"}, events.Failed{ErrorCode: "AI_MODEL_ERROR"}, events.Cancelled{},
	}
	lines := stored(t)
	require.Len(t, lines, len(want))
	for i, line := range lines {
		event, err := events.Unmarshal(line)
		require.NoError(t, err)
		assert.Equal(t, want[i], event)
		written, err := json.Marshal(event)
		require.NoError(t, err)
		assert.Equal(t, string(line), string(written))
	}
}

func TestUnmarshalNamesTheCause(t *testing.T) {
	for data, cause := range map[string]string{
		`{"type":"delta"}`: `no "text"`, `{"type":"blocks"}`: `no "blocks"`, `{"type":"shout"}`: `unknown type "shout"`, `{"type":`: "EOF",
	} {
		_, err := events.Unmarshal([]byte(data))
		require.ErrorContains(t, err, cause)
	}
}

func FuzzUnmarshal(f *testing.F) {
	for _, line := range stored(f) {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		event, err := events.Unmarshal(data)
		if err != nil {
			return
		}
		written, err := json.Marshal(event)
		require.NoError(t, err)
		again, err := events.Unmarshal(written)
		require.NoError(t, err)
		require.IsType(t, event, again)
		if _, ok := event.(events.Blocks); !ok {
			require.Equal(t, event, again)
		}
	})
}

func ExampleUnmarshal() {
	relayed, err := json.Marshal(events.Delta{Text: "You have 4 open positions."})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(relayed))

	event, err := events.Unmarshal(relayed)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(event.(events.Delta).Text)
	// Output:
	// {"type":"delta","text":"You have 4 open positions."}
	// You have 4 open positions.
}

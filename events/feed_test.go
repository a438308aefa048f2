package events_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/internal/wiretest"
)

// FuzzFeed takes any frames, one a line, and then a read of the finished run.
func FuzzFeed(f *testing.F) {
	f.Add(strings.Join([]string{
		wiretest.Event("tool.started", 1, `"tool":"t"`), wiretest.Delta(2, `a\u00e9`), wiretest.Delta(3, `\ud83c`), wiretest.Event("blocks", 4, `"blocks":[]`),
	}, "\n"), "aé🌍")
	f.Fuzz(func(t *testing.T, frames, stored string) {
		var a events.Assembler
		var out []events.Event
		for frame := range strings.Lines(frames) {
			if envelope, ok := aichat.DecodeEvent([]byte(frame)); ok {
				a.Push(envelope)
				out = append(out, drain(&a)...)
			}
		}
		stored = strings.ToValidUTF8(stored, "") // as a decoded run's is
		a.Reconcile(events.Snapshot{Content: stored, Final: events.Completed{}})

		var shown []byte
		out = append(out, drain(&a)...)
		for _, event := range out {
			switch event := event.(type) {
			case events.Delta:
				require.True(t, utf8.ValidString(event.Text))
				shown = append(shown, event.Text...)
			case events.Replace:
				shown = []byte(event.Text)
			}
		}
		require.Equal(t, stored, string(shown))
		require.Equal(t, events.Completed{}, out[len(out)-1])
	})
}

package reliability

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var runMutants = flag.Bool("mutants", false, "break each stream rule in turn, and expect the chaos test to fail")

// Each mutant is one edit that breaks one rule.
var mutants = []struct{ rule, file, old, new string }{
	{"listen before sending", "internal/router/router.go", "r.early.push(e)", ""},
	{"keep the request id", "errors.go", `e.RequestID = jsonread.Scalar(jsonread.Member(request, "requestId"))`, ""},
	{"send a once command once", "internal/retry/retry.go", "return Once", "return Harmless"},
	{"notice a hole", "events/sequence.go", "n > s.highest && n-1 > s.highest", "false"},
	{"drop a repeat", "events/sequence.go", "case n <= s.lastDelta:", "case false:"},
	{"take a reconnect for a gap", "stream_subscription.go", "s.assembler.Interrupt(events.GapConnection)", ""},
	{"report a gap once", "events/assembler.go", `a.gap == "" && !a.done`, "!a.done"},
	{"keep deltas apart from reads", "events/assembler.go", "known := min(len(e.Delta), len(a.text)-a.accepted)", "known := 0"},
	{"let the stored text win", "events/assembler.go", "a.replace(s.Content)", ""},
	{"end only on a finished run", "stream_poll.go", "if r.run.State.Finished() {", "if true {"},
	{"read once when nothing is lost", "stream_open.go", "receipt.State.Finished()", "true"},
	{"make the blocks from the read", "events/assembler.go", "len(s.Blocks) > 0", "len(a.blocks) > 2"},
	{"lose no text as deltas join", "events/assembler.go", "a.text[a.taken:end]", "a.text[max(a.taken, end-16):end]"},
	{"poll in silence", "stream_schedule.go", "pace := s.options.Silence", "pace := Backoff{Min: 24 * time.Hour}"},
	{"stop the run only on Cancel", "stream.go", "s.client.streams.closeStream(", "_ = s.Cancel(context.Background())\ns.client.streams.closeStream("},
	{"never race a rename", "internal/retry/retry.go", "return Overwrite", "return Harmless"},
	{"pace the polls", "stream_schedule.go", "pace = s.options.Poll", "pace = Backoff{Min: 100 * time.Millisecond}"},
	{"authorise Attach", "stream_open.go", "s.client.readRun(ctx, runID)", "&Run{ID: runID, State: RunRunning}, error(nil)"},
	{"route by run", "internal/router/router.go", "subscribers := r.runs[string(e.RunID)]", "var subscribers []Subscriber\nfor _, s := range r.runs { subscribers = append(subscribers, s...) }"},
	{"number the journal's entries", "internal/journal/entry.go", "assembler.Push(&", "assembler.Reconcile(events.Snapshot{Content: assembler.Text() + e.Text})\n_ = (&"},
	{"free a finished stream", "stream_poll.go", "s.client.streams.remove(s.subscription, finished)", ""},
}

// Without -mutants this checks only that each edit still applies.
func TestTheChaosTestCanFail(t *testing.T) {
	for _, m := range mutants {
		t.Run(m.rule, func(t *testing.T) {
			path, err := filepath.Abs(filepath.Join("..", "..", m.file))
			require.NoError(t, err)
			source, err := os.ReadFile(path)
			require.NoError(t, err)
			text := strings.ReplaceAll(string(source), "\r\n", "\n")
			require.Equal(t, 1, strings.Count(text, m.old))
			if !*runMutants {
				return
			}

			mutant, overlay := filepath.Join(t.TempDir(), "mutant.go"), filepath.Join(t.TempDir(), "overlay.json")
			require.NoError(t, os.WriteFile(mutant, []byte(strings.Replace(text, m.old, m.new, 1)), 0o600))
			require.NoError(t, os.WriteFile(overlay, []byte(marshal(map[string]map[string]string{"Replace": {path: mutant}})), 0o600))
			out, _ := exec.CommandContext(t.Context(), "go", "test", "-count=1", "-vet=off", "-overlay", overlay, "-run", "^TestChaos$", ".").CombinedOutput()
			seed := regexp.MustCompile(`FAIL: TestChaos/(seed=\d+)`).FindSubmatch(out)
			require.NotNil(t, seed, "%s", out)
			t.Logf("caught at %s", seed[1])
		})
	}
}

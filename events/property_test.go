package events_test

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/events"
)

// A run is what a server sends for one question, in one dialect.
type run struct {
	feed      []*events.Envelope
	textAfter []string // the text once each event has been made
	final     events.Snapshot
	fromZero  bool
}

func drawRun(t *rapid.T) run {
	deltasOnly := rapid.Bool().Draw(t, "only deltas are numbered")
	r := run{fromZero: rapid.Bool().Draw(t, "numbers start at 0")}
	next, text := int64(1), ""
	if r.fromZero {
		next = 0
	}
	add := func(e *events.Envelope) {
		e.ID, e.Sequence, e.HasSequence = []byte{byte(len(r.feed))}, next, e.HasDelta || !deltasOnly
		if e.HasSequence {
			next++
		}
		text += string(e.Delta)
		r.feed, r.textAfter = append(r.feed, e), append(r.textAfter, text)
	}

	add(wire("queued", 0))
	add(wire("started", 0))
	// Few fragments, so that a wrong join often looks right at first.
	for _, fragment := range rapid.SliceOfN(rapid.SampledFrom([]string{"a", "ab", "b", "", "你", "🌍", "tool"}), 0, 8).Draw(t, "fragments") {
		if fragment == "tool" {
			add(wire("tool.started", 0))
		} else {
			add(delta(0, fragment))
		}
	}
	switch rapid.SampledFrom([]string{"completed", "completed", "failed", "cancelled"}).Draw(t, "end") {
	case "completed":
		add(wire("blocks", 0))
		add(wire("completed", 0))
		r.final = events.Snapshot{Content: text, Blocks: blocks.List{&blocks.Metrics{}}, Final: events.Completed{}}
	case "failed":
		add(wire("failed", 0))
		r.final.Final = events.Failed{}
	default:
		add(wire("cancelled", 0))
		r.final.Final = events.Cancelled{}
	}
	return r
}

// drawDelivery returns the places in the feed of the events that arrive.
func drawDelivery(t *rapid.T, events int) (order []int, faults int) {
	for i := range events {
		order = append(order, i)
	}
	faults = rapid.IntRange(0, 4).Draw(t, "faults")
	for range faults {
		if len(order) == 0 {
			break
		}
		i, j := rapid.IntRange(0, len(order)-1).Draw(t, "at"), rapid.IntRange(0, len(order)-1).Draw(t, "to")
		switch rapid.SampledFrom([]string{"drop", "repeat", "swap"}).Draw(t, "fault") {
		case "drop":
			order = slices.Delete(order, i, i+1)
		case "repeat":
			order = slices.Insert(order, j, order[i])
		default:
			order[i], order[j] = order[j], order[i]
		}
	}
	return order, faults
}

func TestThePromiseHoldsUnderAnyFaults(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "20000"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			require.NoError(t, f.Value.Set(value))
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		r := drawRun(t)
		whole := r.textAfter[len(r.textAfter)-1]
		partialContent := rapid.Bool().Draw(t, "an unfinished run has its text so far")
		order, faults := drawDelivery(t, len(r.feed))

		// Where numbers start at 0, a first delta numbered 1 looks like a start.
		firstDelta := slices.IndexFunc(order, func(i int) bool { return r.feed[i].HasDelta })
		zeroth := slices.IndexFunc(r.feed, func(e *events.Envelope) bool { return e.HasDelta && e.Sequence == 0 })
		unnoticeable := zeroth >= 0 && firstDelta >= 0 && r.feed[order[firstDelta]].Sequence == 1

		var a events.Assembler
		var out []events.Event
		var shown string
		consume := func() {
			for _, event := range drain(&a) {
				switch event := event.(type) {
				case events.Delta:
					require.NotEmpty(t, event.Text)
					shown += event.Text
				case events.Replace:
					require.True(t, unnoticeable, "a replacement is only for a hole that left no sign")
					shown = event.Text
				}
				require.True(t, unnoticeable || strings.HasPrefix(whole, shown), "%q was shown of %q", shown, whole)
				out = append(out, event)
			}
		}
		for _, i := range order {
			switch rapid.IntRange(0, 9).Draw(t, "meanwhile") {
			case 7:
				faults++
				a.Interrupt(events.GapConnection)
			case 8:
				if partialContent { // the read may be behind the feed or ahead of it
					a.Reconcile(events.Snapshot{Content: rapid.SampledFrom(r.textAfter).Draw(t, "read")})
				} else {
					a.Reconcile(events.Snapshot{})
				}
			case 0, 1, 2, 3:
				consume()
			}
			a.Push(r.feed[i])
		}
		require.True(t, faults > 0 || a.Ending())
		a.Reconcile(r.final)
		a.Push(delta(1, "late"))
		a.Interrupt(events.GapConnection)
		consume()

		end := []events.Event{r.final.Final}
		if r.final.Final == (events.Completed{}) {
			require.Equal(t, whole, shown)
			end = []events.Event{events.Blocks{Blocks: r.final.Blocks}, r.final.Final}
		}
		require.Equal(t, end, out[len(out)-len(end):])
		count := map[string]int{}
		for _, event := range out[:len(out)-len(end)] {
			switch event.(type) {
			case events.Gap:
				count["gap"]++
			case events.Queued:
				count["queued"]++
			case events.Blocks, events.Completed, events.Failed, events.Cancelled:
				t.Fatalf("%T came before the end", event)
			}
		}
		require.LessOrEqual(t, count["gap"], min(faults, 1))
		require.LessOrEqual(t, count["queued"], 1)
	})
}

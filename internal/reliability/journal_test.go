package reliability

import (
	"context"
	"errors"
	"iter"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/events"
	mock "github.com/aichat/aichat/mockserver"
)

// journalFaults has the chance of each fault, for each entry.
type journalFaults struct {
	Lose, Repeat, Swap, Fail float64
	Delay                    time.Duration
}

// A memoryJournal is an aichat.Journal with faults.
type memoryJournal struct {
	faults  journalFaults
	follows atomic.Int64

	mu      sync.Mutex
	random  *rand.Rand
	runs    map[string][][]byte
	changed chan struct{}
}

func newJournal(seed uint64, faults journalFaults) *memoryJournal {
	return &memoryJournal{faults: faults, random: rand.New(rand.NewPCG(seed, 1)), runs: map[string][][]byte{}, changed: make(chan struct{})}
}

var errJournal = errors.New("the journal is down")

func (j *memoryJournal) Append(ctx context.Context, runID string, entries [][]byte) error {
	select {
	case <-time.After(j.faults.Delay):
	case <-ctx.Done():
		return ctx.Err()
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	close(j.changed)
	j.changed = make(chan struct{})
	for _, entry := range entries {
		list := append([][]byte(nil), j.runs[runID]...)
		switch n := len(list); {
		case j.random.Float64() < j.faults.Fail:
			return errJournal
		case j.random.Float64() < j.faults.Lose:
		case j.random.Float64() < j.faults.Repeat:
			list = append(list, entry, entry)
		case j.random.Float64() < j.faults.Swap && n > 0:
			list = append(list[:n-1], entry, list[n-1])
		default:
			list = append(list, entry)
		}
		j.runs[runID] = list
	}
	return nil
}

func (j *memoryJournal) Follow(ctx context.Context, runID string) iter.Seq2[[]byte, error] {
	j.follows.Add(1)
	return func(yield func([]byte, error) bool) {
		for next := 0; ; {
			j.mu.Lock()
			list, changed, fails := j.runs[runID], j.changed, j.random.Float64() < j.faults.Fail
			j.mu.Unlock()
			if fails {
				yield(nil, errJournal)
				return
			}
			for ; next < len(list); next++ {
				if !yield(list[next], nil) {
					return
				}
			}
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
	}
}

// withReplicas holds a run on one replica after "ab", for a test to attach on another.
func withReplicas(t *testing.T, faults journalFaults, test func(t *testing.T, c replicas)) {
	synctest.Test(t, func(t *testing.T) {
		c := replicas{server: mock.Start(t, mock.Options{InMemory: true, Pace: 100 * time.Millisecond}), journal: newJournal(1, faults)}
		c.first, c.second = c.connect(t, mock.ClientToken), c.connect(t, mock.ClientToken)
		c.script = c.server.AddScript(mock.Script{Deltas: []string{"a", "b", "c", "d"}, HoldAfter: new(2)})
		c.asked = c.first.ask(t, "Hi")
		require.NoError(t, c.script.WaitHeld(t.Context()))
		synctest.Wait()
		test(t, c)
		time.Sleep(time.Minute) // for the last entries to be stored
	})
}

type replicas struct {
	server        *mock.Server
	journal       *memoryJournal
	first, second *rig
	script        *mock.ScriptHandle
	asked         *aichat.Stream
}

func (c replicas) connect(t *testing.T, token string) *rig {
	return newRigWith(t, overTCP, c.server, aichat.StaticToken(token), aichat.Options{Journal: c.journal})
}

func (c replicas) attach(t *testing.T) *aichat.Stream {
	stream, err := c.second.Chat.Attach(t.Context(), c.asked.RunID())
	require.NoError(t, err)
	return stream
}

func TestAnotherReplicaStartsWithTheTextSoFarAndGoesOnLive(t *testing.T) {
	withReplicas(t, journalFaults{}, func(t *testing.T, c replicas) {
		stream := c.attach(t)
		synctest.Wait()
		assert.Equal(t, "ab", stream.Text())
		c.script.Release()
		v := c.second.requireStored(t, stream)
		assert.Equal(t, []events.Event{events.Delta{Text: "ab"}, events.Delta{Text: "c"}, events.Delta{Text: "d"}}, v.deltas())
		assert.Zero(t, v.gaps)
		assert.Equal(t, 2, c.server.Tally(getRun).Arrived, "one to authorise it, and one at the end")
	})
}

func TestTheJournalIsNotReadForAStranger(t *testing.T) {
	withReplicas(t, journalFaults{}, func(t *testing.T, c replicas) {
		_, err := c.connect(t, mock.Client2Token).Chat.Attach(t.Context(), c.asked.RunID())
		require.ErrorIs(t, err, aichat.ErrForbidden)
		assert.Zero(t, c.journal.follows.Load())
	})
}

func TestAReplicaThatGoesAwayLeavesTheOtherPolling(t *testing.T) {
	withReplicas(t, journalFaults{}, func(t *testing.T, c replicas) {
		stream := c.attach(t)
		require.NoError(t, c.first.Close())
		c.script.Release()
		assert.Equal(t, 1, c.second.requireStored(t, stream).gaps)
	})
}

func TestAJournalThatHangsOrFailsDelaysNoDelta(t *testing.T) {
	for _, faults := range []journalFaults{{Delay: time.Hour}, {Fail: 1}} {
		withReplicas(t, faults, func(t *testing.T, c replicas) {
			stream, began := c.attach(t), time.Now()
			c.script.Release()
			assert.Len(t, c.first.requireStored(t, c.asked).deltas(), 3)
			assert.Less(t, time.Since(began), 500*time.Millisecond)
			c.second.requireStored(t, stream)
			assert.Less(t, time.Since(began), 2*time.Second, "with no entries it polls, and does not wait for a silence")
		})
	}
}

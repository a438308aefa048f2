package retry

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxDebt is how far the retries of refused requests may outnumber the successes.
	maxDebt = 100
	// maxSpareCopies is the most copies that can be sent in a burst.
	maxSpareCopies = 16
	// slowMemory is how long a slow reply makes us patient with others.
	slowMemory = time.Minute
)

// A Budget keeps resending from adding load to a server in trouble. All the calls on one
// connection, or through one HTTP client, share it. The zero value is ready.
type Budget struct {
	debt    atomic.Int64 // retries after a refusal, less the successes since
	slowest atomic.Int64 // the longest time that a recent reply took

	mu          sync.Mutex
	slowestAt   time.Time
	nextCopy    time.Time
	spareCopies int
}

// spend reports whether a refused request may be tried again.
func (b *Budget) spend() bool {
	if b.debt.Load() >= maxDebt {
		return false
	}
	b.debt.Add(1)
	return true
}

func (b *Budget) earn() {
	if b.debt.Load() > 0 {
		b.debt.Add(-1)
	}
}

// Replied notes how long a reply took. An earlier slow reply fades as quicker ones come.
func (b *Budget) Replied(took time.Duration) {
	slowest := b.slowest.Load()
	b.slowest.Store(max(int64(took), slowest-slowest/8))
	if took > time.Duration(slowest/2) && took > time.Millisecond { // a quick server is spared the lock
		b.mu.Lock()
		defer b.mu.Unlock()
		b.slowestAt = time.Now()
	}
}

// Patience returns how long to wait for a reply before suspecting that it was lost.
func (b *Budget) Patience(replyTimeout time.Duration) time.Duration {
	stretched := 3 * time.Duration(b.slowest.Load())
	if stretched <= replyTimeout {
		return replyTimeout
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.slowestAt) > max(slowMemory, stretched) {
		return replyTimeout
	}
	return stretched
}

// AllowCopy reports whether a copy may be sent now. It allows one in each replyTimeout, and
// more only as copies prove useful. So a server that is merely slow gets next to none.
func (b *Budget) AllowCopy(replyTimeout time.Duration) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	switch {
	case b.spareCopies > 0:
		b.spareCopies--
	case now.Before(b.nextCopy):
		return false
	default:
		b.nextCopy = now.Add(replyTimeout)
	}
	return true
}

// CopyAnswered notes that a copy was answered before its original. Replies really are being
// lost, then, so two more copies may follow at once.
func (b *Budget) CopyAnswered() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spareCopies = min(b.spareCopies+2, maxSpareCopies)
}

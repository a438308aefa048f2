// Package backoff computes growing delays, waits them out, and fills in the defaults of
// options that are durations.
package backoff

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"
)

// longest caps every duration, so that doubling one or adding it to a time
// cannot overflow.
const longest = 365 * 24 * time.Hour

// A Policy has the fields of aichat.Backoff, which this package cannot import.
// Each converts to the other.
type Policy struct {
	Min, Max time.Duration
	Jitter   float64
}

// Delay returns the wait that follows n earlier ones.
func (p Policy) Delay(n int) time.Duration {
	delay := p.Min
	for ; n > 0 && 0 < delay && delay < p.Max; n-- {
		delay = min(2*delay, p.Max)
	}
	if p.Jitter > 0 {
		spread := min(p.Jitter, 1) * (2*rand.Float64() - 1)
		delay += time.Duration(spread * float64(delay))
	}
	return delay
}

// OrDefault returns the policy with the defaults in the fields that are not set.
func (p Policy) OrDefault(minimum, maximum time.Duration, jitter float64) Policy {
	p.Max = OrDefault(p.Max, OrDefault(max(maximum, p.Min), maximum))
	p.Min = OrDefault(p.Min, min(minimum, p.Max))
	p.Jitter = cmp.Or(p.Jitter, jitter)
	return p
}

// OrDefault returns option, or fallback if option is zero or negative. A negative
// pause would otherwise turn into a loop that never waits.
func OrDefault(option, fallback time.Duration) time.Duration {
	if option <= 0 {
		return fallback
	}
	return min(option, longest)
}

// Sleep waits for d, and reports whether ctx is still live afterwards.
func Sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

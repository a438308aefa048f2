// Package backoff computes the delays that an aichat.Backoff describes.
package backoff

import (
	"cmp"
	"math/rand/v2"
	"time"
)

// Backoff has the fields of aichat.Backoff, which this package cannot import.
type Backoff interface {
	~struct {
		Min, Max time.Duration
		Jitter   float64
	}
}

type fields struct {
	Min, Max time.Duration
	Jitter   float64
}

// Delay returns the wait after n earlier ones.
func Delay[B Backoff](backoff B, n int) time.Duration {
	b := fields(backoff)
	delay := b.Min
	for ; n > 0 && 0 < delay && delay < b.Max; n-- {
		delay = min(2*delay, b.Max)
	}
	spread := min(max(b.Jitter, 0), 1) * (2*rand.Float64() - 1)
	return delay + time.Duration(spread*float64(delay))
}

// WithDefaults fills a backoff's zero fields.
func WithDefaults[B Backoff](backoff B, shortest, longest time.Duration, jitter float64) B {
	b := fields(backoff)
	b.Max = cmp.Or(b.Max, max(longest, b.Min))
	b.Min = cmp.Or(b.Min, min(shortest, b.Max))
	b.Jitter = cmp.Or(b.Jitter, jitter)
	return B(b)
}

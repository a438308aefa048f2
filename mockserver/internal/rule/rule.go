// Package rule has what scripts and faults share: a set of rules that each apply
// a given number of times, and a signal for a test to wait on.
package rule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
)

// Max is how many rules a set can hold.
const Max = 10_000

// A Rule is an active script or fault.
type Rule[T any] struct {
	Value T
	Hits  atomic.Int64

	set        *Set[T]
	skip, left int // guarded by the set
}

// A Set holds rules, oldest first. Its zero value is empty.
type Set[T any] struct {
	size atomic.Int64 // lets an empty set, which is usual, be checked without the lock

	mu   sync.Mutex
	list []*Rule[T]
}

// Empty reports whether the set has no rule.
func (s *Set[T]) Empty() bool { return s.size.Load() == 0 }

// Add adds a rule that ignores its first skip matches, and then applies count
// times. A count of 0 means once, and a negative one means always.
func (s *Set[T]) Add(value T, skip, count int) (*Rule[T], error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.list) == Max {
		return nil, fmt.Errorf("%d are active already", Max)
	}
	r := &Rule[T]{Value: value, set: s, skip: skip, left: cmp.Or(count, 1)}
	s.list = append(s.list, r)
	s.size.Add(1)
	return r, nil
}

// Take returns the rules that match, up to limit of them, and counts one use of each.
func (s *Set[T]) Take(limit int, matches func(T) bool) (taken []*Rule[T]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.list {
		switch {
		case len(taken) == limit || !matches(r.Value):
		case r.skip > 0:
			r.skip--
		default:
			r.left--
			r.Hits.Add(1)
			taken = append(taken, r)
		}
	}
	s.drop(func(r *Rule[T]) bool { return r.left == 0 })
	return taken
}

func (s *Set[T]) drop(match func(*Rule[T]) bool) {
	s.list = slices.DeleteFunc(s.list, match)
	s.size.Store(int64(len(s.list)))
}

// Remove takes the rule out of its set.
func (r *Rule[T]) Remove() {
	r.set.mu.Lock()
	defer r.set.mu.Unlock()
	r.set.drop(func(other *Rule[T]) bool { return other == r })
}

// Selects reports whether a value matches a selector. An empty selector matches anything.
func Selects[T comparable](selector, value T) bool {
	var anything T
	return selector == anything || selector == value
}

// A Signal is a channel that is closed when something first happens.
type Signal struct {
	Done chan struct{}
	once sync.Once
}

// NewSignal returns a signal that has not fired.
func NewSignal() *Signal { return &Signal{Done: make(chan struct{})} }

// Fire closes Done, unless it is closed already.
func (s *Signal) Fire() { s.once.Do(func() { close(s.Done) }) }

// ErrClosed is why a wait ends when the server's context does.
var ErrClosed = errors.New("mockserver: the server was closed or reset")

// Wait returns nil once the signal has fired, even if a context has ended too.
func (s *Signal) Wait(ctx, server context.Context) error {
	select {
	case <-s.Done:
	case <-ctx.Done():
	case <-server.Done():
	}
	select {
	case <-s.Done:
		return nil
	default:
		return cmp.Or(ctx.Err(), ErrClosed)
	}
}

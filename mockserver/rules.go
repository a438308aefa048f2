package mockserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
)

// Always is the Count of a [Script] or a [Fault] that lasts until it is removed.
const Always = -1

func validateCount(count int) error {
	if count < Always {
		return errors.New(`"count" must be -1 for always, or a number of times`)
	}
	return nil
}

// A rule is a script or a fault in force.
type rule[T any] struct {
	value T
	set   *rules[T]
	hits  atomic.Int64

	skip, left int // guarded by the set
}

// rules is the scripts or the faults in force, oldest first.
type rules[T any] struct {
	size atomic.Int64 // lets the usual case, none, go without the lock

	mu   sync.Mutex
	list []*rule[T]
}

func (s *rules[T]) armed() bool { return s.size.Load() > 0 }

func (s *rules[T]) add(value T, skip, count int) (*rule[T], error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.list) == maxRules {
		return nil, fmt.Errorf("%d are in force already", maxRules)
	}
	if count == 0 {
		count = 1
	}
	r := &rule[T]{value: value, set: s, skip: skip, left: count}
	s.list = append(s.list, r)
	s.size.Add(1)
	return r, nil
}

// take spends one use of each rule that matches, up to limit of them.
func (s *rules[T]) take(limit int, matches func(*T) bool) (taken []*rule[T]) {
	if !s.armed() {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.list {
		switch {
		case len(taken) == limit || !matches(&r.value):
		case r.skip > 0:
			r.skip--
		default:
			r.left--
			r.hits.Add(1)
			taken = append(taken, r)
		}
	}
	s.drop(func(r *rule[T]) bool { return r.left == 0 })
	return taken
}

func (s *rules[T]) drop(match func(*rule[T]) bool) {
	s.list = slices.DeleteFunc(s.list, match)
	s.size.Store(int64(len(s.list)))
}

func (r *rule[T]) remove() {
	r.set.mu.Lock()
	defer r.set.mu.Unlock()
	r.set.drop(func(other *rule[T]) bool { return other == r })
}

// A signal is something that happens once.
type signal struct {
	once sync.Once
	done chan struct{}
}

func newSignal() *signal { return &signal{done: make(chan struct{})} }

func (s *signal) fire() { s.once.Do(func() { close(s.done) }) }

// wait returns nil once the signal has fired, even if a context has ended too.
func (s *signal) wait(ctx context.Context, m *module) (err error) {
	select {
	case <-s.done:
	case <-ctx.Done():
		err = ctx.Err()
	case <-m.ctx.Done():
		err = errClosed
	}
	select {
	case <-s.done:
		return nil
	default:
		return err
	}
}

// selects reports whether a selector, which may be empty, lets a value through.
func selects[T comparable](selector, value T) bool {
	var anything T
	return selector == anything || selector == value
}

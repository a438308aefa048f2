package events

import (
	"hash/fnv"
	"slices"
)

// A sequence notices holes in a run's numbering without knowing whether the
// server counts from 0 or 1, or numbers every event or only deltas.
type sequence struct {
	highest               int64 // starts at 0, so that the first number may be 0 or 1
	firstDelta, lastDelta int64
	anyDelta              bool
}

type verdict uint8

const (
	fresh verdict = iota
	repeat
	hole
)

// count takes the number of an event that is not a delta.
func (s *sequence) count(n int64) verdict {
	if n > s.highest && n-1 > s.highest {
		return hole
	}
	s.highest = max(s.highest, n)
	return fresh
}

func (s *sequence) countDelta(n int64, numbered bool) verdict {
	switch {
	case !numbered, n < 0, s.count(n) == hole:
		return hole
	case !s.anyDelta:
		s.anyDelta, s.firstDelta = true, n
	case n < s.firstDelta: // the text that is shown has lost its beginning
		return hole
	case n <= s.lastDelta:
		return repeat
	}
	s.lastDelta = n
	return fresh
}

// repeats remembers the ids of the latest events other than deltas. Their
// numbers cannot tell a repeat, for a server may give them all the same one.
type repeats []uint64

const maxRemembered = 64

func (r *repeats) seen(id []byte) bool {
	if len(id) == 0 {
		return false
	}
	hash := fnv.New64a()
	hash.Write(id)
	if slices.Contains(*r, hash.Sum64()) {
		return true
	}
	if len(*r) == maxRemembered {
		*r = slices.Delete(*r, 0, 1)
	}
	*r = append(*r, hash.Sum64())
	return false
}

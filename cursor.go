package aichat

import (
	"errors"
	"fmt"
	"math"
)

// Past these, a list is too restless to walk.
const (
	maxPasses    = 5
	maxStepsBack = 32 // with no row met between them
)

var errRestless = errors.New(`pages do not follow on from each other; "offset" may not count rows, or their order may not be stable`)

// A cursor chooses offsets into a list that may change under it.
//
// Each page starts on the last row of the one before. If it starts on a row
// that this pass has not met, rows before it have left and others may have
// slid past, so the cursor steps back until it is on known ground. A row can
// also jump behind the cursor, as when a list is ordered by last change, so a
// pass that saw any change is followed by another.
type cursor struct {
	first, limit int
	offset       int
	pass         int
	met          map[string]int // the latest pass that met each row
	fewest       int            // rows that the list has had at any time

	head      string // the first row of the last page
	anchor    string // the row expected first; empty if pages cannot overlap
	count     int
	changed   bool // during this pass
	stride    int  // of the last step back
	stepsBack int
}

func newCursor(first, limit int) *cursor {
	return &cursor{first: first, limit: limit, offset: first, pass: 1, met: map[string]int{}, fewest: math.MaxInt}
}

// repeats reports whether a page starts as the last one did, at another offset.
func (c *cursor) repeats(ids []string) bool {
	last := c.head
	if c.head = ""; len(ids) > 0 {
		c.head = ids[0]
	}
	return c.head != "" && c.head == last
}

// stepBack reports whether rows may have been passed over, and if so goes back.
func (c *cursor) stepBack(count int) (bool, error) {
	if c.offset == c.first {
		return false, nil
	}
	overlaps := c.anchor != ""
	c.changed = c.changed || count != c.count || overlaps && c.head != c.anchor
	if overlaps && c.met[c.head] == c.pass || !overlaps && count >= c.count {
		return false, nil
	}
	c.stride = max(2*c.stride, c.limit)
	c.offset = max(c.first, c.offset-c.stride)
	if c.stepsBack++; c.stepsBack > maxStepsBack {
		return true, errRestless
	}
	return true, nil
}

// advance takes a page, and reports whether to fetch another.
func (c *cursor) advance(ids []string, count int) (bool, error) {
	for _, id := range ids {
		if c.met[id] != c.pass {
			c.met[id], c.stepsBack = c.pass, 0
		}
	}
	c.fewest = min(c.fewest, count)

	// A short page alone proves nothing, for the server may cap the limit.
	end := c.offset + len(ids)
	if len(ids) == 0 || len(ids) < c.limit && 0 <= count && count <= end {
		return c.endPass()
	}
	c.offset, c.anchor, c.count, c.stride = end, "", count, 0
	if len(ids) > 1 {
		c.offset, c.anchor = end-1, ids[len(ids)-1]
	}
	return true, nil
}

func (c *cursor) endPass() (again bool, err error) {
	short := len(c.met) < c.fewest-c.first
	switch {
	case (short || c.changed) && c.pass < maxPasses:
		c.pass, c.offset, c.head, c.changed = c.pass+1, c.first, "", false
		return true, nil
	case short:
		return false, fmt.Errorf("only %d of %d rows came: %w", len(c.met), c.fewest-c.first, errRestless)
	}
	return false, nil
}

package paging

import (
	"errors"
	"fmt"
	"math"
)

const (
	// Past these limits, a list changes too much to be read whole.
	maxPasses    = 5
	maxStepsBack = 32 // with no new row seen between them

	unknown = -1 // as a count of rows
)

var errUnstable = errors.New(`pages do not follow on from each other; "offset" may not count rows, or their order may not be stable`)

// A cursor chooses offsets into a list that may change between pages.
//
// Each page is asked to start on the last row of the page before. If it starts on
// a row that this pass has not seen, earlier rows were removed and others may
// have moved up unseen, so the cursor steps back until it finds a row that it
// knows. A row can also jump behind the cursor, as when a list is ordered by last
// change, so a pass that saw any change is followed by another.
type cursor struct {
	first, limit int
	offset       int
	pass         int
	seen         map[string]int // the latest pass that saw each row
	fewest       int            // the lowest count that the server has given

	head      string // the first row of the latest page
	overlap   string // the row that should be first; empty if pages cannot overlap
	count     int    // that came with the page before
	changed   bool   // the list changed during this pass
	stride    int    // of the last step back
	stepsBack int
}

func newCursor(first, limit int) *cursor {
	if limit == 1 {
		limit = 2 // pages overlap by a row
	}
	return &cursor{first: first, limit: limit, offset: first, pass: 1, seen: map[string]int{}, fewest: math.MaxInt}
}

// startPage notes a page's first row, and reports whether the page before began with it too.
func (c *cursor) startPage(ids []string) (repeated bool) {
	previous := c.head
	c.head = ""
	if len(ids) > 0 {
		c.head = ids[0]
	}
	return c.head != "" && c.head == previous
}

// stepBack moves the offset back if rows may have been missed, and reports whether it did.
func (c *cursor) stepBack(count int) (bool, error) {
	if c.offset == c.first {
		return false, nil
	}
	overlaps := c.overlap != ""
	c.changed = c.changed || c.count != unknown && count != c.count || overlaps && c.head != c.overlap
	if overlaps && c.seen[c.head] == c.pass || !overlaps && count >= c.count {
		return false, nil
	}
	c.stride = max(2*c.stride, c.limit)
	c.offset = max(c.first, c.offset-c.stride)
	c.stepsBack++
	if c.stepsBack > maxStepsBack {
		return true, errUnstable
	}
	return true, nil
}

// advance moves past a page, and reports whether to fetch another.
func (c *cursor) advance(ids []string, count int) (bool, error) {
	for _, id := range ids {
		if c.seen[id] != c.pass {
			c.seen[id], c.stepsBack = c.pass, 0
		}
	}
	c.fewest = min(c.fewest, count)

	// A short page alone does not show the end, because the server may cap the limit.
	end := c.offset + len(ids)
	if len(ids) == 0 || len(ids) < c.limit && count == end {
		return c.endPass()
	}
	c.offset, c.overlap, c.count, c.stride = end, "", count, 0
	if len(ids) > 1 {
		c.offset, c.overlap = end-1, ids[len(ids)-1]
	}
	return true, nil
}

func (c *cursor) endPass() (again bool, err error) {
	short := len(c.seen) < c.fewest-c.first
	switch {
	case (short || c.changed) && c.pass < maxPasses:
		c.pass, c.offset, c.head, c.changed = c.pass+1, c.first, "", false
		return true, nil
	case short:
		return false, fmt.Errorf("only %d of %d rows came: %w", len(c.seen), c.fewest-c.first, errUnstable)
	}
	return false, nil
}

// Package paging iterates over a list that a server gives out in pages, and that
// may change meanwhile.
package paging

import (
	"errors"
	"fmt"
	"iter"
)

// A Pager fetches the next rows of one iteration, and says whether there are
// more. Rows that come with an error are still good.
type Pager[T any] func() (rows []T, more bool, err error)

// All yields each row that a pager fetches, once, and then any error. It calls
// start for a new pager each time that it is ranged over.
func All[T any](id func(T) string, start func() Pager[T]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		next, seen := start(), map[string]bool{}
		for {
			rows, more, err := next()
			for _, row := range rows {
				key := id(row)
				if !seen[key] && !yield(row, nil) {
					return
				}
				seen[key] = true
			}
			if err != nil {
				yield(*new(T), err)
			}
			if err != nil || !more {
				return
			}
		}
	}
}

// A List is a list that is paged by offset and limit.
type List[T any] struct {
	Offset, Limit int // of the first page
	ID            func(T) string
	// Fetch returns a page, and the number of rows in the whole list or -1.
	Fetch func(offset, limit int) (rows []T, count int, err error)
	// Wrap is applied to an error that says how the server's paging is at fault.
	Wrap func(error) error
}

// farOffset is beyond the end of any list.
const farOffset = 1 << 30

// All yields, once, every row that is in the list throughout the iteration.
func (l List[T]) All() iter.Seq2[T, error] {
	return All(l.ID, func() Pager[T] {
		c := newCursor(l.Offset, l.Limit)
		return func() ([]T, bool, error) { return l.next(c) }
	})
}

func (l List[T]) next(c *cursor) (rows []T, more bool, err error) {
	rows, count, err := l.Fetch(c.offset, c.limit)
	if err != nil {
		return nil, false, err
	}
	ids, err := l.distinctIDs(rows)
	if err != nil {
		return nil, false, l.Wrap(err)
	}
	// Some servers count only the page, so such a count says nothing of the list.
	countsPage := count == len(rows)
	if countsPage {
		count = unknown
	}
	if c.startPage(ids) {
		// Either rows have moved or the offset is ignored. A far offset tells which.
		switch far, _, err := l.Fetch(farOffset, c.limit); {
		case err != nil:
			return nil, false, err
		case len(far) > 0 && countsPage && len(rows) < c.limit:
			return rows, false, nil // the server sends its whole list each time
		case len(far) > 0:
			return nil, false, l.Wrap(errors.New(`the server ignores "offset"`))
		}
	}
	steppedBack, err := c.stepBack(count)
	if steppedBack {
		rows, more = nil, true
	} else {
		more, err = c.advance(ids, count)
	}
	if err != nil {
		err = l.Wrap(err)
	}
	return rows, more, err
}

// distinctIDs fails if two rows share an id. Our idea of a row's id is then
// wrong, and a row would be dropped as a repeat.
func (l List[T]) distinctIDs(rows []T) ([]string, error) {
	ids, places := make([]string, len(rows)), make(map[string]int, len(rows))
	for i, row := range rows {
		ids[i] = l.ID(row)
		if earlier, ok := places[ids[i]]; ok {
			return nil, fmt.Errorf("rows %d and %d of a page have the same id", earlier, i)
		}
		places[ids[i]] = i
	}
	return ids, nil
}

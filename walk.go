package aichat

import (
	"cmp"
	"context"
	"errors"
	"iter"
)

// A pager fetches the next rows of one walk, and says whether to go on.
type pager[T any] func() (rows []T, more bool, err error)

// walk yields each row that a pager fetches, once.
func walk[T any](id func(T) string, start func() pager[T]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		next, seen := start(), map[string]bool{}
		for more := true; more; {
			var rows []T
			var err error
			if rows, more, err = next(); err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, row := range rows {
				if key := id(row); !seen[key] {
					if seen[key] = true; !yield(row, nil) {
						return
					}
				}
			}
		}
	}
}

func walkFiltered[T any](ctx context.Context, c *Client, d *descriptor[Filter, Page[T]], f Filter, extra []Field, id func(T) string) iter.Seq2[T, error] {
	return walkOffsets(d.Name, f.Offset, f.Limit, id, func(offset, limit int) (*Page[T], error) {
		return listFiltered(ctx, c, d, Filter{f.Where, f.OrderBy, limit, offset}, extra)
	})
}

func walkOffsets[T any](command string, first, limit int, id func(T) string, fetch func(offset, limit int) (*Page[T], error)) iter.Seq2[T, error] {
	if limit = cmp.Or(limit, defaultPageSize); limit == 1 {
		limit = 2 // pages overlap by a row
	}
	return walk(id, func() pager[T] {
		c := cursor{first: first, limit: limit}
		c.startPass()
		return func() ([]T, bool, error) {
			page, err := fetch(c.offset, limit)
			if err != nil {
				return nil, false, err
			}
			ids := make([]string, len(page.Rows))
			for i, row := range page.Rows {
				ids[i] = id(row)
			}
			if c.repeats(ids) {
				// Rows that moved can look like that too, but none lies this far out.
				if far, err := fetch(farOffset, limit); err != nil || len(far.Rows) > 0 {
					return nil, false, firstOf(err, &Error{Command: command, Err: because(ErrUnexpectedReply, errOffsetIgnored)})
				}
			}
			if c.stepBack(page.Count) {
				return nil, true, nil
			}
			return page.Rows, c.advance(ids, page.Count), nil
		}
	})
}

var errOffsetIgnored = errors.New(`the server ignores "offset"`)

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
	passes       int

	met     map[string]bool // in this pass
	anchor  string          // the row expected first; empty if pages cannot overlap
	count   int
	changed bool
	stride  int // of the next step back

	head string // the first row of the last page
}

const (
	// maxPasses ends the walk of a list that never holds still.
	maxPasses = 3
	farOffset = 1 << 30
)

func (c *cursor) startPass() {
	*c = cursor{first: c.first, limit: c.limit, offset: c.first, passes: c.passes + 1, met: map[string]bool{}}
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
func (c *cursor) stepBack(count int) bool {
	if c.offset == c.first {
		return false
	}
	overlaps := c.anchor != ""
	c.changed = c.changed || count != c.count || overlaps && c.head != c.anchor
	if overlaps && c.met[c.head] || !overlaps && count >= c.count {
		return false
	}
	c.stride = max(2*c.stride, c.limit)
	c.offset = max(c.first, c.offset-c.stride)
	return true
}

// advance takes a page, and reports whether to fetch another.
func (c *cursor) advance(ids []string, count int) bool {
	for _, id := range ids {
		c.met[id] = true
	}
	// A short page alone proves nothing, for the server may cap the limit.
	end := c.offset + len(ids)
	if len(ids) == 0 || len(ids) < c.limit && 0 <= count && count <= end {
		if !c.changed || c.passes == maxPasses {
			return false
		}
		c.startPass()
		return true
	}
	c.offset, c.anchor, c.count, c.stride = end, "", count, 0
	if len(ids) > 1 {
		c.offset, c.anchor = end-1, ids[len(ids)-1]
	}
	return true
}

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
			switch c.advance(ids, page.Count) {
			case stuck:
				return nil, false, &Error{Command: command, Err: because(ErrUnexpectedReply, errOffsetIgnored)}
			case steppedBack:
				return nil, true, nil
			case advanced:
				return page.Rows, true, nil
			}
			return page.Rows, false, nil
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

	head    string // the first row of the last page
	repeats int    // how many pages in a row began with it
}

const (
	// maxPasses ends the walk of a list that never holds still.
	maxPasses = 3
	// maxRepeats allows for inserts that happen to match a page's length.
	maxRepeats = 3
)

type step uint8

const (
	advanced step = iota
	steppedBack
	finished
	stuck
)

func (c *cursor) startPass() {
	*c = cursor{first: c.first, limit: c.limit, offset: c.first, passes: c.passes + 1, met: map[string]bool{}}
}

func (c *cursor) advance(ids []string, count int) step {
	var head string
	if len(ids) > 0 {
		head = ids[0]
	}
	if c.repeats++; head != c.head || head == "" {
		c.head, c.repeats = head, 0
	}
	if c.repeats == maxRepeats {
		return stuck
	}

	if c.offset > c.first {
		c.changed = c.changed || count != c.count || c.anchor != "" && head != c.anchor
		slid := c.anchor != "" && !c.met[head]
		shrank := c.anchor == "" && count < c.count
		if slid || shrank {
			c.stride = max(2*c.stride, c.limit)
			c.offset, c.count = max(c.first, c.offset-c.stride), count
			return steppedBack
		}
	}
	for _, id := range ids {
		c.met[id] = true
	}

	// A short page alone proves nothing, for the server may cap the limit; nor
	// does the count alone, nor a page that only repeats the last.
	end := c.offset + len(ids)
	counted := count >= 0 && end >= count && len(ids) < c.limit && c.repeats == 0
	if len(ids) == 0 || counted {
		if !c.changed || c.passes == maxPasses {
			return finished
		}
		c.startPass()
		return advanced
	}
	c.offset, c.anchor, c.count, c.stride = end, "", count, 0
	if len(ids) > 1 {
		c.offset, c.anchor = end-1, ids[len(ids)-1]
	}
	return advanced
}

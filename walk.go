package aichat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
)

// A pager fetches the next rows of one walk, and says whether to go on. Rows
// that come with an error are good.
type pager[T any] func() (rows []T, more bool, err error)

// walk yields each row that a pager fetches, once.
func walk[T any](id func(T) string, start func() pager[T]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		next, seen := start(), map[string]bool{}
		for {
			rows, more, err := next()
			for _, row := range rows {
				if key := id(row); !seen[key] {
					if seen[key] = true; !yield(row, nil) {
						return
					}
				}
			}
			if err != nil {
				var none T
				yield(none, err)
			}
			if err != nil || !more {
				return
			}
		}
	}
}

// walkFiltered ends the caller's order with the fields of a row's id, for rows
// that tie may come in another order on every page.
func walkFiltered[T any](ctx context.Context, c *Client, d *descriptor[Filter, Page[T]], f Filter, extra []Field,
	id func(T) string, idFields ...string,
) iter.Seq2[T, error] {
	order := slices.Clone(f.OrderBy)
	for _, field := range idFields {
		if len(order) > 0 && !slices.Contains(order, Asc(field)) && !slices.Contains(order, Desc(field)) {
			order = append(order, Asc(field))
		}
	}
	return walkOffsets(d.Name, f.Offset, f.Limit, id, func(offset, limit int) (*Page[T], error) {
		return listFiltered(ctx, c, d, Filter{f.Where, order, limit, offset}, extra)
	})
}

// farOffset is beyond the end of any list.
const farOffset = 1 << 30

var errOffsetIgnored = errors.New(`the server ignores "offset"`)

func walkOffsets[T any](command string, first, limit int, id func(T) string, fetch func(offset, limit int) (*Page[T], error)) iter.Seq2[T, error] {
	if limit = cmp.Or(limit, defaultPageSize); limit == 1 {
		limit = 2 // pages overlap by a row
	}
	odd := func(err error) error {
		if err == nil {
			return nil
		}
		return &Error{Command: command, Err: because(ErrUnexpectedReply, err)}
	}
	return walk(id, func() pager[T] {
		c := newCursor(first, limit)
		return func() ([]T, bool, error) {
			page, err := fetch(c.offset, limit)
			if err != nil {
				return nil, false, err
			}
			ids, err := distinctIDs(page.Rows, id)
			if err != nil {
				return nil, false, odd(err)
			}
			if c.repeats(ids) { // as rows that moved can do too
				if far, err := fetch(farOffset, limit); err != nil || len(far.Rows) > 0 {
					return nil, false, cmp.Or(err, odd(errOffsetIgnored))
				}
			}
			if back, err := c.stepBack(page.Count); back {
				return nil, true, odd(err)
			}
			more, err := c.advance(ids, page.Count)
			return page.Rows, more, odd(err)
		}
	})
}

// distinctIDs fails if our idea of a row's id is wrong, for then a row would be
// dropped as a repeat.
func distinctIDs[T any](rows []T, id func(T) string) ([]string, error) {
	ids, places := make([]string, len(rows)), make(map[string]int, len(rows))
	for i, row := range rows {
		ids[i] = id(row)
		if earlier, ok := places[ids[i]]; ok {
			return nil, fmt.Errorf("rows %d and %d of a page have the same id", earlier, i)
		}
		places[ids[i]] = i
	}
	return ids, nil
}

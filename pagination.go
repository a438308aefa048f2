package aichat

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"slices"

	"github.com/aichat/aichat/internal/paging"
)

const (
	// Some of the platform's lists allow only 1,000 rows in a page.
	defaultPageSize = 200
	// Messages carry their tables, so their pages are smaller.
	defaultHistorySize = 50
)

// A Page is part of a list.
//
// Each paged list also has an All method, which iterates over the whole list. It
// starts at Offset and fetches Limit rows at a time. Every row that stays in the
// list throughout is yielded exactly once, even if your loop or another program
// adds or removes rows meanwhile. Rows that tie under an OrderBy come in order of
// id. If the order keeps changing and fewer rows come than the server counts, the
// iteration fails with [ErrUnexpectedReply]. Nothing is yielded after an error.
type Page[T any] struct {
	Rows []T `json:"rows" wire:"required" grade:"P"`
	// Count is the number of rows before paging, or -1 if the server did not say.
	Count int `json:"count" wire:"default=-1" grade:"P"`

	Raw json.RawMessage `json:"-"`
}

// allPages iterates over the rows of a list that is paged by offset.
func allPages[T any](command string, offset, limit int, id func(T) string, fetch func(offset, limit int) (*Page[T], error)) iter.Seq2[T, error] {
	return paging.List[T]{
		Offset: offset, Limit: cmp.Or(limit, defaultPageSize), ID: id,
		Fetch: func(offset, limit int) ([]T, int, error) {
			page, err := fetch(offset, limit)
			if err != nil {
				return nil, 0, err
			}
			return page.Rows, page.Count, nil
		},
		Wrap: func(err error) error { return &Error{Command: command, Err: because(ErrUnexpectedReply, err)} },
	}.All()
}

// listFiltered fetches a page. A query string cannot express an empty list of
// values, so a filter with one, which selects nothing, is answered here.
func listFiltered[T any](ctx context.Context, c *Client, d *descriptor[Filter, Page[T]], f Filter, extra []Field) (*Page[T], error) {
	if slices.ContainsFunc(f.Where, func(c Condition) bool { return c.emptyList("whereIn") }) {
		return &Page[T]{Rows: []T{}, Raw: json.RawMessage(`{"rows":[],"count":0}`)}, nil
	}
	return d.call(ctx, c, f, extra)
}

// allFiltered adds the fields of a row's id to the caller's order, because rows
// that tie may otherwise come in a different order on every page.
func allFiltered[T any](ctx context.Context, c *Client, d *descriptor[Filter, Page[T]], f Filter, extra []Field,
	id func(T) string, idFields ...string,
) iter.Seq2[T, error] {
	order := slices.Clone(f.OrderBy)
	for _, field := range idFields {
		if len(order) > 0 && !slices.Contains(order, Asc(field)) && !slices.Contains(order, Desc(field)) {
			order = append(order, Asc(field))
		}
	}
	return allPages(d.Name, f.Offset, f.Limit, id, func(offset, limit int) (*Page[T], error) {
		return listFiltered(ctx, c, d, Filter{f.Where, order, limit, offset}, extra)
	})
}

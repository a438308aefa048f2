package aichat

import "encoding/json"

const (
	// Some of the platform's lists allow only 1,000 rows.
	defaultPageSize = 200
	// Messages carry their tables, so their pages are smaller.
	defaultHistorySize = 50
)

// A Page is part of a list.
//
// Each paged list also has an All method, which fetches Limit rows at a time
// from Offset on. It yields every row that is in the list throughout the walk
// exactly once, even if the loop or someone else adds or removes rows
// meanwhile. If the order will not hold still and fewer rows come than the
// server counts, it ends with [ErrUnexpectedReply]. An error is the last thing
// that it yields. Rows that tie under an OrderBy come in order of id.
type Page[T any] struct {
	Rows []T `json:"rows" wire:"required" grade:"P"`
	// Count is the number of rows before paging, or -1 if the server did not say.
	Count int `json:"count" wire:"default=-1" grade:"P"`

	Raw json.RawMessage `json:"-"`
}

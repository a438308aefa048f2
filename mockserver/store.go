package mockserver

import (
	linked "container/list"
	"iter"
)

// A table keeps records in the order in which they were put, and finds, adds
// and removes one in constant time. Its zero value is empty.
type table[T any] struct {
	byID  map[string]*linked.Element
	order linked.List
}

func (t *table[T]) len() int { return len(t.byID) }

// get returns nil if there is no such record.
func (t *table[T]) get(id string) *T {
	if e := t.byID[id]; e != nil {
		return e.Value.(*T)
	}
	return nil
}

// find is get with the error for a missing record of some kind.
func (t *table[T]) find(kind, id string) (*T, error) {
	if record := t.get(id); record != nil {
		return record, nil
	}
	return nil, notFound(kind, id)
}

// put makes a record the newest.
func (t *table[T]) put(id string, record *T) {
	if t.byID == nil {
		t.byID = map[string]*linked.Element{}
	}
	t.remove(id)
	t.byID[id] = t.order.PushBack(record)
}

func (t *table[T]) remove(id string) {
	if e := t.byID[id]; e != nil {
		t.order.Remove(e)
		delete(t.byID, id)
	}
}

// oldest returns nil if the table is empty.
func (t *table[T]) oldest() *T {
	for record := range t.all() {
		return record
	}
	return nil
}

func (t *table[T]) all() iter.Seq[*T] { return walk[T](t.order.Front, (*linked.Element).Next) }

func (t *table[T]) newestFirst() iter.Seq[*T] { return walk[T](t.order.Back, (*linked.Element).Prev) }

func walk[T any](first func() *linked.Element, next func(*linked.Element) *linked.Element) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for e := first(); e != nil && yield(e.Value.(*T)); {
			e = next(e)
		}
	}
}

// rowsOf copies a view of each record, oldest first.
func rowsOf[T, R any](t *table[T], view func(*T) R) []R {
	rows := make([]R, 0, t.len())
	for record := range t.all() {
		rows = append(rows, view(record))
	}
	return rows
}

func (t *table[T]) rows() []T { return rowsOf(t, func(record *T) T { return *record }) }

// recordBytes is about what a record takes beside its texts, indexes included.
const recordBytes = 700

// A budget bounds memory by forgetting the records that were least recently used.
type budget struct {
	limit, used int
	idle        linked.List // of *charge, in the order in which to forget them
}

// A charge is one record's part of a budget.
type charge struct {
	size   int
	place  *linked.Element // nil while the record must be kept
	forget func()          // removes the record, and refunds the charge
}

func (b *budget) resize(c *charge, size int) { b.used, c.size = b.used+size-c.size, size }

// hold sets a record's size, and keeps it from being forgotten.
func (b *budget) hold(c *charge, size int) {
	b.resize(c, size)
	if c.place != nil {
		b.idle.Remove(c.place)
		c.place = nil
	}
}

// touch sets a record's size, and makes it the last to be forgotten.
func (b *budget) touch(c *charge, size int) {
	b.hold(c, size)
	c.place = b.idle.PushBack(c)
}

func (b *budget) refund(c *charge) { b.hold(c, 0) }

// makeRoom forgets records until size more bytes fit, and reports whether they do.
func (b *budget) makeRoom(size int) bool {
	for b.used+size > b.limit && b.idle.Len() > 0 {
		b.idle.Front().Value.(*charge).forget()
	}
	return b.used+size <= b.limit
}

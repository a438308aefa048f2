package module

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

// delete is remove with the error for a missing record of some kind.
func (t *table[T]) delete(kind, id string) error {
	_, err := t.find(kind, id)
	t.remove(id)
	return err
}

// update changes a record wholly or, if change refuses, not at all.
func (t *table[T]) update(kind, id string, change func(*T) error) (updated T, err error) {
	stored, err := t.find(kind, id)
	if err != nil {
		return updated, err
	}
	updated = *stored
	err = change(&updated)
	if err == nil {
		*stored = updated
	}
	return updated, err
}

// checkRoom returns an error if a table of agents, templates or bindings is full.
func (t *table[T]) checkRoom(kinds string) error {
	if t.len() >= maxRecords {
		return invalidState("there are %d %s already, which is the limit", maxRecords, kinds)
	}
	return nil
}

// oldest panics if the table is empty.
func (t *table[T]) oldest() *T {
	return t.order.Front().Value.(*T)
}

func (t *table[T]) all() iter.Seq[*T] { return iterate[T](t.order.Front, (*linked.Element).Next) }

func (t *table[T]) newestFirst() iter.Seq[*T] {
	return iterate[T](t.order.Back, (*linked.Element).Prev)
}

func iterate[T any](first func() *linked.Element, next func(*linked.Element) *linked.Element) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for e := first(); e != nil && yield(e.Value.(*T)); {
			e = next(e)
		}
	}
}

// rowsOf returns a row for each record, oldest first.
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

// A budget bounds memory by evicting the records that were least recently used.
type budget struct {
	limit, used int
	evictable   linked.List // of *charge, in the order in which to evict them
}

// A charge is one record's part of a budget.
type charge struct {
	size    int
	element *linked.Element // nil while the record must be kept
	evict   func()          // removes the record, and releases the charge
}

func (b *budget) resize(c *charge, size int) { b.used, c.size = b.used+size-c.size, size }

// pin sets a record's size, and keeps it from being evicted.
func (b *budget) pin(c *charge, size int) {
	b.resize(c, size)
	if c.element != nil {
		b.evictable.Remove(c.element)
		c.element = nil
	}
}

// touch sets a record's size, and makes it the last to be evicted.
func (b *budget) touch(c *charge, size int) {
	b.pin(c, size)
	c.element = b.evictable.PushBack(c)
}

func (b *budget) release(c *charge) { b.pin(c, 0) }

// makeRoom evicts records until size more bytes fit, and reports whether they do.
func (b *budget) makeRoom(size int) bool {
	for b.used+size > b.limit && b.evictable.Len() > 0 {
		b.evictable.Front().Value.(*charge).evict()
	}
	return b.used+size <= b.limit
}

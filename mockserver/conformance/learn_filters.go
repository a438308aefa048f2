package conformance

import (
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat/internal/spelling"
)

// filterLists reads each paged list again, now that our own records are in them,
// and learns how it is paged, filtered and ordered.
func (l *learner) filterLists() {
	for _, c := range spelling.TheContract().Commands {
		if !slices.Contains(c.List, "offset") {
			continue
		}
		catchVerdict(func() {
			rows := l.readList(c.Name)
			catchVerdict(func() { l.learnPaging(c, rows) })
			if c.Filtered && len(rows) > 0 {
				l.learnFilter(c, rows)
			}
		})
	}
}

func (l *learner) learnPaging(c *spelling.Command, rows []value) {
	who, onePage := l.caller(c.Name), value(`{"limit":1,"offset":0}`)
	if len(rows) < 2 {
		must(l.find(who, c.Name, onePage, accepted)).proveIfStrict()
		return
	}
	var first []value
	t := must(l.learnField(who, c.Name, onePage, "limit", value("1"), "it limits the page", func(t *trial) bool {
		first = l.rows(t.reply)
		return len(first) == 1
	}))
	l.observeTotal(t.reply, len(rows))
	l.learnField(who, c.Name, onePage, "offset", value("1"), "it skips a row", func(t *trial) bool {
		second := l.rows(t.reply)
		return len(second) == 1 && second[0].equal(rows[1]) && !second[0].equal(first[0])
	})
}

// A filterColumn is a field of a list's rows, with a value that one of them has.
type filterColumn struct {
	field spelling.Field
	path  string // in a row
	value value
	name  string // in a filter
}

// filterPage is how many rows a trial of a filter asks for.
var filterPage = value(`{"limit":5,"offset":0}`)

// learnFilter finds a filter's name for each field, and then the names of the other clauses.
func (l *learner) learnFilter(c *spelling.Command, rows []value) {
	found := l.resolved(l.replySite(c.Name))
	var key *filterColumn // the first column that works, for trying the clauses
	for _, field := range c.Reply.Fields {
		clue, ok := found[field.Name]
		i := slices.IndexFunc(rows, func(row value) bool { return !row.at(clue.spelling).missing() })
		if !ok || i < 0 || !field.Filterable() {
			continue
		}
		column := &filterColumn{field: field, path: clue.spelling, value: rows[i].at(clue.spelling)}
		if l.learnColumn(c, column) && key == nil && column.value.is(jx.String) {
			key = column
		}
	}
	skipUnless(key != nil, "no field could be filtered by")

	// Each of these clauses must leave out the rows that have the value.
	unknown := l.absentValue(key.field.Name)
	for _, clause := range []struct {
		name    string
		operand value
	}{
		{"whereNot", key.value},
		{"whereNotIn", jsonf("[?]", key.value)},
		{"whereNotBetween", jsonf("[?,?]", key.value, key.value)},
		{"whereIn", jsonf("[?]", unknown)},
		{"whereBetween", jsonf("[?,?]", unknown, unknown)},
	} {
		l.learnField(l.manager(), c.Name, firstPage(c.Name), clause.name, jsonf("[[?,?]]", key.name, clause.operand), "it leaves out the rows that it should",
			func(t *trial) bool { return !slices.ContainsFunc(l.rows(t.reply), key.matches) })
	}
	var reverses func(*trial) bool
	if slices.ContainsFunc(rows, func(row value) bool { return !key.matches(row) }) {
		reverses = func(t *trial) bool {
			up, down := l.rows(t.reply), l.rows(t.with("orderBy", jsonf(`[[?,"desc"]]`, key.name)))
			return len(up) > 0 && len(down) > 0 && !up[0].at(key.path).equal(down[0].at(key.path))
		}
	}
	l.learnField(l.manager(), c.Name, filterPage, "orderBy", jsonf(`[[?,"asc"]]`, key.name), "it reverses the order", reverses)
}

func (c *filterColumn) matches(row value) bool { return row.at(c.path).equal(c.value) }

// learnColumn tries the name that the rows have, and then the styles of ours. The
// right one selects the rows with a value, and with != leaves them out.
func (l *learner) learnColumn(c *spelling.Command, column *filterColumn) bool {
	place := c.Place(spelling.Filter, column.field.Name)
	_, key := splitPath(column.path)
	names := []string{l.base.Spelling(place), column.path, key}
	if names[0] == column.field.Name {
		names[0], names[1] = names[1], names[0]
	}
	for _, form := range append([]string{column.field.Name}, platformForms(column.field)...) {
		for _, style := range styles {
			keys := strings.Split(form, ".")
			for i, key := range keys {
				keys[i] = style(key)
			}
			names = append(names, strings.Join(keys, "."))
		}
	}
	for i, name := range names {
		if slices.Index(names, name) < i {
			continue
		}
		term := func(operator string) value { return jsonf(`[[?,?,?]]`, name, operator, column.value) }
		selects := func(t *trial) bool {
			rows := l.rows(t.reply)
			if len(rows) == 0 || len(filter(rows, column.matches)) < len(rows) {
				return false
			}
			others := t.with("where", term("!="))
			return others.ok() && !slices.ContainsFunc(l.rows(others), column.matches)
		}
		if l.learnField(l.manager(), c.Name, filterPage, "where", term("="), "it selects the rows that it should", selects) != nil {
			column.name = name
			l.proven[place] = clue{name, "a filter by it selects the rows that have the value"}
			return true
		}
	}
	return false
}

package conformance

import (
	"slices"
	"strings"
)

// pageSize is what the SDK asks for by default.
const pageSize = 200

// firstPage returns the data of a request for a list's first page.
func firstPage(command string) value {
	if slices.Contains(commandNamed(command).List, "offset") {
		return jsonf(`{"limit":?,"offset":0}`, pageSize)
	}
	return none
}

// page reads a list's first page, as the manager if the list is for managers.
func (s *session) page(command string) value {
	return s.call(s.caller(command), command, firstPage(command))
}

func (s *session) caller(command string) *identity {
	if commandNamed(command).ManagerOnly {
		return s.manager()
	}
	return s.client
}

// A listing is a list's first page, and a field of its rows to filter by.
type listing struct {
	s              *session
	command, field string
	rows           []value
	firstValue     value // the first row's field
	absentValue    value // a value that no row has
}

func (s *session) listing(command, field string) *listing {
	l := &listing{s: s, command: command, field: field, absentValue: s.absentValue(field)}
	l.rows = nonEmpty(s.page(command).rows(), "the list is empty")
	l.firstValue = l.rows[0].get(field)
	skipUnless(!empty(l.firstValue), "a row had no %q", field)
	return l
}

// A source is a list with a field of it.
type source struct{ command, field string }

// The first two change seldom, which suits a live server.
var (
	byID = []source{
		{agents.list, "agentId"}, {templates.list, "templateId"}, {bindings.list, "bindingId"},
		{"MngGetAINotificationsByFilter", "notificationId"}, {"MngGetAIRunsByFilter", "runId"},
		{"MngGetAIFeedbackByFilter", "feedbackId"}, {"MngGetAIUsageByFilter", "day"},
	}
	byTime   = []source{{"MngGetAIRunsByFilter", "createdAt"}, {"MngGetAINotificationsByFilter", "createdAt"}}
	byNumber = append([]source{{templates.list, "version"}}, byTime...)
)

// onFirst calls judge on each list in turn, until one is not skipped.
func (s *session) onFirst(sources []source, judge func(*listing)) {
	judged := false
	judgeEach(sources, func(from source) {
		if !judged {
			judge(s.listing(from.command, from.field))
			judged = true
		}
	})
}

func (l *listing) fetch(data value) value {
	return l.s.try(l.s.caller(l.command), l.command, data).accepted()
}

func (l *listing) filtered(clause string, terms value) value {
	return l.fetch(firstPage(l.command).with(clause, terms))
}

// selects sends a filter. Every row that comes must pass the test, and the first row
// of the unfiltered list must come if it passes. Both hold even if the list changes
// meanwhile.
func (l *listing) selects(what, clause string, terms value, passes func(cell value) bool) {
	cells := column(l.filtered(clause, terms).rows(), l.field)
	for _, cell := range cells {
		expect(passes(cell), "a row that %s should have left out, from %s", what, l.command)
	}
	found := slices.ContainsFunc(cells, l.isFirstValue)
	expect(found || !passes(l.firstValue) || len(cells) >= pageSize, "%s left out a row that matches, from %s", what, l.command)
}

// term makes a clause of one term: the field, and what follows it.
func (l *listing) term(template string, args ...any) value {
	return jsonf("[[?,"+template+"]]", append([]any{l.field}, args...)...)
}

func (l *listing) isFirstValue(cell value) bool    { return cell.equal(l.firstValue) }
func (l *listing) isNotFirstValue(cell value) bool { return !cell.equal(l.firstValue) }
func anything(value) bool                          { return true }
func nothing(value) bool                           { return false }

// absentValue returns a value that fits a field, and that no row has.
func (s *session) absentValue(field string) value {
	if field == "day" {
		return value(`"1999-01-01"`)
	}
	return jsonf("?", s.absentID("none_"))
}

// firstNumber returns the first row's value, for a filter that compares.
func (l *listing) firstNumber() int64 {
	first, _ := l.firstValue.integer()
	skipUnless(l.firstValue.isTime(), "a row's %q is not a whole number of the expected size", l.field)
	return first
}

func (l *listing) checkComparisons() {
	first := l.firstNumber()
	for _, sign := range []string{">", ">=", "<", "<=", "!="} {
		l.selects(l.field+" "+sign, "where", l.term("?,?", sign, first), func(cell value) bool {
			n, _ := cell.integer()
			return map[string]bool{">": n > first, ">=": n >= first, "<": n < first, "<=": n <= first, "!=": n != first}[sign]
		})
	}
}

// checkRange tries a range that ends on the first row's value, one that starts on it,
// and one beside it.
func (l *listing) checkRange(clause string, inside bool) {
	first := l.firstNumber()
	for _, from := range []int64{first - 1, first, first + 1} {
		l.selects(clause, clause, l.term("[?,?]", from, from+1), func(cell value) bool {
			n, _ := cell.integer()
			return (n == from || n == from+1) == inside
		})
	}
}

func (l *listing) needTwo() { skipUnless(len(l.rows) > 1, "no list has two rows") }

func (l *listing) checkLimit() {
	l.needTwo()
	expect(len(l.fetch(value(`{"limit":1,"offset":0}`)).rows()) == 1, "not one row for a limit of 1, from %s", l.command)
}

// needUnchanged skips the check if the list has changed, which would explain a difference.
func (l *listing) needUnchanged() {
	again := l.s.page(l.command).rows()
	skipUnless(slices.EqualFunc(column(again, l.field), column(l.rows, l.field), value.equal), "the list changed meanwhile")
}

func (l *listing) checkOffset() {
	l.needTwo()
	rows := l.fetch(jsonf(`{"limit":?,"offset":1}`, pageSize)).rows()
	l.needUnchanged()
	expect(len(rows) > 0 && rows[0].get(l.field).equal(l.rows[1].get(l.field)), "not the second row first for an offset of 1, from %s", l.command)
}

// sortsBefore compares numbers by size, and any other values as text, ignoring case.
func sortsBefore(a, b value) bool {
	if n, ok := numbers([]value{a, b}); ok {
		return n[0].LessThan(n[1])
	}
	return strings.ToLower(a.scalar()) < strings.ToLower(b.scalar())
}

const (
	meaningUnfiltered = "A list has rows that were not asked for, or lacks some. A loop that acts on each row acts on the wrong ones."
	fixFilter         = "Test each row in the program. If the server takes plain fields, send them with aichat.WithField."
)

// clauseCheck checks one clause of the platform's filters on the first list that can show it.
func clauseCheck(name, after, rule string, sources []source, judge func(*listing)) check {
	return check{
		name: "filter/" + name, grade: Platform, after: after, rule: rule, meaning: meaningUnfiltered, fix: fixFilter,
		run: func(s *session) { s.onFirst(sources, judge) },
	}
}

var filterChecks = []check{
	{
		name: "filter/where", grade: Platform,
		rule:    `Each of the seven filtered lists honours "where":[[field,"=",value]], which a GET carries in its query and its body.`,
		meaning: meaningUnfiltered, fix: fixFilter,
		run: func(s *session) {
			judgeEach(byID, func(from source) {
				l := s.listing(from.command, from.field)
				l.selects("where", "where", l.term(`"=",?`, l.absentValue), nothing)
				l.selects("where", "where", l.term(`"=",?`, l.firstValue), l.isFirstValue)
			})
		},
	},
	clauseCheck("and", "filter/where", `The terms of "where" must all hold.`, byID, func(l *listing) {
		for _, values := range [][2]value{{l.firstValue, l.absentValue}, {l.absentValue, l.firstValue}} {
			l.selects("two terms", "where", jsonf(`[[?,"=",?],[?,"=",?]]`, l.field, values[0], l.field, values[1]), nothing)
		}
	}),
	clauseCheck("comparisons", "filter/where", `"where" takes >, >=, <, <= and !=.`, byNumber, (*listing).checkComparisons),
	clauseCheck("time", "filter/comparisons filter/where", "A time in a filter is unix seconds.", byTime, (*listing).checkComparisons),
	clauseCheck("like", "filter/where", `"where" takes like, with % for any text.`, byID, func(l *listing) {
		id := l.firstValue.text()
		skipUnless(len(id) > 1, "a row's id is not text")
		// In SQL an underscore is a wildcard too, so other rows may match.
		l.selects("like", "where", l.term(`"like",?`, id[:len(id)-1]+"%"), anything)
		l.selects("like", "where", l.term(`"like",?`, "%"+l.s.nonce+"%"), nothing)
	}),
	clauseCheck("whereNot", "", `"whereNot":[[field,value]] is honoured.`, byID, func(l *listing) {
		l.selects("whereNot", "whereNot", l.term("?", l.firstValue), l.isNotFirstValue)
		l.selects("whereNot", "whereNot", l.term("?", l.absentValue), anything)
	}),
	clauseCheck("whereIn", "", `"whereIn":[[field,[values]]] is honoured.`, byID, func(l *listing) {
		l.selects("whereIn", "whereIn", l.term("[?]", l.absentValue), nothing)
		l.selects("whereIn", "whereIn", l.term("[?,?]", l.absentValue, l.firstValue), l.isFirstValue)
	}),
	clauseCheck("whereNotIn", "", `"whereNotIn":[[field,[values]]] is honoured.`, byID, func(l *listing) {
		l.selects("whereNotIn", "whereNotIn", l.term("[?,?]", l.absentValue, l.firstValue), l.isNotFirstValue)
		l.selects("whereNotIn", "whereNotIn", l.term("[?]", l.absentValue), anything)
	}),
	clauseCheck("whereBetween", "", `"whereBetween":[[field,[from,to]]] is honoured, with both ends.`, byNumber, func(l *listing) {
		l.checkRange("whereBetween", true)
	}),
	clauseCheck("whereNotBetween", "", `"whereNotBetween":[[field,[from,to]]] is honoured.`, byNumber, func(l *listing) {
		l.checkRange("whereNotBetween", false)
	}),
	{
		name: "filter/orderBy", grade: Platform,
		rule:    `"orderBy":[[field,"asc"|"desc"]] is honoured.`,
		meaning: "Rows come in another order than was asked for.", fix: "Walk the whole list, and sort it in the program.",
		run: func(s *session) {
			s.onFirst(byID[:3], func(l *listing) {
				l.needTwo()
				first := func(direction string) value {
					return nonEmpty(l.filtered("orderBy", l.term("?", direction)).rows(), "the list changed meanwhile")[0].get(l.field)
				}
				expect(sortsBefore(first("asc"), first("desc")), "an ascending list that does not start below a descending one, from %s", l.command)
			})
		},
	},
	{
		name: "filter/limit", grade: Platform,
		rule:    `"limit" bounds a page, and may be as much as 1,000.`,
		meaning: "A page is larger than was asked for, or a large one is refused.", fix: "Leave Filter.Limit at its default. " + fixRequest,
		run: func(s *session) {
			s.onFirst(byID, func(l *listing) {
				l.checkLimit()
				l.fetch(value(`{"limit":1000,"offset":0}`))
			})
		},
	},
	{
		name: "filter/offset", grade: Platform,
		rule:    `"offset" skips rows.`,
		meaning: "The All methods fail on a list of more than one page.", fix: fixRequest,
		run: func(s *session) { s.onFirst(byID, (*listing).checkOffset) },
	},
	{
		name: "filter/count", grade: Platform,
		rule:    `"count" is the number of rows before paging.`,
		meaning: "Page.Count is wrong, and the All methods may stop early.", fix: `Middleware that takes "count" out of the reply.`,
		run: func(s *session) {
			s.onFirst(byID, func(l *listing) {
				l.needTwo()
				count, ok := l.fetch(value(`{"limit":1,"offset":0}`)).get("count").integer()
				skipUnless(ok, `a list had no "count"`)
				l.needUnchanged()
				rows := int64(len(l.rows))
				expect(count == rows || count > rows && rows == pageSize, "another number, from %s", l.command)
			})
		},
	},
}

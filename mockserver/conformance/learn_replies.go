package conformance

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/internal/schema"
	"github.com/aichat/aichat/internal/spelling"
)

// An entity is something on the server whose values we know, wherever it turns up.
type entity struct {
	records []string // the kinds of record that show it
	is      func(object value) bool
	facts   facts
}

func (l *learner) know(is func(value) bool, known facts, records ...string) *entity {
	e := &entity{records, is, known}
	l.entities = append(l.entities, e)
	return e
}

// mentions returns a test for JSON that has a text as a whole string.
func mentions(text string) func(value) bool {
	isText := func(v value) bool { return v.text() == text }
	return func(v value) bool { return v.has(isText) }
}

func (l *learner) factsAbout(record string, object value) (known facts) {
	for _, e := range l.entities {
		if slices.Contains(e.records, record) && e.is(object) {
			known = known.with(e.facts)
		}
	}
	return known
}

var listFields = []spelling.Field{
	{Name: spelling.Rows, Type: schema.For[[]string]()},
	{Name: spelling.Count, Type: schema.For[int]()},
}

func eventFields() (fields []spelling.Field) {
	types := map[string]*schema.Type{"sequence": schema.For[int](), "blocks": schema.For[blocks.List]()}
	for _, name := range spelling.EventFields {
		fields = append(fields, spelling.Field{Name: name, Type: cmp.Or(types[name], schema.For[string]())})
	}
	return fields
}

func commandNamed(name string) *spelling.Command { return spelling.TheContract().Command(name) }

func (l *learner) site(place spelling.Place, fields []spelling.Field) *site {
	i, found := slices.BinarySearchFunc(l.sites, place, func(s *site, place spelling.Place) int { return comparePlaces(s.place, place) })
	if !found {
		// A copy, because a caller may be ranging over the sites.
		l.sites = slices.Insert(slices.Clone(l.sites), i, &site{place: place, fields: fields})
	}
	return l.sites[i]
}

// replySite returns the site of a command's record, or of its list's rows.
func (l *learner) replySite(command string) *site {
	c := commandNamed(command)
	s := l.site(c.Place(spelling.Reply, ""), c.Reply.Fields)
	s.canWrap = c.List == nil
	return s
}

func (l *learner) nestedSite(record *spelling.Record) *site {
	return l.site(spelling.Place{Record: record.Name, Part: spelling.Reply}, record.Fields)
}

func (l *learner) listSite(command string) *site {
	return l.site(commandNamed(command).Place(spelling.List, ""), listFields)
}

// resolved returns what is known so far about a site's fields.
func (l *learner) resolved(s *site) map[string]clue {
	if len(s.samples) == 0 {
		return nil
	}
	siblings := filter(l.sites, func(other *site) bool {
		return other != s && other.place.Part == s.place.Part && (s.place.Part == spelling.List || other.place.Record == s.place.Record)
	})
	return s.resolve(siblings, l.base)
}

// read returns a field of an object from a command's reply, or nil if its place is not known.
func (l *learner) read(command string, object value, field string) value {
	if c, ok := l.resolved(l.replySite(command))[field]; ok {
		return object.at(c.spelling)
	}
	return nil
}

// rows returns the rows of a list's reply.
func (l *learner) rows(r reply) []value {
	if c, ok := l.resolved(l.listSite(r.command))[spelling.Rows]; ok && r.ok() {
		return r.data.rowsAt(c.spelling)
	}
	return nil
}

// theRecord returns the reply of a command with one result. A write may answer with a table of one row.
func theRecord(r reply) value {
	if rows := r.data.rows(); len(rows) == 1 && r.data.get("structure") != nil {
		return rows[0]
	}
	return r.data
}

// observe adds a reply that holds one record to the evidence.
func (l *learner) observe(r reply, known facts) {
	// A bare acknowledgement would contradict the facts, and shows nothing.
	if !r.ok() || !r.data.is(jx.Object) || r.data.str("data") == "OK" {
		return
	}
	s, object := l.replySite(r.command), theRecord(r)
	s.add(object, l.factsAbout(s.place.Record, object).with(known))
	s.analyze(l.base)
	for _, field := range s.fields {
		if field.Record != nil {
			l.observeNested(s, field)
		}
	}
}

// observeNested starts afresh each time, because a new sample may show that the field is elsewhere.
func (l *learner) observeNested(outer *site, field spelling.Field) {
	nested := l.nestedSite(field.Record)
	nested.samples = nil
	if c, ok := l.resolved(outer)[field.Name]; ok {
		for _, sample := range outer.samples {
			v := sample.values[c.spelling]
			for _, object := range filter(append(v.list(), v), func(v value) bool { return v.is(jx.Object) }) {
				nested.add(object, l.factsAbout(field.Record.Name, object))
			}
		}
	}
	nested.analyze(l.base)
}

// maxSampledRows is how many of other people's rows are examined in one page.
const maxSampledRows = 20

// observeList adds an accepted reply with a list's first page to the evidence, and returns its rows.
func (l *learner) observeList(r reply) []value {
	list, record := l.listSite(r.command), l.replySite(r.command)
	known := facts{}
	if paths := l.arraysOfRecords(record, r.data); len(paths) > 0 {
		holds := func(v value) bool {
			return slices.ContainsFunc(paths, func(path string) bool { return bytes.Equal(r.data.at(path), v) })
		}
		known[spelling.Rows] = recognizedBy(holds, "the records are in it")
	}
	list.add(r.data, known)
	list.analyze(l.base)

	rows := l.rows(r)
	list.samples[len(list.samples)-1].facts[spelling.Count] = fact{holds: func(v value) bool {
		count, ok := value(v.scalar()).integer()
		return ok && (count == int64(len(rows)) || count > int64(len(rows)) && len(rows) > 0)
	}}
	list.analyze(l.base)

	for i, row := range rows {
		if known := l.factsAbout(record.place.Record, row); row.is(jx.Object) && (i < maxSampledRows || known != nil) {
			record.add(row, known)
		}
	}
	record.analyze(l.base)
	return rows
}

// arraysOfRecords returns the paths of the arrays whose first element looks like a site's record.
func (l *learner) arraysOfRecords(record *site, data value) (paths []string) {
	for path := range byPath(data) {
		rows := data.rowsAt(path)
		if len(rows) == 0 || !rows[0].is(jx.Object) {
			continue
		}
		trial := site{place: record.place, fields: record.fields}
		trial.add(rows[0], l.factsAbout(record.place.Record, rows[0]))
		trial.analyze(l.base)
		if len(trial.resolve(nil, l.base)) > 0 {
			paths = append(paths, path)
		}
	}
	return paths
}

// observeTotal adds a page of one row from a longer list, which tells the total
// from the page's length. If the list has grown meanwhile, or is longer than a
// page, the total is only known to be above 1.
func (l *learner) observeTotal(r reply, total int) {
	known := equalTo(jsonf("?", total), "it is the number of rows, however few are asked for")
	known.distinctive = true
	if total >= pageSize || !r.data.has(known.holds) {
		known = fact{holds: func(v value) bool { count, _ := value(v.scalar()).integer(); return count > 1 }}
	}
	list := l.listSite(r.command)
	list.add(r.data, facts{spelling.Count: known})
	list.analyze(l.base)
}

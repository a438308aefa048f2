package conformance

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/spelling"
)

// A request's spelling is found by trying forms of our names until one has the
// effect that it should. Requests are written in our names, so that
// [session.requireOwnRecords] can check them, and are respelt as they leave.

// respell is the innermost middleware.
func (l *learner) respell(next aichat.Handler) aichat.Handler {
	return func(ctx context.Context, req *aichat.Request) (*aichat.Reply, error) {
		sent := *req
		names := maps.Clone(l.trying)
		maps.DeleteFunc(names, func(field, _ string) bool { return l.isInPath(req.Command, field) })
		sent.Data = spelling.Rename(req.Data, names)
		return next(ctx, &sent)
	}
}

// isInPath reports whether a field travels in the URL's path, where it has no name.
func (l *learner) isInPath(command, field string) bool {
	return l.http != nil && strings.Contains(l.base.Routes[command], "{"+field+"}")
}

func (l *learner) send(who *identity, command string, data value, names spelling.Names) reply {
	l.trying = names
	defer func() { l.trying = nil }()
	return l.try(who, command, data)
}

// sendKnown sends a request in the best spelling that is known so far.
func (l *learner) sendKnown(who *identity, command string, data value) reply {
	return l.send(who, command, data, l.spellings(command, data)[0])
}

func requestPlace(command, field string) spelling.Place {
	c := commandNamed(command)
	if slices.Contains(c.List, field) {
		return c.Place(spelling.List, field)
	}
	return c.Place(spelling.Request, field)
}

func (l *learner) isProven(command, field string) bool {
	_, ok := l.proven[requestPlace(command, field)]
	return ok || l.isInPath(command, field)
}

// likelyName returns a field's name as it is proven for the command, or else as
// the command last accepted it, or as it is proven for a similar command, or as
// the given profile has it.
func (l *learner) likelyName(place spelling.Place) string {
	if name := cmp.Or(l.proven[place].spelling, l.accepted[place]); name != "" {
		return name
	}
	name, closest := l.base.Spelling(place), 0
	for other, c := range l.proven {
		closeness := 0
		switch {
		case other.Part != place.Part || other.Field != place.Field:
		case other.Record == place.Record:
			closeness = 2
		case other.Part == spelling.List:
			closeness = 1
		}
		if closeness > closest || closeness == closest && closest > 0 && c.spelling < name {
			name, closest = c.spelling, closeness
		}
	}
	return name
}

// replyNames returns the names that a record's replies have for its fields.
func (l *learner) replyNames(record string) spelling.Names {
	names := spelling.Names{}
	for _, s := range l.sites {
		if s.place.Record != record || s.place.Part != spelling.Reply {
			continue
		}
		for field, c := range l.resolved(s) {
			if path := s.relative(c.spelling); !strings.HasPrefix(path, spelling.Top) {
				names[field] = path
			}
		}
	}
	return names
}

// spellings returns the ways to spell a request, the likeliest first. A field that
// is proven for the command keeps its name in all of them.
func (l *learner) spellings(command string, data value) (all []spelling.Names) {
	subject := commandNamed(command).Subject
	inReplies := l.replyNames(subject.Name)
	likely := spelling.Names{}
	var open []string
	for field := range data.members() {
		likely[field] = l.likelyName(requestPlace(command, field))
		if !l.isProven(command, field) {
			open = append(open, field)
		}
	}
	add := func(base spelling.Names, fields []string, spell func(field string) string) {
		names := maps.Clone(base)
		for _, field := range fields {
			names[field] = spell(field)
		}
		distinct := slices.Compact(slices.Sorted(maps.Values(names)))
		if len(distinct) == len(names) && !slices.ContainsFunc(all, func(other spelling.Names) bool { return maps.Equal(names, other) }) {
			all = append(all, names)
		}
	}
	all = append(all, likely)
	add(likely, open, func(field string) string { return cmp.Or(inReplies[field], likely[field]) })
	for _, style := range styles {
		add(likely, open, style)
	}
	uniform := slices.Clone(all)
	for _, field := range open {
		for _, style := range styles {
			add(likely, []string{field}, style)
		}
	}
	// Each uniform spelling is also tried with one field under another name, such as "id" for "agentId".
	for _, field := range open {
		declared := spelling.Field{Name: field}
		if i := slices.IndexFunc(subject.Fields, func(f spelling.Field) bool { return f.Name == field }); i >= 0 {
			declared = subject.Fields[i]
		}
		for _, form := range slices.Concat(platformForms(declared), requestSynonyms[field]) {
			for _, base := range uniform {
				for _, style := range styles[:3] {
					add(base, []string{field}, func(string) string { return style(form) })
				}
			}
		}
	}
	return all
}

// A trial is one request in one spelling, with its reply.
type trial struct {
	reply
	learner *learner
	who     *identity
	sent    value
	names   spelling.Names
}

// with sends the request again in the same spelling, with one field changed or added.
func (t *trial) with(field string, to value) reply {
	return t.learner.send(t.who, t.command, t.sent.with(field, to), t.names)
}

const unknownField = "aichatConformUnknown"

func isInvalid(r reply) bool {
	return r.status == http.StatusBadRequest || r.status == http.StatusUnprocessableEntity
}

// isStrict reports whether the command refuses a field that it does not know. If
// so, it knows every field of a request that it accepted.
func (t *trial) isStrict() bool {
	strict, known := t.learner.strict[t.command]
	if !known {
		strict = isInvalid(t.with(unknownField, value("1")))
		t.learner.strict[t.command] = strict
	}
	return strict
}

const strictEvidence = "the server accepts it, and refuses a name that it does not know"

// prove records the spelling of some of the request's fields.
func (t *trial) prove(evidence string, fields ...string) {
	for _, field := range fields {
		if !t.learner.isProven(t.command, field) {
			t.learner.proven[requestPlace(t.command, field)] = clue{t.names[field], evidence}
		}
	}
}

// unproven returns the request's fields whose spelling is not proven yet.
func (t *trial) unproven() []string {
	return filter(slices.Collect(maps.Keys(t.names)), func(field string) bool { return !t.learner.isProven(t.command, field) })
}

// proveIfStrict proves the fields that had no visible effect, where that can be done.
func (t *trial) proveIfStrict() {
	if len(t.unproven()) > 0 && t.isStrict() {
		t.prove(strictEvidence, t.unproven()...)
	}
}

// find sends a request in each spelling until one works. It returns nil if none does.
func (l *learner) find(who *identity, command string, data value, works func(*trial) bool) *trial {
	spellings := l.spellings(command, data)
	if t := l.findAmong(spellings, who, command, data, works); t != nil || !l.sendsGET(command) {
		return t
	}
	// The server may read a GET's parameters only from its body, or refuse any body.
	nested := data.hasMember(isNested)
	other := spelling.GetBodyAlways
	if nested {
		other = spelling.GetBodyNever
	}
	if l.getBody != "" || nested && l.bodyOK || len(spellings[0]) == 0 {
		return nil
	}
	l.getBody = other
	t := l.findAmong(spellings, who, command, data, works)
	if t == nil {
		l.getBody = ""
	} else {
		l.base.GetBody = other
		l.settings = append(l.settings, Difference{"REST", "getBody", other, command + " works only this way"})
	}
	return t
}

func (l *learner) sendsGET(command string) bool {
	return l.http != nil && l.route(commandNamed(command).Command).Method == http.MethodGet
}

func (l *learner) findAmong(spellings []spelling.Names, who *identity, command string, data value, works func(*trial) bool) *trial {
	for _, names := range spellings {
		t := &trial{l.send(who, command, data, names), l, who, data, names}
		if works(t) {
			l.problems[command] = ""
			for field, name := range names {
				l.accepted[requestPlace(command, field)] = name
			}
			l.bodyOK = l.bodyOK || l.sendsGET(command) && data.hasMember(isNested)
			return t
		}
		if _, tried := l.problems[command]; !tried && !t.ok() {
			l.problems[command] = t.String()
		}
		if t.err != nil || t.denied() {
			break // the spelling is not at fault
		}
	}
	return nil
}

// must skips the step if no spelling worked.
func must(t *trial) *trial {
	skipUnless(t != nil, "no spelling worked")
	return t
}

func accepted(t *trial) bool { return t.ok() }

// learnField adds a field to a request that works, and proves the spelling for which
// effect reports true. If effect is nil, only a strict server can prove it.
func (l *learner) learnField(who *identity, command string, data value, field string, to value, evidence string, effect func(*trial) bool) *trial {
	if effect == nil {
		evidence, effect = strictEvidence, (*trial).isStrict
	}
	t := l.find(who, command, data.with(field, to), func(t *trial) bool { return t.ok() && effect(t) })
	if t != nil {
		t.prove(evidence, field)
	}
	return t
}

// findByID finds the spelling of a request that names a record, which is its first field.
func (l *learner) findByID(who *identity, command string, data value) *trial {
	field := commandNamed(command).Request[0].Name
	proven, absent := l.isProven(command, field), jsonf("?", l.absentID(idPrefixes[field]))
	t := must(l.find(who, command, data, func(t *trial) bool { return t.ok() && (proven || t.with(field, absent).refused()) }))
	t.prove("it finds the record, and not one that does not exist", field)
	return t
}

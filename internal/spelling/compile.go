package spelling

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A compiler turns a file into mappings. It keeps the first contradiction that it meets.
type compiler struct {
	file *File
	err  error
}

func (c *compiler) failf(at jsontext.Pointer, format string, args ...any) {
	c.err = cmp.Or(c.err, faultf(at, format, args...))
}

func (c *compiler) translator(forClient bool) Translator {
	t := Translator{requests: map[string]*mapping{}, replies: map[string]*mapping{}}
	for _, command := range TheContract().Commands {
		t.requests[command.Name] = c.request(command, !forClient)
		t.replies[command.Name] = c.reply(command, forClient)
	}
	code := newPath(nil, "error")
	t.refusal = newMapping([]move{{from: code, to: code, words: c.dictionary(placesIn(Errors, ErrorCodes), forClient)}}, nil, forClient)
	t.event = newMapping(c.moves(placesIn(Events, EventFields), nil, forClient), nil, forClient)
	return t
}

func placesIn(part Part, fields []string) (places []Place) {
	for _, field := range fields {
		places = append(places, Place{Part: part, Field: field})
	}
	return places
}

// RequestPlaces lists the places of all the fields of a request, those of a list included.
func (c *Command) RequestPlaces() []Place {
	return slices.DeleteFunc(c.Places(), func(p Place) bool {
		return p.Part != Request && (p.Part != List || p.Field == Rows || p.Field == Count)
	})
}

func (c *compiler) request(command *Command, fromServer bool) *mapping {
	places := command.RequestPlaces()
	moves := c.moves(places, nil, fromServer)
	for i, place := range places {
		switch {
		case moves[i].noFrom || moves[i].noTo:
			c.failf(jsontext.Pointer("/commands/"+command.Name), "another field has taken the place of %q in the request, so name that one too", place.Field)
		case place.Part == Request:
			moves[i].words = c.requestDictionary(wordPlaces(place, command.Request[i].Words), fromServer)
		case slices.Contains(Clauses, place.Field):
			moves[i].terms = c.filter(command, place.Field != "orderBy", fromServer)
		}
	}
	return newMapping(moves, nil, fromServer)
}

func (c *compiler) filter(command *Command, hasOperands, fromServer bool) *filterMapping {
	f := &filterMapping{words: map[string]dictionary{}}
	var places []Place
	for _, field := range command.Reply.Fields {
		if !field.Filterable() {
			continue
		}
		place := command.Place(Filter, field.Name)
		places = append(places, place)
		name := field.Name
		if fromServer {
			name = c.file.Spelling(place)
		}
		if words := c.requestDictionary(wordPlaces(place, field.Words), fromServer); words != nil && hasOperands {
			f.words[name] = words
		}
	}
	f.fields = c.requestDictionary(places, fromServer)
	if f.fields == nil && len(f.words) == 0 {
		return nil
	}
	return f
}

func (c *compiler) reply(command *Command, fromServer bool) *mapping {
	if command.Reply == nil {
		return nil
	}
	wrapper := command.Place(Wrapper, "")
	if command.List == nil {
		return c.record(command.Name, command.Reply, newPath(nil, c.file.Spelling(wrapper)), fromServer)
	}
	wrapper.Record = "" // a record's wrapper is for replies that hold one record
	base := newPath(nil, c.file.Spelling(wrapper))
	moves := c.moves([]Place{command.Place(List, Rows), command.Place(List, Count)}, base, fromServer)
	moves[0].isRows, moves[0].record = true, c.record(command.Name, command.Reply, nil, fromServer)
	return newMapping(moves, base, fromServer)
}

func (c *compiler) record(command string, record *Record, wrapper path, fromServer bool) *mapping {
	places := record.Places()
	for i := range places {
		places[i].Command = command
	}
	moves := c.moves(places, wrapper, fromServer)
	for i, field := range record.Fields {
		moves[i].words = c.dictionary(wordPlaces(places[i], field.Words), fromServer)
		if field.Record != nil {
			moves[i].record = c.record("", field.Record, nil, fromServer)
		}
	}
	return newMapping(moves, wrapper, fromServer)
}

// moves returns a move for each place, in the same order. A field that the file
// does not name is absent if another has been given its place.
func (c *compiler) moves(places []Place, base path, fromServer bool) []move {
	moves := make([]move, len(places))
	for i, place := range places {
		moves[i] = move{from: newPath(nil, place.Field), to: newPath(base, c.file.Spelling(place))}
	}
	for i, inner := range places {
		for j, outer := range places {
			switch {
			case i == j || !moves[i].to.hasPrefix(moves[j].to):
			case len(moves[i].to) > len(moves[j].to) && holdsOneRecord(outer):
				moves[j].holdsOthers = true
			case c.file.stated(inner) == "":
				moves[i].noTo = true
			case c.file.stated(outer) == "":
				moves[j].noTo = true
			case outer.Field == Rows && len(moves[j].to) == 0: // a bare array has no count
				moves[i].noTo = true
			default:
				c.failf(c.file.pointerTo(inner), "%q and %q cannot both be at %q", outer.Field, inner.Field, c.file.Spelling(outer))
			}
		}
	}
	if fromServer {
		for i, mv := range moves {
			moves[i] = move{from: mv.to, noFrom: mv.noTo, to: mv.from, holdsOthers: mv.holdsOthers}
		}
	}
	return moves
}

// holdsOneRecord reports whether a field is a record, whose object other fields may share.
func holdsOneRecord(p Place) bool {
	return p.Part == Reply && slices.ContainsFunc(TheContract().Records[p.Record].Fields, func(f Field) bool {
		return f.Name == p.Field && f.Record != nil && f.Type.Elem == nil
	})
}

func wordPlaces(field Place, vocabulary string) (places []Place) {
	for _, word := range Vocabularies[vocabulary] {
		places = append(places, Place{Command: field.Command, Record: field.Record, Part: Words, Field: vocabulary + "." + word})
	}
	return places
}

// dictionary returns nil if the server spells all the places as the SDK does.
func (c *compiler) dictionary(places []Place, fromServer bool) dictionary {
	d := dictionary{}
	users := map[string]Place{}
	for _, place := range places {
		ours, theirs := place.Ours(), c.file.stated(place)
		if other, taken := users[theirs]; taken && theirs != "" {
			c.failf(c.file.pointerTo(place), "%q and %q cannot both be %q", other.Ours(), ours, theirs)
		}
		users[theirs] = place
		switch {
		case theirs == "" || theirs == ours:
		case fromServer:
			d[theirs] = quote(ours)
		default:
			d[ours] = quote(theirs)
		}
	}
	if len(d) == 0 {
		return nil
	}
	return d
}

// requestDictionary makes the mock as strict as the server that it imitates,
// which does not know the SDK's spelling of what it spells otherwise.
func (c *compiler) requestDictionary(places []Place, fromServer bool) dictionary {
	d := c.dictionary(places, fromServer)
	for _, place := range places {
		if ours := place.Ours(); fromServer && c.file.Spelling(place) != ours && d[ours] == nil {
			d[ours] = quote(string(setAside([]byte(ours))))
		}
	}
	return d
}

var placeholderPattern = regexp.MustCompile(`\{[^{}]*\}?|\}`)

func (c *compiler) checkRoute(at jsontext.Pointer, command *Command, route string) {
	if strings.Contains(route, "://") {
		c.failf(at, "want a path below the base URL, such as ai/chat/run")
	}
	places := command.RequestPlaces()
	for _, placeholder := range placeholderPattern.FindAllString(route, -1) {
		i := slices.IndexFunc(places, func(p Place) bool { return "{"+p.Field+"}" == placeholder })
		switch {
		case i < 0 && placeholder != "{login}":
			c.failf(at, "%.60q is not a field of the request; its fields are [%s]", placeholder, strings.Join(fieldsIn(places, Request, List), ", "))
		case i >= 0 && strings.Contains(c.file.Spelling(places[i]), "."):
			c.failf(at, "%s cannot be both in the path and at %q", placeholder, c.file.Spelling(places[i]))
		}
	}
}

// newMapping returns nil if the moves change nothing.
func newMapping(moves []move, wrapper path, fromServer bool) *mapping {
	changes := func(mv move) bool {
		return mv.noFrom || mv.noTo || mv.words != nil || mv.record != nil || mv.terms != nil || !slices.EqualFunc(mv.from, mv.to, bytes.Equal)
	}
	if !slices.ContainsFunc(moves, changes) {
		return nil
	}
	// A field that stays where it is needs no move, unless the object around it moves.
	if len(wrapper) == 0 && !slices.ContainsFunc(moves, func(mv move) bool { return mv.isRows || mv.holdsOthers }) {
		moves = slices.DeleteFunc(moves, func(mv move) bool { return !changes(mv) })
		for i, mv := range moves {
			moves[i].inPlace = fromServer && len(mv.from) == 1 && len(mv.to) == 1
		}
	}
	m := &mapping{moves: moves, outline: outline{}, restTo: wrapper, fromServer: fromServer}
	if fromServer {
		m.restFrom, m.restTo = wrapper, nil
	}
	slices.SortStableFunc(moves, func(a, b move) int { return len(b.from) - len(a.from) })
	for _, mv := range moves {
		if mv.record != nil {
			m.outline.add(mv.from).include(mv.record.outline)
		} else if len(mv.from) > 0 {
			m.outline.add(mv.from[:len(mv.from)-1])
		}
	}
	return m
}

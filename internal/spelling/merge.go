package spelling

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// With returns a copy of the file that spells the given places as they were
// found, in as few entries as it can. Other places keep their spelling, except
// that what holds for a record is applied to all of the record's commands.
func (f *File) With(found map[Place]string) File {
	var out File
	_ = json.Unmarshal(f.JSON(), &out) // a deep copy
	out.Version = Version

	// Each level is settled before the one that overrides it.
	for place, spelling := range commonest(found, atTop(found)) {
		out.set(place, spelling)
	}
	for place, spelling := range commonest(found, atRecord(found)) {
		out.set(place, spelling)
	}
	for _, ofCommand := range []bool{false, true} {
		for place, spelling := range found {
			if (place.Command != "") == ofCommand {
				out.set(place, spelling)
			}
		}
	}
	for name, entry := range out.Records {
		entry.foldIntoFields(TheContract().placesOf(name))
		out.Records[name] = entry
	}
	return out
}

// A level returns the more general place at which a finding may be stored, if there is one.
type level func(place Place, spelling string) (Place, bool)

// atTop generalizes to the top of the file. A word goes there if it differs anywhere,
// since our own words are still read as they are. A part of a list goes there only if
// it was seen both on the chat's lists and on the manager's, which may well differ.
func atTop(found map[Place]string) level {
	return func(place Place, spelling string) (Place, bool) {
		top := Place{Part: place.Part, Field: place.Field}
		if place.Part != List {
			return top, place.Part == Words && spelling != place.Ours()
		}
		seen := map[bool]bool{}
		for _, c := range TheContract().Commands {
			if slices.Contains(c.List, place.Field) {
				seen[c.ManagerOnly] = seen[c.ManagerOnly] || found[c.Place(List, place.Field)] != ""
			}
		}
		return top, !slices.Contains(slices.Collect(maps.Values(seen)), false)
	}
}

// atRecord generalizes from a command to its record. A wrapper and the fields outside
// it belong to one reply, so they stay with the command. A finding for the nested
// record wins over the commands', because the record's entry is its only place.
func atRecord(found map[Place]string) level {
	return func(place Place, spelling string) (Place, bool) {
		record := Place{Record: place.Record, Part: place.Part, Field: place.Field}
		outside := place.Part == Reply && strings.HasPrefix(spelling, Top)
		return record, place.Part != Wrapper && !outside && found[record] == ""
	}
}

// commonest returns, for each place of a level, the spelling that most findings have.
func commonest(found map[Place]string, widen level) map[Place]string {
	votes := map[Place]map[string]int{}
	for place, spelling := range found {
		if wider, ok := widen(place, spelling); ok {
			if votes[wider] == nil {
				votes[wider] = map[string]int{}
			}
			votes[wider][spelling]++
		}
	}
	winners := map[Place]string{}
	for place, counts := range votes {
		winners[place] = slices.MaxFunc(slices.Sorted(maps.Keys(counts)), func(a, b string) int { return cmp.Compare(counts[a], counts[b]) })
	}
	return winners
}

// set gives a place a spelling. It writes an entry only if the place would not inherit that spelling.
func (f *File) set(p Place, spelling string) {
	if f.Spelling(p) != spelling {
		f.write(p, "")
	}
	if f.Spelling(p) != spelling {
		f.write(p, spelling)
	}
}

// write removes the entry if spelling is empty.
func (f *File) write(p Place, spelling string) {
	switch {
	case p.Part == Errors:
		store(&f.Errors, p.Field, spelling)
	case p.Part == Events:
		store(&f.Events, p.Field, spelling)
	case p.Command != "":
		store(&f.Commands, p.Command, f.Commands[p.Command].with(p, spelling))
	case p.Record != "":
		store(&f.Records, p.Record, f.Records[p.Record].with(p, spelling))
	default:
		top := Entry{List: f.List, Words: f.Words}.with(p, spelling)
		f.List, f.Words = top.List, top.Words
	}
}

func (e Entry) with(p Place, spelling string) Entry {
	switch p.Part {
	case Wrapper:
		e.Wrapper = spelling
	case Words:
		vocabulary, word, _ := strings.Cut(p.Field, ".")
		names := e.Words[vocabulary]
		store(&names, word, spelling)
		store(&e.Words, vocabulary, names)
	default:
		store(e.names(p.Part), p.Field, spelling)
	}
	return e
}

// store removes the key if the value is zero, and leaves nil for an empty map.
func store[M ~map[string]V, V any](m *M, key string, value V) {
	if *m == nil {
		*m = M{}
	}
	(*m)[key] = value
	if reflect.ValueOf(value).IsZero() {
		delete(*m, key)
	}
	if len(*m) == 0 {
		*m = nil
	}
}

// foldIntoFields moves a spelling that the reply, the request and the filter share into Fields.
func (e *Entry) foldIntoFields(places []Place) {
	for field, spelling := range e.Reply {
		differs := func(p Place) bool { return p.Field == field && p.Part != List && (*e.names(p.Part))[field] != spelling }
		isGroup := !slices.ContainsFunc(places, func(p Place) bool { return p.Field == field })
		if !isGroup && !strings.HasPrefix(spelling, Top) && !slices.ContainsFunc(places, differs) {
			store(&e.Fields, field, spelling)
			delete(e.Reply, field)
			delete(e.Request, field)
			delete(e.Filter, field)
		}
	}
}

package conformance

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat/internal/spelling"
)

// This file works out where a record's fields are, from samples of the record and
// facts about their values. It sends nothing.

// A site is one place where a record comes: a command's reply, the rows of its
// list, or the inside of another record. A list's own fields and the events'
// data are sites too.
type site struct {
	place      spelling.Place // without a field
	fields     []spelling.Field
	canWrap    bool // the record is a whole reply, so it may be inside a wrapper
	samples    []sample
	wrapper    string              // a path; empty if there is none
	candidates map[string][]string // by field, the paths that contradict nothing
	proven     map[string]clue     // by field, what its values have shown
}

// A sample is one object, with what is known about its fields.
type sample struct {
	values map[string]value // by path; the object itself is at ""
	facts  facts
}

// A clue is the server's spelling of something, with the evidence for it.
type clue struct{ spelling, evidence string }

// hasSpelling reports whether one of the clues has a spelling.
func hasSpelling[K comparable](clues map[K]clue, spelling string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(clues)), func(c clue) bool { return c.spelling == spelling })
}

const (
	maxPathDepth = 4
	maxPaths     = 500
)

// keyPattern keeps ids, figures and text that a server uses as keys out of a profile.
var keyPattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z_:-]{0,39}$`)

// byPath returns an object and all that is in it. It does not look inside arrays.
func byPath(object value) map[string]value {
	values := map[string]value{}
	var add func(path string, v value, depth int)
	add = func(path string, v value, depth int) {
		values[path] = v
		for key, member := range v.members() {
			if depth < maxPathDepth && len(values) < maxPaths && keyPattern.MatchString(key) {
				add(joinPath(path, key), member, depth+1)
			}
		}
	}
	add("", object, 0)
	return values
}

func joinPath(parent, key string) string { return strings.Trim(parent+"."+key, ".") }

func splitPath(path string) (parent, key string) {
	i := strings.LastIndexByte(path, '.')
	return path[:max(i, 0)], path[i+1:]
}

// add adds a sample. [site.analyze] must be called before the results are used.
func (s *site) add(object value, known facts) {
	known = documentedFacts(s.place, s.fields).seenIn(object).with(known)
	s.samples = append(s.samples, sample{byPath(object), known})
}

// contents returns an object and all that [byPath] finds in it.
func (v value) contents() []value { return slices.Collect(maps.Values(byPath(v))) }

// has reports whether any of an object's contents passes a test.
func (v value) has(test func(value) bool) bool { return slices.ContainsFunc(v.contents(), test) }

func (s *site) paths() []string {
	paths := map[string]value{}
	for _, sample := range s.samples {
		maps.Copy(paths, sample.values)
	}
	return slices.Sorted(maps.Keys(paths))
}

// analyze finds the wrapper, and the fields that their values identify. If the
// values leave several paths, the field's name may still choose among them.
func (s *site) analyze(base *spelling.File) {
	paths := s.paths()
	s.candidates, s.proven = map[string][]string{}, map[string]clue{}
	for _, field := range s.fields {
		s.candidates[field.Name] = filter(paths, func(path string) bool { return s.allows(field, path) })
	}
	s.wrapper = s.findWrapper(paths)

	users := map[string]int{}
	for _, field := range s.fields {
		paths := s.provenPaths(field)
		if len(paths) > 1 {
			paths, _ = s.bestNamed(field, paths, base, true)
		}
		if len(paths) == 1 {
			s.proven[field.Name] = clue{paths[0], s.proof(field, paths[0])}
			users[paths[0]]++
		}
	}
	maps.DeleteFunc(s.proven, func(_ string, c clue) bool { return users[c.spelling] > 1 })
}

// allows reports whether all the samples are consistent with a field being at a path.
func (s *site) allows(field spelling.Field, path string) bool {
	if path == "" && field.Record == nil && s.place.Part != spelling.List || isMisleading(field, path) {
		return false
	}
	for _, sample := range s.samples {
		v := sample.values[path]
		if !v.missing() && !fitsField(field, v) {
			return false
		}
		if f, ok := sample.facts[field.Name]; ok && !f.holds(v) {
			return false
		}
	}
	_, consistent := s.labelledWords(field, path)
	return consistent
}

// proof returns the evidence that values give for a candidate, or "" if they
// could match by chance. One distinctive value is enough. So are two different
// ordinary ones, such as a flag that changed when we changed it.
func (s *site) proof(field spelling.Field, path string) string {
	var first *fact
	for _, sample := range s.samples {
		f, ok := sample.facts[field.Name]
		switch {
		case !ok || f.evidence == "":
		case f.distinctive, first != nil && f.expected != first.expected:
			return f.evidence
		case first == nil:
			first = &f
		}
	}
	if labelled, _ := s.labelledWords(field, path); len(labelled) > 1 {
		return "its word changes with what is known to have happened"
	}
	if len(s.familiarWords(field, path)) > 1 {
		return "its values are the contract's words"
	}
	return ""
}

func (s *site) provenPaths(field spelling.Field) []string {
	return filter(s.candidates[field.Name], func(path string) bool { return s.proof(field, path) != "" })
}

// findWrapper returns the object that is proven to hold the record's id, and otherwise
// the one that holds the most of its fields. A key named "id" is not enough, since it
// may be that of a record inside.
func (s *site) findWrapper(paths []string) (wrapper string) {
	if !s.canWrap {
		return ""
	}
	const idScore = 100
	best := 0
	for _, object := range paths {
		if slices.ContainsFunc(s.samples, func(sample sample) bool { return !sample.values[object].is(jx.Object) }) {
			continue
		}
		score := 0
		for _, field := range s.fields {
			inObject := filter(s.candidates[field.Name], func(path string) bool {
				parent, _ := splitPath(path)
				return path != "" && parent == object && !strings.Contains(field.Name, ".")
			})
			proven := slices.ContainsFunc(inObject, func(path string) bool { return s.proof(field, path) != "" })
			named := slices.ContainsFunc(inObject, func(path string) bool {
				_, key := splitPath(path)
				return compareNames(field, key) != unrelated
			})
			switch {
			case proven && field.ID:
				score += idScore
			case proven || named:
				score++
			}
		}
		if object == "" && score > idScore {
			return ""
		}
		if score > best {
			wrapper, best = object, score
		}
	}
	return wrapper
}

// relative returns a path as a profile writes it.
func (s *site) relative(path string) string {
	if inside, ok := strings.CutPrefix(path, s.wrapper+"."); ok && s.wrapper != "" {
		return inside
	}
	if s.wrapper != "" || path == "" {
		return joinPath(spelling.Top, path)
	}
	return path
}

func (s *site) placeOf(field string) spelling.Place {
	place := s.place
	place.Field = field
	return place
}

// bestNamed returns those of the paths whose names are closest to the field's.
func (s *site) bestNamed(field spelling.Field, paths []string, base *spelling.File, proven bool) (best []string, match nameMatch) {
	match = unrelated
	for _, path := range paths {
		m := s.matchPath(field, path, base)
		if m == synonym && !proven && len(paths) > 1 && len(s.familiarWords(field, path)) == 0 {
			continue // a synonym alone is enough only where nothing else could be the field
		}
		if m < match {
			best, match = nil, m
		}
		if m == match && m != unrelated {
			best = append(best, path)
		}
	}
	return best, match
}

func (s *site) matchPath(field spelling.Field, path string, base *spelling.File) nameMatch {
	relative := s.relative(path)
	if stated := base.Spelling(s.placeOf(field.Name)); relative == stated && stated != field.Name {
		return asStated
	}
	if match := compareNames(field, relative); match != unrelated {
		return match
	}
	// The field's own name counts inside another object only if that object is not another record.
	parent, key := splitPath(path)
	_, name := splitPath(field.Name)
	grouped := name != field.Name
	match := compareNames(spelling.Field{Name: name, Type: field.Type}, key)
	if match != unrelated && (grouped || s.place.Part == spelling.List || s.isPartOfRecord(parent)) {
		return max(match, elsewhere)
	}
	return unrelated
}

// isPartOfRecord reports whether an object has a name such as "meta", or holds a
// proven field other than another record's id.
func (s *site) isPartOfRecord(object string) bool {
	parent, key := splitPath(object)
	if (parent == "" || parent == s.wrapper) && slices.Contains(neutralKeys, normalize(key)) {
		return true
	}
	return slices.ContainsFunc(s.fields, func(field spelling.Field) bool {
		c, ok := s.proven[field.Name]
		parent, _ := splitPath(c.spelling)
		return ok && parent == object && field.Record == nil && (field.ID || !strings.HasSuffix(field.Name, "Id"))
	})
}

const siblingEvidence = "it was proven to be there in "

// resolve returns the path of each field that could be found. A field's own
// values come first, then its proven place at a sibling site, and then its name.
func (s *site) resolve(siblings []*site, base *spelling.File) map[string]clue {
	found := maps.Clone(s.proven)
	free := func(field spelling.Field) []string {
		return filter(s.candidates[field.Name], func(path string) bool { return !hasSpelling(found, path) })
	}
	unknown := func(field spelling.Field) bool { _, ok := found[field.Name]; return !ok }

	for _, field := range filter(s.fields, unknown) {
		var evidence string
		paths := filter(free(field), func(path string) bool {
			return slices.ContainsFunc(siblings, func(other *site) bool {
				c, ok := other.proven[field.Name]
				same := ok && other.relative(c.spelling) == s.relative(path)
				if same {
					evidence = siblingEvidence + cmp.Or(other.place.Command, "a nested "+other.place.Record)
				}
				return same
			})
		})
		if len(paths) == 1 {
			found[field.Name] = clue{paths[0], evidence}
		}
	}
	// Closer names go first, so that a synonym cannot take another field's path.
	for _, weakest := range []nameMatch{sameName, elsewhere, synonym} {
		for _, field := range filter(s.fields, unknown) {
			if paths, match := s.bestNamed(field, free(field), base, false); len(paths) == 1 && match <= weakest {
				found[field.Name] = clue{paths[0], matchEvidence[match]}
			}
		}
	}
	// The reply of a list must have its rows somewhere.
	if rows := s.candidates[spelling.Rows]; s.place.Part == spelling.List && unknown(s.fields[0]) && len(rows) == 1 {
		found[spelling.Rows] = clue{rows[0], "it is the only array"}
	}
	return found
}

package conformance

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat/internal/spelling"
	"github.com/aichat/aichat/profile"
)

// Learned is what [Learn] found. Like a [Report], it is safe to pass on.
type Learned struct {
	// Profile is nil if learning did not finish.
	Profile *profile.Profile `json:"profile,omitzero"`
	// Differences are the spellings that are not the SDK's, each with its evidence.
	Differences []Difference `json:"differences,omitzero"`
	// Gaps are what was ambiguous or never seen. The profile leaves them as they were.
	Gaps []Gap `json:"gaps,omitzero"`
	// MissingRoutes are the commands that are not at their routes, each with its route.
	MissingRoutes []string `json:"missingRoutes,omitzero"`
	// Leftovers are the learner's own records that it could not delete.
	Leftovers []string `json:"leftovers,omitzero"`
}

// A Difference is one name that the server spells in its own way.
type Difference struct {
	Where    string `json:"where"` // a record or a command, and a part of the profile, as in "Run reply"
	Ours     string `json:"ours"`
	Theirs   string `json:"theirs"`
	Evidence string `json:"evidence"`
}

// A Gap is some names that could not be learned, for one reason.
type Gap struct {
	Where  string   `json:"where"`
	Names  []string `json:"names"`
	Reason string   `json:"reason"`
	// Keys are the keys that came there and were not recognized.
	Keys []string `json:"keys,omitzero"`
}

func comparePlaces(a, b spelling.Place) int {
	return cmp.Or(cmp.Compare(a.Record, b.Record), cmp.Compare(a.Part, b.Part), cmp.Compare(a.Field, b.Field), cmp.Compare(a.Command, b.Command))
}

// learnedWords returns the words that the sites show.
func (l *learner) learnedWords() map[spelling.Place]clue {
	words := map[spelling.Place]clue{}
	for _, s := range l.sites {
		found := l.resolved(s)
		for _, field := range s.fields {
			if c, ok := found[field.Name]; ok && field.Words != "" {
				for ours, theirs := range s.words(field, c.spelling) {
					words[spelling.Place{Command: s.place.Command, Record: s.place.Record, Part: spelling.Words, Field: field.Words + "." + ours}] = theirs
				}
			}
		}
	}
	return words
}

// clues returns everything that was found, whether or not it differs.
func (l *learner) clues() map[spelling.Place]clue {
	all := l.learnedWords()
	maps.Copy(all, l.proven)
	for _, s := range l.sites {
		found := l.resolved(s)
		for field, c := range found {
			all[s.placeOf(field)] = clue{s.relative(c.spelling), c.evidence}
		}
		// A list's paths start at the top of its reply, so it has no wrapper.
		if len(found) > 0 && (s.canWrap || s.place.Part == spelling.List) {
			wrapper := spelling.Place{Command: s.place.Command, Part: spelling.Wrapper}
			if s.canWrap {
				wrapper.Record = s.place.Record
			}
			all[wrapper] = clue{cmp.Or(s.wrapper, spelling.Top), "the record's fields are in it"}
		}
	}
	// A token may look like a name, so a spelling that holds one is left out.
	kept := maps.Clone(all)
	maps.DeleteFunc(kept, func(place spelling.Place, c clue) bool {
		return c.spelling != place.Ours() && (isAmbiguous(place, all) || l.redact(c.spelling) != c.spelling)
	})
	return kept
}

// isAmbiguous reports whether the word or the error code at a place would stand for two of ours.
func isAmbiguous(place spelling.Place, all map[spelling.Place]clue) bool {
	vocabulary, _, _ := strings.Cut(place.Field, ".")
	for other, c := range all {
		sameSet := place.Part == spelling.Errors || place.Part == spelling.Words && strings.HasPrefix(other.Field, vocabulary+".")
		if sameSet && other.Part == place.Part && other.Field != place.Field && c.spelling == all[place].spelling {
			return true
		}
	}
	return false
}

func (l *learner) conclude() (*Learned, error) {
	clues := l.clues()
	found := map[spelling.Place]string{}
	for place, c := range clues {
		found[place] = c.spelling
	}
	learned := &Learned{Differences: l.differences(clues), Gaps: l.gaps(clues)}
	for _, c := range spelling.TheContract().Commands {
		if l.routes[c.Name] != 0 {
			learned.MissingRoutes = append(learned.MissingRoutes, fmt.Sprintf("%s at %v", c.Name, l.route(c.Command)))
		}
	}
	p, err := spelling.New(l.base.With(found))
	learned.Profile = (*profile.Profile)(p)
	return learned, err
}

func describePlace(p spelling.Place) string {
	switch p.Part {
	case spelling.Words:
		vocabulary, _, _ := strings.Cut(p.Field, ".")
		return vocabulary + " words"
	case spelling.Wrapper:
		return p.Command
	}
	return strings.TrimSpace(p.Record + " " + string(p.Part))
}

// differences lists a spelling once for its record, with the most direct evidence.
func (l *learner) differences(clues map[spelling.Place]clue) []Difference {
	list := slices.Clone(l.settings)
	for _, place := range slices.SortedFunc(maps.Keys(clues), comparePlaces) {
		d := Difference{describePlace(place), place.Ours(), clues[place].spelling, clues[place].evidence}
		if d.Theirs == d.Ours {
			continue
		}
		if place.Part == spelling.Wrapper {
			d.Ours = "wrapper"
		}
		i := slices.IndexFunc(list, func(other Difference) bool {
			return other.Where == d.Where && other.Ours == d.Ours && other.Theirs == d.Theirs
		})
		if i < 0 {
			list = append(list, d)
		} else if strings.HasPrefix(list[i].Evidence, siblingEvidence) {
			list[i] = d
		}
	}
	slices.SortStableFunc(list, func(a, b Difference) int { return cmp.Compare(a.Where, b.Where) })
	return list
}

// gaps lists what was found for none of a record's commands, and what a reply lacks
// while it has keys that were not recognized.
func (l *learner) gaps(clues map[spelling.Place]clue) (gaps []Gap) {
	type key struct{ where, field string }
	done := map[key]bool{}
	for place := range clues {
		done[key{describePlace(place), place.Field}] = true
	}
	has := func(place spelling.Place) bool { _, ok := clues[place]; return ok }
	add := func(place spelling.Place, reason string, keys []string) {
		where := describePlace(place)
		switch {
		case place.Command != "" && keys != nil && !has(place):
			// The field may be known for the record, but this reply does not have it there.
			where = place.Command + " " + string(place.Part)
		case done[key{where, place.Field}], place.Part == spelling.Request && l.isInPath(place.Command, place.Field):
			return
		}
		done[key{describePlace(place), place.Field}] = true
		reason = l.redact(reason)
		if i := slices.IndexFunc(gaps, func(g Gap) bool { return g.Where == where && g.Reason == reason }); i >= 0 {
			gaps[i].Names = append(gaps[i].Names, place.Ours())
		} else {
			gaps = append(gaps, Gap{where, []string{place.Ours()}, reason, keys})
		}
	}
	for _, s := range filter(l.sites, func(s *site) bool { return len(s.samples) > 0 }) {
		keys := l.unrecognizedKeys(s)
		for _, field := range s.fields {
			reason := "nothing in the reply was shown to be it"
			if paths := s.provenPaths(field); len(paths) > 1 {
				reason = "ambiguous: the evidence fits " + strings.Join(paths[:min(len(paths), 5)], " and ")
			}
			add(s.placeOf(field.Name), reason, keys)
		}
	}
	var skipped Gap
	unseen := Gap{Where: "wrappers", Reason: "these replies were not seen, so they are taken to have none"}
	for _, c := range spelling.TheContract().Commands {
		if c.ManagerOnly && l.managerSession == nil {
			skipped = Gap{Where: "manager's commands", Names: []string{"all"}, Reason: "they need a manager's token"}
			continue
		}
		if l.routes[c.Name] != 0 {
			continue // it is among the missing routes
		}
		if c.Reply != nil && c.List == nil && len(l.replySite(c.Name).samples) == 0 && l.base.Spelling(c.Place(spelling.Wrapper, "")) == spelling.Top {
			unseen.Names = append(unseen.Names, c.Name)
		}
		for _, place := range c.Places() {
			add(place, l.whyUnseen(c), nil)
		}
	}
	for _, vocabulary := range slices.Sorted(maps.Keys(spelling.Vocabularies)) {
		unrecognized := l.unrecognizedWords(vocabulary)
		for _, word := range spelling.Vocabularies[vocabulary] {
			add(spelling.Place{Part: spelling.Words, Field: vocabulary + "." + word}, "not seen", unrecognized)
		}
	}
	slices.SortStableFunc(gaps, func(a, b Gap) int { return cmp.Compare(a.Where, b.Where) })
	return filter(append(gaps, unseen, skipped), func(g Gap) bool { return g.Names != nil })
}

func (l *learner) whyUnseen(c *spelling.Command) string {
	_, sent := l.routes[c.Name]
	switch {
	case l.problems[c.Name] != "":
		return "no spelling worked; " + l.problems[c.Name]
	case !sent && !l.Write && c.Route.Method != http.MethodGet:
		return "it needs --write"
	}
	return "the server gave no evidence for it"
}

func (l *learner) unrecognizedKeys(s *site) (keys []string) {
	const most = 24
	found := slices.Collect(maps.Values(l.resolved(s)))
	for _, path := range s.paths() {
		recognized := slices.ContainsFunc(found, func(c clue) bool {
			return c.spelling == path || c.spelling != "" && strings.HasPrefix(path, c.spelling+".")
		})
		isObject := slices.ContainsFunc(s.samples, func(sample sample) bool { return sample.values[path].is(jx.Object) })
		if !recognized && !isObject && path != "" && len(keys) < most {
			keys = append(keys, l.redact(path))
		}
	}
	return keys
}

// unrecognizedWords returns the words that came in a vocabulary's fields and were not learned.
func (l *learner) unrecognizedWords(vocabulary string) (words []string) {
	for _, s := range l.sites {
		found := l.resolved(s)
		for _, field := range s.fields {
			if c, ok := found[field.Name]; ok && field.Words == vocabulary {
				for _, sample := range s.samples {
					words = append(words, l.redact(safeName(sample.values[c.spelling].text())))
				}
			}
		}
	}
	learned := l.learnedWords()
	slices.Sort(words)
	return filter(slices.Compact(words), func(word string) bool { return word != hidden && !hasSpelling(learned, word) })
}

// WriteText writes each difference with its evidence, the gaps, and the totals.
func (l *Learned) WriteText(w io.Writer) error {
	var b strings.Builder
	where := ""
	for _, d := range l.Differences {
		if d.Where != where {
			where = d.Where
			fmt.Fprintf(&b, "%s\n", where)
		}
		fmt.Fprintf(&b, "  %-40s %s\n", d.Ours+" = "+d.Theirs, d.Evidence)
	}
	var gaps []string
	for _, g := range l.Gaps {
		line := fmt.Sprintf("%s: %s (%s)", g.Where, strings.Join(g.Names, ", "), g.Reason)
		if len(g.Keys) > 0 {
			line += "; not recognized: " + strings.Join(g.Keys, ", ")
		}
		gaps = append(gaps, line)
	}
	writeSection(&b, "Not learned, so left as it was", gaps)
	writeSection(&b, `Missing routes, which cannot be learned: add them under "routes" and learn again`, l.MissingRoutes)
	writeSection(&b, leftoversHeading, l.Leftovers)
	if l.Profile != nil {
		fmt.Fprintf(&b, "\n%d differences learned, %d gaps, %d routes missing.\n", len(l.Differences), len(l.Gaps), len(l.MissingRoutes))
	}
	_, err := io.WriteString(w, strings.TrimPrefix(b.String(), "\n"))
	return err
}

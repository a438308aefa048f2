package conformance

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat/internal/schema"
	"github.com/aichat/aichat/internal/spelling"
)

// A fact is something known about a field's value in one sample.
type fact struct {
	evidence    string           // empty if the fact only rules paths out
	holds       func(value) bool // it gets nil for an absent value
	expected    string           // tells facts about different values apart
	distinctive bool             // no other value would match by chance

	// For a state, a role or an audience, word is the SDK's word for what the
	// value must mean. If tentative is set, it may have moved on to another state.
	word      string
	tentative bool
}

// facts are by the SDK's name of the field.
type facts map[string]fact

func (f facts) with(more facts) facts {
	all := facts{}
	maps.Copy(all, f)
	maps.Copy(all, more)
	return all
}

// seenIn returns the facts that hold for some value in an object. The others would
// rule out every path, though the object may simply not have the field.
func (f facts) seenIn(object value) facts {
	seen, values := maps.Clone(f), object.contents()
	maps.DeleteFunc(seen, func(_ string, f fact) bool { return !slices.ContainsFunc(values, f.holds) })
	return seen
}

// equalTo is the fact that a field has a value that we know.
func equalTo(want value, evidence string) fact {
	const distinctiveLength = 8
	holds := func(v value) bool { return !v.missing() && (v.equal(want) || v.scalar() == want.scalar()) }
	return fact{evidence: evidence, holds: holds, expected: want.scalar(), distinctive: len(want.text()) >= distinctiveLength}
}

func equalToText(want, evidence string) fact { return equalTo(jsonf("?", want), evidence) }

// recognizedBy is the fact that a field passes a test that no other field would.
func recognizedBy(test func(value) bool, evidence string) fact {
	return fact{evidence: evidence, holds: test, distinctive: true}
}

func meaning(word string) fact {
	return fact{word: word, holds: func(v value) bool { return namePattern.MatchString(v.text()) }}
}

func tentativeMeaning(word string) fact {
	f := meaning(word)
	f.tentative = true
	return f
}

var idPrefixes = map[string]string{"conversationId": "cnv_", "runId": "run_", "messageId": "msg_"}

// idPattern wants a digit, so that a word such as run_finished is not taken for an id.
var idPattern = regexp.MustCompile(`^[a-z]{3}_\S*\d\S*$`)

func isID(field string) func(value) bool {
	return func(v value) bool {
		return strings.HasPrefix(v.text(), idPrefixes[field]) && idPattern.MatchString(v.text())
	}
}

func isBlockList(v value) bool {
	list := v.list()
	return len(list) > 0 && !slices.ContainsFunc(list, func(b value) bool { return b.str("type") == "" || b.get("schema") == nil })
}

func isDocumentedTool(v value) bool { _, ok := tools[v.text()]; return ok }

// documentedFacts returns what the module's pages say about the values of a site's fields.
func documentedFacts(place spelling.Place, fields []spelling.Field) facts {
	known := facts{}
	for _, field := range fields {
		switch prefix := idPrefixes[field.Name]; {
		case field.Type.Kind == schema.Blocks:
			known[field.Name] = recognizedBy(isBlockList, "its elements have the shape of blocks")
		case field.Name == "tool", place.Record == "Tool" && field.ID:
			known[field.Name] = recognizedBy(isDocumentedTool, "it names a documented tool")
		case prefix != "" && place.Part == spelling.Reply:
			known[field.Name] = recognizedBy(isID(field.Name), "its value starts with "+prefix)
		}
	}
	return known
}

// fitsField reports whether a value is of a kind that the SDK can read into a field.
func fitsField(field spelling.Field, v value) bool {
	unquoted := value(v.scalar())
	switch field.Type.Kind {
	case schema.String:
		return isString(v) || strings.HasSuffix(field.Name, "Id") && isInteger(v)
	case schema.Flag:
		return unquoted.isFlag()
	case schema.Int:
		return isInteger(unquoted)
	case schema.Float, schema.Decimal:
		return plainNumber.Match(unquoted)
	case schema.Time:
		_, err := time.Parse(time.RFC3339, v.text())
		return err == nil || plainNumber.Match(unquoted)
	case schema.Record:
		return v.is(jx.Object)
	}
	return v.is(jx.Array)
}

// labelledWords returns the words that were seen at a path, by what they must
// mean. It reports false if one word would have to mean two things.
func (s *site) labelledWords(field spelling.Field, path string) (byMeaning map[string][]string, consistent bool) {
	if field.Words == "" {
		return nil, true
	}
	certain, tentative := map[string]string{}, map[string][]string{}
	for _, sample := range s.samples {
		f, word := sample.facts[field.Name], sample.values[path].text()
		switch {
		case f.word == "":
		case f.tentative && !slices.Contains(tentative[word], f.word):
			tentative[word] = append(tentative[word], f.word)
		case f.tentative:
		case certain[word] != "" && certain[word] != f.word:
			return nil, false
		default:
			certain[word] = f.word
		}
	}
	byMeaning = map[string][]string{}
	for word, ours := range certain {
		byMeaning[ours] = append(byMeaning[ours], word)
	}
	for word, meanings := range tentative {
		if certain[word] == "" && len(meanings) == 1 {
			byMeaning[meanings[0]] = append(byMeaning[meanings[0]], word)
		}
	}
	return byMeaning, true
}

// familiarWords returns the words at a path that are ours in some style, by ours.
func (s *site) familiarWords(field spelling.Field, path string) map[string]string {
	if field.Words == "" {
		return nil
	}
	familiar := map[string]string{}
	for _, sample := range s.samples {
		word := sample.values[path].text()
		if slices.Contains(spelling.Vocabularies[field.Words], normalize(word)) && namePattern.MatchString(word) {
			familiar[normalize(word)] = word
		}
	}
	return familiar
}

// contraryStems are parts of words that cannot mean one of ours, whatever seemed
// to have happened. A run that looked completed may have failed at its very end.
var contraryStems = map[string][]string{
	"completed": {"fail", "err", "cancel", "abort", "stop", "timeout", "ing"},
	"cancelled": {"fail", "err", "ing"},
	"running":   {"pend", "wait", "new", "creat", "accept", "fail", "err"},
	"failed":    {"cancel", "abort", "stop", "ing"},
	"client":    {"all", "any", "both"},
}

var wordEvidence = map[string]string{
	"completed": "a run has it once it has completed",
	"cancelled": "a run has it once it has been cancelled",
	"running":   "a run has it while its answer is being written",
	"failed":    "a run has it once it has failed, or with an error code",
	"user":      "the question has it",
	"assistant": "the answer has it",
	"client":    "the agents that a client is offered have it",
	"manager":   "the enabled agents that a client is not offered have it",
}

// words returns the server's word for each of ours that was seen at a field's path.
func (s *site) words(field spelling.Field, path string) map[string]clue {
	found := map[string]clue{}
	for ours, theirs := range s.familiarWords(field, path) {
		found[ours] = clue{theirs, "it is our word in another style"}
	}
	labelled, _ := s.labelledWords(field, path)
	for ours, seen := range labelled {
		_, known := found[ours]
		word := normalize(seen[0])
		isOurs := slices.Contains(spelling.Vocabularies[field.Words], word)
		if !known && len(seen) == 1 && !isOurs && !containsAny(word, contraryStems[ours]...) {
			found[ours] = clue{seen[0], wordEvidence[ours]}
		}
	}
	return found
}

package conformance

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/aichat/aichat/internal/schema"
	"github.com/aichat/aichat/internal/spelling"
)

// A nameMatch says how close a server's name is to ours. Lower is closer.
type nameMatch int

const (
	asStated nameMatch = iota
	sameName
	otherStyle
	platformForm
	elsewhere
	synonym
	unrelated
)

var matchEvidence = map[nameMatch]string{
	asStated:     "the profile that was given says so, and its values fit",
	sameName:     "it has our name",
	otherStyle:   "it has our name in another style",
	platformForm: "it is a usual form of our name",
	elsewhere:    "it has our name, in another part of the record",
	synonym:      "it has the usual other name, and its values fit",
}

// neutralKeys name objects that only group a record's own fields.
var neutralKeys = []string{"data", "result", "meta", "metadata", "attributes", "details", "info", "paging", "pagination"}

// normalize removes what styles differ in: case, and the marks between words.
func normalize(name string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

func compareNames(field spelling.Field, path string) nameMatch {
	ours, theirs := normalize(field.Name), normalize(path)
	switch {
	case path == field.Name:
		return sameName
	case strings.HasPrefix(path, spelling.Top):
		return unrelated
	case theirs == ours:
		return otherStyle
	case slices.ContainsFunc(platformForms(field), func(form string) bool { return normalize(form) == theirs }):
		return platformForm
	case ours == "state" && theirs == "status":
		return synonym
	}
	return unrelated
}

// platformForms returns other forms of a field's name, such as the platform's
// id, created_time and enable.
func platformForms(field spelling.Field) (forms []string) {
	stem, isTime := strings.CutSuffix(field.Name, "At")
	switch {
	case field.ID && strings.HasSuffix(field.Name, "Id"):
		return []string{"id"}
	case isTime:
		return []string{stem + "Time"}
	case field.Name == spelling.Count:
		return []string{"total", "totalCount", "totalRows", "totalItems"}
	case field.Name == "enabled":
		return []string{"enable", "isEnabled"}
	case field.Type != nil && field.Type.Kind == schema.Flag:
		return []string{"is" + pascalCase(field.Name)}
	}
	return nil
}

// isMisleading reports whether a name says that its value is something else,
// even where the two are equal. The preview of a short answer is all of it.
func isMisleading(field spelling.Field, path string) bool {
	_, key := splitPath(path)
	switch field.Name {
	case "content":
		return containsAny(normalize(key), "preview", "summary", "snippet", "excerpt")
	case spelling.Count:
		return containsAny(normalize(key), "page", "limit", "size", "max")
	case spelling.Rows:
		return key == "structure"
	}
	return false
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// styles are the ways of writing a name that are tried in requests, ours first.
var styles = []func(string) string{
	func(name string) string { return name },
	func(name string) string { return separateWords(name, "_") },
	pascalCase,
	func(name string) string { return separateWords(name, "-") },
	func(name string) string {
		if stem, ok := strings.CutSuffix(name, "Id"); ok {
			return stem + "ID"
		}
		return name
	},
}

var capital = regexp.MustCompile(`[A-Z]`)

func separateWords(name, separator string) string {
	return strings.ToLower(capital.ReplaceAllString(name, separator+"$0"))
}

func pascalCase(name string) string { return strings.ToUpper(name[:1]) + name[1:] }

// requestSynonyms are tried too. Like any other spelling, one is learned only if it works.
var requestSynonyms = map[string][]string{
	"title": {"name"}, "name": {"title"}, "body": {"text", "content"}, "query": {"q", "text"},
	"beforeMessageId": {"before", "beforeId"}, "offset": {"skip"},
}

// Package knowledge is the mock's knowledge base: a few documents on trading,
// cut into passages and ranked by BM25.
package knowledge

import (
	"cmp"
	"embed"
	"io/fs"
	"math"
	"path"
	"slices"
	"strings"
	"sync"
	"unicode"
)

//go:embed docs/*.md
var files embed.FS

// A Document is a title and its paragraphs.
type Document struct {
	ID, Title, Path string
	Passages        []string
}

// Documents returns the documents in order of path. They must not be changed.
var Documents = sync.OnceValue(func() (documents []Document) {
	names, _ := fs.Glob(files, "docs/*.md") // the pattern is valid, and the files are embedded
	for _, name := range names {
		data, _ := files.ReadFile(name)
		parts := strings.Split(strings.TrimSpace(strings.ReplaceAll(string(data), "\r", "")), "\n\n")
		id := "doc_" + strings.TrimSuffix(path.Base(name), ".md")
		documents = append(documents, Document{id, strings.TrimPrefix(parts[0], "# "), name, parts[1:]})
	}
	return documents
})

// A Hit is a document's best passage for a query.
type Hit struct {
	Document *Document
	Passage  string
	Score    float64
}

// index gives, for each term, what it adds to the score of each passage.
var index = sync.OnceValue(func() map[string][]Hit {
	// BM25's usual constants, and about the length of our passages in terms.
	const k1, b, usualLength = 1.2, 0.75, 24
	postings, passages := map[string][]Hit{}, 0.0
	for i := range Documents() {
		d := &Documents()[i]
		for _, passage := range d.Passages {
			passages++
			body, counts := terms(passage), map[string]float64{}
			// A passage opens with what it is about, so its first terms count for more.
			for _, term := range slices.Concat(terms(d.Title), body, body[:2], body[:1], body[:1]) {
				counts[term]++
			}
			for term, n := range counts {
				weight := n * (k1 + 1) / (n + k1*(1-b+b*float64(len(body))/usualLength))
				postings[term] = append(postings[term], Hit{d, passage, weight})
			}
		}
	}
	for _, hits := range postings {
		n := float64(len(hits))
		for i := range hits {
			hits[i].Score *= math.Log(1 + (passages-n+0.5)/(n+0.5))
		}
	}
	return postings
})

// Search returns the documents that match a query, best first.
func Search(query string) []Hit {
	var hits []Hit
	for _, term := range slices.Compact(slices.Sorted(slices.Values(terms(query)))) {
		for _, posting := range index()[term] {
			if i := slices.IndexFunc(hits, func(h Hit) bool { return h.Passage == posting.Passage }); i >= 0 {
				hits[i].Score += posting.Score
			} else {
				hits = append(hits, posting)
			}
		}
	}
	slices.SortStableFunc(hits, func(a, b Hit) int { return cmp.Compare(b.Score, a.Score) })
	var best []Hit
	for _, hit := range hits {
		if !slices.ContainsFunc(best, func(h Hit) bool { return h.Document == hit.Document }) {
			hit.Score = math.Round(hit.Score*1000) / 1000
			best = append(best, hit)
		}
	}
	return best
}

// Words returns a text's words in lower case.
func Words(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

var stopWords = strings.Fields("a an and are as at be by can do does for from how i in is it its me my of on or s that the to what when which why you your")

func terms(text string) []string {
	words := slices.DeleteFunc(Words(text), func(w string) bool { return slices.Contains(stopWords, w) })
	for i, word := range words {
		words[i] = strings.TrimSuffix(word, "s")
	}
	return words
}

// Package assistant stands in for the language model. It picks tools by
// keywords, reads the book with them, and writes an answer with its blocks.
package assistant

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/mockserver/internal/book"
	"github.com/aichat/aichat/mockserver/internal/knowledge"
)

// A Question is what was asked, by whom, and which tools may be used.
type Question struct {
	Text  string
	Login int64 // 0 for a manager
	Tools []string
}

// An Answer is shared between runs, and must not be changed.
type Answer struct {
	Text   string
	Deltas []string
	Blocks []byte // a JSON array
	Calls  []Call
}

// A Call is one use of a tool.
type Call struct {
	Tool string
	Rows int
}

// An Assistant answers from one book. It is safe for concurrent use.
type Assistant struct {
	book               book.Book
	maxBlocks, maxRows int

	mu      sync.Mutex
	added   map[int64]book.Holder
	answers map[plan]*Answer
}

// maxAnswers bounds the cache of answers.
const maxAnswers = 8192

// New returns an assistant over the book of a seed.
func New(seed uint64, maxBlocks, maxRows int) *Assistant {
	return &Assistant{
		book: book.Book{Seed: seed}, maxBlocks: maxBlocks, maxRows: maxRows,
		added: map[int64]book.Holder{}, answers: map[plan]*Answer{},
	}
}

// Holder finds an account.
func (a *Assistant) Holder(login int64) (book.Holder, bool) {
	if h, ok := book.Builtin(login); ok {
		return h, true
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	h, ok := a.added[login]
	return h, ok
}

// Add puts an account in the book.
func (a *Assistant) Add(h book.Holder) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.added[h.Login] = h
}

func (a *Assistant) holders() []book.Holder {
	var all []book.Holder
	for login := range int64(book.Size) {
		h, _ := book.Builtin(book.FirstLogin + login)
		all = append(all, h)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, login := range slices.Sorted(maps.Keys(a.added)) {
		all = append(all, a.added[login])
	}
	return all
}

// A plan is all that an answer depends on.
type plan struct {
	tools    uint16 // a bit for each of Tools
	holder   book.Holder
	symbol   int
	accounts int    // in the book, which only grows
	note     string // said after what the tools say
}

// Answer answers a question.
func (a *Assistant) Answer(q Question) *Answer {
	p := a.plan(q)
	a.mu.Lock()
	p.accounts = len(a.added)
	answer := a.answers[p]
	a.mu.Unlock()
	if answer != nil {
		return answer
	}
	answer = a.write(p)
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.answers) == maxAnswers {
		clear(a.answers)
	}
	a.answers[p] = answer
	return answer
}

const (
	noteOwnAccount = "I can only look at your own account."
	noteNoTool     = "I have not been given the tool that would look that up."
	noteWhich      = "Which account do you mean? Give its login, as in: account 100001."
	noteUnknown    = "I found nothing on that. Ask me about a balance, open positions, this month's trading, or a trading term."
)

func (a *Assistant) plan(q Question) (p plan) {
	words := knowledge.Words(q.Text)
	sentence := " " + strings.Join(words, " ") + " "
	has := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(sentence, " "+phrase+" ") })
	}
	p.symbol = slices.IndexFunc(book.Symbols, func(s book.Symbol) bool { return has(strings.ToLower(s.Name)) })
	named, isNamed := a.namedLogin(words)
	login := q.Login
	if isNamed {
		login = named
	}
	// "What is equity?" asks for a term, and "What is my equity?" for a figure.
	forTerm := has("what is", "what are", "what does", "explain") && !has("my", "our", "the") && !isNamed && p.symbol < 0

	for i, tool := range Tools {
		wanted := has(tool.keywords...) && !has(tool.exclusions...) || tool.Name == toolSymbol && p.symbol >= 0
		if !wanted || forTerm {
			continue
		}
		holder, exists := a.Holder(login)
		switch {
		case q.Login != 0 && (tool.ManagerOnly || tool.perAccount && login != q.Login):
			p.note = noteOwnAccount
		case !slices.Contains(q.Tools, tool.Name):
			p.note = noteNoTool
		case tool.perAccount && login == 0:
			p.note = noteWhich
		case tool.perAccount && !exists:
			p.note = fmt.Sprintf("There is no account %d.", login)
		default:
			p.tools, p.holder = p.tools|1<<i, holder
		}
	}
	if p.tools == 0 && p.note == "" {
		p.note = noteUnknown
		if hits := knowledge.Search(q.Text); len(hits) > 0 {
			p.note = hits[0].Passage
		}
	}
	return p
}

// namedLogin finds a number that is an account's, or is called one.
func (a *Assistant) namedLogin(words []string) (int64, bool) {
	for i, word := range words {
		if word[0] < '1' || word[0] > '9' {
			continue
		}
		login, err := strconv.ParseInt(word, 10, 64)
		_, exists := a.Holder(login)
		if err == nil && (exists || i > 0 && slices.Contains([]string{"account", "login", "customer"}, words[i-1])) {
			return login, true
		}
	}
	return 0, false
}

func (a *Assistant) write(p plan) *Answer {
	q := toolInput{book: a.book, holder: p.holder, symbol: book.Symbols[max(p.symbol, 0)], holders: a.holders}
	answer := new(Answer)
	var paragraphs []string
	var list blocks.List
	for i, tool := range Tools {
		if p.tools&(1<<i) == 0 {
			continue
		}
		s := blockBuilder{source: tool.Name, maxRows: a.maxRows}
		text, rows := tool.read(q, &s)
		paragraphs, list = append(paragraphs, text), append(list, s.blocks...)
		answer.Calls = append(answer.Calls, Call{tool.Name, rows})
	}
	if p.note != "" {
		paragraphs = append(paragraphs, p.note)
	}
	answer.Text = strings.Join(paragraphs, "\n\n")
	answer.Deltas = Split(answer.Text)
	answer.Blocks, _ = list[:min(len(list), a.maxBlocks)].MarshalJSON() // never fails
	return answer
}

// Split cuts a text into deltas of two words.
func Split(text string) []string {
	var deltas []string
	start, spaces := 0, 0
	for i := range len(text) {
		if text[i] == ' ' {
			spaces++
			if spaces%2 == 0 {
				deltas, start = append(deltas, text[start:i+1]), i+1
			}
		}
	}
	if start < len(text) {
		deltas = append(deltas, text[start:])
	}
	return deltas
}

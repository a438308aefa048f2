package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
)

// A style is how a server writes JSON.
type style struct {
	sorted  bool // keys in alphabetical order, as C++ libraries write them
	escaped bool // all but ASCII as \u escapes
}

// object takes names and JSON values in turn.
func (s style) object(members ...string) string {
	var parts []string
	for pair := range slices.Chunk(members, 2) {
		parts = append(parts, `"`+pair[0]+`":`+pair[1])
	}
	if s.sorted {
		slices.Sort(parts)
	}
	return "{" + strings.Join(parts, ",") + "}"
}

func (s style) quote(text string) string {
	var b strings.Builder
	for _, r := range strings.ReplaceAll(text, "\n", `\n`) {
		if r < 0x80 || !s.escaped {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return `"` + b.String() + `"`
}

var words = strings.Split("Your|position|in|EURUSD|closed|at|1.0851|with|a|loss.\n|Gebühr|позиция|закрыта|保证金|持仓|الرصيد|📉", "|")

func prose(random *rand.Rand, size int) string {
	var b strings.Builder
	for b.Len() < size {
		b.WriteString(words[random.IntN(len(words))] + " ")
	}
	return b.String()
}

// An answer is the shape of one streamed answer.
type answer struct {
	style
	deltas, textSize int
	noise            int // the number of the platform's other frames before each delta
}

// answers are asked for by name, which is also their run's id.
var answers = map[string]answer{
	"run_usual":   {deltas: 4000, textSize: 30},
	"run_sorted":  {style: style{sorted: true}, deltas: 4000, textSize: 30},
	"run_escaped": {style: style{escaped: true}, deltas: 4000, textSize: 30},
	"run_large":   {deltas: 200, textSize: 4000},
	"run_short":   {deltas: 20, textSize: 30},
	"run_noisy":   {deltas: 500, textSize: 30, noise: 20},
	"run_none":    {},
}

const conversationID = "cnv_8f3a61c2"

// frames returns the answer's events, and its whole text.
func (a answer) frames(runID string) (frames []string, text string) {
	random := rand.New(rand.NewPCG(1, 2))
	event := func(typ string, n int, more ...string) {
		data := append([]string{"runId", `"` + runID + `"`, "conversationId", `"` + conversationID + `"`, "sequence", strconv.Itoa(n)}, more...)
		frames = append(frames, a.object("event", `"module:event"`, "type", `"ai.run.`+typ+`"`, "event_id", fmt.Sprintf(`"evt-%012x"`, random.Uint64()>>16),
			"schema_version", "1", "created_at", "1789080000", "data", a.object(data...)))
	}
	var whole strings.Builder
	for i := range a.deltas {
		for j := range a.noise {
			if j%4 == 0 {
				frames = append(frames, a.object("event", `"trade:event"`, "type", "1", "data", a.trade(random)))
			} else {
				frames = append(frames, fmt.Sprintf(`["t","EURUSD",1.%05d,1.%05d,1789080000]`, random.IntN(1e5), random.IntN(1e5)))
			}
		}
		fragment := prose(random, a.textSize/2+random.IntN(a.textSize))
		whole.WriteString(fragment)
		event("delta", i+1, "delta", a.quote(fragment))
	}
	if a.deltas > 0 {
		event("completed", a.deltas+1)
	}
	return frames, whole.String()
}

var columns = []struct{ key, labelKey, label, format string }{
	{"order", "order", "Order", "login"},
	{"symbol", "symbol", "Symbol", "symbol"},
	{"cmd", "side", "Side", "tradeType"},
	{"volume", "volume", "Volume", "lots"},
	{"open_time", "openTime", "Open time", "datetime"},
	{"open_price", "openPrice", "Open price", "price"},
	{"storage", "swap", "Swap", "money"},
	{"profit", "profit", "P&L", "money"},
}

func (s style) trade(random *rand.Rand) string {
	between := func(low, high float64, places int) string {
		return strconv.FormatFloat(low+(high-low)*random.Float64(), 'f', places, 64)
	}
	return s.object("order", strconv.Itoa(1e7+random.IntN(1e7)), "symbol", []string{`"EURUSD"`, `"XAUUSD"`, `"US500"`}[random.IntN(3)],
		"cmd", strconv.Itoa(random.IntN(2)), "volume", between(0.01, 5, 2), "open_time", strconv.Itoa(1.78e9+random.IntN(1e7)),
		"open_price", between(0.5, 3, 5), "storage", between(-7, 3, 2), "profit", between(-1500, 3500, 2))
}

// table returns a list of one table with eight columns.
func (s style) table(rows int) string {
	random := rand.New(rand.NewPCG(uint64(rows), 3))
	var fields, trades []string
	for _, c := range columns {
		fields = append(fields, s.object("key", `"`+c.key+`"`, "label", `"`+c.label+`"`, "labelKey", `"ai.columns.`+c.labelKey+`"`, "format", `"`+c.format+`"`))
	}
	for range rows {
		trades = append(trades, s.trade(random))
	}
	return "[" + s.object("type", `"table"`, "schema", "1", "source", `"get_open_trades"`, "title", `"Open positions"`,
		"titleKey", `"ai.blocks.openPositions"`, "columns", "["+strings.Join(fields, ",")+"]", "rows", "["+strings.Join(trades, ",")+"]") + "]"
}

func (s style) run(id, conversationID, content, blocks string) string {
	return s.object("runId", `"`+id+`"`, "conversationId", `"`+conversationID+`"`, "state", `"completed"`, "content", s.quote(content), "blocks", blocks,
		"answerMessageId", `"msg_1c7d90aa"`, "errorCode", `""`, "usage", s.object("inputTokens", "812", "outputTokens", "96", "cost", "0.003876"),
		"createdAt", "1789080000", "finishedAt", "1789080012")
}

// A page is the shape of a page of history. Each question has an answer, and each answer a table.
type page struct {
	style
	tables []int // the number of rows in each
}

// pages are asked for by their conversation's id.
var pages = map[string]page{
	"cnv_usual":  {tables: oddNumbers(25)},
	"cnv_sorted": {style{sorted: true, escaped: true}, oddNumbers(25)},
	"cnv_small":  {tables: []int{3}},
	"cnv_large":  {tables: oddNumbers(100)},
}

// oddNumbers returns the first n odd numbers, shuffled. They add up to n squared.
func oddNumbers(n int) []int {
	numbers := rand.New(rand.NewPCG(4, 5)).Perm(n)
	for i := range numbers {
		numbers[i] = 2*numbers[i] + 1
	}
	return numbers
}

func (p page) rows() (sum int) {
	for _, rows := range p.tables {
		sum += rows
	}
	return sum
}

func (p page) String() string {
	return fmt.Sprintf("%d messages, %s rows", 2*len(p.tables), count(p.rows()))
}

type pageMessage struct{ role, text, blocks string }

func (p page) messages() (messages []pageMessage) {
	random := rand.New(rand.NewPCG(4, 5))
	for _, rows := range p.tables {
		messages = append(messages, pageMessage{"user", prose(random, 40), "[]"}, pageMessage{"assistant", prose(random, 300), p.table(rows)})
	}
	return messages
}

func (p page) reply(id string) string {
	var messages []string
	for i, m := range p.messages() {
		messages = append(messages, p.object("messageId", fmt.Sprintf(`"msg_%08x"`, i), "conversationId", `"`+id+`"`, "role", `"`+m.role+`"`,
			"content", p.quote(m.text), "runId", fmt.Sprintf(`"run_%08x"`, i/2), "createdAt", "1789080000", "metadata", p.object("blocks", m.blocks)))
	}
	return p.object("conversation", p.object("conversationId", `"`+id+`"`, "title", `"Positions"`, "archived", "false"),
		"messages", "["+strings.Join(messages, ",")+"]", "hasMore", "true", "activeRun", "null")
}

// A conversation whose id has this suffix comes in another server's spelling, which respelledProfile describes.
const respelledSuffix = "_respelled"

var respeller = strings.NewReplacer(`"messages"`, `"items"`, `"messageId"`, `"id"`, `"content"`, `"text"`, `"createdAt"`, `"created_time"`,
	`"assistant"`, `"bot"`, `"metadata":{"blocks"`, `"extra":{"attachments"`)

const respelledProfile = `{
	"version": 1,
	"words": {"Role": {"assistant": "bot"}},
	"records": {
		"History": {"reply": {"messages": "items"}},
		"Message": {"reply": {"messageId": "id", "content": "text", "createdAt": "created_time", "metadata.blocks": "extra.attachments"}}
	}
}`

// runRows is the number of rows in the blocks of each run that has any.
var runRows = map[string]int{"run_table": 50}

// replies returns the data that the server answers each id with.
func replies() map[string]string {
	random := rand.New(rand.NewPCG(6, 7))
	data := map[string]string{
		"run_text":  style{}.run("run_text", conversationID, prose(random, 200), "[]"),
		"run_table": style{sorted: true, escaped: true}.run("run_table", conversationID, prose(random, 200), style{sorted: true}.table(runRows["run_table"])),
		"run_huge":  style{}.run("run_huge", conversationID, prose(random, 2<<20), "[]"),
	}
	for id, p := range pages {
		data[id] = p.reply(id)
		data[id+respelledSuffix] = respeller.Replace(p.reply(id + respelledSuffix))
	}
	for id, a := range answers {
		_, text := a.frames(id)
		data[id] = a.run(id, conversationID, text, "[]")
	}
	return data
}

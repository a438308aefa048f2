package main

import (
	"fmt"
	"maps"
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
	noise            int // frames of others before each delta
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

var columns = map[string]string{
	"order": "login", "symbol": "symbol", "cmd": "tradeType", "volume": "lots",
	"open_time": "datetime", "open_price": "price", "storage": "money", "profit": "money",
}

func (s style) trade(random *rand.Rand) string {
	fixed := func(limit, places int) string {
		return strconv.FormatFloat(float64(limit)*(random.Float64()-0.3), 'f', places, 64)
	}
	return s.object("order", strconv.Itoa(1e7+random.IntN(1e7)), "symbol", []string{`"EURUSD"`, `"XAUUSD"`, `"US500"`}[random.IntN(3)],
		"cmd", strconv.Itoa(random.IntN(2)), "volume", fixed(5, 2), "open_time", strconv.Itoa(1.78e9+random.IntN(1e7)),
		"open_price", fixed(3, 5), "storage", fixed(10, 2), "profit", fixed(5000, 2))
}

// table returns a list of one table with eight columns.
func (s style) table(rows int) string {
	random := rand.New(rand.NewPCG(uint64(rows), 3))
	var fields, trades []string
	for _, key := range slices.Sorted(maps.Keys(columns)) {
		fields = append(fields, s.object("key", `"`+key+`"`, "label", `"`+strings.ToUpper(key)+`"`, "labelKey", `"ai.columns.`+key+`"`, "format", `"`+columns[key]+`"`))
	}
	for range rows {
		trades = append(trades, s.trade(random))
	}
	return "[" + s.object("type", `"table"`, "schema", "1", "source", `"get_open_trades"`, "title", `"Open positions"`,
		"titleKey", `"ai.blocks.openPositions"`, "columns", "["+strings.Join(fields, ",")+"]", "rows", "["+strings.Join(trades, ",")+"]") + "]"
}

func (s style) run(id, content, blocks string) string {
	return s.object("runId", `"`+id+`"`, "conversationId", `"`+conversationID+`"`, "state", `"completed"`, "content", s.quote(content), "blocks", blocks,
		"answerMessageId", `"msg_1c7d90aa"`, "errorCode", `""`, "usage", s.object("inputTokens", "812", "outputTokens", "96", "cost", "0.003876"),
		"createdAt", "1789080000", "finishedAt", "1789080012")
}

// history returns a page of 50 messages, in which each answer has a table.
func (s style) history() string {
	random := rand.New(rand.NewPCG(4, 5))
	var messages []string
	for i := range 50 {
		role, size, blocks := `"user"`, 40, "[]"
		if i%2 == 1 {
			role, size, blocks = `"assistant"`, 300, s.table(1+random.IntN(50))
		}
		messages = append(messages, s.object("messageId", fmt.Sprintf(`"msg_%08x"`, i), "conversationId", `"`+conversationID+`"`, "role", role,
			"content", s.quote(prose(random, size)), "runId", fmt.Sprintf(`"run_%08x"`, i/2), "createdAt", "1789080000", "metadata", s.object("blocks", blocks)))
	}
	return s.object("conversation", s.object("conversationId", `"`+conversationID+`"`, "title", `"Positions"`, "archived", "false"),
		"messages", "["+strings.Join(messages, ",")+"]", "hasMore", "true", "activeRun", "null")
}

// replies returns the data that the server answers each id with.
func replies() map[string]string {
	random := rand.New(rand.NewPCG(6, 7))
	data := map[string]string{
		"run_text":   style{}.run("run_text", prose(random, 200), "[]"),
		"run_table":  style{sorted: true, escaped: true}.run("run_table", prose(random, 200), style{sorted: true}.table(50)),
		"run_huge":   style{}.run("run_huge", prose(random, 2<<20), "[]"),
		"cnv_usual":  style{}.history(),
		"cnv_sorted": style{sorted: true, escaped: true}.history(),
	}
	for id, a := range answers {
		_, text := a.frames(id)
		data[id] = a.run(id, text, "[]")
	}
	return data
}

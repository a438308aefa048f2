package conformance

import (
	"regexp"
	"slices"
	"strings"

	"github.com/go-faster/jx"
	"github.com/shopspring/decimal"
)

// A block is one of an answer's, of a type that is documented.
type block struct {
	value
	answer       *answer
	kind, source string
}

// blocks returns the answers' blocks of the given types, or of all three.
func (s *session) blocks(kinds ...string) (blocks []block) {
	wanted := "no answer had a " + strings.Join(kinds, " or a ")
	if len(kinds) == 0 {
		kinds, wanted = []string{"table", "metrics", "series"}, "no answer had a block"
	}
	for _, a := range s.answers() {
		for _, b := range a.blocks().list() {
			if kind := b.str("type"); slices.Contains(kinds, kind) {
				blocks = append(blocks, block{b, a, kind, b.str("source")})
			}
		}
	}
	return nonEmpty(blocks, wanted)
}

func (b block) String() string { return "the " + b.kind + " of " + safeName(b.source) }

// fields returns the block's columns, items, or axis and lines.
func (b block) fields() []value {
	switch b.kind {
	case "table":
		return b.get("columns").list()
	case "metrics":
		return b.get("items").list()
	}
	return append([]value{b.get("x")}, b.get("series").list()...)
}

func (b block) records() []value {
	if b.kind == "series" {
		return b.get("points").list()
	}
	return b.get("rows").list()
}

// cells returns a field's values, except for the empty ones.
func (b block) cells(field value) []value {
	cells := []value{field.get("value")}
	if b.kind != "metrics" {
		cells = column(b.records(), field.str("key"))
	}
	return slices.DeleteFunc(cells, empty)
}

func column(rows []value, key string) (cells []value) {
	for _, row := range rows {
		cells = append(cells, row.get(key))
	}
	return cells
}

// eachField visits the fields of every block.
func (s *session) eachField(visit func(b block, field value)) {
	for _, b := range s.blocks() {
		for _, field := range b.fields() {
			visit(b, field)
		}
	}
}

// formats has each of the documented formats, with a test for its values.
var formats = map[string]func(value) bool{
	"text": isString, "symbol": isString,
	"number": isNumber, "money": isNumber, "percent": isNumber, "lots": isNumber, "price": isNumber,
	"time": value.isTime, "datetime": value.isTime,
	"login": isInteger, "tradeType": isInteger, "tradeState": isInteger,
	"boolean": isBit, "enabled": isBit,
}

var markup = regexp.MustCompile(`(?i)<(svg|html|script|style|iframe|img|div|span|table|br|p|a|b)(\s[^<>]*)?/?>`)

const meaningMalformed = "The block may be skipped as malformed, or be drawn without a caption."

var blockChecks = []check{
	{
		name: "blocks/header", grade: Documented,
		rule:    `A block has "type", "schema":1, "source", "title" and "titleKey".`,
		meaning: meaningMalformed, fix: fixBlocks,
		run: func(s *session) {
			for _, a := range s.answers() {
				for _, b := range a.blocks().list() {
					expect(b.str("type") != "", "%v", b)
				}
			}
			for _, b := range s.blocks() {
				expect(string(b.get("schema")) == "1", `a "schema" that is not 1 in %v`, b)
				expect(b.source != "" && b.str("title") != "" && b.str("titleKey") != "", "%v is %v", b, b.value)
			}
		},
	},
	{
		name: "blocks/fields", grade: Documented,
		rule: `A table has "columns" and "rows", metrics have "items", and a series has "x", "series" and "points". ` +
			`Each column, item, axis and line has "key", "label", "labelKey" and "format".`,
		meaning: meaningMalformed, fix: fixBlocks,
		run: func(s *session) {
			for _, b := range s.blocks() {
				for _, key := range map[string][]string{"table": {"columns", "rows"}, "metrics": {"items"}, "series": {"series", "points"}}[b.kind] {
					expect(b.get(key).is(jx.Array), "no array in %q; %v is %v", key, b, b.value)
				}
			}
			s.eachField(func(b block, field value) {
				for _, key := range []string{"key", "label", "labelKey", "format"} {
					expect(field.str(key) != "", "no %q; a field in %v is %v", key, b, field)
				}
			})
		},
	},
	{
		name: "blocks/formats", grade: Documented, after: "blocks/fields",
		rule:    "A format is one of the fourteen in the closed list.",
		meaning: "Its values are shown as they were sent, with no locale or currency.", fix: fixBlocks,
		run: func(s *session) {
			s.eachField(func(b block, field value) {
				expect(formats[field.str("format")] != nil, "the format %s in %v", field.get("format").name(), b)
			})
		},
	},
	{
		name: "blocks/raw-values", grade: Documented,
		rule:    "A value is raw and of its format's kind: a number, a string, 0 or 1, or unix seconds.",
		meaning: "Such a value may be shown as it was sent, or as a wrong date.", fix: fixBlocks,
		run: func(s *session) {
			s.eachField(func(b block, field value) {
				fits := formats[field.str("format")]
				for _, cell := range b.cells(field) {
					if fits != nil && !fits(cell) {
						differ("%v that does not fit the format %s, under %s in %v", cell, field.get("format").name(), field.get("key").name(), b)
					}
				}
			})
		},
	},
	{
		name: "blocks/currency", grade: Documented, after: "blocks/formats",
		rule:    `Only money has a "currency".`,
		meaning: "The SDK disregards it, but a front end may put a currency beside what is no amount.", fix: fixBlocks,
		run: func(s *session) {
			s.eachField(func(b block, field value) {
				expect(field.str("format") == "money" || empty(field.get("currency")), "a currency on %s in %v", field.get("key").name(), b)
			})
		},
	},
	{
		name: "blocks/empty-column", grade: Documented, after: "blocks/fields",
		rule:    "No column is empty in every row.",
		meaning: "A table has a blank column, which reads as lost data.", fix: fixBlocks,
		run: func(s *session) {
			for _, b := range s.blocks("table") {
				for _, field := range b.fields() {
					expect(len(b.cells(field)) > 0, "the column %s in %v", field.get("key").name(), b)
				}
			}
		},
	},
	{
		name: "blocks/count", grade: Documented,
		rule:    "An answer has at most maxBlocks blocks, which is 3 unless the operator has changed it.",
		meaning: "Nothing: the SDK takes any number.", fix: "Give the server's setting as --max-blocks.",
		run: func(s *session) {
			for _, b := range s.blocks() {
				expect(len(b.answer.blocks().list()) <= s.MaxBlocks, "more than %d blocks", s.MaxBlocks)
			}
		},
	},
	{
		name: "blocks/rows", grade: Documented,
		rule:    "A block has at most maxBlockRows rows, which is 50 unless the operator has changed it.",
		meaning: "Nothing: the SDK takes any number.", fix: "Give the server's setting as --max-block-rows.",
		run: func(s *session) {
			for _, b := range s.blocks("table", "series") {
				expect(len(b.records()) <= s.MaxBlockRows, "more than %d rows in %v", s.MaxBlockRows, b)
			}
		},
	},
	{
		name: "blocks/truncated", grade: Documented, after: "blocks/fields",
		rule:    `"truncated" is there only if rows were cut: "shown" counts the rows, and "total" is more.`,
		meaning: `The note under a table, as in "first 50 of 218", is wrong.`, fix: fixBlocks,
		run: func(s *session) {
			for _, b := range s.blocks("table", "series") {
				if truncated := b.get("truncated"); !truncated.missing() {
					shown, _ := truncated.get("shown").integer()
					total, _ := truncated.get("total").integer()
					expect(shown == int64(len(b.records())), `a "shown" that is not the number of rows in %v; "truncated" is %v`, b, truncated)
					expect(total > shown, `a "total" that is not above "shown" in %v`, b)
				}
			}
		},
	},
	{
		name: "blocks/truncation-stated", grade: Documented, after: "blocks/fields",
		rule:    `A full table has "truncated" if its tool returned more rows, by the run's details.`,
		meaning: "Part of a list is shown as if it were all of it.", fix: fixOperator,
		run: func(s *session) {
			manager := s.manager()
			full := filter(s.blocks("table"), func(b block) bool { return len(b.records()) == s.MaxBlockRows && b.answer.runID != "" })
			judgeEach(nonEmpty(full, "no table was full"), func(b block) {
				calls := s.call(manager, "MngGetAIRunDetails", jsonf(`{"runId":?}`, b.answer.runID)).get("toolCalls").list()
				calls = filter(calls, func(call value) bool { return call.str("tool") == b.source })
				skipUnless(len(calls) == 1 && isInteger(calls[0].get("rows")), "the run's details do not count a tool's rows")
				returned, _ := calls[0].get("rows").integer()
				expect(returned <= int64(s.MaxBlockRows) || !b.get("truncated").missing(), "rows cut without a word in %v", b)
			})
		},
	},
	{
		name: "blocks/series-order", grade: Documented, after: "blocks/fields",
		rule:    "A series' points are in ascending order of x.",
		meaning: "A chart is drawn out of order.", fix: fixBlocks,
		run: func(s *session) {
			judgeEach(s.blocks("series"), func(b block) {
				xs, ok := numbers(column(b.records(), b.get("x").str("key")))
				skipUnless(ok, "a series' x is no number")
				expect(slices.IsSortedFunc(xs, decimal.Decimal.Cmp), "points out of order in %v", b)
			})
		},
	},
	{
		name: "blocks/series-keys", grade: Documented, after: "blocks/fields",
		rule:    "A point has only the keys of the axis and the lines.",
		meaning: "The SDK does not draw the others, but a backend that relays blocks passes them on.", fix: fixBlocks,
		run: func(s *session) {
			for _, b := range s.blocks("series") {
				declared := map[string]bool{}
				for _, field := range b.fields() {
					declared[field.str("key")] = true
				}
				for _, point := range b.records() {
					for key := range point.members() {
						expect(declared[key], "the key %q in %v", safeName(key), b)
					}
				}
			}
		},
	},
	{
		name: "blocks/series-length", grade: Documented, after: "blocks/fields",
		rule:    "A series has at least two points.",
		meaning: "A chart has nothing to show.", fix: fixBlocks,
		run: func(s *session) {
			for _, b := range s.blocks("series") {
				expect(len(b.records()) > 1, "fewer in %v", b)
			}
		},
	},
	{
		name: "blocks/markup", grade: Documented,
		rule:    "Neither an answer's text nor its blocks have HTML or SVG.",
		meaning: "The SDK passes it on as text. A page that does not escape it is open to injection.", fix: "Escape the text wherever it goes into a page.",
		run: func(s *session) {
			unescape := strings.NewReplacer(`\u003c`, "<", `\u003C`, "<", `\u003e`, ">", `\u003E`, ">")
			for _, a := range completed(s.answers()) {
				expect(!markup.MatchString(a.run.str("content")), "a tag in the text")
				expect(!markup.MatchString(unescape.Replace(string(a.blocks()))), "a tag in a block")
			}
		},
	},
}

func numbers(cells []value) (list []decimal.Decimal, ok bool) {
	for _, cell := range cells {
		n, ok := cell.number()
		if !ok {
			return nil, false
		}
		list = append(list, n)
	}
	return list, true
}
